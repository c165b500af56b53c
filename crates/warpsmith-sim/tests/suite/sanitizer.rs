//! The sanitizer: each rule on both sides of its line, as `sanitizer.txt` has them, and what a report says.

use warpsmith_sim::{Control, Device, Dim3, Launch, LaunchError, Watch};

use crate::harness::{HEADER, Kernel, Random, kernel};

const SANITIZE: Watch = Watch { sanitize: true, traffic: false };

const DECLARATIONS: &str = "
    .shared .align 128 .b32 s[256]; .shared .align 8 .b32 t[4];
    .extern .func (.param .b64 block) malloc(.param .b64 size);
    .extern .func free(.param .b64 block);
    .func await(.reg .b32 barrier, .reg .b32 parity) {
        .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [barrier], parity; @!over bra again;
    }
    .func sync_grid(.reg .b64 counter, .reg .b32 blocks) {
        .reg .pred p; .reg .b32 r; bar.sync 0; mov.u32 r, %tid.x; setp.ne.u32 p, r, 0; @p bra done;
        red.release.gpu.add.u32 [counter], 1;
        again: ld.acquire.gpu.u32 r, [counter]; setp.lt.u32 p, r, blocks; @p bra again;
        done: bar.sync 0;
    }
    .func (.reg .b32 old) swap(.reg .b64 at, .reg .b32 guess, .reg .b32 new) { atom.cas.b32 old, [at], guess, new; }
    .func (.param .b32 out) same(.param .b32 in) { .reg .b32 r; ld.param.b32 r, [in]; st.param.b32 [out], r; }
    .func (.reg .b32 out) leftover(.reg .b32 sets) {
        .local .b32 v; .reg .pred p; setp.ne.u32 p, sets, 0; @p st.local.u32 [v], 1; ld.local.u32 out, [v];
    }";

const PRELUDE: &str = "
    .local .align 8 .b8 l[32]; .local .b32 m; .reg .b32 s0, t0, mine, next, far, value; .reg .pred first, early, zeroth;
    mov.u32 s0, s; mov.u32 t0, t; mad.lo.u32 mine, r2, 4, s0; xor.b32 next, mine, 4; xor.b32 far, mine, 128;
    add.u32 value, id, 1; setp.eq.u32 first, r2, 0; setp.lt.u32 early, r2, 32; setp.eq.u32 zeroth, r0, 0;";

fn sanitized(threads: u32, blocks: u32, body: &str) -> Kernel {
    let mut kernel =
        kernel(threads, &format!("{PRELUDE}\n{body}")).after(DECLARATIONS).blocks(blocks).on(vec![0; 10_000]);
    kernel.watch = SANITIZE;
    kernel
}

/// The kind of each finding, and of the fault.
fn verdicts(kernel: &Kernel) -> Vec<String> {
    let run = kernel.attempt();
    let fault = run.result.err().map(|error| match error {
        LaunchError::Fault(fault) => fault.kind.to_string(),
        other => panic!("{other}\n{}", kernel.text()),
    });
    run.findings.iter().map(|finding| finding.kind.to_string()).chain(fault).collect()
}

/// The body with all its needed parts, or else without the one of this index. Also returns what that should cause.
fn variant(body: &str, broken: Option<usize>) -> (String, Option<&str>) {
    let mut pieces = body.split("<<");
    let (mut text, mut expected) = (pieces.next().unwrap().to_owned(), None);
    for (index, piece) in pieces.enumerate() {
        let (part, rest) = piece.split_once(">>").unwrap();
        let (kind, choices) = part.split_once(": ").unwrap();
        let (right, wrong) = choices.split_once(" | ").unwrap_or((choices, ""));
        text.extend([if broken == Some(index) { wrong } else { right }, rest]);
        expected = expected.or((broken == Some(index)).then_some(kind));
    }
    (text, expected)
}

