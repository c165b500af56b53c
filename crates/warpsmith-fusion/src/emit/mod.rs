//! Writes the kernels of a plan, and the host program that launches them.

mod column_sums;
mod combine;
mod flat;
mod kernel;
mod meeting;
mod point;
mod staging;
mod teams;
mod tiles;

use cranelift_entity::SecondaryMap;
use warpsmith_host::{self as host, ArrayParameter, Binary, DType, Expr, Parameter, Place, Program, Step, Usage};
use warpsmith_ir::{Diagnostic, Module, Result};
use warpsmith_kernels::ModuleBuilder;
use warpsmith_kernels::library::{Library, Product, Start, Tensor};

use crate::body::{Body, BufferId, Buffers, Role};
use crate::explain::Report;
use crate::graph::{self, Graph};
use crate::schedule::{self, Layout, Policy, Profile};
use crate::segment::{Plan, Strided, Work};

/// The host program while it is being written.
struct Host<'a> {
    program: Program,
    steps: Vec<Step>,
    buffers: &'a Buffers,
    /// The program's own for each buffer, once it has one.
    memory: SecondaryMap<BufferId, Option<host::Buffer>>,
    /// For each input that is a scalar.
    scalars: Vec<Option<host::Variable>>,
    temporaries: usize,
}

pub fn generate(
    name: &str,
    graph: &Graph,
    plan: &Plan,
    policy: &Policy,
    options: warpsmith_kernels::Options,
) -> Result<(Module, Program, Vec<Report>)> {
    let (mut module, mut host, mut reports) =
        (ModuleBuilder::new(options), Host::new(name, graph, &plan.buffers), Vec::new());
    for (number, segment) in plan.segments.iter().enumerate() {
        let (name, first_step) = (format!("{name}_{number}"), host.steps.len());
        let report = match &segment.work {
            Work::Fused(body) => host.fused(&mut module, &name, body, policy),
            Work::Matmul { operands, result } => host.matmul(&mut module, &name, operands, *result),
        };
        reports.push(report.map_err(|error| error.at(segment.span))?.with_steps(&host.steps[first_step..]));
    }
    host.program.blocks[Program::ENTRY].steps = host.steps;
    Ok((module.finish(), host.program, reports))
}

impl<'a> Host<'a> {
    fn new(name: &str, graph: &Graph, buffers: &'a Buffers) -> Self {
        let (program, memory) = (Program::new(name), SecondaryMap::new());
        let mut host = Self { program, steps: Vec::new(), buffers, memory, scalars: Vec::new(), temporaries: 0 };
        // The plan starts with a buffer for each input tensor, and then one for each output.
        let mut planned = buffers.keys();
        let mut input_memory = Vec::new();
        for (number, input) in graph.inputs.iter().enumerate() {
            let name = format!("in{number}");
            let buffer = input.strides.as_ref().and_then(|_| planned.next());
            let is_updated = graph.outputs.iter().any(|output| output.in_place == Some(number));
            input_memory.push(
                buffer.map(|buffer| host.array(&name, buffer, if is_updated { Usage::Update } else { Usage::Read })),
            );
            buffer.into_iter().for_each(|buffer| host.memory[buffer] = input_memory[number]);
            let variable = buffer.is_none().then(|| host.program.add_variable(&name, graph[input.node].dtype));
            host.program.parameters.extend(variable.map(Parameter::Scalar));
            host.scalars.push(variable);
            if let Some((variable, value)) = variable.zip(input.pinned) {
                let message =
                    format!("a size follows from `{name}`, and the fusion was compiled for the value {value}");
                host.steps
                    .push(Step::Require(Expr::from(variable).binary(Binary::Equal, Expr::Constant(value)), message));
            }
        }
        for ((number, output), buffer) in graph.outputs.iter().enumerate().zip(planned) {
            let overwritten = output.in_place.and_then(|input| input_memory[input]);
            let memory = host.array(&format!("out{number}"), buffer, overwritten.map_or(Usage::Result, Usage::Alias));
            host.memory[buffer] = overwritten.is_none().then_some(memory);
        }
        host
    }

