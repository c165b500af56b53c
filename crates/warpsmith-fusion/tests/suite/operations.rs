//! What each operation computes, and in which type.

use warpsmith_host::DType::{self, *};

use crate::array::Array;
use crate::harness::{Setup, type_name};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// The values of some expressions in which `ops` is `fd.ops`, and the inputs are `a`, `b`, `c`...
fn evaluate(inputs: &[Array], expressions: &[&str]) -> Vec<Array> {
    let define = |(input, name): (&Array, char)| {
        format!("{name} = fd.define_tensor({:?}, dtype={})\n", input.shape, type_name(input.dtype))
    };
    let output = |expression: &&str| format!("fd.add_output({})\n", expression.replace("ops.", "fd.ops."));
    let text: String = inputs.iter().zip('a'..).map(define).chain(expressions.iter().map(output)).collect();
    Setup::USUAL.run(&text, inputs).outputs
}

/// Each case is an expression, with its type and its values in row-major order.
fn check(inputs: &[Array], cases: &[(&str, DType, &[f64])]) {
    let found = evaluate(inputs, &Vec::from_iter(cases.iter().map(|case| case.0)));
    for (found, &(expression, dtype, values)) in found.iter().zip(cases) {
        let flat = Array { shape: vec![found.values.len()], ..found.clone() };
        assert_eq!(flat.difference(&Array::list(dtype, values), 0.0, 1e-6), None, "{expression} gave {found:?}");
    }
}

#[test]
fn a_division_upwards_takes_any_sign() {
    let signed = [Array::list(I32, &[7.0, -7.0, 7.0, 8.0]), Array::list(I32, &[2.0, 2.0, -2.0, 4.0])];
    check(&signed, &[("ops.ceilDiv(a, b)", I32, &[4.0, -3.0, -3.0, 2.0])]);
    check(&[Array::list(U8, &[7.0, 0.0]), Array::list(U8, &[2.0, 3.0])], &[("ops.ceilDiv(a, b)", U8, &[4.0, 0.0])]);
}

#[test]
fn math_functions_agree_with_the_standard_library() {
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 24] = [
        ("exp", f64::exp),
        ("exp2", f64::exp2),
        ("expm1", f64::exp_m1),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
        ("log1p", f64::ln_1p),
        ("sqrt", f64::sqrt),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
        ("asinh", f64::asinh),
        ("atanh", f64::atanh),
        ("frac", f64::fract),
        ("reciprocal", f64::recip),
        ("rsqrt", |x| x.sqrt().recip()),
        ("sigmoid", |x| 1.0 / (1.0 + (-x).exp())),
        ("silu", |x| x / (1.0 + (-x).exp())),
    ];
    let x = Array::list(F32, &[-2.5, 0.25, 3.0]);
    let expected = functions
        .map(|(name, function)| (format!("ops.{name}(a)"), x.values.iter().map(|&x| function(x)).collect::<Vec<_>>()));
    check(&[x], &Vec::from_iter(expected.iter().map(|(text, values)| (text.as_str(), F32, &values[..]))));
}

#[test]
fn types_are_promoted_by_rank_and_kind() {
    let inputs = [
        Array::list(F16, &[3.0]),
        Array::list(I32, &[7.0]),
        Array::new(F64, &[], [2.0]),
        Array::list(Bool, &[1.0]),
        Array::list(BF16, &[2.0]),
    ];
    check(
        &inputs,
        &[
            ("ops.mul(a, 0.5)", F32, &[1.5]),
            ("ops.mul(a, c)", F32, &[6.0]),
            ("ops.add(a, e)", F32, &[5.0]),
            ("ops.neg(a)", F32, &[-3.0]),
            ("ops.add(b, 1)", I32, &[8.0]),
            ("ops.add(b, 0.5)", F64, &[7.5]),
            ("ops.add(b, c)", F64, &[9.0]),
            ("ops.add(b, a)", F32, &[10.0]),
            ("ops.add(d, 1)", I64, &[2.0]),
            ("ops.add(d, d)", Bool, &[1.0]),
            ("ops.mul(ops.cast(c, DataType.Float), 2.0)", F32, &[4.0]),
            ("ops.abs(a)", F16, &[3.0]),
            ("ops.relu(e)", BF16, &[2.0]),
            ("ops.floor(b)", I32, &[7.0]),
            ("ops.where(d, a, 0.0)", F16, &[3.0]),
            ("ops.clamp(a, 0, 2.5)", F16, &[2.5]),
            ("ops.sqrt(ops.add(b, 2))", F32, &[3.0]),
            ("ops.truediv(b, 2)", F32, &[3.5]),
            ("ops.gt(a, b)", Bool, &[0.0]),
            ("ops.sum(d, [0])", I64, &[1.0]),
            ("ops.sum(b, [0])", I64, &[7.0]),
            ("ops.sum(a, [0])", F32, &[3.0]),
            ("ops.sum(b, [0], False, DataType.Half)", F16, &[7.0]),
            ("ops.mul(a, ops.add(ops.size(a, 0), 0.5))", F32, &[4.5]),
        ],
    );
}

