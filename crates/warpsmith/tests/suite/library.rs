//! The Rust library as its users call it: the examples, the builder's refusals, and launches.

#[path = "../../examples/formula.rs"]
mod formula;
#[path = "../../examples/reduction.rs"]
mod reduction;
#[path = "../../examples/saxpy.rs"]
mod saxpy;

use std::cell::RefCell;

use libtest_mimic::{Failed, Trial};
use warpsmith::DataType::{self, *};
use warpsmith::builder::{Axis, Kernel, Module, Op, Space, Type, Value, Variable};
use warpsmith::{Argument, Device, Error, Launch, OptLevel, Options, Output, Source};

type Outcome = Result<(), Failed>;
type Test = fn() -> Outcome;
type Build = for<'k> fn(&Kernel<'k>) -> Result<(), Error>;

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, Test); _] = [
        ("examples/saxpy", || Ok(saxpy::main()?)),
        ("examples/reduction", || Ok(reduction::main()?)),
        ("examples/formula", || Ok(formula::main()?)),
        ("misuse_is_an_immediate_error", misuse_is_an_immediate_error),
        ("names_of_kernels_are_checked", names_of_kernels_are_checked),
        ("limits_of_the_target_are_errors", limits_of_the_target_are_errors),
        ("loops_carry_numbers_and_pointers", loops_carry_numbers_and_pointers),
        ("random_calls_fail_or_compile", random_calls_fail_or_compile),
        ("bad_launches_change_nothing", bad_launches_change_nothing),
        ("a_race_fails_every_launch", a_race_fails_every_launch),
        ("llvm_kernels_launch", llvm_kernels_launch),
        ("fusions_are_called", fusions_are_called),
    ];
    tests.map(|(name, test)| Trial::test(format!("library/{name}"), test)).into()
}

fn compile(options: &Options, build: impl for<'k> FnOnce(&Kernel<'k>) -> Result<(), Error>) -> Result<Output, Error> {
    let mut module = Module::new(options);
    module.kernel("test", build)?;
    module.compile()
}

fn fails_with<T>(outcome: Result<T, Error>, expected: &str) -> Outcome {
    match outcome {
        Err(error) if error.to_string().contains(expected) => Ok(()),
        Err(error) => Err(format!("expected `{expected}`, got: {error}").into()),
        Ok(_) => Err(format!("expected `{expected}`, got no error").into()),
    }
}

fn global<'k>(k: &Kernel<'k>, element: DataType) -> Result<Value<'k>, Error> {
    k.parameter("array", Type::Pointer(Space::Global, element))
}

fn misuse_is_an_immediate_error() -> Outcome {
    let cases: [(Build, &str); _] = [
        (|k| k.apply(Op::Add, k.constant(1), k.constant(1_u32)).map(drop), "must be `int32`, not `uint32`"),
        (|k| k.apply(Op::Xor, k.constant(1.0), k.constant(1.0)).map(drop), "`Xor` is not defined for `float64`"),
        (|k| k.negate(k.constant(true)).map(drop), "not defined for `bool`"),
        (|k| k.if_then(k.constant(1), || Ok(())), "a condition must be `bool`, not `int32`"),
        (|k| k.store(global(k, F32)?, k.constant(1.0)), "what is written must be `float32`, not `float64`"),
        (|k| k.load(k.constant(8_u64)).map(drop), "an address must be a pointer, not `uint64`"),
        (|k| k.offset(global(k, I8)?, k.constant(1.0)).map(drop), "an index must be an integer"),
        (|k| k.store(k.parameter("x", Type::Pointer(Space::ReadOnly, I32))?, k.constant(1)), "nothing can be written"),
        (|k| k.parameter("x", Type::Pointer(Space::Shared, I32)).map(drop), "`x` cannot be `*shared int32`"),
        (|k| k.set(k.variable(global(k, I8)?)?, k.shared_array("s", I8, 1)), "`*global int8`, not `*shared int8`"),
        (|k| k.convert(global(k, I8)?, Type::Pointer(Space::Shared, I8)).map(drop), "cannot be converted"),
        (|k| k.atomic(Op::Div, global(k, I32)?, k.constant(1)).map(drop), "there is no atomic `Div` of `int32`"),
        (|k| k.math("sine", &[]).map(drop), "there is no math function `sine`"),
        (|k| k.math("sin", &[k.constant(1)]).map(drop), "an argument of `sin` must be a float, not `int32`"),
        (|k| k.math("pow", &[k.constant(1.0)]).map(drop), "`pow` takes 2 arguments, not 1"),
        (|k| k.for_range(k.constant(0), k.constant(4_i64), |_| Ok(())), "must be `int32`, not `int64`"),
        (|k| k.break_loop(), "there is no loop to break"),
        (
            |k| {
                let mut kept = k.constant(0);
                k.for_range(kept, k.constant(4), |index| {
                    kept = index;
                    k.continue_loop()
                })?;
                k.set_location("mine.lang", 3, 7);
                k.negate(kept).map(drop)
            },
            "error: in kernel `test`: a value is used after the end of the branch or loop that made it; \
             assign it to a variable that is declared outside\n --> mine.lang:3:7",
        ),
    ];
    cases
        .into_iter()
        .try_for_each(|(build, expected)| fails_with(Module::new(&Options::default()).kernel("test", build), expected))
}

