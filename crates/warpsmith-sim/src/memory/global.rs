//! Global memory: a table of allocations, indexed by the upper half of the address.
//!
//! Allocations lie 4 GiB apart and addresses are never used twice, so a stray or stale pointer hits nothing. Each
//! starts just below a multiple of 4 GiB, which exposes address arithmetic that loses the carry out of bit 31.

use std::ops::Range;

use super::heap::Heap;
use super::windows::HEAP_START;
use super::{Buffer, Region};
use crate::MemoryError;
use crate::limits::HEAP_BYTES;
use crate::sanitizer::GlobalShadow;

const FIRST_SLOT: u64 = 16;
const ALIGNMENT: u32 = 256;
const HEAP: Range<u64> = HEAP_START..HEAP_START + HEAP_BYTES;
const HEAP_NAME: &str = "memory from `malloc`";

struct Allocation {
    start: u64,
    /// `None` once it is freed.
    buffer: Option<Buffer>,
    name: Box<str>,
    shadow: GlobalShadow,
}

pub struct GlobalMemory {
    allocations: Vec<Allocation>,
    /// The allocation nearest to each multiple of 4 GiB, from `FIRST_SLOT` on.
    slots: Vec<u32>,
    used: u64,
    limit: u64,
    pub heap: Heap,
    heap_shadow: GlobalShadow,
}

fn slot(address: u64) -> usize {
    (address.wrapping_add(1 << 31) >> 32).wrapping_sub(FIRST_SLOT) as usize
}

impl GlobalMemory {
    pub fn new(limit: u64) -> Self {
        Self {
            allocations: Vec::new(),
            slots: Vec::new(),
            used: 0,
            limit,
            heap: Heap::default(),
            heap_shadow: GlobalShadow::default(),
        }
    }

