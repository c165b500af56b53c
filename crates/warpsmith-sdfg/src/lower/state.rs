//! The dataflow of a state: maps, views, copies, and the windows that memlets give to the nodes that compute.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_host::DType;
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::BinaryOp;

use super::window::{Slice, Window};
use super::{Lowering, Nesting};
use crate::graph::{self, BlockKind, Code, ContainerKind, Edge, Memlet, Nested, NodeKind, Range, Sdfg, State, Storage};
use crate::tree::{Op, Schedule};

/// The data at one connector of a node.
#[derive(Clone)]
pub struct Port<'g> {
    pub name: &'g str,
    pub window: Window,
    pub resolution: Option<Code<'g>>,
    pub is_dynamic: bool,
}

pub struct Ports<'g> {
    pub inputs: Vec<Port<'g>>,
    pub outputs: Vec<Port<'g>>,
}

/// A state that is being lowered.
struct Dataflow<'g> {
    state: &'g State<'g>,
    /// The windows of the access nodes of views.
    views: FxHashMap<usize, Window>,
    /// For a map's entry, the containers that belong to its iterations.
    private: FxHashMap<usize, Vec<usize>>,
}

/// Each use of a container in a state, with the map around it. An edge between two tasklets counts as one.
fn uses<'s>(state: &'s State<'_>) -> impl Iterator<Item = (usize, Option<usize>)> + 's {
    let computes = |node: usize| {
        !matches!(state.nodes[node].kind, NodeKind::Access(_) | NodeKind::MapEntry(_) | NodeKind::MapExit)
    };
    let direct = state.edges.iter().filter(move |edge| computes(edge.from) && computes(edge.to));
    let direct = direct.filter_map(|edge| Some((edge.memlet.as_ref()?.container, state.nodes[edge.to].scope)));
    (0..state.nodes.len()).filter_map(|node| Some((state.container(node)?, state.nodes[node].scope))).chain(direct)
}

/// For each container, whether it is a transient that is used only inside maps.
pub fn private_transients(sdfg: &Sdfg<'_>) -> Vec<bool> {
    let mut is_private: Vec<bool> =
        sdfg.containers.iter().map(|it| it.kind != ContainerKind::View && it.is_transient).collect();
    let mut states_of_shared = FxHashMap::default();
    for block in sdfg.body.regions().into_iter().flat_map(|region| &region.blocks) {
        let BlockKind::State(state) = &block.kind else { continue };
        for (container, scope) in uses(state) {
            // Shared memory is there to pass data from one thread-block map to the next.
            let is_shared = sdfg.containers[container].storage == Storage::Shared;
            let passes_on = is_shared && !std::ptr::eq(*states_of_shared.entry(container).or_insert(state), state);
            is_private[container] &= scope.is_some() && !passes_on;
        }
    }
    is_private
}

impl<'g> Lowering<'g> {
    pub(super) fn state(&mut self, state: &'g State<'g>) -> Result<()> {
        // The maps around all uses under one outermost map, from the outside in.
        let mut homes: Vec<(usize, Vec<usize>)> = Vec::new();
        let mut numbers = FxHashMap::default();
        for (container, scope) in uses(state) {
            let data = &self.scope.sdfg.containers[container];
            let mut maps: Vec<usize> = std::iter::successors(scope, |&entry| state.nodes[entry].scope).collect();
            if maps.len() + self.private.len() > crate::MAX_NESTING {
                return Err(self.origin.blame(crate::too_deep()));
            }
            maps.reverse();
            if self.scope.is_private[container] && !self.scope.constants.contains_key(data.name) {
                let number = *numbers.entry((container, maps[0])).or_insert(homes.len());
                match homes.get_mut(number) {
                    Some((_, home)) => home.truncate(home.iter().zip(&maps).take_while(|(a, b)| a == b).count()),
                    None => homes.push((container, maps)),
                }
            } else if data.kind != ContainerKind::View {
                self.container(container).map_err(|error| self.origin.blame(error.at(data.span)))?;
            }
        }
        let mut flow = Dataflow { state, views: FxHashMap::default(), private: FxHashMap::default() };
        for (container, home) in homes {
            flow.private.entry(home[home.len() - 1]).or_default().push(container);
        }
        self.nodes(&mut flow, &state.top)
    }

