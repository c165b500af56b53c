//! JSON as Python writes it, with the place of every value.
//!
//! The usual readers refuse `Infinity` and `NaN`, which DaCe saves as the identity of a reduction, and forget where a
//! value stood. This one makes a flat list of tokens in one pass, without recursion. A [`Json`] is a cursor into it.

use warpsmith_ir::{Diagnostic, Result, Source, Span};

/// Members that hold whole earlier versions of the graph. They are checked, but leave no tokens.
const HISTORY: [&str; 2] = ["orig_sdfg", "transformation_hist"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Null,
    Bool,
    Number,
    String,
    /// A string with escapes, whose text is in [`Document::unescaped`].
    Escaped,
    Array,
    Object,
}

#[derive(Clone, Copy)]
struct Token {
    kind: Kind,
    start: u32,
    /// For an array or object, the token after its last. For an escaped string, its number. Else, its last byte's end.
    end: u32,
}

pub struct Document<'a> {
    text: &'a str,
    start: Span,
    tokens: Vec<Token>,
    unescaped: Vec<String>,
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a Source<'_>) -> Result<Self> {
        let text = str::from_utf8(&source.bytes).map_err(|error| {
            Diagnostic::error("the SDFG is not UTF-8 text")
                .at(source.start.advanced(error.valid_up_to()))
                .help("an SDFG is JSON, plain or gzipped, as `sdfg.save()` writes it")
        })?;
        let tokens = Vec::with_capacity(text.len() / 16);
        let document = Self { text, start: source.start, tokens, unescaped: Vec::new() };
        let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let mut parser = Parser { document, at, open: Vec::new(), history: None };
        parser.run()?;
        Ok(parser.document)
    }

    pub fn root(&'a self) -> Json<'a> {
        Json { document: self, index: 0 }
    }
}

struct Parser<'a> {
    document: Document<'a>,
    at: usize,
    /// The arrays and objects that are not closed yet, by their tokens.
    open: Vec<usize>,
    /// Inside a member of [`HISTORY`]: how many containers were open at its start, and its key's token.
    history: Option<(usize, usize)>,
}

impl Parser<'_> {
    fn run(&mut self) -> Result<()> {
        loop {
            let mut is_complete = self.value()?;
            loop {
                if let Some((_, key)) = self.history.take_if(|(depth, _)| *depth == self.open.len()) {
                    self.document.tokens.truncate(key);
                }
                let Some(&container) = self.open.last() else {
                    return if self.peek().is_none() { Ok(()) } else { Err(self.expected("the end of the file")) };
                };
                let is_object = self.document.tokens[container].kind == Kind::Object;
                if self.eat(if is_object { b'}' } else { b']' }) {
                    self.document.tokens[container].end = self.document.tokens.len() as u32;
                    self.open.pop();
                    is_complete = true;
                    continue;
                }
                if is_complete && !self.eat(b',') {
                    return Err(self.expected(if is_object { "`,` or `}`" } else { "`,` or `]`" }));
                }
                if is_object {
                    self.key()?;
                }
                break;
            }
        }
    }

    fn key(&mut self) -> Result<()> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a member's name in quotes"));
        }
        let start = self.at + 1;
        self.string()?;
        if self.history.is_none() && HISTORY.contains(&&self.document.text[start..self.at - 1]) {
            self.history = Some((self.open.len(), self.document.tokens.len() - 1));
        }
        if self.eat(b':') { Ok(()) } else { Err(self.expected("`:`")) }
    }

    /// Reads a whole value and gives true, or opens an array or object and gives false.
    fn value(&mut self) -> Result<bool> {
        match self.peek() {
            Some(b'"') => self.string()?,
            Some(bracket @ (b'{' | b'[')) => {
                self.open.push(self.document.tokens.len());
                self.push(if bracket == b'{' { Kind::Object } else { Kind::Array }, self.at, 0);
                self.at += 1;
                return Ok(false);
            }
            _ => {
                let rest = &self.document.text[self.at..];
                let length = rest.bytes().take_while(|c| c.is_ascii_alphanumeric() || b"+-.".contains(c)).count();
                let kind = match &rest[..length] {
                    "null" => Kind::Null,
                    "true" | "false" => Kind::Bool,
                    word if word.parse::<f64>().is_ok() => Kind::Number,
                    _ => return Err(self.expected("a value")),
                };
                self.push(kind, self.at, self.at + length);
                self.at += length;
            }
        }
        Ok(true)
    }

    fn string(&mut self) -> Result<()> {
        let (text, start) = (self.document.text, self.at);
        let mut unescaped = String::new();
        self.at += 1;
        loop {
            let Some(length) = memchr::memchr2(b'"', b'\\', &text.as_bytes()[self.at..]) else {
                self.at = text.len();
                return Err(self.expected("the string's closing quote"));
            };
            let piece = &text[self.at..self.at + length];
            self.at += length + 1;
            if text.as_bytes()[self.at - 1] == b'\\' {
                unescaped.push_str(piece);
                unescaped.push(self.escape().ok_or_else(|| self.expected("an escape such as `\\n` or `\\u00e9`"))?);
            } else if unescaped.is_empty() {
                self.push(Kind::String, start, self.at);
                return Ok(());
            } else {
                self.push(Kind::Escaped, start, self.document.unescaped.len());
                self.document.unescaped.push(unescaped + piece);
                return Ok(());
            }
        }
    }

    /// The character that the text after a backslash stands for.
    fn escape(&mut self) -> Option<char> {
        let rest = &self.document.text[self.at..];
        if let Some(position) = b"\"\\/bfnrt".iter().position(|letter| rest.as_bytes().first() == Some(letter)) {
            self.at += 1;
            return Some(b"\"\\/\x08\x0c\n\r\t"[position].into());
        }
        let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
        let units = [Some(unit(rest)?), rest[5..].strip_prefix('\\').and_then(unit)];
        let decoded = char::decode_utf16(units.into_iter().flatten()).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
        self.at += 6 * decoded.len_utf16() - 1;
        Some(decoded)
    }

    fn push(&mut self, kind: Kind, start: usize, end: usize) {
        self.document.tokens.push(Token { kind, start: start as u32, end: end as u32 });
    }

    fn peek(&mut self) -> Option<u8> {
        let bytes = self.document.text.as_bytes();
        // Indentation is most of a plain file.
        while bytes.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += if bytes[self.at..].starts_with(b"        ") { 8 } else { 1 };
        }
        bytes.get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[cold]
    fn expected(&self, what: &str) -> Box<Diagnostic> {
        let (found, help) = match self.document.text[self.at..].chars().next() {
            Some(found) => (format!("{found:?}"), "save the SDFG again with `sdfg.save()`"),
            None => ("the end of the file".into(), "the file seems to be cut off: copy or save it again"),
        };
        Diagnostic::error(format!("malformed JSON: expected {what}, found {found}"))
            .at(self.document.start.advanced(self.at))
            .help(help)
    }
}

