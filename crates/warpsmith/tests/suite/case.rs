//! Holds one file of `tests/cases` to its headers.

use std::path::Path;
use std::process::Command;
use std::{env, fs, iter};

use libtest_mimic::Failed;
use regex_lite::Regex;
use warpsmith_driver::{Input, Options, Output, Product, compile};
use warpsmith_runtime::{Control, Error, Simulator};

use crate::headers::{Headers, LEVELS};
use crate::words;

type Outcome = Result<(), Failed>;

/// Far more than any case needs. It ends a loop that was miscompiled into an endless one.
const INSTRUCTION_BUDGET: u64 = 500_000_000;

pub fn check(path: &Path) -> Outcome {
    let source = fs::read(path)?;
    let text = String::from_utf8_lossy(&source);
    let mut assembled = Vec::new();
    for level in LEVELS {
        let headers = Headers::parse(&text, level)?;
        let bitcode = headers.all("BITCODE").flat_map(str::split_whitespace).map(|name| path.with_file_name(name));
        for path in iter::once(path.to_owned()).chain(bitcode) {
            let case = Case { path: &path, level, headers: Headers::parse(&text, level)? };
            case.check(&mut assembled).map_err(|failed| {
                format!("{} at -O{level}: {}", path.display(), failed.message().unwrap_or_default())
            })?;
        }
    }
    Ok(())
}

/// A case at one level.
struct Case<'a> {
    path: &'a Path,
    level: &'a str,
    headers: Headers<'a>,
}

