//! The last accesses to each piece of memory, and the check of a new one against them.
//!
//! A cell keeps two writes and two reads: the latest, and of the earlier ones that it does not come after, the one from
//! farthest away. With barriers alone, whatever races with an access that is dropped also races with one that is kept.

use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::{Order, Party};
use super::stamp::{Stamp, Stamps};
use crate::machine::{LANES, Lanes, each_lane};
use crate::memory::Access;
use crate::sanitizer::access::Cells;
use crate::sanitizer::bounds::Owner;
use crate::sanitizer::site::{Scope, Site, SiteId};
use crate::sanitizer::{Plan, lock};

pub const PAGE_BYTES: u32 = 4096;
const LARGEST_CELL: u32 = 16;

/// A stamp for each cell of a page, or none while all are 0.
#[derive(Default)]
struct Column(Vec<Stamp>);

impl Column {
    #[inline(always)]
    fn get(&self, cell: usize) -> Stamp {
        self.0.get(cell).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn set(&mut self, cell: usize, stamp: Stamp, cells: usize) {
        if let Some(slot) = self.0.get_mut(cell) {
            *slot = stamp;
        } else if stamp != 0 {
            self.fill_in(cells)[cell] = stamp;
        }
    }

    #[cold]
    fn fill_in(&mut self, cells: usize) -> &mut [Stamp] {
        self.0.resize(cells, 0);
        &mut self.0
    }
}

/// Its cells are as large as the smallest access so far. The latest access comes first in each pair.
pub struct Page {
    cell_bytes: u32,
    writes: [Column; 2],
    reads: [Column; 2],
}

impl Default for Page {
    fn default() -> Self {
        Self { cell_bytes: LARGEST_CELL, writes: Default::default(), reads: Default::default() }
    }
}

impl Page {
    fn columns(&mut self) -> impl Iterator<Item = &mut Vec<Stamp>> {
        self.writes.iter_mut().chain(&mut self.reads).map(|column| &mut column.0)
    }

    #[cold]
    fn split(&mut self, cell_bytes: u32) {
        let parts = (std::mem::replace(&mut self.cell_bytes, cell_bytes) / cell_bytes) as usize;
        for column in self.columns() {
            *column = column.iter().flat_map(|&stamp| std::iter::repeat_n(stamp, parts)).collect();
        }
    }

    /// Makes the cells small enough for an access with these bits in its offset and its size.
    #[inline(always)]
    fn fit(&mut self, bits: u32) {
        if bits & (self.cell_bytes - 1) != 0 {
            self.split(1 << bits.trailing_zeros());
        }
    }
}

/// Of a buffer, or of a block's shared memory.
pub struct History(Box<[OnceLock<Box<Mutex<Page>>>]>);

impl History {
    pub fn new(bytes: u64) -> Self {
        Self((0..=bytes / u64::from(PAGE_BYTES)).map(|_| OnceLock::new()).collect())
    }

    #[inline]
    pub fn page(&self, index: usize) -> &Mutex<Page> {
        self.0[index].get_or_init(Box::default)
    }

    #[inline]
    pub fn page_mut(&mut self, index: usize) -> &mut Page {
        self.page(index);
        self.0[index].get_mut().expect("it was just made").get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&mut self) {
        for page in self.0.iter_mut().filter_map(OnceLock::get_mut) {
            page.get_mut().unwrap_or_else(PoisonError::into_inner).columns().for_each(Vec::clear);
        }
    }

