//! Variables and control flow.
//!
//! Each construct comes as a call that takes closures, and as `begin_` and `end_` calls for a front end that keeps
//! its own stack. Blocks and jumps serve any other graph. A value leaves a branch or a loop through a [`Variable`].

use warpsmith_host::DType;
use warpsmith_ir::{Block, Flags, Op, Unroll, Values};

use super::scalar::{part_count, part_type};
use super::{KernelBuilder, Operand, Pointer, Scalar, Scalars};

/// A mutable variable of one thread. The optimizer keeps it in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(Pointer);

impl Variable {
    pub fn dtype(self) -> DType {
        self.0.dtype
    }

    pub fn address(self) -> Pointer {
        self.0
    }
}

/// A mutable variable that holds pointers into one space.
#[derive(Clone, Copy, Debug)]
pub struct PointerVariable {
    slot: Pointer,
    /// Its first value, which has the type of all.
    like: Pointer,
}

/// An `if` that is being built.
#[must_use]
#[derive(Debug)]
pub struct If {
    /// Where the branch that is being built does not lead.
    other: Block,
}

/// A counted loop that is being built.
#[must_use]
#[derive(Debug)]
pub struct Loop {
    pub index: Scalar,
    /// A jump here is a `continue`.
    pub next: Block,
    /// A jump here is a `break`.
    pub exit: Block,
    header: Block,
    step: Scalar,
}

