//! C++ types, and expressions that know their type and how tightly they bind.

use std::fmt;

use smallvec::SmallVec;
use warpsmith_ir::{Type, sign_extend, truncate};

use super::listing::Var;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CType {
    Bool,
    /// Of 8, 16, 32 or 64 bits.
    Int {
        signed: bool,
        bits: u32,
    },
    Float,
    Double,
    /// A `char*`, which holds the generic address whatever the space.
    Pointer,
    /// A vector or an aggregate, which is only passed on.
    Other,
}

impl CType {
    pub const ALIASES: [(&str, &str); 8] = [
        ("i8", "signed char"),
        ("i16", "short"),
        ("i32", "int"),
        ("i64", "long long"),
        ("u8", "unsigned char"),
        ("u16", "unsigned short"),
        ("u32", "unsigned"),
        ("u64", "unsigned long long"),
    ];
    pub const I32: Self = Self::int(true, 32);
    pub const I64: Self = Self::int(true, 64);
    pub const U32: Self = Self::int(false, 32);
    pub const U64: Self = Self::int(false, 64);

    /// The least integer that holds `bits` bits. Those above them are arbitrary, as in a PTX register.
    pub const fn int(signed: bool, bits: u32) -> Self {
        Self::Int { signed, bits: if bits < 8 { 8 } else { bits.next_power_of_two() } }
    }

    /// The one map from the IR's types. NVRTC has no 16-bit floats without a header, so those are held as their bits.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::BOOL => Self::Bool,
            Type::Int(bits) => Self::int(false, bits.into()),
            Type::F16 | Type::BF16 => Self::int(false, 16),
            Type::F16x2 | Type::BF16x2 | Type::Ptr(warpsmith_ir::Space::Tensor) => Self::U32,
            Type::F32 => Self::Float,
            Type::F64 => Self::Double,
            Type::Ptr(_) => Self::Pointer,
        }
    }

    pub fn with_sign(self, signed: bool) -> Self {
        if let Self::Int { bits, .. } = self { Self::Int { signed, bits } } else { self }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Int { signed: true, .. })
    }

    /// Zero for all but integers.
    pub fn int_bits(self) -> u32 {
        if let Self::Int { bits, .. } = self { bits } else { 0 }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int { signed, bits } => Self::ALIASES[4 * usize::from(!signed) + bits.ilog2() as usize - 3].0,
            Self::Float => "float",
            Self::Double => "double",
            Self::Pointer => "char*",
            Self::Other => unreachable!("only its maker can name it"),
        }
    }
}

impl fmt::Display for CType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Conditional,
    Or,
    And,
    Comparison,
    /// Shifts too. Few readers know their order, so these never mix without parentheses.
    Bitwise,
    Sum,
    Product,
    Prefix,
    Postfix,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub text: String,
    pub ty: CType,
    /// The variables that it mentions.
    pub reads: SmallVec<[Var; 4]>,
    pub reads_memory: bool,
    binding: Binding,
    form: Form,
}

/// What later operations can make use of.
#[derive(Clone, Debug)]
enum Form {
    Other,
    /// An integer literal, with the bits of its type.
    Number(u64),
    /// An integer cast whose operand starts at this byte.
    Cast(usize),
    Operator(&'static str),
    /// A condition, with the text of its opposite.
    Test(String, Binding),
}

impl Expr {
    /// A name, or anything else that needs no parentheses.
    pub fn word(text: impl Into<String>, ty: CType) -> Self {
        let (reads, binding) = (SmallVec::new(), Binding::Postfix);
        Self { text: text.into(), ty, reads, reads_memory: false, binding, form: Form::Other }
    }

    pub fn variable(name: &str, variable: Var, ty: CType) -> Self {
        Self { reads: [variable].into_iter().collect(), ..Self::word(name, ty) }
    }

