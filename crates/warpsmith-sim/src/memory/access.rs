//! Turns a thread's addresses into host pointers, or into faults.
//!
//! Every access by a kernel goes through [`Context::locate`], or through [`Context::locate_warp`], which is a shortcut
//! for 32 calls of it that may always decline.

use warpsmith_ptx::syntax::Space;

use super::Region;
use super::windows::{self, CONSTANT_START, LOCAL_START, PARAMETER_START, RANK_SHIFT, SHARED_START};
use crate::FaultKind;
use crate::machine::{Context, Event, LANES, Lanes, Slot, any_bits, each_lane, lane_mask, lanes, unrolled};

/// The local memory of a warp is interleaved: so many bytes of lane 0, then as many of lane 1, and so on. It can then
/// grow at its end, and every aligned access is still in one piece.
pub const LOCAL_CHUNK: u32 = 16;

#[inline(always)]
pub fn interleave(offset: u32, lane: usize) -> u32 {
    (offset & !(LOCAL_CHUNK - 1)).wrapping_mul(LANES as u32) | (lane as u32 * LOCAL_CHUNK) | (offset % LOCAL_CHUNK)
}

#[inline(always)]
pub fn deinterleave(offset: u32) -> u32 {
    ((offset / LANES as u32) & !(LOCAL_CHUNK - 1)) | (offset % LOCAL_CHUNK)
}

/// An address operand.
#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    /// 64 bits wide for a global or generic address, and 32 bits wide otherwise.
    pub base: Slot,
    pub offset: i64,
}

/// One thread's address.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub space: Space,
    pub address: u64,
}

impl Pointer {
    pub fn generic(address: u64) -> Self {
        Self { space: Space::Generic, address }
    }

    #[must_use]
    pub fn plus(self, bytes: u64) -> Self {
        Self { address: self.address.wrapping_add(bytes), ..self }
    }

