//! Computes the elements of a temporary where they are read, so that it is never stored.
//!
//! This fuses what fusion by iteration cannot: a producer into a stencil, a slice, a gather or a reduction of it.

use rustc_hash::FxHashMap;
use warpsmith_kernels::BinaryOp;

use crate::tree::{Array, Axis, Effects, Expr, Mentions, Op, Resource, Stmt, Tree, Var, walk_mut};

/// The most operations that may be done again for the sake of a stencil or of a second reader.
const MOST_REPEATED: usize = 256;
/// What a division or a function of the math library counts for.
const COSTLY: usize = 40;

/// A statement that sets each element of an array once.
pub struct Producer {
    pub array: Array,
    pub element: Expr,
    pub value: Expr,
    /// The counter that runs along each axis of more than one element.
    counters: Vec<Option<Var>>,
}

impl Producer {
    pub fn of(tree: &mut Tree, stmt: &Stmt) -> Option<Self> {
        let (axes, body) = match stmt {
            Stmt::Map(map) if map.is_parallel() && map.private.is_empty() => (&map.axes[..], &map.body[..]),
            _ => (&[][..], std::slice::from_ref(stmt)),
        };
        let &[Stmt::Store(element, value)] = body else { return None };
        let array = tree.array_of(element);
        let counter_along = |(&index, &extent): (&Expr, &Expr)| {
            let runs_along = |axis: &&Axis| tree.op(index) == Op::Var(axis.counter) && axis.count == extent;
            let counter = axes.iter().find(runs_along).map(|axis| axis.counter);
            (counter.is_some() || tree.as_int(extent) == Some(1)).then_some(counter)
        };
        let counters: Vec<_> =
            tree.indices(element)?.iter().zip(&tree.arrays[array].shape).map(counter_along).collect::<Option<_>>()?;
        let is_used_once = |axis: &Axis| counters.iter().filter(|&&it| it == Some(axis.counter)).count() == 1;
        let is_plain = !tree.mentions(value, array) && !tree.mentions(value, Resource::Thread);
        (is_plain && axes.iter().all(is_used_once)).then_some(Self { array, element, value, counters })
    }

    /// Puts the value in the place of each load of the array.
    fn inline_into(&self, tree: &mut Tree, stmt: &mut Stmt) {
        let mut done = FxHashMap::default();
        let mut compute = |tree: &mut Tree, part| {
            if tree.op(part) != Op::Load(self.array) {
                return part;
            }
            let indices = self.counters.iter().zip(tree.operands(part));
            let values: Vec<_> = indices.filter_map(|(&counter, &index)| Some((counter?, index))).collect();
            tree.substitute(self.value, &values)
        };
        walk_mut(std::slice::from_mut(stmt), &mut |stmt| {
            stmt.change_exprs(&mut |expr| tree.rewrite(expr, &mut done, &mut compute));
        });
    }
}

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) -> bool {
    let everywhere = tree.mentions_in(body);
    in_list(tree, body, &everywhere)
}

fn in_list(tree: &mut Tree, body: &mut Vec<Stmt>, everywhere: &Mentions) -> bool {
    // Counted before anything moves, as `everywhere` was.
    let here = (body.len() > 1 && body.iter().any(|stmt| stmt.as_map().is_some())).then(|| tree.mentions_in(body));
    let mut changed = false;
    for stmt in body.iter_mut() {
        if !stmt.as_map().is_some_and(|map| tree.is_hand_scheduled(map)) {
            stmt.bodies_mut().for_each(|inner| changed |= in_list(tree, inner, everywhere));
        }
    }
    let Some(here) = here else { return changed };

    let mut effects: Vec<Effects> = body.iter().map(|stmt| tree.effects_of(stmt)).collect();
    let mut users = FxHashMap::<Array, Vec<usize>>::default();
    for (position, effects) in effects.iter().enumerate() {
        effects.arrays().for_each(|array| users.entry(array).or_default().push(position));
    }
    let mut is_inlined = vec![false; body.len()];
    for position in 0..body.len() {
        let Some(producer) = Producer::of(tree, &body[position]) else { continue };
        let (array, readers) = (producer.array, &users[&producer.array][1..]);
        let is_temporary = tree.is_transient(array) && here.are_all(everywhere, array) && users[&array][0] == position;
        let Some(&last) = readers.last().filter(|_| is_temporary) else { continue };
        if readers.iter().any(|&reader| effects[reader].writes.contains(&array.into()))
            || !effects[position + 1..last].iter().all(|between| tree.is_invariant(producer.value, between))
            || !is_worthwhile(tree, &producer, readers.iter().map(|&reader| &body[reader]))
        {
            continue;
        }
        let mut last_reader = body[last].clone();
        producer.inline_into(tree, &mut last_reader);
        let clobbered: Vec<_> = tree.reads(producer.value).filter(|read| effects[last].writes.contains(read)).collect();
        if !clobbered.into_iter().all(|resource| reads_before_writing(tree, &last_reader, resource)) {
            continue;
        }
        body[last] = last_reader;
        for &reader in readers {
            if reader != last {
                producer.inline_into(tree, &mut body[reader]);
            }
            effects[reader] = tree.effects_of(&body[reader]);
        }
        (is_inlined[position], changed) = (true, true);
    }
    let mut is_inlined = is_inlined.into_iter();
    body.retain(|_| is_inlined.next() == Some(false));
    changed
}

