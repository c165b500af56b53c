//! Holds a warp's access against the history of its bytes, and adds it there.

use rustc_hash::{FxHashMap, FxHashSet};

use super::glance::Glance;
use super::history::{LARGEST_CELL, Page};
use super::order::{Order, Party};
use super::stamp::Stamp;
use crate::machine::{LANES, Lanes, any_bits, each_lane, has_lane, lanes};
use crate::memory::Access;
use crate::sanitizer::Plan;
use crate::sanitizer::batch::Cells;
use crate::sanitizer::bounds::Owner;
use crate::sanitizer::site::{Scope, Semantics, Site, SiteId};

/// The threads that have seen the value of a cell's latest write, though they do not come after it: they stored that
/// value too, or read it with a strong load. It is by the host's address of the cell.
pub type Witnesses = FxHashMap<usize, Witnessed>;

#[derive(Default)]
pub struct Witnessed {
    write: Stamp,
    /// Stamps of lane 0, and the lanes.
    by: Vec<(Stamp, u32)>,
}

/// What an access does to its bytes.
#[derive(Clone, Copy)]
pub enum Effect<'a> {
    Read,
    /// A read that leaves no stamp.
    Peek,
    /// Each lane stores its part of these bytes, or all of them if it is alone.
    Store {
        bytes: &'a [u8],
        stride: usize,
    },
    Update,
}

/// What it does to one cell.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Touch {
    Reads,
    /// It stores what is there already, and so conflicts only with what a read would.
    Repeats,
    Changes,
}

/// The lanes of an access that lie in one page.
pub struct Visit<'a> {
    pub lanes: u32,
    /// From the start of some page.
    pub offsets: &'a Lanes<u32>,
    pub size: u32,
    /// Whether the lanes are all 32, side by side.
    pub is_dense: bool,
    /// The page's memory.
    pub cells: Cells,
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
    /// Whether no other block can reach the memory.
    pub is_private: bool,
    /// The living lanes.
    pub warp: Party,
    pub site: SiteId,
    pub semantics: Semantics,
    pub glance: Glance,
    /// The last stamp of lane 0 that the warp was found to come after, with the lanes for which that holds.
    pub settled: (Stamp, u32),
    pub races: Vec<Race>,
}

impl<'a> Check<'a> {
    /// A store is carried out here too, so that the next lane, or another host thread, compares with its value.
    #[inline(always)]
    pub fn visit(&mut self, page: &mut Page, visit: &Visit, effect: Effect) {
        let glance = self.glance;
        page.fit(visit.offsets[visit.lanes.trailing_zeros() as usize % LANES] | visit.size);
        let is_plain = self.semantics.scope.is_none() && self.semantics.queue.is_none();
        match effect {
            Effect::Read if is_plain && self.is_private => {
                if page.last_write != 0
                    && !glance.is_below_floor(page.last_write)
                    && !self.comes_after_writes(page, visit)
                {
                    self.visit_each(page, visit, Effect::Peek);
                }
                return page.defer(&glance, visit.lanes, visit.offsets, visit.size);
            }
            Effect::Read | Effect::Peek => {}
            Effect::Store { .. } | Effect::Update => {
                page.settle(&glance);
                page.last_write = page.last_write.max(glance.own);
            }
        }
        if !(is_plain && self.visit_row(page, visit, effect)) {
            self.visit_each(page, visit, effect);
        }
    }

    #[inline(always)]
    fn comes_after_row(&self, rows: [Option<&Lanes<Stamp>>; 2]) -> bool {
        let glance = self.glance;
        let mut is_unordered = 0;
        for row in rows.into_iter().flatten() {
            is_unordered |= any_bits(
                #[inline(always)]
                |lane| u32::from(!glance.comes_after(lane, row[lane])),
            );
        }
        is_unordered == 0
    }

