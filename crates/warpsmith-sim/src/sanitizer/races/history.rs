//! The last accesses to each piece of memory.
//!
//! A cell keeps two writes and two reads: the latest, and of the earlier ones that it does not come after, the one from
//! farthest away. With barriers alone, whatever races with an access that is dropped also races with one that is kept.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::glance::Glance;
use super::stamp::Stamp;
use crate::machine::{LANES, Lanes, each_lane, lanes};
use crate::sanitizer::lock;

pub const PAGE_BYTES: u32 = 4096;
pub const LARGEST_CELL: u32 = 16;
const MOST_DEFERRED: usize = 4096;

/// For each cell of a page, its latest stamp and an older one. A column is empty while all its stamps are 0.
#[derive(Default)]
pub struct Columns([Vec<Stamp>; 2]);

impl Columns {
    #[inline(always)]
    pub fn get(&self, cell: usize) -> [Stamp; 2] {
        [self.0[0].get(cell).copied().unwrap_or(0), self.0[1].get(cell).copied().unwrap_or(0)]
    }

    #[inline(always)]
    pub fn set(&mut self, cell: usize, stamps: [Stamp; 2], cells: usize) {
        for (column, stamp) in self.0.iter_mut().zip(stamps) {
            if let Some(slot) = column.get_mut(cell) {
                *slot = stamp;
            } else if stamp != 0 {
                filled_in(column, cells)[cell] = stamp;
            }
        }
    }

    /// A cell for each lane, from this one on.
    #[inline(always)]
    pub fn rows(&self, first: usize) -> [Option<&Lanes<Stamp>>; 2] {
        [0, 1].map(
            #[inline(always)]
            |column| self.0[column].get(first..)?.first_chunk(),
        )
    }

    #[inline(always)]
    pub fn set_row(&mut self, column: usize, first: usize, row: Option<&Lanes<Stamp>>, cells: usize) {
        match (&mut self.0[column], row) {
            (column, None) if column.is_empty() => {}
            (column, None) => column[first..][..LANES].fill(0),
            (column, Some(row)) if column.is_empty() => filled_in(column, cells)[first..][..LANES].copy_from_slice(row),
            (column, Some(row)) => column[first..][..LANES].copy_from_slice(row),
        }
    }
}

#[cold]
fn filled_in(column: &mut Vec<Stamp>, cells: usize) -> &mut [Stamp] {
    column.resize(cells, 0);
    column
}

/// The read of a warp, which is not in the cells yet.
struct Deferred {
    stamp: Stamp,
    lanes: u32,
    size: u32,
    offsets: Lanes<u16>,
}

pub struct Page {
    /// As large as the smallest access so far.
    pub cell_bytes: u32,
    pub writes: Columns,
    pub reads: Columns,
    /// The greatest stamp of a write.
    pub last_write: Stamp,
    /// Tiles in shared memory are mostly read between two barriers with no write, and then these are never needed.
    deferred: Vec<Deferred>,
}

impl Default for Page {
    fn default() -> Self {
        let (writes, reads) = Default::default();
        Self { cell_bytes: LARGEST_CELL, writes, reads, last_write: 0, deferred: Vec::new() }
    }
}

impl Page {
    #[inline(always)]
    pub fn cells(&self) -> usize {
        (PAGE_BYTES >> self.cell_bytes.trailing_zeros()) as usize
    }

    /// The cell at an offset from the start of any page.
    #[inline(always)]
    pub fn cell_at(&self, offset: u32) -> usize {
        ((offset % PAGE_BYTES) >> self.cell_bytes.trailing_zeros()) as usize
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut Vec<Stamp>> {
        self.writes.0.iter_mut().chain(&mut self.reads.0)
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
    pub fn fit(&mut self, bits: u32) {
        if bits & (self.cell_bytes - 1) != 0 {
            self.split(1 << bits.trailing_zeros());
        }
    }

    /// Notes a weak read of memory that only this block can reach.
    #[inline(always)]
    pub fn defer(&mut self, glance: &Glance, readers: u32, offsets: &Lanes<u32>, size: u32) {
        if self.deferred.len() == MOST_DEFERRED
            || self.deferred.last().is_some_and(|last| glance.is_below_floor(last.stamp))
        {
            self.settle(glance);
        }
        self.deferred.push(Deferred {
            stamp: glance.own,
            lanes: readers,
            size,
            offsets: lanes(|lane| offsets[lane] as u16),
        });
    }

    /// Puts the deferred reads into the cells, unless a barrier has made them irrelevant.
    #[inline(always)]
    pub fn settle(&mut self, glance: &Glance) {
        if self.deferred.last().is_some_and(|last| !glance.is_below_floor(last.stamp)) {
            self.record_deferred(glance);
        }
        self.deferred.clear();
    }

    fn record_deferred(&mut self, glance: &Glance) {
        let cells = self.cells();
        for read in &self.deferred {
            let glance = glance.of_earlier(read.stamp);
            for lane in each_lane(read.lanes) {
                for cell in (self.cell_at(read.offsets[lane].into())..).take((read.size / self.cell_bytes) as usize) {
                    self.reads.set(cell, [glance.stamp(lane), glance.survivor(lane, self.reads.get(cell))], cells);
                }
            }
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
            let page = page.get_mut().unwrap_or_else(PoisonError::into_inner);
            page.columns().for_each(Vec::clear);
            page.deferred.clear();
            page.last_write = 0;
        }
    }

    /// Forgets the accesses to a range that starts a cell, and whose last cell holds nothing else.
    pub fn forget(&self, range: Range<u64>) {
        for start in range.step_by(LARGEST_CELL as usize) {
            let Some(page) = self.0[(start / u64::from(PAGE_BYTES)) as usize].get() else { continue };
            let mut page = lock(page);
            let cells = page.cell_at(start as u32)..=page.cell_at(start as u32 + LARGEST_CELL - 1);
            page.columns().filter_map(|column| column.get_mut(cells.clone())).for_each(|stamps| stamps.fill(0));
        }
    }
}
