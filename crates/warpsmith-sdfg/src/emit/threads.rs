//! Kernels over threads: each iteration of a map belongs to one thread.
//!
//! The fastest axis runs along x and the next along y, so no index needs a division. All others share z. Where a grid
//! can be too small for an axis, its blocks step through it.

use warpsmith_host::{self as host, Binary, DType};
use warpsmith_ir::{Diagnostic, Result, Unroll};
use warpsmith_kernels::{Loop, Scalar, WARP_SIZE};

use super::kernel::{Geometry, Kernel};
use super::layout;
use crate::tree::{Axis, Expr, Map, Op, Schedule, Stmt, Tree};

pub const THREADS: i64 = 256;
/// The largest grid along y and z.
pub const MOST_BLOCKS: i64 = 65535;
/// A thread must have this many bytes of an array under way to keep the memory busy.
const BYTES_IN_FLIGHT: u32 = 16;
const MOST_REPEATS: u32 = 4;
/// A larger body has enough loads of its own, or is bound by arithmetic.
const LARGEST_REPEATED: usize = 120;

impl Kernel<'_, '_> {
    pub fn over_threads(&mut self, map: &Map) -> Result<Geometry> {
        let tree = &mut self.host.tree;
        if tree.is_hand_scheduled(map) {
            // DaCe's default.
            let block = if let Schedule::Kernel(Some(block)) = map.schedule { block } else { [32, 1, 1] };
            self.set_block(block.map(|extent| host::Expr::from(i64::from(extent))).as_ref())?;
            self.axes.extend(&map.axes);
            return self.spread(map, by_dimension(&map.axes), block.map(|extent| i64::from(extent).into()), 1);
        }
        let mut map = Map { axes: layout::ordered_axes(tree, map, &tree.accesses(&map.body)), ..map.clone() };
        self.axes.extend(layout::join_axes(tree, &mut map));
        self.effects.writes.extend(map.counters().map(crate::tree::Resource::from));
        if let Some(geometry) = self.reduction(&map)? {
            return Ok(geometry);
        }
        self.k.set_launch_bounds(THREADS as u32, None);
        // Axes that are too short for a warp share x with the next one.
        let tree = &self.host.tree;
        let width = |width: &mut i64, axis: &Axis| {
            *width = width.saturating_mul(tree.as_int(axis.count)?);
            (*width < WARP_SIZE.into()).then_some(())
        };
        let short = map.axes.iter().skip(1).rev().scan(1, width).count();
        let (slower, x) = map.axes.split_at(map.axes.len().saturating_sub(short + 1));
        let (z, y) = slower.split_at(slower.len().saturating_sub(1));
        let repeats = if self.unplaced.is_empty() && short == 0 { repeats(tree, &map.body) } else { 1 };
        let height = match y {
            [rows] => {
                let columns = self.total(x);
                let [rows, columns] = [self.host.size(rows.count)?, self.host.size(columns)?];
                let is_within = |count: &host::Expr, limit: i64| count.clone().binary(Binary::LessEqual, limit);
                let for_columns = is_within(&columns, 4).select(THREADS / 4, THREADS / i64::from(WARP_SIZE));
                self.hold("rows", is_within(&rows, 2 * repeats).select(1, for_columns))
            }
            _ => 1.into(),
        };
        self.spread(&map, [x, y, z], [host::Expr::from(THREADS) / &height, height, 1.into()], repeats)
    }

    /// Has the host evaluate a size once.
    pub fn hold(&mut self, name: &str, value: host::Expr) -> host::Expr {
        if value.operands().is_empty() {
            return value;
        }
        let variable = self.host.program.add_variable(name, DType::I64);
        self.preparations.push(host::Step::Assign(variable, value));
        variable.into()
    }

