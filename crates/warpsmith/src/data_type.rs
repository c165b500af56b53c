//! The types of numbers, and the Rust types that stand for them.

use std::fmt;

use warpsmith_host::DType;

macro_rules! data_types {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The type of a number: of a value in a kernel, or of an element of an array. It displays as NumPy names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DataType {
            $($(#[$doc])* $name,)*
        }

        impl DataType {
            pub(crate) fn dtype(self) -> DType {
                match self {
                    $(Self::$name => DType::$name,)*
                }
            }

            pub(crate) fn of(dtype: DType) -> Self {
                match dtype {
                    $(DType::$name => Self::$name,)*
                }
            }
        }
    };
}

data_types! {
    /// `bool`, which takes a byte in memory.
    Bool,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// IEEE's half precision.
    F16,
    /// The upper half of an `f32`.
    BF16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// A complex number of two `f32`, the real part first.
    C64,
    /// A complex number of two `f64`.
    C128,
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dtype().fmt(f)
    }
}

/// A Rust type that has a [`DataType`]: `bool`, the integers of 8 to 64 bits, `f32` and `f64`. It is sealed.
pub trait Element: Copy + sealed::Bits + 'static {
    /// Its type in a kernel.
    const DATA_TYPE: DataType;
}

pub(crate) mod sealed {
    /// A value as the low bytes of a word.
    pub trait Bits {
        fn to_word(self) -> u64;

        fn from_word(word: u64) -> Self;
    }
}

macro_rules! elements {
    ($($ty:ty: $name:ident, $to:expr, $from:expr;)*) => {$(
        impl Element for $ty {
            const DATA_TYPE: DataType = DataType::$name;
        }

        impl sealed::Bits for $ty {
            fn to_word(self) -> u64 {
                $to(self) as u64
            }

            fn from_word(word: u64) -> Self {
                $from(word as _)
            }
        }
    )*};
}

elements! {
    bool: Bool, u8::from, |byte: u8| byte != 0;
    i8: I8, i8::cast_unsigned, u8::cast_signed;
    i16: I16, i16::cast_unsigned, u16::cast_signed;
    i32: I32, i32::cast_unsigned, u32::cast_signed;
    i64: I64, i64::cast_unsigned, u64::cast_signed;
    u8: U8, u8::from, |value: u8| value;
    u16: U16, u16::from, |value: u16| value;
    u32: U32, u32::from, |value: u32| value;
    u64: U64, u64::from, |value: u64| value;
    f32: F32, f32::to_bits, f32::from_bits;
    f64: F64, f64::to_bits, f64::from_bits;
}

/// The elements as a device holds them.
pub(crate) fn encode<T: Element>(elements: &[T]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size_of_val(elements));
    elements.iter().for_each(|element| bytes.extend_from_slice(&element.to_word().to_le_bytes()[..size_of::<T>()]));
    bytes
}

pub(crate) fn decode<T: Element>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(|element| {
        let mut word = [0; 8];
        word[..size_of::<T>()].copy_from_slice(element);
        T::from_word(u64::from_le_bytes(word))
    })
}