    /// The constant with these bits.
    pub fn constant(bits: u64, ty: CType) -> Self {
        match ty {
            CType::Bool => Self::word(if bits & 1 == 1 { "true" } else { "false" }, ty),
            CType::Int { signed, bits: width } => Self::number(truncate(bits, width), signed, width),
            CType::Float => match f32::from_bits(bits as u32) {
                value if value.is_normal() || value == 0.0 => Self::signed_word(format!("{value:?}f"), ty),
                _ => Self::word(format!("__uint_as_float({bits:#x}u)"), ty),
            },
            CType::Double => match f64::from_bits(bits) {
                value if value.is_normal() || value == 0.0 => Self::signed_word(format!("{value:?}"), ty),
                _ => Self::call("__longlong_as_double", [Self::word(format!("(i64){bits:#x}ull"), CType::I64)], ty),
            },
            CType::Pointer if bits == 0 => Self::word("nullptr", CType::Other).cast(ty),
            CType::Pointer => Self::constant(bits, CType::U64).cast(ty),
            CType::Other => unreachable!("constants are scalars"),
        }
    }

    pub fn signed_word(text: String, ty: CType) -> Self {
        let binding = if text.starts_with(['-', '(']) { Binding::Prefix } else { Binding::Postfix };
        Self { binding, ..Self::word(text, ty) }
    }

    fn number(bits: u64, signed: bool, width: u32) -> Self {
        let (ty, value) = (CType::int(signed, width), sign_extend(bits, width));
        let long = if width == 64 { "ll" } else { "" };
        let text = match (signed, width) {
            (true, ..32) => format!("({ty}){value}"),
            (false, ..32) => format!("({ty}){}", digits(bits)),
            // The least integer has no literal.
            (true, _) if bits == 1 << (width - 1) => format!("({}{long} - 1)", value + 1),
            (true, _) => format!("{value}{long}"),
            (false, _) => format!("{}u{long}", digits(bits)),
        };
        Self { form: Form::Number(bits), ..Self::signed_word(text, ty) }
    }

    pub fn as_number(&self) -> Option<u64> {
        if let Form::Number(bits) = self.form { Some(bits) } else { None }
    }

    /// Text that is made of these parts, and so reads what they read.
    pub fn made_of<'e>(text: String, ty: CType, parts: impl IntoIterator<Item = &'e Self>) -> Self {
        let mut whole = Self::word(text, ty);
        for part in parts {
            whole.reads.extend_from_slice(&part.reads);
            whole.reads_memory |= part.reads_memory;
        }
        whole
    }

    pub fn call(function: &str, args: impl AsRef<[Self]>, ty: CType) -> Self {
        let texts: Vec<&str> = args.as_ref().iter().map(|arg| &*arg.text).collect();
        Self::made_of(format!("{function}({})", texts.join(", ")), ty, args.as_ref())
    }

    /// The text, in parentheses unless it binds at least so tightly.
    fn within(&self, binding: Binding) -> String {
        if self.binding >= binding { self.text.clone() } else { format!("({})", self.text) }
    }

    /// The text, fit to follow a cast.
    pub fn operand_text(&self) -> String {
        self.within(Binding::Prefix)
    }

    pub fn member(&self, name: &str, ty: CType) -> Self {
        Self::made_of(format!("{}.{name}", self.within(Binding::Postfix)), ty, [self])
    }

    pub fn prefixed(self, operator: &str, ty: CType) -> Self {
        let is_doubled = operator == "-" && self.text.starts_with('-');
        let text = operator.to_owned() + &self.within(if is_doubled { Binding::Postfix } else { Binding::Prefix });
        Self { text, ty, binding: Binding::Prefix, form: Form::Other, ..self }
    }

    /// Exactly this type, converted as C++ does.
    pub fn cast(mut self, to: CType) -> Self {
        let (from, width) = (self.ty, to.int_bits());
        match self.form {
            _ if from == to => return self,
            Form::Number(bits) if width != 0 => {
                let extended = if from.is_signed() { sign_extend(bits, from.int_bits()) as u64 } else { bits };
                return Self::constant(extended, to);
            }
            Form::Cast(start) if width != 0 && width <= from.int_bits() => self.text.replace_range(..start, ""),
            _ => {}
        }
        let prefix = format!("({to})");
        let form = if width != 0 && from.int_bits() != 0 { Form::Cast(prefix.len()) } else { Form::Other };
        Self { form, ..self.prefixed(&prefix, to) }
    }

