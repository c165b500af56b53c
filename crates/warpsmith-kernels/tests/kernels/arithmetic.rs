//! Operators, conversions and math functions, on values that are known only at run time.

use std::f64::consts::PI;

use warpsmith_host::Number::{self, Complex, Float, Int};
use warpsmith_kernels::DType::{self, *};
use warpsmith_kernels::{Aliasing, BinaryOp, KernelBuilder, MathFunction, ModuleBuilder, Options, Scalar};

use crate::bench::Bench;

/// What `compute` makes of each row of operands, in one thread each.
fn evaluate<const N: usize>(
    types: [DType; N],
    rows: &[[Number; N]],
    compute: impl Fn(&KernelBuilder<'_>, [Scalar; N]) -> Vec<Scalar>,
    results: &[DType],
) -> Vec<Vec<Number>> {
    let mut bench = Bench::new(90);
    let column = |index: usize| bench.buffer(types[index], rows.iter().map(|row| row[index]).collect());
    let mut buffers: Vec<_> = (0..N).map(column).collect();
    buffers.extend(results.iter().map(|&dtype| bench.buffer(dtype, vec![Int(0); rows.len()])));
    bench.kernel(1, [rows.len() as u32, 1, 1], &buffers, |k, arrays| {
        let row = k.thread_index(0);
        let values = compute(k, std::array::from_fn(|index| k.load_at(arrays[index], row)));
        assert_eq!(values.iter().map(|value| value.dtype).collect::<Vec<_>>(), results);
        arrays[N..].iter().zip(values).for_each(|(&array, value)| k.store_at(array, row, value));
    });
    bench.run().split_off(N)
}

#[test]
fn integer_operators_agree_with_exact_arithmetic() {
    use BinaryOp::*;
    type Exact = fn(i128, i128) -> i128;
    let floor_div: Exact = |a, b| if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) };
    let operators: [(BinaryOp, Exact); 12] = [
        (Sub, |a, b| a - b),
        (Mul, i128::wrapping_mul),
        (Div, |a, b| a / b),
        (Rem, |a, b| a % b),
        (FloorDiv, floor_div),
        (FloorMod, |a, b| (a % b + b) % b),
        (Min, i128::min),
        (Maximum, i128::max),
        (Xor, |a, b| a ^ b),
        (Shl, |a, b| if (0..64).contains(&b) { a << b } else { 0 }),
        (Shr, |a, b| a >> if (0..64).contains(&b) { b } else { 127 }),
        (Pow, |a, b| {
            if b < 0 && a.abs() != 1 {
                0
            } else {
                (0..64)
                    .rev()
                    .fold(1, |x: i128, bit| x.wrapping_mul(x).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 }))
            }
        }),
    ];
    let samples = [-100, -7, -2, -1, 1, 2, 3, 7, 33, 100];
    for dtype in [I8, U8, U16, I32, U32, I64, U64] {
        let rows: Vec<_> =
            samples.iter().flat_map(|&a| samples.map(|b| [a, b].map(|x| Int(x).convert(dtype)))).collect();
        let all = |k: &KernelBuilder<'_>, [a, b]: [Scalar; 2]| operators.map(|(op, _)| k.binary(op, a, b)).to_vec();
        for ((op, exact), found) in operators.iter().zip(evaluate([dtype; 2], &rows, all, &[dtype; 12])) {
            for (row, found) in rows.iter().zip(found) {
                let [a, b] =
                    row.map(|x| if dtype.is_signed() { x.to_int().into() } else { (x.to_int() as u64).into() });
                assert_eq!(found, Int(exact(a, b) as i64).convert(dtype), "{op:?} of {a} and {b} in {dtype}");
            }
        }
    }
}

#[test]
fn float_floor_division_is_pythons() {
    let cases = [
        [-7.0, 2.0, -4.0, 1.0],
        [7.0, -2.0, -4.0, -1.0],
        [1.0, 0.1, 9.0, 0.099_999_999_999_999_95],
        [6.0, 3.0, 2.0, 0.0],
    ];
    let rows = cases.map(|[a, b, ..]| [Float(a), Float(b)]);
    let found = evaluate([F64; 2], &rows, |k, [a, b]| vec![k.floor_div(a, b), k.floor_mod(a, b)], &[F64; 2]);
    assert_eq!(found, [2, 3].map(|column| cases.map(|case| Float(case[column]))));
}

