//! The builders of a module and of one kernel.
//!
//! Every method of a [`KernelBuilder`] takes `&self`, so that calls nest, and none fails: the first mistake, such as
//! shifting a float, is kept with the place that [`KernelBuilder::locate`] gave, and [`KernelBuilder::finish`]
//! returns it.

mod arithmetic;
mod atomic;
mod collective;
mod complex;
mod control;
mod math;
mod memory;
mod scalar;
mod threads;

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_host::DType;
use warpsmith_ir::{
    Asm, AsmId, AsmSource, Block, Builder, Diagnostic, Effects, Extension, FileId, Flags, FuncId, Function,
    FunctionDecl, GlobalId, Inlining, Input, Kernel, LineId, Linkage, Module, Op, Origin, ParamInfo, Passing, Piece,
    PointerWidths, Requirement, Result, Results, Signature, SourceLine, Span, Target, Type, Value, Values,
};

pub use self::arithmetic::{BinaryOp, Comparison};
pub use self::collective::{Combiner, Groups};
pub use self::control::{If, Loop, PointerVariable, Variable};
pub use self::math::MathFunction;
pub use self::memory::{Pointer, VECTOR_BYTES};
pub use self::scalar::{Operand, Scalar, Scalars, common_type};
use self::scalar::{part_count, part_type, stored_type};
pub use self::threads::{Shuffle, WARP_SIZE};

/// The options that decide what generated code means. The defaults are nvcc's.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    pub short_pointers: bool,
    /// Fold while building. False at `-O0`.
    pub fold: bool,
    pub ftz: bool,
    pub precise_division: bool,
    pub precise_sqrt: bool,
    /// Whether a multiplication and an addition may fuse.
    pub fuse: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::SM_75,
            short_pointers: false,
            fold: true,
            ftz: false,
            precise_division: true,
            precise_sqrt: true,
            fuse: true,
        }
    }
}

/// A module that kernels are added to, one at a time.
pub struct ModuleBuilder {
    module: Module,
    options: Options,
    kernel_names: FxHashSet<String>,
    /// For each name that was asked for twice, the last number that was put behind it.
    name_suffixes: FxHashMap<String, u32>,
    library: FxHashMap<String, FuncId>,
    asms: FxHashMap<(String, Vec<Input>), AsmId>,
    files: FxHashMap<String, FileId>,
    lines: FxHashMap<SourceLine, LineId>,
    dynamic_shared: Option<GlobalId>,
}

impl ModuleBuilder {
    pub fn new(options: Options) -> Self {
        let widths = if options.short_pointers { PointerWidths::SHORT } else { PointerWidths::LONG };
        Self {
            module: Module::new(options.target, widths),
            options,
            kernel_names: FxHashSet::default(),
            name_suffixes: FxHashMap::default(),
            library: FxHashMap::default(),
            asms: FxHashMap::default(),
            files: FxHashMap::default(),
            lines: FxHashMap::default(),
            dynamic_shared: None,
        }
    }

    pub fn options(&self) -> Options {
        self.options
    }

    /// Starts a kernel. `name` may be any text: it is made an identifier, and numbered if it is taken.
    pub fn kernel(&mut self, name: &str) -> KernelBuilder<'_> {
        let stem = identifier(name);
        let mut name = stem.clone();
        while !self.kernel_names.insert(name.clone()) {
            let suffix = self.name_suffixes.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        self.kernel_named(name)
    }

    /// Starts a kernel of exactly this name, which the caller knows to be free.
    pub fn kernel_named(&mut self, name: String) -> KernelBuilder<'_> {
        let func = Function::new(self.module.symbols.widths, self.options.fold, 256);
        KernelBuilder {
            name,
            options: self.options,
            block: Cell::new(func.entry()),
            func: RefCell::new(func),
            module: RefCell::new(self),
            origin: Cell::default(),
            params: RefCell::default(),
            bounds: Cell::default(),
            error: RefCell::default(),
        }
    }

    /// The module, in which libdevice's functions are only declared. `warpsmith_llvm::link_libdevice` defines them.
    pub fn finish(self) -> Module {
        self.module
    }

    fn declare(&mut self, name: String, span: Span, signature: Signature, kernel: Option<Kernel>) -> FuncId {
        let symbols = &mut self.module.symbols;
        let decl = FunctionDecl {
            name,
            span,
            linkage: Linkage::External,
            used: false,
            params: vec![ParamInfo::default(); signature.params.len()],
            signature: symbols.intern_signature(signature),
            kernel,
            inlining: Inlining::Unspecified,
            no_return: false,
            effects: Effects::BARRIER,
        };
        symbols.functions.push(decl)
    }
}

