//! When asynchronous accesses to shared memory were over.
//!
//! Such an access may happen at any time until some thread has waited for it. So another access comes after it only by
//! coming after one of those waits, even in the thread that issued it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::order::{Order, Party};
use crate::machine::{ALL_LANES, LANES, each_lane};
use crate::sanitizer::site::Queue;

/// A log keeps so many of its last entries. Accesses from before those count as over.
const LOG_LENGTH: usize = 4096;
const WARPS_PER_GROUP: usize = 4;

/// Entries with their times, in order.
struct Log<T> {
    entries: VecDeque<(u32, T)>,
    forgotten: u32,
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), forgotten: 0 }
    }
}

impl<T> Log<T> {
    fn push(&mut self, time: u32, entry: T) {
        if self.entries.len() == LOG_LENGTH {
            self.forgotten = self.entries.pop_front().map_or(0, |(time, _)| time);
        }
        self.entries.push_back((time, entry));
    }

    /// `None` if some of them are forgotten.
    fn since(&self, time: u32) -> Option<impl Iterator<Item = &(u32, T)>> {
        (time > self.forgotten).then(|| self.entries.range(self.entries.partition_point(|entry| entry.0 < time)..))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Wait {
    party: Party,
    /// It waited for what was issued before this time.
    covers: u32,
}

/// One of a warp's queues.
#[derive(Default)]
struct Groups {
    /// The lanes that committed each group that is still in flight.
    committed: Log<u32>,
    /// Those of `wgmma` are all with the first warp of the warpgroup, since any of the four can wait for it.
    waits: Log<Wait>,
    /// The lanes that made an `mbarrier` track their accesses, and its address.
    handovers: Log<(u32, u64)>,
}

#[derive(Default)]
struct Barrier {
    phase_ended: u32,
    waits: Log<Wait>,
}

#[derive(Default)]
pub struct Waits {
    /// By the warp's index in the cluster, and the queue.
    groups: FxHashMap<(usize, u8), Groups>,
    barriers: FxHashMap<u64, Barrier>,
}

impl Waits {
    pub fn end_phase(&mut self, barrier: u64, now: u32) {
        self.barriers.entry(barrier).or_default().phase_ended = now;
    }

    pub fn pass_barrier(&mut self, party: Party, barrier: u64, now: u32) {
        let barrier = self.barriers.entry(barrier).or_default();
        barrier.waits.push(now, Wait { party, covers: barrier.phase_ended });
    }
}

impl Order {
    fn groups_mut(&mut self, party: Party, queue: Queue) -> &mut Groups {
        self.waits.groups.entry((self.index(party), queue as u8)).or_default()
    }

    /// The warp that keeps the party's waits.
    fn keeper(party: Party, queue: Queue) -> Party {
        Party {
            warp: if queue == Queue::Products { party.warp / WARPS_PER_GROUP * WARPS_PER_GROUP } else { party.warp },
            ..party
        }
    }

    pub fn commit(&mut self, party: Party, queue: Queue) {
        let now = self.tick();
        self.groups_mut(party, queue).committed.push(now, party.lanes);
    }

    /// Waits for all but the last `spared` groups of each lane.
    pub fn wait(&mut self, party: Party, queue: Queue, spared: u32) {
        let (mut newer, mut waiting, mut waits) = ([0; LANES], party.lanes, Vec::new());
        let committed = &mut self.groups_mut(party, queue).committed.entries;
        for (time, lanes) in committed.iter_mut().rev() {
            let mut over = 0;
            for lane in each_lane(*lanes & party.lanes) {
                over |= u32::from(newer[lane] >= spared) << lane;
                newer[lane] += 1;
            }
            if over & waiting != 0 {
                waits.push(Wait { party: Party { lanes: over & waiting, ..party }, covers: *time });
            }
            waiting &= !over;
            *lanes &= !over;
        }
        committed.retain(|(_, lanes)| *lanes != 0);
        let (now, log) = (self.now, &mut self.groups_mut(Self::keeper(party, queue), queue).waits);
        waits.into_iter().for_each(|wait| log.push(now, wait));
    }

    /// Makes the phase in progress of an `mbarrier` wait for what the party has issued.
    pub fn hand_over(&mut self, party: Party, queue: Queue, barrier: u64) {
        let now = self.now;
        self.groups_mut(party, queue).handovers.push(now, (party.lanes, barrier));
        self.tick();
    }

    /// The lanes of the wait that all of the party comes after.
    fn waited_before(&self, party: Party, &(time, Wait { party: theirs, .. }): &(u32, Wait)) -> u32 {
        self.lanes_before(party, self.first_block + theirs.rank as u64, theirs.warp, time) & theirs.lanes
    }

    /// Whether all of the party comes after a wait for what was issued at `time`, by anyone.
    fn comes_after_any(&self, party: Party, waits: &Log<Wait>, time: u32) -> bool {
        let is_own = |theirs: Party| Party { lanes: theirs.lanes & party.lanes, ..theirs } == party;
        let is_enough = |entry: &(u32, Wait)| {
            time < entry.1.covers && (is_own(entry.1.party) || self.waited_before(party, entry) != 0)
        };
        waits.since(time).is_none_or(|mut waits| waits.any(is_enough))
    }

    /// Lanes of the issuer's warp whose accesses of `time` are over for all of the party. It is sure to have the issuer's
    /// own lane if that is one of them.
    pub(super) fn finished_before(&self, party: Party, issuer: Party, time: u32, queue: Queue) -> u32 {
        let Some(groups) = self.waits.groups.get(&(self.index(Self::keeper(issuer, queue)), queue as u8)) else {
            return 0;
        };
        if queue == Queue::Products {
            return if self.comes_after_any(party, &groups.waits, time) { ALL_LANES } else { 0 };
        }
        let (Some(mut waits), Some(handovers)) = (groups.waits.since(time), groups.handovers.since(time)) else {
            return ALL_LANES;
        };
        let first_wait = waits.find(|(_, wait)| time < wait.covers && wait.party.lanes & issuer.lanes != 0);
        let lanes = first_wait.map_or(0, |entry| self.waited_before(party, entry));
        if lanes & issuer.lanes != 0 {
            return lanes;
        }
        // A bulk copy names its own barrier. `cp.async` is tracked by every later one.
        let handovers = handovers.filter(|(_, (lanes, _))| lanes & issuer.lanes != 0);
        let is_over = |(time, (_, barrier)): &&(u32, (u32, u64))| {
            self.waits.barriers.get(barrier).is_some_and(|barrier| self.comes_after_any(party, &barrier.waits, *time))
        };
        handovers
            .take(if queue == Queue::Barrier { 1 } else { LOG_LENGTH })
            .find(is_over)
            .map_or(0, |(_, (lanes, _))| *lanes)
    }
}
