//! PTX as a tree, with every name resolved and every constant expression evaluated.
//!
//! [`parse`] checks syntax and scoping. Whether an instruction's modifiers and operands go together is for its
//! consumer to judge, so a module that uses words newer than the [vocabulary](Opcode) still parses.

mod parse;
mod vocabulary;

use std::fmt;
use std::ops::Range;

pub use parse::parse;
pub use vocabulary::{Keyword, Modifier, Opcode, Shape, Space, Special, Type};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// An index into [`Module::functions`].
    FunctionId,
    /// An index into [`Module::variables`].
    VariableId,
    /// An index into [`Function::registers`].
    RegisterId,
    /// An index into [`Body::labels`].
    LabelId,
}

/// Text that is not PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub message: String,
    /// The byte offset in the text, as is every `offset` of an item of the tree.
    pub offset: u32,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SyntaxError {}

#[derive(Debug, Default)]
pub struct Module {
    pub functions: Vec<Function>,
    /// The variables of every scope, parameters included.
    pub variables: Vec<Variable>,
    /// The number and the path of each `.file`.
    pub files: Vec<(u32, String)>,
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub offset: u32,
    pub is_kernel: bool,
    pub results: Vec<Formal>,
    pub parameters: Vec<Formal>,
    pub bounds: LaunchBounds,
    /// The type of each register that is used. A vector register counts as one for each element.
    pub registers: Vec<Type>,
    pub body: Option<Body>,
    /// The function that an `.alias` makes this one stand for.
    pub alias_of: Option<FunctionId>,
}

/// A parameter or a result, as the function sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formal {
    Register(RegisterId),
    Variable(VariableId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    pub reqntid: Option<[u32; 3]>,
    pub maxntid: Option<[u32; 3]>,
    pub reqnctapercluster: Option<[u32; 3]>,
}

#[derive(Debug)]
pub struct Body {
    pub instructions: Vec<Instruction>,
    pub labels: Vec<Label>,
    /// The part of [`Module::variables`] that the function declares, formals included.
    pub variables: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Label {
    /// Stands before the instruction of this index, or at the end of the body.
    Position(u32),
    BranchTargets(Box<[LabelId]>),
    /// `.calltargets` or `.callprototype`, which only tell an assembler what an indirect call may reach.
    Callees,
}

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub offset: u32,
    pub space: Space,
    /// In bytes; `None` for an array of unstated length.
    pub size: Option<u64>,
    /// Of its scalars.
    pub ty: Type,
    pub element_size: u32,
    pub align: u32,
    /// Declared `.extern`, and not defined later.
    pub is_extern: bool,
    /// For a `.param` variable, the latest one before it that is still in scope.
    pub follows: Option<VariableId>,
    /// Runs of initial bytes by their offset. Everything else starts as zero.
    pub data: Vec<(u64, Vec<u8>)>,
    pub relocations: Vec<Relocation>,
}

/// An address, or some bytes of one, in an initializer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub size: u32,
    pub symbol: Symbol,
    pub addend: i64,
    pub generic: bool,
    /// The bits of the address to keep, which are then shifted down to bit 0.
    pub mask: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Variable(VariableId),
    Function(FunctionId),
}

#[derive(Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub modifiers: Box<[Modifier]>,
    pub operands: Box<[Operand]>,
    pub guard: Option<Guard>,
    /// Where the opcode starts.
    pub offset: u32,
    pub location: Option<Location>,
}

/// `@p` or `@!p`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub predicate: RegisterId,
    pub negated: bool,
}

/// A `.loc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Register(RegisterId),
    /// `!p`
    Not(RegisterId),
    /// `-a` or `a.b0`, in a video instruction.
    Selected {
        register: RegisterId,
        selector: Option<Selector>,
        negated: bool,
    },
    /// A special register, and its component if it has any, or the number of an `%envreg`.
    Special(Special, u8),
    Number(Number),
    /// The address of a symbol, plus bytes.
    Symbol(Symbol, i64),
    Label(LabelId),
    /// `_`
    Sink,
    /// `[base+offset]`, where the base is a register, a symbol or a number.
    Address(Box<Operand>, i64),
    /// `[object, {x, y}]`, for a tensor, a texture or a surface.
    Coordinates(Box<[Operand]>),
    /// `{a, b}`
    Vector(Box<[Operand]>),
    /// `d|p`
    Pair(Box<[Operand; 2]>),
    /// `(a, b)` in a call.
    List(Box<[Operand]>),
}

impl Operand {
    /// Visits the operand's leaves, in order.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Self)) {
        let parts: &[Self] = match self {
            Self::Address(base, _) => std::slice::from_ref(base),
            Self::Coordinates(parts) | Self::Vector(parts) | Self::List(parts) => parts,
            Self::Pair(parts) => &parts[..],
            leaf => return visit(leaf),
        };
        // The grammar nests operands three deep at most.
        parts.iter().for_each(|part| part.for_each_leaf(visit));
    }

    /// The register that a leaf names.
    pub fn register(&self) -> Option<RegisterId> {
        match *self {
            Self::Register(register) | Self::Not(register) | Self::Selected { register, .. } => Some(register),
            _ => None,
        }
    }
}

/// Bytes or halves of a register, such as `.b3210` or `.h1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    /// 8 or 16.
    pub bits: u8,
    pub count: u8,
    /// From the last digit to the first.
    pub parts: [u8; 4],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    /// `0f3f800000`, which keeps its exact bits.
    Single(u32),
    Double(f64),
}

impl Number {
    /// The number as a value of `ty`. Bits beyond the width of `ty` mean nothing.
    pub fn bits(self, ty: Type) -> u64 {
        match (self, ty) {
            (Self::Signed(value), Type::F32) => (value as f32).to_bits().into(),
            (Self::Signed(value), Type::F64) => (value as f64).to_bits(),
            (Self::Signed(value), _) => value as u64,
            (Self::Unsigned(value), _) => value,
            (Self::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Double(value), _) if ty.bits() == 32 => (value as f32).to_bits().into(),
            (Self::Double(value), _) => value.to_bits(),
        }
    }

    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Signed(value) => Some(value),
            Self::Unsigned(value) => Some(value as i64),
            Self::Single(_) | Self::Double(_) => None,
        }
    }
}
