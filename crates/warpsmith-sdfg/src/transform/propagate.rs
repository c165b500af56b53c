//! Puts the values of variables where they are used, and stored values where they are loaded again.
//!
//! A chain of tasklets thus becomes one expression, and an index that went through a symbol becomes a polynomial of
//! counters. Expressions are shared, so nothing is computed twice for it.

use rustc_hash::FxHashMap;

use crate::tree::{Array, ArrayData, Available, Axis, Combine, Expr, Op, Resource, Stmt, Tree};

/// A deeper value stays in its variable, which bounds the depth of all expressions.
pub const DEEPEST: u32 = 100;
/// The sizes up to which index arithmetic is repeated anywhere, and other work in each iteration of a parallel map.
const CHEAP_INDEX: u32 = 24;
const CHEAP_VALUE: u32 = 12;

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) {
    let written = tree.effects(body);
    let varies = |&array: &Array| tree.is_transient(array) && !tree.has_fixed_layout(array, &written);
    let layouts = tree.arrays.keys().filter(varies).map(|array| (array, Layout::Unseen)).collect();
    let mut propagator = Propagator { known: Available::default(), depth: Depth::default(), axes: Vec::new(), layouts };
    propagator.list(tree, body);
    for (array, layout) in propagator.layouts {
        if let Layout::Everywhere(data) = layout {
            tree.arrays[array] = data;
        }
    }
}

/// How many of each construct are around a point.
#[derive(Clone, Copy, Default, PartialEq)]
struct Depth {
    parallel_maps: u32,
    loops: u32,
    branches: u32,
}

#[derive(Clone, Copy)]
struct Fact {
    value: Expr,
    depth: Depth,
}

/// What the shape and strides of an array come to where it is accessed.
enum Layout {
    Unseen,
    Everywhere(ArrayData),
    Differs,
}

struct Propagator {
    known: Available<Fact>,
    depth: Depth,
    axes: Vec<Axis>,
    /// For the transients whose layout names variables.
    layouts: FxHashMap<Array, Layout>,
}

impl Propagator {
    fn list(&mut self, tree: &mut Tree, body: &mut Vec<Stmt>) {
        let (mark, count) = (self.known.open(), body.len());
        for (position, mut stmt) in std::mem::replace(body, Vec::with_capacity(count)).into_iter().enumerate() {
            self.rewrite(tree, &mut stmt);
            // An element that this iteration has stored is its own.
            if let Stmt::Update(element, Combine::Operator(op), value) = stmt
                && let Some(Fact { value: old, depth }) = self.known.get(tree, element, |fact| Some(fact.value))
                && depth == self.depth
            {
                let new = tree.binary(op, old, value);
                stmt = Stmt::Store(element, tree.cast(new, tree.dtype(element)));
            }
            match stmt {
                Stmt::Assign(var, value) => {
                    self.known.write(var);
                    let key = tree.var(var);
                    self.learn(tree, key, value, var.into());
                }
                Stmt::Store(element, mut value) => {
                    let array = tree.array_of(element);
                    let forwards = self.depth.parallel_maps > 0 && position + 1 < count;
                    if forwards && (tree.mentions(value, array) || tree.depth(value) > DEEPEST) {
                        let held = tree.add_var(tree.arrays[array].name.clone(), tree.dtype(value));
                        body.push(Stmt::Assign(held, value));
                        value = tree.var(held);
                        stmt = Stmt::Store(element, value);
                    }
                    self.known.write(array);
                    if forwards && tree.operands(element).iter().all(|&index| !tree.mentions(index, array)) {
                        self.learn(tree, element, value, array.into());
                    }
                }
                Stmt::Update(element, ..) => self.known.write(tree.array_of(element)),
                _ => self.descend(tree, &mut stmt),
            }
            body.push(stmt);
        }
        self.known.close(mark);
    }

