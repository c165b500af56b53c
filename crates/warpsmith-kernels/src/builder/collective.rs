//! Reductions across the threads of a warp or a block.
//!
//! Values combine in an order that depends only on the shape of the group, so every run gives the same bits. Every
//! thread receives its group's result. No identity is needed, but each thread must bring a value.

use warpsmith_host::DType;

use super::{BinaryOp, KernelBuilder, Scalar, Scalars, Shuffle, WARP_SIZE};

/// Up to this many partial results are cheaper to read one by one than to shuffle.
const MOST_READ_IN_TURN: u32 = 4;

/// An associative and commutative way to merge two lists of values into one of the same types.
#[derive(Clone, Copy)]
pub enum Combiner<'a> {
    /// Each value by itself.
    Each(BinaryOp),
    /// Floats: a count, and then a mean and the sum of squared deviations from it for each series of that length.
    /// All zeros stand for no samples.
    Welford,
    Custom(&'a dyn Fn(&[Scalar], &[Scalar]) -> Scalars),
}

/// Divides a block into groups of threads that reduce together.
///
/// Threads are numbered with x fastest. Thread `(outer * size + rank) * stride + inner` is in the group of those with
/// the same `outer` and `inner`.
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    /// The shape of the block. Its product is a multiple of `size * stride`.
    pub block: [u32; 3],
    pub size: u32,
    pub stride: u32,
}

impl Groups {
    /// One group of all threads.
    pub fn whole(block: [u32; 3]) -> Self {
        Self { block, size: block.iter().product(), stride: 1 }
    }

    /// The threads that differ only in their index along one axis.
    pub fn along(axis: usize, block: [u32; 3]) -> Self {
        Self { block, size: block[axis], stride: block[..axis].iter().product() }
    }

    fn threads(self) -> u32 {
        self.block.iter().product()
    }

    /// How many neighbours in a group are sure to share a warp, as a power of two.
    fn ranks_in_warp(self) -> u32 {
        if !self.threads().is_multiple_of(WARP_SIZE) || !self.stride.is_power_of_two() {
            return 1;
        }
        largest_power_dividing(self.size).min(WARP_SIZE / self.stride).max(1)
    }
}

fn largest_power_dividing(number: u32) -> u32 {
    1 << number.trailing_zeros()
}

