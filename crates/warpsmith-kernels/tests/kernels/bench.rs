//! A module and a host program under construction, with the content of their buffers.

use std::fs;
use std::process::Command;

use warpsmith_driver::{self as driver, Level, Output, toolkit};
use warpsmith_host::{
    Argument, ArrayParameter, Buffer, DType, Expr, Launch, Number, Parameter, Place, Program, Step, Usage,
};
use warpsmith_ir::Result;
use warpsmith_kernels::library::{Library, Tensor};
use warpsmith_kernels::{Aliasing, KernelBuilder, ModuleBuilder, Pointer};
use warpsmith_runtime::{self as runtime, Call, Cost, Device, Given, Layout, Simulator, Traffic, Watch};

/// How an array lies in its buffer.
#[derive(Clone, Copy)]
pub enum Lie {
    Rows,
    Columns,
    /// By rows, with a gap before the first element and after each.
    Spaced,
    /// By rows, with the last row first.
    Backwards,
}

#[derive(Clone, Copy)]
pub enum Sizes {
    Constant,
    /// Known only at the launch, but for strides of 1.
    Symbolic,
}

/// A tensor, with what it holds before the run.
#[derive(Clone)]
pub struct Array {
    pub tensor: Tensor,
    shape: Vec<i64>,
    strides: Vec<i64>,
    first: i64,
    content: Vec<Number>,
}

impl Array {
    /// An index has any number of leading axes to spare, and is broadcast.
    fn position(&self, index: &[i64]) -> usize {
        let steps = index.iter().rev().zip(self.shape.iter().zip(&self.strides).rev());
        (self.first + steps.map(|(at, (extent, stride))| at % extent * stride).sum::<i64>()) as usize
    }

    pub fn get(&self, index: &[i64]) -> Number {
        self.content[self.position(index)]
    }
}

pub fn indices(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    let index =
        |flat| (0..shape.len()).map(|axis| flat / shape[axis + 1..].iter().product::<i64>() % shape[axis]).collect();
    (0..shape.iter().product()).map(index)
}

pub fn ints(values: impl IntoIterator<Item = i64>) -> Vec<Number> {
    values.into_iter().map(Number::Int).collect()
}

/// Whole numbers so small that their sums are exact.
pub fn noise(dtype: DType, count: usize, seed: u64) -> Vec<Number> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (least, most) = if dtype == DType::Bool { (0, 1) } else { (-3, 3) };
    let mut part = || f64::from(random.i32(least..=most));
    (0..count).map(|_| Number::Complex(part(), part()).convert(dtype)).collect()
}

pub struct Bench {
    module: ModuleBuilder,
    program: Program,
    options: driver::Options,
    /// Of each array parameter.
    contents: Vec<Vec<Number>>,
}

impl Bench {
    pub fn new(sm: u16) -> Self {
        Self::with_optimizer(sm, true)
    }

    pub fn with_optimizer(sm: u16, optimize: bool) -> Self {
        let mut options = driver::Options::default();
        options.read.target = Some(format!("sm_{sm}").parse().unwrap());
        options.optimize.level = if optimize { Level::Full } else { Level::Minimal };
        let module = ModuleBuilder::new(options.generating());
        Self { module, program: Program::new("test"), options, contents: Vec::new() }
    }

    pub fn buffer(&mut self, dtype: DType, content: Vec<Number>) -> Buffer {
        let buffer = self.program.add_buffer(format!("array{}", self.contents.len()), dtype);
        let (shape, strides) = (vec![(content.len() as i64).into()], vec![1.into()]);
        self.program.parameters.push(Parameter::Array(ArrayParameter { buffer, shape, strides, usage: Usage::Update }));
        self.contents.push(content);
        buffer
    }

    pub fn steps(&mut self) -> &mut Vec<Step> {
        &mut self.program.blocks[Program::ENTRY].steps
    }

    pub fn number(&mut self, value: Number, sizes: Sizes) -> Expr {
        if let Sizes::Constant = sizes {
            return value.into();
        }
        let variable = self.program.add_variable("n", if let Number::Int(_) = value { DType::I64 } else { DType::F64 });
        self.steps().push(Step::Assign(variable, value.into()));
        variable.into()
    }

    pub fn array(&mut self, dtype: DType, shape: &[i64], lie: Lie, sizes: Sizes) -> Array {
        let stride = |axis: usize| match lie {
            Lie::Columns => shape[..axis].iter().product(),
            _ => shape[axis + 1..].iter().product::<i64>() * if let Lie::Spaced = lie { 2 } else { 1 },
        };
        let (mut strides, count) = ((0..shape.len()).map(stride).collect::<Vec<_>>(), shape.iter().product::<i64>());
        let (first, length) = match lie {
            Lie::Spaced => (1, 2 * count + 1),
            Lie::Backwards => {
                strides[0] *= -1;
                (count + strides[0], count)
            }
            _ => (0, count),
        };
        let content = noise(dtype, length as usize, self.contents.len() as u64);
        let buffer = self.buffer(dtype, content.clone());
        let tensor = Tensor {
            place: Place { buffer, index: first.into() },
            dtype,
            shape: shape.iter().map(|&extent| self.number(Number::Int(extent), sizes)).collect(),
            strides: (strides.iter())
                .map(|&stride| self.number(Number::Int(stride), if stride == 1 { Sizes::Constant } else { sizes }))
                .collect(),
        };
        Array { tensor, shape: shape.to_vec(), strides, first, content }
    }

