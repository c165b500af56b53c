//! Host programs: what allocates, copies, launches, loops and branches around generated kernels.
//!
//! A front end gives one beside its IR module. The runtime executes it, and the CUDA C++ writer prints it. Sizes are
//! [`Expr`]essions of [`Variable`]s, so that one compilation can serve all of them. This crate is internal to warpsmith
//! and has no stable interface.

mod dtype;
mod expr;
mod number;
mod print;
mod program;

pub use dtype::{Class, DType};
pub use expr::{Binary, Environment, Expr, Unary};
pub use number::{ArithmeticError, Number};
pub use program::*;
