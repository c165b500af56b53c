//! Fuses parallel maps of the same counts, if each iteration of the second needs only the same one of the first.

use std::collections::BTreeSet;

use crate::tree::{AccessKind, Effects, Map, Resource, Schedule, Stmt, Tree};

/// How many statements back a map looks for a partner.
const REACH: usize = 16;
/// A kernel takes each array as a parameter, and keeps its address in registers.
const MOST_ARRAYS: usize = 64;
/// Each fusion looks through all of the fused map.
const MOST_STATEMENTS: usize = 200;

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) -> bool {
    let mut changed = false;
    for stmt in body.iter_mut() {
        if !stmt.as_map().is_some_and(|map| tree.is_hand_scheduled(map)) {
            stmt.bodies_mut().for_each(|inner| changed |= run(tree, inner));
        }
    }
    if body.iter().filter(|stmt| stmt.as_map().is_some_and(Map::is_parallel)).count() < 2 {
        return changed;
    }
    let mut done: Vec<Entry> = Vec::new();
    let mut rest = std::mem::take(body).into_iter().peekable();
    while let Some(stmt) = rest.next() {
        let effects = tree.effects_of(&stmt);
        let is_open = stmt.as_map().is_some_and(|map| is_fusible(tree, map) && !starts(tree, map, rest.peek()));
        let entry = Entry { is_open, is_barrier: stmt.escapes(), stmt, effects };
        changed |= place(tree, &mut done, entry);
    }
    body.extend(done.into_iter().map(|entry| entry.stmt));
    changed
}

struct Entry {
    stmt: Stmt,
    effects: Effects,
    /// Whether it is a map that may fuse.
    is_open: bool,
    /// Whether what follows it may not run.
    is_barrier: bool,
}

/// Adds a statement, into an earlier map if it can. Tells whether it fused.
fn place(tree: &mut Tree, done: &mut Vec<Entry>, entry: Entry) -> bool {
    let reach = if entry.is_open { REACH } else { 0 };
    for position in (0..done.len()).rev().take(reach) {
        let (partner, between) = (&done[position], &done[position + 1..]);
        let passes = |mover: &Entry| between.iter().all(|it| it.effects.conflicts(&mover.effects).next().is_none());
        if partner.is_barrier {
            break;
        }
        let moves_up = partner.is_open && passes(&entry);
        if let Some(second) =
            (moves_up || partner.is_open && passes(partner)).then(|| aligned(tree, partner, &entry)).flatten()
        {
            let mut fused = done.remove(position);
            if let Stmt::Map(first) = &mut fused.stmt {
                first.body.extend(second.body);
                first.private.extend(second.private);
            }
            fused.effects.add(&entry.effects);
            done.insert(if moves_up { position } else { done.len() }, fused);
            return true;
        }
    }
    done.push(entry);
    false
}

/// The second map in terms of the first one's counters, if the two can and should be one.
fn aligned(tree: &mut Tree, first: &Entry, second: &Entry) -> Option<Map> {
    let (a, b) = (first.stmt.as_map()?, second.stmt.as_map()?);
    if a.body.len() > MOST_STATEMENTS {
        return None;
    }
    let same_counts = a.axes.iter().map(|axis| axis.count).eq(b.axes.iter().map(|axis| axis.count));
    let shares = second.effects.arrays().any(|array| first.effects.touches(array));
    let arrays = first.effects.arrays().chain(second.effects.arrays()).filter(|&array| !tree.is_transient(array));
    let has_loop_temporary = b
        .private
        .iter()
        .chain(&b.all_private())
        .any(|&it| b.counters().any(|counter| tree.layout_reads(it).any(|read| read == counter.into())));
    // Maps that share nothing may want different orders of their axes.
    if !same_counts || !shares && a.axes.len() > 1 || arrays.count() > MOST_ARRAYS || has_loop_temporary {
        return None;
    }
    let mut both = first.effects.clone();
    both.add(&second.effects);
    if !b.axes.iter().all(|axis| tree.is_invariant(axis.count, &both)) {
        return None;
    }
    let mut renamed = b.clone();
    let counters: Vec<_> = b.counters().zip(a.counters()).map(|(own, other)| (own, tree.var(other))).collect();
    tree.substitute_in(&mut renamed.body, &[], &counters);
    renamed.axes.clone_from(&a.axes);

    let accesses = [tree.accesses(&a.body), tree.accesses(&renamed.body)].concat();
    let is_safe = first.effects.conflicts(&second.effects).all(|conflict| match conflict {
        Resource::Array(array) => tree.separates(&a.axes, array, &accesses, &both),
        _ => false,
    });
    // A kernel can reduce along only one set of axes.
    let mut kept = reductions(tree, a);
    kept.extend(reductions(tree, &renamed));
    (is_safe && kept.len() <= 1).then_some(renamed)
}

/// For the updates in which iterations meet, the positions of the axes that tell their elements apart.
fn reductions(tree: &Tree, map: &Map) -> BTreeSet<Vec<usize>> {
    let (private, accesses) = (map.all_private(), tree.accesses(&map.body));
    let updates = accesses.iter().filter(|it| matches!(it.kind, AccessKind::Update(_)) && !private.contains(&it.array));
    let kept = |element| {
        (0..map.axes.len()).filter(|&axis| tree.mentions(element, map.axes[axis].counter)).collect::<Vec<_>>()
    };
    updates.map(|update| kept(update.element)).filter(|kept| kept.len() < map.axes.len()).collect()
}

fn is_fusible(tree: &Tree, map: &Map) -> bool {
    // A matrix product reads each factor again and again, and has a kernel of its own.
    let lacks_axis = |load: &&crate::tree::Expr| map.counters().any(|counter| !tree.mentions(**load, counter));
    let is_product = match map.body[..] {
        [Stmt::Update(_, _, value)] => map.axes.len() > 2 && tree.loads(&[value]).iter().filter(lacks_axis).count() > 1,
        _ => false,
    };
    matches!(map.schedule, Schedule::Parallel | Schedule::Kernel(None)) && !is_product && !tree.is_hand_scheduled(map)
}

/// Whether a map only gives the next one's reduction its starting value, which that can then take over.
fn starts(tree: &Tree, map: &Map, next: Option<&Stmt>) -> bool {
    let Some(next) = next.and_then(Stmt::as_map).filter(|next| next.axes.len() > map.axes.len()) else { return false };
    match (&map.body[..], &next.body[..]) {
        (&[Stmt::Store(first, value)], &[Stmt::Update(second, ..)]) => {
            tree.array_of(first) == tree.array_of(second) && tree.loads(&[value]).len() <= 1
        }
        _ => false,
    }
}
