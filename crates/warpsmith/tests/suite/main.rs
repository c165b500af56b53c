//! The end-to-end tests: the files under `tests/cases`, and the program as users call it.

mod case;
mod command_line;
mod headers;
mod launch;
mod libdevice;
mod library;
mod llc;
mod manual;
mod program;
mod words;

use std::path::{Path, PathBuf};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use warpsmith_runtime::{Device, Error, Gpu, Simulator};

fn main() {
    let root = Path::new("tests/cases");
    let mut trials: Vec<_> = [
        command_line::trials(),
        llc::trials(),
        launch::trials(),
        libdevice::trials(),
        library::trials(),
        manual::trials(),
    ]
    .into_iter()
    .flatten()
    .collect();
    for path in case_files(root) {
        let name = path.strip_prefix(root).unwrap().with_extension("").display().to_string();
        trials.push(Trial::test(name, move || case::check(&path)));
    }
    // This keeps a GPU's context alive from one test to the next.
    let _device = device().expect("ON_GPU needs one");
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn case_files(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    let cases_in = |path: PathBuf| match path.extension() {
        _ if path.is_dir() && !path.ends_with("modules") => case_files(&path),
        Some(extension) if extension == "ll" => vec![path],
        _ => Vec::new(),
    };
    entries.into_iter().flat_map(cases_in).collect()
}

/// Where compiled cases run.
fn device() -> Result<Box<dyn Device>, Error> {
    Ok(if env::var_os("ON_GPU").is_some() { Box::new(Gpu::open()?) } else { Box::<Simulator>::default() })
}

/// A file of the toolkit that `cargo xtask test` installs.
fn toolkit_file(name: &str) -> PathBuf {
    let path = Path::new(&env::var_os("CUDA_HOME").expect(".cargo/config.toml sets it")).join(name);
    assert!(path.exists(), "{} is missing; `cargo xtask test` installs it", path.display());
    path
}
