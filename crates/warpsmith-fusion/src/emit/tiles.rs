//! The kernel of the transpose scheduler: turned inputs go into tiles, the points are evaluated, and turned outputs
//! come out of tiles.

use warpsmith_ir::Result;
use warpsmith_kernels::{Pointer, Scalar, Scalars};

use super::kernel::{Grid, Kernel};
use super::point::{Point, evaluate_together};
use crate::body::Access;
use crate::index::Variable;
use crate::mapping::Mapping;
use crate::schedule::Tiles;

/// Where the first lane of a point lies in the tile.
#[derive(Clone, Copy)]
struct Cell {
    row: Scalar,
    column: Scalar,
    lanes: Variable,
}

pub fn emit(kernel: Kernel<'_, '_>, tiles: &Tiles) -> Result<()> {
    let (k, profile, side) = (&kernel.k, kernel.profile, tiles.side);
    let (body, pass) = (profile.body, &profile.passes[0]);
    let [down, along] = [(Variable::Row, tiles.widths[0]), (Variable::Column, tiles.widths[1])]
        .map(|(lanes, width)| Tiles::mapping(body, tiles.shape, lanes, width));
    let (mut loads, mut stores) = (Vec::new(), Vec::new());
    for access in &tiles.turned {
        let tile =
            k.shared_array("tile", profile.buffers[access.buffer].dtype, (side * Tiles::pitch(side, access)) as u64);
        if access.load().is_some() { &mut loads } else { &mut stores }.push((access, tile));
    }
    let element = |(access, tile): (&Access, Pointer), cell: Cell, lane: i64| {
        let pitch = Tiles::pitch(side, access);
        let step = if cell.lanes == Variable::Row { pitch } else { 1 };
        k.offset(tile, k.index_add(k.index_mad(cell.row, pitch, cell.column), lane * step))
    };
    let write =
        |tile, cell, values: Scalars| (0..).zip(values).for_each(|(lane, x)| k.store(element(tile, cell, lane), x));
    let read =
        |tile, cell, width: i64| -> Scalars { (0..width).map(|lane| k.load(element(tile, cell, lane))).collect() };

    let (mut turned, turned_cells) = points(&kernel, tiles, &down, Variable::Row);
    let (mut straight, cells) = points(&kernel, tiles, &along, Variable::Column);
    evaluate_together(&mut turned, &body.needs_at_a_point(loads.iter().filter_map(|(access, _)| access.load())));
    // The other inputs are on their way while the block waits.
    let is_turned = |access: &Access| tiles.turned.iter().any(|other| other.site == access.site);
    let others = profile.plain_loads().into_iter().filter(|load| !is_turned(load));
    evaluate_together(&mut straight, &body.needs_at_a_point(others.filter_map(|load| load.load())));
    for (point, &cell) in turned.iter().zip(&turned_cells) {
        for &tile in &loads {
            tile.0.load().into_iter().for_each(|load| write(tile, cell, point.lanes(load)));
        }
    }
    if !loads.is_empty() {
        k.barrier();
    }

    for (point, &cell) in straight.iter_mut().zip(&cells) {
        for &tile in &loads {
            tile.0.load().into_iter().for_each(|load| point.set(load, read(tile, cell, along.width)));
        }
    }
    evaluate_together(&mut straight, &pass.needs);
    for (point, &cell) in straight.iter().zip(&cells) {
        for &store in &pass.stores {
            match stores.iter().find(|(access, _)| access.site == profile.store(store).site) {
                Some(&tile) => write(tile, cell, point.lanes(body.stores[store].value)),
                None => point.store(profile.store(store)),
            }
        }
    }

    if !stores.is_empty() {
        k.barrier();
    }
    for (point, &cell) in turned.iter().zip(&turned_cells) {
        stores.iter().for_each(|&tile| point.store_values(tile.0, &read(tile, cell, down.width)));
    }
    let blocks = tiles.shape[0] * tiles.counts().iter().product::<i64>();
    kernel.launch(Grid { blocks, threads: tiles.threads, ..Grid::default() })
}

/// A thread's share of its block's tile, when both its lanes and its neighbours run along one variable.
fn points<'p, 'k, 'h>(
    kernel: &'p Kernel<'k, 'h>,
    tiles: &Tiles,
    mapping: &'p Mapping,
    lanes: Variable,
) -> (Vec<Point<'p, 'k, 'h>>, Vec<Cell>) {
    let (k, counts, side, width) = (&kernel.k, tiles.counts(), tiles.side, mapping.width);
    let (rest, tile_column) = k.index_div_rem(kernel.block(), counts[1]);
    let (batch, tile_row) = k.index_div_rem(rest, counts[0]);
    let (fast, slow) = if lanes == Variable::Row { (0, 1) } else { (1, 0) };
    let coordinate = |point: &Point<'p, 'k, 'h>, axis: usize, within: Scalar, width: i64| {
        let value = k.index_mad([tile_row, tile_column][axis], side / width, within);
        let is_valid = kernel.below(value, tiles.shape[1 + axis] / width, counts[axis] * side / width);
        point.at([Variable::Row, Variable::Column][axis], value, is_valid)
    };
    let (line, vector) = k.index_div_rem(kernel.thread(), side / width);
    let start = coordinate(&Point::new(kernel, mapping).at(Variable::Batch, batch, None), fast, vector, width);
    let at_line = |first: i64| {
        let (line, place) = (k.index_add(line, first), k.index_mul(vector, width));
        let (row, column) = if lanes == Variable::Row { (place, line) } else { (line, place) };
        (coordinate(&start, slow, line, 1), Cell { row, column, lanes })
    };
    (0..side).step_by((tiles.threads * width / side) as usize).map(at_line).unzip()
}
