//! Asynchronous copies, stores and reductions. Each completes as it is issued, so only the sanitizer
//! notices a missing wait.

use warpsmith_ptx::syntax::Type::{B16, B64, Pred, U32};
use warpsmith_ptx::syntax::{Keyword, Space};

use super::atomic::Reduction;
use super::load_store::{SCOPES, ignore_cache_hints, store_values};
use super::{mbarrier, tensor_map};
use crate::FaultKind;
use crate::decode::{Decoded, Decoder, require};
use crate::machine::{Context, Event, Slot, Step, each_lane};
use crate::memory::{Access, Address, Pointer, windows};
use crate::sanitizer::{Queue, Semantics};

/// The alignment and the granule of a bulk copy.
const BULK_UNIT: u32 = 16;

pub fn copy(d: &mut Decoder) -> Decoded {
    d.required(&[Keyword::Async])?;
    if let Some(operation) = d.one_of(&[Keyword::CommitGroup, Keyword::WaitGroup, Keyword::WaitAll, Keyword::Prefetch])
    {
        use Keyword::{Bulk, Dim1, Dim2, Dim3, Dim4, Dim5, L2, Read, Tensor, Tile};
        let queue = if d.flag(Bulk) { Queue::BulkCopies } else { Queue::Copies };
        group(d, queue, operation)?;
        ignore_cache_hints(d, 0);
        d.ignore(&[Read, L2, Tensor, Tile, Dim1, Dim2, Dim3, Dim4, Dim5]);
        d.space();
        Ok(())
    } else if d.flag(Keyword::Mbarrier) {
        arrive_when_done(d)
    } else if d.flag(Keyword::Bulk) {
        if d.flag(Keyword::Tensor) { tensor_map::copy(d) } else { bulk(d) }
    } else {
        small(d)
    }
}

/// Commits a group or waits for some, which matters only to the sanitizer.
pub fn group(d: &mut Decoder, queue: Queue, operation: Keyword) -> Decoded {
    match operation {
        Keyword::CommitGroup => d.watch_groups(queue, true, None),
        Keyword::WaitAll => d.watch_groups(queue, true, Some(0)),
        Keyword::WaitGroup => {
            let [spared] = d.operands()?;
            d.watch_groups(queue, false, Some(d.immediate(spared)? as u32));
        }
        _ => {}
    }
    Ok(())
}

/// `cp.async`, of 4, 8 or 16 bytes. What lies beyond the source's size becomes zero.
fn small(d: &mut Decoder) -> Decoded {
    ignore_cache_hints(d, 3);
    require((d.space(), d.space()) == (Space::Shared, Space::Global))?;
    let limit = d.optional_operand(3);
    let [to, from, size] = d.operands()?;
    let (to, from, size) = (d.address(to, Space::Shared)?, d.address(from, Space::Global)?, d.immediate(size)? as u64);
    require(matches!(size, 4 | 8 | 16))?;
    let (none, all) = (d.constant(0, U32), d.constant(size, U32));
    let limit = match limit {
        Some(ignores) if d.declared_type(ignores) == Some(Pred) => {
            let ignores = d.source(ignores, Pred)?;
            d.computed(U32, |d, limit| d.select(limit, [none, all, ignores]))
        }
        Some(limit) => d.source(limit, U32)?,
        None => all,
    };
    d.emit_per_lane(move |cx, lane| {
        let mut bytes = [0; 16];
        match cx.value(limit, lane) {
            0 => {}
            limit if limit <= size => {
                cx.load_bytes(cx.pointer(from, lane), &mut bytes[..limit as usize], size as u32, lane)?
            }
            limit => {
                let detail = format!("a copy of {size} bytes has a source of {limit}");
                return Err(cx.fault(lane, FaultKind::IllegalInstruction, detail));
            }
        }
        cx.store_bytes(cx.pointer(to, lane), &bytes[..size as usize], size as u32, lane)
    });
    Ok(())
}

/// Without `.noinc`, the arrival is first added to what is pending, so the two cancel.
fn arrive_when_done(d: &mut Decoder) -> Decoded {
    d.required(&[Keyword::Arrive])?;
    d.type_among(&[B64])?;
    let (arrivals, space) = (i64::from(d.flag(Keyword::Noinc)), d.space());
    let [barrier] = d.operands()?;
    let barrier = d.address(barrier, space)?;
    d.emit(move |cx| {
        cx.note_tracked_copies(barrier);
        each_lane(cx.active).try_for_each(|lane| {
            mbarrier::update(cx, cx.pointer(barrier, lane), lane, |state| state.pending -= arrivals).map(drop)
        })
    });
    Ok(())
}

/// How a bulk copy delivers its bytes and reports them.
#[derive(Clone, Copy)]
pub struct Delivery {
    barrier: Option<Address>,
    /// A bit for each block of the cluster that gets a copy.
    multicast: Option<Slot>,
}

