//! Links modules before lowering them, so that only what is needed is ever lowered.
//!
//! Every exported name is first resolved to one definition. Kernels and exported symbols then start a worklist, and
//! lowering a body or an initializer adds whatever it mentions. Libraries are opened only for what is still missing.

mod declare;
mod initializer;
mod runtime;
mod target;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Diagnostic, FileId, FuncId, Function, GlobalId, LineId, Linkage, Module, Result, SourceLine, Span, Symbol,
};

pub use self::declare::{interchangeable, passing};
use crate::inline_asm::InlineAsms;
use crate::lower::{Body, Builtin};
use crate::program::{ConstantKind, EntityId, EntityKind, Header, MAX_NESTING, Program};
use crate::types::DataLayout;
use crate::{Inputs, LibdeviceBytes, Options, bitcode, is_bitcode, text};

/// An opened module, whose bodies are still to be read.
enum Reader<'a> {
    Text(text::Reader<'a>),
    Bitcode(bitcode::Reader<'a>),
}

impl<'a> Reader<'a> {
    fn open(bytes: &'a [u8], start: Span, program: &mut Program<'a>) -> Result<Self> {
        program.headers.push(Header::default());
        if is_bitcode(bytes) {
            bitcode::Reader::open(bytes, start, program).map(Self::Bitcode)
        } else {
            text::Reader::open(bytes, start, program).map(Self::Text)
        }
    }
}

pub struct Linker<'a> {
    pub program: Program<'a>,
    pub module: Module,
    pub options: &'a Options,
    pub inline_asms: InlineAsms,
    /// The meaning of each intrinsic that has been called.
    pub builtins: FxHashMap<EntityId, Builtin>,
    /// Modules from this one on are libraries.
    first_library: usize,
    /// The winning definition of each exported name.
    definitions: FxHashMap<Cow<'a, [u8]>, EntityId>,
    symbols: SecondaryMap<EntityId, Option<Symbol>>,
    functions: SecondaryMap<FuncId, Option<EntityId>>,
    variables: SecondaryMap<GlobalId, Option<EntityId>>,
    pending: VecDeque<(Symbol, EntityId)>,
    /// Symbols that are in use but have no definition so far, in the order of first use.
    missing: Vec<(Cow<'a, [u8]>, Symbol)>,
    externals: FxHashMap<Cow<'a, [u8]>, Symbol>,
    files: FxHashMap<String, FileId>,
    lines: FxHashMap<SourceLine, LineId>,
}

pub fn link<'a>(inputs: &Inputs<'a>, options: &'a Options, warnings: &mut Vec<Diagnostic>) -> Result<Module> {
    let mut program = Program::new();
    let open = |source: &'a warpsmith_ir::Source<'a>| Reader::open(&source.bytes, source.start, &mut program);
    let mut readers = inputs.modules.iter().map(open).collect::<Result<Vec<_>>>()?;
    if let Some(first) = inputs.modules.first().filter(|_| program.entities.is_empty()) {
        warnings.push(*Diagnostic::warning("the input has no functions and no variables").at(first.start));
    }
    let data_layout = target::choose_data_layout(&program, options)?;
    program.types.set_data_layout(data_layout);
    let mut module = Module::new(target::choose_target(&program, options, warnings), data_layout.widths);
    module.symbols.module_asm = program.headers.iter_mut().flat_map(|header| header.assembly.drain(..)).collect();
    let mut linker = Linker::new(program, module, options);
    linker.resolve_names(0)?;
    linker.add_roots()?;
    linker.lower_pending(&mut readers)?;

    let mut libraries = inputs.libraries.iter();
    while !linker.missing.is_empty()
        && let Some(library) = libraries.next()
    {
        linker.add_library(&library.bytes, library.start, &mut readers)?;
    }
    linker.add_libdevice(inputs.libdevice, &mut readers)?;
    linker.define_runtime();
    Ok(linker.module)
}

