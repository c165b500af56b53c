//! Recognizes the maps that are matrix products, plain reductions or transpositions, and gives them the tuned kernels.

use warpsmith_host::{self as host, Place};
use warpsmith_ir::Result;
use warpsmith_kernels::library::{Library, Product, Reduction, Start, Tensor};
use warpsmith_kernels::{BinaryOp, common_type};

use super::{Emitter, kernel_name};
use crate::tree::{Array, Axis, Combine, Expr, Exprs, Map, Op, Stmt, Tree};

/// An element that moves evenly with each axis of a map.
#[derive(Clone, PartialEq)]
struct Operand {
    array: Array,
    first: Expr,
    strides: Exprs,
}

impl Operand {
    fn of(tree: &mut Tree, element: Expr, axes: &[Axis]) -> Option<Self> {
        let Op::Load(array) = tree.op(element) else { return None };
        let (mut first, mut strides) = (tree.offset(element), Exprs::new());
        for axis in axes {
            let (stride, rest) = tree.linear_in(first, axis.counter)?;
            let is_even = axes.iter().all(|other| !tree.mentions(stride, other.counter));
            strides.push(is_even.then_some(stride)?);
            first = rest;
        }
        Some(Self { array, first, strides })
    }

    /// The axes that move it.
    fn axes(&self, tree: &Tree) -> Vec<usize> {
        (0..self.strides.len()).filter(|&axis| tree.as_int(self.strides[axis]) != Some(0)).collect()
    }

    /// The count and stride of each axis that moves it, in no particular order.
    fn footprint(&self, tree: &Tree, axes: &[Axis]) -> Vec<(Expr, Expr)> {
        let mut footprint: Vec<_> =
            self.axes(tree).into_iter().map(|axis| (axes[axis].count, self.strides[axis])).collect();
        footprint.sort_unstable();
        footprint
    }
}

enum Routine {
    Multiply(Product),
    Reduce(Reduction),
    Transpose { to: Tensor, from: Tensor },
}

/// A value without the conversion that only widens it.
fn unwidened(tree: &Tree, value: Expr) -> Expr {
    match (tree.op(value), tree.operands(value)) {
        (Op::Cast, &[inner]) if common_type(tree.dtype(inner), tree.dtype(value)) == tree.dtype(value) => inner,
        _ => value,
    }
}

/// The factors of a product of a few.
fn factors(tree: &Tree, value: Expr) -> Exprs {
    match (tree.op(value), tree.operands(value)) {
        (Op::Binary(BinaryOp::Mul), &[a, b]) if tree.size(value) <= 64 => {
            factors(tree, a).into_iter().chain(factors(tree, b)).collect()
        }
        _ => Exprs::from_slice(&[unwidened(tree, value)]),
    }
}

impl Emitter {
    /// Runs a statement that sets starting values, and the reduction or product behind it, as one.
    pub(super) fn library_with_start(&mut self, start: &Stmt, next: &Stmt) -> Result<bool> {
        let (axes, body) = match start {
            Stmt::Map(map) if map.is_parallel() => (&map.axes[..], &map.body[..]),
            _ => (&[][..], std::slice::from_ref(start)),
        };
        let (&[Stmt::Store(element, value)], Stmt::Map(map)) = (body, next) else { return Ok(false) };
        let [Stmt::Update(updated, Combine::Operator(op), _)] = map.body[..] else { return Ok(false) };
        let tree = &mut self.host.tree;
        let (Some(set), Some(output)) = (Operand::of(tree, element, axes), Operand::of(tree, updated, &map.axes))
        else {
            return Ok(false);
        };
        let footprint = set.footprint(tree, axes);
        if (set.array, set.first, &footprint) != (output.array, output.first, &output.footprint(tree, &map.axes))
            || footprint.len() != axes.len()
        {
            return Ok(false);
        }
        let (own, scales): (Exprs, Exprs) = factors(tree, value).into_iter().partition(|&factor| factor == element);
        match (own.len(), self.host_product(&scales, axes)) {
            (0, Some(_)) => {
                self.host.translate(value).map_or(Ok(false), |value| self.library(map, Some((value, false))))
            }
            (1, Some(scale)) if op == BinaryOp::Add => self.library(map, Some((scale, true))),
            _ => Ok(false),
        }
    }

    /// Runs a map as a routine of the library, if it is one. `start` is a value, or else a factor of the output.
    pub(super) fn library(&mut self, map: &Map, start: Option<(host::Expr, bool)>) -> Result<bool> {
        let Some(routine) = self.recognize(map, start) else { return Ok(false) };
        let stmt = Stmt::Map(map.clone());
        self.flush()?;
        self.allocate_for(&stmt, &self.host.tree.effects_of(&stmt), super::Where::ManyThreads)?;
        let name = kernel_name(&self.site, &map.site);
        let mut library = Library::new(&mut self.module, &mut self.host.program, &name);
        let (what, added) = match &routine {
            Routine::Multiply(product) => ("product", library.multiply(product)),
            Routine::Reduce(reduction) => ("reduction", library.reduce(reduction)),
            Routine::Transpose { to, from } => ("transposition", library.copy(to, from)),
        };
        added.map_err(|error| map.site.blame(error))?;
        for step in library.into_steps() {
            if let host::Step::Launch(launch) = &step {
                self.explanation += &format!("{}: the library's {what}, for {}\n", launch.kernel, map.site.description);
            }
            self.step(step);
        }
        Ok(true)
    }

