//! Operators and comparisons. Operands are first promoted to their common type, and integers wrap.

use warpsmith_host::DType;
use warpsmith_ir::{Flags, FloatCond, IntCond, Op, Type, Values};

use super::{KernelBuilder, MathFunction, Operand, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Integers round towards zero. Dividing one by zero gives an arbitrary value.
    Div,
    /// Has the dividend's sign: C's `%` and `fmod`.
    Rem,
    /// Python's `//`.
    FloorDiv,
    /// Has the divisor's sign: Python's `%`.
    FloorMod,
    /// An integer to a negative power is 0, unless it is 1 or -1.
    Pow,
    /// These two ignore a NaN operand, as `fmin` and `fmax` do.
    Min,
    Max,
    /// These two give NaN if either operand is NaN.
    Minimum,
    Maximum,
    /// On integers and `Bool`s.
    And,
    Or,
    Xor,
    /// Shifts keep the type of their left operand. An amount outside its width shifts everything out.
    Shl,
    Shr,
}

impl BinaryOp {
    fn description(self) -> &'static str {
        use BinaryOp::*;
        match self {
            Add | Sub | Mul | Div | Pow => "arithmetic",
            Rem | FloorMod => "a remainder",
            FloorDiv => "floor division",
            Min | Minimum => "a minimum",
            Max | Maximum => "a maximum",
            And | Or | Xor => "a bitwise operation",
            Shl | Shr => "a shift",
        }
    }
}

/// Only `Ne` holds if an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

