//! Each kind of fusion goes to its scheduler, gives the right values, and moves no more than it has to.

use warpsmith_driver::{self as driver, Product};
use warpsmith_fusion::{Machine, Scheduler};
use warpsmith_host::DType::{self, BF16, Bool, F16, F32};

use crate::array::Array;
use crate::harness::{Compiled, Outcome, Setup, TINY, shape_of, sized, toolkit};
use crate::script::{Script, T};

fn script(build: impl FnOnce(&mut Script) -> T) -> Script {
    let mut script = Script::new(1);
    let result = build(&mut script);
    script.output(result, "");
    script
}

fn reduction(name: &str, dtype: DType, shape: &[usize], axes: &[usize]) -> Script {
    script(|s| {
        let x = s.floats(dtype, shape);
        s.reduce(name, x, axes)
    })
}

fn normalized(s: &mut Script, name: &str, x: T, axes: &[usize]) -> T {
    let stretched = s.reduce_and_stretch(name, x, axes);
    s.binary("sub", x, stretched)
}

fn normalization(name: &str, dtype: DType, shape: &[usize], axes: &[usize]) -> Script {
    script(|s| {
        let x = s.floats(dtype, shape);
        normalized(s, name, x, axes)
    })
}

/// Also checks that the first input is read once, in whole sectors.
#[track_caller]
fn check(script: &Script, setup: Setup, schedulers: &[&str], detail: &str) -> Outcome {
    let outcome = script.check(setup);
    let explanation = &outcome.compiled.explanation;
    assert_eq!(outcome.compiled.schedulers(), schedulers, "{explanation}");
    assert!(explanation.contains(detail), "{explanation}");
    if schedulers.len() == 1 {
        let input = script.array(script.inputs[0]);
        let loads = outcome.traffic.buffers.iter().find(|buffer| buffer.name == "in0").unwrap().volumes.loads;
        assert_eq!(loads.bytes, input.values.len() as u64 * u64::from(input.dtype.bytes()), "{explanation}");
        assert!(loads.sectors * 32 <= loads.bytes * 5 / 4, "{} sectors\n{explanation}", loads.sectors);
    }
    outcome
}

#[test]
fn pointwise_kernels_take_vectors_and_a_tail() {
    let with_bias = script(|s| {
        let (x, bias) = (s.floats(BF16, &[37, 264]), s.floats(BF16, &[264]));
        let sum = s.binary("add", x, bias);
        s.cast(sum, BF16)
    });
    check(&with_bias, Setup::USUAL, &["pointwise"], "vectors of 8");
    let odd = script(|s| {
        let x = s.input(F32, &[7, 11, 1301]);
        s.unary("abs", x)
    });
    check(&odd, Setup::TINY, &["pointwise"], "vectors of 4, 2 a thread");
}

#[test]
fn dropout_and_its_mask_are_one_kernel() {
    let text = "x = fd.define_tensor([9, 64])\nkept = fd.ops.rand_like(x) < 0.5
fd.add_output(x * kept)\nfd.add_output(kept)";
    let outcome = Setup::USUAL.run(text, &[Array::from_fn(F32, &[9, 64], |_| 1.0)]);
    assert_eq!(outcome.compiled.schedulers(), ["pointwise"]);
    assert_eq!(outcome.outputs[0].values, outcome.outputs[1].values);
}

#[test]
fn a_rotary_embedding_reads_its_input_once_and_shares_its_table() {
    let rope = script(|s| {
        let (x, table) = (s.input(F32, &[1, 512, 2 * 64]), s.input(F32, &[512, 64]));
        let heads = s.reshape(x, &[1, 512, 2, 64]);
        let x = s.permute(heads, &[0, 2, 1, 3]);
        let (front, back) = (s.slice(x, 3, 0..32), s.slice(x, 3, 32..64));
        let rotated = s.cat(back, front, 3);
        let scaled = s.binary("mul", rotated, table);
        s.binary("add", x, scaled)
    });
    let outcome = check(&rope, Setup::USUAL, &["pointwise"], "16384 points");
    assert!(!outcome.compiled.ptx.contains("selp"));
    assert_eq!(outcome.traffic.total().loads.bytes, 3 * 512 * 64 * 4);
}

