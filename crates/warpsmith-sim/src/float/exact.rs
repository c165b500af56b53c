//! Arithmetic without rounding.

use super::Rounding;

/// A result before it is rounded. Where it has more bits than fit, the lowest is set to stand for the rest, which is
/// too far below any format's precision to matter otherwise.
#[derive(Clone, Copy, Debug)]
pub enum Exact {
    Nan,
    Infinite {
        negative: bool,
    },
    /// `significand * 2^exponent`
    Finite {
        negative: bool,
        significand: u128,
        exponent: i32,
    },
}

use Exact::{Finite, Infinite, Nan};

/// Shifts left for a negative distance.
#[inline]
pub fn shift_right_sticky(value: u128, distance: i32) -> u128 {
    match distance {
        ..=0 => value << -distance,
        1..128 => value >> distance | u128::from(value << (128 - distance) != 0),
        128.. => u128::from(value != 0),
    }
}

/// The same number, with its leading bit at `position`.
fn normalize(significand: u128, exponent: i32, position: u32) -> (u128, i32) {
    let distance = position - significand.ilog2();
    (significand << distance, exponent - distance as i32)
}

impl Exact {
    pub const ONE: Self = Finite { negative: false, significand: 1, exponent: 0 };

    pub fn from_integer(value: i128) -> Self {
        Finite { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }
    }

    fn zero(negative: bool) -> Self {
        Finite { negative, significand: 0, exponent: 0 }
    }

    fn is_negative(self) -> bool {
        matches!(self, Infinite { negative: true } | Finite { negative: true, .. })
    }

    pub fn negated(self) -> Self {
        match self {
            Nan => Nan,
            Infinite { negative } => Infinite { negative: !negative },
            Finite { negative, significand, exponent } => Finite { negative: !negative, significand, exponent },
        }
    }

    pub fn doubled(self) -> Self {
        match self {
            Finite { negative, significand, exponent } => Finite { negative, significand, exponent: exponent + 1 },
            _ => self,
        }
    }

    /// The rounding mode decides the sign of a zero that comes from cancellation.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let opposed = self.is_negative() != other.is_negative();
        let cancelled = Self::zero(rounding == Rounding::Down);
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { .. }, Infinite { .. }) if opposed => Nan,
            (Finite { significand: 0, .. }, Finite { significand: 0, .. }) if opposed => cancelled,
            (Infinite { .. }, _) | (_, Finite { significand: 0, .. }) => self,
            (_, Infinite { .. }) | (Finite { significand: 0, .. }, _) => other,
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => {
                let ((a, a_exponent), (b, b_exponent)) = (normalize(a, a_exponent, 125), normalize(b, b_exponent, 125));
                let exponent = a_exponent.max(b_exponent);
                let (a, b) =
                    (shift_right_sticky(a, exponent - a_exponent), shift_right_sticky(b, exponent - b_exponent));
                let negative = if a >= b { self.is_negative() } else { other.is_negative() };
                match if opposed { a.abs_diff(b) } else { a + b } {
                    0 => cancelled,
                    significand => Finite { negative, significand, exponent },
                }
            }
        }
    }

    pub fn times(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => Finite { negative, significand: a * b, exponent: a_exponent + b_exponent },
            (Nan | Finite { significand: 0, .. }, _) | (_, Nan | Finite { significand: 0, .. }) => Nan,
            _ => Infinite { negative },
        }
    }

    pub fn over(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (Nan, _) | (_, Nan) | (Infinite { .. }, Infinite { .. }) => Nan,
            (Finite { significand: 0, .. }, Finite { significand: 0, .. }) => Nan,
            (Infinite { .. }, _) | (_, Finite { significand: 0, .. }) => Infinite { negative },
            (Finite { significand: 0, .. }, _) | (_, Infinite { .. }) => Self::zero(negative),
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => {
                let (a, a_exponent) = normalize(a, a_exponent, 125);
                Finite { negative, significand: (a / b) | u128::from(a % b != 0), exponent: a_exponent - b_exponent }
            }
        }
    }

    pub fn square_root(self) -> Self {
        match self {
            Finite { significand: 0, .. } | Infinite { negative: false } => self,
            Finite { negative: false, significand, exponent } => {
                let (square, exponent) = normalize(significand, exponent, 124);
                let square = square << (exponent & 1);
                let root = square.isqrt();
                Finite {
                    negative: false,
                    significand: root | u128::from(root * root != square),
                    exponent: exponent >> 1,
                }
            }
            _ => Nan,
        }
    }
}
