//! Intrinsics that reduce a vector or move its lanes about.

use warpsmith_ir::{Access, Diagnostic, IntCond, Op, Result, Shape, Type, Value, Values};

use super::Site;
use crate::lower::{Body, Operand};

/// A vector with these lanes, which have one type.
pub fn vector_of(body: &mut Body<'_, '_>, lanes: &[Value]) -> Result<Operand> {
    let lane = body.func.ty(*lanes.first().ok_or_else(out_of_range)?);
    let element = body.types_mut().of_scalar(lane);
    let ty = body.types_mut().vector(element, lanes.len() as u64)?;
    Ok(body.join_lanes(ty, lanes))
}

fn out_of_range() -> Box<Diagnostic> {
    Diagnostic::error("it names lanes that the vector does not have")
}

/// The lanes of all arguments, which have one type, one vector after the other.
fn all_lanes(body: &mut Body<'_, '_>, vectors: &[Operand]) -> Result<Vec<Value>> {
    let mut lanes = Vec::new();
    for &vector in vectors {
        body.types().expect(vector.ty, vectors[0].ty)?;
        lanes.extend(body.lanes(vector)?);
    }
    Ok(lanes)
}

/// The operation of the reduction whose name ends so.
pub fn reduction(name: &str) -> Option<Op> {
    Some(match name {
        "add" => Op::Add,
        "mul" => Op::Mul,
        "and" => Op::And,
        "or" => Op::Or,
        "xor" => Op::Xor,
        "smax" => Op::SMax,
        "smin" => Op::SMin,
        "umax" => Op::UMax,
        "umin" => Op::UMin,
        "fadd" | "v2.fadd" => Op::FAdd,
        "fmul" | "v2.fmul" => Op::FMul,
        "fmax" => Op::FMax,
        "fmin" => Op::FMin,
        "fmaximum" => Op::FMaximum,
        "fminimum" => Op::FMinimum,
        _ => return None,
    })
}

/// In order from the first lane, and from a start value if there is one, which is what floats need.
pub fn reduce(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let op = reduction(body.key_of(site).trim_start_matches("vector.reduce.")).expect("the table has checked the name");
    let (start, vector) = match *site.args {
        [start, vector] => (Some(start), vector),
        _ => (None, site.take::<1>()?[0]),
    };
    let (lane, _) = body.vector_type(vector.ty)?;
    let ty = body.types_mut().of_scalar(lane);
    let mut terms = start.into_iter().chain(body.lanes(vector)?.into_iter().map(|lane| Operand::scalar(ty, lane)));
    let first = terms.next().expect("a vector has a lane");
    terms.try_fold(first, |sum, term| body.arithmetic(op, site.flags, &[sum, term]))
}

pub fn reverse(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let mut lanes = body.lanes(site.take::<1>()?[0])?;
    lanes.reverse();
    vector_of(body, &lanes)
}

fn window(lanes: &mut [Value], start: i64, length: usize) -> Result<&mut [Value]> {
    let start = usize::try_from(start).map_err(|_| out_of_range())?;
    lanes.get_mut(start..).and_then(|rest| rest.get_mut(..length)).ok_or_else(out_of_range)
}

pub fn extract(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [vector, start] = site.take()?;
    let (mut lanes, start, (_, length)) = (body.lanes(vector)?, body.immediate(start)?, body.vector_type(site.result)?);
    vector_of(body, window(&mut lanes, start, length)?)
}

pub fn insert(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [vector, part, start] = site.take()?;
    let (lane, _) = body.vector_type(vector.ty)?;
    body.lane_type(part.ty, |ty| ty == lane, "a vector of the same elements")?;
    let (mut lanes, new) = (body.lanes(vector)?, body.lanes(part)?);
    window(&mut lanes, body.immediate(start)?, new.len())?.copy_from_slice(&new);
    vector_of(body, &lanes)
}

/// A window on two vectors laid end to end. A negative or a right offset counts back from the second one's start.
pub fn splice<const RIGHT: bool>(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [a, b, offset] = site.take()?;
    let (mut lanes, offset) = (all_lanes(body, &[a, b])?, body.immediate(offset)?);
    let length = lanes.len() / 2;
    let start =
        if RIGHT || offset < 0 { (length as i64).saturating_sub_unsigned(offset.unsigned_abs()) } else { offset };
    vector_of(body, window(&mut lanes, start, length)?)
}

pub fn interleave(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (lanes, count) = (all_lanes(body, site.args)?, site.args.len());
    let mixed: Values =
        (0..lanes.len()).map(|index| lanes[index % count * (lanes.len() / count) + index / count]).collect();
    vector_of(body, &mixed)
}

