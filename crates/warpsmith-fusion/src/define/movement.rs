//! The operations that move elements without changing them.

use smallvec::SmallVec;
use warpsmith_host::{DType, Number};
use warpsmith_kernels::BinaryOp;

use super::{DataType, Definition, Refusal, Result, Tensor, axis, checked_shape, distinct_axes, one_per_axis};
use crate::graph::{Axes, Node, Op, Shape, Source, elements};

type Sources = SmallVec<[Source; 5]>;

impl Definition {
    /// Axis `i` of `x` becomes axis `dims[i]`. A size of -1 is that of the axis in `x`, or 1 for a new axis.
    pub fn broadcast_in_dim(&mut self, x: Tensor, shape: &[i64], dims: &[i64]) -> Result<Tensor> {
        let (own, mut shape, mut sources) = (self.shape(x), Shape::from_slice(shape), Sources::new());
        one_per_axis("broadcast_dims", dims.len(), own.len())?;
        for (from, to) in distinct_axes(dims, shape.len())?.into_iter().enumerate() {
            if shape[to] == -1 {
                shape[to] = own[from];
            } else if own[from] != shape[to] && own[from] != 1 {
                return Err(Refusal::of_sizes(format!(
                    "the shape {own:?} cannot be stretched to {shape:?}: axis {from} has size {}, not {} or 1",
                    own[from], shape[to]
                )));
            }
            sources.push(if own[from] == shape[to] { Source::along(to) } else { Source::FIRST });
        }
        shape.iter_mut().filter(|extent| **extent == -1).for_each(|extent| *extent = 1);
        Ok(self.view(x, sources, checked_shape(&shape)?))
    }

    /// Adds an axis of size 1 at each `true`.
    pub fn broadcast(&mut self, x: Tensor, is_new: &[bool]) -> Result<Tensor> {
        let dims: Vec<i64> = (0..).zip(is_new).filter(|(_, is_new)| !**is_new).map(|(dim, _)| dim).collect();
        if dims.len() != self.rank(x) {
            let (kept, rank) = (dims.len(), self.rank(x));
            return Err(Refusal::new(format!("`is_broadcast_dim` keeps {kept} axes, but the tensor has rank {rank}")));
        }
        self.broadcast_in_dim(x, &vec![-1; is_new.len()], &dims)
    }

    pub fn expand(&mut self, x: Tensor, shape: &[i64]) -> Result<Tensor> {
        one_per_axis("shape", shape.len().min(self.rank(x)), self.rank(x))?;
        self.broadcast_in_dim(x, shape, &Vec::from_iter(-(self.rank(x) as i64)..0))
    }

    /// An axis that was stretched may be dropped too, if `expanded` says so.
    pub fn squeeze(&mut self, x: Tensor, dims: &[i64], expanded: bool) -> Result<Tensor> {
        let shape = self.shape(x);
        let dropped: Axes = distinct_axes(dims, shape.len())?.into_iter().collect();
        let (mut sources, mut kept) = (Sources::new(), Shape::new());
        for (axis, &extent) in shape.iter().enumerate() {
            if !dropped.has(axis) {
                sources.push(Source::along(kept.len()));
                kept.push(extent);
            } else if extent == 1 || (expanded && extent > 1) {
                sources.push(Source::FIRST);
            } else {
                let message = format!("axis {axis} of the shape {shape:?} has size {extent}, and `squeeze` needs 1");
                return Err(Refusal::of_sizes(message));
            }
        }
        Ok(self.view(x, sources, kept))
    }

    pub fn permute(&mut self, x: Tensor, dims: &[i64]) -> Result<Tensor> {
        let own = self.shape(x);
        one_per_axis("dims", dims.len(), own.len())?;
        let (order, mut sources) = (distinct_axes(dims, own.len())?, Sources::from_elem(Source::FIRST, own.len()));
        order.iter().enumerate().for_each(|(to, &from)| sources[from] = Source::along(to));
        Ok(self.view(x, sources, order.iter().map(|&from| own[from]).collect()))
    }

