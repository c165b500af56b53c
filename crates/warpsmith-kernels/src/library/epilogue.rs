//! What becomes of a finished sum: it is scaled, combined with a starting value, converted and stored.

use warpsmith_host::{DType, Expr};
use warpsmith_ir::Result;

use super::Library;
use super::launcher::Launcher;
use super::tensor::Tensor;
use crate::{Aliasing, BinaryOp, KernelBuilder, Pointer, Scalar, Scalars};

/// What a product is added to, or what a reduction starts from.
#[derive(Clone, Debug)]
pub enum Start {
    Nothing,
    Value(Expr),
    /// The tensor, broadcast and times the factor. It may be the output. As in BLAS, a factor of 0 hides NaNs in it.
    Scaled(Expr, Tensor),
}

/// `output = start op (scale * sum)`.
#[derive(Clone)]
pub(super) struct Epilogue {
    pub output: Tensor,
    pub op: BinaryOp,
    pub scale: Expr,
    pub start: Start,
}

impl Library<'_> {
    pub(super) fn epilogue(&mut self, output: &Tensor, op: BinaryOp, scale: &Expr, start: &Start) -> Result<Epilogue> {
        let start = match start {
            Start::Scaled(factor, _) if factor.constant().is_some_and(|factor| !factor.is_true()) => Start::Nothing,
            Start::Scaled(factor, tensor) => {
                let tensor =
                    if tensor.is_same_view(output) { tensor.clone() } else { self.apart_from(tensor, output)? };
                let tensor = tensor.broadcast_to(&output.shape);
                self.require_shape("the addend", &tensor.shape, &output.shape)?;
                Start::Scaled(factor.clone(), tensor)
            }
            _ => start.clone(),
        };
        Ok(Epilogue { output: output.clone(), op, scale: scale.clone(), start })
    }
}

impl Epilogue {
    /// Stores the sums as they are.
    pub fn plain(output: Tensor) -> Self {
        Self { output, op: BinaryOp::Add, scale: 1.into(), start: Start::Nothing }
    }

    /// The output, and then the tensor that it starts from, if any.
    pub fn tensors(&self) -> Vec<&Tensor> {
        match &self.start {
            Start::Scaled(_, tensor) => vec![&self.output, tensor],
            _ => vec![&self.output],
        }
    }

    pub fn tensors_mut(&mut self) -> Vec<&mut Tensor> {
        match &mut self.start {
            Start::Scaled(_, tensor) => vec![&mut self.output, tensor],
            _ => vec![&mut self.output],
        }
    }

    /// Gives all of its tensors another view.
    pub fn map(mut self, view: impl Fn(Tensor) -> Tensor) -> Self {
        self.tensors_mut().into_iter().for_each(|tensor| *tensor = view(tensor.clone()));
        self
    }

    /// Passes what a kernel needs to finish sums of this type.
    pub fn bind(&self, k: &Launcher<'_>, dtype: DType) -> Finisher {
        let output = k.base("output", &self.output, Aliasing::Exclusive);
        let (start, bases) = match &self.start {
            Start::Nothing => (None, vec![output]),
            Start::Value(value) => (Some(k.pass("start", dtype, value)), vec![output]),
            Start::Scaled(factor, tensor) => {
                let is_output = tensor.is_same_view(&self.output);
                let addend = if is_output { output } else { k.base("addend", tensor, Aliasing::ReadOnly) };
                (Some(k.pass("beta", dtype, factor)), vec![output, addend])
            }
        };
        let is_one = self.scale.constant().is_some_and(|scale| scale.parts() == (1.0, 0.0));
        Finisher { op: self.op, scale: (!is_one).then(|| k.pass("alpha", dtype, &self.scale)), start, bases }
    }
}

/// An [`Epilogue`] inside a kernel.
pub(super) struct Finisher {
    op: BinaryOp,
    scale: Option<Scalar>,
    /// The starting value, or the factor of the second tensor.
    start: Option<Scalar>,
    /// The first element of each of [`Epilogue::tensors`].
    pub bases: Vec<Pointer>,
}

impl Finisher {
    /// Finishes sums that are neighbours in every tensor, and aligned as a vector. `at` has an address in each.
    pub fn store(&self, k: &KernelBuilder<'_>, at: &[Pointer], sums: &[Scalar]) {
        let addends = at.get(1).map(|&addend| k.load_vector(addend, sums.len()));
        let finish = |(index, &sum): (usize, &Scalar)| {
            let scaled = self.scale.map_or(sum, |scale| k.mul(scale, sum));
            match (self.start, &addends) {
                (None, _) => scaled,
                (Some(value), None) => k.binary(self.op, value, scaled),
                (Some(factor), Some(addends)) => {
                    let addend = k.convert(addends[index], sum.dtype);
                    k.binary(self.op, k.mul(factor, k.select(factor, addend, 0)), scaled)
                }
            }
        };
        k.store_vector(at[0], &sums.iter().enumerate().map(finish).collect::<Scalars>());
    }
}