/// Whether a map updates an array in place: each iteration reads only the element that it then writes.
fn reads_before_writing(tree: &mut Tree, stmt: &Stmt, resource: Resource) -> bool {
    let (Stmt::Map(map), Resource::Array(array)) = (stmt, resource) else { return false };
    let (accesses, effects) = (tree.accesses(&map.body), tree.effects_of(stmt));
    matches!(map.body[..], [Stmt::Store(..) | Stmt::Update(..)])
        && tree.separates(&map.axes, array, &accesses, &effects)
}

/// A load of the temporary.
struct Read {
    element: Expr,
    /// Whether some loop around it reads the same element again and again.
    is_repeated: bool,
}

fn is_worthwhile<'s>(tree: &Tree, producer: &Producer, readers: impl ExactSizeIterator<Item = &'s Stmt>) -> bool {
    let (kernels, mut reads) = (readers.len(), Vec::new());
    for reader in readers {
        if !find_reads(tree, reader, producer.array, &mut Vec::new(), &mut reads) {
            return false;
        }
    }
    let parts = tree.parts(&[producer.value]);
    let cost = |&part: &Expr| match tree.op(part) {
        Op::Var(_) | Op::Sum | Op::Product => 0,
        Op::Math(_) | Op::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::FloorMod) => COSTLY,
        Op::Binary(BinaryOp::Pow) if tree.as_number(tree.operands(part)[1]).is_none() => COSTLY,
        _ => 1,
    };
    let (work, is_full) = (parts.iter().map(cost).sum::<usize>(), |load: &Expr| {
        producer.counters.iter().flatten().all(|&counter| tree.mentions(*load, counter))
    });
    let mut inputs: Vec<Array> =
        tree.loads(&[producer.value]).into_iter().filter(is_full).map(|it| tree.array_of(it)).collect();
    inputs.sort_unstable();
    inputs.dedup();
    // Storing it moves each input once, and the temporary once more than it has readers.
    let moves_less = kernels * inputs.len() <= inputs.len() + 1 + kernels;
    moves_less
        && tree.depth(producer.value) <= super::propagate::DEEPEST
        && work * reads.len().saturating_sub(1) <= MOST_REPEATED
        && reads.iter().all(|read| tree.indices(read.element).is_some() && (work <= 1 || !read.is_repeated))
}

/// `loops` has the counters around this point, and nothing for a loop without one. Fails for what must stay as it is.
fn find_reads(tree: &Tree, stmt: &Stmt, array: Array, loops: &mut Vec<Option<Var>>, reads: &mut Vec<Read>) -> bool {
    let (inputs, outer) = (tree.inputs(stmt), loops.len());
    for element in tree.loads(&inputs).into_iter().filter(|&element| tree.array_of(element) == array) {
        let is_repeated = !loops.iter().all(|counter| counter.is_some_and(|counter| tree.mentions(element, counter)));
        reads.push(Read { element, is_repeated });
    }
    let is_free = match stmt {
        Stmt::Map(map) => {
            loops.extend(map.counters().map(Some));
            map.axes.iter().all(|axis| !tree.mentions(axis.count, array))
        }
        Stmt::Loop(..) => {
            loops.push(None);
            true
        }
        _ => true,
    };
    let is_free = is_free && stmt.bodies().flatten().all(|inner| find_reads(tree, inner, array, loops, reads));
    loops.truncate(outer);
    is_free
}
