//! The functions and casts that code can call: those of C's math library, of DaCe's runtime, and of SymPy.

use std::f64::consts::PI;

use warpsmith_host::{DType, Number};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::{BinaryOp, Comparison, MathFunction, common_type};
use warpsmith_pysyntax as syntax;

use super::Lowering;
use super::python::{Division, unsupported};
use crate::tree::{Expr, Exprs, Op, Stmt, Unary};

/// By its name in NumPy, DaCe or C. GT4Py writes C's, so `float` has 32 bits.
pub fn dtype_named(name: &str) -> Option<DType> {
    DType::named(name.strip_suffix("_t").unwrap_or(name)).or(match name {
        "bool_" => Some(DType::Bool),
        "int" => Some(DType::I32),
        "long" => Some(DType::I64),
        "half" => Some(DType::F16),
        "float" => Some(DType::F32),
        "double" => Some(DType::F64),
        _ => None,
    })
}

/// The last part of a name such as `dace.math.sin`, if the others are modules that we know.
pub fn without_module<'p>(path: &[&'p str]) -> Option<&'p str> {
    let (name, modules) = path.split_last()?;
    modules.iter().all(|it| ["dace", "math", "cmath", "numpy", "np", "std", "sympy"].contains(it)).then_some(name)
}

fn binary_function(name: &str) -> Option<BinaryOp> {
    Some(match name {
        "min" | "Min" | "minimum" => BinaryOp::Minimum,
        "max" | "Max" | "maximum" => BinaryOp::Maximum,
        "fmin" => BinaryOp::Min,
        "fmax" => BinaryOp::Max,
        "int_floor" => BinaryOp::Div,
        "py_floor" | "int_floor_ni" | "floor_divide" => BinaryOp::FloorDiv,
        "py_mod" | "PyMod" | "Mod" | "FtnModulo" | "ftn_modulo" | "mod" => BinaryOp::FloorMod,
        "cpp_mod" | "c_mod" | "CMod" | "FtnMod" | "ftn_mod" => BinaryOp::Rem,
        "bitwise_and" | "BitwiseAnd" => BinaryOp::And,
        "bitwise_or" | "BitwiseOr" => BinaryOp::Or,
        "bitwise_xor" | "BitwiseXor" => BinaryOp::Xor,
        "left_shift" | "LeftShift" => BinaryOp::Shl,
        "right_shift" | "RightShift" => BinaryOp::Shr,
        _ => return None,
    })
}

fn math_function(name: &str) -> Option<MathFunction> {
    match name {
        "ceiling" => Some(MathFunction::Ceil),
        "gamma" => Some(MathFunction::Tgamma),
        "ROUND" => Some(MathFunction::Round),
        // NumPy's `arcsin` is C's `asin`.
        _ => MathFunction::from_name(&name.replacen("arc", "a", 1)),
    }
}

