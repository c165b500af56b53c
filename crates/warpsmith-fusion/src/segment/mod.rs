//! Divides a graph into kernels.
//!
//! Reductions and matrix products are taken in order. Each reduction starts a kernel, which then takes in all further
//! reductions and outputs that fit its rows and columns, for as long as a scheduler accepts it. Outputs that are left
//! get pointwise kernels. Cheap arithmetic is computed again by each kernel that needs it, so what passes between two
//! kernels is mostly the small result of a reduction.

mod fold;
mod group;
mod lower;
mod placement;
mod tidy;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use warpsmith_ir::Span;

use self::lower::Lowering;
use crate::body::{Body, Buffer, BufferId, Buffers, Kind, Role};
use crate::graph::{self, Graph, Node, Op, Shape};
use crate::index::{Atom, Position, Variable};
use crate::schedule::Policy;

/// The kernels of a fusion in the order of their launch, and the memory that they use.
pub struct Plan {
    pub buffers: Buffers,
    pub segments: Vec<Segment>,
}

pub struct Segment {
    pub work: Work,
    /// The call that it starts from.
    pub span: Span,
}

pub enum Work {
    Fused(Box<Body>),
    /// Two factors, and perhaps an addend, all with a batch axis.
    Matmul {
        operands: Vec<Strided>,
        result: BufferId,
    },
}

/// Part of a buffer, seen as a tensor.
pub struct Strided {
    pub buffer: BufferId,
    pub start: i64,
    pub shape: Shape,
    pub strides: Shape,
}

pub fn plan(graph: &Graph, policy: &Policy) -> Plan {
    let mut segmenter = Segmenter::new(graph, policy);
    for node in graph.nodes() {
        if segmenter.is_live[node] && segmenter.stored[node].is_none() {
            match graph[node].op {
                Op::Reduce(..) => segmenter.reduction(node),
                Op::Matmul => segmenter.matmul(node),
                Op::Boundary => segmenter.stored[node] = Some(segmenter.in_memory(graph[node].operands[0])),
                _ => {}
            }
        }
    }
    for output in &graph.outputs {
        segmenter.produce(output.node);
    }
    segmenter.tidy()
}

struct Segmenter<'a> {
    graph: &'a Graph,
    policy: &'a Policy,
    buffers: Buffers,
    segments: Vec<Segment>,
    /// Where the kernels so far have left a node.
    stored: SecondaryMap<Node, Option<BufferId>>,
    /// The buffers that a node has yet to be written to.
    goals: SecondaryMap<Node, SmallVec<[BufferId; 1]>>,
    is_live: SecondaryMap<Node, bool>,
    /// Only live ones.
    users: SecondaryMap<Node, SmallVec<[Node; 2]>>,
    /// Whether it has as many different elements as it has places, unlike a broadcast.
    is_dense: SecondaryMap<Node, bool>,
    /// The last heavy node that it needs, or is.
    last_heavy: SecondaryMap<Node, Option<Node>>,
    /// Whether a tensor in memory goes into it, or may come to.
    has_loads: SecondaryMap<Node, bool>,
    /// Set once a node without loads of its own has been put in memory.
    stored_formulas: bool,
}

impl<'a> Segmenter<'a> {
    fn new(graph: &'a Graph, policy: &'a Policy) -> Self {
        let (buffers, segments, stored, goals, is_live, users, is_dense, last_heavy, has_loads) = Default::default();
        let mut this = Self {
            graph,
            policy,
            buffers,
            segments,
            stored,
            goals,
            is_live,
            users,
            is_dense,
            last_heavy,
            has_loads,
            stored_formulas: false,
        };
        for (number, input) in graph.inputs.iter().enumerate() {
            this.stored[input.node] =
                input.strides.clone().map(|strides| this.buffer(input.node, Role::Input(number), strides));
        }
        for (number, output) in graph.outputs.iter().enumerate() {
            let overwritten = output.in_place.and_then(|input| this.stored[graph.inputs[input].node]);
            let buffer = this.buffer(
                output.node,
                overwritten.map_or(Role::Output(number), Role::Replacement),
                output.strides.clone(),
            );
            if graph.elements(output.node) > 0 && this.stored[output.node].is_none_or(|own| Some(own) != overwritten) {
                this.goals[output.node].push(buffer);
                this.is_live[output.node] = true;
            }
        }
        this.analyze();
        this
    }

