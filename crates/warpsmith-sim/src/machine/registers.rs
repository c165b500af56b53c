//! Registers, 32 lanes at a time.
//!
//! Every value lives in rows of 32 words, one word for each lane. A 64-bit value takes two rows, its low and its high
//! halves. The upper bits of a narrower value mean nothing, and a predicate is all ones or all zeros. Constants are
//! rows too, in a bank of their own, so no op has to tell them from registers.
//!
//! Accesses are not checked, since that would cost as much as most ops. The decoder hands out every [`Slot`], and sizes
//! the frame and the constant bank to hold them all.

use std::hint::black_box;
use std::marker::PhantomData;

use warpsmith_ptx::syntax::Type;

use super::Context;

pub const LANES: usize = 32;
pub const ALL_LANES: u32 = u32::MAX;

pub type Lanes<T> = [T; LANES];

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Row(pub Lanes<u32>);

/// The same as [`lanes`], for values that go on into one of its loops.
#[inline(always)]
pub fn unrolled<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// Like `array::from_fn`, but vectorized.
///
/// The compiler unrolls a loop over the lanes, and then builds vectors backwards from a run of adjacent stores. So the
/// array must not dissolve into scalars, which `black_box` prevents.
#[inline(always)]
pub fn lanes<T: Copy + Default>(value: impl FnMut(usize) -> T) -> Lanes<T> {
    #[repr(align(64))]
    struct Aligned<T>(T);
    let mut values = Aligned(unrolled(value));
    black_box(&mut values);
    values.0
}

/// The bits that are set in any lane.
#[inline(always)]
pub fn any_bits(bits: impl FnMut(usize) -> u32) -> u32 {
    let (bits, mut any) = (lanes(bits), 0);
    for lane in bits {
        any |= lane;
    }
    any
}

#[inline(always)]
pub fn has_lane(mask: u32, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// All ones if `mask` has the lane. The table spares a shift by a different amount in each lane, which SSE2 lacks.
#[inline(always)]
pub fn lane_mask(mask: u32, lane: usize) -> u32 {
    const BITS: Lanes<u32> = {
        let (mut bits, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            bits[lane] = 1 << lane;
            lane += 1;
        }
        bits
    };
    u32::from(mask & BITS[lane] != 0).wrapping_neg()
}

/// The set bits of a mask, from the lowest.
#[inline]
pub fn each_lane(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub fn lanes_where(holds: impl Fn(usize) -> bool) -> u32 {
    any_bits(|lane| if holds(lane) { 1 << lane } else { 0 })
}

/// Splits the lanes of a mask into those with the same value, and gives each part with its value.
#[inline(always)]
pub fn each_group<T: Copy + Eq>(mask: u32, values: &Lanes<T>) -> impl Iterator<Item = (u32, T)> {
    /// `from_fn` would not be inlined, and so not be compiled for the caller's vectors.
    struct Groups<'a, T>(u32, &'a Lanes<T>);

    impl<T: Copy + Eq> Iterator for Groups<'_, T> {
        type Item = (u32, T);

        #[inline(always)]
        fn next(&mut self) -> Option<(u32, T)> {
            let Self(mask, values) = *self;
            let value = values[each_lane(mask).next()?];
            let group = if mask.is_power_of_two() { mask } else { mask & lanes_where(|lane| values[lane] == value) };
            self.0 &= !group;
            Some((group, value))
        }
    }

    Groups(mask, values)
}

/// Where a value of some type lives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    /// The byte offset in the bank. Bit 0 is set for the constants.
    place: u32,
    pub ty: Type,
}

impl Slot {
    /// Where the function's local variables start.
    pub const FRAME_POINTER: Self = Self::register(0, Type::U32);
    /// Where the thread's valid local memory ends.
    pub const STACK_POINTER: Self = Self::register(1, Type::U32);
    /// The carry of `add.cc` and its kin, as 0 or 1.
    pub const CARRY: Self = Self::register(2, Type::U32);
    /// The rows that every frame starts with.
    pub const RESERVED_ROWS: u32 = 3;
    /// The rows that a bank can address.
    pub const ROW_LIMIT: u32 = u32::MAX / size_of::<Row>() as u32;

    pub const fn register(row: u32, ty: Type) -> Self {
        Self { place: row.wrapping_mul(size_of::<Row>() as u32), ty }
    }

    pub fn constant(row: u32, ty: Type) -> Self {
        Self { place: Self::register(row, ty).place | 1, ty }
    }

    /// The first row of a register.
    pub fn row(self) -> Option<u32> {
        (self.place & 1 == 0).then_some(self.place / size_of::<Row>() as u32)
    }

    pub fn rows_of(ty: Type) -> u32 {
        ty.bits().div_ceil(32)
    }

    #[inline]
    pub fn rows(self) -> u32 {
        Self::rows_of(self.ty)
    }

    #[inline(always)]
    pub fn is_wide(self) -> bool {
        matches!(self.ty, Type::B64 | Type::U64 | Type::S64 | Type::F64 | Type::B128)
    }

    /// The low bits of the value, as another type.
    pub fn as_type(self, ty: Type) -> Self {
        assert!(Self::rows_of(ty) <= self.rows());
        Self { ty, ..self }
    }

    #[inline(always)]
    pub fn word(self, index: u32) -> Self {
        debug_assert!(index < self.rows());
        Self { place: self.place + index * size_of::<Row>() as u32, ty: Type::B32 }
    }

    pub fn words(self) -> impl Iterator<Item = Self> {
        (0..self.rows()).map(move |index| self.word(index))
    }
}

