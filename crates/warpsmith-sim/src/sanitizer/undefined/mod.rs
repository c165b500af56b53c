//! Follows each bit that nobody wrote, from the memory that it is read from to where it matters.
//!
//! Reading such bits, moving them and computing with them is harmless, as in Valgrind's Memcheck. `memory` keeps a
//! shadow bit for each bit of memory, and `registers` one for each bit of a register. `rules` says what each instruction
//! does with them. A warp that has never loaded an undefined bit skips nearly all of that.

mod memory;
mod registers;
mod rules;

pub use memory::{Element, Shadow};

use super::Monitor;
use super::bounds::Owner;
use super::report::{Deed, Report};
use super::site::SiteId;
use crate::FindingKind;
use crate::machine::{Context, LANES, Lanes};

/// Enough for the threads of a cluster.
const THREAD_BITS: u32 = 14;

/// The thread that read undefined bits, and the index of that read in the reporter, from 1. It is 0 for bits that are
/// still where nobody wrote them.
pub type Origin = u32;
/// Set in an origin once the bits are the result of arithmetic, and so no mere copy.
const COMPUTED: Origin = 1 << 31;

pub struct WarpBits {
    /// Whether any register may hold undefined bits.
    pub is_tainted: bool,
    pub local: Shadow,
    /// The undefined bits and the origins of the rows that carry arguments and results.
    transfer: Vec<[Lanes<u32>; 2]>,
}

impl WarpBits {
    pub fn new(transfer_rows: u32) -> Self {
        Self { is_tainted: false, local: Shadow::new(0), transfer: vec![[[0; LANES]; 2]; transfer_rows as usize] }
    }
}

impl Context<'_> {
    #[inline(always)]
    fn is_tainted(&self) -> bool {
        self.cluster.monitor.as_ref().is_some_and(|monitor| monitor.warps[self.warp_index()].is_tainted)
    }

    fn new_origin(&self, monitor: &mut Monitor, site: SiteId, owner: Owner, lane: usize) -> Origin {
        let reporter = &mut monitor.reporter;
        let index = if reporter.reads.get(reporter.last_read) == Some(&(site, owner)) {
            reporter.last_read
        } else {
            *reporter.read_indices.entry((site, owner)).or_insert_with(|| {
                reporter.reads.push((site, owner));
                reporter.reads.len() - 1
            })
        };
        reporter.last_read = index;
        (index as u32 + 1).min(!COMPUTED >> THREAD_BITS) << THREAD_BITS | (self.warp_index() * LANES + lane) as u32
    }

    /// Reports the read that undefined bits came from, now that the instruction of `op` depends on them.
    #[cold]
    pub(super) fn report_use(&self, monitor: &mut Monitor, origin: Origin, action: &'static str, op: u32, lane: usize) {
        let (index, reader) = ((origin & !COMPUTED) >> THREAD_BITS, origin as usize % (1 << THREAD_BITS));
        let Some(&(site, owner)) = monitor.reporter.reads.get((index as usize).wrapping_sub(1)) else { return };
        if monitor.reporter.used.insert(index) {
            let threads = self.grid.thread_positions.len() * LANES;
            let deed = |action, op, thread: usize| Deed {
                action,
                op,
                block: monitor.order.first_block + (thread / threads) as u64,
                thread: thread % threads,
            };
            let deeds = [
                deed("reads", self.grid.code.plan.site(site).op, reader),
                deed(action, op, self.warp_index() * LANES + lane),
            ];
            self.report(Report { kind: FindingKind::Uninitialized, owner, offset: None, deeds });
        }
    }
}
