//! `warpsmith run`: launches one kernel on the simulator or on a GPU.

use std::fs;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use warpsmith_runtime::{
    Argument, Control, Cost, Device, Dim3, Error, Gpu, Kernel, Launch, Module, Progress, Simulator, Watch,
    pack_parameters, parse_extent,
};

use super::buffers::Buffers;
use super::compile::Flags;
use super::failure::{Failure, Result};
use super::input::InputFile;
use super::output::{self, note};
use super::ptx::Ptx;

/// A simulation shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(next_help_heading = "Launch")]
pub struct Run {
    /// LLVM IR to compile and link, or one .ptx file; - is standard input
    #[arg(required = true, value_name = "INPUT", help_heading = None::<&str>)]
    inputs: Vec<PathBuf>,
    /// The kernel to launch [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of blocks
    #[arg(long, value_name = "X[,Y,Z]", value_parser = parse_extent)]
    grid: Option<Dim3>,
    /// The number of threads in a block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = parse_extent)]
    block: Option<Dim3>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "N", default_value_t = 0)]
    shared_bytes: u32,
    /// Keep all blocks on the device at once, as a barrier of the whole grid needs
    #[arg(long)]
    cooperative: bool,
    /// The next argument: a scalar (i32:5), a buffer (x.npy) or a struct ({i32:4,x.npy})
    #[arg(long = "arg", value_name = "A")]
    arguments: Vec<Argument>,
    /// Where to run; auto takes a GPU if there is one
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,
    /// Save every buffer here under its own file name, instead of showing those that changed
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the time of the launch, and the simulator's instruction count, rate and memory traffic
    #[arg(long)]
    stats: bool,
    /// Time N more launches, each on fresh copies of the buffers
    #[arg(long, value_name = "N")]
    bench: Option<NonZeroU32>,
    /// Find races, uses of uninitialized memory and overruns of variables, on the simulator
    #[arg(long)]
    sanitize: bool,
    #[arg(long, hide = true)]
    set: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceChoice {
    Auto,
    Sim,
    Gpu,
}

impl Run {
    pub fn execute(self) -> Result {
        let files = InputFile::read_all(&self.inputs)?;
        if !self.set.is_empty() {
            return Err(Failure::usage("`--set` is for SDFGs, which are not supported; give a kernel `--arg`"));
        }
        let (Some(grid), Some(block)) = (self.grid, self.block) else {
            return Err(Failure::usage("a launch needs `--grid X[,Y,Z]` and `--block X[,Y,Z]`"));
        };

        let device = &mut *self.open_device()?;
        let ptx = Ptx::of(&files, &self.flags, device.target())?;
        let explain = |error| ptx.explain(error);
        let module = device.load(&ptx.text).map_err(explain)?;
        let kernel = choose_kernel(device.kernels(module), self.kernel.as_deref())?.clone();
        let buffers = Buffers::allocate(&self.arguments, device)?;
        let destinations = self.out.as_ref().map(|folder| buffers.destinations(folder)).transpose()?;
        let parameters = &pack_parameters(&kernel, &self.arguments, |path| buffers.address(path)).map_err(explain)?;
        let launch = Launch {
            kernel: &kernel.name,
            grid,
            block,
            dynamic_shared_bytes: self.shared_bytes,
            parameters,
            is_cooperative: self.cooperative,
        };

        let mut printed = Vec::new();
        buffers.upload(device)?;
        let outcome = self.launch(device, module, &launch, Some(&mut printed));
        output::print(&printed)?;
        let cost = Failure::unless_clean(&device.take_findings(), outcome.map_err(explain))?;
        let results = buffers.download(device)?;

        device.watch(Watch::default()).map_err(explain)?;
        let mut times = Vec::new();
        for _ in 0..self.bench.map_or(0, NonZeroU32::get) {
            buffers.upload(device)?;
            times.push(self.launch(device, module, &launch, None).map_err(explain)?.time);
        }

        if let Some((folder, destinations)) = self.out.as_ref().zip(destinations) {
            fs::create_dir_all(folder).map_err(Failure::cannot("create", folder))?;
            let files = destinations.into_iter().map(|(path, index)| (path, results[index].as_npy()));
            output::write_together(&files.collect::<Vec<_>>())?;
        } else {
            let changes = buffers.describe_changes(&results);
            if changes.is_empty() && !results.is_empty() {
                note("no buffer changed");
            }
            output::print(changes)?;
        }
        if self.stats {
            output::print(describe_cost(cost))?;
        }
        if !times.is_empty() {
            output::print(describe_times(&mut times))?;
        }
        Ok(())
    }