    /// Lowers the nodes of one scope.
    fn nodes(&mut self, flow: &mut Dataflow<'g>, nodes: &[usize]) -> Result<()> {
        let state = flow.state;
        // A view that is written is placed by an edge that comes after its writers.
        for &node in nodes.iter().filter(|&&node| state.container(node).is_some()) {
            self.place_views(flow, node).map_err(|error| state.nodes[node].origin.blame(error))?;
        }
        for &node in nodes {
            let origin = state.nodes[node].origin;
            self.origin = origin;
            let lowered = match &state.nodes[node].kind {
                NodeKind::Access(_) => self.copies(flow, node),
                NodeKind::Python(code) => self.ports(flow, node).and_then(|ports| self.tasklet(*code, &ports)),
                NodeKind::Cpp(code) => self.ports(flow, node).and_then(|ports| self.cpp_tasklet(*code, &ports)),
                NodeKind::Library { class, attributes } => {
                    self.ports(flow, node).and_then(|ports| self.library_node(class, *attributes, ports))
                }
                // These two name the innermost node at fault themselves.
                NodeKind::MapEntry(map) => Ok(self.map(flow, node, map)?),
                NodeKind::Nested(nested) => {
                    let bindings = self.bindings(flow, node, nested).map_err(|error| origin.blame(error))?;
                    Ok(self.nested(nested, bindings)?)
                }
                NodeKind::MapExit => Ok(()),
            };
            lowered.map_err(|error| origin.blame(error))?;
        }
        Ok(())
    }

    fn map(&mut self, flow: &mut Dataflow<'g>, entry: usize, map: &'g graph::Map<'g>) -> Result<()> {
        let origin = self.origin;
        let blame = |error| origin.blame(error);
        if self.private.len() > crate::MAX_NESTING {
            return Err(blame(crate::too_deep()));
        }
        let mut shadowed = Vec::new();
        for edge in flow.state.inputs(entry) {
            let Some(name) = edge.to_connector.filter(|name| !name.starts_with("IN_")) else { continue };
            let window = self.subset_of(flow, edge, flow.state.source(edge)).map_err(blame)?;
            let value = window.read(&mut self.tree, &[]);
            let held = self.hold(name, value);
            shadowed.push((name, self.scope.values.insert(name.into(), held)));
        }
        // A range may name an earlier parameter of the same map, which then gets a map of its own.
        self.map_from(flow, entry, map, 0)?;
        self.restore(shadowed);
        Ok(())
    }

    /// Lowers a map's parameters from this one on, and its body.
    fn map_from(&mut self, flow: &mut Dataflow<'g>, entry: usize, map: &'g graph::Map<'g>, first: usize) -> Result<()> {
        let origin = self.origin;
        let blame = |error| origin.blame(error);
        let rest = &map.parameters[first..];
        let names = |range: &Range<'_>, parameter: &str| {
            let mut words = [range.start, range.end, range.step].into_iter().flat_map(|code| words(code.text));
            words.any(|word| word == parameter)
        };
        let depends = |&at: &usize| rest[..at].iter().any(|(parameter, _)| names(&rest[at].1, parameter));
        let own = &rest[..(0..rest.len()).find(depends).unwrap_or(rest.len())];

