//! What each instruction does with undefined bits.
//!
//! Most have no rule of their own. The instruction itself runs once with those bits clear and once with them set, and
//! the bits of the result that differ are undefined. That is exact for whatever moves, masks or selects bits. With all
//! its bits set a float is a NaN, so it also shows which elements of a matrix product depend on one.

use std::ops::Range;

use smallvec::SmallVec;
use warpsmith_ptx::syntax::{Instruction, Keyword, Modifier, Opcode, Operand, Type};

use super::registers::Word;
use super::{COMPUTED, Origin};
use crate::decode::{Decoded, Decoder};
use crate::instructions;
use crate::machine::{ALL_LANES, Context, Event, LANES, Lanes, Slot, Step, each_lane, lanes};
use crate::sanitizer::Pass;
use crate::sanitizer::flow::{has, targets_and_sources};
use crate::sanitizer::site::{Fate, Queue};

type Rows = SmallVec<[Lanes<u32>; 8]>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spread {
    /// Any undefined bit makes the whole result undefined.
    Smear,
    /// The same, for each half of a word.
    Halves,
    /// Each word of the result is that of the source.
    Copy,
    /// A probe of an instruction that only moves, masks or selects bits.
    Rearrange,
    Probe,
    /// Also where a source is undefined, since two such bits may cancel in a probe.
    ProbeAndKeep,
}

impl Spread {
    /// What it adds to the origin of its result.
    #[inline(always)]
    fn mark(self) -> Origin {
        if matches!(self, Self::Copy | Self::Rearrange) { 0 } else { COMPUTED }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// It only computes.
    Computes(Spread),
    /// Every source must be defined.
    Uses,
    /// `ld`, `st`, `shfl` and `call` follow their data themselves. Their other sources must be defined.
    Load,
    Store,
    Shuffle,
    Call,
    LoadMatrix,
    StoreMatrix,
}

fn types(instruction: &Instruction) -> impl Iterator<Item = Type> {
    instruction.modifiers.iter().filter_map(|modifier| if let Modifier::Type(ty) = modifier { Some(*ty) } else { None })
}

fn rule(instruction: &Instruction) -> Rule {
    use Opcode::*;
    use Spread::*;
    let (is_float, is_packed) = types(instruction).next().map_or((false, false), |ty| {
        (ty.is_float(), matches!(ty, Type::F16x2 | Type::Bf16x2 | Type::U16x2 | Type::S16x2))
    });
    let is_whole = |operand: &Operand| !matches!(operand, Operand::Vector(_));
    Rule::Computes(match instruction.opcode {
        Ld | Ldu => return Rule::Load,
        St => return Rule::Store,
        Shfl => return Rule::Shuffle,
        Call => return Rule::Call,
        Ldmatrix => return Rule::LoadMatrix,
        Stmatrix => return Rule::StoreMatrix,
        Wmma if has(instruction, Keyword::Load) => return Rule::LoadMatrix,
        Wmma if has(instruction, Keyword::Store) => return Rule::StoreMatrix,
        Atom | Red | Multimem | Cp | Tensormap | Mbarrier | Wgmma | Bra | Brx | Ret | Exit | Trap | Brkpt
        | Nanosleep | Alloca | Stacksave | Stackrestore | Bar | Barrier | Vote | Match | Redux | Elect | Membar
        | Fence | Mapa => return Rule::Uses,
        Mov if instruction.operands.iter().all(is_whole) => Copy,
        // A NaN would become 0.
        Cvt if !is_float && types(instruction).any(Type::is_float) || has(instruction, Keyword::Sat) => Smear,
        Cvt if is_float => Probe,
        Mov | Cvt | And | Or | Lop3 | Shl | Shr | Shf | Bfe | Bfi | Szext | Prmt | Selp | Movmatrix => Rearrange,
        Not | Brev | Mma | Wmma | Dp4a | Dp2a => Probe,
        Setp | Set => Smear,
        _ if has(instruction, Keyword::Cc) => Smear,
        _ if is_packed => Halves,
        Add | Sub | Xor if !is_float => ProbeAndKeep,
        Mul | Mad if !is_float => Probe,
        _ => Smear,
    })
}

/// The queue of an instruction that accesses memory piece by piece, and what it does with what it reads.
fn pieces(instruction: &Instruction, rule: Rule) -> Option<(Option<Queue>, Fate)> {
    let is_bulk = has(instruction, Keyword::Bulk);
    Some(match instruction.opcode {
        _ if matches!(rule, Rule::LoadMatrix | Rule::StoreMatrix) => (None, Fate::Loaded),
        Opcode::Cp if has(instruction, Keyword::CompleteBytes) => (Some(Queue::Barrier), Fate::Copied),
        Opcode::Cp => (Some(if is_bulk { Queue::BulkCopies } else { Queue::Copies }), Fate::Copied),
        Opcode::Red | Opcode::St if has(instruction, Keyword::Async) => (Some(Queue::Barrier), Fate::Used),
        Opcode::Wgmma => (Some(Queue::Products), Fate::Used),
        // A tensor map is opaque, and only some of its fields need be set.
        Opcode::Tensormap => (None, Fate::Loaded),
        Opcode::Mbarrier | Opcode::Call | Opcode::Ret => (None, Fate::Used),
        _ => return None,
    })
}

impl Context<'_> {
    fn run_ops(&mut self, ops: Range<usize>) -> Step {
        self.grid.code.ops[ops].iter().try_for_each(|op| (op.run)(self))
    }

