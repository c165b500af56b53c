//! nvFuser's data types, and its rules for promoting them.

use std::fmt;

use warpsmith_host::{Class, DType};

use super::{Definition, Float8, Tensor};
use crate::graph::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    Plain(DType),
    Float8(Float8),
}

/// Each type with its name in `DataType` and in `torch`. The first row of a type is the one that messages use.
const NAMES: &[(DataType, &str, &str)] = {
    use DataType::Plain;
    &[
        (Plain(DType::F32), "Float", "float32"),
        (Plain(DType::F32), "Float", "float"),
        (Plain(DType::F64), "Double", "float64"),
        (Plain(DType::F64), "Double", "double"),
        (Plain(DType::F16), "Half", "float16"),
        (Plain(DType::F16), "Half", "half"),
        (Plain(DType::BF16), "BFloat16", "bfloat16"),
        (Plain(DType::I64), "Int", "int64"),
        (Plain(DType::I64), "Index", "long"),
        (Plain(DType::I32), "Int32", "int32"),
        (Plain(DType::I32), "Int32", "int"),
        (Plain(DType::I16), "Short", "int16"),
        (Plain(DType::I8), "Char", "int8"),
        (Plain(DType::U8), "Byte", "uint8"),
        (Plain(DType::U16), "UInt16", "uint16"),
        (Plain(DType::U32), "UInt32", "uint32"),
        (Plain(DType::U64), "UInt64", "uint64"),
        (Plain(DType::Bool), "Bool", "bool"),
        (Plain(DType::C64), "ComplexFloat", "complex64"),
        (Plain(DType::C64), "ComplexFloat", "cfloat"),
        (Plain(DType::C128), "ComplexDouble", "complex128"),
        (Plain(DType::C128), "ComplexDouble", "cdouble"),
        (DataType::Float8(Float8::E4M3), "Float8_e4m3fn", "float8_e4m3fn"),
        (DataType::Float8(Float8::E5M2), "Float8_e5m2", "float8_e5m2"),
    ]
};

impl DataType {
    /// `DataType.name`
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// `torch.name`
    pub fn of_torch(name: &str) -> Option<Self> {
        NAMES.iter().find(|row| row.2 == name).map(|row| row.0)
    }

    /// The type of the elements in memory.
    pub fn stored(self) -> DType {
        if let Self::Plain(dtype) = self { dtype } else { DType::U8 }
    }

    /// The type that its values have in arithmetic, before 16-bit floats are widened.
    pub fn numeric(self) -> DType {
        if let Self::Plain(dtype) = self { dtype } else { DType::F32 }
    }

    pub(super) fn float8(self) -> Option<Float8> {
        if let Self::Float8(format) = self { Some(format) } else { None }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|row| row.0 == *self).map_or("?", |row| row.1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Bool,
    Integer,
    Float,
    Complex,
}

impl Kind {
    pub(super) fn of(dtype: DType) -> Self {
        match dtype.class() {
            Class::Bool => Self::Bool,
            Class::Signed | Class::Unsigned => Self::Integer,
            Class::Float => Self::Float,
            Class::Complex => Self::Complex,
        }
    }
}

/// The type that arithmetic on `dtype` is done in.
pub(super) fn widened(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// The common type of two operands of equal rank.
fn join(a: DType, b: DType) -> DType {
    let [low, high] = if (Kind::of(a), a.bytes()) <= (Kind::of(b), b.bytes()) { [a, b] } else { [b, a] };
    match (low.class(), high.class()) {
        _ if low == high => high,
        (Class::Float, Class::Float) => widened(high),
        (Class::Float, Class::Complex) if low == DType::F64 => DType::C128,
        (Class::Signed, Class::Unsigned) | (Class::Unsigned, Class::Signed) => {
            let bytes = |dtype: DType| dtype.bytes() * if dtype.class() == Class::Unsigned { 2 } else { 1 };
            DType::of(Class::Signed, bytes(low).max(bytes(high))).unwrap_or(DType::I64)
        }
        _ => high,
    }
}

impl Definition {
    /// Tensors with axes outrank those without, and those outrank scalars. A lower rank counts only by its kind.
    pub(super) fn promoted(&self, operands: &[Tensor]) -> DType {
        let mut by_rank = [None::<DType>; 3];
        for &x in operands {
            let dtype = self.data_type(x).numeric();
            let slot = &mut by_rank[if x.is_scalar { 2 } else { usize::from(self.rank(x) == 0) }];
            *slot = Some(slot.map_or(dtype, |other| join(other, dtype)));
        }
        let outranking = |high: DType, low: DType| match (Kind::of(high), Kind::of(low)) {
            (Kind::Float, Kind::Complex) => join(high, DType::C64),
            (high_kind, low_kind) if low_kind > high_kind => low,
            _ => high,
        };
        by_rank.into_iter().flatten().reduce(outranking).unwrap_or(DType::F32)
    }

    pub fn cast(&mut self, x: Tensor, to: DataType) -> Tensor {
        let node = match to {
            _ if to == self.data_type(x) => x.node,
            DataType::Plain(dtype) => self.numeric(x, dtype),
            DataType::Float8(format) => {
                let value = self.numeric(x, DType::F32);
                self.encode(value, format)
            }
        };
        Tensor { node, float8: to.float8(), ..x }
    }

    /// The values of `x` in this type.
    pub(super) fn numeric(&mut self, x: Tensor, dtype: DType) -> Node {
        let value = x.float8.map_or(x.node, |format| self.decode(x.node, format));
        self.convert(value, dtype)
    }
}
