//! Writes one function in one walk. This file gives values their registers; its neighbours spell the instructions.
//!
//! A result may share its register with an argument that is not used later, so an instruction that takes several
//! lines writes its result only in the last line that reads an argument, or after it.

/// Writes one instruction: the pieces of its opcode, then its operands, each a [`ToOperand`].
macro_rules! emit {
    ($writer:ident, [$($opcode:expr),+], $($operand:expr),+) => {{
        let operands = [$({ let operand = $operand; ToOperand::to_operand(operand, $writer) }),+];
        put!($writer.text, "\t", $($opcode),+);
        $writer.text.operands(&operands);
    }};
}

mod arithmetic;
mod assembly;
mod branch;
mod call;
mod memory;
mod plan;

use std::cmp::Reverse;
use std::fmt::Display;
use std::mem;

use warpsmith_ir::{
    AsmId, Block, Def, EntityRef, EntitySet, FuncId, Function, Inst, LineId, Op, PtxVersion, Requirement, Result, Slot,
    Space, Symbol, Type, Unroll, Value, sign_extend,
};

use super::text::{self, Class, Local, Name, Operand, Register, Text, put};
use super::{Context, signature};
use crate::Machine;
use crate::abi::{Parameter, layout_of};
use plan::Plan;

/// The text of some functions, and what the rest of the module must provide for them.
pub struct Output {
    pub text: Text,
    pub version: PtxVersion,
    pub references: Vec<(FuncId, Symbol)>,
}

impl Output {
    pub fn new(machine: Machine, capacity: usize) -> Self {
        Self { text: Text(Vec::with_capacity(capacity)), version: machine.least, references: Vec::new() }
    }
}

pub fn write(context: Context<'_>, id: FuncId, func: &Function, output: &mut Output) -> Result<()> {
    let decl = &context.symbols.functions[id];
    put!(output.text, "\n");
    signature::write_header(&mut output.text, context, id, true, &mut output.version)?;
    if let Some(kernel) = &decl.kernel {
        signature::write_launch_bounds(&mut output.text, &decl.name, kernel, context.machine, &mut output.version)
            .map_err(|error| error.at(decl.span))?;
    }
    put!(output.text, "\n{\n");

    let (plan, layout) = (Plan::new(func, context.symbols), layout_of(context.symbols, id));
    let mut writer = Writer {
        context,
        id,
        func,
        plan: &plan,
        params: &layout.params,
        result: layout.result,
        text: mem::take(&mut output.text),
        output,
        homes: vec![Home::Nowhere; func.value_count()],
        register_counts: [0; 4],
        slots: EntitySet::new(),
        checked_assembly: EntitySet::new(),
        labelled: EntitySet::with_capacity(func.block_count()),
        label_count: func.block_count(),
        block: func.entry(),
        line: None,
        shared_addresses: Vec::new(),
        is_inverted: false,
    };
    writer.body().map_err(|error| crate::within(decl, error))?;
    put!(writer.text, "}\n");
    writer.output.text = writer.text;
    Ok(())
}

/// Where a value is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    /// It is a constant, or has not been met yet.
    Nowhere,
    Register(Register),
    /// It is the address of the by-value parameter of this number.
    Parameter(u32),
}

struct Writer<'a> {
    context: Context<'a>,
    id: FuncId,
    func: &'a Function,
    plan: &'a Plan,
    params: &'a [Parameter<'a>],
    result: Option<Parameter<'a>>,
    text: Text,
    output: &'a mut Output,
    homes: Vec<Home>,
    register_counts: [u32; 4],
    /// The slots that the text names so far.
    slots: EntitySet<Slot>,
    checked_assembly: EntitySet<AsmId>,
    /// The blocks that the text names so far.
    labelled: EntitySet<Block>,
    /// Labels below the function's count of blocks are the blocks' own.
    label_count: usize,
    block: Block,
    line: Option<LineId>,
    /// Each goes into a register once, at the start. `ptxas` would work it out anew wherever it is named, even in a loop.
    shared_addresses: Vec<Value>,
    /// The condition of the current block's branch was written as its opposite.
    is_inverted: bool,
}

