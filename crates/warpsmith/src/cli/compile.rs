//! `warpsmith compile` and `warpsmith check`, and the compiler's flags, which `run` shares.

use std::io::{self, IsTerminal};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use warpsmith_driver::{Language, Level, Libdevice, Options, Output, Product, Target, level_of, pass_names, toolkit};
use warpsmith_runtime::Device;

use super::failure::{Failure, Result};
use super::input::InputFile;
use super::output::{self, note};
use super::value::Value;

#[derive(Args)]
pub struct Compile {
    /// An SDFG, a fusion, or modules of LLVM IR, which are linked; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value = "ptx")]
    emit: Emit,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub struct Check {
    /// An SDFG, a fusion, or modules of LLVM IR, which are linked; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Emit {
    Ptx,
    #[value(help = "warpsmith's own IR, after optimization")]
    Ir,
    #[value(help = "machine code, through ptxas")]
    Cubin,
    #[value(help = "CUDA C++ for nvcc or NVRTC")]
    Cuda,
}

#[derive(Args)]
#[command(next_help_heading = "Compilation", args_override_self = true)]
pub struct Flags {
    /// The GPU architecture [default: the module's target-cpu; else sm_75, or for `run` the device's]
    #[arg(long, value_name = "sm_NN")]
    target: Option<Target>,
    /// 0: only what PTX needs; 1: for IR that is optimized already; 2 and 3: everything
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = parse_level)]
    level: Level,
    /// Give shared, constant and local pointers 32 bits
    #[arg(long)]
    short_pointers: bool,
    /// Flush subnormal f32 values to zero
    #[arg(long, value_name = "BOOL")]
    ftz: Option<bool>,
    /// Round f32 division correctly
    #[arg(long, value_name = "BOOL")]
    prec_div: Option<bool>,
    /// Round f32 square roots correctly
    #[arg(long, value_name = "BOOL")]
    prec_sqrt: Option<bool>,
    /// Fuse multiplications with additions [default: those marked `contract`]
    #[arg(long, value_name = "BOOL")]
    fmad: Option<bool>,
    /// NVIDIA's libdevice.10.bc [default: found through CUDA_HOME, the toolkit's folders or NVIDIA's wheel]
    #[arg(long, value_name = "FILE")]
    libdevice: Option<PathBuf>,
    /// The most threads to compile and simulate on [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The next argument. For a kernel: i32:5, x.npy or {i32:4,x.npy}. For a fusion: 2.5, x.npy or a shape, [8,1024]
    #[arg(long = "arg", value_name = "A", allow_negative_numbers = true, help_heading = None::<&str>)]
    pub arguments: Vec<String>,
    /// Refuse an SDFG in which a connector has another type than its data
    #[arg(long)]
    deny_conversions: bool,
    /// Print how a fusion is divided into kernels, and how each is scheduled
    #[arg(long)]
    explain: bool,

    /// Print the time of each stage and pass
    #[arg(long, help_heading = INSIDE)]
    time_passes: bool,
    /// Print the IR after these passes
    #[arg(long, help_heading = INSIDE, value_name = "PASS", value_delimiter = ',', value_parser = pass_name())]
    dump_after: Vec<String>,
    /// Skip these passes, unless correct PTX depends on them
    #[arg(long, help_heading = INSIDE, value_name = "PASS", value_delimiter = ',', value_parser = pass_name())]
    #[arg(hide_possible_values = true)]
    disable_pass: Vec<String>,
    /// Verify the IR after every pass
    #[arg(long, help_heading = INSIDE)]
    verify_each: bool,
    /// Do all the work N times, to measure it
    #[arg(long, help_heading = INSIDE, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
}

const INSIDE: &str = "Looking inside the compiler";

fn pass_name() -> PossibleValuesParser {
    PossibleValuesParser::new(pass_names())
}

fn parse_level(digit: &str) -> std::result::Result<Level, &'static str> {
    level_of(digit).ok_or("the levels are 0, 1, 2 and 3")
}

impl Compile {
    pub fn execute(self) -> Result {
        let files = InputFile::read_all(&self.inputs)?;
        if self.emit == Emit::Cubin && self.output.as_path() == "-" && io::stdout().is_terminal() {
            return Err(Failure::usage("a cubin is not text; name a file with `-o`"));
        }
        let arrays = self.flags.arguments.iter().map(PathBuf::from).collect::<Vec<_>>();
        output::spare_inputs(&self.output, self.inputs.iter().chain(&arrays))?;
        let product = match self.emit {
            Emit::Ir => Product::Ir,
            Emit::Cuda => Product::Cuda,
            Emit::Ptx | Emit::Cubin => Product::Ptx,
        };
        let compiled = self.flags.compile_only(&files, product)?;
        match self.flags.explanation(&compiled) {
            "" => {}
            text if self.output.as_path() == "-" => note(text.trim_end()),
            text => output::print(text)?,
        }
        let bytes = if self.emit == Emit::Cubin { assemble(&compiled)? } else { compiled.text.into_bytes() };
        output::write(&self.output, &bytes)
    }
}

