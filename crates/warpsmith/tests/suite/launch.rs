//! `warpsmith run`, on the simulator.

use crate::program::{Folder, finish, trials};

trials![
    ptx_runs_from_a_file_or_a_pipe,
    saved_buffers_keep_their_headers_and_inputs_stay,
    a_file_named_twice_is_one_buffer,
    structs_are_passed_in_c_layout,
    kernels_can_print,
    statistics_and_timings_are_printed,
    a_wrong_launch_writes_nothing,
    a_fault_shows_thread_ptx_and_source,
];

const SAXPY: &str = "--device sim --grid 4 --block 256 --arg i32:1000 --arg f32:2";

fn ptx_runs_from_a_file_or_a_pipe(folder: &Folder) {
    let view = "y.npy: f32[1000] = [1.0, 3.0, 5.0, 7.0, ..., 1993.0, 1995.0, 1997.0, 1999.0] (999 of 1000 changed)\n";
    let ptx = folder.succeeds("compile saxpy.ll").stdout;
    folder.write("saxpy.ptx", format!("\u{feff}{}", ptx.replace('\n', "\r\n")));
    for (input, stdin) in [("saxpy.ptx", ""), ("-", &ptx)] {
        let said =
            finish(&mut folder.command(&format!("run {input} {SAXPY} --arg x.npy --arg y.npy")), stdin.as_bytes(), 0);
        assert_eq!((said.stdout.as_str(), said.stderr.as_str()), (view, ""));
    }
}

fn saved_buffers_keep_their_headers_and_inputs_stay(folder: &Folder) {
    let mut matrix = folder.bytes("y.npy");
    let (old, new) = (b"False, 'shape': (1000,), }", b"True, 'shape': (10, 100),}");
    let place = matrix.windows(old.len()).position(|window| window == old).unwrap();
    matrix[place..][..old.len()].copy_from_slice(new);
    folder.write("données/m.npy", &matrix);

    let said = folder.succeeds(&format!("run saxpy.ll {SAXPY} --arg x.npy --arg données/m.npy --out new/folder"));
    assert_eq!(said.stdout, "");
    assert_eq!(folder.bytes("données/m.npy"), matrix);
    assert_eq!(folder.bytes("new/folder/x.npy"), folder.bytes("x.npy"));
    matrix.truncate(matrix.len() - 4000);
    matrix.extend((0..1000u16).flat_map(|i| f32::from(2 * i + 1).to_le_bytes()));
    assert_eq!(folder.bytes("new/folder/m.npy"), matrix);
}

fn a_file_named_twice_is_one_buffer(folder: &Folder) {
    folder.write("alias.ll", folder.text("saxpy.ll").replace("noalias ", ""));
    let said = folder.succeeds(&format!("run alias.ll {SAXPY} --arg x.npy --arg ./x.npy"));
    assert!(said.stdout.starts_with("x.npy: f32[1000] = [0.0, 3.0, 6.0,") && said.stdout.lines().count() == 1);
}

fn structs_are_passed_in_c_layout(folder: &Folder) {
    let source = "
        %Job = type { i8, ptr, { i16, double } }
        define ptx_kernel void @k(half %h, ptr byval(%Job) align 16 %job) {
          %whole = load %Job, ptr %job
          %small = extractvalue %Job %whole, 0
          %out = extractvalue %Job %whole, 1
          %wide = extractvalue %Job %whole, 2, 1
          %a = sitofp i8 %small to float
          %b = fptrunc double %wide to float
          %c = fpext half %h to float
          %ab = fmul float %a, %b
          %abc = fadd float %ab, %c
          store float %abc, ptr %out
          ret void
        }";
    folder.write("job.ll", source);
    let said = folder
        .succeeds("run job.ll --device sim --grid 1 --block 1 --arg f16:0.25 --arg {i8:-3,y.npy,{i16:7,f64:1.5}}");
    assert!(said.stdout.starts_with("y.npy: f32[1000] = [-4.25, 1.0,"), "{}", said.stdout);
}

fn kernels_can_print(folder: &Folder) {
    let said = folder.succeeds("run saxpy.ll hello.ll --kernel hello --device sim --grid 2 --block 2,1,1");
    let lines =
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(block, thread)| format!("hello from block {block}, thread {thread}\n"));
    assert_eq!(said.stdout, lines.concat());
}

