//! Python expressions in tasklets, conditions and assignments. DaCe translates them to C++ token by token, so they are
//! typed as there: `0.5` is a double, and a quotient of integers is truncated.

use std::f64::consts;

use smallvec::smallvec;
use warpsmith_host::{DType, Number};
use warpsmith_ir::{Diagnostic, Result, SpecialRegister};
use warpsmith_kernels::{BinaryOp, Comparison, MathFunction};
use warpsmith_pysyntax::{self as syntax, Binary, ExprKind};

use super::Lowering;
use super::functions::without_module;
use super::window::Window;
use crate::graph::Code;
use crate::tree::{Expr, Exprs, Op, Unary};

/// What `/` does to two integers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Division {
    Truncating,
    Exact,
}

pub fn unsupported(what: impl std::fmt::Display) -> Box<Diagnostic> {
    Diagnostic::error(format!("{what} is not supported")).help("docs/dace.md lists what warpsmith supports")
}

impl<'g> Lowering<'g> {
    pub(super) fn evaluate(&mut self, code: Code<'g>) -> Result<Expr> {
        let parsed = self.parse(code)?;
        self.value(&parsed).map_err(|error| error.at(code.span))
    }

    pub(super) fn value(&mut self, expr: &syntax::Expr) -> Result<Expr> {
        self.value_with(expr, Division::Truncating)
    }

    pub(super) fn value_with(&mut self, expr: &syntax::Expr, division: Division) -> Result<Expr> {
        Ok(match &expr.kind {
            ExprKind::Name(name) => self.name(name.trim_start_matches('$'))?,
            ExprKind::Int(value) => self.integer(*value)?,
            ExprKind::Float(value) => self.real(*value),
            ExprKind::Imaginary(value) => self.tree.constant(DType::C128, Number::Complex(0.0, *value)),
            ExprKind::Bool(value) => self.tree.boolean(*value),
            ExprKind::Suffixed(number, suffix) => {
                let value = self.value(number)?;
                self.tree.cast(value, suffix_type(suffix).ok_or_else(|| unsupported(format!("the suffix `{suffix}`")))?)
            }
            ExprKind::Unary(syntax::Unary::Negate, inner) if let ExprKind::Int(value) = inner.kind => {
                self.integer(-value)?
            }
            ExprKind::Unary(operator, inner) => {
                let value = self.value_with(inner, division)?;
                match operator {
                    syntax::Unary::Plus => value,
                    syntax::Unary::Negate => self.tree.unary(Unary::Negate, value),
                    syntax::Unary::Not => self.tree.not(value),
                    syntax::Unary::Invert => {
                        self.integral("~", &[value]).map(|()| self.tree.unary(Unary::Invert, value))?
                    }
                }
            }
            ExprKind::Binary(operator, left, right) => self.operator_with(*operator, left, right, division)?,
            ExprKind::Conditional { condition, then, otherwise } => {
                let condition = self.value_with(condition, division)?;
                let (then, otherwise) = (self.value_with(then, division)?, self.value_with(otherwise, division)?);
                self.tree.select(condition, then, otherwise)
            }
            ExprKind::Attribute(owner, name) => self.attribute(expr, owner, name)?,
            ExprKind::Subscript(owner, indices) => {
                let (window, indices) = self.subscript(owner, indices)?;
                window.read(&mut self.tree, &indices)
            }
            ExprKind::Call { callee, arguments, keywords } => self.call(callee, arguments, keywords, division)?,
            ExprKind::None => return Err(unsupported("`None`")),
            ExprKind::String(_) => return Err(unsupported("a string")),
            ExprKind::List(_) | ExprKind::Tuple(_) | ExprKind::Dict(_) => return Err(unsupported("a collection")),
            ExprKind::Slice(_) => return Err(unsupported("a slice in code")),
            ExprKind::Lambda { .. } => return Err(unsupported("a lambda in code")),
        })
    }

    pub(super) fn real(&mut self, value: f64) -> Expr {
        self.tree.constant(DType::F64, Number::Float(value))
    }

    pub(super) fn integer(&mut self, value: i128) -> Result<Expr> {
        let dtype = match value {
            _ if i32::try_from(value).is_ok() => DType::I32,
            _ if i64::try_from(value).is_ok() => DType::I64,
            _ if u64::try_from(value).is_ok() => DType::U64,
            _ => return Err(Diagnostic::error(format!("the integer {value} has more than 64 bits"))),
        };
        Ok(self.tree.constant(dtype, Number::Int(value as i64)))
    }

