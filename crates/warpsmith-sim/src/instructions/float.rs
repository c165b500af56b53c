//! Floating-point arithmetic, in every precision.
//!
//! Rounding to nearest runs on the host's vector unit, and the other modes on [`Exact`]. A multiplication and an
//! addition are never fused, though `ptxas` may fuse those without a rounding mode.

use warpsmith_ptx::syntax::Type::{self, Bf16, Bf16x2, F16, F16x2, F32, F64};
use warpsmith_ptx::syntax::{Keyword, Opcode};

use crate::decode::{Decoded, Decoder, require, unknown_form};
use crate::float::native::{self, canonical, flush_if, flush_tiny, passing_nan};
use crate::float::{Exact, Format, Rounding};
use crate::machine::Slot;

pub const TYPES: [Type; 6] = [F32, F64, F16, F16x2, Bf16, Bf16x2];
/// The NaN that a tensor copy fills in beyond a tensor's bounds.
pub const OUT_OF_BOUNDS_NAN: u64 = 0x7ff7;

pub fn format(ty: Type) -> Format {
    Format::of(ty).expect("the type was checked")
}

/// Applies `compute` to the elements of a scalar or a packed type, flushing before and after if `ftz`.
pub fn each_element<const N: usize>(
    d: &mut Decoder,
    result: Slot,
    sources: [Slot; N],
    ftz: bool,
    compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) {
    let (format, is_packed) = (format(result.ty), result.ty.is_packed());
    let flush = move |bits| if ftz { format.flush(bits) } else { bits };
    let mask = u64::MAX >> (64 - result.ty.element().bits());
    d.each(result, sources, move |values| {
        let element = |shift: u32| {
            let mut elements = values;
            elements.iter_mut().for_each(|value| *value = flush(*value >> shift & mask));
            flush(compute(elements)) << shift
        };
        if is_packed { element(0) | element(16) } else { element(0) }
    });
}

/// Emits a single-precision operation with the GPU's NaN, and with `.ftz` if asked.
macro_rules! single {
    ($d:ident.$map:ident($result:expr, $sources:expr, $ftz:expr, |$($operand:ident),*| $value:expr)) => {
        if $ftz {
            $d.$map($result, $sources, #[inline(always)] move |$($operand: f32),*| {
                $(let $operand = flush_if(true, $operand);)*
                canonical(flush_if(true, $value))
            })
        } else {
            $d.$map($result, $sources, #[inline(always)] move |$($operand: f32),*| canonical($value))
        }
    };
}