impl KernelBuilder<'_> {
    /// A variable of the type of `initial`, which is assigned here.
    pub fn variable(&self, initial: Scalar) -> Variable {
        let variable = self.declare_variable(initial.dtype);
        self.set(variable, initial);
        variable
    }

    /// A variable without a value. It may be used anywhere in the kernel.
    pub fn declare_variable(&self, dtype: DType) -> Variable {
        Variable(self.local_array(dtype, 1))
    }

    /// Gives a variable the name that it has in CUDA C++.
    pub fn named_variable(&self, name: &str, variable: Variable) -> Variable {
        self.func.borrow_mut().set_name(variable.0.address, name);
        variable
    }

    pub fn get(&self, variable: Variable) -> Scalar {
        self.load(variable.0)
    }

    /// Converts the value to the variable's type.
    pub fn set(&self, variable: Variable, value: impl Into<Operand>) {
        self.store(variable.0, value);
    }

    pub fn pointer_variable(&self, initial: Pointer) -> PointerVariable {
        let variable = PointerVariable { slot: self.local_array(DType::U64, 1), like: initial };
        self.set_pointer(variable, initial);
        variable
    }

    pub fn get_pointer(&self, PointerVariable { slot, like }: PointerVariable) -> Pointer {
        Pointer { address: self.ir(|b| b.load(slot.access(), slot.address, b.ty(like.address))), ..like }
    }

    pub fn set_pointer(&self, PointerVariable { slot, like }: PointerVariable, value: Pointer) {
        self.ir(|b| {
            let address = b.space_cast(value.address, b.func.space(like.address));
            b.store(slot.access(), slot.address, address);
        });
    }

    pub fn new_block(&self) -> Block {
        self.func.borrow_mut().add_block()
    }

    /// Goes on at the end of `block`, which has not been left by a jump yet.
    pub fn switch_to(&self, block: Block) {
        self.block.set(block);
    }

    /// Code that follows this, or any other way out of a block, is dead until the next [`Self::switch_to`].
    pub fn jump(&self, target: Block) {
        self.continue_in(target, self.new_block());
    }

    pub fn branch(&self, condition: Scalar, if_true: Block, if_false: Block) {
        self.fork(condition, [if_true, if_false], self.new_block());
    }

    /// Ends the thread.
    pub fn exit(&self) {
        self.ir(|b| b.inst(Op::Return, Flags::NONE, &[], &[]));
        self.switch_to(self.new_block());
    }

    /// Ends the whole launch with an error.
    pub fn trap(&self) {
        self.ir(|b| [Op::Trap, Op::Unreachable].map(|op| b.inst(op, Flags::NONE, &[], &[])));
        self.switch_to(self.new_block());
    }

    fn continue_in(&self, target: Block, next: Block) {
        self.ir(|b| b.jump(target, &[]));
        self.switch_to(next);
    }

    fn fork(&self, condition: Scalar, [if_true, if_false]: [Block; 2], next: Block) {
        let condition = self.convert(condition, DType::Bool);
        match self.as_int(condition) {
            Some(holds) => self.ir(|b| b.jump(if holds == 1 { if_true } else { if_false }, &[])),
            None => self.ir(|b| b.branch(condition.value, (if_true, &[]), (if_false, &[]))),
        }
        self.switch_to(next);
    }

    pub fn begin_if(&self, condition: Scalar) -> If {
        let (then, other) = (self.new_block(), self.new_block());
        self.fork(condition, [then, other], then);
        If { other }
    }

    pub fn begin_else(&self, open: &mut If) {
        let join = self.new_block();
        self.continue_in(join, std::mem::replace(&mut open.other, join));
    }

    pub fn end_if(&self, open: If) {
        self.continue_in(open.other, open.other);
    }

    pub fn if_then<R>(&self, condition: Scalar, then: impl FnOnce() -> R) -> R {
        if self.as_int(condition) == Some(1) {
            return then();
        }
        let open = self.begin_if(condition);
        let result = then();
        self.end_if(open);
        result
    }

    pub fn if_else<R, S>(&self, condition: Scalar, then: impl FnOnce() -> R, otherwise: impl FnOnce() -> S) -> (R, S) {
        let mut open = self.begin_if(condition);
        let first = then();
        self.begin_else(&mut open);
        let second = otherwise();
        self.end_if(open);
        (first, second)
    }

    /// `condition ? then() : otherwise`, in the type of `otherwise`. Only threads that need it evaluate `then`.
    pub fn guarded(&self, condition: Scalar, otherwise: Scalar, then: impl FnOnce() -> Scalar) -> Scalar {
        self.guarded_all(condition, &[otherwise], || [then()])[0]
    }

    /// Like [`Self::guarded`], for several values.
    pub fn guarded_all<T: AsRef<[Scalar]>>(
        &self,
        condition: Scalar,
        otherwise: &[Scalar],
        then: impl FnOnce() -> T,
    ) -> Scalars {
        let converted =
            |values: T| values.as_ref().iter().zip(otherwise).map(|(&x, y)| self.convert(x, y.dtype)).collect();
        let condition = self.convert(condition, DType::Bool);
        match self.as_int(condition) {
            Some(0) => return otherwise.into(),
            Some(_) => return converted(then()),
            None => {}
        }
        let parts = |values: &[Scalar]| Values::from_iter(values.iter().flat_map(|value| value.parts()));
        let (body, join) = (self.new_block(), self.new_block());
        self.ir(|b| b.branch(condition.value, (body, &[]), (join, &parts(otherwise))));
        self.switch_to(body);
        let values: Scalars = converted(then());
        self.ir(|b| b.jump(join, &parts(&values)));
        self.switch_to(join);
        otherwise.iter().map(|value| self.block_param(join, value.dtype)).collect()
    }

    fn block_param(&self, block: Block, dtype: DType) -> Scalar {
        let add = |_| self.func.borrow_mut().add_param(block, part_type(dtype));
        Scalar::from_parts(dtype, &Values::from_iter((0..part_count(dtype)).map(add)))
    }

    /// Counts from `start` up to `end`, which it leaves out, or down to it if `step` is a negative constant.
    ///
    /// The index has the common type of `start` and `end`, which must also hold `end + step`.
    pub fn begin_for(&self, start: impl Into<Operand>, end: impl Into<Operand>, step: impl Into<Operand>) -> Loop {
        let ((start, end), step) = (self.promote(start, end), self.value(step));
        let counts_down = self.as_int(step).is_some_and(|step| step < 0);
        let [header, body, next, exit] = [(); 4].map(|()| self.new_block());
        let index = self.block_param(header, start.dtype);
        self.ir(|b| b.jump(header, &[start.value]));
        self.switch_to(header);
        self.fork(if counts_down { self.gt(index, end) } else { self.lt(index, end) }, [body, exit], body);
        Loop { index, next, exit, header, step }
    }

    pub fn set_unroll(&self, open: &Loop, unroll: Unroll) {
        self.func.borrow_mut().set_unroll(open.header, unroll);
    }

    pub fn end_for(&self, open: Loop) {
        let Loop { index, next, exit, header, step } = open;
        self.continue_in(next, next);
        let step = self.convert(step, index.dtype);
        // An unsigned index counts down by wrapping.
        let following = if index.dtype.is_signed() { self.index_add(index, step) } else { self.add(index, step) };
        self.ir(|b| b.jump(header, &[following.value]));
        self.switch_to(exit);
    }

    /// See [`Self::begin_for`]. The optimizer decides whether to unroll it.
    pub fn for_range<R>(
        &self,
        start: impl Into<Operand>,
        end: impl Into<Operand>,
        step: impl Into<Operand>,
        body: impl FnOnce(Scalar) -> R,
    ) -> R {
        self.for_range_unrolled(start, end, step, Unroll::Unspecified, body)
    }

    pub fn for_range_unrolled<R>(
        &self,
        start: impl Into<Operand>,
        end: impl Into<Operand>,
        step: impl Into<Operand>,
        unroll: Unroll,
        body: impl FnOnce(Scalar) -> R,
    ) -> R {
        let open = self.begin_for(start, end, step);
        self.set_unroll(&open, unroll);
        let result = body(open.index);
        self.end_for(open);
        result
    }

    pub fn while_loop<R>(&self, condition: impl FnOnce() -> Scalar, body: impl FnOnce() -> R) -> R {
        let [header, inside, exit] = [(); 3].map(|()| self.new_block());
        self.continue_in(header, header);
        self.fork(condition(), [inside, exit], inside);
        let result = body();
        self.continue_in(header, exit);
        result
    }

    /// Runs `body` again for as long as what it gives is true.
    pub fn do_while(&self, body: impl FnOnce() -> Scalar) {
        let (header, exit) = (self.new_block(), self.new_block());
        self.continue_in(header, header);
        self.fork(body(), [header, exit], exit);
    }
}
