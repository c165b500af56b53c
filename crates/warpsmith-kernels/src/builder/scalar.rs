//! Typed values, constants, and conversions that follow C.

use smallvec::SmallVec;
use warpsmith_host::DType;
use warpsmith_ir::{Builder, Flags, FloatCond, IntCond, Op, Type, Value};

use super::KernelBuilder;

/// A value of one thread. It may be used wherever its definition dominates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub dtype: DType,
    /// The real part of a complex number. A `Bool` is an `i1`.
    pub value: Value,
    /// Equal to `value` unless the number is complex.
    imaginary: Value,
}

pub type Scalars = SmallVec<[Scalar; 8]>;

impl Scalar {
    /// From one value of the IR, or from two for a complex number.
    pub fn from_parts(dtype: DType, parts: &[Value]) -> Self {
        Self { dtype, value: parts[0], imaginary: parts[parts.len() - 1] }
    }

    pub fn parts(self) -> impl Iterator<Item = Value> {
        [self.value, self.imaginary].into_iter().take(part_count(self.dtype))
    }

    /// The real and the imaginary part of a complex number.
    pub(super) fn split(self) -> [Self; 2] {
        [self.value, self.imaginary].map(|part| Self::from_parts(self.dtype.part(), &[part]))
    }

    /// From the parts as memory holds them.
    pub(super) fn from_stored(b: &mut Builder<'_>, dtype: DType, parts: &[Value]) -> Self {
        match dtype {
            DType::Bool => Self::from_parts(dtype, &[b.icmp_constant(IntCond::Ne, parts[0], 0)]),
            _ => Self::from_parts(dtype, parts),
        }
    }

    pub(super) fn stored(self, b: &mut Builder<'_>) -> impl Iterator<Item = Value> + use<> {
        match self.dtype {
            DType::Bool => Self::from_parts(DType::U8, &[b.convert(Op::ZExt, self.value, Type::I8)]).parts(),
            _ => self.parts(),
        }
    }
}

/// A value, or a literal that takes the type of what it meets.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Value(Scalar),
    Int(i64),
    Float(f64),
}

macro_rules! operands {
    ($($ty:ty: $value:ident => $operand:expr,)*) => {$(
        impl From<$ty> for Operand {
            fn from($value: $ty) -> Self {
                $operand
            }
        }
    )*};
}

operands! {
    Scalar: value => Self::Value(value),
    f64: value => Self::Float(value),
    i32: value => Self::Int(value.into()),
    u32: value => Self::Int(value.into()),
    i64: value => Self::Int(value),
    u64: value => Self::Int(value as i64),
    usize: value => Self::Int(value as i64),
}

impl Operand {
    /// Its type when it meets `other`. A literal keeps a type of its own only if the other cannot hold it.
    fn dtype_beside(self, other: Self) -> DType {
        match (self, other) {
            (Self::Value(value), _) => value.dtype,
            (_, Self::Value(Scalar { dtype, .. })) if dtype.is_float() || dtype.is_complex() => dtype,
            (Self::Int(value), Self::Value(Scalar { dtype, .. })) if holds(dtype, value) => dtype,
            (Self::Int(value), _) if holds(DType::I32, value) => DType::I32,
            (Self::Int(_), _) => DType::I64,
            (Self::Float(_), _) => DType::F64,
        }
    }
}

fn holds(dtype: DType, value: i64) -> bool {
    let bits = if dtype == DType::Bool { 1 } else { 8 * dtype.bytes() };
    let least = if dtype.is_signed() { -1_i128 << (bits - 1) } else { 0 };
    (least..least + (1 << bits)).contains(&value.into())
}

/// The type in which C combines two operands, except that integers are not first widened to `int`.
pub fn common_type(a: DType, b: DType) -> DType {
    let rank = |dtype: DType| (dtype.is_float(), dtype != DType::Bool, dtype.bytes(), !dtype.is_signed());
    let real = match (a.part(), b.part()) {
        (DType::F16, DType::BF16) | (DType::BF16, DType::F16) => DType::F32,
        (a, b) => std::cmp::max_by_key(a, b, |&dtype| rank(dtype)),
    };
    if a.is_complex() || b.is_complex() { complex_type(real) } else { real }
}