    fn name(&mut self, name: &str) -> Result<Expr> {
        if let Some(local) = self.locals.get(name) {
            return Ok(local.value(&mut self.tree));
        }
        let outer = || self.scope.outer_values.get(name).filter(|_| self.is_in_layout);
        if let Some(&value) = self.scope.values.get(name).or_else(outer) {
            return Ok(value);
        }
        if let Some(window) = self.named_window(name)? {
            return Ok(window.read(&mut self.tree, &[]));
        }
        self.named_constant(name).ok_or_else(|| {
            Diagnostic::error(format!("`{name}` is not defined")).help(
                "declare a symbol with `sdfg.add_symbol`, and give a nested SDFG's a value in its `symbol_mapping`",
            )
        })
    }

    fn named_window(&mut self, name: &str) -> Result<Option<Window>> {
        match self.scope.container_numbers.get(name) {
            // A shape cannot be made of the container's own elements.
            Some(&number) if self.scope.windows[number].is_none() && self.is_in_layout => Ok(None),
            Some(&number) => self.container(number).map(Some),
            None => Ok(self.scope.constants.get(name).cloned()),
        }
    }

    fn named_constant(&mut self, name: &str) -> Option<Expr> {
        Some(match name {
            "true" | "false" => self.tree.boolean(name == "true"),
            "pi" | "M_PI" => self.real(consts::PI),
            "e" | "E" | "M_E" => self.real(consts::E),
            "tau" => self.real(consts::TAU),
            "inf" | "oo" | "Infinity" | "INFINITY" => self.real(f64::INFINITY),
            "nan" | "NaN" | "NAN" => self.real(f64::NAN),
            _ => return None,
        })
    }

    fn attribute(&mut self, whole: &syntax::Expr, owner: &syntax::Expr, name: &str) -> Result<Expr> {
        let path = whole.path().unwrap_or_else(|| vec![name]);
        let register = match (path[0], ["x", "y", "z"].iter().position(|&axis| axis == name)) {
            ("threadIdx", Some(axis)) => Some(SpecialRegister::ThreadIndex(axis as u8)),
            ("blockIdx", Some(axis)) => Some(SpecialRegister::BlockIndex(axis as u8)),
            ("blockDim", Some(axis)) => Some(SpecialRegister::BlockSize(axis as u8)),
            ("gridDim", Some(axis)) => Some(SpecialRegister::GridSize(axis as u8)),
            _ => None,
        };
        if let Some(register) = register {
            return Ok(self.tree.make(Op::Special(register), DType::I32, Exprs::new()));
        }
        if let "real" | "imag" = name {
            let value = self.value(owner)?;
            return Ok(self.tree.unary(if name == "real" { Unary::Real } else { Unary::Imaginary }, value));
        }
        let constant = without_module(&path).filter(|_| path.len() > 1).and_then(|name| self.named_constant(name));
        constant.ok_or_else(|| unsupported(format!("the attribute `{}`", path.join("."))))
    }

    /// The window that a subscript names, and an index for each of its axes.
    pub(super) fn subscript(&mut self, owner: &syntax::Expr, indices: &[syntax::Expr]) -> Result<(Window, Exprs)> {
        let name =
            owner.name().ok_or_else(|| unsupported("a subscript of anything but a name"))?.trim_start_matches('$');
        let window = match self.locals.get(name) {
            Some(local) => local.window().cloned(),
            None => self.named_window(name)?,
        };
        let window = window.ok_or_else(|| Diagnostic::error(format!("`{name}` is no array")))?;
        let indices = indices.iter().map(|index| self.value(index)).collect::<Result<Exprs>>()?;
        let (squeezed, one) = (window.squeezed(&self.tree), self.tree.int(1));
        match indices.len() {
            count if count == window.rank() => Ok((window, indices)),
            count if count == squeezed.rank() => Ok((squeezed, indices)),
            // The connector is a pointer.
            1 => Ok((window.reshaped(&mut self.tree, &[one], &[one]), indices)),
            count => Err(Diagnostic::error(format!("`{name}` has {} axes, and gets {count} indices", squeezed.rank()))),
        }
    }

    pub(super) fn operator(&mut self, operator: Binary, left: &syntax::Expr, right: &syntax::Expr) -> Result<Expr> {
        self.operator_with(operator, left, right, Division::Truncating)
    }