    /// The device, watching for what the flags ask.
    fn open_device(&self) -> Result<Box<dyn Device>> {
        let mut device = match (self.device, self.sanitize) {
            (DeviceChoice::Gpu, true) => {
                return Err(Failure::usage("`--sanitize` needs the simulator; leave out `--device gpu`"));
            }
            (_, true) => DeviceChoice::Sim.open()?,
            (choice, false) => choice.open()?,
        };
        device.watch(Watch { traffic: self.stats, sanitize: self.sanitize }).map_err(Failure::new)?;
        Ok(device)
    }

    /// Launches once, with a progress bar if that takes long and standard error is a terminal.
    fn launch(
        &self,
        device: &mut dyn Device,
        module: Module,
        launch: &Launch,
        output: Option<&mut Vec<u8>>,
    ) -> std::result::Result<Cost, Error> {
        let template = "simulating {wide_bar} {human_pos}/{human_len} blocks, {msg}, {elapsed}";
        let bar =
            ProgressBar::no_length().with_style(ProgressStyle::with_template(template).expect("a valid template"));
        let mut show = |progress: Progress| {
            if bar.elapsed() > PATIENCE {
                bar.set_message(format!("{:.1} billion instructions", progress.thread_instructions as f64 / 1e9));
                bar.set_length(progress.total_blocks);
                bar.set_position(progress.finished_blocks);
            }
        };
        let control = Control { output, progress: Some(&mut show), threads: self.flags.threads, ..Control::default() };
        let outcome = device.launch(module, launch, control);
        if bar.length().is_some() {
            bar.finish_and_clear();
        }
        outcome
    }
}

impl DeviceChoice {
    fn open(self) -> Result<Box<dyn Device>> {
        if let Self::Sim = self {
            return Ok(Box::<Simulator>::default());
        }
        match (self, Gpu::open()) {
            (Self::Gpu, Ok(gpu)) => Ok(Box::new(gpu)),
            (Self::Gpu, Err(why)) => Err(Failure::new(format!("no GPU to run on: {why}\nhelp: use `--device sim`"))),
            (_, Ok(gpu)) => {
                note(format!("running on {} ({})", gpu.name(), gpu.target()));
                Ok(Box::new(gpu))
            }
            (_, Err(_)) => {
                note("running on the simulator: no GPU was found (`--device gpu` says why)");
                Self::Sim.open()
            }
        }
    }
}

fn choose_kernel<'a>(kernels: &'a [Kernel], name: Option<&str>) -> Result<&'a Kernel> {
    let names = || kernels.iter().map(|kernel| format!("`{}`", kernel.name)).collect::<Vec<_>>().join(", ");
    match (name, kernels) {
        (_, []) => Err(Failure::new("the input has no kernel to launch")),
        (None, [only]) => Ok(only),
        (None, _) => Err(Failure::usage(format!("choose one of {} with `--kernel`", names()))),
        (Some(name), _) => (kernels.iter().find(|kernel| kernel.name == name))
            .ok_or_else(|| Failure::new(format!("no kernel is named `{name}`; the input has {}", names()))),
    }
}

fn describe_cost(Cost { time, simulation }: Cost) -> String {
    let Some(simulation) = simulation else { return format!("the kernel took {time:.3?}\n") };
    let (count, threads) = (simulation.thread_instructions, simulation.threads);
    let rate = count as f64 / time.as_secs_f64().max(1e-9) / 1e9;
    let traffic = simulation.traffic.map(|traffic| traffic.to_string()).unwrap_or_default();
    format!(
        "{count} thread-instructions in {time:.3?}: {rate:.3} billion a second (host threads: {threads})\n{traffic}"
    )
}

fn describe_times(times: &mut [Duration]) -> String {
    times.sort_unstable();
    let [least, median, most] = [0, times.len() / 2, times.len() - 1].map(|index| times[index]);
    format!("{} launches: median {median:.3?}, least {least:.3?}, most {most:.3?}\n", times.len())
}
