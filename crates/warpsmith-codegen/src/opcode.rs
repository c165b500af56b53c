//! Chooses the PTX instruction for a float operation, an ordered access or a fence.
//!
//! Both writers ask here, so that C++ rounds, flushes and orders exactly as the PTX does.

use warpsmith_ir::{Access, Flags, Function, Inst, Op, Ordering, RmwOp, Scope, Space, Type};

use crate::Machine;
use crate::machine::semantics;

/// By the bits of a `FloatCond`. Legalization removes the first and the last.
const FLOAT_CONDITIONS: [&str; 16] =
    ["", ".eq", ".gt", ".ge", ".lt", ".le", ".ne", ".num", ".nan", ".equ", ".gtu", ".geu", ".ltu", ".leu", ".neu", ""];

/// The type of an integer of 8, 16, 32 or 64 bits. `letter` is `b`, `s` or `u`.
#[inline]
pub fn int_type(letter: u8, bits: u32) -> &'static str {
    let names = match letter {
        b'b' => [".b8", ".b16", ".b32", ".b64"],
        b's' => [".s8", ".s16", ".s32", ".s64"],
        _ => [".u8", ".u16", ".u32", ".u64"],
    };
    names[bits.trailing_zeros() as usize - 3]
}

fn float_type(ty: Type) -> &'static str {
    match ty {
        Type::F16 => ".f16",
        Type::BF16 => ".bf16",
        Type::F32 => ".f32",
        Type::F64 => ".f64",
        Type::F16x2 => ".f16x2",
        Type::BF16x2 => ".bf16x2",
        Type::Int(_) | Type::Ptr(_) => unreachable!("{ty} is no float"),
    }
}

/// The pieces of the opcode of an operation on floats, and the positions of the arguments that it takes.
#[inline]
pub fn float(func: &Function, inst: Inst, op: Op) -> ([&'static str; 5], &'static [usize]) {
    use Op::*;
    let (first, result, flags) = (func.arg(inst, 0), func.result(inst), func.flags(inst));
    let (from, ty) = (func.ty(first), func.ty(result));
    let ftz = if flags.contains(Flags::FTZ) && (from == Type::F32 || ty == Type::F32) { ".ftz" } else { "" };
    // `ptxas` may fuse what names no rounding mode.
    let rounding = if flags.contains(Flags::CONTRACT) { "" } else { ".rn" };
    let accuracy = if flags.contains(Flags::APPROXIMATE) && ty == Type::F32 { ".approx" } else { ".rn" };
    let letter = if matches!(op, FloatToSigned | SignedToFloat) { b's' } else { b'u' };
    let one = if ty == Type::F32 { 1_f32.to_bits().into() } else { 1_f64.to_bits() };
    let is_div_full = ty == Type::F32 && flags & (Flags::DIV_FULL | Flags::APPROXIMATE) == Flags::DIV_FULL;
    let plain = |name, modifier| [name, modifier, ftz, "", float_type(ty)];
    let opcode = match op {
        FAdd => plain("add", rounding),
        FSub => plain("sub", rounding),
        FMul => plain("mul", rounding),
        Fma => plain("fma", ".rn"),
        // The reciprocal is within one unit in the last place, which is better than `div.full` promises.
        FDiv if func.as_bits(first) == Some(one) => {
            return (plain("rcp", if is_div_full { ".approx" } else { accuracy }), &[1]);
        }
        FDiv => plain("div", if is_div_full { ".full" } else { accuracy }),
        Sqrt => plain("sqrt", accuracy),
        Rsqrt => plain("rsqrt", ".approx"),
        FNeg => plain("neg", ""),
        FAbs => plain("abs", ""),
        FMin => plain("min", ""),
        FMax => plain("max", ""),
        FMinimum => ["min", "", ftz, ".NaN", float_type(ty)],
        FMaximum => ["max", "", ftz, ".NaN", float_type(ty)],
        CopySign => return (["copysign", "", "", "", float_type(ty)], &[1, 0]),
        Round(mode) => ["cvt", [".rni", ".rzi", ".rmi", ".rpi"][mode as usize], ftz, float_type(ty), float_type(ty)],
        FCmp(cond) => ["setp", FLOAT_CONDITIONS[usize::from(cond.bits())], ftz, "", float_type(from)],
        FConvert => {
            let rounding = if func.bits(result) < func.bits(first) { ".rn" } else { "" };
            ["cvt", rounding, ftz, float_type(ty), float_type(from)]
        }
        FloatToSigned | FloatToUnsigned => ["cvt", ".rzi", ftz, int_type(letter, func.bits(result)), float_type(from)],
        SignedToFloat | UnsignedToFloat => ["cvt", ".rn", "", float_type(ty), int_type(letter, func.bits(first))],
        _ => unreachable!("legalization left {op:?}"),
    };
    (opcode, &[0, 1, 2][..func.args(inst).len()])
}

/// The operation and the type of an `atom`.
pub fn atomic(func: &Function, inst: Inst) -> [&'static str; 2] {
    use RmwOp::*;
    let (ty, bits) = (func.ty(func.result(inst)), func.bits(func.result(inst)));
    let Op::Rmw(op, _) = func.op(inst) else { return [".cas", int_type(b'b', bits)] };
    let (name, letter) = match op {
        Exchange => (".exch", b'b'),
        Add => (".add", b'u'),
        And => (".and", b'b'),
        Or => (".or", b'b'),
        Xor => (".xor", b'b'),
        SMax => (".max", b's'),
        SMin => (".min", b's'),
        UMax => (".max", b'u'),
        UMin => (".min", b'u'),
        IncrementWrap => (".inc", b'u'),
        DecrementWrap => (".dec", b'u'),
        FAdd => return [if matches!(ty, Type::F32 | Type::F64) { ".add" } else { ".add.noftz" }, float_type(ty)],
        _ => unreachable!("legalization left an atomic {op:?}"),
    };
    [name, int_type(letter, bits)]
}

/// How a load, a store or an atomic operation is ordered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub semantics: &'static str,
    pub scope: &'static str,
    /// A sequentially consistent fence must come first.
    pub needs_fence: bool,
}

