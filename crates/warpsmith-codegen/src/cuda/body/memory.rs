//! Spells loads, stores, atomics, fences and the dynamic stack.

use warpsmith_ir::{Access, Effects, Inst, Op, Ordering, Piece, RmwOp, Scope, Space, Type, Value};

use super::Writer;
use super::plan::{Element, element};
use crate::cuda::assembly::{Argument, Statement, template};
use crate::cuda::expr::{CType, Expr};
use crate::cuda::helpers::{LOAD, LOAD_READ_ONLY, STORE};
use crate::cuda::listing::Line;
use crate::opcode::{self, Qualifiers, int_type};

const LANES: [&str; 4] = ["x", "y", "z", "w"];

/// CUDA's name for `count` elements side by side.
fn vector_name(lane: CType, count: usize) -> String {
    let name = match lane {
        _ if count == 1 => return lane.name().into(),
        CType::Int { bits, .. } => ["uchar", "ushort", "uint", "ulonglong"][bits.ilog2() as usize - 3],
        _ => lane.name(),
    };
    format!("{name}{count}")
}

/// One operand, or several in braces.
fn group(pieces: impl ExactSizeIterator<Item = Piece>) -> Vec<Piece> {
    if pieces.len() == 1 {
        return pieces.collect();
    }
    let separated =
        pieces.enumerate().flat_map(|(index, piece)| [Piece::Text(if index == 0 { "{" } else { ", " }.into()), piece]);
    separated.chain([Piece::Text("}".into())]).collect()
}

impl Writer<'_, '_> {
    /// The type as which neighbouring values lie in memory: their own if they are alike, and else their bits.
    fn lane_type(&self, values: &[Value]) -> CType {
        match self.func.ty(values[0]) {
            ty @ (Type::F32 | Type::F64) if values.iter().all(|&value| self.func.ty(value) == ty) => CType::of(ty),
            Type::PTR if values.len() == 1 => CType::Pointer,
            _ => CType::int(false, self.func.bits(values[0])),
        }
    }

    pub(super) fn as_lane(&mut self, value: Value, lane: CType) -> Expr {
        match self.func.ty(value) {
            Type::Ptr(_) if lane != CType::Pointer => self.address(value),
            _ => self.value(value).bits_as(lane),
        }
        .converted(lane)
    }

    pub(super) fn lane_as(&mut self, lane: Expr, ty: Type) -> Expr {
        match ty {
            Type::Ptr(space) if lane.ty != CType::Pointer => self.unit.pointer_at(lane, space),
            _ => lane.bits_as(CType::of(ty)),
        }
    }

    fn place(&mut self, element: Element) -> Vec<Expr> {
        let Element { index, constant, .. } = element;
        let (operator, step) =
            (if constant < 0 { "-" } else { "+" }, Expr::constant(constant.unsigned_abs(), CType::I64));
        let index = match index.map(|index| (index, self.func.bits(index.value) == 64)) {
            None => (constant != 0).then(|| Expr::constant(constant as u64, CType::I64).converted(CType::I64)),
            Some((index, true)) if constant == 0 => Some(self.converted(index.value, CType::I64)),
            Some((index, true)) => Some(self.value(index.value).wrapping(operator, step, 64)),
            Some((index, false)) if constant == 0 => Some(self.integer(index.value, index.signed)),
            // A `long long` literal widens the sum, which then cannot overflow.
            Some((index, false)) => Some(self.integer(index.value, index.signed).binary(operator, step, CType::I64)),
        };
        std::iter::once(self.value(element.base)).chain(index).collect()
    }

