//! A function block: its numbering of values and blocks, its source locations and its attachments.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, FileId, Function, LineId, Result};

use super::Reader;
use super::codes::{block, ends_block, inst, symbol};
use super::constants::Value;
use super::postponed::{Postponed, Progress};
use super::stream::{self, Entry, Fields, damaged, signed};
use crate::lower::{Body, Incoming, LocalId, Lowered, Operand};
use crate::metadata::loop_hint;
use crate::types::Ty;

pub struct BodyReader<'r, 'l, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub body: Body<'l, 'a>,
    /// The number of the function's first own value.
    first_value: u64,
    pub progress: Progress,
    pub postponed: Postponed,
    /// A function has fewer values and blocks than this, since each takes several bits.
    limit: u64,
    blocks: Vec<Block>,
    lowered: Vec<Lowered>,
    files: FxHashMap<u64, Option<FileId>>,
}

impl<'a> Reader<'a> {
    pub fn read_body(&mut self, index: usize, mut body: Body<'_, 'a>) -> Result<Function> {
        let ((block, entity), first_value, node_count) =
            (self.bodies[index], self.values.len(), self.metadata.node_count());
        let name = body.linker.program.entities[entity].name().into_owned();
        for index in 0..body.params().len() {
            body.define(index, body.params()[index])?;
            self.values.push(Value::Argument);
        }
        let reader = BodyReader {
            first_value: first_value as u64,
            progress: Progress { next_value: self.values.len() as u64, instructions: 0, blocks: 0, line: None },
            postponed: Postponed::default(),
            limit: (body.params().len() + block.bits / 2) as u64,
            blocks: Vec::new(),
            lowered: Vec::with_capacity(self.size_hint(index)),
            files: FxHashMap::default(),
            reader: self,
            body,
        };
        let function = reader.read(block);
        self.values.truncate(first_value);
        self.metadata.forget_from(node_count);
        // There is no line to show, so the function stands in for it.
        function.map_err(|error| error.context(format!("in `{name}`")))
    }
}

