//! What an op can see and do.

use super::cluster::ClusterState;
use super::meeting::Mailbox;
use super::registers::Banks;
use super::{Grid, LANES, Lanes, Row, each_lane};
use crate::memory::{Buffer, LOCAL_CHUNK, windows};
use crate::sanitizer::Stacks;
use crate::{FaultKind, limits};

/// `Ok` lets the lanes go on to the next op.
pub type Step = Result<(), Event>;

/// What the active lanes do, other than go on. Lanes that an op took out of the active ones run it again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// To the basic block with this index.
    Jump(u32),
    /// The routine with this index.
    Call(u32),
    /// Go on, but leave out so many ops. Only an op without a guard may ask for this.
    Skip(u32),
    Return,
    Exit,
    /// Go on, but look at the block's barriers first.
    Pause,
    /// Run the op again together with the other lanes of a meeting.
    Meet,
    /// Run the op again once the whole warp is here.
    Converge,
    /// Run the op again after other warps have run.
    Wait,
    /// The context holds the particulars.
    Fault,
}

pub struct LaneFault {
    pub lane: usize,
    pub kind: FaultKind,
    pub detail: String,
}

/// The state of a warp's threads, apart from their registers and positions.
pub struct Threads {
    /// The warp's index in its block.
    pub warp: usize,
    /// The lanes that exist and have not exited.
    pub alive: u32,
    /// Carries arguments and results between frames.
    pub transfer: Vec<Row>,
    pub mailbox: Mailbox,
    /// The phase of the cluster's barrier that each lane last arrived in, counted from 1.
    pub cluster_arrivals: Lanes<u32>,
    local: Buffer,
    /// In a sanitized launch, what local memory holds.
    pub stacks: Option<Box<Stacks>>,
}

impl Threads {
    pub fn new(warp: usize, transfer_rows: u32) -> Self {
        let (transfer, local) = (vec![Row::default(); transfer_rows as usize], Buffer::new(0));
        Self {
            warp,
            alive: 0,
            transfer,
            mailbox: Mailbox::default(),
            cluster_arrivals: [0; LANES],
            local,
            stacks: None,
        }
    }

    pub fn reset(&mut self, alive: u32) {
        self.alive = alive;
        self.cluster_arrivals = [0; LANES];
        self.local.bytes_mut().fill(0);
    }

    /// Where the warp's local memory is, and how many bytes each lane has in it.
    #[inline]
    pub fn local_memory(&self) -> (*mut u8, u32) {
        let region = self.local.at(0);
        (region.host, (region.size / LANES as u64) as u32)
    }
}

/// One warp, while it runs.
pub struct Context<'a> {
    pub(super) banks: Banks,
    /// The lanes that run the current op. Never empty.
    pub active: u32,
    /// What is left of the warp's turn. Loops and calls use it up.
    pub(super) fuel: i32,
    /// Whether the warp did something in this turn that a spinning thread does.
    pub(super) polled: bool,
    pub(super) has_timed_out: bool,
    /// Not empty while the ops of a meeting run again.
    pub(super) meeting: u32,
    pub(super) fault: Option<LaneFault>,
    pub threads: &'a mut Threads,
    pub cluster: &'a mut ClusterState,
    /// The index of the warp's block in the cluster.
    pub rank: usize,
    pub grid: &'a Grid<'a>,
}

impl Context<'_> {
    #[cold]
    pub fn fault(&mut self, lane: usize, kind: FaultKind, detail: String) -> Event {
        self.fault = Some(LaneFault { lane, kind, detail });
        Event::Fault
    }

    /// A fault of all the active lanes.
    #[cold]
    pub fn fault_all(&mut self, kind: FaultKind, detail: String) -> Event {
        self.fault(self.first_lane(), kind, detail)
    }

    #[inline(always)]
    pub fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize % LANES
    }

    /// Narrows the active lanes to those with the same value as the first, and returns that.
    pub fn follow_first(&mut self, values: &Lanes<u64>) -> u64 {
        let first = values[self.first_lane()];
        self.active =
            each_lane(self.active).filter(|&lane| values[lane] == first).fold(0, |mask, lane| mask | 1 << lane);
        first
    }

    /// Notes that the lanes may be waiting for another thread, so that the others get their turn sooner.
    pub fn poll(&mut self) {
        self.polled = true;
        // Under the sanitizer, each look costs far more.
        self.fuel = (self.fuel - if self.cluster.monitor.is_some() { 256 } else { 32 }).max(0);
    }

    /// Waits like a `try_wait` that has not succeeded: until the cluster stalls or spins, and then gives up once.
    pub fn wait_for_timeout(&mut self) -> Step {
        let gives_up = self.cluster.times_out && !std::mem::replace(&mut self.has_timed_out, true);
        if gives_up { Ok(()) } else { Err(Event::Wait) }
    }

    /// For an `.aligned` instruction.
    pub fn require_whole_warp(&self) -> Step {
        if self.active == self.threads.alive { Ok(()) } else { Err(Event::Converge) }
    }

    /// Makes local memory valid up to each active lane's address in `ends`.
    pub fn grow_stack(&mut self, ends: &Lanes<u64>) -> Step {
        let lane = each_lane(self.active).max_by_key(|&lane| ends[lane]).unwrap_or(0);
        let needed = ends[lane].saturating_sub(windows::LOCAL_START.into());
        // The sanitizer's gaps between variables are not the kernel's fault.
        if needed > u64::from(limits::LOCAL_BYTES) * if self.grid.sanitizer.is_some() { 4 } else { 1 } {
            let detail =
                format!("the thread needs {needed} bytes of local memory; the limit is {}", limits::LOCAL_BYTES);
            return Err(self.fault(lane, FaultKind::StackOverflow, detail));
        }
        let capacity = u64::from(self.threads.local_memory().1);
        if needed > capacity {
            let mut larger = Buffer::new(needed.max(2 * capacity).next_multiple_of(LOCAL_CHUNK.into()) * LANES as u64);
            let old = self.threads.local.bytes_mut();
            larger.bytes_mut()[..old.len()].copy_from_slice(old);
            self.threads.local = larger;
        }
        self.write(super::Slot::STACK_POINTER, |lane| ends[lane] as u32);
        Ok(())
    }
}
