//! Finds races, uses of uninitialized memory, and overruns of variables. `docs/sanitizer.md` gives the rules.
//!
//! A kernel is decoded a second time for it, with more ops around those that do the work. `bounds` keeps variables
//! apart, `undefined` follows the bits that nobody wrote, and `races` holds each access against earlier ones. `access`
//! and `pieces` are where a thread's accesses meet all three, and `sync` where its synchronization does.

mod access;
mod batch;
mod bounds;
mod flow;
mod pieces;
mod races;
mod report;
mod site;
mod sync;
mod undefined;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use access::GlobalShadow;
pub use bounds::{Extent, Stacks, local_gap, spread_shared};
pub use flow::Flow;
pub use pieces::Pass;
pub use report::Findings;
pub use site::{Queue, Scope, Semantics};

use self::races::{History, Order, Party, Releases, Stamps, Witnesses};
use self::report::Reporter;
use self::site::{Site, SiteId};
use self::undefined::{Shadow, WarpBits};
use crate::machine::{Context, Grid};
use crate::memory::GlobalMemory;
use crate::{Launch, LaunchError};

/// What decoding learns for the sanitizer.
#[derive(Default)]
pub struct Plan {
    sites: Vec<Site>,
    /// The shared variables by address, and for each routine its local ones by their offset in the frame.
    pub shared: Vec<Extent>,
    locals: Vec<Vec<Extent>>,
    stores: flow::Stores,
}

/// What the host threads of one launch share.
pub struct Sanitizer {
    stamps: Stamps,
    /// Whether any buffer may be written, so that all reads are worth recording.
    records_all_reads: bool,
    /// The buffers that have a history.
    recorded: Mutex<Vec<u64>>,
    /// Held throughout a strong access to global memory, which thus happens at once with what it synchronizes.
    releases: Mutex<Releases>,
    reports: Mutex<report::Reports>,
}

impl Sanitizer {
    pub fn new(plan: &Plan, launch: &Launch, memory: &GlobalMemory) -> Result<Self, LaunchError> {
        let blocks = launch.grid.count();
        let stamps = Stamps::new(blocks, plan.sites.len())
            .ok_or_else(|| LaunchError::Invalid(format!("{blocks} blocks are too many for the sanitizer")))?;
        let sanitizer = Self {
            stamps,
            records_all_reads: plan.stores.go_anywhere,
            recorded: Mutex::default(),
            releases: Mutex::default(),
            reports: Mutex::default(),
        };
        for address in plan.stores.addresses(launch.parameters) {
            sanitizer.history(memory, address, true);
        }
        Ok(sanitizer)
    }

    /// The buffers whose histories are to be dropped once the launch is over.
    pub fn into_recorded(self) -> Vec<u64> {
        self.recorded.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The sanitizer's state for one cluster.
pub struct Monitor {
    order: Order,
    witnesses: Witnesses,
    /// For each block, the record of its shared memory.
    shared: Vec<(Shadow, History)>,
    warps: Vec<WarpBits>,
    /// For each warp, the sites of the instruction that is making accesses piece by piece.
    current_sites: Vec<SiteId>,
    pub pass: Pass,
    /// The undefined bits that a copy has read and is about to write, if there are any.
    carried: Option<(Vec<u8>, undefined::Origin)>,
    reporter: Reporter,
}

impl Monitor {
    /// `None` if the launch is not sanitized.
    pub fn new(grid: &Grid) -> Option<Box<Self>> {
        let (blocks, shared_bytes) = (grid.cluster.count() as usize, grid.shared_span());
        let warps = blocks * grid.thread_positions.len();
        Some(Box::new(Self {
            order: Order::new(grid.sanitizer.as_ref()?.stamps, blocks, grid.block.count() as usize),
            witnesses: Witnesses::default(),
            shared: (0..blocks).map(|_| (Shadow::new(shared_bytes), History::new(shared_bytes as u64))).collect(),
            warps: (0..warps).map(|_| WarpBits::new(grid.code.transfer_rows)).collect(),
            current_sites: vec![SiteId::NONE; warps],
            pass: Pass::Values,
            carried: None,
            reporter: Reporter::default(),
        }))
    }

    /// Forgets all about the cluster before.
    pub fn start(&mut self, index: u64, grid: &Grid) {
        self.order.start(index * grid.cluster.count());
        self.witnesses.clear();
        for (shadow, history) in &mut self.shared {
            grid.shared_ranges.iter().for_each(|range| shadow.undefine(range.clone()));
            shadow.define(0..grid.code.reserved_shared_bytes as usize);
            history.clear();
        }
        self.warps.iter_mut().for_each(|warp| warp.is_tainted = false);
    }
}

impl<'a> Context<'a> {
    /// Calls `act`, if the launch is sanitized.
    #[inline(always)]
    fn monitored<T: Default>(&mut self, act: impl FnOnce(&mut Self, &mut Monitor) -> T) -> T {
        let Some(mut monitor) = self.cluster.monitor.take() else { return T::default() };
        let result = act(self, &mut monitor);
        self.cluster.monitor = Some(monitor);
        result
    }

    #[inline(always)]
    fn sanitizer(&self) -> &'a Sanitizer {
        self.grid.sanitizer.as_ref().expect("only a sanitized launch has a monitor")
    }

    /// The warp's index in its cluster.
    #[inline(always)]
    fn warp_index(&self) -> usize {
        self.rank * self.grid.thread_positions.len() + self.threads.warp
    }

    #[inline(always)]
    fn party(&self, lanes: u32) -> Party {
        Party { rank: self.rank, warp: self.threads.warp, lanes }
    }
}

/// A panic ends the launch anyway, so poison needs no handling of its own.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