impl Delivery {
    /// Takes the operands beyond the first `required`.
    pub fn read(d: &mut Decoder, required: usize, space: Space) -> Decoded<Self> {
        ignore_cache_hints(d, required);
        let is_multicast = d.flag(Keyword::MulticastCluster);
        let has_barrier = d.required(&[Keyword::CompleteBytes, Keyword::BulkGroup])? == Keyword::CompleteBytes;
        require(d.operands.len() == required + usize::from(is_multicast) + usize::from(has_barrier))?;
        let multicast =
            is_multicast.then(|| d.optional_operand(required)).flatten().map(|mask| d.source(mask, B16)).transpose()?;
        let barrier = d.optional_operand(required).map(|barrier| d.address(barrier, space)).transpose()?;
        Ok(Self { barrier, multicast })
    }

    /// Calls `write` with the destination in each block that gets a copy, and reports `size` bytes there.
    pub fn deliver(
        self,
        cx: &mut Context,
        to: Pointer,
        size: u64,
        lane: usize,
        mut write: impl FnMut(&mut Context, Pointer) -> Step,
    ) -> Step {
        let ranks = self.multicast.map(|mask| cx.value(mask, lane) as u32 & 0xffff);
        for rank in each_lane(ranks.unwrap_or(1)) {
            let mapped = |pointer: Pointer| match ranks {
                Some(_) => {
                    Pointer { space: Space::SharedCluster, address: windows::in_block(pointer.address, rank as u64) }
                }
                None => pointer,
            };
            write(cx, mapped(to))?;
            if let Some(barrier) = self.barrier {
                mbarrier::complete_bytes(cx, mapped(cx.pointer(barrier, lane)), size, lane)?;
            }
        }
        Ok(())
    }
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`.
fn bulk(d: &mut Decoder) -> Decoded {
    let (to_space, from_space) = (d.space(), d.space());
    require(to_space != Space::Generic && from_space != Space::Generic)?;
    let reduction = d.flag(Keyword::Reduce).then(|| Reduction::read(d)).transpose()?;
    require(reduction.is_none_or(|reduction| reduction.ty.bits() <= 64))?;
    let delivery = Delivery::read(d, 3, to_space)?;
    let [to, from, size] = d.operands()?;
    let (to, from, size) = (d.address(to, to_space)?, d.address(from, from_space)?, d.source(size, U32)?);
    d.emit_per_lane(move |cx, lane| {
        let bytes = read_bulk(cx, cx.pointer(from, lane), cx.value(size, lane), lane)?;
        delivery.deliver(cx, cx.pointer(to, lane), bytes.len() as u64, lane, |cx, to| {
            cx.locate_range(to, bytes.len() as u64, BULK_UNIT, Access::Store, lane)?;
            write_or_reduce(cx, to, &bytes, reduction, lane)
        })
    });
    Ok(())
}

fn read_bulk(cx: &mut Context, from: Pointer, size: u64, lane: usize) -> Result<Vec<u8>, Event> {
    if !size.is_multiple_of(BULK_UNIT.into()) {
        return Err(cx.fault(
            lane,
            FaultKind::Misaligned,
            format!("a bulk copy of {size} bytes, which is not a multiple of {BULK_UNIT}"),
        ));
    }
    cx.locate_range(from, size, BULK_UNIT, Access::Load, lane)?;
    let mut bytes = vec![0; size as usize];
    cx.load_bytes(from, &mut bytes, BULK_UNIT, lane)?;
    Ok(bytes)
}

pub fn write_or_reduce(cx: &mut Context, to: Pointer, bytes: &[u8], reduction: Option<Reduction>, lane: usize) -> Step {
    let Some(reduction) = reduction else { return cx.store_bytes(to, bytes, 1, lane) };
    let size = reduction.ty.bytes() as usize;
    bytes.chunks(size).enumerate().try_for_each(|(index, element)| {
        let value = element.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        reduction.update(cx, to.plus((index * size) as u64), value, lane)
    })
}

/// The two addresses of `st.async` and `red.async`.
fn remote_addresses(d: &mut Decoder) -> Decoded<(Address, Address)> {
    d.required(&[Keyword::CompleteBytes])?;
    d.ignore(&SCOPES);
    d.ignore(&[Keyword::Weak]);
    let space = d.space();
    let [to, _, barrier] = d.operands()?;
    Ok((d.address(to, space)?, d.address(barrier, space)?))
}

pub fn store(d: &mut Decoder) -> Decoded {
    let ((to, barrier), ty, length) = (remote_addresses(d)?, d.ty()?, d.vector_length());
    require(matches!(ty.bits(), 32 | 64))?;
    let values = d.sources(&d.operands[1], length, ty)?;
    store_values(d, to, &values, Semantics::queued(Queue::Barrier));
    d.emit_per_lane(move |cx, lane| {
        mbarrier::complete_bytes(cx, cx.pointer(barrier, lane), (ty.bytes() * length).into(), lane)
    });
    Ok(())
}

pub fn reduce(d: &mut Decoder) -> Decoded {
    let ((to, barrier), reduction) = (remote_addresses(d)?, Reduction::read(d)?);
    require(matches!(reduction.ty.bits(), 32 | 64))?;
    let value = d.source(&d.operands[1], reduction.ty)?;
    d.emit_per_lane(move |cx, lane| {
        reduction.update(cx, cx.pointer(to, lane), cx.value(value, lane), lane)?;
        mbarrier::complete_bytes(cx, cx.pointer(barrier, lane), reduction.ty.bytes().into(), lane)
    });
    Ok(())
}
