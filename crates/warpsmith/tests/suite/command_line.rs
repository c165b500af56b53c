//! `warpsmith compile` and `warpsmith check`, and the library beside them.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use warpsmith::{OptLevel, Options, Source};

use crate::program::{Folder, finish, trials};

trials![
    every_way_in_and_out_gives_the_same_ptx,
    files_as_users_save_them_give_the_same_ptx,
    bad_input_is_located_and_spares_the_output,
    a_file_cut_off_anywhere_never_crashes,
    wrong_usage_exits_with_2,
    the_examples_in_the_help_are_understood,
    bash_completes_flags,
    flags_for_another_language_say_so,
    outputs_keep_their_links_permissions_and_descriptors,
    flags_reach_the_ptx_from_the_program_and_the_library,
    several_inputs_are_linked,
    libdevice_is_read_only_when_needed,
    ir_and_cubins_can_be_emitted,
    passes_can_be_timed_dumped_and_disabled,
    warnings_go_to_standard_error,
];

/// Shows each floating-point choice in its PTX.
pub const ARITHMETIC: &str = "
define float @arithmetic(float %x, float %y) {
  %product = fmul float %x, %y
  %sum = fadd float %product, %x
  %quotient = fdiv float %sum, %y
  %root = call float @llvm.sqrt.f32(float %quotient)
  ret float %root
}
declare float @llvm.sqrt.f32(float)
define ptr addrspace(3) @same(ptr addrspace(3) %pointer) {
  ret ptr addrspace(3) %pointer
}
";

const SINE: &str = "
declare float @__nv_sinf(float)
define float @sine(float %x) {
  %y = call float @__nv_sinf(float %x)
  ret float %y
}
";

fn every_way_in_and_out_gives_the_same_ptx(folder: &Folder) {
    let said = folder.succeeds("compile saxpy.ll");
    assert!(said.stdout.contains(".entry saxpy") && said.stdout.contains(".target sm_75") && said.stderr.is_empty());
    assert_eq!(folder.succeeds("compile saxpy.ll -o out.ptx").stdout, "");
    assert_eq!(folder.text("out.ptx"), said.stdout);
    assert_eq!(folder.succeeds("compile saxpy.ll -o /dev/stdout --threads 1 --repeat 3").stdout, said.stdout);
    assert_eq!(finish(&mut folder.command("compile - -o -"), &folder.bytes("saxpy.ll"), 0).stdout, said.stdout);
    assert_eq!(folder.succeeds("compile saxpy.ll -o /dev/null").stdout, "");
    assert_eq!(folder.succeeds("check saxpy.ll").stdout, "");
}

fn files_as_users_save_them_give_the_same_ptx(folder: &Folder) {
    let (clean, ptx) = (folder.text("saxpy.ll"), folder.succeeds("compile saxpy.ll").stdout);
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace("  ", "\t").into_bytes(),
        clean.replace('\n', "\n    ").into_bytes(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}").into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [b"; Latin-1: gr\xf6\xdfe\n", clean.as_bytes()].concat(),
    ];
    for variant in variants {
        folder.write("größe 核/my kernel.txt", variant);
        finish(folder.command("compile").args(["größe 核/my kernel.txt", "-o", "größe 核/é.ptx"]), b"", 0);
        assert_eq!(folder.text("größe 核/é.ptx"), ptx);
    }
}

