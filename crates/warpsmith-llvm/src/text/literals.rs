//! Integer and floating-point literals, in every notation from LLVM 7 to LLVM 23.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};
use warpsmith_ir::Type;

use crate::program::ConstantKind;
use crate::types::WideFloat;

/// Converting a decimal float takes quadratic time.
const MAX_DIGITS: usize = 2000;

/// An integer that is cut to `bits` bits, as LLVM does.
pub fn integer(text: &[u8], bits: u32) -> Option<ConstantKind> {
    let (digits, radix) = match text {
        [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16),
        [b'-', digits @ ..] | digits => (digits, 10),
    };
    // A digit makes at least one bit, so anything longer is no number of any type.
    if digits.is_empty() || digits.len() > Type::MAX_INT_BITS as usize {
        return None;
    }
    let mut limbs = vec![0u64; bits.div_ceil(64) as usize];
    for &digit in digits {
        let mut carry = u128::from((digit as char).to_digit(radix)?);
        for limb in &mut limbs {
            carry += u128::from(*limb) * u128::from(radix);
            (*limb, carry) = (carry as u64, carry >> 64);
        }
    }
    match (text[0], limbs.iter().rposition(|&limb| limb != 0)) {
        // `s0x` is as wide as its highest set bit, which is then the sign.
        (b's', Some(top)) => {
            limbs[top] |= u64::MAX << limbs[top].ilog2();
            limbs[top + 1..].fill(u64::MAX);
        }
        (b'-', _) => {
            let mut carry = true;
            limbs.iter_mut().for_each(|limb| (*limb, carry) = (!*limb).overflowing_add(carry.into()));
        }
        _ => {}
    }
    Some(if bits <= 64 { ConstantKind::Bits(limbs[0]) } else { ConstantKind::Limbs(limbs.into()) })
}

/// The bits of a float. `payload` is what a NaN has in parentheses.
pub fn float(text: &[u8], payload: Option<&[u8]>, ty: Type) -> Option<u64> {
    let text = str::from_utf8(text).ok()?;
    let payload = match payload {
        Some(payload) => Some(hexadecimal(str::from_utf8(payload).ok()?.strip_prefix("0x")?)?),
        None => None,
    };
    let is_decimal = text.contains('.') && !text.contains('x');
    match ty {
        Type::F32 if is_decimal => text.parse().ok().map(|value: f32| value.to_bits().into()),
        Type::F64 if is_decimal => text.parse().ok().map(f64::to_bits),
        Type::F16 if let Some(bits) = text.strip_prefix("0xH") => hexadecimal(bits).filter(|&bits| bits <= 0xffff),
        Type::BF16 if let Some(bits) = text.strip_prefix("0xR") => hexadecimal(bits).filter(|&bits| bits <= 0xffff),
        Type::F16 => float_of::<Half>(text, payload),
        Type::BF16 => float_of::<BFloat>(text, payload),
        Type::F32 => float_of::<Single>(text, payload),
        _ => float_of::<Double>(text, payload),
    }
}

/// The bits of a float of more than 64.
pub fn wide_float(text: &[u8], format: WideFloat) -> Option<ConstantKind> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() < MAX_DIGITS)?;
    let digits = |prefix| u128::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    let bits = match format {
        _ if text.starts_with("f0x") => digits("f0x")?,
        // These two have their low half first.
        WideFloat::Quad if text.starts_with("0xL") => digits("0xL")?.rotate_left(64),
        WideFloat::DoubleDouble => digits("0xM")?.rotate_left(64),
        WideFloat::Extended if text.starts_with("0xK") => digits("0xK")?,
        WideFloat::Quad => text.parse::<Quad>().ok()?.to_bits(),
        WideFloat::Extended => text.parse::<X87DoubleExtended>().ok()?.to_bits(),
    };
    Some(ConstantKind::Limbs([bits as u64, (bits >> 64) as u64].into()))
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

