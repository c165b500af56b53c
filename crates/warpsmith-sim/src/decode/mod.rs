//! Turns a kernel and the functions that it reaches into [`Code`].
//!
//! This module walks functions and provides the [`Decoder`], with which `instructions` reads an instruction's modifiers
//! and operands and emits its ops. A modifier that nobody reads is an error, so none can be ignored by accident.

mod blocks;
mod emit;
mod frame;
mod modifiers;
mod operands;

use std::borrow::Cow;

pub use emit::Vectors;
use rustc_hash::FxHashMap;
use warpsmith_ptx::syntax::{
    Body, Function, FunctionId, Instruction, Label, LabelId, Modifier, Opcode, Operand, Type, VariableId,
};

use self::blocks::Blocks;
use self::frame::Frame;
use crate::instructions::{self, call};
use crate::link::Linkage;
use crate::machine::{Code, Event, Guard, Origin, Routine, Slot};
use crate::memory::windows;
use crate::sanitizer::Flow;
use crate::{Kernel, LoadError, Program, Watch};

/// The error says why an instruction cannot be simulated.
pub type Decoded<T = ()> = Result<T, Cow<'static, str>>;

pub fn unknown_form<T>() -> Decoded<T> {
    Err("the simulator knows no such form of this instruction".into())
}

pub fn require(condition: bool) -> Decoded {
    if condition { Ok(()) } else { unknown_form() }
}

pub fn kernel(
    program: &Program,
    kernel: &Kernel,
    linkage: &Linkage,
    vectors: Vectors,
    watch: Watch,
) -> Result<Code, LoadError> {
    let function = &program.module.functions[linkage.functions[0].index()];
    let mut decoder = Decoder {
        program,
        kernel,
        linkage,
        vectors,
        watch,
        code: Code { watch, reserved_shared_bytes: linkage.reserved_shared_bytes, ..Code::default() },
        constant_rows: FxHashMap::default(),
        function,
        routine: 0,
        flow: Flow::default(),
        frame: Frame::default(),
        label_blocks: Vec::new(),
        modifiers: Vec::new(),
        operands: &[],
        guard: None,
        origin: Origin { offset: function.offset, location: None },
        instructions_decoded: 0,
    };
    decoder.code.plan.shared.clone_from(&linkage.extents);
    for (&id, index) in linkage.functions.iter().zip(0..) {
        let function = &program.module.functions[id.index()];
        let is_built_in = function.body.is_none() && instructions::is_built_in(&function.name);
        let signature = (function.body.is_some() || is_built_in).then(|| call::signature(function, &program.module));
        decoder.code.routines.push(Routine { function: id, entry: 0, rows: 0, signature, is_built_in });
        decoder.code.routine_by_address.insert(windows::function_address(id), index);
    }
    (0..linkage.functions.len()).try_for_each(|routine| decoder.routine(routine))?;
    // Counting the last op's instructions needs one after it.
    decoder.emit(|_| Err(Event::Exit));
    Ok(decoder.code)
}

pub struct Decoder<'a> {
    pub program: &'a Program,
    kernel: &'a Kernel,
    linkage: &'a Linkage,
    vectors: Vectors,
    pub watch: Watch,
    pub code: Code,
    /// The first row of each constant, by its bits and its number of rows.
    constant_rows: FxHashMap<(u64, u32), u32>,

    pub function: &'a Function,
    pub routine: u32,
    /// Known only to the sanitizer.
    pub flow: Flow,
    frame: Frame,
    /// For each label of the function that marks a position, the block there.
    label_blocks: Vec<u32>,

    /// What has not been read of the current instruction's.
    modifiers: Vec<Modifier>,
    pub operands: &'a [Operand],
    guard: Option<Guard>,
    origin: Origin,
    instructions_decoded: u32,
}

impl<'a> Decoder<'a> {
    fn routine(&mut self, index: usize) -> Result<(), LoadError> {
        let program = self.program;
        let function = &program.module.functions[self.code.routines[index].function.index()];
        let refuse = |reason| program.error(function.offset, format!("cannot simulate `{}`: {reason}", function.name));
        (self.function, self.routine) = (function, index as u32);
        self.origin = Origin { offset: function.offset, location: None };
        self.code.routines[index].entry = self.code.ops.len() as u32;
        if let Some(body) = &function.body {
            let blocks = Blocks::new(body);
            self.frame = Frame::new(function, body, &blocks, &program.module, self.watch.sanitize);
            call::prologue(self).map_err(refuse)?;
            self.body(body, &blocks)?;
        } else if self.code.routines[index].is_built_in {
            self.frame = Frame::default();
            instructions::built_in(self, index).map_err(refuse)?;
        } else {
            return Ok(());
        }
        let rows = self.frame.rows();
        if rows.max(self.code.constants.len() as u32) > Slot::ROW_LIMIT {
            return Err(refuse("it has too many registers or constants".into()));
        }
        self.code.routines[index].rows = rows;
        Ok(())
    }

