//! Input that is wrong, unsupported or hostile gets an error that says what and where, and never a crash.

use std::io::Write;

use serde_json::{Value, json};
use warpsmith_driver::{Level, Options, Product};
use warpsmith_host::{DType, Number};

use crate::harness::{array, compile, compile_with, run};
use crate::saved::{Case, assemble};
use crate::semantics::{result, tasklet_graph};
use crate::sketch::{Version, code, edge, sketch, subset, transition};

fn simple() -> Value {
    tasklet_graph("out = a + b", ["float64", "float64"])
}

#[track_caller]
fn assert_says(error: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| error.contains(part)) && !error.contains("internal error"), "{parts:?}\n{error}");
}

#[test]
fn what_is_unsupported_is_named_with_its_state_and_line() {
    let (tasklet, memlet) = ("/nodes/0/nodes/0", "/nodes/0/edges/0/attributes/data/attributes");
    let with_code = |text: &str| (format!("{tasklet}/attributes/code"), code(text));
    let library =
        |class: &str| json!({ "type": "LibraryNode", "classpath": class, "attributes": { "label": "compute" } });
    for ((pointer, value), words) in [
        ((format!("{tasklet}/type"), json!("ConsumeEntry")), "a `ConsumeEntry` is not supported, in node `compute`"),
        ((tasklet.into(), library("dace.libraries.mpi.Bcast")), "the library node `Bcast` is not supported"),
        ((tasklet.into(), library("dace.libraries.blas.Gemm")), "the input `_a` is missing"),
        (
            (format!("{tasklet}/attributes/code"), json!({ "string_data": "out = f(a);", "language": "CPP" })),
            "the C++ statement `out = f(a)`",
        ),
        (
            (format!("{tasklet}/attributes/code/language"), json!("SystemVerilog")),
            "`SystemVerilog` code is not supported",
        ),
        (
            ("/attributes/_arrays/x/type".into(), json!("Stream")),
            "`x` is a `Stream`, which is not supported, in access node `x`",
        ),
        (
            ("/attributes/_arrays/x/attributes/dtype".into(), json!({ "type": "vector" })),
            "`x` has the data type `vector`",
        ),
        (with_code("out = launch(a)"), "the function `launch` of 1 arguments is not supported, in tasklet `compute`"),
        (with_code("out = a +"), "cannot read `out = a +`"),
        (with_code("out = c"), "`c` is not defined"),
        (with_code("out = a << 1"), "takes integers, and gets float64"),
        (with_code("print(a)"), "a call of `print` as a statement is not supported"),
        (with_code(&format!("out = {}a{}", "(".repeat(5000), ")".repeat(5000))), "cannot read"),
        ((format!("{memlet}/subset"), subset([["K", "K", "1"]])), "`K` is not defined"),
        ((format!("{memlet}/subset"), subset([[0, 1, 0]])), "a range has the step 0"),
        ((format!("{memlet}/subset"), subset([[0, 0, 1]; 2])), "a memlet has 2 axes for a container of 1"),
        (("/nodes/0/edges/0".into(), edge((2, None), (0, None), json!({}))), "the dataflow of state `work` is cyclic"),
    ] {
        let mut sdfg = simple();
        *sdfg.pointer_mut(&pointer).unwrap() = value;
        assert_says(
            &compile(&sdfg, Level::Full).unwrap_err(),
            &[words, "of state `work` (model.py:7)", "--> test.sdfg:"],
        );
    }
}

#[test]
fn a_malformed_graph_is_refused_where_it_goes_wrong() {
    let nested =
        (0..600).fold(simple()["nodes"][0].clone(), |inner, _| json!({ "type": "NamedRegion", "nodes": [inner] }));
    for (pointer, value, words) in [
        ("/type", json!("Array"), "expected an object whose `type` is `SDFG`"),
        ("/nodes/0/edges/0/dst", json!("9"), "an edge names node 9, but there are only 3, in state `work`"),
        ("/nodes/0/nodes/1/attributes/data", json!("w"), "no container is named `w`"),
        ("/attributes/_arrays/x/attributes/strides", json!([]), "as many strides as extents for `x`"),
        ("/attributes/_arrays/x/attributes/shape", json!(["y"]), "`y` is not defined"),
        ("/edges", json!([transition(0, 0, None, json!({}))]), "no block is the start"),
        ("/nodes/0/type", json!("BreakBlock"), "there is no loop to leave"),
        ("/nodes/0", nested, "nested more than 500 deep"),
    ] {
        let mut sdfg = simple();
        *sdfg.pointer_mut(pointer).unwrap() = value;
        assert_says(
            &compile_with(sdfg.to_string().as_bytes(), Options::default()).unwrap_err(),
            &[words, "--> test.sdfg:1:"],
        );
    }
    let too_many = sketch("v = argument(N)\nfor i in device[0:1]:\n  for t in threads[0:2000]: v[t] = 1", Version::Two);
    assert_says(&compile(&too_many, Level::Full).unwrap_err(), &["more than 1024 threads", "in map `each`"]);
}

