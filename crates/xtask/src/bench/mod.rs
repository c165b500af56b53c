//! `cargo xtask bench`: every figure of `docs/performance.md`.
//!
//! Times are CPU time unless they say otherwise, since that suffers least from other work on the machine.

mod cases;
mod compile;
mod nvvm;
mod scaling;
mod simulate;

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum};
use tempfile::TempDir;

use self::cases::Case;
use crate::Result;
use crate::process::run;
use crate::tools::{self, Build, Products, SHARED};

/// The cases to measure where there is no corpus.
const OWN_CASES: &str = "crates/xtask/kernels";

#[derive(Args)]
pub struct Bench {
    /// What to measure [default: everything]
    #[arg(value_enum)]
    sections: Vec<Section>,
    /// A folder of cases [default: ../shared/corpus if it exists, else crates/xtask/kernels]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    #[command(flatten)]
    build: Build,
}

/// In running order. Those that measure memory come before those that make this process large.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Section {
    /// Time and memory of a whole process on a small kernel
    StartUp,
    /// Time and memory on very large inputs
    Scaling,
    /// Optimized IR, beside llc-22
    Llc,
    /// clang's unoptimized IR, beside opt-22 and llc-22
    Raw,
    /// Numba's IR and libdevice, beside NVIDIA's libNVVM
    Nvvm,
    /// Time in each stage of the compiler
    Stages,
    /// What our PTX costs ptxas, beside the reference PTX
    Ptxas,
    /// A whole compilation in Triton and in Numba, without warpsmith and with it
    Jits,
    /// Instructions a second, on one core and on all
    Simulator,
}

/// What every section needs.
struct Context {
    products: Products,
    cuda_home: PathBuf,
    cases: Vec<Case>,
    scratch: TempDir,
}

impl Bench {
    pub fn run(self) -> Result {
        let corpus = Path::new(SHARED).join("corpus");
        let folder = self.cases.unwrap_or(if corpus.is_dir() { corpus } else { OWN_CASES.into() });
        let (cases, cuda_home, products) = (cases::find(&folder)?, tools::cuda_home()?, self.build.run()?);
        println!("{} cases from {}", cases.len(), folder.display());
        let context = &Context { products, cuda_home, cases, scratch: TempDir::new()? };
        for section in Section::value_variants() {
            if !self.sections.is_empty() && !self.sections.contains(section) {
                continue;
            }
            let value = section.to_possible_value().expect("no section is hidden");
            println!("\n## {}", value.get_help().expect("each section has a comment"));
            match section {
                Section::StartUp => compile::start_up(context),
                Section::Scaling => scaling::all_shapes(context),
                Section::Llc => compile::beside_llc(context),
                Section::Raw => compile::beside_opt_and_llc(context),
                Section::Nvvm => nvvm::beside_libnvvm(context),
                Section::Stages => compile::stages(context),
                Section::Ptxas => compile::ptxas_time(context),
                Section::Jits => run(self.build.python()?.arg("crates/xtask/src/bench/jits.py").arg(&folder)),
                Section::Simulator => simulate::rates(context),
            }?;
        }
        Ok(())
    }
}

impl Context {
    fn warpsmith(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.products.program);
        command.arg(verb).env("CUDA_HOME", &self.cuda_home);
        command
    }

    fn scratch_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

/// A table of our times beside a peer's, printed as it grows.
struct Comparison {
    peer: &'static str,
    speedups: Vec<f64>,
}

impl Comparison {
    fn with(peer: &'static str) -> Self {
        Self { peer, speedups: Vec::new() }
    }

    fn add(&mut self, name: &str, ours: f64, theirs: f64) -> Result {
        if ours.min(theirs) <= 0.0 {
            return Err(format!("{name} seemed to take no time; the machine is too busy to measure on").into());
        }
        self.speedups.push(theirs / ours);
        println!("{name:44} {:9.3} ms   {} {:9.2} ms {:7.2}x", ours * 1e3, self.peer, theirs * 1e3, theirs / ours);
        Ok(())
    }

    fn finish(self) -> Result {
        let least = self.speedups.iter().copied().reduce(f64::min).ok_or("no case has this form")?;
        let count = self.speedups.len();
        let mean = (self.speedups.iter().map(|speedup| speedup.ln()).sum::<f64>() / count as f64).exp();
        println!("{mean:.2}x as fast as {} (geometric mean of {count}; least {least:.2}x)", self.peer);
        Ok(())
    }
}
