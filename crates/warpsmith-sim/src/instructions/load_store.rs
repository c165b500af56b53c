//! Loads and stores.

use std::sync::atomic::{Ordering, fence};

use warpsmith_ptx::syntax::{Instruction, Keyword, Modifier, Opcode, Operand, Space, Symbol, Type};

use crate::FaultKind;
use crate::decode::{Decoded, Decoder, require};
use crate::machine::{ALL_LANES, Context, Event, LANES, Lanes, Slot, Step, each_lane, lanes, unrolled};
use crate::memory::{Access, Address, Scatter};
use crate::sanitizer::{Scope, Semantics};

/// The most loads that share one check of their addresses.
const LONGEST_RUN: usize = 32;

pub const SCOPES: [Keyword; 4] = [Keyword::Cta, Keyword::Cluster, Keyword::Gpu, Keyword::Sys];

/// Accepts the modifiers that steer caches, and the operand of a cache policy if there are more than `required`.
pub fn ignore_cache_hints(d: &mut Decoder, required: usize) {
    use Keyword::*;
    if d.flag(L2CacheHint) {
        d.optional_operand(required);
    }
    d.ignore(&[Nc, Ca, Cg, Cs, Lu, Cv, Wb, Wt, L2Prefetch64, L2Prefetch128, L2Prefetch256]);
    d.ignore(&[L1EvictNormal, L1EvictUnchanged, L1EvictFirst, L1EvictLast, L1NoAllocate]);
    d.ignore(&[L2EvictNormal, L2EvictUnchanged, L2EvictFirst, L2EvictLast]);
}

/// Returns whether the access is volatile too.
fn read_semantics(d: &mut Decoder) -> (Semantics, bool) {
    use Keyword::{Acquire, Cv, Mmio, Relaxed, Release, Volatile, Weak};
    let scope = Scope::read(d).unwrap_or(Scope::Grid);
    d.ignore(&[Weak, Mmio]);
    let order = d.one_of(&[Volatile, Relaxed, Acquire, Release, Cv]);
    let semantics =
        Semantics { acquires: order == Some(Acquire), releases: order == Some(Release), ..Semantics::relaxed(scope) };
    (if order.is_some() { semantics } else { Semantics::default() }, matches!(order, Some(Volatile | Cv)))
}

/// What a load means to the sanitizer, which goes by what code that is older than the memory model means by it.
fn intended(
    d: &Decoder,
    (semantics, is_volatile): (Semantics, bool),
    space: Space,
    [target, address]: &[Operand; 2],
) -> Semantics {
    match semantics.scope {
        _ if !semantics.acquires && d.flow.is_guess(target, address) => Semantics {
            observes: semantics.scope.is_some(),
            ..Semantics::relaxed(semantics.scope.unwrap_or(Scope::Grid))
        },
        // It carries data between threads that are assumed to run in lockstep.
        Some(_) if is_volatile && space == Space::Shared && !d.flow.is_tested(target) => Semantics::default(),
        Some(_) => Semantics { observes: true, acquires: semantics.acquires || is_volatile, ..semantics },
        None => semantics,
    }
}

/// A piece of memory of at most a word.
pub trait Piece: Copy + Into<u32> + 'static {
    const SIZE: u32 = size_of::<Self>() as u32;
    fn truncate(word: u32) -> Self;
}

macro_rules! pieces {
    ($($ty:ty),*) => {$(
        impl Piece for $ty {
            #[inline(always)]
            fn truncate(word: u32) -> Self {
                word as Self
            }
        }
    )*};
}

pieces!(u8, u16, u32);