    fn analyze(&mut self) {
        let graph = self.graph;
        for node in graph.nodes().rev() {
            if self.is_live[node] {
                graph[node].operands.iter().for_each(|&operand| self.is_live[operand] = true);
            }
        }
        for node in graph.nodes() {
            if !self.is_live[node] {
                continue;
            }
            let (op, operands) = (&graph[node].op, &graph[node].operands);
            operands.iter().for_each(|&operand| self.users[operand].push(node));
            let is_heavy = self.is_heavy(node);
            self.last_heavy[node] =
                if is_heavy { Some(node) } else { operands.iter().filter_map(|&x| self.last_heavy[x]).max() };
            self.has_loads[node] =
                is_heavy || self.stored[node].is_some() || operands.iter().any(|&x| self.has_loads[x]);
            self.is_dense[node] = match op {
                Op::Elementwise(_) | Op::Reshape => operands.iter().any(|&operand| self.is_dense[operand]),
                Op::View(_) => self.is_dense[operands[0]] && graph.elements(node) <= graph.elements(operands[0]),
                _ => true,
            };
            // These read their operands from memory, so the kernel that has one at hand should write it.
            if matches!(op, Op::Matmul | Op::Boundary) {
                for &operand in operands {
                    let needed = if *op == Op::Matmul { self.beneath_views(operand) } else { operand };
                    if graph[needed].op != Op::Matmul {
                        self.want(needed);
                    }
                }
            }
        }
    }

    /// Whether a node takes a kernel of its own kind, and cannot be computed again wherever it is needed.
    fn is_heavy(&self, node: Node) -> bool {
        matches!(self.graph[node].op, Op::Reduce(..) | Op::Matmul | Op::Boundary)
    }

    /// Whether it follows from a heavy node that no kernel has computed yet.
    fn is_heavy_result(&self, node: Node) -> bool {
        self.last_heavy[node].is_some_and(|heavy| self.stored[heavy].is_none())
    }

    fn reads_memory(&self, node: Node) -> bool {
        self.has_loads[node] || self.stored_formulas
    }

    fn beneath_views(&self, mut node: Node) -> Node {
        while matches!(self.graph[node].op, Op::View(_) | Op::Reshape) {
            node = self.graph[node].operands[0];
        }
        node
    }

    fn buffer(&mut self, node: Node, role: Role, strides: Shape) -> BufferId {
        self.buffers.push(Buffer {
            role,
            dtype: self.graph[node].dtype,
            shape: self.graph[node].shape.clone(),
            strides,
        })
    }

    fn temporary(&mut self, node: Node) -> BufferId {
        self.buffer(node, Role::Temporary, graph::row_major(&self.graph[node].shape))
    }

    /// Makes it a goal to have the node in memory.
    fn want(&mut self, node: Node) {
        if self.stored[node].is_none() && self.goals[node].is_empty() {
            let buffer = self.temporary(node);
            self.goals[node].push(buffer);
        }
    }

    /// Notes that the latest kernel writes a node.
    fn written(&mut self, node: Node, buffer: BufferId) {
        self.goals[node].retain(|goal| *goal != buffer);
        self.stored[node].get_or_insert(buffer);
        self.stored_formulas |= !self.has_loads[node];
    }

    fn in_memory(&mut self, node: Node) -> BufferId {
        if self.stored[node].is_none() {
            self.want(node);
            self.produce(node);
        }
        self.stored[node].expect("it has been produced")
    }

    /// Writes a node to all of its goals. Every heavy node that it needs is in memory.
    fn produce(&mut self, node: Node) {
        let mut pending = vec![node];
        while let Some(&node) = pending.last() {
            if self.goals[node].is_empty() {
                pending.pop();
            } else if let Err(cut) = self.pointwise(node) {
                self.want(cut);
                pending.push(cut);
            }
        }
    }

    fn matmul(&mut self, node: Node) {
        let graph = self.graph;
        let operands = graph[node].operands.iter().map(|&operand| {
            self.in_memory(self.beneath_views(operand));
            self.strided(operand).unwrap_or_else(|| {
                let buffer = self.in_memory(operand);
                let Buffer { shape, strides, .. } = self.buffers[buffer].clone();
                Strided { buffer, start: 0, shape, strides }
            })
        });
        let (operands, result) = (operands.collect(), self.temporary(node));
        self.segments.push(Segment { work: Work::Matmul { operands, result }, span: graph.span(node) });
        self.written(node, result);
    }

    /// A node of three axes as it lies in memory, if strides can describe that.
    fn strided(&self, node: Node) -> Option<Strided> {
        const AXES: [Variable; 3] = [Variable::Batch, Variable::Row, Variable::Column];
        let (shape, mut lowering) = (self.graph[node].shape.clone(), Lowering::new(1, 1));
        let position: Position =
            AXES.iter().zip(&shape).map(|(&axis, &n)| lowering.body.indices.variable(axis, n)).collect();
        let element = lowering.element(self, node, &position).ok()?;
        let Kind::Load { buffer, offset, guard: None } = lowering.body[element].kind else { return None };
        let (indices, sum) = (&lowering.body.indices, lowering.body.indices.sum(offset));
        let strides = AXES.iter().map(|&axis| indices.stride(offset, axis, 1)).collect();
        let is_linear = sum.terms.iter().all(|(atom, _)| matches!(atom, Atom::Variable { .. }));
        is_linear.then_some(Strided { buffer, start: sum.constant, shape, strides })
    }
}
