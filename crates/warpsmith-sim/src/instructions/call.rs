//! Calls, returns and the stack.
//!
//! A caller copies its stack pointer and its arguments to the warp's transfer rows, and the callee copies them into its
//! own frame. Results go back the same way. So neither needs to know where the other keeps them.

use warpsmith_ptx::syntax::Type::{U32, U64};
use warpsmith_ptx::syntax::{Formal, Function, Keyword, Module, Operand, Space, Symbol};

use crate::decode::{Decoded, Decoder, require, unknown_form};
use crate::machine::{Context, Event, LANES, Signature, Slot, Step, each_lane, has_lane, lanes};
use crate::memory::{Address, LOCAL_CHUNK, windows};
use crate::{FaultKind, limits};

pub const STACK_POINTER_ROW: usize = 0;
/// The size of the last argument, for a callee that takes any.
const LAST_SIZE_ROW: usize = 1;
pub const FIRST_VALUE_ROW: usize = 2;

/// Where one side of a call keeps an argument or a result.
#[derive(Clone, Copy)]
enum Place {
    Register(Slot),
    /// An offset from the frame pointer, and a size if it is known.
    Variable(u32, Option<u32>),
}

impl Place {
    fn size(self) -> Option<u32> {
        match self {
            Self::Register(slot) => Some(slot.ty.bytes()),
            Self::Variable(_, size) => size,
        }
    }
}

pub fn signature(function: &Function, module: &Module) -> Signature {
    let size = |formal: &Formal| match *formal {
        Formal::Register(register) => Some(function.registers[register.index()].bytes()),
        Formal::Variable(variable) => module.variables[variable.index()].size.map(|size| size as u32),
    };
    Signature {
        parameters: function.parameters.iter().map(size).collect(),
        results: function.results.iter().map(size).collect(),
    }
}

/// Says how a call differs from its callee. A caller may ignore the results.
fn mismatch(call: &Signature, callee: Option<&Signature>, name: &str) -> Option<String> {
    let Some(callee) = callee else { return Some(format!("`{name}` is declared but not defined in this module")) };
    let agree = |given: &[Option<u32>], taken: &[Option<u32>]| {
        given.len() == taken.len() && given.iter().zip(taken).all(|(given, taken)| taken.is_none() || given == taken)
    };
    let list = |sizes: &[Option<u32>]| {
        sizes.iter().map(|size| size.map_or("any".to_owned(), |size| size.to_string())).collect::<Vec<_>>().join(", ")
    };
    let describe =
        |signature: &Signature| format!("({}) -> ({})", list(&signature.parameters), list(&signature.results));
    let fixed = callee.parameters.strip_suffix(&[None]).unwrap_or(&callee.parameters);
    let fits = (agree(&call.parameters, &callee.parameters) || agree(&call.parameters, fixed))
        && (call.results.is_empty() || agree(&call.results, &callee.results));
    (!fits)
        .then(|| format!("the call has the sizes in bytes {}, but `{name}` has {}", describe(call), describe(callee)))
}

/// `size` is that of the callee's formal, if known, which a constant takes on.
fn place(d: &mut Decoder, operand: &Operand, size: Option<u32>) -> Decoded<Place> {
    if let Operand::Symbol(Symbol::Variable(id), 0) = *operand
        && let variable = &d.program.module.variables[id.index()]
        && let Some(offset) = d.frame_offset(id).filter(|_| variable.space == Space::Param)
    {
        return Ok(Place::Variable(offset as u32, variable.size.map(|size| size.min(u32::MAX.into()) as u32)));
    }
    let ty = d.declared_type(operand).unwrap_or(if size == Some(8) { U64 } else { U32 });
    Ok(Place::Register(d.source(operand, ty)?))
}

fn formal_places(d: &mut Decoder, formals: &[Formal]) -> Decoded<Vec<Place>> {
    let operand = |formal: &Formal| match *formal {
        Formal::Register(register) => Operand::Register(register),
        Formal::Variable(variable) => Operand::Symbol(Symbol::Variable(variable), 0),
    };
    formals.iter().map(|formal| place(d, &operand(formal), None)).collect()
}

impl Context<'_> {
    pub fn send(&mut self, row: usize, words: [u32; LANES]) {
        let (active, row) = (self.active, &mut self.threads.transfer[row].0);
        *row = lanes(|lane| if has_lane(active, lane) { words[lane] } else { row[lane] });
    }
}

