//! Fusions at their full sizes: compile time, and what can be known of their speed without a GPU.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;

use super::Context;
use super::compile::repeated_seconds;
use crate::Result;
use crate::process::measure;

/// Reproducers whose `inputs` have the sizes of real networks.
const CASES: &str = "crates/xtask/fusions";
const SECTOR_BYTES: f64 = 32.0;

pub fn at_full_size(context: &Context) -> Result {
    let mut files: Vec<PathBuf> = fs::read_dir(CASES)?.flatten().map(|entry| entry.path()).collect();
    files.sort();
    println!("| fusion | to PTX, ms | blocks | registers | spilled bytes | times read | sector use |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for file in files {
        let ptx = context.scratch_file("fusion.ptx");
        let warpsmith = |verb, arguments: &[&OsStr]| {
            let mut command = context.warpsmith(verb);
            command.arg(&file).args(["--target=sm_90", "--explain"]).args(arguments);
            command
        };
        let compile = || warpsmith("compile", &["--output".as_ref(), ptx.as_ref()]);
        let (compiled, seconds) = (measure(compile())?, repeated_seconds("--repeat", compile)?);
        let assembled = assemble(context, &ptx)?;
        let simulated = measure(warpsmith("run", &["--device=sim", "--stats"].map(OsStr::new)))?.text;
        let (times_read, sector_use) = traffic(&compiled.text, &simulated)?;
        let blocks: Vec<String> = numbers(r": (\d+) blocks? of", &compiled.text)?.iter().map(f64::to_string).collect();
        println!(
            "| {} | {:.1} | {} | {} | {} | {times_read:.2} | {:.0}% |",
            file.file_stem().unwrap_or_default().display(),
            seconds * 1e3,
            blocks.join(", "),
            numbers(r"Used (\d+) registers", &assembled)?.into_iter().fold(0.0, f64::max),
            numbers(r"(\d+) bytes spill stores", &assembled)?.iter().sum::<f64>(),
            100.0 * sector_use,
        );
    }
    Ok(())
}

fn assemble(context: &Context, ptx: &Path) -> Result<String> {
    let mut ptxas = Command::new(context.cuda_home.join("bin/ptxas"));
    ptxas.args(["-v", "-arch=sm_90", "-o", "/dev/null"]).arg(ptx);
    Ok(measure(ptxas)?.text)
}

/// The first group of each match. There is at least one, so that a change of wording cannot pass for a good result.
fn numbers(pattern: &str, text: &str) -> Result<Vec<f64>> {
    let numbers: Vec<f64> =
        Regex::new(pattern)?.captures_iter(text).filter_map(|found| found[1].parse().ok()).collect();
    if numbers.is_empty() { Err(format!("nothing matches `{pattern}` in:\n{text}").into()) } else { Ok(numbers) }
}

/// How often the most-read large input is read, and which part of the sectors of large tensors is put to use.
fn traffic(explanation: &str, statistics: &str) -> Result<(f64, f64)> {
    let mut sizes = BTreeMap::new();
    for found in Regex::new(r"\b((?:in|out)\d+) (\d+)")?.captures_iter(explanation) {
        let size: &mut f64 = sizes.entry(found[1].to_owned()).or_default();
        *size = size.max(found[2].parse()?);
    }
    let largest = sizes.values().copied().fold(0.0, f64::max);
    let (mut times_read, mut bytes, mut sectors) = (0_f64, 0.0, 0.0);
    for (name, size) in sizes.iter().filter(|&(_, &size)| 8.0 * size >= largest) {
        let moved: f64 = numbers(&format!(r" {name}: (\d+) bytes"), statistics)?.iter().sum();
        sectors += numbers(&format!(r" {name}: .* (\d+) sectors"), statistics)?.iter().sum::<f64>();
        bytes += moved;
        times_read = times_read.max(if name.starts_with("in") { moved / size } else { 0.0 });
    }
    Ok((times_read, bytes / (SECTOR_BYTES * sectors)))
}
