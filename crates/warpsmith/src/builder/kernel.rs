//! A kernel under construction, its values, and the checks that every use of a value passes.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::marker::PhantomData;

use warpsmith_kernels::{Aliasing, KernelBuilder, Pointer, Scalar};

use super::control::LoopTargets;
use super::{Signature, Space, Type};
use crate::{DataType, Element, Error};

/// Ties a value to one kernel: the lifetime can be neither shortened nor lengthened.
pub(super) type Brand<'k> = PhantomData<fn(&'k ()) -> &'k ()>;

/// The kernel's body, a branch or the body of a loop, numbered in the order of their beginnings.
#[derive(Clone, Copy)]
pub(super) struct Scope(pub usize);

impl Scope {
    pub const KERNEL: Self = Self(0);
}

#[derive(Clone, Copy)]
pub(super) enum Content {
    Number(Scalar),
    Pointer(Space, Pointer),
}

/// A number or a pointer that each thread has. It never changes.
#[derive(Clone, Copy)]
pub struct Value<'k> {
    content: Content,
    scope: Scope,
    brand: Brand<'k>,
}

impl Value<'_> {
    /// Its type.
    pub fn ty(self) -> Type {
        match self.content {
            Content::Number(number) => Type::Number(DataType::of(number.dtype)),
            Content::Pointer(space, pointer) => Type::Pointer(space, DataType::of(pointer.dtype)),
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Value({})", self.ty())
    }
}

/// A kernel that is being built. Each call adds to the code that every thread runs.
///
/// # Errors
///
/// Every method that takes a [`Value`] fails if that has the wrong type, or was made in a branch or a loop that has
/// ended. The kernel stays as it was, so a language can go on to find further mistakes.
pub struct Kernel<'k> {
    pub(super) builder: KernelBuilder<'k>,
    pub(super) scope: Cell<Scope>,
    /// For each scope, whether it has not ended yet.
    pub(super) is_open: RefCell<Vec<bool>>,
    pub(super) innermost_loop: Cell<Option<LoopTargets>>,
    signature: RefCell<Signature>,
    /// As errors show it.
    location: RefCell<String>,
}

impl<'k> Kernel<'k> {
    pub(super) fn new(builder: KernelBuilder<'k>) -> Self {
        Self {
            builder,
            scope: Cell::new(Scope::KERNEL),
            is_open: RefCell::new(vec![true]),
            innermost_loop: Cell::new(None),
            signature: RefCell::default(),
            location: RefCell::default(),
        }
    }

    pub(super) fn finish(self) -> Result<Signature, Error> {
        self.builder.finish().map_err(|error| Error::new(error.message))?;
        Ok(self.signature.into_inner())
    }

