//! Kernels over blocks: a map that holds thread-block maps, as the file has scheduled it.
//!
//! Outside the thread-block maps all threads of a block run the same code, each with its own registers. What that code
//! writes to shared or global memory, the block writes once. A barrier follows each such write, and each read of
//! what the kernel writes.

use warpsmith_host::{self as host, DType};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::Scalar;

use super::kernel::{Geometry, Kernel, Memory};
use super::threads::{MOST_BLOCKS, by_dimension};
use crate::graph::Storage;
use crate::tree::{Array, Axis, Expr, Map, Resource, Schedule, Stmt};

/// More than this must be asked for at the launch.
const MOST_STATIC_SHARED_BYTES: i64 = 48 << 10;

/// What stands outside the thread-block maps of a kernel.
#[derive(Default)]
struct Outline<'s> {
    /// The outermost thread-block maps, with the axes around each.
    thread_maps: Vec<(&'s Map, Vec<Axis>)>,
    /// The arrays that belong to the block.
    arrays: Vec<Array>,
}

impl<'s> Outline<'s> {
    fn add(&mut self, body: &'s [Stmt], axes: &[Axis]) {
        for stmt in body {
            match stmt {
                Stmt::Map(map) if map.schedule == Schedule::ThreadBlock => self.thread_maps.push((map, axes.to_vec())),
                Stmt::Map(map) if map.is_parallel() && !map.has_thread_blocks() => {}
                Stmt::Map(map) => {
                    self.arrays.extend(&map.private);
                    self.add(&map.body, &[axes, &map.axes].concat());
                }
                _ => stmt.bodies().for_each(|inner| self.add(inner, axes)),
            }
        }
    }
}

impl Kernel<'_, '_> {
    pub fn over_blocks(&mut self, map: &Map) -> Result<Geometry> {
        let k = self.k;
        let mut outline = Outline { arrays: map.private.clone(), ..Outline::default() };
        outline.add(&map.body, &map.axes);
        let stated = if let Schedule::Kernel(Some(block)) = map.schedule { block } else { [1; 3] };
        let mut block = stated.map(|extent| host::Expr::from(i64::from(extent)));
        for (inner, around) in &outline.thread_maps {
            for (extent, axes) in block.iter_mut().zip(by_dimension(&inner.axes)) {
                let total = self.total(axes);
                let largest = self
                    .host
                    .tree
                    .bound(total, around, true)
                    .filter(|&it| self.host.tree.is_invariant(it, &self.effects));
                let largest = largest.ok_or_else(|| {
                    Diagnostic::error("the size of a thread-block map is not known when its kernel starts")
                })?;
                *extent = self.host.size(largest).map(|largest| self.hold("threads", extent.clone().max(largest)))?;
            }
        }
        self.set_block(&block)?;
        self.place_shared_arrays(&outline.arrays)?;
        self.place_private_arrays()?;

        let (mut grid, mut loops) = ([1, 1, 1].map(host::Expr::from), Vec::new());
        for (dimension, axes) in by_dimension(&map.axes).into_iter().enumerate().filter(|(_, axes)| !axes.is_empty()) {
            let (total, end) = (self.total(axes), self.total_value(axes));
            let [mut index, step] =
                [k.block_index(dimension as u8), k.grid_size(dimension as u8)].map(|it| k.convert(it, end.dtype));
            grid[dimension] = self.host.size(total)?;
            if dimension > 0 {
                grid[dimension] = grid[dimension].clone().min(MOST_BLOCKS);
                loops.push(self.begin_share(index, end, step));
                index = loops[loops.len() - 1].index;
            }
            self.bind_all(axes, index);
        }
        self.axes.extend(&map.axes);
        self.is_block_wide = true;
        self.list(&map.body)?;
        loops.into_iter().rev().for_each(|open| k.end_for(open));
        Ok(Geometry {
            grid,
            block,
            explanation: "a block for each iteration, with the file's thread-block maps".into(),
        })
    }

    fn place_shared_arrays(&mut self, of_block: &[Array]) -> Result<()> {
        let (k, tree) = (self.k, &self.host.tree);
        let is_shared = |&mut (array, _): &mut (Array, Expr)| match tree.arrays[array].storage {
            Storage::Default => of_block.contains(&array),
            storage => storage == Storage::Shared,
        };
        let mut static_bytes = 0_i64;
        for (array, capacity) in self.unplaced.extract_if(.., is_shared).collect::<Vec<_>>() {
            let (name, dtype) = (self.host.tree.arrays[array].name.clone(), self.host.tree.arrays[array].dtype);
            let length = self.host.size(capacity)?.max(1);
            let bytes = (length.clone() * i64::from(dtype.bytes())).div_ceil(16) * 16;
            let start = match length.as_int().zip(bytes.as_int()) {
                Some((length, bytes)) if bytes <= MOST_STATIC_SHARED_BYTES - static_bytes => {
                    static_bytes += bytes;
                    k.shared_array(&name, dtype, length as u64)
                }
                _ => {
                    let before = self.pass("shared_offset", DType::I32, self.shared_bytes.clone());
                    self.shared_bytes = self.hold("shared_bytes", self.shared_bytes.clone() + bytes);
                    k.offset(k.dynamic_shared(DType::U8), before).cast(dtype)
                }
            };
            self.memory.insert(array, Memory { start, interleaving: None });
        }
        Ok(())
    }

