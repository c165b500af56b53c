//! The description of a launch, and its check against the limits of the device and of the kernel.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::AddAssign;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::{Kernel, Traffic};

/// The limits of the simulated device. Those of a launch are an H100's.
pub mod limits {
    use super::Dim3;

    pub const MULTIPROCESSORS: u64 = 132;
    pub const WARPS_PER_MULTIPROCESSOR: u64 = 64;
    pub const BLOCKS_PER_MULTIPROCESSOR: u64 = 32;
    /// What each block has for CUDA's libraries, beyond its own shared memory.
    pub const RESERVED_SHARED_BYTES: u32 = 1 << 10;
    pub const SHARED_BYTES_PER_MULTIPROCESSOR: u64 = 228 << 10;
    pub const THREADS_PER_BLOCK: u64 = 1024;
    pub const BLOCK: Dim3 = Dim3::new(1024, 1024, 64);
    pub const GRID: Dim3 = Dim3::new(i32::MAX as u32, 65_535, 65_535);
    pub const BLOCKS_PER_CLUSTER: u64 = 16;
    /// Static and dynamic shared memory together.
    pub const SHARED_BYTES: u32 = 227 << 10;
    pub const PARAMETER_BYTES: u32 = 32_764;
    pub const CONSTANT_BYTES: u32 = 64 << 10;
    /// Local memory of one thread, over all its calls.
    pub const LOCAL_BYTES: u32 = 512 << 10;
    /// The registers of a kernel, over all the threads of a cluster.
    pub const REGISTER_BYTES: u64 = 4 << 30;
    /// Nested calls of one thread.
    pub const CALL_DEPTH: usize = 8192;
    /// The default size of global memory.
    pub const GLOBAL_BYTES: u64 = 16 << 30;
    /// What a kernel's `malloc` can hand out.
    pub const HEAP_BYTES: u64 = 8 << 20;
    /// `printf` output of one launch beyond this is dropped.
    pub const OUTPUT_BYTES: usize = 64 << 20;
    /// The sanitizer keeps so many distinct findings.
    pub const FINDINGS: usize = 100;
}

/// The extent of a grid, a cluster or a block, or a position in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl Dim3 {
    pub const fn new(x: u32, y: u32, z: u32) -> Self {
        Self { x, y, z }
    }

    /// The number of positions, or `u64::MAX` if there are more.
    pub fn count(self) -> u64 {
        (u64::from(self.x) * u64::from(self.y)).saturating_mul(self.z.into())
    }

    /// The position that has this index when `x` varies fastest.
    pub(crate) fn position(self, index: u64) -> Self {
        let (x, y) = (u64::from(self.x), u64::from(self.y));
        Self::new((index % x) as u32, (index / x % y) as u32, (index / x / y) as u32)
    }

    pub(crate) fn zip(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self::new(combine(self.x, other.x), combine(self.y, other.y), combine(self.z, other.z))
    }

    fn fits_in(self, limit: Self) -> bool {
        self.count() > 0 && self.zip(limit, u32::min) == self
    }
}

impl From<[u32; 3]> for Dim3 {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Dim3> for [u32; 3] {
    fn from(Dim3 { x, y, z }: Dim3) -> Self {
        [x, y, z]
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.x, self.y, self.z)
    }
}

/// One run of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub kernel: &'a str,
    /// In blocks.
    pub grid: Dim3,
    pub block: Dim3,
    pub dynamic_shared_bytes: u32,
    /// Every parameter at its [`Parameter::offset`](crate::Parameter::offset).
    pub parameters: &'a [u8],
    /// Whether all blocks must be on the device at once, so that they can wait for one another.
    pub is_cooperative: bool,
}

impl<'a> Launch<'a> {
    /// An ordinary launch without dynamic shared memory.
    pub fn new(kernel: &'a str, grid: Dim3, block: Dim3, parameters: &'a [u8]) -> Self {
        Self { kernel, grid, block, dynamic_shared_bytes: 0, parameters, is_cooperative: false }
    }

    /// How many of the blocks an H100 holds at once, unless their registers allow fewer.
    pub(crate) fn resident_blocks(&self, kernel: &Kernel) -> u64 {
        let shared_bytes = (kernel.static_shared_bytes + self.dynamic_shared_bytes).next_multiple_of(128)
            + limits::RESERVED_SHARED_BYTES;
        let by_shared = limits::SHARED_BYTES_PER_MULTIPROCESSOR / u64::from(shared_bytes);
        let by_warps = limits::WARPS_PER_MULTIPROCESSOR / self.block.count().div_ceil(32);
        limits::MULTIPROCESSORS * by_shared.min(by_warps).min(limits::BLOCKS_PER_MULTIPROCESSOR)
    }

