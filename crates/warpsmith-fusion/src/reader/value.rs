//! What an expression of the script stands for.

use std::rc::Rc;

use warpsmith_host::{DType, Number};
use warpsmith_ir::Diagnostic;

use super::Example;
use crate::define::{DataType, Refusal, Result, Tensor};

#[derive(Clone, Debug)]
pub enum Value {
    /// Also `DataType.Null`.
    None,
    /// One of Python's `bool`, `int`, `float` and `complex`.
    Literal(Number, DType),
    Text(Rc<str>),
    /// Also a tuple, or a vector of the definition.
    List(Rc<[Value]>),
    DataType(DataType),
    Tensor(Tensor),
    /// `fd`
    Definition,
    /// A tensor of PyTorch's, in the list of inputs.
    Example(Rc<Example>),
    /// It could not be worked out, as the sizes of the inputs are not known.
    Unknown,
    /// It stands outside the definition and could not be evaluated, which is an error once it is used.
    Unreadable(Rc<Diagnostic>),
}

impl Value {
    pub fn literal(number: Number) -> Self {
        let dtype = match number {
            Number::Int(_) => DType::I64,
            Number::Float(_) => DType::F64,
            Number::Complex(..) => DType::C128,
        };
        Self::Literal(number, dtype)
    }

    pub fn integer(value: i64) -> Self {
        Self::literal(Number::Int(value))
    }

    pub fn of_shape(shape: &[i64]) -> Self {
        Self::List(shape.iter().copied().map(Self::integer).collect())
    }

    pub fn of_tensors(tensors: &[Tensor]) -> Self {
        Self::List(tensors.iter().copied().map(Self::Tensor).collect())
    }

    /// The same value, unless it is unreadable.
    pub fn readable(&self) -> Result<&Self> {
        match self {
            Self::Unreadable(why) => Err(Box::new(Diagnostic::clone(why)).into()),
            _ => Ok(self),
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
            || matches!(self, Self::List(items) if items.iter().any(|x| matches!(x, Self::Unknown)))
    }

    pub fn list(&self) -> Result<&[Self]> {
        if let Self::List(items) = self.readable()? { Ok(items) } else { Err(self.is_not("a list")) }
    }

    /// Old versions print flags as 0 and 1.
    pub fn flag(&self) -> Result<bool> {
        if let Self::Literal(Number::Int(value), _) = self {
            Ok(*value != 0)
        } else {
            Err(self.is_not("True or False"))
        }
    }

    pub fn data_type(&self) -> Result<DataType> {
        if let Self::DataType(data_type) = *self { Ok(data_type) } else { Err(self.is_not("a DataType")) }
    }

    pub fn example(&self) -> Result<Example> {
        match self {
            Self::Example(example) => Ok(Example::clone(example)),
            Self::Literal(value, _) => Ok(Example::of_scalar(*value)),
            _ => Err(self.is_not("a tensor or a number")),
        }
    }

    pub fn is_not(&self, expected: &str) -> Refusal {
        let found = match self {
            Self::None => "None".to_owned(),
            Self::Literal(value, DType::Bool) => if value.is_true() { "True" } else { "False" }.to_owned(),
            Self::Literal(value, _) => format!("the number {value}"),
            Self::Text(_) => "a string".to_owned(),
            Self::List(_) => "a list".to_owned(),
            Self::DataType(data_type) => format!("DataType.{data_type}"),
            Self::Tensor(Tensor { is_scalar: true, .. }) => "a scalar".to_owned(),
            Self::Tensor(_) => "a tensor".to_owned(),
            Self::Definition => "the FusionDefinition".to_owned(),
            Self::Example(_) => "a tensor of PyTorch's".to_owned(),
            Self::Unknown => return Refusal::of_sizes("the sizes of the inputs are not known"),
            Self::Unreadable(why) => return Box::new(Diagnostic::clone(why)).into(),
        };
        Refusal::new(format!("expected {expected}, but got {found}"))
    }
}
