//! The host's side: limits, statistics, and ways to stop a kernel.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};

use warpsmith_sim::{Control, Device, Launch, LaunchError, MemoryError, Volume, Volumes};

use crate::harness::{HEADER, kernel};

#[test]
fn a_launch_is_held_to_the_limits_of_device_and_kernel() {
    let text = format!(
        "{HEADER} .entry plain() {{ .shared .b8 s[1024]; st.shared.u8 [s], 0; }} .entry exact() .reqntid 8, 4 {{ }}
        .entry small() .maxntid 64 {{ }} .entry pairs() .reqnctapercluster 2 {{ }} .entry takes(.param .u32 x) {{ }}"
    );
    let mut device = Device::default();
    let program = device.load(&text).unwrap();
    let cases = [
        ("plain", [1, 1, 1], [32, 32, 1], 226 << 10, None),
        ("plain", [1, 1, 1], [1, 1, 1], (226 << 10) + 1, Some("shared memory")),
        ("plain", [0, 1, 1], [1, 1, 1], 0, Some("a grid of")),
        ("plain", [1, 65536, 1], [1, 1, 1], 0, Some("a grid of")),
        ("plain", [1, 1, 1], [33, 32, 1], 0, Some("a block of")),
        ("plain", [1, 1, 1], [1, 1, 65], 0, Some("a block of")),
        ("exact", [1, 1, 1], [32, 1, 1], 0, Some(".reqntid")),
        ("small", [1, 1, 1], [8, 8, 1], 0, None),
        ("small", [1, 1, 1], [65, 1, 1], 0, Some(".maxntid")),
        ("pairs", [3, 1, 1], [1, 1, 1], 0, Some("do not divide")),
        ("takes", [1, 1, 1], [1, 1, 1], 0, Some("takes 4 bytes")),
        ("absent", [1, 1, 1], [1, 1, 1], 0, Some("no kernel named `absent`")),
    ];
    for (kernel, grid, block, dynamic_shared_bytes, refusal) in cases {
        let launch = Launch {
            kernel,
            grid: grid.into(),
            block: block.into(),
            dynamic_shared_bytes,
            parameters: &[],
            is_cooperative: false,
        };
        match (device.launch(&program, &launch, Control::default()), refusal) {
            (Ok(_), None) => {}
            (Err(LaunchError::Invalid(message)), Some(refusal)) if message.contains(refusal) => {}
            (other, _) => panic!("{launch:?} gave {other:?}"),
        }
    }
}

#[test]
fn every_thread_of_a_three_dimensional_grid_runs_once_and_variables_last() {
    let index = |axis: &str| {
        format!(
            "mov.u32 a, %nctaid.{axis}; mov.u32 b, %ctaid.{axis}; mad.lo.u32 i, i, a, b;
            mov.u32 a, %ntid.{axis}; mov.u32 b, %tid.{axis}; mad.lo.u32 i, i, a, b;"
        )
    };
    let text = format!(
        "{HEADER} .global .u32 visits[2520]; .const .u32 step = 1;
        .entry visit() {{ .reg .b32 a, b, i; .reg .b64 p; mov.u32 i, 0; {}
        mov.u64 p, visits; mad.wide.u32 p, i, 4, p; ld.const.u32 a, [step]; red.global.add.u32 [p], a; }}",
        ["z", "y", "x"].map(index).concat()
    );
    let mut device = Device::default();
    let program = device.load(&text).unwrap();
    let launch = Launch {
        kernel: "visit",
        grid: [2, 3, 4].into(),
        block: [7, 5, 3].into(),
        dynamic_shared_bytes: 0,
        parameters: &[],
        is_cooperative: false,
    };
    device.launch(&program, &launch, Control::default()).unwrap();
    device.write(program.variable("step").unwrap().address, &[10]).unwrap();
    device.launch(&program, &launch, Control::default()).unwrap();
    let mut visits = [[0; 4]; 2520];
    device.read(program.variable("visits").unwrap().address, visits.as_flattened_mut()).unwrap();
    assert_eq!(visits, [[11, 0, 0, 0]; 2520]);
}

#[test]
fn instructions_are_counted_for_each_thread_that_reaches_them() {
    // The harness adds 6. A thread passes through the loop `id + 1` times.
    let body = "mov.u32 r1, 0; again: setp.lt.u32 p1, r1, id; add.u32 r1, r1, 1; @p1 bra again; bar.sync 0; ret;";
    for threads in [1, 4] {
        let run =
            kernel(50, body).blocks(40).launch(Control { threads: NonZeroUsize::new(threads), ..Control::default() });
        let statistics = run.result.unwrap();
        assert_eq!(statistics.thread_instructions, (0..2000).map(|id| 6 + 1 + 3 * (id + 1) + 2).sum());
        assert_eq!(statistics.threads, threads);
    }
}