    pub fn fill(&mut self, array: &Array, value: Number) {
        self.contents[array.tensor.place.buffer.as_u32() as usize].fill(value);
    }

    /// Adds a kernel whose parameters are these buffers, and its launch.
    pub fn kernel(
        &mut self,
        blocks: u32,
        block: [u32; 3],
        buffers: &[Buffer],
        build: impl FnOnce(&KernelBuilder<'_>, &[Pointer]),
    ) {
        let k = self.module.kernel("test");
        let pointer =
            |&buffer: &Buffer| k.pointer_param("array", self.program.buffers[buffer].dtype, Aliasing::Exclusive);
        build(&k, &buffers.iter().map(pointer).collect::<Vec<_>>());
        let kernel = k.finish().unwrap().name;
        let [grid, block] = [[blocks, 1, 1], block].map(|extents| extents.map(|extent| i64::from(extent).into()));
        let arguments = buffers.iter().map(|&buffer| Argument::Pointer(buffer.into())).collect();
        self.steps().push(Step::Launch(Launch {
            kernel,
            grid,
            block,
            shared_bytes: 0.into(),
            cooperative: false,
            arguments,
        }));
    }

    pub fn library(&mut self, add: impl FnOnce(&mut Library<'_>) -> Result<()>) -> Result<()> {
        let mut library = Library::new(&mut self.module, &mut self.program, "test");
        add(&mut library)?;
        let steps = library.into_steps();
        self.steps().extend(steps);
        Ok(())
    }

    pub fn compile(&mut self) -> Output {
        let module = std::mem::replace(&mut self.module, ModuleBuilder::new(self.options.generating())).finish();
        warpsmith_ir::verify(&module).unwrap();
        driver::compile_generated(module, &self.options).unwrap_or_else(|error| panic!("{error}"))
    }

    /// What each buffer holds afterwards.
    pub fn run(mut self) -> Vec<Vec<Number>> {
        let ptx = self.compile().text;
        self.execute(&ptx)
    }

    pub fn traffic(mut self) -> Traffic {
        let ptx = self.compile().text;
        self.watch(&ptx).1.simulation.unwrap().traffic.unwrap()
    }

    pub fn execute(&self, ptx: &str) -> Vec<Vec<Number>> {
        self.watch(ptx).0
    }

    /// Runs under the sanitizer.
    fn watch(&self, ptx: &str) -> (Vec<Vec<Number>>, Cost) {
        let given = self.program.arrays().zip(&self.contents).map(|(array, content)| {
            let dtype = self.program.buffers[array.buffer].dtype;
            let data = content.iter().flat_map(|value| value.to_bytes(dtype)).collect();
            Given::Array(runtime::Tensor { layout: Layout::dense(dtype, vec![content.len() as u64]), data })
        });
        let (call, mut device) = (Call::bind_in_order(&self.program, given.collect()).unwrap(), Simulator::default());
        device.watch(Watch { sanitize: true, traffic: true }).unwrap();
        let module = device.load(ptx).unwrap();
        let mut execution = call.start(&mut device, module).unwrap();
        let cost = execution.run(&mut ()).unwrap_or_else(|error| panic!("{error}\n{}", self.program));
        if let Some(finding) = execution.device().take_findings().first() {
            panic!("{finding}\n{}", self.program);
        }
        let values = |runtime::Tensor { layout, data }: runtime::Tensor<'_>| {
            data.chunks(layout.dtype.bytes() as usize).map(|bytes| Number::read(bytes, layout.dtype)).collect()
        };
        (execution.fetch(|_| true).unwrap().into_iter().map(|fetched| values(fetched.tensor)).collect(), cost)
    }

    /// Runs, and checks that the output has the expected elements and that nothing else has changed. Gives the PTX.
    pub fn check(mut self, output: &Array, expected: impl Fn(&[i64]) -> Number) -> String {
        let (ptx, mut wanted) = (self.compile().text, self.contents.clone());
        for index in indices(&output.shape) {
            let buffer = &mut wanted[output.tensor.place.buffer.as_u32() as usize];
            buffer[output.position(&index)] = expected(&index).convert(output.tensor.dtype);
        }
        for (buffer, (found, wanted)) in self.execute(&ptx).iter().zip(wanted).enumerate() {
            if let Some(at) = (0..wanted.len()).find(|&at| found[at] != wanted[at]) {
                panic!("array{buffer}[{at}] is {}, not {}, after\n{}", found[at], wanted[at], self.program);
            }
        }
        ptx
    }
}

/// Checks that `ptxas` takes the PTX, and keeps everything in registers.
pub fn assemble(output: &Output) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.ptx"), &output.text).unwrap();
    let mut ptxas = Command::new(toolkit::find("bin/ptxas").expect("`cargo xtask test` installs ptxas"));
    let strict = ["--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error", "test.ptx"];
    let done = ptxas.current_dir(folder.path()).arg(format!("-arch={}", output.target)).args(strict).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}
