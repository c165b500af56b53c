//! Spells the host's expressions. As in the runtime, integers have 64 bits and may not overflow, and floats are doubles.

use warpsmith_host::{self as host, Binary, Class, DType, Number, Unary};
use warpsmith_ir::{Diagnostic, Result};

use super::Writer;
use crate::cuda::expr::{CType, Expr};

pub enum Value {
    /// Or a `bool`. It converts to `i64` without loss.
    Int(Expr),
    /// An `Int` of `support.cu`, on whose right any integer may stand.
    Checked(Expr),
    Float(Expr),
    /// A `double2`.
    Complex(Expr),
}

fn c_type(dtype: DType) -> CType {
    match dtype {
        DType::Bool => CType::Bool,
        DType::F32 => CType::Float,
        DType::F64 => CType::Double,
        _ if dtype.is_integer() => CType::int(dtype.class() == Class::Signed, 8 * dtype.bytes()),
        _ => CType::Other,
    }
}

fn float(value: f64) -> Expr {
    let text = match value {
        f64::INFINITY => "HUGE_VAL".into(),
        f64::NEG_INFINITY => "-HUGE_VAL".into(),
        _ if value.is_nan() => "(double)NAN".into(),
        _ => format!("{value:?}"),
    };
    Expr::signed_word(text, CType::Double)
}