    /// Writes a statement that concerns the block as a whole. Tells whether it is one.
    pub fn for_whole_block(&mut self, stmt: &Stmt) -> Result<bool> {
        let (k, tree) = (self.k, &self.host.tree);
        let effects = tree.effects_of(stmt);
        let own = stmt.as_map().map(Map::all_private).unwrap_or_default();
        let written = effects.arrays().filter(|&array| effects.writes.contains(&array.into()) && !own.contains(&array));
        let (private, common): (Vec<_>, Vec<_>) = written.partition(|array| self.exclusive.contains(array));
        let asks_thread = tree.inputs(stmt).iter().any(|&input| tree.mentions(input, Resource::Thread));
        let is_thread_map = stmt.as_map().is_some_and(|map| map.schedule == Schedule::ThreadBlock);
        let is_cooperative = stmt.as_map().is_some_and(Map::is_parallel) && private.is_empty();
        let is_unit = is_cooperative || asks_thread || stmt.bodies().count() == 0;
        if !is_thread_map && (common.is_empty() || !is_unit || stmt.has_thread_blocks() || stmt.escapes()) {
            // No thread may overwrite what another has yet to read.
            let is_changing =
                |array: Array| self.effects.writes.contains(&array.into()) && !self.exclusive.contains(&array);
            let loads = tree.loads(&tree.inputs(stmt));
            if loads.iter().any(|&element| is_changing(tree.array_of(element))) {
                tree.inputs(stmt).into_iter().for_each(|input| _ = self.value(input));
                k.barrier();
            }
            return Ok(false);
        }
        self.is_block_wide = false;
        match stmt {
            Stmt::Map(map) if is_thread_map => self.scoped(|this| this.over_block_axes(map))?,
            Stmt::Map(map) if is_cooperative => self.scoped(|this| this.cooperatively(map))?,
            _ if asks_thread => self.statement(stmt)?,
            _ => {
                let first = k.begin_if(k.eq(self.thread_in_block().0, 0));
                self.list(std::slice::from_ref(stmt))?;
                k.end_if(first);
            }
        }
        k.barrier();
        self.is_block_wide = true;
        self.forget(&effects);
        Ok(true)
    }

    /// The thread's number in its block, and how many there are.
    fn thread_in_block(&self) -> (Scalar, Scalar) {
        let k = self.k;
        [2, 1, 0].into_iter().fold((k.value(0), k.value(1)), |(thread, threads), axis| {
            (k.index_mad(thread, k.block_size(axis), k.thread_index(axis)), k.index_mul(threads, k.block_size(axis)))
        })
    }

    /// A thread for each iteration. The threads beyond a smaller map wait.
    fn over_block_axes(&mut self, map: &Map) -> Result<()> {
        let k = self.k;
        let mut takes_part = k.boolean(true);
        for (dimension, axes) in by_dimension(&map.axes).into_iter().enumerate() {
            let total = self.total(axes);
            takes_part = k.and(takes_part, k.lt(k.thread_index(dimension as u8), self.value(total)));
        }
        let guard = k.begin_if(takes_part);
        for (dimension, axes) in by_dimension(&map.axes).into_iter().enumerate() {
            self.bind_all(axes, k.thread_index(dimension as u8));
        }
        self.inside(map)?;
        k.end_if(guard);
        Ok(())
    }

    /// The threads of the block take turns at the iterations, as for a copy into a shared tile.
    fn cooperatively(&mut self, map: &Map) -> Result<()> {
        let (k, total, (thread, threads)) = (self.k, self.total(&map.axes), self.thread_in_block());
        let end =
            k.convert(self.value(total), if self.host.tree.fits_32_bits(total) { DType::I32 } else { DType::I64 });
        let open = k.begin_for(thread, end, threads);
        self.forget(&self.host.tree.effects(&map.body));
        self.bind_all(&map.axes, open.index);
        self.inside(map)?;
        k.end_for(open);
        Ok(())
    }

    fn inside(&mut self, map: &Map) -> Result<()> {
        self.axes.extend(&map.axes);
        self.list(&map.body)?;
        self.axes.truncate(self.axes.len() - map.axes.len());
        Ok(())
    }
}