#[test]
fn integers_divide_and_shift_as_in_c() {
    let inputs = [Array::list(I32, &[7.0, -7.0, 12.0]), Array::list(I32, &[-2.0, 2.0, 3.0])];
    check(
        &inputs,
        &[
            ("ops.div(a, b)", I32, &[-3.0, -3.0, 4.0]),
            ("ops.remainder(a, b)", I32, &[-1.0, 1.0, 0.0]),
            ("ops.fmod(a, b)", I32, &[1.0, -1.0, 0.0]),
            ("ops.pow(a, b)", I32, &[0.0, 49.0, 1728.0]),
            ("ops.gcd(a, 21)", I32, &[7.0, 7.0, 3.0]),
            ("ops.bitwise_and(a, 6)", I32, &[6.0, 0.0, 4.0]),
            ("ops.bitwise_not(b)", I32, &[1.0, -3.0, -4.0]),
            ("ops.bitwise_right_shift(a, 1)", I32, &[3.0, -4.0, 6.0]),
            ("ops.logical_right_shift(a, 28)", I32, &[0.0, 15.0, 0.0]),
            ("ops.logical_and(a, ops.gt(b, 0))", Bool, &[0.0, 1.0, 1.0]),
            ("ops.prod(b, [0])", I64, &[-12.0]),
            ("ops.max(ops.lt(a, 0), [0])", Bool, &[1.0]),
            ("ops.min(ops.lt(a, 0), [0])", Bool, &[0.0]),
            ("-a + 2 * b", I32, &[-11.0, 11.0, -6.0]),
        ],
    );
}

#[test]
fn floats_keep_their_special_values() {
    let inputs = [Array::list(F32, &[-2.5, NAN, 1.5, -INF]), Array::list(F32, &[257.0, 259.0, -1.9, 0.5])];
    check(
        &inputs,
        &[
            ("ops.maximum(a, 0)", F32, &[0.0, NAN, 1.5, 0.0]),
            ("ops.relu(a)", F32, &[0.0, NAN, 1.5, 0.0]),
            ("ops.clamp(a, None, 1)", F32, &[-2.5, NAN, 1.0, -INF]),
            ("ops.max(a, [0])", F32, &[NAN]),
            ("ops.round(a)", F32, &[-2.0, NAN, 2.0, -INF]),
            ("ops.sign(a)", F32, &[-1.0, NAN, 1.0, -1.0]),
            ("ops.ne(a, a)", Bool, &[0.0, 1.0, 0.0, 0.0]),
            ("ops.isfinite(a)", Bool, &[1.0, 0.0, 1.0, 0.0]),
            ("ops.eq(a, float('-inf'))", Bool, &[0.0, 0.0, 0.0, 1.0]),
            ("ops.remainder(b, -2.0)", F32, &[-1.0, -1.0, -1.9, -1.5]),
            ("ops.cast(b, DataType.BFloat16)", BF16, &[256.0, 260.0, -1.8984375, 0.5]),
            ("ops.cast(b, DataType.Int)", I64, &[257.0, 259.0, -1.0, 0.0]),
            ("ops.lerp(b, 1.0, 0.75)", F32, &[65.0, 65.5, 0.275, 0.875]),
        ],
    );
}

#[test]
fn elements_move_as_documented() {
    let inputs = [Array::new(I32, &[2, 3], (1..=6).map(f64::from)), Array::new(I64, &[2, 1], [2.0, -3.0])];
    let padded = "ops.cat([ops.pad(a, [0, 1]), ops.pad(ops.slice(a, [0, 0], [2, 1]), [3, 0])], 1, manual_padding=True)";
    check(
        &inputs,
        &[
            ("ops.slice(a, [-1, 1], [9223372036854775807, 99])", I32, &[5.0, 6.0]),
            ("ops.slice(a, [0, 0], [2, 3], [1, 2])", I32, &[1.0, 3.0, 4.0, 6.0]),
            ("ops.pad(a, [1, -2, 0, 1], 9)", I32, &[9.0, 1.0, 9.0, 4.0, 9.0, 9.0]),
            (padded, I32, &[1.0, 2.0, 3.0, 1.0, 4.0, 5.0, 6.0, 4.0]),
            ("ops.cat([a, a], 0, manual_padding=1)", I32, &[2.0, 4.0, 6.0, 8.0, 10.0, 12.0]),
            ("ops.expand(ops.sum(a, [-1], keepdim=True), [-1, 2])", I64, &[6.0, 6.0, 15.0, 15.0]),
            ("ops.squeeze(ops.expand(b, [2, 5]), [1], squeeze_expanded=True)", I64, &[2.0, -3.0]),
            ("ops.reshape(ops.permute(a, [1, 0]), [-1])", I32, &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]),
            ("ops.stride_order(a, [0, 1])", I32, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
            ("ops.take_along_axis(a, b, 1)", I32, &[3.0, 4.0]),
            ("ops.embedding_fwd(b, ops.permute(a, [1, 0]), None, None, None, None, None)", I32, &[3.0, 6.0, 1.0, 4.0]),
            ("ops.triu(a, 1)", I32, &[0.0, 2.0, 3.0, 0.0, 0.0, 6.0]),
            ("ops.iota(a.size(1), 10, -2, DataType.Float)", F32, &[10.0, 8.0, 6.0]),
            ("ops.full(b.shape(), 1.5, DataType.Half)", F16, &[1.5, 1.5]),
            ("ops.neg(ops.segment_set(ops.neg(b)))", I64, &[2.0, -3.0]),
        ],
    );
}

