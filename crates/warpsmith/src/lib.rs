//! A fast GPU compiler, and a simulator that runs its output without a GPU.
//!
//! [`compile`] turns LLVM IR, a DaCe SDFG or an nvFuser fusion into PTX, and [`builder`] does the same for kernels that
//! are described in Rust. A [`Device`] runs the result.
//!
//! ```
//! use warpsmith::{Device, Launch, Options, Source};
//!
//! let ir = "define ptx_kernel void @answer(ptr %out) {
//!             store i32 42, ptr %out
//!             ret void
//!           }";
//! let options = Options::default().target("sm_90".parse()?);
//! let output = warpsmith::compile(&[Source::new("answer.ll", ir)], &options)?;
//! assert!(output.ptx().contains(".entry answer"));
//!
//! let mut out = [0];
//! Device::simulator().launch(&output, &Launch::new("answer"), [(&mut out).into()])?;
//! assert_eq!(out, [42]);
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! Compilations share no state, so any number may run at once. Turn off the default `cli` feature to build the
//! library alone.

#![warn(missing_docs)]

mod argument;
pub mod builder;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod data_type;
mod device;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use warpsmith_driver as driver;

pub use self::argument::{Argument, Array};
pub use self::data_type::{DataType, Element};
pub use self::device::{Device, Launch};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/language-authors.md")]
struct Manual;

/// Compiles one SDFG or one fusion, or links any number of LLVM modules, to one module of PTX.
///
/// NVIDIA's libdevice is linked too if a source needs it; see [`Options::libdevice`].
///
/// # Errors
///
/// If a source is malformed, or asks for something that the target cannot do. A bug in warpsmith is also returned
/// as an error, which says "internal error".
pub fn compile(sources: &[Source<'_>], options: &Options) -> Result<Output, Error> {
    let inputs: Vec<_> = sources.iter().map(|source| source.0).collect();
    let compiled = driver::compile(&inputs, &options.0).map_err(Error::of_compiler)?;
    Ok(Output { compiled, signatures: HashMap::new() })
}

/// LLVM IR as text or bitcode, from LLVM 7 or later; a saved SDFG, plain or gzipped; or the Python text of a fusion.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a>(driver::Input<'a>);

impl<'a> Source<'a> {
    /// The name appears in errors and warnings, and no file is opened. If it does not end in `.ll`, `.sdfg` or `.py`,
    /// the content tells the language.
    pub fn new(name: &'a str, content: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(driver::Input { name, bytes: content.as_ref(), is_library: false })
    }
}

/// How to compile. The defaults are those of `warpsmith compile`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(driver::Options);

impl Options {
    /// The GPU to compile for. By default it is the module's `target-cpu`, or else `sm_75`.
    pub fn target(mut self, target: Target) -> Self {
        self.0.read.target = Some(target.0);
        self
    }

    /// How much to optimize. The default is [`OptLevel::O3`].
    pub fn opt_level(mut self, level: OptLevel) -> Self {
        self.0.optimize.level = match level {
            OptLevel::O0 => driver::Level::Minimal,
            OptLevel::O1 => driver::Level::Short,
            OptLevel::O2 | OptLevel::O3 => driver::Level::Full,
        };
        self
    }

    /// Gives shared, constant and local pointers 32 bits, even if the data layout does not.
    pub fn short_pointers(mut self, short: bool) -> Self {
        self.0.read.short_pointers = short;
        self
    }

    /// Whether subnormal `f32` values are flushed to zero. By default the IR decides.
    pub fn ftz(mut self, flush: bool) -> Self {
        self.0.read.ftz = Some(flush);
        self
    }

    /// Whether `f32` division is rounded correctly. By default the IR decides.
    pub fn prec_div(mut self, precise: bool) -> Self {
        self.0.set_precise_division(precise);
        self
    }

    /// Whether `f32` square roots are rounded correctly. By default the IR decides.
    pub fn prec_sqrt(mut self, precise: bool) -> Self {
        self.0.read.precise_sqrt = Some(precise);
        self
    }

    /// Whether multiplications fuse with additions. By default only those marked `contract` do.
    pub fn fmad(mut self, fuse: bool) -> Self {
        self.0.read.fuse = Some(fuse);
        self
    }

    /// Gives the shape of a fusion's next input, starting with the first. A fusion is compiled for the sizes of its
    /// inputs, so it needs these unless its text has them. A scalar has no axes.
    pub fn input_shape(mut self, shape: &[usize]) -> Self {
        let shape = shape.iter().map(|&extent| extent as u64).collect();
        self.0.input_shapes.push(driver::InputShape { dtype: None, shape, value: None });
        self
    }

    /// Makes it an error, and not a warning, that a connector of an SDFG has another type than its data.
    pub fn deny_conversions(mut self, deny: bool) -> Self {
        self.0.deny_conversions = deny;
        self
    }

    /// NVIDIA's `libdevice.10.bc`, which is read only if it is needed. By default it is looked for under
    /// `CUDA_HOME`, in the toolkit's usual folders, and then among the packages of `python3`.
    pub fn libdevice(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.libdevice = driver::Libdevice::File(file.into());
        self
    }
}

/// How much to optimize.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only what correct and conventional PTX needs.
    O0,
    /// The few passes that IR still needs after LLVM has optimized it.
    O1,
    /// At present the same as `O3`.
    O2,
    /// Everything.
    O3,
}

/// A GPU architecture, parsed from a name such as `sm_75` or `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(driver::Target);

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        name.parse().map(Self).map_err(Error::new)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The result of a compilation.
#[derive(Clone, Debug)]
pub struct Output {
    compiled: driver::Output,
    /// Of the kernels that came from the builder.
    signatures: HashMap<String, builder::Signature>,
}

impl Output {
    /// The PTX, which `ptxas` and the CUDA driver take.
    pub fn ptx(&self) -> &str {
        &self.compiled.text
    }

    /// Each warning, ready to show. The wording may change between versions.
    pub fn warnings(&self) -> impl Iterator<Item = impl fmt::Display> {
        self.compiled.warnings.iter()
    }
}

/// Why building, compiling or running failed. It displays as a report for users, whose wording may change.
#[derive(Clone)]
pub struct Error(String);

impl Error {
    fn new(message: impl fmt::Display) -> Self {
        Self(format!("error: {message}"))
    }

    fn of_compiler(error: driver::Error) -> Self {
        Self(error.report)
    }
}

/// The same report, since this is what `main` and `unwrap` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