pub fn deinterleave(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (lanes, mut result) = (body.lanes(site.take::<1>()?[0])?, body.undef(site.result)?);
    let count = body.types().member_count(site.result).unwrap_or(0);
    for index in 0..count {
        let picked: Values = lanes.iter().copied().skip(index as usize).step_by(count as usize).collect();
        let member = vector_of(body, &picked)?;
        result = body.insert_value(result, member, &[index])?;
    }
    Ok(result)
}

pub fn steps(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (lane, length) = (body.lane_type(site.result, Type::is_int, "integers")?, body.vector_type(site.result)?.1);
    let lanes: Values = (0..length).map(|index| body.func.constant(lane, index as u64)).collect();
    vector_of(body, &lanes)
}

/// Lane `i` is `base + i < count`, without wrapping.
pub fn active_lanes(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [base, count] = site.take()?;
    body.types().expect(count.ty, base.ty)?;
    let (base, count, (_, length)) = (body.integer(base)?, body.integer(count)?, body.vector_type(site.result)?);
    let mut b = body.b();
    let end = b.binary(Op::UMax, site.flags, base, count);
    let left = b.sub(end, base);
    let left = if b.func.bits(left) < 32 { b.zext_or_trunc(left, Type::I32) } else { left };
    let lanes: Values = (0..length).map(|index| b.icmp_constant(IntCond::Ugt, left, index as i64)).collect();
    vector_of(body, &lanes)
}

/// The lanes that the mask has on, moved to the front. The others come from the third argument.
pub fn compress(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [vector, mask, fallback] = site.take()?;
    let (lane, _) = body.vector_type(vector.ty)?;
    let (element, mask_type) = (body.types_mut().of_scalar(lane), body.types_mut().with_lane(vector.ty, Type::BOOL)?);
    body.types().expect(mask.ty, mask_type)?;
    body.types().expect(fallback.ty, vector.ty)?;
    // The places are known only at run time, so the lanes go through the stack, each in whole bytes.
    let (shape, rest) = (body.types().shape(element)?, body.lanes(fallback)?);
    let (slot, access) =
        (body.func.add_slot(Shape { size: shape.size * rest.len() as u64, ..shape }), Access::plain(shape.align));
    let mut b = body.b();
    let places: Values = (0..rest.len() as u64).map(|index| b.field(slot, index * shape.size)).collect();
    places.iter().zip(rest).for_each(|(&place, value)| b.store(access, place, value));
    let mut next = slot;
    for (value, is_on) in body.lanes(vector)?.into_iter().zip(body.lanes(mask)?) {
        let mut b = body.b();
        let old = b.load(access, next, lane);
        let (new, after) = (b.select(is_on, value, old), b.field(next, shape.size));
        b.store(access, next, new);
        next = b.select(is_on, after, next);
    }
    let lanes: Values = places.iter().map(|&place| body.b().load(access, place, lane)).collect();
    vector_of(body, &lanes)
}

/// Adds the lanes of a long vector to those of a short one, in turn.
pub fn reduce_partly(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [sums, terms] = site.take()?;
    let ((lane, length), terms) = (body.vector_type(sums.ty)?, body.lanes(terms)?);
    terms.chunks(length).try_fold(sums, |sums, terms| {
        let terms = vector_of(body, terms)?;
        body.arithmetic(if lane.is_float() { Op::FAdd } else { Op::Add }, site.flags, &[sums, terms])
    })
}

/// The last lane that the mask has on, or else the third argument.
pub fn last_active(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [vector, mask, fallback] = site.take()?;
    let ((lane, _), mask_type) = (body.vector_type(vector.ty)?, body.types_mut().with_lane(vector.ty, Type::BOOL)?);
    body.types().expect(mask.ty, mask_type)?;
    let first = body.scalar(fallback, |ty| ty == lane, "the vector's element type")?;
    let lanes = body.lanes(vector)?.into_iter().zip(body.lanes(mask)?);
    Ok(Operand::scalar(fallback.ty, lanes.fold(first, |earlier, (lane, is_on)| body.b().select(is_on, lane, earlier))))
}

/// How many lanes are zero before the first that is not.
pub fn trailing_zero_lanes(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [vector] = site.take()?;
    body.lane_type(vector.ty, Type::is_int, "integers")?;
    let (lanes, ty) = (body.lanes(vector)?, body.lane_type(site.result, Type::is_int, "an integer")?);
    let mut b = body.b();
    let all = b.constant(ty, lanes.len() as u64);
    let count = lanes.iter().enumerate().rfold(all, |later, (index, &lane)| {
        let (is_zero, here) = (b.icmp_constant(IntCond::Eq, lane, 0), b.constant(ty, index as u64));
        b.select(is_zero, later, here)
    });
    Ok(Operand::scalar(body.types_mut().of_scalar(ty), count))
}