    /// Promises a block's size to the compiler if it is constant, and refuses one that no GPU has.
    pub fn set_block(&mut self, block: &[host::Expr]) -> Result<()> {
        let threads = block.iter().fold(host::Expr::from(1), |threads, extent| threads * extent);
        let fits = threads
            .clone()
            .binary(Binary::LessEqual, 1024)
            .binary(Binary::And, block[2].clone().binary(Binary::LessEqual, 64));
        let message = "a thread block has more than 1024 threads, or more than 64 along z";
        match fits.as_int() {
            Some(0) => return Err(Diagnostic::error(message).help("make the thread-block maps smaller")),
            Some(_) => {}
            None => self.preparations.push(host::Step::Require(fits, format!("in `{}`, {message}", self.k.name()))),
        }
        self.k.set_launch_bounds(threads.as_int().map_or(1024, |threads| threads as u32), None);
        Ok(())
    }

    /// How many iterations some axes have together.
    pub fn total(&mut self, axes: &[Axis]) -> Expr {
        let tree = &mut self.host.tree;
        if let [only] = axes {
            return only.count;
        }
        let counts: Vec<Expr> = axes.iter().map(|axis| tree.at_least_zero(axis.count)).collect();
        tree.product(&counts)
    }

    /// An unsigned type for the iterations of some axes, with room for a grid's overhang.
    pub fn index_type(&self, axes: &[Axis]) -> DType {
        match axes {
            [] => DType::U32,
            [only] if self.host.tree.vars[only.counter].dtype == DType::I32 => DType::U32,
            _ => DType::I64,
        }
    }

    /// The number of iterations of some axes, which the launch has found positive.
    pub fn total_value(&mut self, axes: &[Axis]) -> Scalar {
        let (k, dtype) = (self.k, self.index_type(axes));
        axes.iter().fold(k.int(dtype, 1), |total, axis| k.index_mul(total, k.convert(self.value(axis.count), dtype)))
    }

    /// Opens a loop over this thread's share of `0..end` along y or z.
    pub fn begin_share(&mut self, first: Scalar, end: Scalar, step: Scalar) -> Loop {
        let open = self.k.begin_for(first, end, step);
        self.k.set_unroll(&open, Unroll::Never);
        self.forget(&self.effects.clone());
        open
    }

    /// Each thread takes `repeats` iterations: neighbouring rows, or else columns that are a block apart.
    fn spread(&mut self, map: &Map, groups: [&[Axis]; 3], block: [host::Expr; 3], repeats: i64) -> Result<Geometry> {
        let k = self.k;
        self.place_private_arrays()?;
        let repeated = usize::from(!groups[1].is_empty());
        let mut grid = [1, 1, 1].map(host::Expr::from);
        for dimension in 0..3 {
            let (total, each) = (self.total(groups[dimension]), if dimension == repeated { repeats } else { 1 });
            let blocks = self.host.size(total)?.div_ceil(block[dimension].clone() * each);
            grid[dimension] = if dimension == 0 { blocks } else { blocks.min(MOST_BLOCKS) };
        }

        let (mut loops, mut guards, mut last) = (Vec::new(), Vec::new(), None);
        for dimension in [0, 2, 1] {
            let (axes, axis) = (groups[dimension], dimension as u8);
            let (end, each) = (self.total_value(axes), if dimension == repeated { repeats } else { 1 });
            let thread = k.global_thread_index(axis, end.dtype);
            let index = if axes.is_empty() {
                guards
                    .extend((block[dimension].as_int() != Some(1)).then(|| k.begin_if(k.eq(k.thread_index(axis), 0))));
                continue;
            } else if dimension > 0 {
                let step = k.index_mul(k.global_thread_count(axis, end.dtype), each);
                loops.push(self.begin_share(k.index_mul(thread, each), end, step));
                loops[loops.len() - 1].index
            } else {
                let [block_index, lane] = [k.block_index(0), k.thread_index(0)].map(|it| k.convert(it, end.dtype));
                let first = if each == 1 { thread } else { k.index_mad(block_index, THREADS * each, lane) };
                k.if_then(k.ge(first, end), || k.exit());
                first
            };
            self.bind_all(axes, index);
            last = Some((index, end));
        }
        match last.filter(|_| repeats > 1) {
            Some((first, end)) => {
                self.repeat(map, groups[repeated][0], first..end, repeats, if repeated == 0 { THREADS } else { 1 })?
            }
            None => self.list(&map.body)?,
        }
        guards.into_iter().rev().for_each(|guard| k.end_if(guard));
        loops.into_iter().rev().for_each(|open| k.end_for(open));

        let names: Vec<&str> = map.counters().map(|counter| self.host.tree.vars[counter].name.as_str()).collect();
        let share = if repeats == 1 { "one iteration".into() } else { format!("{repeats} iterations") };
        Ok(Geometry {
            grid,
            block,
            explanation: format!("a thread for {share} of ({}), the last along x", names.join(", ")),
        })
    }

