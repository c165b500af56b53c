//! Matrix products of every shape, layout and type.

use warpsmith_host::Number::{self, Complex, Float, Int};
use warpsmith_host::Step;
use warpsmith_kernels::DType::{self, *};
use warpsmith_kernels::library::{Product, Start};

use crate::bench::Lie::{self, *};
use crate::bench::Sizes::{self, *};
use crate::bench::{Array, Bench, assemble};

#[derive(Clone, Copy)]
struct Case<'a> {
    sm: u16,
    /// These three are of the left factor, the right factor and the output.
    shapes: [&'a [i64]; 3],
    types: [DType; 3],
    lies: [Lie; 3],
    sizes: Sizes,
    alpha: Number,
    /// The factor of the addend, and its shape. It is the output if it has none.
    start: Option<(Number, Option<&'a [i64]>)>,
}

const ODD: Case<'_> = Case {
    sm: 90,
    shapes: [&[67, 37], &[37, 70], &[67, 70]],
    types: [F32; 3],
    lies: [Rows; 3],
    sizes: Symbolic,
    alpha: Int(1),
    start: None,
};
/// Its rows can be read as vectors.
const ALIGNED: Case<'_> = Case { shapes: [&[72, 40], &[40, 48], &[72, 48]], sizes: Constant, ..ODD };

fn multiply_add(a: Number, b: Number, c: Number) -> Number {
    let [(p, q), (r, s), (x, y)] = [a, b, c].map(Number::parts);
    Complex(x + p * r - q * s, y + p * s + q * r)
}

/// Of a product of two matrices.
fn element(left: &Array, right: &Array, depth: i64, index: &[i64]) -> Number {
    (0..depth).fold(Int(0), |sum, at| multiply_add(left.get(&[index[0], at]), right.get(&[at, index[1]]), sum))
}

/// Gives the bench, the factors, the output and the addend.
fn build(case: Case<'_>) -> warpsmith_ir::Result<(Bench, [Array; 4])> {
    let mut bench = Bench::new(case.sm);
    let [left, right, output] =
        [0, 1, 2].map(|at| bench.array(case.types[at], case.shapes[at], case.lies[at], case.sizes));
    let addend = match case.start {
        Some((_, Some(shape))) => bench.array(case.types[2], shape, Rows, case.sizes),
        _ => output.clone(),
    };
    let product = Product {
        left: left.tensor.clone(),
        right: right.tensor.clone(),
        output: output.tensor.clone(),
        alpha: bench.number(case.alpha, case.sizes),
        start: case
            .start
            .map_or(Start::Nothing, |(beta, _)| Start::Scaled(bench.number(beta, case.sizes), addend.tensor.clone())),
    };
    bench.library(|library| library.multiply(&product))?;
    Ok((bench, [left, right, output, addend]))
}

/// The elements are small whole numbers, so every sum is exact in any order. Gives the PTX.
fn check(case: Case<'_>) -> String {
    let (bench, [left, right, output, addend]) = build(case).unwrap();
    let ([has_rows, has_columns], depth) =
        ([0, 1].map(|side| case.shapes[side].len() > 1), case.shapes[0].last().unwrap());
    bench.check(&output, |index| {
        let (rest, column) = index.split_at(index.len() - usize::from(has_columns));
        let (batch, row) = rest.split_at(rest.len() - usize::from(has_rows));
        let sum = (0..*depth).fold(Int(0), |sum, at| {
            multiply_add(left.get(&[batch, row, &[at]].concat()), right.get(&[batch, &[at], column].concat()), sum)
        });
        let start = case.start.map_or(Int(0), |(beta, _)| multiply_add(beta, addend.get(index), Int(0)));
        multiply_add(case.alpha, sum, start)
    })
}

#[test]
fn factors_and_output_lie_either_way() {
    for lies in [[Rows; 3], [Columns, Rows, Columns], [Spaced, Columns, Spaced], [Backwards, Backwards, Rows]] {
        check(Case { lies, ..ODD });
    }
    for (sm, lies) in [(90, [Rows; 3]), (75, [Columns; 3]), (80, [Columns, Columns, Rows])] {
        check(Case { sm, lies, ..ALIGNED });
    }
}

