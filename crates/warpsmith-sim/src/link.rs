//! Finds the functions and the shared variables that a kernel can reach, and lays the latter out.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ptx::syntax::{FunctionId, Module, Opcode, Operand, Space, Special, Symbol, VariableId};

use crate::Program;
use crate::limits::RESERVED_SHARED_BYTES;
use crate::memory::windows;
use crate::sanitizer::{Extent, spread_shared};

/// What each function of a module mentions.
pub struct References {
    /// The function that each one stands for, which differs from itself only for an alias.
    definitions: Vec<FunctionId>,
    uses: Vec<Uses>,
    /// What an indirect call may reach. The pointer may come from another kernel.
    address_taken: Vec<FunctionId>,
}

#[derive(Default)]
struct Uses {
    callees: Vec<FunctionId>,
    shared: Vec<VariableId>,
    calls_indirectly: bool,
    has_matrix_descriptors: bool,
    reads_reserved_offsets: bool,
}

impl References {
    pub fn new(module: &Module) -> Self {
        let ids = (0..).map(FunctionId);
        let definitions = module.functions.iter().zip(ids).map(|(function, id)| function.alias_of.unwrap_or(id));
        let mut references = Self { definitions: definitions.collect(), uses: Vec::new(), address_taken: Vec::new() };
        for relocation in module.variables.iter().flat_map(|variable| &variable.relocations) {
            if let Symbol::Function(function) = relocation.symbol {
                references.address_taken.push(function);
            }
        }
        for function in &module.functions {
            let mut uses = Uses::default();
            for instruction in function.body.iter().flat_map(|body| &body.instructions) {
                uses.has_matrix_descriptors |= instruction.opcode == Opcode::Wgmma;
                for operand in &instruction.operands {
                    match (instruction.opcode, operand) {
                        (Opcode::Call, Operand::Register(_)) => uses.calls_indirectly = true,
                        (Opcode::Call, &Operand::Symbol(Symbol::Function(callee), _)) => uses.callees.push(callee),
                        _ => operand.for_each_leaf(&mut |leaf| match *leaf {
                            Operand::Symbol(Symbol::Function(function), _) => references.address_taken.push(function),
                            Operand::Symbol(Symbol::Variable(id), _)
                                if module.variables[id.index()].space == Space::Shared =>
                            {
                                uses.shared.push(id);
                            }
                            Operand::Special(
                                Special::ReservedSmemOffsetBegin
                                | Special::ReservedSmemOffset0
                                | Special::ReservedSmemOffset1,
                                _,
                            ) => uses.reads_reserved_offsets = true,
                            _ => {}
                        }),
                    }
                }
            }
            references.uses.push(uses);
        }
        references.address_taken.retain(|function| !module.functions[function.index()].is_kernel);
        references
    }

    pub fn definition(&self, function: FunctionId) -> FunctionId {
        self.definitions[function.index()]
    }
}

/// The part of a module that one kernel needs.
pub struct Linkage {
    /// The kernel comes first.
    pub functions: Vec<FunctionId>,
    pub shared_addresses: FxHashMap<VariableId, u64>,
    /// Up to where dynamic shared memory starts. Saturates.
    pub static_shared_bytes: u32,
    /// What CUDA's libraries may use beside that. It comes first, and is there only if the code asks where it is.
    pub reserved_shared_bytes: u32,
    /// For the sanitizer, the shared variables by address. Those of dynamic size count as one.
    pub extents: Vec<Extent>,
}

impl Linkage {
    /// For the sanitizer, it leaves gaps between the variables.
    pub fn new(program: &Program, kernel: FunctionId, sanitizes: bool) -> Self {
        let references = &program.references;
        let mut functions = vec![kernel];
        let mut seen = FxHashSet::from_iter([kernel]);
        let mut indirect_callees = &references.address_taken[..];
        let mut shared = Vec::new();
        let mut next = 0;
        while let Some(function) = functions.get(next) {
            let uses = &references.uses[function.index()];
            let indirect = if uses.calls_indirectly { std::mem::take(&mut indirect_callees) } else { &[] };
            let callees = uses.callees.iter().chain(indirect).map(|&callee| references.definition(callee));
            functions.extend(callees.filter(|&callee| seen.insert(callee)));
            shared.extend(&uses.shared);
            next += 1;
        }

        shared.sort_unstable();
        shared.dedup();
        let variable = |id: &VariableId| &program.module.variables[id.index()];
        // Every array of dynamic shared memory starts at the same address.
        let (dynamic, fixed): (Vec<VariableId>, Vec<VariableId>) =
            shared.into_iter().partition(|id| variable(id).is_extern && variable(id).size.unwrap_or(0) == 0);
        let mut shared_addresses = FxHashMap::default();
        let uses = || functions.iter().map(|function| &references.uses[function.index()]);
        let reserved_shared_bytes =
            if uses().any(|uses| uses.reads_reserved_offsets) { RESERVED_SHARED_BYTES } else { 0 };
        let start = u64::from(windows::SHARED_START + reserved_shared_bytes);
        let reserved = (reserved_shared_bytes > 0).then_some(Some(reserved_shared_bytes.into()));
        let sizes: Vec<_> = reserved
            .into_iter()
            .chain(fixed.iter().map(|id| variable(id).size))
            .chain(dynamic.first().map(|_| None))
            .collect();
        let has_descriptors = uses().any(|uses| uses.has_matrix_descriptors);
        let mut gaps = if sanitizes { spread_shared(&sizes, has_descriptors) } else { Vec::new() }.into_iter();
        let mut extents =
            Vec::from_iter(reserved.filter(|_| sanitizes).map(|_| Extent::reserved(reserved_shared_bytes)));
        let mut end = start + reserved.and_then(|_| gaps.next()).unwrap_or(0);
        for id in fixed {
            let address = end.next_multiple_of(variable(&id).align.into());
            shared_addresses.insert(id, address);
            extents.extend(sanitizes.then(|| Extent::of(id, variable(&id), address, false)));
            end = (address + variable(&id).size.unwrap_or(0) + gaps.next().unwrap_or(0)).min(u32::MAX.into());
        }
        if let Some(align) = dynamic.iter().map(|id| variable(id).align.max(16)).max() {
            end = end.next_multiple_of(align.into());
            extents.extend(sanitizes.then(|| Extent::of(dynamic[0], variable(&dynamic[0]), end, true)));
            shared_addresses.extend(dynamic.into_iter().map(|id| (id, end)));
        }
        let static_shared_bytes = u32::try_from(end - start).unwrap_or(u32::MAX);
        Self { functions, shared_addresses, static_shared_bytes, reserved_shared_bytes, extents }
    }
}
