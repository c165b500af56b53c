//! Decides which threads visit which points of a body. Each scheduler is a file, and the first that accepts wins.
//!
//! All of these kernels are bound by memory, so the aims are few: read each element once, in accesses of 16 bytes that
//! are neighbours across a warp, with enough of them under way on every multiprocessor.

mod inner_outer;
mod inner_persistent;
mod inner_shared;
mod outer_persistent;
mod pointwise;
mod profile;
mod reduction;
mod teams;
mod transpose;

use std::fmt;

use warpsmith_ir::Target;

pub use self::pointwise::Flat;
pub use self::profile::{Pass, Profile, largest_load};
pub use self::teams::{Keep, Teams};
pub use self::transpose::Tiles;
use crate::body::{Body, Buffers};
use crate::index::Variable;

const WARP: i64 = 32;
/// The most that a kernel may declare, less what alignment may add.
const STATIC_SHARED_BYTES: i64 = 46 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Pointwise,
    Transpose,
    InnerReduction,
    OuterReduction,
    InnerPersistent,
    InnerShared,
    OuterPersistent,
    InnerOuter,
}

/// What a schedule has to know of the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// A cooperative launch counts on all of them.
    pub multiprocessors: i64,
    /// Of one multiprocessor.
    pub shared_bytes: i64,
    pub has_async_copies: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub machine: Machine,
    pub forced: Option<Scheduler>,
}

pub struct Schedule {
    pub scheduler: Scheduler,
    pub layout: Layout,
}

pub enum Layout {
    Flat(Flat),
    Tiles(Tiles),
    Teams(Teams),
}

/// Which of its two variables leads to a neighbour in a reduction's largest input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The column, which is reduced.
    Inner,
    Outer,
}

impl Machine {
    /// The usual data-centre GPU of a target.
    pub fn of(target: Target) -> Self {
        let (multiprocessors, shared_kib) = match target.sm() {
            ..80 => (40, 64),
            80 => (108, 164),
            90 => (132, 228),
            100 | 103 => (148, 228),
            _ => (58, 100),
        };
        Self { multiprocessors, shared_bytes: shared_kib << 10, has_async_copies: target.sm() >= 80 }
    }

    /// What each block may use if this many share a multiprocessor. The driver keeps 1 KiB for itself.
    fn shared_per_block(self, blocks: i64) -> i64 {
        self.shared_bytes / blocks - (1 << 10)
    }
}

impl Scheduler {
    /// In the order that they are tried.
    pub const ALL: [Self; 8] = [
        Self::Transpose,
        Self::Pointwise,
        Self::InnerOuter,
        Self::InnerReduction,
        Self::OuterReduction,
        Self::InnerPersistent,
        Self::InnerShared,
        Self::OuterPersistent,
    ];

    /// If `is_forced`, it accepts whatever it can run.
    fn try_on(self, profile: &Profile<'_>, machine: Machine, is_forced: bool) -> Option<Schedule> {
        let direction = if matches!(self, Self::OuterReduction | Self::OuterPersistent) {
            Direction::Outer
        } else {
            Direction::Inner
        };
        let suits = match self {
            Self::Pointwise | Self::Transpose => profile.is_pointwise(),
            _ if profile.is_pointwise() || (direction != profile.direction && !is_forced) => false,
            Self::InnerOuter => profile.sums_columns(),
            Self::InnerReduction | Self::OuterReduction => !profile.sums_columns() && profile.passes.len() <= 1,
            _ => !profile.sums_columns() && profile.passes.len() > 1,
        };
        if !suits {
            return None;
        }
        let layout = match self {
            Self::Pointwise => Layout::Flat(pointwise::schedule(profile, machine)),
            Self::Transpose => Layout::Tiles(transpose::schedule(profile, is_forced)?),
            Self::InnerReduction => Layout::Teams(reduction::inner(profile, machine)),
            Self::OuterReduction => Layout::Teams(reduction::outer(profile, machine)?),
            Self::InnerPersistent => Layout::Teams(inner_persistent::schedule(profile, machine, is_forced)?),
            Self::InnerShared => Layout::Teams(inner_shared::schedule(profile, machine)?),
            Self::OuterPersistent => Layout::Teams(outer_persistent::schedule(profile, machine)?),
            Self::InnerOuter => Layout::Teams(inner_outer::schedule(profile, machine, is_forced)?),
        };
        Some(Schedule { scheduler: self, layout })
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pointwise => "pointwise",
            Self::Transpose => "transpose",
            Self::InnerReduction => "inner reduction",
            Self::OuterReduction => "outer reduction",
            Self::InnerPersistent => "inner persistent",
            Self::InnerShared => "inner persistent, shared memory",
            Self::OuterPersistent => "outer persistent",
            Self::InnerOuter => "inner-outer persistent",
        })
    }
}

/// Whether some scheduler runs the body as one kernel, and runs it well.
pub fn accepts(body: &Body, buffers: &Buffers, policy: &Policy) -> bool {
    Profile::new(body, buffers)
        .is_some_and(|profile| profile.is_pointwise() || (!profile.scatters() && best(&profile, policy).is_some()))
}

/// A body that was accepted may have lost stores since, and suit no scheduler well. It still runs.
pub fn schedule(profile: &Profile<'_>, policy: &Policy) -> Schedule {
    best(profile, policy).or_else(|| Scheduler::InnerOuter.try_on(profile, policy.machine, true)).unwrap_or_else(|| {
        Schedule {
            scheduler: Scheduler::InnerReduction,
            layout: Layout::Teams(reduction::inner(profile, policy.machine)),
        }
    })
}

fn best(profile: &Profile<'_>, policy: &Policy) -> Option<Schedule> {
    const PLAINEST: [Scheduler; 3] = [Scheduler::Pointwise, Scheduler::InnerReduction, Scheduler::OuterReduction];
    let others = if policy.forced.is_some() { &PLAINEST[..] } else { &Scheduler::ALL };
    let forced = policy.forced.and_then(|forced| forced.try_on(profile, policy.machine, true));
    forced.or_else(|| others.iter().find_map(|scheduler| scheduler.try_on(profile, policy.machine, false)))
}

pub fn direction(body: &Body, buffers: &Buffers) -> Direction {
    let Some(load) = largest_load(body, buffers).filter(|_| body.rows > 1) else { return Direction::Inner };
    match [Variable::Row, Variable::Column].map(|variable| body.indices.stride(load.offset, variable, 1).abs()) {
        [row, column] if row != 0 && row < column => Direction::Outer,
        _ => Direction::Inner,
    }
}

/// How many pieces of a size cover a count.
pub fn pieces(count: i64, size: i64) -> i64 {
    (count + size - 1) / size
}

fn power_of_two_above(count: i64) -> i64 {
    (count as u64).next_power_of_two() as i64
}
