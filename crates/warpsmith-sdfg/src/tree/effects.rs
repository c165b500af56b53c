//! What statements read and write, and whether the iterations of a map stay out of each other's way.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Array, Axis, Combine, Expr, Exprs, Resource, Stmt, Tree, Var, walk};

#[derive(Clone, Default)]
pub struct Effects {
    pub reads: BTreeSet<Resource>,
    /// The counters of its maps are among them.
    pub writes: BTreeSet<Resource>,
}

impl Effects {
    pub fn touches(&self, resource: impl Into<Resource>) -> bool {
        let resource = resource.into();
        self.reads.contains(&resource) || self.writes.contains(&resource)
    }

    pub fn all(&self) -> impl Iterator<Item = Resource> {
        self.reads.union(&self.writes).copied()
    }

    pub fn arrays(&self) -> impl Iterator<Item = Array> {
        self.all().filter_map(|resource| if let Resource::Array(array) = resource { Some(array) } else { None })
    }

    pub fn written_vars(&self) -> impl Iterator<Item = Var> {
        self.writes.iter().filter_map(|&resource| if let Resource::Var(var) = resource { Some(var) } else { None })
    }

    /// What one of the two writes and the other touches. If there is nothing, they can run in either order.
    pub fn conflicts<'e>(&'e self, other: &'e Self) -> impl Iterator<Item = Resource> + 'e {
        let written = self.writes.iter().filter(|&&resource| other.touches(resource));
        written.chain(other.writes.intersection(&self.reads)).copied()
    }

    pub fn add(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }
}

/// How often statements name each variable and array.
pub struct Mentions(FxHashMap<Resource, usize>);

