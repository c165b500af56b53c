//! Addresses, allocations, loads, stores and atomics.

use smallvec::SmallVec;
use warpsmith_ir::{
    Access, Align, Diagnostic, Flags, IntCond, Op, Ordering, Result, RmwOp, Scope, Shape, Type, Value, Values,
};

use super::vector::regroup;
use super::{Body, Held, Operand};
use crate::types::{Form, IndexWalk, Kind, MAX_BYTES, Step, Ty};

/// The widest access that every target has, in bytes.
const WIDEST_ACCESS: u64 = 16;

/// What the input says about a load, a store or an atomic operation.
#[derive(Clone, Copy, Default)]
pub struct MemoryAccess {
    pub align: Option<Align>,
    pub volatile: bool,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Body<'_, '_> {
    #[inline]
    fn access(&self, ty: Ty, stated: MemoryAccess) -> Result<Access> {
        let MemoryAccess { align, volatile, ordering, scope } = stated;
        let shape = self.types().shape(ty)?;
        let align = align.unwrap_or(shape.align);
        if ordering != Ordering::NotAtomic {
            let bits = self.types().bits(ty).map_or(0, u64::from);
            if !matches!(bits, 8 | 16 | 32 | 64 | 128) {
                return Err(self.unexpected(ty, "a type of 8, 16, 32, 64 or 128 bits for an atomic operation"));
            }
            if align.bytes() < bits / 8 {
                return Err(Diagnostic::error(format!(
                    "an atomic operation on {} bytes must be aligned to as many",
                    bits / 8
                )));
            }
        }
        Ok(Access { align, volatile, invariant: false, ordering, scope })
    }

    #[inline]
    pub fn load(&mut self, ty: Ty, pointer: Operand, stated: MemoryAccess) -> Result<Operand> {
        let (address, access) = (self.pointer(pointer)?, self.access(ty, stated)?);
        if access.ordering != Ordering::NotAtomic && self.types().is_vector(ty) {
            let whole = self.whole_type(ty)?;
            return self.read(whole, address, access).and_then(|bits| self.bitcast(bits, ty));
        }
        self.read(ty, address, access)
    }

    #[inline]
    pub fn store(&mut self, mut operand: Operand, pointer: Operand, stated: MemoryAccess) -> Result<()> {
        let (address, access) = (self.pointer(pointer)?, self.access(operand.ty, stated)?);
        if access.ordering != Ordering::NotAtomic && self.types().is_vector(operand.ty) {
            operand = self.whole_type(operand.ty).and_then(|whole| self.bitcast(operand, whole))?;
        }
        self.write(operand, address, access)
    }

    /// The integer as large as a vector.
    pub(super) fn whole_type(&mut self, ty: Ty) -> Result<Ty> {
        let bits = self.types().bits(ty).ok_or_else(|| self.unexpected(ty, "a vector"))?;
        self.types_mut().int(bits.into())
    }

    /// How many parts, from the one numbered `first` on, go into one access.
    fn group_size(&self, ty: Ty, first: usize, align: Align) -> usize {
        let parts = &self.types().parts(ty)[first..];
        let bytes = u64::from(parts[0].1.bytes(self.func.widths));
        let room = align.at_offset(parts[0].0.into()).bytes().min(WIDEST_ACCESS);
        let fits = |&count: &usize| count <= parts.len() && bytes.is_power_of_two() && count as u64 * bytes <= room;
        [4, 2].into_iter().find(fits).filter(|_| self.types().is_vector(ty)).unwrap_or(1)
    }

    #[inline]
    pub(super) fn read(&mut self, ty: Ty, address: Value, access: Access) -> Result<Operand> {
        match (self.types().kind(ty), self.types().form(ty)) {
            (&Kind::Scalar(scalar), _) => return Ok(Operand::scalar(ty, self.b().load(access, address, scalar))),
            (_, Form::Memory) => return self.snapshot(ty, address, access.align, access.volatile),
            (_, Form::Unsized) => return Err(self.types().unusable(ty)),
            _ => {}
        }
        let mut values = Values::new();
        while let Some(&(offset, part)) = self.types().parts(ty).get(values.len()) {
            let count = self.group_size(ty, values.len(), access.align);
            let field = self.b().field(address, offset.into());
            values.extend(self.b().load_vector(access.at_offset(offset.into()), field, &[part; 4][..count]));
        }
        Ok(self.unstore(ty, &values))
    }

    #[inline]
    pub(super) fn write(&mut self, operand: Operand, address: Value, access: Access) -> Result<()> {
        match operand.held {
            Held::Scalar(value) => self.b().store(access, address, value),
            Held::Memory(index) => self.write_large(operand.ty, index, address, access)?,
            Held::Parts(_) => {
                let (values, mut first) = (self.stored(operand), 0);
                while let Some(&(offset, _)) = self.types().parts(operand.ty).get(first) {
                    let count = self.group_size(operand.ty, first, access.align);
                    let field = self.b().field(address, offset.into());
                    self.b().store_vector(access.at_offset(offset.into()), field, &values[first..first + count]);
                    first += count;
                }
            }
        }
        Ok(())
    }

    pub fn alloca(&mut self, ty: Ty, count: Option<Operand>, align: Option<Align>, pointer: Ty) -> Result<Operand> {
        let Kind::Scalar(Type::Ptr(space @ (warpsmith_ir::Space::Generic | warpsmith_ir::Space::Local))) =
            *self.types().kind(pointer)
        else {
            return Err(self.unexpected(pointer, "an `alloca` in the generic or the local address space"));
        };
        let element = self.types().shape(ty)?;
        let align = align.unwrap_or(element.align);
        let count = count.map(|count| self.integer(count)).transpose()?;
        let size = count
            .map_or(Some(1), |count| self.func.as_bits(count))
            .map(|count| element.size.saturating_mul(count).min(MAX_BYTES));
        let bytes = match (size, count) {
            (Some(size), _) if self.block == self.func.entry() => {
                let slot = self.func.add_slot(Shape { size, align });
                return Ok(Operand::scalar(pointer, self.b().space_cast(slot, space)));
            }
            (None, Some(count)) => {
                let count = self.b().zext_or_trunc(count, Type::I64);
                self.b().with_constant(Op::Mul, count, element.size as i64)
            }
            _ => self.func.constant(Type::I64, size.unwrap_or(0)),
        };
        let inst =
            self.b().inst(Op::StackAlloc(align), Flags::NONE, &[bytes], &[Type::Ptr(warpsmith_ir::Space::Local)]);
        self.flow.allocations.extend(size.map(|size| (inst, Shape { size, align })));
        let address = self.func.result(inst);
        Ok(Operand::scalar(pointer, self.b().space_cast(address, space)))
    }

    /// `getelementptr`. `flags` has `NSW` for `nusw`, which `inbounds` implies.
    #[inline]
    pub(super) fn element_address(
        &mut self,
        ty: Ty,
        flags: Flags,
        base: Operand,
        indices: &[Operand],
    ) -> Result<Operand> {
        let pointer = self.lane_type(base.ty, |lane| lane.space().is_some(), "a pointer")?;
        let mut result = base.ty;
        for index in indices {
            self.lane_type(index.ty, Type::is_int, "an integer")?;
            if self.types().is_vector(index.ty) {
                let vector = self.types_mut().with_lane(index.ty, pointer)?;
                if self.types().is_vector(result) {
                    self.types().expect(vector, result)?;
                }
                result = vector;
            }
        }
        let Kind::Vector(_, length) = *self.types().kind(result) else {
            return Ok(Operand::scalar(result, self.lane_address(ty, flags, base, indices, 0)?));
        };
        let lanes = (0..length as usize)
            .map(|lane| self.lane_address(ty, flags, base, indices, lane))
            .collect::<Result<Values>>()?;
        Ok(self.join_lanes(result, &lanes))
    }

    /// Adds the variable indices first, so that the constant part can end up in the access.
    #[inline]
    fn lane_address(&mut self, ty: Ty, flags: Flags, base: Operand, indices: &[Operand], lane: usize) -> Result<Value> {
        let (mut address, mut constant, mut walk) = (self.lane(base, lane), 0u64, IndexWalk::new(ty));
        let offset_type = Type::int(self.func.bits(address));
        let (scaling, adding) = (flags & (Flags::NSW | Flags::NUW), flags & (Flags::IN_BOUNDS | Flags::NUW));
        for &index in indices {
            let index = self.lane(index, lane);
            let known = self.func.as_signed(index);
            match (walk.step(self.types(), known)?, known) {
                (Step::Stride(0), _) => {}
                (Step::Stride(stride), None) => {
                    let mut b = self.b();
                    let mut offset = b.sext_or_trunc(index, offset_type);
                    if stride > 1 {
                        let is_shift = stride.is_power_of_two() && stride < 1 << 31;
                        let (op, factor) = if is_shift { (Op::Shl, stride.ilog2().into()) } else { (Op::Mul, stride) };
                        let factor = b.constant(offset_type, factor);
                        offset = b.binary(op, scaling, offset, factor);
                    }
                    address = b.binary(Op::PtrAdd, adding, address, offset);
                }
                (step, known) => constant = constant.wrapping_add(step.offset(known.unwrap_or(0))),
            }
        }
        if constant != 0 {
            let offset = self.func.constant(offset_type, constant);
            address = self.b().binary(Op::PtrAdd, adding, address, offset);
        }
        Ok(address)
    }

    pub fn fence(&mut self, ordering: Ordering, scope: Scope) -> Result<()> {
        if matches!(ordering, Ordering::NotAtomic | Ordering::Relaxed) {
            return Err(Diagnostic::error("a `fence` must be `acquire`, `release`, `acq_rel` or `seq_cst`"));
        }
        self.b().inst(Op::Fence(ordering, scope), Flags::NONE, &[], &[]);
        Ok(())
    }

    fn atomic_access(&self, ty: Ty, stated: MemoryAccess) -> Result<Access> {
        if stated.ordering == Ordering::NotAtomic {
            return Err(Diagnostic::error("an atomic operation needs an ordering"));
        }
        let size = self.types().shape(ty)?.size;
        self.access(ty, MemoryAccess { align: stated.align.or(Some(Align::of(size))), ..stated })
    }

    pub fn compare_exchange(
        &mut self,
        [pointer, expected, new]: [Operand; 3],
        mut stated: MemoryAccess,
        on_failure: Ordering,
    ) -> Result<Operand> {
        stated.ordering = match (stated.ordering, on_failure) {
            (_, Ordering::SequentiallyConsistent) => Ordering::SequentiallyConsistent,
            (Ordering::Relaxed, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (on_success, _) => on_success,
        };
        self.types().expect(new.ty, expected.ty)?;
        let [wanted, replacement] =
            [expected, new].map(|operand| self.scalar(operand, |ty| !ty.is_float(), "an integer or a pointer"));
        let (args, access) = ([self.pointer(pointer)?, wanted?, replacement?], self.atomic_access(new.ty, stated)?);
        let (old, swapped) = self.exchange_if_equal(access, args);
        self.pair(Operand::scalar(new.ty, old), Operand::scalar(Ty::BOOL, swapped))
    }

    fn exchange_if_equal(&mut self, access: Access, args: [Value; 3]) -> (Value, Value) {
        let mut b = self.b();
        let inst = b.inst(Op::CompareExchange(access), Flags::NONE, &args, &[b.ty(args[1])]);
        let old = b.func.result(inst);
        (old, b.icmp(IntCond::Eq, old, args[1]))
    }

    pub fn read_modify_write(
        &mut self,
        op: RmwOp,
        pointer: Operand,
        operand: Operand,
        stated: MemoryAccess,
    ) -> Result<Operand> {
        let (address, mut access) = (self.pointer(pointer)?, self.atomic_access(operand.ty, stated)?);
        // This is how clang spells CUDA's `atomicAdd` and its kin, which are relaxed, and which llc writes as such.
        let program = &self.linker.program;
        if program.headers[program.entities[self.entity].module].is_from_clang
            && (access.ordering, access.scope) == (Ordering::SequentiallyConsistent, Scope::System)
        {
            (access.ordering, access.scope) = (Ordering::Relaxed, Scope::Device);
        }
        if op == RmwOp::Exchange && self.types().is_vector(operand.ty) {
            let bits = self.whole_type(operand.ty).and_then(|whole| self.bitcast(operand, whole))?;
            return self.read_modify_write(op, pointer, bits, stated).and_then(|old| self.bitcast(old, operand.ty));
        }
        let float_op = match op {
            RmwOp::FAdd => Some(Op::FAdd),
            RmwOp::FSub => Some(Op::FSub),
            RmwOp::FMax => Some(Op::FMax),
            RmwOp::FMin => Some(Op::FMin),
            RmwOp::FMaximum => Some(Op::FMaximum),
            RmwOp::FMinimum => Some(Op::FMinimum),
            _ => None,
        };
        let (value, flags) = match (float_op, self.values(&operand)) {
            (Some(float_op), values) => {
                let lane = self.lane_type(operand.ty, Type::is_float, "a floating-point type")?;
                let &[value] = values else { return self.update_vector(float_op, address, operand, access) };
                (value, self.float_flags(float_op, Flags::NONE, lane) & Flags::FTZ)
            }
            (None, &[value]) if op == RmwOp::Exchange => (value, Flags::NONE),
            (None, _) => (self.integer(operand)?, Flags::NONE),
        };
        let mut b = self.b();
        let inst = b.inst(Op::Rmw(op, access), flags, &[address, value], &[b.ty(value)]);
        Ok(self.operand(operand.ty, &[self.func.result(inst)]))
    }

    /// A vector that fills several registers changes as a whole, in a compare-and-exchange loop.
    fn update_vector(&mut self, op: Op, address: Value, operand: Operand, access: Access) -> Result<Operand> {
        let whole = self.whole_type(operand.ty)?;
        let (bits, retry, done) = (self.types().parts(whole)[0].1, self.add_inner_block(), self.add_inner_block());
        let guess = self.b().load(Access::plain(access.align), address, bits);
        self.b().jump(retry, &[guess]);
        self.block = retry;
        let expected = self.func.add_param(retry, bits);
        let old = self.bitcast(Operand::scalar(whole, expected), operand.ty)?;
        let new = self.arithmetic(op, Flags::NONE, &[old, operand])?;
        let new: SmallVec<[Value; 4]> = self.values(&new).into();
        let new = regroup(&mut self.b(), &new, bits)[0];
        let (seen, swapped) = self.exchange_if_equal(access, [address, expected, new]);
        self.b().branch(swapped, (done, &[]), (retry, &[seen]));
        self.block = done;
        Ok(old)
    }
}
