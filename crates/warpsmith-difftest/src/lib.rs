//! The differential tester: random programs must compute the same at every optimization level, and under llc.
//!
//! [`generate`] makes a tree from a seed, [`render`] writes it as LLVM IR, a [`Case`] compiles and runs it, and
//! [`shrink`] makes one that fails small. `tree.rs` explains why none of them has undefined behaviour.

mod compare;
mod generate;
mod llc;
mod lli;
mod machine;
mod render;
mod shrink;
mod tree;
mod types;

pub use compare::{Case, Compiler, Failure, Step, compare};
pub use generate::generate;
pub use llc::llc_outcomes;
pub use machine::Memory;
pub use render::render;
pub use shrink::shrink;
pub use tree::Program;
