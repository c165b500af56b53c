//! The program that libFuzzer drives. `WARPSMITH_FUZZ` names the parser that gets its inputs.
//!
//! Any input may be refused. A panic, an internal error, a hang and a runaway allocation are findings.

#![no_main]

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use warpsmith_driver::{Error, Input, Level, Libdevice, Options, Output, compile, compile_llvm};
use warpsmith_pysyntax::{parse_expression, parse_statements};
use warpsmith_runtime::{Argument, Array, Control, Device, Launch, Simulator, parse_extent};

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("WARPSMITH_FUZZ").as_deref() {
    Ok("text" | "bitcode") => llvm,
    Ok("ptx") => ptx,
    Ok("arguments") => arguments,
    Ok("python") => python,
    other => panic!("WARPSMITH_FUZZ names no parser: {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));

/// What the readers accept goes through the whole compiler, with the IR verified after each pass.
fn llvm(bytes: &[u8]) {
    let mut options = Options { libdevice: Libdevice::Absent, ..Options::default() };
    options.read.target = "sm_90a".parse().ok();
    options.optimize.verify_each = true;
    for level in [Level::Minimal, Level::Full] {
        options.optimize.level = level;
        if !is_accepted(compile_llvm(&[Input { name: "input", bytes, is_library: false }], &options)) {
            return;
        }
    }
}

/// Instructions are decoded at a kernel's first launch, so the first kernel also runs briefly.
fn ptx(bytes: &[u8]) {
    let mut device = Simulator::default();
    let Ok(module) = device.load(&String::from_utf8_lossy(bytes)) else { return };
    let (Some(kernel), Ok(buffer)) = (device.kernels(module).first().cloned(), device.allocate(4096, "buffer")) else {
        return;
    };
    let parameters: Vec<u8> = buffer.to_le_bytes().into_iter().cycle().take(kernel.parameter_bytes as usize).collect();
    let [grid, block] = ["1", "2"].map(|extent| parse_extent(extent).expect("it is an extent"));
    let launch = Launch::new(&kernel.name, grid, block, &parameters);
    let control = Control { instruction_budget: Some(2000), threads: Some(NonZeroUsize::MIN), ..Control::default() };
    _ = device.launch(module, &launch, control).map_err(|error| error.to_string());
}

/// The text is also compiled as a fusion.
fn python(bytes: &[u8]) {
    let text = &String::from_utf8_lossy(bytes);
    for error in [parse_expression(text).err(), parse_statements(text).err()].into_iter().flatten() {
        assert!(text.is_char_boundary(error.at), "{error:?}");
    }
    let mut options = Options { libdevice: Libdevice::Absent, ..Options::default() };
    options.optimize.verify_each = true;
    is_accepted(compile(&[Input { name: "input.py", bytes, is_library: false }], &options));
}

fn is_accepted(outcome: Result<Output, Error>) -> bool {
    outcome.inspect_err(|error| assert!(!error.report.starts_with("error: internal error"), "{error}")).is_ok()
}

fn arguments(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    _ = (text.parse::<Argument>(), parse_extent(&text));
    _ = Array::from_npy(bytes.to_vec()).map(|array| array.to_string());
}