    /// Runs several iterations side by side if all exist, so that their loads are under way together.
    fn repeat(
        &mut self,
        map: &Map,
        axis: Axis,
        indices: std::ops::Range<Scalar>,
        repeats: i64,
        step: i64,
    ) -> Result<()> {
        let k = self.k;
        let mut whole = k.begin_if(k.lt(k.index_add(indices.start, (repeats - 1) * step), indices.end));
        let together = interleaved(&mut self.host.tree, map, axis, repeats, step);
        self.effects.writes.extend(self.host.tree.effects(&together).writes);
        self.list(&together)?;
        k.begin_else(&mut whole);
        let rest = self.begin_share(indices.start, indices.end, k.int(indices.end.dtype, step));
        self.bind(axis.counter, rest.index);
        self.list(&map.body)?;
        k.end_for(rest);
        k.end_if(whole);
        Ok(())
    }
}

/// The axes along x, y and z.
pub fn by_dimension(axes: &[Axis]) -> [&[Axis]; 3] {
    let (slower, x) = axes.split_at(axes.len().saturating_sub(1));
    let (z, y) = slower.split_at(slower.len().saturating_sub(1));
    [x, y, z]
}

/// How many iterations of this body a thread should take.
fn repeats(tree: &Tree, body: &[Stmt]) -> i64 {
    let parts = tree.parts(&body.iter().flat_map(|stmt| tree.inputs(stmt)).collect::<Vec<_>>());
    let is_straight = body.iter().all(|stmt| matches!(stmt, Stmt::Assign(..) | Stmt::Store(..)));
    let is_light = parts.len() <= LARGEST_REPEATED && parts.iter().all(|&part| !matches!(tree.op(part), Op::Math(_)));
    let widest = tree.accesses(body).iter().map(|access| tree.dtype(access.element).bytes()).max().unwrap_or(1);
    if is_straight && is_light { (BYTES_IN_FLIGHT / widest).min(MOST_REPEATS).into() } else { 1 }
}

/// Each statement of a straight body for several iterations in turn, with their stores after all their loads.
fn interleaved(tree: &mut Tree, map: &Map, axis: Axis, repeats: i64, step: i64) -> Vec<Stmt> {
    let assigned: Vec<_> = tree.effects(&map.body).written_vars().collect();
    let copy = |repeat| {
        let (counter, mut body) = (tree.var(axis.counter), map.body.clone());
        let mut values = vec![(axis.counter, tree.plus(counter, repeat * step))];
        for &var in &assigned {
            let own = tree.add_var(tree.vars[var].name.clone(), tree.vars[var].dtype);
            values.push((var, tree.var(own)));
            for stmt in &mut body {
                if let Stmt::Assign(target, _) = stmt
                    && *target == var
                {
                    *target = own;
                }
            }
        }
        tree.substitute_in(&mut body, &[], &values);
        body
    };
    let copies: Vec<Vec<Stmt>> = (0..repeats).map(copy).collect();
    let mut together = Vec::new();
    for position in 0..map.body.len() {
        let mut stores = Vec::new();
        for stmt in copies.iter().map(|copy| &copy[position]) {
            if let Stmt::Store(element, value) = *stmt {
                let held = tree.add_var("value", tree.dtype(value));
                together.push(Stmt::Assign(held, value));
                stores.push(Stmt::Store(element, tree.var(held)));
            } else {
                together.push(stmt.clone());
            }
        }
        together.append(&mut stores);
    }
    together
}
