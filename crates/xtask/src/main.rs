//! The project's chores, run as `cargo xtask`.

mod bench;
mod fuzz;
mod intrinsics;
mod judge;
mod process;
mod python;
mod tools;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::thread;

use clap::Parser;

use crate::process::{cargo, run};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install NVIDIA's tools into .tools/ if they are missing, check formatting and lints, and run every test
    Test,
    /// Run only the tests of the Python package
    Pytest {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Measure the compiler and the simulator beside their peers
    Bench(bench::Bench),
    /// Hold the release build to the cases in ../shared
    Judge(judge::Judge),
    /// Compare every NVVM intrinsic of LLVM 22 with llc, and its least target with ptxas
    Intrinsics(intrinsics::Intrinsics),
    /// Feed a parser inputs that are guided by its coverage
    Fuzz(fuzz::Fuzz),
    /// Run random programs from every level and from llc, and compare their results
    #[command(disable_help_flag = true)]
    Difftest {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> ExitCode {
    let task = Task::parse();
    let outcome = std::env::set_current_dir(root()).map_err(Into::into).and_then(|()| match task {
        Task::Test => test(),
        Task::Pytest { arguments } => python::test(&tools::cuda_home()?, &arguments),
        Task::Bench(bench) => bench.run(),
        Task::Judge(judge) => judge.run(),
        Task::Intrinsics(intrinsics) => intrinsics.run(),
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Difftest { arguments } => {
            run(cargo().args(["run", "--profile=quick", "--package=warpsmith-difftest", "--"]).args(arguments))
        }
    });
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The top of the repository, where every task runs.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

fn test() -> Result {
    // The Python packages download while the Rust builds.
    thread::scope(|scope| {
        let installing = scope.spawn(|| tools::python().map_err(|error| error.to_string()));
        let cuda_home = tools::cuda_home()?;
        lint()?;
        let cargo_test = ["test", "--workspace", "--no-fail-fast", "--", "--format=terse"];
        run(cargo().args(cargo_test).env("CUDA_HOME", &cuda_home))?;
        installing.join().expect("installing does not panic")?;
        python::test(&cuda_home, &[])
    })
}

fn lint() -> Result {
    run(Command::new(tools::ruff()?).args(["check", "--no-cache"]))?;
    run(Command::new(tools::ruff()?).args(["format", "--check", "--no-cache"]))?;
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args([
        "clippy",
        "--workspace",
        "--all-targets",
        "--features=warpsmith-fuzz/program",
        "--",
        "-D",
        "warnings",
    ]))
}
