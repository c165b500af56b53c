//! The values that a host program computes with, and their arithmetic.

use std::cmp::Ordering;
use std::fmt;

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use crate::{Binary, Class, DType, Unary};

/// A truth value is the integer 0 or 1, and a `U64` keeps its bits. A complex number can only be passed on or taken apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
    Complex(f64, f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArithmeticError {
    DivisionByZero,
    Overflow,
    /// Such as a shift of a float, or a sum of complex numbers.
    Undefined,
}

type Result<T> = std::result::Result<T, ArithmeticError>;

impl Number {
    pub fn is_true(self) -> bool {
        self.parts() != (0.0, 0.0)
    }

    /// The real part, truncated.
    pub fn to_int(self) -> i64 {
        if let Self::Int(value) = self { value } else { self.parts().0 as i64 }
    }

    /// The real and the imaginary part.
    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Int(value) => (value as f64, 0.0),
            Self::Float(value) => (value, 0.0),
            Self::Complex(real, imaginary) => (real, imaginary),
        }
    }

    /// As a C cast converts it.
    pub fn convert(self, dtype: DType) -> Self {
        Self::from_bits(self.to_bits(dtype), dtype)
    }

    /// The value after a cast to `dtype`, as memory holds it in the low bytes.
    pub fn to_bits(self, dtype: DType) -> u128 {
        let (real, imaginary) = self.parts();
        let double = Double::from_bits(real.to_bits().into());
        match dtype {
            DType::Bool => self.is_true().into(),
            DType::F16 => FloatConvert::<Half>::convert(double, &mut false).value.to_bits(),
            DType::BF16 => FloatConvert::<BFloat>::convert(double, &mut false).value.to_bits(),
            DType::F32 => (real as f32).to_bits().into(),
            DType::F64 => real.to_bits().into(),
            DType::C64 | DType::C128 => {
                self.to_bits(dtype.part()) | Self::Float(imaginary).to_bits(dtype.part()) << (4 * dtype.bytes())
            }
            _ => self.to_int() as u128 & low_bytes(dtype),
        }
    }

    pub fn from_bits(bits: u128, dtype: DType) -> Self {
        let (bits, spare) = (bits & low_bytes(dtype), 128 - 8 * dtype.bytes());
        let float = |double: Double| Self::Float(f64::from_bits(double.to_bits() as u64));
        match dtype {
            DType::Bool => (bits != 0).into(),
            DType::F16 => float(Half::from_bits(bits).convert(&mut false).value),
            DType::BF16 => float(BFloat::from_bits(bits).convert(&mut false).value),
            DType::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            DType::F64 => Self::Float(f64::from_bits(bits as u64)),
            DType::C64 | DType::C128 => {
                let part = |bits| Self::from_bits(bits, dtype.part()).parts().0;
                Self::Complex(part(bits), part(bits >> (4 * dtype.bytes())))
            }
            _ if dtype.class() == Class::Signed => Self::Int(((bits << spare) as i128 >> spare) as i64),
            _ => Self::Int(bits as i64),
        }
    }

    /// The element that `bytes` starts with.
    pub fn read(bytes: &[u8], dtype: DType) -> Self {
        let bytes = bytes[..dtype.bytes() as usize].iter().rev();
        Self::from_bits(bytes.fold(0, |bits, &byte| bits << 8 | u128::from(byte)), dtype)
    }

    pub fn to_bytes(self, dtype: DType) -> Vec<u8> {
        self.to_bits(dtype).to_le_bytes()[..dtype.bytes() as usize].to_vec()
    }
}

fn low_bytes(dtype: DType) -> u128 {
    u128::MAX >> (128 - 8 * dtype.bytes())
}

impl Unary {
    pub fn apply(self, operand: Number) -> Result<Number> {
        let (real, imaginary) = operand.parts();
        let checked = |value: Option<i64>| value.map(Number::Int).ok_or(ArithmeticError::Overflow);
        Ok(match (self, operand) {
            (Self::Cast(dtype), _) => operand.convert(dtype),
            (Self::Not, _) => (!operand.is_true()).into(),
            (Self::Real, _) => Number::Float(real),
            (Self::Imaginary, _) => Number::Float(imaginary),
            (_, Number::Complex(..)) => return Err(ArithmeticError::Undefined),
            (Self::Negate, Number::Int(value)) => checked(value.checked_neg())?,
            (Self::Abs, Number::Int(value)) => checked(value.checked_abs())?,
            (Self::Floor | Self::Ceil, Number::Int(_)) => operand,
            (Self::Negate, _) => Number::Float(-real),
            (Self::Abs, _) => Number::Float(real.abs()),
            (Self::Floor, _) => Number::Float(real.floor()),
            (Self::Ceil, _) => Number::Float(real.ceil()),
            (Self::Sqrt, _) => Number::Float(real.sqrt()),
            (Self::Exp, _) => Number::Float(real.exp()),
            (Self::Log, _) => Number::Float(real.ln()),
        })
    }
}

