//! The common cases in the host's own arithmetic, written without branches or calls so that they vectorize.

use super::Format;

/// Replaces any NaN with the GPU's.
#[inline(always)]
pub fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::from_bits(0x7fff_ffff) } else { value }
}

/// The `result` of a double-precision operation, with [`Format::nan_from`] in place of any NaN.
#[inline(always)]
pub fn passing_nan<const N: usize>(result: f64, operands: [f64; N]) -> f64 {
    let mut nan = Format::F64.nan();
    for index in (0..N).rev() {
        nan = if operands[index].is_nan() { operands[index].to_bits() | 1 << 51 } else { nan };
    }
    if result.is_nan() { f64::from_bits(nan) } else { result }
}

#[inline(always)]
pub fn flush_if(ftz: bool, value: f32) -> f32 {
    let bits = value.to_bits();
    if ftz && bits & 0x7f80_0000 == 0 { f32::from_bits(bits & 0x8000_0000) } else { value }
}

/// [`Format::round_flushing`], from an operation's `result` and its result for twice the value.
#[inline(always)]
pub fn flush_tiny(result: f32, twice: f32) -> f32 {
    if twice.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(result) } else { result }
}

/// [`Format::extreme`] in single precision.
#[inline(always)]
pub fn extreme(a: f32, b: f32, greater: bool) -> f32 {
    let rank = |value: f32| value.to_bits() as i32 ^ ((value.to_bits() as i32 >> 31) as u32 >> 1) as i32;
    if a.is_nan() | (!b.is_nan() & ((rank(b) > rank(a)) == greater)) { b } else { a }
}

/// The low half of a word as an `f16`.
#[inline(always)]
pub fn from_f16(word: u32) -> f32 {
    let magnitude = word & 0x7fff;
    let bits = match magnitude {
        0..0x400 => (magnitude as i32 as f32 * (1.0 / (1 << 24) as f32)).to_bits(),
        0x400..0x7c00 => (magnitude << 13) + (112 << 23),
        _ => magnitude << 13 | 0x7f80_0000,
    };
    f32::from_bits(bits | (word & 0x8000) << 16)
}

#[inline(always)]
pub fn from_bf16(word: u32) -> f32 {
    f32::from_bits(word << 16)
}

/// Rounds to the nearest `f16`.
#[inline(always)]
pub fn to_f16(value: f32) -> u32 {
    let magnitude = value.abs().to_bits();
    // Adding a half rounds to a multiple of 2^-24, which is the spacing of the subnormals.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub(112 << 23) >> 13;
    let rounded = if magnitude < 113 << 23 { subnormal } else { normal.min(0x7c00) };
    if value.is_nan() { 0x7fff } else { rounded | value.to_bits() >> 16 & 0x8000 }
}

/// Rounds to the nearest `bf16`.
#[inline(always)]
pub fn to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { 0x7fff } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16 }
}

/// `a * b + c` for halves of either kind, with the lowest bit set if it is inexact. Rounding that to a half gives the
/// same as rounding the exact result.
#[inline(always)]
pub fn fma_to_odd(a: f32, b: f32, c: f32) -> f32 {
    let (product, c) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + c;
    // Knuth's two-sum recovers what the addition lost.
    let part = sum - product;
    let lost = (product - (sum - part)) + (c - part);
    let rounded = sum as f32;
    let excess = (sum - f64::from(rounded)) + lost;
    let is_inexact = rounded.is_finite() & (excess != 0.0);
    let went_outward = is_inexact & (excess.is_sign_negative() != sum.is_sign_negative());
    f32::from_bits(rounded.to_bits().wrapping_sub(went_outward.into()) | u32::from(is_inexact))
}

/// `2^x`, within one unit in the last place.
#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    let x = f64::from(x.clamp(-160.0, 160.0));
    let shifted = x + ROUNDER;
    let t = (x - (shifted - ROUNDER)) * std::f64::consts::LN_2;
    let mut series = 1.0 / 40320.0;
    for coefficient in [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * t + coefficient;
    }
    (series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)) as f32
}
