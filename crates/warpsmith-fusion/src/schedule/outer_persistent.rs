//! Normalizations along a slow axis, as in a channels-last batch norm.
//!
//! Neighbouring rows make a slab that stays on chip: in one block's registers if it is small, and otherwise in the
//! shared memory of as many blocks as it takes, which wait for each other.

use super::{Keep, Machine, Profile, STATIC_SHARED_BYTES, Teams, WARP, pieces, power_of_two_above};
use crate::index::Variable;

/// Each thread keeps a few values for each of its lanes, so two blocks to a multiprocessor get 128 registers each.
const THREADS: i64 = 256;
const BYTES_PER_THREAD: i64 = 128;
const MOST_STEPS_IN_REGISTERS: i64 = 4;
const BYTES_UNDER_WAY: i64 = 32;

pub fn schedule(profile: &Profile<'_>, machine: Machine) -> Option<Teams> {
    let widest = Teams::new(profile, Variable::Row, Keep::Shared);
    let element_bytes = profile.large().map(|access| access.element_bytes).max().unwrap_or(4);
    let slab = |bytes: i64| {
        let mut teams = widest.clone();
        let [rows, columns] = teams.extents;
        let across = (bytes / (teams.width * element_bytes)).clamp(1, WARP).max(THREADS / power_of_two_above(columns));
        teams.rows = power_of_two_above(rows).min(across);
        teams.members = (THREADS / teams.rows).min(power_of_two_above(columns)).max(pieces(WARP, teams.rows));
        teams
    };
    let in_registers = |teams: Teams| {
        let points = teams.steps() * teams.width;
        let fits = teams.steps() <= MOST_STEPS_IN_REGISTERS
            && points * profile.kept_bytes() <= BYTES_PER_THREAD
            && points <= profile.most_unrolled()
            && teams.static_shared_bytes(profile) <= STATIC_SHARED_BYTES;
        fits.then_some(Teams { keep: Keep::Registers, ..teams })
    };
    let in_shared = |bytes, least_groups| {
        let (staged, batch) = (profile.reused_loads(), profile.batch(widest.width, BYTES_UNDER_WAY));
        Teams { staged, batch, ..slab(bytes) }.split_to_fit(profile, machine, least_groups)
    };
    // 32 bytes across still fill a sector. With two slabs on chip, one is loaded while the blocks of the other wait.
    let choices = [(128, 2), (64, 2), (64, 1), (32, 2), (32, 1)];
    let small = [128, 64].into_iter().map(slab).find_map(in_registers);
    let unsplit = || [128, 64].into_iter().filter_map(|bytes| in_shared(bytes, 2)).find(|teams| teams.splits == 1);
    small
        .or_else(unsplit)
        .or_else(|| choices.into_iter().find_map(|(bytes, least_groups)| in_shared(bytes, least_groups)))
}
