//! Runs PTX on a [`Device`]: the CPU [`Simulator`], or a [`Gpu`] through the CUDA driver.
//!
//! An [`Argument`] is what the user wrote for one parameter of a kernel, an [`Array`] is the content of a buffer, and
//! [`pack_parameters`] holds the arguments against the kernel's own signature. A [`Call`] does the same for a host
//! program. This crate is internal to warpsmith and has no stable interface.

mod argument;
mod array;
mod device;
mod gpu;
mod host;
mod npy;
mod simulator;
mod tensor;

pub use argument::{Argument, pack_parameters, parse_extent};
pub use array::Array;
pub use device::{Cost, Device, Error, Module};
pub use gpu::Gpu;
pub use host::{Call, Execution, Fetched, Given, Supervisor};
pub use simulator::Simulator;
pub use tensor::{Layout, Tensor};
pub use warpsmith_sim::{
    Actor, BufferTraffic, Control, Dim3, Fault, Finding, FindingKind, Kernel, Launch, LoadError, Progress, Statistics,
    Traffic, Volume, Volumes, Watch,
};
