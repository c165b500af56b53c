//! The forms that PTX text can take, and the errors for text that is not PTX.

use warpsmith_sim::{Control, Device, Launch};

use crate::harness::{HEADER, Random, kernel};

#[test]
fn constants_follow_the_rules_of_c() {
    let cases = [
        ("0x10 + 010 + 0b11 + 7U", 34),
        ("1 + 2 * 3 << 1 | 1", 15),
        ("-8 >> 1", -4),
        ("(.u64)-8 >> 61", 7),
        ("-1 < 1U ? 5 : 6", 6),
        ("~0 == -1 && !0", 1),
        ("1.5e1 > 2.0", 1),
    ];
    for (expression, value) in cases {
        kernel(1, &format!("st.u32 [own], {expression};")).gives(|_| value as u32);
    }
}

#[test]
fn initializers_nest_and_hold_addresses() {
    let variables = ".extern .global .u64 cycle[2];
        .global .u16 grid[][3] = {{1}, {2, 3}}; .const .f32 reals[3] = {0f00000005, -2.0};
        .global .u64 pointers[] = {generic(reals) + 4, grid + 6, cycle};
        .global .align 8 .u8 packed[8] = {0xff(generic(grid)), 0xff00(generic(grid)), 0xff0000(generic(grid)),
            0xff000000(generic(grid)), 0xff00000000(generic(grid)), 0xff0000000000(generic(grid)), 0, 0xff00(0x12)};
        .visible .global .u64 cycle[2] = {pointers, 77};";
    let body = "ld.global.u64 d1, [pointers]; ld.u32 r1, [d1]; ld.global.u64 d1, [pointers+8]; ld.u16 r2, [d1+2];
        ld.global.u64 d1, [pointers+16]; ld.u32 r3, [d1+8]; ld.global.u64 d1, [packed]; ld.u32 r4, [d1];
        st.v4.u32 [data], {r1, r2, r3, r4};";
    assert_eq!(kernel(1, body).after(variables).on([0; 4]).run(), [(-2f32).to_bits(), 3, 77, 1]);
}

#[test]
fn scopes_shadow_registers_and_labels() {
    let body = "mov.u32 r1, 1; mov.u32 r5, 5;
        { .reg .b32 r<2>; mov.u32 r1, 100; bra skip; trap; skip: add.u32 r5, r5, r1; }
        { .reg .v2 .b32 v; mov.v2.b32 v, {r1, r5}; add.u32 r1, v.x, v.g; { bra skip; } }
        trap; skip: st.u32 [own], r1;";
    kernel(1, body).gives(|_| 106);
}

/// A little of everything.
const SAMPLE: &str = "\u{feff}// comment é\r\n.version 8.8\r\n.target sm_90a, debug\r\n.address_size 64\r\n\
    .global .attribute(.managed) .align 4 .u32 table[2][2] = {{1, 2}, {3, 4}};\r\n\
    .extern .shared .align 16 .b8 pool[];\r\n\
    .weak .func (.param .b32 y) next(.param .b32 x) .noreturn;\r\n\
    .weak .func (.param .b32 y) next(.param .b32 x) { .reg .b32 %r<2>; ld.param.b32 %r1, [x+0]; st.param.b32 [y], %r1; }\r\n\
    .visible .entry test(.param .u64 .ptr .global .align 1 out, .param .align 8 .b8 rest[8]) .maxntid 32, 1, 1 .minnctapersm 2\r\n\
    {\t.reg .pred %p<2>; .reg .b32 %r<9>; .reg .b64 %rd<3>; /* block\r\n comment */ .pragma \"nounroll\";\r\n\
    $L__begin: .loc 1 2 3\r\n ld.param::entry.u64 %rd1, [out]; ld.global.u32 %r1, [table+12]; mov.u32 %r2, %tid.x;\r\n\
    setp.eq.u32 %p1, %r2, 0; shfl.sync.idx.b32 %r3|%p0, %r1, 0, 31, -1; st.shared.v2.b32 [pool], {%r1, %r3};\r\n\
    mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r5, %r6, %r7, %r8}, {%r1, %r1}, {%r2}, {%r1, %r1, %r1, %r1};\r\n\
    { .param .b32 a, b; st.param.b32 [a], %r3; call.uni (b), next, (a); ld.param.b32 %r4, [b]; }\r\n\
    cvt.rn.f16.f32 %r5, %r5; @!%p1 bra $L__end; atom.global.add.u32 %r1, [%rd1], %r4;\r\n$L__end: }\r\n\
    .file 1 \"a.cu\", 0, 0\r\n.section .debug_info { .b32 .debug_abbrev\r\n$L__info: .b8 1, 2 .b64 $L__begin }\0";

/// Returns the first word of the output, or `None` for any error.
fn run(text: &str) -> Option<u32> {
    let mut device = Device::with_memory_limit(1 << 20);
    let (program, out) = (device.load(text).ok()?, device.allocate(4, "out").ok()?);
    let parameters = [out, 0].map(u64::to_le_bytes).concat();
    let launch = Launch {
        is_cooperative: false,
        kernel: "test",
        grid: [1; 3].into(),
        block: [32, 1, 1].into(),
        dynamic_shared_bytes: 8,
        parameters: &parameters,
    };
    device.launch(&program, &launch, Control { instruction_budget: Some(100_000), ..Control::default() }).ok()?;
    let mut word = [0; 4];
    device.read(out, &mut word).ok().map(|()| u32::from_le_bytes(word))
}

#[test]
fn a_module_runs_as_it_is_saved() {
    assert_eq!(run(SAMPLE), Some(4));
}

#[test]
fn damaged_text_gives_errors_and_no_panic() {
    let words: Vec<&str> = SAMPLE.split_inclusive([' ', '.', ',', '[', '{', '(']).collect();
    let mut random = Random(7);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut damaged = words.clone();
        let at = random.below(words.len() as u64) as usize;
        match random.below(3) {
            0 => damaged.truncate(at),
            1 => damaged[at] = "",
            _ => damaged[at] = random.pick(&words),
        }
        refused += u32::from(run(&damaged.concat()).is_none());
    }
    assert!(refused > 2000, "only {refused} were refused");
}

#[test]
fn errors_point_at_their_cause() {
    let deep = format!(".global .u32 x = {}1;", "(".repeat(100_000));
    let cases = [
        (".entry k() {\n add.u32 %r1, 1, 1; }", "`%r1` is not declared", "%r1"),
        (".entry k() {\n { inner: } bra inner; }", "`inner` is not declared", "inner;"),
        (".entry k() {\n .reg .b32 r<2>; mov.u32 r2, 0; }", "`r2` is not declared", "r2"),
        (".entry k() { a:\n a: }", "defined twice", "a: }"),
        (".entry k() { ret\n }", "expected a constant, found `}`", "}"),
        (".global .u8 x[2] =\n {1, 2, 3};", "no room", "3}"),
        ("\n.shared .u32 s = 1;", "cannot be initialized", "= 1"),
        (".shared .u32 s;\n .global .u64 p = generic(s);", "names `s`", "p ="),
        ("\n.const .b8 big[65537];", "constant memory is limited", "big"),
        ("\n.global .u64 x = 99999999999999999999;", "not a number", "999"),
        ("\n/* open", "never ends", "/*"),
        (&format!("\n{deep}"), "nests deeper", "("),
    ];
    for (text, message, place) in cases {
        let text = format!("{HEADER}{text}");
        let error = Device::default().load(&text).err().unwrap();
        assert!(
            error.message.contains(message) && text[error.offset..].starts_with(place) && error.line == 5,
            "{error}"
        );
    }
}
