//! Runs PTX text on the CPU, as an `sm_90` would.
//!
//! A [`Device`] owns global memory. [`Device::load`] turns PTX into a [`Program`], and [`Device::launch`] runs one of
//! its kernels to the end. This crate is internal to warpsmith and has no stable interface.
//!
//! On a kernel's first launch, `link` finds what it can reach and `decode` turns that into closures, each of which
//! acts on all 32 lanes of a warp. `instructions` says what they do, family by family, and `machine` schedules them.
//! Under a [`Watch`], `traffic` and `sanitizer` add ops of their own.

mod decode;
mod device;
mod error;
mod float;
mod instructions;
mod launch;
mod link;
mod machine;
mod memory;
mod program;
mod sanitizer;
mod traffic;

pub use decode::Vectors;
pub use device::Device;
pub use error::{Actor, Fault, FaultKind, Finding, FindingKind, LaunchError, LoadError, MemoryError, SourceLocation};
pub use instructions::TensorMap;
pub use launch::{Control, Dim3, Launch, Progress, Statistics, Watch, limits};
pub use program::{Kernel, Parameter, Program, Variable};
pub use traffic::{BufferTraffic, Traffic, Volume, Volumes};
