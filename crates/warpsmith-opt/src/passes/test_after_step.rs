//! Has a loop test its counter after the step: `i + 64 < 512` in place of `i < 448`.
//!
//! LLVM's optimizer prefers the second form. `ptxas` unrolls only the first, which also needs one register less.

use warpsmith_ir::{Flags, Function, IntCond};

use crate::analysis::facts::{estimate, is_within, limits};
use crate::analysis::induction::{Cycle, Test};
use crate::context::Context;
use crate::edit::before_terminator;

/// How many operations deep the counter's first value is followed.
const DEPTH: u32 = 4;

pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    let flow = cx.flow(func);
    let (loops, mut changed) = (flow.loops(func), false);
    for current in loops.inside_out().filter(|&current| !loops.has_inner_loops(current)) {
        let Some(cycle) = Cycle::at(&flow, loops.header(current)) else { continue };
        let test = cycle.tests(func, &flow).next().filter(|test| test.edge == cycle.latch && test.decides);
        changed |= test.filter(|test| !test.after_step).and_then(|test| move_test(func, cx, test)).is_some();
    }
    changed
}

fn move_test(func: &mut Function, cx: &Context, test: Test) -> Option<()> {
    use IntCond::*;
    let Test { edge, counter, cond, bound, .. } = test;
    let (step, end) = (i128::from(func.as_signed(counter.step)?), i128::from(func.as_signed(bound)?));
    let width = func.ty(bound).is_int().then(|| func.bits(bound))?;
    let [first, by, up_to] = [counter.init, counter.step, bound].map(|value| estimate(func, cx, value, DEPTH));
    let (min, max) = test.extent(first, by, up_to, width)?.values;
    let (least, most) = limits(width);
    let least = if matches!(cond, Ult | Ule | Ugt | Uge) { 0 } else { least };
    is_within((min.min(end) + step, max.max(end) + step), (least, most)).then_some(())?;

    // The last round's sum was unused, and so its promises may not have held.
    func.set_flags(func.defining_inst(counter.next)?, Flags::NSW);
    let cond = if edge.edge() == 0 { cond } else { cond.inverse() };
    let moved = before_terminator(func, edge.from).icmp_constant(cond, counter.next, (end + step) as i64);
    let branch = func.terminator(edge.from);
    func.args_mut(branch)[0] = moved;
    Some(())
}
