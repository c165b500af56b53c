//! Gives nested parallel maps one set of axes, so that the inner ones get threads too.
//!
//! If a map holds more than an inner map, it is first split into one map for each part of its body. What passes from
//! part to part then goes through arrays with the outer axes in front.

use rustc_hash::FxHashMap;
use warpsmith_kernels::Comparison;

use crate::tree::{Array, Axis, Effects, Expr, Exprs, Map, Op, Resource, Schedule, Stmt, Tree, Var, walk, walk_mut};

/// Up to this many iterations are better done by one thread than by a kernel of their own.
const SHORT: i64 = 32;
const MOST_AXES: usize = 16;

pub fn is_short(tree: &Tree, map: &Map) -> bool {
    let total = map.axes.iter().try_fold(1_i64, |total, axis| total.checked_mul(tree.as_int(axis.count)?));
    total.is_some_and(|total| total <= SHORT)
}

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) -> bool {
    in_list(tree, body, &mut Vec::new())
}

/// The arrays that it makes go to `private`, which belongs to the map around the list.
fn in_list(tree: &mut Tree, body: &mut Vec<Stmt>, private: &mut Vec<Array>) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(body) {
        if stmt.as_map().is_some_and(|map| tree.is_hand_scheduled(map)) {
            body.push(stmt);
            continue;
        }
        match &mut stmt {
            Stmt::Map(map) => changed |= in_list(tree, &mut map.body, &mut map.private),
            other => other.bodies_mut().for_each(|inner| changed |= in_list(tree, inner, private)),
        }
        match stmt {
            Stmt::Map(map) if is_worthwhile(tree, &map) => {
                changed = true;
                let known = tree.arrays.len();
                split(tree, map, body);
                private.extend(tree.arrays.keys().skip(known));
            }
            other => body.push(other),
        }
    }
    changed
}

fn inner_maps(map: &Map) -> impl Iterator<Item = &Map> {
    map.body.iter().filter_map(Stmt::as_map).filter(|inner| inner.is_parallel())
}

fn is_worthwhile(tree: &mut Tree, map: &Map) -> bool {
    let is_nest = map.body.len() == 1 && map.private.is_empty();
    let gains = inner_maps(map).any(|inner| is_nest || map.schedule == Schedule::Parallel && !is_short(tree, inner));
    map.is_parallel() && gains && {
        let mut effects = tree.effects(&map.body);
        effects.writes.extend(map.counters().map(Resource::from));
        is_possible(tree, map, &effects)
            && map.private.iter().all(|&array| largest_shape(tree, array, &map.axes, &effects).is_some())
    }
}

/// Whether all parallel maps in a map can take its axes. `effects` are those of its body, and write its counters.
pub fn is_possible(tree: &mut Tree, map: &Map, effects: &Effects) -> bool {
    let is_fixed = map.axes.iter().all(|axis| tree.is_invariant(axis.count, effects));
    // A variable that passes from part to part becomes an element, which no layout can name.
    let mut counters: Vec<Resource> = map.counters().map(Resource::from).collect();
    walk(&map.body, &mut |stmt| counters.extend(stmt.as_map().into_iter().flat_map(Map::counters).map(Resource::from)));
    let is_known = |read| !effects.writes.contains(&read) || counters.contains(&read);
    let is_fixed = is_fixed && effects.arrays().all(|array| tree.layout_reads(array).all(is_known));
    map.body.iter().filter(|stmt| stmt.has_parallel_map()).all(|stmt| match stmt {
        Stmt::Map(inner) if inner.is_parallel() && is_fixed && !tree.is_hand_scheduled(inner) => {
            let mut counts = inner.axes.iter().map(|axis| largest(tree, axis.count, &map.axes, effects));
            inner.axes.len() + map.axes.len() <= MOST_AXES && counts.all(|count| count.is_some())
        }
        _ => false,
    })
}

/// The greatest value of a size over all iterations, if that is known before they start.
fn largest(tree: &mut Tree, size: Expr, axes: &[Axis], effects: &Effects) -> Option<Expr> {
    tree.bound(size, axes, true).filter(|&bound| tree.is_invariant(bound, effects))
}

/// A shape that holds an array in all iterations, if its strides are the same in all.
pub fn largest_shape(tree: &mut Tree, array: Array, axes: &[Axis], effects: &Effects) -> Option<Exprs> {
    let data = tree.arrays[array].clone();
    let is_fixed = data.strides.iter().all(|&stride| tree.is_invariant(stride, effects));
    is_fixed.then(|| data.shape.iter().map(|&extent| largest(tree, extent, axes, effects)).collect())?
}

