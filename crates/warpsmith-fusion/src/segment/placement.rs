//! Finds the nodes that one kernel can visit together, and which element of each belongs to a point.
//!
//! A position spreads from one node to its neighbours for as long as elements correspond one to one: through
//! arithmetic, permutations and reshapes, in both directions, and from an operand to a reduction along rows or columns.

use std::collections::{BTreeMap, VecDeque};

use smallvec::smallvec;

use super::Segmenter;
use crate::body::Body;
use crate::graph::{Graph, Node, Op};
use crate::index::{Indices, Position, Variable, Variables};

/// How many edges one search follows at most, the nearest first, so that the time for all kernels stays linear.
const MAX_EDGES: usize = 1 << 11;

#[derive(Default)]
pub struct Placement {
    pub positions: BTreeMap<Node, Position>,
    /// The reductions among them, and the variable that each runs over.
    pub reductions: BTreeMap<Node, Variable>,
}

impl Placement {
    /// Spreads from `seed`, which has an element at each point of the body.
    pub fn spread(from: &Segmenter<'_>, body: &mut Body, seed: Node, position: &Position) -> Self {
        let (graph, mut placement, mut edges) = (from.graph, Self::default(), 0);
        // Guesses wait until nothing certain is left.
        let (mut certain, mut guessed) = (VecDeque::from([(seed, position.clone())]), Vec::new());
        while let Some((node, at)) = certain.pop_front().or_else(|| guessed.pop()) {
            let is_simple = at.iter().all(|&index| body.indices.size(index) <= Indices::MAX_SIZE);
            if !is_simple || placement.positions.contains_key(&node) {
                continue;
            }
            if from.stored[node].is_none() && edges < MAX_EDGES {
                for &operand in
                    graph[node].operands.iter().filter(|&&x| from.is_dense[x] && corresponds(graph, node, x))
                {
                    certain.push_back((operand, operand_position(graph, &mut body.indices, node, &at)));
                }
            }
            for &user in from.users[node].iter().take(MAX_EDGES.saturating_sub(edges)) {
                edges += 1;
                if from.stored[user].is_some() {
                    continue;
                }
                if corresponds(graph, user, node) {
                    certain.push_back((user, user_position(graph, &mut body.indices, user, &at)));
                } else if let Some((over, kept)) = reduced_position(graph, body, user, &at) {
                    placement.reductions.insert(user, over);
                    certain.push_back((user, kept));
                } else if matches!(graph[user].op, Op::View(_))
                    && graph[user].shape == graph[seed].shape
                    && from.is_heavy_result(node)
                {
                    guessed.push((user, position.clone()));
                }
            }
            placement.positions.insert(node, at);
        }
        placement
    }
}

/// Whether each element of `user` comes from its own element of `operand`.
fn corresponds(graph: &Graph, user: Node, operand: Node) -> bool {
    matches!(graph[user].op, Op::Elementwise(_) | Op::View(_) | Op::Reshape)
        && graph.elements(user) == graph.elements(operand)
}

/// Where an element of a view, a reshape or an element-wise node is in its operand.
pub fn operand_position(graph: &Graph, indices: &mut Indices, node: Node, position: &Position) -> Position {
    let data = &graph[node];
    match &data.op {
        Op::View(sources) => {
            sources.iter().map(|s| indices.combine(s.axis.map(|axis| (position[axis], s.step)), s.start)).collect()
        }
        Op::Reshape => reshaped(indices, position, &data.shape, &graph[data.operands[0]].shape),
        _ => position.clone(),
    }
}

/// The inverse of [`operand_position`], where elements correspond.
fn user_position(graph: &Graph, indices: &mut Indices, user: Node, position: &Position) -> Position {
    let data = &graph[user];
    match &data.op {
        Op::View(sources) => {
            let mut moved: Position = smallvec![indices.constant(0); data.shape.len()];
            for (source, &index) in sources.iter().zip(position) {
                source.axis.into_iter().for_each(|axis| moved[axis] = index);
            }
            moved
        }
        Op::Reshape => reshaped(indices, position, &graph[data.operands[0]].shape, &data.shape),
        _ => position.clone(),
    }
}

/// Axes are taken in the shortest runs that have as many elements on both sides, which keeps the indices of the other
/// axes apart even where they are out of range.
fn reshaped(indices: &mut Indices, position: &Position, from: &[i64], to: &[i64]) -> Position {
    let (mut moved, mut start) = (Position::new(), 0);
    let (mut taken, mut given, mut end) = (1, 1, 0);
    for (axis, &extent) in to.iter().enumerate() {
        given *= extent;
        while taken < given {
            taken *= from[end];
            end += 1;
        }
        if taken == given {
            let flat = indices.flatten(&position[start..end], &from[start..end]);
            let run = indices.unflatten(flat, &to[moved.len()..=axis]);
            moved.extend(run);
            start = end;
        }
    }
    moved
}

/// If `user` reduces a whole row or column of its operand: the variable that it runs over, and its own position.
fn reduced_position(graph: &Graph, body: &Body, user: Node, position: &Position) -> Option<(Variable, Position)> {
    let Op::Reduce(_, axes) = graph[user].op else { return None };
    let [reduced, kept] = axes.partition(position);
    let varies = |position: &Position| position.iter().fold(Variables::NONE, |all, &x| all | body.indices.varies(x));
    let sides = [(Variable::Column, Variable::Row, body.rows), (Variable::Row, Variable::Column, body.columns)];
    let fits = |&(over, other, count): &(Variable, Variable, i64)| {
        varies(&reduced) == Variables::of(over)
            && varies(&kept) | Variables::of(other) == Variables::of(other)
            && graph.elements(user) == count
    };
    let is_whole = graph.elements(graph[user].operands[0]) == body.rows * body.columns;
    sides.into_iter().find(fits).filter(|_| is_whole).map(|(over, ..)| (over, kept))
}
