//! The simulated device as the host sees it: memory, modules and launches.

use crate::machine::Grid;
use crate::memory::GlobalMemory;
use crate::sanitizer::{Findings, Sanitizer};
use crate::{
    Control, Finding, Kernel, Launch, LaunchError, LoadError, MemoryError, Program, Statistics, Vectors, Watch, limits,
};

/// A simulated GPU. Making one is cheap.
pub struct Device {
    memory: GlobalMemory,
    vectors: Vectors,
    watch: Watch,
    findings: Findings,
    launches: u64,
    /// Where `grid.sync()` of cooperative groups keeps its barrier, from the first cooperative launch on.
    grid_workspace: Option<u64>,
}

impl Default for Device {
    fn default() -> Self {
        Self::with_memory_limit(limits::GLOBAL_BYTES)
    }
}

impl Device {
    pub fn with_memory_limit(bytes: u64) -> Self {
        Self {
            memory: GlobalMemory::new(bytes),
            vectors: Vectors::widest(),
            watch: Watch::default(),
            findings: Findings::default(),
            launches: 0,
            grid_workspace: None,
        }
    }

    /// Holds from now on. Memory that is allocated before the sanitizer is turned on counts as initialized.
    pub fn watch(&mut self, watch: Watch) {
        if watch.sanitize != self.watch.sanitize {
            self.memory.track_definedness(watch.sanitize);
        }
        self.watch = watch;
    }

    /// What the sanitizer has found since the last call, also in launches that faulted.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        self.findings.take()
    }

    /// Keeps kernels that have not run yet from using the host's wider vector instructions.
    pub fn limit_vectors(&mut self, widest: Vectors) {
        self.vectors = widest.min(Vectors::widest());
    }

    /// Returns the address of `size` zero bytes, aligned to 256. Faults near them mention `name`. To the
    /// sanitizer they are uninitialized.
    pub fn allocate(&mut self, size: u64, name: &str) -> Result<u64, MemoryError> {
        let address = self.memory.allocate(size, 1, name)?;
        if self.watch.sanitize {
            self.memory.undefine(address)?;
        }
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result<(), MemoryError> {
        self.memory.free(address)
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        self.memory.read(address, bytes)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        self.memory.write(address, bytes)
    }

    /// Writes `count` copies of `element` side by side.
    pub fn fill(&mut self, address: u64, element: &[u8], count: u64) -> Result<(), MemoryError> {
        self.memory.fill(address, element, count)
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), MemoryError> {
        self.memory.copy(to, from, size)
    }

    /// Parses a module, and allocates its variables for as long as the device lives.
    pub fn load(&mut self, ptx: &str) -> Result<Program, LoadError> {
        Program::load(ptx, &mut self.memory)
    }

    /// Runs a kernel of a program that this device loaded.
    pub fn launch(&mut self, program: &Program, launch: &Launch, control: Control) -> Result<Statistics, LaunchError> {
        let Some(index) = program.kernels().iter().position(|kernel| kernel.name == launch.kernel) else {
            return Err(LaunchError::Invalid(format!("the module has no kernel named `{}`", launch.kernel)));
        };
        let kernel = &program.kernels()[index];
        launch.check(kernel, limits::SHARED_BYTES).map_err(LaunchError::Invalid)?;
        let workspace = if launch.is_cooperative { Some(self.prepare_cooperation(launch, kernel)?) } else { None };
        let code = program.code(index, self.vectors, self.watch).map_err(LaunchError::Unsupported)?;
        self.launches += 1;
        let mut grid = Grid::new(program, kernel, code, launch, &self.memory, self.launches, workspace);
        if (grid.resident_clusters() as u64) < if launch.is_cooperative { grid.clusters.count() } else { 1 } {
            let (name, limit) = (launch.kernel, limits::REGISTER_BYTES);
            return Err(LaunchError::Invalid(format!(
                "the registers of `{name}` would take more than {limit} bytes; use smaller blocks"
            )));
        }
        grid.sanitizer = self.watch.sanitize.then(|| Sanitizer::new(&code.plan, launch, &self.memory)).transpose()?;
        let result = grid.run(control);
        self.findings.collect(&grid);
        for address in grid.sanitizer.into_iter().flat_map(Sanitizer::into_recorded) {
            self.memory.forget_history(address);
        }
        result
    }

    /// Returns the address of the grid's workspace, if all the blocks fit on the device.
    fn prepare_cooperation(&mut self, launch: &Launch, kernel: &Kernel) -> Result<u64, LaunchError> {
        const WORKSPACE_BYTES: u64 = 8;
        let (blocks, most) = (launch.grid.count(), launch.resident_blocks(kernel));
        if blocks > most {
            return Err(LaunchError::Invalid(format!(
                "a cooperative launch of `{}` has {blocks} blocks, but only {most} of them fit on the device at once",
                launch.kernel
            )));
        }
        let workspace = self.grid_workspace.map_or_else(|| self.allocate(WORKSPACE_BYTES, "the grid's barrier"), Ok);
        let workspace = workspace.map_err(|error| LaunchError::Invalid(error.to_string()))?;
        self.grid_workspace = Some(workspace);
        self.fill(workspace, &[0], WORKSPACE_BYTES).expect("the workspace is never freed");
        Ok(workspace)
    }
}
