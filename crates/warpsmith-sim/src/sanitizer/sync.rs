//! Tells the order of a sanitized launch how its threads synchronize. In another launch, all of this does nothing.

use warpsmith_ptx::syntax::Space;

use super::races::{Effect, Order, Party};
use super::site::{Queue, Scope};
use crate::FaultKind;
use crate::decode::Decoder;
use crate::machine::{Arrival, Context, Lanes, Opened, Step, each_group};
use crate::memory::{Access, Address, Pointer, windows};

impl Context<'_> {
    #[inline(always)]
    fn ordering(&mut self, lanes: u32, act: impl FnOnce(&mut Order, Party)) {
        let party = self.party(lanes);
        if let Some(monitor) = &mut self.cluster.monitor {
            act(&mut monitor.order, party);
        }
    }

    /// The active lanes have met their members, which must be the lanes that give the same mask.
    pub fn note_meeting(&mut self, members: &Lanes<u32>) -> Step {
        for (lanes, members) in each_group(self.active, members) {
            let problem = match (lanes & !members, members & self.active & !lanes) {
                (0, 0) => {
                    self.note_warp_barrier(members);
                    continue;
                }
                (0, others) => format!("names the lanes {others:#010x}, which wait with another mask"),
                _ => "leaves out the thread's own lane".to_owned(),
            };
            let lane = (if lanes & !members != 0 { lanes & !members } else { lanes }).trailing_zeros() as usize;
            return Err(self.fault(lane, FaultKind::Deadlock, format!("the mask {members:#010x} {problem}")));
        }
        Ok(())
    }

    pub(super) fn note_warp_barrier(&mut self, lanes: u32) {
        self.ordering(lanes, Order::sync_warp);
    }

    #[inline]
    pub fn note_arrival(&mut self, arrival: Arrival) {
        self.ordering(self.threads.alive, |order, party| order.arrive(party, arrival));
    }

    #[inline]
    pub fn note_opened(&mut self, Opened { barrier, is_for_everyone }: Opened) {
        self.ordering(0, |order, party| order.open_barrier(party.rank, barrier, is_for_everyone));
    }

    pub fn note_cluster_arrival(&mut self) {
        let phase = self.cluster.barrier.phase;
        self.ordering(self.active, |order, party| order.arrive_in_cluster(party, phase));
    }

    pub fn note_cluster_wait(&mut self) {
        let phase = self.threads.cluster_arrivals[self.first_lane()];
        self.ordering(self.active, |order, party| order.leave_cluster_barrier(party, phase));
    }

    pub fn note_fence(&mut self, scope: Scope, releases: bool) {
        self.ordering(self.active, |order, party| order.fence(party, scope, releases));
    }

    /// The address under which every thread of the cluster knows the word.
    pub(super) fn word_at(&self, pointer: Pointer) -> u64 {
        let Pointer { space, address } = pointer.resolved();
        let is_shared = matches!(space, Space::Shared | Space::SharedCluster);
        (if is_shared { windows::in_block(address, windows::rank(address, self.rank) as u64) } else { address }) & !3
    }

    /// Calls `act` for each `mbarrier` that some of these lanes name, which must come after its initialization.
    fn at_mbarriers(&mut self, barrier: Address, lanes: u32, act: impl Fn(&mut Order, Party, u64)) {
        self.monitored(|cx, monitor| {
            let words = std::array::from_fn(|lane| cx.word_at(cx.pointer(barrier, lane)));
            for (lanes, word) in each_group(lanes, &words) {
                // The highest lane is the least likely to have initialized it.
                let lane = lanes.ilog2() as usize;
                if let Ok(batch) = cx.batch_of_one(monitor, cx.pointer(barrier, lane), 8, 8, Access::Atomic, lane) {
                    let site = monitor.current_sites[cx.warp_index()].piece(Access::Load, false);
                    cx.check_races(monitor, &batch, site, Effect::Peek);
                    act(&mut monitor.order, cx.party(lanes), word);
                }
            }
        });
    }

    pub fn note_mbarrier_arrival(&mut self, barrier: Address) {
        self.at_mbarriers(barrier, self.active, Order::arrive_at_mbarrier);
    }

    /// These lanes have seen a phase end.
    pub fn note_mbarrier_wait(&mut self, barrier: Address, lanes: u32) {
        self.at_mbarriers(barrier, lanes, Order::pass_mbarrier);
    }

    /// The phase in progress is to wait for the `cp.async` of the active lanes.
    pub fn note_tracked_copies(&mut self, barrier: Address) {
        self.at_mbarriers(barrier, self.active, |order, party, word| order.hand_over(party, Queue::Copies, word));
    }

    /// The phase in progress is to wait for what the lane has just issued.
    pub fn note_tracked_bytes(&mut self, barrier: Pointer, lane: usize) {
        let word = self.word_at(barrier);
        self.ordering(1 << lane, |order, party| order.hand_over(party, Queue::Barrier, word));
    }

    pub fn note_phase_end(&mut self, barrier: Pointer) {
        let word = self.word_at(barrier);
        self.ordering(0, |order, _| order.end_phase(word));
    }
}

impl Decoder<'_> {
    /// Closes a group if it `commits`, and then waits for all but the last groups if it has a number for them.
    pub fn watch_groups(&mut self, queue: Queue, commits: bool, spared: Option<u32>) {
        if self.watch.sanitize {
            self.emit(move |cx| {
                cx.ordering(cx.active, |order, party| {
                    if commits {
                        order.commit(party, queue);
                    }
                    spared.inspect(|&spared| order.wait(party, queue, spared));
                });
                Ok(())
            });
        }
    }
}