    /// Forgets the accesses to a range that starts a cell, and whose last cell holds nothing else.
    pub fn forget(&self, range: std::ops::Range<u64>) {
        for start in range.step_by(LARGEST_CELL as usize) {
            let Some(page) = self.0[(start / u64::from(PAGE_BYTES)) as usize].get() else { continue };
            let mut page = lock(page);
            let (first, count) = (start as u32 % PAGE_BYTES / page.cell_bytes, LARGEST_CELL / page.cell_bytes);
            page.columns().for_each(|column| {
                column.iter_mut().skip(first as usize).take(count as usize).for_each(|stamp| *stamp = 0)
            });
        }
    }
}

/// The threads that have seen the value of a cell's latest write, though they do not come after it: they stored that
/// value too, or read it with a strong load. It is by the host's address of the cell.
#[derive(Default)]
pub struct Witnesses(FxHashMap<usize, Witnessed>);

#[derive(Default)]
struct Witnessed {
    write: Stamp,
    /// Stamps of lane 0, and the lanes.
    by: Vec<(Stamp, u32)>,
}

impl Witnesses {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// What an access does to its bytes.
#[derive(Clone, Copy)]
pub enum Effect<'a> {
    Read,
    /// A read that leaves no stamp.
    Peek,
    /// Lane `n` stores the bytes from `n` times the stride on.
    Store {
        bytes: &'a [u8],
        stride: usize,
    },
    Update,
}

pub struct Race {
    pub earlier: Stamp,
    pub later: Stamp,
    /// In the page.
    pub offset: u32,
}

/// The check of one instruction's accesses to one variable or buffer.
pub struct Check<'a> {
    pub plan: &'a Plan,
    pub order: &'a mut Order,
    pub witnesses: &'a mut Witnesses,
    /// The pairs of sites that need no second report.
    pub reported: &'a mut FxHashSet<(SiteId, SiteId, Owner)>,
    pub owner: Owner,
    pub blocks_per_cluster: u64,
    /// The living lanes.
    pub warp: Party,
    pub site: SiteId,
    pub races: Vec<Race>,
}

/// What is needed to tell at a glance that a warp comes after a stamp.
#[derive(Clone, Copy)]
struct Glance {
    stamps: Stamps,
    /// Of lane 0, and the same without the flag.
    own: Stamp,
    synchronous: Stamp,
    /// The stamps from the block's start to its floor, and to the warp's.
    block_start: Stamp,
    block_span: u64,
    warp_span: u64,
    /// The bits in which the stamps of two warps differ, and those of two threads.
    warp_bits: u64,
    thread_bits: u64,
}

impl Glance {
    #[inline(always)]
    fn new(order: &Order, warp: Party, site: SiteId, is_asynchronous: bool) -> Self {
        let (stamps, block, (block_floor, warp_floor)) =
            (order.stamps, order.first_block + warp.rank as u64, order.floors(warp));
        let synchronous = stamps.pack(block, order.now, warp.warp * LANES, site);
        Self {
            stamps,
            own: synchronous | if is_asynchronous { Stamps::ASYNCHRONOUS } else { 0 },
            synchronous,
            block_start: stamps.pack(block, 0, 0, SiteId(0)),
            block_span: stamps.pack(0, block_floor, 0, SiteId(0)),
            warp_span: stamps.pack(0, warp_floor, 0, SiteId(0)),
            warp_bits: stamps.block_bits() | stamps.of_thread((LANES - 1) * LANES),
            thread_bits: stamps.block_bits() | stamps.of_thread(LANES * LANES - 1),
        }
    }

    #[inline(always)]
    fn stamp(self, lane: usize) -> Stamp {
        self.own | self.stamps.of_thread(lane)
    }

    #[inline(always)]
    fn comes_after(self, lane: usize, stamp: Stamp) -> bool {
        let (age, difference) =
            (stamp.wrapping_sub(self.block_start), stamp ^ (self.synchronous | self.stamps.of_thread(lane)));
        (stamp == 0)
            | (age < self.block_span)
            | (difference & self.thread_bits == 0)
            | (difference & self.warp_bits == 0) & (age < self.warp_span)
    }

    /// 2 for another block, 1 for another warp.
    #[inline(always)]
    fn distance(self, stamp: Stamp) -> u32 {
        let difference = (stamp ^ self.own) & !Stamps::ASYNCHRONOUS;
        u32::from(difference & self.stamps.block_bits() != 0) + u32::from(difference & self.warp_bits != 0)
    }

    /// Of a cell's two accesses, the one to keep beside a new one.
    #[inline(always)]
    fn survivor(self, lane: usize, [latest, older]: [Stamp; 2]) -> Stamp {
        let older = if self.comes_after(lane, older) { 0 } else { older };
        let keeps_latest =
            !self.comes_after(lane, latest) & ((older == 0) | (self.distance(latest) >= self.distance(older)));
        if keeps_latest { latest } else { older }
    }
}

/// The lanes of an access that lie in one page, each with its offset there.
pub struct Visit<'a> {
    pub lanes: u32,
    pub offsets: &'a Lanes<u32>,
    pub size: u32,
    /// The page's memory.
    pub cells: Cells,
}