    fn body(&mut self, body: &'a Body, blocks: &Blocks) -> Result<(), LoadError> {
        let first_block = self.code.blocks.len() as u32;
        self.code.blocks.resize(self.code.blocks.len() + blocks.count(), 0);
        let block_of = |label: &Label| match *label {
            Label::Position(position) => first_block + blocks.containing(position),
            _ => first_block,
        };
        self.label_blocks = body.labels.iter().map(block_of).collect();

        for (place, &block) in blocks.order.iter().enumerate() {
            self.code.blocks[(first_block + block) as usize] = self.code.ops.len() as u32;
            let mut rest = &body.instructions[blocks.instructions(block)];
            while !rest.is_empty() {
                let together;
                self.frame.release_scratch();
                let run = if self.watch.sanitize { 0 } else { instructions::shortcut_loads(self, rest) };
                (together, rest) = rest.split_at(run.max(1));
                for instruction in together {
                    self.instruction(instruction).map_err(|reason| self.refuse(instruction, &reason))?;
                }
            }
            if block as usize + 1 == blocks.count() {
                let ended = call::epilogue(self);
                ended.map_err(|reason| self.program.error(self.function.offset, reason.into_owned()))?;
            } else if blocks.falls_through(block) && blocks.order.get(place + 1) != Some(&(block + 1)) {
                self.emit(move |_| Err(Event::Jump(first_block + block + 1)));
            }
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Decoded {
        self.origin = Origin { offset: instruction.offset, location: instruction.location };
        self.operands = &instruction.operands;
        self.modifiers.clear();
        self.modifiers.extend(&instruction.modifiers);
        self.frame.release_scratch();
        let first_op = self.code.ops.len();

        if let Some(guard) = instruction.guard {
            let mut predicate = self.source(&Operand::Register(guard.predicate), Type::Pred)?;
            self.watch_guard(predicate);
            let mut may_change = false;
            let mut note = |leaf: &Operand| may_change |= leaf.register() == Some(guard.predicate);
            instruction.operands.iter().for_each(|operand| operand.for_each_leaf(&mut note));
            if may_change {
                predicate = self.copied(predicate);
            }
            self.guard = Some(Guard { predicate, negated: guard.negated });
        }
        let decoded = if self.watch.sanitize {
            self.decode_watched(instruction)
        } else {
            instructions::decode(self, instruction.opcode)
        };
        if matches!(instruction.opcode, Opcode::Cp | Opcode::Wmma | Opcode::Tensormap) {
            self.count_pieces();
        }
        self.guard = None;
        decoded?;
        require(self.modifiers.is_empty())?;

        // The instruction counts when its first op is done, so it needs one.
        if self.code.ops.len() == first_op {
            self.emit(|_| Ok(()));
        }
        self.instructions_decoded += 1;
        self.code.ops.iter_mut().skip(first_op + 1).for_each(|op| op.instructions_before += 1);
        Ok(())
    }

    fn refuse(&self, instruction: &Instruction, reason: &str) -> LoadError {
        let text = &self.program.text()[instruction.offset as usize..];
        let mnemonic = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._:".contains(c)).next().unwrap_or(text);
        let reason = match instruction.opcode {
            Opcode::Other => "the simulator has the instructions of sm_90, except for textures and surfaces",
            _ => reason,
        };
        self.program
            .error(instruction.offset, format!("cannot simulate `{mnemonic}` in `{}`: {reason}", self.function.name))
    }

    /// The block at a label.
    pub fn block(&self, label: LabelId) -> Decoded<u32> {
        match self.label(label) {
            Label::Position(_) => Ok(self.label_blocks[label.index()]),
            _ => Err("it branches to a label that marks no instruction".into()),
        }
    }

    pub fn label(&self, label: LabelId) -> &'a Label {
        &self.function.body.as_ref().expect("only a body has labels").labels[label.index()]
    }

    /// The index of the routine that a direct call of `function` runs.
    pub fn routine_of(&self, function: FunctionId) -> u32 {
        self.code.routine_by_address[&windows::function_address(self.program.references.definition(function))]
    }

    /// Where a local variable or a parameter of a call lies, from the frame pointer.
    pub fn frame_offset(&self, variable: VariableId) -> Option<u64> {
        self.frame.offset(variable)
    }

    /// The rows that the function's registers take.
    pub fn register_rows(&self) -> u32 {
        self.frame.registers_end
    }

    /// The size and the alignment of the function's local variables.
    pub fn frame_extent(&self) -> (u64, u64) {
        (self.frame.local_bytes, self.frame.local_align)
    }
}
