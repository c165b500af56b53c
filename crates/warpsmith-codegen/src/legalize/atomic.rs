//! Atomics that PTX lacks: loops around a compare-and-swap, bytes within words, 128 bits, and local memory.

use warpsmith_ir::{
    Access, Align, Diagnostic, Effects, Flags, Function, Inst, IntCond, Op, Ordering, Requirement, RmwOp, Space, Type,
    Unroll, Value, Values,
};

use super::template::Template;
use super::{Legalizer, Rewrite};
use crate::Machine;
use crate::machine::semantics;

/// In the other spaces a plain access is atomic enough.
pub fn is_visible_to_others(space: Space) -> bool {
    !matches!(space, Space::Local | Space::Const | Space::Param)
}

pub fn rule(func: &Function, inst: Inst, op: Op, machine: Machine) -> Option<Rewrite> {
    use RmwOp::*;
    let (ty, access) = (func.ty(func.result(inst)), op.access()?);
    let bits = ty.bits(func.widths);
    // The writer refuses the store if the space is read-only.
    if !is_visible_to_others(func.space(func.args(inst)[0])) {
        return Some(Rewrite::Value(|b, inst| without_atomicity(b, inst, b.func.arg(inst, 0))));
    }
    if !matches!(bits, 8 | 16 | 32 | 64 | 128) || u64::from(bits / 8) > access.align.bytes() {
        return Some(Rewrite::Refuse(unsupported_shape));
    }
    let Op::Rmw(op, _) = op else { return (bits == 8).then_some(Rewrite::Value(retry)) };
    Some(Rewrite::Value(match (op, bits) {
        (Exchange, 32..) | (IncrementWrap | DecrementWrap, 32) => return None,
        (Add | And | Or | Xor | SMax | SMin | UMax | UMin, 32 | 64) => return None,
        (FAdd, _) if !matches!(ty, Type::BF16 | Type::BF16x2) || machine.has(90, 78) => return None,
        (Sub, 32 | 64) => add_negated,
        _ => retry,
    }))
}

pub fn unsupported_shape(func: &Function, inst: Inst) -> Box<Diagnostic> {
    let value = func.results(inst).next().unwrap_or_else(|| func.arg(inst, 1));
    let align = func.op(inst).access().map_or(1, |access| access.align.bytes());
    Diagnostic::error(format!("PTX cannot access an `{}` that is aligned to {align} bytes atomically", func.ty(value)))
        .help("an atomic access has 1, 2, 4, 8 or 16 bytes, and is aligned to its size")
}

/// `atom` faults on the stack, and a generic pointer may lead there.
#[inline]
pub fn may_be_local(func: &Function, inst: Inst) -> bool {
    matches!(func.op(inst), Op::Rmw(..) | Op::CompareExchange(_)) && func.space(func.args(inst)[0]) == Space::Generic
}

pub fn guard(b: &mut Legalizer<'_>, inst: Inst) {
    let (op, args, ty) = (b.func.op(inst), Values::from_slice(b.func.args(inst)), b.ty(b.func.result(inst)));
    let is_local = b.pure(Op::IsInSpace(Space::Local), Flags::NONE, &args[..1], Type::BOOL);
    let [old] = b.either(
        is_local,
        |b| {
            let address = b.space_cast(args[0], Space::Local);
            [without_atomicity(b, inst, address)]
        },
        |b| [perform(b, op, b.func.flags(inst), &args, ty)],
    );
    b.func.replace_inst(inst, old);
}

fn perform(b: &mut Legalizer<'_>, op: Op, flags: Flags, args: &[Value], ty: Type) -> Value {
    let inst = b.inst(op, flags, args, &[ty]);
    b.func.result(inst)
}

fn without_atomicity(b: &mut Legalizer<'_>, inst: Inst, address: Value) -> Value {
    let (access, ty) = (Access::plain(access_of(b, inst).align), b.ty(b.func.result(inst)));
    let old = b.load(access, address, ty);
    let new = updated(b, inst, old);
    b.store(access, address, new);
    old
}

fn access_of(b: &Legalizer<'_>, inst: Inst) -> Access {
    b.func.op(inst).access().expect("the rule is for atomics")
}

fn add_negated(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let [address, operand] = b.func.operands(inst);
    let negated = b.neg(operand);
    perform(b, Op::Rmw(RmwOp::Add, access_of(b, inst)), Flags::NONE, &[address, negated], b.ty(operand))
}

