//! The heap behind a kernel's `malloc` and `free`.

use std::collections::BTreeMap;
use std::sync::{OnceLock, RwLock};

use super::windows::HEAP_START;
use super::{Buffer, Region};
use crate::limits::HEAP_BYTES;

const ALIGNMENT: u64 = 16;
const POISONED: &str = "nothing panics while it holds the heap";

#[derive(Default)]
pub struct Heap {
    bytes: OnceLock<Buffer>,
    blocks: RwLock<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// The size of each live block, by its offset.
    sizes: BTreeMap<u64, u64>,
    /// The search for room starts here, so that a freed block stays invalid for as long as can be.
    cursor: u64,
}

impl Blocks {
    fn first_fit(&self, mut start: u64, size: u64) -> Option<u64> {
        // The gap after each block makes a small overrun fault.
        let end = |offset: u64, size: u64| (offset + size + 1).next_multiple_of(ALIGNMENT);
        start = start.max(self.sizes.range(..start).next_back().map_or(0, |(&offset, &size)| end(offset, size)));
        for (&offset, &taken) in self.sizes.range(start..) {
            if end(start, size) <= offset {
                break;
            }
            start = end(offset, taken);
        }
        (start + size <= HEAP_BYTES).then_some(start)
    }
}

impl Heap {
    pub fn allocate(&self, size: u64) -> Option<u64> {
        if size > HEAP_BYTES {
            return None;
        }
        self.bytes.get_or_init(|| Buffer::new(HEAP_BYTES));
        let mut blocks = self.blocks.write().expect(POISONED);
        let offset = blocks.first_fit(blocks.cursor, size).or_else(|| blocks.first_fit(0, size))?;
        blocks.sizes.insert(offset, size);
        blocks.cursor = (offset + size + 1).next_multiple_of(ALIGNMENT);
        Some(HEAP_START + offset)
    }

    /// Returns whether a block started at `address`.
    pub fn free(&self, address: u64) -> bool {
        self.blocks.write().expect(POISONED).sizes.remove(&address.wrapping_sub(HEAP_START)).is_some()
    }

    /// The address and the size of each live block.
    pub fn blocks(&self) -> Vec<(u64, u64)> {
        self.blocks.read().expect(POISONED).sizes.iter().map(|(offset, size)| (HEAP_START + offset, *size)).collect()
    }

    /// The last block that starts at or before an address in the heap.
    pub fn region(&self, address: u64) -> Option<Region> {
        let offset = address.checked_sub(HEAP_START).filter(|&offset| offset <= HEAP_BYTES)?;
        let (&offset, &size) = self.blocks.read().expect(POISONED).sizes.range(..=offset).next_back()?;
        let start = HEAP_START + offset;
        Some(Region { start, size, host: self.bytes.get()?.at(HEAP_START).host_address(start, size)? })
    }
}
