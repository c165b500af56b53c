//! The Python package: made importable where it lies, and tested against the real Numba and Triton.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::process::{cargo, run};
use crate::{Result, root, tools};

/// Each shared library as Cargo names it, and as the package does.
const LIBRARIES: [(&str, &str); 2] =
    [("libwarpsmith_python.so", "_native.abi3.so"), ("libwarpsmith_nvvm.so", "libwarpsmith_nvvm.so")];

pub fn test(cuda_home: &Path, pytest_arguments: &[String]) -> Result {
    // Asking for the workspace's libraries reuses what its tests built.
    run(cargo().args(["build", "--target-dir=target", "--workspace", "--lib"]))?;
    run(interpreter("debug")?.args(["-m", "mypy", "--cache-dir=target/mypy"]))?;
    let mut pytest = interpreter("debug")?;
    run(pytest.args(["-m", "pytest", "--quiet"]).args(pytest_arguments).env("CUDA_HOME", cuda_home))
}

/// A Python that imports our package, with the libraries that were built in this folder of `target`.
pub fn interpreter(profile: &str) -> Result<Command> {
    for (built, name) in LIBRARIES {
        let link = root().join("python/warpsmith").join(name);
        if link.symlink_metadata().is_ok() {
            fs::remove_file(&link)?;
        }
        std::os::unix::fs::symlink(format!("../../target/{profile}/{built}"), link)?;
    }
    let mut python = Command::new(tools::python()?);
    python.env("PYTHONPATH", root().join("python"));
    Ok(python)
}
