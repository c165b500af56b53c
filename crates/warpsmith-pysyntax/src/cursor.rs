//! The parser's place among the tokens.

use crate::lexer::{self, Kind, Token};
use crate::{Error, MAX_DEPTH, Result};

const KEYWORDS: [&str; 32] = [
    "and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del", "elif", "else", "except",
    "finally", "for", "from", "global", "if", "import", "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise",
    "return", "try", "while", "with", "yield",
];

pub struct Cursor<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: u16,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { tokens: lexer::tokens(text), position: 0, depth: 0 }
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    /// Whether the token `ahead` of the next one is this symbol or keyword.
    pub fn sees(&self, ahead: usize, word: &str) -> bool {
        self.tokens.get(self.position + ahead).is_some_and(|token| token.text == word && token.kind != Kind::String)
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::EndOfText);
        token
    }

    pub fn take(&mut self, word: &str) -> bool {
        let found = self.sees(0, word);
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, word: &str) -> Result<()> {
        if self.take(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn sees_name(&self) -> bool {
        self.peek().kind == Kind::Name && !KEYWORDS.contains(&self.peek().text)
    }

    pub fn name(&mut self) -> Result<String> {
        if self.sees_name() { Ok(self.advance().text.to_owned()) } else { Err(self.expected("a name")) }
    }

    /// The column of the line that starts here, if one does.
    pub fn next_indent(&self) -> Option<usize> {
        if let Kind::Line(column) = self.peek().kind { Some(column) } else { None }
    }

    pub fn start_line(&mut self) {
        self.position += usize::from(self.next_indent().is_some());
    }

    pub fn sees_end_of_line(&self) -> bool {
        matches!(self.peek().kind, Kind::EndOfLine | Kind::EndOfText)
    }

    pub fn end_line(&mut self) -> Result<()> {
        if !self.sees_end_of_line() {
            return Err(self.expected("the end of the line"));
        }
        self.advance();
        Ok(())
    }

    /// Moves to the start of the next line, unless one starts here.
    pub fn skip_line(&mut self) {
        while !matches!(self.peek().kind, Kind::Line(_) | Kind::EndOfText) {
            self.position += 1;
        }
    }

    /// Parses items up to `close`, with commas between them and perhaps after the last.
    pub fn until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") && !self.sees(0, close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// All recursion passes through here.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.peek().at));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    #[cold]
    pub fn expected(&self, wanted: &str) -> Error {
        let Token { kind, text, at } = self.peek();
        let found = match kind {
            Kind::Line(_) | Kind::EndOfLine | Kind::EndOfText => "the end of the line".to_owned(),
            Kind::String => "a string".to_owned(),
            _ => format!("`{}`", text.escape_debug()),
        };
        Error { message: format!("expected {wanted}, found {found}"), at }
    }
}

#[cold]
pub fn too_deep(at: usize) -> Error {
    Error { message: format!("the code nests more than {MAX_DEPTH} deep; split it into shorter statements"), at }
}