    /// Whether each lane has a cell of its own, and plainly comes after the writes there.
    #[inline(always)]
    fn comes_after_writes(&self, page: &Page, visit: &Visit) -> bool {
        visit.is_dense
            && visit.size == page.cell_bytes
            && self.comes_after_row(page.writes.rows(page.cell_at(visit.offsets[0])))
    }

    /// A shortcut for a plain access of adjacent cells that meets nothing unusual. Returns whether it applied.
    #[inline(always)]
    fn visit_row(&mut self, page: &mut Page, visit: &Visit, effect: Effect) -> bool {
        if !self.comes_after_writes(page, visit) {
            return false;
        }
        let (glance, first, cells) = (self.glance, page.cell_at(visit.offsets[0]), page.cells());
        let (own, reads) = (
            lanes(
                #[inline(always)]
                |lane| glance.stamp(lane),
            ),
            page.reads.rows(first),
        );
        match effect {
            Effect::Read if self.comes_after_row(reads) => page.reads.set_row(1, first, None, cells),
            Effect::Read if !self.order.has_learnt(self.warp) => {
                let [latest, older] = reads.map(|row| row.unwrap_or(&[0; LANES]));
                let kept = lanes(
                    #[inline(always)]
                    |lane| glance.survivor(lane, [latest[lane], older[lane]]),
                );
                page.reads.set_row(1, first, Some(&kept), cells);
            }
            Effect::Store { bytes, .. } if self.comes_after_row(reads) => {
                let size = visit.size as usize;
                // SAFETY: the lanes were located, and lie side by side.
                if !unsafe { visit.cells.change_each(first * size, &bytes[..LANES * size]) } {
                    return false;
                }
                (0..2).for_each(|column| page.reads.set_row(column, first, None, cells));
                page.writes.set_row(0, first, Some(&own), cells);
                page.writes.set_row(1, first, None, cells);
                return true;
            }
            _ => return false,
        }
        page.reads.set_row(0, first, Some(&own), cells);
        true
    }

    #[inline(never)]
    fn visit_each(&mut self, page: &mut Page, visit: &Visit, effect: Effect) {
        let Effect::Store { bytes, stride } = effect else {
            return match effect {
                Effect::Update => {
                    self.each_cell(page, visit, |check, page, lane, _, cell| check.change(page, visit, lane, cell))
                }
                Effect::Read => self.each_cell(page, visit, |check, page, lane, _, cell| {
                    check.keep(page, visit, lane, cell, Touch::Reads)
                }),
                _ => self.each_cell(page, visit, |check, page, lane, _, cell| {
                    check.follow_writes(page, visit, lane, cell, Touch::Reads)
                }),
            };
        };
        match page.cell_bytes {
            1 => self.store_each::<1>(page, visit, bytes, stride),
            2 => self.store_each::<2>(page, visit, bytes, stride),
            4 => self.store_each::<4>(page, visit, bytes, stride),
            8 => self.store_each::<8>(page, visit, bytes, stride),
            _ => self.store_each::<16>(page, visit, bytes, stride),
        }
    }

    /// Calls `act` with each lane, the index of each of its cells among them, and that cell.
    #[inline(always)]
    fn each_cell(
        &mut self,
        page: &mut Page,
        visit: &Visit,
        mut act: impl FnMut(&mut Self, &mut Page, usize, usize, usize),
    ) {
        let parts = (visit.size >> page.cell_bytes.trailing_zeros()) as usize;
        for lane in each_lane(visit.lanes) {
            let first = page.cell_at(visit.offsets[lane]);
            for part in 0..parts {
                act(self, page, lane, part, first + part);
            }
        }
    }

    fn store_each<const BYTES: usize>(&mut self, page: &mut Page, visit: &Visit, bytes: &[u8], stride: usize) {
        self.each_cell(page, visit, |check, page, lane, part, cell| {
            let new = *bytes[lane * stride + part * BYTES..].first_chunk::<BYTES>().expect("the store has its bytes");
            // SAFETY: the access was located, and the cell is part of it.
            let repeats = unsafe {
                visit.cells.replace(cell * BYTES, new) == new
                    && (page.writes.get(cell)[0] != 0 || visit.cells.is_defined::<BYTES>(cell * BYTES))
            };
            if repeats {
                check.keep(page, visit, lane, cell, Touch::Repeats)
            } else {
                check.change(page, visit, lane, cell)
            }
        });
    }