impl Mentions {
    /// Whether these, of a part of the program, are all that the whole has.
    pub fn are_all(&self, whole: &Self, resource: impl Into<Resource>) -> bool {
        let resource = resource.into();
        whole.0.get(&resource).is_some_and(|total| self.0.get(&resource) == Some(total))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Access {
    pub array: Array,
    pub element: Expr,
    pub kind: AccessKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AccessKind {
    Load,
    Store,
    Update(Combine),
}

impl Tree {
    /// The variables and arrays that an expression names, and the variables that the layout of those arrays names.
    pub fn reads(&self, expr: Expr) -> impl Iterator<Item = Resource> {
        let leaves = self.leaves(expr).iter().copied();
        let arrays = leaves.clone().filter_map(|leaf| if let Resource::Array(it) = leaf { Some(it) } else { None });
        leaves.chain(arrays.flat_map(|array| self.layout_reads(array)))
    }

    pub fn layout_reads(&self, array: Array) -> impl Iterator<Item = Resource> {
        let data = &self.arrays[array];
        data.shape.iter().chain(&data.strides).flat_map(|&size| self.leaves(size)).copied()
    }

    /// The values that a statement itself evaluates.
    pub fn inputs(&self, stmt: &Stmt) -> Exprs {
        match *stmt {
            Stmt::Assign(_, value) | Stmt::If(value, ..) => Exprs::from_slice(&[value]),
            Stmt::Store(element, value) | Stmt::Update(element, Combine::Operator(_), value) => {
                self.operands(element).iter().copied().chain([value]).collect()
            }
            Stmt::Update(element, Combine::Lambda { result, .. }, value) => {
                self.operands(element).iter().copied().chain([value, result]).collect()
            }
            Stmt::Map(ref map) => map.axes.iter().map(|axis| axis.count).collect(),
            Stmt::Block(..) | Stmt::Exit(_) | Stmt::Loop(..) => Exprs::new(),
        }
    }

    /// Visits what a statement itself reads.
    pub fn own_reads(&self, stmt: &Stmt, visit: &mut impl FnMut(Resource)) {
        let bound = match *stmt {
            Stmt::Update(_, Combine::Lambda { old, new, .. }, _) => &[old.into(), new.into()][..],
            _ => &[],
        };
        self.inputs(stmt).iter().flat_map(|&it| self.reads(it)).filter(|it| !bound.contains(it)).for_each(&mut *visit);
        match *stmt {
            Stmt::Store(element, _) => self.layout_reads(self.array_of(element)).for_each(visit),
            Stmt::Update(element, ..) => self.reads(element).for_each(visit),
            _ => {}
        }
    }

    /// Visits what a statement itself writes.
    pub fn own_writes(&self, stmt: &Stmt, visit: &mut impl FnMut(Resource)) {
        match *stmt {
            Stmt::Assign(var, _) => visit(var.into()),
            Stmt::Store(element, _) | Stmt::Update(element, ..) => visit(self.array_of(element).into()),
            Stmt::Map(ref map) => map.counters().for_each(|counter| visit(counter.into())),
            _ => {}
        }
    }

    pub fn effects(&self, body: &[Stmt]) -> Effects {
        let mut effects = Effects::default();
        walk(body, &mut |stmt| {
            self.own_reads(stmt, &mut |resource| _ = effects.reads.insert(resource));
            self.own_writes(stmt, &mut |resource| _ = effects.writes.insert(resource));
        });
        effects
    }

    pub fn effects_of(&self, stmt: &Stmt) -> Effects {
        self.effects(std::slice::from_ref(stmt))
    }

    pub fn mentions_in(&self, body: &[Stmt]) -> Mentions {
        let mut counts = FxHashMap::default();
        walk(body, &mut |stmt| {
            let mut count = |resource| *counts.entry(resource).or_default() += 1;
            self.own_reads(stmt, &mut count);
            self.own_writes(stmt, &mut count);
        });
        Mentions(counts)
    }

    /// Whether nothing that the expression reads is among the writes.
    pub fn is_invariant(&self, expr: Expr, effects: &Effects) -> bool {
        self.reads(expr).all(|resource| !effects.writes.contains(&resource))
    }

    pub fn has_fixed_layout(&self, array: Array, effects: &Effects) -> bool {
        self.layout_reads(array).all(|resource| !effects.writes.contains(&resource))
    }

    pub fn accesses(&self, body: &[Stmt]) -> Vec<Access> {
        let (mut accesses, mut inputs) = (Vec::new(), Vec::new());
        let access = |element, kind| Access { array: self.array_of(element), element, kind };
        walk(body, &mut |stmt| {
            inputs.extend(self.inputs(stmt));
            match *stmt {
                Stmt::Store(element, _) => accesses.push(access(element, AccessKind::Store)),
                Stmt::Update(element, combine, _) => accesses.push(access(element, AccessKind::Update(combine))),
                _ => {}
            }
        });
        accesses.extend(self.loads(&inputs).into_iter().map(|element| access(element, AccessKind::Load)));
        accesses
    }

    /// Whether iterations that differ in any of the counters touch different elements of the array.
    ///
    /// That holds if each counter has an axis on which all accesses have one index, a multiple of the counter plus
    /// what stays the same while the statements run. `effects` are theirs, and have the counters among the writes.
    pub fn separates(&mut self, axes: &[Axis], array: Array, accesses: &[Access], effects: &Effects) -> bool {
        let mut counters = axes.iter().map(|axis| axis.counter);
        counters.all(|counter| self.axis_of(counter, array, accesses, effects).is_some())
    }

    fn axis_of(&mut self, counter: Var, array: Array, accesses: &[Access], effects: &Effects) -> Option<usize> {
        let elements = || accesses.iter().filter(|access| access.array == array).map(|access| access.element);
        let first = Exprs::from(self.indices(elements().next()?)?);
        (0..first.len()).find(|&axis| {
            let agrees = |element| self.indices(element).is_some_and(|indices| indices[axis] == first[axis]);
            elements().all(agrees)
                && self.linear_in(first[axis], counter).is_some_and(|(step, rest)| {
                    self.as_int(step).is_some_and(|step| step != 0) && self.is_invariant(rest, effects)
                })
        })
    }

    /// What the statements do first to a variable, or to an array of which they touch only one element.
    pub fn first_use(&self, body: &[Stmt], resource: Resource) -> FirstUse {
        for stmt in body {
            let (mut reads, mut writes) = (false, false);
            self.own_reads(stmt, &mut |it| reads |= it == resource);
            self.own_writes(stmt, &mut |it| writes |= it == resource);
            let mut inner = stmt.bodies().map(|body| self.first_use(body, resource));
            let first = match stmt {
                _ if reads => FirstUse::Read,
                _ if writes => FirstUse::Written,
                Stmt::If(..) => inner.min().unwrap_or(FirstUse::Unsure),
                // The body may not run, or be left early.
                _ => inner.next().unwrap_or(FirstUse::Unsure).min(FirstUse::Unsure),
            };
            if first != FirstUse::Unsure {
                return first;
            }
        }
        FirstUse::Unsure
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FirstUse {
    /// On some path.
    Read,
    /// It is not read first, but may not be written either.
    Unsure,
    /// On every path.
    Written,
}
