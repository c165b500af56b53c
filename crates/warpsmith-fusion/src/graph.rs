//! A fusion as a graph of a few primitive operations on tensors of known shapes.
//!
//! Nothing is implicit here: the operands of an element-wise node have its shape, and every conversion is a node.
//! Nodes are numbered so that operands come first, and equal nodes are one.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_host::{DType, Number};
use warpsmith_ir::Span;
use warpsmith_kernels::{BinaryOp, Comparison, MathFunction};

pub type Shape = SmallVec<[i64; 5]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(u32);
entity_impl!(Node);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeData {
    pub op: Op,
    pub operands: SmallVec<[Node; 3]>,
    pub dtype: DType,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The input of this number.
    Input(usize),
    /// A number without axes, as memory would hold it.
    Constant(u128),
    /// 0, 1, 2... along its one axis.
    Iota,
    Elementwise(Operator),
    /// A broadcast, a permutation or a slice: where each axis of the operand takes its index from.
    View(SmallVec<[Source; 5]>),
    /// The same elements in row-major order.
    Reshape,
    /// `(x, filler)`: `x` starts at this position, and a number without axes is everywhere else.
    Pad(Shape),
    Concatenate {
        axis: usize,
    },
    /// `(x, index)`: as `x`, but for the position along one axis, which `index` gives for each element. It is in range.
    Gather {
        axis: usize,
    },
    /// The result lacks the axes.
    Reduce(Reduction, Axes),
    /// `[batch, m, k]` times `[batch, k, n]`, plus a third operand if there is one, rounded once.
    Matmul,
    /// Its operand, through memory.
    Boundary,
}

/// What is done to each element. Operands have one type, apart from a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Convert,
    Bitcast,
    Negate,
    /// Flips every bit.
    Invert,
    Abs,
    Sign,
    Imaginary,
    /// From a real and an imaginary part.
    Complex,
    MultiplyHigh,
    Gcd,
    Binary(BinaryOp),
    Compare(Comparison),
    Math(MathFunction),
    Select,
}

/// An index of `start + step * i`, where `i` is the result's index along `axis`, or 0 without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub axis: Option<usize>,
    pub start: i64,
    pub step: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Fold(BinaryOp),
    /// With `Deviations`, one run of Welford's method.
    Mean,
    /// The sum of the squared deviations from the mean.
    Deviations,
}

/// A set of axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axes(u32);

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: PrimaryMap<Node, (NodeData, Span)>,
    numbers: FxHashMap<NodeData, Node>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub node: Node,
    /// A scalar has none: it is passed by value.
    pub strides: Option<Shape>,
    /// The value that a scalar must have, because a size follows from it.
    pub pinned: Option<Number>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub node: Node,
    pub strides: Shape,
    /// The input that it overwrites.
    pub in_place: Option<usize>,
}

impl Graph {
    pub const MAX_RANK: usize = 16;
    /// Products of an index and a stride stay far from overflow below this.
    pub const MAX_ELEMENTS: i64 = 1 << 44;

    /// `span` is the call that the node comes from.
    pub fn add(&mut self, data: NodeData, span: Span) -> Node {
        *self.numbers.entry(data).or_insert_with_key(|data| self.nodes.push((data.clone(), span)))
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + use<> {
        self.nodes.keys()
    }

    pub fn span(&self, node: Node) -> Span {
        self.nodes[node].1
    }

    pub fn elements(&self, node: Node) -> i64 {
        elements(&self[node].shape)
    }

    pub fn bytes(&self, node: Node) -> i64 {
        self.elements(node) * i64::from(self[node].dtype.bytes())
    }
}

impl std::ops::Index<Node> for Graph {
    type Output = NodeData;

    fn index(&self, node: Node) -> &NodeData {
        &self.nodes[node].0
    }
}

impl Source {
    pub fn along(axis: usize) -> Self {
        Self { axis: Some(axis), start: 0, step: 1 }
    }

    /// For an axis of size 1 that is stretched or dropped.
    pub const FIRST: Self = Self { axis: None, start: 0, step: 1 };
}

impl Axes {
    pub fn has(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// The items that stand at these axes, and the others.
    pub fn partition<T: Copy>(self, items: &[T]) -> [SmallVec<[T; 5]>; 2] {
        [true, false].map(|is_in| (0..items.len()).filter(|&a| self.has(a) == is_in).map(|a| items[a]).collect())
    }

    /// The inverse of [`Self::partition`].
    pub fn interleave<T: Copy>(self, inside: &[T], outside: &[T]) -> SmallVec<[T; 5]> {
        let mut sides = [outside.iter(), inside.iter()];
        (0..inside.len() + outside.len())
            .filter_map(|axis| sides[usize::from(self.has(axis))].next().copied())
            .collect()
    }
}

impl FromIterator<usize> for Axes {
    fn from_iter<T: IntoIterator<Item = usize>>(axes: T) -> Self {
        Self(axes.into_iter().fold(0, |set, axis| set | 1 << axis))
    }
}

pub fn elements(shape: &[i64]) -> i64 {
    shape.iter().fold(1, |product, &extent| product.saturating_mul(extent))
}

/// The strides of a dense tensor whose last axis is the fastest.
pub fn row_major(shape: &[i64]) -> Shape {
    dense_strides(shape, 0..shape.len())
}

/// The strides of a dense tensor whose axes lie in this order, the slowest first.
pub fn dense_strides(shape: &[i64], order: impl DoubleEndedIterator<Item = usize>) -> Shape {
    let (mut strides, mut stride) = (Shape::from_elem(0, shape.len()), 1_i64);
    for axis in order.rev() {
        strides[axis] = stride;
        stride = stride.saturating_mul(shape[axis].max(1));
    }
    strides
}

/// The axes from the greatest stride to the least. One that does not move comes first.
pub fn slowest_first(strides: &[i64]) -> SmallVec<[usize; 5]> {
    let mut order: SmallVec<[usize; 5]> = (0..strides.len()).collect();
    order.sort_by_key(|&axis| std::cmp::Reverse(if strides[axis] == 0 { i64::MAX } else { strides[axis].abs() }));
    order
}
