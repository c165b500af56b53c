//! Operators with the typing of C++, into which DaCe translates tasklets, and what folds when they are built.

use smallvec::smallvec;
use warpsmith_host::{Binary as HostOp, DType, Number, Unary as HostUnary};
use warpsmith_kernels::{BinaryOp, Comparison, common_type};

use super::{Expr, Op, Tree, Unary};

/// Integers of less than 32 bits are widened before any arithmetic.
fn promoted(dtype: DType) -> DType {
    if dtype.is_float() || dtype.bytes() >= 4 { dtype } else { DType::I32 }
}

/// Whether every value of `from` is one of `to`.
fn holds_all(from: DType, to: DType) -> bool {
    let same_kind = from.class() == to.class() || from.is_integer() && to.is_signed();
    from == DType::Bool || same_kind && to.bytes() > from.bytes()
}

impl Tree {
    /// Both values in the type in which they meet.
    pub fn unify(&mut self, a: Expr, b: Expr) -> (Expr, Expr) {
        let dtype = common_type(self.dtype(a), self.dtype(b));
        (self.cast(a, dtype), self.cast(b, dtype))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        use BinaryOp::*;
        let common = common_type(self.dtype(a), self.dtype(b));
        let dtype = match op {
            Shl | Shr => promoted(self.dtype(a)),
            // These give the same value without the widening.
            And | Or | Xor if self.dtype(a) == self.dtype(b) => common,
            Min | Max | Minimum | Maximum if self.dtype(a) == self.dtype(b) => common,
            _ => promoted(common),
        };
        let operands = smallvec![self.cast(a, dtype), self.cast(b, dtype)];
        self.make(Op::Binary(op), dtype, operands)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Expr, b: Expr) -> Expr {
        let dtype = promoted(common_type(self.dtype(a), self.dtype(b)));
        let operands = smallvec![self.cast(a, dtype), self.cast(b, dtype)];
        self.make(Op::Compare(comparison), DType::Bool, operands)
    }

    pub fn unary(&mut self, op: Unary, value: Expr) -> Expr {
        let dtype = self.dtype(value);
        let (operand, result) = match op {
            Unary::Not => (DType::Bool, DType::Bool),
            // NumPy's `~` of a mask, which C++ would make true everywhere.
            Unary::Invert if dtype == DType::Bool => return self.not(value),
            Unary::Negate | Unary::Invert | Unary::Sign => (promoted(dtype), promoted(dtype)),
            Unary::Abs => (promoted(dtype), promoted(dtype).part()),
            Unary::Real | Unary::Imaginary => (dtype, dtype.part()),
            Unary::Conjugate => (dtype, dtype),
        };
        let operand = self.cast(value, operand);
        self.make(Op::Unary(op), result, smallvec![operand])
    }

    pub fn not(&mut self, value: Expr) -> Expr {
        self.unary(Unary::Not, value)
    }

    pub fn select(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        let (condition, (then, otherwise)) = (self.cast(condition, DType::Bool), self.unify(then, otherwise));
        self.make(Op::Select, self.dtype(then), smallvec![condition, then, otherwise])
    }

    pub(super) fn fold(&mut self, op: Op, dtype: DType, operands: &[Expr]) -> Option<Expr> {
        match (op, operands) {
            (Op::Cast | Op::Bitcast, &[value]) if self.dtype(value) == dtype => Some(value),
            (Op::Cast, &[value]) => self.fold_cast(value, dtype),
            (Op::Unary(op), &[value]) => self.fold_unary(op, dtype, value),
            (Op::Binary(op), &[a, b]) => self.fold_binary(op, dtype, a, b),
            (Op::Compare(comparison), &[a, b]) if self.dtype(a).is_signed() => {
                let order = self.as_int(a)?.cmp(&self.as_int(b)?);
                Some(self.boolean(match comparison {
                    Comparison::Eq => order.is_eq(),
                    Comparison::Ne => order.is_ne(),
                    Comparison::Lt => order.is_lt(),
                    Comparison::Le => order.is_le(),
                    Comparison::Gt => order.is_gt(),
                    Comparison::Ge => order.is_ge(),
                }))
            }
            (Op::Select, &[_, then, otherwise]) if then == otherwise => Some(then),
            (Op::Select, &[condition, then, otherwise]) => {
                Some(if self.as_int(condition)? != 0 { then } else { otherwise })
            }
            _ => None,
        }
    }

