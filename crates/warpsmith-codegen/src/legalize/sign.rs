//! Keeps `fneg` and `fabs` exact on a NaN whose bits are looked at.
//!
//! In the IR both change the sign bit alone, while PTX's `neg` and `abs` may give any NaN. Arithmetic cannot tell, and
//! there they are free modifiers of an operand. So only a result whose bits are seen comes from an integer operation.

use warpsmith_ir::analysis::Cfg;
use warpsmith_ir::{Def, EntityRef, Flags, Function, Inst, Op, Value};

use super::Legalizer;

#[inline]
pub fn is_change(func: &Function, inst: Inst) -> bool {
    matches!(func.op(inst), Op::FNeg | Op::FAbs) && !func.flags(inst).intersects(Flags::FTZ | Flags::NO_NAN)
}

/// Whether a NaN in this value has no particular bits to begin with.
fn is_computed(func: &Function, value: Value) -> bool {
    use Op::*;
    matches!(func.def(value), Def::Result(inst) if matches!(func.op(inst), FAdd | FSub | FMul | FDiv | Fma | Sqrt | Rsqrt))
}

/// The changes of sign whose bits reach memory, an integer or another function.
pub fn exposed_changes(func: &Function) -> Vec<Inst> {
    let cfg = Cfg::new(func);
    // Each value with whether it gets there only by way of others.
    let mut pending: Vec<(Value, bool)> = Vec::new();
    for inst in cfg.order().iter().flat_map(|&block| func.insts(block)) {
        if matches!(func.op(inst), Op::Store(_) | Op::Rmw(..) | Op::Bitcast | Op::Return | Op::Call(_)) {
            pending.extend(func.args(inst).iter().map(|&arg| (arg, false)));
        }
    }
    let mut positions = vec![0; func.value_count()];
    for (position, param) in cfg.order().iter().flat_map(|&block| func.params(block).iter().enumerate()) {
        positions[param.index()] = position;
    }
    let (mut exposed, mut is_seen) = (Vec::new(), vec![false; func.value_count()]);
    while let Some((value, is_indirect)) = pending.pop() {
        let (value, ty) = (func.resolve(value), func.ty(value));
        if is_seen[value.index()] || !(ty.is_float() || ty.pair_element().is_some()) {
            continue;
        }
        match func.def(value) {
            // `c ? -x : x` is one instruction, which is worth more than the sign of a NaN that has none to keep.
            Def::Result(inst) if is_change(func, inst) && is_indirect && is_computed(func, func.arg(inst, 0)) => {
                continue;
            }
            Def::Result(inst) if is_change(func, inst) => {
                exposed.push(inst);
                pending.push((func.arg(inst, 0), is_indirect));
            }
            Def::Result(inst)
                if matches!(func.op(inst), Op::Select | Op::Freeze | Op::Pack | Op::Extract(_) | Op::CopySign) =>
            {
                pending.extend(func.args(inst).iter().map(|&arg| (arg, true)));
            }
            Def::Param(block) if cfg.is_live(block) => {
                pending
                    .extend(cfg.incoming(block).iter().map(|edge| (edge.args(func)[positions[value.index()]], true)));
            }
            _ => {}
        }
        is_seen[value.index()] = true;
    }
    exposed
}

pub fn make_exact(b: &mut Legalizer<'_>, inst: Inst) {
    let operand = b.func.arg(inst, 0);
    let (ty, bits, width) = (b.ty(operand), b.to_int(operand), b.func.bits(operand));
    let signs = if ty.pair_element().is_some() { 0x8000_8000 } else { 1 << (width - 1) };
    let (op, mask) = if b.func.op(inst) == Op::FNeg { (Op::Xor, signs) } else { (Op::And, !signs) };
    let changed = b.with_constant(op, bits, mask);
    let result = b.reinterpret(changed, ty);
    b.func.replace_inst(inst, result);
}
