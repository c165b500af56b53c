//! Makes ops out of what an instruction does to one lane.
//!
//! The `map` functions compile their closure once for each set of vector instructions, and suit what is frequent and
//! simple. [`Decoder::each`] compiles it once, and suits the rest.

use std::ops::Range;

use warpsmith_ptx::syntax::Type;

use super::Decoder;
use crate::machine::{Context, LANES, Lane, Op, Run, Slot, Step, each_lane};

/// The host's vector instructions, from the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    /// Those that every host of the architecture has.
    Portable,
    /// With FMA.
    Avx2,
    Avx512,
}

impl Vectors {
    /// The best that this host has.
    pub fn widest() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") {
                let has_avx512 = has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq");
                return if has_avx512 { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Portable
    }
}

/// A closure has the target features of the function that it is written in, so each of these makes a copy of `run`.
#[cfg(target_arch = "x86_64")]
#[allow(clippy::redundant_closure)]
mod x86 {
    use super::{Context, Run, Step};

    #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
    pub fn avx2(run: impl Fn(&mut Context) -> Step + Send + Sync + 'static) -> Run {
        Box::new(move |cx| run(cx))
    }

    #[target_feature(enable = "avx2,fma,bmi1,bmi2,avx512f,avx512vl,avx512bw,avx512dq")]
    pub fn avx512(run: impl Fn(&mut Context) -> Step + Send + Sync + 'static) -> Run {
        Box::new(move |cx| run(cx))
    }
}

fn holds<T: Lane>(slot: Slot) -> bool {
    slot.is_wide() || !T::WIDE
}

