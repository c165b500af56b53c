//! Recognizes the loops that step a variable up or down to a bound, and makes them sequential maps.

use smallvec::smallvec;
use warpsmith_kernels::{BinaryOp, Comparison};

use crate::tree::{Expr, Map, Op, Resource, Schedule, Site, Stmt, Tree, Var, walk};

pub fn run(tree: &mut Tree, body: &mut Vec<Stmt>) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(body) {
        stmt.bodies_mut().for_each(|inner| changed |= run(tree, inner));
        match stmt {
            Stmt::Loop(inner, site) if let Some(counted) = Counted::recognize(tree, &inner) => {
                changed = true;
                counted.write(tree, inner, site, body);
            }
            other => body.push(other),
        }
    }
    changed
}

struct Counted {
    var: Var,
    step: Expr,
    /// In terms of the variable's value before the loop.
    count: Expr,
}

impl Counted {
    fn recognize(tree: &mut Tree, body: &[Stmt]) -> Option<Self> {
        let [Stmt::If(stops, exit, otherwise), rest @ ..] = body else { return None };
        let (Op::Compare(comparison), &[a, b]) = (tree.op(*stops), tree.operands(*stops)) else { return None };
        if !matches!((&exit[..], &otherwise[..]), ([Stmt::Exit(_)], [])) || rest.iter().any(Stmt::escapes) {
            return None;
        }
        // The loop goes on while this is positive.
        let room = match comparison {
            _ if !tree.dtype(a).is_signed() => return None,
            Comparison::Ge | Comparison::Gt => tree.difference(b, a),
            Comparison::Le | Comparison::Lt => tree.difference(a, b),
            Comparison::Eq | Comparison::Ne => return None,
        };
        let room = tree.plus(room, i64::from(matches!(comparison, Comparison::Gt | Comparison::Lt)));

        let effects = tree.effects(rest);
        let varying: Vec<Resource> = tree.reads(room).filter(|read| effects.writes.contains(read)).collect();
        let [Resource::Var(var)] = varying[..] else { return None };
        let mut assignments = 0;
        walk(rest, &mut |stmt| assignments += usize::from(matches!(stmt, Stmt::Assign(it, _) if *it == var)));
        let next = rest
            .iter()
            .find_map(|stmt| if let Stmt::Assign(it, next) = *stmt { (it == var).then_some(next) } else { None })?;
        let current = tree.var(var);
        let (step, (slope, _)) = (tree.difference(next, current), tree.linear_in(room, var)?);
        let used = tree.product(&[slope, step]);
        let used = tree.scaled(used, -1);
        // A step of unknown sign leads towards the bound, or the loop would not end.
        let approaches = tree.as_int(used).is_none_or(|used| used > 0);
        if assignments != 1 || !tree.dtype(next).is_signed() || !approaches || !tree.is_invariant(step, &effects) {
            return None;
        }
        let beyond = tree.sum(&[room, used]);
        let beyond = tree.plus(beyond, -1);
        let count = tree.index_op(BinaryOp::FloorDiv, beyond, used);
        let count = if tree.as_int(used).is_some() {
            count
        } else {
            let zero = tree.int(0);
            let starts = tree.compare(Comparison::Gt, room, zero);
            tree.select(starts, count, zero)
        };
        Some(Self { var, step, count })
    }

    /// The variable keeps its values, also behind the loop. Propagation then finds that few of them are needed.
    fn write(self, tree: &mut Tree, mut body: Vec<Stmt>, site: Site, out: &mut Vec<Stmt>) {
        let (name, dtype) = (tree.vars[self.var].name.clone(), tree.vars[self.var].dtype);
        let (first, current) = (tree.add_var("first", dtype), tree.var(self.var));
        out.push(Stmt::Assign(first, current));
        let first = tree.var(first);
        let count = tree.substitute(self.count, &[(self.var, first)]);
        let axis = tree.add_axis(&name, count);
        let iterations = [tree.var(axis.counter), tree.at_least_zero(count)];
        let [inside, behind] = iterations.map(|iterations| {
            let value = tree.advance(first, iterations, self.step);
            Stmt::Assign(self.var, tree.cast(value, dtype))
        });
        let Stmt::If(_, exit, _) = std::mem::replace(&mut body[0], inside) else { unreachable!("it was recognized") };
        out.push(Stmt::Map(Map {
            axes: smallvec![axis],
            schedule: Schedule::Sequential,
            private: Vec::new(),
            body,
            site,
        }));
        out.push(behind);
        out.extend(exit);
    }
}
