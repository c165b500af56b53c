//! The arguments of one call, which its operation takes one by one, by position or by keyword.

use warpsmith_host::Number;

use super::Reader;
use super::value::Value;
use crate::define::{DataType, Refusal, Result, Tensor};
use crate::graph::Shape;

/// A parameter's keyword, and those that it had in older versions of nvFuser.
pub type Names<'n> = &'n [&'n str];

pub struct Call<'a> {
    pub name: &'a str,
    pub positional: std::vec::IntoIter<Value>,
    pub keywords: Vec<(&'a str, Value)>,
}

impl Call<'_> {
    /// The next parameter. `None` counts as leaving it out.
    pub fn optional(&mut self, names: Names<'_>) -> Option<Value> {
        self.positional.next().or_else(|| self.keyword(names)).filter(|value| !matches!(value, Value::None))
    }

    /// A parameter that is never passed by position.
    pub fn keyword(&mut self, names: Names<'_>) -> Option<Value> {
        let found = self.keywords.iter().position(|(keyword, _)| names.contains(keyword))?;
        Some(self.keywords.remove(found).1).filter(|value| !matches!(value, Value::None))
    }

    pub fn required(&mut self, names: Names<'_>) -> Result<Value> {
        self.optional(names).ok_or_else(|| {
            let given = self.keywords.iter().map(|(keyword, _)| format!("`{keyword}`")).collect::<Vec<_>>().join(", ");
            let others = if given.is_empty() { given } else { format!("; it got {given}") };
            Refusal::new(format!("`{}` needs the argument `{}`{others}", self.name, names[0]))
        })
    }

    pub fn flag(&mut self, names: Names<'_>) -> Result<bool> {
        self.optional(names).map_or(Ok(false), |value| value.flag())
    }

    pub fn data_type(&mut self) -> Result<Option<DataType>> {
        self.optional(&["dtype"]).map(|value| value.data_type()).transpose()
    }

    pub fn has_unknown(&self) -> bool {
        self.positional.as_slice().iter().chain(self.keywords.iter().map(|(_, value)| value)).any(Value::is_unknown)
    }

    /// Refuses what no parameter has taken.
    pub fn finish(self) -> Result<()> {
        match (self.positional.len(), self.keywords.first()) {
            (0, None) => Ok(()),
            (0, Some((keyword, _))) => Err(Refusal::new(format!("`{}` takes no argument `{keyword}`", self.name))),
            (count, _) => Err(Refusal::new(format!("`{}` got {count} more arguments than it takes", self.name))),
        }
    }
}

impl Reader<'_> {
    /// A tensor or a scalar.
    pub(super) fn tensor(&mut self, value: &Value) -> Result<Tensor> {
        match *value {
            Value::Tensor(tensor) => Ok(tensor),
            Value::Literal(number, dtype) => Ok(self.definition.constant(number, dtype)),
            _ => Err(value.is_not("a tensor or a scalar")),
        }
    }

    /// A literal, or a scalar whose value is known.
    pub(super) fn number(&mut self, value: &Value) -> Result<Number> {
        match *value {
            Value::Literal(number, _) => Ok(number),
            Value::Tensor(scalar @ Tensor { is_scalar: true, .. }) => self.definition.value(scalar).ok_or_else(|| {
                let refusal = Refusal::of_sizes("a size depends on a scalar whose value is not known");
                refusal.help("give the value with `--arg`; sizes may be added, multiplied, divided and compared")
            }),
            _ => Err(value.is_not("a number")),
        }
    }

    pub(super) fn integer(&mut self, value: &Value) -> Result<i64> {
        match self.number(value)? {
            Number::Int(integer) => Ok(integer),
            other => Err(Value::literal(other).is_not("an integer")),
        }
    }

    /// One integer stands for a list of one.
    pub(super) fn integers(&mut self, value: &Value) -> Result<Shape> {
        let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
        items.iter().map(|item| self.integer(item)).collect()
    }

    pub(super) fn take_tensor(&mut self, call: &mut Call<'_>, names: Names<'_>) -> Result<Tensor> {
        self.tensor(&call.required(names)?)
    }

    pub(super) fn maybe_tensor(&mut self, call: &mut Call<'_>, names: Names<'_>) -> Result<Option<Tensor>> {
        call.optional(names).map(|value| self.tensor(&value)).transpose()
    }

    pub(super) fn take_integer(&mut self, call: &mut Call<'_>, names: Names<'_>) -> Result<i64> {
        self.integer(&call.required(names)?)
    }

    pub(super) fn take_integers(&mut self, call: &mut Call<'_>, names: Names<'_>) -> Result<Shape> {
        self.integers(&call.required(names)?)
    }

    pub(super) fn maybe_integers(&mut self, call: &mut Call<'_>, names: Names<'_>) -> Result<Option<Shape>> {
        call.optional(names).map(|value| self.integers(&value)).transpose()
    }
}