impl Scatter {
    /// # Safety
    /// Every lane must have been located for `count` pieces.
    #[inline(always)]
    unsafe fn read<T: Piece>(&self, count: usize, mut deliver: impl FnMut(usize, Lanes<u32>)) {
        let mut index = 0;
        // A gather costs the same for each element, whatever its size.
        while T::SIZE == 4 && !self.is_uniform && index + 2 <= count {
            // SAFETY: the caller's promise.
            let pairs = lanes(|lane| unsafe { self.piece::<u32>(lane, index).cast::<u64>().read_unaligned() });
            deliver(index, unrolled(|lane| pairs[lane] as u32));
            deliver(index + 1, unrolled(|lane| (pairs[lane] >> 32) as u32));
            index += 2;
        }
        for index in index..count {
            // SAFETY: the caller's promise.
            let words = unsafe {
                if self.is_uniform {
                    [self.piece::<T>(0, index).read().into(); LANES]
                } else if self.is_dense && count == 1 {
                    lanes(|lane| self.piece::<T>(0, lane).read().into())
                } else {
                    lanes(|lane| self.piece::<T>(lane, index).read().into())
                }
            };
            deliver(index, words);
        }
    }

    #[inline(always)]
    fn piece<T>(&self, lane: usize, index: usize) -> *mut T {
        self.host.wrapping_offset(self.offsets[lane] as i32 as isize).cast::<T>().wrapping_add(index)
    }
}

impl Context<'_> {
    /// Reads `count` pieces for each active lane, and hands them to `deliver` with their index.
    #[inline(always)]
    fn read_pieces<T: Piece>(
        &mut self,
        address: Address,
        count: usize,
        mut deliver: impl FnMut(&Self, usize, Lanes<u32>),
    ) -> Step {
        let size = T::SIZE * count as u32;
        if let Some(scatter) = self.locate_warp(address, size, size, Access::Load) {
            // SAFETY: every lane was located for `count` pieces.
            unsafe {
                scatter.read::<T>(
                    count,
                    #[inline(always)]
                    |index, words| deliver(self, index, words),
                )
            };
        } else {
            let hosts = self.locate_lanes(address, size, Access::Load)?;
            // SAFETY: as above.
            (0..count).for_each(|index| deliver(self, index, unsafe { read_scattered::<T>(&hosts, index) }));
        }
        Ok(())
    }

    /// Writes `count` pieces for each active lane, which `supply` gives by their index.
    #[inline(always)]
    fn write_pieces<T: Piece>(
        &mut self,
        address: Address,
        count: usize,
        supply: impl Fn(&Self, usize) -> Lanes<u32>,
    ) -> Step {
        let size = T::SIZE * count as u32;
        let hosts = match self.locate_warp(address, size, size, Access::Store) {
            Some(scatter) if self.active == ALL_LANES && count == 1 && scatter.is_dense => {
                let words = supply(self, 0);
                // SAFETY: the lanes were located, and lie side by side.
                (0..LANES).for_each(|lane| unsafe { scatter.piece::<T>(0, lane).write(T::truncate(words[lane])) });
                return Ok(());
            }
            Some(scatter) => std::array::from_fn(|lane| scatter.piece(lane, 0)),
            None => self.locate_lanes(address, size, Access::Store)?,
        };
        for index in 0..count {
            let words = supply(self, index);
            // SAFETY: every active lane was located for `count` pieces.
            each_lane(self.active)
                .for_each(|lane| unsafe { hosts[lane].cast::<T>().add(index).write(T::truncate(words[lane])) });
        }
        Ok(())
    }

    pub fn gather<T: Piece>(&mut self, address: Address) -> Result<Lanes<u32>, Event> {
        let mut gathered = [0; LANES];
        self.read_pieces::<T>(address, 1, |_, _, words| gathered = words)?;
        Ok(gathered)
    }

    pub fn scatter<T: Piece>(&mut self, address: Address, words: Lanes<u32>) -> Step {
        self.write_pieces::<T>(address, 1, |_, _| words)
    }
}

/// # Safety
/// Each pointer must be valid for the piece with this index.
#[inline(never)]
unsafe fn read_scattered<T: Piece>(hosts: &Lanes<*mut u8>, index: usize) -> Lanes<u32> {
    // SAFETY: the caller's promise.
    lanes(|lane| unsafe { hosts[lane].cast::<T>().add(index).read().into() })
}

