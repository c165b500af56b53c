//! Rows that are too long for registers. Their inputs stay in shared memory, in their own narrow types, and each pass
//! computes from those again.
//!
//! A row that is too long for one block is split among blocks that wait for each other.

use super::teams::team_size;
use super::{Keep, Machine, Profile, Teams};
use crate::index::Variable;

/// The threads of a multiprocessor, at 64 registers each.
const THREADS_EACH: i64 = 1024;
const SPLIT_MEMBERS: i64 = 256;
const BYTES_UNDER_WAY: i64 = 32;

pub fn schedule(profile: &Profile<'_>, machine: Machine) -> Option<Teams> {
    let mut teams = Teams::new(profile, Variable::Column, Keep::Shared);
    teams.staged = profile.reused_loads();
    teams.batch = profile.batch(teams.width, BYTES_UNDER_WAY);
    let with_members = |most: i64| {
        let mut teams = Teams { members: team_size(teams.extents[1].min(most)), ..teams.clone() };
        teams.share_blocks(1, machine);
        teams
    };
    let in_one_block = |blocks: i64| {
        let teams = with_members(THREADS_EACH / blocks);
        (teams.shared_bytes(profile) <= machine.shared_per_block(blocks)).then_some(teams)
    };
    [4, 2, 1]
        .into_iter()
        .find_map(in_one_block)
        .or_else(|| with_members(SPLIT_MEMBERS).split_to_fit(profile, machine, 1))
}
