//! Transformations of the loop tree, which aim at few kernels with many threads and no temporaries between them.
//!
//! Each keeps the order of the floating-point operations of every element, and does nothing where it cannot prove
//! that the result stays the same.

mod counted_loops;
mod dead_code;
mod flatten;
mod fuse;
mod inline;
mod mirrors;
mod parallelize;
mod propagate;
mod scalars;
mod tidy;

use crate::tree::{Stmt, Tree};

const MOST_ROUNDS: usize = 8;

/// Without `optimize` each map stays a kernel of its own, and each loop a loop.
pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>, optimize: bool) {
    tidy::run(tree, body);
    scalars::promote(tree, body);
    // This also moves the load of a tasklet's input under the condition that guards it.
    simplify(tree, body);
    if optimize {
        restructure(tree, body);
    }
    flatten::keep_unbounded_on_host(tree, body);
}

fn restructure(tree: &mut Tree, body: &mut Vec<Stmt>) {
    if counted_loops::run(tree, body) {
        simplify(tree, body);
    }
    mirrors::run(tree, body);
    for _ in 0..MOST_ROUNDS {
        // These open the way for each other: a loop may become parallel once its temporaries are gone, and then fuse.
        let changes = [
            inline::run(tree, body),
            fuse::run(tree, body),
            scalars::localize(tree, body),
            parallelize::run(tree, body),
            flatten::run(tree, body),
        ];
        if !changes.contains(&true) {
            break;
        }
        simplify(tree, body);
    }
}

fn simplify(tree: &mut Tree, body: &mut Vec<Stmt>) {
    // A branch that tidying has made a selection can be propagated in turn.
    for _ in 0..MOST_ROUNDS {
        propagate::run(tree, body);
        dead_code::run(tree, body);
        if !tidy::run(tree, body) {
            break;
        }
    }
}
