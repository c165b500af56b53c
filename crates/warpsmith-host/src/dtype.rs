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

/// In the order of the enum: the type, NumPy's name for it, ours, its class and its bytes.
const TYPES: [(DType, &str, &str, Class, u32); 15] = [
    (DType::Bool, "bool", "bool", Class::Bool, 1),
    (DType::I8, "int8", "i8", Class::Signed, 1),
    (DType::I16, "int16", "i16", Class::Signed, 2),
    (DType::I32, "int32", "i32", Class::Signed, 4),
    (DType::I64, "int64", "i64", Class::Signed, 8),
    (DType::U8, "uint8", "u8", Class::Unsigned, 1),
    (DType::U16, "uint16", "u16", Class::Unsigned, 2),
    (DType::U32, "uint32", "u32", Class::Unsigned, 4),
    (DType::U64, "uint64", "u64", Class::Unsigned, 8),
    (DType::F16, "float16", "f16", Class::Float, 2),
    (DType::BF16, "bfloat16", "bf16", Class::Float, 2),
    (DType::F32, "float32", "f32", Class::Float, 4),
    (DType::F64, "float64", "f64", Class::Float, 8),
    (DType::C64, "complex64", "c64", Class::Complex, 8),
    (DType::C128, "complex128", "c128", Class::Complex, 16),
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

    /// As the command line writes it, such as `f32`.
    pub fn short_name(self) -> &'static str {
        TYPES[self as usize].2
    }

    pub fn class(self) -> Class {
        TYPES[self as usize].3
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
        TYPES[self as usize].4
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
