//! Spells the operations on integers and pointers.
//!
//! The IR computes things that it may never use, so what is undefined in C++ must not be written even where the IR
//! gives poison: sums and products are unsigned, and a divisor or a shift amount that might be bad goes to PTX.

use warpsmith_ir::{Def, Global, Initializer, Inst, IntCond, Op, Piece, Space, SpecialRegister, Type, Value, truncate};

use super::Writer;
use crate::common::split_address;
use crate::cuda::assembly::{Statement, template};
use crate::cuda::expr::{CType, Expr};
use crate::opcode::int_type;

fn small(number: u64) -> Expr {
    Expr::constant(number, CType::I32)
}

impl Writer<'_, '_> {
    pub(super) fn arithmetic(&mut self, inst: Inst, op: Op) -> Expr {
        use Op::*;
        let func = self.func;
        let (arg, ty) = (|index| func.arg(inst, index), func.ty(func.result(inst)));
        let (bits, to) = (func.bits(func.result(inst)), CType::of(ty));
        let long = |short, long| if bits == 64 { long } else { short };
        match op {
            And | Or | Xor if ty == Type::BOOL => self.logic(op, arg(0), arg(1)),
            Sub if func.as_bits(arg(0)) == Some(0) => self.complement("-", arg(1)),
            Xor if func.as_signed(arg(1)) == Some(-1) => self.complement("~", arg(0)),
            Add if let Some(step @ -0xffff..0) = func.as_signed(arg(1)) => {
                self.value(arg(0)).wrapping("-", Expr::constant(step.unsigned_abs(), to), bits)
            }
            Add => self.wrapping("+", inst),
            Sub => self.wrapping("-", inst),
            Mul => self.wrapping("*", inst),
            And => self.wrapping("&", inst),
            Or => self.wrapping("|", inst),
            Xor => self.wrapping("^", inst),
            UDiv | SDiv | URem | SRem => self.divide(inst, op),
            Shl | LShr | AShr => self.shift(inst, op),
            UMin | UMax | SMin | SMax => {
                let (name, signed) = (if matches!(op, UMin | SMin) { "min" } else { "max" }, matches!(op, SMin | SMax));
                let ty = CType::int(signed, bits.max(32));
                Expr::call(name, [0, 1].map(|index| self.integer(arg(index), signed).cast(ty)), ty)
            }
            UMulHigh | SMulHigh if bits == 16 => self.ptx(&["mul.hi", int_type(letter(op == SMulHigh), 16)], inst),
            UMulHigh => self.built_in(long("__umulhi", "__umul64hi"), inst, &[0, 1], to),
            SMulHigh => self.built_in(long("__mulhi", "__mul64hi"), inst, &[0, 1], to.with_sign(true)),
            UMulWide | SMulWide => {
                let (signed, ty) = (op == SMulWide, to.with_sign(op == SMulWide));
                let [a, b] = [0, 1].map(|index| self.integer(arg(index), signed));
                a.cast(ty).binary("*", b.converted(ty), ty)
            }
            FunnelLeft => self.built_in("__funnelshift_l", inst, &[1, 0, 2], to),
            FunnelRight => self.built_in("__funnelshift_r", inst, &[1, 0, 2], to),
            Abs => self.ptx(&["abs", int_type(b's', bits)], inst),
            PopCount => self.count(long("__popc", "__popcll"), arg(0), to),
            LeadingZeros => self.count(long("__clz", "__clzll"), arg(0), to.with_sign(true)),
            BitReverse => self.built_in(long("__brev", "__brevll"), inst, &[0], to),
            ByteSwap => Expr::call("__byte_perm", [self.converted(arg(0), to), small(0), Expr::word("0x0123", to)], to),
            ICmp(cond) => self.compare(cond, arg(0), arg(1)),
            Select => self.select(inst),
            Reflect(answer) => Expr::constant(answer.into(), to),
            Special(register) => self.special(register),
            Trunc if ty == Type::BOOL => {
                self.value(arg(0)).wrapping("&", small(1), func.bits(arg(0))).test("!=", "==", small(0))
            }
            Trunc => self.value(arg(0)).cast(self.declared_type(func.result(inst), None)),
            ZExt | SExt => self.extend(arg(0), op == SExt, to),
            Bitcast => self.value(arg(0)).bits_as(to),
            Pack => self.pack(inst).bits_as(to),
            Extract(lane) => {
                let whole = self.value(arg(0)).into_bits().cast(CType::int(false, func.bits(arg(0))));
                let shifted = if lane == 0 {
                    whole
                } else {
                    whole.clone().binary(">>", small((bits * u32::from(lane)).into()), whole.ty)
                };
                shifted.cast(CType::int(false, bits)).bits_as(to)
            }
            PtrToInt => self.address(arg(0)),
            IntToPtr => {
                let address = self.value(arg(0));
                self.unit.pointer_at(address, func.space(func.result(inst)))
            }
            SpaceCast => {
                let pointer = self.value(arg(0));
                let address = self.unit.address_of(pointer, Space::Global);
                self.unit.pointer_at(address, Space::Global)
            }
            PtrAdd => self.offset(inst),
            IsInSpace(space) => {
                let pointer = self.value(arg(0));
                match space {
                    Space::Global => Expr::call("__isGlobal", [pointer], CType::U32),
                    Space::Shared => Expr::call("__isShared", [pointer], CType::U32),
                    Space::Const => Expr::call("__isConstant", [pointer], CType::U32),
                    Space::Local => Expr::call("__isLocal", [pointer], CType::U32),
                    _ => {
                        return self.unit.instruction(
                            &format!("isspacep{}", space.suffix()),
                            vec![(pointer, Type::PTR)],
                            ty,
                        );
                    }
                }
                .test("!=", "==", small(0))
            }
            _ => self.float_operation(inst, op),
        }
    }