    /// Adds a parameter behind those that there are. Its value may be used anywhere in the kernel.
    ///
    /// # Errors
    ///
    /// If it is a pointer into another space than [`Space::Global`] or [`Space::ReadOnly`], or a complex number.
    pub fn parameter(&self, name: &str, ty: impl Into<Type>) -> Result<Value<'k>, Error> {
        let ty = ty.into();
        let content = match ty {
            Type::Number(number) if !number.dtype().is_complex() => {
                Content::Number(self.builder.scalar_param(name, number.dtype()))
            }
            Type::Pointer(space @ (Space::Global | Space::ReadOnly), element) => {
                let aliasing = if space == Space::ReadOnly { Aliasing::ReadOnly } else { Aliasing::Unknown };
                Content::Pointer(space, self.builder.pointer_param(name, element.dtype(), aliasing))
            }
            _ => {
                let rule = "a host passes real numbers, and pointers into global or read-only memory";
                return Err(self.error(format_args!("the parameter `{name}` cannot be `{ty}`: {rule}")));
            }
        };
        self.signature.borrow_mut().push((name.to_owned(), ty));
        Ok(Self::everywhere(content))
    }

    /// A constant, which may be used anywhere in the kernel. For other types, [convert](Self::convert) it.
    pub fn constant<T: Element>(&self, value: T) -> Value<'k> {
        Self::everywhere(Content::Number(self.builder.with_bits(T::DATA_TYPE.dtype(), value.to_word())))
    }

    /// Promises that no block has more threads, which lets each have more registers. A larger launch is refused.
    ///
    /// # Errors
    ///
    /// Unless it is from 1 to 1024.
    pub fn set_max_threads(&self, threads: u32) -> Result<(), Error> {
        if !(1..=1024).contains(&threads) {
            return Err(self.error(format_args!("a block has from 1 to 1024 threads, not {threads}")));
        }
        self.builder.set_launch_bounds(threads, None);
        Ok(())
    }

    /// Says where in the user's program the following code comes from. Lines and columns count from 1.
    ///
    /// It appears in this builder's errors, in the simulator's reports, and in profilers.
    pub fn set_location(&self, file: &str, line: u32, column: u32) {
        self.builder.set_source_line(file, line, column);
        self.location.replace(format!("\n --> {file}:{line}:{column}"));
    }

    pub(super) fn error(&self, problem: impl Display) -> Error {
        Error::new(format_args!("in kernel `{}`: {problem}{}", self.builder.name(), self.location.borrow()))
    }

    /// A value that no instruction computes.
    pub(super) fn everywhere(content: Content) -> Value<'k> {
        Value { content, scope: Scope::KERNEL, brand: PhantomData }
    }

    /// A value that was just computed.
    pub(super) fn here(&self, content: Content) -> Value<'k> {
        Value { content, scope: self.scope.get(), brand: PhantomData }
    }

    /// What was just computed, unless the builder below had no such operation for its operands.
    pub(super) fn checked(&self, content: Content) -> Result<Value<'k>, Error> {
        self.builder.check().map_err(|error| self.error(error.message))?;
        Ok(self.here(content))
    }

    pub(super) fn require_open(&self, scope: Scope, what: &str) -> Result<(), Error> {
        if self.is_open.borrow()[scope.0] {
            return Ok(());
        }
        let advice = "assign it to a variable that is declared outside";
        Err(self.error(format_args!("a {what} is used after the end of the branch or loop that made it; {advice}")))
    }

    pub(super) fn content(&self, value: Value<'k>) -> Result<Content, Error> {
        self.require_open(value.scope, "value").map(|()| value.content)
    }

    /// `role` says what the value is for.
    pub(super) fn exactly(&self, value: Value<'k>, ty: impl Into<Type>, role: &str) -> Result<Content, Error> {
        let ty = ty.into();
        if value.ty() == ty { self.content(value) } else { Err(self.mismatch(value, format_args!("`{ty}`"), role)) }
    }

    pub(super) fn number(&self, value: Value<'k>, role: &str) -> Result<Scalar, Error> {
        match self.content(value)? {
            Content::Number(number) => Ok(number),
            Content::Pointer(..) => Err(self.mismatch(value, "a number", role)),
        }
    }

    pub(super) fn number_of(&self, value: Value<'k>, ty: impl Into<Type>, role: &str) -> Result<Scalar, Error> {
        self.exactly(value, ty, role).and_then(|_| self.number(value, role))
    }

    pub(super) fn integer(&self, value: Value<'k>, role: &str) -> Result<Scalar, Error> {
        match self.content(value)? {
            Content::Number(number) if number.dtype.is_integer() => Ok(number),
            _ => Err(self.mismatch(value, "an integer", role)),
        }
    }

    pub(super) fn pointer(&self, value: Value<'k>) -> Result<(Space, Pointer), Error> {
        match self.content(value)? {
            Content::Pointer(space, pointer) => Ok((space, pointer)),
            Content::Number(_) => Err(self.mismatch(value, "a pointer", "an address")),
        }
    }

    pub(super) fn mismatch(&self, value: Value<'k>, expected: impl Display, role: &str) -> Error {
        self.error(format_args!("{role} must be {expected}, not `{}`", value.ty()))
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.builder.name()).finish_non_exhaustive()
    }
}
