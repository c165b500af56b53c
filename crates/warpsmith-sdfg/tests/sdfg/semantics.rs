//! What tasklets, symbolic expressions, memlets and control flow mean, one small graph at a time.

use serde_json::{Value, json};
use warpsmith_driver::Level;
use warpsmith_host::{DType, Number};
use warpsmith_runtime::Given;

use crate::harness::{array, check, compile, run};
use crate::sketch::{access, code, edge, state, subset, transition};

/// A dense array of constant shape.
pub fn container(dtype: &str, shape: &[u64]) -> Value {
    let strides = Vec::from_iter((1..=shape.len()).map(|next| shape[next..].iter().product::<u64>()));
    json!({ "type": "Array", "attributes": { "dtype": dtype, "shape": shape, "strides": strides } })
}

pub fn graph(arrays: Value, states: Vec<Value>) -> Value {
    let line = json!({ "start_line": 7, "filename": "model.py" });
    let attributes = json!({ "name": "test", "_arrays": arrays, "symbols": { "N": "int32" }, "debuginfo": line });
    json!({ "type": "SDFG", "attributes": attributes, "nodes": states, "edges": [], "dace_version": "2.0.0b2" })
}

pub fn memlet(name: &str, index: &str) -> Value {
    json!({ "data": name, "subset": subset([[index, index, "1"]]) })
}

/// A tasklet from `a` and `b`, the two elements of `x`, to `out`, the one of `y`.
pub fn tasklet_graph(text: &str, [input, output]: [&str; 2]) -> Value {
    let tasklet = json!({ "type": "Tasklet", "attributes": { "label": "compute", "code": code(text) } });
    let edges = vec![
        edge((1, None), (0, Some("a")), memlet("x", "0")),
        edge((1, None), (0, Some("b")), memlet("x", "1")),
        edge((0, Some("out")), (2, None), memlet("y", "0")),
    ];
    graph(
        json!({ "x": container(input, &[2]), "y": container(output, &[1]) }),
        vec![state(vec![tasklet, access("x"), access("y")], edges)],
    )
}

/// Runs a graph with `N = 7`, and gives `y`. The arguments are `x` and `y`.
#[track_caller]
pub fn result(sdfg: &Value, values: [&[f64]; 2]) -> Vec<f64> {
    let [plain, optimized] = [Level::Minimal, Level::Full].map(|level| {
        let given = ["x", "y"].into_iter().zip(values).map(|(name, values)| {
            let attributes = &sdfg["attributes"]["_arrays"][name]["attributes"];
            let (dtype, shape) =
                (DType::named(attributes["dtype"].as_str().unwrap()).unwrap(), attributes["shape"].as_array().unwrap());
            let shape: Vec<u64> = shape.iter().map(|extent| extent.as_u64().unwrap()).collect();
            (name, array(dtype, &shape, values.iter().map(|&value| Number::Float(value))))
        });
        let arguments = given.chain([("N", Given::Number(Number::Int(7)))]).collect();
        let run = compile(sdfg, level).and_then(|output| run(&output, arguments)).unwrap_or_else(|why| panic!("{why}"));
        Vec::from_iter(run.arrays["y"].iter().map(|number| number.parts().0))
    });
    assert_eq!(plain, optimized);
    optimized
}

