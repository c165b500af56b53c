//! What the writer knows of a function beforehand: the order of its blocks, and where each value is last used.
//!
//! The order has every block after its dominators. One walk backwards therefore meets all uses of a value before its
//! definition, and so also finds the instructions that nothing needs.

use warpsmith_ir::analysis::{Cfg, Dominators, Loops};
use warpsmith_ir::{Block, Def, EntityRef, Function, Input, Inst, Op, Space, Symbols, Type, Value};

use super::text::Class;
use crate::common::{is_removable, split_address};

/// A place in the order of the instructions. Zero is before all of them.
type Position = u32;

#[derive(Clone, Copy, Default)]
struct ValueFacts {
    /// Zero for a constant, and for a value that only renames another's register.
    defined: Position,
    /// Counts the uses of the values that share its register, too.
    last_use: Position,
    uses: u32,
    /// The value whose register it takes. One that lends its register to a parameter names itself.
    owner: Option<Value>,
}

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    rank: u32,
    start: Position,
    /// Where a jump back reads its arguments. All else that the terminator reads counts as one later.
    end: Position,
    /// How many edges lead back to it, and the rank of the last block that has one.
    back_edges: u32,
    last_latch: u32,
    /// The rank of the block that has the last edge but one to it.
    last_source_but_one: Option<u32>,
    last_source: Option<u32>,
    /// The latest block up to this one that is jumped back to from this one or a later one.
    header: Option<Block>,
}

pub struct Plan {
    pub order: Vec<Block>,
    /// The instructions to write, last first.
    pub needed: Vec<Inst>,
    blocks: Vec<BlockFacts>,
    values: Vec<ValueFacts>,
    /// Each result of assembly that starts out as an argument, with its block and that argument, last first.
    ties: Vec<(Block, Value, Value)>,
}

impl Plan {
    pub fn new(func: &Function, symbols: &Symbols) -> Self {
        let mut plan = Self {
            order: block_order(func),
            needed: Vec::with_capacity(func.inst_count()),
            blocks: vec![BlockFacts::default(); func.block_count()],
            values: vec![ValueFacts::default(); func.value_count()],
            ties: Vec::new(),
        };
        plan.find_back_edges(func);
        let mut position = Position::MAX;
        for rank in (0..plan.order.len()).rev() {
            position = plan.visit_block(func, symbols, plan.order[rank], position);
        }
        if !plan.ties.is_empty() {
            plan.share_tied_registers(func);
        }
        plan
    }

    fn find_back_edges(&mut self, func: &Function) {
        for (rank, block) in self.order.iter().enumerate() {
            self.blocks[block.index()].rank = rank as u32;
        }
        for (rank, &block) in (0..).zip(&self.order) {
            for edge in func.edges(block) {
                let target = &mut self.blocks[edge.target.index()];
                target.last_source_but_one = target.last_source.replace(rank);
                if target.rank <= rank {
                    target.back_edges += 1;
                    target.last_latch = rank;
                }
            }
        }
        let mut open: Vec<Block> = Vec::new();
        for (rank, &block) in (0..).zip(&self.order) {
            while open.pop_if(|header| self.blocks[header.index()].last_latch < rank).is_some() {}
            if self.is_jumped_back_to(block) {
                open.push(block);
            }
            self.blocks[block.index()].header = open.last().copied();
        }
    }

    /// Numbers the block's instructions downwards from `after`, and gives its start.
    fn visit_block(&mut self, func: &Function, symbols: &Symbols, block: Block, after: Position) -> Position {
        let end = after - 2;
        let back_edges = func.edges(block).iter().filter(|edge| self.goes_back(block, edge.target)).count();
        for (index, edge) in func.edges(block).iter().enumerate() {
            let goes_back = self.goes_back(block, edge.target);
            for (&arg, &param) in func.edge_args(block, index).iter().zip(func.params(edge.target)) {
                if goes_back || self.is_used(param) {
                    self.read(func.resolve(arg), end + u32::from(!goes_back || back_edges > 1));
                }
            }
        }
        let mut position = end + 1;
        for inst in std::iter::successors(func.last_inst(block), |&inst| func.prev_inst(inst)) {
            if func.results(inst).any(|result| self.is_used(result)) || !is_removable(func, symbols, inst) {
                self.needed.push(inst);
                self.visit_inst(func, symbols, inst, position);
                position = position.min(end) - 1;
            }
        }
        for param in func.params(block) {
            self.values[param.index()].defined = position;
        }
        self.blocks[block.index()] = BlockFacts { start: position, end, ..self.blocks[block.index()] };
        position
    }

