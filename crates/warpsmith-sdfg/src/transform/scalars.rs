//! Turns transients into variables: those of one element, and those of which a map's iteration uses only one.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::Storage;
use crate::tree::{Array, Combine, Expr, FirstUse, Op, Schedule, Stmt, Tree, Var, walk_mut};

/// Promotes each transient of one element, unless the iterations of a parallel map write it together.
pub fn promote(tree: &mut Tree, body: &mut [Stmt]) {
    let is_candidate = |&array: &Array| {
        tree.is_transient(array) && tree.is_one_element(array) && tree.arrays[array].storage != Storage::Shared
    };
    let mut arrays: FxHashSet<Array> = tree.arrays.keys().filter(is_candidate).collect();
    exclude_shared(tree, body, &mut FxHashMap::default(), [0; 2], &mut arrays);
    let mut arrays: Vec<Array> = arrays.into_iter().collect();
    arrays.sort_unstable();
    replace(tree, body, &arrays);
}

/// A depth counts the parallel maps around a point: all, and those that are not over the threads of a block.
fn exclude_shared(
    tree: &Tree,
    body: &[Stmt],
    owners: &mut FxHashMap<Array, [u32; 2]>,
    depth: [u32; 2],
    arrays: &mut FxHashSet<Array>,
) {
    for stmt in body {
        let mut inside = depth;
        match stmt {
            Stmt::Store(element, _) | Stmt::Update(element, ..) => {
                let array = tree.array_of(*element);
                // Each thread of a block has its own registers.
                let which = usize::from(tree.arrays[array].storage == Storage::Register);
                if depth[which] > owners.get(&array).map_or(0, |owner| owner[which]) {
                    arrays.remove(&array);
                }
            }
            Stmt::Map(map) => {
                inside[0] += u32::from(map.is_parallel());
                inside[1] += u32::from(map.is_parallel() && map.schedule != Schedule::ThreadBlock);
                owners.extend(map.private.iter().map(|&array| (array, inside)));
            }
            _ => {}
        }
        stmt.bodies().for_each(|inner| exclude_shared(tree, inner, owners, inside, arrays));
    }
}

/// Promotes each transient that only one map uses, if each iteration writes one element of it and then reads that.
pub fn localize(tree: &mut Tree, body: &mut [Stmt]) -> bool {
    let (everywhere, mut changed) = (tree.mentions_in(body), false);
    walk_mut(body, &mut |stmt| {
        let Stmt::Map(map) = stmt else { return };
        let mut arrays: Vec<Array> =
            tree.effects(&map.body).arrays().filter(|&array| tree.is_transient(array)).collect();
        if arrays.is_empty() || map.body.iter().any(Stmt::has_parallel_map) || tree.is_hand_scheduled(map) {
            return;
        }
        let (here, effects, accesses) =
            (tree.mentions_in(&map.body), tree.effects(&map.body), tree.accesses(&map.body));
        arrays.retain(|&array| {
            let mut elements = accesses.iter().filter(|access| access.array == array).map(|access| access.element);
            let is_fixed =
                |element: Expr| tree.operands(element).iter().all(|&index| tree.is_invariant(index, &effects));
            here.are_all(&everywhere, array)
                && elements.next().is_some_and(|first| is_fixed(first) && elements.all(|other| other == first))
                && tree.first_use(&map.body, array.into()) != FirstUse::Read
        });
        changed |= !arrays.is_empty();
        replace(tree, std::slice::from_mut(stmt), &arrays);
    });
    changed
}

fn replace(tree: &mut Tree, body: &mut [Stmt], arrays: &[Array]) {
    let var_for = |&array: &Array| (array, tree.add_var(tree.arrays[array].name.clone(), tree.arrays[array].dtype));
    let vars: FxHashMap<Array, Var> = arrays.iter().map(var_for).collect();
    let mut done = FxHashMap::default();
    let mut change = |tree: &mut Tree, expr| {
        tree.rewrite(expr, &mut done, &mut |tree, part| match tree.op(part) {
            Op::Load(array) if let Some(&var) = vars.get(&array) => tree.var(var),
            _ => part,
        })
    };
    walk_mut(body, &mut |stmt| {
        stmt.change_exprs(&mut |expr| change(tree, expr));
        match *stmt {
            Stmt::Store(target, value) if let Op::Var(var) = tree.op(target) => *stmt = Stmt::Assign(var, value),
            Stmt::Update(target, combine, value) if let Op::Var(var) = tree.op(target) => {
                let combined = match combine {
                    Combine::Operator(op) => tree.binary(op, target, value),
                    Combine::Lambda { old, new, result } => tree.substitute(result, &[(old, target), (new, value)]),
                };
                *stmt = Stmt::Assign(var, tree.cast(combined, tree.dtype(target)));
            }
            Stmt::Map(ref mut map) => map.private.retain(|array| !vars.contains_key(array)),
            _ => {}
        }
    });
    // A size may be read from a scalar.
    let is_sized_by_data =
        |&array: &Array| tree.layout_reads(array).any(|read| matches!(read, crate::tree::Resource::Array(_)));
    for array in tree.arrays.keys().filter(is_sized_by_data).collect::<Vec<_>>() {
        tree.arrays[array] = tree.with_layout(array, &mut change);
    }
}
