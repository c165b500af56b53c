//! The forms in which a fusion gets pasted.

use warpsmith_host::{DType, Number};

use crate::array::Array;
use crate::harness::{Setup, shape_of, sized};

const LEGACY: &str = "\
def nvfuser_fusion_id7(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float, is_cpu=False, stride_order=[1, 0])
    S1 = fd.define_scalar(None, dtype=DataType.Double)
    T2 = fd.ops.sum(T0, dims=[1], keepdim=False, dtype=DataType.Null)
    S3 = fd.ops.size(T0, dim=0)
    S4 = fd.define_scalar(1, dtype=DataType.Int)
    V5 = fd.define_vector([S3, S4], dtype=DataType.Int)
    T6 = fd.ops.broadcast_in_dim(T2, shape=V5, broadcast_dims=[0])
    T7 = fd.ops.mul(T6, S1)
    T8 = fd.ops.sub(T0, T7)
    fd.add_output(T8)
";

const DIRECT: &str = "\
def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float, is_cpu=False)
    c5 = fd.define_scalar(None, dtype=DataType.Double)
    tv1 = fd.ops.sum(tv0, dims=[1], dtype=DataType.Float)
    tv2 = fd.ops.broadcast(tv1, is_broadcast_dim=[False, True])
    tv3 = fd.ops.mul(tv2, c5)
    tv4 = fd.ops.sub(tv0, tv3)
    fd.add_output(tv4)
";

const OLD: &str = "\
with FusionDefinition() as définition:
    x = définition.define_tensor(symbolic_sizes=[-1, -1], contiguous=[True, True], dtype=DataType.Float)
    scale = définition.define_scalar(DataType.Double)
    sums = définition.ops.sum(x, axes=[1], keepdim=0)
    sums = définition.ops.broadcast_in_dim(
        sums,
        output_shape=[x.size(0), 1],  # a column
        broadcast_dims=[0],
    )
    définition.add_output(x - sums * scale)
";

fn reproducer(inputs: &str) -> String {
    let header = "# torch version: 2.7.0\nimport torch\nfrom nvfuser import FusionDefinition, DataType\n";
    format!("{header}\n{LEGACY}\nwith FusionDefinition() as fd:\n    nvfuser_fusion_id7(fd)\n\n{inputs}\n")
}

#[test]
fn every_spelling_and_every_way_to_paste_it_gives_the_same_result() {
    let indented = |text: &str| text.lines().map(|line| format!("    {line}\n")).collect::<String>();
    let whole = reproducer("inputs = [torch.randn(9, 9, device='cuda:0'), 1.0]\nprint(fd.execute(inputs))");
    let texts = [
        LEGACY.to_owned(),
        DIRECT.to_owned(),
        OLD.to_owned(),
        indented(LEGACY),
        LEGACY.replace('\n', "\r\n").replace("    ", "\t").trim_end().to_owned(),
        DIRECT.replace(", ", ",\n        ").replace(")\n", ",\n    )\n"),
        DIRECT.split_once('\n').unwrap().1.to_owned(),
        format!("def test_issue():\n{}\ntest_issue()\n", indented(&whole)),
        format!("Here is a script:\n```python\n{whole}```\n"),
        whole.replace("with FusionDefinition() as fd:", "fd = FusionDefinition()\nwith fd:"),
        format!("def test():\n    def build():\n{}        return fd\n    fd = build()\n", indented(&indented(OLD))),
        OLD.replace("symbolic_sizes=[-1, -1], contiguous=[True, True]", "2"),
        whole,
    ];
    let inputs = [Array::new(DType::F32, &[2, 2], [1.0, 3.0, 0.0, -2.0]), Array::new(DType::F64, &[], [0.5])];
    for text in texts {
        assert_eq!(Setup::USUAL.run(&text, &inputs).outputs[0].values, [-1.0, 1.0, 1.0, -1.0], "{text}");
    }
}

#[test]
fn a_reproducer_gives_sizes_strides_and_ranges() {
    for (input, parameter, range) in [
        ("torch.testing.make_tensor((2, 4), dtype=torch.float32, device='cuda:0')", ([2, 4], [4, 1]), -9.0..9.0),
        ("torch.randn(15, dtype=torch.float32).as_strided((2, 4), (9, 2))", ([2, 4], [9, 2]), -2.0..2.0),
        ("torch.rand(rows, 2 * rows, device=device, requires_grad=True).t()", ([6, 3], [1, 6]), 0.0..1.0),
        ("torch.randint(3, 7, (8,)).float().cuda().view(4, 2)", ([4, 2], [2, 1]), 3.0..7.0),
        ("torch.tensor([[1.0, 2.0]])", ([1, 2], [2, 1]), 1.0..2.0),
    ] {
        let text = reproducer(&format!("rows = 3\nx = {input}\nout = fd.execute([x, 0.25])"));
        let (fusion, warnings) = Setup::USUAL.read(&text, &[], false).unwrap();
        let array = fusion.program.arrays().next().unwrap();
        let [shape, strides] =
            [&array.shape, &array.strides].map(|list| [0, 1].map(|axis| list[axis].as_int().unwrap()));
        assert_eq!(
            ((shape, strides), fusion.sample_ranges, warnings),
            (parameter, vec![range, 0.25..0.25], String::new())
        );
    }
}

