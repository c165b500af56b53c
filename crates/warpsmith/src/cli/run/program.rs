//! Runs an SDFG or a fusion: its host program, with the kernels that it launches.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use warpsmith_driver::{Host, Language, Product};
use warpsmith_host::{Class, Number, Parameter, Usage};
use warpsmith_runtime::{
    Array, Call, Device, Error, Fetched, Given, Launch, Layout, Module, Supervisor, Tensor, Watch,
};

use super::ptx::Ptx;
use super::{Run, describe_cost, describe_times};
use crate::cli::failure::{Failure, Result};
use crate::cli::input::InputFile;
use crate::cli::output;
use crate::cli::value::Value;

/// Far more than any real input, and few enough to make up in a minute.
const MOST_MADE_UP_BYTES: u64 = 8 << 30;

impl Run {
    pub(super) fn run_program(&self, files: &[InputFile]) -> Result {
        let is_fusion = files[0].language == Language::Fusion;
        let inputs = self.flags.fusion_inputs(files)?;
        let settings: Vec<_> = self.set.iter().map(|text| setting(text)).collect::<Result<_>>()?;

        let device = &mut *self.open_device()?;
        let compiled = self.flags.compile(files, &inputs, Product::Ptx, Some(device))?;
        output::print(self.flags.explanation(&compiled))?;
        let host = &compiled.host.expect("the language has host programs");
        let ptx = Ptx::compiled(&files[0], compiled.text);
        let explain = |error| ptx.explain(error);
        let call = if is_fusion {
            Call::bind_in_order(&host.program, fusion_arguments(host, &inputs)?)
        } else {
            Call::bind(
                &host.program,
                settings.iter().filter_map(|(name, value)| Some((*name, value.given()?))).collect(),
            )
        };
        let (call, module) = (call.map_err(explain)?, device.load(&ptx.text).map_err(explain)?);

        let mut execution = call.start(device, module).map_err(explain)?;
        let mut launcher = Launcher { run: self, statistics: self.stats.then(String::new), launches: 0 };
        let outcome = execution.run(&mut launcher).map_err(explain);
        Failure::unless_clean(&execution.device().take_findings(), outcome)?;
        let is_wanted = |usage| match usage {
            Usage::Read => !is_fusion && self.out.is_some(),
            Usage::Update => !is_fusion,
            Usage::Result | Usage::Alias(_) => true,
        };
        let results = execution.fetch(is_wanted).map_err(explain)?;
        let statistics = launcher.statistics.take();

        execution.device().watch(Watch { sanitize: self.sanitize, traffic: false }).map_err(explain)?;
        let mut times = Vec::new();
        for _ in 0..self.bench.map_or(0, NonZeroU32::get) {
            times.push(execution.rewind().and_then(|()| execution.run(&mut launcher)).map_err(explain)?.time);
        }

        let read = inputs.iter().chain(settings.iter().map(|(_, value)| value)).filter_map(Value::path);
        match &self.out {
            Some(folder) => save(&results, folder, &Vec::from_iter(read))?,
            None => results.iter().try_for_each(|Fetched { name, tensor, .. }| {
                output::print(format!("{}: {}\n", name.escape_debug(), Array::from_tensor(tensor)))
            })?,
        }
        output::print(statistics.unwrap_or_default() + &describe_times("runs", &mut times))
    }
}

/// Launches with a progress bar, and one at a time if each is to be measured.
struct Launcher<'a> {
    run: &'a Run,
    statistics: Option<String>,
    launches: u64,
}

impl Supervisor for Launcher<'_> {
    fn launch(&mut self, device: &mut dyn Device, module: Module, launch: &Launch) -> std::result::Result<(), Error> {
        let Some(statistics) = &mut self.statistics else {
            return self.run.with_control(None, |control| device.enqueue(module, launch, control));
        };
        let cost = self.run.with_control(None, |control| device.launch(module, launch, control))?;
        self.launches += 1;
        let (number, Launch { kernel, grid, block, .. }) = (self.launches, launch);
        *statistics += &format!("launch {number}: {kernel}, grid {grid}, block {block}\n");
        statistics.extend(describe_cost(cost).lines().map(|line| format!("  {line}\n")));
        Ok(())
    }
}

fn setting(text: &str) -> Result<(&str, Value)> {
    let wrong = || Failure::usage(format!("`--set {text}` is not NAME=VALUE, with a number or a .npy file"));
    let (name, value) = text.split_once('=').ok_or_else(wrong)?;
    Some((name.trim(), Value::load(value)?)).filter(|(_, value)| value.given().is_some()).ok_or_else(wrong)
}

/// What was given. An input that has only a shape, or all if none was given, gets seeded values.
fn fusion_arguments<'a>(host: &Host, inputs: &'a [Value]) -> Result<Vec<Given<'a>>> {
    let parameters: Vec<_> = host.program.inputs().collect();
    if !inputs.is_empty() && inputs.len() != parameters.len() {
        let (wanted, given) = (parameters.len(), inputs.len());
        return Err(Failure::new(format!("the fusion takes {wanted} inputs, not {given}; give one `--arg` for each")));
    }
    let argument = |(index, parameter)| match inputs.get(index).and_then(Value::given) {
        Some(given) => Ok(given),
        None => made_up(host, index, parameter).map(Given::Array),
    };
    parameters.into_iter().enumerate().map(argument).collect()
}

fn made_up(host: &Host, index: usize, parameter: &Parameter) -> Result<Tensor<'static>> {
    let dtype = host.program.declaration(parameter).dtype;
    let extents = if let Parameter::Array(array) = parameter { &array.shape[..] } else { &[] };
    let shape = extents.iter().map(|extent| extent.as_int().expect("a fusion's sizes are known") as u64).collect();
    let layout = Layout::dense(dtype, shape);
    if layout.bytes() > MOST_MADE_UP_BYTES {
        return Err(Failure::new(format!("input {index}, {layout}, is too large to make up; give smaller shapes")));
    }
    let is_whole = dtype.class() < Class::Float;
    let range = host.sample_ranges.get(index).cloned().flatten().unwrap_or(if is_whole { 0.0..2.0 } else { -1.0..1.0 });
    let mut random = fastrand::Rng::with_seed(index as u64);
    let mut draw = || range.start + (range.end - range.start) * random.f64();
    let mut data = vec![0; layout.bytes() as usize];
    for element in data.chunks_exact_mut(dtype.bytes() as usize) {
        let value = if is_whole { Number::Float(draw().floor()) } else { Number::Complex(draw(), draw()) };
        element.copy_from_slice(&value.to_bits(dtype).to_le_bytes()[..element.len()]);
    }
    Ok(Tensor { layout, data: data.into() })
}

fn save(results: &[Fetched<'_>], folder: &Path, inputs: &[&PathBuf]) -> Result {
    let mut files = Vec::new();
    for Fetched { name, tensor, .. } in results {
        let file_name = format!("{name}.npy");
        if Path::new(&file_name).file_name().is_none_or(|plain| *plain != *file_name) {
            return Err(Failure::new(format!("the array {name:?} cannot be saved under its name; rename it")));
        }
        let path = folder.join(file_name);
        output::spare_inputs(&path, inputs.iter().copied())?;
        files.push((path, Array::from_tensor(tensor)));
    }
    output::write_in_folder(folder, &Vec::from_iter(files.iter().map(|(path, array)| (path.clone(), array.as_npy()))))
}
