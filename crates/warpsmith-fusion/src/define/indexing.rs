//! The operations that make indices, or read a tensor through them.

use warpsmith_host::{DType, Number};
use warpsmith_kernels::BinaryOp::{Add, And, Max, Min, Mul, Sub};
use warpsmith_kernels::Comparison;

use super::types::{Kind, widened};
use super::{DataType, Definition, Refusal, Result, Tensor, axis, checked_shape};
use crate::graph::{Axes, Node, Op, Shape};

impl Definition {
    pub fn iota(&mut self, length: i64, start: Option<Tensor>, step: Option<Tensor>, to: DataType) -> Result<Tensor> {
        let (mut node, working) = (self.counting(checked_shape(&[length])?[0]), widened(to.numeric()));
        node = self.convert(node, working);
        for (op, operand) in [(Mul, step), (Add, start)] {
            let Some(operand) = operand else { continue };
            if self.rank(operand) > 0 {
                return Err(Refusal::new("the start and the step of `iota` are scalars, not tensors"));
            }
            let operand = self.numeric(operand, working);
            node = self.binary(op, node, operand);
        }
        Ok(self.cast(Tensor::of(node), to))
    }

    /// The result has the shape of `index`, which is nowhere larger than `x` but along `dim`.
    pub fn gather(&mut self, x: Tensor, index: Tensor, dim: i64) -> Result<Tensor> {
        let (shape, index_shape) = (self.shape(x), self.shape(index));
        let axis = axis(dim, shape.len())?;
        if shape.len() != index_shape.len() || (0..shape.len()).any(|a| a != axis && index_shape[a] > shape[a]) {
            let message = format!("indices of shape {index_shape:?} do not fit the shape {shape:?} along axis {axis}");
            return Err(Refusal::of_sizes(message));
        }
        self.gathered(x, index, axis, &index_shape)
    }

    /// Like [`Self::gather`], but the two are stretched to one shape along their other axes.
    pub fn take_along_axis(&mut self, x: Tensor, index: Tensor, dim: i64) -> Result<Tensor> {
        let (mut shape, mut index_shape) = (self.shape(x), self.shape(index));
        let axis = axis(dim, shape.len())?;
        if shape.len() != index_shape.len() {
            return self.gather(x, index, dim);
        }
        for other in (0..shape.len()).filter(|&other| other != axis) {
            match (shape[other], index_shape[other]) {
                (1, extent) => shape[other] = extent,
                (extent, 1) => index_shape[other] = extent,
                _ => {}
            }
        }
        let (x, index) = (self.expand(x, &shape)?, self.expand(index, &index_shape)?);
        self.gather(x, index, dim)
    }

    pub fn index_select(&mut self, x: Tensor, index: Tensor, dim: i64) -> Result<Tensor> {
        let (mut shape, index_shape) = (self.shape(x), self.shape(index));
        let axis = axis(dim, shape.len())?;
        if index_shape.iter().filter(|&&extent| extent != 1).count() > 1 {
            return Err(Refusal::new(format!("`index_select` takes a list of indices, not the shape {index_shape:?}")));
        }
        shape[axis] = self.graph.elements(index.node);
        let along_axis: Shape = (0..shape.len()).map(|other| if other == axis { shape[axis] } else { 1 }).collect();
        let index = self.reshape(index, &along_axis)?;
        self.gathered(x, index, axis, &checked_shape(&shape)?)
    }

    /// The rows of `table` that `index` names.
    pub fn embedding(&mut self, index: Tensor, table: Tensor) -> Result<Tensor> {
        let [_, width] = self.shape(table)[..] else {
            return Err(Refusal::new(format!("an embedding table has rank 2, not {}", self.rank(table))));
        };
        let flat = self.reshape(index, &[-1])?;
        let rows = self.index_select(table, flat, 0)?;
        self.reshape(rows, &[&self.shape(index)[..], &[width]].concat())
    }

    /// Zeros everything below a diagonal of the last two axes.
    pub fn upper_triangle(&mut self, x: Tensor, diagonal: Tensor) -> Result<Tensor> {
        let [.., rows, columns] = self.shape(x)[..] else {
            return Err(Refusal::new(format!("`triu` needs rank 2 or more, not {}", self.rank(x))));
        };
        let (row, column) = (self.counting(rows), self.counting(columns));
        let row = self.reshaped(row, &[rows, 1]);
        let [row, column] = [row, column].map(|node| self.stretch(node, &[rows, columns]));
        let distance = Tensor::of(self.binary(Sub, column, row));
        let (is_kept, zero) = (self.operate("ge", &[distance, diagonal])?, self.constant(false.into(), DType::Bool));
        self.choose(is_kept, x, zero)
    }

    pub(super) fn counting(&mut self, length: i64) -> Node {
        self.add(Op::Iota, &[], DType::I64, Shape::from_slice(&[length]))
    }

    /// A negative index counts from the end. One that is still out of range gives zero, and reads nothing outside `x`.
    fn gathered(&mut self, x: Tensor, index: Tensor, axis: usize, shape: &[i64]) -> Result<Tensor> {
        let index_type = self.data_type(index);
        if Kind::of(index_type.numeric()) != Kind::Integer {
            return Err(Refusal::new(format!("indices must be Int or Int32, not {index_type}")));
        }
        let (extent, dtype) = (self.shape(x)[axis], self.dtype(x.node));
        let zero = self.number(Number::Int(0), dtype);
        if extent == 0 {
            return Ok(x.moved(self.stretch(zero, shape), Axes::default()));
        }
        let given = self.convert(index.node, DType::I64);
        let (is_negative, from_end) = (self.compare(Comparison::Lt, given, 0), self.binary(Add, given, extent));
        let wanted = self.select(is_negative, from_end, given);
        let (above, below) = (self.compare(Comparison::Ge, wanted, 0), self.compare(Comparison::Lt, wanted, extent));
        let (is_inside, raised) = (self.binary(And, above, below), self.binary(Max, wanted, 0));
        let clamped = self.binary(Min, raised, extent - 1);
        let [is_inside, clamped] = [is_inside, clamped].map(|node| self.stretch(node, shape));
        let read = self.add(Op::Gather { axis }, &[x.node, clamped], dtype, shape.into());
        Ok(x.moved(self.select(is_inside, read, zero), Axes::default()))
    }
}
