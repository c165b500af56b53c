//! Special registers.

use warpsmith_ptx::syntax::{Special, Type};

use crate::Dim3;
use crate::decode::Decoder;
use crate::limits::{MULTIPROCESSORS, WARPS_PER_MULTIPROCESSOR};
use crate::machine::{Context, LANES, Slot, lanes};
use crate::memory::windows::SHARED_START;

/// The time that passes between two looks at a clock.
const TICKS_PER_READING: u64 = 32;

pub fn read(d: &mut Decoder, register: Special, component: u8, ty: Type) -> Slot {
    use Special::*;
    let result = d.scratch(ty);
    let axis = usize::from(component);
    match register {
        Tid if axis < 3 && !result.is_wide() => d.emit(move |cx| {
            cx.write_row(result, cx.grid.thread_positions[cx.threads.warp][axis]);
            Ok(())
        }),
        Tid | Laneid | LanemaskEq | LanemaskLe | LanemaskLt | LanemaskGe | LanemaskGt => d.emit(move |cx| {
            let value = |lane: usize| match register {
                Tid => cx.grid.thread_positions[cx.threads.warp].get(axis).map_or(0, |positions| positions[lane]),
                LanemaskEq => 1 << lane,
                LanemaskLe => u32::MAX >> (LANES - 1 - lane),
                LanemaskLt => (1 << lane) - 1,
                LanemaskGe => u32::MAX << lane,
                LanemaskGt => u32::MAX << lane << 1,
                _ => lane as u32,
            };
            cx.set_values(result, &lanes(|lane| value(lane).into()));
            Ok(())
        }),
        _ => d.emit(move |cx| {
            let value = uniform(cx, register, axis);
            cx.set_values(result, &[value; LANES]);
            Ok(())
        }),
    }
    result
}

/// A register that is the same for all lanes of a warp.
fn uniform(cx: &mut Context, register: Special, axis: usize) -> u64 {
    use Special::*;
    let grid = cx.grid;
    let along = |dimensions: Dim3| <[u32; 3]>::from(dimensions).get(axis).map_or(0, |&value| value.into());
    let block = cx.cluster.blocks[cx.rank].position;
    match register {
        Ntid => along(grid.block),
        Ctaid => along(block),
        Nctaid => along(grid.blocks),
        Clusterid => along(grid.clusters.position(cx.cluster.index)),
        Nclusterid => along(grid.clusters),
        ClusterCtaid => along(grid.cluster.position(cx.rank as u64)),
        ClusterNctaid => along(grid.cluster),
        ClusterCtarank => cx.rank as u64,
        ClusterNctarank => grid.cluster.count(),
        IsExplicitCluster => u64::from(grid.is_explicit_cluster).wrapping_neg(),
        Warpid => cx.threads.warp as u64,
        Nwarpid => WARPS_PER_MULTIPROCESSOR,
        Smid => (cx.cluster.index * grid.cluster.count() + cx.rank as u64) % MULTIPROCESSORS,
        Nsmid => MULTIPROCESSORS,
        Gridid => grid.id,
        DynamicSmemSize => grid.dynamic_shared_bytes.into(),
        TotalSmemSize => grid.shared_bytes.next_multiple_of(128).into(),
        AggrSmemSize => (SHARED_START + grid.shared_bytes.next_multiple_of(128)).into(),
        ReservedSmemOffsetBegin | ReservedSmemOffset0 | ReservedSmemOffset1 => SHARED_START.into(),
        ReservedSmemOffsetEnd | ReservedSmemOffsetCap => (SHARED_START + grid.code.reserved_shared_bytes).into(),
        Clock | Clock64 | ClockHi | Globaltimer | GlobaltimerLo | GlobaltimerHi => {
            cx.cluster.clock += TICKS_PER_READING;
            cx.cluster.clock >> if matches!(register, ClockHi | GlobaltimerHi) { 32 } else { 0 }
        }
        Envreg if axis == 1 => grid.workspace.unwrap_or(0) >> 32,
        Envreg if axis == 2 => grid.workspace.unwrap_or(0) & 0xffff_ffff,
        // The registers that only a driver or a profiler sets.
        _ => 0,
    }
}
