//! `llvm.vp.*`: operations on the lanes that are on in a mask and below a length.
//!
//! The other lanes of a result are poison, so most of these are the plain operation.

use warpsmith_ir::{Diagnostic, IntCond, Op, Result, Type, Value, Values};

use super::{Site, generic, memory, vector};
use crate::lower::{Body, Operand};
use crate::opcodes::{opcode, with_predicate};
use crate::program::Operation;
use crate::types::Ty;

pub fn lower(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let name = body.key_of(site);
    let name = name.trim_start_matches("vp.");
    if let "select" | "merge" = name {
        let [mask, yes, no, length] = site.take()?;
        let mask = active_lanes(body, mask, length)?;
        return body.operate(Operation::Select, &[mask, yes, no], site.result);
    }
    let [operands @ .., mask, length] = site.args else {
        return Err(Diagnostic::error("it needs a mask and a length"));
    };
    let mask = active_lanes(body, *mask, *length)?;
    match (name, operands) {
        ("load" | "gather", &[addresses]) => {
            let args = &[addresses, mask, body.undef(site.result)?];
            memory::masked_load::<false>(body, &Site { args, ..*site })
        }
        ("store" | "scatter", &[vector, addresses]) => {
            memory::masked_store::<false>(body, &Site { args: &[vector, addresses, mask], ..*site })
        }
        (_, &[start, vector]) if let Some(step) = name.strip_prefix("reduce.").and_then(vector::reduction) => {
            let (lanes, mask) = (body.lanes(vector)?, body.lanes(mask)?);
            let ty = body.linker.program.types.of_scalar(body.func.ty(lanes[0]));
            lanes.into_iter().zip(mask).try_fold(start, |sum, (lane, is_on)| {
                let next = body.arithmetic(step, site.flags, &[sum, Operand::scalar(ty, lane)])?;
                body.operate(Operation::Select, &[Operand::scalar(Ty::BOOL, is_on), next, sum], ty)
            })
        }
        (_, &[a, b])
            if let Some(Operation::Binary(op @ (Op::UDiv | Op::SDiv | Op::URem | Op::SRem), _)) =
                opcode(name.as_bytes()) =>
        {
            // A lane that is off must not divide by zero.
            body.lane_type(b.ty, Type::is_int, "integers")?;
            let ones = body.map_lanes(b.ty, &[b], |builder, [lane]| builder.constant_like(lane, 1));
            let divisor = body.operate(Operation::Select, &[mask, b, ones?], b.ty)?;
            body.arithmetic(op, site.flags, &[a, divisor])
        }
        _ if let Some(operation) = opcode(name.as_bytes()) => {
            let operation = with_predicate(operation, site.text).ok_or_else(super::unknown_predicate)?;
            body.operate(operation.with_flags(site.flags), operands, site.result)
        }
        _ if let Some(lowering) = generic(name).filter(|_| name != "cttz.elts") => {
            lowering(body, &Site { args: operands, ..*site })
        }
        _ => Err(Diagnostic::error("this intrinsic is not supported")),
    }
}

fn active_lanes(body: &mut Body<'_, '_>, mask: Operand, length: Operand) -> Result<Operand> {
    body.lane_type(mask.ty, |lane| lane == Type::BOOL, "a mask")?;
    let (length, lanes) = (body.scalar(length, |ty| ty == Type::I32, "`i32`")?, body.lanes(mask)?);
    let mut b = body.b();
    let lane = |(index, is_on): (i64, Value)| {
        let is_inside = b.icmp_constant(IntCond::Ugt, length, index);
        b.and(is_on, is_inside)
    };
    let lanes: Values = (0..).zip(lanes).map(lane).collect();
    Ok(body.join_lanes(mask.ty, &lanes))
}
