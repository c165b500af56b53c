//! The undefined bits of memory, and their way to and from registers.

use std::ops::Range;

use warpsmith_ptx::syntax::Type;

use super::registers::Word;
use super::{COMPUTED, Origin};
use crate::machine::{ALL_LANES, Context, LANES, Step, any_bits, each_lane};
use crate::memory::windows::LOCAL_START;
use crate::memory::{Access, Address, LOCAL_CHUNK, interleave};
use crate::sanitizer::Monitor;
use crate::sanitizer::batch::{Batch, Zone};
use crate::sanitizer::site::SiteId;

/// Of shared or local memory.
pub struct Shadow {
    /// A bit for each bit that is defined.
    defined: Vec<u8>,
    /// One for each word, from the first store of undefined bits on.
    origins: Vec<Origin>,
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self { defined: vec![0; bytes], origins: Vec::new() }
    }

    #[inline]
    pub fn grown(&mut self, bytes: usize) -> &mut Self {
        if bytes > self.defined.len() {
            self.defined.resize(bytes, 0);
        }
        self
    }

    #[inline]
    pub fn bits(&mut self) -> *mut u8 {
        self.defined.as_mut_ptr()
    }

    #[inline]
    pub fn undefine(&mut self, range: Range<usize>) {
        let words = range.start / 4..range.end.div_ceil(4).min(self.origins.len());
        self.origins.get_mut(words).into_iter().for_each(|origins| origins.fill(0));
        self.defined[range].fill(0);
    }

    pub fn define(&mut self, range: Range<usize>) {
        self.defined[range].fill(0xff);
    }

    fn set_origin(&mut self, offset: usize, origin: Origin) {
        self.origins.resize(self.defined.len().div_ceil(4), 0);
        self.origins[offset / 4] = origin;
    }
}

/// The undefined bits of part of a lane's access.
pub struct Element<'a> {
    offset: usize,
    bits: &'a [u8],
    origin: Origin,
    /// Whether a defined bit comes first in each unit that they are stored in.
    follows_a_field: bool,
}

impl<'a> Element<'a> {
    /// A whole access, or whole units of a copy.
    pub fn whole(bits: &'a [u8], origin: Origin) -> Self {
        Self { offset: 0, bits, origin, follows_a_field: bits.iter().step_by(16).all(|first| first & 1 == 0) }
    }

    /// A struct is copied in units of its alignment, and its padding is smaller than that.
    fn is_padding(&self) -> bool {
        self.follows_a_field && self.origin & COMPUTED == 0
    }
}

impl Batch {
    /// The bits that say which of a lane's are defined, or nothing if all are.
    #[inline(always)]
    fn defined_bits(&self, lane: usize) -> *mut [u8] {
        let (start, size) = match self.cells.defined.is_null() {
            true => (std::ptr::dangling_mut(), 0),
            false => (self.cells.defined.wrapping_add(self.offsets[lane] as usize), self.size as usize),
        };
        std::ptr::slice_from_raw_parts_mut(start, size)
    }

    fn with_defined_bits<T>(&self, lane: usize, act: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: the lane was located, and a shadow is as large as its memory. Another host thread uses the same bits
        // only if the kernel races, and then any value will do.
        act(unsafe { &mut *self.defined_bits(lane) })
    }

    /// `T` is an integer that divides the size of the access.
    #[inline(always)]
    fn are_all_defined<T: Copy + Into<u64>>(&self) -> bool {
        let (bits, ones) = (self.cells.defined, u64::MAX >> (64 - 8 * size_of::<T>()));
        // SAFETY: every lane has a valid offset, and a shadow is as large as its memory.
        let is_undefined =
            |offset: u32| unsafe { bits.offset(offset as i32 as isize).cast::<T>().read_unaligned().into() != ones };
        let (mut undefined, mut part) = (0, 0);
        while part < self.size {
            undefined |= match (self.is_uniform, self.is_dense) {
                (true, _) => is_undefined(self.offsets[0] + part).into(),
                (_, true) => any_bits(|lane| {
                    is_undefined(self.offsets[0] + part * LANES as u32 + (lane * size_of::<T>()) as u32).into()
                }),
                _ => any_bits(|lane| is_undefined(self.offsets[lane] + part).into()),
            };
            part += size_of::<T>() as u32;
        }
        undefined == 0
    }

    #[inline(always)]
    pub fn is_defined(&self) -> bool {
        match self.size {
            _ if self.cells.defined.is_null() => true,
            1 => self.are_all_defined::<u8>(),
            2 => self.are_all_defined::<u16>(),
            4 => self.are_all_defined::<u32>(),
            _ => self.are_all_defined::<u64>(),
        }
    }