#[test]
fn correct_kernels_are_clean_and_each_slip_is_found() {
    let mut failures = Vec::new();
    for case in include_str!("sanitizer.txt").split("\n\n").filter(|paragraph| !paragraph.starts_with("//")) {
        let (title, body) = case.split_once('\n').unwrap();
        let shape: Vec<u32> = title
            .split(':')
            .next()
            .unwrap()
            .split(' ')
            .map(|word| word.trim_start_matches('x').parse().unwrap())
            .collect();
        let cluster = shape.get(2).map(|size| format!(".reqnctapercluster {size}")).unwrap_or_default();
        for broken in (0..body.matches("<<").count()).map(Some).chain([None]) {
            let (body, expected) = variant(body, broken);
            let found = verdicts(&sanitized(shape[0], shape[1], &body).marked(&cluster));
            if !expected.map_or(found.is_empty(), |kind| found.iter().any(|found| found.starts_with(kind))) {
                failures.push(format!("{title}: expected {expected:?}, found {found:?} in\n{body}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// Random accesses of random widths between random barriers, against a check of every pair of them.
#[test]
fn races_are_those_that_comparing_all_pairs_finds() {
    const THREADS: u64 = 64;
    let (mut random, mut racy) = (Random(7), 0);
    for round in 0..400 {
        // Each access has its thread, its bytes, whether it writes, and the barriers of block and warp before it.
        let (mut body, mut accesses, mut barriers) = (String::new(), Vec::new(), [0, 0]);
        let is_shared = round % 2 == 0;
        body += if is_shared { "cvta.shared.u64 d4, s;" } else { "mov.u64 d4, data;" };
        for step in 1..=random.below(8) + 2 {
            let (size, writes, first, count) = (
                1 << random.below(4),
                random.below(3) == 0,
                random.below(8) * 16 + random.pick(&[0, 0, 5]),
                random.pick(&[1, 2, 40, 64]),
            );
            let (start, stride) = (random.below(3) * size, if writes { size } else { random.pick(&[0, size]) });
            let access =
                if writes { "st.u{} [d1], d2;" } else { "ld.u{} d3, [d1];" }.replace("{}", &(8 * size).to_string());
            body += &format!(
                "sub.u32 r3, id, {first}; setp.lt.u32 p1, r3, {count}; mad.wide.u32 d1, r3, {stride}, d4;
                add.u64 d1, d1, {start}; mov.u64 d2, {}; @p1 {access}",
                step * 0x0101_0101_0101_0101
            );
            for thread in first..(first + count).min(2 * THREADS) {
                let start = start + (thread - first) * stride + if is_shared { (thread / THREADS) << 20 } else { 0 };
                accesses.push((thread, start..start + size, writes, barriers));
            }
            let level = random.below(3) as usize;
            body += ["bar.sync 0;", "bar.warp.sync -1;", ""][level];
            barriers.iter_mut().skip(level).for_each(|count| *count += 1);
        }
        let expected = accesses.iter().any(|(a, a_bytes, a_writes, a_barriers)| {
            accesses.iter().any(|(b, b_bytes, _, b_barriers)| {
                let is_ordered = a == b
                    || a / THREADS == b / THREADS && a_barriers[0] != b_barriers[0]
                    || a / 32 == b / 32 && a_barriers[1] != b_barriers[1];
                *a_writes && a_bytes.start < b_bytes.end && b_bytes.start < a_bytes.end && !is_ordered
            })
        });
        racy += u32::from(expected);
        assert_eq!(!verdicts(&sanitized(THREADS as u32, 2, &body)).is_empty(), expected, "{body}");
    }
    assert!((80..320).contains(&racy), "{racy} of the programs race");
}

#[test]
fn a_report_names_both_sides_once_and_the_run_goes_on() {
    let body = r#"st.shared.u32 [mine], 0; bar.sync 0;
        .loc 1 5 1
        st.shared.u32 [mine], value;
        .loc 1 6 1
        ld.shared.u32 r3, [next]; ld.shared.u32 r3, [far];
        .loc 1 7 1
        ld.local.u32 r4, [m];
        .loc 1 8 1
        st.shared.u32 [mine+512], r4; ld.shared.u32 r5, [mine+512]; setp.eq.u32 p1, r5, 1;
        .loc 1 9 1
        @p1 ret; st.u32 [own], value;"#;
    let run = sanitized(64, 3, body).after(&format!(".file 1 \"k.cu\"\n{DECLARATIONS}")).attempt();
    assert_eq!(run.words[..192], (1..=192).collect::<Vec<_>>());
    assert_eq!(
        run.findings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "race on the shared variable `s` at byte 132
  block (0, 0, 0), thread (33, 0, 0) writes in `test` at k.cu:5
  block (0, 0, 0), thread (32, 0, 0) reads in `test` at k.cu:6",
            "uninitialized read of the local variable `m`
  block (0, 0, 0), thread (32, 0, 0) reads in `test` at k.cu:7
  block (0, 0, 0), thread (32, 0, 0) branches on the value in `test` at k.cu:9"
        ]
    );
    let detail = sanitized(1, 1, "st.shared.u32 [s+1028], 0;").fault().detail;
    assert!(detail.ends_with("4 bytes past the end of the shared variable `s` (1024 bytes)"), "{detail}");
}

#[test]
fn fresh_buffers_stay_uninitialized_until_something_writes_them() {
    let text = format!(
        "{HEADER} .entry copy(.param .u64 to, .param .u64 from) {{ .reg .b32 r; .reg .b64 a;
        ld.param.u64 a, [from]; ld.global.u32 r, [a]; ld.param.u64 a, [to]; st.global.u32 [a], r; }}"
    );
    let mut device = Device::default();
    device.watch(SANITIZE);
    let program = device.load(&text).unwrap();
    let [a, b, out] = ["a", "b", "out"].map(|name| device.allocate(16, name).unwrap());
    let copy = |device: &mut Device, addresses: [u64; 2]| {
        let (parameters, one) = (addresses.map(u64::to_le_bytes), Dim3::new(1, 1, 1));
        let launch = Launch::new("copy", one, one, parameters.as_flattened());
        (0..2).for_each(|_| _ = device.launch(&program, &launch, Control::default()).unwrap());
        device.take_findings().iter().map(|finding| finding.headline()).collect::<Vec<_>>()
    };
    assert_eq!(copy(&mut device, [out, a]), ["uninitialized read of the buffer `a`"]);
    device.write(a, &[1; 4]).unwrap();
    device.fill(a + 4, &[2], 4).unwrap();
    assert!(copy(&mut device, [a + 8, a]).is_empty());
    device.copy(b, a, 16).unwrap();
    for word in 0..4 {
        assert_eq!(copy(&mut device, [out, b + 4 * word]).is_empty(), word < 3);
    }
}
