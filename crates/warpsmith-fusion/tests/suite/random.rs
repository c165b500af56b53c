//! Random fusions of random shapes, with each scheduler forced in turn.
//!
//! `WARPSMITH_FUSION_SEEDS=1000..5000` runs other seeds.

use std::collections::BTreeSet;

use warpsmith_fusion::{Machine, Scheduler};
use warpsmith_host::DType;

use crate::harness::{Setup, TINY};
use crate::script::{Script, T};

const SEEDS: std::ops::Range<u64> = 0..180;
const SIZES: [usize; 20] = [1, 1, 2, 3, 4, 5, 7, 8, 8, 13, 16, 24, 31, 32, 33, 64, 67, 128, 331, 1024];
const MOST_ELEMENTS: usize = 9000;

#[test]
fn random_fusions_agree_with_the_plain_evaluator() {
    let asked = std::env::var("WARPSMITH_FUSION_SEEDS").ok().map(|range| {
        let (start, end) = range.split_once("..").expect("a range is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let mut used = BTreeSet::new();
    for seed in asked.clone().unwrap_or(SEEDS) {
        let forced = Scheduler::ALL.get(seed as usize % (Scheduler::ALL.len() + 1)).copied();
        let mut generator = Generator { script: Script::new(seed), pool: Vec::new() };
        generator.fusion(forced);
        let random = &mut generator.script.random;
        let sm = if random.u8(..4) == 0 { 75 } else { 90 };
        let machine = (random.u8(..4) > 0).then_some(Machine { has_async_copies: sm >= 80, ..TINY });
        let setup = Setup { sm, machine, forced, optimizes: random.u8(..4) > 0 };
        println!("seed {seed}");
        used.extend(generator.script.check(setup).compiled.schedulers().into_iter().map(str::to_owned));
    }
    let unused = Vec::from_iter(Scheduler::ALL.into_iter().filter(|scheduler| !used.contains(&scheduler.to_string())));
    assert!(unused.is_empty() || asked.is_some(), "no fusion went to {unused:?}");
}

struct Generator {
    script: Script,
    /// Tensors of floats.
    pool: Vec<T>,
}

impl Generator {
    /// Random steps around one that the forced scheduler is meant for.
    fn fusion(&mut self, forced: Option<Scheduler>) {
        let shape = self.shape();
        let mut x = self.input(&shape);
        let count = self.below(9) + 1;
        let special = self.below(count);
        for step in 0..count {
            let kind = match forced.filter(|_| step == special) {
                Some(Scheduler::InnerPersistent | Scheduler::InnerShared | Scheduler::OuterPersistent) => 0,
                Some(Scheduler::InnerOuter) => 2,
                Some(Scheduler::InnerReduction | Scheduler::OuterReduction) => 3,
                Some(Scheduler::Transpose) => 4,
                _ => self.below(18),
            };
            x = self.step(kind, x);
            if self.script.slack(x) == 0.0 && self.script.array(x).largest() > 200.0 {
                x = self.script.wrap(x);
            }
            self.pool.push(x);
            if self.below(5) == 0 {
                self.output(x);
                x = self.any();
            }
        }
        self.output(x);
        let shape = self.script.shape(x);
        let fits = |&input: &T| self.script.array(input).shape == shape && self.script.array(input).dtype == DType::F32;
        if let Some(input) = self.script.inputs.iter().copied().find(fits) {
            self.script.output(x, &format!(", {input}"));
        }
    }

    fn step(&mut self, kind: usize, x: T) -> T {
        let (shape, is_exact) = (self.script.shape(x), self.script.slack(x) == 0.0);
        let (rank, count) = (shape.len(), shape.iter().product::<usize>());
        if rank == 0 {
            let shape = self.shape();
            let other = self.input(&shape);
            return self.script.binary("add", other, x);
        }
        let axis = self.below(rank);
        let (extent, has_room) = (shape[axis], count < MOST_ELEMENTS / 2);
        let mut axes = self.subset(rank);
        axes.extend(axes.is_empty().then_some(axis));
        let reduction = if count == 0 { "sum" } else { self.pick(&["sum", "sum", "max", "min", "mean", "var"]) };
        match kind {
            0..=2 => {
                let stretched = self.script.reduce_and_stretch(reduction, x, &axes);
                let others = Vec::from_iter((0..rank).filter(|axis| !axes.contains(axis)));
                if kind == 2 && !others.is_empty() {
                    let across = self.script.reduce("sum", x, &others);
                    self.output(across);
                }
                self.script.binary("sub", x, stretched)
            }
            3 => self.script.reduce(reduction, x, &axes),
            4 | 5 => {
                let order = self.order(rank);
                self.script.permute(x, &order)
            }
            6 | 7 if count > 0 => {
                let (mut left, mut factors) = (count, Vec::new());
                for _ in 0..self.below(4) {
                    factors.push(self.pick(&Vec::from_iter((1..=left).filter(|factor| left % factor == 0))));
                    left /= factors[factors.len() - 1];
                }
                factors.insert(self.below(factors.len() + 1), left);
                self.script.reshape(x, &factors)
            }
            8 => {
                let start = self.below(extent / 2 + 1);
                let end = extent - self.below(extent / 2 + 1);
                self.script.slice(x, axis, start..end)
            }
            9 if has_room && count / extent.max(1) < 500 => {
                let widths = [(); 2].map(|()| self.pick(&[0, 1, 3, 8, -(extent as i64) / 2]));
                self.script.pad(x, axis, widths, 3.0)
            }
            10 => {
                let middle = if self.script.random.bool() { extent / 2 } else { self.below(extent + 1) };
                let (front, back) = (self.script.slice(x, axis, 0..middle), self.script.slice(x, axis, middle..extent));
                let negated = self.script.unary("neg", back);
                let rotated = self.script.cat(negated, front, axis);
                self.script.binary("add", x, rotated)
            }
            11 if has_room => {
                let other = self.partner(&shape);
                self.script.cat(x, other, axis)
            }
            12 if count > 0 && count / extent < 500 => {
                let mut index_shape = shape.clone();
                index_shape[axis] = self.pick(&[1, 4, 9]);
                let index_shape = if self.script.random.bool() { &index_shape[axis..=axis] } else { &index_shape };
                let dtype = self.pick(&[DType::I32, DType::I64]);
                let index = self.script.input(dtype, index_shape);
                self.script.gather(x, index, axis)
            }
            13 if is_exact && count / shape[rank - 1].max(1) < 300 => {
                let (dtype, columns) = (self.pick(&[DType::F32, DType::BF16]), self.pick(&[1, 5, 16]));
                let (narrow, weight) =
                    (self.script.cast(x, dtype), self.script.input(dtype, &[columns, shape[rank - 1]]));
                let bias = self.script.random.bool().then(|| self.script.input(dtype, &[columns]));
                let product = self.script.linear(narrow, weight, bias);
                self.script.cast(product, DType::F32)
            }
            14 if is_exact => {
                let other = self.input(&shape[axis..]);
                let is_less = self.script.binary("lt", x, other);
                if self.below(3) == 0 {
                    self.script.output(is_less, "");
                }
                self.script.choose(is_less, x, other)
            }
            15 => {
                let name = self.pick(&["neg", "abs", "relu", "tanh"]);
                self.script.unary(name, x)
            }
            _ => {
                let (other, name) = (self.partner(&shape), self.pick(&["add", "sub", "mul", "maximum"]));
                self.script.binary(name, x, other)
            }
        }
    }

    /// An earlier tensor of this shape, or a new input that is stretched to it.
    fn partner(&mut self, shape: &[usize]) -> T {
        let earlier = self.any();
        if self.script.shape(earlier) == shape {
            return earlier;
        }
        let dims = self.subset(shape.len());
        let input = self.input(&Vec::from_iter(dims.iter().map(|&axis| shape[axis])));
        self.script.broadcast(input, shape, &dims)
    }

    /// Of any type and layout. Some are part of a wider tensor, and so have odd strides and starts.
    fn input(&mut self, shape: &[usize]) -> T {
        use DType::*;
        let (dtype, order, mut whole) =
            (self.pick(&[F32, F32, F16, BF16, Bool, F64, I32]), self.layout(shape.len()), shape.to_vec());
        let margin =
            (!shape.is_empty() && self.below(6) == 0).then(|| (self.below(shape.len()), self.pick(&[1, 2, 8])));
        margin.into_iter().for_each(|(axis, margin)| whole[axis] += margin);
        let input = self.script.laid_out(dtype, &whole, &order);
        let part = margin.map_or(input, |(axis, margin)| self.script.slice(input, axis, margin..whole[axis]));
        let x = self.script.cast(part, F32);
        self.pool.push(x);
        x
    }

    fn output(&mut self, x: T) {
        let dtype =
            if self.script.slack(x) == 0.0 { self.pick(&[DType::F32, DType::BF16, DType::I64]) } else { DType::F32 };
        let (x, order) = (self.script.cast(x, dtype), self.layout(self.script.shape(x).len()));
        let arguments = if self.below(3) == 0 { format!(", stride_order={order:?}") } else { String::new() };
        self.script.output(x, &arguments);
    }

    fn shape(&mut self) -> Vec<usize> {
        loop {
            let rank = self.pick(&[1, 2, 2, 2, 3, 3, 4]);
            let shape = Vec::from_iter((0..rank).map(|_| if self.below(60) == 0 { 0 } else { self.pick(&SIZES) }));
            if shape.iter().map(|&extent| extent.max(1)).product::<usize>() <= MOST_ELEMENTS {
                return shape;
            }
        }
    }

    fn layout(&mut self, rank: usize) -> Vec<usize> {
        if self.below(3) == 0 { self.order(rank) } else { (0..rank).rev().collect() }
    }

    fn order(&mut self, rank: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..rank);
        self.script.random.shuffle(&mut order);
        order
    }

    fn subset(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|_| self.script.random.bool()).collect()
    }

    fn any(&mut self) -> T {
        let number = self.below(self.pool.len());
        self.pool[number]
    }

    fn pick<V: Copy>(&mut self, choices: &[V]) -> V {
        choices[self.below(choices.len())]
    }

    fn below(&mut self, bound: usize) -> usize {
        self.script.random.usize(..bound)
    }
}
