//! The running state of the reductions of one pass, as a flat list of values that threads can exchange.
//!
//! A fold has one value for each result. Welford's method has a count, and then a mean and a sum of squared deviations
//! for each result.

use warpsmith_host::DType;
use warpsmith_kernels::{BinaryOp, Combiner, Groups, KernelBuilder, Scalar, Scalars, Variable};

use super::point::Point;
use crate::body::{Body, Kind, Method, ScalarId};

pub struct State<'a, 'k> {
    k: &'a KernelBuilder<'k>,
    parts: Vec<Part>,
    /// How many rows a thread reduces side by side.
    results: usize,
}

/// A state that a loop adds to.
pub struct Running(Vec<Variable>);

#[derive(Clone, Copy)]
struct Part {
    reduction: ScalarId,
    operand: ScalarId,
    method: Method,
    dtype: DType,
}

impl<'a, 'k> State<'a, 'k> {
    pub fn new(k: &'a KernelBuilder<'k>, body: &Body, reductions: &[ScalarId], results: usize) -> Self {
        let part = |&reduction: &ScalarId| {
            let Kind::Reduce { method, operand, .. } = body[reduction].kind else { unreachable!("it is a reduction") };
            Part { reduction, operand, method, dtype: body[reduction].dtype }
        };
        Self { k, parts: reductions.iter().map(part).collect(), results }
    }

    /// Of no elements.
    fn empty(&self) -> Scalars {
        let k = self.k;
        let identity = |part: &Part| match part.method {
            Method::Fold(BinaryOp::Mul) => k.int(part.dtype, 1),
            Method::Fold(BinaryOp::Maximum) => k.lowest(part.dtype),
            Method::Fold(BinaryOp::Minimum) => k.highest(part.dtype),
            _ => k.zero(part.dtype),
        };
        self.parts.iter().flat_map(|part| std::iter::repeat_n(identity(part), self.length(part))).collect()
    }

    pub fn start(&self) -> Running {
        Running(self.empty().into_iter().map(|value| self.k.variable(value)).collect())
    }

    pub fn add(&self, running: &Running, more: &[Scalar]) {
        running.0.iter().zip(self.merge(&running.get(self.k), more)).for_each(|(&to, value)| self.k.set(to, value));
    }

    /// Of the elements at these points, or of none where `is_valid` is false.
    pub fn of(&self, points: &[Point<'_, '_, '_>], is_valid: Option<Scalar>) -> Scalars {
        let (k, mut state) = (self.k, Scalars::new());
        for part in &self.parts {
            let all: Vec<Scalar> = points.iter().flat_map(|point| point.lanes(part.operand)).collect();
            let count = all.len() / self.results;
            state.extend((part.method == Method::Welford).then(|| k.int(part.dtype, count as i64)));
            for result in 0..self.results {
                let values: Vec<Scalar> = all.iter().copied().skip(result).step_by(self.results).collect();
                match part.method {
                    Method::Fold(op) => state.push(pairwise(k, op, values)),
                    Method::Welford => state.extend(moments(k, &values)),
                }
            }
        }
        let Some(is_valid) = is_valid else { return state };
        state.into_iter().zip(self.empty()).map(|(value, empty)| k.select(is_valid, value, empty)).collect()
    }

    pub fn merge(&self, mut a: &[Scalar], mut b: &[Scalar]) -> Scalars {
        let mut merged = Scalars::new();
        for part in &self.parts {
            let (own_a, own_b);
            ((own_a, a), (own_b, b)) = (a.split_at(self.length(part)), b.split_at(self.length(part)));
            let combiner = if let Method::Fold(op) = part.method { Combiner::Each(op) } else { Combiner::Welford };
            merged.extend(self.k.combine(combiner, own_a, own_b));
        }
        merged
    }

    /// Of all threads of each group, for each of them.
    pub fn across(&self, state: &[Scalar], groups: Groups) -> Scalars {
        let merge = |a: &[Scalar], b: &[Scalar]| self.merge(a, b);
        let combiner = match self.parts[0].method {
            method @ Method::Fold(op) if self.parts.iter().all(|part| part.method == method) => Combiner::Each(op),
            _ => Combiner::Custom(&merge),
        };
        self.k.block_reduce(combiner, state, groups)
    }

    /// Makes a finished state the value of its reductions at a point.
    pub fn publish(&self, body: &Body, mut state: &[Scalar], point: &mut Point<'_, '_, '_>) {
        for part in &self.parts {
            let own;
            (own, state) = state.split_at(self.length(part));
            if part.method != Method::Welford {
                point.set(part.reduction, own.into());
                continue;
            }
            let every_other = |first: usize| own[first..].iter().copied().step_by(2).collect();
            point.set(part.reduction, every_other(1));
            body.find(Kind::Deviations(part.reduction), part.dtype)
                .into_iter()
                .for_each(|x| point.set(x, every_other(2)));
        }
    }

    fn length(&self, part: &Part) -> usize {
        if part.method == Method::Welford { 1 + 2 * self.results } else { self.results }
    }
}

impl Running {
    pub fn get(&self, k: &KernelBuilder<'_>) -> Scalars {
        self.0.iter().map(|&variable| k.get(variable)).collect()
    }
}

/// As a tree, which loses less accuracy than a chain and does not wait on itself.
fn pairwise(k: &KernelBuilder<'_>, op: BinaryOp, mut values: Vec<Scalar>) -> Scalar {
    while values.len() > 1 {
        let pair = |pair: &[Scalar]| {
            pair.get(1).map_or(pair[0], |&second| k.convert(k.binary(op, pair[0], second), second.dtype))
        };
        values = values.chunks(2).map(pair).collect();
    }
    values[0]
}

/// The mean and the squared deviations of values that are all at hand, which takes no division for each.
///
/// They are summed as distances from the first, so equal values have exactly their own mean.
fn moments(k: &KernelBuilder<'_>, values: &[Scalar]) -> [Scalar; 2] {
    let (first, count) = (values[0], values.len());
    if count == 1 {
        return [first, k.sub(first, first)];
    }
    let distances = pairwise(k, BinaryOp::Add, values[1..].iter().map(|&value| k.sub(value, first)).collect());
    let mean = k.add(first, k.mul(distances, 1.0 / count as f64));
    let square = |&value: &Scalar| {
        let deviation = k.sub(value, mean);
        k.mul(deviation, deviation)
    };
    [mean, values[1..].iter().fold(square(&first), |sum, value| k.add(sum, square(value)))]
}
