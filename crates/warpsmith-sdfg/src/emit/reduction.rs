//! Kernels whose iterations meet in the elements that they update.
//!
//! The axes that tell those elements apart are kept, and the others reduced. Each thread combines many iterations in
//! a register, and a group of threads then combines those through shuffles and shared memory. So one atomic is left
//! for each element and block. Where the data chooses the element, as in a histogram, a block collects its updates in
//! shared memory.

use warpsmith_host as host;
use warpsmith_host::DType;
use warpsmith_ir::Result;
use warpsmith_kernels::{BinaryOp, Combiner, Groups, WARP_SIZE};

use super::kernel::{Bins, Geometry, Kernel};
use super::threads::THREADS;
use crate::tree::{AccessKind, Array, Axes, Combine, Expr, Map, Resource};

/// How many iterations a thread should have before more blocks share an element.
const ITERATIONS: i64 = 16;
/// With this many blocks the GPU is full, and each further one only adds an atomic.
const ENOUGH_BLOCKS: i64 = 4096;
/// How much shared memory the bins of one array may take, and how many arrays get bins.
const BIN_BYTES: u32 = 8192;
const MOST_BINNED: usize = 4;

struct Plan {
    kept: Axes,
    reduced: Axes,
    /// The elements that a thread's iterations all update.
    sums: Vec<(Expr, BinaryOp)>,
    histograms: Vec<(Array, BinaryOp)>,
    groups: Groups,
}

impl Kernel<'_, '_> {
    /// Gives nothing if the map has no updates that gain from it.
    pub fn reduction(&mut self, map: &Map) -> Result<Option<Geometry>> {
        self.plan(map).map(|plan| self.reduce(map, &plan)).transpose()
    }

    fn plan(&mut self, map: &Map) -> Option<Plan> {
        let tree = &self.host.tree;
        let (accesses, private) = (tree.accesses(&map.body), map.all_private());
        let (mut sums, mut histograms, mut kept) = (Vec::new(), Vec::new(), None::<Axes>);
        for access in accesses.iter().filter(|it| !self.exclusive.contains(&it.array) && !private.contains(&it.array)) {
            let AccessKind::Update(Combine::Operator(op)) = access.kind else { continue };
            if accesses.iter().any(|other| other.array == access.array && other.kind != access.kind) {
                continue;
            }
            let own: Axes =
                map.axes.iter().copied().filter(|axis| tree.mentions(access.element, axis.counter)).collect();
            let varies =
                |read: Resource| self.effects.writes.contains(&read) && own.iter().all(|it| read != it.counter.into());
            let is_fixed = !tree.operands(access.element).iter().any(|&index| tree.reads(index).any(varies));
            if is_fixed && own.len() < map.axes.len() {
                let kept = kept.get_or_insert_with(|| own.clone());
                let is_new = own.iter().all(|axis| kept.contains(axis)) && !sums.contains(&(access.element, op));
                sums.extend(is_new.then_some((access.element, op)));
            } else if !histograms.contains(&(access.array, op)) && histograms.len() < MOST_BINNED {
                histograms.push((access.array, op));
            }
        }
        let kept = kept.unwrap_or_default();
        histograms.retain(|_| kept.is_empty());
        let reduced: Axes = map.axes.iter().copied().filter(|axis| !kept.contains(axis)).collect();
        let length = reduced.iter().try_fold(1_i64, |length, axis| length.checked_mul(tree.as_int(axis.count)?));
        let threads = THREADS as u32;
        let (size, stride) = match length {
            _ if kept.is_empty() => (threads, 1),
            Some(..=ITERATIONS) => (1, 1),
            // Neighbouring threads run along the fastest axis, whichever kind that is.
            _ if kept.last() == map.axes.last() => (threads / WARP_SIZE, WARP_SIZE),
            _ => (WARP_SIZE, 1),
        };
        let groups = Groups { block: [threads, 1, 1], size, stride };
        (sums.len() + histograms.len() > 0).then_some(Plan { kept, reduced, sums, histograms, groups })
    }

