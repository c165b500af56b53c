//! Intrinsics on memory and on the stack.

use warpsmith_ir::{Access, Align, Diagnostic, Flags, IntCond, Op, Result, Space, Transfer, Type, Value, Values};

use super::Site;
use crate::lower::{Body, Operand};
use crate::program::alignment;
use crate::types::Ty;

/// The length, the two alignments and the volatility of a `memcpy` or a `memset`.
fn block_arguments(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<(Value, [Align; 2], bool)> {
    let (length, aligns, volatile) = match *site.args {
        // Before LLVM 7, one alignment was an argument.
        [_, _, length, align, volatile] => (length, [alignment(body.immediate(align)?.max(1) as u64)?; 2], volatile),
        _ => site.take::<4>().map(|[_, _, length, volatile]| (length, [site.align(0), site.align(1)], volatile))?,
    };
    let length = body.integer(length)?;
    let length = match body.func.as_bits(length) {
        Some(bytes) => body.func.constant(Type::I64, bytes),
        None => body.b().zext_or_trunc(length, Type::I64),
    };
    Ok((length, aligns, body.immediate(volatile)? != 0))
}

pub fn copy<const MAY_OVERLAP: bool>(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (length, [to_align, from_align], volatile) = block_arguments(body, site)?;
    let args = [body.pointer(site.args[0])?, body.pointer(site.args[1])?, length];
    body.b().inst(
        Op::MemCopy(Transfer { to_align, from_align, may_overlap: MAY_OVERLAP, volatile }),
        Flags::NONE,
        &args,
        &[],
    );
    Ok(Operand::VOID)
}

pub fn set(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (length, [align, _], volatile) = block_arguments(body, site)?;
    let args = [body.pointer(site.args[0])?, body.scalar(site.args[1], |ty| ty == Type::I8, "`i8`")?, length];
    body.b().inst(Op::MemSet(Access { volatile, ..Access::plain(align) }), Flags::NONE, &args, &[]);
    Ok(Operand::VOID)
}

/// Stores one value a number of times in a row.
pub fn set_pattern(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [start, pattern, count, volatile] = site.take()?;
    let (start, count, size) = (body.pointer(start)?, body.integer(count)?, body.types().shape(pattern.ty)?.size);
    let access = Access { volatile: body.immediate(volatile)? != 0, ..Access::plain(site.align(0).at_offset(size)) };
    let [header, round, done] = [(); 3].map(|()| body.add_inner_block());
    let [address, left] = [start, count].map(|first| body.func.add_param(header, body.func.ty(first)));
    body.b().jump(header, &[start, count]);
    body.start_block(header);
    let is_done = body.b().icmp_constant(IntCond::Eq, left, 0);
    body.b().branch(is_done, (done, &[]), (round, &[]));
    body.start_block(round);
    body.write(pattern, address, access)?;
    let next = [body.b().field(address, size), body.b().with_constant(Op::Add, left, -1)];
    body.b().jump(header, &next);
    body.start_block(done);
    Ok(Operand::VOID)
}

/// The lanes of a masked access: for each, whether it is on, its address and its alignment.
///
/// `args` are the address or addresses, an alignment before LLVM 22, and the mask.
fn masked_lanes<const PACKED: bool>(
    body: &mut Body<'_, '_>,
    args: &[Operand],
    mut align: Align,
    ty: Ty,
) -> Result<Vec<(Value, Value, Access)>> {
    let (addresses, mask) = match *args {
        [addresses, mask] => (addresses, mask),
        [addresses, stated, mask] => {
            align = alignment(body.immediate(stated)?.max(1) as u64)?;
            (addresses, mask)
        }
        _ => return Err(Diagnostic::error("it has the wrong number of arguments")),
    };
    let (lane, length) = body.vector_type(ty)?;
    let (pointer, bits) =
        (body.lane_type(addresses.ty, |ty| ty.space().is_some(), "pointers")?, lane.bits(body.func.widths));
    let (mask_type, scattered_type) =
        (body.types_mut().with_lane(ty, Type::BOOL)?, body.types_mut().with_lane(ty, pointer)?);
    body.types().expect(mask.ty, mask_type)?;
    let (is_scattered, stride) = (body.types().is_vector(addresses.ty), u64::from(bits / 8));
    if is_scattered {
        body.types().expect(addresses.ty, scattered_type)?;
    } else if !bits.is_multiple_of(8) {
        return Err(body.unexpected(ty, "lanes of whole bytes"));
    }
    let mut next = body.lane(addresses, 0);
    let lane = |index: usize| {
        let is_on = body.lane(mask, index);
        if is_scattered {
            return (is_on, body.lane(addresses, index), Access::plain(align));
        }
        let (mut b, address) = (body.b(), next);
        let step = b.constant(Type::I32, stride);
        let step = b.ptr_add(Flags::NONE, address, step);
        next = if PACKED { b.select(is_on, step, address) } else { step };
        (is_on, address, Access::plain(align.at_offset(if PACKED { stride } else { stride * index as u64 })))
    };
    Ok((0..length).map(lane).collect())
}

pub fn masked_load<const PACKED: bool>(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    site.take::<3>()?;
    let (args, fallback) = (&site.args[..site.args.len() - 1], site.args[site.args.len() - 1]);
    let places = masked_lanes::<PACKED>(body, args, site.align(0), fallback.ty)?;
    let mut lanes = body.lanes(fallback)?;
    for (value, (is_on, address, access)) in lanes.iter_mut().zip(places) {
        let ty = body.func.ty(*value);
        *value = body.only_if(is_on, &[*value], |b| b.load_vector(access, address, &[ty]).collect())[0];
    }
    Ok(body.join_lanes(fallback.ty, &lanes))
}

pub fn masked_store<const PACKED: bool>(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [vector, ..] = site.take::<3>()?;
    let places = masked_lanes::<PACKED>(body, &site.args[1..], site.align(1), vector.ty)?;
    for (value, (is_on, address, access)) in body.lanes(vector)?.into_iter().zip(places) {
        body.only_if(is_on, &[], |b| {
            b.store(access, address, value);
            Values::new()
        });
    }
    Ok(Operand::VOID)
}

/// An addition, so that the result is still known to point into the same object.
pub fn mask_pointer(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [pointer, mask] = site.take()?;
    body.lane_type(pointer.ty, |ty| ty.space().is_some(), "a pointer")?;
    let lane = body.lane_type(mask.ty, Type::is_int, "an integer")?;
    let expected = body.types_mut().with_lane(pointer.ty, lane)?;
    body.types().expect(mask.ty, expected)?;
    body.map_lanes(pointer.ty, &[pointer, mask], |b, [pointer, mask]| {
        let (bits, cleared) = (b.to_int(pointer), b.not(mask));
        let cleared = b.zext_or_trunc(cleared, b.ty(bits));
        let excess = b.and(bits, cleared);
        let offset = b.neg(excess);
        b.ptr_add(Flags::NONE, pointer, offset)
    })
}

/// The table's address plus the `i32` that it holds at an offset.
pub fn load_relative(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [table, offset] = site.take()?;
    let (start, offset) = (body.pointer(table)?, body.integer(offset)?);
    let mut b = body.b();
    let offset = b.sext_or_trunc(offset, Type::I64);
    let entry = b.ptr_add(Flags::NONE, start, offset);
    let distance = b.load(Access::plain(Align::of(4)), entry, Type::I32);
    Ok(Operand::scalar(table.ty, b.ptr_add(Flags::NONE, start, distance)))
}

pub fn save_stack(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let space = if site.result == Ty::PTR { Space::Generic } else { Space::Local };
    let inst = body.b().inst(Op::StackSave, Flags::NONE, &[], &[Type::Ptr(Space::Local)]);
    let saved = body.func.result(inst);
    Ok(Operand::scalar(Ty::pointer(space), body.b().space_cast(saved, space)))
}

pub fn restore_stack(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let saved = body.pointer(site.take::<1>()?[0])?;
    let saved = body.b().space_cast(saved, Space::Local);
    body.b().inst(Op::StackRestore, Flags::NONE, &[saved], &[]);
    Ok(Operand::VOID)
}

pub fn start_arguments(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let list = body.pointer(site.take::<1>()?[0])?;
    let rest = body.rest.ok_or_else(|| Diagnostic::error("this function is not variadic"))?;
    body.b().store(Access::plain(Align::of(8)), list, rest);
    Ok(Operand::VOID)
}

pub fn copy_arguments(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [to, from] = site.take()?.map(|list| body.pointer(list));
    body.b().copy(Transfer::disjoint(Align::of(8), Align::of(8)), to?, from?, 8);
    Ok(Operand::VOID)
}

/// `llvm.objectsize` may always answer "unknown": 0 for a least size, and -1 for a greatest.
pub fn unknown_size(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let wants_least = body.immediate(site.take::<2>()?[1])? != 0;
    body.number(site.result, if wants_least { 0 } else { u64::MAX })
}