impl<'a> Writer<'a> {
    fn body(&mut self) -> Result<()> {
        let (func, plan, start) = (self.func, self.plan, self.text.0.len());
        self.load_parameters();
        let mut insts = plan.needed.iter().rev();
        for &block in &plan.order {
            self.begin_block(block);
            for &inst in &mut insts {
                self.inst(inst).map_err(|error| error.at(func.origin(inst).span))?;
                if func.op(inst).is_terminator() {
                    break;
                }
            }
        }

        // Only now is it known what to declare. It is written behind the code, and rotated to the front.
        let end = self.text.0.len();
        for (class, count) in Class::ALL.into_iter().zip(self.register_counts).filter(|&(_, count)| count > 0) {
            put!(self.text, "\t.reg ", class.untyped(), " ", class.prefix(), "<", count, ">;\n");
        }
        // `ptxas` lays slots out in this order, which needs the least padding.
        let mut slots: Vec<Slot> = self.slots.iter().collect();
        slots.sort_by_key(|&slot| Reverse(func.slots[slot].align));
        for slot in slots {
            let (shape, name) = (func.slots[slot], Local::Slot.numbered(slot.index()));
            put!(
                self.text,
                "\t.local .align ",
                memory::stack_align(shape.align)?,
                " .b8 ",
                name,
                "[",
                shape.size.max(1),
                "];\n"
            );
        }
        for address in mem::take(&mut self.shared_addresses) {
            let (register, name) = (self.register(address), self.variable(address).expect("it is a variable's"));
            emit!(self, ["mov", register.untyped()], register, name);
        }
        let declarations = self.text.0.len() - end;
        self.text.0[start..].rotate_right(declarations);
        Ok(())
    }

    fn begin_block(&mut self, block: Block) {
        self.block = block;
        let is_header = self.plan.is_jumped_back_to(block);
        if is_header || self.labelled.contains(block) {
            put!(self.text, Local::Label.numbered(block.index()), ":\n");
        }
        if is_header && matches!(self.func.unroll(block), Unroll::Never | Unroll::Count(1)) {
            put!(self.text, "\t.pragma \"nounroll\";\n");
        }
        self.compute_arguments_in_place();
        self.is_inverted = false;
    }

    #[inline]
    fn inst(&mut self, inst: Inst) -> Result<()> {
        use Op::*;
        let func = self.func;
        if plan::only_renames(func, inst) {
            self.homes[func.result(inst).index()] = Home::Register(self.register(func.arg(inst, 0)));
            return Ok(());
        }
        if let Some(line) = func.origin(inst).line.expand().filter(|&line| self.line.replace(line) != Some(line)) {
            let place = self.context.symbols.lines[line];
            put!(self.text, "\t.loc ", place.file.index() as u32 + 1, " ", place.line, " ", place.column, "\n");
        }
        match func.op(inst) {
            Load(access) => self.load(inst, access)?,
            Store(access) => self.store(inst, access)?,
            Rmw(_, access) | CompareExchange(access) => self.atomic(inst, access)?,
            Fence(ordering, scope) => self.fence(ordering, scope),
            SpaceCast | IsInSpace(_) => self.space_operation(inst)?,
            StackAlloc(_) | StackSave | StackRestore => self.stack_operation(inst)?,
            Call(signature) => self.call(inst, signature)?,
            Return => self.ret(inst)?,
            Asm(asm) => self.assembly(inst, asm)?,
            // Without the `exit`, ptxas sees an edge to whatever comes next.
            Trap => put!(self.text, "\ttrap;\n\texit;\n"),
            Unreachable if func.prev_inst(inst).is_some_and(|previous| func.op(previous) == Trap) => {}
            Unreachable => put!(self.text, "\texit;\n"),
            Jump => self.leave(0),
            Branch => self.branch(func.arg(inst, 0)),
            Switch => self.switch(inst),
            ICmp(cond) if self.inverts(inst) => self.arithmetic(inst, ICmp(cond.inverse())),
            FCmp(cond) if self.inverts(inst) => self.arithmetic(inst, FCmp(cond.inverse())),
            op => self.arithmetic(inst, op),
        }
        Ok(())
    }

    fn require(&mut self, needs: Requirement, what: impl Display) -> Result<()> {
        self.context.machine.require(needs, what, &mut self.output.version)
    }

    fn is_kernel(&self) -> bool {
        self.context.symbols.functions[self.id].kernel.is_some()
    }

    #[inline]
    fn class(&self, value: Value) -> Class {
        Class::of(self.func.ty(value), self.func.widths)
    }

    #[inline]
    fn temporary(&mut self, class: Class) -> Register {
        let count = &mut self.register_counts[class as usize];
        Register { class, number: mem::replace(count, *count + 1) }
    }

