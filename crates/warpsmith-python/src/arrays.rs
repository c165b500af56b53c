//! The caller's arrays on their way to a device and back. Those that overlap on the host do so on the device too.

use std::ops::Range;
use std::ptr;

use pyo3::FromPyObject;
use warpsmith_runtime::{Device, Error};

/// Arrays that share an allocation keep their addresses modulo this, and so their alignment for any access.
const WIDEST_ACCESS: u64 = 16;

/// An `Array` of `_arguments.py`, which keeps the memory alive for as long as the call lasts.
///
/// As with NumPy's own functions that release the GIL, it is for the caller not to change it from another thread.
#[derive(FromPyObject)]
pub struct Array {
    pub name: String,
    pub address: u64,
    pub shape: Vec<u64>,
    pub strides: Vec<i64>,
    pub dtype_name: String,
    span: (u64, u64),
    is_writable: bool,
    pub is_on_gpu: bool,
}

impl Array {
    /// From its first byte to its last.
    pub fn host_bytes(&self) -> &[u8] {
        assert!(!self.is_on_gpu);
        // SAFETY: the array is alive, and on the host.
        unsafe { &*host_memory(&(self.span.0..self.span.1)) }
    }
}

fn host_memory(addresses: &Range<u64>) -> *mut [u8] {
    let size = (addresses.end - addresses.start) as usize;
    let start =
        if size == 0 { ptr::dangling_mut() } else { ptr::with_exposed_provenance_mut(addresses.start as usize) };
    ptr::slice_from_raw_parts_mut(start, size)
}

/// The copies of some arrays on a device, which are freed when this is dropped.
pub struct Mirror<'a> {
    pub device: &'a mut dyn Device,
    regions: Vec<Region>,
}

/// Host memory that one array covers, or several that overlap.
struct Region {
    host: Range<u64>,
    /// For messages.
    names: String,
    is_writable: bool,
    /// How far into its allocation it starts.
    padding: u64,
    allocation: u64,
}

impl<'a> Mirror<'a> {
    pub fn upload(device: &'a mut dyn Device, arrays: impl Iterator<Item = &'a Array>) -> Result<Self, Error> {
        let mut mirror = Self { device, regions: Vec::new() };
        for mut region in regions_of(arrays.filter(|array| !array.is_on_gpu).collect()) {
            region.allocation = mirror.device.allocate(region.padding + region.bytes().len() as u64, &region.names)?;
            let region = mirror.regions.push_mut(region);
            mirror.device.write(region.device_start(), region.bytes())?;
        }
        Ok(mirror)
    }

    /// Where the device finds one of the uploaded arrays.
    pub fn address(&self, array: &Array) -> u64 {
        let (start, end) = array.span;
        // The empty regions come first, so an empty array gets no bytes of a neighbour, and any access to it faults.
        match self.regions.iter().find(|region| region.host.start <= start && end <= region.host.end) {
            Some(region) if !array.is_on_gpu => region.device_start() + (array.address - region.host.start),
            _ => array.address,
        }
    }

    /// Updates the caller's arrays, unless the device has changed one that is read-only.
    pub fn download(self) -> Result<(), Error> {
        for region in self.regions.iter().filter(|region| !region.is_writable) {
            let mut now = vec![0; region.bytes().len()];
            self.device.read(region.device_start(), &mut now)?;
            if now != region.bytes() {
                return Err(Error::Request(format!("the kernel wrote to `{}`, which is read-only", region.names)));
            }
        }
        for region in self.regions.iter().filter(|region| region.is_writable) {
            // SAFETY: the bytes are those of live, writable arrays, and no other region overlaps them.
            self.device.read(region.device_start(), unsafe { &mut *host_memory(&region.host) })?;
        }
        Ok(())
    }
}

impl Drop for Mirror<'_> {
    fn drop(&mut self) {
        // After a fault a GPU refuses every call, and that fault is being reported.
        self.regions.iter().for_each(|region| _ = self.device.free(region.allocation));
    }
}

fn regions_of(mut arrays: Vec<&Array>) -> Vec<Region> {
    arrays.sort_by_key(|array| (array.span.0 != array.span.1, array.span.0));
    let mut regions: Vec<Region> = Vec::new();
    for &Array { ref name, address, span: (start, end), is_writable, .. } in arrays {
        let region = match regions.last_mut().filter(|last| start < last.host.end && !last.host.is_empty()) {
            Some(last) => {
                last.host.end = last.host.end.max(end);
                last.names += &format!(" and {name}");
                last.is_writable |= is_writable;
                last
            }
            None => regions.push_mut(Region {
                host: start..end,
                names: name.clone(),
                is_writable,
                padding: 0,
                allocation: 0,
            }),
        };
        if address != region.host.start {
            region.padding = region.host.start % WIDEST_ACCESS;
        }
    }
    regions
}

impl Region {
    fn device_start(&self) -> u64 {
        self.allocation + self.padding
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are those of live arrays on the host.
        unsafe { &*host_memory(&self.host) }
    }
}
