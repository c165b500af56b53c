//! Builds a kernel together with its launch, so that its parameters and their arguments cannot disagree.

use std::cell::RefCell;
use std::ops::Deref;

use warpsmith_host::{Argument, DType, Expr, Launch, Number, Step, Unary};
use warpsmith_ir::Result;

use super::tensor::{Axis, Tensor};
use crate::{Aliasing, KernelBuilder, ModuleBuilder, Operand, Pointer, Scalar, Scalars};

pub(super) struct Launcher<'m> {
    kernel: KernelBuilder<'m>,
    threads: u32,
    /// The type of sizes, strides and offsets.
    pub index_type: DType,
    arguments: RefCell<Vec<Argument>>,
    passed: RefCell<Vec<(Expr, Scalar)>>,
}

impl<'m> Deref for Launcher<'m> {
    type Target = KernelBuilder<'m>;

    fn deref(&self) -> &KernelBuilder<'m> {
        &self.kernel
    }
}

impl<'m> Launcher<'m> {
    /// A kernel over these tensors. Its grid and its blocks have only an x axis, which has no tight limit.
    pub fn new(module: &'m mut ModuleBuilder, name: &str, threads: u32, tensors: &[&Tensor]) -> Self {
        let kernel = module.kernel(name);
        kernel.set_launch_bounds(threads, None);
        let index_type = if tensors.iter().all(|tensor| tensor.is_small()) { DType::I32 } else { DType::I64 };
        Self { kernel, threads, index_type, arguments: RefCell::default(), passed: RefCell::default() }
    }

    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// A value of the host: a constant, or one parameter however often it is asked for.
    pub fn pass(&self, name: &str, dtype: DType, expr: &Expr) -> Scalar {
        if dtype.is_complex() {
            let part = |part| self.pass(name, dtype.part(), &expr.clone().unary(part));
            return self.complex(part(Unary::Real), part(Unary::Imaginary));
        }
        let mut passed = self.passed.borrow_mut();
        match (expr.constant(), passed.iter().find(|(known, value)| known == expr && value.dtype == dtype)) {
            (Some(Number::Int(value)), _) => self.int(dtype, value),
            (Some(number), _) => self.float(dtype, number.parts().0),
            (_, Some(&(_, value))) => value,
            (None, None) => {
                let value = self.scalar_param(name, dtype);
                self.arguments.borrow_mut().push(Argument::Scalar(dtype, expr.clone()));
                passed.push((expr.clone(), value));
                value
            }
        }
    }

    pub fn size(&self, name: &str, expr: &Expr) -> Scalar {
        self.pass(name, self.index_type, expr)
    }

    /// The tensor's first element.
    pub fn base(&self, name: &str, tensor: &Tensor, aliasing: Aliasing) -> Pointer {
        self.arguments.borrow_mut().push(Argument::Pointer(tensor.place.clone()));
        self.pointer_param(name, tensor.dtype, aliasing)
    }

    pub fn block_number(&self) -> Scalar {
        self.convert(self.block_index(0), self.index_type)
    }

    /// Splits a number into its last digit to the base `count`, and the rest. Gives `(rest, digit)`.
    pub fn split(&self, number: Scalar, name: &str, count: &Expr) -> (Scalar, Scalar) {
        self.index_div_rem(number, self.size(name, count))
    }

    /// `pointer + steps * stride`.
    pub fn advance(&self, pointer: Pointer, steps: impl Into<Operand>, stride: Scalar) -> Pointer {
        self.offset(pointer, self.index_mul(steps, stride))
    }

    /// The offset into each of `count` tensors at this iteration of the loops.
    pub fn offsets(&self, loops: &[Axis], count: usize, mut iteration: Scalar) -> Scalars {
        let mut offsets = Scalars::from_elem(self.zero(self.index_type), count);
        for (depth, axis) in loops.iter().enumerate().rev() {
            let index;
            (iteration, index) =
                if depth == 0 { (iteration, iteration) } else { self.split(iteration, "extent", &axis.extent) };
            for (offset, stride) in offsets.iter_mut().zip(&axis.strides) {
                *offset = self.index_mad(index, self.size("stride", stride), *offset);
            }
        }
        offsets
    }

    /// `index < extent`, for an index in one of the pieces of `piece` that cover the extent.
    pub fn is_inside(&self, index: Scalar, name: &str, extent: &Expr, piece: u32) -> Scalar {
        match extent.as_int() {
            Some(extent) if extent % i64::from(piece) == 0 => self.boolean(true),
            _ => self.lt(index, self.size(name, extent)),
        }
    }

    pub fn finish(self, blocks: Expr) -> Result<Step> {
        let along_x = |extent: Expr| [extent, 1.into(), 1.into()];
        Ok(Step::Launch(Launch {
            kernel: self.kernel.finish()?.name,
            grid: along_x(blocks),
            block: along_x(i64::from(self.threads).into()),
            shared_bytes: 0.into(),
            cooperative: false,
            arguments: self.arguments.into_inner(),
        }))
    }
}
