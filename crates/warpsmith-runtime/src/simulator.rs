//! The simulator as a [`Device`].

use warpsmith_ptx::Target;
use warpsmith_sim::{Control, Finding, Kernel, Launch, LaunchError, MemoryError, Program, Variable, Watch};

use crate::{Cost, Device, Error, Module};

#[derive(Default)]
pub struct Simulator {
    device: warpsmith_sim::Device,
    programs: Vec<Program>,
    /// Of the sequence in progress.
    cost: Cost,
}

impl Simulator {
    /// A `.global` or `.const` variable of a module.
    pub fn variable(&self, module: Module, name: &str) -> Option<&Variable> {
        self.programs[module.0].variable(name)
    }
}

impl Device for Simulator {
    fn name(&self) -> &str {
        "the simulator"
    }

    fn target(&self) -> Target {
        Target::SM_90
    }

    fn multiprocessors(&self) -> u32 {
        warpsmith_sim::limits::MULTIPROCESSORS as u32
    }

    fn watch(&mut self, watch: Watch) -> Result<(), Error> {
        self.device.watch(watch);
        Ok(())
    }

    fn take_findings(&mut self) -> Vec<Finding> {
        self.device.take_findings()
    }

    fn allocate(&mut self, size: u64, name: &str) -> Result<u64, Error> {
        Ok(self.device.allocate(size, name)?)
    }

    fn free(&mut self, address: u64) -> Result<(), Error> {
        Ok(self.device.free(address)?)
    }

    fn fill(&mut self, address: u64, element: &[u8], count: u64) -> Result<(), Error> {
        Ok(self.device.fill(address, element, count)?)
    }

    fn copy(&mut self, to: u64, from: u64, size: u64) -> Result<(), Error> {
        Ok(self.device.copy(to, from, size)?)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.device.write(address, bytes)?)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        Ok(self.device.read(address, bytes)?)
    }

    fn load(&mut self, ptx: &str) -> Result<Module, Error> {
        self.programs.push(self.device.load(ptx).map_err(Error::Ptx)?);
        Ok(Module(self.programs.len() - 1))
    }

    fn kernels(&self, module: Module) -> &[Kernel] {
        self.programs[module.0].kernels()
    }

    fn enqueue(&mut self, module: Module, launch: &Launch, control: Control) -> Result<(), Error> {
        let statistics = self.device.launch(&self.programs[module.0], launch, control)?;
        self.cost.time += statistics.time;
        *self.cost.simulation.get_or_insert_default() += &statistics;
        Ok(())
    }

    fn flush_cache(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn begin(&mut self) -> Result<(), Error> {
        self.finish().map(drop)
    }

    fn finish(&mut self) -> Result<Cost, Error> {
        Ok(std::mem::take(&mut self.cost))
    }
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        Self::Request(error.to_string())
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Unsupported(error) => Self::Ptx(error),
            LaunchError::Fault(fault) => Self::Fault(fault),
            other => Self::Request(other.to_string()),
        }
    }
}