impl BodyReader<'_, '_, '_> {
    fn read(mut self, function: stream::Block) -> Result<Function> {
        let mut scope = self.reader.stream.enter(function);
        while let Some(entry) = self.reader.stream.next(&mut scope)? {
            match entry {
                Entry::Record(code) => self.read_or_postpone(code, scope.fields())?,
                Entry::Block(inner) => match inner.id {
                    block::CONSTANTS if self.lowered.is_empty() => {
                        self.reader.read_constants(inner, &mut self.body.linker.program)?;
                        self.progress.next_value = self.reader.values.len() as u64;
                    }
                    block::METADATA => self.reader.metadata.read(&mut self.reader.stream, inner)?,
                    block::ATTACHMENTS => self.read_postponed().and_then(|()| self.read_attachments(inner))?,
                    block::SYMBOL_TABLE if self.body.linker.options.keep_names => self.read_names(inner)?,
                    _ => {}
                },
            }
        }
        self.read_postponed()?;
        if self.progress.blocks == 0 || self.progress.blocks != self.blocks.len() {
            return Err(damaged("a block has no terminator"));
        }
        self.body.finish(&|id| format!("value {id}"))
    }

    #[inline]
    pub(super) fn record(&mut self, code: u64, mut fields: Fields<'_>) -> Result<()> {
        match code {
            inst::DECLARE_BLOCKS => match fields.next()? {
                count if self.blocks.is_empty() && (1..self.limit).contains(&count) => {
                    self.blocks =
                        std::iter::once(self.body.entry()).chain((1..count).map(|_| self.body.add_block())).collect();
                }
                _ => return Err(damaged("an invalid count of blocks")),
            },
            // A location follows its instruction.
            inst::LOCATION | inst::SAME_LOCATION => {
                if code == inst::LOCATION {
                    self.progress.line = fields.take().map(|[line, column, scope]| self.line(line, column, scope))?;
                }
                if let (Some(line), Some(lowered)) =
                    (self.progress.line, self.lowered[..self.progress.instructions].last())
                {
                    self.body.set_line(lowered.clone(), line);
                }
            }
            // Debug records and their like are no instructions.
            inst::OPERAND_BUNDLE | inst::FIRST_NOTE..=inst::LAST_NOTE => {}
            _ => {
                let mark = self.body.begin(self.reader.span);
                self.block(self.progress.blocks as u64)?;
                let result = self.instruction(code, fields)?;
                if result.ty != Ty::VOID {
                    self.body.define(self.local_id(self.progress.next_value)?, result)?;
                    self.progress.next_value += 1;
                }
                self.end_instruction(code, self.body.lowered_since(mark));
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn end_instruction(&mut self, code: u64, lowered: Lowered) {
        match self.lowered.get_mut(self.progress.instructions) {
            Some(postponed) => *postponed = lowered,
            None => self.lowered.push(lowered),
        }
        self.progress.instructions += 1;
        if ends_block(code) {
            self.progress.blocks += 1;
            self.blocks.get(self.progress.blocks).inspect(|&&next| self.body.start_block(next));
        }
    }

    fn line(&mut self, line: u64, column: u64, scope: u64) -> Option<LineId> {
        let linker = &mut *self.body.linker;
        let file = *self
            .files
            .entry(scope)
            .or_insert_with(|| self.reader.metadata.path_of(scope).map(|path| linker.file(path)));
        Some(linker.line(file?, line, column))
    }

    fn read_names(&mut self, block: stream::Block) -> Result<()> {
        let (mut scope, mut named) = (self.reader.stream.enter(block), Vec::new());
        while let Some(code) = self.reader.stream.next_record(&mut scope)? {
            if let (symbol::VALUE, [value, name @ ..]) = (code, scope.fields().0) {
                named.push((self.local_id(*value)?, Fields(name).bytes()));
            }
        }
        named.sort_unstable();
        named.iter().for_each(|(id, name)| self.body.name(*id, &String::from_utf8_lossy(name)));
        Ok(())
    }

    /// An instruction's record is its number and then pairs of a kind and a node. The function's has no number.
    fn read_attachments(&mut self, block: stream::Block) -> Result<()> {
        let mut scope = self.reader.stream.enter(block);
        while self.reader.stream.next_record(&mut scope)?.is_some() {
            let [instruction, pairs @ ..] = scope.fields().0 else { continue };
            let Some(lowered) = self.lowered.get(*instruction as usize).filter(|_| pairs.len().is_multiple_of(2))
            else {
                continue;
            };
            for pair in pairs.chunks_exact(2) {
                if Some(pair[0]) == self.reader.metadata.invariant_kind {
                    self.body.set_invariant(lowered.clone());
                } else if Some(pair[0]) == self.reader.metadata.loop_kind {
                    let hint = loop_hint(pair[1], self.reader, &mut self.body.linker.program)?;
                    self.body.set_loop_hint(lowered.clone(), hint);
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn block(&self, number: u64) -> Result<Block> {
        self.blocks.get(number as usize).copied().ok_or_else(|| damaged("a block is out of range"))
    }

    #[inline]
    fn local_id(&self, value: u64) -> Result<LocalId> {
        let id = value.wrapping_sub(self.first_value);
        if id < self.limit { Ok(id as usize) } else { Err(damaged("a value is out of range")) }
    }

    /// Operands count backwards from the instruction, in 32 bits.
    #[inline]
    pub fn absolute(&self, distance: u64) -> u64 {
        (self.progress.next_value as u32).wrapping_sub(distance as u32).into()
    }

    /// The value of this number. `ty` is needed only if it is defined later.
    #[inline]
    pub fn numbered(&mut self, value: u64, ty: Option<Ty>) -> Result<Operand> {
        if let Some(Value::Constant(constant)) = self.reader.values.get(value as usize) {
            return self.body.constant(*constant);
        }
        let id = self.local_id(value)?;
        let ty = self.body.local_type(id).or(ty).ok_or_else(|| {
            self.postponed.lacks_type = true;
            damaged("a value has no type")
        })?;
        self.body.local(id, ty, self.reader.span)
    }

    /// An operand whose type follows from the instruction.
    #[inline]
    pub fn value(&mut self, fields: &mut Fields<'_>, ty: Ty) -> Result<Operand> {
        let operand = self.numbered(self.absolute(fields.next()?), Some(ty))?;
        self.body.types().expect(operand.ty, ty).map(|()| operand)
    }

    /// An operand that brings its type if it is defined later.
    #[inline]
    pub fn operand(&mut self, fields: &mut Fields<'_>) -> Result<Operand> {
        let value = self.absolute(fields.next()?);
        let ty = (value >= self.progress.next_value).then(|| self.ty(fields)).transpose()?;
        self.numbered(value, ty)
    }

    /// A phi's operand, whose distance is signed.
    pub fn incoming(&mut self, distance: u64) -> Result<Incoming> {
        let value = self.absolute(signed(distance));
        match self.reader.values.get(value as usize) {
            Some(Value::Constant(constant)) => self.body.constant(*constant).map(Incoming::Constant),
            _ => self.local_id(value).map(Incoming::Local),
        }
    }

    #[inline]
    pub fn ty(&self, fields: &mut Fields<'_>) -> Result<Ty> {
        self.reader.types.get(fields.next()?)
    }
}
