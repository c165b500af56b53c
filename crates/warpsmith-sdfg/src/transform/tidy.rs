//! Removes the control flow that leads nowhere: needless blocks and exits, decided branches, and maps of one iteration.
//! Branches that only choose a value become selections.

use rustc_hash::FxHashSet;

use crate::tree::{Array, Label, Map, Schedule, Stmt, Tree};

/// Tells whether it removed a branch or a map.
pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) -> bool {
    let mut tidier = Tidier { tree, used: FxHashSet::default(), orphans: Vec::new(), changed: false };
    *body = tidier.list(std::mem::take(body), &[]);
    tidier.changed
}

struct Tidier<'t> {
    tree: &'t mut Tree,
    /// The labels of the exits that have stayed.
    used: FxHashSet<Label>,
    /// The private arrays of dissolved maps, which go to the map around them.
    orphans: Vec<Array>,
    changed: bool,
}

impl Tidier<'_> {
    /// `next` has the labels to which an exit is the same as running off the end.
    fn list(&mut self, body: Vec<Stmt>, next: &[Label]) -> Vec<Stmt> {
        let mut out = Vec::with_capacity(body.len());
        self.append(body, next, &mut out);
        out
    }

    fn append(&mut self, body: Vec<Stmt>, next: &[Label], out: &mut Vec<Stmt>) {
        let mut rest = body.into_iter().peekable();
        while let Some(stmt) = rest.next() {
            let is_last = match rest.peek() {
                Some(Stmt::Exit(label)) => next.contains(label),
                following => following.is_none(),
            };
            if let Stmt::Exit(label) = stmt {
                if !next.contains(&label) {
                    self.used.insert(label);
                    out.push(stmt);
                }
                return;
            }
            self.statement(stmt, if is_last { next } else { &[] }, out);
        }
    }

    fn statement(&mut self, stmt: Stmt, next: &[Label], out: &mut Vec<Stmt>) {
        match stmt {
            Stmt::Block(label, body) => {
                let start = out.len();
                self.append(body, &[next, &[label]].concat(), out);
                if self.used.contains(&label) {
                    let body = out.split_off(start);
                    out.push(Stmt::Block(label, body));
                }
            }
            Stmt::If(condition, then, otherwise) if let Some(value) = self.tree.as_int(condition) => {
                self.changed = true;
                self.append(if value != 0 { then } else { otherwise }, next, out);
            }
            Stmt::If(condition, then, otherwise) => {
                let (then, otherwise) = (self.list(then, next), self.list(otherwise, next));
                self.branch(condition, then, otherwise, out);
            }
            Stmt::Loop(body, site) => out.push(Stmt::Loop(self.list(body, &[]), site)),
            Stmt::Map(map) => self.map(map, out),
            other => out.push(other),
        }
    }

    fn branch(&mut self, condition: crate::tree::Expr, then: Vec<Stmt>, otherwise: Vec<Stmt>, out: &mut Vec<Stmt>) {
        let tree = &mut *self.tree;
        let is_shallow = |tree: &Tree, a, b| tree.depth(a).max(tree.depth(b)) < super::propagate::DEEPEST;
        match (&then[..], &otherwise[..]) {
            ([], []) => {}
            (&[Stmt::Assign(var, a)], &[Stmt::Assign(other, b)]) if var == other && is_shallow(tree, a, b) => {
                self.changed = true;
                out.push(Stmt::Assign(var, tree.select(condition, a, b)));
            }
            (&[Stmt::Store(element, a)], &[Stmt::Store(other, b)]) if element == other && is_shallow(tree, a, b) => {
                self.changed = true;
                out.push(Stmt::Store(element, tree.select(condition, a, b)));
            }
            // A branch that only leaves comes first, and the other then needs no `else`.
            ([Stmt::Exit(_)], _) => {
                out.push(Stmt::If(condition, then, Vec::new()));
                out.extend(otherwise);
            }
            (_, [Stmt::Exit(_)]) | ([], _) => {
                let opposite = tree.not(condition);
                self.branch(opposite, otherwise, then, out);
            }
            _ => out.push(Stmt::If(condition, then, otherwise)),
        }
    }

    fn map(&mut self, mut map: Map, out: &mut Vec<Stmt>) {
        let outer_orphans = std::mem::take(&mut self.orphans);
        map.body = self.list(map.body, &[]);
        map.private.append(&mut std::mem::replace(&mut self.orphans, outer_orphans));
        let is_empty = map.axes.iter().any(|axis| self.tree.as_int(axis.count).is_some_and(|count| count <= 0));
        if map.schedule != Schedule::ThreadBlock && (is_empty || map.body.is_empty()) {
            return;
        }
        let is_once = |axis: &crate::tree::Axis| self.tree.as_int(axis.count) == Some(1);
        let once: Vec<_> = map.axes.iter().copied().filter(is_once).collect();
        if (map.axes.is_empty() || !once.is_empty()) && !self.tree.is_hand_scheduled(&map) {
            let zeros: Vec<_> = once.iter().map(|axis| (axis.counter, self.tree.int(0))).collect();
            self.tree.substitute_in(&mut map.body, &map.private, &zeros);
            map.axes.retain(|axis| !once.contains(axis));
            if map.axes.is_empty() {
                self.changed = true;
                self.orphans.append(&mut map.private);
                return out.append(&mut map.body);
            }
        }
        out.push(Stmt::Map(map));
    }
}