impl KernelBuilder<'_> {
    /// What leaves any value unchanged when it is combined with it.
    pub fn identity(&self, op: BinaryOp, dtype: DType) -> Scalar {
        match op {
            BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor => self.zero(dtype),
            BinaryOp::Mul => self.int(dtype, 1),
            BinaryOp::And => self.int(dtype, -1),
            BinaryOp::Min | BinaryOp::Minimum => self.highest(dtype),
            BinaryOp::Max | BinaryOp::Maximum => self.lowest(dtype),
            _ => self.fail(dtype, format!("`{op:?}` depends on the order of its operands, and so cannot reduce")),
        }
    }

    pub fn combine(&self, combiner: Combiner<'_>, a: &[Scalar], b: &[Scalar]) -> Scalars {
        let merged = match combiner {
            Combiner::Each(op) => a.iter().zip(b).map(|(&a, &b)| self.binary(op, a, b)).collect(),
            Combiner::Welford => self.merge_moments(a, b),
            Combiner::Custom(combine) => combine(a, b),
        };
        merged.into_iter().zip(a).map(|(value, like)| self.convert(value, like.dtype)).collect()
    }

    /// The formula of Chan, Golub and LeVeque (1979).
    fn merge_moments(&self, a: &[Scalar], b: &[Scalar]) -> Scalars {
        let count = self.add(a[0], b[0]);
        let share = self.div(b[0], self.max(count, 1));
        let weight = self.mul(a[0], share);
        let series = a[1..].chunks(2).zip(b[1..].chunks(2)).flat_map(|(a, b)| {
            let step = self.sub(b[0], a[0]);
            [self.mul_add(step, share, a[0]), self.mul_add(self.mul(step, weight), step, self.add(a[1], b[1]))]
        });
        [count].into_iter().chain(series).collect()
    }

    /// Reduces over each run of `lanes` lanes, a power of two. All lanes of the warp take part.
    pub fn warp_reduce(&self, combiner: Combiner<'_>, values: &[Scalar], lanes: u32) -> Scalars {
        self.reduce_lanes(combiner, values.into(), lanes, 1)
    }

    fn reduce_lanes(&self, combiner: Combiner<'_>, mut values: Scalars, lanes: u32, stride: u32) -> Scalars {
        for step in (0..lanes.ilog2()).rev() {
            let others: Scalars = values.iter().map(|&x| self.shuffle(Shuffle::Xor, x, stride << step)).collect();
            values = self.combine(combiner, &values, &others);
        }
        if lanes == 1 || matches!(combiner, Combiner::Each(_)) {
            return values;
        }
        // Two lanes saw their operands in opposite orders, and so may have rounded differently.
        let first = self.and(self.lane_index(), (WARP_SIZE - 1) & !((lanes - 1) * stride));
        values.into_iter().map(|value| self.shuffle(Shuffle::Index, value, first)).collect()
    }

    /// The thread's number within a block of this shape.
    pub fn thread_in_block(&self, block: [u32; 3]) -> Scalar {
        (0..3)
            .rev()
            .filter(|&axis| block[axis] > 1)
            .fold(self.value(0), |slower, axis| self.index_mad(slower, block[axis], self.thread_index(axis as u8)))
    }

    /// Reduces over each group. All threads of the block take part, and it may stand in a loop.
    ///
    /// Groups that span several warps meet in shared arrays of this call's own, between two barriers.
    pub fn block_reduce(&self, combiner: Combiner<'_>, values: &[Scalar], groups: Groups) -> Scalars {
        let (Groups { size, stride, .. }, in_warp) = (groups, groups.ranks_in_warp());
        let values = self.reduce_lanes(combiner, values.into(), in_warp, stride);
        let partials = size / in_warp;
        if partials == 1 {
            return values;
        }
        let (position, inner) = self.index_div_rem(self.thread_in_block(groups.block), stride);
        let (partial, rank_in_warp) = self.index_div_rem(position, in_warp);
        let length = u64::from(groups.threads() / in_warp);
        // One variable holds all the arrays, since each variable's address takes registers.
        let bytes = |value: &Scalar| (length * u64::from(value.dtype.bytes())).next_multiple_of(16);
        let (memory, mut end) = (self.shared_array("partials", DType::U8, values.iter().map(bytes).sum()), 0);
        let array = |value: &Scalar| {
            end += bytes(value);
            self.offset(memory, end - bytes(value)).cast(value.dtype)
        };
        let arrays: Vec<_> = values.iter().map(array).collect();
        self.if_then(self.eq(rank_in_warp, 0), || {
            let slot = self.index_mad(partial, stride, inner);
            arrays.iter().zip(&values).for_each(|(&array, &value)| self.store_at(array, slot, value));
        });
        self.barrier();

        let lanes = if partials <= MOST_READ_IN_TURN { 1 } else { largest_power_dividing(partials).min(in_warp) };
        let outer =
            if size * stride == groups.threads() { self.value(0) } else { self.index_div_rem(position, size).0 };
        let first = self.index_mad(self.index_mad(outer, partials, self.and(position, lanes - 1)), stride, inner);
        let read = |turn: u32| -> Scalars {
            let slot = self.index_add(first, turn * lanes * stride);
            arrays.iter().map(|&array| self.load_at(array, slot)).collect()
        };
        let own = (1..partials / lanes).fold(read(0), |so_far, turn| self.combine(combiner, &so_far, &read(turn)));
        self.barrier();
        self.reduce_lanes(combiner, own, lanes, stride)
    }
}
