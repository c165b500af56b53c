//! Every function of libdevice compiles, assembles and simulates, with and without `ftz`.
//!
//! Each result is the same at `-O0` and at `-O3`, and agrees with its counterpart in [`functions`] where there is one.

mod functions;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use libtest_mimic::{Failed, Trial};
use warpsmith_driver::{Input, Level, Libdevice, Options, Output, Product, compile};
use warpsmith_runtime::{Control, Dim3, Launch};

use functions::{Check, Function};

const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";
const THREADS: usize = 128;
/// Each thread has 64-bit slots for four arguments, and then for three results.
const SLOTS: usize = 8;
const FIRST_RESULT: usize = 4;

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("libdevice/no_function_is_left_out", no_function_is_left_out),
        Trial::test("libdevice/with_subnormals", || check(false)),
        Trial::test("libdevice/with_ftz", || check(true)),
    ]
}

/// Compiled as a program of its own, libdevice keeps all that it exports.
fn no_function_is_left_out() -> Result<(), Failed> {
    let bytes = &fs::read(crate::toolkit_file(LIBDEVICE))?;
    let mut options = Options { product: Product::Ir, ..Options::default() };
    (options.read.override_triple, options.optimize.level) = (true, Level::Minimal);
    let ir = compile(&[Input { name: LIBDEVICE, bytes, is_library: false }], &options)?.text;
    let defined = ir.lines().filter_map(|line| line.strip_suffix(" {")?.split_once("@__nv_"));
    let defined: BTreeSet<_> = defined.map(|(_, name)| name.to_owned()).collect();
    let tested: BTreeSet<_> = functions::all().into_iter().map(|function| function.name).collect();
    assert_eq!(defined.symmetric_difference(&tested).collect::<Vec<_>>(), Vec::<&String>::new());
    Ok(())
}

fn check(ftz: bool) -> Result<(), Failed> {
    let functions = functions::all();
    let source = module(&functions);
    let build = |level| {
        let mut options = Options { libdevice: Libdevice::File(crate::toolkit_file(LIBDEVICE)), ..Options::default() };
        (options.read.ftz, options.optimize.level, options.optimize.verify_each) = (Some(ftz), level, true);
        compile(&[Input { name: "libdevice.ll", bytes: source.as_bytes(), is_library: false }], &options)
    };
    let (plain, optimized) = (build(Level::Minimal)?, build(Level::Full)?);
    crate::case::assemble(&optimized, &["-O0"])?;

    let mut complaints = Vec::new();
    let results = run(&plain, &functions)?.into_iter().zip(run(&optimized, &functions)?);
    for (function, (plain, optimized)) in functions.iter().zip(results) {
        let mut threads = plain.chunks(SLOTS).zip(optimized.chunks(SLOTS));
        complaints.extend(threads.find_map(|(plain, optimized)| judge(function, plain, optimized, ftz)));
    }
    if complaints.is_empty() { Ok(()) } else { Err(complaints.join("\n").into()) }
}

fn llvm_type(letter: char) -> &'static str {
    match letter {
        'f' => "float",
        'd' => "double",
        'h' => "i16",
        'i' | 'u' | 'n' => "i32",
        'l' | 'w' => "i64",
        'v' => "void",
        _ => "ptr",
    }
}

/// A kernel for each function.
fn module(functions: &[Function]) -> String {
    let mut text = String::from(
        "target triple = \"nvptx64-nvidia-cuda\"\n\
         declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n\
         @empty = internal constant [1 x i8] zeroinitializer\n\
         @floats = internal constant [4 x float] [float 3.0, float -4.0, float 12.0, float 84.0]\n\
         @doubles = internal constant [4 x double] [double 3.0, double -4.0, double 12.0, double 84.0]\n",
    );
    for function in functions {
        let (name, result) = (&function.name, llvm_type(function.result));
        let mut body = String::from("%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n");
        for slot in 0..SLOTS {
            let _ = writeln!(body, "%slot{slot} = getelementptr [{SLOTS} x i64], ptr %slots, i32 %thread, i32 {slot}");
        }
        let mut next_result = FIRST_RESULT + usize::from(function.result != 'v');
        let mut args = Vec::new();
        for (index, letter) in function.params.chars().enumerate() {
            let ty = llvm_type(letter);
            args.push(match letter {
                's' => "ptr @empty".to_owned(),
                'a' => format!("ptr @{result}s"),
                'F' | 'D' | 'I' => format!("ptr %slot{}", (next_result, next_result += 1).0),
                _ => {
                    let _ = writeln!(body, "%arg{index} = load {ty}, ptr %slot{index}");
                    format!("{ty} %arg{index}")
                }
            });
        }
        let call = format!("call {result} @__nv_{name}({})", args.join(", "));
        body += &match function.result {
            'v' => call,
            _ => format!("%result = {call}\nstore {result} %result, ptr %slot{FIRST_RESULT}"),
        };
        let params: Vec<_> = function.params.chars().map(llvm_type).collect();
        let _ = writeln!(text, "declare {result} @__nv_{name}({})", params.join(", "));
        let _ = writeln!(text, "define ptx_kernel void @test_{name}(ptr %slots) {{\n{body}\nret void\n}}");
    }
    text
}