impl Case<'_> {
    /// `assembled` holds the PTX that `ptxas`, the slowest step, has accepted at other levels.
    fn check(&self, assembled: &mut Vec<String>) -> Outcome {
        let headers = &self.headers;
        let expected = headers.last("EXPECT").unwrap_or("ok");
        let kinds: &[_] = if expected == "ok" { &["ptx", "ir", "cuda"] } else { &["error"] };
        ensure(headers.all("SNAPSHOT").all(|kind| kinds.contains(&kind)), || format!("SNAPSHOT takes {kinds:?} here"))?;
        let output = match (self.compile(Product::Ptx)?, expected.strip_prefix("error ")) {
            (Ok(output), _) if expected == "ok" => output,
            (Ok(output), _) => return Err(format!("expected `{expected}`, but it compiled:\n{}", output.text).into()),
            (Err(error), Some(text)) => return self.check_error(&error.report, text),
            (Err(error), None) => return Err(error.into()),
        };
        self.check_warnings(&output.warnings)?;
        if headers.has_key_starting("IR-") || headers.all("SNAPSHOT").any(|kind| kind == "ir") {
            let ir = self.compile(Product::Ir)??.text;
            showing(&ir, self.check_text("IR", &ir))?;
        }
        showing(&output.text, self.check_ptx(&output, assembled))?;
        self.check_cuda()
    }

    fn check_cuda(&self) -> Outcome {
        let expected = self.headers.last("CUDA").or(env::var_os("VIA_NVCC").map(|_| "ok"));
        if expected.is_none()
            && !self.headers.has_key_starting("CUDA-")
            && !self.headers.all("SNAPSHOT").any(|kind| kind == "cuda")
        {
            return Ok(());
        }
        let output = match (self.compile(Product::Cuda)?, expected.and_then(|expected| expected.strip_prefix("error ")))
        {
            (Ok(output), None) => output,
            (Ok(output), Some(text)) => {
                return Err(format!("expected an error about `{text}`:\n{}", output.text).into());
            }
            (Err(error), Some(text)) => return self.check_error(&error.report, text),
            (Err(error), None) => return Err(error.into()),
        };
        let through_nvcc = || match self.runs() {
            true => self.run(&nvcc(&output, &["-ptx"])?),
            false => nvcc(&output, &["-ptx", "-rdc=true"]).map(drop),
        };
        showing(
            &output.text,
            self.check_text("CUDA", &output.text).and_then(|()| expected.map_or(Ok(()), |_| through_nvcc())),
        )
    }

    fn runs(&self) -> bool {
        ["OUTPUT", "PRINTS", "FAULT"].iter().any(|key| self.headers.last(key).is_some())
    }

    fn compile(&self, product: Product) -> Result<Result<Output, warpsmith_driver::Error>, Failed> {
        let own_name = self.path.file_name().and_then(|name| name.to_str()).ok_or("the case has no name")?;
        let names = iter::once(own_name).chain(self.headers.all("LINK").flat_map(str::split_whitespace));
        let files = names.map(|name| Ok((name, fs::read(self.path.with_file_name(name))?)));
        let files: Vec<_> = files.collect::<Result<_, Failed>>()?;
        let inputs: Vec<_> = files.iter().map(|(name, bytes)| Input { name, bytes, is_library: false }).collect();
        Ok(compile(&inputs, &Options { product, ..self.headers.options(self.level)? }))
    }

    fn check_error(&self, report: &str, text: &str) -> Outcome {
        let is_named = report.lines().next().is_some_and(|line| line.starts_with("error") && line.contains(text));
        let is_located = Regex::new(r"\.ll:\d+|--> .*\.bc")?.is_match(report);
        ensure(is_named && is_located && !report.contains("internal error"), || {
            format!("expected a located error about `{text}`, not:\n{report}")
        })?;
        self.check_snapshot("error", "error", &format!("{report}\n"))
    }

    fn check_warnings(&self, warnings: &[String]) -> Outcome {
        for text in self.headers.all("WARNING") {
            ensure(warnings.iter().any(|warning| warning.contains(text)), || format!("no warning holds `{text}`"))?;
        }
        warnings.iter().try_for_each(|warning| {
            let is_expected = self.headers.all("WARNING").any(|text| warning.contains(text));
            ensure(is_expected, || format!("no WARNING header expects this:\n{warning}"))
        })
    }

    fn check_ptx(&self, output: &Output, assembled: &mut Vec<String>) -> Outcome {
        let runs = self.runs();
        if !assembled.contains(&output.text) {
            // A module that is not run may refer to others, so it is assembled as one part of a program.
            assemble(output, if runs { &[] } else { &["-c"] })?;
            assembled.push(output.text.clone());
        }
        if runs {
            self.run(&output.text)?;
        }
        self.check_text("PTX", &output.text)
    }

    /// Applies the patterns and the snapshot of `PTX`, `CUDA` or `IR`.
    fn check_text(&self, language: &str, text: &str) -> Outcome {
        for verb in ["HAS", "LACKS", "COUNT"] {
            for value in self.headers.all(&format!("{language}-{verb}")) {
                let (allowed, pattern) = match (verb, value.split_once(' ')) {
                    ("HAS", _) => (1..=usize::MAX, value),
                    ("LACKS", _) => (0..=0, value),
                    (_, Some((count, pattern))) => (count.parse()?..=count.parse()?, pattern),
                    (_, None) => return Err("a count needs a pattern after it".into()),
                };
                let found = Regex::new(pattern)?.find_iter(text).count();
                ensure(allowed.contains(&found), || format!("`{language}-{verb}: {value}` has {found} matches"))?;
            }
        }
        let kind = language.to_lowercase();
        self.check_snapshot(&kind, &format!("O{}.{}", self.level, kind.replace("cuda", "cu")), text)
    }

    fn check_snapshot(&self, kind: &str, extension: &str, text: &str) -> Outcome {
        if !self.headers.all("SNAPSHOT").any(|wanted| wanted == kind) {
            return Ok(());
        }
        let path = self.path.with_extension(extension);
        if env::var_os("BLESS").is_some() {
            return Ok(fs::write(path, text)?);
        }
        let saved = fs::read_to_string(&path).unwrap_or_default();
        ensure(saved.lines().eq(text.lines()), || {
            let same = saved.lines().zip(text.lines()).take_while(|(old, new)| old == new).count();
            let [old, new] = [&saved, text].map(|text| text.lines().nth(same).unwrap_or("(the end)"));
            format!("{}:{} differs; BLESS=1 rewrites it\n-{old}\n+{new}", path.display(), same + 1)
        })
    }

    fn run(&self, ptx: &str) -> Outcome {
        let (input, wanted) = (words::parse(self.headers.all("INPUT"))?, words::parse(self.headers.all("OUTPUT"))?);
        let mut bytes: Vec<u8> = input.iter().flat_map(|word| word.bits.to_le_bytes()).collect();
        bytes.resize(4 * input.len().max(wanted.len()), 0);

        // A GPU's driver prints for itself, and a fault would end the context that the other tests share.
        let needs_simulator = ["PRINTS", "FAULT"].iter().any(|key| self.headers.last(key).is_some());
        let mut device = if needs_simulator { Box::<Simulator>::default() } else { crate::device()? };
        let module = device.load(ptx)?;
        let address = device.allocate(bytes.len() as u64, "out")?;
        device.write(address, &bytes)?;
        let mut printed = Vec::new();
        let control =
            Control { output: Some(&mut printed), instruction_budget: Some(INSTRUCTION_BUDGET), ..Control::default() };
        match (
            device.launch(module, &self.headers.launch(&address.to_le_bytes())?, control),
            self.headers.last("FAULT"),
        ) {
            (Ok(_), None) => {}
            (Ok(_), Some(text)) => return Err(format!("expected a fault about `{text}`").into()),
            (Err(Error::Fault(fault)), Some(text)) if fault.to_string().contains(text) => {}
            (Err(error), _) => return Err(error.into()),
        }
        let printed = String::from_utf8_lossy(&printed);
        ensure(printed.lines().map(str::trim).eq(self.headers.all("PRINTS")), || format!("it printed:\n{printed}"))?;

        device.read(address, &mut bytes)?;
        let got = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let wrong = got.zip(wanted).enumerate().filter(|(_, (got, wanted))| !wanted.matches(*got));
        let wrong = wrong.take(10).map(|(index, (got, wanted))| {
            format!("word {index} is {got:#010x} ({}, {:?}), not {}", got as i32, f32::from_bits(got), wanted.text)
        });
        let report = wrong.collect::<Vec<_>>().join("\n");
        ensure(report.is_empty(), || report)
    }
}

