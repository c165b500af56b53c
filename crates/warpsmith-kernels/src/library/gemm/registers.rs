//! Multiplies slabs of any type with ordinary arithmetic: each thread sums outer products of a few rows and columns.

use warpsmith_host::DType;

use super::stage::Layout;
use super::{Multiplier, Scale, Share, Tile};
use crate::{KernelBuilder, Pointer, Scalar, Scalars, VECTOR_BYTES};

pub(super) struct Registers {
    dtype: DType,
    /// How many threads there are down the tile and across it.
    threads: [u32; 2],
    /// How many rows and columns each of them sums.
    each: [u32; 2],
    depth: u32,
}

impl Registers {
    /// No thread has more than 64 registers of sums.
    pub fn new(dtype: DType, scale: Scale) -> Self {
        let (threads, each, depth) = match (dtype.bytes(), scale) {
            (16, _) => ([8, 16], [4, 2], 8),
            (_, Scale::Tiny) => ([8, 8], [4, 4], 8),
            (4, Scale::Large) => ([8, 16], [8, 8], 16),
            (4, _) => ([8, 16], [8, 4], 16),
            _ => ([8, 16], [8, 4], 8),
        };
        Self { dtype, threads, each, depth }
    }

    fn vector(&self) -> u32 {
        VECTOR_BYTES / self.dtype.bytes()
    }

    /// Neighbouring threads take neighbouring vectors, so that their reads meet in no bank.
    fn offsets(&self, side: usize) -> Vec<u32> {
        let vector = self.vector();
        (0..self.each[side]).map(|index| index / vector * vector * self.threads[side] + index % vector).collect()
    }

    fn origin(&self, k: &KernelBuilder<'_>) -> [Scalar; 2] {
        <[Scalar; 2]>::from(k.index_div_rem(k.thread_index(0), self.threads[1]))
            .map(|at| k.index_mul(at, self.vector()))
    }
}

impl Multiplier for Registers {
    fn tile(&self) -> Tile {
        let Self { threads, each, depth, .. } = *self;
        Tile { sides: [0, 1].map(|side| threads[side] * each[side]), depth, threads: threads[0] * threads[1] }
    }

    fn layout(&self, side: usize, _: bool) -> Layout {
        Layout::padded(self.dtype, [self.tile().sides[side], self.depth], false, self.vector())
    }

    fn share(&self, k: &KernelBuilder<'_>) -> Share {
        Share { origin: self.origin(k), rows: self.offsets(0), columns: self.offsets(1), run: self.vector() }
    }

    fn multiply(&self, k: &KernelBuilder<'_>, slabs: [(Pointer, Layout); 2], sums: &mut [Scalar]) {
        let (origin, offsets, vector) = (self.origin(k), [0, 1].map(|side| self.offsets(side)), self.vector() as usize);
        let firsts = [0, 1].map(|side| k.offset(slabs[side].0, origin[side]));
        for depth in 0..self.depth {
            let [rows, columns] = [0, 1].map(|side| -> Scalars {
                let vectors = offsets[side].iter().step_by(vector);
                vectors.flat_map(|&row| k.load_vector(slabs[side].1.at(k, firsts[side], row, depth), vector)).collect()
            });
            for (&x, sums) in rows.iter().zip(sums.chunks_mut(columns.len())) {
                columns.iter().zip(sums).for_each(|(&y, sum)| *sum = k.mul_add(x, y, *sum));
            }
        }
    }
}