    /// For a place that converts it to `to` by itself, such as an assignment, where a cast would be noise.
    pub fn converted(self, to: CType) -> Self {
        if to.int_bits() == 0 || self.ty.int_bits() == 0 {
            return self.cast(to);
        }
        if self.as_number().is_none() {
            return self;
        }
        let exact = self.cast(to);
        let bits = exact.as_number().expect("a cast keeps a number");
        match if to.is_signed() { sign_extend(bits, to.int_bits()).into() } else { i128::from(bits) } {
            value @ -0x7fff_ffff..0 => Self::signed_word(value.to_string(), CType::I32),
            0..=0x7fff_ffff => Self::word(digits(bits), CType::I32),
            _ => exact,
        }
    }

    pub fn binary(self, operator: &'static str, right: Self, ty: CType) -> Self {
        use Binding::*;
        let (binding, operands) = match operator {
            "*" | "/" | "%" => (Product, Prefix),
            "+" | "-" => (Sum, Product),
            "&" | "|" | "^" | "<<" | ">>" => (Bitwise, Prefix),
            "&&" => (And, Comparison),
            "||" => (Or, Comparison),
            _ => (Comparison, Sum),
        };
        let continues = match binding {
            Sum | Product => self.binding == binding,
            _ => binding != Comparison && matches!(self.form, Form::Operator(inner) if inner == operator),
        };
        let text = format!(
            "{} {operator} {}",
            self.within(if continues { binding } else { operands }),
            right.within(operands)
        );
        Self { binding, form: Form::Operator(operator), ..Self::made_of(text, ty, [&self, &right]) }
    }

    /// A comparison that holds exactly when the one with `opposite` does not.
    pub fn test(self, operator: &'static str, opposite: &'static str, right: Self) -> Self {
        let other = self.clone().binary(opposite, right.clone(), CType::Bool);
        Self { form: Form::Test(other.text, other.binding), ..self.binary(operator, right, CType::Bool) }
    }

    pub fn not(self) -> Self {
        let form = Form::Test(self.text.clone(), self.binding);
        match self.form {
            Form::Test(text, binding) => Self { text, binding, form, ..self },
            _ => Self { form, ..self.prefixed("!", CType::Bool) },
        }
    }

    pub fn choose(self, then: Self, otherwise: Self, ty: CType) -> Self {
        let [condition, first, second] = [&self, &then, &otherwise].map(|part| part.within(Binding::Or));
        let text = format!("{condition} ? {first} : {second}");
        Self { binding: Binding::Conditional, ..Self::made_of(text, ty, [&self, &then, &otherwise]) }
    }

    /// An operation on integers that wraps: it is done unsigned, and on at least 32 bits, where nothing is promoted.
    pub fn wrapping(self, operator: &'static str, right: Self, bits: u32) -> Self {
        let ty = CType::int(false, bits.max(32));
        let settles = |operand: &Self| operand.ty == ty && operand.as_number().is_none();
        match (settles(&self), settles(&right), right.as_number()) {
            (true, ..) => self.binary(operator, right.converted(ty), ty),
            (_, true, _) => self.converted(ty).binary(operator, right, ty),
            (.., Some(_)) => self.converted(ty).binary(operator, right.cast(ty), ty),
            _ => self.cast(ty).binary(operator, right.converted(ty), ty),
        }
    }

    /// The same bits as an integer. Not for pointers, whose bits depend on their space.
    pub fn into_bits(self) -> Self {
        match self.ty {
            CType::Float => Self::call("__float_as_uint", [self], CType::U32),
            CType::Double => Self::call("__double_as_longlong", [self], CType::I64),
            _ => self,
        }
    }

    /// The inverse of [`Self::into_bits`].
    pub fn bits_as(self, ty: CType) -> Self {
        match ty {
            _ if self.ty == ty => self,
            CType::Float => Self::call("__uint_as_float", [self.converted(CType::U32)], ty),
            CType::Double => Self::call("__longlong_as_double", [self.converted(CType::I64)], ty),
            _ => self.into_bits(),
        }
    }
}

/// Masks and other large numbers read better in hexadecimal.
pub fn digits(number: u64) -> String {
    if number < 0xffff || number.is_multiple_of(1000) { number.to_string() } else { format!("{number:#x}") }
}
