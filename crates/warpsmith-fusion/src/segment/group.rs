//! Grows one kernel from the node that starts it.

use warpsmith_ir::Span;

use super::lower::{Failure, Lowering};
use super::placement::Placement;
use super::{Segment, Segmenter, Work};
use crate::body::{BufferId, ScalarId};
use crate::graph::{self, Axes, Node, Op, Shape};
use crate::index::{Index, Indices, Position, Variable};
use crate::schedule::{self, Direction};

/// How many tensors a kernel writes at most, and how many more nodes are tried than that.
pub(super) const MAX_STORES: usize = 48;
const MAX_REFUSALS: usize = 16;
/// A tensor that takes more operations than this is passed on in memory, and not computed again.
const MOST_RECOMPUTED: usize = 64;

pub(super) struct Group {
    pub lowering: Lowering,
    /// What each store of the body writes.
    pub written: Vec<(Node, BufferId, Position)>,
    refusals: usize,
}

impl Segmenter<'_> {
    /// Adds a kernel that writes `node`, or names a node that has to be in memory first.
    pub(super) fn pointwise(&mut self, node: Node) -> Result<(), Node> {
        let (shape, buffer) = (&self.graph[node].shape, self.goals[node][0]);
        let mut group = Group::new(1, graph::elements(shape));
        let indices = &mut group.lowering.body.indices;
        let position = digits(indices, Variable::Column, shape, &graph::slowest_first(&self.buffers[buffer].strides));
        let value = group.lowering.element(self, node, &position).map_err(cut_of)?;
        group.write(self, node, buffer, &position, value);
        let placement = Placement::spread(self, &mut group.lowering.body, node, &position);
        for (&node, position) in &placement.positions {
            if self.graph.elements(node) == group.lowering.body.columns {
                self.add_goals(&mut group, node, position);
            }
        }
        self.commit(group.folded(self), self.graph.span(node));
        Ok(())
    }

    /// Adds a kernel that computes the reduction `node`, after any that its operand needs.
    pub(super) fn reduction(&mut self, node: Node) {
        loop {
            match self.reduction_group(node) {
                Ok(group) => return self.commit(group, self.graph.span(node)),
                Err(cut) => drop(self.in_memory(cut)),
            }
        }
    }

    fn reduction_group(&mut self, node: Node) -> Result<Group, Node> {
        let (mut group, placement) = self.start(node)?;
        // Rows are kept on chip and columns are summed on the way, so a sum of columns lets a reduction of rows lead.
        if schedule::direction(&group.lowering.body, &self.buffers) == Direction::Outer {
            let is_ready = |other: Node| !self.is_heavy_result(self.graph[other].operands[0]);
            let crossing =
                placement.reductions.iter().find(|&(&other, &over)| over == Variable::Row && is_ready(other));
            if let Some(Ok((mut leading, placement))) = crossing.map(|(&other, _)| other).map(|other| self.start(other))
            {
                self.grow(&mut leading, &placement);
                if leading.lowering.computes(node) {
                    return Ok(leading);
                }
            }
        }
        self.grow(&mut group, &placement);
        Ok(group)
    }

    /// A group of one reduction, whose rows and columns follow the memory order of its largest input.
    fn start(&mut self, node: Node) -> Result<(Group, Placement), Node> {
        let (Op::Reduce(_, axes), operand) = (&self.graph[node].op, self.graph[node].operands[0]) else {
            unreachable!("only a reduction starts such a group")
        };
        let shapes = axes.partition(&self.graph[operand].shape);
        let mut orders = shapes.each_ref().map(|shape| Vec::from_iter(0..shape.len()));
        let (mut group, mut position) = self.framed(node, *axes, &shapes, &orders)?;
        let body = &group.lowering.body;
        if let Some(largest) = schedule::largest_load(body, &self.buffers) {
            let natural = orders.clone();
            for (side, variable) in [Variable::Column, Variable::Row].into_iter().enumerate() {
                let steps = graph::row_major(&shapes[side]).into_iter().zip(&shapes[side]);
                let stride =
                    |(step, &extent)| if extent > 1 { body.indices.stride(largest.offset, variable, step) } else { 0 };
                orders[side] = graph::slowest_first(&Shape::from_iter(steps.map(stride))).to_vec();
            }
            if orders != natural {
                (group, position) = self.framed(node, *axes, &shapes, &orders)?;
            }
        }
        let placement = Placement::spread(self, &mut group.lowering.body, operand, &position);
        Ok((group, placement))
    }

    /// `shapes` and `orders` are those of the reduced axes, and of the kept ones. Also gives the operand's position.
    fn framed(
        &mut self,
        node: Node,
        axes: Axes,
        shapes: &[Shape; 2],
        orders: &[Vec<usize>; 2],
    ) -> Result<(Group, Position), Node> {
        let mut group = Group::new(graph::elements(&shapes[1]), graph::elements(&shapes[0]));
        let indices = &mut group.lowering.body.indices;
        let reduced = digits(indices, Variable::Column, &shapes[0], &orders[0]);
        let kept = digits(indices, Variable::Row, &shapes[1], &orders[1]);
        let position = axes.interleave(&reduced, &kept);
        let result =
            group.lowering.reduce(self, node, &position, Variable::Column).map_err(|failure| match failure {
                Failure::TooLarge(cut) => cut,
                // Only a reduction that is tried ahead of its turn can be blocked.
                Failure::Blocked => node,
            })?;
        let buffer = self.first_goal(node);
        group.write(self, node, buffer, &kept, result);
        group.lowering.adopt(self, node, &kept, result);
        Ok((group, position))
    }

    /// Takes in what else fits, in the order of the graph.
    fn grow(&mut self, group: &mut Group, placement: &Placement) {
        for (&node, position) in &placement.positions {
            if let Some(&over) = placement.reductions.get(&node).filter(|_| !group.lowering.computes(node)) {
                let operand = self.graph[node].operands[0];
                if !group.is_open() || !group.has_all_of(self, operand) {
                    continue;
                }
                let (&Op::Reduce(_, axes), whole) = (&self.graph[node].op, &placement.positions[&operand]) else {
                    continue;
                };
                let (kept, buffer) = (&axes.partition(whole)[1], self.first_goal(node));
                let result = group.lowering.reduce(self, node, whole, over);
                if let Some(result) = group.try_write(self, node, buffer, kept, result) {
                    group.lowering.adopt(self, node, kept, result);
                }
            }
            self.add_goals(group, node, position);
        }
        for (&node, position) in &placement.positions {
            if self.is_worth_passing_on(group, node, position) {
                let (buffer, value) = (self.temporary(node), group.lowering.element(self, node, position));
                group.try_write(self, node, buffer, position, value);
            }
        }
    }

    fn add_goals(&self, group: &mut Group, node: Node, position: &Position) {
        for &buffer in &self.goals[node] {
            if group.is_open() && group.has_all_of(self, node) && group.written.iter().all(|store| store.1 != buffer) {
                let value = group.lowering.element(self, node, position);
                group.try_write(self, node, buffer, position, value);
            }
        }
    }

    /// Whether a later kernel needs the node, and would pay more to compute it again than to have it written and read.
    fn is_worth_passing_on(&self, group: &mut Group, node: Node, position: &Position) -> bool {
        let is_border =
            group.has_all_of(self, node) && self.users[node].iter().any(|&user| !group.has_all_of(self, user));
        if !group.is_open()
            || !is_border
            || self.stored[node].is_some()
            || group.written.iter().any(|store| store.0 == node)
        {
            return false;
        }
        let Ok(value) = group.lowering.element(self, node, position) else { return false };
        let body = &group.lowering.body;
        let needs = body.needs_at_a_point([value]);
        let read: i64 =
            needs.iter().filter_map(|&scalar| body.load(scalar, &self.buffers)).map(|load| load.bytes()).sum();
        2 * read > 5 * self.graph.bytes(node) || needs.len() > MOST_RECOMPUTED
    }

    /// A reduction is always given a place in memory. If no later kernel reads it, the store is dropped in the end.
    fn first_goal(&mut self, node: Node) -> BufferId {
        self.want(node);
        self.goals[node][0]
    }

    fn commit(&mut self, group: Group, span: Span) {
        group.written.iter().for_each(|&(node, buffer, _)| self.written(node, buffer));
        self.segments.push(Segment { work: Work::Fused(Box::new(group.lowering.body)), span });
    }
}

