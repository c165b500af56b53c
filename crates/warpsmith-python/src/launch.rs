//! One launch of a kernel.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use warpsmith_runtime::{Device, Error, Launch, Module, Supervisor};
use warpsmith_sim::TensorMap;

use crate::arrays::{Array, Mirror};
use crate::session::Session;

/// A dictionary that describes it.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    cooperative: bool,
    parameters: PyBackedBytes,
    /// Each with the offset of its address in `parameters`.
    arrays: Vec<(usize, Array)>,
}

impl Request {
    pub fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.arrays.iter().map(|(_, array)| array)
    }

    pub fn run(&self, device: &mut dyn Device, module: Module, session: &mut Session) -> Result<(), Error> {
        let mirror = Mirror::upload(device, self.arrays())?;
        let mut parameters = self.parameters.to_vec();
        for (offset, array) in &self.arrays {
            parameters[*offset..][..size_of::<u64>()].copy_from_slice(&mirror.address(array).to_le_bytes());
        }
        let launch = Launch {
            dynamic_shared_bytes: self.shared_bytes,
            is_cooperative: self.cooperative,
            ..Launch::new(&self.kernel, self.grid.into(), self.block.into(), &parameters)
        };
        session.launch(mirror.device, module, &launch)?;
        mirror.device.finish()?;
        if session.is_clean() { mirror.download() } else { Ok(()) }
    }
}

/// A tensor map for the simulator, with zero for the tensor's address.
#[pyfunction]
pub fn encode_tensor_map(
    element_type: u8,
    extents: Vec<u32>,
    strides: Vec<u64>,
    tile: Vec<u32>,
    swizzle: u8,
    fills_with_nan: bool,
) -> PyResult<Vec<u8>> {
    let map = TensorMap { element_type, extents: &extents, strides: &strides, tile: &tile, swizzle, fills_with_nan };
    map.encode().map(Vec::from).map_err(PyValueError::new_err)
}