    /// Runs ops with each source changed as `substitute` says from its value and its undefined bits. Returns what the
    /// targets got, and leaves the registers as they were.
    #[inline(always)]
    fn try_ops(
        &mut self,
        ops: Range<usize>,
        sources: &[Word],
        targets: &[Word],
        substitute: impl Fn(u32, u32) -> u32,
    ) -> Result<Rows, Event> {
        let mut rows = Rows::new();
        sources.iter().chain(targets).for_each(|word| rows.push(self.read(word.value).all()));
        for (&word, row) in sources.iter().zip(&rows) {
            self.write(word.value, |lane| substitute(row[lane], self.undefined_bits(word, lane)));
        }
        let step = self.run_ops(ops);
        let mut results = Rows::new();
        targets.iter().for_each(|word| results.push(self.read(word.value).all()));
        for (word, row) in sources.iter().chain(targets).zip(&rows) {
            self.write_row(word.value, *row);
        }
        step.map(|()| results)
    }

    #[inline(always)]
    fn probe(&mut self, ops: &Range<usize>, sources: &[Word], targets: &[Word], spread: Spread) -> Step {
        let mut undefined = self.try_ops(ops.clone(), sources, targets, |value, undefined| value & !undefined)?;
        let set = self.try_ops(ops.clone(), sources, targets, |value, undefined| value | undefined)?;
        for (row, set) in undefined.iter_mut().zip(&set) {
            *row = lanes(|lane| row[lane] ^ set[lane]);
        }
        for (index, &word) in
            sources.iter().enumerate().filter(|_| spread == Spread::ProbeAndKeep && !targets.is_empty())
        {
            let row = &mut undefined[index % targets.len()];
            *row = lanes(|lane| row[lane] | self.undefined_bits(word, lane));
        }
        // The result of a lane may come from another.
        let origins = self.origins_of(sources);
        let any = each_lane(self.active).map(|lane| origins[lane]).find(|&origin| origin != 0).unwrap_or(0);
        let origins = lanes(|lane| spread.mark() | if origins[lane] == 0 { any } else { origins[lane] });
        for (&word, row) in targets.iter().zip(&undefined) {
            self.set_undefined(word, row, &origins);
        }
        Ok(())
    }

