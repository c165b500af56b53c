//! What the readers do with input that is bad, damaged, extreme or merely saved differently.
//!
//! What good input means is tested by running it, in `crates/warpsmith/tests/cases`.

use std::fs;
use std::path::{Path, PathBuf};

use warpsmith_ir::{Diagnostic, Severity, Sources, verify};
use warpsmith_llvm::{Inputs, Options, is_bitcode, read};

/// The verified IR, or the error as a user sees it.
fn lower(bytes: &[u8]) -> Result<String, String> {
    let mut sources = Sources::default();
    sources.add("input".into(), bytes.into(), !is_bitcode(bytes)).unwrap();
    let inputs = Inputs { modules: sources.iter().as_slice(), libraries: &[], libdevice: &|| Ok(&[]) };
    let render = |error: Box<Diagnostic>| {
        let report = error.render(&sources);
        assert!(error.severity == Severity::Error && report.contains("--> input"), "{report}");
        report
    };
    let module = read(&inputs, &Options::default(), &mut Vec::new()).map_err(render)?;
    verify(&module).map_err(render)?;
    Ok(module.to_string())
}

fn cases(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new("../warpsmith/tests/cases").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

fn assert_refused(bytes: &[u8], words: &str) {
    let report = lower(bytes).expect_err(words);
    assert!(report.lines().next().unwrap().contains(words), "expected `{words}` in:\n{report}");
}

#[test]
fn mistakes_in_a_body_are_named() {
    let bodies = [
        ("%a = add i32 %a, 1 ret void", "`%a` is not defined on every path"),
        (
            "br i1 %c, label %l, label %r l: %a = add i32 1, 1 br label %r r: store i32 %a, ptr %p ret void",
            "every path",
        ),
        ("br label %nowhere", "undefined label `%nowhere`"),
        ("e: br label %e", "cannot lead to the entry block"),
        ("br i1 %c, label %l, label %r l: br label %r r: %a = phi i32 [ 1, %l ] ret void", "lacks a value"),
        ("%a = add i32 1, 1 l: ret void", "no terminator"),
        ("%a = add i32 1, 1 %a = add i32 1, 1 ret void", "cannot define `%a`"),
        ("%a = fadd i32 1, 1 ret void", "expected a floating-point type"),
        ("%a = zext i32 1 to i8 ret void", "cannot turn `i32` into `i8`"),
        ("%a = bitcast ptr %p to ptr addrspace(3) ret void", "cannot turn `ptr` into `ptr addrspace(3)`"),
        ("%a = extractvalue { i8 } undef, 1 ret void", "has no member 1"),
        ("%a = getelementptr { i8 }, ptr %p, i32 0, i1 %c ret void", "must be constant"),
        ("%a = load fp128, ptr %p %b = fadd fp128 %a, %a ret void", "cannot compute with `fp128`"),
        ("%a = load atomic i32, ptr %p acquire, align 2 ret void", "must be aligned"),
        ("%a = load i32, ptr %p, align 3 ret void", "power of two"),
        ("%a = load i4097, ptr %p ret void", "limit of 1 to 4096 bits"),
        ("%a = load <4097 x i8>, ptr %p ret void", "limit of 1 to 4096"),
        ("%a = load <vscale x 1 x i8>, ptr %p ret void", "scalable"),
        ("%a = addrspacecast ptr %p to ptr addrspace(2) ret void", "an address space that it does not have"),
        ("%a = load %missing, ptr %p ret void", "undefined type `%missing`"),
        ("store float 1, ptr %p ret void", "a value of type `float`"),
        ("store [2 x i8] [i8 1], ptr %p ret void", "has 1 members"),
        ("store ptr @missing, ptr %p ret void", "undefined symbol `@missing`"),
        ("fence syncscope(\"agent\") acquire ret void", "scope \"agent\""),
        ("switch i8 0, label %l [ i8 1, label %l i8 1, label %l ] l: ret void", "one case twice"),
        ("call void @llvm.amdgcn.s.barrier() ret void", "unsupported intrinsic `llvm.amdgcn.s.barrier`"),
        ("%a = call i32 @llvm.smax.i32(i32 1) ret void", "`llvm.smax.i32`: it needs 2 arguments"),
        ("call void @f(i32 1) ret void", "does not pass and return what `f` does"),
        ("ret void, !unknown !7", "undefined metadata `!7`"),
        ("ret i32 0", "expected `void`, found `i32`"),
    ];
    for (body, words) in bodies {
        assert_refused(format!("define void @f(ptr %p, i1 %c) {{ {body} }}").as_bytes(), words);
    }
}

#[test]
fn mistakes_at_the_top_level_are_named() {
    let modules = [
        ("int main() {}", "expected a definition"),
        ("@a =\u{a0}global i8 0", "found U+00A0"),
        ("@a = global ptr @b", "undefined symbol `@b`"),
        ("@a = thread_local global i8 0", "`thread_local`"),
        ("@a = global [2 x i8] [i8 0, i16 0]", "cannot initialize `a`"),
        ("@a = global [999999999999999 x i64] zeroinitializer", "size limit"),
        ("%t = type { %t } @a = global %t zeroinitializer", "has no size"),
        ("@a = alias i8, ptr @a", "alias"),
        ("define ptx_kernel i32 @k() { ret i32 0 }", "returns a value"),
        ("define void @k() \"nvvm.maxntid\"=\"many\" { ret void }", "needs 1 to 3 numbers"),
        ("target datalayout = \"E\"", "`E` does not fit"),
        ("!nvvm.annotations = !{!0}", "undefined metadata `!0`"),
    ];
    modules.into_iter().for_each(|(module, words)| assert_refused(module.as_bytes(), words));
}

#[test]
fn the_way_a_file_is_saved_does_not_matter() {
    for path in cases("reader", "ll") {
        let text = fs::read_to_string(path).unwrap();
        let expected = lower(text.as_bytes()).unwrap();
        for saved in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "\n\t  "),
            text.replace("  ", "\t"),
            text.trim_end().into(),
        ] {
            assert_eq!(lower(saved.as_bytes()).as_ref(), Ok(&expected));
        }
    }
}

