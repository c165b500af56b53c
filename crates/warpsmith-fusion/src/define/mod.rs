//! What nvFuser's operations mean: their rules for types and shapes, and how each becomes nodes of a [`Graph`].

mod elementwise;
mod float8;
mod indexing;
mod movement;
mod random;
mod reductions;
mod types;

use cranelift_entity::SecondaryMap;
use warpsmith_host::{self as host, DType, Number};
use warpsmith_ir::{Diagnostic, Span};
use warpsmith_kernels::{BinaryOp, Comparison, MathFunction};

pub use self::elementwise::Elementwise;
use self::float8::Float8;
pub use self::random::Distribution;
pub use self::types::DataType;
use crate::graph::{self, Axes, Graph, Input, Node, NodeData, Op, Operator, Output, Shape};

pub type Result<T> = std::result::Result<T, Refusal>;

/// Why a call is wrong. The reader adds the place.
#[derive(Debug)]
pub struct Refusal {
    pub diagnostic: Box<Diagnostic>,
    /// Other sizes of the inputs might be accepted.
    pub is_about_sizes: bool,
}

impl Refusal {
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::error(message).into()
    }

    pub fn of_sizes(message: impl Into<String>) -> Self {
        Self { is_about_sizes: true, ..Self::new(message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.help(help), ..self }
    }
}

impl From<Box<Diagnostic>> for Refusal {
    fn from(diagnostic: Box<Diagnostic>) -> Self {
        Self { diagnostic, is_about_sizes: false }
    }
}

/// A tensor or a scalar of the definition: a node, and what nvFuser's rules know about it beyond that.
#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    pub node: Node,
    /// A scalar yields to tensors when types are promoted, even to those without axes.
    pub is_scalar: bool,
    /// The axes that were defined as -1. They never stretch, even if their size turns out to be 1.
    pub symbolic: Axes,
    /// The format of the bytes of an 8-bit float.
    float8: Option<Float8>,
    /// The axes in the order that an output would lie in memory, the slowest first.
    order: Option<[u8; Graph::MAX_RANK]>,
}

/// A fusion that is being defined.
#[derive(Debug, Default)]
pub struct Definition {
    pub graph: Graph,
    /// The call that is being read.
    pub span: Span,
    /// The value of each node without axes that follows from constants and the given scalars.
    known: SecondaryMap<Node, Option<Number>>,
    /// The nodes whose known value a size relies on.
    relied_on: SecondaryMap<Node, bool>,
    /// How many counters the random tensors without a seed of their own have used.
    random_offset: i64,
}

impl Tensor {
    fn of(node: Node) -> Self {
        Self { node, is_scalar: false, symbolic: Axes::default(), float8: None, order: None }
    }

    /// Elements of `self` in other places.
    fn moved(self, node: Node, symbolic: Axes) -> Self {
        Self { float8: self.float8, symbolic, ..Self::of(node) }
    }

    fn ordered(self, slowest_first: &[usize]) -> Self {
        Self { order: Some(std::array::from_fn(|rank| slowest_first.get(rank).map_or(0, |&a| a as u8))), ..self }
    }
}

impl Definition {
    pub fn shape(&self, x: Tensor) -> Shape {
        self.graph[x.node].shape.clone()
    }

    pub fn rank(&self, x: Tensor) -> usize {
        self.graph[x.node].shape.len()
    }

    pub fn data_type(&self, x: Tensor) -> DataType {
        x.float8.map_or(DataType::Plain(self.dtype(x.node)), DataType::Float8)
    }

    pub fn constant(&mut self, value: Number, dtype: DType) -> Tensor {
        Tensor { is_scalar: true, ..Tensor::of(self.number(value, dtype)) }
    }

    pub fn input_tensor(&mut self, data_type: DataType, shape: Shape, strides: Shape, symbolic: Axes) -> Tensor {
        let node = self.add(Op::Input(self.graph.inputs.len()), &[], data_type.stored(), shape);
        let tensor = Tensor { symbolic, float8: data_type.float8(), ..Tensor::of(node) };
        let tensor = if strides.contains(&0) { tensor } else { tensor.ordered(&graph::slowest_first(&strides)) };
        self.graph.inputs.push(Input { node, strides: Some(strides), pinned: None });
        tensor
    }

    /// `value` is used only if a size follows from it.
    pub fn input_scalar(&mut self, dtype: DType, value: Option<Number>) -> Tensor {
        let node = self.add(Op::Input(self.graph.inputs.len()), &[], dtype, Shape::new());
        self.known[node] = value.map(|value| value.convert(dtype));
        self.graph.inputs.push(Input { node, strides: None, pinned: None });
        Tensor { is_scalar: true, ..Tensor::of(node) }
    }