impl Group {
    pub fn new(rows: i64, columns: i64) -> Self {
        Self { lowering: Lowering::new(rows, columns), written: Vec::new(), refusals: 0 }
    }

    fn is_open(&self) -> bool {
        self.written.len() < MAX_STORES && self.refusals < MAX_REFUSALS && !self.lowering.is_full(0)
    }

    /// Whether the last heavy node that `node` needs is at hand. This is a quick test, and lowering has the last word.
    fn has_all_of(&self, from: &Segmenter<'_>, node: Node) -> bool {
        from.last_heavy[node].is_none_or(|heavy| from.stored[heavy].is_some() || self.lowering.computes(heavy))
    }

    pub fn write(&mut self, from: &Segmenter<'_>, node: Node, buffer: BufferId, position: &Position, value: ScalarId) {
        self.lowering.store(from, buffer, position, value);
        self.written.push((node, buffer, position.clone()));
    }

    /// Adds a store if the value could be lowered, and a scheduler takes the body with it.
    fn try_write(
        &mut self,
        from: &Segmenter<'_>,
        node: Node,
        buffer: BufferId,
        position: &Position,
        value: Result<ScalarId, Failure>,
    ) -> Option<ScalarId> {
        if let Ok(value) = value {
            self.write(from, node, buffer, position, value);
            if schedule::accepts(&self.lowering.body, &from.buffers, from.policy) {
                return Some(value);
            }
            self.written.pop();
            self.lowering.body.stores.pop();
        }
        self.refusals += 1;
        None
    }
}

/// The position that a variable counts through, with the axes in this order from the slowest to the fastest.
pub(super) fn digits(indices: &mut Indices, variable: Variable, shape: &[i64], order: &[usize]) -> Position {
    let flat: Index = indices.variable(variable, graph::elements(shape));
    let ordered = indices.unflatten(flat, &Shape::from_iter(order.iter().map(|&axis| shape[axis])));
    let mut position = ordered.clone();
    order.iter().zip(ordered).for_each(|(&axis, index)| position[axis] = index);
    position
}

fn cut_of(failure: Failure) -> Node {
    match failure {
        Failure::TooLarge(cut) => cut,
        Failure::Blocked => unreachable!("heavy nodes are computed in order"),
    }
}
