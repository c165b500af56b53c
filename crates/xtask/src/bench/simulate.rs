//! The simulator's rate on converged arithmetic, and what the sanitizer costs and finds.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Context;
use super::cases::Form;
use crate::Result;
use crate::process::{measure, run};
use crate::tools::{self, SHARED};

/// A case, and a launch of about a second. `NAME.npy` is a buffer of [`BUFFER_FLOATS`].
const WORKLOADS: &[(&str, &str)] = &[
    (
        "clang/nbody_tiled",
        "--grid=64 --block=128 --shared-bytes=2048 --arg=i32:8192 --arg=f32:0.05 --arg=a.npy --arg=b.npy",
    ),
    (
        "clang/sgemm_register_tiled",
        "--grid=8,8 --block=256 --arg=i32:1024 --arg=i32:1024 --arg=i32:1024 --arg=f32:1.5 \
         --arg=a.npy --arg=b.npy --arg=c.npy",
    ),
];
const BUFFER_FLOATS: u32 = 1 << 20;

pub fn rates(context: &Context) -> Result {
    for name in ["a.npy", "b.npy", "c.npy"] {
        write_buffer(&context.scratch_file(name))?;
    }
    for (name, launch) in WORKLOADS {
        let case = context.cases.iter().find(|case| case.name == *name).ok_or(format!("there is no case {name}"))?;
        let form = if case.modules(Form::Optimized).is_empty() { Form::Raw } else { Form::Optimized };
        for threads in [Some("--threads=1"), None] {
            let mut command = context.warpsmith("run");
            command.arg(case.modules(form)[0].canonicalize()?).args(case.compile_flags(form));
            command.args(["--device=sim", "--stats", "--out=results"]).args(threads).args(launch.split(' '));
            command.current_dir(context.scratch.path());
            let run = measure(command)?;
            println!(
                "{name:28} {}; the process took {:.2} s of CPU",
                run.text.lines().next().unwrap_or(""),
                run.seconds
            );
        }
    }
    Ok(())
}

pub fn sanitizer(context: &Context, verb: &str, cases: &Path) -> Result {
    let judges = Path::new(SHARED).join("tools");
    if !judges.is_dir() {
        println!("skipped: it launches cases with the tools of {SHARED}");
        return Ok(());
    }
    let mut script = Command::new("python3");
    script.args(["-B", "crates/xtask/src/bench/sanitizer.py", verb]).arg(cases);
    script.env("PYTHONPATH", std::env::join_paths([tools::numpy()?, judges])?);
    run(script.env("WARPSMITH", &context.products.program))
}

/// Writes floats that are spread over the range from 0 to 1.
fn write_buffer(path: &Path) -> Result {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({BUFFER_FLOATS},)}}\n");
    let mut file = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    file.extend((0..BUFFER_FLOATS).flat_map(|i| (i.wrapping_mul(0x9e37_79b9) as f32 / u32::MAX as f32).to_le_bytes()));
    Ok(fs::write(path, file)?)
}
