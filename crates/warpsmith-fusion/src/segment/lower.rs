//! Turns nodes into a [`Body`], by asking each for its element at a symbolic position.
//!
//! A view passes the question on with another position, and what is in memory answers with a load. The answer is right
//! for any position, so a poor choice of positions can cost time but never change a result.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use warpsmith_host::DType;
use warpsmith_kernels::BinaryOp;

use super::Segmenter;
use super::placement::operand_position;
use crate::body::{Body, BufferId, Kind, Method, ScalarId, Store};
use crate::graph::{Node, Op, Operator, Reduction};
use crate::index::{Atom, Index, Indices, Position, Variable};

/// How many elements of nodes a body may ask for. This bounds the code of a kernel, and the time to find it.
const MAX_QUESTIONS: usize = 4096;
/// How many inputs it may read. With its outputs, they have to fit the 4 KiB of a kernel's parameters.
const MAX_SOURCES: usize = 192;

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// It needs a node that this kernel cannot compute, and that is not in memory yet.
    Blocked,
    /// The body would be too large unless this node comes from memory.
    TooLarge(Node),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Question {
    node: Node,
    position: Position,
    /// Where this is false the position may be outside the node, and the answer is not used.
    guard: Option<ScalarId>,
}

pub struct Lowering {
    pub body: Body,
    answers: FxHashMap<Question, ScalarId>,
    /// The reductions that the body computes, each with the number of the one element that a point has of it.
    reduced: FxHashMap<Node, (Index, ScalarId)>,
    sources: FxHashSet<Node>,
}

/// What an attempt to answer a question gives.
enum Progress {
    Answer(ScalarId),
    Ask(Question),
}

/// Passes on the first question that is still open.
macro_rules! answer {
    ($progress:expr) => {
        match $progress {
            Progress::Answer(scalar) => scalar,
            open => return Ok(open),
        }
    };
}

impl Lowering {
    pub fn new(rows: i64, columns: i64) -> Self {
        let (answers, reduced, sources) = Default::default();
        Self { body: Body::new(rows, columns), answers, reduced, sources }
    }

    pub fn computes(&self, reduction: Node) -> bool {
        self.reduced.contains_key(&reduction)
    }

    pub fn is_full(&self, open_questions: usize) -> bool {
        self.answers.len() + open_questions > MAX_QUESTIONS || self.sources.len() > MAX_SOURCES
    }

    /// The element of `node` at `position`.
    pub fn element(&mut self, from: &Segmenter<'_>, node: Node, position: &Position) -> Result<ScalarId, Failure> {
        let mut open = vec![Question { node, position: position.clone(), guard: None }];
        loop {
            let question = &open[open.len() - 1];
            match self.attempt(from, question)? {
                Progress::Answer(scalar) => {
                    self.answers.extend(open.pop().map(|question| (question, scalar)));
                    if open.is_empty() {
                        return Ok(scalar);
                    }
                }
                Progress::Ask(next) => {
                    let is_too_large = self.is_full(open.len())
                        || next.position.iter().any(|&index| self.body.indices.size(index) > Indices::MAX_SIZE);
                    open.push(next);
                    if let Some(cut) = is_too_large.then(|| cut(from, &open[1..])).flatten() {
                        return Err(Failure::TooLarge(cut));
                    }
                }
            }
        }
    }

    /// Reduces the operand of `node`, whose elements are at `position`, over a variable.
    pub fn reduce(
        &mut self,
        from: &Segmenter<'_>,
        node: Node,
        position: &Position,
        over: Variable,
    ) -> Result<ScalarId, Failure> {
        let (data, span) = (&from.graph[node], from.graph.span(node));
        let Op::Reduce(reduction, _) = data.op else { unreachable!("only reductions are reduced") };
        let operand = self.element(from, data.operands[0], position)?;
        if self.body[operand].is_late {
            return Err(Failure::Blocked);
        }
        let method = if let Reduction::Fold(op) = reduction { Method::Fold(op) } else { Method::Welford };
        let result = self.body.add(Kind::Reduce { method, operand, over }, data.dtype, span);
        Ok(if reduction == Reduction::Deviations {
            self.body.add(Kind::Deviations(result), data.dtype, span)
        } else {
            result
        })
    }

