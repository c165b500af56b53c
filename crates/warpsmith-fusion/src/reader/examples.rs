//! The `inputs` list of a reproducer: PyTorch's ways to make a tensor, read for their sizes and ranges.

use std::ops::Range;

use warpsmith_host::{Class, DType, Number};

use super::Reader;
use super::call::Call;
use super::value::Value;
use crate::InputShape;
use crate::define::{DataType, Refusal, Result, axis, checked_shape, one_per_axis};
use crate::graph::{self, Graph, Shape};

/// One input of a reproducer.
#[derive(Clone, Debug)]
pub struct Example {
    /// A number of Python's has none until it meets its definition.
    pub(super) data_type: Option<DataType>,
    pub(super) shape: Shape,
    /// Only if the script spells them out.
    pub(super) strides: Option<Shape>,
    range: Range<f64>,
    /// Of a number.
    value: Option<Number>,
}

/// Stands for the normal distribution.
const AROUND_ZERO: Range<f64> = -2.0..2.0;

impl Example {
    pub(super) fn of_scalar(value: Number) -> Self {
        Self { data_type: None, shape: Shape::new(), strides: None, range: only(value), value: Some(value) }
    }

    pub(super) fn input_shape(&self) -> InputShape {
        let shape = self.shape.iter().map(|&extent| extent as u64).collect();
        InputShape { dtype: self.data_type.map(DataType::stored), shape, value: self.value }
    }

    /// Where made-up values should lie.
    pub fn range(&self) -> Range<f64> {
        match self.data_type {
            // The bytes of small positive numbers, in either format.
            Some(DataType::Float8(_)) => 32.0..72.0,
            _ => self.range.clone(),
        }
    }
}

