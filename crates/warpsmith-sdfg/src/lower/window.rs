//! Windows: how a container, a view or a subset lies in the array that owns its memory, and the types on the way.

use smallvec::{SmallVec, smallvec};
use warpsmith_host::DType;

use crate::tree::{Array, Expr, Exprs, Op, Tree};

#[derive(Clone, PartialEq)]
pub struct Window {
    pub array: Array,
    /// The operands of the load of the element at index zero.
    origin: Exprs,
    /// Likewise for the start of its memory, if the container's offsets make that another.
    start: Option<Exprs>,
    axes: SmallVec<[WindowAxis; 3]>,
    /// What happens to an element on its way from the array to here.
    changes: SmallVec<[Change; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
struct WindowAxis {
    extent: Expr,
    /// The operand of the load that an index moves: an axis of the array, or the offset behind those.
    along: usize,
    step: Expr,
}

#[derive(Clone, Copy, PartialEq)]
struct Change {
    /// A cast or a bitcast.
    op: Op,
    from: DType,
    to: DType,
}

/// `count` indices from `start` on.
#[derive(Clone, Copy)]
pub struct Slice {
    pub start: Expr,
    pub count: Expr,
    pub step: Expr,
}

impl Window {
    pub fn whole(tree: &mut Tree, array: Array) -> Self {
        let (zero, step) = (tree.int(0), tree.int(1));
        let shape = &tree.arrays[array].shape;
        let axes = shape.iter().enumerate().map(|(along, &extent)| WindowAxis { extent, along, step }).collect();
        Self { array, origin: smallvec![zero; shape.len() + 1], start: None, axes, changes: SmallVec::new() }
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn shape(&self) -> Exprs {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    pub fn dtype(&self, tree: &Tree) -> DType {
        self.changes.last().map_or(tree.arrays[self.array].dtype, |change| change.to)
    }

    pub fn is_one_element(&self, tree: &Tree) -> bool {
        self.axes.iter().all(|axis| tree.as_int(axis.extent) == Some(1))
    }

    pub fn has_own_type(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Its elements as another type, through a cast or a bitcast.
    pub fn changed(mut self, tree: &Tree, op: Op, to: DType) -> Self {
        let from = self.dtype(tree);
        self.changes.extend((from != to).then_some(Change { op, from, to }));
        self
    }

    pub fn offset_indices(&mut self, tree: &mut Tree, axis: usize, offset: Expr) {
        let WindowAxis { along, step, .. } = self.axes[axis];
        if tree.as_int(offset) != Some(0) {
            self.start.get_or_insert_with(|| self.origin.clone());
            self.origin[along] = tree.advance(self.origin[along], offset, step);
        }
    }

    pub fn without_offsets(mut self) -> Self {
        self.origin = self.start.take().unwrap_or(self.origin);
        self
    }

    /// A part of it, with one slice for each axis.
    pub fn sliced(mut self, tree: &mut Tree, slices: &[Slice]) -> Self {
        for (position, slice) in slices.iter().enumerate() {
            self.offset_indices(tree, position, slice.start);
            let axis = &mut self.axes[position];
            (axis.extent, axis.step) = (slice.count, tree.product(&[axis.step, slice.step]));
        }
        Self { start: None, ..self }
    }

    /// Without the axes of one element.
    pub fn squeezed(&self, tree: &Tree) -> Self {
        let axes = self.axes.iter().copied().filter(|axis| tree.as_int(axis.extent) != Some(1)).collect();
        Self { axes, ..self.clone() }
    }

    /// With its last two axes exchanged.
    pub fn transposed(mut self) -> Self {
        if let [.., rows, columns] = &mut self.axes[..] {
            std::mem::swap(rows, columns);
        }
        self
    }

    /// The memory from its first element on, under another shape and other strides.
    ///
    /// The result keeps to the array's own axes if it only drops, adds or reorders axes.
    pub fn reshaped(&self, tree: &mut Tree, shape: &[Expr], strides: &[Expr]) -> Self {
        let (data, one) = (tree.arrays[self.array].clone(), tree.int(1));
        let flat = |axis: usize| WindowAxis { extent: shape[axis], along: data.shape.len(), step: strides[axis] };
        let mut unused: SmallVec<[WindowAxis; 3]> = self.axes.clone();
        unused.sort_by_key(|axis| axis.extent == one);
        let long = |extents: &[Expr]| extents.iter().filter(|&&extent| extent != one).count();
        let keeps_rank = long(shape) <= data.shape.len() && long(shape) >= long(&self.shape());
        let aligned = |axis: usize| {
            if shape[axis] == one {
                return Some(flat(axis));
            }
            let position = unused.iter().position(|old| {
                let stride = tree.product(&[old.step, data.strides.get(old.along).copied().unwrap_or(one)]);
                let stays_inside = shape[axis] == old.extent || data.shape.get(old.along) == Some(&shape[axis]);
                stride == strides[axis] && (stays_inside || keeps_rank && old.extent != one)
            })?;
            Some(WindowAxis { extent: shape[axis], ..unused.remove(position) })
        };
        let axes = (0..shape.len()).map(aligned).collect::<Option<_>>();
        Self { axes: axes.unwrap_or_else(|| (0..shape.len()).map(flat).collect()), start: None, ..self.clone() }
    }

    /// The element of the array. Missing indices are zero.
    pub fn element(&self, tree: &mut Tree, indices: &[Expr]) -> Expr {
        let mut operands = self.origin.clone();
        for (axis, &index) in self.axes.iter().zip(indices) {
            operands[axis.along] = tree.advance(operands[axis.along], index, axis.step);
        }
        tree.make(Op::Load(self.array), tree.arrays[self.array].dtype, operands)
    }

    /// The indices of the element that has this number in row-major order.
    pub fn unravel(&self, tree: &mut Tree, mut number: Expr) -> Exprs {
        use warpsmith_kernels::BinaryOp::{Div, Rem};
        let mut indices = Exprs::new();
        for axis in self.axes.iter().skip(1).rev() {
            indices.push(tree.index_op(Rem, number, axis.extent));
            number = tree.index_op(Div, number, axis.extent);
        }
        indices.push(number);
        indices.reverse();
        indices
    }

    pub fn read(&self, tree: &mut Tree, indices: &[Expr]) -> Expr {
        let element = self.element(tree, indices);
        self.inwards(tree, element)
    }

    /// A value of the array's type as it is seen here.
    pub fn inwards(&self, tree: &mut Tree, value: Expr) -> Expr {
        self.changes.iter().fold(value, |value, change| tree.make(change.op, change.to, smallvec![value]))
    }

    /// A value that is written here, as it reaches the array.
    pub fn outwards(&self, tree: &mut Tree, value: Expr) -> Expr {
        let value = tree.cast(value, self.dtype(tree));
        self.changes.iter().rev().fold(value, |value, change| tree.make(change.op, change.from, smallvec![value]))
    }
}
