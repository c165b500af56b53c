//! A function's body: its names, its blocks and its operands.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use warpsmith_ir::{Block, Diagnostic, Function, Result, Span};

use super::Reader;
use super::cursor::{Cursor, Name};
use crate::lower::{Body, LocalId, Operand};
use crate::metadata::loop_hint;
use crate::types::Ty;

/// Gives each `%name` a dense number. Small numeric names are their own.
struct Names<'a> {
    /// Numbers below this need no table.
    direct: usize,
    /// In the order of their numbers. Names that are used together then lie together, however large the body.
    others: IndexSet<Name<'a>, FxBuildHasher>,
    /// The number that the next thing without a name gets.
    next_number: u32,
}

impl<'a> Names<'a> {
    #[inline(always)]
    fn id(&mut self, name: Name<'a>) -> LocalId {
        match name {
            Name::Number(number) if (number as usize) < self.direct => number as usize,
            _ => self.look_up(name),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, name: Name<'a>) -> LocalId {
        // A body that names more than a few values tends to name them all.
        if self.others.len() == self.others.capacity() {
            self.others.reserve(if self.others.len() < 14 { 14 } else { self.direct / 2 });
        }
        self.direct + self.others.insert_full(name).0
    }

    /// The id of something that is defined here, under its own name or the next number.
    #[inline]
    fn define(&mut self, name: Option<Name<'a>>) -> LocalId {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number + 1;
        }
        self.id(name)
    }

    fn spell(&self, id: LocalId) -> String {
        let name = id.checked_sub(self.direct).map(|index| self.others[index]);
        format!("%{}", name.unwrap_or(Name::Number(id as u32)))
    }
}

struct Label {
    block: Block,
    /// Its first use, for as long as it is not defined.
    undefined_at: Option<Span>,
}

pub struct BodyReader<'r, 'l, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub body: Body<'l, 'a>,
    names: Names<'a>,
    labels: FxHashMap<LocalId, Label>,
    /// Whether the last instruction was a terminator.
    pub is_between_blocks: bool,
}

impl<'a> Reader<'a> {
    pub fn read_body(&mut self, index: usize, mut body: Body<'_, 'a>) -> Result<Function> {
        let direct = self.size_hint(index);
        let (text, mut names) = (&self.bodies[index], Names { direct, others: IndexSet::default(), next_number: 0 });
        for (index, &name) in text.param_names.iter().enumerate() {
            body.define(names.define(name), body.params()[index])?;
        }
        self.cursor.position = text.range.start;
        self.cursor.expect(b'{')?;
        let label = Label { block: body.entry(), undefined_at: None };
        let labels = FxHashMap::from_iter([(names.define(self.cursor.eat_label()), label)]);
        BodyReader { reader: self, body, names, labels, is_between_blocks: false }.read()
    }
}