impl Lowering<'_> {
    pub(super) fn call(
        &mut self,
        callee: &syntax::Expr,
        arguments: &[syntax::Expr],
        keywords: &[(String, syntax::Expr)],
        division: Division,
    ) -> Result<Expr> {
        if let Some(dtype) = self.declared_type_of(callee)? {
            let values = arguments.iter().map(|it| self.value(it)).collect::<Result<Exprs>>()?;
            return self
                .apply(dtype.name(), &values)?
                .ok_or_else(|| unsupported(format!("this way to make a {dtype}")));
        }
        let path = callee.path().ok_or_else(|| unsupported("a call of anything but a name"))?;
        let unknown = || unsupported(format!("the function `{}` of {} arguments", path.join("."), arguments.len()));
        let name = without_module(&path).ok_or_else(unknown)?;
        // These two only annotate their first argument.
        if let ("symbol" | "SymExpr", [first, ..]) = (name, arguments) {
            return self.value_with(first, division);
        }
        if let Some((keyword, _)) = keywords.first() {
            return Err(unsupported(format!("the keyword argument `{keyword}` of `{name}`")));
        }
        let division = if name == "ceiling" { Division::Exact } else { division };
        let values = arguments.iter().map(|it| self.value_with(it, division)).collect::<Result<Exprs>>()?;
        self.apply(name, &values)?.ok_or_else(unknown)
    }

    /// The type of `x`, if the expression is C++'s `decltype(x)`, which DaCe writes into Python code.
    fn declared_type_of(&mut self, expr: &syntax::Expr) -> Result<Option<DType>> {
        match &expr.kind {
            syntax::ExprKind::Call { callee, arguments, .. }
                if callee.name() == Some("decltype") && arguments.len() == 1 =>
            {
                self.value(&arguments[0]).map(|value| Some(self.tree.dtype(value)))
            }
            _ => Ok(None),
        }
    }

    fn apply(&mut self, name: &str, values: &[Expr]) -> Result<Option<Expr>> {
        if let (Some(op), [first, rest @ ..]) = (binary_function(name), values)
            && (rest.len() == 1 || matches!(op, BinaryOp::Minimum | BinaryOp::Maximum))
        {
            return self.reduce_balanced(op, *first, rest).map(Some);
        }
        let is_whole = self.integral(name, values).is_ok();
        Ok(Some(match (name, values) {
            (_, &[x]) if let Some(dtype) = dtype_named(name) => self.tree.cast(x, dtype),
            ("complex" | "complex64" | "complex128", &[real, imaginary]) => {
                let unit = self.tree.constant(dtype_named(name).unwrap_or(DType::C128), Number::Complex(0.0, 1.0));
                let imaginary = self.tree.binary(BinaryOp::Mul, imaginary, unit);
                self.tree.binary(BinaryOp::Add, real, imaginary)
            }
            ("abs" | "Abs" | "absolute", &[x]) => self.tree.unary(Unary::Abs, x),
            ("fabs", &[x]) if !is_whole => self.tree.unary(Unary::Abs, x),
            ("sign" | "sign_numpy_2" | "sgn", &[x]) => self.tree.unary(Unary::Sign, x),
            ("real" | "re", &[x]) => self.tree.unary(Unary::Real, x),
            ("imag" | "im", &[x]) => self.tree.unary(Unary::Imaginary, x),
            ("conj" | "conjugate", &[x]) => self.tree.unary(Unary::Conjugate, x),
            ("bitwise_invert" | "BitwiseNot", &[x]) if is_whole => self.tree.unary(Unary::Invert, x),
            ("Not", &[x]) => self.tree.not(x),
            ("AND" | "And" | "OR" | "Or", [first, rest @ ..]) if rest.len() < 16 => {
                rest.iter().fold(*first, |so_far, &next| self.logical(name.starts_with('A'), so_far, next))
            }
            ("Eq", &[a, b]) => self.comparison(Comparison::Eq, a, b)?,
            ("Ne", &[a, b]) => self.comparison(Comparison::Ne, a, b)?,
            ("IfExpr", &[condition, then, otherwise]) => self.tree.select(condition, then, otherwise),
            ("pow" | "ipow" | "power", &[base, exponent]) => self.power(base, exponent),
            ("np_float_pow", &[base, exponent]) => {
                let base = self.tree.cast(base, common_type(self.tree.dtype(base), DType::F64));
                self.power(base, exponent)
            }
            ("floor" | "ceil" | "ceiling" | "trunc" | "round" | "ifloor", &[x]) if is_whole => x,
            ("fmod", &[a, b]) if is_whole => self.tree.binary(BinaryOp::Rem, a, b),
            ("ifloor" | "iround", &[x]) => {
                let whole = self.math(if name == "ifloor" { MathFunction::Floor } else { MathFunction::Round }, &[x]);
                self.tree.cast(whole, DType::I32)
            }
            ("int_ceil", &[a, b]) => {
                let (beyond, one) = (self.tree.binary(BinaryOp::Add, a, b), self.integer(1)?);
                let beyond = self.tree.binary(BinaryOp::Sub, beyond, one);
                self.tree.binary(BinaryOp::Div, beyond, b)
            }
            ("reciprocal", &[x]) => self.integer(1).map(|one| self.tree.binary(BinaryOp::Div, one, x))?,
            ("deg2rad" | "radians", &[x]) => self.times(x, PI / 180.0),
            ("rad2deg" | "degrees", &[x]) => self.times(x, 180.0 / PI),
            ("heaviside", &[x, ref at_zero @ ..]) if at_zero.len() <= 1 => {
                let (zero, one) = (self.integer(0)?, self.integer(1)?);
                let (below, above) =
                    (self.comparison(Comparison::Lt, x, zero)?, self.comparison(Comparison::Gt, x, zero)?);
                let upper = self.tree.select(above, one, at_zero.first().copied().unwrap_or(zero));
                self.tree.select(below, zero, upper)
            }
            ("gcd", &[a, b]) if is_whole => self.greatest_common_divisor(a, b)?,
            ("lcm", &[a, b]) if is_whole => {
                let (divisor, one) = (self.greatest_common_divisor(a, b)?, self.integer(1)?);
                let divisor = self.tree.select(divisor, divisor, one);
                let quotient = self.tree.binary(BinaryOp::Div, a, divisor);
                let multiple = self.tree.binary(BinaryOp::Mul, quotient, b);
                self.tree.unary(Unary::Abs, multiple)
            }
            ("log", &[x, base]) => {
                let [x, base] = [x, base].map(|value| self.math(MathFunction::Log, &[value]));
                self.tree.binary(BinaryOp::Div, x, base)
            }
            _ => match math_function(name).filter(|function| function.arity() == values.len()) {
                Some(function) => self.math(function, values),
                None => return Ok(None),
            },
        }))
    }

    /// Halves the list at each step, so that a long one makes no deep expression.
    fn reduce_balanced(&mut self, op: BinaryOp, first: Expr, rest: &[Expr]) -> Result<Expr> {
        let (left, [middle, right @ ..]) = rest.split_at(rest.len() / 2) else { return Ok(first) };
        let (a, b) = (self.reduce_balanced(op, first, left)?, self.reduce_balanced(op, *middle, right)?);
        // Integers have no NaN to tell the two kinds apart, and indices know only one.
        let op = match op {
            BinaryOp::Minimum if self.integral("min", &[a, b]).is_ok() => BinaryOp::Min,
            BinaryOp::Maximum if self.integral("max", &[a, b]).is_ok() => BinaryOp::Max,
            other => other,
        };
        self.checked_binary(op, a, b)
    }

    fn times(&mut self, value: Expr, factor: f64) -> Expr {
        let dtype = Some(self.tree.dtype(value)).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
        let factor = self.tree.constant(dtype, Number::Float(factor));
        self.tree.binary(BinaryOp::Mul, value, factor)
    }

    pub(super) fn math(&mut self, function: MathFunction, values: &[Expr]) -> Expr {
        let common = values.iter().map(|&value| self.tree.dtype(value)).reduce(common_type);
        let dtype = function.result_type(common.filter(|dtype| dtype.part().is_float()).unwrap_or(DType::F64));
        self.tree.make(Op::Math(function), dtype, values.into())
    }

    /// Euclid's algorithm.
    fn greatest_common_divisor(&mut self, a: Expr, b: Expr) -> Result<Expr> {
        let [a, b] = [a, b].map(|value| self.tree.unary(Unary::Abs, value));
        let (a, b) = self.tree.unify(a, b);
        let [larger, smaller] = [a, b].map(|value| {
            let var = self.tree.add_var("divisor", self.tree.dtype(value));
            self.out.push(Stmt::Assign(var, value));
            var
        });
        let [a, b] = [larger, smaller].map(|var| self.tree.var(var));
        let step = |this: &mut Self| {
            let rest = this.tree.binary(BinaryOp::Rem, a, b);
            let rest = this.hold("rest", rest);
            this.out.extend([Stmt::Assign(larger, b), Stmt::Assign(smaller, rest)]);
            Ok(())
        };
        self.repeat(|this| this.break_unless(b), step, |_| Ok(()))?;
        Ok(a)
    }

    /// The two results of one of NumPy's functions that DaCe calls with its outputs as arguments.
    pub(super) fn two_results(&mut self, name: &str, inputs: &[Expr]) -> Result<[Expr; 2]> {
        Ok(match (name, inputs) {
            ("py_divmod", &[a, b]) => {
                [self.checked_binary(BinaryOp::FloorDiv, a, b)?, self.checked_binary(BinaryOp::FloorMod, a, b)?]
            }
            // NumPy's `modf` gives the fraction first.
            ("np_modf", &[x]) => {
                let whole = self.math(MathFunction::Trunc, &[x]);
                [self.tree.binary(BinaryOp::Sub, x, whole), whole]
            }
            ("np_frexp", &[x]) => {
                let (exponent, zero, one) = (self.math(MathFunction::Ilogb, &[x]), self.integer(0)?, self.integer(1)?);
                let (exponent, is_finite) =
                    (self.tree.binary(BinaryOp::Add, exponent, one), self.math(MathFunction::IsFinite, &[x]));
                let has_exponent = self.logical(true, is_finite, x);
                let exponent = self.tree.select(has_exponent, exponent, zero);
                let back = self.tree.unary(Unary::Negate, exponent);
                [self.math(MathFunction::Ldexp, &[x, back]), exponent]
            }
            _ => return Err(Diagnostic::error(format!("a call of `{name}` as a statement is not supported"))),
        })
    }
}