/// Defines the functions of libdevice that a module from another front end declares.
pub fn link_generated<'a>(module: Module, libdevice: LibdeviceBytes<'a>, options: &'a Options) -> Result<Module> {
    let declared = module.symbols.functions.iter().filter(|&(id, _)| module.bodies[id].is_none());
    let missing: Vec<_> =
        declared.map(|(id, decl)| (Cow::Owned(decl.name.clone().into()), Symbol::Function(id))).collect();
    if missing.is_empty() {
        return Ok(module);
    }
    let mut program = Program::new();
    program.types.set_data_layout(DataLayout { widths: module.symbols.widths, ..DataLayout::default() });
    let mut linker =
        Linker { externals: missing.iter().cloned().collect(), missing, ..Linker::new(program, module, options) };
    linker.add_libdevice(libdevice, &mut Vec::new())?;
    Ok(linker.module)
}

impl<'a> Linker<'a> {
    fn new(program: Program<'a>, module: Module, options: &'a Options) -> Self {
        Self {
            first_library: program.headers.len(),
            program,
            module,
            options,
            inline_asms: InlineAsms::default(),
            builtins: FxHashMap::default(),
            definitions: FxHashMap::default(),
            symbols: SecondaryMap::new(),
            functions: SecondaryMap::new(),
            variables: SecondaryMap::new(),
            pending: VecDeque::new(),
            missing: Vec::new(),
            externals: FxHashMap::default(),
            files: FxHashMap::default(),
            lines: FxHashMap::default(),
        }
    }

    /// Opens libdevice if one of its functions is missing.
    fn add_libdevice(&mut self, libdevice: LibdeviceBytes<'a>, readers: &mut Vec<Reader<'a>>) -> Result<()> {
        let Some(&(_, symbol)) = self.missing.iter().find(|(name, _)| name.starts_with(b"__nv_")) else {
            return Ok(());
        };
        let (name, span) = (self.module.symbols.name(symbol), self.span(symbol));
        let bytes = libdevice().map_err(|error| error.context(format!("`{name}` needs libdevice")).at(span))?;
        if bytes.is_empty() {
            return Ok(());
        }
        self.add_library(bytes, Span::NOWHERE, readers).map_err(|error| {
            if error.labels.iter().all(|label| label.0 == Span::NOWHERE) {
                error.context("in libdevice")
            } else {
                error
            }
        })
    }

    /// Chooses among the exported definitions, from the entity numbered `first` on.
    fn resolve_names(&mut self, first: usize) -> Result<()> {
        let strength = |linkage| match linkage {
            Linkage::External => 3,
            Linkage::Common => 2,
            Linkage::Weak { .. } => 1,
            Linkage::LinkOnce { .. } | Linkage::Internal => 0,
        };
        let Program { entities, types, .. } = &self.program;
        let size = |id: EntityId| match &entities[id].kind {
            EntityKind::Variable(variable) => types.shape(variable.ty).map_or(0, |shape| shape.size),
            _ => 0,
        };
        self.definitions.reserve(entities.len() - first);
        for (id, entity) in entities.iter().skip(first) {
            if !entity.is_definition() || entity.linkage == Linkage::Internal || entity.is_reserved() {
                continue;
            }
            let mut winner = match self.definitions.entry(entity.name.clone()) {
                Entry::Occupied(winner) => winner,
                Entry::Vacant(vacant) => {
                    vacant.insert(id);
                    continue;
                }
            };
            let rival = &entities[*winner.get()];
            match (rival.linkage, entity.linkage) {
                _ if entity.module >= self.first_library => {}
                (Linkage::External, Linkage::External) => {
                    return Err(Diagnostic::error(format!("`{}` is defined twice", entity.name()))
                        .label(entity.span, "defined here")
                        .label(rival.span, "and here")
                        .help("keep one definition, or give both `linkonce_odr` or `internal` linkage"));
                }
                (Linkage::Common, Linkage::Common) if size(id) > size(*winner.get()) => _ = winner.insert(id),
                (old, new) if strength(new) > strength(old) => _ = winner.insert(id),
                _ => {}
            }
        }
        Ok(())
    }