impl Writer<'_> {
    pub(super) fn type_name(&mut self, dtype: DType) -> &'static str {
        let (name, header) = match dtype {
            DType::F16 => ("__half", Some("cuda_fp16.h")),
            DType::BF16 => ("__nv_bfloat16", Some("cuda_bf16.h")),
            DType::C64 => ("float2", None),
            DType::C128 => ("double2", None),
            _ => (c_type(dtype).name(), None),
        };
        self.headers.extend(header);
        name
    }

    fn call(&mut self, support: &'static str, args: impl AsRef<[Expr]>, ty: CType) -> Expr {
        Expr::call(self.support.get(support), args, ty)
    }

    /// The value of something that is kept as `dtype`.
    fn kept(&mut self, text: String, dtype: DType) -> Value {
        let expr = Expr::word(text, c_type(dtype));
        match dtype {
            DType::U32 | DType::U64 => Value::Int(expr.cast(CType::I64)),
            DType::F16 | DType::BF16 => Value::Float(expr.cast(CType::Float).cast(CType::Double)),
            DType::F32 | DType::F64 => Value::Float(expr.cast(CType::Double)),
            DType::C64 => Value::Complex(self.call("widened", [expr], CType::Other)),
            DType::C128 => Value::Complex(expr),
            _ => Value::Int(expr),
        }
    }

    /// The value as exactly the type that keeps `dtype`.
    pub(super) fn convert(&mut self, value: Value, dtype: DType) -> Expr {
        self.type_name(dtype);
        match (dtype, value) {
            (DType::Bool, value) => self.truth(value),
            (DType::F16, value) => Expr::call("__double2half", [real(value)], CType::Other),
            (DType::BF16, value) => Expr::call("__double2bfloat16", [real(value)], CType::Other),
            (DType::F32 | DType::F64, value) => real(value).cast(c_type(dtype)),
            (DType::C64, value) => {
                let wide = self.convert(value, DType::C128);
                self.call("narrowed", [wide], CType::Other)
            }
            (DType::C128, Value::Complex(expr)) => expr,
            (DType::C128, value) => Expr::call("make_double2", [real(value), float(0.0)], CType::Other),
            (_, Value::Checked(expr)) => expr.prefixed(&format!("({})", c_type(dtype)), c_type(dtype)),
            (_, value) => self.whole(value).cast(c_type(dtype)),
        }
    }

    /// For a place that converts to the type by itself.
    pub(super) fn assigned(&mut self, value: Value, dtype: DType) -> Expr {
        match value {
            Value::Int(expr) | Value::Checked(expr) if dtype.is_integer() && expr.as_number().is_some() => {
                expr.converted(c_type(dtype))
            }
            Value::Int(expr) | Value::Checked(expr) if dtype == DType::I64 => expr,
            value => self.convert(value, dtype),
        }
    }

    fn whole(&mut self, value: Value) -> Expr {
        match value {
            Value::Int(expr) | Value::Checked(expr) => expr,
            value => self.call("truncated", [real(value)], CType::I64),
        }
    }

    /// For a place that takes an `i64`.
    pub(super) fn integer(&mut self, expr: &host::Expr) -> Result<Expr> {
        let value = self.value(expr)?;
        Ok(plain(self.whole(value)))
    }

    pub(super) fn truth(&mut self, value: Value) -> Expr {
        match value {
            Value::Int(expr) if expr.ty == CType::Bool => expr,
            Value::Complex(expr) => self.call("is_nonzero", [expr], CType::Bool),
            Value::Int(expr) | Value::Checked(expr) | Value::Float(expr) => {
                plain(expr).test("!=", "==", Expr::word("0", CType::I32))
            }
        }
    }

    pub(super) fn value(&mut self, expr: &host::Expr) -> Result<Value> {
        Ok(match expr {
            host::Expr::Constant(number) => match *number {
                Number::Int(value) => Value::Int(Expr::constant(value as u64, CType::I64)),
                Number::Float(value) => Value::Float(float(value)),
                Number::Complex(re, im) => {
                    Value::Complex(Expr::call("make_double2", [float(re), float(im)], CType::Other))
                }
            },
            host::Expr::Variable(variable) => {
                self.is_read.insert(*variable);
                let name = self.variable(*variable);
                self.kept(name, self.program.variables[*variable].dtype)
            }
            host::Expr::Element(buffer, index) => {
                let (place, dtype) = (self.place(*buffer, index)?, self.program.buffers[*buffer].dtype);
                let text = format!("{}(stream, {})", self.support.get("fetch"), place.text);
                self.kept(text, dtype)
            }
            host::Expr::Unary(operator, operand) => {
                let operand = self.value(operand)?;
                self.unary(*operator, operand)?
            }
            host::Expr::Binary(operator, operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.binary(*operator, left, right)?
            }
            host::Expr::Select(operands) => {
                let (condition, a, b) =
                    (self.value(&operands[0])?, self.value(&operands[1])?, self.value(&operands[2])?);
                let (condition, arms) = (self.truth(condition), [a, b]);
                let number = |arm: &Value| if let Value::Int(expr) = arm { expr.as_number() } else { None };
                match &arms {
                    [Value::Int(then), otherwise] if then.ty == CType::Bool && number(otherwise) == Some(0) => {
                        return Ok(Value::Int(condition.binary("&&", then.clone(), CType::Bool)));
                    }
                    [then, Value::Int(otherwise)] if otherwise.ty == CType::Bool && number(then) == Some(1) => {
                        return Ok(Value::Int(condition.binary("||", otherwise.clone(), CType::Bool)));
                    }
                    _ => {}
                }
                let has = |test: fn(&Value) -> bool| arms.iter().any(test);
                let (dtype, make): (_, fn(Expr) -> Value) = match () {
                    () if has(|arm| matches!(arm, Value::Complex(_))) => (DType::C128, Value::Complex),
                    () if has(|arm| matches!(arm, Value::Float(_))) => (DType::F64, Value::Float),
                    () => (DType::I64, Value::Int),
                };
                let [a, b] = arms.map(|arm| self.convert(arm, dtype));
                make(condition.choose(a, plain(b), c_type(dtype)))
            }
        })
    }

    fn unary(&mut self, operator: Unary, operand: Value) -> Result<Value> {
        let function = match (operator, operand) {
            (Unary::Cast(dtype), operand) => {
                let converted = self.convert(operand, dtype);
                return Ok(self.kept(converted.operand_text(), dtype));
            }
            (Unary::Not, operand) => return Ok(Value::Int(self.truth(operand).not())),
            (Unary::Real, operand) => return Ok(Value::Float(real(operand))),
            (Unary::Imaginary, Value::Complex(expr)) => return Ok(Value::Float(expr.member("y", CType::Double))),
            (Unary::Imaginary, _) => return Ok(Value::Float(float(0.0))),
            (_, Value::Complex(_)) => return Err(undefined(operator)),
            (Unary::Negate, Value::Float(expr)) => return Ok(Value::Float(expr.prefixed("-", CType::Double))),
            (Unary::Negate, operand) => {
                return self.binary(Binary::Subtract, Value::Int(Expr::constant(0, CType::I64)), operand);
            }
            (Unary::Abs, Value::Int(expr) | Value::Checked(expr)) => {
                return Ok(Value::Int(self.call("magnitude", [plain(expr)], CType::I64)));
            }
            (Unary::Floor | Unary::Ceil, operand @ (Value::Int(_) | Value::Checked(_))) => return Ok(operand),
            (Unary::Abs, operand) => ("fabs", operand),
            (Unary::Floor, operand) => ("floor", operand),
            (Unary::Ceil, operand) => ("ceil", operand),
            (Unary::Sqrt, operand) => ("sqrt", operand),
            (Unary::Exp, operand) => ("exp", operand),
            (Unary::Log, operand) => ("log", operand),
        };
        Ok(Value::Float(Expr::call(function.0, [real(function.1)], CType::Double)))
    }

    fn binary(&mut self, operator: Binary, left: Value, right: Value) -> Result<Value> {
        use Binary::*;
        let is_checked = matches!(left, Value::Checked(_));
        let (a, b, is_float) = match (left, right) {
            (left, right) if matches!(operator, And | Or) => {
                let (a, b) = (self.truth(left), self.truth(right));
                return Ok(Value::Int(a.binary(if operator == And { "&&" } else { "||" }, b, CType::Bool)));
            }
            (Value::Complex(_), _) | (_, Value::Complex(_)) => return Err(undefined(operator)),
            (Value::Int(a) | Value::Checked(a), Value::Int(b) | Value::Checked(b)) => (plain(a), plain(b), false),
            (left, right) => (real(left), real(right), true),
        };
        let symbol = match operator {
            Equal => return Ok(Value::Int(a.test("==", "!=", b))),
            NotEqual => return Ok(Value::Int(a.test("!=", "==", b))),
            Less if !is_float => return Ok(Value::Int(a.test("<", ">=", b))),
            LessEqual if !is_float => return Ok(Value::Int(a.test("<=", ">", b))),
            Less | LessEqual => {
                return Ok(Value::Int(a.binary(if operator == Less { "<" } else { "<=" }, b, CType::Bool)));
            }
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "/",
            Remainder if !is_float => "%",
            _ if is_float => return self.float_function(operator, a, b).map(Value::Float),
            _ => return Ok(Value::Int(self.integer_function(operator, a, b))),
        };
        if is_float {
            return Ok(Value::Float(a.binary(symbol, b, CType::Double)));
        }
        let a = if is_checked { a } else { self.call("Int", [a], CType::I64) };
        Ok(Value::Checked(a.binary(symbol, b, CType::I64)))
    }

    fn float_function(&mut self, operator: Binary, a: Expr, b: Expr) -> Result<Expr> {
        let name = match operator {
            Binary::FloorDivide => return Ok(Expr::call("floor", [a.binary("/", b, CType::Double)], CType::Double)),
            Binary::FloorModulo => self.support.get("floor_fmod"),
            Binary::Remainder => "fmod",
            Binary::Power => "pow",
            Binary::Min => "fmin",
            Binary::Max => "fmax",
            _ => return Err(undefined(operator)),
        };
        Ok(Expr::call(name, [a, b], CType::Double))
    }

    fn integer_function(&mut self, operator: Binary, a: Expr, b: Expr) -> Expr {
        let name = match operator {
            Binary::BitAnd => return a.cast(CType::I64).binary("&", b, CType::I64),
            Binary::BitOr => return a.cast(CType::I64).binary("|", b, CType::I64),
            Binary::BitXor => return a.cast(CType::I64).binary("^", b, CType::I64),
            Binary::ShiftLeft => {
                return a
                    .cast(CType::U64)
                    .binary("<<", self.call("shift_amount", [b], CType::I32), CType::U64)
                    .cast(CType::I64);
            }
            Binary::ShiftRight => {
                return a.cast(CType::I64).binary(">>", self.call("shift_amount", [b], CType::I32), CType::I64);
            }
            Binary::FloorDivide => "floor_divide",
            Binary::FloorModulo => "floor_modulo",
            Binary::Power => "power",
            Binary::Min => "least",
            Binary::Max => "greatest",
            _ => unreachable!("{operator:?} has an operator"),
        };
        self.call(name, [a, b], CType::I64)
    }
}

/// A literal without its suffix.
fn plain(expr: Expr) -> Expr {
    if expr.as_number().is_some() { expr.converted(CType::I64) } else { expr }
}

fn real(value: Value) -> Expr {
    match value {
        Value::Complex(expr) => expr.member("x", CType::Double),
        Value::Int(expr) if let Some(bits) = expr.as_number() => float(bits as i64 as f64),
        Value::Int(expr) | Value::Checked(expr) | Value::Float(expr) => expr.cast(CType::Double),
    }
}

fn undefined(operator: impl std::fmt::Debug) -> Box<Diagnostic> {
    Diagnostic::internal(format!("the host program applies {operator:?} to operands that do not allow it"))
}
