//! Turns the input's names, which are any text at all, into identifiers that mean nothing else to C++ or CUDA.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Diagnostic, EntityRef, Linkage, LiveSymbols, Module, Result, Symbol, Symbols};

use super::expr::CType;
use super::helpers::runtime_function;
use crate::common::{Audience, describe};

const MATH_SUFFIXES: [&str; 8] = ["", "f", "l", "f32", "f64", "f128", "f32x", "f64x"];
const LONGEST_NAME: usize = 40;

/// Hands out identifiers: for the whole file, and for the function that is being written.
pub struct Namer {
    words: FxHashSet<&'static str>,
    math_functions: FxHashSet<&'static str>,
    /// Each name in use, with the last number that was appended to it to make another.
    globals: FxHashMap<String, u32>,
    locals: FxHashMap<String, u32>,
}

impl Namer {
    pub fn new() -> Self {
        let lines = include_str!("taken.txt").lines().filter(|line| !line.starts_with('#'));
        let words: FxHashSet<_> =
            lines.flat_map(str::split_whitespace).chain(CType::ALIASES.map(|pair| pair.0)).collect();
        let math_functions = words.iter().filter_map(|word| word.strip_suffix('*')).collect();
        Self { words, math_functions, globals: FxHashMap::default(), locals: FxHashMap::default() }
    }

    fn is_predefined(&self, name: &str) -> bool {
        let follows =
            |prefix, test: fn(char) -> bool| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(test));
        self.words.contains(name)
            || self.is_math_function(name)
            || follows("cuda", char::is_uppercase)
            || ["param", "retval"].iter().any(|prefix| follows(prefix, char::is_numeric))
            || follows("CU", char::is_lowercase)
            || ["CU_", "CUDA", "FP_"].iter().any(|prefix| name.starts_with(prefix))
            || ["M_E", "M_L", "M_PI", "M_SQRT", "M_1_", "M_2_"].iter().any(|prefix| name.starts_with(prefix))
    }

    pub fn is_math_function(&self, name: &str) -> bool {
        let mut stems = MATH_SUFFIXES.iter().filter_map(|suffix| name.strip_suffix(suffix));
        stems.any(|stem| self.math_functions.contains(stem))
    }

    fn is_free(&self, name: &str) -> bool {
        !self.globals.contains_key(name) && !self.locals.contains_key(name) && !self.is_predefined(name)
    }

    /// Takes exactly this name, if C++ can have it.
    fn claim(&mut self, name: &str) -> bool {
        let is_identifier = name.bytes().all(is_word_byte) && name.starts_with(|first: char| !first.is_ascii_digit());
        is_identifier && self.is_free(name) && self.globals.insert(name.into(), 0).is_none()
    }

    /// A new name for the whole file, as near to `wish` as may be.
    pub fn global(&mut self, wish: &str, fallback: &str) -> String {
        let name = self.unique(identifier(wish).unwrap_or_else(|| fallback.into()));
        self.globals.insert(name.clone(), 0);
        name
    }

    /// A new name within the function. Without a usable wish it is `prefix` and a number.
    pub fn local(&mut self, wish: Option<&str>, prefix: &str) -> String {
        let name = match wish.and_then(identifier) {
            Some(stem) => self.unique(stem),
            None => self.numbered(prefix.into()),
        };
        self.locals.insert(name.clone(), 0);
        name
    }

    pub fn leave_function(&mut self) {
        self.locals = FxHashMap::default();
    }

    fn unique(&mut self, mut stem: String) -> String {
        if self.is_predefined(&stem) {
            stem.push('_');
        }
        // It belongs to a family that a prefix marks.
        if self.is_predefined(&stem) {
            stem.insert_str(0, "my_");
        }
        if self.is_free(&stem) { stem } else { self.numbered(format!("{}_", stem.trim_end_matches('_'))) }
    }

    fn numbered(&mut self, prefix: String) -> String {
        // No identifier ends in a space, so the counter takes no name away.
        let counter = prefix.clone() + " ";
        let mut count = self.locals.get(&counter).copied().unwrap_or(0);
        let name = loop {
            count += 1;
            let name = format!("{prefix}{count}");
            if self.is_free(&name) {
                break name;
            }
        };
        self.locals.insert(counter, count);
        name
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The words of `text` joined by single underscores, without the marks that LLVM adds. Mere numbers give none.
fn identifier(text: &str) -> Option<String> {
    let parts = text.split('.').enumerate().filter(|&(index, part)| index == 0 || !matches!(part, "addr" | "i"));
    let words = parts.flat_map(|(_, part)| part.split(|c: char| !c.is_ascii_alphanumeric()));
    let mut name = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        if name.len() >= LONGEST_NAME {
            break;
        }
        let word = if name.is_empty() { word.trim_start_matches(|c: char| c.is_ascii_digit()) } else { word };
        name.extend([if name.is_empty() { "" } else { "_" }, &word[..word.len().min(LONGEST_NAME)]]);
    }
    (!name.is_empty()).then_some(name)
}

