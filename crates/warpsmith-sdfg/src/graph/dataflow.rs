//! The structure of a state: the order of its nodes, the maps around them, and the paths of memlets through maps.

use warpsmith_ir::Result;

use super::{Edge, Node, NodeKind, Origin, State};

impl<'a> State<'a> {
    pub(super) fn new(mut nodes: Vec<Node<'a>>, edges: Vec<Edge<'a>>, origin: Origin<'a>) -> Result<Self> {
        for (number, edge) in edges.iter().enumerate() {
            nodes[edge.from].outputs.push(number);
            nodes[edge.to].inputs.push(number);
        }
        let mut state = Self { nodes, edges, top: Vec::new() };
        for node in state.order(origin)? {
            state.place(node)?;
        }
        Ok(state)
    }

    /// Depth first, as DaCe does it, so that what the edges leave open turns out the same.
    fn order(&self, origin: Origin<'a>) -> Result<Vec<usize>> {
        let mut waiting: Vec<usize> = self.nodes.iter().map(|node| node.inputs.len()).collect();
        let mut ready: Vec<usize> = (0..self.nodes.len()).rev().filter(|&node| waiting[node] == 0).collect();
        let mut order = Vec::with_capacity(self.nodes.len());
        while let Some(node) = ready.pop() {
            order.push(node);
            for &edge in self.nodes[node].outputs.iter().rev() {
                let next = self.edges[edge].to;
                waiting[next] -= 1;
                ready.extend((waiting[next] == 0).then_some(next));
            }
        }
        let Some(stuck) = waiting.iter().position(|&count| count > 0) else { return Ok(order) };
        // Walking back from a node that still waits ends up on a cycle.
        let mut is_seen = vec![false; self.nodes.len()];
        let back = |&node: &usize| self.sources(node).find(|&source| waiting[source] > 0);
        let mut walk = std::iter::successors(Some(stuck), back);
        let on_cycle = walk.find(|&node| std::mem::replace(&mut is_seen[node], true)).unwrap_or(stuck);
        let error = self.nodes[on_cycle].origin.error(format!("the dataflow of state `{}` is cyclic", origin.label));
        Err(error.help("write to a second access node of the container, and put loops between states"))
    }

    fn sources(&self, node: usize) -> impl Iterator<Item = usize> {
        self.nodes[node].inputs.iter().map(|&edge| self.edges[edge].from)
    }

    /// Finds the scope of a node whose sources have theirs.
    fn place(&mut self, node: usize) -> Result<()> {
        let scope_after = |source: usize| match self.nodes[source].kind {
            NodeKind::MapEntry(_) => Some(source),
            NodeKind::MapExit => self.nodes[source].scope.and_then(|entry| self.nodes[entry].scope),
            _ => self.nodes[source].scope,
        };
        let scope = self.sources(node).next().and_then(scope_after);
        let is_exit = matches!(self.nodes[node].kind, NodeKind::MapExit);
        if self.sources(node).any(|source| scope_after(source) != scope) || is_exit && scope.is_none() {
            return Err(self.nodes[node]
                .origin
                .error("an edge enters or leaves a map other than by its entry or exit"));
        }
        self.nodes[node].scope = scope;
        match scope.map(|entry| &mut self.nodes[entry].kind) {
            _ if is_exit => {}
            Some(NodeKind::MapEntry(map)) => map.body.push(node),
            _ => self.top.push(node),
        }
        Ok(())
    }

    /// The node that the data on this edge comes from, behind any maps' entries and exits.
    pub fn source(&self, edge: &Edge<'a>) -> usize {
        let before = |edge: &&Edge<'a>| {
            let name = edge.from_connector?.strip_prefix("OUT_").filter(|_| self.passes_on(edge.from))?;
            self.inputs(edge.from).find(|edge| edge.to_connector.and_then(|it| it.strip_prefix("IN_")) == Some(name))
        };
        std::iter::successors(Some(edge), before).last().unwrap_or(edge).from
    }

    /// The node that the data on this edge goes to, behind any maps' exits.
    pub fn destination(&self, edge: &Edge<'a>) -> usize {
        let after = |edge: &&Edge<'a>| {
            let leaves = matches!(self.nodes[edge.to].kind, NodeKind::MapExit);
            let name = edge.to_connector?.strip_prefix("IN_").filter(|_| leaves)?;
            self.outputs(edge.to).find(|edge| edge.from_connector.and_then(|it| it.strip_prefix("OUT_")) == Some(name))
        };
        std::iter::successors(Some(edge), after).last().unwrap_or(edge).to
    }

    fn passes_on(&self, node: usize) -> bool {
        matches!(self.nodes[node].kind, NodeKind::MapEntry(_) | NodeKind::MapExit)
    }

    /// The edges into a node that carry data.
    pub fn inputs(&self, node: usize) -> impl Iterator<Item = &Edge<'a>> {
        self.nodes[node].inputs.iter().map(|&edge| &self.edges[edge]).filter(|edge| edge.memlet.is_some())
    }

    pub fn outputs(&self, node: usize) -> impl Iterator<Item = &Edge<'a>> {
        self.nodes[node].outputs.iter().map(|&edge| &self.edges[edge]).filter(|edge| edge.memlet.is_some())
    }

    /// The container of an access node.
    pub fn container(&self, node: usize) -> Option<usize> {
        if let NodeKind::Access(container) = self.nodes[node].kind { Some(container) } else { None }
    }

    /// The edge that places the view at this access node, and the access node that it looks into.
    pub fn view_edge(&self, view: usize) -> Option<(&Edge<'a>, usize)> {
        let incoming = self.inputs(view).map(|edge| (edge, self.source(edge), edge.to_connector));
        let outgoing = self.outputs(view).map(|edge| (edge, self.destination(edge), edge.from_connector));
        let (ins, outs) = (self.inputs(view).count(), self.outputs(view).count());
        // Without the `views` connector, DaCe goes by the side with one edge, then by whose subset the memlet holds.
        let rank = |&(edge, other, connector): &(&Edge<'a>, usize, Option<&str>)| {
            let is_alone = if edge.to == view { ins == 1 } else { outs == 1 };
            let names_other = edge.memlet.as_ref().map(|memlet| memlet.container) == self.container(other);
            (connector == Some("views"), is_alone, names_other, edge.to == view)
        };
        let candidates = incoming.chain(outgoing).filter(|&(_, other, _)| self.container(other).is_some());
        candidates.max_by_key(rank).map(|(edge, other, _)| (edge, other))
    }
}
