//! The lines of one function, in nested scopes. It declares each variable as late and as far inside as C++ allows.

use smallvec::SmallVec;

use super::expr::Expr;

const INDENT: &str = "    ";
/// Longer lines are broken after a comma.
const WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(u32);

/// One statement, or the head or the foot of one that holds others.
#[derive(Clone, Default)]
pub struct Line {
    pub text: String,
    mentions: SmallVec<[Var; 4]>,
    /// The variable whose name and `=` begin the text.
    assigns: Option<Var>,
}

impl Line {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn around(before: &str, expr: &Expr, after: &str) -> Self {
        Self { text: [before, &expr.text, after].concat(), mentions: expr.reads.clone(), assigns: None }
    }

    pub fn assignment(target: &Expr, value: &Expr) -> Self {
        let mut line = Self::around(&format!("{} = ", target.text), value, ";");
        line.mentions.extend_from_slice(&target.reads);
        Self { assigns: target.reads.first().copied().filter(|target| !value.reads.contains(target)), ..line }
    }
}

struct Variable {
    name: String,
    /// `None` for one that is declared elsewhere.
    ty: Option<String>,
    /// The first line that mentions it, and the innermost scope around all that do.
    place: Option<(usize, usize)>,
}

struct Scope {
    parent: usize,
    depth: usize,
    /// The first line of the statement that it is part of, and its own first line.
    statement: usize,
    start: usize,
    /// The lines that a `goto` jumps over on its way to a label of this scope.
    skipped: Vec<std::ops::Range<usize>>,
}

pub struct Listing {
    /// Each with its scope.
    lines: Vec<(Line, usize)>,
    variables: Vec<Variable>,
    scopes: Vec<Scope>,
    current: usize,
}

impl Listing {
    pub fn new() -> Self {
        let outermost = Scope { parent: 0, depth: 1, statement: 0, start: 0, skipped: Vec::new() };
        Self { lines: Vec::new(), variables: Vec::new(), scopes: vec![outermost], current: 0 }
    }

    pub fn variable(&mut self, name: &str, ty: Option<&str>) -> Var {
        self.variables.push(Variable { name: name.into(), ty: ty.map(Into::into), place: None });
        Var(self.variables.len() as u32 - 1)
    }

    /// The number that the next line gets.
    pub fn position(&self) -> usize {
        self.lines.len()
    }

    pub fn push(&mut self, line: Line) {
        for variable in &line.mentions {
            let (first, scope) = self.variables[variable.0 as usize].place.unwrap_or((self.lines.len(), self.current));
            self.variables[variable.0 as usize].place = Some((first, self.common_scope(scope, self.current)));
        }
        self.lines.push((line, self.current));
    }

    fn common_scope(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            if a > b { a = self.scopes[a].parent } else { b = self.scopes[b].parent }
        }
        a
    }

    /// Adds a line that ends in an opening brace.
    pub fn open(&mut self, line: Line) {
        self.open_part(line, self.lines.len());
    }

    fn open_part(&mut self, line: Line, statement: usize) {
        self.push(line);
        let depth = self.scopes[self.current].depth + 1;
        self.scopes.push(Scope {
            parent: self.current,
            depth,
            statement,
            start: self.lines.len(),
            skipped: Vec::new(),
        });
        self.current = self.scopes.len() - 1;
    }

    pub fn otherwise(&mut self) {
        let Scope { parent, statement, .. } = self.scopes[self.current];
        self.current = parent;
        self.open_part(Line::new("} else {"), statement);
    }

    pub fn close(&mut self, line: Line) {
        self.current = self.scopes[self.current].parent;
        self.push(line);
    }

    /// `first_jump` is the position of the first `goto` to it, if that came before.
    pub fn label(&mut self, name: &str, first_jump: Option<usize>) {
        let end = self.lines.len();
        if let Some(mut start) = first_jump {
            let skipped = &mut self.scopes[self.current].skipped;
            while let Some(covered) = skipped.pop_if(|earlier| earlier.end >= start) {
                start = start.min(covered.start);
            }
            skipped.push(start..end);
        }
        self.push(Line::new(format!("{name}:;")));
    }

    /// Leaves out a last line that says what would happen anyway.
    pub fn drop_last(&mut self, text: &str) {
        self.lines.pop_if(|(line, scope)| line.text == text && *scope == 0);
    }

    pub fn finish(mut self, out: &mut String) {
        // The declarations that stand alone: the line that each comes before, its scope and its variable.
        let mut apart = Vec::new();
        for (index, variable) in self.variables.iter().enumerate() {
            let (Some(ty), Some((first, scope))) = (&variable.ty, variable.place) else { continue };
            let (mut statement, mut inner) = (first, self.lines[first].1);
            while inner != scope {
                (statement, inner) = (self.scopes[inner].statement, self.scopes[inner].parent);
            }
            let skipped = &self.scopes[scope].skipped;
            let is_skipped = skipped
                .get(skipped.partition_point(|range| range.end <= first))
                .is_some_and(|range| range.contains(&first));
            let line = &mut self.lines[first].0;
            if statement == first && line.assigns == Some(Var(index as u32)) && !is_skipped {
                line.text.insert_str(0, &format!("{ty} "));
            } else {
                apart.push((if is_skipped { self.scopes[scope].start } else { statement }, scope, index));
            }
        }
        apart.sort_unstable();
        let mut apart = apart.into_iter().peekable();
        for (position, (line, scope)) in self.lines.iter().enumerate() {
            while let Some((_, scope, index)) = apart.next_if(|declaration| declaration.0 == position) {
                let Variable { name, ty, .. } = &self.variables[index];
                write_line(out, self.scopes[scope].depth, &format!("{} {name};", ty.as_deref().unwrap_or_default()));
            }
            line.text.lines().for_each(|text| write_line(out, self.scopes[*scope].depth, text));
        }
    }
}

/// Indents a line, and breaks it where it is too long and a comma outside a string allows.
pub fn write_line(out: &mut String, mut depth: usize, mut text: &str) {
    let continued = depth + 1;
    loop {
        let room = WIDTH.saturating_sub(INDENT.len() * depth).max(WIDTH / 2);
        let (line, rest) = text.split_at(break_point(text, room).unwrap_or(text.len()));
        out.extend(std::iter::repeat_n(INDENT, depth).chain([line, "\n"]));
        if rest.is_empty() {
            return;
        }
        (depth, text) = (continued, &rest[1..]);
    }
}

fn break_point(text: &str, room: usize) -> Option<usize> {
    if text.len() <= room {
        return None;
    }
    let (mut best, mut in_string, mut is_escaped) = (None, false, false);
    for (index, pair) in text.as_bytes().windows(2).enumerate() {
        match pair {
            _ if index >= room && best.is_some() => break,
            _ if std::mem::take(&mut is_escaped) => {}
            [b'\\', _] => is_escaped = true,
            [b'"', _] => in_string = !in_string,
            b", " if !in_string => best = Some(index + 1),
            _ => {}
        }
    }
    best
}
