//! The body of a function: its values, its instructions and their order in blocks.

mod blocks;
mod instructions;
mod names;
mod order;
mod values;

use std::sync::Arc;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityList, EntityRef, ListPool, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Block, Flags, FuncId, GlobalId, Inst, LineId, Op, PointerWidths, Shape, Slot, Span, Type, Value};

/// A list of values that is rarely long.
pub type Values = SmallVec<[Value; 4]>;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    Result(Inst),
    Param(Block),
    /// The bits of a constant of any type of up to 64 bits, zero-extended.
    Bits(u64),
    /// A constant integer of more than 64 bits; see [`Function::limbs`].
    Wide(u32),
    /// Any bits, perhaps different ones at each use.
    Undef,
    /// The address of a variable, in the variable's own space.
    Global(GlobalId),
    /// The address of a function, as a generic pointer.
    Function(FuncId),
    /// The address of a stack slot, as a local pointer.
    Slot(Slot),
    /// A replaced value. [`Function::def`] looks through these.
    Alias(Value),
}

/// Where an instruction comes from: in our input, for errors, and in the user's program, for `.loc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub span: Span,
    pub line: PackedOption<LineId>,
}

/// What the input asks for the loop that a block heads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Unspecified,
    Never,
    /// Anything but unrolling for a trip count known only at run time.
    NotAtRunTime,
    Enable,
    Full,
    Count(u32),
}

/// A way out of a block. Several edges may lead to one target, with different arguments.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    args: EntityList<Value>,
}

/// The results of one instruction, which are numbered consecutively.
#[derive(Clone, Debug)]
pub struct Results(std::ops::Range<u32>);

impl Results {
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        assert!(index < self.0.len(), "the instruction has no such result");
        Value::new(self.0.start as usize + index)
    }
}

impl Iterator for Results {
    type Item = Value;

    #[inline]
    fn next(&mut self) -> Option<Value> {
        self.0.next().map(Value::from_u32)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Results {}

#[derive(Clone, Copy, Debug)]
struct InstData {
    op: Op,
    flags: Flags,
    result_count: u16,
    first_result: u32,
    args: EntityList<Value>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    block: PackedOption<Block>,
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
    params: EntityList<Value>,
    edges: SmallVec<[Edge; 2]>,
    unroll: Unroll,
}

/// A walk through a block that borrows nothing, so the instruction in hand may be removed or moved.
///
/// It does not visit what is inserted directly after that instruction.
pub struct Walk(Option<Inst>);

impl Walk {
    #[inline]
    pub fn next(&mut self, func: &Function) -> Option<Inst> {
        let inst = self.0?;
        self.0 = func.next_inst(inst);
        Some(inst)
    }
}

/// A function's body.
///
/// Nothing is ever freed: a removed instruction is merely in no block, and a block that the entry does not reach is
/// dead. Walk the blocks in the order of a [`Cfg`](crate::analysis::Cfg) to see only live code.
#[derive(Clone, Debug)]
pub struct Function {
    pub widths: PointerWidths,
    /// Whether builders fold what they build. `-O0` does not, and so is an independent check on the folder.
    pub folding: bool,
    pub slots: PrimaryMap<Slot, Shape>,
    insts: PrimaryMap<Inst, InstData>,
    links: Vec<Link>,
    origins: Vec<Origin>,
    defs: PrimaryMap<Value, Def>,
    types: Vec<Type>,
    blocks: PrimaryMap<Block, BlockData>,
    lists: ListPool<Value>,
    constants: FxHashMap<(Def, Type), Value>,
    wide_constants: Vec<Box<[u64]>>,
    wide_indices: FxHashMap<Box<[u64]>, u32>,
    names: FxHashMap<Value, Arc<str>>,
    has_aliases: bool,
    flow_edits: u64,
}

impl Function {
    /// A function with an empty entry block, and room for about `size_hint` instructions.
    pub fn new(widths: PointerWidths, folding: bool, size_hint: usize) -> Self {
        let mut func = Self {
            widths,
            folding,
            slots: PrimaryMap::new(),
            insts: PrimaryMap::with_capacity(size_hint),
            links: Vec::with_capacity(size_hint),
            origins: Vec::with_capacity(size_hint),
            defs: PrimaryMap::with_capacity(size_hint),
            types: Vec::with_capacity(size_hint),
            blocks: PrimaryMap::with_capacity(size_hint / 16),
            lists: ListPool::with_capacity(4 * size_hint),
            constants: FxHashMap::with_capacity_and_hasher((size_hint / 8).min(256), Default::default()),
            wide_constants: Vec::new(),
            wide_indices: FxHashMap::default(),
            names: FxHashMap::default(),
            has_aliases: false,
            flow_edits: 0,
        };
        func.add_block();
        func
    }

    /// Bounds on the indices in use, dead ones included, for sizing side tables.
    pub fn value_count(&self) -> usize {
        self.defs.len()
    }

    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_and_values_stay_small() {
        assert_eq!((size_of::<InstData>(), size_of::<Def>(), size_of::<Type>()), (20, 16, 4));
    }

    #[test]
    fn equal_constants_are_one_value() {
        let mut func = Function::new(PointerWidths::LONG, true, 0);
        assert_eq!(func.constant(Type::I8, 0x1ff), func.signed_constant(Type::I8, -1));
        let minus_one = func.signed_constant(Type::Int(65), -1);
        assert_eq!(func.limbs(minus_one), Some(&[u64::MAX, 1][..]));
        assert_eq!(func.constant_from_limbs(Type::Int(65), &[u64::MAX, 3], 0), minus_one);
    }
}
