//! `llvm.matrix.*`, which clang writes for its matrix types. A matrix is a vector, column after column.

use warpsmith_ir::{Access, Diagnostic, Flags, Op, Result, Type, Value, Values};

use super::Site;
use super::vector::vector_of;
use crate::lower::{Body, Operand};
use crate::types::Ty;

/// Far above what fits in a thread's registers. It keeps one call from standing for billions of instructions.
const MAX_PRODUCTS: usize = 1 << 18;

/// The numbers of rows and columns, checked against the type that holds the matrix.
fn dimensions(body: &Body<'_, '_>, ty: Ty, rows: Operand, columns: Operand) -> Result<(usize, usize)> {
    let (rows, columns, (_, length)) = (body.immediate(rows)?, body.immediate(columns)?, body.vector_type(ty)?);
    if rows < 1 || rows.checked_mul(columns) != Some(length as i64) {
        return Err(Diagnostic::error(format!("a vector of {length} is no matrix of {rows} by {columns}")));
    }
    Ok((rows as usize, columns as usize))
}

pub fn transpose(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [matrix, rows, columns] = site.take()?;
    let ((rows, columns), lanes) = (dimensions(body, matrix.ty, rows, columns)?, body.lanes(matrix)?);
    let lanes: Values = (0..lanes.len()).map(|index| lanes[index % columns * rows + index / columns]).collect();
    vector_of(body, &lanes)
}

pub fn multiply(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [left, right, rows, depth, columns] = site.take()?;
    let ((_, columns), (rows, depth)) =
        (dimensions(body, right.ty, depth, columns)?, dimensions(body, left.ty, rows, depth)?);
    if rows * depth * columns > MAX_PRODUCTS {
        return Err(Diagnostic::error(format!("it is past the limit of {MAX_PRODUCTS} multiplications")));
    }
    let (lane, _) = body.vector_type(left.ty)?;
    body.lane_type(right.ty, |other| other == lane, "a matrix of the same elements")?;
    let (ty, left, right) = (body.types_mut().of_scalar(lane), body.lanes(left)?, body.lanes(right)?);
    let (times, plus) = if lane.is_float() { (Op::FMul, Op::FAdd) } else { (Op::Mul, Op::Add) };
    let mut lanes = Values::new();
    for (column, row) in (0..rows * columns).map(|index| (index / rows, index % rows)) {
        let product = |body: &mut Body<'_, '_>, k: usize| {
            let factors = [left[k * rows + row], right[column * depth + k]].map(|factor| Operand::scalar(ty, factor));
            body.arithmetic(times, site.flags, &factors)
        };
        let sum = (1..depth).try_fold(product(body, 0)?, |sum, k| {
            let term = product(body, k)?;
            body.arithmetic(plus, site.flags, &[sum, term])
        })?;
        lanes.push(body.lane(sum, 0));
    }
    vector_of(body, &lanes)
}

/// The address of each element. The pointer is argument number `first`, and the stride, the volatility, the rows and
/// the columns follow it.
fn elements(body: &mut Body<'_, '_>, site: &Site<'_>, first: usize, ty: Ty) -> Result<Vec<(Value, Access)>> {
    let [start, stride, volatile, rows, columns] = Site { args: &site.args[first..], ..*site }.take()?;
    let ((rows, columns), (lane, _)) = (dimensions(body, ty, rows, columns)?, body.vector_type(ty)?);
    let element = body.types_mut().of_scalar(lane);
    let shape = body.types().shape(element)?;
    // Without the attribute, the pointer is aligned as an element is.
    let align = site.aligns[first].map_or(shape.align, |stated| stated.min(shape.align));
    let access = Access { volatile: body.immediate(volatile)? != 0, ..Access::plain(align) };
    let (mut column, stride) = (body.pointer(start)?, body.integer(stride)?);
    let mut b = body.b();
    let stride = b.zext_or_trunc(stride, Type::I64);
    let step = b.with_constant(Op::Mul, stride, shape.size as i64);
    let mut places = Vec::new();
    for _ in 0..columns {
        places.extend((0..rows as u64).map(|row| (b.field(column, row * shape.size), access)));
        column = b.ptr_add(Flags::NONE, column, step);
    }
    Ok(places)
}

pub fn load(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let (places, (lane, _)) = (elements(body, site, 0, site.result)?, body.vector_type(site.result)?);
    let lanes: Values = places.into_iter().map(|(address, access)| body.b().load(access, address, lane)).collect();
    vector_of(body, &lanes)
}

pub fn store(body: &mut Body<'_, '_>, site: &Site<'_>) -> Result<Operand> {
    let [matrix] = site.take()?;
    for ((address, access), lane) in elements(body, site, 1, matrix.ty)?.into_iter().zip(body.lanes(matrix)?) {
        body.b().store(access, address, lane);
    }
    Ok(Operand::VOID)
}