    pub(super) fn load(&mut self, inst: Inst, access: Access) {
        let (func, plan) = (self.func, self.plan);
        let Some(element) = element(func, inst) else { return self.access_in_assembly(inst, access) };
        let results = Vec::from_iter(func.results(inst));
        let is_read_only = access.invariant && func.space(element.base) == Space::Global;
        let lane = match (self.lane_type(&results), &results[..]) {
            (CType::Pointer, _) if is_read_only => CType::U64,
            (ty, &[only]) => ty.with_sign(self.plan.is_signed(only) == Some(true)),
            (ty, _) => ty,
        };
        let (helper, type_name) =
            (self.unit.helper(if is_read_only { &LOAD_READ_ONLY } else { &LOAD }), vector_name(lane, results.len()));
        let mut loaded = Expr::call(&format!("{helper}<{type_name}>"), self.place(element), lane);
        loaded.reads_memory |= !access.invariant;
        if let [result] = results[..] {
            let value = self.lane_as(loaded, func.ty(result));
            return self.define(result, value);
        }
        let vector = self.variable_of(self.name_of(results[0]).as_deref(), CType::Other, &type_name);
        self.lines.push(Line::assignment(&vector, &loaded));
        for (&result, name) in results.iter().zip(LANES).filter(|(result, _)| plan.is_used(**result)) {
            let value = self.lane_as(vector.member(name, lane), func.ty(result));
            self.exprs[result] = Some(value);
        }
    }

    pub(super) fn store(&mut self, inst: Inst, access: Access) {
        let Some(element) = element(self.func, inst) else { return self.access_in_assembly(inst, access) };
        let values = &self.func.args(inst)[1..];
        let (lane, mut args) = (self.lane_type(values), self.place(element));
        let (type_name, lanes) =
            (vector_name(lane, values.len()), values.iter().map(|&value| self.as_lane(value, lane)));
        let mut lanes: Vec<_> = lanes.collect();
        args.push(if values.len() == 1 {
            lanes.remove(0)
        } else {
            Expr::call(&format!("make_{type_name}"), lanes, CType::Other)
        });
        let helper = self.unit.helper(&STORE);
        self.act(&Expr::call(&format!("{helper}<{type_name}>"), args, CType::Other));
    }

    /// A load or a store that is volatile, ordered, or wider than CUDA's vectors.
    fn access_in_assembly(&mut self, inst: Inst, access: Access) {
        let func = self.func;
        let (space, results) = (func.space(func.arg(inst, 0)), func.results(inst));
        let (is_load, count) = (results.len() > 0, results.len() + func.args(inst).len() - 1);
        let [semantics, scope] = self.order(access, Qualifiers::of_access(self.unit.machine, access, space, is_load));
        let (address, vector) =
            (vec![Piece::Argument(0)], if count == 1 { String::new() } else { format!(".v{count}") });
        let (name, first, operands) = match is_load {
            true => ("ld", results.get(0), [group((0..count as u16).map(Piece::Result)), address]),
            false => ("st", func.arg(inst, 1), [address, group((1..count as u16 + 1).map(Piece::Argument))]),
        };
        let opcode = [name, semantics, scope, space.suffix(), &vector, int_type(b'b', func.bits(first))].concat();
        self.touch_memory(inst, &opcode, operands.into());
    }

    fn touch_memory(&mut self, inst: Inst, opcode: &str, operands: Vec<Vec<Piece>>) {
        let (func, pointer) = (self.func, self.func.arg(inst, 0));
        let mut args = vec![Argument::Address(self.value(pointer), func.space(pointer))];
        args.extend(func.args(inst)[1..].iter().map(|&value| Argument::Register(self.value(value), func.ty(value))));
        self.perform_instruction(inst, opcode, operands, args);
    }

    fn perform_instruction(&mut self, inst: Inst, opcode: &str, operands: Vec<Vec<Piece>>, args: Vec<Argument>) {
        let (template, results) =
            (&template(opcode, operands), self.func.results(inst).map(|result| self.func.ty(result)).collect());
        self.perform(inst, Some(opcode), Statement { template, effects: Effects::MEMORY, results, args });
    }

    fn order(&mut self, access: Access, qualifiers: Qualifiers) -> [&'static str; 2] {
        if qualifiers.needs_fence {
            self.fence(access.ordering, access.scope);
        }
        [qualifiers.semantics, qualifiers.scope]
    }