/// One value of a [`Document`].
#[derive(Clone, Copy)]
pub struct Json<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Json<'a> {
    fn token(self) -> Token {
        self.document.tokens[self.index]
    }

    pub fn span(self) -> Span {
        self.document.start.advanced(self.token().start as usize)
    }

    pub fn is_null(self) -> bool {
        self.token().kind == Kind::Null
    }

    pub fn is_true(self) -> bool {
        self.token().kind == Kind::Bool && self.as_text() == Some("true")
    }

    /// The contents of a string, or the spelling of a number or Boolean. DaCe writes these in either way.
    pub fn as_text(self) -> Option<&'a str> {
        let Token { kind, start, end } = self.token();
        match kind {
            Kind::String => Some(&self.document.text[start as usize + 1..end as usize - 1]),
            Kind::Escaped => Some(&self.document.unescaped[end as usize]),
            Kind::Number | Kind::Bool => Some(&self.document.text[start as usize..end as usize]),
            Kind::Null | Kind::Array | Kind::Object => None,
        }
    }

    pub fn text(self) -> Result<&'a str> {
        self.as_text().ok_or_else(|| self.is_not("a string"))
    }

    pub fn index(self) -> Result<usize> {
        self.as_text().and_then(|text| text.parse().ok()).ok_or_else(|| self.is_not("a number from 0 up"))
    }

    pub fn items(self) -> Result<impl Iterator<Item = Self>> {
        if self.token().kind == Kind::Array { Ok(self.children()) } else { Err(self.is_not("a list")) }
    }

    pub fn members(self) -> Result<impl Iterator<Item = (&'a str, Self)>> {
        if self.token().kind == Kind::Object { Ok(self.pairs()) } else { Err(self.is_not("an object")) }
    }

    /// A member of an object. A null one counts as absent.
    pub fn get(self, key: &str) -> Option<Self> {
        let mut pairs = (self.token().kind == Kind::Object).then(|| self.pairs())?;
        pairs.find(|(name, _)| *name == key).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    pub fn require(self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.is_not(&format!("an object with the member `{key}`")))
    }

    /// Reads each item of the list `key`. An absent list is empty.
    pub fn each<T>(self, key: &str, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).map_or(Ok(Vec::new()), |list| list.items()?.map(read).collect())
    }

    /// Reads each member of the object `key`. An absent object is empty.
    pub fn each_member<T>(self, key: &str, mut read: impl FnMut(&'a str, Self) -> Result<T>) -> Result<Vec<T>> {
        self.get(key).map_or(Ok(Vec::new()), |object| object.members()?.map(|(name, it)| read(name, it)).collect())
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let (mut index, end) = (self.index + 1, self.token().end as usize);
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            let token = child.token();
            index = if matches!(token.kind, Kind::Array | Kind::Object) { token.end as usize } else { index + 1 };
            Some(child)
        })
    }

    fn pairs(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?.as_text()?, children.next()?)))
    }

    #[cold]
    pub fn is_not(self, what: &str) -> Box<Diagnostic> {
        Diagnostic::error(format!("malformed SDFG: expected {what}"))
            .at(self.span())
            .help("pass a file that `sdfg.save()` of DaCe 1.x or 2.x wrote")
    }
}
