//! `warpsmith run`: its flags, and what running a kernel and running a whole program share.

mod buffers;
mod kernel;
mod program;
mod ptx;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use warpsmith_driver::Language;
use warpsmith_runtime::{Control, Cost, Device, Dim3, Gpu, Progress, Simulator, Watch, parse_extent};

use super::compile::Flags;
use super::failure::{Failure, Result};
use super::input::InputFile;
use super::output::note;

/// A simulation shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(next_help_heading = "Launch")]
pub struct Run {
    /// An SDFG, a fusion, a file of PTX, or modules of LLVM IR; - is standard input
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
    /// A symbol or an argument of an SDFG: a number or a .npy file
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Where to run; auto takes a GPU if there is one
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,
    /// Save the arrays here, instead of showing those that changed
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the time of each launch, and the simulator's instruction count, rate and memory traffic
    #[arg(long)]
    stats: bool,
    /// Time N more runs, each on fresh copies of the arrays and with a cold cache
    #[arg(long, value_name = "N")]
    bench: Option<NonZeroU32>,
    /// Find races, uses of uninitialized memory and overruns of variables, on the simulator
    #[arg(long)]
    sanitize: bool,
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
        let language = files[0].language;
        let shapes_a_launch = self.kernel.is_some() || self.grid.is_some() || self.block.is_some();
        match language {
            _ if language != Language::Sdfg && !self.set.is_empty() => {
                Err(Failure::usage(format!("`--set` is for SDFGs; give {language} `--arg`")))
            }
            Language::Llvm | Language::Ptx => self.launch_kernel(&files),
            _ if shapes_a_launch || self.cooperative || self.shared_bytes > 0 => {
                Err(Failure::usage(format!("{language} chooses its own launches; leave out `--grid` and the like")))
            }
            Language::Sdfg | Language::Fusion => self.run_program(&files),
        }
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

    /// Shows a progress bar if the launch takes long and standard error is a terminal.
    fn with_control<T>(&self, output: Option<&mut Vec<u8>>, launch: impl FnOnce(Control) -> T) -> T {
        let (start, mut bar) = (Instant::now(), None);
        let mut show = |progress: Progress| {
            if start.elapsed() > PATIENCE {
                let bar = bar.get_or_insert_with(|| progress_bar().with_elapsed(start.elapsed()));
                bar.set_message(format!("{:.1} billion instructions", progress.thread_instructions as f64 / 1e9));
                bar.set_length(progress.total_blocks);
                bar.set_position(progress.finished_blocks);
            }
        };
        let control = Control { output, progress: Some(&mut show), threads: self.flags.threads, ..Control::default() };
        let outcome = launch(control);
        if let Some(bar) = bar {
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

fn progress_bar() -> ProgressBar {
    let template = "simulating {wide_bar} {human_pos}/{human_len} blocks, {msg}, {elapsed}";
    ProgressBar::no_length().with_style(ProgressStyle::with_template(template).expect("a valid template"))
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

fn describe_times(what: &str, times: &mut [Duration]) -> String {
    times.sort_unstable();
    let (Some(least), Some(most)) = (times.first(), times.last()) else { return String::new() };
    let (count, median) = (times.len(), times[times.len() / 2]);
    format!("{count} {what}: median {median:.3?}, least {least:.3?}, most {most:.3?}\n")
}
