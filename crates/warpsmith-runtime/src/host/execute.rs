//! The interpreter of a host program's blocks.

use warpsmith_host::{
    self as host, ArithmeticError, Buffer, Environment, Exit, Expr, Number, Place, Program, Step, Variable,
};

use super::memory::Memory;
use super::{Call, Supervisor};
use crate::{Dim3, Error, Launch, Module};

pub fn run(call: &Call<'_>, memory: &mut Memory<'_>, module: Module, supervisor: &mut dyn Supervisor) -> Result<()> {
    let mut machine = Machine { program: call.program, values: call.values.clone(), memory, module, supervisor };
    let mut block = &call.program.blocks[Program::ENTRY];
    loop {
        block.steps.iter().try_for_each(|step| machine.step(step))?;
        let next = match &block.exit {
            Exit::Return => return Ok(()),
            Exit::Jump(target) => target,
            Exit::Branch { condition, then, .. } if machine.evaluate(condition)?.is_true() => then,
            Exit::Branch { otherwise, .. } => otherwise,
        };
        machine.supervisor.may_continue()?;
        block = &call.program.blocks[*next];
    }
}

type Result<T> = std::result::Result<T, Error>;

struct Machine<'a, 'm> {
    program: &'a Program,
    values: Vec<Number>,
    memory: &'a mut Memory<'m>,
    module: Module,
    supervisor: &'a mut dyn Supervisor,
}

impl Machine<'_, '_> {
    fn step(&mut self, step: &Step) -> Result<()> {
        let Program { variables, buffers, .. } = self.program;
        match step {
            Step::Assign(variable, value) => {
                self.values[variable.as_u32() as usize] = self.evaluate(value)?.convert(variables[*variable].dtype);
            }
            Step::Require(condition, message) => {
                if !self.evaluate(condition)?.is_true() {
                    return Err(Error::Request(message.clone()));
                }
            }
            Step::Allocate(buffer, length) => {
                let bytes = (self.count(length)? as u64).saturating_mul(buffers[*buffer].dtype.bytes().into());
                self.memory.allocate(*buffer, bytes)?;
            }
            Step::Store(place, value) => {
                let element = self.evaluate(value)?.to_bytes(buffers[place.buffer].dtype);
                let (address, _) = self.range(place, 1)?;
                self.memory.device.fill(address, &element, 1)?;
            }
            Step::Zero { to, length } => {
                if let length @ 1.. = self.count(length)? {
                    let (address, bytes) = self.range(to, length)?;
                    self.memory.device.fill(address, &[0], bytes)?;
                }
            }
            Step::Copy { to, from, length } => {
                if let length @ 1.. = self.count(length)? {
                    let ((to, bytes), (from, _)) = (self.range(to, length)?, self.range(from, length)?);
                    self.memory.device.copy(to, from, bytes)?;
                }
            }
            Step::Launch(launch) => self.launch(launch)?,
        }
        Ok(())
    }

    fn launch(&mut self, launch: &host::Launch) -> Result<()> {
        let (Some(grid), Some(block)) = (self.extent(&launch.grid)?, self.extent(&launch.block)?) else {
            return Ok(());
        };
        let mut parameters = Vec::new();
        for argument in &launch.arguments {
            let bytes = match argument {
                host::Argument::Scalar(dtype, value) => self.evaluate(value)?.to_bytes(*dtype),
                host::Argument::Pointer(Place { buffer, index }) => {
                    let index = self.evaluate(index)?.to_int();
                    self.memory.address(*buffer, index).to_le_bytes().to_vec()
                }
            };
            parameters.resize(parameters.len().next_multiple_of(bytes.len()), 0);
            parameters.extend(bytes);
        }
        let dynamic_shared_bytes = self.launch_size(&launch.shared_bytes)?;
        let (kernel, is_cooperative, parameters) = (&launch.kernel, launch.cooperative, &parameters);
        let launch = Launch { kernel, grid, block, dynamic_shared_bytes, is_cooperative, parameters };
        self.supervisor.launch(self.memory.device, self.module, &launch)
    }

    /// `None` if it is empty.
    fn extent(&mut self, [x, y, z]: &[Expr; 3]) -> Result<Option<Dim3>> {
        let extent = [self.launch_size(x)?, self.launch_size(y)?, self.launch_size(z)?];
        Ok((!extent.contains(&0)).then(|| extent.into()))
    }

    /// It saturates, and the device then says what its limit is.
    fn launch_size(&mut self, size: &Expr) -> Result<u32> {
        Ok(self.count(size)?.try_into().unwrap_or(u32::MAX))
    }

    fn range(&mut self, place: &Place, length: i64) -> Result<(u64, u64)> {
        let index = self.evaluate(&place.index)?.to_int();
        self.memory.range(place.buffer, index, length)
    }

    /// An empty range can have a negative length.
    fn count(&mut self, length: &Expr) -> Result<i64> {
        Ok(self.evaluate(length)?.to_int().max(0))
    }

    fn evaluate(&mut self, expr: &Expr) -> Result<Number> {
        expr.evaluate(self).map_err(|stop| match stop {
            Stop::Device(error) => error,
            Stop::Arithmetic(why) => Error::Request(format!("`{}` needs {why}", self.program.show(expr))),
        })
    }
}

enum Stop {
    Arithmetic(ArithmeticError),
    Device(Error),
}

impl From<ArithmeticError> for Stop {
    fn from(error: ArithmeticError) -> Self {
        Self::Arithmetic(error)
    }
}

impl Environment for Machine<'_, '_> {
    type Error = Stop;

    fn variable(&mut self, variable: Variable) -> std::result::Result<Number, Stop> {
        Ok(self.values[variable.as_u32() as usize])
    }

    fn element(&mut self, buffer: Buffer, index: i64) -> std::result::Result<Number, Stop> {
        let (address, size) = self.memory.range(buffer, index, 1).map_err(Stop::Device)?;
        let bytes = &mut [0; 16][..size as usize];
        self.memory.device.read(address, bytes).map_err(Stop::Device)?;
        Ok(Number::read(bytes, self.program.buffers[buffer].dtype))
    }
}
