//! The programs that tests and benchmarks need: ours, built by Cargo, and others', installed once into `.tools/`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;

use crate::process::{cargo, run};
use crate::{Result, root};

/// The wheels with `ptxas` and nvcc; with libdevice, libNVVM and `nvvm.h`; with `cuda.h`; and with the headers
/// that nvcc and clang include.
const CUDA_WHEELS: &[&str] = &[
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-curand==10.4.0.35",
];

/// What the Python package is tested with.
const PYTHON_PACKAGES: &[&str] = &["numba-cuda[cu13]==0.30.4", "triton==3.6.0", "pytest>=8,<10", "mypy>=1.15,<3"];

/// Where the cases that are not part of the repository lie, if they do.
pub const SHARED: &str = "../shared";

/// A folder that serves as `CUDA_HOME`. `.cargo/config.toml` names it too.
pub fn cuda_home() -> Result<PathBuf> {
    let home = pip_install("cuda", CUDA_WHEELS)?.join("nvidia/cu13");
    // Names that a toolkit has and the wheels lack. nvcc's linker, clang and CMake look for them.
    for (name, target) in [("lib64", "lib"), ("lib/libcudart.so", "libcudart.so.13")] {
        if !home.join(name).exists() {
            std::os::unix::fs::symlink(target, home.join(name))?;
        }
    }
    Ok(home)
}

/// A folder for `PYTHONPATH`.
pub fn numpy() -> Result<PathBuf> {
    pip_install("numpy", &["numpy>=2,<3"])
}

/// The interpreter of a virtual environment with [`PYTHON_PACKAGES`].
pub fn python() -> Result<PathBuf> {
    virtual_environment("python", PYTHON_PACKAGES)
}

/// An interpreter that has this major version of DaCe, and CMake.
pub fn dace(version: u32) -> Result<PathBuf> {
    let packages: &[&str] = if version == 1 { &["dace==1.0.2", "networkx<3.6", "cmake<4"] } else { &["dace==2.0.0b2"] };
    virtual_environment(&format!("dace-{version}"), packages)
}

fn virtual_environment(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let mut create = Command::new("sh");
    let script =
        r#"python3 -m venv "$0" && "$0/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@""#;
    create.args(["-c", script]);
    Ok(install(name, create, packages)?.join("bin/python"))
}

/// The linter and formatter for Python.
pub fn ruff() -> Result<PathBuf> {
    Ok(pip_install("ruff", &["ruff>=0.12,<0.15"])?.join("bin/ruff"))
}

/// The `llvm-as` of an older LLVM, from conda-forge.
pub fn old_llvm_as(version: u32) -> Result<PathBuf> {
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    Ok(install(&format!("llvm-{version}"), create, &[&format!("llvm-tools={version}")])?.join("bin/llvm-as"))
}

fn pip_install(name: &str, wheels: &[&str]) -> Result<PathBuf> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--target"]);
    install(name, pip, wheels)
}

/// Runs `installer FOLDER PACKAGES...`, unless it has already succeeded with these packages.
fn install(name: &str, mut installer: Command, packages: &[&str]) -> Result<PathBuf> {
    let folder = root().join(".tools").join(name);
    let (stamp, listing) = (folder.join("installed.txt"), packages.join("\n"));
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == listing) {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        run(installer.arg(&folder).args(packages))?;
        fs::write(stamp, listing)?;
    }
    Ok(folder)
}

const PACKAGES: [&str; 2] = ["--package=warpsmith", "--package=warpsmith-nvvm"];

#[derive(Args)]
pub struct Build {
    /// The Cargo profile of the build to use
    #[arg(long, default_value = "release", value_parser = ["release", "quick", "dev"])]
    profile: String,
}

/// What a [`Build`] makes.
pub struct Products {
    pub program: PathBuf,
    pub nvvm_library: PathBuf,
}

impl Build {
    /// Also builds the Python package, and returns an interpreter that has it.
    pub fn python(&self) -> Result<Command> {
        run(cargo()
            .args(["build", "--target-dir=target", "--profile", &self.profile])
            .args(PACKAGES)
            .arg("--package=warpsmith-python"))?;
        crate::python::interpreter(self.folder())
    }

    fn folder(&self) -> &str {
        if self.profile == "dev" { "debug" } else { &self.profile }
    }

    pub fn run(&self) -> Result<Products> {
        // Asking for the whole workspace reuses what its tests built.
        let is_dev = self.profile == "dev";
        let packages = if is_dev { &["--workspace"][..] } else { &PACKAGES };
        run(cargo().args(["build", "--target-dir=target", "--profile", &self.profile]).args(packages))?;
        let folder = root().join("target").join(self.folder());
        let nvvm_library = folder.join(format!("{DLL_PREFIX}warpsmith_nvvm{DLL_SUFFIX}"));
        Ok(Products { program: folder.join("warpsmith"), nvvm_library })
    }
}