#[test]
fn malformed_json_and_gzip_are_refused() {
    let (text, packed) = (format!("{:#}", simple()), Case::open("spmv_csr").program);
    let mut flipped = packed.clone();
    flipped[packed.len() - 6] ^= 1;
    // Each member of a gzip file is a stream of its own.
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&vec![b' '; 1 << 20]).unwrap();
    let bomb = encoder.finish().unwrap().repeat((warpsmith_sdfg::MAX_JSON_BYTES >> 20) + 1);
    for (bytes, words) in [
        (&b""[..], "expected a value, found the end of the file"),
        (&text.as_bytes()[..text.len() / 2], "the file seems to be cut off"),
        (text.replacen(',', "", 1).as_bytes(), "expected `,` or `}`, found '\"'\n --> test.sdfg:7:"),
        (b"{\"a\": [1,]}", "expected a value, found ']'"),
        (b"{\"a\": \"\\x\"}", "expected an escape"),
        (b"{} {}", "expected the end of the file"),
        (b"{\"a\": \"\xff\"}", "not UTF-8"),
        ("[".repeat(1 << 20).as_bytes(), "the file seems to be cut off"),
        (&packed[..packed.len() / 2], "`test.sdfg` is a damaged gzip stream"),
        (&flipped, "`test.sdfg` is a damaged gzip stream"),
        (&bomb, "unpacks to more than the limit of 256 MiB"),
    ] {
        assert_says(&compile_with(bytes, Options::default()).unwrap_err(), &[words]);
    }
}

#[test]
fn a_file_as_editors_and_python_save_it_gives_the_same_code() {
    let text = format!("{:#}", simple());
    let history = "{\"orig_sdfg\": {\"nodes\": [[], {\"x\": -Infinity}]}, \"transformation_hist\": NaN,";
    let variants = [
        format!("\u{feff}{}", text.replace('\n', "\r\n").replace("  ", "\t")),
        text.replacen('{', history, 1),
        text.replace("a + b", "a \\u002b b"),
    ];
    let compiled = |text: &str| compile_with(text.as_bytes(), Options::default()).unwrap().text;
    assert!(variants.iter().all(|variant| compiled(variant) == compiled(&text)));
}

#[test]
fn wrong_arguments_are_refused_and_sizes_follow_from_shapes() {
    let output =
        compile(&sketch("v = argument(N)\nfor i in parallel[0:N]: v[i] = M", Version::Two), Level::Full).unwrap();
    let v = |dtype, shape: &[u64]| ("v", array(dtype, shape, (0..shape.iter().product()).map(|_| Number::Int(0))));
    let size = |name, value| (name, warpsmith_runtime::Given::Number(Number::Int(value)));
    assert_eq!(run(&output, vec![v(DType::I64, &[2]), size("M", 5)]).unwrap().arrays["v"], [Number::Int(5); 2]);
    for (arguments, words) in [
        (vec![v(DType::I64, &[2])], "`M: int64` was not given"),
        (vec![v(DType::F64, &[2]), size("M", 5)], "`v: int64[N]` was given float64[2]"),
        (vec![v(DType::I64, &[2]), size("M", 5), size("N", 3)], "must have the shape [3], but has [2]"),
    ] {
        assert_says(&run(&output, arguments).err().unwrap(), &[words]);
    }
}

#[test]
fn names_cannot_inject_code() {
    let name = "é\"); */ }\n.entry injected() { trap; }\n#error injected \\";
    let quoted = json!(name).to_string();
    let text = ["\"test\"", "\"compute\"", "\"work\"", "\"model.py\""]
        .iter()
        .fold(simple().to_string(), |text, it| text.replace(it, &quoted));
    let sdfg: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(result(&sdfg, [&[1.0, 2.0], &[0.0]]), [3.0]);
    let text = text.replace("\"x\"", &quoted).replace("\"N\"", "\"class\"");
    for product in [Product::Ptx, Product::Cuda] {
        let output = compile_with(text.as_bytes(), Options { product, ..Options::default() }).unwrap();
        assert!(
            output
                .text
                .lines()
                .all(|line| !line.starts_with(".entry injected") && !line.starts_with("#error injected"))
        );
        assert!(!output.text.contains("*/ }") && !output.text.contains("trap;"), "{}", output.text);
        (product == Product::Ptx).then(|| assemble(&output));
    }
}

/// Every value of a graph, by its JSON pointer.
fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| pointers(item, format!("{here}/{at}"), all))
        }
        Value::Object(members) => {
            let read = members
                .iter()
                .filter(|(key, _)| !["debuginfo", "guid", "orig_sdfg", "src_subset", "dst_subset"].contains(&&***key));
            read.for_each(|(key, member)| pointers(member, format!("{here}/{key}"), all));
        }
        _ => {}
    }
    all.push(here);
}

/// `WARPSMITH_MUTANTS` asks for more than the usual few of each.
#[test]
fn damaged_graphs_never_crash_the_compiler() {
    let count = std::env::var("WARPSMITH_MUTANTS").map_or(30, |count| count.parse().unwrap());
    let odd = [
        json!(null),
        json!([]),
        json!("0"),
        json!("-1"),
        json!("9223372036854775807"),
        json!("1/0"),
        json!("1j"),
        json!("bool"),
        json!("complex64"),
        json!("GPU_ThreadBlock"),
    ];
    for name in
        ["row_sums_autoopt", "views_unsimplified", "spmv_csr", "while_converge", "covariance_cublas", "mlp_raw_dace2"]
    {
        let (original, mut all, mut random) = (Case::open(name).json(), Vec::new(), fastrand::Rng::with_seed(1));
        pointers(&original, String::new(), &mut all);
        for _ in 0..count {
            let (mut sdfg, target) = (original.clone(), random.choice(&all).unwrap());
            let alike =
                Vec::from_iter(all.iter().filter(|other| other.rsplit('/').next() == target.rsplit('/').next()));
            let value =
                if random.bool() { original.pointer(random.choice(alike).unwrap()) } else { random.choice(&odd) };
            *sdfg.pointer_mut(target).unwrap() = value.unwrap().clone();
            let error = compile_with(sdfg.to_string().as_bytes(), Options::default()).err().unwrap_or_default();
            assert!(
                !error.contains("internal error"),
                "{name} with {target} = {:.200}: {error:.600}",
                value.unwrap().to_string()
            );
        }
    }
}
