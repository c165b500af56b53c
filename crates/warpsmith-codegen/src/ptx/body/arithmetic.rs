//! Spells the operations that only compute: on integers, on floats, and between types.

use warpsmith_ir::{Inst, IntCond, Op, SpecialRegister, Value, truncate};

use super::text::{Class, IntType, Name, Operand, Register, put};
use super::{ToOperand, Writer};
use crate::opcode;

impl<'a> Writer<'a> {
    #[inline]
    pub(super) fn arithmetic(&mut self, inst: Inst, op: Op) {
        use Op::*;
        let func = self.func;
        let (args, to) = (func.args(inst), self.define(func.result(inst)));
        let arg = |index: usize| func.resolve(args[index]);
        let (opcode, signed) = match op {
            Sub if func.as_bits(arg(0)) == Some(0) => return emit!(self, ["neg", to.signed()], to, arg(1)),
            Add | PtrAdd => ("add", true),
            Sub => ("sub", true),
            Mul => ("mul.lo", true),
            UDiv | SDiv => ("div", op == SDiv),
            URem | SRem => ("rem", op == SRem),
            UMin | SMin => ("min", op == SMin),
            UMax | SMax => ("max", op == SMax),
            UMulHigh | SMulHigh => ("mul.hi", op == SMulHigh),
            Xor if func.as_signed(arg(1)) == Some(-1) => return emit!(self, ["not", to.untyped()], to, arg(0)),
            And => return emit!(self, ["and", to.untyped()], to, arg(0), arg(1)),
            Or => return emit!(self, ["or", to.untyped()], to, arg(0), arg(1)),
            Xor => return emit!(self, ["xor", to.untyped()], to, arg(0), arg(1)),
            Shl => return emit!(self, ["shl", to.untyped()], to, arg(0), self.shift_amount(arg(1))),
            LShr => return emit!(self, ["shr", to.unsigned()], to, arg(0), self.shift_amount(arg(1))),
            AShr => return emit!(self, ["shr", to.signed()], to, arg(0), self.shift_amount(arg(1))),
            UMulWide | SMulWide => {
                return emit!(self, ["mul.wide", IntType::new(op == SMulWide, func.bits(arg(0)))], to, arg(0), arg(1));
            }
            FunnelLeft => return emit!(self, ["shf.l.wrap.b32"], to, arg(1), arg(0), arg(2)),
            FunnelRight => return emit!(self, ["shf.r.wrap.b32"], to, arg(1), arg(0), arg(2)),
            Abs => return emit!(self, ["abs", to.signed()], to, arg(0)),
            PopCount => return self.count("popc", to, arg(0)),
            LeadingZeros => return self.count("clz", to, arg(0)),
            BitReverse => return emit!(self, ["brev", to.untyped()], to, arg(0)),
            ByteSwap => return emit!(self, ["prmt.b32"], to, arg(0), 0, 0x0123),
            ICmp(cond) => return self.compare(cond, to, arg(0), arg(1)),
            Select if to.class == Class::Predicate => return self.select_predicate(to, func.operands(inst)),
            Select => return emit!(self, ["selp", to.untyped()], to, arg(1), arg(2), arg(0)),
            Reflect(answer) => return emit!(self, ["mov.b32"], to, i64::from(answer)),
            Special(register) => return emit!(self, ["mov.u32"], to, Name::Word(special_name(register))),
            Trunc => {
                let from = self.register(arg(0));
                return self.truncate(to, from);
            }
            ZExt | SExt => return self.extend(to, arg(0), op == SExt),
            Pack => return self.pack(to, inst),
            Extract(lane) => return self.extract(to, inst, lane),
            _ => return self.float_operation(inst, op, to),
        };
        emit!(self, [opcode, IntType::new(signed, to.class.bits())], to, arg(0), arg(1));
    }

    fn float_operation(&mut self, inst: Inst, op: Op, to: Register) {
        let ([name, modifier, ftz, extra, ty], positions) = opcode::float(self.func, inst, op);
        let mut operands = [Operand::Register(to); 4];
        for (operand, &position) in operands[1..].iter_mut().zip(positions) {
            let value = self.func.arg(inst, position);
            *operand = if name == "cvt" { Operand::Register(self.register(value)) } else { self.operand(value) };
        }
        put!(self.text, "\t", name, modifier, ftz, extra, ty);
        self.text.operands(&operands[..=positions.len()]);
    }

    fn compare(&mut self, cond: IntCond, to: Register, a: Value, b: Value) {
        let name = [".eq", ".ne", ".lt", ".le", ".gt", ".ge", ".lt", ".le", ".gt", ".ge"][cond as usize];
        let signed = cond.is_signed() || matches!(cond, IntCond::Eq | IntCond::Ne);
        emit!(self, ["setp", name, IntType::new(signed, self.func.bits(a))], to, a, b);
    }

