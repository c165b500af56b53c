//! Rules for floating-point operations. Each keeps the result bit for bit, unless a flag permits otherwise.

use warpsmith_ir::fold::fold;
use warpsmith_ir::{Flags, FloatCond, Op, Type, Value};

use super::{Expr, Simplifier};

impl Simplifier<'_> {
    pub(super) fn float(&mut self, expr: Expr) -> Option<Value> {
        use Op::*;
        let Expr { op, flags, args: [a, b, _], ty } = expr;
        let negated =
            |value| self.expr(value).filter(|inner| inner.op == FNeg && flags.contains(inner.flags & Flags::FTZ));
        match op {
            // x + -y => x - y
            FAdd | FSub if let Some(Expr { args: [y, ..], .. }) = negated(b) => {
                Some(self.binary(if op == FAdd { FSub } else { FAdd }, flags, a, y))
            }
            // -0 - x => -x, which is how LLVM 7 and so libdevice negate
            FSub if ty.pair_element().is_none() && self.func.as_bits(a) == Some(1 << (self.func.bits(a) - 1)) => {
                Some(self.build(FNeg, flags - Flags::CONTRACT, &[b], ty))
            }
            FDiv => {
                let reciprocal = self.reciprocal(b, flags)?;
                Some(self.binary(FMul, flags - Flags::APPROXIMATE - Flags::DIV_FULL, a, reciprocal))
            }
            FConvert => self.narrow_float(expr),
            FCmp(cond) if cond.is_empty() || cond == FloatCond::all() => {
                Some(self.func.constant(ty, cond.is_all().into()))
            }
            FCmp(_) if self.func.ty(a) == Type::F64 && !self.func.is_constant(a) => {
                let narrow = [self.exactly_as_f32(a)?, self.exactly_as_f32(b)?];
                Some(self.build(op, flags - Flags::FTZ, &narrow, ty))
            }
            FloatToSigned | FloatToUnsigned if self.func.ty(a) == Type::F64 => {
                let narrow = self.exactly_as_f32(a)?;
                Some(self.build(op, flags - Flags::FTZ, &[narrow], ty))
            }
            // Converting from 64 bits is several times as slow.
            SignedToFloat | UnsignedToFloat if self.func.ty(a) == Type::I64 => {
                let facts = self.facts(a);
                let op = if facts.fits_unsigned(32) { UnsignedToFloat } else { op };
                (facts.fits_unsigned(32) || facts.fits(32) && op == SignedToFloat).then(|| {
                    let narrow = self.convert(Trunc, a, Type::I32);
                    self.build(op, flags - Flags::NON_NEGATIVE, &[narrow], ty)
                })
            }
            _ => None,
        }
    }

    /// `1 / divisor` for a constant, if multiplying by it is exact or permitted.
    fn reciprocal(&mut self, divisor: Value, flags: Flags) -> Option<Value> {
        let (bits, ty) = (self.func.as_bits(divisor)?, self.func.ty(divisor));
        let (inverse, is_normal, fraction) = match ty {
            Type::F32 => {
                let (value, inverse) = (f32::from_bits(bits as u32), f32::from_bits(bits as u32).recip());
                (inverse.to_bits().into(), value.is_normal() && inverse.is_normal(), bits << 41)
            }
            Type::F64 => {
                let (value, inverse) = (f64::from_bits(bits), f64::from_bits(bits).recip());
                (inverse.to_bits(), value.is_normal() && inverse.is_normal(), bits << 12)
            }
            _ => return None,
        };
        (is_normal && (fraction == 0 || flags.contains(Flags::RECIPROCAL))).then(|| self.func.constant(ty, inverse))
    }

    /// The `f32` that an `f64` was widened from, or could have been.
    fn exactly_as_f32(&mut self, wide: Value) -> Option<Value> {
        if let Some(Expr { op: Op::FConvert, flags, args: [narrow, ..], .. }) = self.expr(wide) {
            return (self.func.ty(narrow) == Type::F32 && !flags.contains(Flags::FTZ)).then_some(narrow);
        }
        self.func.as_bits(wide)?;
        let narrow = fold(self.func, Op::FConvert, Flags::NONE, &[wide], Type::F32)?;
        (fold(self.func, Op::FConvert, Flags::NONE, &[narrow], Type::F64)? == wide).then_some(narrow)
    }

    /// One operation on `f32` operands gives the same `f32` whether or not it goes by way of `f64`.
    fn narrow_float(&mut self, expr: Expr) -> Option<Value> {
        use Op::*;
        let inner = self.expr(expr.args[0]).filter(|inner| !(inner.flags | expr.flags).contains(Flags::FTZ))?;
        let [a, b, _] = inner.args;
        match inner.op {
            FConvert if self.func.ty(a) == expr.ty && self.func.bits(a) < self.func.bits(expr.args[0]) => Some(a),
            FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs if (inner.ty, expr.ty) == (Type::F64, Type::F32) => {
                let args = [self.exactly_as_f32(a)?, self.exactly_as_f32(b)?];
                let count = if matches!(inner.op, Sqrt | FNeg | FAbs) { 1 } else { 2 };
                let flags = inner.flags - Flags::APPROXIMATE - Flags::DIV_FULL - Flags::CONTRACT;
                Some(self.build(inner.op, flags, &args[..count], expr.ty))
            }
            _ => None,
        }
    }
}