#[test]
fn only_minimum_and_maximum_pass_nan_on() {
    let compute = |k: &KernelBuilder<'_>, [a, b]: [Scalar; 2]| {
        let is_nan = |op| k.math(MathFunction::IsNan, &[k.binary(op, a, b)]);
        vec![is_nan(BinaryOp::Min), is_nan(BinaryOp::Maximum), k.ne(a, b), k.ge(a, b)]
    };
    for dtype in [BF16, F32, F64] {
        assert_eq!(
            evaluate([dtype; 2], &[[Float(f64::NAN), Int(1)]], compute, &[Bool; 4]),
            [0, 1, 1, 0].map(|x| [Int(x)])
        );
    }
}

#[test]
fn every_conversion_is_a_c_cast() {
    let all: Vec<DType> = DType::all().collect();
    for from in DType::all() {
        let rows = [Int(0), Float(0.25), Float(2.75), Int(100), Complex(0.0, 1.5)].map(|value| [value.convert(from)]);
        let found = evaluate([from], &rows, |k, [x]| all.iter().map(|&to| k.convert(x, to)).collect(), &all);
        for (&to, found) in all.iter().zip(found) {
            assert_eq!(found, rows.map(|[value]| value.convert(to)), "from {from} to {to}");
        }
    }
    let widened = evaluate([I8, U8], &[[Int(-3), Int(253)]], |k, x| x.map(|x| k.convert(x, F32)).to_vec(), &[F32; 2]);
    assert_eq!(widened, [[Float(-3.0)], [Float(253.0)]]);
}

#[test]
fn operands_are_promoted_and_literals_adapt() {
    let compute = |k: &KernelBuilder<'_>, [byte, half, long, flag]: [Scalar; 4]| {
        vec![k.add(byte, 1), k.add(byte, 300), k.mul(half, 0.5), k.add(half, long), k.mul(long, 0.5), k.add(flag, flag)]
    };
    let found =
        evaluate([U8, F16, I64, Bool], &[[Int(255), Int(3), Int(5), Int(1)]], compute, &[U8, I32, F16, F16, F64, I32]);
    assert_eq!(found, [Int(0), Int(555), Float(1.5), Float(8.0), Float(2.5), Int(2)].map(|x| [x]));
}

#[test]
fn math_functions_give_known_values() {
    let x: f64 = 0.625;
    let known = [
        ("exp", x.exp()),
        ("log1p", x.ln_1p()),
        ("sinpi", (PI * x).sin()),
        ("tanh", x.tanh()),
        ("rsqrt", 1.0 / x.sqrt()),
        ("round", 1.0),
        ("atan2", x.atan2(3.0)),
        ("pow", x.powi(3)),
        ("ldexp", 5.0),
        ("fma", 4.875),
    ];
    for (dtype, tolerance) in [(F16, 1e-3), (F32, 3e-7), (F64, 1e-15)] {
        let compute = |k: &KernelBuilder<'_>, [x, three]: [Scalar; 2]| {
            let functions = known.map(|(name, _)| MathFunction::from_name(name).unwrap());
            functions.map(|function| k.math(function, &[x, three, three][..function.arity()])).to_vec()
        };
        for ((name, value), found) in
            known.iter().zip(evaluate([dtype; 2], &[[Float(x), Int(3)]], compute, &[dtype; 10]))
        {
            assert!((found[0].parts().0 / value - 1.0).abs() < tolerance, "{name} in {dtype} is {}", found[0]);
        }
    }
}

#[test]
fn libdevice_defines_every_function_of_the_table() {
    let mut bench = Bench::with_optimizer(75, false);
    let buffers = [F32, F64].map(|dtype| bench.buffer(dtype, vec![Int(1)]));
    bench.kernel(1, [1; 3], &buffers, |k, arrays| {
        for (&function, &array) in
            MathFunction::ALL.iter().flat_map(|function| arrays.iter().map(move |a| (function, a)))
        {
            k.store(array, k.math(function, &vec![k.load(array); function.arity()]));
        }
    });
    assert!(!bench.compile().text.contains(".extern"));
}