    fn learn(&mut self, tree: &Tree, key: Expr, value: Expr, written: Resource) {
        if tree.depth(value) <= DEEPEST && tree.reads(value).all(|read| read != written && read != Resource::Thread) {
            self.known.learn(key, Fact { value, depth: self.depth });
        }
    }

    fn descend(&mut self, tree: &mut Tree, stmt: &mut Stmt) {
        let (depth, axes) = (self.depth, self.axes.len());
        if matches!(stmt, Stmt::Loop(..) | Stmt::Map(_)) {
            tree.effects_of(stmt).writes.into_iter().for_each(|written| self.known.write(written));
        }
        match stmt {
            Stmt::Map(map) if map.is_parallel() => self.depth.parallel_maps += 1,
            Stmt::Map(_) | Stmt::Loop(..) => self.depth.loops += 1,
            _ => self.depth.branches += 1,
        }
        self.axes.extend(stmt.as_map().into_iter().flat_map(|map| &map.axes));
        stmt.bodies_mut().for_each(|body| self.list(tree, body));
        self.depth = depth;
        self.axes.truncate(axes);
    }

    fn rewrite(&mut self, tree: &mut Tree, stmt: &mut Stmt) {
        let mut done = FxHashMap::default();
        let mut accessed = Vec::new();
        let mut value = |tree: &mut Tree, expr| {
            tree.rewrite(expr, &mut done, &mut |tree, part| {
                accessed.extend(if let Op::Load(array) = tree.op(part) { Some(array) } else { None });
                self.replacement(tree, part).unwrap_or(part)
            })
        };
        match stmt {
            Stmt::Store(element, stored) | Stmt::Update(element, _, stored) => {
                (*element, *stored) = (tree.with_operands(*element, &mut value), value(tree, *stored));
                let array = tree.array_of(*element);
                if let Stmt::Update(_, Combine::Lambda { result, .. }, _) = stmt {
                    *result = value(tree, *result);
                }
                accessed.push(array);
            }
            Stmt::Map(map) => {
                for axis in &mut map.axes {
                    let count = value(tree, axis.count);
                    axis.count = tree.index(count);
                }
            }
            _ => stmt.change_exprs(&mut |expr| value(tree, expr)),
        }
        accessed.into_iter().for_each(|array| self.note_layout(tree, array));
    }

    fn note_layout(&mut self, tree: &mut Tree, array: Array) {
        if !self.layouts.contains_key(&array) {
            return;
        }
        let mut index =
            |tree: &mut Tree, part| self.replacement(tree, part).filter(|&it| !tree.has_loads(it)).unwrap_or(part);
        let here = tree.with_layout(array, &mut |tree, size| tree.rewrite(size, &mut FxHashMap::default(), &mut index));
        self.layouts.entry(array).and_modify(|layout| match layout {
            Layout::Unseen => *layout = Layout::Everywhere(here),
            Layout::Everywhere(before) if *before == here => {}
            _ => *layout = Layout::Differs,
        });
    }

    /// The known value of a variable or an element, if it is worth having here.
    fn replacement(&self, tree: &mut Tree, part: Expr) -> Option<Expr> {
        matches!(tree.op(part), Op::Var(_) | Op::Load(_)).then_some(())?;
        let Fact { value, depth } = self.known.get(tree, part, |fact| Some(fact.value))?;
        let (size, has_loads) = (tree.size(value), tree.has_loads(value));
        let is_index = tree.dtype(value).is_integer() && size <= CHEAP_INDEX;
        let is_worth = if depth == self.depth || !has_loads && (is_index || size <= 1) {
            true
        } else if depth.parallel_maps < self.depth.parallel_maps {
            // That saves a kernel for the scalar alone, or lets the two maps become one.
            size <= CHEAP_VALUE && (has_loads || depth.parallel_maps > 0)
        } else {
            // A tasklet may test whether its input exists before it uses it.
            let mut loads = tree.loads(&[value]).into_iter();
            depth.loops == self.depth.loops && loads.any(|element| !tree.is_in_bounds(element, &self.axes))
        };
        is_worth.then_some(value)
    }
}