/// A name that PTX and C++ both allow, and that cannot be one of libdevice's.
fn identifier(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("k{name}") }
}

/// What a kernel promises about the memory behind a pointer parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliasing {
    /// Nothing writes it while the kernel runs.
    ReadOnly,
    /// What is written is reached through no other parameter.
    Exclusive,
    /// Another parameter may point into it.
    Unknown,
}

/// A kernel that is complete.
#[derive(Clone, Debug)]
pub struct Finished {
    pub id: FuncId,
    /// The name to launch it by.
    pub name: String,
}

/// One PTX statement that the IR has no operation for.
#[derive(Clone, Copy)]
pub struct Assembly<'a> {
    /// `$0`, `$1`... are the results and then the arguments. It ends with its semicolon.
    pub text: &'a str,
    pub effects: Effects,
    pub requires: Requirement,
}

/// Builds one kernel. Parameters may be added at any time, and the launch passes them in that order.
pub struct KernelBuilder<'m> {
    name: String,
    options: Options,
    module: RefCell<&'m mut ModuleBuilder>,
    func: RefCell<Function>,
    block: Cell<Block>,
    origin: Cell<Origin>,
    params: RefCell<Vec<(Passing, ParamInfo)>>,
    bounds: Cell<Kernel>,
    error: RefCell<Option<Box<Diagnostic>>>,
}

