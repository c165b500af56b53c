//! Writes a definition and evaluates it at the same time.
//!
//! Inputs are small whole numbers, so most results are exact whatever the order of their sums. Each tensor carries a
//! bound on its rounding error, which is zero until an operation such as a variance makes one.

use std::fmt::Write;

use warpsmith_host::DType;

use crate::array::Array;
use crate::harness::{Outcome, Setup, type_name};

/// A few roundings of a float.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct T(usize);

pub struct Script {
    pub random: fastrand::Rng,
    text: String,
    tensors: Vec<(Array, f64)>,
    pub inputs: Vec<T>,
    outputs: Vec<T>,
}

impl Script {
    pub fn new(seed: u64) -> Self {
        let text = "def nvfuser_fusion(fd : FusionDefinition) -> None :\n".to_owned();
        Self {
            random: fastrand::Rng::with_seed(seed),
            text,
            tensors: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        }
    }

    pub fn array(&self, x: T) -> &Array {
        &self.tensors[x.0].0
    }

    pub fn shape(&self, x: T) -> Vec<usize> {
        self.array(x).shape.clone()
    }

    pub fn slack(&self, x: T) -> f64 {
        self.tensors[x.0].1
    }

    fn define(&mut self, call: String, value: Array, slack: f64) -> T {
        let x = T(self.tensors.len());
        writeln!(self.text, "    {x} = {call}").unwrap();
        self.tensors.push((value, slack));
        x
    }

    /// For a result that is rounded if an operand is, or if it is too large to be whole.
    fn compute(&mut self, call: String, value: Array, slack: f64) -> T {
        let is_rounded = slack > 0.0 || (value.dtype == DType::F32 && value.largest() >= 1e7);
        let own = if is_rounded { ROUNDING * value.largest() } else { 0.0 };
        self.define(format!("fd.ops.{call}"), value, slack + own)
    }

    fn moved(&mut self, call: String, value: Array, from: T) -> T {
        self.define(format!("fd.ops.{call}"), value, self.slack(from))
    }

    pub fn input(&mut self, dtype: DType, shape: &[usize]) -> T {
        self.laid_out(dtype, shape, &Vec::from_iter((0..shape.len()).rev()))
    }

    pub fn laid_out(&mut self, dtype: DType, shape: &[usize], stride_order: &[usize]) -> T {
        let range = if dtype == DType::Bool { 0..2 } else { -4..5 };
        let value = Array::from_fn(dtype, shape, |_| self.random.i32(range.clone()).into());
        let declared = Vec::from_iter(shape.iter().map(|&extent| if extent == 1 { 1 } else { -1 }));
        let call =
            format!("fd.define_tensor(shape={declared:?}, dtype={}, stride_order={stride_order:?})", type_name(dtype));
        let x = self.define(call, value, 0.0);
        self.inputs.push(x);
        x
    }

    pub fn output(&mut self, x: T, arguments: &str) {
        writeln!(self.text, "    fd.add_output({x}{arguments})").unwrap();
        self.outputs.push(x);
    }

    /// Only an exact tensor may be rounded further.
    pub fn cast(&mut self, x: T, dtype: DType) -> T {
        let value = Array::new(dtype, &self.shape(x), self.array(x).values.iter().copied());
        self.moved(format!("cast({x}, dtype={})", type_name(dtype)), value, x)
    }

    /// A new input, as floats.
    pub fn floats(&mut self, dtype: DType, shape: &[usize]) -> T {
        let x = self.input(dtype, shape);
        self.cast(x, DType::F32)
    }

    pub fn unary(&mut self, name: &str, x: T) -> T {
        let (function, steepness): (fn(f64) -> f64, f64) = match name {
            "neg" => (|x| -x, 0.0),
            "abs" => (f64::abs, 0.0),
            "relu" => (|x| x.max(0.0), 0.0),
            "tanh" => (f64::tanh, 1.0),
            _ => panic!("the evaluator has no `{name}`"),
        };
        let value = Array::new(self.array(x).dtype, &self.shape(x), self.array(x).values.iter().map(|&x| function(x)));
        self.compute(format!("{name}({x})"), value, self.slack(x) + steepness * ROUNDING)
    }