    /// Lets later questions use a reduction, if they ask for the element at `position`.
    pub fn adopt(&mut self, from: &Segmenter<'_>, node: Node, position: &Position, result: ScalarId) {
        let number = self.body.indices.flatten(position, &from.graph[node].shape);
        self.reduced.insert(node, (number, result));
    }

    pub fn store(&mut self, from: &Segmenter<'_>, buffer: BufferId, position: &Position, value: ScalarId) {
        let offset = self.offset(from, buffer, position);
        self.body.stores.push(Store { buffer, offset, value });
    }

    fn offset(&mut self, from: &Segmenter<'_>, buffer: BufferId, position: &Position) -> Index {
        self.body.indices.combine(position.iter().copied().zip(from.buffers[buffer].strides.iter().copied()), 0)
    }

    fn ask(&self, from: &Segmenter<'_>, node: Node, position: Position, guard: Option<ScalarId>) -> Progress {
        let question = Question { node, position, guard: guard.filter(|_| from.reads_memory(node)) };
        self.answers.get(&question).map_or(Progress::Ask(question), |&scalar| Progress::Answer(scalar))
    }

    fn attempt(&mut self, from: &Segmenter<'_>, question: &Question) -> Result<Progress, Failure> {
        let &Question { node, ref position, guard } = question;
        let (data, span) = (&from.graph[node], from.graph.span(node));
        let kind = match (from.stored[node], &data.op) {
            (Some(buffer), _) => {
                self.sources.insert(node);
                Kind::Load { buffer, offset: self.offset(from, buffer, position), guard }
            }
            (_, &Op::Input(input)) => {
                self.sources.insert(node);
                Kind::Parameter(input)
            }
            (_, &Op::Constant(bits)) => Kind::Constant(bits),
            (_, Op::Iota) => Kind::Index(position[0]),
            (_, &Op::Elementwise(operator)) => {
                let mut operands = SmallVec::new();
                for &operand in &data.operands {
                    operands.push(answer!(self.ask(from, operand, position.clone(), guard)));
                }
                Kind::Apply(operator, operands)
            }
            (_, Op::View(_) | Op::Reshape) => {
                let position = operand_position(from.graph, &mut self.body.indices, node, position);
                return Ok(self.ask(from, data.operands[0], position, guard));
            }
            (_, Op::Pad(before)) => return self.pad(from, question, before),
            (_, &Op::Concatenate { axis }) => return self.concatenation(from, question, axis),
            (_, &Op::Gather { axis }) => {
                let scalar = answer!(self.ask(from, data.operands[1], position.clone(), guard));
                let (extent, varies) = (from.graph[data.operands[0]].shape[axis], self.body[scalar].varies);
                let mut position = position.clone();
                position[axis] = self.body.indices.atom(Atom::Data { scalar, extent, varies });
                return Ok(self.ask(from, data.operands[0], position, guard));
            }
            (_, Op::Reduce(..)) => {
                let wanted = self.body.indices.flatten(position, &data.shape);
                let own = self.reduced.get(&node).filter(|(number, _)| *number == wanted);
                return own.map(|&(_, result)| Progress::Answer(result)).ok_or(Failure::Blocked);
            }
            (_, Op::Matmul | Op::Boundary) => return Err(Failure::Blocked),
        };
        Ok(Progress::Answer(self.body.add(kind, data.dtype, span)))
    }

    fn pad(&mut self, from: &Segmenter<'_>, question: &Question, before: &[i64]) -> Result<Progress, Failure> {
        let data = &from.graph[question.node];
        let filler = answer!(self.ask(from, data.operands[1], Position::new(), None));
        let (mut position, mut inside) = (question.position.clone(), Condition::Always);
        for (axis, &extent) in from.graph[data.operands[0]].shape.iter().enumerate() {
            position[axis] = self.body.indices.shifted(position[axis], -before[axis]);
            let within =
                self.within(position[axis], [before[axis] > 0, before[axis] + extent < data.shape[axis]], extent);
            inside = self.both(inside, within);
        }
        self.part(from, data.operands[0], position, [inside, question.guard.into()], Some(filler))
    }