impl KernelBuilder<'_> {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn target(&self) -> Target {
        self.options.target
    }

    /// Overrides [`Options::fuse`] for this kernel.
    pub fn fusing(mut self, fuse: bool) -> Self {
        self.options.fuse = fuse;
        self
    }

    /// A generic pointer to elements of `dtype`.
    pub fn pointer_param(&self, name: &str, dtype: DType, aliasing: Aliasing) -> Pointer {
        let (no_alias, read_only) = (aliasing != Aliasing::Unknown, aliasing == Aliasing::ReadOnly);
        let info = ParamInfo { no_alias, read_only, ..ParamInfo::default() };
        Pointer { address: self.add_param(name, Type::PTR, info), dtype }
    }

    /// Its value may be used anywhere in the kernel. A complex number is two parameters, the real part first.
    pub fn scalar_param(&self, name: &str, dtype: DType) -> Scalar {
        let add = |_| self.add_param(name, stored_type(dtype), ParamInfo::default());
        let parts: Values = (0..part_count(dtype)).map(add).collect();
        let func = &mut *self.func.borrow_mut();
        let entry = func.entry();
        let mut builder = Builder::at_end(func, entry, self.origin.get());
        builder.go_to(entry);
        Scalar::from_stored(&mut builder, dtype, &parts)
    }

    fn add_param(&self, name: &str, ty: Type, info: ParamInfo) -> Value {
        let func = &mut *self.func.borrow_mut();
        let value = func.add_param(func.entry(), ty);
        func.set_name(value, name);
        self.params.borrow_mut().push((Passing::Scalar(ty, Extension::Zero), info));
        value
    }

    /// Gives a value the name that it has in CUDA C++.
    pub fn named(&self, name: &str, value: Scalar) -> Scalar {
        self.func.borrow_mut().set_name(value.value, name);
        value
    }

    /// Promises that no block has more threads, and asks for registers to be so few that this many blocks fit an SM.
    pub fn set_launch_bounds(&self, max_threads: u32, min_blocks_per_sm: Option<u32>) {
        self.bounds.set(Kernel { max_threads: Some([max_threads, 1, 1]), min_blocks_per_sm, ..self.bounds.get() });
    }

    /// Says which part of our input the following code comes from, for errors.
    pub fn locate(&self, span: Span) {
        self.origin.set(Origin { span, ..self.origin.get() });
    }

    /// Says which line of the user's program the following code comes from, for `.loc`. Both count from 1.
    pub fn set_source_line(&self, path: &str, line: u32, column: u32) {
        let ModuleBuilder { module, files, lines, .. } = &mut **self.module.borrow_mut();
        let file = files.get(path).copied().unwrap_or_else(|| {
            *files.entry(path.to_owned()).or_insert_with(|| module.symbols.files.push(path.to_owned()))
        });
        let place = SourceLine { file, line, column };
        let line = *lines.entry(place).or_insert_with(|| module.symbols.lines.push(place));
        self.origin.set(Origin { line: line.into(), ..self.origin.get() });
    }

    /// Reaches the IR's own builder. `build` must not call this builder, nor leave the block.
    #[inline]
    pub fn ir<R>(&self, build: impl FnOnce(&mut Builder<'_>) -> R) -> R {
        build(&mut Builder::at_end(&mut self.func.borrow_mut(), self.block.get(), self.origin.get()))
    }

    /// Each operand goes by its own type: a pointer prints as `[address]`, whatever it points to.
    pub fn assembly(&self, assembly: Assembly<'_>, args: &[(Value, Input)], results: &[Type]) -> Results {
        let Assembly { text, effects, requires } = assembly;
        let (values, inputs): (Values, Vec<Input>) = args.iter().copied().unzip();
        let ModuleBuilder { module, asms, .. } = &mut **self.module.borrow_mut();
        let id = *asms.entry((text.to_owned(), inputs)).or_insert_with_key(|(_, inputs)| {
            let source = AsmSource::Intrinsic(text.split([' ', ';']).next().unwrap_or(text).into());
            let template = pieces(text, results.len() as u16);
            module.symbols.asms.push(Asm { source, template, inputs: inputs.clone(), effects, requires })
        });
        self.ir(|b| {
            let inst = b.inst(Op::Asm(id), Flags::NONE, &values, results);
            b.func.results(inst)
        })
    }

    /// Calls one of libdevice's functions.
    fn call_library(&self, name: &str, args: &[Value], result: Type) -> Value {
        let module = &mut **self.module.borrow_mut();
        let callee = module.library.get(name).copied().unwrap_or_else(|| {
            let passing = |ty| Passing::Scalar(ty, Extension::Zero);
            let params = args.iter().map(|&arg| passing(self.func.borrow().ty(arg))).collect();
            let signature = Signature { params, result: Some(passing(result)) };
            let callee = module.declare(name.to_owned(), self.origin.get().span, signature, None);
            module.library.insert(name.to_owned(), callee);
            callee
        });
        let signature = module.module.symbols.functions[callee].signature;
        self.ir(|b| {
            let args: Values = std::iter::once(b.func.function_address(callee)).chain(args.iter().copied()).collect();
            let inst = b.inst(Op::Call(signature), Flags::NONE, &args, &[result]);
            b.func.result(inst)
        })
    }

    /// Notes a mistake for [`Self::finish`], and gives a stand-in for the result.
    #[cold]
    pub fn fail(&self, dtype: DType, message: String) -> Scalar {
        self.error.borrow_mut().get_or_insert_with(|| Diagnostic::error(message).at(self.origin.get().span));
        let nothing = self.func.borrow_mut().undef(part_type(dtype));
        Scalar::from_parts(dtype, &[nothing])
    }

    /// Takes the first mistake so far, for a caller that has more to say about it than [`Self::finish`] has.
    pub fn check(&self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Adds the kernel to its module. A block that is still open returns.
    pub fn finish(self) -> Result<Finished> {
        self.check()?;
        let (module, mut func) = (self.module.into_inner(), self.func.into_inner());
        let (params, infos) = self.params.into_inner().into_iter().unzip();
        for block in func.blocks() {
            if !func.last_inst(block).is_some_and(|last| func.op(last).is_terminator()) {
                Builder::at_end(&mut func, block, self.origin.get()).inst(Op::Return, Flags::NONE, &[], &[]);
            }
        }
        let signature = Signature { params, result: None };
        let id = module.declare(self.name.clone(), self.origin.get().span, signature, Some(self.bounds.get()));
        module.module.symbols.functions[id].params = infos;
        module.module.bodies[id] = Some(func);
        Ok(Finished { id, name: self.name })
    }
}

fn pieces(text: &str, results: u16) -> Vec<Piece> {
    let mut parts = text.split('$');
    let mut pieces = Vec::from_iter(parts.next().map(|head| Piece::Text(head.into())));
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let number: u16 = part[..part.len() - rest.len()].parse().expect("a number follows each `$`");
        let operand = number.checked_sub(results).map_or(Piece::Result(number), Piece::Argument);
        pieces.extend([operand, Piece::Text(rest.into())]);
    }
    pieces
}
