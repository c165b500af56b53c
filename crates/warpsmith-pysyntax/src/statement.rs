//! Statements, and the blocks that indentation makes of them.

use crate::cursor::Cursor;
use crate::expression::infix;
use crate::lexer::Kind;
use crate::{Error, Expr, Result, Stmt, StmtKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tolerance {
    Strict,
    KeepInvalid,
}

/// The line that a statement starts on.
#[derive(Clone, Copy)]
struct Line {
    column: usize,
    /// How many blocks enclose it.
    nesting: usize,
    tolerance: Tolerance,
}

/// As in Python.
const DEEPEST_BLOCK: usize = 100;

impl Cursor<'_> {
    pub fn file(&mut self, tolerance: Tolerance) -> Result<Vec<Stmt>> {
        let column = self.next_indent().filter(|_| tolerance == Tolerance::Strict).unwrap_or(0);
        let statements = self.block(Line { column, nesting: 0, tolerance })?;
        if self.next_indent().is_some() { Err(self.misplaced()) } else { Ok(statements) }
    }

    /// The lines that are indented at least as far as `first`.
    fn block(&mut self, first: Line) -> Result<Vec<Stmt>> {
        let mut statements = Vec::new();
        while let Some(column) = self.next_indent().filter(|&column| column >= first.column) {
            if column > first.column && first.tolerance == Tolerance::Strict {
                return Err(self.misplaced());
            }
            self.start_line();
            let (line, at) = (Line { column, ..first }, self.peek().at);
            match self.line(line, &mut statements) {
                Ok(()) => {}
                Err(error) if line.tolerance == Tolerance::Strict => return Err(error),
                Err(error) => {
                    self.skip_line();
                    let body = self.indented(line).unwrap_or_default();
                    statements.push(Stmt { kind: StmtKind::Invalid { error, body }, at });
                }
            }
        }
        Ok(statements)
    }

    fn misplaced(&self) -> Error {
        Error { message: "the indentation of this line matches no block".to_owned(), at: self.peek().at }
    }

    /// The block under `header`, whose line has ended.
    fn indented(&mut self, header: Line) -> Result<Vec<Stmt>> {
        let error = |message: String| Err(Error { message, at: self.peek().at });
        match self.next_indent().filter(|&column| column > header.column) {
            None => error("expected an indented block".to_owned()),
            Some(_) if header.nesting == DEEPEST_BLOCK => error(format!("blocks nest more than {DEEPEST_BLOCK} deep")),
            Some(column) => self.block(Line { column, nesting: header.nesting + 1, ..header }),
        }
    }

    /// A colon and what it governs.
    fn body(&mut self, header: Line) -> Result<Vec<Stmt>> {
        self.expect(":")?;
        if self.sees_end_of_line() {
            self.advance();
            return self.indented(header);
        }
        let mut statements = Vec::new();
        self.simple_statements(&mut statements).map(|()| statements)
    }

    fn line(&mut self, line: Line, statements: &mut Vec<Stmt>) -> Result<()> {
        let at = self.peek().at;
        let parse = match () {
            () if self.take("if") => Self::conditional_statement,
            () if self.take("for") => Self::for_loop,
            () if self.take("while") => Self::while_loop,
            () if self.take("def") => Self::definition,
            () if self.take("with") => Self::with,
            () => return self.simple_statements(statements),
        };
        parse(self, line).map(|kind| statements.push(Stmt { kind, at }))
    }

    fn conditional_statement(&mut self, line: Line) -> Result<StmtKind> {
        let mut branches = vec![(self.expression()?, self.body(line)?)];
        while self.continues_with("elif", line) {
            branches.push((self.expression()?, self.body(line)?));
        }
        let otherwise = if self.continues_with("else", line) { self.body(line)? } else { Vec::new() };
        Ok(StmtKind::If { branches, otherwise })
    }

    fn continues_with(&mut self, keyword: &str, line: Line) -> bool {
        let continues = self.next_indent() == Some(line.column) && self.sees(1, keyword);
        if continues {
            self.start_line();
            self.advance();
        }
        continues
    }

    fn for_loop(&mut self, line: Line) -> Result<StmtKind> {
        let target = self.expression_list()?;
        self.expect("in")?;
        Ok(StmtKind::For { target, over: self.expression_list()?, body: self.body(line)? })
    }

    fn while_loop(&mut self, line: Line) -> Result<StmtKind> {
        Ok(StmtKind::While { condition: self.expression()?, body: self.body(line)? })
    }

    fn definition(&mut self, line: Line) -> Result<StmtKind> {
        let name = self.name()?;
        self.expect("(")?;
        let parameters = self.until(")", |this| {
            let name = this.name()?;
            this.expression_after(":")?;
            this.expression_after("=").map(|_| name)
        })?;
        self.expression_after("->")?;
        Ok(StmtKind::Def { name, parameters, body: self.body(line)? })
    }

    fn with(&mut self, line: Line) -> Result<StmtKind> {
        let mut items = Vec::new();
        while items.is_empty() || self.take(",") {
            items.push((self.expression()?, self.take("as").then(|| self.name()).transpose()?));
        }
        Ok(StmtKind::With { items, body: self.body(line)? })
    }

    fn expression_after(&mut self, symbol: &str) -> Result<Option<Expr>> {
        self.take(symbol).then(|| self.expression()).transpose()
    }

    /// The rest of a line, with semicolons between statements.
    fn simple_statements(&mut self, statements: &mut Vec<Stmt>) -> Result<()> {
        loop {
            let at = self.peek().at;
            if self.take("import") || self.take("from") {
                while !self.sees_end_of_statement() {
                    self.advance();
                }
            } else if !self.take("pass") {
                statements.push(Stmt { kind: self.simple_statement()?, at });
            }
            if !self.take(";") || self.sees_end_of_line() {
                return self.end_line();
            }
        }
    }

    fn sees_end_of_statement(&self) -> bool {
        self.sees_end_of_line() || self.sees(0, ";")
    }

    fn simple_statement(&mut self) -> Result<StmtKind> {
        if self.take("break") {
            return Ok(StmtKind::Break);
        } else if self.take("continue") {
            return Ok(StmtKind::Continue);
        } else if self.take("return") {
            return Ok(StmtKind::Return((!self.sees_end_of_statement()).then(|| self.expression_list()).transpose()?));
        }
        let mut last = self.expression_list()?;
        if let Some(annotation) = self.expression_after(":")? {
            return Ok(StmtKind::Declare { target: last, annotation, value: self.expression_after("=")? });
        }
        let next = Some(self.peek()).filter(|token| token.kind == Kind::Symbol);
        if let Some((operator, _)) = next.and_then(|token| infix(token.text.strip_suffix('=')?)) {
            self.advance();
            return Ok(StmtKind::Update { target: last, operator, value: self.expression_list()? });
        }
        let mut targets = Vec::new();
        while self.take("=") {
            targets.push(std::mem::replace(&mut last, self.expression_list()?));
        }
        Ok(if targets.is_empty() { StmtKind::Expr(last) } else { StmtKind::Assign { targets, value: last } })
    }
}