    /// An access that leaves the cell's value as it is.
    #[inline(always)]
    fn keep(&mut self, page: &mut Page, visit: &Visit, lane: usize, cell: usize, touch: Touch) {
        self.follow_writes(page, visit, lane, cell, touch);
        let kept = self.survivor(lane, page.reads.get(cell));
        page.reads.set(cell, [self.glance.stamp(lane), kept], page.cells());
    }

    #[inline(always)]
    fn change(&mut self, page: &mut Page, visit: &Visit, lane: usize, cell: usize) {
        self.follow_writes(page, visit, lane, cell, Touch::Changes);
        let (reads, cells) = (page.reads.get(cell), page.cells());
        if !self.knows(lane, reads) {
            self.against_reads(lane, reads, cell as u32 * page.cell_bytes);
        }
        let kept = match self.semantics {
            // An atomic operation whose result is looked at has seen all before it.
            Semantics { observes: true, .. } => self.weak_one(page.writes.get(cell)),
            Semantics { scope: Some(_), .. } => self.survivor(lane, page.writes.get(cell)),
            _ => {
                page.reads.set(cell, [0; 2], cells);
                0
            }
        };
        page.writes.set(cell, [self.glance.stamp(lane), kept], cells);
    }

    #[inline(always)]
    fn follow_writes(&mut self, page: &Page, visit: &Visit, lane: usize, cell: usize, touch: Touch) {
        let (writes, offset) = (page.writes.get(cell), cell as u32 * page.cell_bytes);
        if !self.knows(lane, writes) {
            self.against_writes(lane, writes, touch, visit.cells.address(offset as usize), offset);
        }
    }

    /// Whether the lane comes after both stamps, as far as that is quick to tell.
    #[inline(always)]
    fn knows(&self, lane: usize, stamps: [Stamp; 2]) -> bool {
        let (key, their_lane) = self.glance.stamps.split_lane(stamps[0]);
        self.glance.comes_after_both(lane, stamps)
            || stamps[1] == 0 && key == self.settled.0 && their_lane & self.settled.1 != 0
    }

