//! One compilation, from bytes to PTX: read and link, optimize, legalize, write.
//!
//! The library, the program and the libNVVM stand-in are thin layers over [`compile`]. This crate is internal to
//! warpsmith and has no stable interface.

mod language;
mod program;
mod text;
pub mod toolkit;

use std::cell::OnceCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fmt, fs};

pub use language::Language;
pub use program::{Host, InputShape};
pub use text::decode_text;
use warpsmith_ir::driver::guarded;
use warpsmith_ir::{Diagnostic, Module, Sources};
pub use warpsmith_ir::{PtxVersion, Target};
pub use warpsmith_llvm::{Division, is_bitcode};
pub use warpsmith_opt::{Dump, Level, pass_names};

/// How many bytes all inputs may have together.
pub const MAX_INPUT_BYTES: usize = Sources::MAX_BYTES;

/// The passes that would only make C++ harder to read, since its compiler does the same.
const LEFT_TO_NVCC: [&str; 4] = ["unroll-partly", "step-pointers", "recompute", "slot-addresses"];

/// The content of a file, in any [`Language`].
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// For messages, and for [`Language::of`].
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// A library gives only what the other inputs lack.
    pub is_library: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Its `fold` and `keep_names` are not read; they follow from the level and the product.
    pub read: warpsmith_llvm::Options,
    /// Its `verify_each`, `time_passes` and `threads` cover the other stages too.
    pub optimize: warpsmith_opt::Options,
    /// `None` asks for the least that serves.
    pub ptx_version: Option<PtxVersion>,
    pub libdevice: Libdevice,
    pub product: Product,
    /// Makes it an error that a connector of an SDFG has another type than its data.
    pub deny_conversions: bool,
    /// The first inputs of a fusion, which is scheduled for their sizes.
    pub input_shapes: Vec<InputShape>,
    /// Of the device that a fusion will run on, if that is known.
    pub multiprocessors: Option<u32>,
}

