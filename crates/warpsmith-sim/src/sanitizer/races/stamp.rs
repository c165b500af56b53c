//! Who made an access, when and where, in 64 bits.

use crate::machine::LANES;
use crate::sanitizer::site::SiteId;

/// From the top: whether the access is asynchronous, the block, the time, the warp, the lane and the site. Time starts
/// at 1, so 0 stands for no access.
pub type Stamp = u64;

const THREAD_BITS: u32 = 10;
const LEAST_TIME_BITS: u32 = 12;

/// The layout of a launch's stamps, in which the time gets the bits that blocks and sites leave.
#[derive(Clone, Copy)]
pub struct Stamps {
    lane_shift: u32,
    block_shift: u32,
}

impl Stamps {
    pub const ASYNCHRONOUS: Stamp = 1 << 63;

    pub fn new(blocks: u64, sites: usize) -> Option<Self> {
        let bits = |count: u64| u64::BITS - count.leading_zeros();
        let lane_shift = bits(sites as u64);
        let time_bits = 63u32.checked_sub(bits(blocks) + THREAD_BITS + lane_shift)?.min(31);
        (time_bits >= LEAST_TIME_BITS).then_some(Self { lane_shift, block_shift: lane_shift + THREAD_BITS + time_bits })
    }

    #[inline(always)]
    fn time_shift(self) -> u32 {
        self.lane_shift + THREAD_BITS
    }

    #[inline(always)]
    pub fn last_time(self) -> u32 {
        (1 << (self.block_shift - self.time_shift())) - 1
    }

    #[inline(always)]
    pub fn pack(self, block: u64, time: u32, thread: usize, site: SiteId) -> Stamp {
        block << self.block_shift
            | u64::from(time) << self.time_shift()
            | (thread as u64) << self.lane_shift
            | u64::from(site.0)
    }

    /// The bits that hold a thread's index in its block.
    #[inline(always)]
    pub fn of_thread(self, thread: usize) -> Stamp {
        (thread as u64) << self.lane_shift
    }

    /// The bits in which the stamps of two blocks differ, and the flag.
    #[inline(always)]
    pub fn block_bits(self) -> Stamp {
        u64::MAX << self.block_shift
    }

    #[inline]
    pub fn block(self, stamp: Stamp) -> u64 {
        (stamp & !Self::ASYNCHRONOUS) >> self.block_shift
    }

    #[inline]
    pub fn time(self, stamp: Stamp) -> u32 {
        (stamp >> self.time_shift()) as u32 & self.last_time()
    }

    #[inline]
    pub fn thread(self, stamp: Stamp) -> usize {
        (stamp >> self.lane_shift) as usize % (1 << THREAD_BITS)
    }

    #[inline]
    pub fn site(self, stamp: Stamp) -> SiteId {
        SiteId(stamp as u32 & ((1 << self.lane_shift) - 1))
    }

    /// The stamp of lane 0 in the same instruction, and a mask of this one's lane.
    #[inline]
    pub fn split_lane(self, stamp: Stamp) -> (Stamp, u32) {
        (stamp & !self.of_thread(LANES - 1), 1 << (self.thread(stamp) % LANES))
    }
}
