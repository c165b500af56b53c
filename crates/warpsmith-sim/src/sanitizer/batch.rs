//! Groups the lanes of an access by the variable or the buffer that they are in, and finds the shadow of that.

use warpsmith_ptx::syntax::Space;

use super::Monitor;
use super::bounds::Owner;
use crate::machine::{ALL_LANES, Context, Event, LANES, Lanes, Step, any_bits, lanes};
use crate::memory::windows::{self, LOCAL_START, RANK_SHIFT, SHARED_START};
use crate::memory::{Access, Address, Pointer, deinterleave};

/// The host's memory from some simulated address on, and the bits that say which of it is defined.
#[derive(Clone, Copy)]
pub struct Cells {
    values: *mut u8,
    /// Null if all is.
    pub defined: *mut u8,
}

impl Cells {
    #[inline(always)]
    pub fn plus(self, bytes: isize) -> Self {
        let defined = if self.defined.is_null() { self.defined } else { self.defined.wrapping_offset(bytes) };
        Self { values: self.values.wrapping_offset(bytes), defined }
    }

    #[inline(always)]
    pub fn address(self, offset: usize) -> usize {
        self.values.addr().wrapping_add(offset)
    }

    /// # Safety
    /// The bytes must have been located.
    #[inline(always)]
    pub unsafe fn replace<const BYTES: usize>(self, offset: usize, new: [u8; BYTES]) -> [u8; BYTES] {
        // SAFETY: the caller's promise.
        unsafe { self.values.wrapping_add(offset).cast::<[u8; BYTES]>().replace(new) }
    }

    /// Stores a part for each lane, if it is plain from a word of each that all of them change.
    ///
    /// # Safety
    /// The bytes must have been located.
    #[inline(always)]
    pub unsafe fn change_each(self, offset: usize, new: &[u8]) -> bool {
        let (old, size) = (self.values.wrapping_add(offset), new.len() / LANES);
        // SAFETY: the caller's promise, and a word is compared only within a part.
        unsafe {
            let is_same = |at: usize| {
                old.add(at).cast::<u32>().read_unaligned() == new.as_ptr().add(at).cast::<u32>().read_unaligned()
            };
            let all_change = match size {
                ..4 => (0..LANES).all(|lane| (lane * size..).take(size).any(|at| *old.add(at) != new[at])),
                4 => any_bits(|lane| is_same(4 * lane).into()) == 0,
                _ => (0..LANES).all(|lane| !is_same(lane * size) || !is_same(lane * size + size - 4)),
            };
            if all_change {
                old.copy_from_nonoverlapping(new.as_ptr(), new.len());
            }
            all_change
        }
    }

    /// # Safety
    /// The bytes must have been located.
    #[inline(always)]
    pub unsafe fn is_defined<const BYTES: usize>(self, offset: usize) -> bool {
        // SAFETY: the caller's promise, and a shadow is as large as its memory.
        self.defined.is_null()
            || unsafe { self.defined.wrapping_add(offset).cast::<[u8; BYTES]>().read() } == [0xff; BYTES]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The buffer, or the heap, that starts at this address.
    Global(u64),
    /// That of the block with this rank.
    Shared(usize),
    Local,
    /// Constants and a kernel's parameters.
    Fixed,
}

/// Located accesses to one variable or buffer, by some lanes of a warp.
pub struct Batch {
    pub zone: Zone,
    pub owner: Owner,
    /// Where the owner starts in the zone.
    pub owner_offset: u64,
    /// A multiple of a page in the zone, which `cells` and `offsets` count from.
    pub base: u64,
    pub cells: Cells,
    pub lanes: u32,
    /// Every lane has a valid one.
    pub offsets: Lanes<u32>,
    pub size: u32,
    /// Whether all lanes are at one place, and whether all 32 take part and lie side by side.
    pub is_uniform: bool,
    pub is_dense: bool,
}

impl Context<'_> {
    /// The batch of a lane whose resolved pointer has been located at `host`, and the addresses that bound its variable.
    #[inline(always)]
    pub(super) fn batch_at(
        &self,
        monitor: &mut Monitor,
        place: Pointer,
        host: *mut u8,
        size: u32,
        lane: usize,
    ) -> (Batch, u32, u32) {
        let extent = self.variable_near(place, lane);
        let (start, end) = extent.map_or((0, u32::MAX), |extent| (extent.start, extent.end()));
        let mut owner = extent.map_or(Owner::Parameters, |extent| extent.owner);
        let (zone, offset, owner_offset, defined) = match place.space {
            Space::Shared | Space::SharedCluster => {
                let rank = windows::rank(place.address, self.rank);
                let in_block = |address: u64| (address % (1 << RANK_SHIFT)).saturating_sub(SHARED_START.into());
                (Zone::Shared(rank), in_block(place.address), in_block(start.into()), monitor.shared[rank].0.bits())
            }
            Space::Local => {
                let (memory, capacity) = self.threads.local_memory();
                let defined = monitor.warps[self.warp_index()].local.grown(capacity as usize * LANES).bits();
                (Zone::Local, (host.addr() - memory.addr()) as u64, 0, defined)
            }
            _ => match self.grid.memory.shadow(place.address).filter(|_| place.space == Space::Global) {
                Some((region, shadow)) => {
                    owner = Owner::Buffer(region.start);
                    let defined = shadow.defined.as_ref().map_or(std::ptr::null_mut(), |bits| bits.at(0).host);
                    (Zone::Global(region.start), place.address - region.start, 0, defined)
                }
                None => (Zone::Fixed, 0, 0, std::ptr::null_mut()),
            },
        };
        // Offsets from the zone's start suit all but the largest buffers.
        let base = offset >> 31 << 31;
        let cells = Cells { values: host.wrapping_sub(offset as usize), defined }.plus(base as isize);
        let offsets = [(offset - base) as u32; LANES];
        (
            Batch {
                zone,
                owner,
                owner_offset,
                base,
                cells,
                lanes: 1 << lane,
                offsets,
                size,
                is_uniform: true,
                is_dense: false,
            },
            start,
            end,
        )
    }

