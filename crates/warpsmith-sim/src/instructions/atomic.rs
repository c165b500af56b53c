//! Atomic operations and fences. All are sequentially consistent and of the widest scope, which is always allowed.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use warpsmith_ptx::syntax::Type::{self, *};
use warpsmith_ptx::syntax::{Keyword, Space};

use super::integer::extend;
use super::load_store::{self, SCOPES, ignore_cache_hints};
use crate::decode::{Decoded, Decoder, require};
use crate::float::native::{canonical, flush_if, passing_nan};
use crate::float::{Format, Rounding};
use crate::machine::{Context, LANES, Slot, Step, each_lane};
use crate::memory::{Access, Address, Pointer};
use crate::sanitizer::{Scope, Semantics};

const ORDERS: [Keyword; 4] = [Keyword::Relaxed, Keyword::Acquire, Keyword::Release, Keyword::AcqRel];

/// How an atomic operation makes a new value out of the old one.
#[derive(Clone, Copy)]
pub struct Reduction {
    operation: Keyword,
    pub ty: Type,
}

impl Reduction {
    pub fn read(d: &mut Decoder) -> Decoded<Self> {
        use Keyword::{Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor};
        d.ignore(&ORDERS);
        d.ignore(&SCOPES);
        d.ignore(&[Keyword::Noftz]);
        Self::new(d.required(&[Add, Min, Max, And, Or, Xor, Inc, Dec, Exch, Cas])?, d.ty()?)
    }

    pub fn new(operation: Keyword, ty: Type) -> Decoded<Self> {
        use Keyword::{Add, Cas, Exch, Max, Min};
        require(match ty {
            B16 | B128 => matches!(operation, Exch | Cas),
            F32 | F64 => operation == Add,
            F16 | F16x2 | Bf16 | Bf16x2 => matches!(operation, Add | Min | Max),
            _ => matches!(ty, B32 | B64 | U32 | U64 | S32 | S64),
        })?;
        Ok(Self { operation, ty })
    }

    /// `replacement` is for `.cas`. The unit that adds singles in global memory flushes subnormals.
    #[inline]
    fn apply(self, old: u64, operand: u64, replacement: u64, is_global: bool) -> u64 {
        let Self { operation, ty } = self;
        let key = |value| {
            i128::from(extend(value, ty.bits(), ty.is_signed())) & if ty.is_signed() { -1 } else { u64::MAX.into() }
        };
        match (operation, Format::of(ty)) {
            _ if ty == F32 => {
                let [a, b] = [old, operand].map(|bits| flush_if(is_global, f32::from_bits(bits as u32)));
                canonical(flush_if(is_global, a + b)).to_bits().into()
            }
            _ if ty == F64 => {
                let [a, b] = [old, operand].map(f64::from_bits);
                passing_nan(a + b, [a, b]).to_bits()
            }
            (_, Some(format)) => {
                let half = |shift: u32| match [old, operand].map(|bits| bits >> shift & 0xffff) {
                    [a, b] if operation != Keyword::Add => format.extreme(a, b, operation == Keyword::Max),
                    [a, b] => {
                        format.round(format.unpack(a).plus(format.unpack(b), Rounding::Nearest), Rounding::Nearest)
                    }
                };
                half(0) | half(16) << 16
            }
            (Keyword::Add, _) => old.wrapping_add(operand),
            (Keyword::Min, _) => key(old).min(key(operand)) as u64,
            (Keyword::Max, _) => key(old).max(key(operand)) as u64,
            (Keyword::And, _) => old & operand,
            (Keyword::Or, _) => old | operand,
            (Keyword::Xor, _) => old ^ operand,
            (Keyword::Inc, _) if key(old) >= key(operand) => 0,
            (Keyword::Inc, _) => old + 1,
            (Keyword::Dec, _) if old != 0 && key(old) <= key(operand) => old - 1,
            (Keyword::Cas, _) if key(old) == key(operand) => replacement,
            (Keyword::Cas, _) => old,
            _ => operand,
        }
    }

    /// Updates the element at `pointer`.
    pub fn update(self, cx: &mut Context, pointer: Pointer, operand: u64, lane: usize) -> Step {
        let host = cx.locate(pointer, self.ty.bytes(), Access::Atomic, lane)?;
        cx.count_piece(pointer, self.ty.bytes().into(), Access::Atomic);
        cx.watch_piece_update(pointer, host, self.ty.bytes(), lane);
        // SAFETY: the element was located.
        unsafe { self.update_at(host, pointer, [operand; 2]) };
        Ok(())
    }

    /// Returns the element's old value, and whether it changed.
    ///
    /// # Safety
    /// `host` must be where `pointer` was located, for at least an element.
    #[inline]
    unsafe fn update_at(self, host: *mut u8, pointer: Pointer, [operand, replacement]: [u64; 2]) -> (u64, bool) {
        let is_global = pointer.resolved().space == Space::Global;
        let mut has_changed = false;
        macro_rules! update {
            ($atomic:ty, $word:ty) => {{
                // SAFETY: the caller's promise, which covers the alignment too.
                let element = unsafe { <$atomic>::from_ptr(host.cast()) };
                let mut replace = |old: $word| {
                    let new = self.apply(old.into(), operand, replacement, is_global) as $word;
                    has_changed = new != old;
                    has_changed.then_some(new)
                };
                if is_global {
                    u64::from(element.fetch_update(SeqCst, SeqCst, replace).unwrap_or_else(|old| old))
                } else {
                    // One host thread runs all that can reach this shared memory.
                    let old = element.load(Relaxed);
                    element.store(replace(old).unwrap_or(old), Relaxed);
                    u64::from(old)
                }
            }};
        }
        let old = match self.ty.bits() {
            16 => update!(AtomicU16, u16),
            32 => update!(AtomicU32, u32),
            _ => update!(AtomicU64, u64),
        };
        (old, has_changed)
    }
}

