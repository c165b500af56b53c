//! `warpsmith llc`: takes the command line of LLVM's llc, so that its callers need no change.
//!
//! LLVM's flags take one dash or two, and their value after `=` or as the next word, which is why clap cannot read
//! them. A flag is honoured, or is known to leave the meaning of the PTX alone, or is refused by name.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use warpsmith_driver::{Division, Language, Level, Options, PtxVersion, Target, level_of};

use super::compile::compile_and_report;
use super::failure::{Failure, Result};
use super::input::InputFile;
use super::output;

/// Switches that tune LLVM's own passes and checks, or permit liberties that we need not take.
const HARMLESS_SWITCHES: &[&str] = &[
    "asm-verbose",
    "data-sections",
    "disable-verify",
    "enable-approx-func-fp-math",
    "enable-no-infs-fp-math",
    "enable-no-nans-fp-math",
    "enable-no-signed-zeros-fp-math",
    "enable-no-trapping-fp-math",
    "enable-unsafe-fp-math",
    "function-sections",
    "nvptx-approx-log2f32",
    "nvptx-mad-wide-opt",
    "nvptx-rsqrt-approx-opt",
    "nvptx-sched4reg",
    "opaque-pointers",
    "slp-vectorize-hor",
    "verify-machineinstrs",
];

/// The same, for flags that take a value.
const HARMLESS_SETTINGS: &[&str] = &[
    "bonus-inst-threshold",
    "code-model",
    "frame-pointer",
    "memdep-block-scan-limit",
    "relocation-model",
    "slp-max-reg-size",
];

/// Callers look for the LLVM version to learn which IR they may send, and for the target.
const VERSION: &str = concat!(
    "warpsmith ",
    env!("CARGO_PKG_VERSION"),
    ", standing in for the llc of LLVM version 22.1.0\n\n  Registered Targets:\n    nvptx64 - NVIDIA PTX 64-bit\n"
);

const HELP: &str = "\
Compile LLVM IR to PTX, with the flags of llc

Usage: warpsmith llc [FLAGS] [INPUT]

  -o FILE                     Where to write [default: INPUT as .s, or standard output for standard input]
  -O0 ... -O3                 Above 0, the passes for IR that is optimized already [default: 2]
  -march=nvptx64, -mtriple=T  Override the module's triple and data layout
  -mcpu=sm_NN                 The GPU architecture
  -mattr=+ptxNN               The PTX version
  -filetype=asm|null          Write PTX, or nothing
  -nvptx-short-ptr            Give shared, constant and local pointers 32 bits
  -fp-contract=fast|on|off    Fuse all multiplications with additions, those marked `contract`, or none
  -nvptx-fma-level=0|1|2      Fuse none, or all
  -nvptx-prec-divf32=0|1|2    div.approx, div.full or div.rn
  -nvptx-prec-sqrtf32=0|1     sqrt.approx or sqrt.rn
  -denormal-fp-math-f32=MODE  preserve-sign flushes subnormals to zero; ieee does not
  -time-compilations=N        Do all the work N times
  -time-passes                Print the time of each stage and pass
  -version, -help
";

struct Invocation {
    input: Option<PathBuf>,
    output: Option<PathBuf>,
    writes: bool,
    times: NonZeroU32,
    options: Options,
    /// What `-mattr=+sm_NN` names. `-mcpu` outranks it.
    feature_target: Option<Target>,
    /// Text to print instead of compiling.
    answer: Option<&'static str>,
}

