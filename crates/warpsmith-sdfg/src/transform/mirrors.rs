//! Drops the copies between an argument and the transient that mirrors it.
//!
//! DaCe's GPU transformation copies each argument to the device and back. Here arguments are on the device already.

use rustc_hash::FxHashMap;

use super::inline::Producer;
use crate::tree::{Array, Effects, Op, Role, Stmt, Tree, walk_mut};

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) {
    let effects: Vec<Effects> = body.iter().map(|stmt| tree.effects_of(stmt)).collect();
    let copies: Vec<_> = body.iter().map(|stmt| whole_copy(tree, stmt)).collect();
    let (mut originals, mut dropped) = (FxHashMap::<Array, Array>::default(), vec![false; body.len()]);
    for &(to, from) in copies.iter().flatten() {
        let (mirror, original) = if tree.is_transient(to) { (to, from) } else { (from, to) };
        let is_argument = matches!(tree.arrays[original].role, Role::Argument | Role::Result);
        let is_taken = originals.contains_key(&mirror) || originals.values().any(|&taken| taken == original);
        if !tree.is_transient(mirror) || !is_argument || is_taken {
            continue;
        }
        let uses: Vec<usize> = (0..body.len()).filter(|&at| effects[at].touches(mirror)).collect();
        let (first, last) = (uses[0], uses[uses.len() - 1]);
        let (copies_in, copies_out) =
            (copies[first] == Some((mirror, original)), copies[last] == Some((original, mirror)));
        let between = first + usize::from(copies_in)..last + usize::from(!copies_out);
        let writes = |array: Array| between.clone().any(|at| effects[at].writes.contains(&array.into()));
        let is_read_only = copies_in && !writes(mirror) && !writes(original);
        let stands_in = copies_out && between.clone().all(|at| !effects[at].touches(original) && !body[at].escapes());
        if is_read_only || stands_in {
            originals.insert(mirror, original);
            dropped[first] |= copies_in;
            dropped[last] |= copies_out;
        }
    }
    let mut dropped = dropped.into_iter();
    body.retain(|_| dropped.next() == Some(false));
    let mut done = FxHashMap::default();
    let mut rename = |tree: &mut Tree, part| match tree.op(part) {
        Op::Load(array) if let Some(&original) = originals.get(&array) => {
            tree.make(Op::Load(original), tree.dtype(part), tree.operands(part).into())
        }
        _ => part,
    };
    walk_mut(body, &mut |stmt| stmt.change_exprs(&mut |expr| tree.rewrite(expr, &mut done, &mut rename)));
}

/// The destination and the source of a copy between two arrays of one layout.
fn whole_copy(tree: &mut Tree, stmt: &Stmt) -> Option<(Array, Array)> {
    let Producer { array: to, element, value, .. } = Producer::of(tree, stmt)?;
    let Op::Load(from) = tree.op(value) else { return None };
    let layout = |array: Array| (&tree.arrays[array].shape, &tree.arrays[array].strides);
    (tree.operands(element) == tree.operands(value) && layout(to) == layout(from)).then_some((to, from))
}