#[test]
fn transposed_inputs_and_outputs_pass_through_tiles() {
    for (dtype, shape) in [(F32, [2, 48, 40]), (F16, [1, 80, 144])] {
        let both_ways = script(|s| {
            let x = s.input(dtype, &shape);
            let (turned, size) = (s.permute(x, &[0, 2, 1]), s.unary("abs", x));
            s.output(turned, "");
            size
        });
        check(&both_ways, Setup::USUAL, &["transpose"], "2 tensors turned");
    }
}

#[test]
fn a_large_transposed_output_is_not_scattered_by_a_reduction() {
    let turned = script(|s| {
        let x = s.input(F32, &[256, 256]);
        let centered = normalized(s, "max", x, &[1]);
        s.permute(centered, &[1, 0])
    });
    let stores = check(&turned, Setup::USUAL, &["inner reduction", "transpose"], "").traffic.total().stores;
    assert!(stores.sectors * 32 <= stores.bytes * 5 / 4);
}

#[test]
fn reductions_cross_warps_blocks_and_the_grid() {
    for (name, shape, axes, scheduler, detail) in [
        ("sum", &[300, 8][..], &[1][..], "inner reduction", "2 threads in 1 block"),
        ("max", &[5, 3000], &[1], "inner reduction", "256 threads in 1 block"),
        ("var", &[2, 40000], &[1], "inner reduction", "in 4 blocks"),
        ("sum", &[4, 3, 64], &[0, 2], "inner reduction", "3 rows of 256"),
        ("min", &[20, 640], &[0], "outer reduction", "in 1 block"),
        ("var", &[1000, 72], &[0], "outer reduction", "in 6 blocks"),
    ] {
        check(&reduction(name, F32, shape, axes), Setup::TINY, &[scheduler], detail);
    }
}

#[test]
fn rows_stay_in_registers_then_in_shared_memory_then_in_several_blocks() {
    let (registers, shared) = ("inner persistent", "inner persistent, shared memory");
    check(&normalization("mean", BF16, &[50, 48], &[1]), Setup::TINY, &[registers], "kept in registers");
    check(&normalization("max", BF16, &[9, 4096], &[1]), Setup::TINY, &[registers], "kept in registers");
    check(&normalization("var", BF16, &[2, 20000], &[1]), Setup::USUAL, &[shared], "in 1 block");
    check(&normalization("sum", F16, &[3, 17000], &[1]), Setup::TINY, &[shared], "cooperative");
    let too_long = normalization("max", F32, &[1, 40000], &[1]);
    check(&too_long, Setup::TINY, &["inner reduction", "pointwise"], "in 4 blocks");
}

#[test]
fn columns_stay_on_chip() {
    check(&normalization("mean", F32, &[60, 40], &[0]), Setup::TINY, &["outer persistent"], "kept in registers");
    let roomy = Setup { machine: Some(Machine { shared_bytes: 48 << 10, ..TINY }), ..Setup::USUAL };
    check(&normalization("var", F16, &[7, 100, 96], &[0, 1]), roomy, &["outer persistent"], "cooperative");
    let channels_last = script(|s| {
        let x = s.laid_out(F32, &[4, 32, 5, 5], &[3, 0, 2, 1]);
        normalized(s, "mean", x, &[0, 2, 3])
    });
    let outcome = check(&channels_last, Setup::USUAL, &["outer persistent"], "vectors of 4 across");
    assert_eq!(outcome.traffic.total().stores.sectors * 32, 4 * 32 * 5 * 5 * 4, "the output keeps the layout");
}

#[test]
fn rows_and_columns_are_summed_from_one_reading() {
    for columns_first in [false, true] {
        let backward = script(|s| {
            let x = s.floats(BF16, &[45, 1200]);
            let early = columns_first.then(|| s.reduce("sum", x, &[0]));
            let centered = normalized(s, "max", x, &[1]);
            let late = s.reduce("sum", centered, &[0]);
            early.into_iter().chain([late]).for_each(|sum| s.output(sum, ""));
            centered
        });
        check(&backward, Setup::TINY, &["inner-outer persistent"], "while the next is copied");
    }
}

