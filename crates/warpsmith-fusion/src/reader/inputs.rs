//! The methods of `fd` itself, which define inputs, constants and outputs, and how inputs meet their arguments.

use warpsmith_host::{Class, DType};
use warpsmith_ir::Diagnostic;

use super::Reader;
use super::call::Call;
use super::value::Value;
use crate::InputShape;
use crate::define::{DataType, Refusal, Result, Tensor, axes_by_stride_order, checked_shape, one_per_axis};
use crate::graph::{self, Axes, Graph, Shape};

/// Stands in for a size that is not known, while the rest of the definition is checked.
const ANY_SIZE: i64 = 2;

impl Reader<'_> {
    pub(super) fn declaration(&mut self, mut call: Call<'_>) -> Result<Value> {
        let value = match call.name {
            "define_tensor" => Value::Tensor(self.define_tensor(&mut call)?),
            "from_pytorch" => Value::Tensor(self.like_example(&mut call)?),
            "define_scalar" | "define_constant" => Value::Tensor(self.define_scalar(&mut call)?),
            "define_vector" => {
                let values = call.required(&["values"])?;
                call.data_type()?;
                Value::List(values.list()?.into())
            }
            "add_output" => self.add_output(&mut call).map(|()| Value::None)?,
            name => {
                let refusal = Refusal::new(format!("a FusionDefinition has no method `{name}` that is supported"));
                return Err(refusal.help("operations are spelled `fd.ops.NAME`"));
            }
        };
        call.finish().map(|()| value)
    }

    fn define_tensor(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        // With `sizes` and `strides` it is described by an example, and only its sizes of 1 are fixed.
        let (mut declared, given_strides) = match call.keyword(&["sizes"]) {
            Some(sizes) => (self.integers(&sizes)?, self.maybe_integers(call, &["strides"])?),
            None => match call.required(&["shape", "symbolic_sizes", "ndims"])? {
                shape @ Value::List(_) => (self.integers(&shape)?, None),
                // The oldest versions take a rank.
                rank => {
                    (Shape::from_elem(-1, self.integer(&rank)?.clamp(0, Graph::MAX_RANK as i64 + 1) as usize), None)
                }
            },
        };
        let rank = declared.len();
        let contiguity = call.optional(&["contiguity", "contiguous"]);
        let data_type = call.data_type()?.unwrap_or(DataType::Plain(DType::F32));
        call.flag(&["is_cpu"])?;
        let order =
            match (self.maybe_integers(call, &["stride_order"])?.filter(|ranks| !ranks.is_empty()), &given_strides) {
                (Some(ranks), _) => axes_by_stride_order(&ranks, rank)?,
                (None, Some(strides)) => {
                    one_per_axis("strides", strides.len(), rank)?;
                    graph::slowest_first(strides).to_vec()
                }
                (None, None) => (0..rank).collect(),
            };
        if !call.flag(&["static_sizes"])? && given_strides.is_some() && !self.arguments.is_empty() {
            declared.iter_mut().filter(|extent| **extent != 1).for_each(|extent| *extent = -1);
        }
        let expanded = match &contiguity {
            Some(Value::List(entries)) if !entries.is_empty() => expanded_axes(entries, &declared, &order)?,
            _ => Axes::default(),
        };
        self.tensor_input(data_type, &declared, &order, expanded)
    }

    fn like_example(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        let example = call.required(&["tensor"])?.example()?;
        let is_static = call.flag(&["static_sizes"])?;
        let is_open = |extent| extent != 1 && !is_static && !self.arguments.is_empty();
        let declared: Shape = example.shape.iter().map(|&extent| if is_open(extent) { -1 } else { extent }).collect();
        let order = example.strides.as_ref().map_or((0..declared.len()).collect(), |s| graph::slowest_first(s));
        let data_type = example.data_type.unwrap_or(DataType::Plain(DType::F32));
        self.tensor_input(data_type, &declared, &order, Axes::default())
    }

    fn tensor_input(
        &mut self,
        data_type: DataType,
        declared: &[i64],
        order: &[usize],
        expanded: Axes,
    ) -> Result<Tensor> {
        let number = self.definition.graph.inputs.len();
        let stand_in = declared.iter().map(|&extent| if extent == -1 { ANY_SIZE } else { extent });
        let mut shape = checked_shape(&Shape::from_iter(stand_in))?;
        match self.argument(number)? {
            Some(argument) => shape = matching_shape(number, &argument, data_type, declared)?,
            None if declared.contains(&-1) => self.note_unknown_size(number, declared),
            None => {}
        }
        let stored: Shape = (0..shape.len()).map(|axis| if expanded.has(axis) { 1 } else { shape[axis] }).collect();
        let mut strides = graph::dense_strides(&stored, order.iter().copied());
        (0..shape.len()).filter(|&axis| stored[axis] != shape[axis]).for_each(|axis| strides[axis] = 0);
        let strides = self.examples.get(number).and_then(|example| example.strides.clone()).unwrap_or(strides);
        let is_symbolic = |axis: &usize| declared[*axis] == -1 && !(expanded.has(*axis) && shape[*axis] == 1);
        let symbolic = (0..shape.len()).filter(is_symbolic).collect();
        Ok(self.definition.input_tensor(data_type, shape, strides, symbolic))
    }

    fn define_scalar(&mut self, call: &mut Call<'_>) -> Result<Tensor> {
        let (value, data_type) = match call.optional(&["value"]) {
            Some(Value::DataType(data_type)) => (None, Some(data_type)),
            value => (value, call.data_type()?),
        };
        if let Some(value) = value {
            let value = self.tensor(&value)?;
            return Ok(data_type.map_or(value, |data_type| self.definition.cast(value, data_type)));
        }
        let (number, dtype) = (self.definition.graph.inputs.len(), data_type.map_or(DType::F64, DataType::numeric));
        let argument = self.argument(number)?.unwrap_or_default();
        let declared = DataType::Plain(dtype);
        if !argument.shape.is_empty() {
            let message =
                format!("input {number} is a scalar of type {declared}, but got the shape {:?}", argument.shape);
            return Err(Refusal::new(message).help("give a number, or an array without axes"));
        }
        let is_whole = matches!(dtype.class(), Class::Bool | Class::Signed | Class::Unsigned);
        if let Some(value) = argument.value.filter(|&value| is_whole && value.convert(dtype).parts() != value.parts()) {
            return Err(Refusal::new(format!("input {number} is a scalar of type {declared}, but got {value}")));
        }
        Ok(self.definition.input_scalar(dtype, argument.value))
    }

    fn add_output(&mut self, call: &mut Call<'_>) -> Result<()> {
        let mut output = self.take_tensor(call, &["output"])?;
        match call.optional(&["alias_input", "stride_order"]) {
            Some(ranks @ Value::List(_)) => {
                let ranks = self.integers(&ranks)?;
                if !ranks.is_empty() {
                    output = self.definition.stride_order(output, &ranks)?;
                }
            }
            Some(target) => {
                let target = self.tensor(&target)?;
                return self.definition.add_output_in_place(output, target);
            }
            None => {}
        }
        self.definition.add_output(output);
        Ok(())
    }

    fn argument(&self, number: usize) -> Result<Option<InputShape>> {
        if (1..=number).contains(&self.arguments.len()) {
            let message =
                format!("this is input {number}, counting from 0, but the fusion got only {}", self.arguments.len());
            return Err(Refusal::new(message).help("give one for each input, in order"));
        }
        Ok(self.arguments.get(number).cloned())
    }

    fn note_unknown_size(&mut self, number: usize, declared: &[i64]) {
        self.unknown_size.get_or_insert_with(|| {
            Diagnostic::error(format!("input {number} has the shape {declared:?}, and nothing gives its sizes"))
                .at(self.definition.span)
                .help("give each input as `--arg FILE.npy` or `--arg '[128,64]'`, or paste the `inputs` list")
        });
    }
}