    pub fn allocate(&mut self, size: u64, align: u32, name: &str) -> Result<u64, MemoryError> {
        let buffer = (size <= self.limit - self.used).then(|| Buffer::try_new(size)).flatten();
        let buffer = buffer.ok_or(MemoryError::OutOfMemory { requested: size, limit: self.limit })?;
        let start = ((FIRST_SLOT + self.slots.len() as u64) << 32) - u64::from(align.max(ALIGNMENT));
        self.slots.resize(slot(start + size) + 1, self.allocations.len() as u32);
        self.allocations.push(Allocation {
            start,
            buffer: Some(buffer),
            name: name.into(),
            shadow: GlobalShadow::default(),
        });
        self.used += size;
        Ok(start)
    }

    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        let allocation = self.nearest_mut(address).filter(|allocation| allocation.start == address);
        let buffer = allocation.and_then(|found| {
            found.shadow = GlobalShadow::default();
            found.buffer.take()
        });
        self.used -= buffer.ok_or(MemoryError::NotAllocated { address, size: 0 })?.at(address).size;
        Ok(())
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        let source = self.host_address(address, bytes.len() as u64)?;
        // SAFETY: the range lies in one allocation, and no kernel runs while the host has the device.
        unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let target = self.host_address(address, bytes.len() as u64)?;
        // SAFETY: as in `read`.
        unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.define(address, bytes.len() as u64, None);
        Ok(())
    }

    pub fn fill(&mut self, address: u64, element: &[u8], count: u64) -> Result<(), MemoryError> {
        let size = count.saturating_mul(element.len() as u64);
        // SAFETY: as in `read`.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.host_address(address, size)?, size as usize) };
        // Doubling what is filled takes few and long copies.
        let mut filled = element.len().min(bytes.len());
        bytes[..filled].copy_from_slice(&element[..filled]);
        while filled < bytes.len() {
            let more = filled.min(bytes.len() - filled);
            bytes.copy_within(..more, filled);
            filled += more;
        }
        self.define(address, size, None);
        Ok(())
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), MemoryError> {
        let (target, source) = (self.host_address(to, size)?, self.host_address(from, size)?);
        // SAFETY: as in `read`.
        unsafe { target.copy_from(source, size as usize) };
        let bits = self
            .defined_bits(from, size)
            .filter(|bits| bits.iter().any(|&bits| bits != 0xff))
            .map(|bits| bits.to_vec());
        self.define(to, size, bits.as_deref());
        Ok(())
    }

    /// Makes a buffer uninitialized, for the sanitizer.
    pub fn undefine(&mut self, address: u64) -> Result<(), MemoryError> {
        let (size, limit) = (self.region(address).map_or(0, |region| region.size), self.limit);
        let bits = Buffer::try_new(size).ok_or(MemoryError::OutOfMemory { requested: size, limit })?;
        self.shadow_mut(address).defined = Some(bits);
        Ok(())
    }

    /// Whatever is in memory now counts as initialized.
    pub fn track_definedness(&mut self, tracks: bool) {
        self.allocations.iter_mut().for_each(|allocation| allocation.shadow.defined = None);
        self.heap_shadow.defined = tracks.then(|| Buffer::new(HEAP_BYTES));
        for (address, size) in self.heap.blocks() {
            self.define(address, size, None);
        }
    }

    /// For a range that lies in one buffer, unless all of that is defined.
    fn defined_bits(&mut self, address: u64, size: u64) -> Option<&mut [u8]> {
        let offset = (address - self.shadow(address)?.0.start) as usize;
        Some(&mut self.shadow_mut(address).defined.as_mut()?.bytes_mut()[offset..][..size as usize])
    }

    /// Notes a write of the host's, all of whose bits are defined unless `bits` says which.
    fn define(&mut self, address: u64, size: u64, bits: Option<&[u8]>) {
        if bits.is_none()
            && self.nearest(address).is_some()
            && self.region(address).is_some_and(|region| region.size == size)
        {
            self.shadow_mut(address).defined = None;
        } else if let Some(defined) = self.defined_bits(address, size) {
            match bits {
                Some(bits) => defined.copy_from_slice(bits),
                None => defined.fill(0xff),
            }
        }
    }

    pub fn forget_history(&mut self, address: u64) {
        self.shadow_mut(address).history.take();
    }

    /// The extent of the buffer that `address` can lie in, and what the sanitizer keeps beside it. The heap counts as one.
    #[inline]
    pub fn shadow(&self, address: u64) -> Option<(Range<u64>, &GlobalShadow)> {
        match self.nearest(address) {
            Some(Allocation { start, buffer, shadow, .. }) => {
                Some((*start..start + buffer.as_ref()?.at(0).size, shadow))
            }
            None => HEAP.contains(&address).then_some((HEAP, &self.heap_shadow)),
        }
    }

    fn shadow_mut(&mut self, address: u64) -> &mut GlobalShadow {
        match self.slots.get(slot(address)) {
            Some(&index) => &mut self.allocations[index as usize].shadow,
            None => &mut self.heap_shadow,
        }
    }

    fn nearest_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.slots.get(slot(address)).map(|&index| &mut self.allocations[index as usize])
    }

    /// Names the buffer at an address.
    pub fn describe(&self, address: u64) -> String {
        self.nearest(address).map_or(HEAP_NAME.to_owned(), |allocation| format!("the buffer `{}`", allocation.name))
    }

    fn host_address(&self, address: u64, size: u64) -> Result<*mut u8, MemoryError> {
        let host = self.region(address).and_then(|region| region.host_address(address, size));
        host.ok_or(MemoryError::NotAllocated { address, size })
    }

    #[inline]
    fn nearest(&self, address: u64) -> Option<&Allocation> {
        self.slots.get(slot(address)).map(|&index| &self.allocations[index as usize])
    }

    /// The only live allocation that `address` can lie in.
    #[inline]
    pub fn region(&self, address: u64) -> Option<Region> {
        match self.nearest(address) {
            Some(allocation) => Some(allocation.buffer.as_ref()?.at(allocation.start)),
            None => self.heap.region(address),
        }
    }

    /// The start and the name of the buffer that `address` can lie in. The whole heap counts as one.
    pub fn buffer_at(&self, address: u64) -> Option<(u64, &str)> {
        let heap = || HEAP.contains(&address).then_some((HEAP_START, HEAP_NAME));
        self.nearest(address).map(|allocation| (allocation.start, &*allocation.name)).or_else(heap)
    }

    /// Says where an access lies that no allocation holds.
    pub fn describe_miss(&self, address: u64) -> String {
        match (self.nearest(address), self.region(address)) {
            (Some(allocation), Some(region)) => region.describe_miss(address, &format!("`{}`", allocation.name)),
            (Some(allocation), None) => format!("at or near `{}`, which was freed", allocation.name),
            (None, Some(region)) => region.describe_miss(address, "a block from `malloc`"),
            (None, None) => "outside every allocation".to_owned(),
        }
    }
}
