//! Gives each live symbol a name that PTX can spell and that no other has.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Diagnostic, EntityRef, LiveSymbols, Result, Symbol, Symbols};

use super::text::Local;
use crate::common::{Audience, describe};

/// Words of the lexer of `ptxas`, and the one variable that it declares by itself.
const RESERVED: [&str; 4] = ["WARP_SZ", "function_name", "inlined_at", "A7"];

pub struct Names<'a> {
    functions: Vec<Cow<'a, str>>,
    globals: Vec<Cow<'a, str>>,
}

impl<'a> Names<'a> {
    pub fn new(symbols: &'a Symbols, live: &LiveSymbols, warnings: &mut Vec<Diagnostic>) -> Result<Self> {
        let functions = live.functions.iter().map(Symbol::Function);
        let mut all: Vec<_> = functions.chain(live.globals.iter().map(Symbol::Global)).collect();
        all.sort_by_key(|&symbol| describe(symbols, symbol).0);

        // Each name in use, with the last number that was appended to it to make another.
        let mut taken: FxHashMap<Cow<'a, str>, u32> = FxHashMap::with_capacity_and_hasher(all.len(), <_>::default());
        let mut names = Self {
            functions: vec![Cow::Borrowed(""); symbols.functions.len()],
            globals: vec![Cow::Borrowed(""); symbols.globals.len()],
        };
        all.retain(|&symbol| {
            let name = symbols.name(symbol);
            *names.entry(symbol) = name.into();
            !is_valid(name) || taken.insert(name.into(), 0).is_some()
        });
        for symbol in all {
            let (old, (audience, span)) = (symbols.name(symbol), describe(symbols, symbol));
            let stem = respell(old);
            let mut new = stem.clone();
            while taken.contains_key(&*new) || !is_valid(&new) {
                let count = taken.entry(stem.clone().into()).or_default();
                *count += 1;
                new = format!("{stem}_{count}$");
            }
            if audience == Audience::Host {
                let problem = if is_valid(old) { "another kernel has that name" } else { "PTX cannot spell that name" };
                return Err(Diagnostic::error(format!("the host could not look up the kernel `{old}`: {problem}"))
                    .at(span)
                    .help(format!("rename it with letters, digits, `_` and `$` alone, for example to `{new}`")));
            } else if audience == Audience::InternalKernel {
                let message =
                    format!("the internal kernel `{old}` is named `{new}`, since PTX cannot use its own name");
                warnings.push(*Diagnostic::warning(message).at(span));
            } else if audience == Audience::Linker {
                let message = format!("`{old}` is exported or imported as `{new}`, since PTX cannot use its own name");
                warnings.push(*Diagnostic::warning(message).at(span));
            }
            taken.insert(new.clone().into(), 0);
            *names.entry(symbol) = new.into();
        }
        Ok(names)
    }

    #[inline]
    pub fn of(&self, symbol: Symbol) -> &str {
        match symbol {
            Symbol::Function(function) => &self.functions[function.index()],
            Symbol::Global(global) => &self.globals[global.index()],
        }
    }

    fn entry(&mut self, symbol: Symbol) -> &mut Cow<'a, str> {
        match symbol {
            Symbol::Function(function) => &mut self.functions[function.index()],
            Symbol::Global(global) => &mut self.globals[global.index()],
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn is_valid(name: &str) -> bool {
    matches!(name.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', ..] | [b'_' | b'$', _, ..])
        && name.bytes().all(is_name_byte)
        && !RESERVED.contains(&name)
        && !Local::could_spell(name)
}

/// A dot becomes what llc makes of it. Other bytes keep their values, so that two modules agree on a shared symbol.
fn respell(name: &str) -> String {
    let mut new = String::from(if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" });
    for byte in name.bytes() {
        match byte {
            b'.' => new += "_$_",
            _ if is_name_byte(byte) => new.push(byte.into()),
            _ => new += &format!("_${byte:02x}"),
        }
    }
    new
}