    fn operator_with(
        &mut self,
        operator: Binary,
        left: &syntax::Expr,
        right: &syntax::Expr,
        division: Division,
    ) -> Result<Expr> {
        let (mut a, b) = (self.value_with(left, division)?, self.value_with(right, division)?);
        let op = match operator {
            Binary::And | Binary::Or => return Ok(self.logical(operator == Binary::And, a, b)),
            Binary::Equal => return self.comparison(Comparison::Eq, a, b),
            Binary::NotEqual => return self.comparison(Comparison::Ne, a, b),
            Binary::Less => return self.comparison(Comparison::Lt, a, b),
            Binary::LessEqual => return self.comparison(Comparison::Le, a, b),
            Binary::Greater => return self.comparison(Comparison::Gt, a, b),
            Binary::GreaterEqual => return self.comparison(Comparison::Ge, a, b),
            Binary::Power => return Ok(self.power(a, b)),
            Binary::Add => BinaryOp::Add,
            Binary::Subtract => BinaryOp::Sub,
            Binary::Multiply => BinaryOp::Mul,
            Binary::Divide => {
                let is_whole = self.integral("/", &[a, b]).is_ok();
                a = if is_whole && division == Division::Exact { self.tree.cast(a, DType::F64) } else { a };
                BinaryOp::Div
            }
            // DaCe 1 truncates here, against Python and DaCe 2.
            Binary::FloorDivide => BinaryOp::FloorDiv,
            // DaCe 1 saves Python's `a % b` as `(a + b) % b`, which in C is right only from `-b` up.
            Binary::Remainder if division == Division::Exact || self.is_sum_with(left, a, b) => BinaryOp::FloorMod,
            Binary::Remainder => BinaryOp::Rem,
            Binary::BitOr => BinaryOp::Or,
            Binary::BitXor => BinaryOp::Xor,
            Binary::BitAnd => BinaryOp::And,
            Binary::ShiftLeft => BinaryOp::Shl,
            Binary::ShiftRight => BinaryOp::Shr,
        };
        self.checked_binary(op, a, b)
    }

    /// Whether `sum` is written as something plus `addend`.
    fn is_sum_with(&mut self, written: &syntax::Expr, sum: Expr, addend: Expr) -> bool {
        let addend = self.tree.cast(addend, self.tree.dtype(sum));
        matches!(written.kind, ExprKind::Binary(Binary::Add, ..)) && self.tree.operands(sum).last() == Some(&addend)
    }

    pub(super) fn logical(&mut self, is_and: bool, a: Expr, b: Expr) -> Expr {
        let (b, decided) = (self.tree.cast(b, DType::Bool), self.tree.boolean(!is_and));
        if is_and { self.tree.select(a, b, decided) } else { self.tree.select(a, decided, b) }
    }

    pub(super) fn checked_binary(&mut self, op: BinaryOp, a: Expr, b: Expr) -> Result<Expr> {
        use BinaryOp::*;
        match op {
            And | Or | Xor | Shl | Shr => self.integral("a bitwise operation", &[a, b])?,
            Rem | FloorDiv | FloorMod | Min | Max | Minimum | Maximum => self.ordered(&[a, b])?,
            Add | Sub | Mul | Div | Pow => {}
        }
        Ok(self.tree.binary(op, a, b))
    }

    pub(super) fn comparison(&mut self, comparison: Comparison, a: Expr, b: Expr) -> Result<Expr> {
        if !matches!(comparison, Comparison::Eq | Comparison::Ne) {
            self.ordered(&[a, b])?;
        }
        Ok(self.tree.compare(comparison, a, b))
    }

    pub(super) fn integral(&self, what: &str, values: &[Expr]) -> Result<()> {
        match values.iter().map(|&value| self.tree.dtype(value)).find(|dtype| dtype.part().is_float()) {
            Some(dtype) => Err(Diagnostic::error(format!("{what} takes integers, and gets {dtype}"))),
            None => Ok(()),
        }
    }

    fn ordered(&self, values: &[Expr]) -> Result<()> {
        let is_complex = values.iter().any(|&value| self.tree.dtype(value).is_complex());
        if is_complex { Err(Diagnostic::error("complex numbers have no order and no remainder")) } else { Ok(()) }
    }

    /// A whole or half exponent leaves the base its type, as in DaCe.
    pub(super) fn power(&mut self, mut base: Expr, mut exponent: Expr) -> Expr {
        let (dtype, constant) = (self.tree.dtype(base), self.tree.as_number(exponent).map(Number::parts));
        let is_inexact = dtype.part().is_float();
        match constant {
            Some((power, 0.0)) if power.abs() == 0.5 => {
                let dtype = if is_inexact { dtype } else { DType::F64 };
                let (one, operands) =
                    (self.tree.constant(dtype, Number::Int(1)), smallvec![self.tree.cast(base, dtype)]);
                let root = self.tree.make(Op::Math(MathFunction::Sqrt), dtype, operands);
                return if power < 0.0 { self.tree.binary(BinaryOp::Div, one, root) } else { root };
            }
            Some((power, 0.0)) if is_inexact && power.fract() == 0.0 => exponent = self.tree.cast(exponent, dtype),
            Some((..0.0, _)) if !is_inexact => base = self.tree.cast(base, DType::F64),
            _ => {}
        }
        self.tree.binary(BinaryOp::Pow, base, exponent)
    }
}

/// The type of `i64`, `f32` and the like.
fn suffix_type(suffix: &str) -> Option<DType> {
    let kinds = [("i", "int"), ("u", "uint"), ("f", "float"), ("bf", "bfloat"), ("c", "complex")];
    kinds.iter().find_map(|(short, long)| DType::named(&[long, suffix.strip_prefix(short)?].concat()))
}