    /// Bounds count from the end if they are negative, and are clamped, unless they are `exact`.
    pub fn slice(&mut self, x: Tensor, bounds: [&[i64]; 2], steps: &[i64], exact: bool) -> Result<Tensor> {
        let own = self.shape(x);
        for (name, list) in [("start_indices", bounds[0]), ("end_indices", bounds[1]), ("strides", steps)] {
            one_per_axis(name, list.len(), own.len())?;
        }
        let (mut sources, mut shape) = (Sources::new(), Shape::new());
        for (axis, (&extent, &step)) in own.iter().zip(steps).enumerate() {
            let given = bounds.map(|list| list[axis]);
            let [start, end] = given.map(|bound| if bound < 0 { bound + extent } else { bound }.clamp(0, extent));
            if exact && [start, end] != given {
                let message = format!("the slice {}:{} leaves axis {axis} of the shape {own:?}", given[0], given[1]);
                return Err(Refusal::of_sizes(message).help("with `manual_normalization=0` it is clamped"));
            }
            if step < 1 {
                return Err(Refusal::new(format!("the stride of a slice must be positive, not {step}")));
            }
            let step = step.min(extent.max(1));
            sources.push(Source { axis: Some(axis), start, step });
            shape.push(((end - start).max(0) + step - 1) / step);
        }
        let is_whole = |axis: usize| shape[axis] == own[axis];
        let symbolic = (0..own.len()).filter(|&axis| x.symbolic.has(axis) && is_whole(axis)).collect();
        Ok(Tensor { symbolic, ..self.view(x, sources, shape) })
    }

    pub fn reshape(&mut self, x: Tensor, wanted: &[i64]) -> Result<Tensor> {
        let (own, mut shape) = (self.shape(x), Shape::from_slice(wanted));
        if let Some(open) = shape.iter().position(|&extent| extent == -1) {
            if shape[open + 1..].contains(&-1) {
                return Err(Refusal::new(format!("only one size of {wanted:?} can be -1")));
            }
            shape[open] = 1;
            shape[open] = elements(&own) / elements(&shape).max(1);
        }
        if elements(&checked_shape(&shape)?) != elements(&own) {
            let message = format!("the {} elements of the shape {own:?} do not fill {wanted:?}", elements(&own));
            return Err(Refusal::of_sizes(message));
        }
        Ok(x.moved(self.reshaped(x.node, &shape), Axes::default()))
    }

    /// `widths` are pairs for the axes from the last one on. A negative width cuts.
    pub fn pad(&mut self, x: Tensor, widths: &[i64], filler: Option<Tensor>) -> Result<Tensor> {
        let own = self.shape(x);
        if widths.len() % 2 == 1 || widths.len() > 2 * own.len() {
            let (count, rank) = (widths.len(), own.len());
            return Err(Refusal::new(format!("{count} widths are not pairs for the axes of a tensor of rank {rank}")));
        }
        let (mut before, mut shape) = (Shape::from_elem(0, own.len()), own.clone());
        for (axis, pair) in (0..own.len()).rev().zip(widths.chunks(2)) {
            before[axis] = pair[0];
            shape[axis] = own[axis].saturating_add(pair[0]).saturating_add(pair[1]);
        }
        let shape = checked_shape(&shape)?;
        let filler = filler.unwrap_or_else(|| self.constant(Number::Int(0), DType::I64));
        let filler = self.filler(filler, self.data_type(x))?.node;
        let misses = |axis: usize| own[axis] == 0 || before[axis] >= shape[axis] || before[axis] <= -own[axis];
        let node = match (0..own.len()).any(misses) {
            true => self.stretch(filler, &shape),
            false => self.add(Op::Pad(before), &[x.node, filler], self.dtype(x.node), shape),
        };
        Ok(x.moved(node, Axes::default()))
    }

    /// With `are_padded`, each part has been padded to the size of the result already.
    pub fn concatenate(&mut self, parts: &[Tensor], dim: i64, are_padded: bool) -> Result<Tensor> {
        let Some(&first) = parts.first() else { return Err(Refusal::new("`cat` needs at least one tensor")) };
        let (mut shape, data_type) = (self.shape(first), self.data_type(first));
        let axis = axis(dim, shape.len())?;
        for &part in &parts[1..] {
            let (own, own_type) = (self.shape(part), self.data_type(part));
            if own_type != data_type {
                let message = format!("`cat` needs tensors of one type, not {data_type} and {own_type}");
                return Err(Refusal::new(message).help("`cast` one of them"));
            }
            if own.len() != shape.len() || (0..own.len()).any(|a| own[a] != shape[a] && (a != axis || are_padded)) {
                let first = self.shape(first);
                let message = format!("the shapes {first:?} and {own:?} cannot be joined along axis {axis}");
                return Err(Refusal::of_sizes(message));
            }
            shape[axis] = shape[axis].saturating_add(if are_padded { 0 } else { own[axis] });
        }
        checked_shape(&shape)?;
        let mut nodes = Vec::from_iter(parts.iter().map(|part| part.node));
        if are_padded {
            match self.unpadded(&nodes, axis) {
                Some(unpadded) => nodes = unpadded,
                None => nodes = Vec::from_iter(nodes.into_iter().reduce(|a, b| self.binary(BinaryOp::Add, a, b))),
            }
        }
        Ok(first.moved(self.joined(nodes, axis), Axes::default()))
    }

