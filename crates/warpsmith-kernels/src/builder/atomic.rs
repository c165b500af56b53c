//! Atomic updates of every type. They are relaxed, and reach the whole device.

use warpsmith_host::DType;
use warpsmith_ir::{Access, Builder, Flags, IntCond, Op, Ordering, RmwOp, Scope, Type, Value, Values};

use super::scalar::{part_count, stored_type};
use super::{BinaryOp, KernelBuilder, Operand, Pointer, Scalar};

/// The IR's own operation, which legalization provides for every width.
fn native(op: BinaryOp, dtype: DType) -> Option<RmwOp> {
    use BinaryOp::*;
    let by_sign = |signed, unsigned| if dtype.is_signed() { signed } else { unsigned };
    Some(match op {
        Add if dtype.is_float() => RmwOp::FAdd,
        _ if !dtype.is_integer() => return None,
        Add => RmwOp::Add,
        Sub => RmwOp::Sub,
        Min | Minimum => by_sign(RmwOp::SMin, RmwOp::UMin),
        Max | Maximum => by_sign(RmwOp::SMax, RmwOp::UMax),
        And => RmwOp::And,
        Or => RmwOp::Or,
        Xor => RmwOp::Xor,
        _ => return None,
    })
}

fn relaxed(pointer: Pointer) -> Access {
    Access { ordering: Ordering::Relaxed, scope: Scope::Device, ..pointer.access() }
}

impl KernelBuilder<'_> {
    /// Replaces an element by `old op value`, the value converted to its type, and gives the old one.
    ///
    /// A complex sum is atomic in each part. Any other update of a `C128` needs sm_90.
    pub fn atomic(&self, op: BinaryOp, pointer: Pointer, value: impl Into<Operand>) -> Scalar {
        let dtype = pointer.dtype;
        let value = self.convert(value, dtype);
        match (op, native(op, dtype)) {
            (_, Some(native)) => self.ir(|b| {
                let args = [pointer.address, value.value];
                let inst = b.inst(Op::Rmw(native, relaxed(pointer)), Flags::NONE, &args, &[stored_type(dtype)]);
                Scalar::from_parts(dtype, &[b.func.result(inst)])
            }),
            (BinaryOp::Sub, _) if dtype != DType::Bool => self.atomic(BinaryOp::Add, pointer, self.neg(value)),
            (BinaryOp::Add, _) if dtype.is_complex() => {
                let part = |index| self.offset(pointer.cast(dtype.part()), index);
                let [real, imag] = [0, 1].map(|index| self.atomic(op, part(index), value.split()[index]));
                self.complex(real, imag)
            }
            _ => self.atomic_update(pointer, |old| self.binary(op, old, value)),
        }
    }

    /// Replaces an element by any function of it, trying until no other thread came between. Gives the old value.
    pub fn atomic_update(&self, pointer: Pointer, update: impl FnOnce(Scalar) -> Scalar) -> Scalar {
        let (dtype, word) = (pointer.dtype, Type::int(8 * pointer.dtype.bytes()));
        let (retry, done) = (self.new_block(), self.new_block());
        // Reading by an atomic that changes nothing does not race with the other threads' updates.
        let expected = self.ir(|b| {
            let zero = b.constant(word, 0);
            let guess = swap(b, pointer, zero, zero);
            b.jump(retry, &[guess]);
            b.func.add_param(retry, word)
        });
        self.switch_to(retry);
        let old = self.ir(|b| from_word(b, dtype, expected));
        let new = self.convert(update(old), dtype);
        self.ir(|b| {
            let new = to_word(b, new);
            let found = swap(b, pointer, expected, new);
            let succeeded = b.icmp(IntCond::Eq, found, expected);
            b.branch(succeeded, (done, &[]), (retry, &[found]));
        });
        self.switch_to(done);
        old
    }

    /// Orders this thread's accesses before it with those after it, as the threads of `scope` see them.
    pub fn fence(&self, scope: Scope) {
        self.ir(|b| b.inst(Op::Fence(Ordering::SequentiallyConsistent, scope), Flags::NONE, &[], &[]));
    }

    /// Reads a real number, and sees all that was written before it was released.
    pub fn load_acquire(&self, pointer: Pointer) -> Scalar {
        self.ir(|b| {
            let access = Access { ordering: Ordering::Acquire, ..relaxed(pointer) };
            let word = b.load(access, pointer.address, Type::int(8 * pointer.dtype.bytes()));
            from_word(b, pointer.dtype, word)
        })
    }
}

fn swap(b: &mut Builder<'_>, pointer: Pointer, expected: Value, new: Value) -> Value {
    let args = [pointer.address, expected, new];
    let inst = b.inst(Op::CompareExchange(relaxed(pointer)), Flags::NONE, &args, &[b.ty(new)]);
    b.func.result(inst)
}

/// The bytes of a value as one integer.
fn to_word(b: &mut Builder<'_>, value: Scalar) -> Value {
    let bits = 8 * value.dtype.bytes();
    let widened = |part| {
        let part = b.to_int(part);
        b.convert(Op::ZExt, part, Type::int(bits))
    };
    let parts: Values = value.parts().map(widened).collect();
    let &[low, high] = &parts[..] else { return parts[0] };
    let high = b.with_constant(Op::Shl, high, (bits / 2).into());
    b.or(low, high)
}

fn from_word(b: &mut Builder<'_>, dtype: DType, word: Value) -> Scalar {
    let bits = b.func.bits(word) / part_count(dtype) as u32;
    let part = |index| {
        let shifted = b.with_constant(Op::LShr, word, index as i64 * i64::from(bits));
        let part = b.convert(Op::Trunc, shifted, Type::int(bits));
        b.reinterpret(part, stored_type(dtype))
    };
    let parts: Values = (0..part_count(dtype)).map(part).collect();
    Scalar::from_stored(b, dtype, &parts)
}
