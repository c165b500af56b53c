//! Floating-point intrinsics that take several operations, or a function of libdevice.

use warpsmith_ir::{
    Access, Align, Builder, Diagnostic, Extension, Flags, FloatCond, IntCond, Op, Passing, Result, Rounding, Shape,
    Signature, Space, Type, Value, Values,
};

use super::Site;
use super::integer::low_bits;
use crate::lower::{Body, Operand};
use crate::opcodes::with_predicate;
use crate::program::{Cast, Operation};
use crate::types::Ty;

/// The first argument, and its lane type.
fn one_float(body: &Body<'_, '_>, site: &Site<'_>) -> Result<(Operand, Type)> {
    let [x] = site.take()?;
    Ok((x, body.lane_type(x.ty, Type::is_float, "a floating-point type")?))
}

/// The result's type, which must be integers in the shape of `like`, and its lane.
fn integer_result(body: &mut Body<'_, '_>, site: &Site<'_>, like: Operand) -> Result<(Ty, Type)> {
    let lane = body.lane_type(site.result, Type::is_int, "an integer")?;
    Ok((body.types_mut().with_lane(like.ty, lane)?, lane))
}

/// 16-bit floats are computed as `f32`.
fn widened(b: &mut Builder<'_>, value: Value) -> Value {
    if b.ty(value) == Type::F64 { value } else { b.convert(Op::FConvert, value, Type::F32) }
}

/// A constant of the type of `like`, which is `f32` or `f64`.
fn float_like(b: &mut Builder<'_>, like: Value, value: f64) -> Value {
    let ty = b.ty(like);
    b.constant(ty, if ty == Type::F64 { value.to_bits() } else { (value as f32).to_bits().into() })
}

pub fn multiply_add(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    if body.linker.options.fuse != Some(false) {
        return body.plain::<3>(site, Op::Fma);
    }
    let [x, y, z] = site.take()?;
    let product = body.arithmetic(Op::FMul, site.flags, &[x, y])?;
    body.arithmetic(Op::FAdd, site.flags, &[product, z])
}

/// Multiplying by one quiets a NaN, and flushes a subnormal where the function does.
pub fn canonicalize(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (x, lane) = one_float(body, site)?;
    let flags = body.float_flags(Op::FMul, Flags::NONE, lane) & Flags::FTZ;
    body.map_lanes(x.ty, &[x], |b, [x]| {
        let x = widened(b, x);
        let one = float_like(b, x, 1.0);
        let product = b.binary(Op::FMul, flags, x, one);
        b.convert(Op::FConvert, product, lane)
    })
}

/// Adds the largest float below one half, with which the sum reaches the next whole number only from a tie on.
fn half_away(b: &mut Builder<'_>, x: Value) -> Value {
    let below_half = if b.ty(x) == Type::F64 { 0.5f64.next_down() } else { 0.5f32.next_down().into() };
    let below_half = float_like(b, x, below_half);
    let nudge = b.binary(Op::CopySign, Flags::NONE, below_half, x);
    let sum = b.binary(Op::FAdd, Flags::NONE, x, nudge);
    b.unary(Op::Round(Rounding::TowardZero), Flags::NONE, sum)
}

pub fn round_half_away(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (x, lane) = one_float(body, site)?;
    body.map_lanes(x.ty, &[x], |b, [x]| {
        let x = widened(b, x);
        let rounded = half_away(b, x);
        b.convert(Op::FConvert, rounded, lane)
    })
}

pub fn round_to_integer<const HALF_AWAY: bool>(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (x, _) = one_float(body, site)?;
    let (ty, lane) = integer_result(body, site, x)?;
    body.map_lanes(ty, &[x], |b, [x]| {
        let x = widened(b, x);
        let rounded =
            if HALF_AWAY { half_away(b, x) } else { b.unary(Op::Round(Rounding::NearestEven), Flags::NONE, x) };
        b.convert(Op::FloatToSigned, rounded, lane)
    })
}

