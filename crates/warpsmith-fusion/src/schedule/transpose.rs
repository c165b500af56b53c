//! Pointwise bodies whose tensors disagree on the fastest axis.
//!
//! The points are seen as a batch of matrices. Most tensors run along their rows, and the *turned* ones down their
//! columns. A block passes a square tile of the turned ones through shared memory, so that both are accessed in order.

use super::{Profile, STATIC_SHARED_BYTES, WARP, pieces};
use crate::body::{Access, Body};
use crate::index::Variable;
use crate::mapping::{Mapping, vectorized};

/// Below this many rows or columns, most of a tile would be idle, and neighbours meet in the cache anyway.
const LEAST_SIDE: i64 = 12;

pub struct Tiles {
    /// The number of matrices, and their rows and columns.
    pub shape: [i64; 3],
    pub side: i64,
    pub threads: i64,
    pub turned: Vec<Access>,
    /// The lanes of a thread when it accesses the turned tensors, and the others.
    pub widths: [i64; 2],
}

pub fn schedule(profile: &Profile<'_>, is_forced: bool) -> Option<Tiles> {
    let body = profile.body;
    let stride = |access: &Access, step| body.indices.stride(access.offset, Variable::Column, step);
    let plain = profile.plain_loads();
    let can_turn = |access: &&Access| {
        stride(access, 1).abs() > 1 && (access.load().is_none() || plain.iter().any(|load| load.site == access.site))
    };
    let fastest_digit = |access: &Access| {
        let digits = body.indices.sum(access.offset).terms.iter().filter(|term| term.1 == 1);
        digits.filter_map(|term| body.indices.digit(term.0)).find(|&(unit, extent)| {
            body.columns % (unit * extent) == 0 && unit.min(extent) >= if is_forced { 2 } else { LEAST_SIDE }
        })
    };
    let (columns, rows) = profile.large().filter(can_turn).find_map(fastest_digit)?;
    let mut turned: Vec<Access> =
        profile.large().filter(can_turn).filter(|x| stride(x, columns) == 1).copied().collect();
    let straight: Vec<&Access> = profile.large().filter(|access| stride(access, 1) == 1).collect();

    // A row of a tile is at least 128 bytes, unless that would make it large.
    let side = if turned.iter().all(|access| access.element_bytes <= 2) { 64 } else { 32 };
    let mut room = STATIC_SHARED_BYTES;
    turned.retain(|access| {
        room -= side * Tiles::pitch(side, access) * access.element_bytes;
        room >= 0
    });
    let shape = [body.columns / (rows * columns), rows, columns];
    let widths = [(Variable::Row, rows, &turned.iter().collect()), (Variable::Column, columns, &straight)].map(
        |(lanes, extent, accesses)| {
            profile.width_for(accesses, extent, |width| Tiles::mapping(body, shape, lanes, width))
        },
    );
    let threads = (side * side / widths[0].max(widths[1]) / 2).clamp(WARP, 256);
    (!turned.is_empty()).then_some(Tiles { shape, side, threads, turned, widths })
}

impl Tiles {
    /// How many elements lie between two rows of a tile. One more bank than a row needs spreads a column over all.
    pub fn pitch(side: i64, access: &Access) -> i64 {
        side + (4 / access.element_bytes).max(1)
    }

    /// Here the row and the column are those of a matrix.
    pub fn mapping(body: &Body, [count, rows, columns]: [i64; 3], lanes: Variable, width: i64) -> Mapping {
        Mapping::new(body, width, |indices| {
            let [row, column] = [(Variable::Row, rows), (Variable::Column, columns)].map(|(variable, extent)| {
                vectorized(indices, variable, extent, if variable == lanes { width } else { 1 })
            });
            let batch = indices.variable(Variable::Batch, count);
            [indices.constant(0), indices.combine([(batch, rows * columns), (row, columns), (column, 1)], 0)]
        })
    }

    /// How many tiles cover a matrix downwards, and across.
    pub fn counts(&self) -> [i64; 2] {
        [self.shape[1], self.shape[2]].map(|extent| pieces(extent, self.side))
    }
}