    /// There is no `selp` for predicates.
    fn select_predicate(&mut self, to: Register, [condition, if_true, if_false]: [Value; 3]) {
        match (self.func.as_bits(if_true), self.func.as_bits(if_false)) {
            (Some(1), _) => emit!(self, ["or.pred"], to, condition, if_false),
            (_, Some(0)) => emit!(self, ["and.pred"], to, condition, if_true),
            _ => {
                let [inverse, first, second] = [(); 3].map(|()| self.temporary(Class::Predicate));
                emit!(self, ["not.pred"], inverse, condition);
                emit!(self, ["and.pred"], first, condition, if_true);
                emit!(self, ["and.pred"], second, inverse, if_false);
                emit!(self, ["or.pred"], to, first, second);
            }
        }
    }

    /// Every shift takes a 32-bit amount.
    #[inline]
    fn shift_amount(&mut self, amount: Value) -> Operand<'a> {
        if let Some(bits) = self.func.as_bits(amount) {
            return Operand::Int(bits.min(64) as i64);
        }
        let bits = self.func.bits(amount);
        if bits == 32 {
            return self.operand(amount);
        }
        let word = self.temporary(Class::B32);
        if bits < 32 {
            self.extend(word, amount, false);
        } else {
            emit!(self, ["cvt.u32.u64"], word, self.register(amount));
        }
        Operand::Register(word)
    }

    /// A count of bits always has 32 bits in PTX.
    fn count(&mut self, opcode: &str, to: Register, value: Value) {
        let count = if to.class == Class::B32 { to } else { self.temporary(Class::B32) };
        emit!(self, [opcode, to.untyped()], count, value);
        if count != to {
            emit!(self, ["cvt.u64.u32"], to, count);
        }
    }

    /// Moves the low bits of `from` into a smaller register.
    pub(super) fn truncate(&mut self, to: Register, from: Register) {
        if to.class != Class::Predicate {
            return self.resize(to, from);
        }
        let bit = self.temporary(from.class);
        emit!(self, ["and", from.untyped()], bit, from, 1);
        emit!(self, ["setp.ne", from.signed()], to, bit, 0);
    }

    pub(super) fn resize(&mut self, to: Register, from: Register) {
        emit!(self, ["cvt", to.unsigned(), from.unsigned()], to, from);
    }

    /// Fills all of `to` from a narrower integer.
    pub(super) fn extend(&mut self, to: Register, value: Value, signed: bool) {
        let (bits, mut from) = (self.func.bits(value), self.register(value));
        match bits {
            1 => emit!(self, ["selp", to.untyped()], to, if signed { -1 } else { 1 }, 0, from),
            8 | 16 | 32 => {
                emit!(self, ["cvt", IntType::new(signed, to.class.bits()), IntType::new(signed, bits)], to, from);
            }
            _ => {
                if from.class != to.class {
                    self.resize(to, from);
                    from = to;
                }
                if signed {
                    let spare = i64::from(to.class.bits() - bits);
                    emit!(self, ["shl", to.untyped()], to, from, spare);
                    emit!(self, ["shr", to.signed()], to, to, spare);
                } else {
                    emit!(self, ["and", to.untyped()], to, from, truncate(u64::MAX, bits) as i64);
                }
            }
        }
    }

    fn pack(&mut self, to: Register, inst: Inst) {
        if self.func.args(inst).len() == 2 {
            let halves = self.func.operands::<2>(inst).map(|half| Operand::Register(self.register(half)));
            return emit!(self, ["mov", to.untyped()], to, Operand::Vector(&halves));
        }
        let words = self.func.operands::<4>(inst).map(|byte| {
            self.func.as_bits(byte).map(|bits| Operand::Int(bits as i64)).unwrap_or_else(|| {
                let (byte, word) = (self.register(byte), self.temporary(Class::B32));
                self.resize(word, byte);
                Operand::Register(word)
            })
        });
        let [low, high] = [(); 2].map(|()| self.temporary(Class::B32));
        emit!(self, ["prmt.b32"], low, words[0], words[1], 0x3340);
        emit!(self, ["prmt.b32"], high, words[2], words[3], 0x3340);
        emit!(self, ["prmt.b32"], to, low, high, 0x5410);
    }

    fn extract(&mut self, to: Register, inst: Inst, lane: u8) {
        let mut whole = self.register(self.func.arg(inst, 0));
        if self.func.bits(self.func.result(inst)) > 8 {
            let mut halves = [Operand::SINK; 2];
            halves[usize::from(lane)] = Operand::Register(to);
            return emit!(self, ["mov", whole.untyped()], Operand::Vector(&halves), whole);
        }
        if lane > 0 {
            let shifted = self.temporary(Class::B32);
            emit!(self, ["shr.u32"], shifted, whole, 8 * i64::from(lane));
            whole = shifted;
        }
        self.resize(to, whole);
    }
}

fn special_name(register: SpecialRegister) -> &'static str {
    let (names, axis) = match register {
        SpecialRegister::ThreadIndex(axis) => (["%tid.x", "%tid.y", "%tid.z"], axis),
        SpecialRegister::BlockSize(axis) => (["%ntid.x", "%ntid.y", "%ntid.z"], axis),
        SpecialRegister::BlockIndex(axis) => (["%ctaid.x", "%ctaid.y", "%ctaid.z"], axis),
        SpecialRegister::GridSize(axis) => (["%nctaid.x", "%nctaid.y", "%nctaid.z"], axis),
        SpecialRegister::LaneIndex => return "%laneid",
    };
    names[usize::from(axis)]
}