/// Copies `words` words between a variable and the transfer rows from `first_row` on.
fn move_variable(cx: &mut Context, offset: u32, first_row: usize, words: u32, outward: bool) -> Step {
    for word in 0..words {
        let address = Address { space: Space::Local, base: Slot::FRAME_POINTER, offset: (offset + 4 * word).into() };
        let row = first_row + word as usize;
        if cx.cluster.monitor.is_some() {
            cx.pass_variable(address, row, outward)?;
        }
        if outward {
            let words = cx.gather::<u32>(address)?;
            cx.send(row, words);
        } else {
            cx.scatter::<u32>(address, cx.threads.transfer[row].0)?;
        }
    }
    Ok(())
}

/// Emits the copies between places and the transfer rows.
fn transfer(d: &mut Decoder, places: &[Place], outward: bool) -> Decoded {
    let mut next_row = FIRST_VALUE_ROW;
    for &place in places {
        let first_row = next_row;
        next_row += place.size().unwrap_or(0).div_ceil(4) as usize;
        if let Place::Register(slot) = place {
            d.pass_register(slot, first_row, outward);
        }
        match place {
            Place::Register(slot) => d.emit(move |cx| {
                for (word, row) in slot.words().zip(first_row..) {
                    if outward {
                        cx.send(row, cx.read(word).all())
                    } else {
                        cx.write_row(word, cx.threads.transfer[row].0)
                    }
                }
                Ok(())
            }),
            Place::Variable(offset, Some(size)) => {
                d.emit(move |cx| move_variable(cx, offset, first_row, size.div_ceil(4), outward));
            }
            // The frame ends with this variable, and grows to hold the argument.
            Place::Variable(offset, None) => d.emit(move |cx| {
                let (all, sizes) = (cx.active, cx.threads.transfer[LAST_SIZE_ROW].0.map(u64::from));
                for lane in each_lane(all) {
                    cx.active = 1 << lane;
                    let words = (sizes[lane].div_ceil(4) as usize).min(cx.threads.transfer.len() - first_row) as u32;
                    cx.grow_stack(&[cx.value(Slot::FRAME_POINTER, lane) + u64::from(offset + 4 * words); LANES])?;
                    move_variable(cx, offset, first_row, words, outward)?;
                }
                cx.active = all;
                Ok(())
            }),
        }
    }
    if 4 * next_row > limits::LOCAL_BYTES as usize {
        return Err(format!("a call passes more than the limit of {} bytes", limits::LOCAL_BYTES).into());
    }
    reserve_transfer_rows(d, next_row);
    Ok(())
}

pub fn reserve_transfer_rows(d: &mut Decoder, rows: usize) {
    d.code.transfer_rows = d.code.transfer_rows.max(rows as u32);
}

pub fn prologue(d: &mut Decoder) -> Decoded {
    let (function, (size, align)) = (d.function, d.frame_extent());
    let is_kernel = function.is_kernel;
    d.emit(move |cx| {
        let free = if is_kernel { [windows::LOCAL_START; LANES] } else { cx.threads.transfer[STACK_POINTER_ROW].0 };
        let starts = lanes(|lane| (u64::from(free[lane]) + align - 1) & !(align - 1));
        cx.write(Slot::FRAME_POINTER, |lane| starts[lane] as u32);
        cx.grow_stack(&lanes(|lane| starts[lane] + size))
    });
    d.watch_function();
    if !is_kernel {
        let parameters = formal_places(d, &function.parameters)?;
        transfer(d, &parameters, false)?;
    }
    Ok(())
}

pub fn epilogue(d: &mut Decoder) -> Decoded {
    let results = formal_places(d, &d.function.results)?;
    require(results.iter().all(|place| place.size().is_some()))?;
    transfer(d, &results, true)?;
    let event = if d.function.is_kernel { Event::Exit } else { Event::Return };
    d.emit(move |_| Err(event));
    Ok(())
}

pub fn ret(d: &mut Decoder) -> Decoded {
    d.ignore(&[Keyword::Uni]);
    let [] = d.operands()?;
    epilogue(d)
}