    #[inline(always)]
    fn site_of(&self, stamp: Stamp) -> &'a Site {
        self.plan.site(self.glance.stamps.site(stamp))
    }

    /// Strong accesses do not race with one another, so none can stand in for a weak one that still matters.
    #[inline]
    fn weak_one(&self, stamps: [Stamp; 2]) -> Stamp {
        let matters = |stamp: Stamp| stamp != 0 && !(self.is_private && self.glance.is_below_floor(stamp));
        stamps.into_iter().find(|&stamp| matters(stamp) && self.site_of(stamp).semantics.scope.is_none()).unwrap_or(0)
    }

    #[inline(always)]
    fn survivor(&mut self, lane: usize, [latest, older]: [Stamp; 2]) -> Stamp {
        let weak = if self.semantics.scope.is_some() { self.weak_one([latest, older]) } else { 0 };
        if weak != 0 || latest == 0 {
            return weak;
        }
        // An access from another block would stay for ever, even long after a barrier of the grid.
        let is_stale = older != 0
            && self.glance.distance(older) == 2
            && self.order.has_learnt(self.warp)
            && self.comes_after(lane, older);
        self.glance.survivor(lane, [latest, if is_stale { 0 } else { older }])
    }

    fn comes_after(&mut self, lane: usize, stamp: Stamp) -> bool {
        let (queue, (key, their_lane)) = (self.site_of(stamp).semantics.queue, self.glance.stamps.split_lane(stamp));
        self.settled = (key, self.order.settled_lanes(self.warp, stamp, queue));
        self.settled.1 & their_lane != 0
            || self.order.lanes_after(Party { lanes: 1 << lane, ..self.warp }, stamp, queue) & their_lane != 0
    }

    /// Whether both accesses are strong, and each thread is within the other's scope.
    #[inline]
    fn are_morally_strong(&self, earlier: Stamp) -> bool {
        let scopes = self.semantics.scope.zip(self.site_of(earlier).semantics.scope);
        let block = self.glance.stamps.block(earlier);
        scopes.is_some_and(|(ours, theirs)| match ours.min(theirs) {
            Scope::Block => block == self.glance.stamps.block(self.glance.own),
            Scope::Cluster => self.order.blocks().contains(&block),
            Scope::Grid => true,
        })
    }

    fn is_guess_and_swap(&self, earlier: Stamp) -> bool {
        let (ours, theirs) = (self.plan.site(self.site), self.site_of(earlier));
        [(ours, theirs), (theirs, ours)]
            .iter()
            .any(|(guess, swap)| guess.access == Access::Load && swap.semantics.takes_guesses)
    }

    #[inline]
    fn conflicts(&mut self, lane: usize, earlier: Stamp) -> bool {
        !self.glance.comes_after(lane, earlier)
            && !self.are_morally_strong(earlier)
            && !self.is_guess_and_swap(earlier)
            && !self.comes_after(lane, earlier)
    }

    #[inline(never)]
    fn against_reads(&mut self, lane: usize, reads: [Stamp; 2], offset: u32) {
        for read in reads {
            if self.conflicts(lane, read) {
                self.report(read, lane, offset);
            }
        }
    }

    #[inline(never)]
    fn against_writes(&mut self, lane: usize, writes: [Stamp; 2], touch: Touch, address: usize, offset: u32) {
        let observes = touch == Touch::Reads && self.semantics.observes && self.are_morally_strong(writes[0]);
        if touch == Touch::Repeats || observes {
            self.witness(lane, writes[0], address);
        }
        for write in writes {
            if touch != Touch::Repeats
                && self.conflicts(lane, write)
                && !self.has_witness(lane, writes[0], address, touch)
            {
                self.report(write, lane, offset);
            }
        }
    }

    fn witness(&mut self, lane: usize, write: Stamp, address: usize) {
        let (witnessed, glance) = (self.witnesses.entry(address).or_default(), &self.glance);
        if std::mem::replace(&mut witnessed.write, write) != write {
            witnessed.by.clear();
        }
        if let Some((_, lanes)) = witnessed.by.last_mut().filter(|last| last.0 == glance.own) {
            *lanes |= 1 << lane;
        } else if !witnessed.by.iter().any(|&(stamp, lanes)| glance.is_own_warp(stamp) && has_lane(lanes, lane)) {
            witnessed.by.push((glance.own, 1 << lane));
        }
    }

    /// Whether the lane comes after a witness of the write. One that stored the same value helps only a read, since the
    /// write itself may still land later.
    fn has_witness(&self, lane: usize, write: Stamp, address: usize, touch: Touch) -> bool {
        let party = Party { lanes: 1 << lane, ..self.warp };
        let helps = |&(stamp, lanes): &(Stamp, u32)| {
            let site = self.site_of(stamp);
            (touch == Touch::Reads || site.access == Access::Load)
                && self.order.lanes_after(party, stamp, site.semantics.queue) & lanes != 0
        };
        // The cell may have been larger then.
        let starts = (0..=LARGEST_CELL.ilog2()).map(|bits| address >> bits << bits);
        starts
            .filter_map(|start| self.witnesses.get(&start))
            .any(|witnessed| witnessed.write == write && witnessed.by.iter().rev().any(helps))
    }

    fn report(&mut self, earlier: Stamp, lane: usize, offset: u32) {
        if self.reported.insert((self.glance.stamps.site(earlier), self.site, self.owner)) {
            self.races.push(Race { earlier, later: self.glance.stamp(lane), offset });
        }
    }
}
