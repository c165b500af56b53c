//! Expressions that the host evaluates. Their makers bound their depth, so walks over them recurse.

use std::ops;

use crate::{ArithmeticError, Buffer, DType, Number, Variable};

/// Integers have 64 bits and floats are doubles. An integer that meets a float becomes one.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Constant(Number),
    Variable(Variable),
    /// The element at this index. Reading it waits for the device.
    Element(Buffer, Box<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    /// A condition and two values, of which one is evaluated.
    Select(Box<[Expr; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Cast(DType),
    Negate,
    Not,
    Abs,
    /// A float stays a float, as for `Ceil`.
    Floor,
    Ceil,
    Sqrt,
    Exp,
    Log,
    Real,
    Imaginary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// As in C, like `Remainder`: a quotient of integers is truncated.
    Divide,
    Remainder,
    /// As in Python, like `FloorModulo`.
    FloorDivide,
    FloorModulo,
    Power,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    /// Like `Or`, it evaluates its right side only if that matters.
    And,
    Or,
}

/// Where an expression's variables and elements come from.
pub trait Environment {
    type Error: From<ArithmeticError>;

    fn variable(&mut self, variable: Variable) -> Result<Number, Self::Error>;

    fn element(&mut self, buffer: Buffer, index: i64) -> Result<Number, Self::Error>;
}

/// The constructors fold constants and drop `+ 0` and `* 1`.
impl Expr {
    pub fn unary(self, operator: Unary) -> Self {
        let folded = self.constant().and_then(|value| operator.apply(value).ok());
        folded.map_or_else(|| Self::Unary(operator, Box::new(self)), Self::Constant)
    }

    pub fn binary(self, operator: Binary, right: impl Into<Self>) -> Self {
        let right = right.into();
        if let Some(Ok(value)) = self.constant().zip(right.constant()).map(|(left, right)| operator.apply(left, right))
        {
            return Self::Constant(value);
        }
        match (operator, self.as_int(), right.as_int()) {
            (Binary::Add, Some(0), _) | (Binary::Multiply, Some(1), _) => right,
            (Binary::Add | Binary::Subtract, _, Some(0)) | (Binary::Multiply | Binary::Divide, _, Some(1)) => self,
            _ => Self::Binary(operator, Box::new([self, right])),
        }
    }

    pub fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        match self.constant().map(Number::is_true) {
            Some(true) => then.into(),
            Some(false) => otherwise.into(),
            None => Self::Select(Box::new([self, then.into(), otherwise.into()])),
        }
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Min, other)
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Max, other)
    }

    /// How many pieces of a positive size cover this count.
    pub fn div_ceil(self, size: impl Into<Self>) -> Self {
        let size = size.into();
        (self + (size.clone() - 1)) / size
    }

    pub fn constant(&self) -> Option<Number> {
        if let Self::Constant(value) = *self { Some(value) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Constant(Number::Int(value)) = *self { Some(value) } else { None }
    }

    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Constant(_) | Self::Variable(_) => &[],
            Self::Element(_, operand) | Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => &operands[..],
            Self::Select(operands) => &operands[..],
        }
    }

    /// Each mention of a variable.
    pub fn variables(&self) -> Vec<Variable> {
        match *self {
            Self::Variable(variable) => vec![variable],
            _ => self.operands().iter().flat_map(Self::variables).collect(),
        }
    }

    pub fn evaluate<E: Environment>(&self, environment: &mut E) -> Result<Number, E::Error> {
        Ok(match self {
            Self::Constant(value) => *value,
            Self::Variable(variable) => environment.variable(*variable)?,
            Self::Element(buffer, index) => {
                let index = index.evaluate(environment)?.to_int();
                environment.element(*buffer, index)?
            }
            Self::Unary(operator, operand) => operator.apply(operand.evaluate(environment)?)?,
            Self::Binary(operator, operands) => match (operator, operands[0].evaluate(environment)?) {
                (Binary::And, left) if !left.is_true() => false.into(),
                (Binary::Or, left) if left.is_true() => true.into(),
                (_, left) => operator.apply(left, operands[1].evaluate(environment)?)?,
            },
            Self::Select(operands) => {
                let chosen = if operands[0].evaluate(environment)?.is_true() { 1 } else { 2 };
                operands[chosen].evaluate(environment)?
            }
        })
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Self::Constant(Number::Int(value))
    }
}

impl From<Number> for Expr {
    fn from(value: Number) -> Self {
        Self::Constant(value)
    }
}

impl From<Variable> for Expr {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<Right: Into<Expr>> ops::$trait<Right> for Expr {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                self.binary(Binary::$operator, right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
