//! Sums along both the rows and the columns of the same inputs, as in the backward pass of a layer norm.
//!
//! A few blocks loop over all rows. A row stays in registers, the next one is on its way to shared memory, and each
//! thread adds up its own columns. A second, small launch adds up the blocks' sums, so no block waits for another.

use super::inner_persistent::members;
use super::{Keep, Machine, Profile, Teams, pieces};
use crate::body::{Kind, Method};
use crate::index::Variable;

/// The row's values and the columns' sums of a thread, which has 128 registers.
const BYTES_PER_THREAD: i64 = 288;
const THREADS_EACH: i64 = 512;
const THREADS: i64 = 256;
const MOST_STEPS: i64 = 8;

pub fn schedule(profile: &Profile<'_>, machine: Machine, is_forced: bool) -> Option<Teams> {
    let sums = || profile.passes.iter().flat_map(|pass| &pass.column_sums).map(|&sum| &profile.body[sum]);
    if sums().any(|sum| matches!(sum.kind, Kind::Reduce { method: Method::Welford, .. })) {
        return None;
    }
    let mut teams = Teams::new(profile, Variable::Column, Keep::Registers);
    let per_point = profile.kept_bytes() + sums().map(|sum| i64::from(sum.dtype.bytes().max(4))).sum::<i64>();
    let most_steps =
        (BYTES_PER_THREAD / (teams.width * per_point)).min(profile.most_unrolled() / teams.width).min(MOST_STEPS);
    let least_steps = pieces(teams.extents[1], THREADS_EACH);
    if least_steps > most_steps && !is_forced {
        return None;
    }
    teams.members = members(teams.extents[1], least_steps..=most_steps.max(least_steps));
    if teams.members > THREADS_EACH / 2 {
        // The block has its multiprocessor to itself, and may as well fill it.
        teams.members = members(teams.extents[1], least_steps..=least_steps);
    }
    teams.share_blocks(THREADS, machine);
    let blocks_each = (THREADS_EACH / teams.threads()).max(1);
    let resident = teams.groups().min(blocks_each * machine.multiprocessors);
    teams.resident_groups = Some(resident);
    if machine.has_async_copies && resident < teams.groups() {
        let is_vector = |bytes: i64| bytes * teams.width >= 4;
        let staged = profile.plain_loads().into_iter().filter(|load| is_vector(load.element_bytes)).collect();
        let prefetching = Teams { staged, ..teams.clone() };
        if prefetching.shared_bytes(profile) <= machine.shared_per_block(blocks_each) {
            teams = prefetching;
        }
    }
    Some(teams)
}