pub fn atomic(d: &mut Decoder, returns: bool) -> Decoded {
    let (scope, order) = (Scope::read(d).unwrap_or(Scope::Grid), d.one_of(&ORDERS));
    let (reduction, length, space) = (Reduction::read(d)?, d.vector_length(), d.space());
    let Reduction { operation, ty } = reduction;
    let count = 2 + usize::from(returns) + usize::from(operation == Keyword::Cas);
    ignore_cache_hints(d, count);
    require(d.operands.len() == count)?;
    let (targets, operands) = d.operands.split_at(returns.into());
    let address = d.address(&operands[0], space)?;
    let (values, replacements) =
        (d.sources(&operands[1], length, ty)?, d.sources(&operands[operands.len() - 1], length, ty)?);
    let results = targets.first().map_or(Ok(Vec::new()), |target| d.targets(target, length, ty))?;
    let observes = targets.iter().any(|target| d.flow.is_read(target))
        || matches!(order, Some(Keyword::Acquire | Keyword::AcqRel));
    let releases = matches!(order, Some(Keyword::Release | Keyword::AcqRel));
    // CUDA's own atomic functions are relaxed, but its samples take what they return as acquired.
    let semantics = Semantics {
        observes,
        releases,
        acquires: true,
        takes_guesses: operation == Keyword::Cas && !d.function.is_kernel,
        ..Semantics::relaxed(scope)
    };
    d.count_request(address, ty.bytes() * length, Access::Atomic);
    if ty == B128 {
        require(length == 1 && returns)?;
        exchange_128(d, address, results[0], (operation == Keyword::Cas).then_some(values[0]), replacements[0]);
    } else {
        update_each(d, reduction, address, results, [values, replacements]);
    }
    d.watch_atomic(address, semantics, ty.bytes() * length, operation != Keyword::Exch || observes);
    Ok(())
}

fn update_each(
    d: &mut Decoder,
    reduction: Reduction,
    address: Address,
    results: Vec<Slot>,
    [values, replacements]: [Vec<Slot>; 2],
) {
    let (ty, length, returns) = (reduction.ty, values.len() as u32, !results.is_empty());
    d.emit(move |cx| {
        let hosts = cx.locate_lanes(address, ty.bytes() * length, Access::Atomic)?;
        let mut olds = vec![[0; LANES]; values.len()];
        let mut has_changed = false;
        for (index, olds) in olds.iter_mut().enumerate() {
            for lane in each_lane(cx.active) {
                let operands = [cx.value(values[index], lane), cx.value(replacements[index], lane)];
                let host = hosts[lane].wrapping_add(index * ty.bytes() as usize);
                // SAFETY: the whole vector was located.
                let (old, changed) = unsafe { reduction.update_at(host, cx.pointer(address, lane), operands) };
                olds[lane] = old;
                has_changed |= changed;
            }
        }
        results.iter().zip(&olds).for_each(|(&result, olds)| cx.set_values(result, olds));
        if returns && !has_changed {
            cx.poll();
        }
        Ok(())
    });
}

/// The host has no portable atomic of this size, so these take a lock.
fn exchange_128(d: &mut Decoder, address: Address, result: Slot, expected: Option<Slot>, replacement: Slot) {
    d.emit(move |cx| {
        let value = |cx: &Context, slot: Slot, lane| [0, 1, 2, 3].map(|word| cx.read::<u32>(slot.word(word)).at(lane));
        let mut olds = [[0; 4]; LANES];
        for lane in each_lane(cx.active) {
            let host = cx.locate(cx.pointer(address, lane), 16, Access::Atomic, lane)?.cast::<[u32; 4]>();
            let _exclusive = cx.grid.wide_atomics.lock();
            // SAFETY: the bytes were located.
            olds[lane] = unsafe { host.read() };
            if expected.is_none_or(|expected| value(cx, expected, lane) == olds[lane]) {
                // SAFETY: as above.
                unsafe { host.write(value(cx, replacement, lane)) };
            }
        }
        (0..4).for_each(|word| cx.write(result.word(word), |lane| olds[lane][word as usize]));
        cx.poll();
        Ok(())
    });
}

pub fn fence(d: &mut Decoder) -> Decoded {
    use Keyword::*;
    let (scope, releases) = (Scope::read(d), d.one_of(&ORDERS) != Some(Acquire));
    d.ignore(&[
        Sc,
        Proxy,
        Alias,
        Async,
        AsyncGeneric,
        TensormapGeneric,
        MbarrierInit,
        RestrictToBlock,
        RestrictToCluster,
    ]);
    d.space();
    d.emit(move |cx| {
        std::sync::atomic::fence(SeqCst);
        scope.inspect(|&scope| cx.note_fence(scope, releases));
        Ok(())
    });
    Ok(())
}

/// With one device, a multimem address stands for one location.
pub fn multimem(d: &mut Decoder) -> Decoded {
    use Keyword::{AccF32, Add, And, LdReduce, Max, Min, Or, Red, St, Xor};
    match d.required(&[LdReduce, St, Red])? {
        LdReduce => {
            d.required(&[Add, Min, Max, And, Or, Xor])?;
            d.ignore(&[AccF32]);
            load_store::load(d)
        }
        St => load_store::store(d),
        _ => atomic(d, false),
    }
}
