//! `cargo xtask bench`: every figure of `docs/performance.md`.
//!
//! Times are CPU time unless they say otherwise, since that suffers least from other work on the machine.

mod cases;
mod chart;
mod compile;
mod fusions;
mod nvvm;
mod scaling;
mod sdfg;
mod simulate;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum};
use tempfile::TempDir;

use self::cases::Case;
use self::chart::Bars;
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
    /// Draw the comparisons into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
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
    /// Whole processes from optimized IR to a cubin, beside llc-22 and ptxas
    Cubin,
    /// SDFGs to PTX and to a cubin, beside DaCe and nvcc
    Sdfg,
    /// Fusions at full size: time to PTX, spills, and traffic on the simulator
    Fusions,
    /// Time in each stage of the compiler
    Stages,
    /// What our PTX costs ptxas, beside the reference PTX
    Ptxas,
    /// A whole compilation in Triton and in Numba, without warpsmith and with it
    Jits,
    /// Instructions a second, on one core and on all
    Simulator,
    /// A sanitized launch, beside a plain one
    Sanitizer,
    /// What the sanitizer reports once a kernel has lost a barrier or a bounds check
    Mutants,
}

/// What every section needs.
struct Context {
    products: Products,
    cuda_home: PathBuf,
    cases: Vec<Case>,
    scratch: TempDir,
    /// Of the comparisons so far.
    bars: RefCell<Vec<Bars>>,
}

impl Bench {
    pub fn run(self) -> Result {
        let corpus = Path::new(SHARED).join("corpus");
        let folder = self.cases.unwrap_or(if corpus.is_dir() { corpus } else { OWN_CASES.into() });
        let (cases, cuda_home, products) = (cases::find(&folder)?, tools::cuda_home()?, self.build.run()?);
        println!("{} cases from {}", cases.len(), folder.display());
        let context = &Context { products, cuda_home, cases, scratch: TempDir::new()?, bars: RefCell::default() };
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
                Section::Cubin => compile::to_cubin(context),
                Section::Sdfg => sdfg::beside_dace(context),
                Section::Fusions => fusions::at_full_size(context),
                Section::Stages => compile::stages(context),
                Section::Ptxas => compile::ptxas_time(context),
                Section::Jits => run(self.build.python()?.arg("crates/xtask/src/bench/jits.py").arg(&folder)),
                Section::Simulator => simulate::rates(context),
                Section::Sanitizer => simulate::sanitizer(context, "cost", &folder),
                Section::Mutants => simulate::sanitizer(context, "mutants", &folder),
            }?;
        }
        Ok(self.chart.map_or(Ok(()), |file| fs::write(file, chart::draw(&context.bars.borrow())))?)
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
    work: &'static str,
    peer: &'static str,
    /// Ours and theirs.
    seconds: Vec<[f64; 2]>,
}

impl Comparison {
    fn new(work: &'static str, peer: &'static str) -> Self {
        Self { work, peer, seconds: Vec::new() }
    }

    fn add(&mut self, name: &str, ours: f64, theirs: f64) -> Result {
        if ours.min(theirs) <= 0.0 {
            return Err(format!("{name} seemed to take no time; the machine is too busy to measure on").into());
        }
        self.seconds.push([ours, theirs]);
        println!("{name:44} {:9.3} ms   {} {:9.2} ms {:7.2}x", ours * 1e3, self.peer, theirs * 1e3, theirs / ours);
        Ok(())
    }

    fn finish(self, context: &Context) -> Result {
        let (Self { work, peer, seconds }, count) = (&self, self.seconds.len());
        let least =
            seconds.iter().map(|[ours, theirs]| theirs / ours).reduce(f64::min).ok_or("no case has this form")?;
        let [ours, theirs] =
            [0, 1].map(|side| (seconds.iter().map(|pair| pair[side].ln()).sum::<f64>() / count as f64).exp());
        println!("{:.2} ms against {:.2} ms (geometric means of {count})", ours * 1e3, theirs * 1e3);
        println!("{:.2}x as fast as {peer} (least {least:.2}x)", theirs / ours);
        context.bars.borrow_mut().push(Bars { work, peer, ours, theirs });
        Ok(())
    }
}