    fn wrapping(&mut self, operator: &'static str, inst: Inst) -> Expr {
        let [a, b] = self.func.operands(inst);
        self.value(a).wrapping(operator, self.value(b), self.func.bits(a))
    }

    fn complement(&mut self, operator: &str, value: Value) -> Expr {
        let ty = CType::int(false, self.func.bits(value).max(32));
        self.value(value).cast(ty).prefixed(operator, ty)
    }

    fn logic(&mut self, op: Op, a: Value, b: Value) -> Expr {
        match op {
            Op::Xor if self.func.as_bits(b) == Some(1) => self.value(a).not(),
            Op::Xor => self.value(a).test("!=", "==", self.value(b)),
            _ => self.value(a).binary(if op == Op::And { "&&" } else { "||" }, self.value(b), CType::Bool),
        }
    }

    /// A function of CUDA's that takes and gives `ty`.
    fn built_in(&mut self, name: &str, inst: Inst, positions: &[usize], ty: CType) -> Expr {
        let args: Vec<_> = positions.iter().map(|&index| self.converted(self.func.arg(inst, index), ty)).collect();
        Expr::call(name, args, ty)
    }

    fn count(&mut self, name: &str, value: Value, ty: CType) -> Expr {
        Expr::call(name, [self.converted(value, ty)], CType::I32).cast(ty.with_sign(true))
    }

    /// The PTX instruction that takes the same arguments.
    fn ptx(&mut self, opcode: &[&str], inst: Inst) -> Expr {
        let func = self.func;
        let args = func.args(inst).iter().map(|&arg| (self.value(arg), func.ty(arg))).collect();
        self.unit.instruction(&opcode.concat(), args, func.ty(func.result(inst)))
    }

    fn divide(&mut self, inst: Inst, op: Op) -> Expr {
        let ([a, b], signed) = (self.func.operands(inst), matches!(op, Op::SDiv | Op::SRem));
        let (opcode, operator) = if matches!(op, Op::UDiv | Op::SDiv) { ("div", "/") } else { ("rem", "%") };
        if self.func.as_signed(b).is_none_or(|divisor| divisor == 0 || divisor == -1) {
            return self.ptx(&[opcode, int_type(letter(signed), self.func.bits(a))], inst);
        }
        let ty = CType::int(signed, self.func.bits(a).max(32));
        self.integer(a, signed).cast(ty).binary(operator, self.integer(b, signed).converted(ty), ty)
    }