macro_rules! shorthands {
    ($method:ident $kind:ident: $($name:ident $op:ident,)*) => {$(
        pub fn $name(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Scalar {
            self.$method($kind::$op, a.into(), b.into())
        }
    )*};
}

impl KernelBuilder<'_> {
    shorthands! { binary BinaryOp:
        add Add, sub Sub, mul Mul, div Div, rem Rem, floor_div FloorDiv, floor_mod FloorMod, pow Pow,
        min Min, max Max, and And, or Or, xor Xor, shl Shl, shr Shr,
    }
    shorthands! { compare Comparison: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge, }

    /// Arithmetic on two `Bool`s is done in `I32`, as in C.
    pub fn binary(&self, op: BinaryOp, a: impl Into<Operand>, b: impl Into<Operand>) -> Scalar {
        self.apply(op, a.into(), b.into())
    }

    fn apply(&self, op: BinaryOp, a: Operand, b: Operand) -> Scalar {
        use BinaryOp::*;
        match op {
            Shl | Shr => return self.shift(op, self.value(a), self.value(b)),
            Pow => return self.power(a, b),
            _ => {}
        }
        let (a, b) = self.promote(a, b);
        let result = match (a.dtype, op) {
            (DType::Bool, And | Min | Minimum) => Some(self.plain(Op::And, a, b)),
            (DType::Bool, Or | Max | Maximum) => Some(self.plain(Op::Or, a, b)),
            (DType::Bool, Xor) => Some(self.plain(Op::Xor, a, b)),
            (DType::Bool, _) => Some(self.binary(op, self.convert(a, DType::I32), b)),
            (dtype, _) if dtype.is_complex() => self.complex_binary(op, a, b),
            (dtype, _) if dtype.is_float() => self.float_binary(op, a, b),
            _ => self.int_binary(op, a, b),
        };
        result.unwrap_or_else(|| self.undefined_for(op.description(), a.dtype))
    }

    pub(super) fn undefined_for(&self, what: &str, dtype: DType) -> Scalar {
        self.fail(dtype, format!("{what} is not defined for `{dtype}`"))
    }

    fn plain(&self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        self.flagged(op, Flags::NONE, &[a, b])
    }

    fn flagged(&self, op: Op, flags: Flags, args: &[Scalar]) -> Scalar {
        let values: Values = args.iter().map(|arg| arg.value).collect();
        Scalar::from_parts(args[0].dtype, &[self.ir(|b| b.pure(op, flags, &values, b.ty(values[0])))])
    }

    /// An operation on floats of one type, with the flags that the options ask for.
    pub(super) fn float_op(&self, op: Op, args: &[Scalar]) -> Scalar {
        self.flagged(op, self.float_flags(op, args[0].dtype), args)
    }

    pub(super) fn float_flags(&self, op: Op, dtype: DType) -> Flags {
        let (options, mut flags) = (self.options, Flags::NONE);
        flags.set(Flags::CONTRACT, options.fuse && matches!(op, Op::FAdd | Op::FSub | Op::FMul));
        if dtype == DType::F32 {
            flags.set(Flags::FTZ, options.ftz && !matches!(op, Op::FNeg | Op::FAbs | Op::CopySign));
            flags.set(Flags::DIV_FULL, op == Op::FDiv && !options.precise_division);
            flags.set(Flags::APPROXIMATE, op == Op::Sqrt && !options.precise_sqrt);
        }
        flags
    }

    fn int_binary(&self, op: BinaryOp, a: Scalar, b: Scalar) -> Option<Scalar> {
        use BinaryOp::*;
        let by_sign = |signed, unsigned| if a.dtype.is_signed() { signed } else { unsigned };
        let op = match op {
            FloorDiv | FloorMod if a.dtype.is_signed() => {
                let rest = self.rem(a, b);
                let is_off = self.has_other_sign(rest, b);
                return Some(match op {
                    FloorDiv => self.sub(self.div(a, b), is_off),
                    _ => self.select(is_off, self.add(rest, b), rest),
                });
            }
            Add => Op::Add,
            Sub => Op::Sub,
            Mul => Op::Mul,
            Div | FloorDiv => by_sign(Op::SDiv, Op::UDiv),
            Rem | FloorMod => by_sign(Op::SRem, Op::URem),
            Min | Minimum => by_sign(Op::SMin, Op::UMin),
            Max | Maximum => by_sign(Op::SMax, Op::UMax),
            And => Op::And,
            Or => Op::Or,
            Xor => Op::Xor,
            Pow | Shl | Shr => return None,
        };
        Some(self.plain(op, a, b))
    }

    /// Whether a remainder is not zero, and differs in sign from its divisor.
    fn has_other_sign(&self, rest: Scalar, divisor: Scalar) -> Scalar {
        self.select(self.lt(divisor, 0), self.gt(rest, 0), self.lt(rest, 0))
    }

    fn float_binary(&self, op: BinaryOp, a: Scalar, b: Scalar) -> Option<Scalar> {
        use BinaryOp::*;
        let op = match op {
            FloorDiv | FloorMod => return Some(self.float_floor_division(op, a, b)),
            Add => Op::FAdd,
            Sub => Op::FSub,
            Mul => Op::FMul,
            Div => Op::FDiv,
            Rem => Op::FRem,
            Min => Op::FMin,
            Max => Op::FMax,
            Minimum => Op::FMinimum,
            Maximum => Op::FMaximum,
            Pow | And | Or | Xor | Shl | Shr => return None,
        };
        Some(self.float_op(op, &[a, b]))
    }

    /// The quotient follows from the exact remainder, so that `1 // 0.1` is 9, as in Python and NumPy.
    fn float_floor_division(&self, op: BinaryOp, a: Scalar, b: Scalar) -> Scalar {
        let rest = self.rem(a, b);
        let is_off = self.has_other_sign(rest, b);
        if op == BinaryOp::FloorMod {
            return self.float_op(Op::CopySign, &[self.select(is_off, self.add(rest, b), rest), b]);
        }
        let nearly_whole = self.sub(self.div(self.sub(a, rest), b), is_off);
        let (whole, quotient) = (self.math(MathFunction::Rint, &[nearly_whole]), self.div(a, b));
        self.select(self.eq(b, 0), quotient, self.float_op(Op::CopySign, &[whole, quotient]))
    }

    fn shift(&self, op: BinaryOp, x: Scalar, amount: Scalar) -> Scalar {
        if let Some(bad) = [x.dtype, amount.dtype].into_iter().find(|ty| ty.is_float() || ty.is_complex()) {
            self.undefined_for(op.description(), bad);
            return x;
        }
        let x = if x.dtype == DType::Bool { self.convert(x, DType::I32) } else { x };
        let last = 8 * i64::from(x.dtype.bytes()) - 1;
        let in_range =
            self.le(self.convert(amount, if amount.dtype.bytes() == 8 { DType::U64 } else { DType::U32 }), last);
        let amount = self.convert(amount, x.dtype);
        if op == BinaryOp::Shr && x.dtype.is_signed() {
            return self.plain(Op::AShr, x, self.select(in_range, amount, last));
        }
        self.select(in_range, self.plain(if op == BinaryOp::Shl { Op::Shl } else { Op::LShr }, x, amount), 0)
    }

    fn power(&self, base: Operand, exponent: Operand) -> Scalar {
        /// Up to this power, multiplying is off by only a few units in the last place.
        const MOST_MULTIPLIED: f64 = 8.0;
        let constant = self.as_float(self.value(exponent));
        let (mut base, mut exponent) = self.promote(base, exponent);
        if base.dtype == DType::Bool {
            [base, exponent] = [base, exponent].map(|x| self.convert(x, DType::I32));
        }
        let is_integer = !base.dtype.is_float() && !base.dtype.is_complex();
        let least = if is_integer { 0.0 } else { -1.0 };
        match constant.filter(|n| n.fract() == 0.0 && (least..=MOST_MULTIPLIED).contains(n)) {
            Some(0.0) => self.int(base.dtype, 1),
            Some(-1.0) => self.div(1, base),
            Some(n) => (0..(n as u32).ilog2()).rev().fold(base, |power, bit| {
                let square = self.mul(power, power);
                if n as u32 >> bit & 1 == 1 { self.mul(square, base) } else { square }
            }),
            None if is_integer => self.int_power(base, exponent),
            None => self.math(MathFunction::Pow, &[base, exponent]),
        }
    }

    fn int_power(&self, base: Scalar, exponent: Scalar) -> Scalar {
        let (power, square, rest) =
            (self.variable(self.int(base.dtype, 1)), self.variable(base), self.variable(exponent));
        self.while_loop(
            || self.ne(self.get(rest), 0),
            || {
                let (so_far, factor, bits) = (self.get(power), self.get(square), self.get(rest));
                self.set(power, self.select(self.and(bits, 1), self.mul(so_far, factor), so_far));
                self.set(square, self.mul(factor, factor));
                self.set(rest, self.plain(Op::LShr, bits, self.int(bits.dtype, 1)));
            },
        );
        self.select(self.and(self.lt(exponent, 0), self.ne(self.abs(base), 1)), 0, self.get(power))
    }

    /// Complex numbers have no order, and so take only `Eq` and `Ne`.
    pub fn compare(&self, comparison: Comparison, a: impl Into<Operand>, b: impl Into<Operand>) -> Scalar {
        let (a, b) = self.promote(a, b);
        self.compare_values(comparison, a, b)
    }

    fn compare_values(&self, comparison: Comparison, x: Scalar, y: Scalar) -> Scalar {
        use Comparison::*;
        if x.dtype.is_complex() {
            let [real, imag] = [0, 1].map(|part| self.compare_values(comparison, x.split()[part], y.split()[part]));
            return match comparison {
                Eq => self.and(real, imag),
                Ne => self.or(real, imag),
                _ => self.fail(DType::Bool, format!("numbers of type `{}` have no order", x.dtype)),
            };
        }
        let (int, float) = match comparison {
            Eq => (IntCond::Eq, FloatCond::EQUAL),
            Ne => (IntCond::Ne, FloatCond::EQUAL.inverse()),
            Lt => (IntCond::Slt, FloatCond::LESS),
            Le => (IntCond::Sle, FloatCond::LESS | FloatCond::EQUAL),
            Gt => (IntCond::Sgt, FloatCond::GREATER),
            Ge => (IntCond::Sge, FloatCond::GREATER | FloatCond::EQUAL),
        };
        let op = match x.dtype {
            dtype if dtype.is_float() => Op::FCmp(float),
            dtype => Op::ICmp(if dtype.is_signed() { int } else { int.unsigned() }),
        };
        let flags = self.float_flags(op, x.dtype);
        Scalar::from_parts(DType::Bool, &[self.ir(|b| b.pure(op, flags, &[x.value, y.value], Type::BOOL))])
    }

    pub fn neg(&self, x: Scalar) -> Scalar {
        match x.dtype {
            dtype if dtype.is_complex() => self.complex(self.neg(self.real(x)), self.neg(self.imag(x))),
            dtype if dtype.is_float() => self.float_op(Op::FNeg, &[x]),
            _ => self.sub(0, x),
        }
    }

    /// C's `!`, of any type.
    pub fn not(&self, x: Scalar) -> Scalar {
        self.xor(self.convert(x, DType::Bool), 1)
    }

    /// Flips every bit of an integer or a `Bool`.
    pub fn invert(&self, x: Scalar) -> Scalar {
        self.xor(x, self.with_bits(x.dtype, u64::MAX))
    }

    /// The magnitude of a complex number is real.
    pub fn abs(&self, x: Scalar) -> Scalar {
        match x.dtype {
            dtype if dtype.is_complex() => self.math(MathFunction::Hypot, &x.split()),
            dtype if dtype.is_float() => self.float_op(Op::FAbs, &[x]),
            dtype if dtype.is_signed() => self.flagged(Op::Abs, Flags::NONE, &[x]),
            _ => x,
        }
    }

    /// `x / |x|` in the type of `x`. Zero and NaN give themselves.
    pub fn sign(&self, x: Scalar) -> Scalar {
        match x.dtype {
            dtype if dtype.is_complex() => self.select(x, self.div(x, self.abs(x)), x),
            dtype => self.select(self.gt(x, 0), 1, self.select(self.lt(x, 0), self.int(dtype, -1), x)),
        }
    }

    /// `a * b + c`, in as few fused operations as the options allow.
    pub fn mul_add(&self, a: Scalar, b: Scalar, c: Scalar) -> Scalar {
        match c.dtype {
            dtype if !self.options.fuse || (a.dtype, b.dtype) != (dtype, dtype) => self.add(self.mul(a, b), c),
            dtype if dtype.is_complex() => {
                let [[p, q], [r, s], [real, imag]] = [a, b, c].map(Scalar::split);
                let real = self.mul_add(self.neg(q), s, self.mul_add(p, r, real));
                self.complex(real, self.mul_add(q, r, self.mul_add(p, s, imag)))
            }
            dtype if dtype.is_float() => self.float_op(Op::Fma, &[a, b, c]),
            _ => self.add(self.mul(a, b), c),
        }
    }

    /// The high half of the full product of two integers.
    pub fn mul_high(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Scalar {
        let (a, b) = self.promote(a, b);
        if !a.dtype.is_integer() {
            return self.undefined_for("the high half of a product", a.dtype);
        }
        self.plain(if a.dtype.is_signed() { Op::SMulHigh } else { Op::UMulHigh }, a, b)
    }

    /// A sum that the caller knows not to overflow. The optimizer can move its constants into addresses.
    pub fn index_add(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Scalar {
        self.without_overflow(Op::Add, self.promote(a, b))
    }

    /// A product that the caller knows not to overflow.
    pub fn index_mul(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Scalar {
        self.without_overflow(Op::Mul, self.promote(a, b))
    }

    /// `a * b + c`, known not to overflow.
    pub fn index_mad(&self, a: impl Into<Operand>, b: impl Into<Operand>, c: impl Into<Operand>) -> Scalar {
        self.index_add(self.index_mul(a, b), c)
    }

    /// The quotient and the remainder of two integers that are known not to be negative, which is cheaper.
    pub fn index_div_rem(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> (Scalar, Scalar) {
        let (a, b) = self.promote(a, b);
        if !a.dtype.is_integer() {
            return (self.undefined_for("index arithmetic", a.dtype), a);
        }
        let quotient = self.plain(Op::UDiv, a, b);
        match self.as_int(b) {
            Some(divisor) if divisor.count_ones() == 1 => (quotient, self.and(a, divisor - 1)),
            _ => (quotient, self.without_overflow(Op::Sub, (a, self.index_mul(quotient, b)))),
        }
    }

    fn without_overflow(&self, op: Op, (a, b): (Scalar, Scalar)) -> Scalar {
        if !a.dtype.is_integer() {
            return self.undefined_for("index arithmetic", a.dtype);
        }
        self.flagged(op, if a.dtype.is_signed() { Flags::NSW } else { Flags::NUW }, &[a, b])
    }
}
