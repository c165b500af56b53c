//! Compiles an SDFG, and runs it with every check of the simulator on.

use std::collections::BTreeMap;

use serde_json::Value;
use warpsmith_driver::{Input, Level, Options, Output};
use warpsmith_host::{DType, Number};
use warpsmith_runtime::{
    Call, Control, Device, Error, Given, Launch, Layout, Module, Simulator, Supervisor, Tensor, Volumes, Watch,
};

use crate::interpreter::{Memory, interpret};
use crate::sketch::{Version, sketch};

pub fn compile_with(bytes: &[u8], mut options: Options) -> Result<Output, String> {
    options.optimize.verify_each = true;
    let input = Input { name: "test.sdfg", bytes, is_library: false };
    warpsmith_driver::compile(&[input], &options).map_err(|error| error.report)
}

pub fn compile(sdfg: &Value, level: Level) -> Result<Output, String> {
    let mut options = Options::default();
    options.optimize.level = level;
    compile_with(format!("{sdfg:#}").as_bytes(), options)
}

#[derive(Default)]
pub struct Run {
    pub arrays: BTreeMap<String, Vec<Number>>,
    /// How many threads each launch had.
    pub threads: Vec<u64>,
    pub traffic: Volumes,
}

impl Supervisor for Run {
    fn launch(&mut self, device: &mut dyn Device, module: Module, launch: &Launch) -> Result<(), Error> {
        self.threads.push(launch.grid.count() * launch.block.count());
        device.enqueue(module, launch, Control::default())
    }
}

pub fn run(output: &Output, arguments: Vec<(&str, Given<'_>)>) -> Result<Run, String> {
    let (mut device, mut run) = (Simulator::default(), Run::default());
    let attempt = || -> Result<(), Error> {
        device.watch(Watch { traffic: true, sanitize: true })?;
        let (call, module) =
            (Call::bind(&output.host.as_ref().unwrap().program, arguments)?, device.load(&output.text)?);
        let mut execution = call.start(&mut device, module)?;
        let traffic = execution.run(&mut run)?.simulation.and_then(|statistics| statistics.traffic);
        run.traffic = traffic.unwrap_or_default().total();
        run.arrays = execution.fetch(|_| true)?.iter().map(|it| (it.name.to_owned(), numbers(&it.tensor))).collect();
        Ok(())
    };
    attempt().map_err(|error| error.to_string())?;
    device.take_findings().first().map_or(Ok(run), |finding| Err(finding.to_string()))
}

pub fn numbers(tensor: &Tensor<'_>) -> Vec<Number> {
    let dtype = tensor.layout.dtype;
    tensor.data.chunks(dtype.bytes() as usize).map(|bytes| Number::read(bytes, dtype)).collect()
}

pub fn array(dtype: DType, shape: &[u64], values: impl IntoIterator<Item = Number>) -> Given<'static> {
    let data = values.into_iter().flat_map(|value| value.to_bytes(dtype)).collect();
    Given::Array(Tensor { layout: Layout::dense(dtype, shape.to_vec()), data })
}

/// Runs a sketch with these values of `M` and `N`, and holds the result against the interpreter's.
pub fn compare(text: &str, sizes: [i64; 2], version: Version, level: Level) -> Result<Run, String> {
    let Memory { before, after } = interpret(text, sizes).ok_or("the sketch has no defined result")?;
    let output = compile(&sketch(text, version), level)?;
    let symbols = ["M", "N"].into_iter().zip(sizes.map(|size| Given::Number(Number::Int(size))));
    let arrays = before
        .iter()
        .map(|(name, (shape, values))| (&**name, array(DType::I64, shape, values.iter().map(|&it| Number::Int(it)))));
    let run = run(&output, symbols.chain(arrays).collect())?;
    for (name, (_, wanted)) in &after {
        let found: Vec<i64> = run.arrays[name].iter().map(|number| number.to_int()).collect();
        if let Some(at) = (0..wanted.len()).find(|&at| found[at] != wanted[at]) {
            return Err(format!("element {at} of `{name}` is {}, not {}", found[at], wanted[at]));
        }
    }
    Ok(run)
}

/// A sketch must give the right result as either version saves it, with and without optimization.
pub fn check(text: &str, sizes: [i64; 2]) -> Run {
    let ways = [(Version::Two, Level::Minimal), (Version::One, Level::Full), (Version::Two, Level::Full)];
    let [_, one, two] = ways.map(|(version, level)| {
        compare(text, sizes, version, level).unwrap_or_else(|why| panic!("{why}\nas {version:?} at {level:?}:\n{text}"))
    });
    assert_eq!(one.threads, two.threads, "the versions are scheduled differently:\n{text}");
    two
}