fn split(tree: &mut Tree, mut map: Map, out: &mut Vec<Stmt>) {
    let mut effects = tree.effects(&map.body);
    effects.writes.extend(map.counters().map(Resource::from));
    let is_inner = |stmt: &Stmt| stmt.as_map().is_some_and(Map::is_parallel);
    let mut parts: Vec<Vec<Stmt>> =
        map.body.chunk_by(|a, b| !is_inner(a) && !is_inner(b)).map(<[Stmt]>::to_vec).collect();
    let used: Vec<Effects> = parts.iter().map(|part| tree.effects(part)).collect();

    let (counts, counters): (Exprs, Exprs) = map.axes.iter().map(|axis| (axis.count, tree.var(axis.counter))).unzip();
    let mut elements = FxHashMap::<Var, Expr>::default();
    for &resource in &effects.writes {
        let passes_on = used.iter().filter(|part| part.touches(resource)).count() > 1;
        if let (Resource::Var(var), true) =
            (resource, passes_on && used.iter().any(|part| part.writes.contains(&resource)))
        {
            let array = tree.add_temporary(tree.vars[var].name.clone(), tree.vars[var].dtype, counts.clone());
            elements.insert(var, tree.element(array, &counters));
        }
    }
    let mut expanded = FxHashMap::<Array, Array>::default();
    for array in std::mem::take(&mut map.private) {
        let mut data = tree.arrays[array].clone();
        data.shape = largest_shape(tree, array, &map.axes, &effects).expect("it was found possible");
        let larger = tree.arrays.push(data);
        let span = tree.span_of(larger);
        let outer_strides: Exprs =
            tree.row_major(&counts).iter().map(|&stride| tree.product(&[stride, span])).collect();
        tree.arrays[larger].shape.insert_from_slice(0, &counts);
        tree.arrays[larger].strides.insert_from_slice(0, &outer_strides);
        expanded.insert(array, larger);
    }
    let mut done = FxHashMap::default();
    let mut expand = |tree: &mut Tree, part| match tree.op(part) {
        Op::Var(var) => elements.get(&var).copied().unwrap_or(part),
        Op::Load(array) if let Some(&larger) = expanded.get(&array) => {
            tree.make(Op::Load(larger), tree.dtype(part), counters.iter().chain(tree.operands(part)).copied().collect())
        }
        _ => part,
    };
    for part in &mut parts {
        walk_mut(part, &mut |stmt| {
            stmt.change_exprs(&mut |expr| tree.rewrite(expr, &mut done, &mut expand));
            if let Stmt::Assign(var, value) = *stmt
                && let Some(&element) = elements.get(&var)
            {
                *stmt = Stmt::Store(element, value);
            }
        });
    }
    for part in parts {
        out.push(Stmt::Map(around(tree, &map, part, &effects)));
    }
}

/// A map with new counters for the outer one's axes, around a part of its body.
fn around(tree: &mut Tree, outer: &Map, mut part: Vec<Stmt>, effects: &Effects) -> Map {
    let mut axes = outer.axes.clone();
    axes.iter_mut().for_each(|axis| {
        axis.counter = tree.add_var(tree.vars[axis.counter].name.clone(), tree.vars[axis.counter].dtype)
    });
    let inner = part.pop_if(|stmt| stmt.as_map().is_some_and(Map::is_parallel));
    let mut map = Map { axes, schedule: outer.schedule, private: Vec::new(), body: part, site: outer.site.clone() };
    if let Some(Stmt::Map(inner)) = inner {
        (map.body, map.private, map.site) = (inner.body, inner.private, inner.site);
        for axis in inner.axes {
            let count = largest(tree, axis.count, &outer.axes, effects).expect("it was found possible");
            if count != axis.count {
                let counter = tree.var(axis.counter);
                let exists = tree.compare(Comparison::Lt, counter, axis.count);
                map.body = vec![Stmt::If(exists, map.body, Vec::new())];
            }
            map.axes.push(Axis { count, ..axis });
        }
    }
    let renamed: Vec<_> = outer.counters().zip(map.counters()).map(|(old, new)| (old, tree.var(new))).collect();
    tree.substitute_in(&mut map.body, &map.private, &renamed);
    map
}

/// Makes a host loop of each map that has a temporary whose size only its own iterations know.
pub fn keep_unbounded_on_host(tree: &mut Tree, body: &mut [Stmt]) {
    for stmt in body {
        if stmt.as_map().is_some_and(Map::is_parallel) {
            let effects = tree.effects_of(stmt);
            let Stmt::Map(map) = stmt else { continue };
            if tree.is_hand_scheduled(map) || tree.capacities(map, &effects).is_ok() {
                continue;
            }
            map.schedule = Schedule::Sequential;
        }
        stmt.bodies_mut().for_each(|inner| keep_unbounded_on_host(tree, inner));
    }
}