    fn shift(&mut self, inst: Inst, op: Op) -> Expr {
        let (func, [a, b]) = (self.func, self.func.operands(inst));
        let (bits, signed) = (func.bits(a), op == Op::AShr);
        let ty = CType::int(signed, bits.max(32));
        let most = func.as_bits(b).or_else(|| func.matches(b, Op::And).and_then(|[_, mask]| func.as_bits(mask)));
        let amount = self.extend(b, false, CType::of(func.ty(b))).converted(CType::U32);
        if most.is_some_and(|most| most < bits.into()) {
            let shifted = if op == Op::Shl { self.value(a) } else { self.integer(a, signed) };
            return shifted.cast(ty).binary(if op == Op::Shl { "<<" } else { ">>" }, amount, ty);
        }
        let width = CType::int(false, bits.max(16)).int_bits();
        let opcode =
            if op == Op::Shl { ["shl", int_type(b'b', width)] } else { ["shr", int_type(letter(signed), width)] };
        let (register, shifted) = (Type::int(width), self.value(a));
        self.unit.instruction(&opcode.concat(), vec![(shifted, register), (amount, Type::I32)], register)
    }

    /// A narrower integer as all of `to`.
    pub(super) fn extend(&mut self, value: Value, signed: bool, to: CType) -> Expr {
        let (bits, to) = (self.func.bits(value), to.with_sign(signed));
        if let Some(number) = self.func.as_signed(value) {
            return Expr::constant(if signed { number as u64 } else { truncate(number as u64, bits) }, to);
        }
        let room = CType::int(false, bits.max(32));
        match bits {
            1 if signed => self.value(value).cast(to).prefixed("-", CType::int(true, to.int_bits().max(32))),
            1 | 8 | 16 | 32 | 64 => self.integer(value, signed),
            _ if signed => {
                let spare = small((room.int_bits() - bits).into());
                let raised = self.value(value).cast(room).binary("<<", spare.clone(), room);
                raised.cast(room.with_sign(true)).binary(">>", spare, room.with_sign(true))
            }
            _ => self.value(value).wrapping("&", Expr::constant(truncate(u64::MAX, bits), room), bits),
        }
        .cast(to)
    }

    /// The bits of a pointer.
    pub(super) fn address(&mut self, pointer: Value) -> Expr {
        if let Some(bits) = self.func.as_bits(pointer) {
            return Expr::constant(bits, CType::int(false, self.func.bits(pointer)));
        }
        let expr = self.value(pointer);
        self.unit.address_of(expr, self.func.space(pointer))
    }

    fn compare(&mut self, cond: IntCond, a: Value, b: Value) -> Expr {
        let spell = |cond: IntCond| ["==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="][cond as usize];
        let is_equality = matches!(cond, IntCond::Eq | IntCond::Ne);
        let [left, right] = match self.func.ty(a) {
            Type::Ptr(Space::Generic | Space::Global) if is_equality => [self.value(a), self.value(b)],
            // C++ orders only pointers into one object.
            Type::Ptr(_) => {
                [a, b].map(|pointer| self.address(pointer).cast(CType::int(cond.is_signed(), self.func.bits(a))))
            }
            _ => {
                let left = self.value(a);
                let is_negative = self.func.as_signed(b).is_some_and(|number| (-0xffff..0).contains(&number));
                let signed = cond.is_signed() || is_equality && (left.ty.is_signed() || is_negative);
                let ty = CType::int(signed, self.func.bits(a));
                [left.cast(ty), self.value(b).cast(ty).converted(ty)]
            }
        };
        left.test(spell(cond), spell(cond.inverse()), right)
    }