    /// Says what the driver would refuse. GPUs differ only in how much shared memory a block may have.
    pub fn check(&self, kernel: &Kernel, shared_limit: u32) -> Result<(), String> {
        let Self { kernel: name, grid, block, dynamic_shared_bytes, parameters, .. } = *self;
        if !grid.fits_in(limits::GRID) {
            return Err(format!("a grid of {grid} is outside the device's limits, (1, 1, 1) to {}", limits::GRID));
        }
        if !block.fits_in(limits::BLOCK) || block.count() > limits::THREADS_PER_BLOCK {
            let (largest, threads) = (limits::BLOCK, limits::THREADS_PER_BLOCK);
            return Err(format!(
                "a block of {block} is outside the device's limits, (1, 1, 1) to {largest} and {threads} threads in all"
            ));
        }
        if let Some(required) = kernel.required_block.filter(|&required| required != block) {
            return Err(format!("`{name}` requires a block of {required} (`.reqntid`), not {block}"));
        }
        if let Some(most) = kernel.largest_block.map(Dim3::count).filter(|&most| most < block.count()) {
            return Err(format!("`{name}` allows {most} threads in a block (`.maxntid`), not {}", block.count()));
        }
        if let Some(cluster) = kernel.required_cluster {
            if !(1..=limits::BLOCKS_PER_CLUSTER).contains(&cluster.count()) {
                let most = limits::BLOCKS_PER_CLUSTER;
                return Err(format!("`{name}` requires clusters of {cluster}, but a cluster has 1 to {most} blocks"));
            }
            if grid.zip(cluster, |blocks, each| blocks % each) != Dim3::new(0, 0, 0) {
                return Err(format!("`{name}` requires clusters of {cluster}, which do not divide a grid of {grid}"));
            }
        }
        let shared_bytes = u64::from(kernel.static_shared_bytes) + u64::from(dynamic_shared_bytes);
        if shared_bytes > shared_limit.into() {
            return Err(format!(
                "`{name}` would have {shared_bytes} bytes of shared memory; the limit is {shared_limit}"
            ));
        }
        if parameters.len() != kernel.parameter_bytes as usize {
            return Err(format!(
                "`{name}` takes {} bytes of parameters, not {}",
                kernel.parameter_bytes,
                parameters.len()
            ));
        }
        Ok(())
    }
}

/// What a device looks out for beyond faults. Each costs time only while it is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watch {
    /// Fill in [`Statistics::traffic`].
    pub traffic: bool,
    /// Find races, uses of uninitialized memory, and overruns of shared and local variables.
    pub sanitize: bool,
}

/// How the host watches a launch and stops it. The default does neither.
#[derive(Default)]
pub struct Control<'a> {
    /// Receives what the kernel prints, in the order of its blocks, also when it faults.
    pub output: Option<&'a mut Vec<u8>>,
    /// Called on the launching thread, about ten times a second.
    pub progress: Option<&'a mut dyn FnMut(Progress)>,
    /// Setting it, from any thread or from `progress`, ends the launch.
    pub cancel: Option<&'a AtomicBool>,
    /// Ends the launch soon after this many thread-instructions.
    pub instruction_budget: Option<u64>,
    /// The most host threads to use; by default one for each core.
    pub threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub finished_blocks: u64,
    pub total_blocks: u64,
    pub thread_instructions: u64,
}

/// The cost of a finished launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// PTX instructions, counted once for each thread that reached them.
    pub thread_instructions: u64,
    pub time: Duration,
    /// The host threads that took part.
    pub threads: usize,
    /// Given [`Watch::traffic`].
    pub traffic: Option<Traffic>,
}

/// For one launch after another.
impl AddAssign<&Self> for Statistics {
    fn add_assign(&mut self, later: &Self) {
        self.thread_instructions += later.thread_instructions;
        self.time += later.time;
        self.threads = self.threads.max(later.threads);
        if let Some(traffic) = &later.traffic {
            *self.traffic.get_or_insert_default() += traffic;
        }
    }
}