pub fn assemble(output: &Output, flags: &[&str]) -> Outcome {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("case.ptx"), &output.text)?;
    let mut ptxas = Command::new(crate::toolkit_file("bin/ptxas"));
    ptxas.current_dir(folder.path()).args([&format!("-arch={}", output.target), "case.ptx"]);
    let done = ptxas.args(flags).output()?;
    ensure(done.status.success(), || String::from_utf8_lossy(&done.stderr).into_owned())
}

/// What nvcc makes of CUDA C++, of which it must have no complaint.
fn nvcc(output: &Output, flags: &[&str]) -> Result<String, Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("case.cu"), &output.text)?;
    let mut nvcc = Command::new(fs::canonicalize(crate::toolkit_file("bin/nvcc"))?);
    nvcc.current_dir(folder.path()).args([&format!("-arch={}", output.target), "case.cu", "-o", "case.ptx"]);
    let done = nvcc.args(flags).output()?;
    ensure(done.status.success() && done.stderr.is_empty(), || String::from_utf8_lossy(&done.stderr).into_owned())?;
    Ok(fs::read_to_string(folder.path().join("case.ptx"))?)
}

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(complaint().into()) }
}

/// Adds the numbered lines of `text` to a failure.
fn showing(text: &str, outcome: Outcome) -> Outcome {
    outcome.map_err(|failed| {
        let listing: String = (1..).zip(text.lines()).map(|(number, line)| format!("{number:4} {line}\n")).collect();
        format!("{}\n\n{listing}", failed.message().unwrap_or_default()).into()
    })
}