#[test]
fn every_kind_of_number_multiplies() {
    let small = Case { shapes: [&[9, 11], &[11, 34], &[9, 34]], ..ODD };
    for types in [[F64; 3], [I64; 3], [I8, I8, I32], [Bool; 3], [C64; 3], [C128, F64, C128], [F16, F32, F32]] {
        check(Case { types, ..small });
    }
    check(Case { types: [I8, U8, I16], ..ALIGNED });
    check(Case { types: [F64; 3], shapes: [&[4, 6], &[6, 8], &[4, 8]], ..ALIGNED });
}

#[test]
fn tensor_cores_are_used_where_the_target_has_them() {
    for (sm, dtype, lies, case, instruction) in [
        (90, BF16, [Rows, Columns, Rows], ALIGNED, "m16n8k16"),
        (80, F16, [Columns, Rows, Rows], ALIGNED, "m16n8k16"),
        (90, F16, [Rows; 3], ODD, "m16n8k16"),
        (90, BF16, [Rows; 3], Case { shapes: [&[5, 6], &[6, 3], &[5, 3]], ..ALIGNED }, "m16n8k16"),
        (75, F16, [Rows; 3], ALIGNED, "m16n8k8"),
        (90, F64, [Columns, Columns, Rows], ODD, "m16n8k4"),
        (80, F64, [Rows; 3], ALIGNED, "m8n8k4"),
        (75, F64, [Rows; 3], ALIGNED, "fma.rn.f64"),
        (75, BF16, [Rows; 3], ALIGNED, "fma.rn.f32"),
    ] {
        assert!(check(Case { sm, types: [dtype; 3], lies, ..case }).contains(instruction));
    }
}

#[test]
fn products_are_scaled_and_added() {
    check(Case { alpha: Float(1.5), start: Some((Float(-2.0), None)), ..ODD });
    check(Case { types: [F16; 3], start: Some((Int(1), Some(&[48]))), ..ALIGNED });
    let shapes = [&[3, 4][..], &[4, 5], &[3, 5]];
    check(Case {
        shapes,
        types: [C64; 3],
        alpha: Complex(0.5, 2.0),
        start: Some((Complex(0.0, 1.0), Some(&[3, 1]))),
        ..ALIGNED
    });
}

#[test]
fn a_factor_of_zero_hides_nans() {
    let case = Case { shapes: [&[2, 0], &[0, 2], &[2, 2]], start: Some((Float(0.0), None)), ..ODD };
    let (mut bench, [.., output, _]) = build(case).unwrap();
    bench.fill(&output, Float(f64::NAN));
    bench.check(&output, |_| Int(0));
}

#[test]
fn batches_broadcast() {
    check(Case { shapes: [&[2, 3, 9, 5], &[5, 7], &[2, 3, 9, 7]], ..ODD });
    check(Case { shapes: [&[2, 1, 8, 16], &[3, 16, 8], &[2, 3, 8, 8]], types: [F16; 3], ..ALIGNED });
    check(Case { shapes: [&[5], &[3, 5, 7], &[3, 7]], ..ODD });
}

#[test]
fn vectors_need_no_tiles() {
    let shapes: [[&[i64]; 3]; 4] =
        [[&[67, 300], &[300], &[67]], [&[300], &[300, 67], &[67]], [&[9001], &[9001], &[]], [&[3], &[3], &[]]];
    for (shapes, sizes) in shapes.into_iter().flat_map(|shapes| [(shapes, Constant), (shapes, Symbolic)]) {
        let ptx = check(Case { shapes, sizes, alpha: Int(2), start: Some((Int(3), None)), ..ODD });
        assert!(!ptx.contains("slabs"));
    }
}