    /// The value of a scalar that has to be known now. The inputs that it follows from are held to theirs.
    pub fn value(&mut self, x: Tensor) -> Option<Number> {
        let (value, mut pending) = (self.known[x.node]?, vec![x.node]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut self.relied_on[node], true) {
                pending.extend(&self.graph[node].operands);
                if let Op::Input(input) = self.graph[node].op {
                    self.graph.inputs[input].pinned = self.known[node];
                }
            }
        }
        Some(value)
    }

    /// Asks for the layout that `x` has if it is an output.
    pub fn stride_order(&self, x: Tensor, ranks: &[i64]) -> Result<Tensor> {
        Ok(x.ordered(&axes_by_stride_order(ranks, self.rank(x))?))
    }

    pub fn add_output(&mut self, x: Tensor) {
        let shape = self.shape(x);
        let strides = match x.order {
            Some(order) => graph::dense_strides(&shape, order[..shape.len()].iter().map(|&axis| axis.into())),
            None => graph::row_major(&shape),
        };
        self.graph.outputs.push(Output { node: x.node, strides, in_place: None });
    }

    pub fn add_output_in_place(&mut self, x: Tensor, target: Tensor) -> Result<()> {
        let (&Op::Input(input), false) = (&self.graph[target.node].op, target.is_scalar) else {
            return Err(Refusal::new("an output can only be written into an input tensor"));
        };
        let (shape, wanted) = (self.shape(x), self.shape(target));
        let strides = self.graph.inputs[input].strides.clone().unwrap_or_default();
        if shape != wanted {
            return Err(Refusal::of_sizes(format!("an output of shape {shape:?} cannot overwrite one of {wanted:?}")));
        }
        if shape.iter().zip(&strides).any(|(&extent, &stride)| extent > 1 && stride == 0) {
            return Err(Refusal::new(format!("input {input} is expanded, so its elements cannot be overwritten")));
        }
        if self.graph.outputs.iter().any(|output| output.in_place == Some(input)) {
            return Err(Refusal::new(format!("input {input} is overwritten by two outputs")));
        }
        let node = self.cast(x, self.data_type(target)).node;
        self.graph.outputs.push(Output { node, strides, in_place: Some(input) });
        Ok(())
    }

    fn dtype(&self, node: Node) -> DType {
        self.graph[node].dtype
    }

    fn add(&mut self, op: Op, operands: &[Node], dtype: DType, shape: Shape) -> Node {
        self.graph.add(NodeData { op, operands: operands.into(), dtype, shape }, self.span)
    }

    fn number(&mut self, value: Number, dtype: DType) -> Node {
        let node = self.add(Op::Constant(value.to_bits(dtype)), &[], dtype, Shape::new());
        self.known[node] = Some(value.convert(dtype));
        node
    }

    /// An element-wise node. Operands without axes are stretched to the shape of the others.
    fn apply(&mut self, operator: Operator, operands: &[Node], dtype: DType) -> Node {
        let shapes = operands.iter().map(|&operand| &self.graph[operand].shape);
        let shape = shapes.max_by_key(|shape| shape.len()).cloned().unwrap_or_default();
        let operands: smallvec::SmallVec<[Node; 3]> = operands.iter().map(|&x| self.stretch(x, &shape)).collect();
        let node = self.add(Op::Elementwise(operator), &operands, dtype, shape);
        let values: Option<smallvec::SmallVec<[Number; 3]>> = operands.iter().map(|&x| self.known[x]).collect();
        self.known[node] = values.and_then(|values| evaluate(operator, &values)).map(|value| value.convert(dtype));
        node
    }

    fn convert(&mut self, x: Node, dtype: DType) -> Node {
        match self.graph[x] {
            NodeData { dtype: from, .. } if from == dtype => x,
            NodeData { op: Op::Constant(bits), dtype: from, .. } => self.number(Number::from_bits(bits, from), dtype),
            _ => self.apply(Operator::Convert, &[x], dtype),
        }
    }

    /// `b` is a node of the type of `a`, or a literal that takes it.
    fn binary(&mut self, op: BinaryOp, a: Node, b: impl Into<Term>) -> Node {
        let b = self.term(b, a);
        self.apply(Operator::Binary(op), &[a, b], self.dtype(a))
    }

    fn compare(&mut self, comparison: Comparison, a: Node, b: impl Into<Term>) -> Node {
        let b = self.term(b, a);
        self.apply(Operator::Compare(comparison), &[a, b], DType::Bool)
    }

    fn math(&mut self, function: MathFunction, x: Node) -> Node {
        self.apply(Operator::Math(function), &[x], self.dtype(x))
    }

    fn select(&mut self, condition: Node, if_true: Node, if_false: impl Into<Term>) -> Node {
        let if_false = self.term(if_false, if_true);
        self.apply(Operator::Select, &[condition, if_true, if_false], self.dtype(if_true))
    }

    fn term(&mut self, term: impl Into<Term>, like: Node) -> Node {
        match term.into() {
            Term::Node(node) => node,
            Term::Literal(value) => self.number(value, self.dtype(like)),
        }
    }
}

