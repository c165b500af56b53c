//! Whole kernels for matrix products, reductions and copies, with the host steps that launch them.
//!
//! Sizes and strides are expressions of the host. What is constant is built into the kernel and chooses its tiles; the
//! rest is passed at the launch. Every result has the same bits on every run.

mod copy;
mod epilogue;
mod gemm;
mod launcher;
mod reduce;
mod tensor;

use warpsmith_host::{Binary, DType, Expr, Program, Step};
use warpsmith_ir::{Diagnostic, Result};

pub use self::epilogue::Start;
pub use self::gemm::Product;
pub use self::reduce::Reduction;
pub use self::tensor::Tensor;
use crate::{ModuleBuilder, common_type};

/// As many multiprocessors as the largest GPUs have. Work is divided so as to keep them all busy.
const MULTIPROCESSORS: i64 = 132;

/// Adds kernels to a module and scratch buffers to a program, and collects the steps that use them.
///
/// An input may share its buffer with the output; it is then copied first. Errors have no place yet.
pub struct Library<'a> {
    module: &'a mut ModuleBuilder,
    program: &'a mut Program,
    /// What the kernels are named after.
    name: &'a str,
    steps: Vec<Step>,
}

impl<'a> Library<'a> {
    pub fn new(module: &'a mut ModuleBuilder, program: &'a mut Program, name: &'a str) -> Self {
        Self { module, program, name, steps: Vec::new() }
    }

    /// The steps of all that was asked for, in order.
    pub fn into_steps(self) -> Vec<Step> {
        self.steps
    }

    /// A new row-major tensor.
    fn scratch(&mut self, purpose: &str, dtype: DType, shape: Vec<Expr>) -> Tensor {
        let buffer = self.program.add_buffer(format!("{}_{purpose}", self.name), dtype);
        self.steps.push(Step::Allocate(buffer, tensor::product(&shape)));
        Tensor::row_major(buffer, dtype, shape)
    }

    /// The elements of `input`, where writing `output` cannot change them.
    fn apart_from(&mut self, input: &Tensor, output: &Tensor) -> Result<Tensor> {
        if input.place.buffer != output.place.buffer {
            return Ok(input.clone());
        }
        let copy = self.scratch("operand", input.dtype, input.shape.clone());
        self.copy(&copy, input)?;
        Ok(copy)
    }

    /// Refuses two shapes that differ, or has the host do so if that is not known yet.
    fn require_shape(&mut self, what: &str, shape: &[Expr], expected: &[Expr]) -> Result<()> {
        let program = &*self.program;
        let message = || {
            let [shape, expected] = [shape, expected].map(|shape| program.show_list(shape));
            format!("{what} of `{}` has the shape [{shape}], and must have [{expected}]", self.name)
        };
        if shape.len() != expected.len() {
            return Err(Diagnostic::error(message()));
        }
        for (extent, expected) in shape.iter().zip(expected).filter(|(extent, expected)| extent != expected) {
            let is_equal = extent.clone().binary(Binary::Equal, expected);
            if is_equal.as_int() == Some(0) {
                return Err(Diagnostic::error(message()));
            }
            self.steps.push(Step::Require(is_equal, message()));
        }
        Ok(())
    }
}

/// The type in which values of these types are summed: their common one, of at least 32 bits.
fn accumulator_type(types: impl IntoIterator<Item = DType>) -> DType {
    match types.into_iter().fold(DType::Bool, common_type) {
        dtype if dtype.bytes() >= 4 => dtype,
        dtype if dtype.is_float() => DType::F32,
        _ => DType::I32,
    }
}
