//! Collects what the monitors find, and puts each distinct bug into words once.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ptx::syntax::Space;

use super::bounds::Owner;
use super::races::Stamp;
use super::site::SiteId;
use super::{Monitor, lock};
use crate::machine::{Context, Grid};
use crate::memory::Access;
use crate::{Actor, Finding, FindingKind, limits};

/// A thread at an instruction.
#[derive(Clone, Copy)]
pub struct Deed {
    pub action: &'static str,
    pub op: u32,
    /// In the order of clusters.
    pub block: u64,
    pub thread: usize,
}

pub struct Report {
    pub kind: FindingKind,
    pub owner: Owner,
    pub offset: Option<u64>,
    pub deeds: [Deed; 2],
}

/// A line of the source by its file, or else an offset in the PTX. The copies of an unrolled loop have one line.
type Line = (Option<u32>, u32);

pub type Reports = FxHashMap<(FindingKind, Owner, [Line; 2]), Report>;

/// What one monitor has reported already.
#[derive(Default)]
pub struct Reporter {
    pub races: FxHashSet<(SiteId, SiteId, Owner)>,
    /// The reads that found undefined bits, and the index of each.
    pub reads: Vec<(SiteId, Owner)>,
    pub read_indices: FxHashMap<(SiteId, Owner), usize>,
    pub last_read: usize,
    /// The reads whose bits have been used, as an origin counts them.
    pub used: FxHashSet<u32>,
}

impl Context<'_> {
    #[cold]
    pub(super) fn report(&self, report: Report) {
        let line = |deed: Deed| {
            let origin = self.grid.code.origins[deed.op as usize];
            origin
                .location
                .filter(|location| location.line != 0)
                .map_or((None, origin.offset), |location| (Some(location.file), location.line))
        };
        let [first, second] = report.deeds.map(line);
        let lines = if report.kind == FindingKind::Race { [first.min(second), first.max(second)] } else { [first; 2] };
        let mut reports = lock(&self.sanitizer().reports);
        let is_full = reports.len() >= limits::FINDINGS;
        match reports.entry((report.kind, report.owner, lines)) {
            // The earliest block's is the same in most runs.
            Entry::Occupied(mut known) if report.deeds[1].block < known.get().deeds[1].block => {
                _ = known.insert(report)
            }
            Entry::Vacant(new) if !is_full => _ = new.insert(report),
            _ => {}
        }
    }

    pub(super) fn deed_of(&self, monitor: &Monitor, stamp: Stamp) -> Deed {
        let stamps = monitor.order.stamps;
        let site = self.grid.code.plan.site(stamps.site(stamp));
        let action = match (site.access, site.semantics.queue.is_some()) {
            (Access::Load, false) => "reads",
            (Access::Load, true) => "reads asynchronously",
            (Access::Store, false) => "writes",
            (Access::Store, true) => "writes asynchronously",
            (Access::Atomic, _) => "updates atomically",
        };
        Deed { action, op: site.op, block: stamps.block(stamp), thread: stamps.thread(stamp) }
    }
}

impl Grid<'_> {
    pub(super) fn name_of(&self, owner: Owner) -> String {
        match owner {
            Owner::Variable(id) => {
                let variable = &self.program.module.variables[id.index()];
                let space = if variable.space == Space::Local { "local" } else { "shared" };
                format!("the {space} variable `{}`", variable.name)
            }
            Owner::Parameters => "the parameters of a call".to_owned(),
            Owner::Reserved => "reserved shared memory".to_owned(),
            Owner::Alloca => "a block from `alloca`".to_owned(),
            Owner::Buffer(address) => self.memory.describe(address),
        }
    }

    fn actor(&self, Deed { action, op, block, thread }: Deed) -> Actor {
        let has_started = |routine: &&crate::machine::Routine| routine.signature.is_some() && routine.entry <= op;
        let routine = self.code.routines.iter().rfind(has_started).unwrap_or(&self.code.routines[0]);
        let (ptx_line, source) = self.lines_of(op);
        let function = self.program.module.functions[routine.function.index()].name.clone();
        Actor {
            action,
            function,
            block: self.block_position(block),
            thread: self.block.position(thread as u64),
            ptx_line,
            source,
        }
    }

    fn finding(&self, report: &Report) -> Finding {
        let offset = report.offset.map(|offset| format!(" at byte {offset}")).unwrap_or_default();
        let [first, second] = report.deeds;
        let is_one_deed = report.kind == FindingKind::Uninitialized && first.op == second.op;
        let actors = report.deeds[is_one_deed.into()..].iter().map(|&deed| self.actor(deed)).collect();
        Finding { kind: report.kind, place: self.name_of(report.owner) + &offset, actors }
    }
}

/// Those of a device, over all its launches.
#[derive(Default)]
pub struct Findings {
    new: Vec<Finding>,
    /// The kind, the kernel, the memory and the lines of each.
    known: FxHashSet<(FindingKind, String, String, [Line; 2])>,
}

impl Findings {
    /// Adds those of a launch that no earlier launch had, races first and then in the order of the code.
    pub fn collect(&mut self, grid: &Grid) {
        let Some(sanitizer) = &grid.sanitizer else { return };
        let mut reports: Vec<_> = lock(&sanitizer.reports).drain().collect();
        reports.sort_by_cached_key(|((kind, owner, _), report)| {
            (*kind, report.deeds.map(|deed| deed.op), grid.name_of(*owner))
        });
        let kernel = &grid.program.module.functions[grid.code.routines[0].function.index()].name;
        for ((kind, owner, lines), report) in reports {
            let key = (kind, kernel.clone(), grid.name_of(owner), lines);
            if self.new.len() < limits::FINDINGS && self.known.insert(key) {
                self.new.push(grid.finding(&report));
            }
        }
    }

    pub fn take(&mut self) -> Vec<Finding> {
        std::mem::take(self).new
    }
}
