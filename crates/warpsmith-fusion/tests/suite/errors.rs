//! Mistakes get an error with their line, and with both sides of a mismatch.

use warpsmith_fusion::InputShape;
use warpsmith_host::DType;

use crate::harness::{Setup, sized};

const HEAD: &str = "\
def fusion(fd):
    T0 = fd.define_tensor(shape=[-1, 4], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[-1], dtype=DataType.Half)
";

#[track_caller]
fn check(statement: &str, inputs: &[InputShape], line: usize, message: &str) {
    let text = format!("{HEAD}    {statement}\n    fd.add_output(T2)\n");
    let error = Setup::USUAL.read(&text, inputs, false).err().unwrap_or_else(|| panic!("{statement} was accepted"));
    assert!(
        error.starts_with("error") && error.contains(message) && error.contains(&format!("test.py:{line}:")),
        "{error}"
    );
}

#[test]
fn wrong_statements_are_located() {
    for (statement, message) in [
        ("T2 = fd.ops.frobnicate(T0)", "unknown operation `frobnicate`"),
        ("for i in range(2): T2 = T0", "outside the subset"),
        ("T2 = [x for x in T0]", "outside the subset"),
        ("T2 = os.system('ls')", "`os.system` cannot be called"),
        ("T2 = fd.ops.neg(T9)", "`T9` is not defined"),
        ("T2 = fd.ops.add(T0)", "`add` needs the argument `arg2`"),
        ("T2 = fd.ops.sum(T0, dims=[0], keep=True)", "`sum` takes no argument `keep`"),
        ("T2 = fd.ops.sum(T0, dims=[2])", "no axis 2 in a tensor of rank 2"),
        ("T2 = fd.ops.permute(T0, [0, 0])", "names axis 0 twice"),
        ("T2, T3, T4 = fd.ops.var_mean(T0, [0])", "expected 3 values to unpack, but got 2"),
        ("T2 = fd.ops.add(T0, T1)", "the shapes [3, 4] and [1] do not agree"),
        ("T2 = fd.ops.reshape(T0, [5, -1])", "12 elements of the shape [3, 4] do not fill [5, -1]"),
        ("T2 = fd.ops.broadcast_in_dim(T0, [3, 5], [0, 1])", "[3, 4] cannot be stretched to [3, 5]"),
        ("T2 = fd.ops.squeeze(T0, [0])", "has size 3, and `squeeze` needs 1"),
        ("T2 = fd.ops.cat([T0, fd.ops.permute(T0, [1, 0])], 0)", "[3, 4] and [4, 3] cannot be joined"),
        ("T2 = fd.ops.matmul(T0, T0)", "[3, 4] and [3, 4] cannot be multiplied"),
        ("T2 = fd.ops.slice(T0, [0, 0], [9, 4], [1, 1], True)", "the slice 0:9 leaves axis 0"),
        ("T2 = fd.ops.var_mean(T1, [0])", "needs Float or Double, not Half"),
        ("T2 = fd.ops.where(T0, T0, T0)", "must be Bool, not Float"),
        ("T2 = fd.ops.bitwise_and(T0, 1)", "takes integers, not Float"),
        ("T2 = fd.ops.gather(T0, T0, 0)", "must be Int or Int32, not Float"),
        ("T2 = fd.ops.erf(fd.ops.cast(T0, DataType.ComplexFloat))", "`erf` is not defined for `complex64`"),
        ("T2 = fd.ops.cast(T0, DataType.Float4_e2m1fn)", "`DataType.Float4_e2m1fn` is not supported"),
        ("T2 = fd.ops.full([1 << 40, 1 << 40], 0, DataType.Int)", "past the limit of 2^44 elements"),
        ("fd.add_output(T0, T1)", "shape [3, 4] cannot overwrite one of [1]"),
    ] {
        check(statement, &[sized(&[3, 4]), sized(&[1])], 4, message);
    }
}

#[test]
fn wrong_inputs_are_held_against_their_definitions() {
    let typed = |dtype| InputShape { dtype: Some(dtype), ..sized(&[4]) };
    for (inputs, line, message) in [
        (vec![], 2, "has the shape [-1, 4], and nothing gives its sizes"),
        (vec![sized(&[3, 4])], 3, "this is input 1"),
        (vec![sized(&[3, 4]), sized(&[4]), sized(&[])], 1, "has 2 inputs, but got 3"),
        (vec![sized(&[12]), sized(&[4])], 2, "rank 2, as [-1, 4], but got rank 1, as [12]"),
        (vec![sized(&[4, 3]), sized(&[4])], 2, "the shape [-1, 4], but got [4, 3]"),
        (vec![sized(&[3, 4]), typed(DType::F64)], 3, "defined as Half (float16), but got float64"),
    ] {
        check("T2 = T0", &inputs, line, message);
    }
}

#[test]
fn a_file_holds_one_fusion() {
    let one = format!("{HEAD}    fd.add_output(T0)\n");
    for (text, message) in [
        (String::new(), "holds no fusion"),
        (format!("\x1b[32m{one}"), "colour codes"),
        (one.repeat(2), "more than one fusion"),
        (HEAD.replace("-1", "4"), "has no output"),
        (format!("{one}inputs = [load('x.pt'), 1]"), "cannot read the list of inputs: `load` cannot be called"),
    ] {
        let error = Setup::USUAL.read(&text, &[], false).err().unwrap();
        assert!(error.contains(message), "{error}");
    }
}