    fn concatenation(&mut self, from: &Segmenter<'_>, question: &Question, axis: usize) -> Result<Progress, Failure> {
        let data = &from.graph[question.node];
        let (mut start, mut so_far) = (0, None);
        for &part in &data.operands {
            let (extent, mut position) = (from.graph[part].shape[axis], question.position.clone());
            position[axis] = self.body.indices.shifted(position[axis], -start);
            let inside = self.within(position[axis], [start > 0, start + extent < data.shape[axis]], extent);
            if inside != Condition::Never {
                so_far = Some(answer!(self.part(from, part, position, [inside, question.guard.into()], so_far)?));
            }
            start += extent;
        }
        Ok(Progress::Answer(so_far.expect("the first and the last part are open at their outer ends")))
    }

    /// The element of `node` where the position is `inside` it, and `otherwise` elsewhere.
    fn part(
        &mut self,
        from: &Segmenter<'_>,
        node: Node,
        position: Position,
        [inside, outer]: [Condition; 2],
        otherwise: Option<ScalarId>,
    ) -> Result<Progress, Failure> {
        let guard = match (self.both(outer, inside), otherwise) {
            (Condition::Never, Some(otherwise)) => return Ok(Progress::Answer(otherwise)),
            (Condition::When(guard), _) => Some(guard),
            _ => None,
        };
        let value = answer!(self.ask(from, node, position, guard));
        let (Condition::When(inside), Some(otherwise)) = (inside, otherwise) else {
            return Ok(Progress::Answer(value));
        };
        let choice = Kind::Apply(Operator::Select, smallvec![inside, value, otherwise]);
        Ok(Progress::Answer(self.body.add(choice, from.graph[node].dtype, from.graph.span(node))))
    }

    /// Whether `0 <= index < extent`, testing only the ends that are asked for.
    fn within(&mut self, index: Index, [at_start, at_end]: [bool; 2], extent: i64) -> Condition {
        let beyond = self.body.indices.shifted(index, -extent);
        let below = if at_end { self.is_negative(beyond) } else { Condition::Always };
        let above = match at_start.then(|| self.is_negative(index)) {
            None | Some(Condition::Never) => Condition::Always,
            Some(Condition::Always) => Condition::Never,
            Some(Condition::When(is_negative)) => self.condition(Kind::Apply(Operator::Invert, smallvec![is_negative])),
        };
        self.both(above, below)
    }

    fn is_negative(&mut self, index: Index) -> Condition {
        match self.body.indices.range(index) {
            (0.., _) => Condition::Never,
            (_, ..0) => Condition::Always,
            _ => self.condition(Kind::IsNegative(index)),
        }
    }

    fn both(&mut self, a: Condition, b: Condition) -> Condition {
        match (a, b) {
            (Condition::Never, _) | (_, Condition::Never) => Condition::Never,
            (Condition::Always, other) | (other, Condition::Always) => other,
            (Condition::When(a), Condition::When(b)) => {
                self.condition(Kind::Apply(Operator::Binary(BinaryOp::And), smallvec![a, b]))
            }
        }
    }

    fn condition(&mut self, kind: Kind) -> Condition {
        Condition::When(self.body.add(kind, DType::Bool, Default::default()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Always,
    Never,
    When(ScalarId),
}

impl From<Option<ScalarId>> for Condition {
    fn from(guard: Option<ScalarId>) -> Self {
        guard.map_or(Self::Always, Self::When)
    }
}

/// The smallest node near the middle of a chain of open questions that could come from memory and does not yet.
fn cut(from: &Segmenter<'_>, open: &[Question]) -> Option<Node> {
    let is_computed =
        |&node: &Node| from.stored[node].is_none() && !from.is_heavy(node) && !from.graph[node].operands.is_empty();
    let chain: Vec<Node> = open.iter().map(|question| question.node).filter(is_computed).collect();
    let quarter = chain.len() / 4;
    chain[quarter..chain.len() - quarter].iter().copied().min_by_key(|&node| from.graph.elements(node))
}
