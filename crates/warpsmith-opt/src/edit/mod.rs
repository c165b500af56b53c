//! Changes that several passes make.

pub mod copy;
pub mod relocate;
pub mod ssa;
pub mod words;

use std::rc::Rc;

use smallvec::SmallVec;
use warpsmith_ir::analysis::{Cfg, Incoming};
use warpsmith_ir::{Block, Builder, Function, Value, Values};

use crate::context::{Context, Flow};

/// Drops the parameters that `keep` rejects, and their arguments.
pub fn retain_params(func: &mut Function, cfg: &Cfg, block: Block, keep: impl Fn(&Function, Value) -> bool) -> bool {
    if func.params(block).iter().all(|&param| keep(func, param)) {
        return false;
    }
    let kept: SmallVec<[bool; 32]> = func.params(block).iter().map(|&param| keep(func, param)).collect();
    let filter = |values: &[Value]| -> SmallVec<[Value; 16]> {
        values.iter().zip(&kept).filter_map(|(&value, &kept)| kept.then_some(value)).collect()
    };
    func.set_params(block, &filter(func.params(block)));
    for edge in cfg.incoming(block) {
        func.set_edge_args(edge.from, edge.edge(), &filter(edge.args(func)));
    }
    true
}

/// Drops the parameters that were replaced by other values.
pub fn drop_replaced_params(func: &mut Function, cfg: &Cfg, block: Block) -> bool {
    retain_params(func, cfg, block, |func, param| func.resolve(param) == param)
}

/// A builder in front of the block's terminator.
pub fn before_terminator(func: &mut Function, block: Block) -> Builder<'_> {
    let terminator = func.terminator(block);
    Builder::before(func, terminator)
}

/// A builder in front of the block's first instruction.
pub fn at_start(func: &mut Function, block: Block) -> Builder<'_> {
    let first = func.first_inst(block).expect("a live block is not empty");
    Builder::before(func, first)
}

/// Joins a block that ends in a jump with its target, which has no other way in.
pub fn absorb_successor(func: &mut Function, block: Block) {
    let successor = func.edges(block)[0].target;
    for index in 0..func.params(successor).len() {
        func.replace(func.params(successor)[index], func.edge_args(block, 0)[index]);
    }
    func.reopen(block);
    func.move_tail(func.first_inst(successor).expect("a live block is not empty"), block);
}

/// Leads `edges` to their common `target` by way of one new block.
pub fn funnel(func: &mut Function, edges: &[Incoming], target: Block) -> Block {
    let (block, origin) = (func.add_block(), func.origin(func.terminator(edges[0].from)));
    let args: Values = match *edges {
        [only] => {
            let args = only.args(func).into();
            func.set_edge_args(only.from, only.edge(), &[]);
            args
        }
        _ => {
            Values::from_slice(func.params(target)).iter().map(|&param| func.add_param(block, func.ty(param))).collect()
        }
    };
    Builder::at_end(func, block, origin).jump(target, &args);
    for edge in edges {
        func.redirect_edge(edge.from, edge.edge(), block);
    }
    block
}

/// Gives each loop one latch, and one way in, from a block that leads nowhere else.
pub fn normalize_loops(func: &mut Function, cx: &mut Context) -> Rc<Flow> {
    let flow = cx.flow(func);
    let loops = flow.loops(func);
    for header in loops.inside_out().map(|found| loops.header(found)) {
        let (latches, entries): (SmallVec<[Incoming; 4]>, SmallVec<[Incoming; 4]>) =
            flow.cfg.incoming(header).iter().copied().partition(|edge| flow.dominators.dominates(header, edge.from));
        if entries.len() > 1 || func.edges(entries[0].from).len() > 1 {
            funnel(func, &entries, header);
        }
        if latches.len() > 1 {
            funnel(func, &latches, header);
        }
    }
    cx.flow(func)
}
