//! From sources to PTX, with the interpreter free to run other threads.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use warpsmith_driver::{Input, InputShape, Language, Libdevice, Options, Product, decode_text, level_of};
use warpsmith_host::{DType, Number};

use crate::CompileError;
use crate::program::Program;

/// A dictionary of the options of `warpsmith.compile`. Only the level is required.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    opt_level: i64,
    #[pyo3(default)]
    target: Option<String>,
    #[pyo3(default)]
    short_pointers: bool,
    #[pyo3(default)]
    ftz: Option<bool>,
    #[pyo3(default)]
    prec_div: Option<bool>,
    #[pyo3(default)]
    prec_sqrt: Option<bool>,
    #[pyo3(default)]
    fmad: Option<bool>,
    #[pyo3(default)]
    libdevice: Option<PathBuf>,
    #[pyo3(default)]
    deny_conversions: bool,
    #[pyo3(default)]
    multiprocessors: Option<u32>,
    /// Read the source, and write no PTX.
    #[pyo3(default)]
    only_checks: bool,
    /// The name of the element type, the shape, and the value of an integer.
    #[pyo3(default)]
    input_shapes: Vec<(Option<String>, Vec<u64>, Option<i64>)>,
}

impl Settings {
    fn into_options(self) -> PyResult<Options> {
        let shape = |(dtype, shape, value): (Option<String>, _, Option<i64>)| InputShape {
            dtype: dtype.as_deref().and_then(DType::named),
            shape,
            value: value.map(Number::Int),
        };
        let input_shapes = self.input_shapes.into_iter().map(shape).collect();
        let mut options = Options { deny_conversions: self.deny_conversions, input_shapes, ..Options::default() };
        options.optimize.level = level_of(&self.opt_level.to_string())
            .ok_or_else(|| PyValueError::new_err(format!("`opt_level` is 0, 1, 2 or 3, not {}", self.opt_level)))?;
        let target = self.target.map(|name| name.parse()).transpose();
        options.read.target = target.map_err(|why| PyValueError::new_err(format!("`target`: {why}")))?;
        options.multiprocessors = self.multiprocessors;
        options.product = if self.only_checks { Product::Nothing } else { Product::Ptx };
        options.read.short_pointers = self.short_pointers;
        options.read.ftz = self.ftz;
        options.read.precise_sqrt = self.prec_sqrt;
        options.read.fuse = self.fmad;
        if let Some(precise) = self.prec_div {
            options.set_precise_division(precise);
        }
        options.libdevice = self.libdevice.map_or(Libdevice::Search, Libdevice::File);
        Ok(options)
    }
}

#[pyclass(frozen, get_all, module = "warpsmith._native")]
pub struct Compiled {
    ptx: String,
    warnings: Vec<String>,
    /// For an SDFG or a fusion.
    program: Option<Py<Program>>,
}

/// Links and compiles named sources.
#[pyfunction]
pub fn compile(py: Python<'_>, sources: Vec<(String, PyBackedBytes)>, settings: Settings) -> PyResult<Compiled> {
    let options = settings.into_options()?;
    let inputs: Vec<_> = sources.iter().map(|(name, bytes)| Input { name, bytes, is_library: false }).collect();
    let output = py.detach(|| warpsmith_driver::compile(&inputs, &options));
    let output = output.map_err(|error| CompileError::new_err(error.report))?;
    let program = output.host.map(|host| Py::new(py, Program(host.program))).transpose()?;
    Ok(Compiled { ptx: output.text, warnings: output.warnings, program })
}

#[pyfunction]
pub fn language_of(name: &str, bytes: &[u8]) -> &'static str {
    match Language::of(name, bytes) {
        Language::Llvm => "llvm",
        Language::Sdfg => "sdfg",
        Language::Fusion => "fusion",
        Language::Ptx => "ptx",
    }
}

/// A file as text, however it was saved.
#[pyfunction]
pub fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&decode_text(bytes)).into_owned()
}