/// What `ld` and `st` share: the type, the number of elements and the address.
fn access(d: &mut Decoder, address: &Operand) -> Decoded<(Type, u32, Address)> {
    let (ty, length, space) = (d.ty()?, d.vector_length(), d.space());
    require(ty.bits() >= 8 && ty.bytes() * length <= 32)?;
    if let Operand::Address(base, offset) = address
        && let Operand::Symbol(Symbol::Variable(id), displacement) = **base
        && let variable = &d.program.module.variables[id.index()]
        && let Some(size) = variable.size.filter(|_| variable.space == Space::Param)
    {
        // Parameters lie side by side, so only this check keeps one from spilling into the next.
        let (start, bytes) = (offset.wrapping_add(displacement), ty.bytes() * length);
        if start < 0 || start as u64 + u64::from(bytes) > size.next_multiple_of(variable.align.into()) {
            let detail =
                format!("{bytes}-byte access at offset {start} of the parameter `{}` ({size} bytes)", variable.name);
            d.emit(move |cx| Err(cx.fault_all(FaultKind::OutOfBounds, detail.clone())));
        }
    }
    Ok((ty, length, d.address(address, space)?))
}

pub fn load(d: &mut Decoder) -> Decoded {
    let semantics = read_semantics(d);
    ignore_cache_hints(d, 2);
    let operands @ [target, address] = d.operands()?;
    let (ty, length, address) = access(d, address)?;
    let elements = d.elements(target, length)?;
    let registers = elements.iter().map(|element| d.wide_target(element, ty)).collect::<Decoded<Vec<Slot>>>()?;
    let words = registers.iter().flat_map(|register| register.as_type(ty).words()).collect();
    let unused = if ty.is_signed() { 32u32.saturating_sub(ty.bits()) } else { 0 };
    d.count_request(address, ty.bytes() * length, Access::Load);
    match ty.bits() {
        8 => emit_load::<u8>(d, address, words, unused),
        16 => emit_load::<u16>(d, address, words, unused),
        _ => emit_load::<u32>(d, address, words, unused),
    }
    d.watch_load(address, intended(d, semantics, address.space, operands), &registers, ty);
    for &register in registers.iter().filter(|register| register.rows() > Slot::rows_of(ty)) {
        require(register.rows() == 2)?;
        d.resize(register, register.as_type(ty));
    }
    if semantics.0.scope.is_some() {
        d.emit(|cx| {
            fence(Ordering::Acquire);
            cx.poll();
            Ok(())
        });
    }
    Ok(())
}

/// Each piece is sign-extended over its `unused` upper bits.
fn emit_load<T: Piece>(d: &mut Decoder, address: Address, targets: Box<[Slot]>, unused: u32) {
    d.emit_vectorized(
        #[inline(always)]
        move |cx| {
            let unused = if T::SIZE == 4 { 0 } else { unused };
            cx.read_pieces::<T>(
                address,
                targets.len(),
                #[inline(always)]
                |cx, index, words| {
                    cx.write(targets[index], |lane| (words[lane] as i32) << unused >> unused);
                },
            )
        },
    );
}

/// The inner loops of tiled kernels start with runs of loads of adjacent words in shared memory. If `instructions`
/// do, this emits an op that checks their addresses at once, does them all, and skips their own ops, which then run
/// only to report a fault. Returns the length of the run.
pub fn shortcut_loads(d: &mut Decoder, instructions: &[Instruction]) -> usize {
    let (mut start, mut alignment, mut targets, mut length) = (None, 4, Vec::new(), 0);
    for instruction in instructions.iter().take(LONGEST_RUN) {
        let Some((base, offset, words)) = plain_shared_load(d, instruction) else { break };
        let (first_base, first_offset) = *start.get_or_insert((base, offset));
        let (distance, size) = (4 * targets.len() as u32, 4 * words.len() as u32);
        let continues = base == first_base && offset == first_offset.wrapping_add(distance.into());
        if !continues || !distance.is_multiple_of(size) || targets.contains(&base) {
            break;
        }
        alignment = alignment.max(size);
        targets.extend(words);
        length += 1;
    }
    if let Some((base, offset)) = start {
        d.emit_vectorized(
            #[inline(always)]
            move |cx| {
                let address = Address { space: Space::Shared, base: base.word(0), offset };
                let Some(scatter) = cx.locate_warp(address, 4 * targets.len() as u32, alignment, Access::Load) else {
                    return Ok(());
                };
                // SAFETY: every lane was located for all the words.
                unsafe {
                    scatter.read::<u32>(
                        targets.len(),
                        #[inline(always)]
                        |index, words| cx.write_row(targets[index], words),
                    )
                };
                Err(Event::Skip(length))
            },
        );
    }
    length as usize
}

