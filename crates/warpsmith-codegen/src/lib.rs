//! Lays out signatures, legalizes the IR and writes PTX or CUDA C++.
//!
//! This crate is internal to warpsmith and has no stable interface.
//!
//! `ptxas` allocates registers and schedules, so there is no machine IR here. [`legalize`] rewrites the few
//! instructions that the target lacks, and [`Legalized::write_ptx`] spells each remaining one in a line or two.

mod abi;
mod common;
mod cuda;
mod legalize;
mod machine;
mod opcode;
mod ptx;

use warpsmith_ir::{Diagnostic, FunctionDecl, LiveSymbols, Module, PtxVersion, Result};

use machine::Machine;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// `None` asks for the least version that serves the target and every instruction.
    pub ptx_version: Option<PtxVersion>,
    /// Verify each function after legalizing it.
    pub verify: bool,
    /// The most threads to use; zero means one for each core. The output does not depend on it.
    pub threads: usize,
}

/// A module whose live functions hold only what its target can do.
pub struct Legalized {
    module: Module,
    live: LiveSymbols,
    machine: Machine,
}

/// Drops the functions that nothing uses, and rewrites what the target lacks in terms of what it has.
pub fn legalize(mut module: Module, options: &Options) -> Result<Legalized> {
    let machine = Machine::new(module.symbols.target, options.ptx_version)?;
    let live = module.live_symbols();
    for (_, body) in module.bodies.iter_mut().filter(|&(id, _)| !live.functions.contains(id)) {
        *body = None;
    }
    ptx::enclose_assembly(&mut module.symbols);
    legalize::run(&mut module, machine, options.threads)?;
    if options.verify {
        warpsmith_ir::verify(&module)?;
    }
    Ok(Legalized { module, live, machine })
}

/// Makes an error about an instruction name its function.
#[cold]
fn within(decl: &FunctionDecl, error: Box<Diagnostic>) -> Box<Diagnostic> {
    error.context(format!("in `{}`", decl.name)).at(decl.span)
}

impl Legalized {
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn write_ptx(&self, options: &Options, warnings: &mut Vec<Diagnostic>) -> Result<String> {
        ptx::write(self, options.threads, warnings)
    }

    /// What PTX refuses is refused here too, and in the same words. A `program` becomes the file's host function.
    pub fn write_cuda(
        self,
        program: Option<&warpsmith_host::Program>,
        options: &Options,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<String> {
        ptx::check(&self, options.threads, warnings)?;
        cuda::write(self, program, warnings)
    }
}