fn float_of<F: Float>(text: &str, payload: Option<u64>) -> Option<u64>
where
    Double: FloatConvert<F>,
{
    let (sign, fraction_bits) = (1u64 << (F::BITS - 1), F::PRECISION as u32 - 1);
    let (infinity, quiet) = (sign - (1 << fraction_bits), 1u64 << (fraction_bits - 1));
    if let Some(bits) = text.strip_prefix("f0x") {
        return hexadecimal(bits).filter(|&bits| bits >> 1 < sign);
    }
    // Plain hexadecimal digits are the bits of a double, whose value the type must hold exactly.
    if let Some(bits) = text.strip_prefix("0x").and_then(hexadecimal) {
        let (double, mut is_inexact) = (Double::from_bits(bits.into()), false);
        if double.is_nan() {
            let (sign, fraction) =
                (if double.is_negative() { sign } else { 0 }, (bits & ((1 << 52) - 1)) >> (52 - fraction_bits));
            return (fraction != 0).then_some(sign | infinity | fraction);
        }
        let converted: F = double.convert(&mut is_inexact).value;
        return (!is_inexact).then_some(converted.to_bits() as u64);
    }
    let magnitude = match (text.trim_start_matches(['+', '-']), payload) {
        ("inf", None) => infinity,
        ("qnan" | "nan", None) => infinity | quiet,
        ("nan", Some(payload)) if payload < quiet => infinity | quiet | payload,
        ("snan", Some(payload @ 1..)) if payload < quiet => infinity | payload,
        (digits, None) if digits.contains(['.', 'p']) && digits.len() < MAX_DIGITS => {
            digits.parse::<F>().ok()?.to_bits() as u64
        }
        _ => return None,
    };
    Some(if text.starts_with('-') { sign | magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_in_every_notation() {
        let cases: &[(&str, Option<&str>, Type, Option<u64>)] = &[
            ("1.500000e+00", None, Type::F32, Some(0x3fc0_0000)),
            ("0.1", None, Type::F32, Some(0x3dcc_cccd)),
            ("0.1", None, Type::F16, Some(0x2e66)),
            ("-0.0", None, Type::BF16, Some(0x8000)),
            ("0x3FB99999A0000000", None, Type::F32, Some(0x3dcc_cccd)),
            ("0x3FB999999999999A", None, Type::F32, None),
            ("0xFFF4000000000000", None, Type::F32, Some(0xffa0_0000)),
            ("0xH3C00", None, Type::F16, Some(0x3c00)),
            ("0xH3C00", None, Type::F32, None),
            ("f0x3AAAAAAB", None, Type::F32, Some(0x3aaa_aaab)),
            ("f0x3AAAAAAB", None, Type::F16, None),
            ("-0x1.8p+1", None, Type::F64, Some((-3f64).to_bits())),
            ("-inf", None, Type::F32, Some(0xff80_0000)),
            ("+qnan", None, Type::F16, Some(0x7e00)),
            ("+snan", Some("0x1"), Type::F32, Some(0x7f80_0001)),
            ("1", None, Type::F32, None),
        ];
        for &(text, payload, ty, bits) in cases {
            assert_eq!(float(text.as_bytes(), payload.map(str::as_bytes), ty), bits, "{ty} {text}");
        }
    }

    #[test]
    fn integers_of_any_width() {
        let limbs = |text: &str, bits| match integer(text.as_bytes(), bits) {
            Some(ConstantKind::Bits(bits)) => vec![bits],
            Some(ConstantKind::Limbs(limbs)) => limbs.into(),
            _ => Vec::new(),
        };
        assert_eq!(limbs("18446744073709551615", 64), [u64::MAX]);
        assert_eq!(limbs("18446744073709551616", 128), [0, 1]);
        assert_eq!(limbs("-18446744073709551616", 128), [0, u64::MAX]);
        assert_eq!(limbs("u0xff", 32), [255]);
        assert_eq!(limbs("s0x0ff", 64), [u64::MAX]);
        assert_eq!(limbs("1.0", 32), []);
    }
}