#[test]
fn an_axis_without_contiguity_has_a_stride_of_zero() {
    let text = "T0 = fd.define_tensor(shape=[2, 3], contiguity=[None, True], stride_order=[0, 1])\nfd.add_output(T0)";
    let outcome = Setup::USUAL.run(text, &[Array::new(DType::F32, &[2, 3], [1.0, 1.0, 1.0, 5.0, 5.0, 5.0])]);
    assert_eq!(outcome.outputs[0].values, [1.0, 1.0, 1.0, 5.0, 5.0, 5.0]);
    assert!(outcome.compiled.explanation.contains("reads 8 bytes"));
}

#[test]
fn kernels_are_tied_to_a_scalar_only_if_a_size_follows_from_it() {
    let text = "n = fd.define_scalar(None, DataType.Int)\nk = fd.define_scalar(None, DataType.Int)
fd.add_output(fd.ops.iota(fd.ops.mul(n, 2), k))";
    let inputs = |n, k| [n, k].map(|value| Array::new(DType::I64, &[], [value]));
    let compile = || Setup::USUAL.compile(text, &inputs(1.0, 5.0).each_ref().map(shape_of));
    assert_eq!(shape_of(&inputs(1.0, 5.0)[0]).value, Some(Number::Int(1)));
    assert_eq!(compile().run(&inputs(1.0, 7.0)).unwrap().outputs[0].values, [7.0, 8.0]);
    assert!(compile().run(&inputs(2.0, 5.0)).err().unwrap().contains("compiled for the value 1"));
}

#[test]
fn what_stands_around_the_definition_is_never_run() {
    let text =
        reproducer("import os\nos.system('exit 1')\nfor _ in range(3):\n    print(1)\nfd.execute(load_inputs())");
    let (_, warnings) = Setup::USUAL.read(&text, &[sized(&[2, 2]), sized(&[])], false).unwrap();
    assert_eq!(warnings.matches("outside the fusion's definition, and is not run").count(), 2, "{warnings}");
}

#[test]
fn without_sizes_all_else_is_checked() {
    let text = LEGACY.replace("T7 = fd.ops.mul(T6, S1)", "T7 = fd.ops.reshape(T6, [5, 7])");
    assert!(Setup::USUAL.read(&text, &[], true).unwrap().1.contains("sizes were not checked"));
    for only_checks in [false, true] {
        let error = Setup::USUAL.read(&text.replace("ops.sub", "ops.subtract"), &[], only_checks).err().unwrap();
        assert!(error.contains("unknown operation `subtract`"), "{error}");
    }
}

#[test]
fn damaged_text_never_crashes_the_compiler() {
    let words = [
        "-1",
        "0",
        "1",
        "[]",
        "[0, 1]",
        "[-1]",
        "None",
        "T0",
        "S1",
        "V5",
        "1e999",
        "9223372036854775807",
        "DataType.Bool",
        "1j",
    ];
    let names = [
        "pad", "slice", "cat", "reshape", "expand", "squeeze", "iota", "full", "gather", "var_mean", "matmul", "max",
        "pow", "uniform",
    ];
    let text = reproducer("inputs = [torch.randn(8).as_strided((2, 4), (4, 1)), 0.5]");
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut pieces: Vec<&str> = text
            .split_inclusive(['(', '=', ' ', '.'])
            .flat_map(|piece| {
                let (word, rest) = piece.split_at(piece.find([',', ')', '(']).unwrap_or(piece.len()));
                [word, rest]
            })
            .collect();
        for _ in 0..random.usize(1..4) {
            let at = 2 * random.usize(1..pieces.len() / 2);
            pieces[at] = if pieces[at - 2] == "ops." {
                names[random.usize(..names.len())]
            } else {
                words[random.usize(..words.len())]
            };
        }
        match Setup::USUAL.read(&pieces.concat(), &[], false) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(error.contains("test.py:") && !error.contains("internal"), "{error}"),
        }
    }
    assert!(accepted > 100, "{accepted}");
}
