//! Builds kernels, runs them on the simulator, and compares their results with plain loops.

mod arithmetic;
mod bench;
mod copies;
mod products;
mod reductions;
mod threads;
mod traffic;