    pub fn full(&mut self, shape: &[i64], value: Tensor, data_type: DataType) -> Result<Tensor> {
        let value = self.filler(value, data_type)?;
        Ok(value.moved(self.stretch(value.node, &checked_shape(shape)?), Axes::default()))
    }

    /// Asks for `x` to be computed by another kernel than its users.
    pub fn segment_boundary(&mut self, x: Tensor) -> Tensor {
        Tensor { node: self.add(Op::Boundary, &[x.node], self.dtype(x.node), self.shape(x)), ..x }
    }

    /// Gives `x` leading axes, and stretches those of size 1.
    pub(super) fn stretch(&mut self, x: Node, shape: &[i64]) -> Node {
        let own = &self.graph[x].shape;
        let axes = (shape.len() - own.len()..).zip(own);
        let sources = axes.map(|(to, &extent)| if extent == shape[to] { Source::along(to) } else { Source::FIRST });
        self.view(Tensor::of(x), sources.collect(), shape.into()).node
    }

    pub(super) fn reshaped(&mut self, x: Node, shape: &[i64]) -> Node {
        let x = if self.graph[x].op == Op::Reshape { self.graph[x].operands[0] } else { x };
        if self.graph[x].shape[..] == *shape { x } else { self.add(Op::Reshape, &[x], self.dtype(x), shape.into()) }
    }

    /// Many parts make a tree, which the segmenter can cut.
    pub(super) fn joined(&mut self, mut parts: Vec<Node>, axis: usize) -> Node {
        const MOST_PARTS: usize = 16;
        let first = parts[0];
        parts.retain(|&part| self.graph[part].shape[axis] > 0);
        while parts.len() > 1 {
            let join = |parts: &[Node]| {
                let mut shape = self.graph[first].shape.clone();
                shape[axis] = parts.iter().map(|&part| self.graph[part].shape[axis]).sum();
                self.add(Op::Concatenate { axis }, parts, self.dtype(first), shape)
            };
            parts = parts.chunks(MOST_PARTS).map(join).collect();
        }
        parts.pop().unwrap_or(first)
    }

    fn view(&mut self, x: Tensor, sources: Sources, shape: Shape) -> Tensor {
        let keeps_axes = sources.iter().enumerate().all(|(axis, &source)| source == Source::along(axis));
        if keeps_axes && shape == self.graph[x.node].shape {
            return x;
        }
        let symbolic = sources.iter().enumerate().filter(|&(from, _)| x.symbolic.has(from));
        let symbolic = symbolic.filter_map(|(_, source)| source.axis).collect();
        x.moved(self.add(Op::View(sources), &[x.node], self.dtype(x.node), shape), symbolic)
    }

    fn filler(&mut self, value: Tensor, data_type: DataType) -> Result<Tensor> {
        if self.rank(value) > 0 {
            return Err(Refusal::new(format!("expected a scalar to fill with, not the shape {:?}", self.shape(value))));
        }
        Ok(self.cast(value, data_type))
    }

    /// The tensors that were padded along `axis` so as to follow each other.
    fn unpadded(&self, padded: &[Node], axis: usize) -> Option<Vec<Node>> {
        let mut end = 0;
        let inner = |&node: &Node| {
            let (Op::Pad(before), whole) = (&self.graph[node].op, &self.graph[node].shape) else { return None };
            let part = self.graph[node].operands[0];
            let shape = &self.graph[part].shape;
            let fits = |a: usize| if a == axis { before[a] == end } else { before[a] == 0 && shape[a] == whole[a] };
            let follows = (0..shape.len()).all(fits);
            end += shape[axis];
            follows.then_some(part)
        };
        let parts = padded.iter().map(inner).collect();
        if end == self.graph[padded[0]].shape[axis] { parts } else { None }
    }
}
