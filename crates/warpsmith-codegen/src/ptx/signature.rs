//! Prints a [`Layout`]: as a function's header, as a prototype, or as the parameters of a call.

use warpsmith_ir::{
    Align, Diagnostic, FuncId, FunctionDecl, Kernel, Linkage, PtxVersion, Requirement, Result, Space, Symbol, Type,
};

use super::Context;
use super::text::{IntType, Local, Name, Text, put};
use crate::Machine;
use crate::abi::{Layout, Parameter, layout_of};

const MAX_KERNEL_PARAM_BYTES: u64 = 32_764;
const MAX_KERNEL_PARAM_BYTES_BEFORE_PTX_8_1: u64 = 4352;

/// All that a function's declaration and its definition have in common.
pub fn write_header(
    text: &mut Text,
    context: Context<'_>,
    id: FuncId,
    is_defined: bool,
    version: &mut PtxVersion,
) -> Result<()> {
    let Context { symbols, names, machine, .. } = context;
    let (decl, layout) = (&symbols.functions[id], layout_of(symbols, id));
    put!(*text, linkage(decl.linkage, is_defined));
    if decl.kernel.is_some() {
        check_kernel(decl, &layout, machine, version).map_err(|error| error.at(decl.span))?;
        put!(*text, ".entry ");
    } else {
        put!(*text, ".func ");
        write_result(text, &layout, Local::Result.numbered(0));
    }
    put!(*text, names.of(Symbol::Function(id)), "(");
    for (position, (index, param)) in layout.declared().enumerate() {
        put!(*text, if position == 0 { "\n\t" } else { ",\n\t" });
        let name = Local::Param.numbered(index);
        match (param.scalar, decl.kernel) {
            (Some(ty), Some(_)) => {
                let pointee_align = decl.params.get(index).map_or(Align::ONE, |info| info.align);
                declare_for_host(text, ty, param, pointee_align, name);
            }
            _ => declare(text, param, name),
        }
    }
    put!(*text, if layout.declared().next().is_some() { "\n)" } else { ")" });
    if decl.no_return && decl.kernel.is_none() && layout.result.is_none() && machine.has(75, 64) {
        put!(*text, " .noreturn");
    }
    Ok(())
}

pub fn linkage(linkage: Linkage, is_defined: bool) -> &'static str {
    match linkage {
        _ if !is_defined => ".extern ",
        Linkage::External => ".visible ",
        Linkage::Weak { .. } | Linkage::LinkOnce { .. } | Linkage::Common => ".weak ",
        Linkage::Internal => "",
    }
}

fn check_kernel(decl: &FunctionDecl, layout: &Layout<'_>, machine: Machine, version: &mut PtxVersion) -> Result<()> {
    let (name, size) = (&decl.name, layout.size());
    if layout.result.is_some() {
        return Err(Diagnostic::error(format!("the kernel `{name}` returns a value, which no host can receive"))
            .help("make it return `void`, and store the value through a pointer parameter"));
    }
    if size > MAX_KERNEL_PARAM_BYTES {
        let message =
            format!("the parameters of `{name}` take {size} bytes, and the limit is {MAX_KERNEL_PARAM_BYTES}");
        return Err(Diagnostic::error(message).help("put the large ones in device memory, and pass pointers"));
    }
    if size > MAX_KERNEL_PARAM_BYTES_BEFORE_PTX_8_1 {
        machine.require(Requirement::since(75, 81), format_args!("passing {size} bytes to `{name}`"), version)?;
    }
    Ok(())
}

pub fn declare(text: &mut Text, param: &Parameter<'_>, name: Name<'_>) {
    match param.scalar {
        Some(_) => put!(*text, ".param ", IntType::untyped(8 * param.shape.size as u32), " ", name),
        None => put!(*text, ".param .align ", param.shape.align.bytes(), " .b8 ", name, "[", param.shape.size, "]"),
    }
}

/// A kernel's scalars keep their kinds, so that a launcher can check its arguments.
fn declare_for_host(text: &mut Text, ty: Type, param: &Parameter<'_>, pointee_align: Align, name: Name<'_>) {
    put!(*text, ".param ");
    match ty {
        Type::F32 => put!(*text, ".f32"),
        Type::F64 => put!(*text, ".f64"),
        _ => put!(*text, IntType::new(false, 8 * param.shape.size as u32)),
    }
    // With any other space, `.ptr` asks the driver for OpenCL's conventions.
    if let Type::Ptr(space @ (Space::Generic | Space::Global)) = ty {
        let space = if space == Space::Global { " .global" } else { "" };
        put!(*text, " .ptr", space, " .align ", pointee_align.bytes().min(1 << 31));
    }
    put!(*text, " ", name);
}

fn write_result(text: &mut Text, layout: &Layout<'_>, name: Name<'_>) {
    if let Some(result) = &layout.result {
        put!(*text, "(");
        declare(text, result, name);
        put!(*text, ") ");
    }
}

pub fn write_prototype(text: &mut Text, layout: &Layout<'_>, label: Name<'_>) {
    put!(*text, "\t", label, ": .callprototype ");
    write_result(text, layout, Name::Word("_"));
    put!(*text, "_ (");
    for (position, (_, param)) in layout.declared().enumerate() {
        put!(*text, if position == 0 { "" } else { ", " });
        declare(text, param, Name::Word("_"));
    }
    put!(*text, ");\n");
}

/// A bound of zero means none. Of two directives that `ptxas` refuses together, the exact one implies the other.
pub fn write_launch_bounds(
    text: &mut Text,
    name: &str,
    kernel: &Kernel,
    machine: Machine,
    version: &mut PtxVersion,
) -> Result<()> {
    let mut directive = |word: &str, values: &[u32]| {
        let is_set = values.iter().any(|&value| value != 0);
        if is_set {
            put!(*text, "\n", word, " ");
            text.list(values.iter().map(|&value| value.max(1)));
        }
        is_set
    };
    let has_block_size = directive(".reqntid", &kernel.required_threads.unwrap_or_default());
    if !has_block_size {
        directive(".maxntid", &kernel.max_threads.unwrap_or_default());
    }
    directive(".minnctapersm", kernel.min_blocks_per_sm.as_slice());
    directive(".maxnreg", kernel.max_registers.as_slice());

    let has_cluster_size = directive(".reqnctapercluster", &kernel.cluster_size.unwrap_or_default());
    // Without clusters, every launch keeps to a limit on their size.
    if !has_cluster_size && machine.has(90, 78) {
        directive(".maxclusterrank", kernel.max_cluster_rank.as_slice());
    }
    if kernel.blocks_are_clusters {
        if !(has_block_size && has_cluster_size) {
            return Err(Diagnostic::error(format!(
                "the blocks of `{name}` are clusters, but their sizes are not fixed"
            ))
            .help("give the kernel both `nvvm.reqntid` and `nvvm.cluster_dim`"));
        }
        machine.require(Requirement::since(90, 90), format_args!("`blocksareclusters` on `{name}`"), version)?;
        put!(*text, "\n.blocksareclusters");
    } else if kernel.cluster_size.is_some() {
        machine.require(Requirement::since(90, 78), format_args!("launching `{name}` in clusters"), version)?;
        put!(*text, "\n.explicitcluster");
    }
    Ok(())
}