/// An operand in a formula.
enum Term {
    Node(Node),
    Literal(Number),
}

impl From<Node> for Term {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl From<i64> for Term {
    fn from(value: i64) -> Self {
        Self::Literal(Number::Int(value))
    }
}

impl From<f64> for Term {
    fn from(value: f64) -> Self {
        Self::Literal(Number::Float(value))
    }
}

/// As much arithmetic as sizes are computed with.
fn evaluate(operator: Operator, values: &[Number]) -> Option<Number> {
    use host::{Binary as B, Unary as U};
    let unary = |op: U| op.apply(values[0]).ok();
    let binary = |op: B| op.apply(values[0], values[1]).ok();
    match operator {
        Operator::Convert => Some(values[0]),
        Operator::Negate => unary(U::Negate),
        Operator::Abs => unary(U::Abs),
        Operator::Math(MathFunction::Floor) => unary(U::Floor),
        Operator::Math(MathFunction::Ceil) => unary(U::Ceil),
        Operator::Select => Some(values[if values[0].is_true() { 1 } else { 2 }]),
        Operator::Binary(BinaryOp::Add) => binary(B::Add),
        Operator::Binary(BinaryOp::Sub) => binary(B::Subtract),
        Operator::Binary(BinaryOp::Mul) => binary(B::Multiply),
        Operator::Binary(BinaryOp::Div) => binary(B::Divide),
        Operator::Binary(BinaryOp::Rem) => binary(B::Remainder),
        Operator::Binary(BinaryOp::FloorDiv) => binary(B::FloorDivide),
        Operator::Binary(BinaryOp::FloorMod) => binary(B::FloorModulo),
        Operator::Binary(BinaryOp::Pow) => binary(B::Power),
        Operator::Binary(BinaryOp::Min | BinaryOp::Minimum) => binary(B::Min),
        Operator::Binary(BinaryOp::Max | BinaryOp::Maximum) => binary(B::Max),
        Operator::Binary(BinaryOp::And) => binary(B::BitAnd),
        Operator::Binary(BinaryOp::Or) => binary(B::BitOr),
        Operator::Compare(Comparison::Eq) => binary(B::Equal),
        Operator::Compare(Comparison::Ne) => binary(B::NotEqual),
        Operator::Compare(Comparison::Lt) => binary(B::Less),
        Operator::Compare(Comparison::Le) => binary(B::LessEqual),
        Operator::Compare(Comparison::Gt) => B::Less.apply(values[1], values[0]).ok(),
        Operator::Compare(Comparison::Ge) => B::LessEqual.apply(values[1], values[0]).ok(),
        _ => None,
    }
}

/// An axis as Python counts it, from the end if it is negative.
pub fn axis(dim: i64, rank: usize) -> Result<usize> {
    let axis = usize::try_from(if dim < 0 { dim + rank as i64 } else { dim }).ok();
    axis.filter(|&axis| axis < rank)
        .ok_or_else(|| Refusal::new(format!("there is no axis {dim} in a tensor of rank {rank}")))
}

/// Axes that are all different.
fn distinct_axes(dims: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for &dim in dims {
        let axis = axis(dim, rank)?;
        if axes.contains(&axis) {
            return Err(Refusal::new(format!("{dims:?} names axis {axis} twice")));
        }
        axes.push(axis);
    }
    Ok(axes)
}

/// Refuses a list that does not have one entry for each axis.
pub fn one_per_axis(name: &str, length: usize, rank: usize) -> Result<()> {
    if length == rank {
        return Ok(());
    }
    Err(Refusal::new(format!("`{name}` has length {length}, but the tensor has rank {rank}")))
}

/// The axes from the slowest to the fastest, given the rank of each one's stride.
pub fn axes_by_stride_order(ranks: &[i64], rank: usize) -> Result<Vec<usize>> {
    one_per_axis("stride_order", ranks.len(), rank)?;
    let (ranks, mut axes) = (distinct_axes(ranks, rank)?, Vec::from_iter(0..rank));
    axes.sort_by_key(|&axis| std::cmp::Reverse(ranks[axis]));
    Ok(axes)
}

/// A shape that is within the limits.
pub fn checked_shape(extents: &[i64]) -> Result<Shape> {
    if extents.len() > Graph::MAX_RANK {
        return Err(Refusal::new(format!("a tensor has {} axes at most, not {}", Graph::MAX_RANK, extents.len())));
    }
    if extents.iter().any(|&extent| extent < 0) {
        return Err(Refusal::of_sizes(format!("the shape {extents:?} has a negative size")));
    }
    if extents.iter().fold(1_i64, |product, &extent| product.saturating_mul(extent.max(1))) > Graph::MAX_ELEMENTS {
        return Err(Refusal::of_sizes(format!("the shape {extents:?} is past the limit of 2^44 elements")));
    }
    Ok(extents.into())
}