impl Binary {
    pub fn apply(self, left: Number, right: Number) -> Result<Number> {
        let ordering = match (left, right) {
            (Number::Complex(..), _) | (_, Number::Complex(..)) => return Err(ArithmeticError::Undefined),
            (Number::Int(left), Number::Int(right)) => Some(left.cmp(&right)),
            _ => left.parts().0.partial_cmp(&right.parts().0),
        };
        Ok(match (self, left, right) {
            (Self::And, ..) => (left.is_true() && right.is_true()).into(),
            (Self::Or, ..) => (left.is_true() || right.is_true()).into(),
            (Self::Equal, ..) => ordering.is_some_and(Ordering::is_eq).into(),
            (Self::NotEqual, ..) => ordering.is_none_or(Ordering::is_ne).into(),
            (Self::Less, ..) => ordering.is_some_and(Ordering::is_lt).into(),
            (Self::LessEqual, ..) => ordering.is_some_and(Ordering::is_le).into(),
            (_, Number::Int(left), Number::Int(right)) => Number::Int(self.on_integers(left, right)?),
            _ => Number::Float(self.on_floats(left.parts().0, right.parts().0)?),
        })
    }

    fn on_integers(self, left: i64, right: i64) -> Result<i64> {
        if right == 0 && matches!(self, Self::Divide | Self::Remainder | Self::FloorDivide | Self::FloorModulo) {
            return Err(ArithmeticError::DivisionByZero);
        }
        let floor = || Some(left.checked_div(right)? - i64::from(left % right != 0 && (left < 0) != (right < 0)));
        let count = u32::try_from(right).map_err(|_| ArithmeticError::Undefined);
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
            Self::FloorDivide => floor(),
            Self::FloorModulo => floor().map(|quotient| left.wrapping_sub(quotient.wrapping_mul(right))),
            Self::Power => left.checked_pow(count?),
            Self::Min => Some(left.min(right)),
            Self::Max => Some(left.max(right)),
            Self::BitAnd => Some(left & right),
            Self::BitOr => Some(left | right),
            Self::BitXor => Some(left ^ right),
            Self::ShiftLeft => left.checked_shl(count?),
            Self::ShiftRight => left.checked_shr(count?),
            _ => return Err(ArithmeticError::Undefined),
        };
        result.ok_or(ArithmeticError::Overflow)
    }

    fn on_floats(self, left: f64, right: f64) -> Result<f64> {
        Ok(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
            Self::FloorDivide => (left / right).floor(),
            Self::FloorModulo => left - (left / right).floor() * right,
            Self::Power => left.powf(right),
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            _ => return Err(ArithmeticError::Undefined),
        })
    }
}

impl From<bool> for Number {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Complex(real, imaginary) => write!(f, "{real:?}{imaginary:+?}j"),
        }
    }
}

impl fmt::Display for ArithmeticError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DivisionByZero => "a division by zero",
            Self::Overflow => "an integer of more than 64 bits",
            Self::Undefined => "an operation that its operands do not allow",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn divisions_round_as_their_names_say() {
        let operators = [Binary::Divide, Binary::Remainder, Binary::FloorDivide, Binary::FloorModulo];
        for (left, right, results) in [(-7, 2, [-3, -1, -4, 1]), (7, -2, [-3, 1, -4, -1]), (-8, 2, [-4, 0, -4, 0])] {
            assert_eq!(operators.map(|operator| operator.on_integers(left, right)), results.map(Ok));
        }
        assert_eq!(Binary::FloorModulo.on_integers(1, 0), Err(ArithmeticError::DivisionByZero));
        assert_eq!(Binary::FloorDivide.on_integers(i64::MIN, -1), Err(ArithmeticError::Overflow));
    }

    #[test]
    fn conversions_are_those_of_c() {
        assert_eq!(Number::Int(200).convert(DType::I8), Number::Int(-56));
        assert_eq!(Number::Float(-1.9).convert(DType::U16), Number::Int(65535));
        assert_eq!(Number::Float(0.25).convert(DType::Bool), Number::Int(1));
        assert_eq!(Number::Float(257.0).convert(DType::BF16), Number::Float(256.0));
        assert_eq!(Number::Complex(0.1, -2.0).convert(DType::C64), Number::Complex(0.1f32.into(), -2.0));
        assert_eq!(Number::Float(1.5).to_bytes(DType::F16), [0x00, 0x3e]);
    }
}
