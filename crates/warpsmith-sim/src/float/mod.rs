//! Floating-point formats, and arithmetic on them in every rounding mode.
//!
//! An operation first gives an [`Exact`] result, which [`Format::round`] then rounds once.

mod exact;
pub mod native;

pub use exact::Exact;
use warpsmith_ptx::syntax::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    #[inline]
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    #[inline]
    fn is_away_from_zero(self, negative: bool) -> bool {
        self == if negative { Self::Down } else { Self::Up }
    }
}

/// A binary format. Its values travel in the low bits of a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    pub fraction_bits: u32,
}

impl Format {
    pub const F64: Self = Self { exponent_bits: 11, fraction_bits: 52 };
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    /// The upper 19 bits of an `f32`.
    pub const TF32: Self = Self { exponent_bits: 8, fraction_bits: 10 };
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const E5M2: Self = Self { exponent_bits: 5, fraction_bits: 2 };
    /// Has no infinity, and only the largest magnitude is NaN.
    pub const E4M3: Self = Self { exponent_bits: 4, fraction_bits: 3 };

    /// The format of a type or of its elements.
    #[inline]
    pub fn of(ty: Type) -> Option<Self> {
        Some(match ty.element() {
            Type::F64 => Self::F64,
            Type::F32 => Self::F32,
            Type::Tf32 => Self::TF32,
            Type::Bf16 => Self::BF16,
            Type::F16 => Self::F16,
            Type::E5m2 => Self::E5M2,
            Type::E4m3 => Self::E4M3,
            _ => return None,
        })
    }

    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    #[inline]
    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    #[inline]
    pub fn is_negative(self, bits: u64) -> bool {
        bits & self.sign() != 0
    }

    /// The exponent of the smallest normal number.
    #[inline]
    pub fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    #[inline]
    pub fn one(self) -> u64 {
        ((1 - self.least_exponent()) as u64) << self.fraction_bits
    }

    #[inline]
    pub fn largest(self) -> u64 {
        if self == Self::E4M3 { 0x7e } else { self.sign() - (1 << self.fraction_bits) - 1 }
    }

    /// What an overflow gives.
    #[inline]
    fn infinity(self) -> u64 {
        self.largest() + u64::from(self != Self::E4M3)
    }

    /// The NaN that a GPU's operations produce.
    #[inline]
    pub fn nan(self) -> u64 {
        if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    #[inline]
    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    #[inline]
    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits).contains(&self.magnitude(bits))
    }

    /// The NaN that results from an operation. Only in double precision does one pass through: the first of `operands`.
    #[inline]
    pub fn nan_from(self, operands: &[u64]) -> u64 {
        let passed = operands.iter().find(|&&bits| self == Self::F64 && self.is_nan(bits));
        passed.map_or(self.nan(), |bits| bits | 1 << 51)
    }

    /// `.ftz`
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// `.sat`, which turns NaN into zero.
    #[inline]
    pub fn saturate(self, bits: u64) -> u64 {
        if self.is_nan(bits) || self.is_negative(bits) { 0 } else { bits.min(self.one()) }
    }

    /// `.relu`
    #[inline]
    pub fn rectify(self, bits: u64) -> u64 {
        match bits {
            _ if self.is_nan(bits) => self.nan(),
            _ if self.is_negative(bits) => 0,
            _ => bits,
        }
    }

    /// `.satfinite`
    #[inline]
    pub fn make_finite(self, bits: u64) -> u64 {
        if self.is_nan(bits) { bits } else { bits & self.sign() | self.magnitude(bits).min(self.largest()) }
    }

    #[inline]
    pub fn unpack(self, bits: u64) -> Exact {
        let (negative, magnitude) = (self.is_negative(bits), self.magnitude(bits));
        if magnitude > self.largest() {
            return if self.is_nan(bits) { Exact::Nan } else { Exact::Infinite { negative } };
        }
        // How many binades the number lies above those of the subnormals and of the smallest normal number.
        let binades = (magnitude >> self.fraction_bits).saturating_sub(1);
        let significand = (magnitude - (binades << self.fraction_bits)).into();
        Exact::Finite {
            negative,
            significand,
            exponent: binades as i32 + self.least_exponent() - self.fraction_bits as i32,
        }
    }

    #[inline]
    pub fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = |negative| if negative { self.sign() } else { 0 };
        let (negative, significand, exponent) = match value {
            Exact::Nan => return self.nan(),
            Exact::Infinite { negative } => return sign(negative) | self.infinity(),
            Exact::Finite { negative, significand: 0, .. } => return sign(negative),
            Exact::Finite { negative, significand, exponent } => (negative, significand, exponent),
        };
        let leading = (exponent + significand.ilog2() as i32).max(self.least_exponent());
        let dropped = leading - self.fraction_bits as i32 - exponent;
        // Two more bits stay at first: the half, and whether anything lies below it.
        let quarters = exact::shift_right_sticky(significand, dropped - 2) as u64;
        let rounds_up = match rounding {
            Rounding::Nearest => quarters & 3 == 3 || quarters & 7 == 6,
            directed => quarters & 3 != 0 && directed.is_away_from_zero(negative),
        };
        // The leading bit, and any carry out of it, add themselves to the exponent.
        let binades = (leading - self.least_exponent()) as u64;
        let magnitude = (binades << self.fraction_bits) + (quarters >> 2) + u64::from(rounds_up);
        let overflows = rounding == Rounding::Nearest || rounding.is_away_from_zero(negative);
        sign(negative) | magnitude.min(if overflows { self.infinity() } else { self.largest() })
    }

    /// Rounds under `.ftz`. The hardware flushes what is subnormal when rounded to full precision, and so some values
    /// that [`Format::round`] takes up to the smallest normal number.
    #[inline]
    pub fn round_flushing(self, value: Exact, rounding: Rounding) -> u64 {
        let (bits, twice) = (self.round(value, rounding), self.round(value.doubled(), rounding));
        if self.magnitude(twice) < 2 << self.fraction_bits { bits & self.sign() } else { bits }
    }

    /// Every format fits in an `f64`.
    #[inline]
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::TF32 => f32::from_bits((bits as u32) << 13).into(),
            Self::BF16 => native::from_bf16(bits as u32).into(),
            Self::F16 => native::from_f16(bits as u32).into(),
            _ => f64::from_bits(Self::F64.round(self.unpack(bits), Rounding::Nearest)),
        }
    }

    #[inline]
    pub fn nearest(self, value: f64) -> u64 {
        self.round(Self::F64.unpack(value.to_bits()), Rounding::Nearest)
    }

    /// `min` or `max`: a NaN loses to a number, and -0 is less than +0.
    #[inline]
    pub fn extreme(self, a: u64, b: u64, greater: bool) -> u64 {
        let rank = |bits| if self.is_negative(bits) { -1 - self.magnitude(bits) as i64 } else { bits as i64 };
        match (self.is_nan(a), self.is_nan(b)) {
            (true, true) => self.nan_from(&[b]),
            (true, false) => b,
            (false, false) if (rank(b) > rank(a)) == greater => b,
            (false, _) => a,
        }
    }
}
