//! Compiles fusions, runs them on the simulator with its sanitizer on, and compares them with a plain evaluator.

mod array;
mod errors;
mod harness;
mod operations;
mod random;
mod reader;
mod schedulers;
mod script;
