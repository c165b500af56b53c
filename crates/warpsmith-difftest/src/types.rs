//! The LLVM types that programs use, and their spelling.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    Vector(u32, Box<Ty>),
    Array(u32, Box<Ty>),
    Struct(Vec<Ty>),
    PackedStruct(Vec<Ty>),
    /// A generic pointer to [`Ty::POINTEE_BYTES`] of the thread's own writable memory, aligned to 16.
    Pointer,
}

impl Ty {
    pub const BOOL: Self = Self::Int(1);
    pub const POINTEE_BYTES: u32 = 32;

    pub fn lane(&self) -> &Self {
        if let Self::Vector(_, lane) = self { lane } else { self }
    }

    pub fn lanes(&self) -> u32 {
        if let Self::Vector(count, _) = self { *count } else { 1 }
    }

    /// The same shape, with another lane.
    pub fn with_lane(&self, lane: Self) -> Self {
        if let Self::Vector(count, _) = self { Self::Vector(*count, lane.into()) } else { lane }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(..))
    }

    pub fn has_ints(&self) -> bool {
        matches!(self.lane(), Self::Int(_))
    }

    pub fn has_floats(&self) -> bool {
        matches!(self.lane(), Self::Half | Self::BFloat | Self::Float | Self::Double)
    }

    pub fn is_number(&self) -> bool {
        self.has_ints() || self.has_floats()
    }

    /// The bits of a lane, or zero for what is no number.
    pub fn width(&self) -> u32 {
        match self.lane() {
            Self::Int(bits) => *bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            _ => 0,
        }
    }

    /// The size of a type that may be loaded from any bytes, and that leaves none undefined when it is stored.
    pub fn plain_bytes(&self) -> Option<u32> {
        let is_whole = self.is_number() && self.width().is_multiple_of(8);
        match self {
            Self::Array(count, element) => element.plain_bytes().filter(|n| n.is_power_of_two()).map(|n| n * count),
            _ => is_whole.then(|| self.width() / 8 * self.lanes()),
        }
    }

    /// The fields or elements of an aggregate.
    pub fn members(&self) -> Vec<&Self> {
        match self {
            Self::Array(count, element) => vec![element; *count as usize],
            Self::Struct(fields) | Self::PackedStruct(fields) => fields.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether this type, or one anywhere inside it, passes the test.
    pub fn holds(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || test(self.lane()) || self.members().into_iter().any(|member| member.holds(test))
    }

    /// Whether it has integers of a width that C does not have.
    pub fn is_odd(&self) -> bool {
        self.has_ints() && (self.width() < 8 || !self.width().is_power_of_two())
    }

    /// How the name of an overloaded intrinsic spells it.
    pub fn suffix(&self) -> String {
        match self {
            Self::Vector(count, lane) => format!("v{count}{}", lane.suffix()),
            Self::BFloat => "bf16".into(),
            _ if self.has_floats() => format!("f{}", self.width()),
            _ => self.to_string(),
        }
    }

    /// A constant with `lane` in each lane.
    pub fn splat(&self, lane: &str) -> String {
        if self.is_vector() { format!("splat ({} {lane})", self.lane()) } else { lane.into() }
    }

    /// An integer constant, wrapped to the width of a lane.
    pub fn int(&self, value: i128) -> String {
        let unused = 128u32.saturating_sub(self.width());
        let value = (value << unused) >> unused;
        self.splat(&if self.width() == 1 { (value != 0).to_string() } else { value.to_string() })
    }

    /// The integer constant in which only this bit is set.
    pub fn bit(&self, index: u32) -> String {
        if index < 127 {
            return self.int(1 << index);
        }
        self.splat(&format!("u0x{}{}", 1 << (index % 4), "0".repeat(index as usize / 4)))
    }

    /// A float constant. The value must be exact in the type.
    pub fn float(&self, value: f64) -> String {
        self.splat(&format!("0x{:016X}", value.to_bits()))
    }

    pub fn zero(&self) -> &'static str {
        match self {
            Self::Int(_) => "0",
            Self::Half | Self::BFloat | Self::Float | Self::Double => "0.0",
            _ => "zeroinitializer",
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Half => f.write_str("half"),
            Self::BFloat => f.write_str("bfloat"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Vector(count, lane) => write!(f, "<{count} x {lane}>"),
            Self::Array(count, element) => write!(f, "[{count} x {element}]"),
            Self::Struct(fields) => write!(f, "{{ {} }}", list(fields)),
            Self::PackedStruct(fields) => write!(f, "<{{ {} }}>", list(fields)),
            Self::Pointer => f.write_str("ptr"),
        }
    }
}

/// The items with commas between them.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
