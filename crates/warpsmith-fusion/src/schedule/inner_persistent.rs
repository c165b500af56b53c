//! Rows that stay in registers from a reduction to the use of its result, as in softmax and layer norm.

use super::teams::team_size;
use super::{Keep, Machine, Profile, Teams, WARP, pieces};
use crate::index::Variable;

/// A thread that keeps this much fits 64 registers, which leaves 32 warps on a multiprocessor.
const BYTES_PER_THREAD: i64 = 128;
const MOST_STEPS: i64 = 8;
/// Two such blocks share a multiprocessor, so that one loads while the other computes.
const MOST_MEMBERS: i64 = 512;
const THREADS: i64 = 128;

pub fn schedule(profile: &Profile<'_>, machine: Machine, is_forced: bool) -> Option<Teams> {
    let mut teams = Teams::new(profile, Variable::Column, Keep::Registers);
    let [rows, vectors] = teams.extents;
    let per_step = teams.width * profile.kept_bytes().max(4);
    let most_steps = (BYTES_PER_THREAD / per_step).min(profile.most_unrolled() / teams.width).clamp(1, MOST_STEPS);
    let least_steps = pieces(vectors, MOST_MEMBERS);
    if least_steps > most_steps && !(is_forced && least_steps <= MOST_STEPS) {
        return None;
    }
    // A small problem is over sooner with more threads.
    let to_fill = rows * vectors / (machine.multiprocessors * MOST_MEMBERS);
    let most_steps = most_steps.min(to_fill).max(least_steps);
    teams.members = members(vectors, least_steps..=most_steps);
    teams.share_blocks(THREADS, machine);
    Some(teams)
}

/// The smallest team that leaves few threads idle, and that covers a cache line at each step.
pub(super) fn members(vectors: i64, steps: std::ops::RangeInclusive<i64>) -> i64 {
    let sizes = steps.map(|steps| team_size(pieces(vectors, steps).max(vectors.min(WARP / 4))));
    let idle_sixteenths = |size: i64| 16 * (pieces(vectors, size) * size - vectors) / vectors;
    sizes.min_by_key(|&size| (idle_sixteenths(size), size)).expect("the range has a number of steps")
}
