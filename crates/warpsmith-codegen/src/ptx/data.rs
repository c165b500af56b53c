//! Writes the module's variables, each after those whose addresses it holds.
//!
//! All of them stay at module scope, shared ones included, so every function can name every variable.

use warpsmith_ir::{
    Align, Diagnostic, Global, GlobalId, Handle, Initializer, Linkage, LiveSymbols, PtxVersion, Relocation,
    Requirement, Result, Space, Symbol,
};

use super::Context;
use super::signature::linkage;
use super::text::{IntType, Offset, Text, put};
use crate::common::{contents, dependency_order};

const ELEMENTS_PER_LINE: usize = 16;

pub fn write(
    text: &mut Text,
    context: Context<'_>,
    live: &LiveSymbols,
    version: &mut PtxVersion,
    warnings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let (order, in_cycles) = dependency_order(context.symbols, live);
    for &id in &order {
        let global = &context.symbols.globals[id];
        check(global, context, version, warnings).map_err(|error| error.at(global.span))?;
    }
    for id in in_cycles.iter() {
        declare(text, context, id, ".extern ");
        put!(*text, ";\n");
    }
    for id in order {
        let global = &context.symbols.globals[id];
        if global.initializer == Initializer::External && context.is_declared_by_assembly(Symbol::Global(id)) {
            continue;
        }
        let linkage = match global.linkage {
            // `ptxas` resolves an `.extern` declaration by no internal definition.
            Linkage::Internal if in_cycles.contains(id) => ".visible ",
            Linkage::Common
                if global.space == Space::Global && global.handle.is_none() && contents(global).is_none() =>
            {
                ".common "
            }
            other => linkage(other, global.initializer != Initializer::External),
        };
        declare(text, context, id, linkage);
        if let Some((bytes, relocations)) = contents(global) {
            write_contents(text, context, bytes, relocations, element_size(global));
        }
        put!(*text, ";\n");
    }
    Ok(())
}

/// Wide elements make short text. An address is one element of eight bytes, or else is spelled byte by byte.
fn element_size(global: &Global) -> usize {
    let Some((bytes, relocations)) = contents(global) else { return 1 };
    if relocations.is_empty() {
        return global.shape.align.at_offset(bytes.len() as u64).bytes().min(8) as usize;
    }
    let is_element = |relocation: &Relocation| relocation.bytes == 8 && relocation.offset.is_multiple_of(8);
    if bytes.len().is_multiple_of(8) && relocations.iter().all(is_element) { 8 } else { 1 }
}

fn check(
    global: &Global,
    context: Context<'_>,
    version: &mut PtxVersion,
    warnings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let name = &global.name;
    let refuse = |problem: String, help: &str| Err(Diagnostic::error(format!("`{name}` {problem}")).help(help));
    if global.handle == Some(Handle::Sampler) {
        return refuse("is a sampler, which CUDA's unified texture mode lacks".into(), "use a texture object");
    }
    if !matches!(global.space, Space::Global | Space::Const | Space::Shared) {
        let problem = format!("is in `{}` memory, where PTX has no variables outside functions", global.space.suffix());
        return refuse(problem, "use address space 1, 3 or 4, or an `alloca`");
    }
    if global.managed && global.space != Space::Global {
        return refuse("is managed, but is not in global memory".into(), "put it in address space 1");
    }
    if global.space == Space::Shared && matches!(global.initializer, Initializer::Zero | Initializer::Data { .. }) {
        let help = "make the initializer `undef`, and store the values at the start of the kernel";
        if contents(global).is_some() {
            return refuse("is in shared memory, which cannot have initial values".into(), help);
        }
        let message = format!("`{name}` is in shared memory, and so will not start out as zeros");
        warnings.push(*Diagnostic::warning(message).at(global.span).help(help));
    }
    for relocation in global.initializer.relocations() {
        let kind = match relocation.target {
            Symbol::Function(_) if relocation.addend != 0 => "an offset from the function",
            Symbol::Function(_) => continue,
            Symbol::Global(target) => match &context.symbols.globals[target] {
                Global { space: Space::Shared, .. } => "the address of the shared variable",
                Global { handle: Some(_), .. } => "the address of the texture or surface",
                _ => continue,
            },
        };
        let target = context.symbols.name(relocation.target);
        let problem = format!("starts out holding {kind} `{target}`, which is known only while a kernel runs");
        return refuse(problem, "store the address at the start of the kernel");
    }
    if !global.initializer.relocations().is_empty() && element_size(global) == 1 {
        let what = format_args!("the packed or truncated address in `{name}`");
        context.machine.require(Requirement::since(75, 71), what, version)?;
    }
    Ok(())
}

fn declare(text: &mut Text, context: Context<'_>, id: GlobalId, linkage: &str) {
    let (global, name) = (&context.symbols.globals[id], context.names.of(Symbol::Global(id)));
    if let Some(handle) = global.handle {
        let kind = if handle == Handle::Surface { ".surfref " } else { ".texref " };
        return put!(*text, linkage, ".global ", kind, name);
    }
    let element = element_size(global) as u64;
    let align = global.shape.align.max(Align::of(element)).bytes().min(1 << 31);
    let managed = if global.managed { " .attribute(.managed)" } else { "" };
    put!(*text, linkage, global.space.suffix(), managed, " .align ", align, " ");
    match contents(global) {
        Some(_) => put!(*text, IntType::new(false, 8 * element as u32), " ", name, "["),
        None => put!(*text, ".b8 ", name, "["),
    }
    let is_unsized = global.shape.size == 0 || global.space == Space::Shared;
    if !(is_unsized && global.initializer == Initializer::External) {
        put!(*text, (global.shape.size / element).max(1));
    }
    put!(*text, "]");
}

fn write_contents(text: &mut Text, context: Context<'_>, bytes: &[u8], mut relocations: &[Relocation], size: usize) {
    let end_of = |relocation: &Relocation| relocation.offset as usize + usize::from(relocation.bytes);
    let last_set = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let end = last_set.max(relocations.last().map_or(0, end_of)).next_multiple_of(size);
    put!(*text, " = {");
    for (index, element) in bytes[..end].chunks(size).enumerate() {
        if index > 0 {
            put!(*text, if index.is_multiple_of(ELEMENTS_PER_LINE) { ",\n\t" } else { ", " });
        }
        let offset = index * size;
        let Some(relocation) = relocations.first().filter(|relocation| relocation.offset as usize <= offset) else {
            put!(*text, element.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
            continue;
        };
        if size == 1 {
            put!(*text, "0xFF", &"00000000000000"[..2 * (offset - relocation.offset as usize)], "(");
        }
        let (open, close) = if relocation.generic { ("generic(", ")") } else { ("", "") };
        put!(*text, open, context.names.of(relocation.target), close, Offset(relocation.addend));
        put!(*text, if size == 1 { ")" } else { "" });
        if offset + size == end_of(relocation) {
            relocations = &relocations[1..];
        }
    }
    put!(*text, "}");
}