    #[inline]
    fn visit_inst(&mut self, func: &Function, symbols: &Symbols, inst: Inst, position: Position) {
        if only_renames(func, inst) {
            let result = self.values[func.result(inst).index()];
            let source = &mut self.values[func.arg(inst, 0).index()];
            source.last_use = source.last_use.max(result.last_use);
            source.uses = source.uses.saturating_add(result.uses);
            return;
        }
        for result in func.results(inst) {
            self.values[result.index()].defined = position;
        }
        let (op, mut args) = (func.op(inst), func.args(inst).iter().map(|&arg| func.resolve(arg)));
        if let Op::Asm(asm) = op {
            for (arg, input) in args.zip(&symbols.asms[asm].inputs) {
                match *input {
                    Input::Address(_) | Input::Literal => self.read(split_address(func, arg).0, position),
                    Input::Tied(result) => {
                        let result = func.results(inst).get(result.into());
                        self.read(arg, position.max(self.values[result.index()].last_use));
                        self.ties.extend(func.block_of(inst).map(|block| (block, result, arg)));
                    }
                    Input::Register | Input::RegisterOrLiteral => self.read(arg, position),
                }
            }
            return;
        }
        if let Some(address) = op.access().and_then(|_| args.next()) {
            self.read(split_address(func, address).0, position);
        }
        args.for_each(|arg| self.read(arg, position));
    }

    /// Keeps a value that assembly updates in one register, also on its way out of a loop.
    ///
    /// `ptxas` serializes `wgmma` if an accumulator is moved while the instruction may be in flight.
    fn share_tied_registers(&mut self, func: &Function) {
        for (block, result, arg) in std::mem::take(&mut self.ties).into_iter().rev() {
            if self.may_consume(block, arg) && func.ty(arg) != Type::Ptr(Space::Param) {
                self.values[result.index()].owner = Some(self.owner(arg));
            }
        }
        for rank in 0..self.order.len() {
            let block = self.order[rank];
            for (index, edge) in func.edges(block).iter().enumerate() {
                for (&arg, &exit) in func.edge_args(block, index).iter().zip(func.params(edge.target)) {
                    let Some(carried) = self.values[func.resolve(arg).index()].owner else { continue };
                    let is_free = |value: Value| self.is_used(value) && self.values[value.index()].owner.is_none();
                    if let Def::Param(header) = func.def(carried)
                        && is_free(carried)
                        && is_free(exit)
                        && self.ends_before(carried, header, edge.target)
                    {
                        self.values[carried.index()].owner = Some(exit);
                        self.values[exit.index()].owner = Some(exit);
                    }
                }
            }
        }
    }

    /// Whether a parameter of `header` is dead from `exit` on, and on all edges to `exit` but one.
    fn ends_before(&self, param: Value, header: Block, exit: Block) -> bool {
        let (header, exit) = (self.blocks[header.index()], self.blocks[exit.index()]);
        self.values[param.index()].last_use < exit.start
            && exit.last_source_but_one.is_none_or(|source| source < header.rank)
            && exit.header.is_none_or(|around| self.blocks[around.index()].rank < header.rank)
    }

    /// The value whose register `value` takes: mostly itself.
    #[inline]
    pub fn owner(&self, value: Value) -> Value {
        let step = |value: Value| self.values[value.index()].owner;
        step(value).map_or(value, |owner| step(owner).unwrap_or(owner))
    }