#[test]
fn variances_and_products_take_every_shape() {
    let inputs = [Array::new(F32, &[2, 3], [1.0, 2.0, 6.0, 0.0, -1.0, 1.0]), Array::list(F32, &[1.0, 0.0, 2.0])];
    let stack = "ops.reshape(ops.cat([a, ops.neg(a)], 0), [2, 1, 2, 3])";
    check(
        &inputs,
        &[
            ("ops.var_mean(a, [1])[0]", F32, &[7.0, 1.0]),
            ("ops.var(a, [0, 1], 0)", F32, &[29.5 / 6.0]),
            ("ops.welford(a + 1, [1])[0]", F32, &[4.0, 1.0]),
            ("ops.welford(a, [1])[1]", F32, &[14.0, 2.0]),
            ("ops.welford(a, [1])[2]", I64, &[3.0, 3.0]),
            ("ops.var_mean(ops.slice(a, [0, 0], [2, 0]), [1])[1]", F32, &[NAN, NAN]),
            ("ops.matmul(a, b)", F32, &[13.0, 2.0]),
            ("ops.matmul(b, b)", F32, &[5.0]),
            ("ops.matmul(a, ops.permute(a, [1, 0]))", F32, &[41.0, 4.0, 4.0, 2.0]),
            (
                &format!("ops.matmul(a, ops.permute({stack}, [0, 1, 3, 2]))"),
                F32,
                &[41.0, 4.0, 4.0, 2.0, -41.0, -4.0, -4.0, -2.0],
            ),
            ("ops.linear(b, a, ops.slice(b, [0], [2]))", F32, &[14.0, 2.0]),
        ],
    );
}

#[test]
fn complex_numbers_and_8_bit_floats_work() {
    let through = |format| format!("ops.cast(ops.cast(a, DataType.Float8_{format}), DataType.Float)");
    check(
        &[Array::list(F32, &[1.0625, -1.1875, 0.003, 1e6, NAN]), Array::list(F32, &[3.0, 1.0])],
        &[
            (&through("e4m3fn"), F32, &[1.0, -1.25, 0.00390625, 448.0, NAN]),
            (&through("e5m2"), F32, &[1.0, -1.25, 0.0029296875, 57344.0, NAN]),
            ("ops.abs(ops.add(b, 4j))", F32, &[5.0, 17_f64.sqrt()]),
            ("ops.imag(ops.prod(ops.mul(b, 1 + 2j), [0]))", F32, &[12.0]),
        ],
    );
}

#[test]
fn random_numbers_are_philox() {
    // The known answer of Random123 for a key and a counter of zeros.
    let words = [0x6627_e8d5_u32, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8].map(|word| f64::from(word) / 2_f64.powi(32));
    check(&[], &[("ops.uniform(0, 1, [2, 2], rng_seed=0, rng_offset=0, dtype=DataType.Float)", F32, &words)]);

    let calls = [
        "ops.uniform(2, 4, [4001], dtype=DataType.BFloat16)",
        "ops.uniform(2, 4, [4001], dtype=DataType.Double)",
        "ops.normal(3, 2, [4001])",
    ];
    for (samples, variance) in evaluate(&[], &calls).iter().zip([1.0 / 3.0, 1.0 / 3.0, 4.0]) {
        let moment = |power| samples.values.iter().map(|x| (x - 3.0).powi(power)).sum::<f64>() / 4001.0;
        assert!(moment(1).abs() < 0.1 && (moment(2) / variance - 1.0).abs() < 0.1, "{} {}", moment(1), moment(2));
        assert!(variance > 1.0 || samples.values.iter().all(|x| (2.0..4.0).contains(x)));
    }
}
