//! Two small rewrites that PTX has no use for, and without which C++ draws warnings or reads badly.

use warpsmith_ir::analysis::Cfg;
use warpsmith_ir::{Block, Builder, Flags, Function, Op, Values, fold};

pub fn run(func: &mut Function) {
    let cfg = Cfg::new(func);
    fold_constants(func, &cfg);
    for &block in cfg.order() {
        let is_bare_end =
            func.insts(block).all(|inst| matches!(func.op(inst), Op::Return | Op::Trap | Op::Unreachable));
        if is_bare_end && cfg.incoming(block).len() > 1 {
            copy_for_each_edge(func, &cfg, block);
        }
    }
}

/// `-O0` leaves things like `x < 0u` and `1.0f / 0.0f`, which compilers complain of.
fn fold_constants(func: &mut Function, cfg: &Cfg) {
    for &block in cfg.order() {
        let mut walk = func.walk(block);
        while let Some(inst) = walk.next(func) {
            let (op, args) = (func.op(inst), Values::from_slice(func.args(inst)));
            if op.is_pure()
                && let Some(value) = fold::fold(func, op, func.flags(inst), &args, func.ty(func.result(inst)))
            {
                func.replace_inst(inst, value);
            }
        }
    }
    func.refresh_all();
}

/// `return x;` where it happens is clearer than a jump to it.
fn copy_for_each_edge(func: &mut Function, cfg: &Cfg, block: Block) {
    let mut latest: Option<(Block, Values, Block)> = None;
    for edge in cfg.incoming(block) {
        let args = Values::from_slice(edge.args(func));
        // The cases of one `switch` share their copy.
        let copy = match latest.take_if(|(from, known, _)| *from == edge.from && *known == args) {
            Some((.., copy)) => copy,
            None => copy_with(func, block, &args),
        };
        func.set_edge(edge.from, edge.edge(), copy, &[]);
        latest = Some((edge.from, args, copy));
    }
}

fn copy_with(func: &mut Function, block: Block, args: &Values) -> Block {
    let (copy, mut walk) = (func.add_block(), func.walk(block));
    while let Some(inst) = walk.next(func) {
        let argument =
            |&value| func.params(block).iter().position(|&param| param == value).map_or(value, |index| args[index]);
        let (op, values, origin) =
            (func.op(inst), func.args(inst).iter().map(argument).collect::<Values>(), func.origin(inst));
        Builder::at_end(func, copy, origin).inst(op, Flags::NONE, &values, &[]);
    }
    copy
}
