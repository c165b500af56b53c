//! The values that SDFGs and fusions are given on the command line.

use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_driver::InputShape;
use warpsmith_host::{DType, Number};
use warpsmith_runtime::{Array, Given, Tensor};

use super::failure::{Failure, Result};

pub enum Value {
    Number(Number),
    /// An integer that only a `uint64` holds.
    Unsigned(u64),
    File(PathBuf, Box<Array>),
    /// An array of which only the sizes are given.
    Shape(InputShape),
}

impl Value {
    /// Takes `x.npy`, `2.5`, `f32:2.5`, `[8,1024]` or `bf16[8,1024]`.
    pub fn load(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.ends_with(".npy") {
            let path = Path::new(text);
            let array = read_array(path)?;
            array.as_tensor().ok_or("its elements are not plain numbers").map_err(Failure::cannot("use", path))?;
            return Ok(Self::File(path.to_owned(), Box::new(array)));
        }
        let parsed = shape(text).map(Self::Shape).or_else(|| number(text));
        parsed.ok_or_else(|| Failure::usage(format!("`{text}` is not a number, a .npy file or a shape like [8,1024]")))
    }

    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::File(path, _) = self { Some(path) } else { None }
    }

    pub fn shape(&self) -> InputShape {
        match (self, self.given()) {
            (Self::Shape(shape), _) => shape.clone(),
            (Self::Number(number), _) => InputShape { value: Some(*number), ..InputShape::default() },
            (Self::Unsigned(value), _) => Self::Number(Number::Float(*value as f64)).shape(),
            (_, Some(Given::Array(Tensor { layout, data }))) => {
                let value = layout.shape.is_empty().then(|| Number::read(&data, layout.dtype));
                InputShape { dtype: Some(layout.dtype), shape: layout.shape, value }
            }
            _ => InputShape::default(),
        }
    }

    /// `None` for a bare shape.
    pub fn given(&self) -> Option<Given<'_>> {
        match self {
            Self::Number(number) => Some(Given::Number(*number)),
            Self::Unsigned(value) => Some(Given::unsigned(*value)),
            Self::File(_, array) => array.as_tensor().map(Given::Array),
            Self::Shape(_) => None,
        }
    }
}

pub fn read_array(path: &Path) -> Result<Array> {
    Array::from_npy(fs::read(path).map_err(Failure::cannot("read", path))?).map_err(Failure::cannot("use", path))
}

fn dtype(name: &str) -> Option<DType> {
    DType::all().find(|dtype| [dtype.short_name(), dtype.name()].contains(&name))
}

fn shape(text: &str) -> Option<InputShape> {
    let (name, extents) = text.strip_suffix(']')?.split_once('[')?;
    let shape = extents.split_terminator(',').map(|extent| extent.trim().parse().ok()).collect::<Option<_>>()?;
    Some(InputShape { dtype: if name.is_empty() { None } else { Some(dtype(name)?) }, shape, value: None })
}

/// The parameter has a type already, so one in front of the number is only checked for its spelling.
fn number(text: &str) -> Option<Value> {
    let text = text.split_once(':').map_or(Some(text), |(name, digits)| dtype(name).map(|_| digits))?.to_lowercase();
    if let Some(parts) = text.strip_suffix('j') {
        let is_sign = |&(at, _): &(usize, &str)| !parts[..at].ends_with('e');
        let (real, imaginary) = parts.split_at(parts.rmatch_indices(['+', '-']).find(is_sign).map_or(0, |sign| sign.0));
        let real = if real.is_empty() { 0.0 } else { real.parse().ok()? };
        return Some(Value::Number(Number::Complex(real, imaginary.parse().ok()?)));
    }
    let whole = text.parse::<bool>().map(Number::from).ok().or(text.parse().map(Number::Int).ok()).map(Value::Number);
    whole.or(text.parse().map(Value::Unsigned).ok()).or(text.parse().map(Number::Float).map(Value::Number).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_of_64_bits_is_not_rounded() {
        assert!(matches!(number("-9223372036854775807"), Some(Value::Number(Number::Int(-9223372036854775807)))));
        assert!(matches!(number("u64:9223372036854775809"), Some(Value::Unsigned(9223372036854775809))));
    }
}
