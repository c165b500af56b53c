//! The small subset of Python that DaCe's tasklets, SymPy's expressions and nvFuser's fusions are written in.
//!
//! It gives syntax only; what a name or an operator means is for the front end to say. Beyond Python, a name may start
//! with `$` and a number may end in a type, as DaCe 2 writes them. No tree is deeper than [`MAX_DEPTH`], so its users
//! may recurse. This crate is internal to warpsmith and has no stable interface.

mod cursor;
mod expression;
mod lexer;
mod statement;
mod tree;

use std::fmt;

pub use tree::*;

use crate::cursor::Cursor;
use crate::statement::Tolerance;

/// How deep expressions may nest. Python itself stops at 200 brackets.
pub const MAX_DEPTH: u16 = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The byte of the text that is at fault.
    pub at: usize,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// One expression, which may have white space around it.
pub fn parse_expression(text: &str) -> Result<Expr> {
    let mut cursor = Cursor::new(text);
    cursor.start_line();
    let expression = cursor.expression_list()?;
    cursor.end_line()?;
    if cursor.next_indent().is_some() {
        cursor.start_line();
        return Err(cursor.expected("the end of the expression"));
    }
    Ok(expression)
}

/// Code in which every statement matters, so that the first one outside the subset is an error.
pub fn parse_statements(text: &str) -> Result<Vec<Stmt>> {
    Cursor::new(text).file(Tolerance::Strict)
}

/// A pasted script, of which only a part matters. A statement outside the subset becomes [`StmtKind::Invalid`], for
/// the caller to ignore or report. Indentation counts only where it starts or ends a block.
pub fn parse_script(text: &str) -> Vec<Stmt> {
    Cursor::new(text).file(Tolerance::KeepInvalid).expect("errors became statements")
}
