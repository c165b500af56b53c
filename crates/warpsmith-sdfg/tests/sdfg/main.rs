//! Compiles SDFGs and runs them on the simulator.

mod bad_input;
mod conversions;
mod harness;
mod interpreter;
mod random;
mod saved;
mod scheduling;
mod semantics;
mod sketch;
