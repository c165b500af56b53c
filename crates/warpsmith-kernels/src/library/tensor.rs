//! Strided views of buffers, and the fewest loops that walk several of them in step.

use warpsmith_host::{Binary, DType, Expr, Place};

/// The element at `index` is `sum(index * strides)` elements behind `place`. No extent is negative.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub place: Place,
    pub dtype: DType,
    pub shape: Vec<Expr>,
    /// A stride of 0 broadcasts.
    pub strides: Vec<Expr>,
}

impl Tensor {
    pub fn row_major(place: impl Into<Place>, dtype: DType, shape: Vec<Expr>) -> Self {
        let strides = (1..=shape.len()).map(|next| product(&shape[next..])).collect();
        Self { place: place.into(), dtype, shape, strides }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The same elements, with the last two axes exchanged.
    pub fn transposed(mut self) -> Self {
        if let Some(row) = self.rank().checked_sub(2) {
            self.shape.swap(row, row + 1);
            self.strides.swap(row, row + 1);
        }
        self
    }

    /// The same elements, repeated along a new axis.
    pub fn with_axis(mut self, axis: usize, extent: impl Into<Expr>) -> Self {
        self.shape.insert(axis, extent.into());
        self.strides.insert(axis, 0.into());
        self
    }

    /// Stretches it as NumPy does: over new leading axes, and over those whose extent is the constant 1.
    pub fn broadcast_to(mut self, shape: &[Expr]) -> Self {
        while self.rank() < shape.len() {
            self = self.with_axis(0, 1);
        }
        for ((extent, stride), wanted) in self.shape.iter_mut().zip(&mut self.strides).zip(shape) {
            if extent.as_int() == Some(1) && extent != wanted {
                (*extent, *stride) = (wanted.clone(), 0.into());
            }
        }
        self
    }

    pub(super) fn is_same_view(&self, other: &Self) -> bool {
        (self.place.buffer, &self.place.index) == (other.place.buffer, &other.place.index)
            && (&self.shape, &self.strides) == (&other.shape, &other.strides)
    }

    /// Whether its sizes are constant, and so small that 32 bits hold any index with room for a tile's overhang.
    pub(super) fn is_small(&self) -> bool {
        let reach = self.shape.iter().zip(&self.strides).try_fold((0_i64, 1_i64), |(span, count), (extent, stride)| {
            let (extent, stride) = (extent.as_int()?, stride.as_int()?);
            Some((span.checked_add(extent.checked_add(256)?.checked_mul(stride.abs())?)?, count.checked_mul(extent)?))
        });
        reach.is_some_and(|(span, count)| span.max(count) < 1 << 30)
    }

    /// How many neighbours along `axis`, up to `most`, are sure to make an aligned vector that lies wholly inside.
    pub(super) fn vector_length(&self, axis: usize, most: u32) -> u32 {
        if self.strides[axis].as_int() != Some(1) {
            return 1;
        }
        let others = (0..self.rank()).filter(|&other| other != axis && self.shape[other].as_int() != Some(1));
        let steps = others.map(|other| &self.strides[other]).chain([&self.shape[axis], &self.place.index]);
        steps.map(|step| 1 << factors(step).0.trailing_zeros().min(most.ilog2())).min().unwrap_or(1)
    }
}

pub(super) fn product<'a>(extents: impl IntoIterator<Item = &'a Expr>) -> Expr {
    extents.into_iter().fold(1.into(), |product, extent| product * extent)
}

/// A product as its constant and its other factors.
fn factors(expr: &Expr) -> (i64, Vec<&Expr>) {
    let (mut constant, mut others, mut pending) = (1_i64, Vec::new(), vec![expr]);
    while let Some(factor) = pending.pop() {
        match (factor, factor.as_int()) {
            (Expr::Binary(Binary::Multiply, operands), _) => pending.extend(&operands[..]),
            (_, Some(value)) => constant = constant.wrapping_mul(value),
            _ => others.push(factor),
        }
    }
    (constant, if constant == 0 { Vec::new() } else { others })
}

fn is_same_product(a: &Expr, b: &Expr) -> bool {
    let ((a_constant, a), (b_constant, b)) = (factors(a), factors(b));
    let count = |list: &[&Expr], factor| list.iter().filter(|other| **other == factor).count();
    a_constant == b_constant && a.len() == b.len() && a.iter().all(|&factor| count(&a, factor) == count(&b, factor))
}

/// Orders strides from the one that most likely leads to a neighbour in memory. A broadcast leads nowhere.
pub(super) fn distance(stride: &Expr) -> (usize, u64) {
    match factors(stride) {
        (0, _) => (usize::MAX, 0),
        (constant, others) => (others.len(), constant.unsigned_abs()),
    }
}

/// One loop, with the stride of each tensor that it walks.
#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub extent: Expr,
    pub strides: Vec<Expr>,
}

/// The fewest loops over these axes of tensors of one shape, in the first tensor's memory order, slowest first.
pub(super) fn loops(tensors: &[&Tensor], axes: impl IntoIterator<Item = usize>) -> Vec<Axis> {
    let axis = |axis: usize| Axis {
        extent: tensors[0].shape[axis].clone(),
        strides: tensors.iter().map(|tensor| tensor.strides[axis].clone()).collect(),
    };
    let mut loops: Vec<Axis> = axes.into_iter().map(axis).filter(|axis| axis.extent.as_int() != Some(1)).collect();
    loops.sort_by_key(|axis| std::cmp::Reverse(distance(&axis.strides[0])));
    loops.dedup_by(|inner, outer| {
        let follows = |(outer, step): (&Expr, &Expr)| is_same_product(outer, &(step.clone() * &inner.extent));
        let merges = outer.strides.iter().zip(&inner.strides).all(follows);
        if merges {
            *outer = Axis { extent: outer.extent.clone() * &inner.extent, strides: inner.strides.clone() };
        }
        merges
    });
    loops
}

pub(super) fn iterations(loops: &[Axis]) -> Expr {
    product(loops.iter().map(|axis| &axis.extent))
}
