//! What a launch or a call is given, and the arrays that a call makes.

use std::fmt;

use warpsmith_host::{DType, Number};
use warpsmith_runtime::{Given, Layout, Tensor};

use crate::data_type::{decode, encode};
use crate::{DataType, Element};

/// Takes an array's new content, as bytes, back to the caller's slice.
pub(crate) type WriteBack<'a> = Box<dyn FnOnce(&[u8]) + 'a>;

/// A number or an array for one parameter. It is made by `into()` from an [`Element`], or from a slice of them.
///
/// Arrays are copied to the device. One that is given as `&mut` is copied back if the run succeeds.
#[must_use]
pub struct Argument<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) dtype: DType,
    pub(crate) bytes: Vec<u8>,
    pub(crate) is_array: bool,
    shape: Option<Vec<u64>>,
    pub(crate) write_back: Option<WriteBack<'a>>,
}

impl<'a> Argument<'a> {
    fn new<T: Element>(elements: &[T], is_array: bool) -> Self {
        Self {
            name: None,
            dtype: T::DATA_TYPE.dtype(),
            bytes: encode(elements),
            is_array,
            shape: None,
            write_back: None,
        }
    }

    /// Says which parameter of an SDFG it is for. Without a name, arguments count in order.
    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Gives an array of an SDFG or a fusion its axes, the last one fastest. By default it has one axis.
    pub fn shape(self, shape: &[usize]) -> Self {
        Self { shape: Some(shape.iter().map(|&extent| extent as u64).collect()), ..self }
    }

    /// Takes its bytes as a type that Rust lacks: `u16` as `F16` or `BF16`, or pairs of floats as complex numbers.
    pub fn bits_of(self, data_type: DataType) -> Self {
        Self { dtype: data_type.dtype(), ..self }
    }

    /// Its type and its axes, of which a number has none, or why its bytes do not fit them.
    pub(crate) fn layout(&self) -> Result<Layout, String> {
        let length = self.bytes.len() as u64;
        let plain = || Vec::from_iter(self.is_array.then_some(length / u64::from(self.dtype.bytes())));
        let layout = Layout::dense(self.dtype, self.shape.clone().unwrap_or_else(plain));
        if layout.bytes() == length {
            Ok(layout)
        } else {
            Err(format!("has {length} bytes, which do not make `{layout}`"))
        }
    }

    pub(crate) fn number(&self) -> Given<'static> {
        let number = Number::read(&self.bytes, self.dtype);
        if self.dtype == DType::U64 { Given::unsigned(number.to_int().cast_unsigned()) } else { Given::Number(number) }
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Argument").field("name", &self.name).field("bytes", &self.bytes.len()).finish_non_exhaustive()
    }
}

impl<T: Element> From<T> for Argument<'_> {
    fn from(number: T) -> Self {
        Self::new(&[number], false)
    }
}

impl<T: Element> From<&[T]> for Argument<'_> {
    fn from(elements: &[T]) -> Self {
        Self::new(elements, true)
    }
}

impl<'a, T: Element> From<&'a mut [T]> for Argument<'a> {
    fn from(elements: &'a mut [T]) -> Self {
        let argument = Self::new(elements, true);
        let write_back = |bytes: &[u8]| elements.iter_mut().zip(decode(bytes)).for_each(|(old, new)| *old = new);
        Self { write_back: Some(Box::new(write_back)), ..argument }
    }
}

macro_rules! from_containers {
    ($([$($generics:tt)*] $container:ty,)*) => {$(
        impl<T: Element, $($generics)*> From<&$container> for Argument<'_> {
            fn from(elements: &$container) -> Self {
                elements.as_slice().into()
            }
        }

        impl<'a, T: Element, $($generics)*> From<&'a mut $container> for Argument<'a> {
            fn from(elements: &'a mut $container) -> Self {
                elements.as_mut_slice().into()
            }
        }
    )*};
}

from_containers! {
    [] Vec<T>,
    [const N: usize] [T; N],
}

/// A result of an SDFG or a fusion.
#[derive(Clone)]
pub struct Array {
    name: String,
    shape: Vec<usize>,
    tensor: Tensor<'static>,
}

impl Array {
    pub(crate) fn new(name: &str, tensor: Tensor<'static>) -> Self {
        Self {
            name: name.to_owned(),
            shape: tensor.layout.shape.iter().map(|&extent| extent as usize).collect(),
            tensor,
        }
    }

    /// Such as `__return` or `out0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        DataType::of(self.tensor.layout.dtype)
    }

    /// Its extents, the last axis being the fastest.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its elements, or `None` if they have another type.
    pub fn to_vec<T: Element>(&self) -> Option<Vec<T>> {
        (T::DATA_TYPE == self.data_type()).then(|| decode(self.bytes()).collect())
    }

    /// Its elements as little-endian bytes, for the types that Rust lacks.
    pub fn bytes(&self) -> &[u8] {
        &self.tensor.data
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({}: {})", self.name, self.tensor.layout)
    }
}
