//! Conversions of 8-bit floats, in integer arithmetic that every target has.

use warpsmith_host::DType;
use warpsmith_kernels::BinaryOp::{Add, And, Min, Mul, Or, Shl, Shr};
use warpsmith_kernels::{Comparison, MathFunction};

use super::Definition;
use crate::graph::{Node, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float8 {
    /// It has no infinity, and one NaN of each sign.
    E4M3,
    /// The high byte of a half.
    E5M2,
}

const NAN: i64 = 0x7f;

impl Definition {
    /// From a byte to a float.
    pub(super) fn decode(&mut self, byte: Node, format: Float8) -> Node {
        let bits = self.convert(byte, DType::U16);
        let as_half = |this: &mut Self, bits| {
            let half = this.apply(Operator::Bitcast, &[bits], DType::F16);
            this.convert(half, DType::F32)
        };
        if format == Float8::E5M2 {
            let high = self.binary(Shl, bits, 8);
            return as_half(self, high);
        }
        // With a zero on top of its exponent it is a half, whose bias is greater by 8.
        let (sign, magnitude) = (self.binary(And, bits, 0x80), self.binary(And, bits, 0x7f));
        let (sign, moved) = (self.binary(Shl, sign, 8), self.binary(Shl, magnitude, 7));
        let half = self.binary(Or, sign, moved);
        let small = as_half(self, half);
        let (value, is_number) = (self.binary(Mul, small, 256.0), self.compare(Comparison::Ne, magnitude, NAN));
        self.select(is_number, value, f64::NAN)
    }

    /// Rounds a float to nearest even. What is too large becomes the largest finite value, as with `cvt.satfinite`.
    pub(super) fn encode(&mut self, value: Node, format: Float8) -> Node {
        let (fraction_bits, bias, largest) = if format == Float8::E4M3 { (3, 7, 0x7e) } else { (2, 15, 0x7b) };
        let dropped = 23 - fraction_bits;
        let bits = self.apply(Operator::Bitcast, &[value], DType::U32);
        let magnitude = self.binary(And, bits, 0x7fff_ffff);

        let kept = self.binary(Shr, magnitude, dropped);
        let odd = self.binary(And, kept, 1);
        let rebiased = self.binary(Add, magnitude, (1 << (dropped - 1)) - 1 - ((127 - bias) << 23));
        let rounded = self.binary(Add, rebiased, odd);
        let normal = self.binary(Shr, rounded, dropped);
        let normal = self.binary(Min, normal, largest);

        let absolute = self.apply(Operator::Abs, &[value], DType::F32);
        let units = self.binary(Mul, absolute, (1_i64 << (bias - 1 + fraction_bits)) as f64);
        let units = self.math(MathFunction::Rint, units);
        let subnormal = self.convert(units, DType::U32);

        let is_subnormal = self.compare(Comparison::Lt, magnitude, (128 - bias) << 23);
        let code = self.select(is_subnormal, subnormal, normal);
        let is_number = self.compare(Comparison::Eq, value, value);
        let code = self.select(is_number, code, NAN);
        let top = self.binary(Shr, bits, 24);
        let sign = self.binary(And, top, 0x80);
        let byte = self.binary(Or, code, sign);
        self.convert(byte, DType::U8)
    }
}
