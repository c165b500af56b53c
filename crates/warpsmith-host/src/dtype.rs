//! The types of scalars and array elements, as NumPy has them. Unlike the IR's, they know their sign.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    /// One byte in memory, which holds 0 or 1.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    /// Two `F32`, the real part first.
    C64,
    C128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

/// In the order of the enum: the type, NumPy's name for it, its class and its bytes.
const TYPES: [(DType, &str, Class, u32); 15] = [
    (DType::Bool, "bool", Class::Bool, 1),
    (DType::I8, "int8", Class::Signed, 1),
    (DType::I16, "int16", Class::Signed, 2),
    (DType::I32, "int32", Class::Signed, 4),
    (DType::I64, "int64", Class::Signed, 8),
    (DType::U8, "uint8", Class::Unsigned, 1),
    (DType::U16, "uint16", Class::Unsigned, 2),
    (DType::U32, "uint32", Class::Unsigned, 4),
    (DType::U64, "uint64", Class::Unsigned, 8),
    (DType::F16, "float16", Class::Float, 2),
    (DType::BF16, "bfloat16", Class::Float, 2),
    (DType::F32, "float32", Class::Float, 4),
    (DType::F64, "float64", Class::Float, 8),
    (DType::C64, "complex64", Class::Complex, 8),
    (DType::C128, "complex128", Class::Complex, 16),
];

impl DType {
    pub fn all() -> impl Iterator<Item = Self> {
        TYPES.iter().map(|row| row.0)
    }

    /// The type that NumPy calls `name`, such as `float32`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|dtype| dtype.name() == name)
    }

    /// Two bytes of float are `F16`.
    pub fn of(class: Class, bytes: u32) -> Option<Self> {
        Self::all().find(|dtype| (dtype.class(), dtype.bytes()) == (class, bytes))
    }

    pub fn name(self) -> &'static str {
        TYPES[self as usize].1
    }

    pub fn class(self) -> Class {
        TYPES[self as usize].2
    }

    /// Signed or unsigned, and not `Bool`.
    pub fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    /// Whether it is a real float.
    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    pub fn is_complex(self) -> bool {
        self.class() == Class::Complex
    }

    pub fn bytes(self) -> u32 {
        TYPES[self as usize].3
    }

    /// The type of each half of a complex number. Any other type is its own.
    pub fn part(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