fn names_of_kernels_are_checked() -> Outcome {
    let mut module = Module::new(&Options::default());
    fails_with(module.kernel("a__b", |k| k.break_loop()), "no loop")?;
    module.kernel("a__b", |_| Ok::<_, Error>(()))?;
    fails_with(module.kernel("a__b", |_| Ok(())), "has a kernel `a__b` already")?;
    fails_with(module.kernel("x() {}", |_| Ok(())), "cannot name a kernel")?;
    Ok(Device::simulator().launch(&module.compile()?, &Launch::new("a__b"), [])?)
}

fn limits_of_the_target_are_errors() -> Outcome {
    let cases: [(Build, &str); _] = [
        (|k| k.store(k.shared_array("tile", I32, u32::MAX), k.constant(1)), "shared memory"),
        (
            |k| {
                let own = k.offset(k.local_array(I32, u32::MAX), k.parameter("i", I32)?)?;
                k.atomic(Op::Add, own, k.constant(1)).and_then(|old| k.store(global(k, I32)?, old))
            },
            "stack",
        ),
    ];
    let run = |build| {
        let mut out = [0];
        let arguments = [0.into(), (&mut out).into()];
        Device::simulator().launch(&compile(&Options::default(), build)?, &Launch::new("test"), arguments)
    };
    cases.into_iter().try_for_each(|(build, expected)| fails_with(run(build), expected))
}

/// Each thread copies the odd numbers before a zero, to global memory or to shared memory and from there.
fn loops_carry_numbers_and_pointers() -> Outcome {
    let build: Build = |k| {
        let (from, out) = (k.parameter("from", Type::Pointer(Space::ReadOnly, I16))?, global(k, I16)?);
        let (thread, one, generic) = (k.thread_index(Axis::Y), k.constant(1_i16), Type::Pointer(Space::Generic, I16));
        let (out, staged) = (k.offset(out, k.apply(Op::Mul, thread, k.constant(3))?)?, k.dynamic_shared_array(I16));
        let is_direct = k.convert(thread, Bool)?;
        let start = k.select(is_direct, k.convert(out, generic)?, k.convert(staged, generic)?)?;
        let (from, to) = (k.variable(from)?, k.variable(start)?);
        k.repeat(|| {
            let number = k.load(k.get(from)?)?;
            k.set(from, k.offset(k.get(from)?, one)?)?;
            k.if_else(k.convert(number, Bool)?, || Ok(()), || k.break_loop())?;
            k.if_then(k.apply(Op::Ne, k.apply(Op::And, number, one)?, one)?, || k.continue_loop())?;
            k.store(k.get(to)?, number)?;
            k.set(to, k.offset(k.get(to)?, one)?)
        })?;
        k.for_range(k.constant(0_u8), k.constant(3_u8), |at| k.store(k.offset(out, at)?, k.load(k.offset(start, at)?)?))
    };
    for options in [Options::default().opt_level(OptLevel::O0), Options::default().short_pointers(true)] {
        let (launch, mut out) = (Launch::new("test").block([1, 2]).shared_bytes(6), [0_i16; 6]);
        let arguments = [(&[7_i16, 2, -3, 4, 5, 0, 9]).into(), (&mut out).into()];
        Device::sanitizer().launch(&compile(&options, build)?, &launch, arguments)?;
        assert_eq!(out, [7, -3, 5, 7, -3, 5]);
    }
    Ok(())
}

/// Calls the builder at random, with any values and variables that it ever gave, and ignores its errors.
struct Monkey<'a, 'k> {
    k: &'a Kernel<'k>,
    random: RefCell<fastrand::Rng>,
    values: RefCell<Vec<Value<'k>>>,
    variables: RefCell<Vec<Variable<'k>>>,
}

