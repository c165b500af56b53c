//! Host programs on the simulator: binding their arguments, and each kind of step.

use warpsmith_host::*;
use warpsmith_runtime::{Array, Call, Device, Given, Layout, Simulator, Tensor};

/// `add(by, data)` adds `by` to the element of each block.
const PTX: &str = ".version 7.0\n.target sm_75\n.address_size 64
.entry add(.param .u8 by, .param .u64 data) {
    .reg .b32 %b, %v; .reg .b64 %p;
    ld.param.u64 %p, [data]; mov.u32 %b, %ctaid.x; mad.wide.u32 %p, %b, 4, %p;
    ld.param.u8 %b, [by]; ld.u32 %v, [%p]; add.u32 %v, %v, %b; st.u32 [%p], %v;
}";

/// Takes `a: int32[N + 1, 2 * M]` in Fortran order, and counts in `rounds` how often it adds `by` until `a[0, 0]` is 10.
fn program() -> Program {
    let mut program = Program::new("grow");
    let [n, m, round] = ["N", "M", "round"].map(|name| program.add_variable(name, DType::I32));
    let by = program.add_variable("by", DType::U8);
    let [a, scratch, rounds] = ["a", "scratch", "rounds"].map(|name| program.add_buffer(name, DType::I32));
    let (rows, columns) = (Expr::from(n) + 1, Expr::from(m) * 2);
    let length = rows.clone() * &columns;
    let array = |buffer, shape, strides, usage| Parameter::Array(ArrayParameter { buffer, shape, strides, usage });
    program.parameters = vec![
        array(a, vec![rows.clone(), columns], vec![1.into(), rows], Usage::Update),
        Parameter::Scalar(by),
        Parameter::Scalar(n),
        Parameter::Scalar(m),
        array(rounds, vec![2.into()], vec![1.into()], Usage::Result),
    ];
    let launch = Launch {
        kernel: "add".to_owned(),
        grid: [length.clone(), 1.into(), 1.into()],
        block: [1, 1, 1].map(Expr::from),
        shared_bytes: 0.into(),
        cooperative: false,
        arguments: vec![Argument::Scalar(DType::U8, by.into()), Argument::Pointer(scratch.into())],
    };
    let steps = vec![
        Step::Require(by.into(), "`by` is zero".to_owned()),
        Step::Allocate(scratch, length.clone() + round),
        Step::Copy { to: scratch.into(), from: a.into(), length: length.clone() },
        Step::Launch(launch),
        Step::Copy { to: a.into(), from: scratch.into(), length },
        Step::Assign(round, Expr::from(round) + 1),
    ];
    let (condition, end) = (Expr::Element(a, Box::new(0.into())).binary(Binary::Less, 10), program.add_block());
    program.blocks[Program::ENTRY] =
        BlockData { steps, exit: Exit::Branch { condition, then: Program::ENTRY, otherwise: end } };
    program.blocks[end].steps = vec![
        Step::Zero { to: rounds.into(), length: 2.into() },
        Step::Store(Place { buffer: rounds, index: 1.into() }, round.into()),
    ];
    program
}

fn counting(dtype: DType, shape: &[u64]) -> Given<'static> {
    let data = (0..shape.iter().product()).flat_map(|value: u64| Number::Int(value as i64).to_bytes(dtype)).collect();
    Given::Array(Tensor { layout: Layout::dense(dtype, shape.to_vec()), data })
}

fn run(arguments: Vec<(&str, Given<'_>)>) -> Result<Vec<String>, warpsmith_runtime::Error> {
    let (program, mut device) = (program(), Simulator::default());
    let (call, module) = (Call::bind(&program, arguments)?, device.load(PTX)?);
    let mut execution = call.start(&mut device, module)?;
    execution.run(&mut ())?;
    Ok(execution.fetch(|_| true)?.iter().map(|fetched| Array::from_tensor(&fetched.tensor).to_string()).collect())
}

#[test]
fn sizes_follow_from_shapes_and_the_program_loops() {
    let results = run(vec![("a", counting(DType::I32, &[3, 2])), ("by", Given::Number(Number::Float(4.0)))]);
    assert_eq!(results.unwrap(), ["i32[3, 2] = [12, 13, 14, 15, 16, 17]", "i32[2] = [0, 3]"]);
}

#[test]
fn wrong_arguments_are_named() {
    let number = |name, value| (name, Given::Number(Number::Int(value)));
    let a = |dtype, shape: &[u64]| ("a", counting(dtype, shape));
    let good = || a(DType::I32, &[3, 2]);
    for (arguments, message) in [
        (vec![number("by", 1)], "`a: int32[N + 1, M * 2]` was not given"),
        (vec![good()], "`by: uint8` was not given"),
        (vec![good(), good()], "`a` is given twice"),
        (vec![good(), number("by", 256)], "`by: uint8` cannot hold 256"),
        (vec![good(), number("K", 1)], "`grow` has no parameter `K`; it takes (a: int32[N + 1, M * 2], by: uint8,"),
        (vec![a(DType::F32, &[3, 2])], "was given float32[3, 2]"),
        (vec![a(DType::I32, &[3, 3]), number("by", 1)], "`M: int32` was not given, and does not follow"),
        (vec![good(), number("by", 1), number("N", 5)], "the shape [6, 2], but has [3, 2] (with N = 5, M = 1)"),
        (vec![good(), number("by", 0)], "`by` is zero"),
        (vec![a(DType::I32, &[3, 0]), number("by", 1)], "out of bounds: element 0 of `a`, which has 0"),
    ] {
        let error = run(arguments).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
