//! Cuts text into tokens. It cannot fail: what it does not know becomes a token that no rule accepts.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Starts a logical line, at this column.
    Line(usize),
    Name,
    Number,
    String,
    Symbol,
    Unknown,
    /// Ends a logical line.
    EndOfLine,
    EndOfText,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// For a string, what stands between its quotes.
    pub text: &'a str,
    pub at: usize,
}

/// Longest first.
const LONG_SYMBOLS: [&str; 21] = [
    "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "->", "+=", "-=", "*=", "/=", "%=",
    "&=", "|=", "^=",
];
const SHORT_SYMBOLS: &str = "()[]{},:;.=+-*/%&|^~<>";
const TAB_STOP: usize = 8;

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    // `column` counts until the line's first token.
    let (mut at, mut brackets, mut column) = (0, 0usize, Some(0usize));
    let mark = |kind, at| Token { kind, text: "", at };
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        at += match first {
            '\n' | '\r' if brackets == 0 => {
                tokens.extend(column.replace(0).is_none().then(|| mark(Kind::EndOfLine, at)));
                1
            }
            '#' => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            '\\' if rest[1..].starts_with(['\n', '\r']) => 2 + usize::from(rest[1..].starts_with("\r\n")),
            // Text copied from a web page may be indented with no-break spaces.
            _ if first.is_whitespace() => {
                column = column.map(|column| (column + 1).next_multiple_of(if first == '\t' { TAB_STOP } else { 1 }));
                first.len_utf8()
            }
            _ => {
                tokens.extend(column.take().map(|column| mark(Kind::Line(column), at)));
                brackets = (brackets + usize::from("([{".contains(first))).saturating_sub(")]}".contains(first).into());
                let (kind, text, length) = token(rest, first);
                tokens.push(Token { kind, text, at });
                length
            }
        };
    }
    tokens.extend(column.is_none().then(|| mark(Kind::EndOfLine, at)));
    tokens.push(mark(Kind::EndOfText, at));
    tokens
}

/// The kind, the text and the length of the token that `rest` starts with.
fn token(rest: &str, first: char) -> (Kind, &str, usize) {
    let unprefixed = rest.strip_prefix(['r', 'b', 'f', 'u']).unwrap_or(rest);
    if let Some((content, length)) = string(unprefixed) {
        return (Kind::String, content, rest.len() - unprefixed.len() + length);
    }
    let (kind, length) = if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        (Kind::Number, number_length(rest.as_bytes()))
    } else if first.is_alphabetic() || "_$".contains(first) {
        let end = rest.char_indices().skip(1).find(|&(_, c)| !c.is_alphanumeric() && c != '_');
        (Kind::Name, end.map_or(rest.len(), |(end, _)| end))
    } else if SHORT_SYMBOLS.contains(first) || rest.starts_with("!=") {
        (Kind::Symbol, LONG_SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)).map_or(1, |symbol| symbol.len()))
    } else {
        (Kind::Unknown, first.len_utf8())
    };
    (kind, &rest[..length], length)
}

fn number_length(bytes: &[u8]) -> usize {
    let is_hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let continues = |end: usize| match bytes[end] {
        b'+' | b'-' => !is_hexadecimal && matches!(bytes[end - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || b"._".contains(&byte),
    };
    (1..bytes.len()).find(|&end| !continues(end)).unwrap_or(bytes.len())
}

/// The content and the whole length of a string. One that is left open ends with its line, or with three quotes with
/// the text, so that no byte is scanned twice.
fn string(rest: &str) -> Option<(&str, usize)> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote))?;
    let inside = &rest[quote.len()..];
    let mut characters = inside.char_indices();
    while let Some((end, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' | '\r' if quote.len() == 1 => return Some((&inside[..end], end + 1)),
            _ if inside[end..].starts_with(quote) => return Some((&inside[..end], end + 2 * quote.len())),
            _ => {}
        }
    }
    Some((inside, rest.len()))
}