/// A host type that one lane's value can be read and written as.
pub trait Lane: Copy + Default + 'static {
    const WIDE: bool = size_of::<Self>() == 8;
    fn from_words(low: u32, high: u32) -> Self;
    fn to_words(self) -> (u32, u32);
}

macro_rules! lane_types {
    ($($ty:ty: |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn from_words(low: u32, high: u32) -> Self {
                let $bits = u64::from(high) << 32 | u64::from(low);
                $from
            }

            #[inline(always)]
            fn to_words(self) -> (u32, u32) {
                let $value = self;
                let bits: u64 = $to;
                (bits as u32, (bits >> 32) as u32)
            }
        }
    )*};
}

lane_types! {
    bool: |bits| (bits as i32) < 0, |value| if value { u64::MAX } else { 0 };
    u32: |bits| bits as u32, |value| value.into();
    i32: |bits| bits as i32, |value| value as u64;
    f32: |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: |bits| bits, |value| value;
    i64: |bits| bits as i64, |value| value as u64;
    f64: |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// The running function's registers, and the constants.
#[derive(Clone, Copy)]
pub struct Banks([*mut u8; 2]);

impl Banks {
    pub fn new(frame: *mut Row, constants: &[Row]) -> Self {
        // Starting one byte early makes up for the bit that selects the bank.
        Self([frame.cast(), constants.as_ptr().cast_mut().cast::<u8>().wrapping_sub(1)])
    }

    #[inline(always)]
    fn row(&self, slot: Slot) -> *mut Row {
        self.0[slot.place as usize & 1].wrapping_add(slot.place as usize).cast()
    }
}

/// A slot, ready to be read during the current op.
#[derive(Clone, Copy)]
pub struct Source<T>(*const Row, PhantomData<T>);

impl<T: Lane> Source<T> {
    #[inline(always)]
    pub fn at(self, lane: usize) -> T {
        // SAFETY: see the module's comment.
        unsafe { T::from_words((*self.0).0[lane], if T::WIDE { (*self.0.add(1)).0[lane] } else { 0 }) }
    }

    #[inline(always)]
    pub fn all(self) -> Lanes<T> {
        unrolled(
            #[inline(always)]
            |lane| self.at(lane),
        )
    }
}

impl Context<'_> {
    #[inline(always)]
    pub fn read<T: Lane>(&self, slot: Slot) -> Source<T> {
        debug_assert!(slot.is_wide() || !T::WIDE);
        Source(self.banks.row(slot), PhantomData)
    }

    /// Computes every lane's value, and then writes those of the active lanes.
    #[inline(always)]
    pub fn write<T: Lane>(&self, slot: Slot, mut value: impl FnMut(usize) -> T) {
        if T::WIDE {
            let values = lanes(value);
            self.write_words(slot, |lane| values[lane].to_words().0);
            self.write_words(slot.word(1), |lane| values[lane].to_words().1);
        } else {
            self.write_words(
                slot,
                #[inline(always)]
                |lane| value(lane).to_words().0,
            );
        }
    }

    #[inline(always)]
    pub fn write_row(&self, slot: Slot, words: Lanes<u32>) {
        self.write_words(slot, |lane| words[lane]);
    }

    #[inline(always)]
    fn write_words(&self, slot: Slot, word: impl FnMut(usize) -> u32) {
        debug_assert!(slot.place & 1 == 0);
        let (active, row) = (self.active, self.banks.0[0].wrapping_add(slot.place as usize).cast::<Row>());
        let new = lanes(word);
        // SAFETY: see the module's comment. The decoder never makes a constant a destination.
        let row = unsafe { &mut (*row).0 };
        *row = if active == ALL_LANES {
            new
        } else {
            unrolled(|lane| row[lane] ^ (row[lane] ^ new[lane]) & lane_mask(active, lane))
        };
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn mask(&self, predicate: Slot) -> u32 {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
            // SAFETY: every x86-64 has SSE2, and a row is 8 aligned vectors. The compiler does not find this form.
            unsafe {
                let quads = &*self.banks.row(predicate).cast::<[[__m128i; 4]; 2]>();
                let signs = |[a, b, c, d]: [__m128i; 4]| {
                    _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))) as u32
                };
                signs(quads[0]) | signs(quads[1]) << 16
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        (0..LANES).fold(0, |mask, lane| mask | u32::from(self.read::<bool>(predicate).at(lane)) << lane)
    }

    /// The 32 or 64 bits that hold one lane's value.
    #[inline(always)]
    pub fn value(&self, slot: Slot, lane: usize) -> u64 {
        if slot.is_wide() { self.read::<u64>(slot).at(lane) } else { self.read::<u32>(slot).at(lane).into() }
    }

    /// Every lane's value, extended to 64 bits as its type says.
    pub fn values(&self, slot: Slot) -> Lanes<u64> {
        let unused = 32u32.saturating_sub(slot.ty.bits());
        let words = self.read::<u32>(slot);
        match slot.ty {
            _ if slot.is_wide() => self.read(slot).all(),
            ty if ty.is_signed() => lanes(|lane| ((words.at(lane) << unused) as i32 >> unused) as u64),
            _ => lanes(|lane| (words.at(lane) << unused >> unused).into()),
        }
    }

    /// Writes the low 32 or 64 bits of each active lane's value.
    pub fn set_values(&self, slot: Slot, values: &Lanes<u64>) {
        if slot.is_wide() {
            self.write(slot, |lane| values[lane])
        } else {
            self.write(slot, |lane| values[lane] as u32)
        }
    }
}
