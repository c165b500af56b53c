//! The host program of an SDFG or a fusion, and one call of it.

use pyo3::prelude::*;
use warpsmith_host::{self as host, ArrayParameter, DType, Expr, Parameter, Usage};
use warpsmith_runtime::{Call, Device, Error, Given, Layout, Module, Tensor};

use crate::arrays::Array;
use crate::session::Session;

#[pyclass(frozen, module = "warpsmith._native")]
pub struct Program(pub host::Program);

#[pymethods]
impl Program {
    /// What a caller gives, in order: the name, whether it is written, and whether its strides are the caller's.
    #[getter]
    fn parameters(&self) -> Vec<(&str, bool, bool)> {
        let describe = |parameter| {
            let name = &*self.0.declaration(parameter).name;
            match parameter {
                Parameter::Scalar(_) => (name, false, false),
                Parameter::Array(array) => (name, array.usage == Usage::Update, has_free_strides(array)),
            }
        };
        self.0.inputs().map(describe).collect()
    }
}

impl Program {
    /// Takes the arguments by their names, and returns the arrays that the program has written or made.
    pub fn run(
        &self,
        device: &mut dyn Device,
        module: Module,
        arguments: &[Array],
        session: &mut Session,
    ) -> Result<Vec<(String, Tensor<'static>)>, Error> {
        let arguments = arguments.iter().map(|array| Ok((&*array.name, given(array)?)));
        let call = Call::bind(&self.0, arguments.collect::<Result<_, Error>>()?)?;
        let mut execution = call.start(device, module)?;
        execution.run(session)?;
        let written = execution.fetch(|usage| usage != Usage::Read)?;
        Ok(written.into_iter().map(|array| (array.name.to_owned(), array.tensor)).collect())
    }
}

fn has_free_strides(array: &ArrayParameter) -> bool {
    let sizes: Vec<_> = array.shape.iter().flat_map(Expr::variables).collect();
    array.strides.iter().flat_map(Expr::variables).any(|variable| !sizes.contains(&variable))
}

fn given(array: &Array) -> Result<Given<'_>, Error> {
    let refuse = |why: &str| Error::Request(format!("`{}` {why}", array.name));
    let dtype = DType::named(&array.dtype_name).ok_or_else(|| refuse(&format!("cannot hold {}", array.dtype_name)))?;
    let size = u64::from(dtype.bytes());
    let in_elements = |&stride: &i64| u64::try_from(stride).ok().filter(|stride| stride % size == 0).map(|s| s / size);
    let strides = array.strides.iter().map(in_elements).collect::<Option<_>>();
    let strides = strides.ok_or_else(|| refuse("has a stride that is negative, or no multiple of its elements"))?;
    let layout = Layout { dtype, shape: array.shape.clone(), strides };
    Ok(if array.is_on_gpu {
        Given::OnDevice { address: array.address, layout }
    } else {
        Given::Array(Tensor { layout, data: array.host_bytes().into() })
    })
}
