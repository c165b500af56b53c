//! `warpsmith._native`, the extension module beneath the Python package in `python/warpsmith`.
//!
//! It is private to that package, which vouches for the addresses that it passes. `_native.pyi` has its types.

mod arrays;
mod compile;
mod device;
mod launch;
mod parameters;
mod program;
mod session;

use pyo3::create_exception;
use pyo3::exceptions::PyException;

create_exception!(warpsmith, Error, PyException, "The base of warpsmith's own exceptions.");
create_exception!(warpsmith, CompileError, Error, "The input is wrong. The message has its file and line.");
create_exception!(warpsmith, KernelError, Error, "A kernel faulted, or the sanitizer found something.");

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        CompileError, Error, KernelError,
        compile::{Compiled, compile, language_of, text_of},
        device::{Device, Loaded},
        launch::encode_tensor_map,
        parameters::{Parameter, kernels},
        program::Program,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) -> PyResult<u8> {
        // Python's handler would only take note of Ctrl-C. Its `signal` module takes longer to load than we to compile.
        let signal = py.import("_signal")?;
        signal.call_method1("signal", (signal.getattr("SIGINT")?, signal.getattr("SIG_DFL")?))?;
        Ok(py.detach(|| warpsmith::cli::main(words)))
    }
}
