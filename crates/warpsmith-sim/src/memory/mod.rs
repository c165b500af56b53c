//! The device's memory: where each space lies, what backs it, and how a thread reaches it.

mod access;
mod buffer;
mod global;
mod heap;
pub mod windows;

pub use access::{Access, Address, LOCAL_CHUNK, Pointer, Scatter, deinterleave, interleave};
pub use buffer::{Buffer, Region};
pub use global::GlobalMemory;
