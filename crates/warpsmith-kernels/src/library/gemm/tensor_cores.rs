//! Multiplies slabs of 16-bit floats with `mma.sync`, summing in `f32`.
//!
//! The layouts of the fragments are those of "Matrix Fragments for mma.m16n8k16" in the PTX manual.

use warpsmith_host::DType;
use warpsmith_ir::{Effects, Input, Requirement, Space, Spaces, Target, Type, Value};

use super::stage::Layout;
use super::{Multiplier, Scale, Share, Tile};
use crate::{Assembly, KernelBuilder, Pointer, Scalar, Variable, WARP_SIZE};

const DEPTH: u32 = 32;
/// The side of the square that one `ldmatrix.x4` reads, as four matrices of 8 by 8.
const SQUARE: u32 = 16;

pub(super) struct TensorCores {
    dtype: DType,
    /// How many warps there are down the tile and across it.
    warps: [u32; 2],
    /// How many rows and columns each of them sums.
    each: [u32; 2],
}

impl TensorCores {
    /// `None` unless the target has them for these factors and sums.
    pub fn new(factors: [DType; 2], sums: DType, target: Target, scale: Scale) -> Option<Self> {
        let is_supported = factors == [DType::F16; 2] || factors == [DType::BF16; 2] && target.sm() >= 80;
        let (warps, each) = match scale {
            Scale::Tiny => ([2, 2], [16, 16]),
            Scale::Medium => ([2, 2], [32, 32]),
            Scale::Large => ([2, 4], [64, 32]),
        };
        (is_supported && sums == DType::F32).then_some(Self { dtype: factors[0], warps, each })
    }

    /// The first row and column of this thread's warp, and the thread's lane.
    fn place(&self, k: &KernelBuilder<'_>) -> ([Scalar; 2], Scalar) {
        let (warp, lane) = k.index_div_rem(k.thread_index(0), WARP_SIZE);
        let (down, across) = k.index_div_rem(warp, self.warps[1]);
        ([k.index_mul(down, self.each[0]), k.index_mul(across, self.each[1])], lane)
    }

    /// Adds the product of 16 rows and 8 columns, over a depth of 8 for each register of `right`.
    fn mma(&self, k: &KernelBuilder<'_>, left: &[Value], right: &[Value], sums: [Variable; 4]) {
        let name = if self.dtype == DType::F16 { "f16" } else { "bf16" };
        let (depth, operands, requires) = match right.len() {
            1 => (8, "{$4, $5}, {$6}, {$7, $8, $9, $10}", Requirement::since(75, 65)),
            _ => (16, "{$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}", Requirement::since(80, 70)),
        };
        let text =
            &format!("mma.sync.aligned.m16n8k{depth}.row.col.f32.{name}.{name}.f32 {{$0, $1, $2, $3}}, {operands};");
        let values = left.iter().chain(right).copied().chain(sums.map(|sum| k.get(sum).value));
        let args: Vec<_> = values.map(|value| (value, Input::Register)).collect();
        let results = k.assembly(Assembly { text, effects: Effects::COLLECTIVE, requires }, &args, &[Type::F32; 4]);
        sums.into_iter().zip(results).for_each(|(sum, result)| k.set(sum, Scalar::from_parts(DType::F32, &[result])));
    }
}

/// The quarters of a square: both halves of its rows at the first half of its depth, and then at the second.
fn load_square(k: &KernelBuilder<'_>, layout: Layout, line: Pointer) -> [Value; 4] {
    let transpose = if layout.strides[1] == 1 { "" } else { ".trans" };
    let assembly = Assembly {
        text: &format!("ldmatrix.sync.aligned.m8n8.x4{transpose}.shared.b16 {{$0, $1, $2, $3}}, $4;"),
        effects: Effects::load(Space::Shared).and(Effects::COLLECTIVE),
        requires: Requirement::since(75, 65),
    };
    let quarters = k.assembly(assembly, &[(line.address, Input::Address(Spaces::NONE))], &[Type::I32; 4]);
    std::array::from_fn(|index| quarters.get(index))
}

impl Multiplier for TensorCores {
    fn tile(&self) -> Tile {
        let Self { warps, each, .. } = *self;
        Tile {
            sides: [0, 1].map(|side| warps[side] * each[side]),
            depth: DEPTH,
            threads: warps[0] * warps[1] * WARP_SIZE,
        }
    }

    /// `ldmatrix` can transpose, so a slab lies as its factor does.
    fn layout(&self, side: usize, depth_is_minor: bool) -> Layout {
        Layout::padded(self.dtype, [self.tile().sides[side], DEPTH], depth_is_minor)
    }

    fn share(&self, k: &KernelBuilder<'_>) -> Share {
        let (corner, lane) = self.place(k);
        let (row, pair) = k.index_div_rem(lane, 4);
        Share {
            origin: [k.index_add(corner[0], row), k.index_mad(pair, 2, corner[1])],
            rows: (0..self.each[0]).step_by(8).collect(),
            columns: (0..self.each[1]).step_by(8).flat_map(|column| [column, column + 1]).collect(),
            run: 2,
        }
    }

    fn multiply(&self, k: &KernelBuilder<'_>, slabs: [(Pointer, Layout); 2], sums: &[Variable]) {
        // Each run of eight lanes gives the addresses of one quarter's lines.
        let (corner, lane) = self.place(k);
        let (quarter, line) = k.index_div_rem(lane, 8);
        let (far, low) = k.index_div_rem(quarter, 2);
        let lines = [0, 1].map(|side| {
            let (slab, layout) = slabs[side];
            let quarter = layout.at(k, slab, k.index_mad(low, 8, corner[side]), k.index_mul(far, 8));
            k.offset(quarter, k.index_mul(line, layout.strides[0].max(layout.strides[1])))
        });
        let width = self.each[1] as usize / 4;
        for depth in (0..DEPTH).step_by(SQUARE as usize) {
            let [left, right] = [0, 1].map(|side| -> Vec<[Value; 4]> {
                let (layout, rows) = (slabs[side].1, (0..self.each[side]).step_by(SQUARE as usize));
                rows.map(|row| load_square(k, layout, layout.at(k, lines[side], row, depth))).collect()
            });
            for (left, sums) in left.iter().zip(sums.chunks(2 * width)) {
                let columns = right.iter().flat_map(|&[a, b, c, d]| [[a, c], [b, d]]);
                for (index, right) in columns.enumerate() {
                    let sums = [0, 1, width, width + 1].map(|offset| sums[2 * index + offset]);
                    if k.target().sm() >= 80 {
                        self.mma(k, left, &right, sums);
                    } else {
                        left.chunks(2).zip(right.chunks(1)).for_each(|(left, right)| self.mma(k, left, right, sums));
                    }
                }
            }
        }
    }
}
