//! Copies blocks, within a function or from another one.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Def, EntityRef, EntitySet, Function, Inst, SecondaryMap, Type, Value};

use super::ssa::Variable;
use crate::context::Context;

#[derive(Default)]
pub struct Copier {
    /// Of the latest copy only.
    values: SecondaryMap<Value, Option<Value>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    latest_blocks: Vec<Block>,
    /// Every original with a copy of it. Those from `latest_values` on belong to the latest copy.
    copies: Vec<(Value, Value)>,
    latest_values: usize,
}

/// Where a value is used.
#[derive(Clone, Copy)]
enum Use {
    Argument(Inst, u32),
    OnEdge(u32, u32),
}

impl Copier {
    /// Copies `blocks`, which are in reverse postorder, from `source` or else from `func` itself.
    ///
    /// Edges between them lead to the copies. Nothing else leads there yet.
    pub fn copy(&mut self, func: &mut Function, source: Option<&Function>, blocks: &[Block]) {
        self.forget_latest();
        for &block in blocks {
            let copy = func.add_block();
            func.set_unroll(copy, source.unwrap_or(func).unroll(block));
            self.blocks[block] = Some(copy);
        }
        self.latest_blocks.extend(blocks);
        self.fill(func, source, blocks);
    }

    /// A function with only the live code of `source`, which is `blocks` in reverse postorder.
    pub fn rebuild(source: &Function, blocks: &[Block], size: usize) -> Function {
        let (mut func, mut this) = (Function::new(source.widths, source.folding, 2 * size), Self::default());
        for &block in blocks {
            let copy = if block == source.entry() { func.entry() } else { func.add_block() };
            func.set_unroll(copy, source.unroll(block));
            this.blocks[block] = Some(copy);
        }
        this.fill(&mut func, Some(source), blocks);
        func
    }

    fn forget_latest(&mut self) {
        for &(original, _) in &self.copies[self.latest_values..] {
            self.values[original] = None;
        }
        self.latest_values = self.copies.len();
        for block in self.latest_blocks.drain(..) {
            self.blocks[block] = None;
        }
    }

    fn fill(&mut self, func: &mut Function, source: Option<&Function>, blocks: &[Block]) {
        let (mut args, mut types) = (SmallVec::<[Value; 16]>::new(), SmallVec::<[Type; 8]>::new());
        for &block in blocks {
            let copy = self.block(block);
            for index in 0..source.unwrap_or(func).params(block).len() {
                let param = source.unwrap_or(func).params(block)[index];
                let new = func.add_param(copy, source.unwrap_or(func).ty(param));
                self.record(func, source, param, new);
            }
            let mut walk = source.unwrap_or(func).walk(block);
            while let Some(inst) = walk.next(source.unwrap_or(func)) {
                let from = source.unwrap_or(func);
                let (op, flags, origin, results) =
                    (from.op(inst), from.flags(inst), from.origin(inst), from.results(inst));
                types.clear();
                types.extend(results.clone().map(|result| from.ty(result)));
                args.clear();
                args.extend_from_slice(from.args(inst));
                self.translate(func, source, &mut args);
                let new = func.make_inst(op, flags, &args, &types, origin);
                func.append(new, copy);
                results.zip(func.results(new)).for_each(|(original, copy)| self.record(func, source, original, copy));
            }
            for index in 0..source.unwrap_or(func).edges(block).len() {
                let target = self.block(source.unwrap_or(func).edges(block)[index].target);
                args.clear();
                args.extend_from_slice(source.unwrap_or(func).edge_args(block, index));
                self.translate(func, source, &mut args);
                func.add_edge(copy, target, &args);
            }
        }
    }

    fn record(&mut self, func: &mut Function, source: Option<&Function>, original: Value, copy: Value) {
        if let Some(name) = source.unwrap_or(func).name(original) {
            func.set_name(copy, name.clone());
        }
        self.values[original] = Some(copy);
        self.copies.push((original, copy));
    }

    fn translate(&mut self, func: &mut Function, source: Option<&Function>, values: &mut [Value]) {
        for value in values {
            let original = source.unwrap_or(func).resolve(*value);
            *value = match (self.values[original], source) {
                (Some(copy), _) => copy,
                (None, None) => original,
                (None, Some(source)) => {
                    let copy = import_constant(func, source, original);
                    self.record(func, Some(source), original, copy);
                    copy
                }
            };
        }
    }

    /// What stands for `original` in the latest copy.
    pub fn block(&self, original: Block) -> Block {
        self.blocks[original].unwrap_or(original)
    }

    pub fn value(&self, original: Value) -> Value {
        self.values[original].unwrap_or(original)
    }

    /// Makes each use of a value that was copied within the function see the copy that reaches it.
    ///
    /// Call it once all edges are in place. It tells whether anything was copied.
    pub fn mend_uses(mut self, func: &mut Function, cx: &mut Context) -> bool {
        if self.latest_blocks.is_empty() {
            return false;
        }
        let flow = cx.flow(func);
        let mut is_copied = EntitySet::with_capacity(func.value_count());
        is_copied.extend(self.copies.iter().map(|copy| copy.0));
        let (mut uses, mut is_used) = (Vec::new(), EntitySet::with_capacity(func.value_count()));
        for &block in flow.cfg.order() {
            let mut note = |value, place| {
                let value = func.resolve(value);
                if is_copied.contains(value) && func.defining_block(value) != Some(block) {
                    is_used.insert(value);
                    uses.push((value, block, place));
                }
            };
            for inst in func.insts(block) {
                func.args(inst).iter().zip(0..).for_each(|(&arg, index)| note(arg, Use::Argument(inst, index)));
            }
            for edge in 0..func.edges(block).len() {
                let args = func.edge_args(block, edge).iter().zip(0..);
                args.for_each(|(&arg, index)| note(arg, Use::OnEdge(edge as u32, index)));
            }
        }
        self.copies.retain(|copy| is_used.contains(copy.0));
        self.copies.sort_unstable();
        uses.sort_by_key(|entry| entry.0.index());

        let mut variable = Variable::new(func, &flow);
        for (uses, copies) in uses.chunk_by(|a, b| a.0 == b.0).zip(self.copies.chunk_by(|a, b| a.0 == b.0)) {
            let original = uses[0].0;
            let versions = std::iter::once(original).chain(copies.iter().map(|copy| copy.1));
            let placed = versions.filter_map(|value| Some((func.defining_block(value)?, value)));
            variable.begin(func.ty(original), placed.filter(|&(block, _)| flow.cfg.is_live(block)));
            for &(_, block, place) in uses {
                let value = variable.at_start(func, block);
                match place {
                    Use::Argument(inst, index) => func.args_mut(inst)[index as usize] = value,
                    Use::OnEdge(edge, index) => func.edge_args_mut(block, edge as usize)[index as usize] = value,
                }
            }
        }
        true
    }
}

/// A slot is imported as a new one.
fn import_constant(func: &mut Function, source: &Function, value: Value) -> Value {
    let ty = source.ty(value);
    match source.def(value) {
        Def::Bits(bits) => func.constant(ty, bits),
        Def::Wide(_) => func.constant_from_limbs(ty, source.limbs(value).expect("a wide constant has limbs"), 0),
        Def::Undef => func.undef(ty),
        Def::Global(global) => func.global_address(global, source.space(value)),
        Def::Function(function) => func.function_address(function),
        Def::Slot(slot) => func.add_slot(source.slots[slot]),
        Def::Result(_) | Def::Param(_) | Def::Alias(_) => unreachable!("a definition is copied before its uses"),
    }
}
