//! Runs host programs: bind a [`Call`], start it on a device, run it, and fetch what it wrote.

mod bind;
mod execute;
mod memory;

use warpsmith_host::Usage;

pub use self::bind::{Call, Given};
use self::memory::Memory;
use crate::{Control, Cost, Device, Error, Launch, Layout, Module, Tensor};

/// Whoever runs a host program may step in at its launches, and stop it.
pub trait Supervisor {
    fn launch(&mut self, device: &mut dyn Device, module: Module, launch: &Launch) -> Result<(), Error> {
        device.enqueue(module, launch, Control::default())
    }

    /// Asked at every jump of the program, since a loop may launch nothing.
    fn may_continue(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// Lets a program run as it is.
impl Supervisor for () {}

/// A call with its memory on a device, which is freed when this is dropped.
pub struct Execution<'a> {
    call: &'a Call<'a>,
    module: Module,
    memory: Memory<'a>,
}

/// An array parameter after a run, in C order.
pub struct Fetched<'a> {
    pub name: &'a str,
    pub usage: Usage,
    pub tensor: Tensor<'static>,
}

impl<'a> Call<'a> {
    /// Allocates the arrays and uploads them. `module` holds the program's kernels.
    pub fn start(&'a self, device: &'a mut dyn Device, module: Module) -> Result<Execution<'a>, Error> {
        let mut memory = Memory::new(device, self.program);
        for array in &self.arrays {
            match (&array.given, array.parameter.usage) {
                (_, Usage::Alias(_)) => {}
                (Some(Given::OnDevice { address, .. }), _) => {
                    memory.borrow(array.parameter.buffer, *address, array.layout.bytes());
                }
                _ => memory.allocate(array.parameter.buffer, array.layout.bytes())?,
            }
        }
        let mut execution = Execution { call: self, module, memory };
        execution.upload(|_| true).map(|()| execution)
    }
}

impl<'a> Execution<'a> {
    pub fn device(&mut self) -> &mut dyn Device {
        self.memory.device
    }

    /// Prepares a run that is to be timed: the arrays are as they came from the host, and none is in the cache.
    pub fn rewind(&mut self) -> Result<(), Error> {
        self.upload(|usage| usage != Usage::Read)?;
        self.memory.device.flush_cache()
    }

    fn upload(&mut self, wanted: impl Fn(Usage) -> bool) -> Result<(), Error> {
        for array in self.call.arrays.iter().filter(|array| wanted(array.parameter.usage)) {
            if let Some(Given::Array(tensor)) = &array.given {
                let address = self.memory.address(array.parameter.buffer, 0);
                self.memory.device.write(address, &tensor.laid_out(&array.layout))?;
            }
        }
        Ok(())
    }

    /// Runs the program and waits for the device. A second run finds its temporaries allocated.
    pub fn run(&mut self, supervisor: &mut dyn Supervisor) -> Result<Cost, Error> {
        self.memory.device.begin()?;
        execute::run(self.call, &mut self.memory, self.module, supervisor)?;
        self.memory.device.finish()
    }

    /// Copies the array parameters whose usage is `wanted` to the host, but for those that were given on the device.
    pub fn fetch(&mut self, wanted: impl Fn(Usage) -> bool) -> Result<Vec<Fetched<'a>>, Error> {
        let mut fetched = Vec::new();
        for array in &self.call.arrays {
            let (buffer, usage) = (array.parameter.buffer, array.parameter.usage);
            if !wanted(usage) || matches!(array.given, Some(Given::OnDevice { .. })) {
                continue;
            }
            let address = self.memory.address(if let Usage::Alias(owner) = usage { owner } else { buffer }, 0);
            let mut data = vec![0; array.layout.bytes() as usize];
            self.memory.device.read(address, &mut data)?;
            let tensor = Tensor { layout: array.layout.clone(), data: data.into() };
            let tensor = tensor.into_layout(Layout::dense(array.layout.dtype, array.layout.shape.clone()));
            fetched.push(Fetched { name: &self.call.program.buffers[buffer].name, usage, tensor });
        }
        Ok(fetched)
    }
}