#[test]
fn tasklets_are_typed_as_in_cpp() {
    for (text, dtype, inputs, wanted) in [
        ("out = a / b", "int32", [-7.0, 2.0], -3.0),
        ("out = a // b", "int32", [-7.0, 2.0], -4.0),
        ("out = a % b", "int32", [-7.0, 2.0], -1.0),
        ("out = (a + b) % b", "int32", [-7.0, 2.0], 1.0),
        ("out = 10 * py_floor(a, b) + PyMod(a, b)", "int32", [-7.0, 2.0], -39.0),
        ("out = 10 * int_floor(a, b) + CMod(a, b)", "int32", [-7.0, 2.0], -31.0),
        ("out = a * b", "uint8", [200.0, 2.0], 400.0),
        ("out = a * 0.1", "float32", [3.0, 0.0], 3.0 * 0.1),
        ("out = a * float(0.1)", "float32", [3.0, 0.0], f64::from(3.0 * 0.1_f32)),
        ("out = a * decltype(b)(0.1)", "float32", [3.0, 0.0], f64::from(3.0 * 0.1_f32)),
        ("out = a ** -2 + b ** 0.5", "int64", [2.0, 9.0], 3.25),
        ("out = dace.int32(a) + dace.math.floor(b) + N", "float64", [-1.9, -1.1], 4.0),
        ("out = max(a, b, 3) - min(a, b) + abs(a)", "int16", [-2.0, 1.0], 7.0),
        ("out = gcd(a, b) * 100 + lcm(a, b)", "int32", [-12.0, 18.0], 636.0),
        ("out = imag((a + 2j) * conj(b - 1j)) + abs(3 + 4j)", "float64", [3.0, 5.0], 18.0),
        ("t = a\nt = t / 2.0\nout = t", "int32", [5.0, 0.0], 2.0),
        ("a, b = b, a\nout = a - b\nout += out", "int32", [1.0, 4.0], 6.0),
        ("out = 0\nfor i in range(b, a, -2):\n    if i == 6: continue\n    out += i", "int32", [1.0, 8.0], 14.0),
        ("out = 0\nwhile True:\n    a = a >> 1\n    if not a: break\n    out += 1", "int32", [40.0, 0.0], 5.0),
        ("if a < 0 or b < 0: out = 1\nelif 0 < a < b: out = 2", "int32", [3.0, 2.0], 99.0),
        ("py_divmod(a, b, q, r)\nout = 10 * q + r", "int32", [-7.0, 2.0], -39.0),
        ("np_frexp(a, m, e)\nout = m + e", "float64", [12.0, 0.0], 4.75),
    ] {
        assert_eq!(result(&tasklet_graph(text, [dtype, "float64"]), [&inputs, &[99.0]]), [wanted], "{text}");
    }
}

#[test]
fn symbolic_indices_are_exact() {
    let elements: Vec<f64> = (0..20).map(f64::from).collect();
    for (index, wanted) in [
        ("floor(N/2 + 1/2)", 4.0),
        ("ceiling($N/3)", 3.0),
        ("int_ceil(N, N - 3) + int_floor(2 - N, 2) + 3", 2.0),
        ("Mod(1 - N, 5)", 4.0),
        ("N*(N - 1)/2 - 2i64", 19.0),
        ("Min(N**2, 11, Max(symbol($N, dtype=dace.int64), 9))", 9.0),
        ("2**(N - 4) + Abs(5 - N)", 10.0),
    ] {
        let copy = state(vec![access("x"), access("y")], vec![edge((0, None), (1, None), memlet("x", index))]);
        let sdfg = graph(json!({ "x": container("int32", &[20]), "y": container("int32", &[1]) }), vec![copy]);
        assert_eq!(result(&sdfg, [&elements, &[0.0]]), [wanted], "{index}");
    }
}

#[test]
fn conflict_resolutions_combine_in_parallel() {
    for (lambda, dtype, wanted) in [
        ("lambda a, b: a - b", "int32", -5.0),
        ("lambda a, b: a * b", "float32", -180.0),
        ("lambda a, b: a if a < b else b", "float64", -3.0),
        ("lambda a, b: max(a, b)", "int8", 5.0),
        ("lambda a, b: a + b + a * b", "int64", -433.0),
        ("lambda a, b: a and b", "bool", 1.0),
    ] {
        let mut all = json!({ "data": "x", "other_subset": subset([["0", "0", "1"]]), "wcr": lambda });
        all["subset"] = subset([["i", "i", "1"]]);
        let entry =
            json!({ "type": "MapEntry", "attributes": { "params": ["i"], "range": subset([["0", "3", "1"]]) } });
        let nodes = vec![entry, access("x"), json!({ "type": "MapExit", "attributes": {} }), access("y")];
        let edges = vec![
            edge((0, None), (1, None), json!({})),
            edge((1, None), (2, Some("IN_y")), all),
            edge((2, Some("OUT_y")), (3, None), memlet("y", "0")),
        ];
        let sdfg =
            graph(json!({ "x": container(dtype, &[4]), "y": container(dtype, &[1]) }), vec![state(nodes, edges)]);
        assert_eq!(result(&sdfg, [&[2.0, -3.0, 5.0, 3.0], &[2.0]]), [wanted], "{lambda}");
    }
}

#[test]
fn copies_pair_elements_in_row_major_order_and_may_overlap() {
    let arrays = json!({ "x": container("int32", &[2, 3]), "y": container("int32", &[12]) });
    let copy = |from, memlet| state(vec![access(from), access("y")], vec![edge((0, None), (1, None), memlet)]);
    let spread = copy("x", json!({ "data": "y", "subset": subset([[10, 0, -2]]) }));
    let shift = copy(
        "y",
        json!({ "data": "y", "subset": subset([[1, 11, 1]]), "other_subset": subset([[0, 10, 1]]), "is_data_src": false }),
    );
    let mut sdfg = graph(arrays, vec![shift, spread]);
    sdfg["edges"] = json!([transition(1, 0, None, json!({}))]);
    let found = result(&sdfg, [&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[0.0; 12]]);
    assert_eq!(found, [6, 6, 0, 5, 0, 4, 0, 3, 0, 2, 0, 1].map(f64::from));
}

