//! Reads LLVM bitcode, from the LLVM 3.8 of libdevice to LLVM 23.
//!
//! Opening a module reads its tables and only notes where the function blocks are, so a body costs nothing until
//! something calls it.

mod attributes;
mod body;
mod codes;
mod constants;
mod instructions;
mod metadata;
mod postponed;
mod stream;
mod types;

use std::borrow::Cow;

use warpsmith_ir::{Diagnostic, Result, Space, Span};

use self::attributes::AttributeTable;
use self::codes::{block, module};
use self::constants::Value;
use self::metadata::Metadata;
use self::stream::{Block, Entry, Fields, Stream, damaged};
use self::types::TypeTable;
use crate::attributes::KERNEL_CONVENTION;
use crate::program::{ConstId, ConstantKind, EntityId, EntityKind, FunctionHeader, Program, Variable};
use crate::types::Ty;

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = &0x0b17_c0de_u32.to_le_bytes();
const NEWEST_LLVM: u64 = 23;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

pub struct Reader<'a> {
    stream: Stream<'a>,
    /// Bitcode has no lines, so everything in it has this place.
    span: Span,
    types: TypeTable,
    attributes: AttributeTable,
    metadata: Metadata<'a>,
    /// The module's values and then, while one is read, a function's arguments and constants.
    values: Vec<Value>,
    scope_names: Vec<Vec<u8>>,
    /// Each function block, with its function's name for errors.
    bodies: Vec<(Block, EntityId)>,
}

/// What only the reading of the module block needs.
#[derive(Default)]
struct Opening<'a> {
    /// Since LLVM 5, names are ranges of this.
    strings: Option<&'a [u8]>,
    /// The functions whose blocks will follow, in order.
    defined: Vec<EntityId>,
    /// Initializers and aliasees, which are values that come later.
    operands: Vec<(EntityId, u64)>,
}

impl<'a> Reader<'a> {
    pub fn open(bytes: &'a [u8], span: Span, program: &mut Program<'a>) -> Result<Self> {
        let mut reader = Self {
            stream: Stream::new(unwrap(bytes).map_err(|error| error.at(span))?),
            span,
            types: TypeTable::default(),
            attributes: AttributeTable::default(),
            metadata: Metadata::default(),
            values: Vec::new(),
            scope_names: vec![b"singlethread".into(), Vec::new()],
            bodies: Vec::new(),
        };
        reader.read_file(program).map_err(|error| error.at(span))?;
        Ok(reader)
    }

    /// About how many instructions a body has.
    pub fn size_hint(&self, body: usize) -> usize {
        self.bodies[body].0.bits / 64 + 16
    }

    fn read_file(&mut self, program: &mut Program<'a>) -> Result<()> {
        let (mut modules, mut strings) = (Vec::new(), None);
        for top in self.stream.top_level()? {
            let mut scope = self.stream.enter(top);
            match top.id {
                block::MODULE => modules.push(top),
                block::STRING_TABLE => strings = self.stream.next_record(&mut scope)?.map(|_| scope.blob),
                block::IDENTIFICATION => {
                    while let Some(code) = self.stream.next_record(&mut scope)? {
                        check_producer(code, scope.fields())?;
                    }
                }
                _ => {}
            }
        }
        match modules[..] {
            [module] => self.read_module(module, strings, program),
            [] => Err(damaged("it holds no module, so it may be cut off")),
            _ => Err(Diagnostic::error("this file holds several modules").help("pass each as a file of its own")),
        }
    }