/// The base, the offset and the destinations of a load that takes exactly one op.
fn plain_shared_load(d: &mut Decoder, instruction: &Instruction) -> Option<(Slot, i64, Vec<Slot>)> {
    let (Opcode::Ld, None, [target, Operand::Address(base, offset)]) =
        (instruction.opcode, instruction.guard, &*instruction.operands)
    else {
        return None;
    };
    let (length, ty) = match *instruction.modifiers {
        [Modifier::Space(Space::Shared), Modifier::Type(ty)] => (1, ty),
        [Modifier::Space(Space::Shared), Modifier::Keyword(Keyword::V2), Modifier::Type(ty)] => (2, ty),
        [Modifier::Space(Space::Shared), Modifier::Keyword(Keyword::V4), Modifier::Type(ty)] => (4, ty),
        _ => return None,
    };
    let is_plain = matches!(ty.bits(), 32 | 64) && matches!(**base, Operand::Register(_));
    let base = is_plain.then(|| d.source(base, Type::B32))?.ok()?;
    Some((base, *offset, d.targets(target, length, ty).ok()?.into_iter().flat_map(Slot::words).collect()))
}

pub fn store(d: &mut Decoder) -> Decoded {
    let (semantics, _) = read_semantics(d);
    if semantics.scope.is_some() {
        d.emit(|_| {
            fence(Ordering::Release);
            Ok(())
        });
    }
    ignore_cache_hints(d, 2);
    let [address, source] = d.operands()?;
    let (ty, length, address) = access(d, address)?;
    let sources = d.sources(source, length, ty)?;
    store_values(d, address, &sources, semantics);
    Ok(())
}

/// Stores values of one type side by side.
pub fn store_values(d: &mut Decoder, address: Address, values: &[Slot], semantics: Semantics) {
    let words = values.iter().flat_map(|value| value.words()).collect();
    d.count_request(address, values[0].ty.bytes() * values.len() as u32, Access::Store);
    match values[0].ty.bits() {
        8 => emit_store::<u8>(d, address, words),
        16 => emit_store::<u16>(d, address, words),
        _ => emit_store::<u32>(d, address, words),
    }
    d.watch_store(address, semantics, values);
}

fn emit_store<T: Piece>(d: &mut Decoder, address: Address, sources: Box<[Slot]>) {
    d.emit_vectorized(
        #[inline(always)]
        move |cx| {
            cx.write_pieces::<T>(
                address,
                sources.len(),
                #[inline(always)]
                |cx, index| cx.read(sources[index]).all(),
            )
        },
    );
}

/// The simulator has no caches, so these change nothing. A cache policy is always 0.
pub fn cache_hint(d: &mut Decoder, opcode: Opcode) -> Decoded {
    ignore_cache_hints(d, usize::MAX);
    d.ignore(&[Keyword::L1, Keyword::L2, Keyword::Tensormap, Keyword::Fractional, Keyword::Range, Keyword::Cvt]);
    d.space();
    if let (Opcode::Createpolicy, Some(target)) = (opcode, d.operands.first()) {
        let ty = d.type_among(&[Type::B64])?;
        let (result, policy) = (d.target(target, ty)?, d.constant(0, ty));
        d.copy(result, policy);
    }
    Ok(())
}