fn bad_input_is_located_and_spares_the_output(folder: &Folder) {
    folder.write("out.ptx", "precious");
    let kernel = |body: &str| format!("define ptx_kernel void @k(ptr %p) {{\n{body}\n  ret void\n}}\n");
    let redux = "%r = call i32 @llvm.nvvm.redux.sync.add(i32 1, i32 -1)\nstore i32 %r, ptr %p";
    for (source, phrases) in [
        ("define ptx_kernel void @k(ptr %p) {\n  store i32 1,".to_owned(), ["bad.ll:1", "cut off"]),
        (kernel("frobnicate i32 1"), ["bad.ll:2", "`frobnicate`"]),
        (kernel("store i32 %missing, ptr %p"), ["bad.ll:2", "%missing"]),
        (kernel("%v = load i32, ptr %p\nstore float %v, ptr %p"), ["bad.ll:3", "float"]),
        (kernel(redux) + "declare i32 @llvm.nvvm.redux.sync.add(i32, i32)", ["bad.ll:2", "sm_80"]),
        ("target triple = \"x86_64-pc-linux-gnu\"\n".to_owned() + &kernel(""), ["bad.ll:1", "x86_64"]),
    ] {
        folder.write("bad.ll", source);
        for line in ["compile bad.ll -o out.ptx", "compile bad.ll -o new.ptx", "check bad.ll", "llc bad.ll"] {
            assert_eq!(folder.fails(line, 1, &phrases).stdout, "");
        }
    }
    folder.fails("compile missing.ll -o out.ptx", 1, &["cannot read `missing.ll`"]);
    folder.fails("compile . -o out.ptx", 1, &["cannot read `.`"]);
    folder.fails("compile x.npy -o out.ptx", 1, &["x.npy"]);
    folder.fails("compile out.ptx", 1, &["is PTX, not LLVM IR"]);
    folder.fails("compile saxpy.ll -o nowhere/out.ptx", 1, &["cannot write `nowhere/out.ptx`"]);
    folder.fails("compile saxpy.ll -o /dev/full", 1, &["cannot write `/dev/full`"]);
    folder.write("cut.bc", b"BC\xc0\xde\x35\x14\0\0");
    folder.fails("compile cut.bc -o out.ptx", 1, &["cut.bc"]);
    File::create(folder.path("huge.ll")).unwrap().set_len(2 << 30).unwrap();
    folder.fails("compile huge.ll -o out.ptx", 1, &["limit of 1024 MiB"]);
}

fn a_file_cut_off_anywhere_never_crashes(folder: &Folder) {
    let source = folder.text("hello.ll");
    let body = source.find("define").unwrap() + 1..=source.find('}').unwrap();
    for end in 0..source.len() {
        match warpsmith::compile(&[Source::new("cut.ll", &source[..end])], &Options::default()) {
            Ok(_) => assert!(!body.contains(&end), "{end} bytes compile"),
            Err(error) => {
                assert!(error.to_string().contains("cut.ll:") && !error.to_string().contains("internal"), "{error}")
            }
        }
    }
}

fn wrong_usage_exits_with_2(folder: &Folder) {
    folder.fails("compile", 2, &["INPUT"]);
    folder.fails("assemble saxpy.ll", 2, &["assemble"]);
    folder.fails("compile saxpy.ll --target sm_52", 2, &["sm_52", "sm_75"]);
    folder.fails("compile saxpy.ll -O4", 2, &["0, 1, 2 and 3"]);
    folder.fails("compile saxpy.ll --ftz=maybe", 2, &["maybe"]);
    folder.fails("compile saxpy.ll --disable-pass=nonsense", 2, &["nonsense"]);
    folder.fails("compile saxpy.ll -o ./saxpy.ll", 2, &["overwrite an input"]);
}

fn the_examples_in_the_help_are_understood(folder: &Folder) {
    for command in ["", "compile ", "run ", "check "] {
        let help = folder.succeeds(&format!("{command}--help")).stdout;
        for example in help.split_once("Examples:\n").unwrap().1.lines() {
            folder.fails(&example.replace("  warpsmith ", "").replace('\'', ""), 1, &["cannot read"]);
        }
    }
}

fn bash_completes_flags(folder: &Folder) {
    let ask = "COMP_WORDS=(warpsmith run --san); COMP_CWORD=2; _warpsmith warpsmith --san run; echo ${COMPREPLY[@]}";
    let script = folder.succeeds("completions bash").stdout + ask;
    assert_eq!(finish(&mut Command::new("bash"), script.as_bytes(), 0).stdout, "--sanitize\n");
}

