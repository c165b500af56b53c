//! `mbarrier`: a barrier in shared memory that counts arrivals and bytes of asynchronous copies.

use warpsmith_ptx::syntax::Keyword;
use warpsmith_ptx::syntax::Type::{B32, B64, Pred, U32};

use super::integer::extend;
use super::load_store::SCOPES;
use crate::FaultKind;
use crate::decode::{Decoded, Decoder};
use crate::machine::{Context, Event, LANES, Slot, each_lane};
use crate::memory::{Address, Pointer};

const COUNT_BITS: u32 = 20;
const COUNT_LIMIT: i64 = (1 << COUNT_BITS) - 1;
/// Set in every barrier that has been initialized.
const VALID: u64 = 1 << 62;

/// A barrier's 64 bits are opaque, and so is the copy of them that an arrival returns.
#[derive(Clone, Copy)]
pub struct State {
    pub expected: i64,
    pub pending: i64,
    pub bytes: i64,
    parity: bool,
}

impl State {
    fn unpack(bits: u64) -> Self {
        Self {
            expected: extend(bits, COUNT_BITS, false),
            pending: extend(bits >> COUNT_BITS, COUNT_BITS, false),
            bytes: extend(bits >> (2 * COUNT_BITS), COUNT_BITS + 1, true),
            parity: bits >> 63 != 0,
        }
    }

    fn pack(self) -> u64 {
        let bytes = self.bytes & ((2 << COUNT_BITS) - 1);
        (self.expected | self.pending << COUNT_BITS | bytes << (2 * COUNT_BITS)) as u64
            | VALID
            | u64::from(self.parity) << 63
    }
}

fn read(cx: &mut Context, barrier: Pointer, lane: usize) -> Result<State, Event> {
    match cx.unwatched(|cx| cx.load(barrier, 8, lane))? {
        bits if bits & VALID != 0 => Ok(State::unpack(bits)),
        _ => Err(cx.fault(
            lane,
            FaultKind::IllegalInstruction,
            format!("no `mbarrier` was initialized at {:#x}", barrier.address),
        )),
    }
}

fn write(cx: &mut Context, barrier: Pointer, state: State, lane: usize) -> Result<(), Event> {
    let State { expected, pending, bytes, .. } = state;
    if ![expected, pending, bytes.abs()].iter().all(|count| (0..=COUNT_LIMIT).contains(count)) {
        let detail = format!("an `mbarrier` would have {pending} of {expected} arrivals and {bytes} bytes pending");
        return Err(cx.fault(lane, FaultKind::IllegalInstruction, detail));
    }
    cx.cluster.stalls = 0;
    cx.store(barrier, 8, state.pack(), lane)
}

/// Changes a barrier's counts, ends its phase if nothing is pending then, and returns its earlier state.
pub fn update(cx: &mut Context, barrier: Pointer, lane: usize, change: impl FnOnce(&mut State)) -> Result<u64, Event> {
    let earlier = read(cx, barrier, lane)?;
    let mut state = earlier;
    change(&mut state);
    if state.pending == 0 && state.bytes == 0 {
        state = State { pending: state.expected, parity: !state.parity, ..state };
        cx.note_phase_end(barrier);
    }
    cx.unwatched(|cx| write(cx, barrier, state, lane))?;
    Ok(earlier.pack())
}

/// Reports bytes of an asynchronous copy as done.
pub fn complete_bytes(cx: &mut Context, barrier: Pointer, bytes: u64, lane: usize) -> Result<(), Event> {
    cx.note_tracked_bytes(barrier, lane);
    update(cx, barrier, lane, |state| state.bytes -= bytes as i64).map(drop)
}

pub fn mbarrier(d: &mut Decoder) -> Decoded {
    use Keyword::*;
    d.ignore(&[Relaxed, Acquire, Release]);
    d.ignore(&SCOPES);
    d.type_among(&[B64])?;
    let space = d.space();
    match d.required(&[Init, Inval, Arrive, ArriveDrop, ExpectTx, CompleteTx, TestWait, TryWait, PendingCount])? {
        PendingCount => {
            let (result, state) = d.typed(U32, [B64])?;
            d.each(result, state, |[state]| State::unpack(state).pending as u64);
        }
        Inval => {
            let [barrier] = d.operands()?;
            let barrier = d.address(barrier, space)?;
            d.emit_per_lane(move |cx, lane| cx.store(cx.pointer(barrier, lane), 8, 0, lane));
        }
        operation @ (Init | ExpectTx | CompleteTx) => {
            let [barrier, count] = d.operands()?;
            let (barrier, count) = (d.address(barrier, space)?, d.source(count, U32)?);
            d.emit_per_lane(move |cx, lane| {
                let (barrier, count) = (cx.pointer(barrier, lane), cx.value(count, lane) as i64);
                match operation {
                    Init => {
                        write(cx, barrier, State { expected: count, pending: count, bytes: 0, parity: false }, lane)
                    }
                    ExpectTx => update(cx, barrier, lane, |state| state.bytes += count).map(drop),
                    _ => complete_bytes(cx, barrier, count as u64, lane),
                }
            });
        }
        operation @ (Arrive | ArriveDrop) => {
            let count = match d.optional_operand(2) {
                Some(count) => d.source(count, U32)?,
                None => d.constant(1, U32),
            };
            let [result, barrier] = d.operands()?;
            let (result, barrier) = (d.target(result, B64)?, d.address(barrier, space)?);
            arrive(d, result, barrier, count, operation == ArriveDrop);
        }
        operation => {
            d.optional_operand(3);
            let by_parity = d.flag(Parity);
            let [result, barrier, phase] = d.operands()?;
            let (result, barrier) = (d.target(result, Pred)?, d.address(barrier, space)?);
            let phase = d.source(phase, if by_parity { B32 } else { B64 })?;
            wait(d, result, barrier, phase, operation == TryWait);
        }
    }
    Ok(())
}

fn arrive(d: &mut Decoder, result: Slot, barrier: Address, count: Slot, drops: bool) {
    let counts_bytes = d.flag(Keyword::ExpectTx);
    d.ignore(&[Keyword::NoComplete]);
    d.emit(move |cx| {
        let mut states = [0; LANES];
        cx.note_mbarrier_arrival(barrier);
        for lane in each_lane(cx.active) {
            let count = cx.value(count, lane) as i64;
            let (arrivals, bytes) = if counts_bytes { (1, count) } else { (count, 0) };
            states[lane] = update(cx, cx.pointer(barrier, lane), lane, |state| {
                state.bytes += bytes;
                state.pending -= arrivals;
                state.expected -= if drops { arrivals } else { 0 };
            })?;
        }
        cx.set_values(result, &states);
        Ok(())
    });
}

/// `phase` is a parity, or a state from an arrival. A phase is over once the barrier's parity differs from its own.
fn wait(d: &mut Decoder, result: Slot, barrier: Address, phase: Slot, may_block: bool) {
    d.emit(move |cx| {
        let mut over = 0;
        for lane in each_lane(cx.active) {
            let awaited = cx.value(phase, lane);
            let parity = if phase.is_wide() { State::unpack(awaited).parity } else { awaited & 1 != 0 };
            over |= u32::from(read(cx, cx.pointer(barrier, lane), lane)?.parity != parity) << lane;
        }
        if over == 0 {
            if may_block { cx.wait_for_timeout()? } else { cx.poll() }
        }
        cx.note_mbarrier_wait(barrier, over);
        cx.write(result, |lane| over >> lane & 1 != 0);
        Ok(())
    });
}