impl<'k> Monkey<'_, 'k> {
    fn choose<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.random.borrow_mut().usize(..choices.len())]
    }

    /// Mostly of the type that is wanted.
    fn value(&self, ty: Option<Type>) -> Value<'k> {
        let tries = [(); 100].map(|()| self.choose(&self.values.borrow()));
        tries.into_iter().find(|value| Some(value.ty()) == ty).unwrap_or(tries[0])
    }

    fn play(&self, depth: u32) -> Result<(), Error> {
        let made = Vec::from_iter((0..64 >> (2 * depth)).map(|_| self.call(depth)));
        made.into_iter().last().unwrap_or(Ok(()))
    }

    fn call(&self, depth: u32) -> Result<(), Error> {
        use Op::*;
        let (k, a, variable) = (self.k, self.value(None), self.choose(&self.variables.borrow()));
        let (b, condition, body) = (self.value(Some(a.ty())), self.value(Some(Bool.into())), || self.play(depth + 1));
        let (op, ty) = (self.choose(&[Add, Sub, Mul, Div, Rem, Min, Xor, Shl, Shr, Eq, Lt]), self.choose(&TYPES));
        let pointer = self.value(Some(Type::Pointer(self.choose(&[Space::Global, Space::Shared, Space::Local]), ty)));
        let (element, choice) = (self.value(Some(ty.into())), self.random.borrow_mut().u8(..20));
        let made = match choice {
            0 => return k.if_else(condition, body, body),
            1 => {
                return k.for_range(a, b, |index| {
                    k.variable(index).map(|new| self.variables.borrow_mut().push(new)).and(body())
                });
            }
            2 => return k.repeat(|| body().and(k.if_then(k.load(global(k, Bool)?)?, || k.break_loop()))),
            3 => return if self.choose(&[true, false]) { k.break_loop() } else { k.continue_loop() },
            4 => return k.variable(a).map(|new| self.variables.borrow_mut().push(new)),
            5 => return k.set(variable, self.value(Some(k.get(variable)?.ty()))),
            6 | 7 => return k.store(pointer, element),
            8 => k.get(variable)?,
            9 => k.load(pointer)?,
            10 => k.atomic(op, pointer, element)?,
            11 => k.offset(pointer, a)?,
            12 => k.select(condition, a, b)?,
            13 => k.convert(a, ty)?,
            14 => k.convert(pointer, Type::Pointer(Space::Generic, ty))?,
            15 => k.math(self.choose(&["sqrt", "floor", "isnan", "fabs"]), &[a])?,
            16 => k.shuffle(element, a)?,
            _ => k.apply(op, a, b)?,
        };
        self.values.borrow_mut().push(made);
        // What is never stored would not reach the back end.
        let Type::Number(ty) = made.ty() else { return Ok(()) };
        k.store(global(k, ty)?, made)
    }
}

const TYPES: [DataType; 8] = [Bool, I8, U16, I32, U64, BF16, F32, C128];

fn random_calls_fail_or_compile() -> Outcome {
    for seed in 0..40 {
        let level = if seed % 4 == 0 { OptLevel::O0 } else { OptLevel::O3 };
        let output = compile(&Options::default().opt_level(level).short_pointers(seed % 3 == 0), |k| {
            let mut values = vec![k.constant(true), k.constant(0), k.constant(2.5_f32), k.thread_index(Axis::X)];
            for ty in TYPES {
                let array = global(k, ty)?;
                values.extend([array, k.load(array)?, k.shared_array("array", ty, 4), k.local_array(ty, 4)]);
            }
            let variables = vec![k.variable(values[1])?].into();
            let monkey = Monkey { k, random: fastrand::Rng::with_seed(seed).into(), values: values.into(), variables };
            monkey.play(0).or(Ok(()))
        });
        output.map_err(|error| format!("seed {seed}: {error}"))?;
    }
    Ok(())
}

