//! Writes the module's variables: as bytes or words, and as a struct where addresses lie among them.
//!
//! Each is an array, whose name is its address. NVRTC 13.0 crashes on some uses of `&` on a `__constant__` array.

use warpsmith_ir::{Diagnostic, Global, GlobalId, Initializer, LiveSymbols, Relocation, Result, Shape, Space, Symbol};

use super::expr::{CType, digits};
use super::listing::write_line;
use super::names::{is_exported, quoted};
use super::{Unit, weakness};
use crate::common::{contents, dependency_order};
use crate::machine::WIDEST_ACCESS;

pub fn write(unit: &mut Unit<'_>, live: &LiveSymbols) -> Result<String> {
    let symbols = unit.symbols;
    let (order, in_cycles) = dependency_order(symbols, live);
    if let Some(global) = in_cycles.iter().next().map(|id| &symbols.globals[id]) {
        return Err(inexpressible(global, "leads back to its own address"));
    }
    for relocation in order.iter().flat_map(|&id| symbols.globals[id].initializer.relocations()) {
        unit.referenced.insert(relocation.target);
    }
    let mut text = String::new();
    for id in order {
        write_line(&mut text, 0, &definition(unit, id)?);
    }
    Ok(text)
}

fn inexpressible(global: &Global, problem: &str) -> Box<Diagnostic> {
    Diagnostic::error(format!("the initial value of `{}` {problem}, which CUDA C++ cannot express", global.name))
        .at(global.span)
        .help("store the address at the start of the kernel, or use `--emit ptx`")
}

/// nvcc reads three aligned words as four, which must not run off the end.
pub fn padded_size(shape: Shape) -> u64 {
    shape.size.max(1).next_multiple_of(shape.align.bytes().min(WIDEST_ACCESS))
}

fn definition(unit: &Unit<'_>, id: GlobalId) -> Result<String> {
    let (global, symbol) = (&unit.symbols.globals[id], Symbol::Global(id));
    let (name, is_exported) = (unit.names.of(symbol), is_exported(unit.symbols, symbol));
    let linkage = match global.initializer {
        Initializer::External => "extern ",
        _ if is_exported => weakness(global.linkage),
        _ if unit.referenced.contains(&symbol) => "static ",
        _ => "[[maybe_unused]] static ",
    };
    let space = match global.space {
        Space::Shared => "__shared__",
        Space::Const => "__constant__",
        _ if global.managed => "__managed__",
        _ => "__device__",
    };
    let mut head = format!("{linkage}{space} ");
    let align = global.shape.align.bytes().min(1 << 28);
    let mut aligned_beyond =
        |natural: u64| head += &if align > natural { format!("__align__({align}) ") } else { String::new() };
    let Some((bytes, relocations)) = contents(global) else {
        aligned_beyond(1);
        let is_unsized =
            global.initializer == Initializer::External && (global.shape.size == 0 || global.space == Space::Shared);
        let size = if is_exported { global.shape.size.max(1) } else { padded_size(global.shape) };
        let size = if is_unsized { String::new() } else { size.to_string() };
        return Ok(format!("{head}char {name}[{size}];"));
    };
    let constant = if global.read_only && !global.externally_initialized && !is_exported && !global.managed {
        "const "
    } else {
        ""
    };
    if relocations.is_empty() {
        let size = global.shape.align.at_offset(bytes.len() as u64).bytes().min(8) as usize;
        aligned_beyond(size as u64);
        let ty = CType::int(false, 8 * size as u32);
        return Ok(format!("{head}{constant}{ty} {name}[{}] = {};", bytes.len() / size, words(bytes, size)));
    }
    let (fields, values) = fields(unit, global, bytes, relocations)?;
    let is_packed = bytes.len() % 8 != 0 || relocations.iter().any(|relocation| relocation.offset % 8 != 0);
    let packed = if is_packed { "__attribute__((packed)) " } else { "" };
    let align = if is_packed || align > 8 { format!("__align__({align}) ") } else { String::new() };
    Ok(format!("{head}{constant}struct {packed}{{ {fields}}} {align}{name}[1] = {{{{{values}}}}};"))
}

/// The initializer of an array of integers of `size` bytes.
fn words(bytes: &[u8], size: usize) -> String {
    let used = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| (last + 1).next_multiple_of(size))];
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    if size == 1 && used.len() < bytes.len() && !used.is_empty() && used.iter().all(is_text) {
        return quoted(used);
    }
    let word = |chunk: &[u8]| digits(chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    let suffix = if size == 8 { "ull" } else { "" };
    format!("{{{}}}", used.chunks(size).map(|chunk| word(chunk) + suffix).collect::<Vec<_>>().join(", "))
}

/// The members of a struct that has runs of bytes and of addresses, and their values.
fn fields(unit: &Unit<'_>, global: &Global, bytes: &[u8], relocations: &[Relocation]) -> Result<(String, String)> {
    let (mut fields, mut values, mut end) = (String::new(), Vec::new(), 0);
    // NVRTC takes a function's address only as its own type.
    let kind = |relocation: &Relocation| match relocation.target {
        Symbol::Function(id) => Some(unit.symbols.functions[id].signature),
        Symbol::Global(_) => None,
    };
    let runs = relocations.chunk_by(|a, b| a.offset + 8 == b.offset && kind(a) == kind(b));
    let runs = runs.map(|run| (run[0].offset as usize, run));
    for (start, run) in runs.chain([(bytes.len(), &[][..])]) {
        if start > end {
            fields += &format!("u8 at{end}[{}]; ", start - end);
            values.push(words(&bytes[end..start], 1));
        }
        if let Some(first) = run.first() {
            let ty =
                kind(first).map_or("const void*".into(), |_| format!("decltype(&{})", unit.names.of(first.target)));
            fields += &format!("{ty} at{start}[{}]; ", run.len());
            let addresses: Result<Vec<_>> = run.iter().map(|relocation| address(unit, global, relocation)).collect();
            values.push(format!("{{{}}}", addresses?.join(", ")));
        }
        end = start + 8 * run.len();
    }
    Ok((fields, values.join(", ")))
}

fn address(unit: &Unit<'_>, global: &Global, relocation: &Relocation) -> Result<String> {
    let name = unit.names.of(relocation.target);
    match relocation.target {
        _ if relocation.bytes != 8 => Err(inexpressible(global, "holds part of an address")),
        Symbol::Global(target) if !relocation.generic && unit.symbols.globals[target].space != Space::Global => {
            Err(inexpressible(global, "holds an address within constant memory"))
        }
        _ if relocation.addend == 0 => Ok(name.into()),
        _ => Ok(format!("(const char*){name} + {}", relocation.addend)),
    }
}