/// Rounds to nearest, and takes the neighbour if that went the wrong way.
pub fn truncate_with_rounding(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let ((x, _), nearest) = (one_float(body, site)?, body.converted(site, Cast::FpTrunc)?);
    // Whether a positive number, and a negative one, is to go away from zero.
    let away = match site.text {
        b"round.tonearest" => return Ok(nearest),
        b"round.towardzero" => [false, false],
        b"round.upward" => [true, false],
        b"round.downward" => [false, true],
        mode => return Err(Diagnostic::error(format!("PTX has no rounding mode \"{}\"", mode.escape_ascii()))),
    };
    body.map_lanes(site.result, &[x, nearest], |b, [x, nearest]| {
        let (back, bits, zero) = (b.convert(Op::FConvert, nearest, b.ty(x)), b.to_int(nearest), b.constant(b.ty(x), 0));
        let [if_positive, if_negative] =
            [(away[0], FloatCond::LESS, FloatCond::GREATER), (away[1], FloatCond::GREATER, FloatCond::LESS)].map(
                |(is_away, falls_short, overshoots)| {
                    let is_wrong = b.fcmp(if is_away { falls_short } else { overshoots }, back, x);
                    let neighbour = b.with_constant(Op::Add, bits, if is_away { 1 } else { -1 });
                    b.select(is_wrong, neighbour, bits)
                },
            );
        let is_negative = b.fcmp(FloatCond::LESS, x, zero);
        let rounded = b.select(is_negative, if_negative, if_positive);
        b.reinterpret(rounded, b.ty(nearest))
    })
}

pub fn compare(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let operation = with_predicate(Operation::CompareFloats(FloatCond::EQUAL, site.flags), site.text);
    body.operate(operation.ok_or_else(super::unknown_predicate)?, &site.take::<2>()?, site.result)
}

pub fn saturating_to_integer<const SIGNED: bool>(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (x, _) = one_float(body, site)?;
    let (ty, lane) = integer_result(body, site, x)?;
    let magnitude_bits = lane.bits(body.func.widths) - u32::from(SIGNED);
    body.try_map_lanes(ty, &[x], |body, [x]| {
        let x = widened(&mut body.b(), x);
        if (body.func.ty(x), lane) == (Type::F32, Type::I32) {
            // Only this conversion of PTX's both saturates and turns NaN into zero.
            return body.nvvm_unary(if SIGNED { "llvm.nvvm.f2i.rz" } else { "llvm.nvvm.f2ui.rz" }, x, lane);
        }
        let b = &mut body.b();
        let (greatest, zero) = (low_bits(b, lane, magnitude_bits), b.constant(lane, 0));
        let limit = 2f64.powi(magnitude_bits as i32);
        let (upper, lower) = (float_like(b, x, limit), float_like(b, x, if SIGNED { -limit } else { 0.0 }));
        let least = if SIGNED { b.not(greatest) } else { zero };
        let exceptions = [
            (FloatCond::GREATER | FloatCond::EQUAL, upper, greatest),
            (FloatCond::LESS | FloatCond::EQUAL, lower, least),
            (FloatCond::UNORDERED, x, zero),
        ];
        let converted = b.convert(if SIGNED { Op::FloatToSigned } else { Op::FloatToUnsigned }, x, lane);
        Ok(exceptions.into_iter().fold(converted, |result, (cond, bound, saturated)| {
            let applies = b.fcmp(cond, x, bound);
            b.select(applies, saturated, result)
        }))
    })
}