fn bad_launches_change_nothing() -> Outcome {
    let output = compile(&Options::default(), |k| {
        let (array, value) = (global(k, I32)?, k.parameter("value", I32)?);
        k.set_location("fill.lang", 2, 1);
        k.store(k.offset(array, k.thread_index(Axis::X))?, value)
    })?;
    let (mut device, launch, mut array) = (Device::simulator(), Launch::new("test").block([2]), [0; 2]);
    let mut run = |launch: &Launch, arguments: Vec<Argument<'_>>| device.launch(&output, launch, arguments);
    fails_with(run(&Launch::new("other"), vec![]), "no kernel is named `other`; there are: `test`")?;
    fails_with(run(&launch, vec![(&mut array).into()]), "takes 2 arguments, not 1")?;
    fails_with(run(&launch, vec![(&mut array).into(), 1_u32.into()]), "is `uint32`, but `value` is `int32`")?;
    fails_with(run(&launch, vec![(&mut [0.0_f32; 2]).into(), 1.into()]), "is an array of `float32`, but")?;
    fails_with(run(&launch, vec![(&array).into(), 1.into()]), "must be a `&mut` slice")?;
    fails_with(run(&launch, vec![Argument::from(&mut [0_u8; 7]).bits_of(I32), 1.into()]), "has 7 bytes")?;
    fails_with(run(&launch.clone().block([2000]), vec![(&mut array).into(), 1.into()]), "outside the device's limits")?;
    for expected in ["out of bounds", "`array`", "fill.lang:2"] {
        fails_with(run(&launch.clone().block([3]), vec![(&mut array).into(), 1.into()]), expected)?;
    }
    assert_eq!(array, [0; 2]);
    run(&launch, vec![(&mut array).into(), 5.into()])?;
    assert_eq!(array, [5; 2]);
    fails_with(device.call(&output, []), "only an SDFG or a fusion can be called")
}

fn a_race_fails_every_launch() -> Outcome {
    let output = compile(&Options::default(), |k| k.store(global(k, I32)?, k.thread_index(Axis::X)))?;
    let (mut device, launch, mut array) = (Device::sanitizer(), Launch::new("test").block([64]), [-1]);
    (0..2).try_for_each(|_| fails_with(device.launch(&output, &launch, [(&mut array).into()]), "race"))?;
    assert_eq!(array, [-1]);
    Ok(())
}

fn llvm_kernels_launch() -> Outcome {
    let ir = "define ptx_kernel void @put(ptr %out, half %x) {\n store half %x, ptr %out\n ret void\n}";
    let (output, mut device) =
        (warpsmith::compile(&[Source::new("put.ll", ir)], &Options::default())?, Device::simulator());
    let (launch, mut out) = (Launch::new("put"), [0_u16]);
    fails_with(device.launch(&output, &launch, [(&mut out).into(), 1.5_f32.into()]), "it has 4 bytes")?;
    device.launch(&output, &launch, [(&mut out).into(), Argument::from(0x3e00_u16).bits_of(F16)])?;
    assert_eq!(out, [0x3e00]);
    Ok(())
}

fn fusions_are_called() -> Outcome {
    let fusion = "def scale(fd):
        T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
        S1 = fd.define_scalar(None, dtype=DataType.Double)
        T2 = fd.ops.mul(T0, S1)
        T3 = fd.ops.sum(T2, dims=[0])
        T4 = fd.ops.cast(T3, dtype=DataType.Half)
        fd.add_output(T4)
        fd.add_output(T2, T0)";
    let output = warpsmith::compile(
        &[Source::new("pasted", fusion)],
        &Options::default().input_shape(&[2, 2]).input_shape(&[]),
    )?;
    let (mut device, mut matrix) = (Device::sanitizer(), [1.0_f32, 2.0, 3.0, 4.0]);
    let mut call = |matrix: Argument<'_>, rest: &[f64]| {
        device.call(&output, [matrix].into_iter().chain(rest.iter().map(|&number| number.into())))
    };
    fails_with(call(Argument::from(&matrix).shape(&[2, 2]), &[0.5]), "must be a `&mut` slice")?;
    fails_with(call(Argument::from(&mut matrix).shape(&[2, 3]), &[0.5]), "has 16 bytes")?;
    fails_with(call(Argument::from(&mut [0; 4]).shape(&[2, 2]), &[0.5]), "int32")?;
    fails_with(call(Argument::from(&mut matrix).shape(&[2, 2]), &[0.5, 0.5]), "takes 2 arguments")?;
    let results = call(Argument::from(&mut matrix).shape(&[2, 2]), &[0.5])?;
    assert_eq!(matrix, [0.5, 1.0, 1.5, 2.0]);
    assert_eq!((results[0].name(), results[0].data_type(), results[0].shape()), ("out0", F16, &[2][..]));
    assert_eq!((results[0].bytes(), results[0].to_vec::<f32>()), (&[0, 0x40, 0, 0x42][..], None));
    assert_eq!(results[1].to_vec(), Some(matrix.to_vec()));
    Ok(())
}
