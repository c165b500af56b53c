//! Where a part of the graph comes from: its place in the file, its state, and the line of the user's program.

use std::fmt;

use warpsmith_ir::{Diagnostic, Span};

#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub span: Span,
    /// Such as `tasklet`.
    pub kind: &'static str,
    pub label: &'a str,
    /// The state that holds it, if it is a node.
    pub state: Option<&'a str>,
    /// A file and a line, of its own or of what holds it.
    pub line: Option<(&'a str, usize)>,
}

impl Origin<'_> {
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Box<Diagnostic> {
        self.blame(Diagnostic::error(message))
    }

    /// Says that a diagnostic is about this part.
    #[cold]
    pub fn blame(&self, mut diagnostic: Box<Diagnostic>) -> Box<Diagnostic> {
        diagnostic.message += &format!(", in {self}");
        diagnostic.at(self.span)
    }
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.kind, self.label.escape_debug())?;
        if let Some(state) = self.state {
            write!(f, " of state `{}`", state.escape_debug())?;
        }
        self.line.map_or(Ok(()), |(file, line)| write!(f, " ({}:{line})", file.replace(char::is_control, " ")))
    }
}