impl<'a> BodyReader<'_, '_, 'a> {
    #[inline]
    pub fn cursor(&mut self) -> &mut Cursor<'a> {
        &mut self.reader.cursor
    }

    fn read(mut self) -> Result<Function> {
        while !(self.is_between_blocks && self.cursor().eat(b'}')) {
            let span = self.cursor().span();
            if self.is_between_blocks { self.start_block() } else { self.statement(span) }
                .map_err(|error| error.at(span))?;
        }
        let undefined = self.labels.iter().filter_map(|(&id, label)| Some((label.undefined_at?, id))).min();
        if let Some((span, id)) = undefined {
            return Err(Diagnostic::error(format!("use of undefined label `{}`", self.names.spell(id))).at(span));
        }
        if self.body.linker.options.keep_names {
            let named = (self.names.direct..).zip(&self.names.others).filter(|(_, name)| matches!(name, Name::Text(_)));
            named.for_each(|(id, name)| self.body.name(id, &name.to_string()));
        }
        self.body.finish(&|id| self.names.spell(id))
    }

    #[inline]
    fn statement(&mut self, span: Span) -> Result<()> {
        let mut name = None;
        if self.cursor().peek() == b'%' {
            name = Some(self.local_name()?);
            self.cursor().expect(b'=')?;
        }
        let mark = self.body.begin(span);
        let result = self.instruction()?;
        if result.ty != Ty::VOID {
            let id = self.names.define(name);
            self.body
                .define(id, result)
                .map_err(|error| error.context(format!("cannot define `{}`", self.names.spell(id))))?;
        } else if let Some(name) = name {
            return Err(Diagnostic::error(format!("`%{name}` names an instruction that has no result")));
        }
        while self.cursor().eat(b',') {
            let (kind, node) = (self.reader.metadata_name()?, self.reader.node()?);
            let lowered = self.body.lowered_since(mark);
            match kind {
                Name::Text(b"dbg") if let Some(line) = self.reader.line(self.body.linker, node)? => {
                    self.body.set_line(lowered, line)
                }
                Name::Text(b"invariant.load") => self.body.set_invariant(lowered),
                Name::Text(b"llvm.loop") => {
                    let hint = loop_hint(node, self.reader, &mut self.body.linker.program)?;
                    self.body.set_loop_hint(lowered, hint);
                }
                // Metadata comes last in a file, so a missing node may be the only sign that its end is missing.
                _ => _ = self.reader.find(node)?,
            }
        }
        Ok(())
    }

    fn start_block(&mut self) -> Result<()> {
        if self.cursor().eat_word("uselistorder") {
            return self.reader.skip_use_list_order();
        }
        let id = self.names.define(self.reader.cursor.eat_label());
        let label = self
            .labels
            .entry(id)
            .or_insert_with(|| Label { block: self.body.add_block(), undefined_at: Some(Span::NOWHERE) });
        if label.undefined_at.take().is_none() {
            return Err(Diagnostic::error(format!("the label `{}` is defined twice", self.names.spell(id))));
        }
        self.body.start_block(label.block);
        self.is_between_blocks = false;
        Ok(())
    }

    #[inline(always)]
    fn local_name(&mut self) -> Result<Name<'a>> {
        match self.cursor().eat_numbered_local() {
            Some(number) => Ok(Name::Number(number)),
            None => self.cursor().name(b'%'),
        }
    }

    #[inline(always)]
    pub fn local_id(&mut self) -> Result<LocalId> {
        self.local_name().map(|name| self.names.id(name))
    }

    #[inline]
    pub fn block(&mut self) -> Result<Block> {
        let (span, id) = (self.cursor().span(), self.local_id()?);
        Ok(self
            .labels
            .entry(id)
            .or_insert_with(|| Label { block: self.body.add_block(), undefined_at: Some(span) })
            .block)
    }

    pub fn label(&mut self) -> Result<Block> {
        self.cursor().expect_word("label")?;
        self.block()
    }

    #[inline]
    pub fn ty(&mut self) -> Result<Ty> {
        self.reader.ty(&mut self.body.linker.program)
    }

    #[inline]
    pub fn value(&mut self, ty: Ty) -> Result<Operand> {
        let span = self.cursor().span();
        if self.cursor().peek() == b'%' {
            let id = self.local_id()?;
            let operand = self.body.local(id, ty, span)?;
            return if operand.ty == ty { Ok(operand) } else { Err(self.mistyped(id, operand.ty, ty).at(span)) };
        }
        match self.reader.small_integer(&self.body.linker.program, ty) {
            Some(bits) => self.body.number(ty, bits),
            None => {
                let constant = self.reader.constant(&mut self.body.linker.program, ty, 0)?;
                self.body.constant(constant).map_err(|error| error.at(span))
            }
        }
    }

    #[cold]
    fn mistyped(&self, id: LocalId, own: Ty, used: Ty) -> Box<Diagnostic> {
        let (name, own, used) = (self.names.spell(id), self.body.types().display(own), self.body.types().display(used));
        Diagnostic::error(format!("type mismatch: `{name}` is `{own}`, but is used as `{used}`"))
    }

    #[inline]
    pub fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.value(ty)
    }

    #[inline]
    pub fn next_operand(&mut self) -> Result<Operand> {
        self.cursor().expect(b',')?;
        self.operand()
    }
}