#[test]
fn traffic_is_counted_in_bytes_requests_and_sectors() {
    // Volumes for each warp, of which there are six.
    let volume = |bytes: u64, sectors: u64| Volume { bytes: 6 * bytes, requests: 6, sectors: 6 * sectors };
    let none = Volumes::default();
    let cases = [
        ("ld.global.u32 r1, [own];", Volumes { loads: volume(128, 4), ..none }),
        ("ld.u32 r1, [own+4];", Volumes { loads: volume(128, 5), ..none }),
        ("ld.global.v2.u32 {r1, r2}, [data];", Volumes { loads: volume(256, 1), ..none }),
        ("mad.wide.u32 d1, id, 32, data; st.global.u8 [d1], 1;", Volumes { stores: volume(32, 32), ..none }),
        ("elect.sync _|p1, -1; @p1 red.add.u64 [data], 1;", Volumes { atomics: volume(8, 1), ..none }),
        ("cp.async.ca.shared.global [s], [own], 4;", Volumes { loads: volume(128, 4), ..none }),
        ("cvta.shared.u64 d1, s; ld.u32 r1, [d1];", none),
    ];
    for (body, expected) in cases {
        let mut kernel = kernel(64, body).after(".shared .b32 s;").blocks(3).on([0; 2048]);
        assert_eq!(kernel.attempt().result.unwrap().traffic, None);
        kernel.watch.traffic = true;
        let traffic = kernel.attempt().result.unwrap().traffic.unwrap();
        assert_eq!(traffic.total(), expected, "{body}");
        assert!(traffic.buffers.iter().all(|buffer| buffer.name == "data"));
    }
}

#[test]
fn the_blocks_of_a_cooperative_launch_are_all_resident() {
    // A barrier in the driver's workspace. The plain load shows no sign of spinning.
    let body = "mov.u32 r1, %envreg1; mov.u32 r2, %envreg2; mov.b64 d1, {r2, r1}; mov.u32 r3, %nctaid.x;
        red.add.u32 [d1+4], 1; wait: ld.u32 r4, [d1+4]; setp.lt.u32 p1, r4, r3; @p1 bra wait; st.u32 [own], r4;";
    let mut barrier = kernel(1, body).blocks(20);
    barrier.is_cooperative = true;
    barrier.gives(|_| 20);

    for (threads, shared_kib, most) in [(32, 0, 32 * 132), (1024, 0, 2 * 132), (32, 100, 2 * 132), (32, 227, 132)] {
        for blocks in [most, most + 1] {
            let mut empty = kernel(threads, "").blocks(blocks).on([]);
            (empty.is_cooperative, empty.dynamic_shared_bytes) = (true, shared_kib << 10);
            let is_refused = matches!(empty.attempt().result, Err(LaunchError::Invalid(_)));
            assert_eq!(is_refused, blocks > most, "{blocks} blocks of {threads}");
        }
    }
}

#[test]
fn an_endless_kernel_can_be_stopped() {
    let endless = kernel(32, "again: bra again;").blocks(4);
    let budgeted = endless.launch(Control { instruction_budget: Some(1_000_000), ..Control::default() });
    assert_eq!(budgeted.result, Err(LaunchError::BudgetExhausted));

    let cancel = AtomicBool::new(false);
    let mut progress = |progress: warpsmith_sim::Progress| cancel.store(progress.total_blocks == 4, Ordering::Relaxed);
    let cancelled =
        endless.launch(Control { cancel: Some(&cancel), progress: Some(&mut progress), ..Control::default() });
    assert_eq!(cancelled.result, Err(LaunchError::Cancelled));
}

#[test]
fn memory_is_limited_and_can_be_freed() {
    let mut device = Device::with_memory_limit(1000);
    let first = device.allocate(600, "first").unwrap();
    assert_eq!(device.allocate(600, "second"), Err(MemoryError::OutOfMemory { requested: 600, limit: 1000 }));
    assert!(device.write(first + 599, &[0, 0]).is_err());
    device.free(first).unwrap();
    assert!(device.read(first, &mut [0]).is_err() && device.free(first).is_err());
    assert_eq!(device.allocate(600, "second").unwrap() % 256, 0);
}
