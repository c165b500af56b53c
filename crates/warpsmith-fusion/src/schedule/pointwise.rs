//! Bodies without a reduction: threads take the points in order, a few vectors each.

use super::{Machine, Profile, WARP, pieces};
use crate::index::Variable;

const THREADS: i64 = 256;
/// With 2,048 threads on a multiprocessor, this is well above what hides the latency of memory.
const BYTES_UNDER_WAY: i64 = 32;
/// A thread takes more than one vector only while each multiprocessor still gets this many blocks.
const LEAST_BLOCKS_EACH: i64 = 16;

pub struct Flat {
    pub width: i64,
    pub threads: i64,
    /// How many vectors each thread takes. Those of one step are neighbours across the block.
    pub steps: i64,
    pub blocks: i64,
}

pub fn schedule(profile: &Profile<'_>, machine: Machine) -> Flat {
    let columns = profile.body.columns;
    // What is left over after the last whole vector goes one by one.
    let width = profile.width(Variable::Column, 1 << columns.ilog2());
    let vectors = columns / width;
    let threads = THREADS.min(pieces(vectors, WARP) * WARP);
    let mut steps = profile.batch(width, BYTES_UNDER_WAY);
    while steps > 1 && vectors / (threads * steps) < LEAST_BLOCKS_EACH * machine.multiprocessors {
        steps /= 2;
    }
    Flat { width, threads, steps, blocks: pieces(vectors, threads * steps) }
}
