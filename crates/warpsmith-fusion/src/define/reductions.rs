//! Reductions, variances and products of matrices.

use warpsmith_host::{DType, Number};
use warpsmith_kernels::BinaryOp;

use super::elementwise::common_shape;
use super::types::{Kind, widened};
use super::{DataType, Definition, Refusal, Result, Tensor, checked_shape, distinct_axes};
use crate::graph::{Axes, Node, Op, Reduction, Shape, elements};

impl Definition {
    /// No `dims` stand for all axes. Elements are converted to `requested` before they are combined.
    pub fn reduce(&mut self, op: BinaryOp, x: Tensor, dims: &[i64], requested: Option<DataType>) -> Result<Tensor> {
        let (axes, own) = (self.reduced_axes(x, dims)?, self.data_type(x).numeric());
        let is_extreme = !matches!(op, BinaryOp::Add | BinaryOp::Mul);
        let result = requested.unwrap_or(DataType::Plain(match Kind::of(own) {
            _ if is_extreme => own,
            Kind::Bool | Kind::Integer => DType::I64,
            Kind::Float | Kind::Complex => widened(own),
        }));
        if is_extreme && Kind::of(result.numeric()) == Kind::Complex {
            return Err(Refusal::new(format!("numbers of type {result} have no order")));
        }
        if is_extreme && axes.partition(&self.shape(x))[0].contains(&0) {
            let shape = self.shape(x);
            return Err(Refusal::of_sizes(format!("axes {dims:?} of the shape {shape:?} have no element to choose")));
        }
        let converted = self.cast(x, result);
        let operand = self.numeric(converted, widened(result.numeric()));
        let reduced = self.reduced(Reduction::Fold(op), operand, axes);
        Ok(self.cast(self.without_axes(x, reduced, axes), result))
    }

    /// The mean, the sum of the squared deviations from it, and the count.
    pub fn welford(&mut self, x: Tensor, dims: &[i64]) -> Result<[Tensor; 3]> {
        let (axes, data_type) = (self.reduced_axes(x, dims)?, self.data_type(x));
        if !matches!(data_type, DataType::Plain(DType::F32 | DType::F64)) {
            let message = format!("a variance needs Float or Double, not {data_type}");
            return Err(Refusal::new(message).help("`cast` the tensor to DataType.Float first"));
        }
        let [reduced, kept] = axes.partition(&self.shape(x));
        let count = self.number(Number::Int(elements(&reduced)), DType::I64);
        let [mean, deviations] = [Reduction::Mean, Reduction::Deviations].map(|kind| self.reduced(kind, x.node, axes));
        Ok([mean, deviations, self.stretch(count, &kept)].map(|node| self.without_axes(x, node, axes)))
    }

    /// The variance, whose divisor is the count less `correction`, and the mean.
    pub fn var_mean(&mut self, x: Tensor, dims: &[i64], correction: f64) -> Result<[Tensor; 2]> {
        let [mean, deviations, _] = self.welford(x, dims)?;
        let count = elements(&self.reduced_axes(x, dims)?.partition(&self.shape(x))[0]);
        let node = self.binary(BinaryOp::Div, deviations.node, (count as f64 - correction).max(0.0));
        Ok([Tensor { node, ..deviations }, mean])
    }

    /// Puts the axes back that reducing `x` took from `reduced`, with size 1.
    pub fn keep_dims(&mut self, reduced: Tensor, x: Tensor, dims: &[i64]) -> Result<Tensor> {
        let axes = self.reduced_axes(x, dims)?;
        self.broadcast(reduced, &Vec::from_iter((0..self.rank(x)).map(|axis| axes.has(axis))))
    }

    /// `x @ weight.T + bias`, rounded once.
    pub fn linear(&mut self, x: Tensor, weight: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
        let (shape, weight_shape) = (self.shape(x), self.shape(weight));
        if !(1..=2).contains(&weight_shape.len()) {
            return Err(Refusal::new(format!("the weight of `linear` has rank 1 or 2, not {}", weight_shape.len())));
        }
        if shape.last() != weight_shape.last() {
            let message =
                format!("an input of shape {shape:?} and a weight of {weight_shape:?} differ in their last size");
            return Err(Refusal::of_sizes(message));
        }
        let transposed = self.permute(weight, &[1, 0][2 - weight_shape.len()..])?;
        let columns = elements(&weight_shape[..weight_shape.len() - 1]);
        if let Some(bias_shape) =
            bias.map(|bias| self.shape(bias)).filter(|s| s.len() > 1 || ![1, columns].contains(&elements(s)))
        {
            let message = format!("a bias of shape {bias_shape:?} does not fit a weight of {weight_shape:?}");
            return Err(Refusal::of_sizes(message));
        }
        self.matmul(x, transposed, bias)
    }