/// The last two names in the path of a C++ or Rust symbol, such as `Stack_push`.
fn demangled(symbol: &str) -> Option<String> {
    let (mut rest, mut path) = (symbol.strip_prefix("_Z")?, Vec::new());
    loop {
        rest = rest.trim_start_matches(['N', 'K', 'L', 'Z', 'E']);
        let (digits, tail) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let Some((name, tail)) = digits.parse().ok().and_then(|length| tail.split_at_checked(length)) else { break };
        let is_hash =
            name.len() == 17 && name.strip_prefix('h').is_some_and(|hash| u64::from_str_radix(hash, 16).is_ok());
        path.extend((!is_hash).then_some(name));
        rest = tail;
    }
    (!path.is_empty()).then(|| path[path.len().saturating_sub(2)..].join("_"))
}

/// What the file calls each live symbol.
pub struct SymbolNames {
    functions: Vec<String>,
    globals: Vec<String>,
}

impl SymbolNames {
    pub fn new(module: &Module, live: &LiveSymbols, namer: &mut Namer, warnings: &mut Vec<Diagnostic>) -> Result<Self> {
        let symbols = &module.symbols;
        let functions = live.functions.iter().map(Symbol::Function);
        let mut all: Vec<_> = functions.chain(live.globals.iter().map(Symbol::Global)).collect();
        all.sort_by_key(|&symbol| (!is_exported(symbols, symbol), describe(symbols, symbol).0));
        let mut names = Self {
            functions: vec![String::new(); symbols.functions.len()],
            globals: vec![String::new(); symbols.globals.len()],
        };
        for symbol in all {
            let (old, (audience, span)) = (symbols.name(symbol), describe(symbols, symbol));
            let is_exported = is_exported(symbols, symbol);
            if let Symbol::Function(id) = symbol
                && let Some(function) = runtime_function(symbols, id, namer).filter(|_| module.bodies[id].is_none())
            {
                names.functions[id.index()] = function.name.into();
                continue;
            }
            let new = match is_exported && namer.claim(old) {
                true => old.to_owned(),
                false => namer.global(demangled(old).as_deref().unwrap_or(old), "unnamed"),
            };
            if new != old && audience == Audience::Host {
                let message = format!("the host could not look up the kernel `{old}`: CUDA C++ cannot use that name");
                return Err(Diagnostic::error(message).at(span).help(format!("rename it, for example to `{new}`")));
            } else if new != old && is_exported {
                let message =
                    format!("`{old}` is exported or imported as `{new}`, since CUDA C++ cannot use its own name");
                warnings.push(*Diagnostic::warning(message).at(span));
            }
            match symbol {
                Symbol::Function(function) => names.functions[function.index()] = new,
                Symbol::Global(global) => names.globals[global.index()] = new,
            }
        }
        Ok(names)
    }

    pub fn of(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Function(function) => &self.functions[function.index()],
            Symbol::Global(global) => &self.globals[global.index()],
        }
    }
}

/// Whether the host, another module or assembly may look for it by name. An inline function has a copy in each module.
pub fn is_exported(symbols: &Symbols, symbol: Symbol) -> bool {
    let (is_used, is_inline) = match symbol {
        Symbol::Function(id) => {
            (symbols.functions[id].used, symbols.functions[id].linkage == Linkage::LinkOnce { odr: true })
        }
        Symbol::Global(id) => (symbols.globals[id].used, false),
    };
    match describe(symbols, symbol).0 {
        Audience::Host | Audience::InternalKernel => true,
        Audience::Linker => is_used || !is_inline,
        Audience::Nobody => is_used,
    }
}

/// A string literal that means exactly these bytes.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b'\n' => text += "\\n",
            b'\t' => text += "\\t",
            // Two in a row could start a trigraph.
            b'?' if text.ends_with('?') => text += "\\?",
            b' '..=b'~' => text.push(byte.into()),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_a_harmless_identifier() {
        let mut namer = Namer::new();
        let wishes =
            ["x.addr", "x", "x_1", "int", "int", "sqrtf", "__return", ".18", "a */ b\n", "größe", "cudaMalloc", "u32"];
        let names = wishes.map(|wish| namer.local(Some(wish), "v"));
        let expected =
            ["x", "x_1", "x_1_1", "int_", "int_1", "sqrtf_", "return_", "v1", "a_b", "gr_e", "my_cudaMalloc_", "u32_"];
        assert_eq!(names, expected);
    }

    #[test]
    fn mangled_names_are_shortened() {
        assert_eq!(demangled("_ZNK5Stack4pushEi").as_deref(), Some("Stack_push"));
        assert_eq!(demangled("_ZN4core9panicking5panic17h0123456789abcdefE").as_deref(), Some("panicking_panic"));
        assert_eq!(demangled("_Z99x"), None);
    }

    #[test]
    fn a_string_cannot_end_its_literal() {
        assert_eq!(quoted("\"\\\n??/ö1".as_bytes()), r#""\"\\\n?\?/\303\2661""#);
    }
}