/// Special values first, then a seeded mix of small, ordinary and huge ones.
fn argument(letter: char, thread: usize, position: usize) -> u64 {
    const SPECIAL: [f64; 12] =
        [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 2.0, 1e30, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let mut random = (thread * SLOTS + position + 1) as u64;
    for _ in 0..3 {
        random = random.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    }
    let unit = (random >> 11) as f64 / (1_u64 << 52) as f64 - 1.0;
    let float = match thread / SPECIAL.len() {
        0 => SPECIAL[thread],
        1 => SPECIAL[(thread * (4 * position + 1) + position) % SPECIAL.len()],
        group => unit * [1.0, 1.0, 3.0, 10.0, 30.0, 1e-4, 1e3, 1e7, 1e19][group - 2],
    };
    match letter {
        'f' => (float as f32).to_bits().into(),
        'd' => float.to_bits(),
        'n' => random % 5,
        _ => {
            let bits = [0, u64::MAX, 1 << 31, 1 << 63].get(thread).copied().unwrap_or(random >> (thread % 4 * 20));
            if matches!(letter, 'l' | 'w') { bits } else { bits & if letter == 'h' { 0xffff } else { 0xffff_ffff } }
        }
    }
}

/// The slots of all threads, for each function.
fn run(output: &Output, functions: &[Function]) -> Result<Vec<Vec<u64>>, Failed> {
    let mut device = crate::device()?;
    let module = device.load(&output.text)?;
    let address = device.allocate((8 * SLOTS * THREADS) as u64, "slots")?;
    let run_one = |function: &Function| {
        let slot = |index: usize| {
            function
                .params
                .chars()
                .nth(index % SLOTS)
                .map_or(0, |letter| argument(letter, index / SLOTS, index % SLOTS))
        };
        let mut bytes: Vec<u8> = (0..SLOTS * THREADS).flat_map(|index| slot(index).to_le_bytes()).collect();
        device.write(address, &bytes)?;
        let (kernel, parameters) = (&format!("test_{}", function.name), &address.to_le_bytes());
        let (grid, block) = (Dim3::new(1, 1, 1), Dim3::new(THREADS as u32, 1, 1));
        let control = Control { instruction_budget: Some(100_000_000), ..Control::default() };
        device.launch(module, &Launch::new(kernel, grid, block, parameters), control)?;
        device.read(address, &mut bytes)?;
        Ok(bytes.as_chunks().0.iter().map(|&slot| u64::from_le_bytes(slot)).collect())
    };
    functions.iter().map(run_one).collect()
}

fn number(letter: char, bits: u64) -> f64 {
    match letter.to_ascii_lowercase() {
        'f' => f32::from_bits(bits as u32).into(),
        'd' => f64::from_bits(bits),
        'i' | 'n' => (bits as i32).into(),
        'l' => bits as i64 as f64,
        _ => bits as f64,
    }
}

/// What is wrong with one thread's results, if anything is.
fn judge(function: &Function, plain: &[u64], optimized: &[u64], ftz: bool) -> Option<String> {
    let bits = &plain[..function.params.len()];
    let args: Vec<f64> = function.params.chars().zip(bits).map(|(letter, &bits)| number(letter, bits)).collect();
    let results = [function.result].into_iter().filter(|&letter| letter != 'v');
    let mut results = results.chain(function.params.chars().filter(char::is_ascii_uppercase)).enumerate();
    results.find_map(|(index, letter)| {
        let (got, other) = (plain[FIRST_RESULT + index], optimized[FIRST_RESULT + index]);
        let expected = match function.checks.get(index) {
            _ if got != other && !(number(letter, got).is_nan() && number(letter, other).is_nan()) => {
                format!("{:?} as at -O3", number(letter, other))
            }
            Some(&Check::Bits(reference)) if reference(bits) != got => format!("{:#x}", reference(bits)),
            Some(&Check::Near(reference, ulps)) if (function.domain)(&args) => {
                let wanted = reference(&args);
                let is_near = is_near(letter, number(letter, got), wanted, ulps, ftz);
                (!is_near || !function.rounds_as_named(number(letter, got), wanted)).then(|| format!("{wanted:?}"))?
            }
            _ => return None,
        };
        Some(format!(
            "{}{args:?}: result {index} is {:?} ({got:#x}), not {expected}",
            function.name,
            number(letter, got)
        ))
    })
}

fn is_near(letter: char, got: f64, wanted: f64, ulps: f64, ftz: bool) -> bool {
    let (rounded, least_normal, epsilon) = match letter.to_ascii_lowercase() {
        'f' => (f64::from(wanted as f32), f32::MIN_POSITIVE.into(), f32::EPSILON.into()),
        'd' => (wanted, f64::MIN_POSITIVE, f64::EPSILON),
        // A float that does not fit its integer saturates.
        'i' => return got == (wanted as i32).into(),
        'u' => return got == (wanted as u32).into(),
        'l' => return got == wanted as i64 as f64,
        _ => return got == wanted as u64 as f64,
    };
    let ulp = epsilon * libm::exp2(libm::ilogb(rounded.abs().max(least_normal)).into());
    let is_flushed = ftz && letter.eq_ignore_ascii_case(&'f') && got == 0.0 && wanted.abs() < least_normal;
    got == rounded
        || got.is_nan() && wanted.is_nan()
        || is_flushed
        || ulp.is_finite() && (got - rounded).abs() <= ulps * ulp
}
