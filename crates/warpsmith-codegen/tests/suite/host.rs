//! The host function of CUDA C++, compiled by nvcc and run against a stand-in for the CUDA runtime.

use std::process::Command;

use fastrand::Rng;
use warpsmith_host::*;
use warpsmith_ir::{Extension, Passing, Signature, Type};

use crate::harness::{define, module, ret, run_tool, write_cuda};

/// The arguments that `mock_runtime.cpp` passes when it is given this `n`.
const N: i64 = 7;
const X: f64 = -2.5;

struct Arguments {
    n: Variable,
    x: Variable,
    counts: Buffer,
}

impl Environment for Arguments {
    type Error = ArithmeticError;

    fn variable(&mut self, variable: Variable) -> Result<Number, ArithmeticError> {
        Ok(if variable == self.n { Number::Int(N) } else { Number::Float(X) })
    }

    fn element(&mut self, _: Buffer, index: i64) -> Result<Number, ArithmeticError> {
        Ok(Number::Int(3 + 2 * index))
    }
}

/// A program with the parameters that the mock passes. Their names are some that the function wants for itself.
fn program() -> (Program, Arguments) {
    let mut program = Program::new("test");
    let (n, x) = (program.add_variable("stream", DType::I64), program.add_variable("x\"; //", DType::F32));
    let counts = program.add_buffer("check", DType::I32);
    let array = ArrayParameter { buffer: counts, shape: vec![4.into()], strides: vec![1.into()], usage: Usage::Update };
    program.parameters = vec![Parameter::Scalar(n), Parameter::Scalar(x), Parameter::Array(array)];
    (program, Arguments { n, x, counts })
}

fn launch(blocks: impl Into<Expr>, value: Expr, buffer: Buffer) -> Launch {
    Launch {
        kernel: "test".into(),
        grid: [blocks.into(), 1.into(), 1.into()],
        block: [32, 2, 1].map(Expr::from),
        shared_bytes: 0.into(),
        cooperative: false,
        arguments: vec![Argument::Scalar(DType::F64, value), Argument::Pointer(buffer.into())],
    }
}

