//! Multiplies slabs with `mma.sync`: 16-bit floats with sums in `f32`, and `f64`, which is as exact there as elsewhere.
//!
//! The layouts of the fragments are those of the PTX manual's "Matrix Fragments" for `m16n8k16` and `m16n8k4`.

use warpsmith_host::DType;
use warpsmith_ir::{Effects, Input, Requirement, Space, Spaces, Target, Type, Value, Values};

use super::stage::Layout;
use super::{Multiplier, Scale, Share, Tile};
use crate::{Assembly, KernelBuilder, Pointer, Scalar, WARP_SIZE};

/// The rows of a fragment. Its registers alternate between the first eight and the others.
const ROWS: u32 = 16;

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
        let least_sm = match (factors, sums) {
            ([DType::F16, DType::F16], DType::F32) => 75,
            ([DType::BF16, DType::BF16], DType::F32) | ([DType::F64, DType::F64], DType::F64) => 80,
            _ => return None,
        };
        let (warps, each) = match scale {
            Scale::Tiny => ([2, 2], [16, 16]),
            // Without asynchronous copies, the slab in flight would leave too few registers.
            Scale::Large if sums == DType::F32 && target.sm() >= 80 => ([2, 4], [64, 32]),
            Scale::Medium | Scale::Large => ([2, 2], [32, 32]),
        };
        (target.sm() >= least_sm).then_some(Self { dtype: factors[0], warps, each })
    }

    fn is_double(&self) -> bool {
        self.dtype == DType::F64
    }

    /// The depth of a fragment, and that of a slab.
    fn depths(&self) -> (u32, u32) {
        if self.is_double() { (4, 16) } else { (16, 32) }
    }

    /// The first row and column of this thread's warp, and the thread's lane.
    fn place(&self, k: &KernelBuilder<'_>) -> ([Scalar; 2], Scalar) {
        let (warp, lane) = k.index_div_rem(k.thread_index(0), WARP_SIZE);
        let (down, across) = k.index_div_rem(warp, self.warps[1]);
        ([k.index_mul(down, self.each[0]), k.index_mul(across, self.each[1])], lane)
    }

    /// Where a lane reads in the fragment that starts at `first`.
    fn lane_address(&self, k: &KernelBuilder<'_>, layout: Layout, first: Pointer, lane: Scalar) -> Pointer {
        if self.is_double() {
            let (row, depth) = k.index_div_rem(lane, 4);
            return layout.at(k, first, row, depth);
        }
        // Each run of eight lanes gives `ldmatrix` the lines of one matrix of 8 by 8.
        let (matrix, line) = k.index_div_rem(lane, 8);
        let (far, low) = k.index_div_rem(matrix, 2);
        let matrix = layout.at(k, first, k.index_mul(low, 8), k.index_mul(far, 8));
        k.offset(matrix, k.index_mul(line, layout.strides[0].max(layout.strides[1])))
    }

    fn load_fragment(&self, k: &KernelBuilder<'_>, layout: Layout, address: Pointer) -> Values {
        if self.is_double() {
            return [0, ROWS / 2].into_iter().map(|row| k.load(layout.at(k, address, row, 0)).value).collect();
        }
        let transpose = if layout.strides[1] == 1 { "" } else { ".trans" };
        let assembly = Assembly {
            text: &format!("ldmatrix.sync.aligned.m8n8.x4{transpose}.shared.b16 {{$0, $1, $2, $3}}, $4;"),
            effects: Effects::load(Space::Shared).and(Effects::COLLECTIVE),
            requires: Requirement::since(75, 65),
        };
        k.assembly(assembly, &[(address.address, Input::Address(Spaces::NONE))], &[Type::I32; 4]).collect()
    }

    /// Adds the product of a fragment and half of another. The first GPUs with each type need two instructions for it.
    fn add_product(&self, k: &KernelBuilder<'_>, left: &[Value], right: &[Value], sums: &mut [Scalar; 4]) {
        match (self.is_double(), k.target().sm()) {
            (false, 80..) => self.mma(k, ("m16n8k16", Requirement::since(80, 70)), left, right, sums),
            (true, 90..) => self.mma(k, ("m16n8k4", Requirement::since(90, 78)), left, right, sums),
            (false, _) => (left.chunks(2).zip(right.chunks(1)))
                .for_each(|(left, right)| self.mma(k, ("m16n8k8", Requirement::since(75, 65)), left, right, sums)),
            (true, _) => (left.chunks(1).zip(sums.chunks_mut(2)))
                .for_each(|(left, sums)| self.mma(k, ("m8n8k4", Requirement::since(80, 70)), left, right, sums)),
        }
    }

    fn mma(
        &self,
        k: &KernelBuilder<'_>,
        shape: (&str, Requirement),
        left: &[Value],
        right: &[Value],
        sums: &mut [Scalar],
    ) {
        let (types, ty) = match self.dtype {
            DType::F16 => ("f32.f16.f16.f32", Type::F32),
            DType::BF16 => ("f32.bf16.bf16.f32", Type::F32),
            _ => ("f64.f64.f64.f64", Type::F64),
        };
        let mut holes = (0..).map(|number| format!("${number}"));
        let lists = [sums.len(), left.len(), right.len(), sums.len()];
        let lists = lists.map(|length| Vec::from_iter(holes.by_ref().take(length)).join(", ")).join("}, {");
        let text = &format!("mma.sync.aligned.{}.row.col.{types} {{{lists}}};", shape.0);
        let values = left.iter().chain(right).chain(sums.iter().map(|sum| &sum.value));
        let args: Vec<_> = values.map(|&value| (value, Input::Register)).collect();
        let assembly = Assembly { text, effects: Effects::COLLECTIVE, requires: shape.1 };
        let results = k.assembly(assembly, &args, &[ty; 4][..sums.len()]);
        sums.iter_mut().zip(results).for_each(|(sum, result)| *sum = Scalar::from_parts(sum.dtype, &[result]));
    }
}

