//! Expressions, by precedence climbing.

use crate::cursor::{Cursor, too_deep};
use crate::lexer::{Kind, Token};
use crate::{Binary, Error, Expr, ExprKind, MAX_DEPTH, Result, Unary};

/// How tightly an operator binds.
type Level = u8;

const CONDITIONAL: Level = 0;
const OR: Level = 1;
const NOT: Level = 3;
const COMPARISON: Level = 4;
const SIGN: Level = 11;

const PREFIX: [(&str, Unary, Level); 4] =
    [("not", Unary::Not, NOT), ("+", Unary::Plus, SIGN), ("-", Unary::Negate, SIGN), ("~", Unary::Invert, SIGN)];

pub fn infix(word: &str) -> Option<(Binary, Level)> {
    Some(match word {
        "or" => (Binary::Or, OR),
        "and" => (Binary::And, 2),
        "==" => (Binary::Equal, COMPARISON),
        "!=" => (Binary::NotEqual, COMPARISON),
        "<" => (Binary::Less, COMPARISON),
        "<=" => (Binary::LessEqual, COMPARISON),
        ">" => (Binary::Greater, COMPARISON),
        ">=" => (Binary::GreaterEqual, COMPARISON),
        "|" => (Binary::BitOr, 5),
        "^" => (Binary::BitXor, 6),
        "&" => (Binary::BitAnd, 7),
        "<<" => (Binary::ShiftLeft, 8),
        ">>" => (Binary::ShiftRight, 8),
        "+" => (Binary::Add, 9),
        "-" => (Binary::Subtract, 9),
        "*" => (Binary::Multiply, 10),
        "/" => (Binary::Divide, 10),
        "//" => (Binary::FloorDivide, 10),
        "%" => (Binary::Remainder, 10),
        "**" => (Binary::Power, 12),
        _ => return None,
    })
}

impl Cursor<'_> {
    /// An expression, or a tuple without parentheses.
    pub fn expression_list(&mut self) -> Result<Expr> {
        let first = self.expression()?;
        if !self.sees(0, ",") {
            return Ok(first);
        }
        let (at, mut items) = (first.at, vec![first]);
        while self.take(",") && !self.sees_end_of_line() && !["=", ")", ":", "in"].iter().any(|end| self.sees(0, end)) {
            items.push(self.expression()?);
        }
        node(ExprKind::Tuple(items), at)
    }

    pub fn expression(&mut self) -> Result<Expr> {
        self.binding_at_least(CONDITIONAL)
    }

    fn binding_at_least(&mut self, least: Level) -> Result<Expr> {
        self.nested(|this| this.operand(least).and_then(|left| this.operators(left, least)))
    }

    fn operators(&mut self, mut left: Expr, least: Level) -> Result<Expr> {
        while let Some((operator, level)) = self.next_infix().filter(|&(_, level)| level >= least) {
            self.advance();
            left = match operator {
                _ if level == COMPARISON => self.comparisons(left, operator),
                Binary::Power => self.binding_at_least(SIGN).and_then(|right| binary(operator, left, right)),
                _ => self.binding_at_least(level + 1).and_then(|right| binary(operator, left, right)),
            }?;
        }
        if least == CONDITIONAL && self.take("if") { self.conditional(left) } else { Ok(left) }
    }

    fn next_infix(&self) -> Option<(Binary, Level)> {
        Some(self.peek()).filter(|token| token.kind != Kind::String).and_then(|token| infix(token.text))
    }

    fn comparisons(&mut self, left: Expr, operator: Binary) -> Result<Expr> {
        let mut middle = self.binding_at_least(COMPARISON + 1)?;
        if !matches!(self.next_infix(), Some((_, COMPARISON))) {
            return binary(operator, left, middle);
        }
        let mut chain = binary(operator, left, repeated(&middle)?)?;
        while let Some((operator, COMPARISON)) = self.next_infix() {
            self.advance();
            let right = self.binding_at_least(COMPARISON + 1)?;
            chain = binary(Binary::And, chain, binary(operator, middle, repeated(&right)?)?)?;
            middle = right;
        }
        Ok(chain)
    }

    fn conditional(&mut self, then: Expr) -> Result<Expr> {
        let condition = Box::new(self.binding_at_least(OR)?);
        self.expect("else")?;
        let (at, otherwise) = (then.at, Box::new(self.expression()?));
        node(ExprKind::Conditional { condition, then: Box::new(then), otherwise }, at)
    }

    fn operand(&mut self, least: Level) -> Result<Expr> {
        let at = self.peek().at;
        match PREFIX.iter().find(|&&(word, _, level)| (level == SIGN || level >= least) && self.take(word)) {
            Some(&(_, operator, level)) => {
                self.binding_at_least(level).and_then(|inner| node(ExprKind::Unary(operator, Box::new(inner)), at))
            }
            None => self.atom().and_then(|atom| self.trailers(atom)),
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        let at = self.peek().at;
        if self.sees(0, "(") && !self.sees(1, ")") {
            self.advance();
            return self.expression_list().and_then(|inner| self.expect(")").map(|()| inner));
        }
        let kind =
            if self.take("[") { self.until("]", Self::expression).map(ExprKind::List) } else { self.rare_atom() };
        node(kind?, at)
    }

    /// Apart from [`Self::atom`] to keep the frames of deep brackets small.
    fn rare_atom(&mut self) -> Result<ExprKind> {
        Ok(match self.peek().kind {
            Kind::Number => number(self.advance())?,
            Kind::String => ExprKind::String(self.advance().text.to_owned()),
            _ if self.take("True") => ExprKind::Bool(true),
            _ if self.take("False") => ExprKind::Bool(false),
            _ if self.take("None") => ExprKind::None,
            _ if self.sees_name() => ExprKind::Name(self.name()?),
            _ if self.take("(") => ExprKind::Tuple(self.until(")", Self::expression)?),
            _ if self.take("{") => ExprKind::Dict(self.until("}", |this| {
                let key = this.expression()?;
                this.expect(":")?;
                Ok((key, this.expression()?))
            })?),
            _ if self.take("lambda") => {
                ExprKind::Lambda { parameters: self.until(":", Self::name)?, body: Box::new(self.expression()?) }
            }
            _ => return Err(self.expected("an expression")),
        })
    }

    /// Attributes, subscripts and calls.
    fn trailers(&mut self, mut owner: Expr) -> Result<Expr> {
        loop {
            let at = owner.at;
            let kind = if self.take(".") {
                self.name().map(|name| ExprKind::Attribute(Box::new(owner), name))
            } else if self.take("[") {
                self.until("]", Self::index).map(|indices| ExprKind::Subscript(Box::new(owner), indices))
            } else if self.take("(") {
                self.call(Box::new(owner))
            } else {
                return Ok(owner);
            };
            owner = node(kind?, at)?;
        }
    }

    fn index(&mut self) -> Result<Expr> {
        let (at, mut parts) = (self.peek().at, [None, None, None]);
        for (position, part) in parts.iter_mut().enumerate() {
            if position > 0 && !self.take(":") {
                break;
            }
            if !(self.sees(0, ":") || position > 0 && (self.sees(0, ",") || self.sees(0, "]"))) {
                let expression = self.expression()?;
                if position == 0 && !self.sees(0, ":") {
                    return Ok(expression);
                }
                *part = Some(Box::new(expression));
            }
        }
        node(ExprKind::Slice(parts), at)
    }

    fn call(&mut self, callee: Box<Expr>) -> Result<ExprKind> {
        let (mut arguments, mut keywords) = (Vec::new(), Vec::new());
        self.until(")", |this| {
            if this.sees(1, "=") {
                let name = this.name()?;
                this.advance();
                this.expression().map(|value| keywords.push((name, value)))
            } else if keywords.is_empty() {
                this.expression().map(|value| arguments.push(value))
            } else {
                Err(this.expected("a keyword argument, as the one before"))
            }
        })?;
        Ok(ExprKind::Call { callee, arguments, keywords })
    }
}