macro_rules! maps {
    ($($name:ident($($source:ident: $ty:ident),*);)*) => {$(
        pub fn $name<$($ty: Lane,)* R: Lane>(
            &mut self,
            result: Slot,
            [$($source),*]: [Slot; [$(stringify!($source)),*].len()],
            compute: impl Fn($($ty),*) -> R + Copy + Send + Sync + 'static,
        ) {
            assert!(holds::<R>(result) $(&& holds::<$ty>($source))*);
            self.emit_vectorized(
                #[inline(always)]
                move |cx| {
                    $(let $source = cx.read($source);)*
                    let compute = compute;
                    cx.write(result, #[inline(always)] |lane| compute($($source.at(lane)),*));
                    Ok(())
                },
            );
        }
    )*};
}

impl Decoder<'_> {
    fn push(&mut self, run: Run) {
        self.code.ops.push(Op { run, guard: self.guard, instructions_before: self.instructions_decoded });
        self.code.origins.push(self.origin);
    }

    pub fn take_last_op(&mut self) -> Run {
        self.code.origins.pop();
        self.code.ops.pop().expect("an op was emitted").run
    }

    /// Replaces an earlier op of the same instruction.
    pub fn move_last_op_to(&mut self, index: usize) {
        self.code.ops[index].run = self.take_last_op();
    }

    /// Makes each of the ops call `first` before it runs.
    pub fn wrap_ops(&mut self, ops: Range<usize>, first: impl Fn(&mut Context) + Copy + Send + Sync + 'static) {
        for op in &mut self.code.ops[ops] {
            let run = std::mem::replace(&mut op.run, Box::new(|_| Ok(())));
            op.run = Box::new(move |cx| {
                first(cx);
                run(cx)
            });
        }
    }

    pub fn emit(&mut self, run: impl Fn(&mut Context) -> Step + Send + Sync + 'static) {
        self.push(Box::new(run));
    }

    /// `run`, and whatever should be vectorized in it, must be `#[inline(always)]`.
    pub fn emit_vectorized(&mut self, run: impl Fn(&mut Context) -> Step + Send + Sync + 'static) {
        self.push(match self.vectors {
            // SAFETY: a device never takes more than `Vectors::widest`.
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx512 => unsafe { x86::avx512(run) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx2 => unsafe { x86::avx2(run) },
            _ => Box::new(run),
        });
    }

    /// Emits `run` for each active lane in turn.
    pub fn emit_per_lane(&mut self, run: impl Fn(&mut Context, usize) -> Step + Send + Sync + 'static) {
        self.emit(move |cx| each_lane(cx.active).try_for_each(|lane| run(cx, lane)));
    }

    maps! {
        map1(a: A);
        map2(a: A, b: B);
        map3(a: A, b: B, c: C);
    }

    /// `compute` gets each source extended to 64 bits as its type says.
    pub fn each<const N: usize>(
        &mut self,
        result: Slot,
        sources: [Slot; N],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) {
        self.emit(move |cx| {
            let (mut values, mut results) = ([[0; LANES]; N], [0; LANES]);
            for index in 0..N {
                values[index] = cx.values(sources[index]);
            }
            for lane in each_lane(cx.active) {
                let mut operands = [0; N];
                for index in 0..N {
                    operands[index] = values[index][lane];
                }
                results[lane] = compute(operands);
            }
            cx.set_values(result, &results);
            Ok(())
        });
    }

    pub fn copy(&mut self, result: Slot, source: Slot) {
        match result.rows() {
            2 => self.map1(result, [source], |value: u64| value),
            _ => result.words().zip(source.words()).for_each(|(to, from)| self.map1(to, [from], |word: u32| word)),
        }
    }

    /// A copy that no write to a register can change.
    pub fn copied(&mut self, source: Slot) -> Slot {
        self.computed(source.ty, |decoder, result| decoder.copy(result, source))
    }

    /// Writes a value to a slot of any width: its low bits, or all of it extended as its type says.
    pub fn resize(&mut self, result: Slot, source: Slot) {
        let unused = 32u32.saturating_sub(source.ty.bits());
        match (result.is_wide(), source.ty.is_signed()) {
            _ if result.ty.bits() <= source.ty.bits() => self.copy(result, source),
            (false, false) => self.map1(result, [source], move |value: u32| value << unused >> unused),
            (false, true) => self.map1(result, [source], move |value: i32| value << unused >> unused),
            (true, _) if source.is_wide() => self.copy(result.as_type(Type::B64), source),
            (true, false) => self.map1(result, [source], move |value: u32| u64::from(value << unused >> unused)),
            (true, true) => self.map1(result, [source], move |value: i32| i64::from(value << unused >> unused)),
        }
    }

    /// The value as a `ty`.
    pub fn extended(&mut self, source: Slot, ty: Type) -> Slot {
        if source.ty.bits() >= ty.bits() {
            return source.as_type(ty);
        }
        self.computed(ty, |decoder, result| decoder.resize(result, source))
    }

    /// An integer of at least 32 bits with the same value.
    pub fn promoted(&mut self, source: Slot) -> Slot {
        match source.ty.bits() {
            32.. => source,
            _ => self.extended(source, if source.ty.is_signed() { Type::S32 } else { Type::U32 }),
        }
    }

    pub fn add(&mut self, result: Slot, a: Slot, b: Slot) {
        if result.is_wide() {
            self.map2(result, [a, b], u64::wrapping_add)
        } else {
            self.map2(result, [a, b], u32::wrapping_add)
        }
    }

    pub fn xor(&mut self, result: Slot, a: Slot, b: Slot) {
        self.each_word(result, a, b, |a, b| a ^ b);
    }

    /// For an operation in which no bit affects another.
    pub fn each_word(
        &mut self,
        result: Slot,
        a: Slot,
        b: Slot,
        compute: impl Fn(u32, u32) -> u32 + Copy + Send + Sync + 'static,
    ) {
        for word in 0..result.rows() {
            self.map2(result.word(word), [a.word(word), b.word(word)], compute);
        }
    }

    pub fn select(&mut self, result: Slot, [if_true, if_false, predicate]: [Slot; 3]) {
        for word in 0..result.rows() {
            let sources = [if_true.word(word), if_false.word(word), predicate];
            self.map3(result.word(word), sources, |a: u32, b: u32, holds: bool| if holds { a } else { b });
        }
    }
}
