//! Arrays, loads, stores and atomic updates.

use warpsmith_kernels::{BinaryOp, Pointer, Scalar};

use super::kernel::Content;
use super::operations::Meaning;
use super::{Kernel, Op, Space, Value};
use crate::{DataType, Error};

/// Memory. The builder does not check indices; the simulator's sanitizer does.
impl<'k> Kernel<'k> {
    /// A pointer to a new array that each block has. Its elements start with no particular values.
    pub fn shared_array(&self, name: &str, element: DataType, length: u32) -> Value<'k> {
        Self::everywhere(Content::Pointer(
            Space::Shared,
            self.builder.shared_array(name, element.dtype(), length.into()),
        ))
    }

    /// A pointer to the start of the shared memory that [`Launch::shared_bytes`](crate::Launch::shared_bytes) asks for.
    pub fn dynamic_shared_array(&self, element: DataType) -> Value<'k> {
        Self::everywhere(Content::Pointer(Space::Shared, self.builder.dynamic_shared(element.dtype())))
    }

    /// A pointer to a new array that each thread has. It stays in registers if the optimizer can work out every index.
    pub fn local_array(&self, element: DataType, length: u32) -> Value<'k> {
        Self::everywhere(Content::Pointer(Space::Local, self.builder.local_array(element.dtype(), length.into())))
    }

    /// The pointer, moved on by a number of elements. That is an integer of any type.
    pub fn offset(&self, pointer: Value<'k>, index: Value<'k>) -> Result<Value<'k>, Error> {
        let ((space, pointer), index) = (self.pointer(pointer)?, self.integer(index, "an index")?);
        Ok(self.here(Content::Pointer(space, self.builder.offset(pointer, index))))
    }

    /// Reads an element.
    pub fn load(&self, pointer: Value<'k>) -> Result<Value<'k>, Error> {
        Ok(self.here(Content::Number(self.builder.load(self.pointer(pointer)?.1))))
    }

    /// Writes an element, from a value of its type. It is an error in [`Space::ReadOnly`].
    pub fn store(&self, pointer: Value<'k>, value: Value<'k>) -> Result<(), Error> {
        self.writing(pointer, value).map(|(pointer, value)| self.builder.store(pointer, value))
    }

    /// Replaces an element by `old op value` in one step, and gives the old one. It orders no other access.
    ///
    /// The operation is `Add`, `Sub`, `Mul`, `Min`, `Max`, `And`, `Or` or `Xor`, on a real type that has it. The update
    /// of a byte reaches its whole word, so the simulator wants an array of bytes to have a multiple of four.
    pub fn atomic(&self, op: Op, pointer: Value<'k>, value: Value<'k>) -> Result<Value<'k>, Error> {
        use BinaryOp::*;
        let (pointer, value) = self.writing(pointer, value)?;
        match self.meaning(op, value.dtype)? {
            Meaning::Arithmetic(op @ (Add | Sub | Mul | Min | Max | And | Or | Xor)) if !value.dtype.is_complex() => {
                self.checked(Content::Number(self.builder.atomic(op, pointer, value)))
            }
            _ => Err(self.error(format_args!("there is no atomic `{op:?}` of `{}`", value.dtype))),
        }
    }

    /// Waits until all threads of the block are here. They then see what each other wrote before.
    pub fn barrier(&self) {
        self.builder.barrier();
    }

    fn writing(&self, pointer: Value<'k>, value: Value<'k>) -> Result<(Pointer, Scalar), Error> {
        match self.pointer(pointer)? {
            (Space::ReadOnly, _) => Err(self.error(format_args!("nothing can be written through `{}`", pointer.ty()))),
            (_, address) => Ok((address, self.number_of(value, DataType::of(address.dtype), "what is written")?)),
        }
    }
}