    fn read_module(&mut self, module: Block, strings: Option<&'a [u8]>, program: &mut Program<'a>) -> Result<()> {
        let (mut scope, mut opening) = (self.stream.enter(module), Opening::default());
        while let Some(entry) = self.stream.next(&mut scope)? {
            match entry {
                Entry::Record(module::VERSION) => match scope.fields().next()? {
                    0 => return Err(Diagnostic::error("this bitcode is from before LLVM 3.3")),
                    1 => {}
                    2 => {
                        opening.strings =
                            Some(strings.ok_or_else(|| damaged("it has no string table, so it may be cut off"))?)
                    }
                    version => return Err(too_new(&format!("of format version {version}"))),
                },
                Entry::Record(code) => self.module_record(code, scope.fields(), &mut opening, program)?,
                Entry::Block(inner) => match inner.id {
                    block::FUNCTION => {
                        let owner = opening
                            .defined
                            .get(self.bodies.len())
                            .ok_or_else(|| damaged("a body without a function"))?;
                        self.bodies.push((inner, *owner));
                    }
                    block::TYPES => self.types.read(&mut self.stream, inner, &mut program.types)?,
                    block::ATTRIBUTE_GROUPS | block::ATTRIBUTE_LISTS => {
                        self.attributes.read(&mut self.stream, inner)?
                    }
                    block::CONSTANTS => self.read_constants(inner, program)?,
                    block::METADATA | block::METADATA_KINDS => self.metadata.read(&mut self.stream, inner)?,
                    block::SYMBOL_TABLE if opening.strings.is_none() => self.read_names(inner, program)?,
                    block::SYNC_SCOPES => self.read_scope_names(inner)?,
                    _ => {}
                },
            }
        }
        if self.bodies.len() != opening.defined.len() {
            return Err(damaged("a function's body is missing"));
        }
        for (entity, value) in opening.operands {
            let constant = self.constant(value)?;
            match &mut program.entities[entity].kind {
                EntityKind::Variable(variable) => variable.initializer = Some(constant),
                kind => *kind = EntityKind::Alias(constant),
            }
        }
        let named = std::mem::take(&mut self.metadata.named);
        named.into_iter().try_for_each(|(name, node)| crate::metadata::apply(&name, node, self, program))
    }