#[test]
fn a_normalization_is_found_behind_reshapes() {
    let group_norm = script(|s| {
        let (x, weight) = (s.floats(F16, &[3, 12, 4, 8]), s.input(F32, &[12, 1, 1]));
        let groups = s.reshape(x, &[3, 4, 96]);
        let centered = normalized(s, "mean", groups, &[2]);
        let back = s.reshape(centered, &[3, 12, 4, 8]);
        s.binary("mul", back, weight)
    });
    check(&group_norm, Setup::USUAL, &["inner persistent"], "12 rows of 96");
}

#[test]
fn only_small_results_pass_between_segments() {
    let dependent = script(|s| {
        let x = s.input(F32, &[53, 104]);
        let centered = normalized(s, "max", x, &[0]);
        normalized(s, "sum", centered, &[1])
    });
    let outcome = check(&dependent, Setup::USUAL, &["outer reduction", "inner persistent"], "temporary0 416");
    assert_eq!(outcome.traffic.total().stores.bytes, (53 + 1) * 104 * 4);
}

#[test]
fn a_product_reads_views_in_place_and_writes_its_output() {
    let layer = script(|s| {
        let (x, weight, bias) = (s.floats(BF16, &[2, 20, 32]), s.input(BF16, &[24, 32]), s.input(BF16, &[24]));
        let centered = normalized(s, "max", x, &[2]);
        let narrow = s.cast(centered, BF16);
        s.linear(narrow, weight, Some(bias))
    });
    assert!(
        check(&layer, Setup::USUAL, &["inner persistent", "matmul"], "plus a bias").compiled.ptx.contains("mma.sync")
    );
}

#[test]
fn an_input_is_overwritten_directly_unless_it_is_still_needed() {
    let residual = script(|s| {
        let (x, y) = (s.input(F32, &[6, 64]), s.input(F32, &[6, 64]));
        let sum = s.binary("add", x, y);
        s.output(sum, &format!(", {x}"));
        normalized(s, "max", sum, &[1])
    });
    check(&residual, Setup::USUAL, &["inner persistent"], "in0 1536, out1 1536");
    let mut own_transpose = Script::new(1);
    let x = own_transpose.input(F32, &[70, 70]);
    let turned = own_transpose.permute(x, &[1, 0]);
    own_transpose.output(turned, &format!(", {x}"));
    check(&own_transpose, Setup::USUAL, &["transpose", "pointwise"], "temporary0");
}

#[test]
fn graphs_too_large_for_one_kernel_are_cut() {
    let chain = script(|s| {
        let x = s.input(F32, &[3]);
        (0..5000).fold(x, |x, _| s.unary("neg", x))
    });
    // Each step doubles the number of guards under which the input is read.
    let stencil = script(|s| {
        let x = s.input(F32, &[40]);
        (0..14).fold(x, |x, _| {
            let [left, right] = [[1, -1], [-1, 1]].map(|widths| s.pad(x, 0, widths, 0.0));
            s.binary("maximum", left, right)
        })
    });
    let shuffles = script(|s| {
        let x = s.input(F32, &[210]);
        (0..40).fold(x, |x, step| {
            let cube = s.reshape(x, &[[5, 6, 7], [3, 10, 7], [2, 21, 5]][step % 3]);
            s.permute(cube, &[2, 0, 1])
        })
    });
    let many_inputs = script(|s| {
        let x = s.input(F32, &[2]);
        (0..600).fold(x, |sum, _| {
            let y = s.input(F32, &[2]);
            s.binary("add", sum, y)
        })
    });
    for large in [chain, stencil, shuffles, many_inputs] {
        assert!(large.check(Setup { optimizes: false, ..Setup::USUAL }).compiled.schedulers().len() > 1);
    }
}

