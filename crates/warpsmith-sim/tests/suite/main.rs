//! Runs small PTX programs, and compares their results with values that were worked out in another way.

mod asynchronous;
mod control;
mod faults;
mod harness;
mod launches;
mod memory;
mod rounding;
mod sanitizer;
mod scalar;
mod syntax;
mod tensor;
mod warps;