    #[inline(always)]
    fn spread(&mut self, spread: Spread, ops: &Range<usize>, sources: &[Word], targets: &[Word]) -> Step {
        if self.undefined_lanes(sources) == 0 {
            self.define(targets);
            return Ok(());
        }
        if matches!(spread, Spread::Rearrange | Spread::Probe | Spread::ProbeAndKeep) {
            return self.probe(ops, sources, targets, spread);
        }
        let (bits, origins) = (self.undefined_in_any(sources), self.origins_of(sources));
        let origins = lanes(|lane| origins[lane] | spread.mark());
        let smeared = |lane: usize, part: u32| if bits[lane] & part != 0 { part } else { 0 };
        for (index, &word) in targets.iter().enumerate() {
            let bits = match spread {
                Spread::Copy => self.undefined_row(sources[index.min(sources.len() - 1)]),
                Spread::Halves => lanes(|lane| smeared(lane, 0xffff) | smeared(lane, 0xffff_0000)),
                _ => lanes(|lane| smeared(lane, u32::MAX)),
            };
            self.set_undefined(word, &bits, &origins);
        }
        Ok(())
    }

    /// Reports the words if they are undefined, and takes them as defined from then on.
    #[inline(always)]
    fn require_defined(&mut self, words: &[Word], action: &'static str, op: u32) {
        let undefined = self.undefined_lanes(words);
        if undefined != 0 {
            self.monitored(|cx, monitor| {
                each_lane(undefined)
                    .for_each(|lane| cx.report_use(monitor, cx.origin_of(words, lane), action, op, lane));
            });
            self.define(words);
        }
    }

    /// Runs the ops of a matrix's load or store on undefined bits in place of values.
    fn move_matrix_bits(&mut self, ops: Range<usize>, sources: &[Word], targets: &[Word]) -> Step {
        let origin = self.origins_of(sources).into_iter().max().unwrap_or(0);
        self.monitored(|_, monitor| monitor.pass = Pass::UndefinedBits(origin));
        let rows = self.try_ops(ops, sources, targets, |_, undefined| undefined);
        let pass = self.monitored(|_, monitor| Some(std::mem::replace(&mut monitor.pass, Pass::Values)));
        let origin = if let Some(Pass::UndefinedBits(origin)) = pass { origin } else { 0 };
        if origin != 0 {
            self.taint();
        }
        targets.iter().zip(rows?).for_each(|(&word, bits)| self.set_undefined(word, &bits, &[origin; LANES]));
        Ok(())
    }
}

impl<'a> Decoder<'a> {
    /// Prepares for the function whose frame has just been made.
    pub fn watch_function(&mut self) {
        let function = self.function;
        let Some(body) = function.body.as_ref().filter(|_| self.watch.sanitize) else { return };
        if function.is_kernel {
            self.piece_sites(None, Fate::Used);
        } else {
            self.define_registers();
        }
        self.watch_locals();
        self.flow = self.analyze(function, &body.instructions);
    }

    /// Emits the check that the words are defined, if there are any.
    fn require_defined(&mut self, words: Vec<Word>, action: &'static str) {
        let op = self.code.ops.len() as u32;
        if !words.is_empty() {
            self.emit_vectorized(
                #[inline(always)]
                move |cx| {
                    if cx.is_tainted() {
                        cx.require_defined(&words, action, op);
                    }
                    Ok(())
                },
            );
        }
    }

    /// Comes before the instruction's guard is in force.
    pub fn watch_guard(&mut self, predicate: Slot) {
        if self.watch.sanitize {
            self.require_defined(self.tracked(predicate), "branches on the value");
        }
    }

    /// Decodes an instruction, with the ops that follow undefined bits through it.
    pub fn decode_watched(&mut self, instruction: &'a Instruction) -> Decoded {
        let (rule, (targets, sources)) = (rule(instruction), targets_and_sources(instruction));
        let (mut targets, mut inputs) = (self.tracked_operands(targets), Vec::new());
        let is_computing = matches!(rule, Rule::Computes(_));
        for (index, source) in sources.iter().enumerate() {
            let words = self.tracked_operands(std::slice::from_ref(source));
            match (rule, index, source) {
                (Rule::Computes(_), ..) | (Rule::StoreMatrix, 1, _) => inputs.extend(words),
                (Rule::Store, 1, _) | (Rule::Shuffle, 0, _) | (Rule::Call, _, Operand::List(_)) => {}
                (.., Operand::Address(..)) => self.require_defined(words, "uses the value as an address"),
                _ => self.require_defined(words, "uses the value"),
            }
        }
        if is_computing && matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc) {
            inputs.extend(self.tracked(Slot::CARRY));
        }
        if has(instruction, Keyword::Cc) {
            targets.extend(self.tracked(Slot::CARRY));
        }

