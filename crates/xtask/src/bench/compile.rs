//! Compile time on real kernels, through the command line.

use std::path::Path;
use std::process::Command;

use super::cases::{Case, Form};
use super::{Comparison, Context};
use crate::Result;
use crate::process::{is_installed, measure, measure_best};

const LLC: &str = "llc-22";
const OPT: &str = "opt-22";
const SMALL_KERNEL: &str = "examples/saxpy.ll";

/// Compilations are repeated until they take about this long, so that start-up and the clock's grain do not matter.
const SECONDS_TO_MEASURE: f64 = 0.12;

pub fn start_up(context: &Context) -> Result {
    let show = |name: &str, command: &dyn Fn() -> Command| -> Result {
        let run = measure_best(20, || with(command(), [SMALL_KERNEL, "-o", "/dev/null"]))?;
        println!("{name:20} {:7.2} ms {:7.1} MB", run.seconds * 1e3, run.peak_megabytes);
        Ok(())
    };
    show("warpsmith compile", &|| context.warpsmith("compile"))?;
    show("warpsmith llc", &|| context.warpsmith("llc"))?;
    if have_peers() { show(LLC, &|| Command::new(LLC)) } else { Ok(()) }
}

pub fn beside_llc(context: &Context) -> Result {
    if !have_peers() {
        return Ok(());
    }
    let mut table = Comparison::new("Optimized IR to PTX", LLC);
    for case in &context.cases {
        if let Some(module) = case.modules(Form::Optimized).first() {
            let ours = llc_seconds(|| context.warpsmith("llc"), case, module)?;
            table.add(&case.name, ours, llc_seconds(|| Command::new(LLC), case, module)?)?;
        }
    }
    table.finish(context)
}

/// Only our side links libdevice, which favours the peers.
pub fn beside_opt_and_llc(context: &Context) -> Result {
    if !have_peers() {
        return Ok(());
    }
    let optimized = context.scratch_file("optimized.bc");
    let opt_seconds = |module: &Path| {
        let opt = || with(Command::new(OPT), [Path::new("-O3"), module, Path::new("-o"), &optimized]);
        measure_best(3, opt).map(|run| run.seconds)
    };
    let opt_start_up = opt_seconds(Path::new("/dev/null"))?;
    let mut table = Comparison::new("clang's raw IR to PTX", "opt-22 and llc-22");
    for case in context.cases.iter().filter(|case| case.is_from("clang")) {
        if let Some(module) = case.modules(Form::Raw).first() {
            let ours = repeated_seconds("--repeat", || compile(context, case, Form::Raw, Path::new("/dev/null")))?;
            let theirs = opt_seconds(module)? - opt_start_up + llc_seconds(|| Command::new(LLC), case, &optimized)?;
            table.add(&case.name, ours, theirs)?;
        }
    }
    table.finish(context)
}

pub fn to_cubin(context: &Context) -> Result {
    if !have_peers() {
        return Ok(());
    }
    let ptx = context.scratch_file("module.ptx");
    let mut table = Comparison::new("Optimized IR to a cubin, in whole processes", "llc-22 and ptxas");
    let mut back_ends = [0.0; 2];
    for case in &context.cases {
        if let Some(module) = case.modules(Form::Optimized).first() {
            let mut seconds = |side: usize, llc| -> Result<f64> {
                let back_end = measure(with(with(llc, case.llc_flags()), [module, Path::new("-o"), &ptx]))?.seconds;
                back_ends[side] += back_end;
                Ok(back_end + ptxas_seconds(context, case, &ptx)?)
            };
            table.add(&case.name, seconds(0, context.warpsmith("llc"))?, seconds(1, Command::new(LLC))?)?;
        }
    }
    let share = |side: usize| 100.0 * back_ends[side] / table.seconds.iter().map(|pair| pair[side]).sum::<f64>();
    println!("the back end's share is {:.0}% for warpsmith and {:.0}% for {LLC}", share(0), share(1));
    table.finish(context)
}

/// Adds up what `--time-passes` prints: lines of microseconds, `us`, and a name.
pub fn stages(context: &Context) -> Result {
    for form in [Form::Optimized, Form::Raw] {
        let cases: Vec<_> = context.cases.iter().filter(|case| !case.modules(form).is_empty()).collect();
        let mut stages: Vec<(String, f64)> = Vec::new();
        for case in &cases {
            let command = with(compile(context, case, form, Path::new("/dev/null")), ["--time-passes", "--repeat=20"]);
            for (time, name) in measure(command)?.text.lines().filter_map(|line| line.split_once(" us  ")) {
                let time = time.trim().parse::<f64>()? / cases.len() as f64;
                match stages.iter_mut().find(|stage| stage.0 == name) {
                    Some(stage) => stage.1 += time,
                    None => stages.push((name.to_owned(), time)),
                }
            }
        }
        stages.retain(|stage| stage.0 != "total");
        let total: f64 = stages.iter().map(|stage| stage.1).sum();
        println!("{} IR, elapsed time, mean of {} cases: {total:.0} us", form.name(), cases.len());
        for (name, time) in stages {
            println!("  {name:24} {time:9.1} us {:5.1}%", 100.0 * time / total);
        }
    }
    Ok(())
}

pub fn ptxas_time(context: &Context) -> Result {
    let ours = context.scratch_file("ours.ptx");
    let mut table = Comparison::new("ptxas alone", "reference.ptx");
    for case in &context.cases {
        let seconds = |ptx: &Path| ptxas_seconds(context, case, ptx);
        let reference = seconds(&case.folder.join("reference.ptx"))?;
        for form in [Form::Optimized, Form::Raw].into_iter().filter(|&form| !case.modules(form).is_empty()) {
            measure(compile(context, case, form, &ours))?;
            table.add(&format!("{} ({})", case.name, form.name()), seconds(&ours)?, reference)?;
        }
    }
    table.finish(context)
}

fn ptxas_seconds(context: &Context, case: &Case, ptx: &Path) -> Result<f64> {
    let mut ptxas = Command::new(context.cuda_home.join("bin/ptxas"));
    ptxas.args(["-arch", &case.target, "-o", "/dev/null"]).arg(ptx);
    Ok(measure(ptxas)?.seconds)
}

fn have_peers() -> bool {
    let installed = is_installed(LLC) && is_installed(OPT);
    if !installed {
        println!("not compared: {LLC} and {OPT} are missing; Debian's llvm-22 has them");
    }
    installed
}

fn compile(context: &Context, case: &Case, form: Form, output: &Path) -> Command {
    let mut command = context.warpsmith("compile");
    command.args(case.modules(form)).args(case.compile_flags(form)).arg("-o").arg(output);
    command
}

fn llc_seconds(llc: impl Fn() -> Command, case: &Case, module: &Path) -> Result<f64> {
    let command = || with(with(llc(), case.llc_flags()), [module, Path::new("-o"), Path::new("/dev/null")]);
    repeated_seconds("-time-compilations", command)
}

/// The time of one compilation without the start of the process, from a command that `flag=N` makes compile N times.
pub fn repeated_seconds(flag: &str, command: impl Fn() -> Command) -> Result<f64> {
    let once = measure_best(2, &command)?.seconds;
    let repeats = (SECONDS_TO_MEASURE / once.max(0.001)).max(8.0).floor();
    let many = measure_best(2, || with(command(), [format!("{flag}={}", repeats + 1.0)]))?.seconds;
    Ok((many - once) / repeats)
}

fn with(mut command: Command, arguments: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> Command {
    command.args(arguments);
    command
}
