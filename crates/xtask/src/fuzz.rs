//! `cargo xtask fuzz`: libFuzzer on one of our parsers, starting from the project's own test inputs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum};

use crate::Result;
use crate::process::{cargo, run};

/// The instrumentation that libFuzzer steers by. Stable Rust has all of it.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";

const ARGUMENTS: [&str; 4] = ["{i32:-4,x.npy,{f16:1e-3,u128:0xff}}", "bf16:-inf", "f64:2.5", "4,2,1"];

#[derive(Args)]
pub struct Fuzz {
    #[arg(value_enum)]
    parser: Parser,
    #[arg(long, default_value_t = 1800)]
    seconds: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Parser {
    Text,
    Bitcode,
    Ptx,
    /// Launch arguments and NumPy files
    Arguments,
    /// The Python subset of tasklets and fusions
    Python,
}

impl Fuzz {
    pub fn run(self) -> Result {
        // With a target named, build scripts are left without the instrumentation.
        let build =
            ["build", "--package=warpsmith-fuzz", "--features=link", "--target=host-tuple", "--target-dir=target/fuzz"];
        run(cargo().args(build).env("RUSTFLAGS", COVERAGE))?;
        let mut programs =
            fs::read_dir("target/fuzz")?.flatten().map(|target| target.path().join("debug/warpsmith-fuzz"));
        let program = programs.find(|program| program.is_file()).ok_or("the fuzzer was not built")?;

        let value = self.parser.to_possible_value().expect("no parser is hidden");
        let corpus = Path::new("target/fuzz/corpus").join(value.get_name());
        fs::create_dir_all(&corpus)?;
        for (number, seed) in self.seeds()?.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed)?;
        }
        let limits = [format!("-max_total_time={}", self.seconds), "-timeout=10".into(), "-max_len=8192".into()];
        let mut fuzzer = Command::new(program);
        fuzzer.arg(corpus).args(limits).args(["-artifact_prefix=target/fuzz/", "-verbosity=0", "-print_final_stats=1"]);
        run(fuzzer.env("WARPSMITH_FUZZ", value.get_name()))
    }

    fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        let (folder, extension) = match self.parser {
            Parser::Text | Parser::Ptx => ("crates/warpsmith/tests/cases", "ll"),
            Parser::Bitcode => ("crates/warpsmith/tests/cases", "bc"),
            Parser::Arguments => ("examples", "npy"),
            Parser::Python => ("crates/xtask", "py"),
        };
        let files: Vec<Vec<u8>> = files_under(folder.into(), extension)?.iter().flat_map(fs::read).collect();
        Ok(match self.parser {
            Parser::Ptx => files.iter().filter_map(|bytes| to_ptx(bytes)).collect(),
            Parser::Arguments => files.into_iter().chain(ARGUMENTS.map(Vec::from)).collect(),
            Parser::Text | Parser::Bitcode | Parser::Python => files,
        })
    }
}

fn to_ptx(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut options = warpsmith_driver::Options::default();
    (options.read.target, options.optimize.level) = ("sm_90a".parse().ok(), warpsmith_driver::Level::Minimal);
    let output =
        warpsmith_driver::compile(&[warpsmith_driver::Input { name: "seed", bytes, is_library: false }], &options);
    Some(output.ok()?.text.into_bytes())
}

fn files_under(folder: PathBuf, extension: &str) -> Result<Vec<PathBuf>> {
    let (mut pending, mut files) = (vec![folder], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|own| own == extension) {
            files.push(path);
        }
    }
    Ok(files)
}