impl Qualifiers {
    /// For a load or a store. Memory that no other thread writes has none.
    #[inline]
    pub fn of_access(machine: Machine, access: Access, space: Space, reads: bool) -> Self {
        if access.is_plain() || matches!(space, Space::Local | Space::Const | Space::Param) {
            return Self::default();
        }
        // `.volatile` is also relaxed, at system scope.
        if access.volatile && matches!(access.ordering, Ordering::NotAtomic | Ordering::Relaxed) {
            return Self { semantics: ".volatile", ..Self::default() };
        }
        Self::ordered(machine, access, reads, !reads)
    }

    pub fn of_atomic(machine: Machine, access: Access) -> Self {
        match Self::ordered(machine, access, true, true) {
            Self { semantics: ".relaxed", scope: ".gpu", .. } => Self::default(),
            other => other,
        }
    }

    fn ordered(machine: Machine, access: Access, reads: bool, writes: bool) -> Self {
        Self {
            semantics: semantics(access.ordering, reads, writes),
            scope: machine.scope(access.scope),
            needs_fence: access.ordering == Ordering::SequentiallyConsistent,
        }
    }
}

/// The kind and the scope of a `fence`, if one is needed.
pub fn fence(machine: Machine, ordering: Ordering, scope: Scope) -> Option<[&'static str; 2]> {
    let kind = match ordering {
        // A thread sees its own accesses in order anyway.
        _ if scope == Scope::Thread => return None,
        Ordering::NotAtomic | Ordering::Relaxed => return None,
        Ordering::Acquire if machine.has(90, 86) => ".acquire",
        Ordering::Release if machine.has(90, 86) => ".release",
        Ordering::Acquire | Ordering::Release | Ordering::AcquireRelease => ".acq_rel",
        Ordering::SequentiallyConsistent => ".sc",
    };
    Some([kind, machine.scope(scope)])
}
