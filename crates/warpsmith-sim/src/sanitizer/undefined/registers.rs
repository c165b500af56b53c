//! The undefined bits of registers.
//!
//! A sanitized frame has its registers three times over: the values, their undefined bits, and the origins of those.

use warpsmith_ptx::syntax::{Operand, Type};

use super::Origin;
use crate::decode::Decoder;
use crate::machine::{Context, LANES, Lanes, Slot, any_bits, each_lane, lane_mask, lanes, lanes_where};
use crate::sanitizer::flow;

/// One row of a register.
#[derive(Clone, Copy)]
pub struct Word {
    pub value: Slot,
    undefined: Slot,
    origin: Slot,
    /// The bits that the register has.
    mask: u32,
}

impl Context<'_> {
    #[inline(always)]
    pub(super) fn undefined_bits(&self, word: Word, lane: usize) -> u32 {
        self.read::<u32>(word.undefined).at(lane)
    }

    #[inline(always)]
    pub(super) fn undefined_row(&self, word: Word) -> Lanes<u32> {
        self.read(word.undefined).all()
    }

    /// For each lane, the bits that are undefined in any of the words.
    #[inline(always)]
    pub(super) fn undefined_in_any(&self, words: &[Word]) -> Lanes<u32> {
        let mut all = [0; LANES];
        for &word in words {
            all = lanes(|lane| all[lane] | self.undefined_bits(word, lane));
        }
        all
    }

    /// The active lanes in which any of the words has undefined bits.
    #[inline(always)]
    pub(super) fn undefined_lanes(&self, words: &[Word]) -> u32 {
        let bits = self.undefined_in_any(words);
        if any_bits(|lane| bits[lane] & lane_mask(self.active, lane)) == 0 {
            0
        } else {
            lanes_where(|lane| bits[lane] != 0) & self.active
        }
    }

    /// That of the first word with undefined bits, or 0.
    pub(super) fn origin_of(&self, words: &[Word], lane: usize) -> Origin {
        let word = words.iter().find(|word| self.undefined_bits(**word, lane) != 0);
        word.map_or(0, |word| self.read::<u32>(word.origin).at(lane))
    }

    /// [`Self::origin_of`] for every lane.
    #[inline(always)]
    pub(super) fn origins_of(&self, words: &[Word]) -> Lanes<Origin> {
        let mut origins = [0; LANES];
        for &word in words.iter().rev() {
            let own = self.read::<u32>(word.origin);
            origins = lanes(|lane| if self.undefined_bits(word, lane) != 0 { own.at(lane) } else { origins[lane] });
        }
        origins
    }

    #[inline(always)]
    pub(super) fn define(&self, words: &[Word]) {
        words.iter().for_each(|word| self.write(word.undefined, |_| 0u32));
    }

    #[inline(always)]
    pub(super) fn set_undefined(&self, word: Word, bits: &Lanes<u32>, origins: &Lanes<Origin>) {
        self.write(word.undefined, |lane| bits[lane] & word.mask);
        self.write_row(word.origin, *origins);
    }

    pub(super) fn taint(&mut self) {
        let warp = self.warp_index();
        self.cluster.monitor.iter_mut().for_each(|monitor| monitor.warps[warp].is_tainted = true);
    }
}

impl Word {
    /// The slots that hold the word's undefined bits and their origins.
    pub(super) fn shadows(self) -> [Slot; 2] {
        [self.undefined, self.origin]
    }
}

impl Decoder<'_> {
    /// Nothing for a constant or an intermediate value, which are always defined.
    pub(super) fn tracked(&self, slot: Slot) -> Vec<Word> {
        let (rows, bits) = (self.register_rows(), slot.ty.bits());
        let mask = if slot.ty == Type::Pred { u32::MAX } else { u32::MAX >> 32u32.saturating_sub(bits) };
        let word = |value: Slot| {
            let row = value.row().filter(|&row| row < rows)?;
            let [undefined, origin] = [1, 2].map(|copy| Slot::register(row + copy * rows, Type::B32));
            Some(Word { value, undefined, origin, mask })
        };
        slot.words().filter_map(word).collect()
    }

    pub(in crate::sanitizer) fn tracked_elements(&self, slots: &[Slot]) -> Vec<Vec<Word>> {
        slots.iter().map(|&slot| self.tracked(slot)).collect()
    }

    pub(super) fn tracked_operands(&self, operands: &[Operand]) -> Vec<Word> {
        flow::registers(operands).into_iter().flat_map(|register| self.tracked(self.slot_of(register))).collect()
    }

    pub(in crate::sanitizer) fn define_slots(&mut self, slots: &[Slot]) {
        self.define_words(self.tracked_elements(slots).concat());
    }

    pub(super) fn define_words(&mut self, words: Vec<Word>) {
        self.emit(move |cx| {
            if cx.is_tainted() {
                cx.define(&words);
            }
            Ok(())
        });
    }

    /// Makes a function's registers defined, since other frames have used their rows.
    pub(super) fn define_registers(&mut self) {
        let rows = self.register_rows();
        self.emit_vectorized(
            #[inline(always)]
            move |cx| {
                (rows..2 * rows).for_each(|row| cx.write(Slot::register(row, Type::B32), |_| 0u32));
                Ok(())
            },
        );
    }

    /// Follows an argument or a result between a register and the transfer rows from `first_row` on.
    pub fn pass_register(&mut self, slot: Slot, first_row: usize, outward: bool) {
        if !self.watch.sanitize {
            return;
        }
        let words = self.tracked(slot);
        self.emit(move |cx| {
            cx.monitored(|cx, monitor| {
                let warp = &mut monitor.warps[cx.warp_index()];
                for (index, [bits, origins]) in
                    warp.transfer[first_row..][..slot.rows() as usize].iter_mut().enumerate()
                {
                    let word = words.get(index..=index).unwrap_or(&[]);
                    if outward {
                        for lane in each_lane(cx.active) {
                            bits[lane] = word.first().map_or(0, |word| cx.undefined_bits(*word, lane));
                            origins[lane] = cx.origin_of(word, lane);
                        }
                    } else if let [word] = *word {
                        cx.set_undefined(word, bits, origins);
                        warp.is_tainted |= cx.undefined_lanes(&[word]) != 0;
                    }
                }
            });
            Ok(())
        });
    }
}
