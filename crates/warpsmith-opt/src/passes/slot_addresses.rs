//! In a function that calls others, makes a slot's generic address in each block that uses it, and not once at the start.
//!
//! `ptxas` would keep that address, and the local one that it is made from, in uniform registers. It then lets a call on
//! one side of a divergent branch overwrite the register that the other side has yet to read.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Def, Function, Op, Space, Value};

use crate::context::Context;
use crate::edit::at_start;

pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    if func.slots.is_empty() {
        return false;
    }
    let flow = cx.flow(func);
    let blocks = flow.cfg.order();
    if !blocks.iter().flat_map(|&block| func.insts(block)).any(|inst| matches!(func.op(inst), Op::Call(_))) {
        return false;
    }
    let mut copies = FxHashMap::default();
    for &block in &blocks[1..] {
        let mut made_here = |func: &mut Function, value: Value| {
            let cast = func.defining_inst(func.resolve(value)).filter(|&inst| func.op(inst) == Op::SpaceCast)?;
            let slot = func.arg(cast, 0);
            let is_far = matches!(func.def(slot), Def::Slot(_)) && func.block_of(cast) != Some(block);
            let copy = || at_start(func, block).space_cast(slot, Space::Generic);
            is_far.then(|| *copies.entry((slot, block)).or_insert_with(copy))
        };
        let mut walk = func.walk(block);
        while let Some(inst) = walk.next(func) {
            for index in 0..func.args(inst).len() {
                let arg = func.args(inst)[index];
                func.args_mut(inst)[index] = made_here(func, arg).unwrap_or(arg);
            }
        }
        for edge in 0..func.edges(block).len() {
            for index in 0..func.edge_args(block, edge).len() {
                let arg = func.edge_args(block, edge)[index];
                func.edge_args_mut(block, edge)[index] = made_here(func, arg).unwrap_or(arg);
            }
        }
    }
    !copies.is_empty()
}