impl Reader<'_> {
    /// `torch.NAME(..)`. Arguments that do not change the values, such as `requires_grad`, are passed over.
    pub(super) fn make_example(&mut self, mut call: Call<'_>) -> Result<Value> {
        let asked = call.keyword(&["dtype"]).map(|value| value.data_type()).transpose()?;
        let (shape, range, usual) = match call.name {
            "randn" | "empty" => (self.sizes(&mut call)?, AROUND_ZERO, DType::F32),
            "rand" => (self.sizes(&mut call)?, 0.0..1.0, DType::F32),
            "ones" => (self.sizes(&mut call)?, 1.0..1.0, DType::F32),
            "zeros" => (self.sizes(&mut call)?, 0.0..0.0, DType::F32),
            "full" => {
                let shape = self.take_integers(&mut call, &["size"])?;
                (shape, only(self.number(&call.required(&["fill_value"])?)?), DType::F32)
            }
            "make_tensor" => {
                let (low, high) = match asked.map(|data_type| data_type.stored().class()) {
                    Some(Class::Bool) => (0.0, 2.0),
                    Some(Class::Unsigned) => (0.0, 10.0),
                    _ => (-9.0, 9.0),
                };
                let (low, high) =
                    (self.bound(call.keyword(&["low"]), low)?, self.bound(call.keyword(&["high"]), high)?);
                (self.sizes(&mut call)?, low..high, DType::F32)
            }
            "randint" => {
                let [high, size] = [call.keyword(&["high"]), call.keyword(&["size"])];
                let size = size.or_else(|| call.positional.next_back()).unwrap_or(Value::None);
                let high = self.bound(high.or_else(|| call.positional.next_back()), 1.0)?;
                (self.integers(&size)?, self.bound(call.optional(&["low"]), 0.0)?..high, DType::I64)
            }
            "arange" => {
                let first = self.take_integer(&mut call, &["start", "end"])?;
                let end = call.optional(&["end"]).map(|end| self.integer(&end)).transpose()?;
                let (start, end) = end.map_or((0, first), |end| (first, end));
                (Shape::from_slice(&[end.saturating_sub(start)]), start as f64..end as f64, DType::I64)
            }
            "tensor" => self.listed(&call.required(&["data"])?)?,
            name => {
                return Err(Refusal::new(format!("`torch.{name}` is not a way to make a tensor that is supported")));
            }
        };
        let data_type = asked.or(Some(DataType::Plain(usual)));
        Ok(Value::Example(
            Example { data_type, shape: checked_shape(&shape)?, strides: None, range, value: None }.into(),
        ))
    }

    /// A method of a tensor of PyTorch's.
    pub(super) fn change_example(&mut self, example: &Example, mut call: Call<'_>) -> Result<Value> {
        let mut example = example.clone();
        let (shape, rank) = (example.shape.clone(), example.shape.len());
        let strides = example.strides.clone().unwrap_or_else(|| graph::row_major(&shape));
        let mut permute = |order: Vec<usize>| {
            example.shape = order.iter().map(|&axis| shape[axis]).collect();
            example.strides = Some(order.iter().map(|&axis| strides[axis]).collect());
        };
        match call.name {
            "size" | "stride" => {
                let list = if call.name == "size" { shape } else { strides };
                let dim = call.optional(&["dim"]).map(|dim| axis(self.integer(&dim)?, rank)).transpose()?;
                return Ok(dim.map_or_else(|| Value::of_shape(&list), |axis| Value::integer(list[axis])));
            }
            "t" => permute((0..rank).rev().collect()),
            "transpose" => {
                let (dims, mut order) = (self.sizes(&mut call)?, Vec::from_iter(0..rank));
                one_per_axis("dims", dims.len(), 2)?;
                order.swap(axis(dims[0], rank)?, axis(dims[1], rank)?);
                permute(order);
            }
            "permute" => permute(self.sizes(&mut call)?.iter().map(|&dim| axis(dim, rank)).collect::<Result<_>>()?),
            "as_strided" => {
                example.shape = checked_shape(&self.take_integers(&mut call, &["size"])?)?;
                let strides = self.take_integers(&mut call, &["stride"])?;
                one_per_axis("stride", strides.len(), example.shape.len())?;
                let fits =
                    |(&stride, &extent): (&i64, &i64)| (0..=Graph::MAX_ELEMENTS / extent.max(1)).contains(&stride);
                if !strides.iter().zip(&example.shape).all(fits) {
                    return Err(Refusal::new(format!("the strides {strides:?} are negative, or past 2^44 elements")));
                }
                example.strides = Some(strides);
            }
            "view" | "reshape" | "expand" => {
                (example.shape, example.strides) = (checked_shape(&self.sizes(&mut call)?)?, None)
            }
            "contiguous" => example.strides = None,
            "cuda" | "cpu" | "clone" | "detach" | "requires_grad_" => {}
            "to" => {
                let given = call.keyword(&["dtype"]).into_iter().chain(call.positional);
                example.data_type = given.filter_map(|value| value.data_type().ok()).next().or(example.data_type);
            }
            name => match DataType::of_torch(name) {
                Some(data_type) => example.data_type = Some(data_type),
                None => return Err(Refusal::new(format!("the method `{name}` of PyTorch's tensors is not supported"))),
            },
        }
        Ok(Value::Example(example.into()))
    }

    /// `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`.
    fn sizes(&mut self, call: &mut Call<'_>) -> Result<Shape> {
        let mut sizes = Shape::new();
        while let Some(value) = call.optional(&["size", "shape"]) {
            sizes.extend(self.integers(&value)?);
        }
        Ok(sizes)
    }

    fn bound(&mut self, given: Option<Value>, usual: f64) -> Result<f64> {
        given.map_or(Ok(usual), |value| Ok(self.number(&value)?.parts().0))
    }

    /// The shape, the range and the usual type of nested lists.
    fn listed(&mut self, data: &Value) -> Result<(Shape, Range<f64>, DType)> {
        const MOST_VALUES: i64 = 1 << 20;
        let (mut shape, mut level) = (Shape::new(), vec![data]);
        while let Some(Value::List(first)) = level.first() {
            shape.push(first.len() as i64);
            let rows = level.iter().map(|row| row.list()).collect::<Result<Vec<_>>>()?;
            if rows.iter().any(|row| row.len() != first.len()) || graph::elements(&checked_shape(&shape)?) > MOST_VALUES
            {
                return Err(Refusal::new("the rows of this tensor differ in length, or hold over 2^20 values"));
            }
            level = rows.into_iter().flatten().collect();
        }
        let values = level.iter().map(|value| self.number(value)).collect::<Result<Vec<_>>>()?;
        let usual = match level.first() {
            Some(Value::Literal(_, DType::Bool)) => DType::Bool,
            _ if values.iter().all(|value| matches!(value, Number::Int(_))) => DType::I64,
            _ => DType::F32,
        };
        let range = values.into_iter().map(only).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        Ok((shape, range.unwrap_or(AROUND_ZERO), usual))
    }
}

fn only(value: Number) -> Range<f64> {
    value.parts().0..value.parts().0
}
