//! `cargo xtask difftest`: checks a range of seeds, and saves each failure as a small program.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use clap::Parser;
use warpsmith_difftest::{
    Case, Compiler, Failure, Memory, Program, Step, compare, generate, llc_outcomes, render, shrink,
};
use warpsmith_runtime::Gpu;

/// How many programs go to llc in one module.
const BATCH: usize = 24;

/// Runs random programs from -O0, -O1, -O3 and llc in the simulator, and compares their results
#[derive(Parser)]
#[command(bin_name = "cargo xtask difftest")]
struct Arguments {
    #[arg(long, value_name = "A..B", value_parser = parse_range, default_value = "0..1000")]
    seeds: Range<u64>,
    /// Compare every Nth program with llc-22; 0 for none
    #[arg(long, value_name = "N", default_value_t = 1)]
    llc: u64,
    /// Also compile every Nth program after opt-22 -O3 has rewritten it; 0 for none
    #[arg(long, value_name = "N", default_value_t = 0)]
    opt: u64,
    /// Assemble every Nth program with ptxas; 0 for none
    #[arg(long, value_name = "N", default_value_t = 0)]
    ptxas: u64,
    /// Also write every Nth program as CUDA C++, and compile that with nvcc; 0 for none
    #[arg(long, value_name = "N", default_value_t = 0)]
    nvcc: u64,
    /// Also run every Nth program on a GPU, from -O0 and -O3; 0 for none
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: u64,
    /// Stop after this many failures
    #[arg(long, value_name = "N", default_value_t = 10)]
    failures: u64,
    /// Save failing programs whole
    #[arg(long)]
    no_shrink: bool,
    /// Add the counts to those in this file, so that runs of several ranges add up
    #[arg(long, value_name = "FILE")]
    totals: Option<PathBuf>,
    /// Print the programs, and run nothing
    #[arg(long)]
    print: bool,
    /// Where failing programs go
    #[arg(long, value_name = "FOLDER", default_value = "target/difftest")]
    output: PathBuf,
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.ok_or("write a range such as 0..1000")
}

/// A program whose levels agree, on its way to llc.
struct Passed {
    seed: u64,
    program: Program,
    text: String,
    expected: Memory,
}

impl Passed {
    fn case(&self) -> Case<'_> {
        Case { program: &self.program, text: &self.text, assembles: false }
    }
}

struct Run {
    arguments: Arguments,
    /// How often each thing has happened.
    counts: BTreeMap<String, u64>,
    failures: u64,
}