    fn fold_cast(&mut self, value: Expr, to: DType) -> Option<Expr> {
        let from = self.dtype(value);
        match (self.as_number(value), self.op(value), self.operands(value)) {
            // A number has no room for the top bit of a `U64`, nor rounds a long integer only once.
            (Some(Number::Int(value)), ..) if !to.is_integer() && value.unsigned_abs() >> 53 != 0 => None,
            (Some(Number::Int(..0)), ..) if from == DType::U64 && !to.is_integer() => None,
            (Some(Number::Float(value)), ..) if to == DType::U64 && value >= i64::MAX as f64 => None,
            (Some(number), ..) => Some(self.constant(to, number)),
            (_, Op::Cast, &[inner]) if holds_all(self.dtype(inner), from) => Some(self.cast(inner, to)),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: Unary, dtype: DType, value: Expr) -> Option<Expr> {
        let is_real = !self.dtype(value).is_complex();
        match (op, self.op(value), self.operands(value)) {
            (Unary::Real | Unary::Conjugate, ..) if is_real => Some(value),
            (Unary::Imaginary, ..) if is_real => Some(self.constant(dtype, Number::Int(0))),
            (Unary::Not, Op::Unary(Unary::Not), &[inner]) => Some(inner),
            (Unary::Not, Op::Compare(comparison), &[a, b]) if self.dtype(a).is_integer() => {
                use Comparison::*;
                Some(self.compare([Ne, Eq, Ge, Gt, Le, Lt][comparison as usize], a, b))
            }
            (Unary::Not | Unary::Negate, ..) => {
                let op = if op == Unary::Not { HostUnary::Not } else { HostUnary::Negate };
                let number = op.apply(self.as_number(value)?).ok()?;
                Some(self.constant(dtype, number))
            }
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: BinaryOp, dtype: DType, a: Expr, b: Expr) -> Option<Expr> {
        let (left, right) = (self.as_number(a), self.as_number(b));
        let is_one = |number: Option<Number>| number.is_some_and(|number| number.parts() == (1.0, 0.0));
        match op {
            BinaryOp::Mul if is_one(left) => return Some(self.cast(b, dtype)),
            BinaryOp::Mul | BinaryOp::Div if is_one(right) => return Some(self.cast(a, dtype)),
            _ => {}
        }
        let number = host_operator(op, dtype)?.apply(left?, right?).ok()?;
        Some(self.constant(dtype, number))
    }
}

/// The host's operator that gives the same value once that is converted to the type.
pub fn host_operator(op: BinaryOp, dtype: DType) -> Option<HostOp> {
    if dtype.is_complex() || dtype == DType::U64 {
        return None;
    }
    Some(match op {
        BinaryOp::Add => HostOp::Add,
        BinaryOp::Sub => HostOp::Subtract,
        BinaryOp::Mul => HostOp::Multiply,
        BinaryOp::Div => HostOp::Divide,
        BinaryOp::Rem => HostOp::Remainder,
        _ if dtype.is_float() => return None,
        BinaryOp::FloorDiv => HostOp::FloorDivide,
        BinaryOp::FloorMod => HostOp::FloorModulo,
        BinaryOp::Pow => HostOp::Power,
        BinaryOp::Min | BinaryOp::Minimum => HostOp::Min,
        BinaryOp::Max | BinaryOp::Maximum => HostOp::Max,
        BinaryOp::And => HostOp::BitAnd,
        BinaryOp::Or => HostOp::BitOr,
        BinaryOp::Xor => HostOp::BitXor,
        BinaryOp::Shl => HostOp::ShiftLeft,
        BinaryOp::Shr => HostOp::ShiftRight,
    })
}
