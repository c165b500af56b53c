//! Seeded property tests: IR is built directly, compiled, assembled, run on the simulator, and compared with what
//! plain Rust makes of it. Cases written in LLVM IR are among the `warpsmith` crate's tests.

mod atomics;
mod calls;
mod floats;
mod flow;
mod harness;
mod host;
mod integers;
mod memory;
