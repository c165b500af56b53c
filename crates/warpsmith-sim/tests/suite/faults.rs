//! What a kernel can do wrong, and what it is told.

use warpsmith_sim::FaultKind::{self, *};
use warpsmith_sim::{Dim3, LaunchError};

use crate::harness::kernel;
use crate::memory::{BUILT_INS, c_string};

#[test]
fn each_fault_has_its_kind_its_thread_and_its_particulars() {
    let declarations = format!(
        "{BUILT_INS} {} .shared .align 16 .b32 s[4]; .const .b32 c;
        .func forever() {{ call forever; }} .func takes_word(.param .b32 x) {{ .reg .b64 d; ld.param.b64 d, [x]; }}",
        c_string("text", "x > 0")
    );
    let cases: [(&str, FaultKind, u32, &str); 24] = [
        ("ld.u32 r1, [own+4]", OutOfBounds, 63, "0 bytes past the end of `data` (256 bytes)"),
        ("st.global.u8 [own+-3], 0", OutOfBounds, 0, "3 bytes before the start of `data`"),
        ("ld.v2.u32 {r1, r2}, [own]", Misaligned, 1, "not a multiple of 8"),
        ("mov.u64 d1, 0; ld.u32 r1, [d1]", OutOfBounds, 0, "a null pointer"),
        ("cvt.u32.u64 r1, data; cvt.u64.u32 d1, r1; ld.u32 r1, [d1]", OutOfBounds, 0, "outside every allocation"),
        ("mov.u64 d1, s; ld.u32 r1, [d1]", OutOfBounds, 0, "generic load"),
        ("cvta.shared.u64 d1, s; ld.shared.u32 r1, [d1]", OutOfBounds, 0, "shared load"),
        ("cvta.shared.u64 d1, s; ld.global.u32 r1, [d1]", OutOfBounds, 0, "a generic address of shared"),
        (
            "mov.u32 r1, s; ld.shared.u32 r2, [r1+12]; ld.shared.u32 r3, [r1+16]",
            OutOfBounds,
            0,
            "0 bytes past the end of shared",
        ),
        (
            ".local .b32 l[4]; mov.u32 r1, l; mad.lo.u32 r1, id, 4, r1; st.local.u32 [r1], 0",
            OutOfBounds,
            4,
            "the thread's stack",
        ),
        (
            ".local .b32 l; cvta.local.u64 d1, l; red.add.u32 [d1], 1",
            IllegalInstruction,
            0,
            "local memory does not allow",
        ),
        ("cvta.const.u64 d1, c; st.u32 [d1], 1", IllegalInstruction, 0, "const memory does not allow"),
        ("call takes_word, (id)", OutOfBounds, 0, "of the parameter `x` (4 bytes)"),
        ("call (d1), malloc, (8); st.u32 [d1+8], 0", OutOfBounds, 0, "a block from `malloc`"),
        ("call (d1), malloc, (8); call free, (d1); call free, (d1)", OutOfBounds, 0, "`free` of"),
        ("setp.eq.u32 p1, id, 45; @p1 trap", Trap, 45, "`trap`"),
        ("mov.u64 d1, text; call __assertfail, (d1, d1, 12, d1, 1)", Assertion, 0, ":12: x > 0: `x > 0`"),
        ("call forever", StackOverflow, 0, "calls nest"),
        ("alloca.u64 d1, 600000", StackOverflow, 31, "local memory"),
        ("t: .callprototype _ (); call data, t", IllegalInstruction, 0, "no device function"),
        (
            "t: .callprototype _ (.reg .b64 _); mov.u64 d1, takes_word; call d1, (d1), t",
            IllegalInstruction,
            0,
            "has (4) -> ()",
        ),
        ("shr.u32 r1, id, 5; bar.sync r1", Deadlock, 0, "barrier 0 waits for 2 warps, of which only 1"),
        ("setp.lt.u32 p1, id, 40; @p1 bar.sync 0; @!p1 bar.warp.sync -1", Deadlock, 32, "0xffffff00"),
        (
            "mbarrier.init.b64 [s], 99; bar.sync 0; w: mbarrier.try_wait.parity.b64 p1, [s], 0; @!p1 bra w",
            Deadlock,
            0,
            "phase",
        ),
    ];
    for (code, kind, thread, detail) in cases {
        let fault = kernel(64, &format!("{code};")).after(&declarations).fault();
        assert!((fault.kind, fault.thread.x) == (kind, thread) && fault.detail.contains(detail), "`{code}`: {fault}");
    }
}

#[test]
fn a_fault_names_its_block_and_its_lines() {
    let declarations = ".file 1 \"/home/zo\\303\\253\" \"saxpy.cu\"
        .func inner(.reg .b64 p) {
            .loc 1 17 5, function_name $name, inlined_at 1 2 3
            st.u32 [p], 0; // here
        }";
    let kernel = kernel(8, "call inner, (own);").blocks(3).on([0; 21]).after(declarations);
    let line = kernel.text().lines().position(|line| line.ends_with("// here")).unwrap() + 1;
    let fault = kernel.fault();
    assert_eq!((fault.block, fault.thread, fault.ptx_line), (Dim3::new(2, 0, 0), Dim3::new(5, 0, 0), line as u32));
    assert_eq!((&fault.function[..], &fault.source.unwrap().to_string()[..]), ("inner", "/home/zoë/saxpy.cu:17"));
}

#[test]
fn what_cannot_be_simulated_is_named_before_anything_runs() {
    let cases = [
        ("tex.1d.v4.f32.s32 {r1, r2, r3, r4}, [d1, {r5}]", "`tex.1d.v4.f32.s32`"),
        ("add.frobnicate.u32 r1, r1, r1", "`add.frobnicate.u32`"),
        ("add.sat.u32 r1, r1, r1", "`add.sat.u32`"),
        ("add.u64 d1, r1, r1", "a `.b32` register stands where a `.u64` is needed"),
        ("add.u32 r1, r1", "expected 3 operands"),
        ("call missing", "`missing` is declared but not defined"),
        ("call takes_word, (d1)", "the call has the sizes in bytes (8) -> (), but `takes_word` has (4) -> ()"),
    ];
    let declarations = ".extern .func missing(); .func takes_word(.reg .b32 x) { }";
    for (code, message) in cases {
        let run = kernel(1, &format!("st.u32 [own], 1; {code};")).after(declarations).attempt();
        assert!(
            matches!(&run.result, Err(LaunchError::Unsupported(error)) if error.message.contains(message)),
            "{:?}",
            run.result
        );
        assert_eq!(run.words, [0]);
    }
    kernel(1, "st.u32 [own], 1;").after(".entry unrelated() { frobnicate; }").gives(|_| 1);
}

#[test]
fn a_declaration_with_an_initializer_is_refused() {
    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.extern .global .u64 table[21] = {7};";
    let error = warpsmith_sim::Device::default().load(ptx).err().unwrap();
    assert!(error.message.contains("`table`: an `.extern` variable cannot have an initializer"), "{error}");
}
