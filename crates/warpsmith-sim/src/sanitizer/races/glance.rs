//! The common cases of happens-before, in a few operations on stamps that vectorize.

use super::order::{Order, Party};
use super::stamp::{Stamp, Stamps};
use crate::machine::LANES;
use crate::sanitizer::site::SiteId;

/// What a warp knows through program order and through the barriers of its block and of itself.
#[derive(Clone, Copy)]
pub struct Glance {
    pub stamps: Stamps,
    /// The stamp of lane 0.
    pub own: Stamp,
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
    pub fn new(order: &Order, warp: Party, site: SiteId, is_asynchronous: bool) -> Self {
        let (stamps, block, (block_floor, warp_floor)) =
            (order.stamps, order.first_block + warp.rank as u64, order.floors(warp));
        let flag = if is_asynchronous { Stamps::ASYNCHRONOUS } else { 0 };
        Self {
            stamps,
            own: stamps.pack(block, order.now, warp.warp * LANES, site) | flag,
            block_start: stamps.pack(block, 0, 0, SiteId(0)),
            block_span: stamps.pack(0, block_floor, 0, SiteId(0)),
            warp_span: stamps.pack(0, warp_floor, 0, SiteId(0)),
            warp_bits: stamps.block_bits() | stamps.of_thread((LANES - 1) * LANES),
            thread_bits: stamps.block_bits() | stamps.of_thread(LANES * LANES - 1),
        }
    }

    /// That of an earlier access in the block, since its last barrier.
    pub fn of_earlier(self, own: Stamp) -> Self {
        Self { own, warp_span: 0, ..self }
    }

    #[inline(always)]
    pub fn stamp(&self, lane: usize) -> Stamp {
        self.own | self.stamps.of_thread(lane)
    }

    /// Whether the whole block comes after the stamp.
    #[inline(always)]
    pub fn is_below_floor(&self, stamp: Stamp) -> bool {
        stamp.wrapping_sub(self.block_start) < self.block_span
    }

    #[inline(always)]
    pub fn is_own_warp(&self, stamp: Stamp) -> bool {
        (stamp ^ self.own) & self.warp_bits == 0
    }

    #[inline(always)]
    pub fn comes_after(&self, lane: usize, stamp: Stamp) -> bool {
        let difference = stamp ^ (self.stamp(lane) & !Stamps::ASYNCHRONOUS);
        let is_below_warp_floor =
            (difference & self.warp_bits == 0) & (stamp.wrapping_sub(self.block_start) < self.warp_span);
        (stamp == 0) | self.is_below_floor(stamp) | (difference & self.thread_bits == 0) | is_below_warp_floor
    }

    /// For one lane at a time. An older stamp is never there without a latest, and is mostly missing.
    #[inline(always)]
    pub fn comes_after_both(&self, lane: usize, [latest, older]: [Stamp; 2]) -> bool {
        latest == 0 || self.comes_after(lane, latest) && (older == 0 || self.comes_after(lane, older))
    }

    /// 2 for another block, 1 for another warp.
    #[inline(always)]
    pub fn distance(&self, stamp: Stamp) -> u32 {
        let difference = (stamp ^ self.own) & !Stamps::ASYNCHRONOUS;
        u32::from(difference & self.stamps.block_bits() != 0) + u32::from(difference & self.warp_bits != 0)
    }

    /// Of a cell's two accesses, the one to keep beside a new one.
    #[inline(always)]
    pub fn survivor(&self, lane: usize, [latest, older]: [Stamp; 2]) -> Stamp {
        let older = if self.comes_after(lane, older) { 0 } else { older };
        let is_farther = (older == 0) | (self.distance(latest) >= self.distance(older));
        if !self.comes_after(lane, latest) & is_farther { latest } else { older }
    }
}
