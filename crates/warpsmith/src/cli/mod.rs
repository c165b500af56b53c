//! The `warpsmith` program. `docs/command-line.md` is its manual.
//!
//! It is part of the library only so that the Python package can start it too.

mod compile;
mod failure;
mod input;
mod llc;
mod output;
mod run;
mod value;

use std::ffi::OsString;
use std::{env, panic};

use clap::Parser;
use warpsmith_ir::Sources;
use warpsmith_ir::driver::guarded;

use self::failure::{Failure, Result};

/// Compiles LLVM IR to PTX, and runs it on a GPU or on the CPU
#[derive(Parser)]
#[command(name = "warpsmith", version)]
enum Command {
    /// Compile LLVM IR to PTX
    Compile(compile::Compile),
    /// Launch a kernel on a GPU or on the simulator
    Run(run::Run),
    /// Report what `compile` would, and write nothing
    Check(compile::Check),
    /// Compile with the flags of llc, as the program also does when it is named llc or warpsmith-llc
    Llc,
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    // A panic is reported as an internal error. Whoever asks for backtraces gets Rust's own report too.
    if env::var_os("RUST_BACKTRACE").is_none_or(|setting| setting == "0") {
        panic::set_hook(Box::new(|_| {}));
    }
    let outcome = guarded("warpsmith", "this command", || Ok(execute(&words)))
        .unwrap_or_else(|bug| Err(Failure::rendered(bug.render(&Sources::default()))));
    outcome.map_or_else(|failure| failure.report(), |()| 0)
}

fn execute(line: &[OsString]) -> Result {
    let mut words = line.iter().cloned().peekable();
    if words.next().is_some_and(|program| llc::is_llc_name(program.as_ref())) || words.next_if_eq("llc").is_some() {
        return llc::execute(words);
    }
    match Command::parse_from(line) {
        Command::Compile(compile) => compile.execute(),
        Command::Run(run) => run.execute(),
        Command::Check(check) => check.execute(),
        Command::Llc => unreachable!("llc's flags never reach clap"),
    }
}