        let sites = pieces(instruction, rule).map(|(queue, fate)| self.piece_sites(queue, fate));
        let before = self.code.ops.len();
        self.emit(|_| Ok(()));
        instructions::decode(self, instruction.opcode)?;
        let ops = before + 1..self.code.ops.len();
        if let Some(sites) = sites {
            self.wrap_ops(ops.clone(), move |cx| {
                let warp = cx.warp_index();
                cx.monitored(|_, monitor| monitor.current_sites[warp] = sites);
            });
        }
        self.follow(instruction, rule, before, ops, inputs, targets);
        Ok(())
    }

    /// Replaces the op `before` the instruction's own, and adds what comes after them.
    fn follow(
        &mut self,
        instruction: &Instruction,
        rule: Rule,
        before: usize,
        ops: Range<usize>,
        sources: Vec<Word>,
        targets: Vec<Word>,
    ) {
        let is_collective = matches!(instruction.opcode, Opcode::Mma | Opcode::Wmma | Opcode::Movmatrix);
        match rule {
            Rule::Computes(spread) => self.emit_vectorized(
                #[inline(always)]
                move |cx| {
                    if is_collective {
                        cx.require_whole_warp()?;
                    }
                    if cx.is_tainted() { cx.spread(spread, &ops, &sources, &targets) } else { Ok(()) }
                },
            ),
            // These are accesses of the whole warp, which waits for all its lanes.
            Rule::LoadMatrix | Rule::StoreMatrix => {
                let own = ops.clone();
                self.emit(move |cx| {
                    if cx.undefined_lanes(&sources) != 0 {
                        cx.move_matrix_bits(own.clone(), &sources, &[])?;
                    }
                    cx.note_warp_barrier(ALL_LANES);
                    Ok(())
                });
                self.emit(move |cx| {
                    cx.require_whole_warp()?;
                    cx.note_warp_barrier(ALL_LANES);
                    if targets.is_empty() { Ok(()) } else { cx.move_matrix_bits(ops.clone(), &[], &targets) }
                });
            }
            Rule::Uses if !targets.is_empty() => self.define_words(targets),
            _ => return,
        }
        self.move_last_op_to(before);
    }

    /// Moves the undefined bits of `value` along with it. Given a target and a source, `shuffle` emits the instruction.
    pub fn watch_shuffle(
        &mut self,
        result: Slot,
        predicate: Option<Slot>,
        value: Slot,
        shuffle: impl Fn(&mut Self, Slot, Slot),
    ) {
        if !self.watch.sanitize {
            return;
        }
        let (zero, source) = (self.constant(0, Type::B32), self.tracked(value));
        let sources = source.first().map_or([zero; 2], |word| word.shadows());
        let targets = self.tracked(result).first().map_or_else(|| [self.scratch(Type::B32); 2], |word| word.shadows());
        let skip = self.code.ops.len();
        self.emit(|_| Ok(()));
        targets.into_iter().zip(sources).for_each(|(target, source)| shuffle(self, target, source));
        if let Some(word) = predicate.and_then(|predicate| self.tracked(predicate).pop()) {
            self.copy(word.shadows()[0], zero);
        }
        // Only a whole warp can skip this, since lanes that meet from different places must all do the same.
        if self.code.ops[skip].guard.is_none() {
            let ops = (self.code.ops.len() - skip - 1) as u32;
            self.emit(
                move |cx| {
                    if cx.active == cx.threads.alive && !cx.is_tainted() { Err(Event::Skip(ops)) } else { Ok(()) }
                },
            );
            self.move_last_op_to(skip);
        }
    }
}
