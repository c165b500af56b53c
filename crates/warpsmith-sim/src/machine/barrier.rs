//! The barriers of a block, which count warps, and that of a cluster, which counts threads.

use super::{LANES, each_lane};

/// The 16 that PTX can name, and then one for each warpgroup.
const BARRIERS: usize = 16 + 8;

/// The predicates that `bar.red` gathers.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    pub yes: u32,
    pub no: u32,
}

/// A warp's visit to a barrier.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub barrier: usize,
    /// `None` for every warp that has not exited.
    pub warps: Option<u32>,
    pub waits: bool,
    pub votes: Votes,
}

impl Arrival {
    pub const NAMED_BARRIERS: usize = 16;
}

/// A barrier whose phase has just ended.
#[derive(Clone, Copy)]
pub struct Opened {
    pub barrier: usize,
    /// Whether it had no count of threads.
    pub is_for_everyone: bool,
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    expected: Option<u32>,
    arrived: u32,
    /// A bit for each warp.
    waiting: u32,
    votes: Votes,
}

#[derive(Default)]
pub struct BlockBarriers {
    barriers: [Barrier; BARRIERS],
    living_warps: u32,
    blocked: u32,
    /// The outcome of the barrier that last released each warp.
    pub votes: [Votes; LANES],
}

impl BlockBarriers {
    pub fn new(warps: u32) -> Self {
        Self { living_warps: warps, ..Self::default() }
    }

    pub fn is_blocked(&self, warp: usize) -> bool {
        self.blocked & 1 << warp != 0
    }

    pub fn arrive(&mut self, warp: usize, arrival: Arrival) -> Option<Opened> {
        let barrier = &mut self.barriers[arrival.barrier];
        barrier.expected = arrival.warps;
        barrier.arrived += 1;
        barrier.waiting |= u32::from(arrival.waits) << warp;
        barrier.votes.yes += arrival.votes.yes;
        barrier.votes.no += arrival.votes.no;
        self.blocked |= barrier.waiting;
        self.release_if_complete(arrival.barrier)
    }

    pub fn exit_warp(&mut self) -> Vec<Opened> {
        self.living_warps -= 1;
        if self.blocked == 0 {
            return Vec::new();
        }
        (0..BARRIERS).filter_map(|index| self.release_if_complete(index)).collect()
    }

    fn release_if_complete(&mut self, index: usize) -> Option<Opened> {
        let Barrier { expected, arrived, waiting, votes } = self.barriers[index];
        (arrived >= expected.unwrap_or(self.living_warps)).then(|| {
            each_lane(waiting).for_each(|warp| self.votes[warp] = votes);
            self.blocked &= !waiting;
            self.barriers[index] = Barrier::default();
            Opened { barrier: index, is_for_everyone: expected.is_none() }
        })
    }

    /// Says what a warp is blocked by, if it is.
    pub fn describe_wait(&self, warp: usize) -> Option<String> {
        let index = self.barriers.iter().position(|barrier| barrier.waiting & 1 << warp != 0)?;
        let Barrier { expected, arrived, .. } = self.barriers[index];
        let name =
            if index < Arrival::NAMED_BARRIERS { format!("barrier {index}") } else { "the warpgroup".to_owned() };
        Some(format!(
            "{name} waits for {} warps, of which only {arrived} can arrive",
            expected.unwrap_or(self.living_warps)
        ))
    }
}

#[derive(Default)]
pub struct ClusterBarrier {
    /// The phase in progress, counted from 1.
    pub phase: u32,
    living: u32,
    arrived: u32,
}

impl ClusterBarrier {
    pub fn new(threads: u32) -> Self {
        Self { phase: 1, living: threads, arrived: 0 }
    }

    pub fn arrive(&mut self, threads: u32) {
        self.arrived += threads;
        if self.arrived >= self.living {
            self.phase += 1;
            self.arrived = 0;
        }
    }

    /// Takes out threads that exit, of which `arrived` had arrived in this phase.
    pub fn exit(&mut self, threads: u32, arrived: u32) {
        self.living -= threads;
        self.arrived = self.arrived.saturating_sub(arrived);
        self.arrive(0);
    }
}
