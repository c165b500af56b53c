//! Copies between any two layouts and types. A transposition goes through tiles in shared memory.

use warpsmith_host::Step;
use warpsmith_ir::Result;

use super::Library;
use super::launcher::Launcher;
use super::tensor::{Axis, Tensor, distance, iterations, loops};
use crate::{Aliasing, Pointer, Scalar, WARP_SIZE};

const THREADS: u32 = 256;
const TILE: u32 = WARP_SIZE;
/// Along a shorter axis most of a tile would be empty, and the cache serves a plain copy as well.
const LEAST_TILED: i64 = 8;

impl Library<'_> {
    /// Sets each element of `to` to that of `from` at the same index, converted. `from` is broadcast.
    ///
    /// To transpose, pass [`Tensor::transposed`].
    pub fn copy(&mut self, to: &Tensor, from: &Tensor) -> Result<()> {
        let from = self.apart_from(from, to)?.broadcast_to(&to.shape);
        self.require_shape("the source", &from.shape, &to.shape)?;
        let mut loops = loops(&[to, &from], 0..to.rank());
        let is_dense = loops.len() <= 1 && loops.iter().flat_map(|axis| &axis.strides).all(|s| s.as_int() == Some(1));
        if is_dense && to.dtype == from.dtype {
            self.steps.push(Step::Copy { to: to.place.clone(), from: from.place, length: iterations(&loops) });
            return Ok(());
        }
        let k = Launcher::new(self.module, self.name, THREADS, &[to, &from]);
        let ends = [k.base("to", to, Aliasing::Exclusive), k.base("from", &from, Aliasing::ReadOnly)];
        let launch = match take_tiled_axes(&mut loops) {
            Some(tiled) => copy_tiles(k, ends, &loops, &tiled),
            None => copy_elements(k, ends, &loops),
        };
        self.steps.push(launch?);
        Ok(())
    }
}

/// The fastest axis of the destination and that of the source, if they differ and are worth a tile.
fn take_tiled_axes(loops: &mut Vec<Axis>) -> Option<[Axis; 2]> {
    let written = loops.len().checked_sub(1)?;
    let read = (0..loops.len()).rev().min_by_key(|&axis| distance(&loops[axis].strides[1]))?;
    let is_long = |axis: usize| loops[axis].extent.as_int().is_none_or(|extent| extent >= LEAST_TILED);
    let is_broadcast = loops[written].strides[1].as_int() == Some(0);
    (read != written && is_long(read) && is_long(written) && !is_broadcast)
        .then(|| [loops.remove(written), loops.remove(read)])
}

fn copy_elements(k: Launcher<'_>, [to, from]: [Pointer; 2], loops: &[Axis]) -> Result<Step> {
    let (count, element) = (iterations(loops), k.global_thread_index(0, k.index_type));
    k.if_then(k.is_inside(element, "count", &count, THREADS), || {
        let offsets = k.offsets(loops, 2, element);
        k.store_at(to, offsets[0], k.load_at(from, offsets[1]));
    });
    k.finish(count.div_ceil(i64::from(THREADS)))
}

/// Side 0 is the destination and side 1 the source. The lanes of a warp run along `tiled[side]`.
fn copy_tiles(k: Launcher<'_>, ends: [Pointer; 2], outer: &[Axis], tiled: &[Axis; 2]) -> Result<Step> {
    // The odd pitch puts the elements of a column into different banks.
    const PITCH: u32 = TILE + 1;
    const LINES_AT_ONCE: u32 = THREADS / TILE;
    let tiles = tiled.each_ref().map(|axis| axis.extent.clone().div_ceil(i64::from(TILE)));
    let (rest, first) = k.split(k.block_number(), "tiles", &tiles[0]);
    let (rest, second) = k.split(rest, "tiles", &tiles[1]);
    let (offsets, (first_line, lane)) = (k.offsets(outer, 2, rest), k.index_div_rem(k.thread_index(0), TILE));
    let tile = k.shared_array("tile", ends[0].dtype, (TILE * PITCH).into());

    // This thread's elements: whether each exists, its address and its place in the tile.
    let elements = |side: usize| -> Vec<(Scalar, Pointer, Pointer)> {
        let element = |line| {
            let line = k.index_add(first_line, line);
            let within = if side == 0 { [lane, line] } else { [line, lane] };
            let (mut exists, mut address) = (k.boolean(true), k.offset(ends[side], offsets[side]));
            for ((axis, tile), within) in tiled.iter().zip([first, second]).zip(within) {
                let index = k.index_mad(tile, TILE, within);
                exists = k.and(exists, k.is_inside(index, "extent", &axis.extent, TILE));
                address = k.advance(address, index, k.size("stride", &axis.strides[side]));
            }
            (exists, address, k.offset(tile, k.index_mad(within[0], PITCH, within[1])))
        };
        (0..TILE).step_by(LINES_AT_ONCE as usize).map(element).collect()
    };
    // All loads start before the first store waits for one.
    let load = |(exists, address, slot)| (slot, k.guarded(exists, k.zero(tile.dtype), || k.load(address)));
    let loaded: Vec<_> = elements(1).into_iter().map(load).collect();
    loaded.into_iter().for_each(|(slot, value)| k.store(slot, value));
    k.barrier();
    for (exists, address, slot) in elements(0) {
        k.if_then(exists, || k.store(address, k.load(slot)));
    }
    let [first, second] = tiles;
    k.finish(first * second * iterations(outer))
}
