//! The one shape that all schedules with a reduction have: a team of threads walks each row.
//!
//! A block holds `rows` teams, or its part of each if a row is split among blocks. At step `s`, member `m` of a team of
//! `n` visits column `s * n + m`. A thread's lanes run along the columns or across the rows, whichever follows memory.

use super::{Machine, Profile, WARP, pieces};
use crate::body::{Access, Kind, Method};
use crate::index::Variable;

#[derive(Clone)]
pub struct Teams {
    pub lanes: Variable,
    pub width: i64,
    /// The rows and the columns of the body, where those that the lanes run along count as whole vectors.
    pub extents: [i64; 2],
    /// A block's threads across the rows, and along each.
    pub rows: i64,
    pub members: i64,
    /// How many blocks share a row.
    pub splits: i64,
    /// How many groups of rows are worked on at once, if blocks loop over the rest.
    pub resident_groups: Option<i64>,
    /// How many blocks have to fit a multiprocessor.
    pub least_resident: Option<i64>,
    pub keep: Keep,
    /// The loads that are copied to shared memory ahead of their use.
    pub staged: Vec<Access>,
    /// How many steps a loop takes at a time.
    pub batch: i64,
}

/// Where a row stays between its passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Nowhere,
    /// If loads are staged as well, they are those of the block's next rows.
    Registers,
    Shared,
}

impl Teams {
    /// One thread for each row.
    pub(super) fn new(profile: &Profile<'_>, lanes: Variable, keep: Keep) -> Self {
        let extents = [profile.body.rows, profile.body.columns];
        let (rows, members, splits, batch, staged) = (1, 1, 1, 1, Vec::new());
        let teams = Self {
            lanes,
            width: 1,
            extents,
            rows,
            members,
            splits,
            resident_groups: None,
            least_resident: None,
            keep,
            staged,
            batch,
        };
        teams.with_width(profile.width(lanes, extents[usize::from(lanes == Variable::Column)]))
    }

    pub(super) fn with_width(mut self, width: i64) -> Self {
        let extent = &mut self.extents[usize::from(self.lanes == Variable::Column)];
        (*extent, self.width) = (*extent * self.width / width, width);
        self
    }

    /// Lets short rows share a block of about this many threads, as long as every multiprocessor gets a block.
    pub(super) fn share_blocks(&mut self, threads: i64, machine: Machine) {
        let spread = 1 << (self.extents[0] / machine.multiprocessors).max(1).ilog2();
        self.rows = (threads / self.members).min(spread).max(pieces(WARP, self.members));
    }

    pub fn threads(&self) -> i64 {
        self.rows * self.members
    }

    pub fn team(&self) -> i64 {
        self.members * self.splits
    }

    pub fn steps(&self) -> i64 {
        pieces(self.extents[1], self.team())
    }

    /// How many groups of `rows` rows there are.
    pub fn groups(&self) -> i64 {
        pieces(self.extents[0], self.rows)
    }

    pub fn blocks(&self) -> i64 {
        self.resident_groups.unwrap_or(self.groups()) * self.splits
    }

    /// Whether blocks wait for each other, and so must all be resident.
    pub fn is_cooperative(&self) -> bool {
        self.splits > 1 && self.keep != Keep::Nowhere
    }

    /// How many results of each reduction a thread has.
    pub fn results(&self) -> i64 {
        if self.lanes == Variable::Row { self.width } else { 1 }
    }

    /// The shared memory for one staged load. Each thread has a vector of its own for each step that it takes.
    pub fn staged_bytes(&self, load: &Access) -> i64 {
        let in_last_step = (self.extents[1] - (self.steps() - 1) * self.team()).min(self.members);
        let idle = if self.rows == 1 { self.members - in_last_step } else { 0 };
        pieces((self.steps() * self.threads() - idle) * self.width * load.element_bytes, 16) * 16
    }

    pub fn dynamic_shared_bytes(&self) -> i64 {
        self.staged.iter().map(|load| self.staged_bytes(load)).sum()
    }

    /// At most what the warps of a block need to combine their results.
    pub(super) fn static_shared_bytes(&self, profile: &Profile<'_>) -> i64 {
        let in_warp = if self.lanes == Variable::Row { WARP / self.rows.min(WARP) } else { WARP }.min(self.members);
        let slots = if in_warp == self.members { 0 } else { self.threads() / in_warp };
        let bytes = |&reduction| {
            let is_welford = matches!(profile.body[reduction].kind, Kind::Reduce { method: Method::Welford, .. });
            let values = if is_welford { 2 * self.results() + 1 } else { self.results() };
            values * pieces(slots * i64::from(profile.body[reduction].dtype.bytes()), 16) * 16
        };
        profile.passes.iter().flat_map(|pass| &pass.reductions).map(bytes).sum::<i64>() * self.splits.min(2)
    }

    pub(super) fn shared_bytes(&self, profile: &Profile<'_>) -> i64 {
        pieces(self.static_shared_bytes(profile) + self.dynamic_shared_bytes(), 128) * 128
    }

    /// Splits each row among the fewest blocks that hold it in shared memory, with two blocks to a multiprocessor, or
    /// among more if there are idle ones. At least `least_groups` groups must fit the GPU at once.
    pub(super) fn split_to_fit(mut self, profile: &Profile<'_>, machine: Machine, least_groups: i64) -> Option<Self> {
        /// With fewer steps than this, meeting the other blocks would take longer than the work.
        const LEAST_STEPS: i64 = 4;
        let (capacity, room) = (2 * machine.multiprocessors, machine.shared_per_block(2));
        let needed = (1..=capacity / least_groups.min(self.groups())).find(|&splits| {
            self.splits = splits;
            self.shared_bytes(profile) <= room && self.static_shared_bytes(profile) <= super::STATIC_SHARED_BYTES
        })?;
        let at_once = (capacity / needed).min(self.groups());
        let worthwhile = (capacity / at_once).min(self.extents[1] / (self.members * LEAST_STEPS));
        let spread = Self { splits: worthwhile.max(needed), ..self.clone() };
        if spread.shared_bytes(profile) <= room && spread.static_shared_bytes(profile) <= super::STATIC_SHARED_BYTES {
            self = spread;
        }
        if self.splits > 1 {
            self.resident_groups = (at_once < self.groups()).then_some(at_once);
            self.least_resident = Some(2);
        }
        Some(self)
    }
}

/// The fewest threads that cover a count and that shuffles can combine: a power of two, or whole warps.
pub(super) fn team_size(count: i64) -> i64 {
    if count <= WARP { super::power_of_two_above(count) } else { pieces(count, WARP) * WARP }
}
