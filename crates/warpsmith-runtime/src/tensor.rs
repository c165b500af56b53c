//! Typed arrays with strides, and copies between their layouts.

use std::borrow::Cow;
use std::fmt;

use warpsmith_host::DType;

/// Where the elements of an array lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// In elements.
    pub strides: Vec<u64>,
}

/// An array in the host's memory. Its data starts at its first element and has at least [`Layout::bytes`].
#[derive(Clone, Debug)]
pub struct Tensor<'a> {
    pub layout: Layout,
    pub data: Cow<'a, [u8]>,
}

impl Layout {
    /// C order, without gaps.
    pub fn dense(dtype: DType, shape: Vec<u64>) -> Self {
        let mut strides = vec![1u64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
        }
        Self { dtype, shape, strides }
    }

    /// From the first element to the end of the last. It saturates, and no device has that much.
    pub fn bytes(&self) -> u64 {
        if self.shape.contains(&0) {
            return 0;
        }
        let reaches = self.shape.iter().zip(&self.strides).map(|(extent, &stride)| (extent - 1).saturating_mul(stride));
        reaches.fold(1, u64::saturating_add).saturating_mul(self.dtype.bytes().into())
    }

    /// Whether the two put every element in the same place. The stride of an axis of one element does not matter.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let same_stride = |axis: usize| self.shape[axis] == 1 || self.strides[axis] == other.strides[axis];
        self.shape == other.shape && (self.bytes() == 0 || (0..self.shape.len()).all(same_stride))
    }

    /// The byte at which each element starts, in C order.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let mut index = vec![0; self.shape.len()];
        let next = move |&(mut offset): &u64| {
            for axis in (0..index.len()).rev() {
                if index[axis] + 1 < self.shape[axis] {
                    index[axis] += 1;
                    return Some(offset + self.strides[axis]);
                }
                offset -= std::mem::take(&mut index[axis]) * self.strides[axis];
            }
            None
        };
        let size = u64::from(self.dtype.bytes());
        std::iter::successors((self.bytes() > 0).then_some(0), next).map(move |offset| (offset * size) as usize)
    }
}

impl Tensor<'_> {
    /// The same elements as `layout` places them, which has the same shape and element size. Gaps are zero.
    pub fn laid_out(&self, layout: &Layout) -> Cow<'_, [u8]> {
        if self.layout.agrees_with(layout) {
            return Cow::Borrowed(&self.data[..layout.bytes() as usize]);
        }
        let mut data = vec![0; layout.bytes() as usize];
        self.copy_to(layout, &mut data);
        Cow::Owned(data)
    }

    /// As [`Tensor::laid_out`], and without a copy where none is needed.
    pub fn into_layout(self, layout: Layout) -> Self {
        let data =
            if self.layout.agrees_with(&layout) { self.data } else { self.laid_out(&layout).into_owned().into() };
        Self { layout, data }
    }

    /// Writes the elements where `layout` places them, and leaves its gaps alone.
    pub fn copy_to(&self, layout: &Layout, data: &mut [u8]) {
        let size = layout.dtype.bytes() as usize;
        for (from, to) in self.layout.offsets().zip(layout.offsets()) {
            data[to..to + size].copy_from_slice(&self.data[from..from + size]);
        }
    }
}

/// Such as `float32[2, 3]`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_move_to_their_strides() {
        let tensor = Tensor { layout: Layout::dense(DType::U8, vec![2, 3]), data: (1..=6).collect() };
        let with = |strides| tensor.laid_out(&Layout { strides, ..tensor.layout.clone() }).into_owned();
        assert_eq!(with(vec![1, 2]), [1, 4, 2, 5, 3, 6]);
        assert_eq!(with(vec![4, 1]), [1, 2, 3, 0, 4, 5, 6]);
    }
}
