//! Launches one kernel, on arguments in the order of its parameters.

use std::num::NonZeroU32;

use warpsmith_runtime::{Argument, Kernel, Launch, Watch, pack_parameters};

use super::buffers::Buffers;
use super::ptx::Ptx;
use super::{Run, describe_cost, describe_times};
use crate::cli::failure::{Failure, Result};
use crate::cli::input::InputFile;
use crate::cli::output::{self, note};

impl Run {
    pub(super) fn launch_kernel(&self, files: &[InputFile]) -> Result {
        let (Some(grid), Some(block)) = (self.grid, self.block) else {
            return Err(Failure::usage("a launch needs `--grid X[,Y,Z]` and `--block X[,Y,Z]`"));
        };

        let parse = |text: &String| text.parse().map_err(|why| Failure::usage(format!("in `--arg {text}`: {why}")));
        let arguments: &[Argument] = &self.flags.arguments.iter().map(parse).collect::<Result<Vec<_>>>()?;

        let device = &mut *self.open_device()?;
        let ptx = Ptx::of(files, &self.flags, device)?;
        let explain = |error| ptx.explain(error);
        let module = device.load(&ptx.text).map_err(explain)?;
        let kernel = choose_kernel(device.kernels(module), self.kernel.as_deref())?.clone();
        let buffers = Buffers::allocate(arguments, device)?;
        let destinations = self.out.as_ref().map(|folder| buffers.destinations(folder)).transpose()?;
        let parameters = &pack_parameters(&kernel, arguments, |path| buffers.address(path)).map_err(explain)?;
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
        let outcome = self.with_control(Some(&mut printed), |control| device.launch(module, &launch, control));
        output::print(&printed)?;
        let cost = Failure::unless_clean(&device.take_findings(), outcome.map_err(explain))?;
        let results = buffers.download(device)?;

        device.watch(Watch { sanitize: self.sanitize, traffic: false }).map_err(explain)?;
        let mut times = Vec::new();
        for _ in 0..self.bench.map_or(0, NonZeroU32::get) {
            buffers.upload(device)?;
            device.flush_cache().map_err(explain)?;
            times.push(
                self.with_control(None, |control| device.launch(module, &launch, control)).map_err(explain)?.time,
            );
        }

        if let Some((folder, destinations)) = self.out.as_ref().zip(destinations) {
            let files = destinations.into_iter().map(|(path, index)| (path, results[index].as_npy()));
            output::write_in_folder(folder, &files.collect::<Vec<_>>())?;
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
        output::print(describe_times("launches", &mut times))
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
