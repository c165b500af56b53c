//! Arithmetic, conversions, math functions, and a thread's place in its launch.

use warpsmith_host::DType;
use warpsmith_kernels::{BinaryOp, Comparison, MathFunction, Shuffle};

use super::kernel::Content;
use super::{Kernel, Space, Type, Value};
use crate::{DataType, Error};

/// An operation on two numbers of one type. Integers wrap. Comparisons give a `Bool`, and the others that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`. Integers round towards zero, and dividing one by zero gives an arbitrary value.
    Div,
    /// `a % b`, which has the sign of `a`.
    Rem,
    /// The lesser. It ignores a NaN.
    Min,
    /// The greater. It ignores a NaN.
    Max,
    /// `a & b`, of integers or `Bool`s.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a << b`. An amount that is negative, or not less than the width, shifts everything out.
    Shl,
    /// `a >> b`, which keeps the sign of a signed integer.
    Shr,
    /// `a == b`.
    Eq,
    /// `a != b`, the only comparison that holds for a NaN.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
}

pub(super) enum Meaning {
    Arithmetic(BinaryOp),
    Comparison(Comparison),
}

/// An axis of a block or a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The one along which the lanes of a warp lie.
    X,
    /// The second.
    Y,
    /// The third.
    Z,
}

/// Computing.
impl<'k> Kernel<'k> {
    /// `a op b`, of two numbers of one type that has the operation. `Bool`s have no arithmetic.
    pub fn apply(&self, op: Op, a: Value<'k>, b: Value<'k>) -> Result<Value<'k>, Error> {
        let left = self.number(a, "an operand")?;
        let right = self.number_of(b, a.ty(), "the second operand, like the first,")?;
        self.checked(Content::Number(match self.meaning(op, left.dtype)? {
            Meaning::Arithmetic(op) => self.builder.binary(op, left, right),
            Meaning::Comparison(comparison) => self.builder.compare(comparison, left, right),
        }))
    }

    pub(super) fn meaning(&self, op: Op, dtype: DType) -> Result<Meaning, Error> {
        let has_arithmetic = dtype != DType::Bool;
        let (is_real, has_bits) = (!dtype.is_complex(), dtype.is_integer() || dtype == DType::Bool);
        let (meaning, is_defined) = match op {
            Op::Add => (Meaning::Arithmetic(BinaryOp::Add), has_arithmetic),
            Op::Sub => (Meaning::Arithmetic(BinaryOp::Sub), has_arithmetic),
            Op::Mul => (Meaning::Arithmetic(BinaryOp::Mul), has_arithmetic),
            Op::Div => (Meaning::Arithmetic(BinaryOp::Div), has_arithmetic),
            Op::Rem => (Meaning::Arithmetic(BinaryOp::Rem), has_arithmetic && is_real),
            Op::Min => (Meaning::Arithmetic(BinaryOp::Min), is_real),
            Op::Max => (Meaning::Arithmetic(BinaryOp::Max), is_real),
            Op::And => (Meaning::Arithmetic(BinaryOp::And), has_bits),
            Op::Or => (Meaning::Arithmetic(BinaryOp::Or), has_bits),
            Op::Xor => (Meaning::Arithmetic(BinaryOp::Xor), has_bits),
            Op::Shl => (Meaning::Arithmetic(BinaryOp::Shl), dtype.is_integer()),
            Op::Shr => (Meaning::Arithmetic(BinaryOp::Shr), dtype.is_integer()),
            Op::Eq => (Meaning::Comparison(Comparison::Eq), true),
            Op::Ne => (Meaning::Comparison(Comparison::Ne), true),
            Op::Lt => (Meaning::Comparison(Comparison::Lt), is_real),
            Op::Le => (Meaning::Comparison(Comparison::Le), is_real),
            Op::Gt => (Meaning::Comparison(Comparison::Gt), is_real),
            Op::Ge => (Meaning::Comparison(Comparison::Ge), is_real),
        };
        if is_defined { Ok(meaning) } else { Err(self.error(format_args!("`{op:?}` is not defined for `{dtype}`"))) }
    }

    /// `-x`, of any number but a `Bool`.
    pub fn negate(&self, x: Value<'k>) -> Result<Value<'k>, Error> {
        let x = self.number(x, "an operand")?;
        self.meaning(Op::Sub, x.dtype)?;
        self.checked(Content::Number(self.builder.neg(x)))
    }

    /// A function of C's math library by the name of its `double` form, such as `"sqrt"`, `"atan2"` or `"isnan"`.
    ///
    /// The arguments are floats of one type, except for the `I32` that C's `ldexp`, `scalbn`, `jn` and `yn` take. The
    /// elementary functions take complex numbers too. Most need libdevice; see [`Options`](crate::Options::libdevice).
    pub fn math(&self, name: &str, arguments: &[Value<'k>]) -> Result<Value<'k>, Error> {
        let function = MathFunction::from_name(name);
        let function = function.ok_or_else(|| self.error(format_args!("there is no math function `{name}`")))?;
        let (role, mut float_type) = (&format!("an argument of `{name}`"), None);
        let check = |(position, &argument): (usize, &Value<'k>)| match (argument.ty(), float_type) {
            _ if function.takes_int_at(position) => self.number_of(argument, DataType::I32, role),
            (_, Some(ty)) => self.number_of(argument, ty, role),
            (Type::Number(ty), None) if ty.dtype().is_float() || ty.dtype().is_complex() => {
                self.number_of(argument, *float_type.insert(ty), role)
            }
            _ => Err(self.mismatch(argument, "a float", role)),
        };
        let arguments = arguments.iter().enumerate().map(check).collect::<Result<Vec<_>, _>>()?;
        self.checked(Content::Number(self.builder.math(function, &arguments)))
    }

    /// Converts a number to any other type, as a C cast does, or a pointer to [`Space::Generic`].
    ///
    /// A float is cut towards zero to give an integer, which is arbitrary if it does not fit. Anything but zero is
    /// true. No pointer changes its element type, and one into [`Space::ReadOnly`] keeps its space.
    pub fn convert(&self, value: Value<'k>, to: impl Into<Type>) -> Result<Value<'k>, Error> {
        let to = to.into();
        Ok(self.here(match (self.content(value)?, to) {
            (content, _) if value.ty() == to => content,
            (Content::Number(number), Type::Number(to)) => Content::Number(self.builder.convert(number, to.dtype())),
            (Content::Pointer(space, pointer), Type::Pointer(Space::Generic, element))
                if space != Space::ReadOnly && element.dtype() == pointer.dtype =>
            {
                Content::Pointer(Space::Generic, self.builder.generic(pointer))
            }
            _ => return Err(self.error(format_args!("`{}` cannot be converted to `{to}`", value.ty()))),
        }))
    }

    /// One of two values of one type, by a `Bool`.
    pub fn select(&self, condition: Value<'k>, if_true: Value<'k>, if_false: Value<'k>) -> Result<Value<'k>, Error> {
        const ROLE: &str = "the second choice, like the first,";
        let condition = self.number_of(condition, DataType::Bool, "a condition")?;
        self.exactly(if_false, if_true.ty(), ROLE)?;
        Ok(self.here(match self.content(if_true)? {
            Content::Number(x) => Content::Number(self.builder.select(condition, x, self.number(if_false, ROLE)?)),
            Content::Pointer(space, x) => {
                Content::Pointer(space, self.builder.select_pointer(condition, x, self.pointer(if_false)?.1))
            }
        }))
    }

    /// The thread's position in its block. This and the next three are `I32`s.
    pub fn thread_index(&self, axis: Axis) -> Value<'k> {
        self.here(Content::Number(self.builder.thread_index(axis as u8)))
    }

    /// The block's position in the grid.
    pub fn block_index(&self, axis: Axis) -> Value<'k> {
        self.here(Content::Number(self.builder.block_index(axis as u8)))
    }

    /// How many threads a block has.
    pub fn block_size(&self, axis: Axis) -> Value<'k> {
        self.here(Content::Number(self.builder.block_size(axis as u8)))
    }

    /// How many blocks the grid has.
    pub fn grid_size(&self, axis: Axis) -> Value<'k> {
        self.here(Content::Number(self.builder.grid_size(axis as u8)))
    }

    /// The number that another lane of the warp has. `lane` is an integer, taken modulo 32. All 32 lanes must get here.
    pub fn shuffle(&self, value: Value<'k>, lane: Value<'k>) -> Result<Value<'k>, Error> {
        let (value, lane) = (self.number(value, "what is shuffled")?, self.integer(lane, "a lane")?);
        Ok(self.here(Content::Number(self.builder.shuffle(Shuffle::Index, value, self.builder.and(lane, 31)))))
    }
}