#[test]
fn bitcode_may_be_wrapped_but_not_cut_off() {
    let bitcode = fs::read(&cases("reader/bitcode", "bc")[0]).unwrap();
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0].map(u32::to_le_bytes).concat();
    assert_eq!(lower(&[header, bitcode.clone(), vec![0; 12]].concat()), Ok(lower(&bitcode).unwrap()));
    (4..bitcode.len()).step_by(7).for_each(|length| assert_refused(&bitcode[..length], "cut off"));
}

#[test]
fn bitcode_of_a_newer_llvm_is_named() {
    // An identification block with one unabbreviated record, the producer's name, as (value, width) pairs.
    let name = b"LLVM31.0".iter().flat_map(|&c| [(u32::from(c) & 31 | 32, 6), (u32::from(c) >> 5, 6)]);
    let fields =
        [(1, 2), (13, 8), (5, 4), (0, 18), (4, 32), (3, 5), (1, 6), (8, 6)].into_iter().chain(name).chain([(0, 15)]);
    let bits: Vec<u8> = fields.flat_map(|(value, width)| (0..width).map(move |bit| (value >> bit & 1) as u8)).collect();
    let bytes: Vec<u8> = bits.chunks(8).map(|byte| byte.iter().rfold(0, |all, bit| all << 1 | bit)).collect();
    assert_refused(&[b"BC\xc0\xde", &bytes[..]].concat(), "from LLVM 31");
}

#[test]
fn deep_input_fits_a_small_stack() {
    let nest =
        |open: &str, inner: &str, close: &str, depth| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
    let types = move |depth| format!("@a = global {} zeroinitializer", nest("[1 x ", "i8", "]", depth));
    let sum = move |depth| format!("define i64 @f() {{ ret {} }}", nest("i64 add (", "i64 1", ", i64 1)", depth));
    let backwards: String = (0..20_000).map(|index| format!("%t{index} = type {{ %t{} }}\n", index + 1)).collect();
    let check = move || {
        for make in [&types as &dyn Fn(usize) -> String, &sum] {
            lower(make(120).as_bytes()).unwrap();
            assert_refused(make(100_000).as_bytes(), "limit of 128 levels");
        }
        lower(format!("{backwards}%t20000 = type {{ i8 }}\n@a = global %t0 zeroinitializer").as_bytes()).unwrap();
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}

/// `lower` fails the test on a panic, on an error without a place, and on IR that does not verify.
#[test]
fn damage_gives_valid_ir_or_a_located_error() {
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let text = ["reader", "generic", "linking"].map(|folder| cases(folder, "ll"));
    let bitcode = ["reader/bitcode", "generic/bitcode", "linking"].map(|folder| cases(folder, "bc"));
    let mut outcomes = [0; 2];
    for path in text.into_iter().chain(bitcode).flatten() {
        let whole = fs::read(&path).unwrap();
        for _ in 0..rounds {
            let (mut bytes, at) = (whole.clone(), below(whole.len()));
            if is_bitcode(&whole) {
                bytes[at] ^= 1 << below(8);
            } else {
                // Putting one word in another's place gets further than changing a byte does.
                let mut words: Vec<&[u8]> = whole.split(|&byte| byte == b' ').collect();
                let (to, from) = (below(words.len()), below(words.len()));
                words[to] = words[from];
                bytes = words.join(&b' ');
            }
            let outcome = std::panic::catch_unwind(|| lower(&bytes));
            outcomes[usize::from(outcome.unwrap_or_else(|_| panic!("damaged from {}", path.display())).is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > rounds), "the damage is too light or too heavy: {outcomes:?}");
}