    pub fn is_wholly_undefined(&self, lane: usize) -> bool {
        self.with_defined_bits(lane, |bits| !bits.is_empty() && bits.iter().all(|&bits| bits == 0))
    }

    #[inline(always)]
    fn define_each<const BYTES: usize>(&self) {
        // SAFETY: as in `with_defined_bits`.
        each_lane(self.lanes)
            .for_each(|lane| unsafe { self.defined_bits(lane).cast::<[u8; BYTES]>().write([0xff; BYTES]) });
    }

    #[inline(always)]
    pub fn define(&self) {
        match self.size {
            _ if self.cells.defined.is_null() => {}
            // SAFETY: as in `with_defined_bits`.
            size if self.is_dense => unsafe {
                self.defined_bits(0).cast::<u8>().write_bytes(0xff, LANES * size as usize)
            },
            4 => self.define_each::<4>(),
            8 => self.define_each::<8>(),
            16 => self.define_each::<16>(),
            _ => each_lane(self.lanes).for_each(|lane| self.with_defined_bits(lane, |bits| bits.fill(0xff))),
        }
    }

    pub fn read_undefined(&self, lane: usize, undefined: &mut [u8]) {
        undefined.fill(0);
        self.with_defined_bits(lane, |defined| undefined.iter_mut().zip(defined).for_each(|(to, from)| *to = !*from));
    }
}

