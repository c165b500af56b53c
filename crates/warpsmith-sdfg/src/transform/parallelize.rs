//! Makes sequential loops parallel where their iterations are independent, and else moves them into the map that they
//! hold, if its iterations are independent across the whole loop.

use super::flatten;
use super::inline::Producer;
use crate::tree::{Array, Axis, FirstUse, Map, Mentions, Resource, Schedule, Stmt, Tree};

pub fn run(tree: &mut Tree, body: &mut [Stmt]) -> bool {
    let everywhere = tree.mentions_in(body);
    in_list(tree, body, &everywhere, false)
}

fn in_list(tree: &mut Tree, body: &mut [Stmt], everywhere: &Mentions, is_in_kernel: bool) -> bool {
    let mut changed = false;
    for stmt in body {
        // Inside a kernel of the file's own, what is sequential is meant to be.
        if stmt.as_map().is_some_and(|map| matches!(map.schedule, Schedule::Kernel(_)) || tree.is_hand_scheduled(map)) {
            continue;
        }
        let is_inside = is_in_kernel || stmt.as_map().is_some_and(Map::is_parallel);
        stmt.bodies_mut().for_each(|inner| changed |= in_list(tree, inner, everywhere, is_inside));
        let Stmt::Map(map) = stmt else { continue };
        if map.is_parallel() || is_in_kernel && flatten::is_short(tree, map) {
            continue;
        }
        if let Some(mut private) = independent_iterations(tree, map, everywhere) {
            map.schedule = Schedule::Parallel;
            map.private.append(&mut private);
            changed = true;
        } else if !is_in_kernel {
            changed |= move_into_map(tree, map);
        }
    }
    changed
}

/// If the iterations are independent, the temporaries of which each then needs its own.
fn independent_iterations(tree: &mut Tree, map: &Map, everywhere: &Mentions) -> Option<Vec<Array>> {
    let mut effects = tree.effects(&map.body);
    let written = effects.writes.clone();
    effects.writes.extend(map.counters().map(Resource::from));
    // A map that stayed inside would lose its own parallelism.
    if effects.touches(Resource::Thread) || !flatten::is_possible(tree, map, &effects) {
        return None;
    }
    let (here, accesses, owned) = (tree.mentions_in(&map.body), tree.accesses(&map.body), map.all_private());
    let (mut private, mut highest_rank) = (Vec::new(), 0);
    let rank =
        |tree: &Tree, array: Array| tree.arrays[array].shape.iter().filter(|&&it| tree.as_int(it) != Some(1)).count();
    let mut counters = Vec::new();
    crate::tree::walk(&map.body, &mut |stmt| counters.extend(stmt.as_map().into_iter().flat_map(Map::counters)));
    for resource in written {
        let is_local = here.are_all(everywhere, resource);
        match resource {
            Resource::Var(var) if counters.contains(&var) => {}
            Resource::Var(_) if is_local && tree.first_use(&map.body, resource) != FirstUse::Read => {}
            Resource::Array(array) if owned.contains(&array) => {}
            Resource::Array(array)
                if tree.has_fixed_layout(array, &effects) && tree.separates(&map.axes, array, &accesses, &effects) =>
            {
                highest_rank = highest_rank.max(rank(tree, array));
            }
            Resource::Array(array) if is_local && tree.is_transient(array) && is_set_first(tree, &map.body, array) => {
                private.push(array);
            }
            _ => return None,
        }
    }
    // Together, the iterations' temporaries must not be of a higher order than their results.
    let fits = |&array: &Array| {
        rank(tree, array) < highest_rank && flatten::largest_shape(tree, array, &map.axes, &effects).is_some()
    };
    private.iter().chain(&map.private).all(fits).then_some(private)
}

/// Whether the first statement that names an array sets all of it.
fn is_set_first(tree: &mut Tree, body: &[Stmt], array: Array) -> bool {
    let first = body.iter().find(|stmt| tree.effects_of(stmt).touches(array));
    first.and_then(|stmt| Producer::of(tree, stmt)).is_some_and(|producer| producer.array == array)
}

/// Exchanges a loop with the one parallel map in it, which saves a launch for each iteration.
fn move_into_map(tree: &mut Tree, outer: &mut Map) -> bool {
    let [Stmt::Map(inner)] = &outer.body[..] else { return false };
    let mut effects = tree.effects(&outer.body);
    effects.writes.extend(outer.counters().map(Resource::from));
    let (accesses, owned) = (tree.accesses(&inner.body), inner.all_private());
    let is_fixed = |axis: &Axis| tree.is_invariant(axis.count, &effects);
    if !inner.is_parallel() || tree.is_hand_scheduled(inner) || !outer.axes.iter().chain(&inner.axes).all(is_fixed) {
        return false;
    }
    let mut shared =
        effects.arrays().filter(|&array| effects.writes.contains(&array.into()) && !owned.contains(&array));
    let is_sized = |array| tree.has_fixed_layout(array, &effects);
    if !outer.private.is_empty()
        || !effects.arrays().all(is_sized)
        || !shared.all(|array| tree.separates(&inner.axes, array, &accesses, &effects))
    {
        return false;
    }
    let Stmt::Map(inner) = &mut outer.body[0] else { return false };
    std::mem::swap(&mut outer.axes, &mut inner.axes);
    std::mem::swap(&mut outer.schedule, &mut inner.schedule);
    std::mem::swap(&mut outer.site, &mut inner.site);
    true
}