/// Emits a double-precision operation with the GPU's NaN: that of the first operand in `$order` to have one.
macro_rules! double {
    ($d:ident.$map:ident($result:expr, $sources:expr, |$($operand:ident),*| $value:expr, $order:expr)) => {
        $d.$map($result, $sources, #[inline(always)] |$($operand: f64),*| passing_nan($value, $order))
    };
}

pub fn arithmetic(d: &mut Decoder, opcode: Opcode) -> Decoded {
    use Opcode::{Add, Div, Fma, Mad, Mul, Rcp, Sqrt, Sub};
    let ty = d.type_among(if matches!(opcode, Div | Rcp | Sqrt) { &[F32, F64] } else { &TYPES })?;
    let ftz = d.flag(Keyword::Ftz);
    let (result, sources) = match opcode {
        Rcp | Sqrt => d.uniform(ty).map(|(result, [a])| (result, [a; 3]))?,
        Fma | Mad => d.uniform(ty)?,
        _ => d.uniform(ty).map(|(result, [a, b])| (result, [a, b, b]))?,
    };
    let [a, b, _] = sources;
    let approximation =
        if matches!(opcode, Div | Rcp | Sqrt) { d.one_of(&[Keyword::Approx, Keyword::Full]) } else { None };
    let rounding = d.rounding().unwrap_or(Rounding::Nearest);
    let fills_with_zero = opcode == Fma && ty.element().bits() == 16 && d.flag(Keyword::Oob);

    match (ty, opcode) {
        (F64, Rcp) if approximation.is_some() && ftz => upper_word(d, result, a, f64::recip),
        (F64, _) if approximation.is_some() || ftz => return unknown_form(),
        (_, Div) if approximation.is_some() => {
            // `div.approx` lets the reciprocal of a huge divisor flush to zero; `div.full` scales it down first.
            let scale_of_huge = if approximation == Some(Keyword::Full) { 0.25 } else { 1.0 };
            single!(d.map2(result, [a, b], ftz, |a, b| {
                let scale = if b.abs() > 1.0 / f32::MIN_POSITIVE { scale_of_huge } else { 1.0 };
                let scale = if b.abs() < f32::MIN_POSITIVE { (1 << 24) as f32 } else { scale };
                a * scale * flush_if(true, 1.0 / (b * scale))
            }));
        }
        _ if rounding != Rounding::Nearest || fills_with_zero || ftz && ty != F32 => {
            let format = format(ty);
            each_element(d, result, sources, ftz, move |operands| {
                let [a, b, c] = [format.unpack(operands[0]), format.unpack(operands[1]), format.unpack(operands[2])];
                let exact = match opcode {
                    _ if fills_with_zero
                        && operands[..2].iter().any(|&bits| format.magnitude(bits) == OUT_OF_BOUNDS_NAN) =>
                    {
                        return 0;
                    }
                    Add => a.plus(b, rounding),
                    Sub => a.plus(b.negated(), rounding),
                    Mul => a.times(b),
                    Div => a.over(b),
                    Rcp => Exact::ONE.over(a),
                    Sqrt => a.square_root(),
                    _ => a.times(b).plus(c, rounding),
                };
                match exact {
                    Exact::Nan if opcode == Div => format.nan_from(&operands),
                    Exact::Nan => format.nan_from(&[operands[1], operands[2], operands[0]]),
                    _ if ftz => format.round_flushing(exact, rounding),
                    _ => format.round(exact, rounding),
                }
            });
        }
        // Sums this small are exact, and no reciprocal lies so close to the smallest normal number.
        (F32, Mul) if ftz => single!(d.map2(result, [a, b], true, |a, b| flush_tiny(a * b, (a + a) * b))),
        (F32, Div) if ftz => single!(d.map2(result, [a, b], true, |a, b| flush_tiny(a / b, (a + a) / b))),
        (F32, Fma | Mad) if ftz => {
            single!(d.map3(result, sources, true, |a, b, c| flush_tiny(a.mul_add(b, c), (a + a).mul_add(b, c + c))))
        }
        (F32, Add) => single!(d.map2(result, [a, b], ftz, |a, b| a + b)),
        (F32, Sub) => single!(d.map2(result, [a, b], ftz, |a, b| a - b)),
        (F32, Mul) => single!(d.map2(result, [a, b], false, |a, b| a * b)),
        (F32, Div) => single!(d.map2(result, [a, b], false, |a, b| a / b)),
        (F32, Rcp) => single!(d.map1(result, [a], ftz, |a| 1.0 / a)),
        // Given a plain `sqrt`, the host's compiler would take its own NaN for as good as the GPU's.
        (F32, Sqrt) => {
            single!(d.map1(result, [a], ftz, |a| if a < 0.0 { f32::NAN } else { a.abs().sqrt().copysign(a) }))
        }
        (F32, _) => single!(d.map3(result, sources, false, |a, b, c| a.mul_add(b, c))),
        (F64, Add) => double!(d.map2(result, [a, b], |a, b| a + b, [b, a])),
        (F64, Sub) => double!(d.map2(result, [a, b], |a, b| a - b, [b, a])),
        (F64, Mul) => double!(d.map2(result, [a, b], |a, b| a * b, [b, a])),
        (F64, Div) => double!(d.map2(result, [a, b], |a, b| a / b, [a, b])),
        (F64, Rcp) => double!(d.map1(result, [a], |a| 1.0 / a, [a])),
        (F64, Sqrt) => double!(d.map1(result, [a], |a| a.sqrt(), [a])),
        (F64, _) => double!(d.map3(result, sources, |a, b, c| a.mul_add(b, c), [b, c, a])),
        _ => halves(d, opcode, result, sources),
    }

    let format = format(ty);
    if d.flag(Keyword::Sat) {
        each_element(d, result, [result], false, move |[value]| format.saturate(value));
    } else if opcode == Fma && d.flag(Keyword::Relu) {
        each_element(d, result, [result], false, move |[value]| format.rectify(value));
    }
    Ok(())
}

/// As in the hardware, every operation on halves is a fused multiply-add of pairs.
fn halves(d: &mut Decoder, opcode: Opcode, result: Slot, [a, b, c]: [Slot; 3]) {
    let format = format(result.ty);
    let mut pair = |bits: u64| d.constant(bits * 0x1_0001, result.ty);
    let sources = match opcode {
        Opcode::Add => [b, pair(format.one()), a],
        Opcode::Sub => [b, pair(format.one() | format.sign()), a],
        Opcode::Mul => [a, b, pair(format.sign())],
        _ => [a, b, c],
    };
    macro_rules! fused {
        ($widen:path, $narrow:path) => {
            for_both_halves(
                d,
                result,
                sources,
                #[inline(always)]
                |a, b, c| $narrow(native::fma_to_odd($widen(a), $widen(b), $widen(c))),
            )
        };
    }
    if format == Format::F16 {
        fused!(native::from_f16, native::to_f16)
    } else {
        fused!(native::from_bf16, native::to_bf16)
    }
}

fn for_both_halves(
    d: &mut Decoder,
    result: Slot,
    sources: [Slot; 3],
    compute: impl Fn(u32, u32, u32) -> u32 + Copy + Send + Sync + 'static,
) {
    d.map3(
        result,
        sources,
        #[inline(always)]
        move |a: u32, b: u32, c: u32| compute(a, b, c) | compute(a >> 16, b >> 16, c >> 16) << 16,
    );
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64`, which read and write only the upper 32 bits.
fn upper_word(d: &mut Decoder, result: Slot, source: Slot, function: fn(f64) -> f64) {
    const UPPER: u64 = 0xffff_ffff << 32;
    each_element(d, result, [source], true, move |[a]| match function(f64::from_bits(a & UPPER)) {
        value if value.is_nan() => UPPER >> 1 & UPPER,
        value => value.to_bits() & UPPER,
    });
}

/// These are more accurate than the hardware's, whose errors the manual only bounds.
pub fn approximate(d: &mut Decoder, opcode: Opcode) -> Decoded {
    let ty = d.type_among(&TYPES)?;
    let (result, [a]) = d.uniform(ty)?;
    d.required(&[Keyword::Approx])?;
    let ftz = d.flag(Keyword::Ftz);
    let function: fn(f64) -> f64 = match opcode {
        Opcode::Rsqrt => |a| 1.0 / a.sqrt(),
        // The hardware's unit flushes subnormal inputs even without `.ftz`.
        Opcode::Sin => |a| if a.abs() < f32::MIN_POSITIVE.into() { a * 0.0 } else { a.sin() },
        Opcode::Cos => f64::cos,
        Opcode::Lg2 => f64::log2,
        Opcode::Ex2 => f64::exp2,
        _ => f64::tanh,
    };
    match (opcode, ty) {
        (Opcode::Rsqrt, F32) => single!(d.map1(result, [a], ftz, |a| 1.0 / a.sqrt())),
        (Opcode::Ex2, F32) => single!(d.map1(result, [a], ftz, |a| native::exp2(a))),
        (Opcode::Rsqrt, F64) if ftz => upper_word(d, result, a, function),
        (Opcode::Rsqrt, F64) => double!(d.map1(result, [a], |a| 1.0 / a.sqrt(), [a])),
        _ => {
            require(ty == F32 || ty != F64 && matches!(opcode, Opcode::Ex2 | Opcode::Tanh))?;
            let format = format(ty);
            each_element(d, result, [a], ftz, move |[a]| format.nearest(function(format.to_f64(a))));
        }
    }
    Ok(())
}

/// The hardware computes `abs` and `neg` as additions, so they treat a NaN as those do.
pub fn sign(d: &mut Decoder, opcode: Opcode) -> Decoded {
    let ty = d.type_among(&TYPES)?;
    let (result, [a]) = d.uniform(ty)?;
    let (format, ftz) = (format(ty), ty != F64 && d.flag(Keyword::Ftz));
    let (kept, flipped) = if opcode == Opcode::Abs { (!format.sign(), 0) } else { (u64::MAX, format.sign()) };
    match ty {
        F32 => single!(d.map1(result, [a], ftz, |a| f32::from_bits(a.to_bits() & kept as u32 ^ flipped as u32))),
        F64 => d.map1(result, [a], move |a: f64| passing_nan(f64::from_bits(a.to_bits() & kept ^ flipped), [a])),
        _ => each_element(
            d,
            result,
            [a],
            ftz,
            move |[a]| if format.is_nan(a) { format.nan() } else { a & kept ^ flipped },
        ),
    }
    Ok(())
}

pub fn copysign(d: &mut Decoder) -> Decoded {
    let ty = d.type_among(&[F32, F64])?;
    let (result, [sign, magnitude]) = d.uniform(ty)?;
    let top = result.rows() - 1;
    d.map2(result.word(top), [magnitude.word(top), sign.word(top)], f32::copysign);
    if ty == F64 {
        d.copy(result.word(0), magnitude.word(0));
    }
    Ok(())
}

pub fn extreme(d: &mut Decoder, greater: bool) -> Decoded {
    let ty = d.type_among(&TYPES)?;
    let (result, sources) = d.uniform(ty)?;
    let (format, ftz) = (format(ty), ty != F64 && d.flag(Keyword::Ftz));
    let propagates_nan = d.flag(Keyword::PropagateNan);
    let combines_signs = d.flag(Keyword::Xorsign);
    require(combines_signs == d.flag(Keyword::Abs))?;
    if ty == F32 && !combines_signs {
        single!(d.map2(result, sources, ftz, |a, b| {
            if propagates_nan & (a.is_nan() | b.is_nan()) { f32::NAN } else { native::extreme(a, b, greater) }
        }));
        return Ok(());
    }
    each_element(d, result, sources, ftz, move |[a, b]| {
        if propagates_nan && (format.is_nan(a) || format.is_nan(b)) {
            return format.nan();
        }
        if !combines_signs {
            return format.extreme(a, b, greater);
        }
        let magnitude = format.extreme(format.magnitude(a), format.magnitude(b), greater);
        if format.is_nan(magnitude) { magnitude } else { magnitude | (a ^ b) & format.sign() }
    });
    Ok(())
}