    /// The same place, in a space that is not generic.
    #[inline(always)]
    pub fn resolved(self) -> Self {
        let (space, address) = windows::resolve(self.address);
        match self.space {
            Space::Generic => Self { space, address },
            // Constants and a kernel's parameters lie in global memory on hardware, and nvcc relies on that.
            Space::Global if matches!(space, Space::Const | Space::Param) => Self { space, address },
            // The parameters of other functions are local variables.
            Space::Param if self.address >= LOCAL_START.into() => Self { space: Space::Local, ..self },
            _ => self,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

impl Access {
    #[inline]
    fn is_allowed_in(self, space: Space) -> bool {
        match space {
            Space::Const | Space::Param => self == Self::Load,
            Space::Local => self != Self::Atomic,
            _ => true,
        }
    }
}

/// Where all the lanes of an access lie. An inactive lane has a valid offset too.
pub struct Scatter {
    pub host: *mut u8,
    /// Below 2 GiB, since the host's gather instructions take signed offsets.
    pub offsets: Lanes<u32>,
    /// Whether all lanes are at one place, and whether they lie side by side.
    pub is_uniform: bool,
    pub is_dense: bool,
}

impl Context<'_> {
    #[inline(always)]
    pub fn pointer(&self, address: Address, lane: usize) -> Pointer {
        let sum = self.value(address.base, lane).wrapping_add_signed(address.offset);
        Pointer { space: address.space, address: if address.base.is_wide() { sum } else { sum & 0xffff_ffff } }
    }

    /// The only region that a resolved pointer can lie in. For local memory its `host` is still to be interleaved.
    #[inline(always)]
    fn region(&self, Pointer { space, address }: Pointer, lane: usize) -> Option<Region> {
        match space {
            Space::Global | Space::Generic => self.grid.memory.region(address),
            Space::Shared | Space::SharedCluster => {
                let rank = windows::rank(address, self.rank);
                let block = self.cluster.blocks.get(rank).filter(|_| space != Space::Shared || rank == self.rank)?;
                Some(block.shared.at(address >> RANK_SHIFT << RANK_SHIFT | u64::from(SHARED_START)))
            }
            Space::Const => {
                let bank = self.grid.memory.region(self.grid.program.constant_bank)?;
                Some(Region { start: CONSTANT_START.into(), ..bank })
            }
            Space::Param => Some(self.grid.parameters.at(PARAMETER_START.into())),
            Space::Local => {
                let size = self.read::<u32>(Slot::STACK_POINTER).at(lane).wrapping_sub(LOCAL_START);
                let (host, capacity) = self.threads.local_memory();
                Some(Region { start: LOCAL_START.into(), size: size.min(capacity).into(), host })
            }
        }
    }

    /// The host address of `size` bytes, which must be aligned to their size.
    pub fn locate(&mut self, pointer: Pointer, size: u32, access: Access, lane: usize) -> Result<*mut u8, Event> {
        self.locate_range(pointer, size.into(), size, access, lane)
    }

    pub fn locate_range(
        &mut self,
        pointer: Pointer,
        size: u64,
        align: u32,
        access: Access,
        lane: usize,
    ) -> Result<*mut u8, Event> {
        let place = pointer.resolved();
        let region = self.region(place, lane);
        let host = region.and_then(|region| region.host_address(place.address, size));
        let is_local = place.space == Space::Local;
        let variable = if self.grid.sanitizer.is_some() { self.variable_near(place, lane) } else { None };
        let overrun = variable.filter(|variable| region.is_some() && !variable.holds(place.address, size, access));
        let (kind, problem) = match (region, host) {
            _ if let Some(variable) = overrun => {
                (FaultKind::OutOfBounds, self.describe_overrun(variable, place.address))
            }
            (Some(_), Some(_)) if place.address & u64::from(align - 1) != 0 => {
                (FaultKind::Misaligned, format!("which is not a multiple of {align}"))
            }
            (Some(_), Some(_))
                if !access.is_allowed_in(place.space) || is_local && size > align.min(LOCAL_CHUNK).into() =>
            {
                (FaultKind::IllegalInstruction, format!("which {} memory does not allow", place.space))
            }
            (Some(region), Some(_)) if is_local => {
                return Ok(region.host.wrapping_add(interleave((place.address - region.start) as u32, lane) as usize));
            }
            (_, Some(host)) => return Ok(host),
            _ => (FaultKind::OutOfBounds, self.describe_miss(place, region)),
        };
        let verb = ["load", "store", "atomic operation"][access as usize];
        Err(self.fault(
            lane,
            kind,
            format!("{size}-byte {} {verb} at {:#x}, {problem}", pointer.space, pointer.address),
        ))
    }

    #[cold]
    fn describe_miss(&self, Pointer { space, address }: Pointer, region: Option<Region>) -> String {
        match (space, region) {
            (Space::Global, _) => match windows::resolve(address).0 {
                Space::Global if address == 0 => "a null pointer".to_owned(),
                Space::Global => self.grid.memory.describe_miss(address),
                other => format!("which is a generic address of {other} memory"),
            },
            (Space::Shared | Space::SharedCluster, Some(region)) => region.describe_miss(address, "shared memory"),
            (Space::Const, Some(region)) => region.describe_miss(address, "constant memory"),
            (Space::Param, Some(region)) => region.describe_miss(address, "the kernel's parameters"),
            (Space::Local, Some(region)) => region.describe_miss(address, "the thread's stack"),
            _ => format!("outside the {space} space"),
        }
    }

    /// Locates all active lanes at once, if they are valid and lie in the first 2 GiB of one region.
    #[inline(always)]
    pub fn locate_warp(&self, address: Address, size: u32, align: u32, access: Access) -> Option<Scatter> {
        const SIGN: u32 = 1 << 31;
        let active = self.active;
        let first = self.first_lane();
        let pointer = self.pointer(address, first);
        let place = pointer.resolved();
        let region = self.region(place, first)?;
        let last_offset = region.size.checked_sub(size.into())?.min(i32::MAX as u64) as u32;
        let first_offset = u32::try_from(place.address.wrapping_sub(region.start)).ok()?;
        if !access.is_allowed_in(place.space) || align > LOCAL_CHUNK || place.space == Space::Local && size > align {
            return None;
        }

        let to_offset = (address.offset as u64).wrapping_add(first_offset.into()).wrapping_sub(pointer.address);
        let low = self.read::<u32>(address.base);
        let sum = |lane| low.at(lane).wrapping_add(to_offset as u32);
        let mut offsets = unrolled(|lane| first_offset ^ (first_offset ^ sum(lane)) & lane_mask(active, lane));
        let mut problems =
            unrolled(|lane| offsets[lane] & ((align - 1) | SIGN) | last_offset.wrapping_sub(offsets[lane]) & SIGN);
        if address.base.is_wide() {
            let high = self.read::<u32>(address.base.word(1));
            problems = lanes(|lane| {
                let carry = u32::from(sum(lane) < to_offset as u32);
                problems[lane]
                    | high.at(lane).wrapping_add((to_offset >> 32) as u32).wrapping_add(carry) & lane_mask(active, lane)
            });
        }
        if place.space == Space::Local {
            // After an `alloca`, another lane's stack may be shorter than the first's.
            let ends = self.read::<u32>(Slot::STACK_POINTER);
            let is_past_end = |lane: usize| offsets[lane].wrapping_add(LOCAL_START + size) > ends.at(lane);
            problems = lanes(|lane| problems[lane] | u32::from(is_past_end(lane)) & lane_mask(active, lane));
            offsets = lanes(|lane| interleave(offsets[lane], lane));
        }
        // Combining the lanes is the slow step, so one pass answers three questions.
        let answers = any_bits(|lane| {
            let distance = offsets[lane].wrapping_sub(first_offset);
            problems[lane].min(1) | distance.min(1) << 1 | (distance ^ (lane as u32 * size)).min(1) << 2
        });
        let (is_uniform, is_dense) = (answers & 2 == 0, answers & 4 == 0);
        (answers & 1 == 0).then_some(Scatter { host: region.host, offsets, is_uniform, is_dense })
    }

    /// Locates the active lanes wherever they lie. An inactive lane gets the pointer of an active one.
    pub fn locate_lanes(&mut self, address: Address, size: u32, access: Access) -> Result<Lanes<*mut u8>, Event> {
        if let Some(Scatter { host, offsets, .. }) = self.locate_warp(address, size, size, access) {
            return Ok(std::array::from_fn(|lane| host.wrapping_add(offsets[lane] as usize)));
        }
        let first = self.first_lane();
        let mut hosts = [self.locate(self.pointer(address, first), size, access, first)?; LANES];
        for lane in each_lane(self.active).skip(1) {
            hosts[lane] = self.locate(self.pointer(address, lane), size, access, lane)?;
        }
        Ok(hosts)
    }

    /// Reads up to 8 bytes, which must be aligned to their size.
    pub fn load(&mut self, pointer: Pointer, size: u32, lane: usize) -> Result<u64, Event> {
        let mut bytes = [0; 8];
        self.load_bytes(pointer, &mut bytes[..size as usize], size, lane)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Writes the low `size` bytes of `value`, aligned to their size.
    pub fn store(&mut self, pointer: Pointer, size: u32, value: u64, lane: usize) -> Result<(), Event> {
        self.store_bytes(pointer, &value.to_le_bytes()[..size as usize], size, lane)
    }

    #[inline]
    pub fn load_bytes(&mut self, pointer: Pointer, bytes: &mut [u8], align: u32, lane: usize) -> Result<(), Event> {
        let host = self.locate_range(pointer, bytes.len() as u64, align, Access::Load, lane)?;
        self.count_piece(pointer, bytes.len() as u64, Access::Load);
        // SAFETY: the range was just located.
        unsafe { host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        if self.cluster.monitor.is_some() {
            self.watch_piece_load(pointer, host, bytes, lane);
        }
        Ok(())
    }

    #[inline]
    pub fn store_bytes(&mut self, pointer: Pointer, bytes: &[u8], align: u32, lane: usize) -> Result<(), Event> {
        let host = self.locate_range(pointer, bytes.len() as u64, align, Access::Store, lane)?;
        self.count_piece(pointer, bytes.len() as u64, Access::Store);
        if self.cluster.monitor.is_some() && self.watch_piece_store(pointer, host, bytes, lane) {
            return Ok(());
        }
        // SAFETY: the range was just located.
        unsafe { host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}
