//! How often the library's kernels touch global memory, and that they waste no part of a sector, in any layout.

use warpsmith_kernels::BinaryOp;
use warpsmith_kernels::DType::{F16, F32, F64};
use warpsmith_kernels::library::{Product, Reduction, Start};

use crate::bench::Lie::{Columns, Rows};
use crate::bench::{Bench, Sizes};

const SECTOR_BYTES: u64 = 32;

/// Checks the bytes that are read from the first array, and that all of the sectors that hold them are of use.
fn check(bench: Bench, bytes: u64, checks_stores: bool) {
    let traffic = bench.traffic();
    let (loads, stores) = (traffic.buffers[0].volumes.loads, traffic.total().stores);
    assert_eq!((loads.bytes, loads.sectors * SECTOR_BYTES), (bytes, bytes));
    assert!(!checks_stores || stores.sectors * SECTOR_BYTES == stores.bytes, "{traffic}");
}

#[test]
fn a_transposition_reads_and_writes_whole_sectors() {
    let mut bench = Bench::new(90);
    let [from, to] = [Rows, Columns].map(|lie| bench.array(F32, &[64, 96], lie, Sizes::Symbolic));
    bench.library(|library| library.copy(&to.tensor, &from.tensor)).unwrap();
    check(bench, 64 * 96 * 4, true);
}

#[test]
fn a_reduction_reads_whole_sectors_along_either_axis() {
    for axis in [0, 1] {
        let mut bench = Bench::new(90);
        let [input, output] = [&[64, 64][..], &[64]].map(|shape| bench.array(F32, shape, Rows, Sizes::Symbolic).tensor);
        let reduction = Reduction { op: BinaryOp::Add, input, axes: vec![axis], output, start: Start::Nothing };
        bench.library(|library| library.reduce(&reduction)).unwrap();
        check(bench, 64 * 64 * 4, axis == 0);
    }
}

#[test]
fn a_product_reads_a_factor_once_for_each_tile_of_columns() {
    for (dtype, lie) in [F16, F32, F64].into_iter().flat_map(|dtype| [(dtype, Rows), (dtype, Columns)]) {
        let mut bench = Bench::new(90);
        let [left, right, output] =
            [[64, 32], [32, 128], [64, 128]].map(|shape| bench.array(dtype, &shape, lie, Sizes::Constant).tensor);
        let product = Product { left, right, output, alpha: 1.into(), start: Start::Nothing };
        bench.library(|library| library.multiply(&product)).unwrap();
        check(bench, 2 * 64 * 32 * u64::from(dtype.bytes()), dtype != F16);
    }
}
