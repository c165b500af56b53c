//! Control flow, memory, and what threads do together.

use warpsmith_host::Number::{self, Complex, Float, Int};
use warpsmith_kernels::DType::{self, *};
use warpsmith_kernels::{BinaryOp, Combiner, Groups, Shuffle};

use crate::bench::{Bench, assemble, ints, noise};

#[test]
fn loops_branches_and_jumps_carry_variables() {
    for optimize in [false, true] {
        let mut bench = Bench::with_optimizer(90, optimize);
        let buffers = [0; 2].map(|_| bench.buffer(I64, ints([-1; 8])));
        bench.kernel(1, [8, 1, 1], &buffers, |k, arrays| {
            let thread = k.thread_index(0);
            k.if_then(k.eq(thread, 0), || k.exit());
            let (number, steps) = (k.variable(thread), k.variable(k.zero(I64)));
            let collatz = || {
                let n = k.get(number);
                k.if_else(k.and(n, 1), || k.set(number, k.add(k.mul(n, 3), 1)), || k.set(number, k.div(n, 2)));
                k.set(steps, k.add(k.get(steps), 1));
            };
            k.while_loop(|| k.ne(k.get(number), 1), collatz);
            k.store_at(arrays[0], thread, k.get(steps));

            // The digits from 9 down, without the 7, until the thread's own.
            let (digits, open) = (k.variable(k.zero(I64)), k.begin_for(9, 0, -1));
            k.if_then(k.eq(open.index, thread), || k.jump(open.exit));
            k.if_then(k.eq(open.index, 7), || k.jump(open.next));
            k.set(digits, k.add(k.mul(k.get(digits), 10), open.index));
            k.end_for(open);
            k.store_at(arrays[1], thread, k.get(digits));
        });
        let digits = [-1, 9865432, 986543, 98654, 9865, 986, 98, 98];
        assert_eq!(bench.run(), [ints([-1, 0, 1, 7, 2, 5, 8, 16]), ints(digits)]);
    }
}

#[test]
fn vectors_and_shuffles_move_every_type() {
    let (mut bench, mut expected) = (Bench::new(90), Vec::new());
    for dtype in DType::all() {
        let values = noise(dtype, 32 * 16, 1);
        let buffer = bench.buffer(dtype, values.clone());
        bench.kernel(1, [32, 1, 1], &[buffer], |k, arrays| {
            for (first, count) in [(0, 1), (1, 1), (2, 2), (4, 4), (8, 8)] {
                let at = k.offset(arrays[0], k.index_mad(k.lane_index(), 16, first));
                let others: Vec<_> = k.load_vector(at, count).iter().map(|&x| k.shuffle(Shuffle::Xor, x, 5)).collect();
                k.store_vector(at, &others);
            }
        });
        expected.push((0..values.len()).map(|index| values[index ^ (5 * 16)]).collect::<Vec<_>>());
    }
    assert_eq!(bench.run(), expected);
}

#[test]
fn atomics_update_every_type() {
    use BinaryOp::*;
    let (mut bench, mut expected) = (Bench::new(90), Vec::new());
    for dtype in DType::all().filter(|&dtype| dtype != Bool) {
        let buffer = bench.buffer(dtype, ints([1, 100, 1, 50, 50]));
        bench.kernel(2, [32, 1, 1], &[buffer], |k, arrays| {
            let thread = k.global_thread_index(0, I32);
            let updates = [(Add, k.value(1)), (Sub, k.value(1)), (Mul, k.select(k.rem(thread, 20), 1, 3))];
            let ordered = [(Min, k.add(thread, 7)), (Maximum, thread)].into_iter().filter(|_| !dtype.is_complex());
            for (index, (op, value)) in updates.into_iter().chain(ordered).enumerate() {
                k.atomic(op, k.offset(arrays[0], index), value);
            }
        });
        let results = if dtype.is_complex() { [65, 36, 81, 50, 50] } else { [65, 36, 81, 7, 63] };
        expected.push(results.map(|value| Int(value).convert(dtype)).to_vec());
    }
    let buffers = [bench.buffer(Bool, ints([0, 1])), bench.buffer(C64, ints([1]))];
    bench.kernel(1, [33, 1, 1], &buffers, |k, arrays| {
        let is_other = k.ne(k.thread_index(0), 9);
        k.atomic(Or, arrays[0], k.not(is_other));
        k.atomic(And, k.offset(arrays[0], 1), is_other);
        k.atomic(Mul, arrays[1], k.complex(0, 1));
    });
    expected.extend([ints([1, 0]), vec![Complex(0.0, 1.0)]]);
    assert_eq!(bench.run(), expected);
}

