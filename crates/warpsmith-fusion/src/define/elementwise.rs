//! The operations on single elements, as one table: a name, a rule for the types, and a formula.

use std::f64::consts::FRAC_1_SQRT_2;

use smallvec::SmallVec;
use warpsmith_host::{Class, DType};
use warpsmith_kernels::BinaryOp::{self, *};
use warpsmith_kernels::Comparison::{self, *};
use warpsmith_kernels::MathFunction;

use super::types::{Kind, widened};
use super::{DataType, Definition, Refusal, Result, Tensor, checked_shape};
use crate::graph::{Axes, Node, Operator, Shape};

#[derive(Clone, Copy)]
pub struct Elementwise {
    /// The keywords of its operands. An empty one is passed by position alone.
    pub parameters: &'static [&'static str],
    typing: Typing,
    formula: Formula,
}

/// The type that operands are converted to, starting from their promoted one.
#[derive(Clone, Copy, PartialEq)]
enum Typing {
    /// 16-bit floats become `Float`, and so does the result.
    Arithmetic,
    /// Likewise, and integers too.
    Floating,
    /// A 16-bit float is computed in `Float`, and the result is converted back.
    Kept,
    /// Likewise, but an integer is its own result.
    Rounding,
    /// Floats are refused.
    Bitwise,
    Logical,
}

#[derive(Clone, Copy)]
enum Formula {
    Binary(BinaryOp),
    Compare(Comparison),
    Math(MathFunction),
    /// Has the type of its operands.
    Operator(Operator),
    Composite(fn(&mut Definition, &[Node]) -> Node),
}

