//! Brings slabs of one factor into shared memory, in coalesced accesses whichever way the factor lies.

use warpsmith_host::DType;

use super::super::launcher::Launcher;
use super::super::tensor::{Tensor, distance};
use super::Multiplier;
use crate::{KernelBuilder, Operand, Pointer, Scalar, Scalars, VECTOR_BYTES};

/// How a slab lies in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub dtype: DType,
    /// From one row to the next, and from one depth to the next. One of them is 1.
    pub strides: [u32; 2],
}

impl Layout {
    /// For a slab of `extents`, a row and a depth. Padding spreads its lines over the banks.
    pub fn padded(dtype: DType, extents: [u32; 2], depth_is_minor: bool, padding: u32) -> Self {
        let pitch = extents[usize::from(depth_is_minor)] + padding;
        Self { dtype, strides: if depth_is_minor { [pitch, 1] } else { [1, pitch] } }
    }

    pub fn at(
        self,
        k: &KernelBuilder<'_>,
        slab: Pointer,
        row: impl Into<Operand>,
        depth: impl Into<Operand>,
    ) -> Pointer {
        k.offset(slab, k.index_mad(row, self.strides[0], k.index_mul(depth, self.strides[1])))
    }
}

/// One vector that a thread moves in each turn.
struct Piece {
    /// Its row and depth, from the thread's first piece.
    step: [u32; 2],
    row_exists: Scalar,
}

pub(super) struct Stage {
    layout: Layout,
    buffers: Pointer,
    slab_length: u32,
    /// The row and depth of the thread's first piece within a slab, and its address in the first slab.
    first: [Scalar; 2],
    source: Pointer,
    strides: [Scalar; 2],
    pieces: Vec<Piece>,
    vector: u32,
    /// Which of row and depth a vector runs along.
    minor: usize,
}

/// What has been asked for, and is not yet in shared memory.
pub(super) enum Pending {
    Copies,
    Registers(Vec<(Pointer, Scalars)>),
}

impl Stage {
    /// `matrix` is the factor's first element in this batch, and `corner` the tile's first row.
    pub fn new(
        k: &Launcher<'_>,
        multiplier: &dyn Multiplier,
        side: usize,
        factor: &Tensor,
        matrix: Pointer,
        corner: Scalar,
    ) -> Self {
        let (tile, row_axis) = (multiplier.tile(), factor.rank() - 2);
        let (extents, strides) = ([tile.sides[side], tile.depth], &factor.strides[row_axis..]);
        // If nothing tells the strides apart, the factor is taken to be row-major as the user wrote it.
        let minor = usize::from((distance(&strides[1]), side) < (distance(&strides[0]), 1 - side));
        let layout = multiplier.layout(side, minor == 1);
        let slab_length = (extents[0] * layout.strides[0]).max(extents[1] * layout.strides[1]);
        let buffers = k.shared_array(["left_slabs", "right_slabs"][side], layout.dtype, (2 * slab_length).into());

        let most = (VECTOR_BYTES / factor.dtype.bytes()).min(extents[0] * extents[1] / k.threads()).min(extents[minor]);
        let vector = factor.vector_length(row_axis + minor, most);
        let across = (extents[minor] / vector).min(k.threads());
        let (line, lane) = k.index_div_rem(k.thread_index(0), across);
        let (mut first, mut covered) = ([line; 2], [k.threads() / across; 2]);
        (first[minor], covered[minor]) = (k.index_mul(lane, vector), across * vector);

        let row = k.index_add(corner, first[0]);
        let steps = |axis: usize| (0..extents[axis]).step_by(covered[axis] as usize);
        let pieces = steps(0).flat_map(|down| {
            let name = ["rows", "columns"][side];
            let row_exists = k.is_inside(k.index_add(row, down), name, &factor.shape[row_axis], extents[0]);
            steps(1).map(move |along| Piece { step: [down, along], row_exists })
        });
        let pieces = pieces.collect();
        let strides = [0, 1].map(|axis| k.size(["left_stride", "right_stride"][side], &strides[axis]));
        let source = k.advance(k.advance(matrix, row, strides[0]), first[1], strides[1]);
        Self { layout, buffers, slab_length, first, source, strides, pieces, vector, minor }
    }

    /// Buffer 0 or 1.
    pub fn slab(&self, k: &KernelBuilder<'_>, buffer: Scalar) -> (Pointer, Layout) {
        (k.offset(self.buffers, k.index_mul(buffer, self.slab_length)), self.layout)
    }

    /// Asks for the slab that begins at the depth `start`, and has `remaining` of it. What lies outside becomes zero.
    pub fn fetch(&self, k: &Launcher<'_>, start: Scalar, remaining: Scalar, buffer: Scalar) -> Pending {
        let (layout, dtype, vector) = (self.layout, self.source.dtype, self.vector as usize);
        let source = k.advance(self.source, start, self.strides[1]);
        let target = layout.at(k, self.slab(k, buffer).0, self.first[0], self.first[1]);
        let (bytes, keeps_vectors) = (self.vector * dtype.bytes(), layout.strides[self.minor] == 1);
        let is_verbatim = dtype == layout.dtype && (keeps_vectors || vector == 1);
        let is_asynchronous = is_verbatim && k.can_copy_async(bytes);
        let mut loaded = Vec::new();
        for &Piece { step: [row, depth], row_exists } in &self.pieces {
            let exists = k.and(row_exists, k.lt(k.index_add(self.first[1], depth), remaining));
            let from = k.advance(k.advance(source, row, self.strides[0]), depth, self.strides[1]);
            let to = layout.at(k, target, row, depth);
            if is_asynchronous {
                k.copy_async(to, from, bytes, Some(exists));
                continue;
            }
            // Narrow elements that need no unpacking travel as whole words.
            let (from, to, count) = match bytes / 4 {
                words @ 1.. if is_verbatim && dtype.bytes() < 4 => {
                    (from.cast(DType::U32), to.cast(DType::U32), words as usize)
                }
                _ => (from, to, vector),
            };
            let values = k.guarded_all(exists, &vec![k.zero(from.dtype); count], || k.load_vector(from, count));
            if keeps_vectors {
                loaded.push((to, values));
            } else {
                let slot = |lane: usize| k.offset(to, lane * layout.strides[self.minor] as usize);
                loaded.extend(values.chunks(1).enumerate().map(|(lane, value)| (slot(lane), value.into())));
            }
        }
        if is_asynchronous { Pending::Copies } else { Pending::Registers(loaded) }
    }
}

/// Waits for the slabs that were fetched, and lets all threads see them.
pub(super) fn complete(k: &KernelBuilder<'_>, fetches: [Pending; 2]) {
    if fetches.iter().any(|fetch| matches!(fetch, Pending::Copies)) {
        k.wait_for_copies();
    }
    for fetch in fetches {
        if let Pending::Registers(loaded) = fetch {
            loaded.into_iter().for_each(|(to, values)| k.store_vector(to, &values));
        }
    }
    k.barrier();
}
