//! The device memory behind a host program's buffers.

use warpsmith_host::{Buffer, Program};

use crate::{Device, Error};

pub struct Memory<'a> {
    pub device: &'a mut dyn Device,
    program: &'a Program,
    /// For each buffer.
    regions: Vec<Region>,
}

#[derive(Clone, Copy, Default)]
struct Region {
    address: u64,
    bytes: u64,
    /// How many bytes we allocated, if we did.
    capacity: Option<u64>,
}

impl<'a> Memory<'a> {
    pub fn new(device: &'a mut dyn Device, program: &'a Program) -> Self {
        Self { device, program, regions: vec![Region::default(); program.buffers.len()] }
    }

    pub fn borrow(&mut self, buffer: Buffer, address: u64, bytes: u64) {
        self.regions[buffer.as_u32() as usize] = Region { address, bytes, capacity: None };
    }

    /// Freeing waits for a GPU, so a buffer never shrinks, and one that grows in a loop doubles.
    pub fn allocate(&mut self, buffer: Buffer, bytes: u64) -> Result<(), Error> {
        let (region, name) = (&mut self.regions[buffer.as_u32() as usize], &self.program.buffers[buffer].name);
        if region.capacity.is_none_or(|capacity| capacity < bytes) {
            let outgrown = region.capacity.take().map(|capacity| self.device.free(region.address).map(|()| capacity));
            let capacity = bytes.max(2 * outgrown.transpose()?.unwrap_or(0));
            // An atomic update of a byte reaches its whole word.
            let padding = if self.program.buffers[buffer].dtype.bytes() == 1 { capacity.wrapping_neg() % 4 } else { 0 };
            let address = self.device.allocate(capacity.saturating_add(padding), name);
            region.address = address.map_err(|why| Error::Request(format!("cannot allocate `{name}`: {why}")))?;
            region.capacity = Some(capacity);
            if padding > 0 {
                self.device.fill(region.address + capacity, &[0], padding)?;
            }
        }
        region.bytes = bytes;
        Ok(())
    }

    /// For a kernel, which may be given a pointer that it never follows.
    pub fn address(&self, buffer: Buffer, index: i64) -> u64 {
        let offset = index.wrapping_mul(self.program.buffers[buffer].dtype.bytes().into());
        self.regions[buffer.as_u32() as usize].address.wrapping_add_signed(offset)
    }

    /// The address and the bytes of `length` elements, if the buffer has them.
    pub fn range(&self, buffer: Buffer, index: i64, length: i64) -> Result<(u64, u64), Error> {
        let declaration = &self.program.buffers[buffer];
        let size = u64::from(declaration.dtype.bytes());
        let count = self.regions[buffer.as_u32() as usize].bytes / size;
        if index < 0 || index as u64 + length as u64 > count {
            let (name, index) = (&declaration.name, if index < 0 { index } else { index.saturating_add(length - 1) });
            return Err(Error::Request(format!("out of bounds: element {index} of `{name}`, which has {count}")));
        }
        Ok((self.address(buffer, index), length as u64 * size))
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        for region in self.regions.iter().filter(|region| region.capacity.is_some()) {
            // It fails only after a fault, which has been reported.
            _ = self.device.free(region.address);
        }
    }
}
