//! Writes a legalized module as one file of CUDA C++ that needs no header, and that nvcc and NVRTC both compile.
//!
//! C++ is used where it means exactly what the IR does. Everything else is the instruction that the PTX writer would
//! choose, as inline assembly in a helper of that name.

mod assembly;
mod body;
mod data;
mod expr;
mod helpers;
mod host;
mod listing;
mod names;
mod prepare;
mod signature;
mod structure;

use rustc_hash::FxHashSet;
use warpsmith_host::Program;
use warpsmith_ir::analysis::Cfg;
use warpsmith_ir::driver::guarded;
use warpsmith_ir::{
    Diagnostic, Flags, FuncId, Function, FunctionDecl, Inlining, Linkage, LiveSymbols, Module, Op, Result, Symbol,
    Symbols, TextureMode,
};

use crate::abi::layout_of;
use crate::{Legalized, Machine};
use expr::CType;
use helpers::{Helper, Helpers, LIBDEVICE_PREFIX, runtime_function};
use listing::write_line;
use names::{Namer, SymbolNames, is_exported};

/// In instructions.
const LARGE_FUNCTION: usize = 400;

/// What the parts of one file share.
struct Unit<'a> {
    symbols: &'a Symbols,
    machine: Machine,
    names: SymbolNames,
    namer: Namer,
    helpers: Helpers,
    referenced: FxHashSet<Symbol>,
    stays_a_call: FxHashSet<FuncId>,
    /// Whether any product is a plain `*`, ours or libdevice's, which nvcc would fuse with any plain `+` in reach.
    has_fusable_products: bool,
}

impl Unit<'_> {
    fn helper(&mut self, helper: &Helper) -> String {
        self.helpers.get(helper, &mut self.namer)
    }
}

pub fn write(legalized: Legalized, program: Option<&Program>, warnings: &mut Vec<Diagnostic>) -> Result<String> {
    let Legalized { mut module, live, machine } = legalized;
    refuse_what_only_ptx_has(&module, &live)?;
    module.bodies.values_mut().flatten().for_each(prepare::run);
    let (symbols, mut namer) = (&module.symbols, Namer::new());
    let mut unit = Unit {
        symbols,
        machine,
        names: SymbolNames::new(&module, &live, &mut namer, warnings)?,
        namer,
        helpers: Helpers::default(),
        referenced: FxHashSet::default(),
        stays_a_call: module
            .defined_functions()
            .filter(|&(id, func)| stays_a_call(&symbols.functions[id], func))
            .map(|(id, _)| id)
            .collect(),
        has_fusable_products: has_fusable_products(&module, &live),
    };

    let mut bodies = String::new();
    for (id, func) in module.defined_functions() {
        let decl = &symbols.functions[id];
        guarded("write", &decl.name, || {
            body::write(&mut unit, id, func, &mut bodies).map_err(|error| crate::within(decl, error))
        })?;
    }
    let data = data::write(&mut unit, &live)?;

    // With every function that is named anywhere declared first, the order of the definitions is free.
    let mut declarations = String::new();
    for id in live.functions.iter() {
        let (symbol, is_defined) = (Symbol::Function(id), module.bodies[id].is_some());
        let is_referenced = unit.referenced.contains(&symbol);
        if let Some(function) = runtime_function(symbols, id, &unit.namer).filter(|_| !is_defined) {
            declarations += function.declaration;
        } else if is_referenced || is_defined && !is_exported(symbols, symbol) {
            let layout = layout_of(symbols, id);
            let params = unit.parameter_types(&layout);
            let unused = if is_referenced { "" } else { "[[maybe_unused]] " };
            write_line(&mut declarations, 0, &format!("{unused}{};", unit.header(id, &layout, &params, is_defined)));
        }
    }

    let mut code = unit.helpers.text;
    for part in [declarations, data].iter().filter(|part| !part.is_empty()) {
        code.extend(["\n", part]);
    }
    code += &bodies;
    if let Some(program) = program {
        let kernels = live.functions.iter().filter(|&id| symbols.functions[id].kernel.is_some());
        let kernels = kernels.map(|id| (&*symbols.functions[id].name, unit.names.of(Symbol::Function(id))));
        host::write(program, kernels.collect(), &mut unit.namer, &mut code)?;
    }
    Ok(preamble(machine, &code) + &code)
}

fn refuse_what_only_ptx_has(module: &Module, live: &LiveSymbols) -> Result<()> {
    const USE_OBJECTS: &str = "use a texture or surface object, or `--emit ptx`";
    let symbols = &module.symbols;
    if let Some((_, span)) = symbols.module_asm.first() {
        return Err(Diagnostic::error("CUDA C++ cannot hold assembly outside a function")
            .at(*span)
            .help("use `--emit ptx`"));
    }
    if let Some(global) = live.globals.iter().map(|id| &symbols.globals[id]).find(|global| global.handle.is_some()) {
        let message = format!("`{}` is a texture or surface reference, which CUDA C++ no longer has", global.name);
        return Err(Diagnostic::error(message).at(global.span).help(USE_OBJECTS));
    }
    if symbols.texture_mode == Some(TextureMode::Independent) {
        let first = module.defined_functions().next().map(|(id, _)| symbols.functions[id].span);
        let error = Diagnostic::error("CUDA C++ cannot fetch from a texture with a sampler of its own");
        return Err(error.at(first.unwrap_or_default()).help(USE_OBJECTS));
    }
    Ok(())
}

fn preamble(machine: Machine, code: &str) -> String {
    let mut text = format!("// Generated by warpsmith {} for {}.\n", env!("CARGO_PKG_VERSION"), machine.target);
    text += "// Compile it without --use_fast_math or --ftz, which would change its results.\n\n";
    let aliases = CType::ALIASES.iter().filter(|(alias, _)| code.contains(alias));
    text.extend(aliases.map(|(alias, ty)| format!("using {alias} = {ty};\n")));
    text
}

fn has_fusable_products(module: &Module, live: &LiveSymbols) -> bool {
    let is_left_to_nvcc = |(id, decl): (FuncId, &FunctionDecl)| {
        decl.name.starts_with(LIBDEVICE_PREFIX) && module.bodies[id].is_none() && live.functions.contains(id)
    };
    module.symbols.functions.iter().any(is_left_to_nvcc)
        || module.defined_functions().any(|(_, func)| {
            let mut insts = func.blocks().flat_map(|block| func.insts(block));
            insts.any(|inst| func.op(inst) == Op::FMul && func.flags(inst).contains(Flags::CONTRACT))
        })
}

/// nvcc inlines nearly everything, which for a large function can take it minutes. Nor does it see our `alloca`.
fn stays_a_call(decl: &FunctionDecl, func: &Function) -> bool {
    let insts = || Cfg::order_of(func).into_iter().flat_map(|block| func.insts(block));
    decl.inlining == Inlining::Never
        || decl.inlining != Inlining::Always && insts().count() > LARGE_FUNCTION
        || insts().any(|inst| matches!(func.op(inst), Op::StackAlloc(_)))
}

fn weakness(linkage: Linkage) -> &'static str {
    if matches!(linkage, Linkage::External | Linkage::Internal) { "" } else { "__attribute__((weak)) " }
}