impl Multiplier for TensorCores {
    fn tile(&self) -> Tile {
        let (warps, each, (_, depth)) = (self.warps, self.each, self.depths());
        Tile { sides: [0, 1].map(|side| warps[side] * each[side]), depth, threads: warps[0] * warps[1] * WARP_SIZE }
    }

    /// A slab lies as its factor does. The padding is what the lanes that read at once take of each line.
    fn layout(&self, side: usize, depth_is_minor: bool) -> Layout {
        let (tile, padding) = (self.tile(), if self.is_double() { 4 } else { 8 });
        Layout::padded(self.dtype, [tile.sides[side], tile.depth], depth_is_minor, padding)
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

    fn multiply(&self, k: &KernelBuilder<'_>, slabs: [(Pointer, Layout); 2], sums: &mut [Scalar]) {
        let ((corner, lane), (step, depth)) = (self.place(k), self.depths());
        let addresses = [0, 1].map(|side| {
            let (slab, layout) = slabs[side];
            self.lane_address(k, layout, layout.at(k, slab, corner[side], 0), lane)
        });
        let width = self.each[1] as usize / 4;
        for depth in (0..depth).step_by(step as usize) {
            let [left, right] = [0, 1].map(|side| -> Vec<Values> {
                let (layout, rows) = (slabs[side].1, (0..self.each[side]).step_by(ROWS as usize));
                rows.map(|row| self.load_fragment(k, layout, layout.at(k, addresses[side], row, depth))).collect()
            });
            let half = |fragment: &Values, half| fragment.iter().copied().skip(half).step_by(2).collect::<Values>();
            let right: Vec<Values> = right.iter().flat_map(|fragment| [half(fragment, 0), half(fragment, 1)]).collect();
            for (left, sums) in left.iter().zip(sums.chunks_mut(2 * width)) {
                for (index, right) in right.iter().enumerate() {
                    let places = [0, 1, width, width + 1].map(|offset| 2 * index + offset);
                    let mut own = places.map(|place| sums[place]);
                    self.add_product(k, left, right, &mut own);
                    places.into_iter().zip(own).for_each(|(place, sum)| sums[place] = sum);
                }
            }
        }
    }
}
