//! Types, with typed or opaque pointers, and named ones in any order.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use warpsmith_ir::Result;

use super::Reader;
use super::cursor::Name;
use crate::program::{Program, nested};
use crate::types::{self, FunctionType, Kind, Ty, WideFloat};

#[derive(Clone, Copy)]
enum Definition {
    /// Where its body is.
    Unread(usize),
    /// Its body names types that are still to be read.
    Waiting(usize),
    Read(Ty),
}

#[derive(Default)]
pub struct NamedTypes<'a> {
    definitions: IndexMap<Name<'a>, Definition, FxBuildHasher>,
    /// Whether the whole file has been searched for definitions, which a use before one makes necessary.
    is_indexed: bool,
    /// While a definition is being read: the places of the unread types that it has named.
    needed: Option<Vec<usize>>,
}

/// Whether a word opens a type, and so ends a list of attributes.
pub fn is_type_keyword(word: &[u8]) -> bool {
    match word {
        [b'i' | b'b', b'0'..=b'9', ..] => true,
        b"ptr" | b"void" | b"float" | b"double" | b"half" | b"bfloat" | b"metadata" | b"label" | b"token"
        | b"target" => true,
        _ => matches!(word, b"fp128" | b"x86_fp80" | b"ppc_fp128" | b"x86_mmx" | b"x86_amx"),
    }
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn ty(&mut self, program: &mut Program<'a>) -> Result<Ty> {
        self.nested_type(program, 0)
    }

    #[inline(always)]
    fn nested_type(&mut self, program: &mut Program<'a>, depth: u32) -> Result<Ty> {
        let (ty, length) = match self.cursor.rest().first_chunk::<8>() {
            Some([b'i', b'3', b'2', b' ' | b',', ..]) => (Ty::I32, 3),
            Some([b'i', b'6', b'4', b' ' | b',', ..]) => (Ty::I64, 3),
            Some([b'i', b'1', b' ', ..]) => (Ty::BOOL, 2),
            Some([b'f', b'l', b'o', b'a', b't', b' ' | b',', ..]) => (Ty::FLOAT, 5),
            Some([b'p', b't', b'r', b' ', b'%', ..]) => (Ty::PTR, 3),
            _ => return self.uncommon_type(program, depth),
        };
        self.cursor.advance(length);
        if self.has_suffix() { self.type_suffixes(program, ty, depth) } else { Ok(ty) }
    }

    #[inline(always)]
    fn has_suffix(&self) -> bool {
        matches!(self.cursor.peek(), b'*' | b'(' | b'a')
    }

    fn uncommon_type(&mut self, program: &mut Program<'a>, depth: u32) -> Result<Ty> {
        let ty = match self.cursor.digits(1) {
            // LLVM 23's byte types are integers that may also carry a pointer's provenance.
            (bits, length @ 1..) if matches!(self.cursor.peek(), b'i' | b'b') => {
                let ty = program.types.int(bits).map_err(|error| error.at(self.cursor.span()))?;
                self.cursor.advance(length + 1);
                ty
            }
            _ if matches!(self.cursor.peek(), b'{' | b'<' | b'[' | b'%') => self.recurring_type(program, depth)?,
            _ => self.keyword_type(program)?,
        };
        if self.has_suffix() { self.type_suffixes(program, ty, depth) } else { Ok(ty) }
    }

    fn keyword_type(&mut self, program: &mut Program<'a>) -> Result<Ty> {
        let before = self.cursor;
        let mut wide = |format| program.types.intern(Kind::WideFloat(format));
        Ok(match self.cursor.word() {
            b"ptr" if self.cursor.eat_word("addrspace") => self.pointer_type()?,
            b"ptr" => Ty::PTR,
            b"float" => Ty::FLOAT,
            b"double" => Ty::DOUBLE,
            b"void" => Ty::VOID,
            b"half" => Ty::HALF,
            b"bfloat" => Ty::BFLOAT,
            b"label" => Ty::LABEL,
            b"metadata" => Ty::METADATA,
            b"token" => Ty::TOKEN,
            b"opaque" => Ty::OPAQUE,
            b"fp128" => wide(WideFloat::Quad),
            b"ppc_fp128" => wide(WideFloat::DoubleDouble),
            b"x86_fp80" => wide(WideFloat::Extended),
            b"x86_mmx" | b"x86_amx" | b"target" => {
                self.skip_arguments().map(|()| program.types.intern(Kind::Foreign("target(...)")))?
            }
            _ => return Err(before.expected("a type")),
        })
    }

    /// A bracketed type is spelled out at each use, often at great length, so the latest spellings are compared first.
    fn recurring_type(&mut self, program: &mut Program<'a>, depth: u32) -> Result<Ty> {
        let (before, rest) = (self.cursor, self.cursor.rest());
        let is_here = |text: &[u8]| text.first() == rest.first() && rest.starts_with(text);
        if let Some(&(text, ty)) = self.recent_types.iter().find(|(text, _)| is_here(text)) {
            self.cursor.advance(text.len());
            return Ok(ty);
        }
        let ty = self.compound_type(program, depth).map_err(|error| error.at(before.span()))?;
        let text = rest[..self.cursor.position - before.position].trim_ascii_end();
        // Inside a definition, a name may have stood in for a type that is still to be read.
        if depth == 0 && rest[0] != b'%' && self.named_types.needed.is_none() && !text.contains(&b';') {
            self.recent_types.rotate_right(1);
            self.recent_types[0] = (text, ty);
        }
        Ok(ty)
    }

    fn compound_type(&mut self, program: &mut Program<'a>, depth: u32) -> Result<Ty> {
        let (open, depth) = (self.cursor.peek(), nested(depth)?);
        match open {
            b'%' => return self.named_type(program),
            b'{' => return self.struct_type(program, false, depth),
            _ => self.cursor.advance(1),
        }
        if open == b'<' && self.cursor.peek() == b'{' {
            let ty = self.struct_type(program, true, depth)?;
            return self.cursor.expect(b'>').map(|()| ty);
        }
        if self.cursor.eat_word("vscale") {
            return Err(self.cursor.error("PTX has no scalable vectors"));
        }
        let length = self.cursor.number()?;
        self.cursor.expect_word("x")?;
        let element = self.nested_type(program, depth)?;
        if open == b'[' {
            self.cursor.expect(b']').map(|()| program.types.array(element, length))
        } else {
            self.cursor.expect(b'>').and_then(|()| program.types.vector(element, length))
        }
    }

    fn struct_type(&mut self, program: &mut Program<'a>, packed: bool, depth: u32) -> Result<Ty> {
        self.cursor.expect(b'{')?;
        let mut fields = SmallVec::<[Ty; 12]>::new();
        while self.cursor.more(fields.is_empty(), b'}')? {
            fields.push(self.nested_type(program, depth)?);
        }
        Ok(program.types.structure(&fields, packed))
    }

    /// Any run of `*`, `addrspace(N)*` and parameter lists.
    fn type_suffixes(&mut self, program: &mut Program<'a>, mut ty: Ty, depth: u32) -> Result<Ty> {
        loop {
            let pointer = if self.cursor.eat(b'*') {
                Ty::PTR
            } else if self.cursor.eat_word("addrspace") {
                let pointer = self.pointer_type()?;
                self.cursor.expect(b'*').map(|()| pointer)?
            } else if self.cursor.eat(b'(') {
                let mut function = FunctionType { result: ty, params: Vec::new(), variadic: false };
                while self.cursor.more(function.params.is_empty() && !function.variadic, b')')? {
                    if self.eat_ellipsis() {
                        function.variadic = true;
                    } else {
                        function.params.push(self.nested_type(program, nested(depth)?)?);
                    }
                }
                ty = program.types.function(function);
                continue;
            } else {
                return Ok(ty);
            };
            self.pointee = Some(ty);
            ty = pointer;
        }
    }

    /// The `(N)` after `addrspace`.
    pub(super) fn address_space(&mut self) -> Result<u64> {
        self.cursor.expect(b'(')?;
        let number = self.cursor.number()?;
        self.cursor.expect(b')').map(|()| number)
    }

    pub(super) fn pointer_type(&mut self) -> Result<Ty> {
        self.address_space().map(types::pointer_into)
    }

    /// `%name = type ...`, at the top level.
    pub(super) fn type_definition(&mut self, program: &mut Program<'a>) -> Result<()> {
        let name = self.cursor.name(b'%')?;
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("type")?;
        let body = self.cursor.position;
        let entry = self.named_types.definitions.entry(name);
        match (entry.index(), *entry.or_insert(Definition::Unread(body))) {
            (index, Definition::Unread(first)) if first == body => self.read_definitions(program, index),
            _ => self.ty(program).map(drop),
        }
    }

    fn named_type(&mut self, program: &mut Program<'a>) -> Result<Ty> {
        let (before, name) = (self.cursor, self.cursor.name(b'%')?);
        loop {
            let named = &mut self.named_types;
            match (named.definitions.get_full(&name), &mut named.needed) {
                (Some((.., Definition::Read(ty))), _) => return Ok(*ty),
                // A struct's pointer members need no pointee, which is how a struct may name itself.
                (_, Some(_)) if matches!(self.cursor.peek(), b'*' | b'a') => return Ok(Ty::OPAQUE),
                (Some((.., Definition::Waiting(_))), _) => return Ok(Ty::OPAQUE),
                (Some((index, _, Definition::Unread(_))), Some(needed)) => {
                    needed.push(index);
                    return Ok(Ty::I8);
                }
                (Some((index, _, Definition::Unread(_))), None) => {
                    let after = self.cursor;
                    self.read_definitions(program, index)?;
                    self.cursor = after;
                }
                (None, _) if !named.is_indexed => self.index_definitions(),
                (None, _) => return Err(before.error(format!("use of undefined type `%{name}`"))),
            }
        }
    }

    /// Reads a definition, and first those that it needs. The cursor ends after the first one's body.
    fn read_definitions(&mut self, program: &mut Program<'a>, index: usize) -> Result<()> {
        let mut stack = SmallVec::<[usize; 4]>::from_slice(&[index]);
        while let Some(&index) = stack.last() {
            let (Definition::Unread(body) | Definition::Waiting(body)) = self.named_types.definitions[index] else {
                stack.pop();
                continue;
            };
            self.named_types.definitions[index] = Definition::Waiting(body);
            (self.cursor.position, self.named_types.needed) = (body, Some(Vec::new()));
            let ty = self.ty(program)?;
            match self.named_types.needed.take() {
                Some(needed) if !needed.is_empty() => stack.extend(needed),
                _ => {
                    self.named_types.definitions[index] = Definition::Read(ty);
                    stack.pop();
                }
            }
        }
        Ok(())
    }

    /// Finds each line that starts with `%name = type`.
    fn index_definitions(&mut self) {
        self.named_types.is_indexed = true;
        let text = self.cursor.at(0).rest();
        for line in std::iter::once(0).chain(memchr::memchr2_iter(b'\n', b'\r', text).map(|newline| newline + 1)) {
            let indentation = text[line..].iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
            let mut cursor = self.cursor.at(line + indentation);
            if cursor.peek() == b'%'
                && let Ok(name) = cursor.name(b'%')
                && cursor.eat(b'=')
                && cursor.eat_word("type")
            {
                self.named_types.definitions.entry(name).or_insert(Definition::Unread(cursor.position));
            }
        }
    }
}