    /// The operands have one type, and `a` has the shape of the result.
    pub fn binary(&mut self, name: &str, a: T, b: T) -> T {
        let (left, right, mut slack) = (self.array(a), self.array(b), self.slack(a) + self.slack(b));
        let function: fn(f64, f64) -> f64 = match name {
            "add" => |a, b| a + b,
            "sub" => |a, b| a - b,
            "mul" => |a, b| a * b,
            "maximum" => f64::max,
            "lt" => |a, b| f64::from(a < b),
            _ => panic!("the evaluator has no `{name}`"),
        };
        if name == "mul" {
            slack = self.slack(a) * (right.largest() + self.slack(b)) + self.slack(b) * left.largest();
        }
        let dtype = if name == "lt" { DType::Bool } else { left.dtype };
        let value = Array::from_fn(dtype, &left.shape, |position| function(left.at(position), right.at(position)));
        self.compute(format!("{name}({a}, {b})"), value, slack)
    }

    /// Brings exact values back to small ones.
    pub fn wrap(&mut self, x: T) -> T {
        let value = Array::new(self.array(x).dtype, &self.shape(x), self.array(x).values.iter().map(|x| x % 7.0));
        self.moved(format!("fmod({x}, 7)"), value, x)
    }

    pub fn choose(&mut self, condition: T, a: T, b: T) -> T {
        let chosen =
            |position: &[usize]| self.array(if self.array(condition).at(position) == 1.0 { a } else { b }).at(position);
        let value = Array::from_fn(self.array(a).dtype, &self.shape(a), chosen);
        self.compute(format!("where({condition}, {a}, {b})"), value, self.slack(a).max(self.slack(b)))
    }

    pub fn reduce(&mut self, name: &str, x: T, axes: &[usize]) -> T {
        let (array, slack) = (self.array(x), self.slack(x));
        let (count, largest) = (axes.iter().map(|&axis| array.shape[axis]).product::<usize>() as f64, array.largest());
        let mean = |row: &[f64]| row.iter().sum::<f64>() / count;
        let reduced = |combine: &dyn Fn(&[f64]) -> f64| array.reduced(array.dtype, axes, combine);
        let rounded = slack + ROUNDING * largest;
        let (call, value, slack) = match name {
            "sum" if slack == 0.0 && largest * count < 1e7 => ("sum(%)", reduced(&|row| row.iter().sum()), 0.0),
            "sum" => ("sum(%)", reduced(&|row| row.iter().sum()), rounded * count),
            "max" => ("max(%)", reduced(&|row| row.iter().copied().fold(f64::MIN, f64::max)), slack),
            "min" => ("min(%)", reduced(&|row| row.iter().copied().fold(f64::MAX, f64::min)), slack),
            "mean" => ("var_mean(%)[1]", reduced(&mean), rounded),
            "var" => {
                let variance = |row: &[f64]| {
                    let center = mean(row);
                    row.iter().map(|x| (x - center).powi(2)).sum::<f64>() / count
                };
                ("var(%, correction=0)", reduced(&variance), 4.0 * rounded * (largest + slack))
            }
            _ => panic!("the evaluator has no `{name}`"),
        };
        self.define(format!("fd.ops.{}", call.replace('%', &format!("{x}, dims={axes:?}"))), value, slack)
    }

    /// A reduction, stretched back to the shape of `x`.
    pub fn reduce_and_stretch(&mut self, name: &str, x: T, axes: &[usize]) -> T {
        let (reduced, shape) = (self.reduce(name, x, axes), self.shape(x));
        self.broadcast(reduced, &shape, &Vec::from_iter((0..shape.len()).filter(|axis| !axes.contains(axis))))
    }

    pub fn broadcast(&mut self, x: T, shape: &[usize], dims: &[usize]) -> T {
        let element = |position: &[usize]| self.array(x).at(&Vec::from_iter(dims.iter().map(|&axis| position[axis])));
        let value = Array::from_fn(self.array(x).dtype, shape, element);
        self.moved(format!("broadcast_in_dim({x}, shape={shape:?}, broadcast_dims={dims:?})"), value, x)
    }

    pub fn permute(&mut self, x: T, order: &[usize]) -> T {
        self.moved(format!("permute({x}, dims={order:?})"), self.array(x).permuted(order), x)
    }

    pub fn reshape(&mut self, x: T, shape: &[usize]) -> T {
        self.moved(
            format!("reshape({x}, new_shape={shape:?})"),
            Array { shape: shape.to_vec(), ..self.array(x).clone() },
            x,
        )
    }