    fn new_label(&mut self) -> Name<'static> {
        self.label_count += 1;
        Local::Label.numbered(self.label_count - 1)
    }

    /// The register to write a result or a block's parameter to.
    #[inline]
    fn define(&mut self, value: Value) -> Register {
        let owner = self.plan.owner(value);
        let register = match self.homes[owner.index()] {
            Home::Register(register) => register,
            _ => self.temporary(self.class(value)),
        };
        self.homes[owner.index()] = Home::Register(register);
        self.homes[value.index()] = Home::Register(register);
        register
    }

    /// A register that holds `value`. A constant is moved into a new one.
    #[inline]
    fn register(&mut self, value: Value) -> Register {
        if let Home::Register(register) = self.homes[value.index()] {
            return register;
        }
        let register = self.temporary(self.class(value));
        if matches!(self.func.def(value), Def::Global(_)) && self.func.space(value) == Space::Shared {
            self.homes[value.index()] = Home::Register(register);
            self.shared_addresses.push(value);
        } else {
            self.copy(register, value);
        }
        register
    }

    fn copy(&mut self, to: Register, value: Value) {
        let suffix = if self.is_handle(value) { ".u64" } else { to.untyped() };
        emit!(self, ["mov", suffix], to, self.source(value));
    }

    /// Whether it is a texture or a surface, whose name only `mov.u64` takes.
    fn is_handle(&self, value: Value) -> bool {
        matches!(self.func.def(value), Def::Global(global) if self.context.symbols.globals[global].handle.is_some())
    }

    /// Any value, as only `mov` takes it.
    fn source(&mut self, value: Value) -> Operand<'a> {
        match (self.homes[value.index()], self.func.def(value)) {
            (Home::Register(register), _) => Operand::Register(register),
            (_, Def::Function(function)) => Operand::Name(self.symbol(Symbol::Function(function))),
            _ => self.variable(value).map_or_else(|| self.literal(value), Operand::Name),
        }
    }

    /// The variable, slot or parameter whose address `value` is.
    fn variable(&mut self, value: Value) -> Option<Name<'a>> {
        match (self.homes[value.index()], self.func.def(value)) {
            (Home::Parameter(index), _) => Some(Name::Local(Local::Param, index)),
            (_, Def::Global(global)) => Some(self.symbol(Symbol::Global(global))),
            (_, Def::Slot(slot)) => {
                self.slots.insert(slot);
                Some(Local::Slot.numbered(slot.index()))
            }
            _ => None,
        }
    }

    fn symbol(&mut self, symbol: Symbol) -> Name<'a> {
        self.output.references.push((self.id, symbol));
        Name::Word(self.context.names.of(symbol))
    }

    fn literal(&self, value: Value) -> Operand<'a> {
        let bits = match self.func.def(value) {
            Def::Bits(bits) => bits,
            Def::Undef => 0,
            _ => panic!("{value} is used before it has a register"),
        };
        match self.func.ty(value) {
            Type::F32 => Operand::F32(bits as u32),
            Type::F64 => Operand::F64(bits),
            Type::Int(2..) => Operand::Int(sign_extend(bits, self.func.bits(value))),
            _ => Operand::Int(bits as i64),
        }
    }

    /// A register, or a literal for the types that most instructions take literals of.
    #[inline]
    fn operand(&mut self, value: Value) -> Operand<'a> {
        match self.homes[value.index()] {
            Home::Register(register) => Operand::Register(register),
            _ => self.constant_operand(value),
        }
    }

    fn constant_operand(&mut self, value: Value) -> Operand<'a> {
        let has_literals = matches!(self.func.ty(value), Type::Int(2..) | Type::F32 | Type::F64 | Type::Ptr(_));
        if has_literals && matches!(self.func.def(value), Def::Bits(_) | Def::Undef) {
            self.literal(value)
        } else {
            Operand::Register(self.register(value))
        }
    }
}

/// What [`emit`] takes as an operand.
trait ToOperand<'o> {
    fn to_operand<'a: 'o>(self, writer: &mut Writer<'a>) -> Operand<'o>;
}

macro_rules! to_operand {
    ($($ty:ty: |$this:ident, $writer:pat_param| $operand:expr;)*) => {$(
        impl<'o> ToOperand<'o> for $ty {
            #[inline]
            fn to_operand<'a: 'o>(self, $writer: &mut Writer<'a>) -> Operand<'o> {
                let $this = self;
                $operand
            }
        }
    )*};
}

to_operand! {
    Operand<'o>: |operand, _| operand;
    Register: |register, _| Operand::Register(register);
    Name<'o>: |name, _| Operand::Name(name);
    i64: |number, _| Operand::Int(number);
    Value: |value, writer| writer.operand(value);
}
