//! Reductions whose results no point needs, so that a row is read once and not kept.
//!
//! With too few rows to fill the GPU, several blocks share each. The one that finishes last combines the parts in their
//! own order, so the result does not depend on which one that is.

use super::{Keep, Machine, Profile, STATIC_SHARED_BYTES, Teams, WARP, power_of_two_above};
use crate::index::Variable;

const THREADS: i64 = 256;
/// These many blocks are resident even at 64 registers a thread, and keep 64 KiB under way.
const BLOCKS_EACH: i64 = 4;
const BYTES_UNDER_WAY: i64 = 64;
/// What a thread should sum by itself before it pays for meeting the others.
const STEPS_IN_BLOCK: i64 = 4;
const STEPS_IN_GRID: i64 = 8;
/// Fewer threads along a row would leave part of each cache line to the next step.
const LEAST_MEMBERS: i64 = 8;

/// Neighbouring threads read one row. This takes any body that sums no columns, by reading its rows again in each pass.
pub fn inner(profile: &Profile<'_>, machine: Machine) -> Teams {
    let mut teams = Teams::new(profile, Variable::Column, Keep::Nowhere);
    let [rows, vectors] = teams.extents;
    let to_fill = BLOCKS_EACH * THREADS * machine.multiprocessors / rows;
    let wanted = (vectors / STEPS_IN_BLOCK).max(to_fill).max(LEAST_MEMBERS);
    teams.members = power_of_two_above(wanted.min(vectors)).min(THREADS);
    teams.share_blocks(THREADS, machine);
    split(teams, profile, machine)
}

/// Neighbouring threads read neighbouring rows.
pub fn outer(profile: &Profile<'_>, machine: Machine) -> Option<Teams> {
    let widest = Teams::new(profile, Variable::Row, Keep::Nowhere);
    let shaped = |halvings: u32| {
        let mut teams = widest.clone().with_width(widest.width >> halvings);
        let [rows, columns] = teams.extents;
        // A narrower block needs fewer splits, and 256 bytes are still a good run.
        let run = if teams.width > 1 && rows < WARP * machine.multiprocessors { WARP / 2 } else { WARP };
        let busy = power_of_two_above((columns / STEPS_IN_BLOCK).max(1));
        teams.rows = power_of_two_above(rows).min(run.max(THREADS / busy));
        teams.members = (THREADS / teams.rows).min(busy).max(WARP / teams.rows).max(1);
        split(teams, profile, machine)
    };
    (0..=widest.width.ilog2()).map(shaped).find(|teams| teams.static_shared_bytes(profile) <= STATIC_SHARED_BYTES)
}

fn split(mut teams: Teams, profile: &Profile<'_>, machine: Machine) -> Teams {
    if profile.passes.len() == 1 {
        let to_fill = BLOCKS_EACH * machine.multiprocessors / teams.groups();
        teams.splits = to_fill.min(teams.extents[1] / (teams.members * STEPS_IN_GRID)).max(1);
    }
    teams.batch = profile.batch(teams.width, BYTES_UNDER_WAY);
    teams
}
