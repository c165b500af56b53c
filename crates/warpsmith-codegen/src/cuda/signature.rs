//! Prints a [`Layout`] as C++ types, so that a kernel takes the same bytes from the host as its PTX does.

use warpsmith_ir::{Extension, FuncId, Kernel, Passing, Shape, Space, Symbol, Type};

use super::expr::CType;
use super::helpers::BYTES;
use super::names::is_exported;
use super::{Unit, weakness};
use crate::abi::{Layout, Parameter};

impl Unit<'_> {
    /// The type in which a scalar is passed. A pointer into a space of its own travels as its address there.
    pub(super) fn passed_type(&self, ty: Type, extension: Extension) -> CType {
        match ty {
            Type::Ptr(Space::Generic | Space::Global) => CType::Pointer,
            Type::Ptr(space) => CType::int(false, self.symbols.widths.bits(space)),
            _ => CType::of(ty).with_sign(extension == Extension::Sign),
        }
    }

    pub(super) fn aggregate_type(&mut self, shape: Shape) -> String {
        format!("{}<{}, {}>", self.helper(&BYTES), shape.size, shape.align.bytes())
    }

    pub(super) fn parameter_type(&mut self, param: &Parameter<'_>) -> String {
        match *param.passing {
            Passing::Scalar(ty, extension) => self.passed_type(ty, extension).name().into(),
            _ => self.aggregate_type(param.shape),
        }
    }

    fn result_type(&mut self, layout: &Layout<'_>) -> String {
        layout.result.map_or("void".into(), |result| self.parameter_type(&result))
    }

    pub(super) fn parameter_types(&mut self, layout: &Layout<'_>) -> Vec<String> {
        layout.declared().map(|(_, param)| self.parameter_type(param)).collect()
    }

    pub(super) fn function_pointer_type(&mut self, layout: &Layout<'_>) -> String {
        format!("{} (*)({})", self.result_type(layout), self.parameter_types(layout).join(", "))
    }

    /// All that a function's declaration and its definition have in common. `params` are spelled already.
    pub(super) fn header(&mut self, id: FuncId, layout: &Layout<'_>, params: &[String], is_defined: bool) -> String {
        let (decl, symbol) = (&self.symbols.functions[id], Symbol::Function(id));
        let linkage = match is_exported(self.symbols, symbol) {
            true => format!(
                "extern \"C\" {}",
                if is_defined && decl.kernel.is_none() { weakness(decl.linkage) } else { "" }
            ),
            false => "static ".into(),
        };
        let kind = match &decl.kernel {
            Some(kernel) => format!("__global__ void {}", launch_bounds(kernel, self.machine.has(90, 78))),
            None => {
                let noinline = if self.stays_a_call.contains(&id) { "__noinline__ " } else { "" };
                let used = if decl.used && is_defined { "__attribute__((used)) " } else { "" };
                format!("__device__ {noinline}{used}{} ", self.result_type(layout))
            }
        };
        format!("{linkage}{kind}{}({})", self.names.of(symbol), params.join(", "))
    }
}

/// C++ cannot demand a block's exact size, so that becomes its limit. Nor can it bound both threads and registers.
fn launch_bounds(kernel: &Kernel, has_clusters: bool) -> String {
    let is_set = |sizes: &[u32; 3]| *sizes != [0; 3];
    let list = |sizes: [u32; 3]| sizes.map(|size| size.max(1).to_string()).join(", ");
    if let (true, Some(block), Some(cluster)) =
        (kernel.blocks_are_clusters, kernel.required_threads, kernel.cluster_size)
    {
        return format!("__block_size__(({}), ({})) ", list(block), list(cluster));
    }
    let sizes = kernel.required_threads.filter(is_set).or(kernel.max_threads.filter(is_set));
    let threads = sizes.map(|sizes| sizes.iter().fold(1_u32, |product, &size| product.saturating_mul(size.max(1))));
    let rank =
        kernel.max_cluster_rank.filter(|_| has_clusters && !kernel.cluster_size.is_some_and(|sizes| is_set(&sizes)));
    let bounds = [threads, kernel.min_blocks_per_sm, rank].map(Option::unwrap_or_default);
    let mut text = match (bounds.iter().rposition(|&bound| bound != 0), kernel.max_registers) {
        (Some(last), _) => format!("__launch_bounds__({}) ", bounds.map(|bound| bound.to_string())[..=last].join(", ")),
        (None, Some(registers @ 1..)) => format!("__maxnreg__({registers}) "),
        _ => String::new(),
    };
    if let Some(sizes) = kernel.cluster_size {
        text += &format!("__cluster_dims__({}) ", if is_set(&sizes) { list(sizes) } else { String::new() });
    }
    text
}
