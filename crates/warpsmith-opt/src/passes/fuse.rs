//! Forms the instructions that do the work of two: fused multiply-add, widening multiplication, and the reciprocal
//! of a square root.

use warpsmith_ir::{Builder, EntityRef, Flags, Function, Inst, Op, Type, Value};

use crate::context::Context;

pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.flow(func);
    let (mut sums, mut changed) = (Vec::new(), false);
    // A product that is needed by itself stays a multiplication, and `ptxas` decides about its other uses.
    let mut is_needed = vec![false; func.value_count()];
    for &block in flow.cfg.order() {
        let mut walk = func.walk(block);
        while let Some(inst) = walk.next(func) {
            match func.op(inst) {
                Op::FAdd | Op::FSub if func.flags(inst).contains(Flags::CONTRACT) => sums.push(inst),
                Op::Mul | Op::Shl => changed |= widen_product(func, inst).is_some(),
                op => {
                    changed |= op == Op::FDiv && fuse_root(func, inst).is_some();
                    func.args(inst).iter().for_each(|arg| is_needed[arg.index()] = true);
                }
            }
        }
        for edge in 0..func.edges(block).len() {
            func.edge_args(block, edge).iter().for_each(|arg| is_needed[arg.index()] = true);
        }
    }
    for sum in sums {
        changed |= fuse_sum(func, sum, &is_needed).is_some();
    }
    changed
}

fn fuse_sum(func: &mut Function, sum: Inst, is_needed: &[bool]) -> Option<()> {
    let (operands, flags): ([Value; 2], _) = (func.operands(sum), func.flags(sum));
    let (side, product) = operands.into_iter().enumerate().find_map(|(side, operand)| {
        let product = func.defining_inst(operand).filter(|&inst| func.op(inst) == Op::FMul)?;
        let agrees = (func.flags(product) ^ flags) & (Flags::CONTRACT | Flags::FTZ) == Flags::NONE;
        (agrees && !is_needed[operand.index()] && func.block_of(product) == func.block_of(sum))
            .then_some((side, product))
    })?;
    let [a, b] = func.operands(product);
    let mut args = [a, b, operands[1 - side]];
    if func.op(sum) == Op::FSub {
        let negated = if side == 0 { 2 } else { 1 };
        args[negated] = Builder::before(func, sum).unary(Op::FNeg, flags & Flags::FTZ, args[negated]);
    }
    func.set_op(sum, Op::Fma);
    func.set_flags(sum, flags & func.flags(product));
    func.set_args(sum, &args);
    Some(())
}

/// `1 / sqrt(x)`, where the root is approximate. `rsqrt` is no less accurate than the two together.
fn fuse_root(func: &mut Function, quotient: Inst) -> Option<()> {
    let [one, root] = func.operands(quotient);
    let root = func.defining_inst(root).filter(|&inst| func.op(inst) == Op::Sqrt)?;
    let is_reciprocal = func.ty(one) == Type::F32 && func.as_bits(one) == Some(1_f32.to_bits().into());
    (is_reciprocal && func.flags(root).contains(Flags::APPROXIMATE)).then(|| {
        func.set_op(quotient, Op::Rsqrt);
        // A root and its reciprocal are never subnormal, so only the root's `ftz` has an effect.
        func.set_flags(quotient, func.flags(root) & Flags::FTZ);
        func.set_args(quotient, &[func.arg(root, 0)]);
    })
}

/// The `i32` that `wide` is an extension of, by `extend`.
fn narrow(func: &mut Function, wide: Value, extend: Op) -> Option<Value> {
    if let Some(constant) = func.as_signed(wide) {
        let fits = if extend == Op::SExt { i32::try_from(constant).is_ok() } else { u32::try_from(constant).is_ok() };
        return fits.then(|| func.constant(Type::I32, constant as u64));
    }
    let inst = func.defining_inst(wide)?;
    let is_natural = func.op(inst) == Op::ZExt && func.flags(inst).contains(Flags::NON_NEGATIVE);
    (func.op(inst) == extend || is_natural).then(|| func.arg(inst, 0)).filter(|&source| func.ty(source) == Type::I32)
}

/// The operands of a multiplication, or of the one that a constant shift stands for.
fn factors(func: &mut Function, inst: Inst) -> Option<[Value; 2]> {
    match (func.op(inst), func.args(inst)) {
        (Op::Mul, _) => Some(func.operands(inst)),
        (Op::Shl, &[a, amount]) => {
            let amount = func.as_bits(amount).filter(|&amount| amount < 31)?;
            Some([func.resolve(a), func.constant(func.ty(a), 1 << amount)])
        }
        _ => None,
    }
}

/// `ext(a) * ext(b)`.
fn widen_product(func: &mut Function, inst: Inst) -> Option<()> {
    let [a, b] = (func.ty(func.result(inst)) == Type::I64).then(|| factors(func, inst))??;
    [(Op::ZExt, Op::UMulWide), (Op::SExt, Op::SMulWide)].into_iter().find_map(|(extend, multiply)| {
        let args = [narrow(func, a, extend)?, narrow(func, b, extend)?];
        func.set_op(inst, multiply);
        func.set_flags(inst, Flags::NONE);
        func.set_args(inst, &args);
        Some(())
    })
}