/// Whether a program of this name, such as `/usr/bin/llc-22`, is meant as llc.
pub fn is_llc_name(program: &Path) -> bool {
    let name = program.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
    matches!(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-'), "llc" | "warpsmith-llc")
}

pub fn execute(words: impl Iterator<Item = OsString>) -> Result {
    let Invocation { input, output, writes, times, mut options, feature_target, answer } = Invocation::parse(words)?;
    if let Some(text) = answer {
        return output::print(text);
    }
    options.read.target = options.read.target.or(feature_target);
    let inputs = [input.unwrap_or("-".into())];
    let path = output.unwrap_or_else(|| default_output(&inputs[0]));
    output::spare_inputs(&path, &inputs)?;
    let files = InputFile::read_all(&inputs)?;
    if let Some(file) = files.iter().find(|file| file.language != Language::Llvm) {
        return Err(Failure::new(format!("`{}` is {}, not LLVM IR", file.name, file.language)));
    }
    let compiled = compile_and_report(&files, &options, times)?;
    if writes { output::write(&path, compiled.text.as_bytes()) } else { Ok(()) }
}

fn default_output(input: &Path) -> PathBuf {
    match input.extension() {
        _ if input == "-" => input.to_owned(),
        Some(extension) if extension == "ll" || extension == "bc" => input.with_extension("s"),
        _ => input.with_added_extension("s"),
    }
}

impl Invocation {
    fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self> {
        let (times, options) = (NonZeroU32::MIN, Options::default());
        let mut this =
            Self { input: None, output: None, writes: true, times, options, feature_target: None, answer: None };
        this.options.optimize.level = Level::Short;
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            match text.strip_prefix("--").or(text.strip_prefix('-')) {
                _ if text == "--" => words.try_for_each(|word| this.set_input(word))?,
                None | Some("") => this.set_input(word)?,
                Some(flag) => this.apply(Flag::split(flag, &mut words))?,
            }
        }
        Ok(this)
    }

    fn set_input(&mut self, word: OsString) -> Result {
        self.input.replace(word.into()).map_or(Ok(()), |first| {
            let first = first.display();
            Err(Failure::usage(format!("llc takes one input, and has `{first}`; `warpsmith compile` links several")))
        })
    }

    fn apply(&mut self, mut flag: Flag<'_>) -> Result {
        let Options { read, optimize, .. } = &mut self.options;
        match flag.name {
            "o" => self.output = Some(flag.value()?.into()),
            "O" => optimize.level = flag.read("0, 1, 2 or 3", level_of)?.min(Level::Short),
            "march" => read.override_triple = flag.choose(&[("nvptx64", true)])?,
            "mtriple" => {
                let is_ours = |triple: &str| (triple.split('-').next() == Some("nvptx64")).then_some(true);
                read.override_triple = flag.read("nvptx64-nvidia-cuda", is_ours)?;
            }
            "mcpu" => read.target = Some(flag.text()?.parse().map_err(|why| Failure::usage(format!("-mcpu: {why}")))?),
            "mattr" => flag.text()?.split(',').try_for_each(|feature| self.enable(feature))?,
            "filetype" => self.writes = flag.choose(&[("asm", true), ("null", false)])?,
            "x" => flag.choose(&[("ir", ())])?,
            "nvptx-short-ptr" => read.short_pointers = flag.switch()?,
            "fp-contract" => read.fuse = flag.choose(&[("fast", Some(true)), ("on", None), ("off", Some(false))])?,
            "nvptx-fma-level" => read.fuse = Some(flag.choose(&[("0", false), ("1", true), ("2", true)])?),
            "nvptx-prec-divf32" => {
                let levels = [("0", Division::Approximate), ("1", Division::Full), ("2", Division::Precise)];
                read.division = Some(flag.choose(&levels)?);
            }
            "nvptx-prec-sqrtf32" => read.precise_sqrt = Some(flag.switch()?),
            "denormal-fp-math-f32" => read.ftz = Some(flag.choose(&[("ieee", false), ("preserve-sign", true)])?),
            "time-compilations" => {
                self.times =
                    NonZeroU32::new(flag.read("a count", |count| count.parse().ok())?).unwrap_or(NonZeroU32::MIN);
            }
            "time-passes" => optimize.time_passes = flag.switch()?,
            "version" => self.answer = Some(VERSION),
            "help" | "h" => self.answer = Some(HELP),
            name if HARMLESS_SWITCHES.contains(&name) => _ = flag.switch()?,
            name if HARMLESS_SETTINGS.contains(&name) => _ = flag.value()?,
            name => {
                return Err(Failure::usage(format!(
                    "llc's flag `-{name}` is not supported; `-help` lists those that are"
                )));
            }
        }
        Ok(())
    }

    /// Applies one feature of `-mattr`. As in llc, the newest PTX version wins.
    fn enable(&mut self, feature: &str) -> Result {
        let name = feature.strip_prefix('+').unwrap_or(feature);
        let known = PtxVersion::OLDEST..=PtxVersion::NEWEST;
        let version = name.strip_prefix("ptx").and_then(|number| number.parse().ok()).map(PtxVersion);
        if version.is_some_and(|version| known.contains(&version)) {
            self.options.ptx_version = self.options.ptx_version.max(version);
        } else if let Ok(target) = name.parse() {
            self.feature_target = Some(target);
        } else if !feature.is_empty() {
            let (oldest, newest) = (known.start().0, known.end().0);
            return Err(Failure::usage(format!(
                "`-mattr={feature}` is not supported; use +ptx{oldest} to +ptx{newest}"
            )));
        }
        Ok(())
    }
}

/// One flag, and the words after it, from which it may take its value.
struct Flag<'a> {
    name: &'a str,
    attached: Option<&'a str>,
    following: &'a mut dyn Iterator<Item = OsString>,
}

impl<'a> Flag<'a> {
    fn split(flag: &'a str, following: &'a mut dyn Iterator<Item = OsString>) -> Self {
        let (name, attached) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None if flag.len() == 2 && flag.starts_with('O') => ("O", Some(&flag[1..])),
            None => (flag, None),
        };
        Self { name, attached, following }
    }

    fn value(&mut self) -> Result<OsString> {
        let value = self.attached.map(OsString::from).or_else(|| self.following.next());
        value.ok_or_else(|| Failure::usage(format!("`-{}` needs a value", self.name)))
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.value()?.to_string_lossy().into_owned())
    }

    fn read<T>(&mut self, supported: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let (text, name) = (self.text()?, self.name);
        parse(&text).ok_or_else(|| Failure::usage(format!("`-{name}={text}` is not supported; use {supported}")))
    }

    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let names = choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(" or ");
        self.read(&names, |text| choices.iter().find(|choice| choice.0 == text).map(|choice| choice.1))
    }

    /// A switch never takes the next word.
    fn switch(&mut self) -> Result<bool> {
        self.attached.get_or_insert("true");
        self.read("true or false", |text| match text {
            "1" | "true" | "True" | "TRUE" => Some(true),
            "0" | "false" | "False" | "FALSE" => Some(false),
            _ => None,
        })
    }
}