pub(super) fn complex_type(real: DType) -> DType {
    if matches!(real, DType::F16 | DType::BF16 | DType::F32) { DType::C64 } else { DType::C128 }
}

pub(super) fn part_count(dtype: DType) -> usize {
    1 + usize::from(dtype.is_complex())
}

/// The IR's type for each part of a value.
pub(super) fn part_type(dtype: DType) -> Type {
    match dtype.part() {
        DType::Bool => Type::BOOL,
        DType::F16 => Type::F16,
        DType::BF16 => Type::BF16,
        DType::F32 => Type::F32,
        DType::F64 => Type::F64,
        integer => Type::int(8 * integer.bytes()),
    }
}

/// The IR's type for each part of a value in memory.
pub(super) fn stored_type(dtype: DType) -> Type {
    if dtype == DType::Bool { Type::I8 } else { part_type(dtype) }
}

impl KernelBuilder<'_> {
    /// A whole number as a constant of any type.
    pub fn int(&self, dtype: DType, value: i64) -> Scalar {
        match dtype {
            DType::Bool => self.with_bits(dtype, (value != 0).into()),
            DType::F32 => self.float(dtype, (value as f32).into()),
            _ if dtype.is_float() || dtype.is_complex() => self.float(dtype, value as f64),
            _ => self.with_bits(dtype, value as u64),
        }
    }

    /// A real number as a constant of any type.
    pub fn float(&self, dtype: DType, value: f64) -> Scalar {
        match dtype {
            DType::F64 => self.with_bits(dtype, value.to_bits()),
            DType::F32 => self.with_bits(dtype, (value as f32).to_bits().into()),
            _ if dtype.is_complex() => self.complex(self.float(dtype.part(), value), 0),
            _ => self.convert(self.float(DType::F64, value), dtype),
        }
    }

    pub fn boolean(&self, value: bool) -> Scalar {
        self.int(DType::Bool, value.into())
    }

    pub fn zero(&self, dtype: DType) -> Scalar {
        self.with_bits(dtype, 0)
    }

    /// The constant of which each part has these bits.
    pub fn with_bits(&self, dtype: DType, bits: u64) -> Scalar {
        Scalar::from_parts(dtype, &[self.func.borrow_mut().constant(part_type(dtype), bits)])
    }

    /// The least value of a real type, which is the identity of `max`.
    pub fn lowest(&self, dtype: DType) -> Scalar {
        match dtype {
            _ if dtype.is_float() => self.float(dtype, f64::NEG_INFINITY),
            _ if dtype.is_signed() => self.with_bits(dtype, 1 << (8 * dtype.bytes() - 1)),
            _ => self.zero(dtype),
        }
    }

    /// The greatest value of a real type, which is the identity of `min`.
    pub fn highest(&self, dtype: DType) -> Scalar {
        match dtype {
            _ if dtype.is_float() => self.float(dtype, f64::INFINITY),
            _ if dtype.is_signed() => self.with_bits(dtype, !(1 << (8 * dtype.bytes() - 1))),
            _ => self.with_bits(dtype, u64::MAX),
        }
    }

    /// The value of a constant integer or `Bool`.
    pub fn as_int(&self, x: Scalar) -> Option<i64> {
        let func = self.func.borrow();
        match x.dtype {
            _ if !func.ty(x.value).is_int() => None,
            _ if x.dtype.is_signed() => func.as_signed(x.value),
            _ => func.as_bits(x.value)?.try_into().ok(),
        }
    }

    /// The value of a constant `F32`, `F64`, integer or `Bool`.
    pub fn as_float(&self, x: Scalar) -> Option<f64> {
        let bits = self.func.borrow().as_bits(x.value)?;
        match x.dtype {
            DType::F32 => Some(f32::from_bits(bits as u32).into()),
            DType::F64 => Some(f64::from_bits(bits)),
            _ => self.as_int(x).map(|value| value as f64),
        }
    }

    /// A value, or a literal as an `I32`, an `I64` or an `F64`.
    pub fn value(&self, x: impl Into<Operand>) -> Scalar {
        let x = x.into();
        self.convert(x, x.dtype_beside(x))
    }

    /// Both operands in their [`common_type`].
    pub fn promote(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> (Scalar, Scalar) {
        let (a, b) = (a.into(), b.into());
        let dtype = common_type(a.dtype_beside(b), b.dtype_beside(a));
        (self.convert(a, dtype), self.convert(b, dtype))
    }

    /// A C cast. Anything but zero is true, a complex number loses its imaginary part, and a float is cut towards zero
    /// to give an integer, which is arbitrary if it does not fit.
    pub fn convert(&self, x: impl Into<Operand>, to: DType) -> Scalar {
        match x.into() {
            Operand::Value(x) if x.dtype == to => x,
            Operand::Value(x) => self.convert_value(x, to),
            Operand::Int(value) => self.int(to, value),
            Operand::Float(value) => self.float(to, value),
        }
    }

    fn convert_value(&self, x: Scalar, to: DType) -> Scalar {
        let (from, ty) = (x.dtype, part_type(to));
        let value = match to {
            _ if to.is_complex() => {
                let parts = [self.real(x), self.imag(x)].map(|part| self.convert(part, to.part()).value);
                return Scalar::from_parts(to, &parts);
            }
            DType::Bool if from.is_complex() => return self.ne(x, 0),
            _ if from.is_complex() => return self.convert(self.real(x), to),
            DType::Bool if from.is_float() => {
                let zero = self.zero(from).value;
                self.ir(|b| b.fcmp(FloatCond::EQUAL.inverse(), x.value, zero))
            }
            DType::Bool => self.ir(|b| b.icmp_constant(IntCond::Ne, x.value, 0)),
            _ if from == DType::Bool && to.is_float() => return self.select(x, self.int(to, 1), self.zero(to)),
            _ if from.is_float() && to.is_float() => {
                let flushes = self.options.ftz && from.bytes() + to.bytes() == 12;
                self.ir(|b| b.pure(Op::FConvert, if flushes { Flags::FTZ } else { Flags::NONE }, &[x.value], ty))
            }
            _ if from.is_float() => self.ir(|b| {
                let op = if to.is_signed() { Op::FloatToSigned } else { Op::FloatToUnsigned };
                let whole = b.convert(op, x.value, ty);
                b.unary(Op::Freeze, Flags::NONE, whole)
            }),
            _ if to.is_float() => {
                let op = if from.is_signed() { Op::SignedToFloat } else { Op::UnsignedToFloat };
                self.ir(|b| b.convert(op, x.value, ty))
            }
            _ if from.is_signed() => self.ir(|b| b.sext_or_trunc(x.value, ty)),
            _ => self.ir(|b| b.zext_or_trunc(x.value, ty)),
        };
        Scalar::from_parts(to, &[value])
    }

    /// The same bits as another type of the same size. Neither is `Bool` or complex.
    pub fn bitcast(&self, x: Scalar, to: DType) -> Scalar {
        if x.dtype.bytes() != to.bytes() || [x.dtype, to].iter().any(|&ty| ty == DType::Bool || ty.is_complex()) {
            return self.fail(to, format!("the bits of `{}` cannot be read as `{to}`", x.dtype));
        }
        Scalar::from_parts(to, &[self.ir(|b| b.reinterpret(x.value, part_type(to)))])
    }

    /// Both operands are evaluated, and promoted.
    pub fn select(&self, condition: Scalar, if_true: impl Into<Operand>, if_false: impl Into<Operand>) -> Scalar {
        let (condition, (x, y)) = (self.convert(condition, DType::Bool).value, self.promote(if_true, if_false));
        let parts: SmallVec<[Value; 2]> =
            self.ir(|b| x.parts().zip(y.parts()).map(|(x, y)| b.select(condition, x, y)).collect());
        Scalar::from_parts(x.dtype, &parts)
    }
}