/// Each class is a range of bit patterns.
pub fn is_in_class(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let ((x, lane), classes) = (one_float(body, site)?, body.immediate(site.take::<2>()?[1])?);
    let fraction_bits = match lane {
        Type::F16 => 10,
        Type::BF16 => 7,
        Type::F32 => 23,
        _ => 52,
    };
    let (sign, normal) = (1u64 << (lane.bits(body.func.widths) - 1), 1u64 << fraction_bits);
    let (infinity, quiet) = (sign - normal, normal / 2);
    // The magnitudes, then LLVM's bit for the negative class and for the positive one.
    let ranges = [
        (0..1, 5, 6),
        (1..normal, 4, 7),
        (normal..infinity, 3, 8),
        (infinity..infinity + 1, 2, 9),
        (infinity + 1..infinity + quiet, 0, 0),
        (infinity + quiet..sign, 1, 1),
    ];
    // Ranges that touch and have the same signs need one test between them.
    let mut tests: Vec<(std::ops::Range<u64>, [bool; 2])> = Vec::new();
    for (range, negative, positive) in ranges {
        match (tests.last_mut(), [negative, positive].map(|bit| classes >> bit & 1 == 1)) {
            (_, [false, false]) => {}
            (Some((last, last_signs)), signs) if last.end == range.start && *last_signs == signs => {
                last.end = range.end
            }
            (_, signs) => tests.push((range, signs)),
        }
    }
    let ty = body.types_mut().with_lane(x.ty, Type::BOOL)?;
    body.map_lanes(ty, &[x], |b, [x]| {
        let bits = b.to_int(x);
        let magnitude = b.with_constant(Op::And, bits, (sign - 1) as i64);
        tests.iter().fold(b.constant(Type::BOOL, 0), |found, (range, signs)| {
            let (tested, base) = match signs {
                [true, true] => (magnitude, 0),
                [true, false] => (bits, sign),
                _ => (bits, 0),
            };
            let offset = b.with_constant(Op::Sub, tested, (base + range.start) as i64);
            let is_inside = b.icmp_constant(IntCond::Ult, offset, (range.end - range.start) as i64);
            b.or(found, is_inside)
        })
    })
}

pub fn to_half_bits(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let x = body.scalar(site.take::<1>()?[0], Type::is_float, "a floating-point type")?;
    let half = body.b().convert(Op::FConvert, x, Type::F16);
    Ok(Operand::scalar(Ty::I16, body.b().to_int(half)))
}

pub fn from_half_bits(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let bits = body.scalar(site.take::<1>()?[0], |ty| ty == Type::I16, "`i16`")?;
    let lane = body.lane_type(site.result, Type::is_float, "a floating-point type")?;
    let half = body.b().reinterpret(bits, Type::F16);
    Ok(Operand::scalar(body.types_mut().of_scalar(lane), body.b().convert(Op::FConvert, half, lane)))
}

/// Calls libdevice's function for the type of the first argument. The result has that type too.
fn libdevice(body: &mut Body<'_, '_>, stem: &str, args: &[Value]) -> Result<Value> {
    let ty = body.func.ty(args[0]);
    let mut args: Values =
        args.iter().map(|&arg| if body.func.ty(arg) == ty { widened(&mut body.b(), arg) } else { arg }).collect();
    let scalar = |&arg: &Value| Passing::Scalar(body.func.ty(arg), Extension::Zero);
    let signature = Signature { params: args.iter().map(scalar).collect(), result: Some(scalar(&args[0])) };
    let name = format!("__nv_{stem}{}", if ty == Type::F64 { "" } else { "f" });
    let function = body.linker.library_function(&name, signature, body.origin.span)?;
    args.insert(0, body.func.function_address(function));
    let result = body.emit_call(body.linker.module.symbols.functions[function].signature, &args)[0];
    Ok(body.b().convert(Op::FConvert, result, ty))
}