    pub(super) fn batch_of_one(
        &mut self,
        monitor: &mut Monitor,
        pointer: Pointer,
        size: u32,
        align: u32,
        access: Access,
        lane: usize,
    ) -> Result<Batch, Event> {
        let host = self.locate_range(pointer, size.into(), align, access, lane)?;
        Ok(self.batch_at(monitor, pointer.resolved(), host, size, lane).0)
    }

    /// Declines unless all the active lanes are valid, and within one variable or buffer.
    #[inline(always)]
    fn batch_of_warp(&self, monitor: &mut Monitor, address: Address, size: u32, access: Access) -> Option<Batch> {
        let (scatter, first) = (self.locate_warp(address, size, size, access)?, self.first_lane());
        let place = self.pointer(address, first).resolved();
        let host = scatter.host.wrapping_add(scatter.offsets[first] as usize);
        let (mut batch, start, end) = self.batch_at(monitor, place, host, size, first);
        // A block from `malloc` does not start its zone.
        let skew = batch.offsets[first].wrapping_sub(scatter.offsets[first]);
        batch.offsets = lanes(|lane| scatter.offsets[lane].wrapping_add(skew));
        (batch.lanes, batch.is_uniform) = (self.active, scatter.is_uniform);
        batch.is_dense = scatter.is_dense && self.active == ALL_LANES;
        let last = (end - start).checked_sub(size)?;
        let is_outside = match batch.zone {
            Zone::Shared(_) => {
                any_bits(|lane| u32::from(batch.offsets[lane].wrapping_sub(batch.owner_offset as u32) > last)) != 0
            }
            Zone::Local => {
                let is_outside =
                    |lane: usize| (deinterleave(batch.offsets[lane]) + LOCAL_START).wrapping_sub(start) > last;
                any_bits(|lane| is_outside(lane).into()) != 0 || !self.stacks_agree(place.address as u32)
            }
            Zone::Global(_) | Zone::Fixed => false,
        };
        (!is_outside).then_some(batch)
    }

    /// Calls `act` with batches that hold every active lane.
    #[inline(always)]
    fn each_batch(
        &mut self,
        monitor: &mut Monitor,
        address: Address,
        size: u32,
        access: Access,
        mut act: impl FnMut(&mut Self, &mut Monitor, &Batch),
    ) -> Step {
        let (mut whole, mut rest) = (self.batch_of_warp(monitor, address, size, access), self.active);
        while rest != 0 {
            let lane = rest.trailing_zeros() as usize;
            let batch = match whole.take() {
                Some(batch) => batch,
                None => self.batch_of_one(monitor, self.pointer(address, lane), size, size, access, lane)?,
            };
            act(self, monitor, &batch);
            rest &= !batch.lanes;
        }
        Ok(())
    }

    /// Calls `act` on each batch of an access, in a sanitized launch.
    #[inline(always)]
    pub(super) fn check_access(
        &mut self,
        address: Address,
        size: u32,
        access: Access,
        act: impl FnMut(&mut Self, &mut Monitor, &Batch),
    ) -> Step {
        let Some(mut monitor) = self.cluster.monitor.take() else { return Ok(()) };
        let step = self.each_batch(&mut monitor, address, size, access, act);
        self.cluster.monitor = Some(monitor);
        step
    }
}
