//! The interface that the simulator and a GPU share.

use std::fmt;
use std::time::Duration;

use warpsmith_ptx::Target;
use warpsmith_sim::{Control, Fault, Finding, Kernel, Launch, LoadError, Statistics, Watch};

/// Something that runs PTX. Its modules, and memory that is not freed, last until it is dropped.
///
/// Fills, copies and enqueued launches happen in order, and may still be in progress when their call returns. Whatever
/// comes later sees their results, and may fail in their place.
pub trait Device {
    fn name(&self) -> &str;

    /// What to compile for when neither the user nor the module names a target.
    fn target(&self) -> Target;

    /// What bounds the blocks of a cooperative launch.
    fn multiprocessors(&self) -> u32;

    /// Sets what the simulator looks out for from now on. A GPU counts no traffic, and refuses to sanitize.
    fn watch(&mut self, watch: Watch) -> Result<(), Error>;

    /// What the sanitizer has found since the last call, also in launches that faulted. Each bug comes once.
    fn take_findings(&mut self) -> Vec<Finding>;

    /// Returns the address of `size` bytes with no particular content. Faults near them may mention `name`.
    fn allocate(&mut self, size: u64, name: &str) -> Result<u64, Error>;

    fn free(&mut self, address: u64) -> Result<(), Error>;

    /// Writes `count` copies of `element` side by side. The address is aligned to the element, or to 4 if that is less.
    fn fill(&mut self, address: u64, element: &[u8], count: u64) -> Result<(), Error>;

    /// Copies between two ranges of the device's memory that do not overlap.
    fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), Error>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error>;

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error>;

    fn load(&mut self, ptx: &str) -> Result<Module, Error>;

    /// The kernels of a module, as its PTX declares them.
    fn kernels(&self, module: Module) -> &[Kernel];

    /// Starts a kernel. A GPU ignores `control`, and its driver prints the kernel's output itself.
    fn enqueue(&mut self, module: Module, launch: &Launch, control: Control) -> Result<(), Error>;

    /// Makes the next sequence find none of its data in the cache. This keeps a GPU busy while the host prepares that
    /// sequence, so the delay of its first launch is not timed either.
    fn flush_cache(&mut self) -> Result<(), Error>;

    /// Marks the start of a sequence of work.
    fn begin(&mut self) -> Result<(), Error>;

    /// Waits for all work, and says what it took since [`Device::begin`].
    fn finish(&mut self) -> Result<Cost, Error>;

    /// Runs a kernel to its end, as a sequence of its own.
    fn launch(&mut self, module: Module, launch: &Launch, control: Control) -> Result<Cost, Error> {
        self.begin()?;
        self.enqueue(module, launch, control)?;
        self.finish()
    }
}

/// A module that a [`Device`] has loaded. It means nothing to another device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module(pub(crate) usize);

/// What a sequence of work took.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// On a GPU, from the start of the sequence to its end. On the simulator, that of the launches alone.
    pub time: Duration,
    /// What only the simulator knows, summed over the launches, if there were any.
    pub simulation: Option<Statistics>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// PTX that is malformed, or that the simulator cannot run.
    Ptx(LoadError),
    /// A simulated thread did something wrong.
    Fault(Box<Fault>),
    /// The arguments, the shape of the launch or the memory asked for do not suit the kernel or the device.
    Request(String),
    /// The CUDA driver is missing, or one of its calls failed.
    Driver(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ptx(error) => error.fmt(f),
            Self::Fault(fault) => fault.fmt(f),
            Self::Request(message) | Self::Driver(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