    /// Asks for every kernel and exported definition, in the order of the input.
    fn add_roots(&mut self) -> Result<()> {
        // A kernel that only an alias exports is launched by the alias's name.
        let aliases = self.program.entities.iter().filter(|(_, entity)| matches!(entity.kind, EntityKind::Alias(_)));
        let aliased: rustc_hash::FxHashSet<_> = aliases.filter_map(|(id, _)| self.aliased_function(id)).collect();
        for id in self.program.entities.keys() {
            let entity = &self.program.entities[id];
            let is_exported = !entity.linkage.is_discardable();
            match &entity.kind {
                _ if !entity.is_definition() => {}
                _ if entity.is_reserved() => self.add_reserved(id)?,
                EntityKind::Alias(_) if is_exported && self.aliased_function(id).is_none() => {
                    return Err(Diagnostic::error(format!(
                        "PTX cannot export `{}`, an alias of a variable",
                        entity.name()
                    ))
                    .at(entity.span)
                    .help("give the alias `internal` linkage, or export the variable itself"));
                }
                EntityKind::Function(function) if function.attributes.is_kernel && !aliased.contains(&id) => {
                    self.symbol(id)?;
                }
                _ if is_exported => _ = self.symbol(id)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_reserved(&mut self, id: EntityId) -> Result<()> {
        let entity = &self.program.entities[id];
        let EntityKind::Variable(variable) = &entity.kind else { return Ok(()) };
        let Some(ConstantKind::Aggregate(members)) =
            variable.initializer.map(|list| &self.program.constants[list].kind)
        else {
            return Ok(());
        };
        match &entity.name[..] {
            b"llvm.used" | b"llvm.compiler.used" => {
                let members: Vec<EntityId> =
                    members.iter().filter_map(|&member| self.program.entity_at(member)).collect();
                for member in members {
                    if self.program.entities[member].is_definition() && self.variable_alias(member).is_none() {
                        match self.symbol(member)? {
                            Symbol::Function(function) => self.module.symbols.functions[function].used = true,
                            Symbol::Global(global) => self.module.symbols.globals[global].used = true,
                        }
                    }
                }
                Ok(())
            }
            b"llvm.global_ctors" | b"llvm.global_dtors" if !members.is_empty() => {
                Err(Diagnostic::error(format!("no CUDA host runs the functions in `{}`", entity.name()))
                    .at(entity.span)
                    .help("use constant initializers, or call these functions from a kernel that you launch yourself"))
            }
            _ => Ok(()),
        }
    }

    /// The entity that stands behind `id` once all modules are taken together.
    fn definition(&self, id: EntityId) -> Option<EntityId> {
        let entity = &self.program.entities[id];
        match entity.linkage {
            Linkage::Internal => Some(id).filter(|_| entity.is_definition()),
            _ => self.definitions.get(&entity.name).copied(),
        }
    }

    /// The defined function at the end of a chain of aliases. A function is the end of its own chain.
    fn aliased_function(&self, mut id: EntityId) -> Option<EntityId> {
        for _ in 0..MAX_NESTING {
            id = match &self.program.entities[id].kind {
                EntityKind::Alias(target) => self.program.entity_at(*target)?,
                EntityKind::Function(function) => return function.body.map(|_| id),
                _ => return None,
            };
        }
        None
    }

    /// The address that `id` is another name for, if it is an alias of anything but a function.
    pub fn variable_alias(&self, id: EntityId) -> Option<crate::program::ConstId> {
        if self.symbols[id].is_some() {
            return None;
        }
        let id = self.definition(id)?;
        let EntityKind::Alias(target) = self.program.entities[id].kind else { return None };
        self.aliased_function(id).is_none().then_some(target)
    }

    /// The symbol for an entity, declared and queued for lowering if this is its first use.
    #[inline]
    pub fn symbol(&mut self, id: EntityId) -> Result<Symbol> {
        if let Some(symbol) = self.symbols[id] {
            return Ok(symbol);
        }
        let name = &self.program.entities[id].name;
        let symbol = match self.definition(id) {
            Some(definition) if definition != id => self.symbol(definition)?,
            Some(_) => {
                let symbol = self.declare(id)?;
                self.pending.push_back((symbol, id));
                symbol
            }
            None if let Some(&symbol) = self.externals.get(name) => symbol,
            None => {
                let (name, symbol) = (name.clone(), self.declare(id)?);
                self.externals.insert(name.clone(), symbol);
                self.missing.push((name, symbol));
                symbol
            }
        };
        self.symbols[id] = Some(symbol);
        Ok(symbol)
    }

    fn add_library(&mut self, bytes: &'a [u8], start: Span, readers: &mut Vec<Reader<'a>>) -> Result<()> {
        let first = self.program.entities.len();
        readers.push(Reader::open(bytes, start, &mut self.program)?);
        self.resolve_names(first)?;
        for (name, symbol) in std::mem::take(&mut self.missing) {
            match self.definitions.get(&name) {
                Some(&definition) => {
                    self.adopt(symbol, definition)?;
                    self.symbols[definition] = Some(symbol);
                    self.pending.push_back((symbol, definition));
                }
                None => self.missing.push((name, symbol)),
            }
        }
        self.lower_pending(readers)
    }

    fn lower_pending(&mut self, readers: &mut [Reader<'a>]) -> Result<()> {
        while let Some((symbol, id)) = self.pending.pop_front() {
            match symbol {
                Symbol::Global(global) => self.initialize(global, id)?,
                Symbol::Function(function) => {
                    // An exported alias becomes a copy, since PTX's `.alias` can name neither kernels nor weak functions.
                    let id = self.aliased_function(id).expect("only defined functions are queued");
                    self.module.bodies[function] = Some(self.lower_function(function, id, readers)?);
                }
            }
        }
        Ok(())
    }

    fn lower_function(&mut self, function: FuncId, id: EntityId, readers: &mut [Reader<'a>]) -> Result<Function> {
        let entity = &self.program.entities[id];
        let (span, index) = (entity.span, entity.as_function().and_then(|header| header.body).expect("it is defined"));
        let first_constant = self.program.constants.len();
        let body =
            match &mut readers[entity.module] {
                Reader::Text(reader) => Body::new(self, function, id, reader.size_hint(index))
                    .and_then(|body| reader.read_body(index, body)),
                Reader::Bitcode(reader) => Body::new(self, function, id, reader.size_hint(index))
                    .and_then(|body| reader.read_body(index, body)),
            };
        // A body's constants die with it.
        let mut constants = Vec::from(std::mem::take(&mut self.program.constants));
        constants.truncate(first_constant);
        self.program.constants = constants.into();
        body.map_err(|error| error.at(span))
    }

    fn span(&self, symbol: Symbol) -> Span {
        match symbol {
            Symbol::Function(function) => self.module.symbols.functions[function].span,
            Symbol::Global(global) => self.module.symbols.globals[global].span,
        }
    }

    pub fn is_from_library(&self, id: EntityId) -> bool {
        self.program.entities[id].module >= self.first_library
    }

    /// What `__nvvm_reflect` answers. It is 0 for a question that it does not know.
    pub fn reflect(&self, question: &[u8], asker: EntityId) -> u32 {
        let flag = |pick: fn(&Header) -> Option<bool>| self.program.headers[..self.first_library].iter().find_map(pick);
        match question {
            b"__CUDA_ARCH" => u32::from(self.module.symbols.target.sm()) * 10,
            b"__CUDA_FTZ" => self.options.ftz.or(flag(|header| header.reflect_ftz)).unwrap_or(false).into(),
            b"__CUDA_PREC_SQRT" => {
                // A module that answers through LLVM's flags counts on LLVM's 0 for one that it leaves out.
                let by_default = self.is_from_library(asker) || flag(|header| header.reflect_ftz).is_none();
                self.options.precise_sqrt.or(flag(|header| header.reflect_precise_sqrt)).unwrap_or(by_default).into()
            }
            b"__CUDA_PREC_DIV" => {
                self.options.division.is_none_or(|division| division == crate::Division::Precise).into()
            }
            _ => 0,
        }
    }

    /// The text in a variable, up to its first zero byte.
    pub fn string_in(&self, global: GlobalId) -> Option<&[u8]> {
        let EntityKind::Variable(variable) = &self.program.entities[self.variables[global]?].kind else { return None };
        let ConstantKind::Data(bytes) = &self.program.constants[variable.initializer?].kind else { return None };
        bytes.split(|&byte| byte == 0).next()
    }

    pub fn file(&mut self, path: String) -> FileId {
        *self.files.entry(path).or_insert_with_key(|path| self.module.symbols.files.push(path.clone()))
    }

    pub fn line(&mut self, file: FileId, line: u64, column: u64) -> LineId {
        let place = SourceLine { file, line: line as u32, column: column as u32 };
        *self.lines.entry(place).or_insert_with(|| self.module.symbols.lines.push(place))
    }
}