fn statistics_and_timings_are_printed(folder: &Folder) {
    folder.write(
        "k.ptx",
        ".version 7.8\n.target sm_90\n.address_size 64\n.entry k() { .reg .b32 a; mov.b32 a, 1; ret; }",
    );
    let said = folder.succeeds("run k.ptx --device sim --grid 2,3 --block 5 --stats --threads 1");
    assert!(
        said.stdout.starts_with("60 thread-instructions in ") && said.stdout.contains(" a second"),
        "{}",
        said.stdout
    );
    // The result is that of one launch, however many are timed.
    let said = folder.succeeds(&format!("run saxpy.ll {SAXPY} --arg x.npy --arg y.npy --bench 3"));
    assert!(said.stdout.contains("[1.0, 3.0,") && said.stdout.contains("\n3 launches: median "), "{}", said.stdout);
}

fn a_wrong_launch_writes_nothing(folder: &Folder) {
    folder.write("cut.npy", &folder.bytes("x.npy")[..1000]);
    folder.write("other/y.npy", folder.bytes("y.npy"));
    let fails = |change: (&str, &str), status, phrases: &[&str]| {
        let line = format!("run saxpy.ll {SAXPY} --arg x.npy --arg y.npy --out out");
        assert!(line.contains(change.0));
        folder.fails(&line.replace(change.0, change.1), status, phrases);
    };
    fails(("--arg y.npy", ""), 1, &["`saxpy` takes 4 arguments, not 3"]);
    fails(("i32:1000", "i64:1000"), 1, &["argument 1", "`i64:1000`"]);
    fails(("i32:1000", "f32:1000"), 1, &["argument 1", "an integer"]);
    fails(("f32:2", "i32:2"), 1, &["argument 2", "a float"]);
    fails(("x.npy", "f64:1"), 1, &["argument 3"]);
    fails(("x.npy", "missing.npy"), 1, &["cannot read `missing.npy`"]);
    fails(("x.npy", "cut.npy"), 1, &["cut.npy", "shape"]);
    fails(("256", "2048"), 1, &["1024"]);
    fails(("--grid 4", "--grid 1,65536"), 1, &["65535"]);
    fails(("--grid 4", "--grid 0"), 1, &["grid"]);
    fails(("--out", "--shared-bytes 1000000 --out"), 1, &["shared"]);
    fails(("--out", "--kernel daxpy --out"), 1, &["`daxpy`", "`saxpy`"]);
    fails(("saxpy.ll", "saxpy.ll hello.ll"), 2, &["--kernel"]);
    fails(("i32:1000", "1000"), 2, &["i32:5"]);
    fails(("--grid 4", "--grid 1,2,3,4"), 2, &["three dimensions"]);
    fails(("--grid 4", ""), 2, &["--grid"]);
    fails(("x.npy", "other/y.npy"), 2, &["both be saved"]);
    fails(("--out out", "--out ."), 2, &["overwrite an input"]);
}

fn a_fault_shows_thread_ptx_and_source(folder: &Folder) {
    let ptx = ".version 7.8\n.target sm_90\n.address_size 64\n.file 1 \"k.cu\"\n.entry k(.param .u64 p) {\n.reg .b64 a;\n\
               ld.param.u64 a, [p];\n.loc 1 12 3\n  st.u32 [a+4000], 1;\nret;\n}";
    let launch = "--device sim --grid 1 --block 1 --arg x.npy --out out";
    folder.write("k.ptx", ptx);
    let phrases = ["out of bounds", "thread (0, 0, 0)", "x.npy", "k.ptx:9:3", "st.u32 [a+4000], 1;", "k.cu:12"];
    folder.fails(&format!("run k.ptx {launch}"), 1, &phrases);
    folder.write("k.ptx", ptx.replace("st.u32", "frob.u32"));
    folder.fails(&format!("run k.ptx {launch}"), 1, &["frob", "k.ptx:9"]);
    folder.fails(&format!("run saxpy.ll {SAXPY} --arg u64:0 --arg y.npy"), 1, &["`saxpy`", "<PTX of saxpy.ll>:"]);
}
