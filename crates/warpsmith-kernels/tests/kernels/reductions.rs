//! Reductions over axes.

use warpsmith_host::{Binary, Number};
use warpsmith_kernels::BinaryOp::{self, *};
use warpsmith_kernels::DType::{self, *};
use warpsmith_kernels::library::{Reduction, Start};

use crate::bench::{Bench, Lie, Sizes, indices};

/// With no `start`, it goes on from what the output holds.
fn check(op: BinaryOp, types: [DType; 2], shape: &[i64], lie: Lie, axes: &[usize], start: Option<i64>) {
    let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..shape.len()).partition(|axis| axes.contains(axis));
    let extents = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).collect::<Vec<_>>();
    let plain = match op {
        Add => Binary::Add,
        Min => Binary::Min,
        Maximum => Binary::Max,
        _ => Binary::BitAnd,
    };
    for sizes in [Sizes::Constant, Sizes::Symbolic] {
        let mut bench = Bench::new(90);
        let (input, output) =
            (bench.array(types[0], shape, lie, sizes), bench.array(types[1], &extents(&kept), Lie::Spaced, sizes));
        let reduction = Reduction {
            op,
            input: input.tensor.clone(),
            axes: axes.to_vec(),
            output: output.tensor.clone(),
            start: start.map_or(Start::Scaled(1.into(), output.tensor.clone()), |value| Start::Value(value.into())),
        };
        bench.library(|library| library.reduce(&reduction)).unwrap();
        bench.check(&output, |outer| {
            indices(&extents(&reduced)).fold(start.map_or(output.get(outer), Number::Int), |so_far, inner| {
                let mut index = vec![0; shape.len()];
                kept.iter().zip(outer).chain(reduced.iter().zip(&inner)).for_each(|(&axis, &at)| index[axis] = at);
                plain.apply(so_far, input.get(&index)).unwrap()
            })
        });
    }
}

#[test]
fn any_axes_are_reduced() {
    check(Add, [F32; 2], &[37, 101], Lie::Rows, &[1], Some(0));
    check(Add, [F64; 2], &[101, 37], Lie::Rows, &[0], None);
    check(Maximum, [F16; 2], &[5, 7, 3], Lie::Columns, &[1], Some(-100));
    check(Min, [I8, I64], &[5, 6, 7, 3], Lie::Spaced, &[0, 2], None);
    check(Add, [Bool, I64], &[300, 2], Lie::Rows, &[1], Some(5));
    check(And, [Bool; 2], &[40, 2], Lie::Backwards, &[1], Some(1));
    check(Add, [I32; 2], &[4, 5], Lie::Rows, &[], None);
}

#[test]
fn few_long_outputs_are_shared_by_blocks() {
    check(Add, [F32; 2], &[101, 199], Lie::Rows, &[0, 1], None);
    check(Add, [BF16, F32], &[3, 2, 4099], Lie::Rows, &[2], Some(3));
    check(Add, [I32; 2], &[1500, 5, 3], Lie::Rows, &[0], None);
}

#[test]
fn nothing_reduces_to_the_start() {
    check(Maximum, [F32; 2], &[3, 0], Lie::Rows, &[1], Some(-9));
    check(Add, [F32; 2], &[0, 3], Lie::Rows, &[1], None);
}

#[test]
fn random_reductions_are_right() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut shape = Vec::from_iter((0..random.usize(1..=3)).map(|_| random.i64(1..=5)));
        shape.insert(random.usize(..=shape.len()), random.choice([1, 16, 33, 300]).unwrap());
        let axes = Vec::from_iter((0..shape.len()).filter(|_| random.bool()));
        let (op, dtype) = (random.choice([Add, Min, Maximum]).unwrap(), random.choice([I16, F32, F64]).unwrap());
        let lie = random.choice([Lie::Rows, Lie::Columns, Lie::Spaced, Lie::Backwards]).unwrap();
        check(op, [dtype; 2], &shape, lie, &axes, random.choice([None, Some(1)]).unwrap());
    }
}
