//! From text to results.

use std::fs;
use std::process::Command;

use warpsmith_driver::{self as driver, Level, toolkit};
use warpsmith_fusion::{Fusion, InputShape, Machine, Options, Scheduler};
use warpsmith_host::{DType, Number, Program, Usage};
use warpsmith_ir::Sources;
use warpsmith_runtime::{Call, Device, Given, Layout, Simulator, Tensor, Traffic, Watch};

use crate::array::Array;

/// So small that rows of a few thousand elements are split among blocks, and blocks loop over rows.
pub const TINY: Machine = Machine { multiprocessors: 3, shared_bytes: 24 << 10, has_async_copies: true };

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub sm: u16,
    pub machine: Option<Machine>,
    pub forced: Option<Scheduler>,
    pub optimizes: bool,
}

pub struct Compiled {
    pub ptx: String,
    pub program: Program,
    pub explanation: String,
}

pub struct Outcome {
    pub outputs: Vec<Array>,
    pub compiled: Compiled,
    pub traffic: Traffic,
}

impl Setup {
    pub const USUAL: Self = Self { sm: 90, machine: None, forced: None, optimizes: true };
    pub const TINY: Self = Self { machine: Some(TINY), ..Self::USUAL };

    fn driver_options(self) -> driver::Options {
        let mut options = driver::Options::default();
        options.read.target = Some(format!("sm_{}", self.sm).parse().unwrap());
        options.optimize.level = if self.optimizes { Level::Full } else { Level::Minimal };
        options
    }

    /// The fusion and its warnings, or the error, as a user sees them.
    pub fn read(self, text: &str, inputs: &[InputShape], only_checks: bool) -> Result<(Fusion, String), String> {
        let usual = Options::new(self.driver_options().generating());
        let machine = self.machine.unwrap_or(usual.machine);
        let options = Options { inputs: inputs.to_vec(), only_checks, machine, forced: self.forced, ..usual };
        let (mut sources, mut warnings) = (Sources::default(), Vec::new());
        let source = sources.add("test.py".to_owned(), text.as_bytes().into(), true).unwrap();
        let fusion = warpsmith_fusion::read(source, &options, &mut warnings).map_err(|error| error.render(&sources))?;
        Ok((fusion, warnings.iter().map(|warning| warning.render(&sources)).collect()))
    }

    pub fn compile(self, text: &str, inputs: &[InputShape]) -> Compiled {
        let read = self.read(text, inputs, false).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let Fusion { module, program, explanation, .. } = read.0;
        warpsmith_ir::verify(&module).unwrap();
        let output = driver::compile_generated(module, &self.driver_options());
        Compiled { ptx: output.unwrap_or_else(|error| panic!("{error}\n{text}")).text, program, explanation }
    }

    pub fn run(self, text: &str, inputs: &[Array]) -> Outcome {
        let compiled = self.compile(text, &Vec::from_iter(inputs.iter().map(shape_of)));
        compiled.run(inputs).unwrap_or_else(|error| panic!("{error}\n{self:?}\n{text}"))
    }
}

impl Compiled {
    /// Any finding of the sanitizer's is an error.
    pub fn run(self, inputs: &[Array]) -> Result<Outcome, String> {
        let fail = |why: &dyn std::fmt::Display| format!("{why}\n{}", self.explanation);
        let given = inputs.iter().map(|array| {
            let data = array.values.iter().flat_map(|&value| Number::Float(value).to_bytes(array.dtype)).collect();
            Given::Array(Tensor { layout: Layout::dense(array.dtype, shape_of(array).shape), data })
        });
        let call = Call::bind_in_order(&self.program, given.collect()).map_err(|error| fail(&error))?;
        let mut device = Simulator::default();
        device.watch(Watch { sanitize: true, traffic: true }).unwrap();
        let module = device.load(&self.ptx).map_err(|error| fail(&error))?;
        let mut execution = call.start(&mut device, module).map_err(|error| fail(&error))?;
        let cost = execution.run(&mut ()).map_err(|error| fail(&error))?;
        if let Some(finding) = execution.device().take_findings().first() {
            return Err(fail(finding));
        }
        let array = |Tensor { layout, data }: Tensor<'_>| {
            let values = data.chunks(layout.dtype.bytes() as usize).map(|x| Number::read(x, layout.dtype).parts().0);
            Array::new(layout.dtype, &Vec::from_iter(layout.shape.iter().map(|&extent| extent as usize)), values)
        };
        let fetched = execution.fetch(|usage| matches!(usage, Usage::Result | Usage::Alias(_))).unwrap();
        let outputs = fetched.into_iter().map(|fetched| array(fetched.tensor)).collect();
        drop(execution);
        let traffic = cost.simulation.and_then(|simulation| simulation.traffic).unwrap_or_default();
        Ok(Outcome { outputs, compiled: self, traffic })
    }

    /// The scheduler of each segment.
    pub fn schedulers(&self) -> Vec<&str> {
        let titles = self.explanation.lines().filter(|line| line.starts_with("segment "));
        titles.map(|line| line.split_once(": ").unwrap().1).collect()
    }
}

pub fn shape_of(array: &Array) -> InputShape {
    let value = array.shape.is_empty().then(|| Number::Float(array.values[0]).convert(array.dtype));
    InputShape { dtype: Some(array.dtype), shape: array.shape.iter().map(|&extent| extent as u64).collect(), value }
}

pub fn sized(shape: &[u64]) -> InputShape {
    InputShape { shape: shape.to_vec(), ..InputShape::default() }
}

pub fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "DataType.Bool",
        DType::U8 => "DataType.Byte",
        DType::I32 => "DataType.Int32",
        DType::I64 => "DataType.Int",
        DType::F16 => "DataType.Half",
        DType::BF16 => "DataType.BFloat16",
        DType::F32 => "DataType.Float",
        DType::F64 => "DataType.Double",
        other => panic!("no test has a tensor of {other}"),
    }
}

/// Runs one of the toolkit's programs on a file, and gives what it writes to `out`.
pub fn toolkit(program: &str, file: &str, content: &str, arguments: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(file), content).unwrap();
    let mut command = Command::new(toolkit::find(&format!("bin/{program}")).expect("`cargo xtask test` installs it"));
    let done = command.current_dir(folder.path()).args(arguments).args([file, "-o", "out"]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    fs::read(folder.path().join("out")).unwrap()
}
