//! The syntax tree. Every `at` is a byte offset into the parsed text.

use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub at: usize,
    pub(crate) depth: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// With its `$`, if it has one.
    Name(String),
    /// Never negative: `-1` is a [`Unary::Negate`].
    Int(i128),
    Float(f64),
    /// `2.5j`
    Imaginary(f64),
    /// A number and the type that follows it, as in `2i64` and `0.5f32`.
    Suffixed(Box<Expr>, String),
    Bool(bool),
    None,
    /// What stands between the quotes, with escapes as they were written.
    String(String),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Unary(Unary, Box<Expr>),
    /// A chain such as `a < b < c` arrives as `a < b and b < c`.
    Binary(Binary, Box<Expr>, Box<Expr>),
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Attribute(Box<Expr>, String),
    /// `a[i, j]` has two indices.
    Subscript(Box<Expr>, Vec<Expr>),
    /// `start:stop:step`, which only occurs as an index.
    Slice([Option<Box<Expr>>; 3]),
    Call {
        callee: Box<Expr>,
        arguments: Vec<Expr>,
        keywords: Vec<(String, Expr)>,
    },
    Lambda {
        parameters: Vec<String>,
        body: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Plus,
    Negate,
    Invert,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    pub kind: StmtKind,
    pub at: usize,
}

/// `pass` and imports leave no statement.
#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    Expr(Expr),
    /// `a = b = value` has two targets, and `a, b = value` has one, a tuple.
    Assign {
        targets: Vec<Expr>,
        value: Expr,
    },
    /// `target: annotation = value`
    Declare {
        target: Expr,
        annotation: Expr,
        value: Option<Expr>,
    },
    /// `target += value`
    Update {
        target: Expr,
        operator: Binary,
        value: Expr,
    },
    /// The `if` and each `elif`, with their conditions.
    If {
        branches: Vec<(Expr, Vec<Stmt>)>,
        otherwise: Vec<Stmt>,
    },
    For {
        target: Expr,
        over: Expr,
        body: Vec<Stmt>,
    },
    While {
        condition: Expr,
        body: Vec<Stmt>,
    },
    Break,
    Continue,
    Return(Option<Expr>),
    /// Annotations and defaults are dropped.
    Def {
        name: String,
        parameters: Vec<String>,
        body: Vec<Stmt>,
    },
    /// `with context as name:`
    With {
        items: Vec<(Expr, Option<String>)>,
        body: Vec<Stmt>,
    },
    /// A line outside the subset, with the lines indented under it. Only [`parse_script`](crate::parse_script) gives it.
    Invalid {
        error: Error,
        body: Vec<Stmt>,
    },
}

impl Expr {
    pub fn name(&self) -> Option<&str> {
        if let ExprKind::Name(name) = &self.kind { Some(name) } else { None }
    }

    /// The parts of a dotted name such as `fd.ops.add`.
    pub fn path(&self) -> Option<Vec<&str>> {
        let (mut parts, mut rest) = (Vec::new(), self);
        while let ExprKind::Attribute(owner, name) = &rest.kind {
            parts.push(name.as_str());
            rest = owner;
        }
        parts.push(rest.name()?);
        parts.reverse();
        Some(parts)
    }

    /// The expressions directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        self.kind.children().into_iter()
    }
}

impl ExprKind {
    pub(crate) fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match self {
            Name(_) | Int(_) | Float(_) | Imaginary(_) | Bool(_) | None | String(_) => Vec::new(),
            Suffixed(inner, _) | Unary(_, inner) | Attribute(inner, _) | Lambda { body: inner, .. } => vec![inner],
            List(items) | Tuple(items) => items.iter().collect(),
            Dict(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
            Binary(_, left, right) => vec![left, right],
            Conditional { condition, then, otherwise } => vec![condition, then, otherwise],
            Subscript(owner, indices) => [&**owner].into_iter().chain(indices).collect(),
            Slice(parts) => parts.iter().flatten().map(|part| &**part).collect(),
            Call { callee, arguments, keywords } => {
                [&**callee].into_iter().chain(arguments).chain(keywords.iter().map(|(_, value)| value)).collect()
            }
        }
    }
}