impl Context<'_> {
    fn shadow_of<'m>(&self, monitor: &'m mut Monitor, zone: Zone) -> Option<&'m mut Shadow> {
        match zone {
            Zone::Shared(rank) => Some(&mut monitor.shared[rank].0),
            Zone::Local => Some(&mut monitor.warps[self.warp_index()].local),
            Zone::Global(_) | Zone::Fixed => None,
        }
    }

    /// For a range of local addresses that starts a chunk.
    pub(in crate::sanitizer) fn undefine_local(&self, monitor: &mut Monitor, lanes: u32, range: Range<u32>) {
        let shadow = monitor.warps[self.warp_index()].local.grown(self.threads.local_memory().1 as usize * LANES);
        let (start, end) = (range.start - LOCAL_START, (range.end - LOCAL_START).next_multiple_of(LOCAL_CHUNK));
        if lanes | !self.threads.alive == ALL_LANES {
            return shadow.undefine(start as usize * LANES..end as usize * LANES);
        }
        for chunk in (start..end).step_by(LOCAL_CHUNK as usize) {
            for start in each_lane(lanes).map(|lane| interleave(chunk, lane) as usize) {
                shadow.undefine(start..start + LOCAL_CHUNK as usize);
            }
        }
    }

    /// Where the undefined bits at this offset of a lane's access came from.
    fn origin_at(&self, monitor: &mut Monitor, batch: &Batch, site: SiteId, lane: usize, offset: usize) -> Origin {
        let word = (batch.offsets[lane] as usize + offset) / 4;
        let stored = self.shadow_of(monitor, batch.zone).and_then(|shadow| shadow.origins.get(word).copied());
        stored.filter(|&origin| origin != 0).unwrap_or_else(|| self.new_origin(monitor, site, batch.owner, lane))
    }

    /// `None` if all that the lane reads is defined.
    pub(in crate::sanitizer) fn origin_in(
        &self,
        monitor: &mut Monitor,
        batch: &Batch,
        site: SiteId,
        lane: usize,
    ) -> Option<Origin> {
        let offset = batch.with_defined_bits(lane, |bits| bits.iter().position(|&bits| bits != 0xff))?;
        Some(self.origin_at(monitor, batch, site, lane, offset))
    }

    /// Gives the targets of a load, which take one element each, the undefined bits of what it reads.
    #[inline(always)]
    pub(in crate::sanitizer) fn load_undefined(
        &mut self,
        monitor: &mut Monitor,
        batch: &Batch,
        site: SiteId,
        targets: &[Vec<Word>],
        element: Type,
    ) {
        let is_defined = batch.is_defined();
        let is_tainted = &mut monitor.warps[self.warp_index()].is_tainted;
        *is_tainted |= !is_defined;
        if *is_tainted {
            let active = std::mem::replace(&mut self.active, batch.lanes);
            if is_defined {
                targets.iter().for_each(|words| self.define(words));
            } else {
                self.load_some_undefined(monitor, batch, site, targets, element);
            }
            self.active = active;
        }
    }

    #[inline(never)]
    fn load_some_undefined(
        &self,
        monitor: &mut Monitor,
        batch: &Batch,
        site: SiteId,
        targets: &[Vec<Word>],
        element: Type,
    ) {
        let (size, unused) = (element.bytes() as usize, 128 - element.bits());
        for (words, offset) in targets.iter().zip((0..).step_by(size)) {
            let (mut undefined, mut origins) = ([0; LANES], [0; LANES]);
            for lane in each_lane(batch.lanes) {
                let append = |value: u128, bits: &u8| value << 8 | u128::from(!bits);
                let bits = batch.with_defined_bits(lane, |bits| bits[offset..][..size].iter().rev().fold(0, append));
                if bits != 0 {
                    origins[lane] =
                        self.origin_at(monitor, batch, site, lane, offset + bits.trailing_zeros() as usize / 8);
                    undefined[lane] =
                        if element.is_signed() { ((bits << unused) as i128 >> unused) as u128 } else { bits };
                }
            }
            for (word, shift) in words.iter().zip((0..).step_by(32)) {
                self.set_undefined(*word, &undefined.map(|bits| (bits >> shift) as u32), &origins);
            }
        }
    }

    /// Follows a store of registers, which are elements of `size` bytes, into memory that it has just defined.
    #[inline(always)]
    pub(in crate::sanitizer) fn store_registers(
        &self,
        monitor: &mut Monitor,
        batch: &Batch,
        site: SiteId,
        sources: &[Vec<Word>],
        size: usize,
    ) {
        if !monitor.warps[self.warp_index()].is_tainted {
            return;
        }
        for (words, offset) in sources.iter().zip((0..).step_by(size)) {
            for lane in each_lane(self.undefined_lanes(words) & batch.lanes) {
                let mut bits = [[0; 4]; 4];
                bits.iter_mut()
                    .zip(words)
                    .for_each(|(bits, word)| *bits = self.undefined_bits(*word, lane).to_le_bytes());
                let follows_a_field = sources[0].first().is_none_or(|&first| self.undefined_bits(first, lane) & 1 == 0);
                let element = Element {
                    offset,
                    bits: &bits.as_flattened()[..size],
                    origin: self.origin_of(words, lane),
                    follows_a_field,
                };
                self.store_undefined(monitor, batch, site, lane, element);
            }
        }
    }

    /// Global memory is a kernel's result, so undefined bits must not get there, unless they are padding.
    #[inline(never)]
    pub(in crate::sanitizer) fn store_undefined(
        &self,
        monitor: &mut Monitor,
        batch: &Batch,
        site: SiteId,
        lane: usize,
        element: Element,
    ) {
        let start = batch.offsets[lane] as usize + element.offset;
        let undefined = || element.bits.iter().enumerate().filter(|(_, bits)| **bits != 0);
        match self.shadow_of(monitor, batch.zone) {
            Some(shadow) => undefined().for_each(|(index, _)| shadow.set_origin(start + index, element.origin)),
            None if undefined().next().is_none() || element.is_padding() => {}
            None => {
                let op = self.grid.code.plan.site(site).op;
                return self.report_use(monitor, element.origin, "stores the value in global memory", op, lane);
            }
        }
        batch.with_defined_bits(lane, |defined| {
            defined.iter_mut().skip(element.offset).zip(element.bits).for_each(|(to, from)| *to = !from)
        });
    }

    /// Follows a word of a call's parameters between local memory and a transfer row.
    pub fn pass_variable(&mut self, address: Address, row: usize, outward: bool) -> Step {
        self.check_access(address, 4, Access::Load, |cx, monitor, batch| {
            let warp = cx.warp_index();
            let site = monitor.current_sites[warp];
            if outward {
                let is_defined = batch.is_defined();
                for lane in each_lane(batch.lanes) {
                    let mut bits = [0; 4];
                    if let Some(origin) = (!is_defined).then(|| cx.origin_in(monitor, batch, site, lane)).flatten() {
                        batch.read_undefined(lane, &mut bits);
                        monitor.warps[warp].transfer[row][1][lane] = origin;
                    }
                    monitor.warps[warp].transfer[row][0][lane] = u32::from_le_bytes(bits);
                }
            } else {
                batch.define();
                let [bits, origins] = monitor.warps[warp].transfer[row];
                for lane in each_lane(batch.lanes).filter(|&lane| bits[lane] != 0) {
                    let element = bits[lane].to_le_bytes();
                    cx.store_undefined(monitor, batch, site, lane, Element::whole(&element, origins[lane]));
                }
            }
        })
    }
}