    fn select(&mut self, inst: Inst) -> Expr {
        let ([condition, a, b], result) = (self.func.operands(inst), self.func.result(inst));
        match (self.func.ty(a), self.func.as_bits(a), self.func.as_bits(b)) {
            (Type::BOOL, Some(1), _) => return self.logic(Op::Or, condition, b),
            (Type::BOOL, _, Some(0)) => return self.logic(Op::And, condition, a),
            _ => {}
        }
        let [condition, a, b] = [condition, a, b].map(|value| self.value(value));
        let ty = self.declared_type(result, Some(if a.as_number().is_some() { &b } else { &a }));
        let [a, b] = [a, b].map(|arm| arm.cast(ty));
        let b = if ty.int_bits() >= 32 { b.converted(ty) } else { b };
        condition.choose(a, b, ty)
    }

    fn pack(&mut self, inst: Inst) -> Expr {
        let (lanes, width) = (self.func.args(inst), self.func.bits(self.func.result(inst)));
        let (whole, bits) = (CType::int(false, width), width / lanes.len() as u32);
        let placed = (0..).zip(lanes).map(|(index, &lane)| {
            let lane = self.value(lane).into_bits().cast(CType::int(false, bits));
            if index == 0 { lane } else { lane.cast(whole).binary("<<", small((index * bits).into()), whole) }
        });
        placed.reduce(|low, high| low.wrapping("|", high, width)).expect("there are lanes")
    }

    /// Whether a sum of pointers is known to lie outside its array, which C++ leaves undefined.
    fn leaves_object(&self, sum: Value) -> bool {
        let (base, offset) = split_address(self.func, sum);
        let size = match self.func.def(self.plan.root(base)) {
            Def::Slot(slot) => self.func.slots[slot].size,
            Def::Global(global) => match &self.unit.symbols.globals[global] {
                Global { initializer: Initializer::External, .. } => return offset < 0,
                global => global.shape.size,
            },
            _ => return false,
        };
        offset as u64 > size
    }

    fn offset(&mut self, inst: Inst) -> Expr {
        let ([pointer, offset], sum) = (self.func.operands(inst), self.func.result(inst));
        let (func, space) = (self.func, self.func.space(pointer));
        // C++ adds nothing to null.
        if func.as_bits(pointer).is_some() || space == Space::Tensor {
            let sum = self.address(pointer).wrapping("+", self.value(offset), func.bits(offset));
            return self.unit.pointer_at(sum, space);
        }
        if self.leaves_object(sum) {
            let bytes = self.integer(offset, true).cast(CType::I64);
            return self.value(pointer).cast(CType::U64).wrapping("+", bytes, 64).cast(CType::Pointer);
        }
        let is_positive =
            func.matches::<1>(offset, Op::ZExt).is_some() || func.matches::<2>(offset, Op::UMulWide).is_some();
        let (operator, bytes) = match func.as_signed(offset) {
            Some(bytes @ -0x7fff_ffff..0) => ("-", small(bytes.unsigned_abs())),
            _ => ("+", self.integer(offset, !is_positive).converted(CType::I64)),
        };
        self.value(pointer).binary(operator, bytes, CType::Pointer)
    }

    fn special(&mut self, register: SpecialRegister) -> Expr {
        let (name, axis) = match register {
            SpecialRegister::ThreadIndex(axis) => ("threadIdx", axis),
            SpecialRegister::BlockSize(axis) => ("blockDim", axis),
            SpecialRegister::BlockIndex(axis) => ("blockIdx", axis),
            SpecialRegister::GridSize(axis) => ("gridDim", axis),
            SpecialRegister::LaneIndex => {
                let template = &template("mov.u32", [vec![Piece::Result(0)], vec![Piece::Text("%laneid".into())]]);
                let statement = Statement {
                    template,
                    effects: warpsmith_ir::Effects::PURE,
                    results: vec![Type::I32],
                    args: Vec::new(),
                };
                return self.unit.call_assembly("lane_index", statement);
            }
        };
        Expr::word(format!("{name}.{}", ["x", "y", "z"][usize::from(axis)]), CType::U32)
    }
}

fn letter(signed: bool) -> u8 {
    if signed { b's' } else { b'u' }
}