    fn array(&mut self, name: &str, buffer: BufferId, usage: Usage) -> host::Buffer {
        let planned = &self.buffers[buffer];
        let (buffer, shape, strides) =
            (self.program.add_buffer(name, planned.dtype), exprs(&planned.shape), exprs(&planned.strides));
        self.program.parameters.push(Parameter::Array(ArrayParameter { buffer, shape, strides, usage }));
        buffer
    }

    /// A temporary is allocated before its first use.
    fn memory(&mut self, buffer: BufferId) -> host::Buffer {
        if let Some(memory) = self.memory[buffer] {
            return memory;
        }
        let planned = &self.buffers[buffer];
        debug_assert!(matches!(planned.role, Role::Temporary | Role::Replacement(_)));
        let reach =
            planned.shape.iter().zip(&planned.strides).map(|(extent, stride)| (extent - 1) * stride).sum::<i64>();
        let memory = self.allocate(format!("temporary{}", self.temporaries), planned.dtype, reach + 1);
        self.temporaries += 1;
        *self.memory[buffer].insert(memory)
    }

    fn allocate(&mut self, name: String, dtype: DType, length: i64) -> host::Buffer {
        let memory = self.program.add_buffer(name, dtype);
        self.steps.push(Step::Allocate(memory, length.into()));
        memory
    }

    fn fused(&mut self, module: &mut ModuleBuilder, name: &str, body: &Body, policy: &Policy) -> Result<Report> {
        let profile =
            Profile::new(body, self.buffers).ok_or_else(|| Diagnostic::internal("a segment cannot be scheduled"))?;
        let schedule = schedule::schedule(&profile, policy);
        let name = format!("{name} {}", schedule.scheduler);
        match &schedule.layout {
            Layout::Flat(flat) => flat::emit(self.kernel(module, &name, &profile), flat)?,
            Layout::Tiles(tiles) => tiles::emit(self.kernel(module, &name, &profile), tiles)?,
            Layout::Teams(teams) => {
                let partials = column_sums::allocate(self, &profile, teams);
                teams::emit(self.kernel(module, &name, &profile), teams, &partials)?;
                if profile.sums_columns() {
                    column_sums::finish(self.kernel(module, &format!("{name} columns"), &profile), teams, &partials)?;
                }
            }
        }
        let traffic = profile.accesses.iter().map(|access| {
            let whole = self.buffers[access.buffer].elements() * access.element_bytes;
            (self.memory(access.buffer), access.load().is_some(), access.bytes(), whole)
        });
        Ok(Report::fused(&profile, &schedule, policy.machine, traffic.collect()))
    }

    fn matmul(
        &mut self,
        module: &mut ModuleBuilder,
        name: &str,
        operands: &[Strided],
        result: BufferId,
    ) -> Result<Report> {
        let shape = graph::Shape::from_slice(&[operands[0].shape[0], operands[0].shape[1], operands[1].shape[2]]);
        let whole = Strided { buffer: result, start: 0, strides: graph::row_major(&shape), shape };
        let (mut tensors, mut traffic) = (Vec::new(), Vec::new());
        for (number, Strided { buffer, start, shape, strides }) in [&whole].into_iter().chain(operands).enumerate() {
            let (memory, dtype) = (self.memory(*buffer), self.buffers[*buffer].dtype);
            let place = Place { buffer: memory, index: (*start).into() };
            tensors.push(Tensor { place, dtype, shape: exprs(shape), strides: exprs(strides) });
            let bytes =
                [graph::elements(shape), self.buffers[*buffer].elements()].map(|n| n * i64::from(dtype.bytes()));
            traffic.push((memory, number > 0, bytes[0], bytes[1]));
        }
        let start = tensors.get(3).map_or(Start::Nothing, |bias| Start::Scaled(1.into(), bias.clone()));
        let [output, left, right] = [0, 1, 2].map(|number| tensors[number].clone());
        let name = format!("{name} matmul");
        let mut library = Library::new(module, &mut self.program, &name);
        library.multiply(&Product { left, right, output, alpha: 1.into(), start })?;
        self.steps.extend(library.into_steps());
        Ok(Report::matmul(operands, traffic))
    }
}

fn exprs(numbers: &[i64]) -> Vec<Expr> {
    numbers.iter().map(|&number| number.into()).collect()
}