/// What the atomic instruction leaves in memory that held `old`.
fn updated(b: &mut Legalizer<'_>, inst: Inst, old: Value) -> Value {
    use RmwOp::*;
    let operand = b.func.arg(inst, 1);
    let Op::Rmw(op, _) = b.func.op(inst) else {
        let (matches, new) = (b.icmp(IntCond::Eq, old, operand), b.func.arg(inst, 2));
        return b.select(matches, new, old);
    };
    let plain = match op {
        Exchange => return operand,
        Add => Op::Add,
        Sub => Op::Sub,
        And => Op::And,
        Or => Op::Or,
        Xor => Op::Xor,
        SMax => Op::SMax,
        SMin => Op::SMin,
        UMax => Op::UMax,
        UMin => Op::UMin,
        FAdd => Op::FAdd,
        FSub => Op::FSub,
        FMax => Op::FMax,
        FMin => Op::FMin,
        FMaximum => Op::FMaximum,
        FMinimum => Op::FMinimum,
        Nand => {
            let both = b.and(old, operand);
            return b.not(both);
        }
        DecrementWrap => {
            // Zero less one is above every operand but the largest, which it equals.
            let less = b.with_constant(Op::Sub, old, 1);
            return b.binary(Op::UMin, Flags::NONE, less, operand);
        }
        IncrementWrap | SubIfAtLeast | SubSaturating => {
            let (is_at_least, zero) = (b.icmp(IntCond::Uge, old, operand), b.constant_like(old, 0));
            let (then, otherwise) = match op {
                IncrementWrap => (zero, b.with_constant(Op::Add, old, 1)),
                SubIfAtLeast => (b.sub(old, operand), old),
                _ => (b.sub(old, operand), zero),
            };
            return b.select(is_at_least, then, otherwise);
        }
    };
    let flags = b.func.flags(inst);
    b.binary(plain, flags, old, operand)
}

/// Swaps in the updated value until no other thread came between. A byte is swapped as part of its word.
fn retry(b: &mut Legalizer<'_>, inst: Inst) -> Value {
    let (mut access, mut address, ty) = (access_of(b, inst), b.func.arg(inst, 0), b.ty(b.func.result(inst)));
    let (mut word_type, mut position) = (Type::int(ty.bits(b.func.widths)), None);
    if ty == Type::I8 {
        let number = b.to_int(address);
        let offset = b.with_constant(Op::And, number, 3);
        let (back, offset) = (b.neg(offset), b.zext_or_trunc(offset, Type::I32));
        (address, position) = (b.ptr_add(Flags::NONE, address, back), Some(b.with_constant(Op::Shl, offset, 3)));
        (access.align, word_type) = (Align::of(4), Type::I32);
    }
    // Only a first guess, so it may be torn.
    let guess = b.load(Access { volatile: true, ..Access::plain(access.align) }, address, word_type);
    let nothing = b.func.undef(ty);
    let [_, old] = b.repeat(Unroll::Never, [guess, nothing], |b, [expected, _]| {
        let (old, new) = update_word(b, inst, expected, position);
        let found = perform(b, Op::CompareExchange(access), Flags::NONE, &[address, expected, new], word_type);
        ([found, old], b.icmp(IntCond::Ne, found, expected))
    });
    old
}

/// The old value within `word`, at the bit `position` if it is a byte, and the word after the update.
fn update_word(b: &mut Legalizer<'_>, inst: Inst, word: Value, position: Option<Value>) -> (Value, Value) {
    let Some(position) = position else {
        let ty = b.ty(b.func.result(inst));
        let old = b.reinterpret(word, ty);
        let new = updated(b, inst, old);
        return (old, b.to_int(new));
    };
    let shifted = b.lshr(word, position);
    let old = b.convert(Op::Trunc, shifted, Type::I8);
    let new = updated(b, inst, old);
    let change = b.xor(old, new);
    let change = b.convert(Op::ZExt, change, Type::I32);
    let change = b.shl(change, position);
    (old, b.xor(word, change))
}

/// A load, store, exchange or compare-and-swap of two limbs. Its `.b128` registers live only inside the statement.
pub fn access_128_bits(
    b: &mut Legalizer<'_>,
    op: Op,
    access: Access,
    address: Value,
    limbs: &[Value],
    results: &[Type],
) -> Values {
    if access.ordering == Ordering::SequentiallyConsistent {
        b.inst(Op::Fence(access.ordering, access.scope), Flags::NONE, &[], &[]);
    }
    let order =
        [semantics(access.ordering, !results.is_empty(), !limbs.is_empty()), b.machine.scope(access.scope)].concat();
    let (name, least_sm, statements) = match op {
        Op::Load(_) => ("ld.b128", 75, format!("ld{order}$s.b128 %a, $2;")),
        Op::Store(_) => ("st.b128", 75, format!("mov.b128 %a, {{$1, $2}}; st{order}$s.b128 $0, %a;")),
        Op::Rmw(..) => ("atom.b128", 90, format!("mov.b128 %b, {{$3, $4}}; atom{order}$s.exch.b128 %a, $2, %b;")),
        _ => {
            let operands = "mov.b128 %a, {$3, $4}; mov.b128 %b, {$5, $6};";
            ("atom.b128", 90, format!("{operands} atom{order}$s.cas.b128 %a, $2, %a, %b;"))
        }
    };
    let unpack = if results.is_empty() { "" } else { " mov.b128 {$0, $1}, %a;" };
    let template = Template::new(format!("{{ .reg .b128 %a, %b; {statements}{unpack} }}"), Effects::MEMORY);
    let args: Values = std::iter::once(address).chain(limbs.iter().copied()).collect();
    b.assembly(template.needing(name, Requirement::since(least_sm, 84)), &args, results).collect()
}