    fn reduce(&mut self, map: &Map, plan: &Plan) -> Result<Geometry> {
        let (k, Groups { size, stride, .. }) = (self.k, plan.groups);
        k.set_launch_bounds(THREADS as u32, None);
        self.place_private_arrays()?;
        let (lanes, per_block) = (i64::from(size), THREADS / i64::from(size));
        let [outputs, length] = [&plan.kept, &plan.reduced].map(|axes| self.total(axes));
        let (blocks, length) = (self.host.size(outputs)?.div_ceil(per_block), self.host.size(length)?);
        let most_parts = (host::Expr::from(ENOUGH_BLOCKS) / blocks.clone().max(1)).max(1);
        let part = (length.clone().div_ceil(most_parts).div_ceil(lanes).max(ITERATIONS)) * lanes;
        let part = self.hold("part", part);
        let grid = [blocks, length.div_ceil(&part), 1.into()];

        let (position, inner) = k.index_div_rem(k.thread_index(0), stride);
        let (outer, rank) = k.index_div_rem(position, size);
        let [outputs, length] = [&plan.kept, &plan.reduced].map(|axes| self.total_value(axes));
        let in_block = k.convert(k.index_mad(outer, stride, inner), outputs.dtype);
        let output = k.index_mad(k.convert(k.block_index(0), outputs.dtype), per_block, in_block);
        let exists = k.lt(output, outputs);
        self.bind_all(&plan.kept, output);
        plan.histograms.iter().try_for_each(|&(array, op)| self.open_bins(array, op))?;
        plan.histograms.first().into_iter().for_each(|_| k.barrier());
        for &(element, op) in &plan.sums {
            self.held
                .insert(element, k.named_variable("sum", k.variable(k.identity(op, self.host.tree.dtype(element)))));
        }

        let part = self.pass("part", length.dtype, part);
        let start = k.index_mul(k.convert(k.block_index(1), length.dtype), part);
        let guard = k.begin_if(exists);
        let open = k.begin_for(
            k.index_add(start, k.convert(rank, length.dtype)),
            k.min(k.index_add(start, part), length),
            lanes,
        );
        self.forget(&self.effects.clone());
        self.scoped(|this| {
            this.bind_all(&plan.reduced, open.index);
            this.list(&map.body)
        })?;
        k.end_for(open);
        k.end_if(guard);

        for &(element, op) in &plan.sums {
            let share = k.get(self.held.remove(&element).expect("it is held"));
            let sum = k.block_reduce(Combiner::Each(op), &[share], plan.groups)[0];
            // An element that no iteration updated need not exist.
            let matters = k.and(k.and(exists, k.eq(rank, 0)), k.ne(sum, k.identity(op, sum.dtype)));
            let guard = k.begin_if(matters);
            self.scoped(|this| this.update(element, Combine::Operator(op), sum));
            k.end_if(guard);
        }
        plan.histograms.first().into_iter().for_each(|_| k.barrier());
        plan.histograms.iter().for_each(|&(array, op)| self.close_bins(array, op));

        let explanation = match plan.sums[..] {
            [] => "a block collects its updates in shared memory, if their array is small".into(),
            _ => format!("groups of {size} threads reduce in registers, with one atomic for each"),
        };
        Ok(Geometry { grid, block: [THREADS, 1, 1].map(host::Expr::from), explanation })
    }

    fn open_bins(&mut self, array: Array, op: BinaryOp) -> Result<()> {
        let (k, dtype) = (self.k, self.host.tree.arrays[array].dtype);
        let (capacity, span) = (BIN_BYTES / dtype.bytes(), self.host.tree.span_of(array));
        let bins =
            Bins { start: k.shared_array("bins", dtype, capacity.into()), fits: k.le(self.value(span), capacity) };
        let identity = k.identity(op, dtype);
        self.bins.insert(array, bins);
        self.for_each_bin(array, |bin| k.store_at(bins.start, bin, identity));
        Ok(())
    }

    fn close_bins(&mut self, array: Array, op: BinaryOp) {
        let (k, bins, memory) = (self.k, self.bins[&array].start, self.memory_of(array).start);
        let identity = k.identity(op, bins.dtype);
        self.for_each_bin(array, |bin| {
            let sum = k.load_at(bins, bin);
            k.if_then(k.ne(sum, identity), || k.atomic(op, k.offset(memory, bin), sum));
        });
    }

    fn for_each_bin(&mut self, array: Array, visit: impl FnOnce(warpsmith_kernels::Scalar)) {
        let (k, span) = (self.k, self.host.tree.span_of(array));
        let count = k.select(self.bins[&array].fits, k.convert(self.value(span), DType::I32), 0);
        k.for_range_unrolled(k.thread_index(0), count, THREADS, warpsmith_ir::Unroll::Never, visit);
    }
}