    fn recognize(&mut self, map: &Map, start: Option<(host::Expr, bool)>) -> Option<Routine> {
        let tree = &mut self.host.tree;
        let ([Stmt::Store(element, value)] | [Stmt::Update(element, _, value)]) = map.body[..] else { return None };
        if !map.is_parallel() || !map.private.is_empty() || tree.is_hand_scheduled(map) {
            return None;
        }
        let (output, axes) = (Operand::of(tree, element, &map.axes)?, &map.axes[..]);
        let (kept, all): (_, Vec<usize>) = (output.axes(tree), (0..axes.len()).collect());
        let Stmt::Update(_, combine, _) = map.body[0] else {
            let from = Operand::of(tree, value, axes)?;
            let contiguous =
                |operand: &Operand| operand.strides.iter().position(|&stride| tree.as_int(stride) == Some(1));
            (contiguous(&output)? != contiguous(&from)? && kept == all && from.array != output.array).then_some(())?;
            return Some(Routine::Transpose {
                to: self.tensor(&output, axes, &all)?,
                from: self.tensor(&from, axes, &all)?,
            });
        };

        let Combine::Operator(op) = combine else { return None };
        let (effects, accesses) = (tree.effects_of(&Stmt::Map(map.clone())), tree.accesses(&map.body));
        let kept_axes: Vec<Axis> = kept.iter().map(|&axis| axes[axis]).collect();
        let reduced: Vec<usize> = all.iter().copied().filter(|axis| !kept.contains(axis)).collect();
        if reduced.is_empty()
            || tree.mentions(value, output.array)
            || !tree.separates(&kept_axes, output.array, &accesses, &effects)
        {
            return None;
        }
        let terms = factors(tree, unwidened(tree, value));
        let (moving, scales): (Exprs, Exprs) =
            terms.into_iter().partition(|&it| axes.iter().any(|axis| tree.mentions(it, axis.counter)));
        let inputs: Vec<Operand> =
            moving.iter().map(|&factor| Operand::of(tree, factor, axes)).collect::<Option<_>>()?;
        let moved_by: Vec<Vec<usize>> = inputs.iter().map(|input| input.axes(tree)).collect();
        let start = |output: &Tensor| match start {
            Some((value, false)) => Start::Value(value),
            Some((factor, true)) => Start::Scaled(factor, output.clone()),
            None => Start::Scaled(1.into(), output.clone()),
        };
        match (&inputs[..], &reduced[..]) {
            ([input], _) if scales.is_empty() => {
                let (input, output) = (self.tensor(input, axes, &all)?, self.tensor(&output, axes, &kept)?);
                Some(Routine::Reduce(Reduction { op, input, axes: reduced, start: start(&output), output }))
            }
            // The library takes a batch of matrices, so an axis that one side lacks has the stride 0 there.
            ([left, right], &[depth]) if op == BinaryOp::Add && moved_by.iter().all(|axes| axes.contains(&depth)) => {
                let only_of = |side: usize| {
                    kept.iter()
                        .copied()
                        .rfind(|axis| moved_by[side].contains(axis) && !moved_by[1 - side].contains(axis))
                };
                let (row, column) = (only_of(0), only_of(1));
                let batch: Vec<usize> =
                    kept.iter().copied().filter(|&axis| Some(axis) != row && Some(axis) != column).collect();
                let mut matrix = |operand, sides: [Option<usize>; 2]| {
                    let tensor = self.tensor(
                        operand,
                        axes,
                        &[&batch[..], &Vec::from_iter(sides.into_iter().flatten())].concat(),
                    )?;
                    Some(
                        (0..2)
                            .filter(|&side| sides[side].is_none())
                            .fold(tensor, |it, side| it.with_axis(batch.len() + side, 1)),
                    )
                };
                let (left, right) = (matrix(left, [row, Some(depth)])?, matrix(right, [Some(depth), column])?);
                let (output, alpha) = (matrix(&output, [row, column])?, self.host_product(&scales, axes)?);
                Some(Routine::Multiply(Product { left, right, alpha, start: start(&output), output }))
            }
            _ => None,
        }
    }

    /// The product of values that the host has, and that are the same in all iterations.
    fn host_product(&mut self, values: &[Expr], axes: &[Axis]) -> Option<host::Expr> {
        let tree = &mut self.host.tree;
        let product = values.iter().copied().reduce(|a, b| tree.binary(BinaryOp::Mul, a, b)).unwrap_or(tree.int(1));
        let varies = axes.iter().any(|axis| tree.mentions(product, axis.counter));
        self.known_to_host(product).filter(|_| !varies)
    }

    fn known_to_host(&mut self, value: Expr) -> Option<host::Expr> {
        (!self.host.is_on_device(value)).then(|| self.host.translate(value)).flatten()
    }

    fn tensor(&mut self, operand: &Operand, axes: &[Axis], chosen: &[usize]) -> Option<Tensor> {
        let mut extent = |&axis: &usize| {
            let count = self.host.tree.at_least_zero(axes[axis].count);
            self.known_to_host(count)
        };
        let shape = chosen.iter().map(&mut extent).collect::<Option<_>>()?;
        let strides = chosen.iter().map(|&axis| self.known_to_host(operand.strides[axis])).collect::<Option<_>>()?;
        let place = Place { index: self.known_to_host(operand.first)?, buffer: self.host.buffer(operand.array) };
        Some(Tensor { place, dtype: self.host.tree.arrays[operand.array].dtype, shape, strides })
    }
}