impl Check {
    pub fn execute(self) -> Result {
        let files = InputFile::read_all(&self.inputs)?;
        // Most of a fusion can be checked without the sizes that its PTX would need.
        let product = if files[0].language == Language::Fusion { Product::Nothing } else { Product::Ptx };
        let compiled = self.flags.compile_only(&files, product)?;
        output::print(self.flags.explanation(&compiled))
    }
}

impl Flags {
    /// The values of `--arg`, which outside a kernel's launch are the inputs of a fusion.
    pub fn fusion_inputs(&self, files: &[InputFile]) -> Result<Vec<Value>> {
        match files[0].language {
            Language::Fusion => self.arguments.iter().map(|text| Value::load(text)).collect(),
            _ if self.arguments.is_empty() => Ok(Vec::new()),
            Language::Sdfg => Err(Failure::usage("an SDFG takes no `--arg`; run it with `--set NAME=VALUE`")),
            _ => Err(Failure::usage("`--arg` is for running a kernel, and for the sizes of a fusion")),
        }
    }

    fn compile_only(&self, files: &[InputFile], product: Product) -> Result<Output> {
        self.compile(files, &self.fusion_inputs(files)?, product, None)
    }

    pub fn compile(
        &self,
        files: &[InputFile],
        fusion_inputs: &[Value],
        product: Product,
        device: Option<&dyn Device>,
    ) -> Result<Output> {
        let (deny_conversions, input_shapes) =
            (self.deny_conversions, fusion_inputs.iter().map(Value::shape).collect());
        let mut options = Options { product, deny_conversions, input_shapes, ..Options::default() };
        options.multiprocessors = device.map(Device::multiprocessors);
        if let Some(path) = &self.libdevice {
            fs::metadata(path).map_err(Failure::cannot("read", path))?;
            options.libdevice = Libdevice::File(path.clone());
        }
        if let Some(precise) = self.prec_div {
            options.set_precise_division(precise);
        }
        let Options { read, optimize, .. } = &mut options;
        read.target = self.target;
        read.default_target = device.map_or(Target::SM_75, Device::target);
        read.short_pointers = self.short_pointers;
        read.ftz = self.ftz;
        read.precise_sqrt = self.prec_sqrt;
        read.fuse = self.fmad;
        optimize.level = self.level;
        optimize.disabled = self.disable_pass.clone();
        optimize.dump_after = self.dump_after.clone();
        optimize.threads = self.threads.map_or(0, NonZeroUsize::get);
        optimize.verify_each = self.verify_each;
        optimize.time_passes = self.time_passes;
        compile_and_report(files, &options, self.repeat)
    }

    /// What `--explain` asks for, or else nothing.
    pub fn explanation<'a>(&self, compiled: &'a Output) -> &'a str {
        compiled.host.as_ref().filter(|_| self.explain).map_or("", |host| &host.explanation)
    }
}

/// Compiles from the bytes `times` times, and prints warnings, dumps and mean timings once.
pub fn compile_and_report(files: &[InputFile], options: &Options, times: NonZeroU32) -> Result<Output> {
    let inputs: Vec<_> = files.iter().map(InputFile::as_input).collect();
    let compile = || warpsmith_driver::compile(&inputs, options).map_err(Failure::rendered);
    let start = Instant::now();
    let mut output = compile()?;
    for _ in 1..times.get() {
        for (sum, (_, time)) in output.timings.iter_mut().zip(compile()?.timings) {
            sum.1 += time;
        }
    }
    let total = start.elapsed();

    output.warnings.iter().for_each(note);
    for dump in &output.dumps {
        note(format!("; after {}\n{}", dump.pass, dump.text));
    }
    if options.optimize.time_passes {
        let other = total.saturating_sub(output.timings.iter().map(|timing| timing.1).sum::<Duration>());
        for (name, time) in output.timings.iter().chain(&[("other", other), ("total", total)]) {
            note(format!("{:12.1} us  {name}", time.as_secs_f64() * 1e6 / f64::from(times.get())));
        }
    }
    Ok(output)
}

fn assemble(compiled: &Output) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().map_err(Failure::cannot("write in", &env::temp_dir()))?;
    let (ptx, cubin) = (folder.path().join("kernel.ptx"), folder.path().join("kernel.cubin"));
    fs::write(&ptx, &compiled.text).map_err(Failure::cannot("write", &ptx))?;
    let program = format!("ptxas{}", env::consts::EXE_SUFFIX);
    let mut ptxas = Command::new(toolkit::find(&format!("bin/{program}")).unwrap_or(program.into()));
    let done = ptxas.arg(format!("-arch={}", compiled.target)).arg(&ptx).arg("-o").arg(&cubin).output();
    let done = done.map_err(|why| {
        let help = "help: install it with `pip install nvidia-cuda-nvcc`, or set CUDA_HOME to a toolkit";
        Failure::new(format!("`--emit cubin` needs ptxas, which cannot be started: {why}\n{help}"))
    })?;
    let log = String::from_utf8_lossy(&done.stderr);
    if !done.status.success() {
        return Err(Failure::new(format!("ptxas refused the PTX, which `--emit ptx` shows:\n{log}")));
    }
    log.lines().for_each(note);
    fs::read(&cubin).map_err(Failure::cannot("read", &cubin))
}