        let mut slices = own.iter().map(|(_, range)| self.slice(range)).collect::<Result<Vec<_>>>().map_err(blame)?;
        for part in slices.iter_mut().flat_map(|slice| [&mut slice.start, &mut slice.step]) {
            *part = if self.tree.has_loads(*part) { self.hold("first", *part) } else { *part };
        }
        let counts: Vec<_> = own.iter().zip(&slices).map(|((name, _), slice)| (*name, slice.count)).collect();
        let schedule = match map.schedule {
            graph::Schedule::Sequential => Schedule::Sequential,
            graph::Schedule::Device if first == 0 => Schedule::Kernel(map.block_size),
            graph::Schedule::ThreadBlock if first == 0 => Schedule::ThreadBlock,
            _ => Schedule::Parallel,
        };
        self.for_each(&counts, schedule, |this, indices| {
            let mut shadowed = Vec::new();
            for (((name, _), slice), &index) in own.iter().zip(&slices).zip(indices) {
                let value = this.tree.advance(slice.start, index, slice.step);
                let is_narrow = this.tree.fits_32_bits(slice.start) && this.tree.fits_32_bits(slice.count);
                let value = this.tree.cast(value, if is_narrow { DType::I32 } else { DType::I64 });
                shadowed.push((*name, this.scope.values.insert((*name).into(), value)));
            }
            if own.len() < rest.len() {
                this.map_from(flow, entry, map, first + own.len())?;
            } else {
                for container in flow.private.remove(&entry).unwrap_or_default() {
                    this.allocate(container, this.private.len() - 1).map_err(blame)?;
                }
                this.nodes(flow, &map.body)?;
            }
            this.restore(shadowed);
            Ok(())
        })
    }

    fn restore(&mut self, shadowed: Vec<(&str, Option<crate::tree::Expr>)>) {
        for (name, value) in shadowed.into_iter().rev() {
            match value {
                Some(value) => self.scope.values.insert(name.into(), value),
                None => self.scope.values.remove(name),
            };
        }
    }

    fn slice(&mut self, range: &Range<'g>) -> Result<Slice> {
        let (start, step) = (self.symbolic(range.start)?, self.symbolic(range.step)?);
        if range.start.text == range.end.text {
            return Ok(Slice { start, count: self.tree.int(1), step });
        }
        if self.tree.as_int(step) == Some(0) {
            return Err(Diagnostic::error("a range has the step 0").at(range.step.span));
        }
        let end = self.symbolic(range.end)?;
        let length = self.tree.difference(end, start);
        let reach = self.tree.sum(&[length, step]);
        Ok(Slice { start, count: self.tree.index_op(BinaryOp::FloorDiv, reach, step), step })
    }

    fn sliced(&mut self, window: Window, subset: Option<&Vec<Range<'g>>>, memlet: &Memlet<'g>) -> Result<Window> {
        let Some(subset) = subset else { return Ok(window) };
        let slices = subset.iter().map(|range| self.slice(range)).collect::<Result<Vec<_>>>()?;
        let is_first =
            |slice: &Slice| self.tree.as_int(slice.start) == Some(0) && self.tree.as_int(slice.count) == Some(1);
        if slices.len() == window.rank() {
            Ok(window.sliced(&mut self.tree, &slices))
        } else if window.is_one_element(&self.tree) && slices.iter().all(is_first) {
            Ok(window)
        } else {
            let message = format!("a memlet has {} axes for a container of {}", slices.len(), window.rank());
            Err(Diagnostic::error(message).at(memlet.span))
        }
    }

    fn is_view(&self, state: &State<'_>, node: usize) -> bool {
        state.container(node).is_some_and(|it| self.scope.sdfg.containers[it].kind == ContainerKind::View)
    }

    /// Places the view at an access node, after the views that it looks into.
    fn place_views(&mut self, flow: &mut Dataflow<'g>, mut node: usize) -> Result<()> {
        let (state, mut chain, mut seen) = (flow.state, Vec::new(), FxHashSet::default());
        while self.is_view(state, node) && !flow.views.contains_key(&node) {
            let Some((edge, viewed)) = state.view_edge(node).filter(|_| seen.insert(node)) else {
                return Err(Diagnostic::error("no edge says what the view looks into"));
            };
            chain.extend(state.container(node).map(|container| (node, container, edge, viewed)));
            node = viewed;
        }
        for (node, container, edge, viewed) in chain.into_iter().rev() {
            let over = self.subset_of(flow, edge, viewed)?;
            let (from, to) = (self.declared_dtype(state, viewed), self.scope.sdfg.containers[container].dtype);
            let is_plain = |dtype: DType| dtype != DType::Bool && !dtype.is_complex();
            if from != to && (from.bytes() != to.bytes() || !is_plain(from) || !is_plain(to)) {
                let error = Diagnostic::error(format!("a view of {from} as {to} is not supported"));
                return Err(error.help("a view can change between integer and float types of one size"));
            }
            let window = self.place(container, &over.changed(&self.tree, Op::Bitcast, to))?;
            self.scope.windows[container] = Some(window.clone());
            flow.views.insert(node, window);
        }
        Ok(())
    }

    fn declared_dtype(&self, state: &State<'_>, access: usize) -> DType {
        state.container(access).map_or(DType::I32, |container| self.scope.sdfg.containers[container].dtype)
    }

    /// The whole container at the far end of an edge's path.
    fn whole_of(&mut self, flow: &Dataflow<'g>, memlet: &Memlet<'g>, end: usize) -> Result<Window> {
        match flow.views.get(&end) {
            Some(view) => Ok(view.clone()),
            None => self.container(flow.state.container(end).unwrap_or(memlet.container)),
        }
    }

    /// What an edge moves of the container at the far end of its path.
    fn subset_of(&mut self, flow: &Dataflow<'g>, edge: &Edge<'g>, end: usize) -> Result<Window> {
        let memlet = edge.memlet.as_ref().expect("only edges with data are followed");
        let is_named = flow.state.container(end).is_none_or(|container| container == memlet.container);
        let (whole, subset) =
            (self.whole_of(flow, memlet, end)?, if is_named { &memlet.subset } else { &memlet.other_subset });
        let window = self.sliced(whole, subset.as_ref(), memlet)?;
        Ok(self.converted(window, edge))
    }

    fn converted(&self, window: Window, edge: &Edge<'_>) -> Window {
        edge.conversion.into_iter().fold(window, |window, to| window.changed(&self.tree, Op::Cast, to))
    }

    fn ports(&mut self, flow: &Dataflow<'g>, node: usize) -> Result<Ports<'g>> {
        let state = flow.state;
        let mut port = |edge: &Edge<'g>, name: Option<&'g str>, end| {
            let (resolution, is_dynamic) =
                edge.memlet.as_ref().map_or((None, false), |it| (it.resolution, it.is_dynamic));
            Ok(Port { name: name.unwrap_or(""), window: self.subset_of(flow, edge, end)?, resolution, is_dynamic })
        };
        let inputs = state.inputs(node).map(|edge| port(edge, edge.to_connector, state.source(edge)));
        let inputs = inputs.collect::<Result<_>>()?;
        let outputs = state.outputs(node).map(|edge| port(edge, edge.from_connector, state.destination(edge)));
        Ok(Ports { inputs, outputs: outputs.collect::<Result<_>>()? })
    }

    /// For each connector of a nested SDFG, its container's number and the window that it is laid over.
    fn bindings(&mut self, flow: &Dataflow<'g>, node: usize, nested: &Nested<'g>) -> Result<Vec<(usize, Window)>> {
        let state = flow.state;
        let inputs = state.inputs(node).map(|edge| (edge, edge.to_connector, state.source(edge)));
        let outputs = state.outputs(node).map(|edge| (edge, edge.from_connector, state.destination(edge)));
        let mut bindings = Vec::new();
        for (edge, name, end) in inputs.chain(outputs) {
            let (Some(name), Some(memlet)) = (name, &edge.memlet) else { continue };
            let Some(number) = nested.sdfg.containers.iter().position(|container| container.name == name) else {
                return Err(Diagnostic::error(format!("the connector `{name}` names no container inside")));
            };
            let (inner, whole) = (&nested.sdfg.containers[number], self.whole_of(flow, memlet, end)?);
            // One element can be given in either version.
            let is_element = inner.axes.iter().all(|axis| axis.extent.text == "1");
            let is_whole = self.nesting == Nesting::Whole && inner.axes.len() == whole.rank() && !is_element;
            let window =
                if is_whole { whole.without_offsets() } else { self.sliced(whole, memlet.subset.as_ref(), memlet)? };
            bindings.push((number, self.converted(window, edge)));
        }
        Ok(bindings)
    }

    /// The copies that happen at an access node: those into its map and those that leave it, as in DaCe.
    fn copies(&mut self, flow: &Dataflow<'g>, node: usize) -> Result<()> {
        let state = flow.state;
        // A destination that is ordered after something else makes the copy wait.
        let waits = |to: usize| state.inputs(to).count() < state.nodes[to].inputs.len();
        let is_entry = |node: usize| matches!(state.nodes[node].kind, NodeKind::MapEntry(_));
        let is_late = |edge: &Edge<'_>| is_entry(edge.from) || state.container(edge.to).is_some() && waits(edge.to);
        let incoming = state.inputs(node).filter(|edge| is_late(edge)).map(|edge| (edge, state.source(edge), node));
        let outgoing = state.outputs(node).filter(|edge| !is_late(edge));
        for (edge, from, to) in incoming.chain(outgoing.map(|edge| (edge, node, state.destination(edge)))) {
            let (Some(source), Some(target), Some(memlet)) = (state.container(from), state.container(to), &edge.memlet)
            else {
                continue;
            };
            let places =
                |view, other| self.is_view(state, view) && state.view_edge(view).is_some_and(|it| it.1 == other);
            if places(from, to) || places(to, from) || source == target && memlet.other_subset.is_none() {
                continue;
            }
            let names_source = if source == target { memlet.subset_is_source } else { memlet.container == source };
            let (named, other) = if names_source { (from, to) } else { (to, from) };
            let (named, other) = (self.whole_of(flow, memlet, named)?, self.whole_of(flow, memlet, other)?);
            let named = self.sliced(named, memlet.subset.as_ref(), memlet)?;
            let other = self.sliced(other, memlet.other_subset.as_ref(), memlet)?;
            let (from, to) = if names_source { (&named, &other) } else { (&other, &named) };
            self.copy(to, from, &named, memlet.resolution)?;
        }
        Ok(())
    }

    /// Pairs up elements in row-major order, for as many as `sized` has, which is one of the two.
    pub(super) fn copy(
        &mut self,
        to: &Window,
        from: &Window,
        sized: &Window,
        resolution: Option<Code<'g>>,
    ) -> Result<()> {
        let [to, from, sized] = [to, from, sized].map(|window| window.squeezed(&self.tree));
        if to.array == from.array && to != from && sized.rank() > 0 {
            // The two may overlap.
            let between = self.temporary("copied", from.dtype(&self.tree), sized.shape());
            self.copy(&between, &from, &between, None)?;
            return self.copy(&to, &between, &between, resolution);
        }
        let shape = sized.shape();
        let (count, strides) = (self.tree.product(&shape), self.tree.row_major(&shape));
        self.for_each_index(&shape, |this, indices| {
            let mut indices_in = |window: &Window| {
                let other = window.shape();
                if other == shape || other.len() == shape.len() && this.tree.product(&other) != count {
                    return indices.into();
                }
                let zero = this.tree.int(0);
                let number =
                    indices.iter().zip(&strides).fold(zero, |sum, (&it, &step)| this.tree.advance(sum, it, step));
                window.unravel(&mut this.tree, number)
            };
            let (read_at, written_at) = (indices_in(&from), indices_in(&to));
            let value = from.read(&mut this.tree, &read_at);
            this.write(&to, &written_at, value, resolution)
        })
    }

    /// A row-major array that belongs to the innermost map around this point.
    pub(super) fn temporary(&mut self, name: &str, dtype: DType, shape: crate::tree::Exprs) -> Window {
        let array = self.tree.add_temporary(name, dtype, shape);
        self.private.last_mut().into_iter().for_each(|owner| owner.push(array));
        Window::whole(&mut self.tree, array)
    }
}

/// The names and numbers in a piece of code.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}