/// `approximation` names PTX's instruction, which serves if the call is marked `afn`.
pub fn transcendental(
    body: &mut Body<'_, '_>,
    site: &Site<'_>,
    stem: &str,
    approximation: Option<&str>,
) -> Result<Operand> {
    let (x, lane) = one_float(body, site)?;
    // libdevice's `exp2f` is that instruction itself.
    let approximation =
        approximation.filter(|&name| lane != Type::F64 && (name == "ex2" || site.flags.contains(Flags::APPROXIMATE)));
    body.try_map_lanes(x.ty, &[x], |body, [x]| {
        let Some(name) = approximation else { return libdevice(body, stem, &[x]) };
        let (name, x) =
            (format!("llvm.nvvm.{name}.approx{}.f", if body.ftz { ".ftz" } else { "" }), widened(&mut body.b(), x));
        let result = body.nvvm_unary(&name, x, Type::F32)?;
        Ok(body.b().convert(Op::FConvert, result, lane))
    })
}

pub fn of_two(body: &mut Body<'_, '_>, site: &Site<'_>, stem: &str) -> Result<Operand> {
    let ((x, _), [_, y]) = (one_float(body, site)?, site.take()?);
    body.types().expect(y.ty, x.ty)?;
    body.try_map_lanes(x.ty, &[x, y], |body, args| libdevice(body, stem, &args))
}

pub fn with_exponent(body: &mut Body<'_, '_>, site: &Site<'_>, stem: &str) -> Result<Operand> {
    let ((x, _), [_, exponent]) = (one_float(body, site)?, site.take()?);
    let lane = body.lane_type(exponent.ty, Type::is_int, "an integer")?;
    if body.types().is_vector(exponent.ty) {
        let expected = body.types_mut().with_lane(x.ty, lane)?;
        body.types().expect(exponent.ty, expected)?;
    }
    body.try_map_lanes(x.ty, &[x, exponent], |body, [x, mut exponent]| {
        let mut b = body.b();
        if b.func.bits(exponent) > 32 {
            exponent = b.with_constant(Op::SMin, exponent, i32::MAX.into());
            exponent = b.with_constant(Op::SMax, exponent, i32::MIN.into());
        }
        let exponent = b.sext_or_trunc(exponent, Type::I32);
        libdevice(body, stem, &[x, exponent])
    })
}

pub fn sine_and_cosine(body: &mut Body<'_, '_>, site: &Site<'_>, stems: [&str; 2]) -> Result<Operand> {
    let [sine, cosine] = stems.map(|stem| transcendental(body, site, stem, None));
    body.pair(sine?, cosine?)
}

pub fn fraction_and_exponent(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (x, _) = one_float(body, site)?;
    let lane = body.lane_type(body.types().member(site.result, 1)?.ty, Type::is_int, "an integer")?;
    let (slot, mut exponents) = (body.func.add_slot(Shape { size: 4, align: Align::of(4) }), Values::new());
    let address = body.b().space_cast(slot, Space::Generic);
    let fractions = body.try_map_lanes(x.ty, &[x], |body, [x]| {
        let fraction = libdevice(body, "frexp", &[x, address])?;
        let exponent = body.b().load(Access::plain(Align::of(4)), slot, Type::I32);
        exponents.push(body.b().sext_or_trunc(exponent, lane));
        Ok(fraction)
    })?;
    let ty = body.types_mut().with_lane(x.ty, lane)?;
    let exponents = body.join_lanes(ty, &exponents);
    body.pair(fractions, exponents)
}

pub fn fraction_and_whole(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (x, lane) = one_float(body, site)?;
    let whole = body.arithmetic(Op::Round(Rounding::TowardZero), Flags::NONE, &[x])?;
    let fraction = body.map_lanes(x.ty, &[x, whole], |b, [x, whole]| {
        // An infinity is whole, but its difference from itself is NaN.
        let (is_whole, difference) = (b.fcmp(FloatCond::EQUAL, x, whole), b.binary(Op::FSub, Flags::NONE, x, whole));
        let zero = b.constant(lane, 0);
        let magnitude = b.select(is_whole, zero, difference);
        b.binary(Op::CopySign, Flags::NONE, magnitude, x)
    })?;
    body.pair(fraction, whole)
}