pub fn call(d: &mut Decoder) -> Decoded {
    d.ignore(&[Keyword::Uni]);
    let (results, callee, rest) = match d.operands {
        [Operand::List(results), callee, rest @ ..] => (&results[..], callee, rest),
        [callee, rest @ ..] => (&[][..], callee, rest),
        [] => return unknown_form(),
    };
    // A prototype or a list of targets may follow. The call is checked against its actual callee instead.
    let arguments = if let [Operand::List(arguments), ..] = rest { &arguments[..] } else { &[] };
    let direct =
        if let Operand::Symbol(Symbol::Function(function), 0) = *callee { Some(d.routine_of(function)) } else { None };
    let declared = direct.and_then(|routine| d.code.routines[routine as usize].signature.clone());

    let size_of = |index| declared.as_ref().and_then(|declared| *declared.parameters.get(index)?);
    let arguments = arguments.iter().enumerate().map(|(index, operand)| place(d, operand, size_of(index)));
    let arguments = arguments.collect::<Decoded<Vec<Place>>>()?;
    require(results.iter().all(|result| matches!(result, Operand::Register(_) | Operand::Symbol(..))))?;
    let results = results.iter().map(|operand| place(d, operand, None)).collect::<Decoded<Vec<Place>>>()?;
    let sizes = |places: &[Place]| places.iter().map(|place| place.size()).collect::<Vec<_>>();
    let signature = Signature { parameters: sizes(&arguments), results: sizes(&results) };
    require(signature.parameters.iter().chain(&signature.results).all(Option::is_some))?;

    transfer(d, &arguments, true)?;
    let last_size = signature.parameters.last().copied().flatten().unwrap_or(0);
    let count = arguments.len();
    let enter = move |cx: &mut Context, routine: u32| {
        let formals =
            cx.grid.code.routines[routine as usize].signature.as_ref().map_or(0, |callee| callee.parameters.len());
        cx.send(STACK_POINTER_ROW, cx.read(Slot::STACK_POINTER).all());
        cx.send(LAST_SIZE_ROW, [if formals == count { last_size } else { 0 }; LANES]);
        Err(Event::Call(routine))
    };
    if let Some(routine) = direct {
        let function = &d.program.module.functions[d.code.routines[routine as usize].function.index()];
        if function.is_kernel {
            return Err(format!("`{}` is a kernel", function.name).into());
        }
        mismatch(&signature, declared.as_ref(), &function.name).map_or(Ok(()), Err)?;
        d.emit(move |cx| enter(cx, routine));
    } else {
        let pointer = d.source(callee, U64)?;
        d.emit(move |cx| {
            let routine = find_callee(cx, pointer, &signature)?;
            enter(cx, routine)
        });
    }
    transfer(d, &results, false)?;
    Ok(())
}

/// Narrows the active lanes to those with one callee, and returns it.
fn find_callee(cx: &mut Context, pointer: Slot, signature: &Signature) -> Result<u32, Event> {
    let (address, code) = (cx.follow_first(&cx.values(pointer)), cx.grid.code);
    let Some(&index) = code.routine_by_address.get(&address).filter(|&&index| index != 0) else {
        return Err(
            cx.fault_all(FaultKind::IllegalInstruction, format!("call of {address:#x}, which is no device function"))
        );
    };
    let routine = &code.routines[index as usize];
    match mismatch(
        signature,
        routine.signature.as_ref(),
        &cx.grid.program.module.functions[routine.function.index()].name,
    ) {
        Some(detail) => Err(cx.fault_all(FaultKind::IllegalInstruction, detail)),
        None => Ok(index),
    }
}

pub fn alloca(d: &mut Decoder) -> Decoded {
    let ty = d.type_among(&[U32, U64])?;
    let align = d.optional_operand(2).map_or(Ok(8), |align| d.immediate(align))? as u64;
    require(align.is_power_of_two() && align <= 1 << 23)?;
    let (result, [size]) = d.uniform(ty)?;
    // The sanitizer keeps track of whole chunks.
    let align = align.max(if d.watch.sanitize { LOCAL_CHUNK.into() } else { 8 });
    d.emit(move |cx| {
        let (free, sizes) = (cx.values(Slot::STACK_POINTER), cx.values(size));
        let starts = lanes(|lane| free[lane].next_multiple_of(align));
        cx.set_values(result, &starts);
        cx.grow_stack(&lanes(|lane| starts[lane].saturating_add(sizes[lane])))?;
        cx.note_alloca(&starts);
        Ok(())
    });
    Ok(())
}

pub fn save_stack(d: &mut Decoder) -> Decoded {
    let ty = d.type_among(&[U32, U64])?;
    let (result, []) = d.uniform(ty)?;
    d.resize(result, Slot::STACK_POINTER);
    Ok(())
}

pub fn restore_stack(d: &mut Decoder) -> Decoded {
    d.type_among(&[U32, U64])?;
    let [saved] = d.operands()?;
    let saved = d.source(saved, U32)?;
    d.emit(move |cx| cx.grow_stack(&cx.values(saved)));
    Ok(())
}