fn flags_for_another_language_say_so(folder: &Folder) {
    folder.write("graph.sdfg", "{}");
    folder.write("pasted", "def fusion(fd):\n  fd.add_output(T0)");
    folder.fails("compile saxpy.ll graph.sdfg", 1, &["`graph.sdfg` is an SDFG", "alone"]);
    folder.fails("llc pasted", 1, &["`pasted` is a fusion"]);
    folder.fails("run graph.sdfg --arg x.npy", 2, &["--set NAME=VALUE"]);
    folder.fails("run graph.sdfg --set N", 2, &["NAME=VALUE"]);
    folder.fails("run pasted --set N=4", 2, &["give a fusion `--arg`"]);
    folder.fails("run pasted --grid 1", 2, &["its own launches"]);
    folder.fails("compile pasted --arg 4x4", 2, &["[8,1024]"]);
    folder.fails("compile saxpy.ll --arg x.npy", 2, &["for running a kernel"]);
    folder.fails("run hello.ll --grid 1 --block 1 --sanitize --device gpu", 2, &["needs the simulator"]);
}

fn outputs_keep_their_links_permissions_and_descriptors(folder: &Folder) {
    let ptx = folder.succeeds("compile saxpy.ll -o -").stdout;
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;

    folder.write("real/old.ptx", "old");
    fs::set_permissions(folder.path("real/old.ptx"), Permissions::from_mode(0o640)).unwrap();
    for (link, file) in [("to-old.ptx", "real/old.ptx"), ("to-new.ptx", "real/new.ptx")] {
        symlink(file, folder.path(link)).unwrap();
        folder.succeeds(&format!("compile saxpy.ll -o {link}"));
        assert!(folder.path(link).is_symlink());
        assert_eq!(folder.text(file), ptx);
    }
    folder.write("log", "before\n");
    assert_eq!([mode("real/old.ptx"), mode("real/new.ptx")], [0o640, mode("log")]);
    assert_eq!(fs::read_dir(folder.path("real")).unwrap().count(), 2, "no temporary file is left");

    let log = File::options().append(true).open(folder.path("log")).unwrap();
    assert!(folder.command("compile saxpy.ll -o /dev/stdout").stdout(log).status().unwrap().success());
    assert_eq!(folder.text("log"), format!("before\n{ptx}"));

    let closed_pipe = std::io::pipe().unwrap().1;
    let mut talkative = folder.command("compile saxpy.ll --time-passes");
    assert!(talkative.stdout(closed_pipe.try_clone().unwrap()).stderr(closed_pipe).status().unwrap().success());
}

fn flags_reach_the_ptx_from_the_program_and_the_library(folder: &Folder) {
    folder.write("a.ll", ARITHMETIC);
    let plain = Options::default;
    for (flags, options, sign) in [
        ("--target sm_90a", plain().target("sm_90a".parse().unwrap()), ".target sm_90a"),
        ("--ftz=true -O0", plain().ftz(true).opt_level(OptLevel::O0), "div.rn.ftz.f32"),
        ("--prec-div=false -O1", plain().prec_div(false).opt_level(OptLevel::O1), "div.full.f32"),
        ("--prec-sqrt=false -O2", plain().prec_sqrt(false).opt_level(OptLevel::O2), "sqrt.approx.f32"),
        ("--fmad=false --fmad=true", plain().fmad(true), "fma.rn.f32"),
    ] {
        let ptx = folder.succeeds(&format!("compile a.ll {flags}")).stdout;
        assert!(ptx.contains(sign) && !folder.succeeds("compile a.ll").stdout.contains(sign), "{flags}:\n{ptx}");
        assert_eq!(warpsmith::compile(&[Source::new("a.ll", ARITHMETIC)], &options).unwrap().ptx(), ptx);
    }
    let short = folder.succeeds("compile a.ll --short-pointers").stdout;
    assert!(!short.contains(".b64") && folder.succeeds("compile a.ll").stdout.contains(".b64"), "{short}");
    assert_eq!(
        warpsmith::compile(&[Source::new("a.ll", ARITHMETIC)], &plain().short_pointers(true)).unwrap().ptx(),
        short
    );
}

