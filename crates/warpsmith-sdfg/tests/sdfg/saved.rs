//! The SDFGs in `tests/cases`, which DaCe saved, against NumPy's results.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use warpsmith_driver::{Level, Options, Output, Product, toolkit};
use warpsmith_host::Number;
use warpsmith_runtime::{Array, Given};

use crate::harness::{Run, compile_with, numbers, run};

pub struct Case {
    pub program: Vec<u8>,
    settings: Value,
    /// By names such as `x.in` and `x.out`.
    arrays: BTreeMap<String, Array>,
}

fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

impl Case {
    pub fn open(name: &str) -> Self {
        let folder = cases_folder().join(name);
        let mut archive = zip::ZipArchive::new(File::open(folder.join("data.npz")).unwrap()).unwrap();
        let arrays = (0..archive.len()).map(|index| {
            let (mut file, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            file.read_to_end(&mut bytes).unwrap();
            (file.name().trim_end_matches(".npy").to_owned(), Array::from_npy(bytes).unwrap())
        });
        let settings = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
        Self { arrays: arrays.collect(), settings, program: fs::read(folder.join("program.sdfgz")).unwrap() }
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&warpsmith_sdfg::decompress("", &self.program).unwrap()).unwrap()
    }

    pub fn arguments(&self) -> Vec<(&str, Given<'_>)> {
        let symbols = self.settings["symbols"].as_object().unwrap().iter();
        let symbols = symbols.map(|(name, size)| (&**name, Given::Number(Number::Int(size.as_i64().unwrap()))));
        let arrays = self
            .arrays
            .iter()
            .filter_map(|(name, array)| Some((name.strip_suffix(".in")?, Given::Array(array.as_tensor()?))));
        symbols.chain(arrays).collect()
    }

    /// Runs a compilation of it. An argument without an expected value must stay as it is.
    pub fn run(&self, output: &Output) -> Result<Run, String> {
        let run = run(output, self.arguments())?;
        let [relative, absolute] = ["rtol", "atol"].map(|key| self.settings[key].as_f64().unwrap());
        for (name, found) in &run.arrays {
            let wanted = [".out", ".in"].iter().find_map(|suffix| self.arrays.get(&format!("{name}{suffix}"))).unwrap();
            let is_close = |(&found, wanted): (&Number, Number)| {
                let ((a, b), (c, d)) = (found.parts(), wanted.parts());
                found == wanted
                    || !matches!(found, Number::Int(_)) && (a - c).hypot(b - d) <= absolute + relative * c.hypot(d)
            };
            let wanted = numbers(&wanted.as_tensor().unwrap());
            if found.len() != wanted.len() || !found.iter().zip(wanted.iter().copied()).all(is_close) {
                return Err(format!("`{name}` is {found:?}, not {wanted:?}"));
            }
        }
        Ok(run)
    }
}

fn names() -> Vec<String> {
    let entries = fs::read_dir(cases_folder()).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
    entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
}

fn check_all(level: Level) {
    let failure = |name: &String| {
        let (case, mut options) = (Case::open(name), Options::default());
        options.optimize.level = level;
        Some(format!(
            "{name}: {:.400}",
            compile_with(&case.program, options).and_then(|output| case.run(&output)).err()?
        ))
    };
    let failures: Vec<String> = names().iter().filter_map(failure).collect();
    assert!(names().len() > 30 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn saved_programs_give_numpys_results() {
    check_all(Level::Full);
}

#[test]
fn saved_programs_give_numpys_results_without_optimization() {
    check_all(Level::Minimal);
}

pub fn assemble(output: &Output) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.ptx"), &output.text).unwrap();
    let mut ptxas = Command::new(toolkit::find("bin/ptxas").expect("`cargo xtask test` installs ptxas"));
    let done = ptxas
        .current_dir(folder.path())
        .args([&format!("-arch={}", output.target), "-O0", "test.ptx"])
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

#[test]
fn ptxas_takes_each_kind_of_kernel_and_the_cuda_has_a_host_function() {
    for name in ["while_converge", "histogram_gpu", "row_sums_autoopt", "gt4py_smooth", "nussinov_raw_dace1"] {
        let program = Case::open(name).program;
        assemble(&compile_with(&program, Options::default()).unwrap());
        let cuda = compile_with(&program, Options { product: Product::Cuda, ..Options::default() }).unwrap();
        assert!(cuda.text.contains("extern \"C\" cudaError_t run_"), "{name}");
    }
}