/// Gives what the program prints for an `n`, when the launch of a number fails.
fn build(program: &Program, warnings: &str) -> impl Fn(i64, u32) -> String + use<> {
    let mut module = module("sm_75");
    let params = [Type::F64, Type::PTR].map(|ty| Passing::Scalar(ty, Extension::Zero)).into();
    define(&mut module, "test", Signature { params, result: None }, |b, _| ret(b, &[]));
    let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/mock_runtime.cpp");
    let flags = [mock, "-cudart=none", "-cudadevrt=none", "--no-device-link", warnings, "-o", "test"];
    let folder = run_tool("nvcc", "test.cu", &write_cuda(module, Some(program)), &flags);
    move |n, failing| {
        let output =
            Command::new(folder.path().join("test")).args([n.to_string(), failing.to_string()]).output().unwrap();
        assert!(output.status.success());
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}

#[test]
fn a_program_allocates_loops_and_stops_at_errors() {
    let (mut program, Arguments { n, counts, .. }) = program();
    let (round, scratch) = (program.add_variable("int", DType::I32), program.add_buffer("scratch", DType::I32));
    let [test, body, end] = [(); 3].map(|()| program.add_block());
    let at = |buffer, index: i64| Place { buffer, index: index.into() };
    let steps = vec![Step::Require(Expr::from(n).binary(Binary::NotEqual, 1), "n is \"one\"\n".into())];
    program.blocks[Program::ENTRY] = BlockData { steps, exit: Exit::Jump(test) };
    let condition = Expr::from(round).binary(Binary::Less, Expr::Element(counts, Box::new(0.into())));
    program.blocks[test].exit = Exit::Branch { condition, then: body, otherwise: end };
    let steps = vec![
        Step::Allocate(scratch, Expr::from(round) / 2 + 2),
        Step::Launch(launch(round, Expr::from(n) * n + round, scratch)),
        Step::Assign(round, Expr::from(round) + 1),
    ];
    program.blocks[body] = BlockData { steps, exit: Exit::Jump(test) };
    program.blocks[end].steps = vec![
        Step::Zero { to: scratch.into(), length: 2.into() },
        Step::Store(at(scratch, 1), Expr::from(round) * -4),
        Step::Copy { to: at(counts, 2), from: scratch.into(), length: 2.into() },
        Step::Launch(Launch { cooperative: true, shared_bytes: 64.into(), ..launch(5, Expr::from(n), counts) }),
    ];

    let run = build(&program, "-Xcompiler=-Wall");
    let first_rounds = "allocate 8\nlaunch 1,1,1 32,2,1 0 50\n";
    let rest = "free\nallocate 12\nlaunch 2,1,1 32,2,1 0 51\ncooperate 5,1,1 32,2,1 64 7\nfree\n0: 3 5 0 -12\n";
    assert_eq!(run(N, 0), [first_rounds, rest].concat());
    assert_eq!(run(N, 1), [first_rounds, "free\n999: 3 5 7 9\n"].concat());
    assert_eq!(run(1, 0), "1: 3 5 7 9\nerror: n is \"one\"\n\n");
    assert_eq!(
        run(1 << 32, 0),
        "allocate 8\nfree\n1: 3 5 7 9\nerror: the host computed an integer of more than 64 bits\n"
    );
}

fn random_expr(rng: &mut Rng, arguments: &Arguments, depth: u32) -> Expr {
    use {Binary::*, Unary::*};
    let operand = |rng: &mut Rng| random_expr(rng, arguments, depth - 1);
    match rng.u8(if depth == 0 { 0..5 } else { 3..16 }) {
        0 => arguments.n.into(),
        1 => arguments.x.into(),
        2 => Expr::Element(arguments.counts, Box::new(rng.i64(0..4).into())),
        3 => rng.choice([-9, -1, 0, 2, 3, 300, 1 << 40, i64::MIN]).unwrap().into(),
        4 => Number::Float(rng.choice([0.1, -3.0, 1e30, f64::INFINITY]).unwrap()).into(),
        5 => Expr::Unary(Cast(DType::all().nth(rng.usize(..DType::all().count())).unwrap()), Box::new(operand(rng)))
            .unary(Real),
        6 => Expr::Unary(
            rng.choice([Negate, Not, Abs, Floor, Ceil, Sqrt, Cast(DType::I8)]).unwrap(),
            Box::new(operand(rng)),
        ),
        7 => Expr::Select(Box::new([(); 3].map(|()| operand(rng)))).unary(Real),
        8 => {
            let operator = rng.choice([BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight, Power]).unwrap();
            Expr::Binary(operator, Box::new([(); 2].map(|()| operand(rng).unary(Cast(DType::I16)))))
        }
        _ => {
            let arithmetic = [Add, Subtract, Multiply, Divide, Remainder, FloorDivide, FloorModulo, Min, Max];
            let operator =
                rng.choice([&arithmetic[..], &[Equal, NotEqual, Less, LessEqual, And, Or]].concat()).unwrap();
            Expr::Binary(operator, Box::new([(); 2].map(|()| operand(rng))))
        }
    }
}

#[test]
fn expressions_have_the_values_that_the_runtime_gives_them() {
    let ((mut program, mut arguments), mut rng, mut expected) = (program(), Rng::with_seed(1), Vec::new());
    while expected.len() < 300 {
        let expr = random_expr(&mut rng, &arguments, 3);
        if let Ok(value) = expr.evaluate(&mut arguments) {
            program.blocks[Program::ENTRY].steps.push(Step::Launch(launch(1, expr.clone(), arguments.counts)));
            expected.push((value.parts().0, expr));
        }
    }
    // Random expressions divide by zero and compare things with themselves.
    let output = build(&program, "-w")(N, 0);
    assert_eq!(output.lines().count(), expected.len() + 1, "{output}");
    for (line, (expected, expr)) in output.lines().zip(expected) {
        let found: f64 = line.rsplit(' ').next().unwrap().parse().unwrap();
        assert!(found == expected || found.is_nan() && expected.is_nan(), "{found} is not {expected}: {expr:?}");
    }
}