impl Elementwise {
    pub fn named(name: &str) -> Option<Self> {
        use Formula::{Binary, Compare, Composite, Math};
        use Typing::*;
        const ONE: &[&str] = &["arg"];
        const TWO: &[&str] = &["arg1", "arg2"];
        const SCALED: &[&str] = &["arg1", "arg2", "alpha"];
        let (parameters, typing, formula): (&[&str], _, _) = match name {
            "add" => (TWO, Arithmetic, Binary(Add)),
            "sub" => (TWO, Arithmetic, Binary(Sub)),
            "mul" => (TWO, Arithmetic, Binary(Mul)),
            "div" => (TWO, Arithmetic, Binary(Div)),
            "truediv" => (TWO, Floating, Binary(Div)),
            "floordiv" => (TWO, Arithmetic, Binary(FloorDiv)),
            "ceilDiv" => (TWO, Bitwise, Composite(divide_upwards)),
            "fmod" | "mod" => (TWO, Arithmetic, Binary(Rem)),
            "remainder" => (TWO, Arithmetic, Binary(FloorMod)),
            "pow" => (TWO, Arithmetic, Binary(Pow)),
            "maximum" => (TWO, Arithmetic, Binary(Maximum)),
            "minimum" => (TWO, Arithmetic, Binary(Minimum)),
            "fmax" => (TWO, Arithmetic, Binary(Max)),
            "fmin" => (TWO, Arithmetic, Binary(Min)),
            "gcd" => (TWO, Bitwise, Formula::Operator(Operator::Gcd)),
            "bitwise_and" => (TWO, Bitwise, Binary(And)),
            "bitwise_or" => (TWO, Bitwise, Binary(Or)),
            "bitwise_xor" => (TWO, Bitwise, Binary(Xor)),
            "bitwise_left_shift" => (TWO, Bitwise, Binary(Shl)),
            "bitwise_right_shift" => (TWO, Bitwise, Binary(Shr)),
            "logical_right_shift" => (TWO, Bitwise, Composite(shift_in_zeros)),
            "bitwise_not" => (ONE, Bitwise, Formula::Operator(Operator::Invert)),
            "logical_and" => (TWO, Logical, Binary(And)),
            "logical_or" => (TWO, Logical, Binary(Or)),
            "logical_xor" => (TWO, Logical, Binary(Xor)),
            "logical_not" => (ONE, Logical, Formula::Operator(Operator::Invert)),
            "eq" => (TWO, Arithmetic, Compare(Eq)),
            "ne" => (TWO, Arithmetic, Compare(Ne)),
            "lt" => (TWO, Arithmetic, Compare(Lt)),
            "le" => (TWO, Arithmetic, Compare(Le)),
            "gt" => (TWO, Arithmetic, Compare(Gt)),
            "ge" => (TWO, Arithmetic, Compare(Ge)),
            "neg" => (ONE, Arithmetic, Formula::Operator(Operator::Negate)),
            "sign" => (ONE, Kept, Formula::Operator(Operator::Sign)),
            "abs" => (ONE, Kept, Composite(|d, x| d.apply(Operator::Abs, x, d.dtype(x[0]).part()))),
            "real" => (ONE, Kept, Composite(|d, x| d.convert(x[0], d.dtype(x[0]).part()))),
            "imag" => (ONE, Kept, Composite(|d, x| d.apply(Operator::Imaginary, x, d.dtype(x[0]).part()))),
            "complex" => (TWO, Floating, Composite(complex)),
            "relu" => (ONE, Kept, Composite(|d, x| d.binary(Maximum, x[0], 0))),
            "ceil" => (ONE, Rounding, Math(MathFunction::Ceil)),
            "floor" => (ONE, Rounding, Math(MathFunction::Floor)),
            "trunc" => (ONE, Rounding, Math(MathFunction::Trunc)),
            "round" => (ONE, Rounding, Math(MathFunction::Rint)),
            "frac" => (ONE, Kept, Composite(|d, x| d.binary(Rem, x[0], 1))),
            "reciprocal" => (ONE, Floating, Composite(|d, x| reciprocal(d, x[0]))),
            "sigmoid" => (ONE, Floating, Composite(|d, x| sigmoid(d, x[0]))),
            "silu" => (ONE, Floating, Composite(silu)),
            "gelu" => (ONE, Floating, Composite(gelu)),
            "isneginf" => (ONE, Floating, Composite(|d, x| d.compare(Eq, x[0], f64::NEG_INFINITY))),
            "isposinf" => (ONE, Floating, Composite(|d, x| d.compare(Eq, x[0], f64::INFINITY))),
            "isreal" => (ONE, Floating, Composite(is_real)),
            "add_alpha" => (SCALED, Arithmetic, Composite(|d, x| scaled(d, Add, x))),
            "sub_alpha" => (SCALED, Arithmetic, Composite(|d, x| scaled(d, Sub, x))),
            "addcmul" => (&["arg1", "arg2", "arg3", "arg4"], Arithmetic, Composite(add_product)),
            "lerp" => (&["arg1", "arg2", "arg3"], Floating, Composite(interpolate)),
            "threshold" => (&["arg1", "arg2", "arg3"], Kept, Composite(threshold)),
            _ => {
                let function = MathFunction::from_name(name)?;
                (&["arg1", "arg2", "arg3"][..function.arity()], Floating, Math(function))
            }
        };
        Some(Self { parameters, typing, formula })
    }
}

impl Definition {
    /// The operation of this name, which is in the table.
    pub fn operate(&mut self, name: &str, operands: &[Tensor]) -> Result<Tensor> {
        let Elementwise { typing, formula, .. } = Elementwise::named(name).expect("the caller looked it up");
        let promoted = self.promoted(operands);
        let is_whole = Kind::of(promoted) <= Kind::Integer;
        let working = match typing {
            Typing::Rounding if is_whole => return Ok(operands[0]),
            Typing::Bitwise if !is_whole => {
                return Err(Refusal::new(format!("`{name}` takes integers, not {}", DataType::Plain(promoted))));
            }
            Typing::Floating if is_whole && operands.iter().all(|x| x.is_scalar) => DType::F64,
            Typing::Floating if is_whole => DType::F32,
            Typing::Logical => DType::Bool,
            _ => widened(promoted),
        };
        let converted: SmallVec<[Node; 3]> = operands.iter().map(|&x| self.numeric(x, working)).collect();
        let (nodes, like) = self.broadcast_together(operands, &converted)?;
        let mut node = match formula {
            Formula::Binary(op) => self.binary(op, nodes[0], nodes[1]),
            Formula::Compare(comparison) => self.compare(comparison, nodes[0], nodes[1]),
            Formula::Math(function) => self.apply(Operator::Math(function), &nodes, function.result_type(working)),
            Formula::Operator(operator) => self.apply(operator, &nodes, working),
            Formula::Composite(build) => build(self, &nodes),
        };
        if matches!(typing, Typing::Kept | Typing::Rounding) && promoted != working {
            node = self.convert(node, promoted);
        }
        Ok(Tensor { node, ..like })
    }

