//! Small rewrites that PTX has no use for, and without which C++ draws warnings or reads badly.

use warpsmith_ir::analysis::{Cfg, Dominators};
use warpsmith_ir::{Block, Builder, Def, Flags, Function, Inst, Op, SecondaryMap, Value, Values, fold};

pub fn run(func: &mut Function) {
    let cfg = Cfg::new(func);
    fold_constants(func, &cfg);
    sink_steps(func, &cfg);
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

/// Moves the step of a loop's counter to the end of the round, where `i = i + 1` needs no second variable.
fn sink_steps(func: &mut Function, cfg: &Cfg) {
    let dominators = Dominators::new(func, cfg);
    // For each step, the block that jumps back, and the first instruction there that reads it.
    let mut places = SecondaryMap::<Value, Option<(Block, Option<Inst>)>>::new();
    for &header in cfg.order() {
        let is_invariant = |value| func.defining_block(value).is_none_or(|block| cfg.rank(block) < cfg.rank(header));
        for edge in cfg.incoming(header).iter().filter(|edge| dominators.dominates(header, edge.from)) {
            for &arg in edge.args(func) {
                let operands = [Op::Add, Op::Sub, Op::PtrAdd].into_iter().find_map(|op| func.matches(arg, op));
                let is_counter = |value| func.def(value) == Def::Param(header);
                let stays = |value| is_invariant(value) && places[value].is_none();
                if operands.is_some_and(|[a, b]| is_counter(a) && stays(b) || stays(a) && is_counter(b)) {
                    places[arg] = Some((edge.from, None));
                }
            }
        }
    }
    for &block in cfg.order() {
        let of_insts = func.insts(block).flat_map(|inst| func.args(inst).iter().map(move |&arg| (arg, inst)));
        let of_edges = (0..func.edges(block).len()).flat_map(|edge| func.edge_args(block, edge));
        for (value, user) in of_insts.chain(of_edges.map(|&arg| (arg, func.terminator(block)))) {
            match places[value] {
                Some((latch, None)) if latch == block => places[value] = Some((latch, Some(user))),
                Some((latch, _)) if !dominators.dominates(latch, block) => places[value] = None,
                _ => {}
            }
        }
    }
    for (value, place) in places.iter() {
        if let (Some(step), Some((_, Some(user)))) = (func.defining_inst(value), *place) {
            func.remove(step);
            func.insert_before(step, user);
        }
    }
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
