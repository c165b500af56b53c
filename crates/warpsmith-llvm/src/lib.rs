//! Reads LLVM IR, as text or bitcode, and links it into one module of our own IR.
//!
//! This crate is internal to warpsmith and has no stable interface.

mod attributes;
mod bitcode;
mod inline_asm;
mod link;
mod lower;
mod metadata;
mod nvvm;
mod opcodes;
mod options;
mod program;
mod text;
mod types;

use warpsmith_ir::{Diagnostic, Module, Result, Source};

pub use bitcode::is_bitcode;
pub use options::{Division, Options};

/// What to link.
pub struct Inputs<'a> {
    pub modules: &'a [Source<'a>],
    /// Opened only if a symbol is missing. What is taken from them becomes internal.
    pub libraries: &'a [Source<'a>],
    pub libdevice: LibdeviceBytes<'a>,
}

/// Asked for libdevice's bytes only if a `__nv_` function is defined nowhere else. No bytes leave it undefined.
pub type LibdeviceBytes<'a> = &'a dyn Fn() -> Result<&'a [u8]>;

/// Reads and links the inputs. Only the functions and variables that something needs are lowered.
pub fn read<'a>(inputs: &Inputs<'a>, options: &'a Options, warnings: &mut Vec<Diagnostic>) -> Result<Module> {
    link::link(inputs, options, warnings)
}

/// Defines the `__nv_` functions that a generated module declares, and what those need in turn.
///
/// The target and the width of pointers are the module's. Of the options, the others apply.
pub fn link_libdevice<'a>(module: Module, libdevice: LibdeviceBytes<'a>, options: &'a Options) -> Result<Module> {
    link::link_generated(module, libdevice, options)
}
