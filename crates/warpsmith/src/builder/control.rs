//! Variables, branches and loops.

use std::fmt;
use std::marker::PhantomData;

use warpsmith_ir::Block;
use warpsmith_kernels::PointerVariable;

use super::kernel::{Brand, Content, Scope};
use super::{Kernel, Space, Type, Value};
use crate::{DataType, Error};

/// A mutable variable that each thread has. It lasts until the branch or the loop in which it was declared ends.
#[derive(Clone, Copy)]
pub struct Variable<'k> {
    storage: Storage,
    ty: Type,
    scope: Scope,
    brand: Brand<'k>,
}

#[derive(Clone, Copy)]
enum Storage {
    Number(warpsmith_kernels::Variable),
    Pointer(Space, PointerVariable),
}

impl fmt::Debug for Variable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Variable({})", self.ty)
    }
}

#[derive(Clone, Copy)]
pub(super) struct LoopTargets {
    next: Block,
    exit: Block,
}

/// Variables and control flow. A closure describes its code once, and may fail with an error of the language's own.
impl<'k> Kernel<'k> {
    /// Declares a variable of the type of its first value.
    pub fn variable(&self, initial: Value<'k>) -> Result<Variable<'k>, Error> {
        let storage = match self.content(initial)? {
            Content::Number(number) => Storage::Number(self.builder.variable(number)),
            Content::Pointer(space, pointer) => Storage::Pointer(space, self.builder.pointer_variable(pointer)),
        };
        Ok(Variable { storage, ty: initial.ty(), scope: self.scope.get(), brand: PhantomData })
    }

    /// What the variable holds at this point.
    pub fn get(&self, variable: Variable<'k>) -> Result<Value<'k>, Error> {
        self.require_open(variable.scope, "variable")?;
        Ok(self.here(match variable.storage {
            Storage::Number(storage) => Content::Number(self.builder.get(storage)),
            Storage::Pointer(space, storage) => Content::Pointer(space, self.builder.get_pointer(storage)),
        }))
    }

    /// Assigns a value of the variable's type.
    pub fn set(&self, variable: Variable<'k>, value: Value<'k>) -> Result<(), Error> {
        const ROLE: &str = "the variable's new value";
        self.require_open(variable.scope, "variable")?;
        self.exactly(value, variable.ty, ROLE)?;
        match variable.storage {
            Storage::Number(storage) => self.builder.set(storage, self.number(value, ROLE)?),
            Storage::Pointer(_, storage) => self.builder.set_pointer(storage, self.pointer(value)?.1),
        }
        Ok(())
    }

    /// Runs `then` in the threads whose condition, a `Bool`, is true.
    pub fn if_then<E: From<Error>>(&self, condition: Value<'k>, then: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        self.if_else(condition, then, || Ok(()))
    }

    /// Runs `then` in the threads whose condition is true, and `otherwise` in the others.
    pub fn if_else<E: From<Error>>(
        &self,
        condition: Value<'k>,
        then: impl FnOnce() -> Result<(), E>,
        otherwise: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut open = self.builder.begin_if(self.number_of(condition, DataType::Bool, "a condition")?);
        let first = self.in_new_scope(then);
        self.builder.begin_else(&mut open);
        let both = first.and_then(|()| self.in_new_scope(otherwise));
        self.builder.end_if(open);
        both
    }

    /// Runs `body` for each integer from `start` up to `end`, which is left out. The two have one type.
    pub fn for_range<E: From<Error>>(
        &self,
        start: Value<'k>,
        end: Value<'k>,
        body: impl FnOnce(Value<'k>) -> Result<(), E>,
    ) -> Result<(), E> {
        let first = self.integer(start, "the start of a range")?;
        let open = self.builder.begin_for(first, self.number_of(end, start.ty(), "the end of this range")?, 1);
        let targets = LoopTargets { next: open.next, exit: open.exit };
        let outcome = self.in_loop(targets, || body(self.here(Content::Number(open.index))));
        self.builder.end_for(open);
        outcome
    }

    /// Runs `body` again and again, until it [breaks](Self::break_loop).
    pub fn repeat<E>(&self, body: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let targets = LoopTargets { next: self.builder.new_block(), exit: self.builder.new_block() };
        self.builder.jump(targets.next);
        self.builder.switch_to(targets.next);
        let outcome = self.in_loop(targets, body);
        self.builder.jump(targets.next);
        self.builder.switch_to(targets.exit);
        outcome
    }

    /// Leaves the innermost loop. It is an error outside a loop.
    pub fn break_loop(&self) -> Result<(), Error> {
        self.loop_targets("break").map(|targets| self.builder.jump(targets.exit))
    }

    /// Goes on with the next turn of the innermost loop. It is an error outside a loop.
    pub fn continue_loop(&self) -> Result<(), Error> {
        self.loop_targets("continue").map(|targets| self.builder.jump(targets.next))
    }

    /// Ends the thread, as the end of the kernel does.
    pub fn exit(&self) {
        self.builder.exit();
    }

    /// Ends the whole launch with an error.
    pub fn trap(&self) {
        self.builder.trap();
    }

    fn loop_targets(&self, verb: &str) -> Result<LoopTargets, Error> {
        self.innermost_loop.get().ok_or_else(|| self.error(format_args!("there is no loop to {verb}")))
    }

    fn in_loop<R>(&self, targets: LoopTargets, body: impl FnOnce() -> R) -> R {
        let outer = self.innermost_loop.replace(Some(targets));
        let outcome = self.in_new_scope(body);
        self.innermost_loop.set(outer);
        outcome
    }

    fn in_new_scope<R>(&self, build: impl FnOnce() -> R) -> R {
        let scope = Scope(self.is_open.borrow().len());
        self.is_open.borrow_mut().push(true);
        let outer = self.scope.replace(scope);
        let outcome = build();
        self.is_open.borrow_mut()[scope.0] = false;
        self.scope.set(outer);
        outcome
    }
}
