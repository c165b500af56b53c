//! Compile time of SDFGs, beside DaCe and nvcc.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::{Comparison, Context};
use crate::Result;
use crate::process::{measure, measure_best};
use crate::tools::{self, SHARED};

/// DaCe takes many seconds for a case, so it builds only every so many.
const SAMPLE_STEP: usize = 4;

pub fn beside_dace(context: &Context) -> Result {
    let Ok(folders) = fs::read_dir(Path::new(SHARED).join("sdfg")) else {
        println!("not measured: there is no {SHARED}/sdfg");
        return Ok(());
    };
    let mut folders: Vec<PathBuf> = folders.flatten().map(|entry| entry.path()).collect();
    folders.sort();
    let mut table = Comparison::new("An SDFG to machine code", "DaCe and nvcc");
    let mut slowest = 0f64;
    for (number, folder) in folders.iter().enumerate() {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let file =
            ["program.sdfg", "program.sdfgz"].map(|name| folder.join(name)).into_iter().find(|file| file.exists());
        let file = file.ok_or_else(|| format!("{name} has no program"))?;
        let seconds = |product: &str| {
            let command = || {
                let mut command = context.warpsmith("compile");
                command.arg(&file).args(["--target=sm_90", "--output=/dev/null", "--emit", product]);
                command
            };
            measure_best(3, command).map(|run| run.seconds)
        };
        let (ptx, cubin) = (seconds("ptx")?, seconds("cubin")?);
        slowest = slowest.max(ptx);
        println!("{name:44} {:9.3} ms to PTX, {:.0} ms to a cubin", ptx * 1e3, cubin * 1e3);
        if number % SAMPLE_STEP == 0 {
            let version = if fs::read_to_string(folder.join("case.json"))?.contains("dace 1.") { 1 } else { 2 };
            match dace_seconds(context, &tools::dace(version)?, &file) {
                Ok(theirs) => table.add("  to a cubin", cubin, theirs)?,
                Err(_) => println!("  DaCe cannot build it"),
            }
        }
    }
    println!("the slowest whole process to PTX takes {:.1} ms", slowest * 1e3);
    table.finish(context)
}

fn dace_seconds(context: &Context, python: &Path, file: &Path) -> Result<f64> {
    // DaCe finds nvcc, and CMake from its own wheel, on the path.
    let (own, inherited) = ([context.cuda_home.join("bin"), python.with_file_name("")], env::var_os("PATH"));
    let path = env::join_paths(own.into_iter().chain(inherited.iter().flat_map(env::split_paths)))?;
    let mut command = Command::new(python);
    command.args(["-W", "ignore", "crates/xtask/dace/build_time.py"]).arg(file);
    command.env("CUDA_HOME", &context.cuda_home).env("PATH", path);
    Ok(measure(command)?.text.lines().last().unwrap_or_default().parse()?)
}
