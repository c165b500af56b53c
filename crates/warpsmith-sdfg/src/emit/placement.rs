//! Decides where each statement outside the parallel maps runs, and so which variables live on the device.

use rustc_hash::FxHashSet;

use super::host::is_for_host;
use crate::tree::{Effects, Resource, Stmt, Tree, Var};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Where {
    /// For a compound statement that is only its own part: those in it are placed one by one.
    Host,
    OneThread,
    ManyThreads,
}

#[derive(Default)]
pub struct Placement {
    /// The variables that some thread assigns outside a parallel map.
    pub on_device: FxHashSet<Var>,
    /// What the host's conditions and sizes read. It has to wait for these anyway, so it computes them itself.
    wanted: FxHashSet<Resource>,
}

impl Placement {
    pub fn new(tree: &mut Tree, body: &[Stmt]) -> Self {
        let mut placement = Self::default();
        placement.find_wanted(tree, body);
        loop {
            let known = placement.on_device.len();
            placement.find_on_device(tree, body);
            if placement.on_device.len() == known {
                return placement;
            }
        }
    }

    fn find_wanted(&mut self, tree: &Tree, body: &[Stmt]) {
        for stmt in body.iter().filter(|stmt| stmt.has_parallel_map() || stmt.escapes()) {
            if stmt.as_map().is_some_and(|map| map.is_parallel()) {
                self.wanted.extend(tree.effects_of(stmt).arrays().flat_map(|array| tree.layout_reads(array)));
            } else {
                stmt.bodies().for_each(|inner| self.find_wanted(tree, inner));
            }
            tree.own_reads(stmt, &mut |read| _ = self.wanted.insert(read));
        }
    }

    fn find_on_device(&mut self, tree: &mut Tree, body: &[Stmt]) {
        for stmt in body {
            let effects = tree.effects_of(stmt);
            match self.of(tree, stmt, &effects) {
                Where::Host => stmt.bodies().for_each(|inner| self.find_on_device(tree, inner)),
                Where::OneThread => self.on_device.extend(effects.written_vars()),
                Where::ManyThreads => {}
            }
        }
    }

    pub fn is_on_device(&self, resource: Resource) -> bool {
        if let Resource::Var(var) = resource { self.on_device.contains(&var) } else { true }
    }

    pub fn of(&self, tree: &mut Tree, stmt: &Stmt, effects: &Effects) -> Where {
        let reallocates = || effects.arrays().any(|array| !tree.has_fixed_layout(array, effects));
        let needs_device = match stmt {
            Stmt::Map(map) if map.is_parallel() => return Where::ManyThreads,
            Stmt::Store(..) | Stmt::Update(..) => return Where::OneThread,
            Stmt::Assign(var, _) if self.wanted.contains(&(*var).into()) => self.on_device.contains(var),
            _ if stmt.has_parallel_map() || stmt.escapes() || stmt.bodies().count() > 0 && reallocates() => {
                return Where::Host;
            }
            _ => effects.all().any(|resource| self.is_on_device(resource)),
        };
        let is_beyond_host = &mut |stmt: &Stmt| tree.inputs(stmt).iter().any(|&input| !is_for_host(tree, input));
        if needs_device || stmt.any(is_beyond_host) { Where::OneThread } else { Where::Host }
    }
}
