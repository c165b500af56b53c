//! A device as a Python object: it loads PTX, launches kernels and runs host programs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use warpsmith_runtime::{self as runtime, Device as _, Error, Gpu, Simulator};

use crate::CompileError;
use crate::arrays::Array;
use crate::launch::Request;
use crate::program::Program;
use crate::session::Session;

/// Each of Python's modules opens its own, so that what it has loaded goes when it does.
#[pyclass(frozen, module = "warpsmith._native")]
pub struct Device {
    kind: Mutex<Kind>,
    #[pyo3(get)]
    is_gpu: bool,
    #[pyo3(get)]
    target: String,
    #[pyo3(get)]
    multiprocessors: u32,
}

enum Kind {
    Simulator(Box<Simulator>),
    Gpu(Box<Gpu>),
}

/// PTX on the device that loaded it.
#[pyclass(frozen, module = "warpsmith._native")]
pub struct Loaded(runtime::Module);

/// The name, the element type, the shape and the bytes of an array that a host program has written.
type Written<'py> = (String, &'static str, Vec<u64>, Bound<'py, PyByteArray>);

#[pymethods]
impl Device {
    /// `name` is `sim`, `gpu`, or `auto` for a GPU if there is one.
    #[new]
    fn new(py: Python<'_>, name: &str) -> PyResult<Self> {
        let kind = match (name, py.detach(|| (name != "sim").then(Gpu::open))) {
            (_, Some(Ok(gpu))) => Kind::Gpu(Box::new(gpu)),
            ("gpu", Some(Err(why))) => return Err(crate::Error::new_err(format!("no GPU to run on: {why}"))),
            _ => Kind::Simulator(Box::default()),
        };
        let (is_gpu, device): (_, &dyn runtime::Device) = match &kind {
            Kind::Simulator(simulator) => (false, &**simulator),
            Kind::Gpu(gpu) => (true, &**gpu),
        };
        let (target, multiprocessors) = (device.target().to_string(), device.multiprocessors());
        Ok(Self { is_gpu, target, multiprocessors, kind: Mutex::new(kind) })
    }

    fn load(&self, py: Python<'_>, ptx: &str) -> PyResult<Loaded> {
        let module = py.detach(|| self.lock().attach()?.load(ptx));
        module.map(Loaded).map_err(|why| CompileError::new_err(format!("error: {why}")))
    }

    fn launch(&self, py: Python<'_>, module: &Loaded, request: Request, sanitize: bool) -> PyResult<()> {
        self.can_reach(request.arrays())?;
        self.work(py, sanitize, |device, session| request.run(device, module.0, session))
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        module: &Loaded,
        program: &Program,
        arguments: Vec<Array>,
        sanitize: bool,
    ) -> PyResult<Vec<Written<'py>>> {
        self.can_reach(arguments.iter())?;
        let fetched = self.work(py, sanitize, |device, session| program.run(device, module.0, &arguments, session))?;
        let convert = |(name, runtime::Tensor { layout, data }): (String, runtime::Tensor)| {
            (name, layout.dtype.name(), layout.shape, PyByteArray::new(py, &data))
        };
        Ok(fetched.into_iter().map(convert).collect())
    }

    /// Returns the bytes of a global variable on the simulator, and sets them to zero.
    fn take_variable(&self, py: Python<'_>, module: &Loaded, name: &str) -> PyResult<Vec<u8>> {
        let take = || {
            let Kind::Simulator(simulator) = &mut *self.lock() else { return None };
            let variable = simulator.variable(module.0, name)?.clone();
            let mut bytes = vec![0; variable.size as usize];
            simulator.read(variable.address, &mut bytes).ok()?;
            simulator.fill(variable.address, &[0], variable.size).ok()?;
            Some(bytes)
        };
        py.detach(take).ok_or_else(|| PyValueError::new_err(format!("the simulator has no variable `{name}`")))
    }
}

impl Device {
    /// Only without the GIL, which the holder of the lock takes to look for signals.
    fn lock(&self) -> MutexGuard<'_, Kind> {
        self.kind.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work<T: Send>(
        &self,
        py: Python<'_>,
        sanitize: bool,
        work: impl FnOnce(&mut dyn runtime::Device, &mut Session) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        Session::run(py, |session| {
            let mut kind = self.lock();
            let device = kind.attach()?;
            device.watch(runtime::Watch { sanitize, ..Default::default() })?;
            work(device, session)
        })
    }

    fn can_reach<'a>(&self, mut arrays: impl Iterator<Item = &'a Array>) -> PyResult<()> {
        let Some(Array { name, .. }) = arrays.find(|array| array.is_on_gpu && !self.is_gpu) else { return Ok(()) };
        Err(PyTypeError::new_err(format!("`{name}` is on a GPU, and the simulator takes NumPy arrays")))
    }
}

impl Kind {
    fn attach(&mut self) -> Result<&mut dyn runtime::Device, Error> {
        match self {
            Self::Simulator(simulator) => Ok(&mut **simulator),
            Self::Gpu(gpu) => gpu.attach().map(|()| &mut **gpu as _),
        }
    }
}