    /// As `torch.matmul`: a vector stands for one row or column, and leading axes are broadcast. `bias` is a row.
    pub fn matmul(&mut self, a: Tensor, b: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
        let (a_shape, b_shape, data_type) = (self.shape(a), self.shape(b), self.data_type(a));
        if data_type != self.data_type(b) {
            let message = format!("a matrix product needs one type, not {data_type} and {}", self.data_type(b));
            return Err(Refusal::new(message).help("`cast` one of the operands"));
        }
        let (a_batch, m, k) = match a_shape[..] {
            [] => return Err(Refusal::new("the left side of a matrix product has no axes")),
            [k] => (&[][..], None, k),
            [ref batch @ .., m, k] => (batch, Some(m), k),
        };
        let (b_batch, b_k, n) = match b_shape[..] {
            [] => return Err(Refusal::new("the right side of a matrix product has no axes")),
            [k] => (&[][..], k, None),
            [ref batch @ .., k, n] => (batch, k, Some(n)),
        };
        if k != b_k {
            let message = format!("the shapes {a_shape:?} and {b_shape:?} cannot be multiplied: {k} is not {b_k}");
            return Err(Refusal::of_sizes(message));
        }
        let (batch, _) = common_shape(&[a_batch, b_batch].map(|batch| (batch.into(), Axes::default())))?;
        let shape = checked_shape(&Shape::from_iter(batch.iter().copied().chain(m).chain(n)))?;
        let (m, n) = (m.unwrap_or(1), n.unwrap_or(1));
        checked_shape(&[elements(&shape), k])?;
        // Matrices that all meet the same one are a single tall one.
        let is_tall = elements(b_batch) == 1;
        let (count, rows) = if is_tall { (1, elements(&batch) * m) } else { (elements(&batch), m) };
        let mut operand = |x: Tensor, own_batch: &[i64], matrix: [i64; 2], flat: [i64; 3]| {
            let node = self.numeric(x, data_type.numeric());
            let node = self.reshaped(node, &[own_batch, &matrix].concat());
            let node = if is_tall { node } else { self.stretch(node, &[&batch[..], &matrix].concat()) };
            self.reshaped(node, &flat)
        };
        let (left, right) = (operand(a, a_batch, [m, k], [count, rows, k]), operand(b, b_batch, [k, n], [count, k, n]));
        let bias = bias.map(|bias| self.numeric(bias, data_type.numeric()));
        let product = self.batched_product([left, right], bias, [count, rows, k, n]);
        let product = Tensor::of(self.reshaped(product, &shape));
        Ok(self.cast(product, data_type))
    }

    fn batched_product(&mut self, [left, right]: [Node; 2], bias: Option<Node>, [count, m, k, n]: [i64; 4]) -> Node {
        let (dtype, shape) = (self.dtype(left), Shape::from_slice(&[count, m, n]));
        let (sum_type, bias) = (widened(dtype), bias.map(|bias| self.stretch(bias, &shape)));
        if Kind::of(dtype) == Kind::Float && m.min(n).min(k) > 1 {
            return self.add(Op::Matmul, &Vec::from_iter([left, right].into_iter().chain(bias)), dtype, shape);
        }
        // With a vector on one side, no element is used often enough for tiles to pay.
        let [left, right] = [(left, [count, m, k, 1]), (right, [count, 1, k, n])].map(|(node, shape)| {
            let node = self.convert(node, sum_type);
            let node = self.reshaped(node, &shape);
            self.stretch(node, &[count, m, k, n])
        });
        let products = self.binary(BinaryOp::Mul, left, right);
        let sums = self.reduced(Reduction::Fold(BinaryOp::Add), products, Axes::from_iter([2]));
        bias.map_or(sums, |bias| {
            let bias = self.convert(bias, sum_type);
            self.binary(BinaryOp::Add, sums, bias)
        })
    }

    fn reduced_axes(&self, x: Tensor, dims: &[i64]) -> Result<Axes> {
        let rank = self.rank(x);
        Ok(if dims.is_empty() || rank == 0 {
            (0..rank).collect()
        } else {
            distinct_axes(dims, rank)?.into_iter().collect()
        })
    }

    fn without_axes(&self, x: Tensor, node: Node, axes: Axes) -> Tensor {
        let kept = (0..self.rank(x)).filter(|&axis| !axes.has(axis)).enumerate();
        Tensor {
            symbolic: kept.filter(|&(_, from)| x.symbolic.has(from)).map(|(to, _)| to).collect(),
            ..Tensor::of(node)
        }
    }

    /// No node reduces fewer than two elements.
    fn reduced(&mut self, kind: Reduction, x: Node, axes: Axes) -> Node {
        let ([reduced, kept], dtype) = (axes.partition(&self.graph[x].shape), self.dtype(x));
        let of_nothing = match (elements(&reduced), kind) {
            (0, Reduction::Mean) => f64::NAN,
            (0, Reduction::Fold(BinaryOp::Mul)) => 1.0,
            (0, _) => 0.0,
            (1, _) => {
                let only = self.reshaped(x, &kept);
                return if kind == Reduction::Deviations { self.binary(BinaryOp::Sub, only, only) } else { only };
            }
            _ => return self.add(Op::Reduce(kind, axes), &[x], dtype, kept),
        };
        let value = self.number(Number::Float(of_nothing), dtype);
        self.stretch(value, &kept)
    }
}
