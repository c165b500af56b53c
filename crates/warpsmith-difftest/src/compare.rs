//! Compiles a program in each way, runs the results, and compares the memory that they leave.

use std::fmt;
use std::io::Write;
use std::process::{Command, Stdio};

use warpsmith_driver::{Input, Libdevice, Options, Product, compile, level_of, toolkit};
use warpsmith_runtime::{Device, Gpu};

use crate::lli;
use crate::machine::{Machine, Memory};
use crate::tree::Program;

/// A way to run a program, with the digit of its `-O`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Warpsmith(&'static str),
    /// warpsmith's PTX, on a GPU and not in the simulator.
    OnGpu(&'static str),
    /// The same, with the driver's optimizer off.
    OnGpuUnoptimized(&'static str),
    /// warpsmith, on the bitcode that `opt-22 -O3` makes of the program.
    AfterOpt(&'static str),
    /// warpsmith's CUDA C++, compiled by nvcc.
    ThroughNvcc(&'static str),
    Llc(&'static str),
    /// On the processor, and not in the simulator. Above 0, opt rewrites the program first.
    Lli(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// opt has crashed.
    Rewrite,
    Compile,
    Assemble,
    /// ptxas has crashed in its optimizer, as the driver would.
    Optimize,
    Run,
    /// The result is not that of warpsmith's `-O0`.
    Compare,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub compiler: Compiler,
    pub step: Step,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.lines().next().unwrap_or("no message");
        match self.compiler {
            Compiler::Warpsmith(level) => write!(f, "-O{level}: {message}"),
            Compiler::OnGpu(level) => write!(f, "-O{level} on the GPU: {message}"),
            Compiler::OnGpuUnoptimized(level) => write!(f, "-O{level} on the GPU, unoptimized: {message}"),
            Compiler::AfterOpt(level) => write!(f, "-O{level} after opt: {message}"),
            Compiler::ThroughNvcc(level) => write!(f, "-O{level} through nvcc: {message}"),
            Compiler::Llc(level) => write!(f, "llc -O{level}: {message}"),
            Compiler::Lli(level) => write!(f, "lli -O{level}: {message}"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub program: &'a Program,
    pub text: &'a str,
    /// Whether ptxas must accept our PTX.
    pub assembles: bool,
}

impl Case<'_> {
    /// Holds each level to `-O0`, and returns their common result.
    pub fn check_levels(&self) -> Result<Memory, Failure> {
        let expected = self.outcome(Compiler::Warpsmith("0"))?;
        self.check(Compiler::Warpsmith("1"), &expected)?;
        self.check(Compiler::Warpsmith("3"), &expected)?;
        Ok(expected)
    }

    pub fn check(&self, compiler: Compiler, expected: &Memory) -> Result<(), Failure> {
        compare(compiler, &self.outcome(compiler)?, expected)
    }

    /// Whether this program fails as another did.
    pub fn fails_like(&self, original: &Failure) -> bool {
        let failure = match original.step {
            Step::Compare => self
                .outcome(Compiler::Warpsmith("0"))
                .and_then(|expected| self.check(original.compiler, &expected))
                .err(),
            _ => self.outcome(original.compiler).err(),
        };
        let gist = |failure: &Failure| {
            failure.message.split_whitespace().take(3).collect::<String>().replace(char::is_numeric, "")
        };
        failure.is_some_and(|failure| {
            (failure.compiler, failure.step) == (original.compiler, original.step)
                && (failure.step == Step::Compare || gist(&failure) == gist(original))
        })
    }

    pub(crate) fn outcome(&self, compiler: Compiler) -> Result<Memory, Failure> {
        let failure = |step| move |message| Failure { compiler, step, message };
        let ptx = match compiler {
            Compiler::Warpsmith(level) | Compiler::OnGpu(level) | Compiler::OnGpuUnoptimized(level) => {
                self.compile(level, self.text.as_bytes(), Product::Ptx)
            }
            Compiler::ThroughNvcc(level) => {
                self.compile(level, self.text.as_bytes(), Product::Cuda).and_then(|code| self.nvcc(&code))
            }
            Compiler::AfterOpt(level) => {
                self.compile(level, &self.llvm("opt-22", "3", self.text).map_err(failure(Step::Rewrite))?, Product::Ptx)
            }
            Compiler::Llc(level) => self.llvm("llc-22", level, self.text),
            Compiler::Lli(level) => return lli::run(self, level).map_err(failure(Step::Run)),
        };
        let ptx = ptx.map_err(failure(Step::Compile))?;
        if self.assembles && !matches!(compiler, Compiler::Llc(_)) {
            assemble(&ptx, &format!("sm_{}", self.program.sm), "0").map_err(failure(Step::Assemble))?;
        }
        let gpu = || Gpu::open().map_err(|error| failure(Step::Run)(error.to_string()));
        let machine = match compiler {
            Compiler::OnGpu(_) => {
                let gpu = gpu()?;
                // A crash in the driver would end this process. ptxas dies without a word.
                if assemble(&ptx, &gpu.target().to_string(), "3").is_err_and(|complaint| complaint.is_empty()) {
                    return Err(failure(Step::Optimize)("ptxas crashes".into()));
                }
                Machine::load(Box::new(gpu), &ptx)
            }
            Compiler::OnGpuUnoptimized(_) => Machine::load(Box::new(gpu()?.without_optimizer()), &ptx),
            _ => Machine::simulator(&ptx),
        };
        machine.and_then(|mut machine| machine.run("test", self.program.threads)).map_err(failure(Step::Run))
    }

    fn compile(&self, level: &str, bytes: &[u8], product: Product) -> Result<Vec<u8>, String> {
        let mut options = Options { product, libdevice: Libdevice::Absent, ..Options::default() };
        options.read.target = format!("sm_{}", self.program.sm).parse().ok();
        options.optimize.level = level_of(level).expect("a level's digit");
        options.optimize.verify_each = true;
        options.optimize.threads = 1;
        let input = Input { name: "random.ll", bytes, is_library: false };
        compile(&[input], &options).map(|output| output.text.into()).map_err(|error| error.message)
    }

    /// Runs llc or opt on a module for this program's target.
    pub(crate) fn llvm(&self, tool: &str, level: &str, module: &str) -> Result<Vec<u8>, String> {
        let mut command = llvm_tool(tool);
        command.args(["-mattr=+ptx87", &format!("-O{level}"), &format!("-mcpu=sm_{}", self.program.sm)]);
        pipe(command.args(self.program.short_pointers.then_some("-nvptx-short-ptr")), module)
    }

    fn nvcc(&self, code: &[u8]) -> Result<Vec<u8>, String> {
        let mut nvcc = Command::new(toolkit::find("bin/nvcc").ok_or("nvcc was not found; set CUDA_HOME")?);
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        nvcc.args([&format!("-arch=sm_{}", self.program.sm), "-Werror=all-warnings", "-ptx", "-x", "cu", "-"]);
        pipe(nvcc.arg("-o").arg(folder.path().join("random.ptx")), code)?;
        std::fs::read(folder.path().join("random.ptx")).map_err(|error| error.to_string())
    }
}

fn assemble(ptx: &[u8], target: &str, level: &str) -> Result<Vec<u8>, String> {
    let ptxas = toolkit::find("bin/ptxas").ok_or("ptxas was not found; set CUDA_HOME")?;
    pipe(Command::new(ptxas).args(["-w", "-arch", target, "--opt-level", level, "-o", "/dev/null", "-"]), ptx)
}

pub fn compare(compiler: Compiler, found: &Memory, expected: &Memory) -> Result<(), Failure> {
    let message = match found.iter().zip(expected).position(|(found, expected)| found != expected) {
        Some(at) => format!("byte {at} is {:#x}, but {:#x} at -O0", found[at], expected[at]),
        None if found.len() == expected.len() => return Ok(()),
        None => format!("it leaves {} bytes of {}", found.len(), expected.len()),
    };
    Err(Failure { compiler, step: Step::Compare, message })
}

/// LLVM's tools do not always end, and take long to describe a crash.
pub(crate) fn llvm_tool(name: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["20", name]).env("LLVM_DISABLE_SYMBOLIZATION", "1");
    command
}

/// Returns what a program writes, or its complaint.
pub(crate) fn pipe(command: &mut Command, input: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = child.and_then(|mut child| {
        child.stdin.take().expect("it is piped").write_all(input.as_ref())?;
        child.wait_with_output()
    });
    let output = output.map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(output.stdout)
}