    pub fn slice(&mut self, x: T, axis: usize, range: std::ops::Range<usize>) -> T {
        let (mut start, mut end) = (vec![0; self.shape(x).len()], self.shape(x));
        (start[axis], end[axis]) = (range.start as i64, range.end);
        let call = format!("slice({x}, start_indices={start:?}, end_indices={end:?})");
        end[axis] = range.len();
        self.moved(call, self.array(x).window(&start, &end, 0.0), x)
    }

    pub fn pad(&mut self, x: T, axis: usize, widths: [i64; 2], filler: f64) -> T {
        let (mut shape, mut start) = (self.shape(x), vec![0; self.shape(x).len()]);
        (shape[axis], start[axis]) = ((shape[axis] as i64 + widths[0] + widths[1]) as usize, -widths[0]);
        let all = [vec![0; 2 * (shape.len() - 1 - axis)], widths.to_vec()].concat();
        self.moved(format!("pad({x}, {all:?}, {filler:?})"), self.array(x).window(&start, &shape, filler), x)
    }

    pub fn cat(&mut self, a: T, b: T, axis: usize) -> T {
        let (mut shape, first) = (self.shape(a), self.shape(a)[axis]);
        shape[axis] += self.shape(b)[axis];
        let value = Array::from_fn(self.array(a).dtype, &shape, |position| {
            let mut within = position.to_vec();
            within[axis] = position[axis].checked_sub(first).unwrap_or(position[axis]);
            self.array(if position[axis] < first { a } else { b }).at(&within)
        });
        self.define(format!("fd.ops.cat([{a}, {b}], dim={axis})"), value, self.slack(a).max(self.slack(b)))
    }

    /// `gather`, or `index_select` if the index has one axis and `x` more.
    pub fn gather(&mut self, x: T, index: T, axis: usize) -> T {
        let (mut shape, extent) = (self.shape(x), self.shape(x)[axis] as f64);
        let is_list = self.shape(index).len() < shape.len();
        shape[axis] = self.shape(index)[if is_list { 0 } else { axis }];
        let value = Array::from_fn(self.array(x).dtype, &shape, |position| {
            let (wanted, mut from) =
                (self.array(index).at(if is_list { &position[axis..=axis] } else { position }), position.to_vec());
            from[axis] = wanted.rem_euclid(extent) as usize;
            if (-extent..extent).contains(&wanted) { self.array(x).at(&from) } else { 0.0 }
        });
        self.moved(format!("{}({x}, {index}, dim={axis})", if is_list { "index_select" } else { "gather" }), value, x)
    }

    /// `x @ weight.T + bias` of exact tensors.
    pub fn linear(&mut self, x: T, weight: T, bias: Option<T>) -> T {
        let (left, right, mut shape) = (self.array(x), self.array(weight), self.shape(x));
        let last = shape.len() - 1;
        shape[last] = right.shape[0];
        let value = Array::from_fn(left.dtype, &shape, |position| {
            let term = |k| left.at(&[&position[..last], &[k]].concat()) * right.at(&[position[last], k]);
            (0..left.shape[last]).map(term).sum::<f64>() + bias.map_or(0.0, |bias| self.array(bias).at(position))
        });
        self.moved(format!("linear({x}, {weight}{})", bias.map_or(String::new(), |bias| format!(", {bias}"))), value, x)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn arguments(&self) -> Vec<Array> {
        self.inputs.iter().map(|&x| self.array(x).clone()).collect()
    }

    /// Runs the definition, and compares every output.
    pub fn check(&self, setup: Setup) -> Outcome {
        self.compare(setup.run(&self.text, &self.arguments()), &format!("{setup:?}"))
    }

    pub fn compare(&self, outcome: Outcome, context: &str) -> Outcome {
        assert_eq!(outcome.outputs.len(), self.outputs.len());
        for (found, &x) in outcome.outputs.iter().zip(&self.outputs) {
            if let Some(difference) = found.difference(self.array(x), self.slack(x), 0.0) {
                let shapes = Vec::from_iter(self.inputs.iter().map(|&x| self.shape(x)));
                panic!("{x}: {difference}\n{context}\n{shapes:?}\n{}{}", self.text, outcome.compiled.explanation);
            }
        }
        outcome
    }
}

impl std::fmt::Display for T {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "T{}", self.0)
    }
}
