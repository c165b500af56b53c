//! Turns a graph of jumps into blocks, loops and exits.
//!
//! It follows Ramsey, "Beyond Relooper" (2022): each node is placed under its immediate dominator. It departs in
//! placing what follows a loop behind that loop, so that counted loops come out as such. A graph with a loop that has
//! two entries runs as a loop around a dispatch.

use warpsmith_host::DType;
use warpsmith_ir::Result;
use warpsmith_kernels::Comparison;

use crate::graph::Origin;
use crate::tree::{Expr, Label, Site, Stmt, Tree};
use crate::{MAX_NESTING, too_deep};

/// Nodes are numbered in reverse postorder.
pub struct FlowNode<'g> {
    pub body: Vec<Stmt>,
    /// The first whose condition holds is taken, and one without a condition last. If none is, the graph ends.
    pub edges: Vec<(Option<Expr>, usize)>,
    pub origin: Origin<'g>,
}

/// The nodes that can be reached, each before its successors unless the edge closes a loop.
pub fn reverse_postorder(successors: &[Vec<usize>], start: usize) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(start, successors[start].iter().rev())];
    is_seen[start] = true;
    while let Some((node, rest)) = path.last_mut() {
        if let Some(&next) = rest.find(|&&next| !is_seen[next]) {
            is_seen[next] = true;
            path.push((next, successors[next].iter().rev()));
        } else {
            order.push(*node);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// An `if` with its `elif`s. A branch without a condition always holds.
pub fn first_that_holds(branches: Vec<(Option<Expr>, Vec<Stmt>)>) -> Result<Vec<Stmt>> {
    if branches.len() > MAX_NESTING {
        return Err(too_deep());
    }
    Ok(branches.into_iter().rev().fold(Vec::new(), |otherwise, (condition, body)| match condition {
        Some(condition) => vec![Stmt::If(condition, body, otherwise)],
        None => body,
    }))
}

pub fn structure(tree: &mut Tree, mut nodes: Vec<FlowNode<'_>>) -> Result<Stmt> {
    for node in &mut nodes {
        node.edges.iter_mut().for_each(|edge| edge.0.take_if(|it| tree.as_int(*it) == Some(1)).map_or((), drop));
        node.edges.sort_by_key(|edge| edge.0.is_none());
        if let [(Some(first), _), (second @ Some(_), _)] = &mut node.edges[..] {
            second.take_if(|second| *second == tree.not(*first));
        }
    }
    let end = tree.add_label();
    let Some(places) = places(tree, &nodes) else { return Ok(Stmt::Block(end, dispatch(tree, nodes, end)?)) };
    let mut body = Vec::new();
    Structurer { nodes, places, end }.sequence(0, &mut body, 0)?;
    Ok(Stmt::Block(end, body))
}

/// Where a node's code goes, and what goes with it.
#[derive(Clone, Default)]
struct Place {
    /// For a node that follows a block, its label. Any other stands where its one predecessor jumps to it.
    label: Option<Label>,
    /// For the header of a loop, the label of an iteration.
    iteration: Option<Label>,
    /// The nodes that follow this one, and those that follow its loop.
    followers: Vec<usize>,
    loop_followers: Vec<usize>,
}

/// Gives nothing if a loop has two entries.
fn places(tree: &mut Tree, nodes: &[FlowNode<'_>]) -> Option<Vec<Place>> {
    let mut predecessors = vec![Vec::new(); nodes.len()];
    for (number, node) in nodes.iter().enumerate() {
        node.edges.iter().for_each(|&(_, next)| predecessors[next].push(number));
    }
    // Edges that close a loop change no dominator in a reducible graph, so one pass finds them all.
    let mut dominators = vec![0; nodes.len()];
    for node in 1..nodes.len() {
        let meet = |mut a: usize, mut b: usize| {
            while a != b {
                if a > b { a = dominators[a] } else { b = dominators[b] }
            }
            a
        };
        dominators[node] = predecessors[node].iter().copied().filter(|&before| before < node).reduce(meet)?;
    }

    // The header of the innermost loop around each node, apart from a header's own.
    let mut around: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut places = vec![Place::default(); nodes.len()];
    for header in (0..nodes.len()).rev() {
        let mut pending: Vec<usize> = predecessors[header].iter().copied().filter(|&latch| latch >= header).collect();
        places[header].iteration = (!pending.is_empty()).then(|| tree.add_label());
        while let Some(node) = pending.pop() {
            let outermost = std::iter::successors(Some(node), |&node| around[node]).last()?;
            if outermost < header {
                return None;
            } else if outermost > header {
                around[outermost] = Some(header);
                pending.extend(&predecessors[outermost]);
            }
        }
    }

    for node in 1..nodes.len() {
        let dominator = dominators[node];
        let innermost = places[dominator].iteration.map_or(around[dominator], |_| Some(dominator));
        let loops = std::iter::successors(innermost, |&header| around[header]);
        match loops.take_while(|&header| Some(header) != around[node]).last() {
            Some(left) => places[left].loop_followers.push(node),
            None if predecessors[node].iter().filter(|&&before| before < node).count() > 1 => {
                places[dominator].followers.push(node);
            }
            None => continue,
        }
        places[node].label = Some(tree.add_label());
    }
    Some(places)
}

struct Structurer<'g> {
    nodes: Vec<FlowNode<'g>>,
    places: Vec<Place>,
    end: Label,
}

impl Structurer<'_> {
    /// Writes a node and all that it dominates. What comes last is reached by iteration, and so costs no depth.
    fn sequence(&mut self, first: usize, out: &mut Vec<Stmt>, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        let mut next = Some(first);
        while let Some(node) = next {
            let place = &mut self.places[node];
            let follower = place.loop_followers.pop().or_else(|| place.followers.pop_if(|_| place.iteration.is_none()));
            let mut inner = Vec::new();
            next = follower;
            if let Some(label) = follower.and_then(|follower| self.places[follower].label) {
                self.sequence(node, &mut inner, depth + 1)?;
                out.push(Stmt::Block(label, inner));
            } else if let Some(iteration) = self.places[node].iteration.take() {
                // From here on, a jump to the header starts the next iteration.
                self.places[node].label = Some(iteration);
                self.sequence(node, &mut inner, depth + 1)?;
                out.push(Stmt::Loop(vec![Stmt::Block(iteration, inner)], Site::of(&self.nodes[node].origin)));
            } else {
                next = self.own_code(node, out, depth)?;
            }
        }
        Ok(())
    }

    /// Writes a node's own statements and its branch. Gives the node that stands right behind it.
    fn own_code(&mut self, node: usize, out: &mut Vec<Stmt>, depth: usize) -> Result<Option<usize>> {
        out.append(&mut self.nodes[node].body);
        let edges = std::mem::take(&mut self.nodes[node].edges);
        if let [(None, next), ..] = edges[..]
            && self.places[next].label.is_none()
        {
            return Ok(Some(next));
        }
        let mut branches = Vec::new();
        for (condition, next) in edges {
            let mut body = Vec::new();
            match self.places[next].label {
                Some(label) => body.push(Stmt::Exit(label)),
                None => self.sequence(next, &mut body, depth + 1)?,
            }
            branches.push((condition, body));
        }
        branches.push((None, vec![Stmt::Exit(self.end)]));
        out.extend(first_that_holds(branches)?);
        Ok(None)
    }
}

/// A loop in which a variable says which node runs next.
fn dispatch(tree: &mut Tree, nodes: Vec<FlowNode<'_>>, end: Label) -> Result<Vec<Stmt>> {
    let (state, site) = (tree.add_var("state", DType::I64), Site::of(&nodes[0].origin));
    let mut body = Vec::new();
    for (number, mut node) in nodes.into_iter().enumerate() {
        let go = |(condition, next): (_, usize)| (condition, vec![Stmt::Assign(state, tree.int(next as i64))]);
        let branches = node.edges.into_iter().map(go).chain([(None, vec![Stmt::Exit(end)])]);
        node.body.extend(first_that_holds(branches.collect())?);
        let (current, number) = (tree.var(state), tree.int(number as i64));
        body.push(Stmt::If(tree.compare(Comparison::Eq, current, number), node.body, Vec::new()));
    }
    Ok(vec![Stmt::Assign(state, tree.int(0)), Stmt::Loop(body, site)])
}
