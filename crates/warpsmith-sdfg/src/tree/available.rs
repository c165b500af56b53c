//! What is known about expressions at a point of a walk through statements, and when that stops being true.

use rustc_hash::FxHashMap;

use super::{Expr, Resource, Tree};

/// Facts are stamped with a clock, and so are writes. A write thus costs the same however many facts it ends.
pub struct Available<T> {
    facts: FxHashMap<Expr, (T, u32)>,
    /// The keys of the facts, in the order in which they were learned.
    learned: Vec<Expr>,
    written: FxHashMap<Resource, u32>,
    clock: u32,
}

impl<T> Default for Available<T> {
    fn default() -> Self {
        Self { facts: FxHashMap::default(), learned: Vec::new(), written: FxHashMap::default(), clock: 0 }
    }
}

impl<T: Copy> Available<T> {
    pub fn learn(&mut self, key: Expr, fact: T) {
        self.facts.insert(key, (fact, self.clock));
        self.learned.push(key);
    }

    pub fn write(&mut self, resource: impl Into<Resource>) {
        self.clock += 1;
        self.written.insert(resource.into(), self.clock);
    }

    /// The fact about `key`, if nothing that it or the fact's own expression reads has been written since.
    pub fn get(&self, tree: &Tree, key: Expr, expr_of: impl Fn(T) -> Option<Expr>) -> Option<T> {
        let (fact, time) = *self.facts.get(&key)?;
        let mut read = [key].into_iter().chain(expr_of(fact)).flat_map(|expr| tree.reads(expr));
        read.all(|resource| self.written.get(&resource).is_none_or(|&written| written <= time)).then_some(fact)
    }

    /// Marks the start of code that may not run, or may be left early.
    pub fn open(&self) -> usize {
        self.learned.len()
    }

    /// Forgets what was learned since the mark.
    pub fn close(&mut self, mark: usize) {
        for key in self.learned.drain(mark..) {
            self.facts.remove(&key);
        }
    }
}