fn main() -> io::Result<ExitCode> {
    let mut run = Run { arguments: Arguments::parse(), counts: BTreeMap::new(), failures: 0 };
    // This keeps the driver's context alive from one program to the next.
    let _gpu = (run.arguments.gpu != 0).then(Gpu::open).transpose().map_err(io::Error::other)?;
    let mut batches: BTreeMap<_, Vec<Passed>> = BTreeMap::new();
    for seed in run.arguments.seeds.clone() {
        if let Some(passed) = run.check(seed)? {
            let batch = batches.entry((passed.program.sm, passed.program.short_pointers)).or_default();
            batch.push(passed);
            if batch.len() == BATCH {
                run.ask_llc(&std::mem::take(batch))?;
            }
        }
        if run.failures >= run.arguments.failures {
            break;
        }
    }
    batches.values().try_for_each(|batch| run.ask_llc(batch))?;
    eprint!("{}", run.table());
    if let Some(path) = run.arguments.totals.clone() {
        run.add_to_totals(&path)?;
    }
    Ok(if run.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Run {
    fn count(&mut self, what: &str, times: u64) {
        *self.counts.entry(what.into()).or_default() += times;
    }

    fn table(&self) -> String {
        self.counts.iter().map(|(what, count)| format!("{count:8} {what}\n")).collect()
    }

    fn add_to_totals(&mut self, path: &Path) -> io::Result<()> {
        let earlier = if path.exists() { fs::read_to_string(path)? } else { String::new() };
        for line in earlier.lines() {
            let row = line.trim().split_once(' ').and_then(|(count, what)| Some((what, count.parse().ok()?)));
            let (what, count) = row.ok_or_else(|| io::Error::other(format!("`{line}` is no count")))?;
            self.count(what, count);
        }
        fs::write(path, self.table())
    }

    fn fail(&mut self, seed: u64, program: &Program, failure: &Failure) -> io::Result<()> {
        println!("seed {seed}: {failure}");
        self.failures += 1;
        self.count("programs that failed", 1);
        self.arguments.save(seed, program.clone(), failure)
    }

    /// Holds our levels to each other, and gives the program back if llc is to see it.
    fn check(&mut self, seed: u64) -> io::Result<Option<Passed>> {
        let program = generate(seed);
        let text = render(&program).expect("a new program has all its labels");
        if self.arguments.print {
            print!("; seed {seed}\n{text}");
            return Ok(None);
        }
        let Arguments { llc, opt, ptxas, nvcc, gpu, .. } = self.arguments;
        let [with_llc, with_opt, assembles, with_nvcc, on_gpu] =
            [llc, opt, ptxas, nvcc, gpu].map(|every| every != 0 && seed.is_multiple_of(every));
        let case = Case { program: &program, text: &text, assembles };
        self.count("programs", 1);
        self.count("programs that were assembled", assembles.into());
        let outcome = case.check_levels().and_then(|expected| {
            if with_opt {
                self.check_after_opt(&case, &expected)?;
            }
            if with_nvcc {
                ["0", "3"].into_iter().try_for_each(|level| case.check(Compiler::ThroughNvcc(level), &expected))?;
                self.count("programs that agree through nvcc", 1);
            }
            if on_gpu {
                ["0", "3"].into_iter().try_for_each(|level| self.check_on_gpu(seed, level, &case, &expected))?;
            }
            Ok(expected)
        });
        match outcome {
            Ok(expected) => Ok(with_llc.then_some(Passed { seed, program, text, expected })),
            Err(failure) => self.fail(seed, &program, &failure).map(|()| None),
        }
    }

    fn check_after_opt(&mut self, case: &Case<'_>, expected: &Memory) -> Result<(), Failure> {
        match ["1", "3"].into_iter().try_for_each(|level| case.check(Compiler::AfterOpt(level), expected)) {
            Ok(()) => self.count("programs that agree after opt", 1),
            Err(failure) if failure.step == Step::Rewrite => self.count("programs that opt crashes on", 1),
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// The driver's optimizer has faults of its own, so a difference is ours only if it stays without that.
    fn check_on_gpu(
        &mut self,
        seed: u64,
        level: &'static str,
        case: &Case<'_>,
        expected: &Memory,
    ) -> Result<(), Failure> {
        let Err(failure) = case.check(Compiler::OnGpu(level), expected) else {
            self.count(&format!("where the GPU agrees at -O{level}"), 1);
            return Ok(());
        };
        eprintln!("note: seed {seed}: {failure}");
        case.check(Compiler::OnGpuUnoptimized(level), expected)?;
        let fault = if failure.step == Step::Optimize { "crashes" } else { "is wrong" };
        self.count(&format!("where ptxas {fault} at -O{level}, and the GPU agrees without its optimizer"), 1);
        Ok(())
    }

    /// Where llc fails or differs, lli is asked, and then each of them with an optimizer.
    fn ask_llc(&mut self, batch: &[Passed]) -> io::Result<()> {
        let cases: Vec<_> = batch.iter().map(Passed::case).collect();
        for (passed, outcome) in batch.iter().zip(llc_outcomes(&cases)) {
            let Passed { seed, program, expected, .. } = passed;
            let Err(of_llc) = outcome.and_then(|found| compare(Compiler::Llc("0"), &found, expected)) else {
                self.count("where llc agrees", 1);
                continue;
            };
            eprintln!("note: seed {seed}: {of_llc}");
            let differs = of_llc.step == Step::Compare;
            let llc = if differs { "where llc differs" } else { "where llc crashes or its PTX faults" };
            match passed.case().check(Compiler::Lli("0"), expected) {
                Ok(()) => self.count(&format!("{llc}, and lli agrees"), 1),
                Err(_) if passed.case().check(Compiler::Llc("2"), expected).is_ok() => {
                    self.count(&format!("{llc}, and llc -O2 agrees"), 1);
                }
                // The two share a code generator, and so some faults.
                Err(_) if passed.case().check(Compiler::Lli("1"), expected).is_ok() => {
                    self.count(&format!("{llc}, and lli agrees after opt"), 1);
                }
                Err(of_lli) if of_lli.step == Step::Compare => self.fail(*seed, program, &of_lli)?,
                Err(_) if differs => self.fail(*seed, program, &of_llc)?,
                Err(of_lli) => {
                    eprintln!("note: seed {seed}: {of_lli}");
                    self.count(&format!("{llc}, and lli crashes"), 1);
                }
            }
        }
        Ok(())
    }
}

impl Arguments {
    fn save(&self, seed: u64, mut program: Program, failure: &Failure) -> io::Result<()> {
        if !self.no_shrink {
            // Many changes are to code that is no longer written.
            let (assembles, mut failing) = (failure.step == Step::Assemble, String::new());
            program = shrink(program, |program| {
                let text = render(program)
                    .filter(|text| *text == failing || Case { program, text, assembles }.fails_like(failure));
                text.map(|text| failing = text).is_some()
            });
        }
        let (path, text) = (self.output.join(format!("{seed}.ll")), render(&program).expect("it was rendered before"));
        fs::create_dir_all(&self.output)?;
        fs::write(
            &path,
            format!("; ABOUT: {failure}\n; TARGET: sm_{}\n; LAUNCH: block={}\n{text}", program.sm, program.threads),
        )?;
        println!("  {} lines in {}", text.lines().count(), path.display());
        Ok(())
    }
}
