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

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use warpsmith_ir::Sources;
use warpsmith_ir::driver::guarded;

use self::failure::{Failure, Result};

/// Compiles LLVM IR, DaCe SDFGs and nvFuser fusions to PTX or CUDA C++, and runs them on a GPU or on the CPU
#[derive(Parser)]
#[command(name = "warpsmith", version, after_help = EXAMPLES)]
enum Command {
    /// Compile to PTX, CUDA C++ or a cubin
    #[command(after_help = COMPILE_EXAMPLES)]
    Compile(compile::Compile),
    /// Run a kernel, an SDFG or a fusion on a GPU or on the simulator
    #[command(after_help = RUN_EXAMPLES)]
    Run(run::Run),
    /// Report what `compile` would, and write nothing
    #[command(after_help = CHECK_EXAMPLES)]
    Check(compile::Check),
    /// Compile with the flags of llc, as the program also does when it is named llc or warpsmith-llc
    Llc,
    /// Print the script that completes this program's commands in a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: Shell },
}

const EXAMPLES: &str = "\
Examples:
  warpsmith compile kernel.ll --target sm_90 -o kernel.ptx
  warpsmith run kernel.ll --grid 4 --block 256 --arg i32:1000 --arg x.npy --sanitize
  warpsmith llc -O3 -mcpu=sm_90 kernel.ll -o -";

const COMPILE_EXAMPLES: &str = "\
Examples:
  warpsmith compile kernel.ll helpers.bc --target sm_90 -o kernel.ptx
  warpsmith compile program.sdfgz --emit cuda -o program.cu
  warpsmith compile fusion.py --arg '[8192,4096]' --explain --emit cubin -o fusion.cubin";

const RUN_EXAMPLES: &str = "\
Examples:
  warpsmith run kernel.ll --grid 4 --block 256 --arg i32:1000 --arg f32:2 --arg x.npy --arg y.npy
  warpsmith run kernel.ptx --kernel reduce --grid 8 --block 128 --arg x.npy --sanitize
  warpsmith run program.sdfgz --set A=a.npy --set steps=10 --out results
  warpsmith run fusion.py --arg x.npy --arg 0.5 --stats";

const CHECK_EXAMPLES: &str = "\
Examples:
  warpsmith check kernel.ll --target sm_80
  warpsmith check program.sdfg --deny-conversions";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  warpsmith completions bash > ~/.local/share/bash-completion/completions/warpsmith
  warpsmith completions fish > ~/.config/fish/completions/warpsmith.fish";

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
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "warpsmith", &mut script);
            output::print(script)
        }
        Command::Llc => unreachable!("llc's flags never reach clap"),
    }
}
