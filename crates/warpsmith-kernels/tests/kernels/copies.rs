//! Copies and transpositions.

use warpsmith_kernels::DType::{self, *};

use crate::bench::{Bench, Lie, Sizes};

fn check(shape: &[i64], to: (DType, Lie), from: (DType, Lie)) {
    for sizes in [Sizes::Constant, Sizes::Symbolic] {
        let mut bench = Bench::new(90);
        let [source, target] = [from, to].map(|(dtype, lie)| bench.array(dtype, shape, lie, sizes));
        bench.library(|library| library.copy(&target.tensor, &source.tensor)).unwrap();
        bench.check(&target, |index| source.get(index));
    }
}

#[test]
fn any_layout_and_type_becomes_any_other() {
    check(&[45, 70], (F32, Lie::Rows), (F32, Lie::Columns));
    check(&[64, 32], (C128, Lie::Columns), (C128, Lie::Rows));
    check(&[9, 3, 33], (F64, Lie::Spaced), (F16, Lie::Columns));
    check(&[100, 3], (Bool, Lie::Columns), (I8, Lie::Rows));
    check(&[5, 6, 7], (I32, Lie::Rows), (I32, Lie::Rows));
    check(&[300], (I64, Lie::Backwards), (F32, Lie::Spaced));
    check(&[0, 40], (F32, Lie::Rows), (F32, Lie::Columns));
    check(&[], (F32, Lie::Rows), (F64, Lie::Rows));
}

#[test]
fn a_matrix_is_transposed_in_place() {
    let mut bench = Bench::new(90);
    let matrix = bench.array(F32, &[50, 50], Lie::Rows, Sizes::Symbolic);
    bench.library(|library| library.copy(&matrix.tensor, &matrix.tensor.clone().transposed())).unwrap();
    bench.check(&matrix, |index| matrix.get(&[index[1], index[0]]));
}

#[test]
fn a_row_is_broadcast() {
    let mut bench = Bench::new(90);
    let [row, matrix] = [&[9][..], &[20, 9]].map(|shape| bench.array(I16, shape, Lie::Columns, Sizes::Constant));
    bench.library(|library| library.copy(&matrix.tensor, &row.tensor)).unwrap();
    bench.check(&matrix, |index| row.get(&index[1..]));
}