/// Where `__nv_` functions come from if no input defines them.
#[derive(Clone, Debug, Default)]
pub enum Libdevice {
    #[default]
    Search,
    File(PathBuf),
    /// Nowhere: they stay undefined.
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Product {
    #[default]
    Ptx,
    /// CUDA C++.
    Cuda,
    /// Our own IR, as the optimizer leaves it.
    Ir,
    /// No text: the inputs are only read and linked.
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub text: String,
    pub target: Target,
    /// For an SDFG or a fusion.
    pub host: Option<Host>,
    /// Each as a user sees it.
    pub warnings: Vec<String>,
    /// Each stage and pass, if [`warpsmith_opt::Options::time_passes`] is set.
    pub timings: Vec<(&'static str, Duration)>,
    pub dumps: Vec<Dump>,
}

#[derive(Clone, Debug)]
pub struct Error {
    /// One line, without a place.
    pub message: String,
    /// The whole error as a user sees it.
    pub report: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

impl std::error::Error for Error {}

impl Options {
    /// Sets the accuracy of `f32` division as nvcc's `--prec-div` does.
    pub fn set_precise_division(&mut self, precise: bool) {
        self.read.division = Some(if precise { Division::Precise } else { Division::Full });
    }

    fn reading(&self) -> warpsmith_llvm::Options {
        let (fold, keep_names) = (self.optimize.level > Level::Minimal, self.product == Product::Cuda);
        warpsmith_llvm::Options { fold, keep_names, ..self.read.clone() }
    }

    /// What they mean for generated kernels. Where they leave something open, it is as nvcc has it.
    pub fn generating(&self) -> warpsmith_kernels::Options {
        let (read, usual) = (self.reading(), warpsmith_kernels::Options::default());
        warpsmith_kernels::Options {
            target: read.target.unwrap_or(read.default_target),
            short_pointers: read.short_pointers,
            fold: read.fold,
            ftz: read.ftz.unwrap_or(usual.ftz),
            precise_division: read.division.map_or(usual.precise_division, |division| division == Division::Precise),
            precise_sqrt: read.precise_sqrt.unwrap_or(usual.precise_sqrt),
            fuse: read.fuse.unwrap_or(usual.fuse),
        }
    }
}

/// The level that `-O` and this digit stand for.
pub fn level_of(digit: &str) -> Option<Level> {
    match digit {
        "0" => Some(Level::Minimal),
        "1" => Some(Level::Short),
        "2" | "3" => Some(Level::Full),
        _ => None,
    }
}

/// Compiles one SDFG, one fusion, or any number of LLVM modules. A panic in any stage comes back as an internal error.
pub fn compile(inputs: &[Input<'_>], options: &Options) -> Result<Output, Error> {
    let mut languages = inputs.iter().map(|input| (input, Language::of(input.name, input.bytes)));
    let Some((input, language)) = languages.find(|(_, language)| *language != Language::Llvm) else {
        return compile_llvm(inputs, options);
    };
    let mut sources = Sources::default();
    let refuse = |help| Err(Diagnostic::error(format!("`{}` is {language}, not LLVM IR", input.name)).help(help));
    let opened = match language {
        Language::Sdfg if inputs.len() == 1 => program::open_sdfg(input, &mut sources),
        Language::Fusion if inputs.len() == 1 => program::open_fusion(input, &mut sources),
        Language::Ptx => refuse("PTX can only be run, and only as the one input"),
        _ => refuse("only LLVM IR can be linked; compile this input alone"),
    };
    let outcome = opened.and_then(|read| {
        let mut pipeline = Pipeline::new(options, input.name);
        let source = &sources.iter().as_slice()[0];
        let (module, host) = pipeline.stage("read", |this| read(source, options, &mut this.warnings))?;
        let module = pipeline.stage("link", |this| this.link_generated(module))?;
        pipeline.finish(module, Some(host), &sources)
    });
    rendered(outcome, &sources)
}

/// As [`compile`], for inputs that are LLVM IR whatever their names.
pub fn compile_llvm(inputs: &[Input<'_>], options: &Options) -> Result<Output, Error> {
    let mut sources = Sources::default();
    let mut pipeline = Pipeline::new(options, inputs.first().map_or("no input", |input| input.name));
    let outcome = add_sources(inputs, &mut sources).and_then(|modules| {
        let module = pipeline.stage("read", |this| this.read(&sources, modules))?;
        pipeline.finish(module, None, &sources)
    });
    rendered(outcome, &sources)
}

/// Compiles a module that was built with [`Options::generating`], and has no text of its own.
pub fn compile_generated(module: Module, options: &Options) -> Result<Output, Error> {
    let (sources, mut pipeline) = (Sources::default(), Pipeline::new(options, "the module"));
    let linked = pipeline.stage("link", |this| this.link_generated(module));
    rendered(linked.and_then(|module| pipeline.finish(module, None, &sources)), &sources)
}

fn rendered(outcome: warpsmith_ir::Result<Output>, sources: &Sources<'_>) -> Result<Output, Error> {
    outcome.map_err(|error| Error { report: error.render(sources), message: error.message })
}

/// Adds the modules and then the libraries, and returns the number of modules.
fn add_sources<'a>(inputs: &[Input<'a>], sources: &mut Sources<'a>) -> warpsmith_ir::Result<usize> {
    let (libraries, modules): (Vec<&Input>, _) = inputs.iter().partition(|input| input.is_library);
    for input in modules.iter().chain(&libraries) {
        let is_text = !is_bitcode(input.bytes);
        let bytes = if is_text { decode_text(input.bytes) } else { input.bytes.into() };
        sources.add(input.name.to_owned(), bytes, is_text)?;
    }
    Ok(modules.len())
}

struct Pipeline<'a> {
    options: &'a Options,
    first_name: &'a str,
    warnings: Vec<Diagnostic>,
    timings: Vec<(&'static str, Duration)>,
}

impl<'a> Pipeline<'a> {
    fn new(options: &'a Options, first_name: &'a str) -> Self {
        Self { options, first_name, warnings: Vec::new(), timings: Vec::new() }
    }

    /// Optimizes a linked module, and writes the product.
    fn finish(mut self, mut module: Module, host: Option<Host>, sources: &Sources<'_>) -> warpsmith_ir::Result<Output> {
        let Options { optimize, ptx_version, product, .. } = self.options;
        let mut optimize = optimize.clone();
        if *product == Product::Cuda {
            optimize.disabled.extend(LEFT_TO_NVCC.map(String::from));
        }
        let target = module.symbols.target;
        let mut dumps = Vec::new();
        if *product != Product::Nothing {
            let report = guarded("optimize", self.first_name, || warpsmith_opt::optimize(&mut module, &optimize))?;
            self.timings.extend(report.timings);
            dumps = report.dumps;
        }
        let text = match product {
            Product::Nothing => String::new(),
            Product::Ir => self.stage("write", |_| {
                Ok(host.as_ref().map_or_else(|| module.to_string(), |host| format!("{module}\n{}", host.program)))
            })?,
            Product::Ptx | Product::Cuda => {
                let (ptx_version, verify, threads) = (*ptx_version, optimize.verify_each, optimize.threads);
                let options = &warpsmith_codegen::Options { ptx_version, verify, threads };
                let legalized = self.stage("legalize", |_| warpsmith_codegen::legalize(module, options))?;
                self.stage("write", |this| match product {
                    Product::Cuda => {
                        legalized.write_cuda(host.as_ref().map(|host| &host.program), options, &mut this.warnings)
                    }
                    _ => legalized.write_ptx(options, &mut this.warnings),
                })?
            }
        };
        let warnings = self.warnings.iter().map(|warning| warning.render(sources)).collect();
        Ok(Output { text, target, host, warnings, timings: self.timings, dumps })
    }

    fn stage<T>(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&mut Self) -> warpsmith_ir::Result<T>,
    ) -> warpsmith_ir::Result<T> {
        let start = self.options.optimize.time_passes.then(Instant::now);
        let result = guarded(name, self.first_name, || work(self))?;
        self.timings.extend(start.map(|start| (name, start.elapsed())));
        Ok(result)
    }

    fn read(&mut self, sources: &Sources<'_>, modules: usize) -> warpsmith_ir::Result<Module> {
        let (modules, libraries) = sources.iter().as_slice().split_at(modules);
        let (options, loaded) = (self.options, OnceCell::new());
        let libdevice = &|| options.libdevice.load_once(&loaded);
        let inputs = warpsmith_llvm::Inputs { modules, libraries, libdevice };
        warpsmith_llvm::read(&inputs, &options.reading(), &mut self.warnings)
    }

    fn link_generated(&self, module: Module) -> warpsmith_ir::Result<Module> {
        let (options, loaded) = (self.options, OnceCell::new());
        // With its default flags nvcc links the same code, and a reader is better off with `expf(x)`.
        let warpsmith_kernels::Options { ftz, precise_division, precise_sqrt, fuse, .. } = options.generating();
        if options.product == Product::Cuda && !ftz && precise_division && precise_sqrt && fuse {
            return Ok(module);
        }
        warpsmith_llvm::link_libdevice(module, &|| options.libdevice.load_once(&loaded), &options.reading())
    }
}

impl Libdevice {
    fn load_once<'a>(&self, loaded: &'a OnceCell<warpsmith_ir::Result<Vec<u8>>>) -> warpsmith_ir::Result<&'a [u8]> {
        loaded.get_or_init(|| self.load()).as_deref().map_err(Clone::clone)
    }

    fn load(&self) -> warpsmith_ir::Result<Vec<u8>> {
        let path = match self {
            Self::Absent => return Ok(Vec::new()),
            Self::File(path) => path.clone(),
            Self::Search => toolkit::find("nvvm/libdevice/libdevice.10.bc").ok_or_else(|| {
                Diagnostic::error("no CUDA toolkit or wheel that has it was found").help(
                    "install it with `pip install nvidia-nvvm`, set CUDA_HOME to a toolkit, or pass `--libdevice FILE`",
                )
            })?,
        };
        fs::read(&path)
            .map_err(|why| Diagnostic::error(format!("cannot read libdevice at `{}`: {why}", path.display())))
    }
}
