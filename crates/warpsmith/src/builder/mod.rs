//! Builds kernels from Rust, for people who write a GPU language of their own.
//!
//! ```
//! use warpsmith::builder::{Axis, Module, Op, Space, Type};
//! use warpsmith::{DataType, Device, Launch, Options};
//!
//! let mut module = Module::new(&Options::default());
//! module.kernel("square", |k| {
//!     let numbers = k.parameter("numbers", Type::Pointer(Space::Global, DataType::I32))?;
//!     let own = k.offset(numbers, k.thread_index(Axis::X))?;
//!     let x = k.load(own)?;
//!     k.store(own, k.apply(Op::Mul, x, x)?)
//! })?;
//! let output = module.compile()?;
//!
//! let mut numbers = [1, 2, 3];
//! Device::simulator().launch(&output, &Launch::new("square").block([3]), [(&mut numbers).into()])?;
//! assert_eq!(numbers, [1, 4, 9]);
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! Types are data, since a language learns them from its source. Nothing is converted in silence: the call that mixes
//! two types or two address spaces returns an error and adds nothing to the kernel. So does one that uses a value after
//! the branch or the loop that made it has ended; a [`Variable`] carries a value out.
//!
//! A value belongs to its kernel by its lifetime, so using it in another does not compile:
//!
//! ```compile_fail,E0521
//! # use warpsmith::builder::Module;
//! let (mut module, mut kept) = (Module::new(&Default::default()), None);
//! module.kernel("first", |k| Ok::<_, warpsmith::Error>(kept = Some(k.constant(1))));
//! module.kernel("second", |k| k.variable(kept.unwrap()).map(drop));
//! ```

mod control;
mod kernel;
mod memory;
mod operations;

use std::collections::HashMap;
use std::fmt;

use warpsmith_driver as driver;
use warpsmith_kernels::ModuleBuilder;

pub use self::control::Variable;
pub use self::kernel::{Kernel, Value};
pub use self::operations::{Axis, Op};
use crate::{DataType, Error, Options, Output};

/// The type of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// A number, or a `Bool`.
    Number(DataType),
    /// The address of an element in a space.
    Pointer(Space, DataType),
}

impl From<DataType> for Type {
    fn from(data_type: DataType) -> Self {
        Self::Number(data_type)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(data_type) => data_type.fmt(f),
            Self::Pointer(space, element) => write!(f, "*{space} {element}"),
        }
    }
}

/// The memory that a pointer leads into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// The device's memory.
    Global,
    /// The device's memory, where nothing writes while the kernel runs. Reading it can be faster.
    ReadOnly,
    /// The memory of a block.
    Shared,
    /// The memory of a thread.
    Local,
    /// Any but `ReadOnly`. See [`Kernel::convert`].
    Generic,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Global => "global",
            Self::ReadOnly => "read-only",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Generic => "generic",
        })
    }
}

/// The name and the type of each parameter of a kernel.
pub(crate) type Signature = Vec<(String, Type)>;

/// Kernels that are compiled together.
pub struct Module {
    builder: ModuleBuilder,
    options: driver::Options,
    signatures: HashMap<String, Signature>,
}

impl Module {
    /// An empty module. Where the options leave it open, it is for `sm_75`, and multiplications fuse with additions.
    pub fn new(options: &Options) -> Self {
        let options = options.0.clone();
        Self { builder: ModuleBuilder::new(options.generating()), options, signatures: Default::default() }
    }

    /// Adds the kernel that `build` describes.
    ///
    /// # Errors
    ///
    /// If the name is taken, or is not an ASCII letter followed by letters, digits and underscores. An error of
    /// `build`, which may be of the language's own type, is passed on, and no kernel is added.
    pub fn kernel<E: From<Error>>(
        &mut self,
        name: &str,
        build: impl for<'k> FnOnce(&Kernel<'k>) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_identifier {
            let rule = "an ASCII letter followed by letters, digits and underscores";
            return Err(Error::new(format_args!("{name:?} cannot name a kernel, as it is not {rule}")).into());
        }
        if self.signatures.contains_key(name) {
            return Err(Error::new(format_args!("the module has a kernel `{name}` already")).into());
        }
        let kernel = Kernel::new(self.builder.kernel_named(name.to_owned()));
        build(&kernel)?;
        self.signatures.insert(name.to_owned(), kernel.finish()?);
        Ok(())
    }

    /// Optimizes the kernels and writes their PTX.
    ///
    /// # Errors
    ///
    /// If a kernel asks for more than the target has, such as too much shared memory, or calls a math function and
    /// libdevice is not found.
    pub fn compile(self) -> Result<Output, Error> {
        let compiled = driver::compile_generated(self.builder.finish(), &self.options).map_err(Error::of_compiler)?;
        Ok(Output { compiled, signatures: self.signatures })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("kernels", &self.signatures.keys()).finish_non_exhaustive()
    }
}