    pub(super) fn atomic(&mut self, inst: Inst, access: Access) {
        let (func, result) = (self.func, self.func.result(inst));
        let qualifiers = Qualifiers::of_atomic(self.unit.machine, access);
        // A generic pointer comes with a test for the stack, which nvcc does not see when it warns of that.
        let is_usual = qualifiers == Qualifiers::default() && func.space(func.arg(inst, 0)) != Space::Generic;
        if let Some((name, ty)) = atomic_function(func.op(inst), func.ty(result)).filter(|_| is_usual) {
            let mut args = vec![self.value(func.arg(inst, 0)).prefixed(&format!("({ty}*)"), CType::Other)];
            args.extend(func.args(inst)[1..].iter().map(|&operand| self.value(operand).cast(ty)));
            return self.act_for(Some(result), Expr::call(name, args, ty));
        }
        let ([semantics, scope], [name, ty]) = (self.order(access, qualifiers), opcode::atomic(func, inst));
        let opcode = ["atom", semantics, scope, func.space(func.arg(inst, 0)).suffix(), name, ty].concat();
        let operands = std::iter::once(Piece::Result(0)).chain((0..func.args(inst).len() as u16).map(Piece::Argument));
        self.touch_memory(inst, &opcode, operands.map(|operand| vec![operand]).collect());
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if let Some([kind, scope]) = opcode::fence(self.unit.machine, ordering, scope) {
            let opcode = ["fence", kind, scope].concat();
            let (template, effects) = (&template(&opcode, []), Effects::MEMORY);
            let fence = self
                .unit
                .call_assembly(&opcode, Statement { template, effects, results: Vec::new(), args: Vec::new() });
            self.act(&fence);
        }
    }

    pub(super) fn stack_operation(&mut self, inst: Inst) {
        let (func, pointer) = (self.func, Type::Ptr(Space::Local));
        let width = func.widths.bits(Space::Local);
        let (name, operands, args) = match func.op(inst) {
            Op::StackSave => ("stacksave", vec![Piece::Result(0)], Vec::new()),
            Op::StackRestore => (
                "stackrestore",
                vec![Piece::Argument(0)],
                vec![Argument::Register(self.value(func.arg(inst, 0)), pointer)],
            ),
            Op::StackAlloc(align) => {
                let unit = crate::abi::ALLOCA_UNIT;
                let [spare, mask] = [unit - 1, -unit].map(|number| Expr::constant(number as u64, CType::U64));
                let size = self.value(func.arg(inst, 0)).wrapping("+", spare, 64).wrapping("&", mask, 64);
                let args = vec![
                    Argument::Register(size, Type::int(width)),
                    Argument::Literal(align.bytes().max(unit as u64).to_string()),
                ];
                ("alloca", vec![Piece::Result(0), Piece::Argument(0), Piece::Argument(1)], args)
            }
            op => unreachable!("{op:?} is not about the stack"),
        };
        let opcode = [name, int_type(b'u', width)].concat();
        self.perform_instruction(inst, &opcode, operands.into_iter().map(|operand| vec![operand]).collect(), args);
    }
}

/// CUDA's function for a relaxed atomic operation among the device's threads, and the type that it takes.
fn atomic_function(op: Op, ty: Type) -> Option<(&'static str, CType)> {
    use RmwOp::*;
    let (name, signed) = match op {
        _ if !matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64) => return None,
        Op::Rmw(Exchange, _) if ty == Type::F64 => return None,
        Op::Rmw(op, _) => match op {
            Exchange => ("atomicExch", false),
            Add | FAdd => ("atomicAdd", false),
            And => ("atomicAnd", false),
            Or => ("atomicOr", false),
            Xor => ("atomicXor", false),
            SMax | UMax => ("atomicMax", op == SMax),
            SMin | UMin => ("atomicMin", op == SMin),
            IncrementWrap => ("atomicInc", false),
            DecrementWrap => ("atomicDec", false),
            _ => unreachable!("legalization left an atomic {op:?}"),
        },
        _ => ("atomicCAS", false),
    };
    Some((name, CType::of(ty).with_sign(signed)))
}
