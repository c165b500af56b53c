//! Spells the operations on floats: as C++ where that is the very instruction that the PTX writer chooses.

use warpsmith_ir::{FloatCond, Inst, Op, Type};

use super::Writer;
use crate::cuda::expr::{CType, Expr};
use crate::opcode;

/// The functions that are one instruction, by its opcode.
const FUNCTIONS: &[(&str, &str)] = &[
    ("add.rn.f32", "__fadd_rn"),
    ("add.rn.f64", "__dadd_rn"),
    ("sub.rn.f32", "__fsub_rn"),
    ("sub.rn.f64", "__dsub_rn"),
    ("mul.rn.f32", "__fmul_rn"),
    ("mul.rn.f64", "__dmul_rn"),
    ("div.rn.f32", "__fdiv_rn"),
    ("div.rn.f64", "__ddiv_rn"),
    ("rcp.rn.f32", "__frcp_rn"),
    ("rcp.rn.f64", "__drcp_rn"),
    ("fma.rn.f32", "fmaf"),
    ("fma.rn.f64", "fma"),
    ("sqrt.rn.f32", "sqrtf"),
    ("sqrt.rn.f64", "sqrt"),
    ("abs.f32", "fabsf"),
    ("abs.f64", "fabs"),
    ("min.f32", "fminf"),
    ("min.f64", "fmin"),
    ("max.f32", "fmaxf"),
    ("max.f64", "fmax"),
    ("cvt.rni.f32.f32", "rintf"),
    ("cvt.rni.f64.f64", "rint"),
    ("cvt.rzi.f32.f32", "truncf"),
    ("cvt.rzi.f64.f64", "trunc"),
    ("cvt.rmi.f32.f32", "floorf"),
    ("cvt.rmi.f64.f64", "floor"),
    ("cvt.rpi.f32.f32", "ceilf"),
    ("cvt.rpi.f64.f64", "ceil"),
    // C++'s own casts are undefined for a value that does not fit.
    ("cvt.rn.f32.f64", "__double2float_rn"),
    ("cvt.rzi.s32.f32", "__float2int_rz"),
    ("cvt.rzi.u32.f32", "__float2uint_rz"),
    ("cvt.rzi.s64.f32", "__float2ll_rz"),
    ("cvt.rzi.u64.f32", "__float2ull_rz"),
    ("cvt.rzi.s32.f64", "__double2int_rz"),
    ("cvt.rzi.u32.f64", "__double2uint_rz"),
    ("cvt.rzi.s64.f64", "__double2ll_rz"),
    ("cvt.rzi.u64.f64", "__double2ull_rz"),
];

impl Writer<'_, '_> {
    pub(super) fn float_operation(&mut self, inst: Inst, op: Op) -> Expr {
        use Op::*;
        let func = self.func;
        let (pieces, positions) = opcode::float(func, inst, op);
        let (opcode, first, result) = (pieces.concat(), func.arg(inst, 0), func.ty(func.result(inst)));
        let ty = CType::of(result).with_sign(op == FloatToSigned);
        let is_native = |ty| matches!(ty, Type::F32 | Type::F64 | Type::Int(_));
        if is_native(result) && is_native(func.ty(first)) && !pieces.contains(&".ftz") {
            let operator = match (op, pieces[0], pieces[1]) {
                (FAdd | FSub, _, ".rn") if self.unit.has_fusable_products => None,
                (FAdd, ..) => Some("+"),
                (FSub, ..) => Some("-"),
                (FMul, _, "") => Some("*"),
                // nvcc makes a product of a division by a power of two, and would fuse that.
                (FDiv, _, ".rn") if !func.is_constant(func.arg(inst, 1)) => Some("/"),
                (FNeg, ..) => return self.value(first).prefixed("-", ty),
                (SignedToFloat | UnsignedToFloat, ..) => return self.integer(first, op == SignedToFloat).cast(ty),
                (FConvert, _, "") => return self.value(first).cast(ty),
                (CopySign, ..) => {
                    let args = [0, 1].map(|index| self.value(func.arg(inst, index)));
                    return Expr::call(if result == Type::F32 { "copysignf" } else { "copysign" }, args, ty);
                }
                (FCmp(cond), ..) if let Some(comparison) = self.compare_floats(inst, cond) => return comparison,
                _ => None,
            };
            if let Some(operator) = operator {
                return self.value(first).binary(operator, self.value(func.arg(inst, 1)), ty);
            }
        }
        let args = positions.iter().map(|&index| func.arg(inst, index)).map(|arg| (self.value(arg), func.ty(arg)));
        let args: Vec<_> = args.collect();
        match FUNCTIONS.iter().find(|function| function.0 == opcode) {
            Some((_, name)) => Expr::call(name, args.into_iter().map(|arg| arg.0).collect::<Vec<_>>(), ty),
            None => self.unit.instruction(&opcode, args, result),
        }
    }

    /// `None` for the two conditions that C++ could only test by naming each operand twice.
    fn compare_floats(&mut self, inst: Inst, cond: FloatCond) -> Option<Expr> {
        let (func, [a, b], is_negated) = (self.func, self.func.operands(inst), cond.contains(FloatCond::UNORDERED));
        let ordered = if is_negated { cond.inverse() } else { cond };
        let test = match ordered.bits() {
            1 => self.value(a).test("==", "!=", self.value(b)),
            bits @ 2..=5 => {
                self.value(a).binary([">", ">=", "<", "<="][usize::from(bits) - 2], self.value(b), CType::Bool)
            }
            7 => {
                let mut is_nan = |value| Expr::call("isnan", [self.value(value)], CType::Bool);
                let first = is_nan(a);
                if a == b || func.as_bits(b) == Some(0) { first } else { first.binary("||", is_nan(b), CType::Bool) }
                    .not()
            }
            _ => return None,
        };
        Some(if is_negated { test.not() } else { test })
    }
}