/// The axes whose `contiguity` is `None`: they have size 1, or a stride of 0.
fn expanded_axes(contiguity: &[Value], declared: &[i64], order: &[usize]) -> Result<Axes> {
    // The oldest versions leave out the axes of size 1.
    if contiguity.len() == declared.iter().filter(|&&extent| extent != 1).count() && contiguity.len() < declared.len() {
        return Ok(Axes::default());
    }
    one_per_axis("contiguity", contiguity.len(), declared.len())?;
    let listed = order.iter().zip(contiguity).filter(|(_, entry)| matches!(entry, Value::None));
    let axes: Axes = listed.map(|(&axis, _)| axis).collect();
    // A list that misses an axis of size 1 was edited by hand, and a dense layout is right whatever it meant.
    let is_sound = (0..declared.len()).all(|axis| declared[axis] != 1 || axes.has(axis));
    Ok(if is_sound { axes } else { Axes::default() })
}

fn matching_shape(number: usize, argument: &InputShape, data_type: DataType, declared: &[i64]) -> Result<Shape> {
    let shape: Shape = argument.shape.iter().map(|&extent| extent.try_into().unwrap_or(i64::MAX)).collect();
    let (dtype, stored) = (argument.dtype, data_type.stored());
    // NumPy has no bfloat16, so its bits travel as integers.
    if let Some(given) = dtype.filter(|&given| given != stored && (given, stored) != (DType::U16, DType::BF16)) {
        let refusal = Refusal::new(format!("input {number} is defined as {data_type} ({stored}), but got {given}"));
        return Err(match stored {
            DType::BF16 => refusal.help("save the bits of a bfloat16 tensor as uint16"),
            _ => refusal.help(format!("convert it to {stored}")),
        });
    }
    if shape.len() != declared.len() {
        return Err(Refusal::new(format!(
            "input {number} is defined with rank {}, as {declared:?}, but got rank {}, as {shape:?}",
            declared.len(),
            shape.len()
        )));
    }
    if let Some(axis) = (0..shape.len()).find(|&axis| declared[axis] != -1 && declared[axis] != shape[axis]) {
        let refusal = Refusal::new(format!("input {number} is defined with the shape {declared:?}, but got {shape:?}"));
        return Err(refusal.help(format!("define axis {axis} as -1 to let it have any size")));
    }
    checked_shape(&shape)
}