fn node(kind: ExprKind, at: usize) -> Result<Expr> {
    let depth = 1 + kind.children().iter().map(|child| child.depth).max().unwrap_or(0);
    if depth > MAX_DEPTH { Err(too_deep(at)) } else { Ok(Expr { kind, at, depth }) }
}

fn binary(operator: Binary, left: Expr, right: Expr) -> Result<Expr> {
    let at = left.at;
    node(ExprKind::Binary(operator, Box::new(left), Box::new(right)), at)
}

/// A copy of an operand in a chain of comparisons. Chains inside chains would double at every level.
fn repeated(operand: &Expr) -> Result<Expr> {
    const DEEPEST: u16 = 8;
    if operand.depth > DEEPEST {
        let message = "this operand is too complex for a chain of comparisons; join two with `and`".to_owned();
        return Err(Error { message, at: operand.at });
    }
    Ok(operand.clone())
}

fn number(Token { text, at, .. }: Token<'_>) -> Result<ExprKind> {
    let malformed = || Error { message: format!("`{text}` is not a number, or is too large"), at };
    let digits = text.replace('_', "").to_ascii_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = digits.strip_prefix(prefix) {
            return i128::from_str_radix(digits, radix).map(ExprKind::Int).map_err(|_| malformed());
        }
    }
    let (digits, suffix) =
        digits.split_at(digits.find(|c: char| c.is_alphabetic() && c != 'e').unwrap_or(digits.len()));
    let float = || digits.parse::<f64>().map_err(|_| malformed());
    let plain = match suffix {
        "j" => return Ok(ExprKind::Imaginary(float()?)),
        _ if digits.contains(['.', 'e']) => ExprKind::Float(float()?),
        _ => ExprKind::Int(digits.parse().map_err(|_| malformed())?),
    };
    Ok(if suffix.is_empty() { plain } else { ExprKind::Suffixed(Box::new(node(plain, at)?), suffix.to_owned()) })
}
