//! Conversions that the target lacks. Each still rounds only once.

use warpsmith_ir::{Effects, Flags, FloatCond, Function, Inst, Op, Type, Value};

use super::integer::container;
use super::template::Template;
use super::{Legalizer, Rewrite, wide};
use crate::Machine;

#[inline]
pub fn rule(func: &Function, inst: Inst, op: Op, machine: Machine) -> Option<Rewrite> {
    use Type::*;
    let types = (func.ty(func.args(inst)[0]), func.ty(func.result(inst)));
    Some(Rewrite::Value(match types {
        _ if op == Op::Pack => {
            let converts_both =
                machine.has(80, 70) && func.args(inst).iter().all(|&lane| narrowed(func, lane).is_some());
            return converts_both.then_some(Rewrite::Value(narrow_pair));
        }
        (Int(65..), _) => wide::to_float,
        (_, Int(65..)) => wide::from_float,
        (Int(bits), _) if !matches!(bits, 16 | 32 | 64) => extend_first,
        (_, Int(bits)) if !matches!(bits, 16 | 32 | 64) => truncate_after,
        (F16, BF16) | (BF16, F16) => through_single_precision,
        (BF16, F32) if pair_with_high_half(func, func.arg(inst, 0)).is_some() => clear_low_half,
        (BF16, _) | (_, BF16) if machine.has(90, 78) => return None,
        (F32, BF16) if machine.has(80, 70) => return None,
        (F32, BF16) => round_bits,
        (BF16, F32) => append_zeros,
        (BF16, _) | (Int(16), BF16) => through_single_precision,
        (_, BF16) => through_odd_rounding,
        _ => return None,
    }))
}

/// The `f32` that a 16-bit float was rounded from.
fn narrowed(func: &Function, half: Value) -> Option<Value> {
    let inst = func.defining_inst(half).filter(|&inst| func.op(inst) == Op::FConvert && func.bits(half) == 16)?;
    Some(func.arg(inst, 0)).filter(|&source| func.ty(source) == Type::F32 && !func.flags(inst).contains(Flags::FTZ))
}

/// One instruction rounds two values and packs them.
fn narrow_pair(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (halves, ty) = (b.func.operands::<2>(inst), b.ty(b.func.result(inst)));
    let text =
        if b.ty(halves[0]) == Type::F16 { "cvt.rn.f16x2.f32 $0, $2, $1;" } else { "cvt.rn.bf16x2.f32 $0, $2, $1;" };
    let sources = halves.map(|half| narrowed(b.func, half).expect("the rule checked both halves"));
    b.assembly(Template::new(text, Effects::PURE), &sources, &[ty]).get(0)
}

fn extend_first(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (op, [x], ty) = (b.func.op(inst), b.func.operands(inst), b.ty(b.func.result(inst)));
    let larger = container(b.func.bits(x));
    let x = b.convert(if op == Op::SignedToFloat { Op::SExt } else { Op::ZExt }, x, larger);
    b.convert(op, x, ty)
}

fn truncate_after(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (op, [x], bits) = (b.func.op(inst), b.func.operands(inst), b.func.bits(b.func.result(inst)));
    let whole = b.convert(op, x, container(bits));
    b.convert(Op::Trunc, whole, Type::int(bits))
}

/// For a source that `f32` holds exactly.
fn through_single_precision(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (op, [x], ty) = (b.func.op(inst), b.func.operands(inst), b.ty(b.func.result(inst)));
    let (first, second) = if b.ty(x).is_int() { (op, Op::FConvert) } else { (Op::FConvert, op) };
    let single = b.convert(first, x, Type::F32);
    b.convert(second, single, ty)
}

fn through_odd_rounding(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let [x] = b.func.operands(inst);
    let kind = match b.func.op(inst) {
        Op::SignedToFloat => 's',
        Op::UnsignedToFloat => 'u',
        _ => 'f',
    };
    let single = round_to_odd(b, "cvt", &format!(".f32.{kind}{} $0, $1;", b.func.bits(x)), &[x]);
    b.convert(Op::FConvert, single, Type::BF16)
}

/// An `f32` instruction's result, rounded to the neighbour whose last bit is set if it is not exact.
///
/// That bit stands for all that were lost, so rounding again to a shorter type is as good as rounding once; see Boldo
/// and Melquiond, "When double rounding is odd" (2005).
pub fn round_to_odd(b: &mut Legalizer<'_>, opcode: &str, rest: &str, args: &[Value]) -> Value {
    let [down, up] = [".rm", ".rp"]
        .map(|mode| b.assembly(Template::new([opcode, mode, rest].concat(), Effects::PURE), args, &[Type::F32]).get(0));
    let bits = b.to_int(down);
    let is_odd = b.convert(Op::Trunc, bits, Type::BOOL);
    b.select(is_odd, down, up)
}

/// `x`, with a subnormal `f32` made zero if the flags ask for it.
pub fn flushed(b: &mut Legalizer<'_>, x: Value, flags: Flags) -> Value {
    if !flags.contains(Flags::FTZ) || b.ty(x) != Type::F32 {
        return x;
    }
    let one = b.constant(Type::F32, 1_f32.to_bits().into());
    b.binary(Op::FMul, Flags::FTZ, x, one)
}

/// A `bf16` is the high half of the `f32` of the same value.
fn append_zeros(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (lanes, flags) = ([b.constant(Type::BF16, 0), b.func.arg(inst, 0)], b.func.flags(inst));
    let single = b.pack(&lanes, Type::F32);
    flushed(b, single, flags)
}

fn pair_with_high_half(func: &Function, half: Value) -> Option<Value> {
    func.matches(half, Op::Extract(1)).map(|[pair]| pair).filter(|&pair| func.bits(pair) == 32)
}

/// One instruction, where `ptxas` would move the half down and up again.
fn clear_low_half(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (pair, flags) = (pair_with_high_half(b.func, b.func.arg(inst, 0)), b.func.flags(inst));
    let bits = b.to_int(pair.expect("the rule checked it"));
    let high = b.with_constant(Op::And, bits, 0xffff_0000);
    let single = b.reinterpret(high, Type::F32);
    flushed(b, single, flags)
}

/// Adds just under half a unit, or exactly half if the kept part is odd, and drops the low half.
fn round_bits(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let x = flushed(b, b.func.arg(inst, 0), b.func.flags(inst));
    let bits = b.to_int(x);
    let kept = b.with_constant(Op::LShr, bits, 16);
    let (parity, biased) = (b.with_constant(Op::And, kept, 1), b.with_constant(Op::Add, bits, 0x7fff));
    let (rounded, nan) = (b.add(biased, parity), b.constant(Type::I32, 0x7fff_0000));
    let is_nan = b.fcmp(FloatCond::UNORDERED, x, x);
    let result = b.select(is_nan, nan, rounded);
    b.extract(result, 1, Type::BF16)
}
