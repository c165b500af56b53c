//! Reads LLVM's text form, in the dialects of LLVM 7 to 23.
//!
//! Opening a module parses its top level, and only notes where function bodies and metadata nodes are. A body goes
//! from bytes straight into the lowering layer, with no tokens or trees in between.

mod attributes;
mod body;
mod constants;
mod cursor;
mod instructions;
mod literals;
mod metadata;
mod types;

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Diagnostic, Linkage, Result, Space, Span};

use self::cursor::{Cursor, Name, unescape};
use self::metadata::Nodes;
use self::types::NamedTypes;
use crate::attributes::{FunctionAttributes, ParamAttributes};
use crate::program::{EntityId, EntityKind, FunctionHeader, Program, Variable, alignment};
use crate::types::{FunctionType, Ty};

pub struct Reader<'a> {
    cursor: Cursor<'a>,
    named_types: NamedTypes<'a>,
    recent_types: [(&'a [u8], Ty); 6],
    /// What the most recent `T*` pointed to, for the `byval` of LLVM 7 and 8.
    pointee: Option<Ty>,
    /// By name, and by whether that name stands in for a number.
    entities: FxHashMap<(Cow<'a, [u8]>, bool), EntityId>,
    groups: FxHashMap<u64, FunctionAttributes>,
    nodes: Nodes,
    bodies: Vec<BodyText<'a>>,
}

struct BodyText<'a> {
    /// From the opening brace to the closing one.
    range: std::ops::Range<usize>,
    param_names: Vec<Option<Name<'a>>>,
}

/// What the top level leaves for its end, because it may name things that come later.
#[derive(Default)]
struct Deferred<'a> {
    groups: Vec<(EntityId, u64)>,
    named_metadata: Vec<(&'a [u8], u64)>,
}

impl<'a> Reader<'a> {
    pub fn open(text: &'a [u8], start: Span, program: &mut Program<'a>) -> Result<Self> {
        let mut reader = Self {
            cursor: Cursor::new(text, start),
            named_types: NamedTypes::default(),
            recent_types: [(&[], Ty::VOID); 6],
            pointee: None,
            entities: FxHashMap::default(),
            groups: FxHashMap::default(),
            nodes: Nodes::default(),
            bodies: Vec::new(),
        };
        let (first, mut deferred) = (program.entities.len(), Deferred::default());
        while !reader.cursor.at_end() {
            let span = reader.cursor.span();
            reader.top_level(program, &mut deferred).map_err(|error| error.at(span))?;
        }
        for (id, group) in deferred.groups {
            // LLVM takes a group that is never defined for an empty one.
            if let (EntityKind::Function(function), Some(group)) =
                (&mut program.entities[id].kind, reader.groups.get(&group))
            {
                function.attributes.merge(group);
            }
        }
        for (name, node) in deferred.named_metadata {
            let span = reader.node_span(node);
            crate::metadata::apply(name, node, &mut reader, program).map_err(|error| error.at(span))?;
        }
        match program.entities.values().skip(first).find(|entity| matches!(entity.kind, EntityKind::Undeclared)) {
            Some(entity) => {
                Err(Diagnostic::error(format!("use of undefined symbol `@{}`", entity.name())).at(entity.span))
            }
            None => Ok(reader),
        }
    }

    /// About how many instructions a body has.
    pub fn size_hint(&self, body: usize) -> usize {
        self.bodies[body].range.len() / 32 + 16
    }

    fn top_level(&mut self, program: &mut Program<'a>, deferred: &mut Deferred<'a>) -> Result<()> {
        let before = self.cursor;
        match self.cursor.peek() {
            b'!' => return self.metadata_definition(&mut deferred.named_metadata),
            b'@' => return self.variable(program),
            b'%' => return self.type_definition(program),
            b'$' | b'^' => return self.skip_comdat_or_summary(),
            _ => {}
        }
        match self.cursor.word() {
            word @ (b"define" | b"declare") => self.function(program, word == b"define", deferred),
            b"attributes" => self.attribute_group(),
            b"source_filename" => self.cursor.expect(b'=').and_then(|()| self.cursor.raw_string().map(drop)),
            b"target" => {
                let header = program.header();
                let field = if self.cursor.eat_word("triple") {
                    &mut header.triple
                } else {
                    self.cursor.expect_word("datalayout").map(|()| &mut header.data_layout)?
                };
                self.cursor.expect(b'=')?;
                *field = Some(self.located_string()?);
                Ok(())
            }
            b"module" => {
                self.cursor.expect_word("asm")?;
                program.header().assembly.push(self.located_string()?);
                Ok(())
            }
            b"uselistorder" | b"uselistorder_bb" => self.skip_use_list_order(),
            _ => {
                Err(before.expected("a definition, a declaration or metadata").help("check that this file is LLVM IR"))
            }
        }
    }

    fn located_string(&mut self) -> Result<(String, Span)> {
        let span = self.cursor.span();
        Ok((String::from_utf8_lossy(&self.cursor.string()?).into_owned(), span))
    }

    fn skip_comdat_or_summary(&mut self) -> Result<()> {
        self.cursor.name(self.cursor.peek())?;
        self.cursor.expect(b'=')?;
        self.cursor.word();
        self.cursor.eat(b':');
        self.cursor.skip_token()
    }

    fn skip_use_list_order(&mut self) -> Result<()> {
        while !(self.cursor.eat(b',') && self.cursor.peek() == b'{') {
            self.cursor.skip_token()?;
        }
        self.cursor.skip_brackets()
    }

    /// The entity that the next `@name` stands for, made at its first mention.
    fn entity(&mut self, program: &mut Program<'a>) -> Result<EntityId> {
        let span = self.cursor.span();
        let key = match self.cursor.name(b'@')? {
            Name::Text(text) => (unescape(text), false),
            Name::Number(number) => (Cow::Owned(format!("__unnamed_{number}").into_bytes()), true),
        };
        Ok(*self.entities.entry(key).or_insert_with_key(|key| program.add_entity(key.0.clone(), span)))
    }

    /// The entity that is being defined or declared here.
    fn new_entity(&mut self, program: &mut Program<'a>) -> Result<EntityId> {
        let (span, id) = (self.cursor.span(), self.entity(program)?);
        let entity = &mut program.entities[id];
        if !matches!(entity.kind, EntityKind::Undeclared) {
            return Err(Diagnostic::error(format!("`@{}` is defined twice", entity.name()))
                .label(span, "defined here")
                .label(entity.span, "and here"));
        }
        entity.span = span;
        Ok(id)
    }

    /// `None` for the keywords that mark a declaration.
    fn linkage(&mut self) -> Option<Linkage> {
        let linkage = match self.cursor.peek_word() {
            b"private" | b"internal" => Some(Linkage::Internal),
            b"linkonce" => Some(Linkage::LinkOnce { odr: false }),
            b"linkonce_odr" | b"available_externally" => Some(Linkage::LinkOnce { odr: true }),
            b"weak" => Some(Linkage::Weak { odr: false }),
            b"weak_odr" => Some(Linkage::Weak { odr: true }),
            b"common" => Some(Linkage::Common),
            b"appending" => Some(Linkage::External),
            b"external" | b"extern_weak" => None,
            _ => return Some(Linkage::External),
        };
        self.cursor.word();
        linkage
    }

    fn variable(&mut self, program: &mut Program<'a>) -> Result<()> {
        let id = self.new_entity(program)?;
        self.cursor.expect(b'=')?;
        let (linkage, mut variable) = (self.linkage(), Variable::new(Ty::VOID, Space::Generic, false));
        program.entities[id].linkage = linkage.unwrap_or(Linkage::External);
        let keyword = loop {
            let before = self.cursor;
            match self.cursor.word() {
                keyword @ (b"global" | b"constant" | b"alias") => break keyword,
                b"addrspace" => variable.space = self.address_space().and_then(crate::types::space)?,
                b"externally_initialized" => variable.externally_initialized = true,
                b"thread_local" => {
                    variable.thread_local = true;
                    self.skip_arguments()?;
                }
                b"dso_local" | b"dso_preemptable" | b"default" | b"hidden" | b"protected" => {}
                b"dllimport" | b"dllexport" | b"unnamed_addr" | b"local_unnamed_addr" => {}
                b"ifunc" => return Err(before.error("PTX cannot express an `ifunc`")),
                _ => return Err(before.expected("`global`, `constant` or `alias`")),
            }
        };
        (variable.ty, variable.read_only) = (self.ty(program)?, keyword == b"constant");
        let mut aliasee = None;
        if keyword == b"alias" {
            self.cursor.expect(b',')?;
            aliasee = Some(self.aliasee(program)?);
        } else if linkage.is_some() {
            variable.initializer = Some(self.constant(program, variable.ty, 0)?);
        }
        while self.cursor.eat(b',') {
            if self.cursor.peek() == b'!' {
                self.skip_attachment()?;
                continue;
            }
            match self.cursor.word() {
                b"align" => variable.align = Some(alignment(self.cursor.number()?)?),
                _ if self.cursor.peek() == b'"' => _ = self.cursor.raw_string()?,
                _ => self.skip_arguments()?,
            }
        }
        while matches!(self.cursor.peek(), b'#' | b'"' | b'=') {
            self.cursor.skip_token()?;
        }
        program.entities[id].kind = aliasee.map_or(EntityKind::Variable(variable), EntityKind::Alias);
        Ok(())
    }

    fn function(&mut self, program: &mut Program<'a>, has_body: bool, deferred: &mut Deferred<'a>) -> Result<()> {
        while self.cursor.peek() == b'!' {
            self.skip_attachment()?;
        }
        let linkage = self.linkage().unwrap_or(Linkage::External);
        let (result, is_kernel) = self.result_attributes(program)?;
        let mut ty = FunctionType { result: self.ty(program)?, params: Vec::new(), variadic: false };
        let id = self.new_entity(program)?;

        let (mut params, mut param_names) = (Vec::<ParamAttributes>::new(), Vec::new());
        self.cursor.expect(b'(')?;
        while self.cursor.more(params.is_empty() && !ty.variadic, b')')? {
            if self.eat_ellipsis() {
                ty.variadic = true;
                continue;
            }
            ty.params.push(self.ty(program)?);
            params.push(self.param_attributes(program)?);
            let name = (self.cursor.peek() == b'%').then(|| self.cursor.name(b'%')).transpose()?;
            param_names.extend(has_body.then_some(name));
        }

        let mut attributes = FunctionAttributes { is_kernel, ..FunctionAttributes::default() };
        self.function_attributes(program, &mut attributes, has_body, |group| deferred.groups.push((id, group)))?;
        let mut body = None;
        if has_body {
            let start = self.cursor.position;
            if self.cursor.peek() != b'{' {
                return Err(self.cursor.expected("`{`"));
            }
            self.cursor.skip_brackets()?;
            body = Some(self.bodies.len());
            self.bodies.push(BodyText { range: start..self.cursor.position, param_names });
        }
        let header = FunctionHeader { ty: program.types.function(ty), attributes, result, params, body };
        let entity = &mut program.entities[id];
        (entity.linkage, entity.kind) = (linkage, EntityKind::Function(Box::new(header)));
        Ok(())
    }

    fn eat_ellipsis(&mut self) -> bool {
        let found = self.cursor.rest().starts_with(b"...");
        if found {
            self.cursor.advance(3);
        }
        found
    }

    /// Skips what a keyword has in parentheses, if it has any.
    fn skip_arguments(&mut self) -> Result<()> {
        if self.cursor.peek() == b'(' { self.cursor.skip_brackets() } else { Ok(()) }
    }
}