#[test]
fn complex_functions_agree_with_numpy() {
    // At -1.5 + 0.75i, and with 0.5 - 2i as a second operand.
    let known = [
        ("*", 0.75, 3.375),
        ("/", -0.5294118, -0.6176471),
        ("cube", -0.84375, 4.640625),
        ("pow", 261.6972634, 82.3592561),
        ("sqrt", 0.2975323, 1.2603672),
        ("exp", 0.1632619, 0.1520942),
        ("expm1", -0.8367381, 0.1520942),
        ("log", 0.5170369, 2.677945),
        ("log10", 0.2245463, 1.1630168),
        ("log1p", -0.1038197, 2.1587989),
        ("sin", -1.2914401, 0.0581684),
        ("cos", 0.0915823, 0.8202568),
        ("tan", -0.1035806, 1.562869),
        ("sinh", -1.5579701, 1.6034936),
        ("cosh", 1.7212319, -1.4513994),
        ("tanh", -0.9881121, 0.0983878),
        ("asin", -1.0242881, 1.1627921),
        ("acos", 2.5950844, -1.1627921),
        ("atan", -1.057137, 0.2079333),
        ("asinh", -1.265075, 0.4029108),
        ("acosh", 1.1627921, 2.5950844),
        ("atanh", -0.5315996, 1.2251279),
    ];
    let compute = |k: &KernelBuilder<'_>, [z, w]: [Scalar; 2]| {
        let apply = |name| match (name, MathFunction::from_name(name)) {
            (_, Some(function)) => k.math(function, &[z, w][..function.arity()]),
            ("*", _) => k.mul(z, w),
            ("/", _) => k.div(z, w),
            _ => k.pow(z, 3),
        };
        known.map(|(name, ..)| apply(name)).to_vec()
    };
    let found = evaluate([C64; 2], &[[Complex(-1.5, 0.75), Complex(0.5, -2.0)]], compute, &known.map(|_| C64));
    for ((name, real, imag), found) in known.into_iter().zip(found) {
        let (x, y) = found[0].parts();
        assert!((x - real).hypot(y - imag) < 2e-6 * f64::hypot(real, imag), "{name} is {}", found[0]);
    }
}

#[test]
fn the_first_mistake_comes_out_of_finish() {
    type Mistake = fn(&KernelBuilder<'_>, Scalar, Scalar) -> Scalar;
    let cases: [(Mistake, &str); 6] = [
        (|k, x, _| k.shl(x, 1), "a shift is not defined for `float32`"),
        (|k, x, _| k.and(x, x), "a bitwise operation is not defined for `float32`"),
        (|k, _, z| k.lt(z, 0), "numbers of type `complex64` have no order"),
        (|k, _, z| k.math(MathFunction::Erf, &[z]), "`erf` is not defined for `complex64`"),
        (|k, x, _| k.math(MathFunction::Atan2, &[x]), "`atan2` takes 2 arguments, not 1"),
        (
            |k, x, _| k.load_at(k.pointer_param("p", F32, Aliasing::Unknown), x),
            "an index must be an integer, not `float32`",
        ),
    ];
    for (mistake, message) in cases {
        let mut module = ModuleBuilder::new(Options::default());
        let k = module.kernel("wrong");
        let result = mistake(&k, k.scalar_param("x", F32), k.scalar_param("z", C64));
        k.bitcast(result, C128);
        assert_eq!(k.finish().unwrap_err().message, message);
    }
}

#[test]
fn kernels_get_distinct_identifiers() {
    let mut module = ModuleBuilder::new(Options::default());
    let names =
        ["map", "map_2", "map", "größe(); //", "", "7up"].map(|name| module.kernel(name).finish().unwrap().name);
    assert_eq!(names, ["map", "map_2", "map_3", "gr_e", "k", "k7up"]);
}