impl<'a> Check<'a> {
    #[inline(always)]
    fn site_of(&self, stamp: Stamp) -> &'a Site {
        self.plan.site(self.order.stamps.site(stamp))
    }

    /// A store is carried out here too, so that the next lane, or another host thread, compares with its value.
    #[inline(always)]
    pub fn visit(&mut self, page: &mut Page, visit: Visit, effect: Effect) {
        page.fit(visit.offsets[visit.lanes.trailing_zeros() as usize % LANES] | visit.size);
        match page.cell_bytes {
            1 => self.visit_cells::<1>(page, visit, effect),
            2 => self.visit_cells::<2>(page, visit, effect),
            4 => self.visit_cells::<4>(page, visit, effect),
            8 => self.visit_cells::<8>(page, visit, effect),
            _ => self.visit_cells::<16>(page, visit, effect),
        }
    }

    #[inline(never)]
    fn visit_cells<const BYTES: usize>(&mut self, page: &mut Page, visit: Visit, effect: Effect) {
        let semantics = self.plan.site(self.site).semantics;
        let glance = Glance::new(self.order, self.warp, self.site, semantics.queue.is_some());
        let (cells, is_strong) = (PAGE_BYTES as usize / BYTES, semantics.scope.is_some());
        let is_simple = !is_strong && !self.order.has_learnt(self.warp);
        for lane in each_lane(visit.lanes) {
            let first = (visit.offsets[lane] % PAGE_BYTES) as usize / BYTES;
            for part in 0..visit.size as usize / BYTES {
                let (cell, offset) = (first + part, (first + part) * BYTES);
                let writes = [page.writes[0].get(cell), page.writes[1].get(cell)];
                let reads = [page.reads[0].get(cell), page.reads[1].get(cell)];
                let (changes, repeats) = match effect {
                    Effect::Read | Effect::Peek => (false, false),
                    Effect::Update => (true, false),
                    Effect::Store { bytes, stride } => {
                        let new = *bytes[lane * stride + part * BYTES..]
                            .first_chunk::<BYTES>()
                            .expect("the store has its bytes");
                        // SAFETY: the access was located, and the cell is part of it.
                        let repeats = unsafe {
                            visit.cells.replace(offset, new) == new
                                && (writes[0] != 0 || visit.cells.is_defined::<BYTES>(offset))
                        };
                        (!repeats, repeats)
                    }
                };
                if !(glance.comes_after(lane, writes[0]) & glance.comes_after(lane, writes[1])) {
                    self.against_writes(glance, lane, writes, (changes, repeats), visit.cells.address(offset), offset);
                }
                if changes && !(glance.comes_after(lane, reads[0]) & glance.comes_after(lane, reads[1])) {
                    for read in reads {
                        if self.conflicts(glance, lane, read) {
                            self.report(read, glance.stamp(lane), offset);
                        }
                    }
                }
                let (columns, kept) = match (effect, changes) {
                    (Effect::Peek, _) => continue,
                    (_, false) if is_simple => (&mut page.reads, glance.survivor(lane, reads)),
                    (_, false) => (&mut page.reads, self.survivor(glance, lane, reads, is_strong)),
                    // An atomic operation that is looked at has seen all before it.
                    (_, true) if semantics.observes => (&mut page.writes, self.weak_one(writes)),
                    (_, true) if is_strong => (&mut page.writes, self.survivor(glance, lane, writes, true)),
                    (_, true) => {
                        page.reads.iter_mut().for_each(|column| column.set(cell, 0, cells));
                        (&mut page.writes, 0)
                    }
                };
                columns[0].set(cell, glance.stamp(lane), cells);
                columns[1].set(cell, kept, cells);
            }
        }
    }

    /// Strong accesses do not race with one another, so none can stand in for a weak one.
    #[inline]
    fn weak_one(&self, stamps: [Stamp; 2]) -> Stamp {
        stamps.into_iter().find(|&stamp| stamp != 0 && self.site_of(stamp).semantics.scope.is_none()).unwrap_or(0)
    }

    #[inline]
    fn survivor(&mut self, glance: Glance, lane: usize, [latest, older]: [Stamp; 2], is_strong: bool) -> Stamp {
        let weak = if is_strong { self.weak_one([latest, older]) } else { 0 };
        if weak != 0 {
            return weak;
        }
        // An access from another block would stay for ever, even long after a barrier of the grid.
        let is_stale = older != 0
            && glance.distance(older) == 2
            && self.order.has_learnt(self.warp)
            && self.comes_after(lane, older);
        glance.survivor(lane, [latest, if is_stale { 0 } else { older }])
    }

    #[inline]
    fn comes_after(&mut self, lane: usize, stamp: Stamp) -> bool {
        let queue = self.site_of(stamp).semantics.queue;
        self.order.comes_after(self.warp, lane, stamp, queue)
    }

    /// Whether both accesses are strong, and each thread is within the other's scope.
    #[inline]
    fn are_morally_strong(&self, glance: Glance, earlier: Stamp) -> bool {
        let scopes = self.site_of(earlier).semantics.scope.zip(self.plan.site(self.site).semantics.scope);
        let blocks = [earlier, glance.own].map(|stamp| glance.stamps.block(stamp));
        scopes.is_some_and(|(theirs, ours)| match theirs.min(ours) {
            Scope::Block => blocks[0] == blocks[1],
            Scope::Cluster => blocks[0] / self.blocks_per_cluster == blocks[1] / self.blocks_per_cluster,
            Scope::Grid => true,
        })
    }

    #[inline]
    fn conflicts(&mut self, glance: Glance, lane: usize, earlier: Stamp) -> bool {
        !glance.comes_after(lane, earlier)
            && !self.are_morally_strong(glance, earlier)
            && !self.comes_after(lane, earlier)
    }

    #[inline(never)]
    fn against_writes(
        &mut self,
        glance: Glance,
        lane: usize,
        writes: [Stamp; 2],
        (changes, repeats): (bool, bool),
        address: usize,
        offset: usize,
    ) {
        let observes =
            !changes && self.plan.site(self.site).semantics.observes && self.are_morally_strong(glance, writes[0]);
        if (repeats || observes) && !self.comes_after(lane, writes[0]) {
            self.witness(glance, lane, writes[0], address);
        }
        for write in writes {
            if !repeats && self.conflicts(glance, lane, write) && !self.has_witness(lane, writes[0], address, changes) {
                self.report(write, glance.stamp(lane), offset);
            }
        }
    }

    fn witness(&mut self, glance: Glance, lane: usize, write: Stamp, address: usize) {
        let witnessed = self.witnesses.0.entry(address).or_default();
        if std::mem::replace(&mut witnessed.write, write) != write {
            witnessed.by.clear();
        }
        let is_known =
            |&(stamp, lanes): &(Stamp, u32)| (stamp ^ glance.own) & glance.warp_bits == 0 && lanes >> lane & 1 != 0;
        if let Some((_, lanes)) = witnessed.by.last_mut().filter(|last| last.0 == glance.own) {
            *lanes |= 1 << lane;
        } else if !witnessed.by.iter().any(is_known) {
            witnessed.by.push((glance.own, 1 << lane));
        }
    }

    /// Whether the lane comes after a witness of the write. One that stored the same value helps only a read, since the
    /// write itself may still land later.
    fn has_witness(&self, lane: usize, write: Stamp, address: usize, changes: bool) -> bool {
        let party = Party { lanes: 1 << lane, ..self.warp };
        let helps = |&(stamp, lanes): &(Stamp, u32)| {
            let site = self.site_of(stamp);
            !(changes && site.access == Access::Store)
                && self.order.lanes_after(party, stamp, site.semantics.queue) & lanes != 0
        };
        // The cell may have been larger then.
        let starts = (0..=LARGEST_CELL.ilog2()).map(|bits| address >> bits << bits);
        !self.witnesses.0.is_empty()
            && starts
                .filter_map(|start| self.witnesses.0.get(&start))
                .any(|witnessed| witnessed.write == write && witnessed.by.iter().any(helps))
    }

    fn report(&mut self, earlier: Stamp, later: Stamp, offset: usize) {
        if self.reported.insert((self.order.stamps.site(earlier), self.site, self.owner)) {
            self.races.push(Race { earlier, later, offset: offset as u32 });
        }
    }
}