#[test]
fn a_variance_survives_a_large_mean_and_has_the_same_bits_on_every_run() {
    let (mut random, text) = (fastrand::Rng::with_seed(1), reduction("var", F32, &[2, 2], &[1]).text().to_owned());
    let x = Array::from_fn(F32, &[1, 50000], |_| 3000.0 + random.f64());
    let mean = x.values.iter().sum::<f64>() / 50000.0;
    let wanted = x.reduced(F32, &[1], |row| row.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 50000.0);
    let [first, second] = [(); 2].map(|()| Setup::USUAL.run(&text, std::slice::from_ref(&x)));
    assert!(first.compiled.explanation.contains("in 6 blocks"), "{}", first.compiled.explanation);
    assert_eq!(first.outputs[0].difference(&wanted, 0.0, 1e-4), None);
    assert_eq!(first.outputs, second.outputs);
}

#[test]
fn indices_have_64_bits_only_where_they_need_them() {
    let text = reduction("max", F32, &[2, 2], &[1]).text().to_owned();
    for (rows, bits) in [(1 << 18, "32-bit"), (1 << 20, "64-bit")] {
        assert!(Setup::USUAL.compile(&text, &[sized(&[rows, 4096])]).explanation.contains(bits));
    }
    // Positions in a tensor of 2^33 elements, of which only the last few are ever computed.
    let text = "T0 = fd.ops.iota(1 << 33)\nfd.add_output(fd.ops.slice(T0, [-3], [1 << 33]))";
    let outcome = Setup::USUAL.run(text, &[]);
    assert_eq!(outcome.outputs[0].values, [8589934589.0, 8589934590.0, 8589934591.0]);
}

/// nvFuser once took the pointer to a mask for a `bool`: it cut the address to 32 bits, and used the wrong predicate.
#[test]
fn a_bool_mask_is_copied_by_cp_async_with_its_whole_address_and_the_right_predicate() {
    // The row ends one vector into a step, so that only one thread may make the last copy.
    let masked = script(|s| {
        let (mask, x) = (s.floats(Bool, &[2, 2056]), s.floats(BF16, &[2, 2056]));
        let kept = s.binary("mul", x, mask);
        let centered = normalized(s, "sum", kept, &[1]);
        s.cast(centered, BF16)
    });
    let setup = Setup { forced: Some(Scheduler::InnerShared), ..Setup::USUAL };
    let ours = check(&masked, setup, &["inner persistent, shared memory"], "vectors of 8").compiled;
    toolkit("ptxas", "test.ptx", &ours.ptx, &["-arch=sm_90"]);
    assert!(!masked.check(Setup { sm: 75, ..setup }).compiled.ptx.contains("cp.async"));

    // The command line cannot force a scheduler, so the row is as long as it has to be.
    let long = script(|s| {
        let (mask, x) = (s.floats(Bool, &[1, 32776]), s.floats(BF16, &[1, 32776]));
        let kept = s.binary("mul", x, mask);
        let centered = normalized(s, "max", kept, &[1]);
        s.cast(centered, BF16)
    });
    let mut options = driver::Options { product: Product::Cuda, ..driver::Options::default() };
    options.read.target = Some("sm_90".parse().unwrap());
    options.input_shapes = long.arguments().iter().map(shape_of).collect();
    let input = driver::Input { name: "test.py", bytes: long.text().as_bytes(), is_library: false };
    let cuda = driver::compile(&[input], &options).unwrap();
    let ptx = String::from_utf8(toolkit("nvcc", "test.cu", &cuda.text, &["-ptx", "-arch=sm_90"])).unwrap();
    let host = cuda.host.unwrap();
    let through_nvcc = Compiled { ptx, program: host.program, explanation: host.explanation };
    // A wrong predicate would read past the mask or leave a slot unwritten, and the sanitizer would find either.
    let through_nvcc = long.compare(through_nvcc.run(&long.arguments()).unwrap(), "through nvcc").compiled;

    for ptx in [ours.ptx, through_nvcc.ptx] {
        let of_mask = Vec::from_iter(ptx.lines().filter(|line| line.contains("cp.async") && line.ends_with(" 8;")));
        assert!(of_mask.len() > 1, "{ptx}");
        assert!(of_mask.iter().all(|line| line.rsplit_once('[').unwrap().1.starts_with("%rd")), "{of_mask:?}");
    }
}