#[test]
fn a_great_depth_is_split_among_blocks() {
    let case = Case { shapes: [&[5, 1026], &[1026, 6], &[5, 6]], start: Some((Int(2), None)), ..ALIGNED };
    assert_eq!(check(case).matches(".entry").count(), 2);
}

#[test]
fn sizes_may_be_zero_or_one() {
    for [rows, depth, columns] in [[0, 3, 4], [3, 0, 4], [3, 4, 0], [1, 1, 1], [3, 1, 4]] {
        for sizes in [Constant, Symbolic] {
            check(Case { shapes: [&[rows, depth], &[depth, columns], &[rows, columns]], sizes, ..ODD });
        }
    }
}

#[test]
fn a_factor_may_be_the_output() {
    let mut bench = Bench::new(90);
    let matrix = bench.array(I32, &[66, 66], Rows, Constant);
    let [left, right, output] = [0; 3].map(|_| matrix.tensor.clone());
    bench
        .library(|library| library.multiply(&Product { left, right, output, alpha: 1.into(), start: Start::Nothing }))
        .unwrap();
    bench.check(&matrix, |index| element(&matrix, &matrix, 66, index));
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    let error = build(Case { shapes: [&[3, 4], &[5, 6], &[3, 6]], ..ALIGNED }).err().unwrap();
    assert_eq!(error.message, "the right factor of `test` has the shape [5, 6], and must have [4, 6]");
}

#[test]
fn the_largest_tiles_are_right() {
    for (dtype, slabs) in [(F32, "right_slabs[16896]"), (BF16, "left_slabs[20480]")] {
        // A long batch earns the large tiles. Only the blocks of its first matrix are run.
        let mut bench = Bench::new(90);
        let [left, right, output] =
            [[130, 40], [40, 136], [130, 136]].map(|shape| bench.array(dtype, &shape, Rows, Constant));
        let batch = output.tensor.clone().with_axis(0, 1000);
        let product = Product {
            left: left.tensor.clone(),
            right: right.tensor.clone(),
            output: batch,
            alpha: 1.into(),
            start: Start::Nothing,
        };
        bench.library(|library| library.multiply(&product)).unwrap();
        let Some(Step::Launch(launch)) = bench.steps().last_mut() else { panic!("a product ends with a launch") };
        launch.grid[0] = launch.grid[0].clone() / 1000;
        assert!(bench.check(&output, |index| element(&left, &right, 40, index)).contains(slabs));
    }
}

#[test]
fn no_tile_spills() {
    let large = Case { shapes: [&[33, 256, 8], &[8, 256], &[33, 256, 256]], ..ALIGNED };
    for (dtype, case) in [
        (F32, large),
        (BF16, large),
        (F64, ODD),
        (F64, Case { sm: 80, ..ODD }),
        (C128, ODD),
        (F16, Case { sm: 75, ..ODD }),
    ] {
        assemble(&build(Case { types: [dtype; 3], ..case }).unwrap().0.compile());
    }
}

#[test]
fn random_products_are_right() {
    for seed in 0..16 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [rows, depth, columns] = [0; 3].map(|_| random.choice([1, 2, 3, 4, 6, 8, 16, 24, 33, 64, 66]).unwrap());
        let (batch, dtype) = (random.i64(1..=2), random.choice([I8, I16, F16, BF16, F32, F64, C64]).unwrap());
        let addend = [columns];
        check(Case {
            sm: random.choice([75, 80, 90]).unwrap(),
            shapes: [&[batch, rows, depth], &[depth, columns], &[batch, rows, columns]],
            types: [dtype, dtype, if random.bool() { dtype } else { F32 }],
            lies: [0; 3].map(|_| random.choice([Rows, Rows, Columns, Columns, Spaced, Backwards]).unwrap()),
            sizes: random.choice([Constant, Constant, Symbolic]).unwrap(),
            alpha: Int(random.i64(1..=2)),
            start: random.choice([None, Some((Int(1), None)), Some((Int(-2), Some(&addend[..])))]).unwrap(),
        });
    }
}