    fn module_record(
        &mut self,
        code: u64,
        mut fields: Fields<'_>,
        opening: &mut Opening<'a>,
        program: &mut Program<'a>,
    ) -> Result<()> {
        let text = || (String::from_utf8_lossy(&fields.bytes()).into_owned(), self.span);
        match code {
            module::TRIPLE => program.header().triple = Some(text()),
            module::DATA_LAYOUT => program.header().data_layout = Some(text()),
            module::ASSEMBLY => program.header().assembly.push(text()),
            module::IFUNC => return Err(Diagnostic::error("PTX cannot express an `ifunc`")),
            module::VARIABLE | module::FUNCTION | module::ALIAS | module::OLD_ALIAS => {
                let name = match opening.strings {
                    Some(strings) => {
                        let [start, length] = fields.take()?.map(|field| field as usize);
                        strings
                            .get(start..)
                            .and_then(|rest| rest.get(..length))
                            .ok_or_else(|| damaged("a name is out of range"))?
                    }
                    None => &[],
                };
                let entity =
                    program.add_entity(Cow::Borrowed(if name.is_empty() { b"__unnamed" } else { name }), self.span);
                let pointer = match code {
                    module::VARIABLE => self.variable(entity, fields, opening, program)?,
                    module::FUNCTION => self.function(entity, fields, opening, program)?,
                    _ => {
                        let ty = self.types.get(fields.next()?)?;
                        let pointer =
                            if code == module::ALIAS { Ty::pointer(crate::types::space(fields.next()?)?) } else { ty };
                        opening.operands.push((entity, fields.next()?));
                        program.entities[entity].linkage = codes::linkage(fields.next()?);
                        pointer
                    }
                };
                self.values.push(Value::Constant(program.constant(pointer, ConstantKind::Address(entity))));
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the type of the variable's address.
    fn variable(
        &self,
        entity: EntityId,
        mut fields: Fields<'_>,
        opening: &mut Opening<'a>,
        program: &mut Program<'a>,
    ) -> Result<Ty> {
        let [ty, flags, initializer, linkage, align, _section] = fields.take()?;
        if flags & 2 == 0 {
            return Err(Diagnostic::error("this bitcode is from before LLVM 3.7"));
        }
        let [_visibility, thread_local, _unnamed, externally_initialized] = [(); 4].map(|()| fields.optional() != 0);
        let space: Space = crate::types::space(flags >> 2)?;
        let variable = Variable::new(self.types.get(ty)?, space, flags & 1 == 1);
        opening.operands.extend(initializer.checked_sub(1).map(|value| (entity, value)));
        let entity = &mut program.entities[entity];
        entity.kind = EntityKind::Variable(Variable {
            align: codes::align(align)?,
            thread_local,
            externally_initialized,
            ..variable
        });
        entity.linkage = codes::linkage(linkage);
        Ok(Ty::pointer(space))
    }

    fn function(
        &self,
        entity: EntityId,
        mut fields: Fields<'_>,
        opening: &mut Opening<'a>,
        program: &mut Program<'a>,
    ) -> Result<Ty> {
        let [ty, convention, is_declaration, linkage, list] = fields.take()?;
        let (ty, param_ids) = self.types.function(ty)?;
        let listed = self.attributes.list(list, param_ids, &self.types)?;
        let body = (is_declaration == 0).then_some(opening.defined.len());
        opening.defined.extend(body.map(|_| entity));
        let mut header =
            FunctionHeader { ty, attributes: listed.function, result: listed.result, params: listed.params, body };
        header.attributes.is_kernel |= convention == KERNEL_CONVENTION;
        let entity = &mut program.entities[entity];
        (entity.linkage, entity.kind) = (codes::linkage(linkage), EntityKind::Function(Box::new(header)));
        Ok(Ty::PTR)
    }

    /// The names of bitcode without a string table. A function's entry has its body's place before the name.
    fn read_names(&mut self, block: Block, program: &mut Program<'a>) -> Result<()> {
        let mut scope = self.stream.enter(block);
        while let Some(code) = self.stream.next_record(&mut scope)? {
            let mut fields = scope.fields();
            let constant = self.constant(fields.next()?)?;
            fields.split(u64::from(code == 3))?;
            if let ConstantKind::Address(entity) = program.constants[constant].kind {
                program.entities[entity].name = Cow::Owned(fields.bytes());
            }
        }
        Ok(())
    }

    fn read_scope_names(&mut self, block: Block) -> Result<()> {
        let mut scope = self.stream.enter(block);
        self.scope_names.clear();
        while self.stream.next_record(&mut scope)?.is_some() {
            self.scope_names.push(scope.fields().bytes());
        }
        Ok(())
    }

    fn constant(&self, value: u64) -> Result<ConstId> {
        match self.values.get(value as usize) {
            Some(Value::Constant(constant)) => Ok(*constant),
            _ => Err(damaged("a constant is out of range")),
        }
    }
}

/// Takes off the wrapper, which holds a version and then the offset and the size of the bitcode.
fn unwrap(bytes: &[u8]) -> Result<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Ok(bytes);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?) as usize);
    let inside = || bytes.get(word(2)?..)?.get(..word(3)?).filter(|inside| inside.starts_with(MAGIC));
    inside().ok_or_else(|| damaged("its wrapper points at no bitcode, so it may be cut off"))
}

/// The identification block has the producer's name, and then the epoch of the format.
fn check_producer(code: u64, mut fields: Fields<'_>) -> Result<()> {
    if code == 2 {
        return if fields.next()? == 0 { Ok(()) } else { Err(too_new("of a later epoch")) };
    }
    let producer = String::from_utf8_lossy(&fields.bytes()).into_owned();
    match producer.strip_prefix("LLVM").and_then(|version| version.split('.').next()?.parse::<u64>().ok()) {
        Some(major) if major > NEWEST_LLVM => Err(too_new(&format!("from LLVM {major}"))),
        _ => Ok(()),
    }
}

fn too_new(what: &str) -> Box<Diagnostic> {
    Diagnostic::error(format!("this bitcode is {what}, newer than the LLVM {NEWEST_LLVM} that warpsmith reads"))
        .help("pass the module as text, from that version's `llvm-dis`")
}