#[test]
fn an_asynchronous_copy_of_bools_takes_its_pointers_as_pointers() {
    let mut bench = Bench::new(80);
    let values = noise(Bool, 128, 2);
    let buffers = [bench.buffer(Bool, values.clone()), bench.buffer(Bool, ints([1; 128]))];
    bench.kernel(1, [32, 1, 1], &buffers, |k, arrays| {
        let (first, staged) = (k.mul(k.thread_index(0), 4), k.shared_array("mask", Bool, 128));
        k.copy_async(k.offset(staged, first), k.offset(arrays[0], first), 4, Some(k.lt(first, 100)));
        k.wait_for_copies();
        k.store_vector(k.offset(arrays[1], first), &k.load_vector(k.offset(staged, first), 4));
    });
    let output = bench.compile();
    assemble(&output);
    assert_eq!(bench.execute(&output.text)[1], [&values[..100], &ints([0; 28])].concat());
}

#[test]
fn every_thread_gets_its_groups_sum() {
    let shapes =
        [[32, 1, 1], [8, 4, 1], [96, 2, 1], [1024, 1, 1], [4, 24, 2], [32, 8, 1], [7, 5, 1], [48, 2, 1], [2, 2, 16]];
    let (mut bench, mut expected) = (Bench::new(90), Vec::new());
    for block in shapes {
        for groups in [Groups::whole(block), Groups::along(0, block), Groups::along(1, block)] {
            let (threads, Groups { size, stride, .. }) = (block.iter().product::<u32>(), groups);
            let buffer = bench.buffer(I32, ints((0..threads).map(|thread| i64::from(thread).pow(2))));
            bench.kernel(1, block, &[buffer], |k, arrays| {
                let own = k.offset(arrays[0], k.thread_in_block(block));
                k.store(own, k.block_reduce(Combiner::Each(BinaryOp::Add), &[k.load(own)], groups)[0]);
            });
            let group = |thread: u32| (thread / (size * stride), thread % stride);
            let sum =
                |thread| (0..threads).filter(|&other| group(other) == group(thread)).map(|x| i64::from(x * x)).sum();
            expected.push(ints((0..threads).map(sum)));
        }
    }
    assert_eq!(bench.run(), expected);
}

#[test]
fn welford_gives_all_threads_the_same_accurate_moments() {
    let samples: Vec<f64> = (0..200).map(|index| 1e4 + f64::from(index * 37 % 101) / 64.0).collect();
    let mut bench = Bench::new(90);
    let input = bench.buffer(F32, samples.iter().copied().map(Float).collect());
    let [mean, squares] = [0; 2].map(|_| bench.buffer(F32, ints([0; 256])));
    bench.kernel(1, [256, 1, 1], &[input, mean, squares], |k, arrays| {
        let (thread, zero) = (k.thread_index(0), k.zero(F32));
        let own = k.guarded_all(k.lt(thread, 200), &[zero; 3], || [k.value(1), k.load_at(arrays[0], thread), zero]);
        let moments = k.block_reduce(Combiner::Welford, &own, Groups::whole([256, 1, 1]));
        (1..3).for_each(|index| k.store_at(arrays[index], thread, moments[index]));
    });
    let mean = samples.iter().sum::<f64>() / 200.0;
    let squares = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    for (found, (exact, tolerance)) in bench.run()[1..].iter().zip([(mean, 1e-6), (squares, 1e-3)]) {
        assert!(found.iter().all(|value| *value == found[0]));
        assert!((Number::parts(found[0]).0 / exact - 1.0).abs() < tolerance, "{} is not {exact}", found[0]);
    }
}