#[test]
fn offsets_constants_and_views_of_another_type() {
    let mut sdfg = tasklet_graph("out = a + table[1, 0] * scale", ["float32", "float64"]);
    let attributes = &mut sdfg["attributes"];
    let described = |dtype| json!({ "attributes": { "dtype": dtype } });
    attributes["constants_prop"] =
        json!({ "scale": [described("float64"), 0.5], "table": [described("int32"), { "data": [[1, 2], [3, 4]] }] });
    attributes["_arrays"]["bits"] = json!({ "type": "ArrayView", "attributes": { "shape": [2], "strides": [1], "offset": [1], "transient": true } });
    let work = &mut sdfg["nodes"][0];
    work["nodes"].as_array_mut().unwrap().push(access("bits"));
    work["edges"][0] = edge((3, None), (0, Some("a")), memlet("bits", "0"));
    work["edges"][1] = edge((1, None), (3, Some("views")), json!({ "data": "x" }));
    assert_eq!(result(&sdfg, [&[0.0, 2.0], &[0.0]]), [f64::from(2_f32.to_bits()) + 1.5]);
}

#[test]
fn a_loop_with_two_entries_runs() {
    let mut sdfg = tasklet_graph("out = n", ["int32", "int32"]);
    sdfg["nodes"].as_array_mut().unwrap().extend([(); 3].map(|()| state(Vec::new(), Vec::new())));
    sdfg["edges"] = json!([
        transition(1, 2, Some("x[0] > 0"), json!({ "n": "1" })),
        transition(1, 3, None, json!({ "n": "1" })),
        transition(2, 3, None, json!({ "n": "n * 2" })),
        transition(3, 2, Some("n < 20"), json!({ "n": "n + 1" })),
        transition(3, 0, Some("n >= 20"), json!({})),
    ]);
    assert_eq!([1.0, 0.0].map(|first| result(&sdfg, [&[first, 0.0], &[0.0]])[0]), [30.0, 22.0]);
}

#[test]
fn inverted_loops_run_once_and_update_where_they_say() {
    for (update_first, wanted) in [(true, 9.0), (false, 8.0)] {
        let mut sdfg = tasklet_graph("out = i", ["int32", "int32"]);
        let attributes = json!({
            "init_statement": code("i = 8"), "loop_condition": code("i < N"), "update_statement": code("i += 1"),
            "inverted": true, "update_before_condition": update_first,
        });
        sdfg["nodes"].as_array_mut().unwrap().push(json!({ "type": "LoopRegion", "attributes": attributes }));
        sdfg["edges"] = json!([transition(1, 0, None, json!({}))]);
        assert_eq!(result(&sdfg, [&[0.0; 2], &[0.0]]), [wanted]);
    }
}

#[test]
fn an_input_that_a_condition_guards_is_not_read() {
    let text = "
        u = argument(N); v = argument(N)
        for i in parallel[0:N]: v[i] = u[i - 1] if i > 0 else u[N - 1]";
    let mut sdfg = crate::sketch::sketch(text, crate::sketch::Version::Two);
    sdfg["attributes"]["symbols"]["unused"] = json!("float64");
    let [u, v] = [(); 2].map(|()| array(DType::I64, &[3], (1..4).map(Number::Int)));
    let run = run(&compile(&sdfg, Level::Full).unwrap(), vec![("u", u), ("v", v)]).unwrap();
    assert_eq!(run.arrays["v"], [3, 1, 2].map(Number::Int));
}

#[test]
fn sizes_may_follow_counters_and_data() {
    let text = "
        A = argument(M, N); u = argument(M)
        for i in range(0, M):
            n = Mod(u[i], N) + 1
            T = transient(n, i + 1)
            for j, k in parallel[0:n, 0:i + 1]: T[j, k] = A[k, j] + 1
            for j, k in parallel[0:n, 0:i + 1]: A[k, j] = T[n - 1 - j, i - k]
        for i in parallel[0:M]:
            m = Mod(u[i], N) + 1
            U = transient(m)
            for j in parallel[0:m]: U[j] = A[i, j]
            for j in parallel[0:m]: A[i, j] = U[m - 1 - j]";
    check(text, [4, 5]);
}
