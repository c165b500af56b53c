//! Removes the assignments and stores whose values nothing reads.

use rustc_hash::FxHashSet;

use crate::tree::{Expr, Op, Resource, Stmt, Tree};

/// How many stores back one looks for the stores that they overwrite.
const MOST_OVERWRITTEN: usize = 32;

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) {
    let visible = tree.arrays.keys().filter(|&array| !tree.is_transient(array)).map(Resource::from);
    sweep(tree, body, &mut visible.collect());
}

/// Goes backwards. `live` has what is read further on, or anywhere in a loop around this point.
fn sweep(tree: &mut Tree, body: &mut Vec<Stmt>, live: &mut FxHashSet<Resource>) {
    // The variables and elements that the rest of this list writes before it reads them.
    let mut overwritten: Vec<Expr> = Vec::new();
    let mut kept = Vec::with_capacity(body.len());
    while let Some(mut stmt) = body.pop() {
        let target = match stmt {
            Stmt::Assign(var, _) => Some((tree.var(var), Resource::from(var))),
            Stmt::Store(element, _) | Stmt::Update(element, ..) => Some((element, tree.array_of(element).into())),
            _ => None,
        };
        let is_idle = |target| matches!(stmt, Stmt::Assign(_, value) | Stmt::Store(_, value) if value == target);
        if target
            .is_some_and(|(target, whole)| !live.contains(&whole) || overwritten.contains(&target) || is_idle(target))
        {
            continue;
        }
        if matches!(stmt, Stmt::Loop(..) | Stmt::Map(_)) {
            live.extend(tree.effects_of(&stmt).reads);
        }
        stmt.bodies_mut().for_each(|inner| sweep(tree, inner, live));
        tree.own_reads(&stmt, &mut |read| _ = live.insert(read));

        if target.is_none() && (stmt.escapes() || stmt.has_thread_blocks()) {
            overwritten.clear();
        }
        if let (Some((target, _)), false) = (target, matches!(stmt, Stmt::Update(..))) {
            overwritten.drain(..overwritten.len().saturating_sub(MOST_OVERWRITTEN));
            overwritten.push(target);
        }
        if !overwritten.is_empty() {
            let effects = tree.effects_of(&stmt);
            overwritten.retain(|&target| match tree.op(target) {
                Op::Load(array) => {
                    let stays = |read| read == array.into() || !effects.writes.contains(&read);
                    let is_direct = tree.operands(target).iter().all(|&index| !tree.mentions(index, array));
                    !effects.reads.contains(&array.into()) && is_direct && tree.reads(target).all(stays)
                }
                _ => !effects.reads.contains(&tree.leaves(target)[0]),
            });
        }
        kept.push(stmt);
    }
    body.extend(kept.into_iter().rev());
}
