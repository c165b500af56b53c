//! The order of the passes at each level. The driver times, dumps and verifies around each entry.

use warpsmith_ir::Function;

use crate::context::Context;
use crate::passes::*;

#[derive(Clone, Copy)]
pub struct Step {
    pub name: &'static str,
    /// Tells whether it changed anything.
    pub run: fn(&mut Function, &mut Context) -> bool,
    pub required: bool,
    /// What follows if the pass changed something.
    pub then: &'static [Step],
    /// How often the pass and what follows it may repeat.
    pub rounds: u32,
}

impl Step {
    const fn optional(name: &'static str, run: fn(&mut Function, &mut Context) -> bool) -> Self {
        Self { name, run, required: false, then: &[], rounds: 1 }
    }

    const fn required(name: &'static str, run: fn(&mut Function, &mut Context) -> bool) -> Self {
        Self { required: true, ..Self::optional(name, run) }
    }

    const fn then(self, then: &'static [Step]) -> Self {
        Self { then, ..self }
    }

    const fn repeat(self, rounds: u32) -> Self {
        Self { rounds, ..self }
    }
}

const REFLECT: Step = Step::required("reflect", reflect::run);
const BY_VALUE: Step = Step::required("by-value", by_value::run);
const SHARED_TABLES: Step = Step::required("shared-tables", shared_tables::run);
const SPACES: Step = Step::required("infer-spaces", infer_spaces::run);

const ADDRESSES: Step = Step::optional("addresses", simplify::run_late);
const BRANCHES: Step = Step::optional("branches", branches::run);
const COMPACT: Step = Step::optional("compact", inline::compact);
const CONSTANT_SLOTS: Step = Step::optional("constant-slots", constant_slots::run);
const DEAD_CODE: Step = Step::optional("dead-code", dead_code::run);
const DEAD_STORES: Step = Step::optional("dead-stores", dead_stores::run);
const FORWARD_LOADS: Step = Step::optional("forward-loads", forward_loads::run);
const FUSE: Step = Step::optional("fuse", fuse::run);
const HOIST: Step = Step::optional("hoist", hoist::run);
const IF_CONVERT: Step = Step::optional("if-convert", if_convert::run);
const INLINE: Step = Step::optional("inline", inline::run);
const PROPAGATE: Step = Step::optional("propagate", propagate::run);
const READ_ONLY_LOADS: Step = Step::optional("read-only-loads", read_only_loads::run);
const RECOMPUTE: Step = Step::optional("recompute", recompute::run);
const ROTATE: Step = Step::optional("rotate", rotate::run);
const SHARE_SLOTS: Step = Step::optional("share-slots", share_slots::run);
const SIMPLIFY: Step = Step::optional("simplify", simplify::run);
const SINK_STORES: Step = Step::optional("sink-stores", sink_stores::run);
const SLOT_ADDRESSES: Step = Step::optional("slot-addresses", slot_addresses::run);
const STEP_POINTERS: Step = Step::optional("step-pointers", step_pointers::run);
const SPLIT_ACCESSES: Step = Step::optional("split-accesses", split_accesses::run);
const SROA: Step = Step::optional("sroa", sroa::run);
const TEST_AFTER_STEP: Step = Step::optional("test-after-step", test_after_step::run);
const THREAD: Step = Step::optional("thread-jumps", thread_jumps::run);
const UNROLL_FULLY: Step = Step::optional("unroll", unroll::fully);
const UNROLL_PARTLY: Step = Step::optional("unroll-partly", unroll::partly);
const VECTORIZE: Step = Step::optional("vectorize", vectorize::run);

const CLEAN_UP: &[Step] = &[SIMPLIFY, DEAD_CODE, BRANCHES];

/// `-O0`.
pub const MINIMAL: &[Step] = &[REFLECT, SHARED_TABLES, BY_VALUE, SPACES, SLOT_ADDRESSES];

/// `-O1`.
pub const SHORT: &[Step] = &[
    REFLECT,
    SHARED_TABLES,
    BY_VALUE,
    SROA,
    SPACES,
    ADDRESSES,
    READ_ONLY_LOADS,
    VECTORIZE,
    FUSE,
    RECOMPUTE,
    TEST_AFTER_STEP,
    SHARE_SLOTS,
    SLOT_ADDRESSES,
];

/// The first half of `-O2`, for every function, callees first. It leaves a body that is fit to be inlined.
pub const CANONICAL: &[Step] = &[
    REFLECT,
    INLINE,
    SROA,
    DEAD_CODE,
    SIMPLIFY,
    BRANCHES,
    SROA.then(&[SIMPLIFY, DEAD_CODE]).repeat(6), // The last round freed pointers to slots from other slots.
    DEAD_CODE,
    COMPACT,
];

/// The second half, for the functions that are still used.
pub const FULL: &[Step] = &[
    SHARED_TABLES,
    BY_VALUE,
    SPLIT_ACCESSES.then(&[DEAD_CODE]),
    SROA.then(CLEAN_UP).repeat(3),
    THREAD.then(CLEAN_UP).repeat(4),
    PROPAGATE.then(CLEAN_UP),
    ROTATE.then(CLEAN_UP),
    IF_CONVERT.then(CLEAN_UP), // Before rotation, it would hide the test of a loop among other conditions.
    SPACES,                    // Known spaces rule out aliasing.
    READ_ONLY_LOADS,
    FORWARD_LOADS.then(&[SIMPLIFY]),
    HOIST,
    // Unrolling makes array indices constant, and with them the bounds of inner loops.
    UNROLL_FULLY.then(&[SIMPLIFY, DEAD_CODE, BRANCHES, SROA.then(&[SIMPLIFY, DEAD_CODE]).repeat(2), HOIST]).repeat(6),
    SPLIT_ACCESSES.then(&[DEAD_CODE, SROA, SIMPLIFY, IF_CONVERT, BRANCHES]),
    SPACES,
    CONSTANT_SLOTS.then(&[SPACES]).repeat(3),
    SINK_STORES.then(&[SROA, BRANCHES]),
    STEP_POINTERS.then(&[DEAD_CODE]),
    UNROLL_PARTLY,
    BRANCHES,
    ADDRESSES,
    READ_ONLY_LOADS,
    FORWARD_LOADS.then(&[SIMPLIFY]), // Neighbouring addresses now share a base.
    DEAD_STORES,
    DEAD_CODE,
    BRANCHES,
    IF_CONVERT,
    HOIST,
    BRANCHES,
    VECTORIZE,
    FUSE,
    RECOMPUTE,
    TEST_AFTER_STEP,
    SHARE_SLOTS,
    SLOT_ADDRESSES,
];

/// Every name that [`Options`](crate::Options) may mention, in alphabetical order.
pub fn pass_names() -> Vec<&'static str> {
    let mut steps: Vec<&Step> = [MINIMAL, SHORT, CANONICAL, FULL].into_iter().flatten().collect();
    let mut names = Vec::new();
    while let Some(step) = steps.pop() {
        names.push(step.name);
        steps.extend(step.then);
    }
    names.sort_unstable();
    names.dedup();
    names
}