    pub fn choose(&mut self, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Result<Tensor> {
        let condition_type = self.data_type(condition);
        if condition_type != DataType::Plain(DType::Bool) {
            let message = format!("the condition of `where` must be Bool, not {condition_type}");
            return Err(Refusal::new(message).help("compare it with something, or `cast` it"));
        }
        let dtype = self.promoted(&[if_true, if_false]);
        let converted = [condition.node, self.numeric(if_true, dtype), self.numeric(if_false, dtype)];
        let (nodes, like) = self.broadcast_together(&[condition, if_true, if_false], &converted)?;
        Ok(Tensor { node: self.select(nodes[0], nodes[1], nodes[2]), ..like })
    }

    /// The bounds take the type of `x`, and the upper one wins.
    pub fn clamp(&mut self, x: Tensor, least: Option<Tensor>, greatest: Option<Tensor>) -> Result<Tensor> {
        let mut result = x;
        for (name, bound) in [("maximum", least), ("minimum", greatest)] {
            if let Some(bound) = bound {
                result = self.operate(name, &[result, bound])?;
            }
        }
        Ok(self.cast(result, self.data_type(x)))
    }

    /// Stretches `nodes`, which stand for `operands`, to one shape. Also gives what a result of that shape is like.
    fn broadcast_together(&mut self, operands: &[Tensor], nodes: &[Node]) -> Result<(SmallVec<[Node; 3]>, Tensor)> {
        let shapes: SmallVec<[(Shape, Axes); 3]> = operands.iter().map(|&x| (self.shape(x), x.symbolic)).collect();
        let (shape, symbolic) = common_shape(&shapes)?;
        let full_size = operands.iter().zip(&shapes).filter(|(_, (own, _))| *own == shape);
        let order = full_size.filter_map(|(x, _)| x.order).next();
        let is_scalar = operands.iter().all(|x| x.is_scalar);
        let nodes: SmallVec<[Node; 3]> = nodes.iter().map(|&node| self.stretch(node, &shape)).collect();
        let like = Tensor { is_scalar, symbolic, order, ..Tensor::of(nodes[0]) };
        Ok((nodes, like))
    }
}

/// The shape that all stretch to, and its symbolic axes. Shapes are aligned at their last axes.
pub(super) fn common_shape(shapes: &[(Shape, Axes)]) -> Result<(Shape, Axes)> {
    let rank = shapes.iter().map(|(shape, _)| shape.len()).max().unwrap_or(0);
    let (mut common, mut symbolic) = (Shape::from_elem(1, rank), Vec::new());
    for axis in 0..rank {
        let fixed = shapes.iter().filter_map(|(shape, symbolic)| {
            let own = (axis + shape.len()).checked_sub(rank)?;
            (shape[own] != 1 || symbolic.has(own)).then_some((shape, shape[own], symbolic.has(own)))
        });
        let mut first = None;
        for (shape, extent, is_symbolic) in fixed {
            let (other_shape, other) = *first.get_or_insert((shape, extent));
            if extent != other {
                let refusal = Refusal::of_sizes(format!(
                    "the shapes {other_shape:?} and {shape:?} do not agree: axis {axis} has size {other} and {extent}"
                ));
                return Err(match extent.min(other) {
                    1 => refusal.help("an axis stretches only if it is defined with size 1, and not as -1"),
                    _ => refusal.help("operands need equal sizes, apart from axes that are defined with size 1"),
                });
            }
            common[axis] = extent;
            symbolic.extend(is_symbolic.then_some(axis));
        }
    }
    Ok((checked_shape(&common)?, symbolic.into_iter().collect()))
}

fn reciprocal(d: &mut Definition, x: Node) -> Node {
    let one = d.term(1, x);
    d.binary(Div, one, x)
}

fn sigmoid(d: &mut Definition, x: Node) -> Node {
    let negated = d.apply(Operator::Negate, &[x], d.dtype(x));
    let power = d.math(MathFunction::Exp, negated);
    let sum = d.binary(Add, power, 1);
    reciprocal(d, sum)
}

fn silu(d: &mut Definition, x: &[Node]) -> Node {
    let gate = sigmoid(d, x[0]);
    d.binary(Mul, x[0], gate)
}

fn gelu(d: &mut Definition, x: &[Node]) -> Node {
    let scaled = d.binary(Mul, x[0], FRAC_1_SQRT_2);
    let error = d.math(MathFunction::Erf, scaled);
    let (gate, half) = (d.binary(Add, error, 1), d.binary(Mul, x[0], 0.5));
    d.binary(Mul, half, gate)
}

fn complex(d: &mut Definition, x: &[Node]) -> Node {
    d.apply(Operator::Complex, x, if d.dtype(x[0]).part() == DType::F64 { DType::C128 } else { DType::C64 })
}

fn is_real(d: &mut Definition, x: &[Node]) -> Node {
    let imaginary = d.apply(Operator::Imaginary, x, d.dtype(x[0]).part());
    d.compare(Eq, imaginary, 0)
}

/// Rounds up to a multiple first, without a negation that unsigned numbers would not survive.
fn divide_upwards(d: &mut Definition, x: &[Node]) -> Node {
    let rest = d.binary(FloorMod, x[0], x[1]);
    let lack = d.binary(Sub, x[1], rest);
    let padding = d.binary(FloorMod, lack, x[1]);
    let multiple = d.binary(Add, x[0], padding);
    d.binary(FloorDiv, multiple, x[1])
}

fn shift_in_zeros(d: &mut Definition, x: &[Node]) -> Node {
    let dtype = d.dtype(x[0]);
    let [value, amount] =
        [x[0], x[1]].map(|x| d.convert(x, DType::of(Class::Unsigned, dtype.bytes()).unwrap_or(dtype)));
    let shifted = d.binary(Shr, value, amount);
    d.convert(shifted, dtype)
}

/// `a op b * alpha`
fn scaled(d: &mut Definition, op: BinaryOp, x: &[Node]) -> Node {
    let product = d.binary(Mul, x[1], x[2]);
    d.binary(op, x[0], product)
}

/// `a + b * c * scale`
fn add_product(d: &mut Definition, x: &[Node]) -> Node {
    let factor = d.binary(Mul, x[2], x[3]);
    scaled(d, Add, &[x[0], x[1], factor])
}

/// From the nearer end, so that weights of 0 and 1 give the ends exactly.
fn interpolate(d: &mut Definition, x: &[Node]) -> Node {
    let (distance, beyond) = (d.binary(Sub, x[1], x[0]), d.binary(Sub, x[2], 1));
    let (from_start, from_end) = (scaled(d, Add, &[x[0], distance, x[2]]), scaled(d, Add, &[x[1], distance, beyond]));
    let weight = d.apply(Operator::Abs, &x[2..], d.dtype(x[2]).part());
    let is_near_start = d.compare(Lt, weight, 0.5);
    d.select(is_near_start, from_start, from_end)
}

fn threshold(d: &mut Definition, x: &[Node]) -> Node {
    let is_below = d.compare(Le, x[0], x[1]);
    d.select(is_below, x[2], x[0])
}