    #[inline]
    fn read(&mut self, value: Value, position: Position) {
        let facts = &mut self.values[value.index()];
        facts.last_use = facts.last_use.max(position);
        facts.uses = facts.uses.saturating_add(1);
    }

    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.values[value.index()].uses != 0
    }

    pub fn goes_back(&self, from: Block, to: Block) -> bool {
        self.blocks[to.index()].rank <= self.blocks[from.index()].rank
    }

    pub fn is_jumped_back_to(&self, block: Block) -> bool {
        self.blocks[block.index()].back_edges != 0
    }

    pub fn follows(&self, block: Block, next: Block) -> bool {
        self.blocks[block.index()].rank + 1 == self.blocks[next.index()].rank
    }

    /// Whether the one instruction in `block` that uses `value` may overwrite its register.
    pub fn may_consume(&self, block: Block, value: Value) -> bool {
        let value = self.values[value.index()];
        value.uses == 1 && value.defined >= self.blocks[block.index()].start
    }

    /// Whether a parameter of `to` may be set at the end of `from` even if the other edge is then taken.
    pub fn may_set_early(&self, from: Block, to: Block, param: Value) -> bool {
        self.is_dead_after(self.blocks[from.index()].end, from, to, param)
    }

    /// Whether `arg`, which `from` passes to `param` on its only edge to `to`, may be computed in `param`'s register.
    pub fn may_compute_in_place(&self, from: Block, to: Block, arg: Value, param: Value) -> bool {
        let (block, arg) = (self.blocks[from.index()], self.values[arg.index()]);
        // Only another edge back to `to` could overwrite the register while a later block still wants `arg`.
        let stays_intact =
            arg.last_use <= block.end + 1 || self.goes_back(from, to) && self.blocks[to.index()].back_edges == 1;
        let is_shared = self.values[param.index()].owner.is_some();
        arg.defined > block.start && !is_shared && stays_intact && self.is_dead_after(arg.defined, from, to, param)
    }

    /// A parameter is live only in blocks that its own dominates. Past its last use, control can get back to a use
    /// only through that block, which sets it anew, or by a jump back to a block in between.
    fn is_dead_after(&self, position: Position, from: Block, to: Block, param: Value) -> bool {
        !self.goes_back(from, to)
            || self.blocks[from.index()].header == Some(to) && self.values[param.index()].last_use <= position
    }
}

/// Reverse postorder, but with each loop in one piece, and with dead ends such as panics out of the way.
fn block_order(func: &Function) -> Vec<Block> {
    if func.edges(func.entry()).is_empty() {
        return vec![func.entry()];
    }
    let cfg = Cfg::new(func);
    let mut order = cfg.order().to_vec();
    // A loop of one block is in one piece already.
    if order.iter().any(|&block| func.edges(block).iter().any(|edge| cfg.rank(edge.target) < cfg.rank(block))) {
        let loops = Loops::new(func, &cfg, &Dominators::new(func, &cfg));
        // The next free place in each loop, and last in the function as a whole.
        let mut free = vec![0; loops.inside_out().len() + 1];
        let outside = free.len() - 1;
        for &block in cfg.order() {
            if let Some(inner) = loops.headed_by(block) {
                let outer = loops.parent(inner).map_or(outside, |outer| outer.index());
                free[inner.index()] = free[outer];
                free[outer] += loops.blocks(inner).len();
            }
            let place = &mut free[loops.innermost(block).map_or(outside, |inner| inner.index())];
            order[*place] = block;
            *place += 1;
        }
    }
    let dead_ends: Vec<Block> =
        order.extract_if(.., |block| func.op(func.terminator(*block)) == Op::Unreachable).collect();
    order.extend(dead_ends);
    order
}

/// Whether the result is the argument's register under another type.
#[inline(always)]
pub fn only_renames(func: &Function, inst: Inst) -> bool {
    match func.op(inst) {
        Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Freeze => true,
        Op::Trunc => keeps_class(func, inst),
        _ => false,
    }
}

fn keeps_class(func: &Function, inst: Inst) -> bool {
    let class = |value| Class::of(func.ty(value), func.widths);
    class(func.args(inst)[0]) == class(func.result(inst))
}