fn several_inputs_are_linked(folder: &Folder) {
    let ptx = folder.succeeds("compile saxpy.ll hello.ll").stdout;
    assert!(ptx.contains(".entry saxpy") && ptx.contains(".entry hello"));
    folder.write("again.ll", folder.bytes("saxpy.ll"));
    folder.fails("compile saxpy.ll again.ll", 1, &["saxpy", "again.ll:5"]);
}

fn libdevice_is_read_only_when_needed(folder: &Folder) {
    folder.write("sine.ll", SINE);
    let ptx = folder.succeeds("compile sine.ll").stdout;
    assert!(ptx.contains("fma.rn.f32") && !ptx.contains(".extern"), "{ptx}");

    // The folder that a variable names comes before all others.
    folder.write("broken/nvvm/libdevice/libdevice.10.bc", b"BC\xc0\xde");
    finish(folder.command("compile saxpy.ll").env("CUDA_HOME", "broken"), b"", 0);
    assert!(finish(folder.command("compile sine.ll").env("CUDA_HOME", "broken"), b"", 1).stderr.contains("libdevice"));

    let libdevice = crate::toolkit_file("nvvm/libdevice/libdevice.10.bc");
    let mut named = folder.command("compile sine.ll --libdevice");
    assert_eq!(finish(named.arg(&libdevice).env("CUDA_HOME", "broken"), b"", 0).stdout, ptx);
    folder.fails("compile sine.ll --libdevice missing.bc", 1, &["cannot read `missing.bc`"]);
    let lost = warpsmith::compile(&[Source::new("sine.ll", SINE)], &Options::default().libdevice("missing.bc"));
    assert!(lost.unwrap_err().to_string().contains("cannot read libdevice at `missing.bc`"));
}

fn ir_and_cubins_can_be_emitted(folder: &Folder) {
    let ir = folder.succeeds("compile saxpy.ll --emit ir").stdout;
    assert!(ir.contains("saxpy") && !ir.contains(".entry"), "{ir}");
    folder.succeeds("compile saxpy.ll --emit cubin --target sm_90 -o saxpy.cubin");
    assert!(folder.bytes("saxpy.cubin").starts_with(b"\x7fELF"));
    folder.write(
        "asm.ll",
        "define ptx_kernel void @k() {\n call void asm sideeffect \"nonsense;\", \"\"()\n ret void\n}",
    );
    folder.fails("compile asm.ll --emit cubin -o saxpy.cubin", 1, &["ptxas", "nonsense"]);
}

fn passes_can_be_timed_dumped_and_disabled(folder: &Folder) {
    let timed = folder.succeeds("compile saxpy.ll --time-passes --verify-each");
    assert_eq!(timed.stdout, folder.succeeds("compile saxpy.ll").stdout);
    for stage in ["read", "inline", "write", "total"] {
        assert!(timed.stderr.contains(&format!(" us  {stage}\n")), "{}", timed.stderr);
    }
    let caller = "define float @twice(float %x) {\n %y = call float @arithmetic(float %x, float %x)\n ret float %y\n}";
    folder.write("a.ll", [ARITHMETIC, caller].concat());
    let dumped = folder.succeeds("compile a.ll --dump-after inline");
    assert!(dumped.stderr.starts_with("; after inline\n") && dumped.stderr.contains("twice"), "{}", dumped.stderr);
    assert!(!dumped.stdout.contains("call"));
    assert!(folder.succeeds("compile a.ll --disable-pass inline").stdout.contains("call"));
}

fn warnings_go_to_standard_error(folder: &Folder) {
    let source = "@tile = addrspace(3) global i32 0\ndefine ptr addrspace(3) @f() {\n ret ptr addrspace(3) @tile\n}";
    folder.write("zero.ll", source);
    let said = folder.succeeds("compile zero.ll --repeat 2");
    assert!(said.stderr.starts_with("warning") && said.stderr.contains("zero.ll:1"), "{}", said.stderr);
    let output = warpsmith::compile(&[Source::new("zero.ll", source)], &Options::default()).unwrap();
    assert_eq!(output.warnings().map(|warning| format!("{warning}\n")).collect::<String>(), said.stderr);
    assert_eq!(output.ptx(), said.stdout);
}
