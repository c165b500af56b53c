//! `memcpy`, `memmove` and `memset`: a few wide accesses if short and of known length, and loops otherwise.

use warpsmith_ir::{Access, Align, Flags, Inst, IntCond, Op, Space, Spaces, Type, Unroll, Value, Values};

use super::Legalizer;
use crate::machine::{WIDEST_ACCESS, pieces};

/// Up to this many accesses are written out. A copy holds all its pieces in registers at once.
const MAX_UNROLLED_PIECES: u64 = 16;

/// Where the bytes come from.
#[derive(Clone, Copy)]
enum Source {
    Memory(Value),
    /// The same byte in each byte of an `i32`.
    Pattern(Value),
}

#[derive(Clone, Copy)]
struct Transfer {
    to: Value,
    source: Source,
    /// An `i64`.
    bytes: Value,
    /// Its alignment is that of both ends.
    access: Access,
}

pub fn copy(b: &mut Legalizer<'_>, inst: Inst) {
    let (Op::MemCopy(copy), [to, from, bytes]) = (b.func.op(inst), b.func.operands(inst)) else { unreachable!() };
    let access = Access { volatile: copy.volatile, ..Access::plain(copy.to_align.min(copy.from_align)) };
    let transfer = Transfer { to, source: Source::Memory(from), bytes, access };
    let spaces = [to, from].map(|pointer| b.func.space(pointer));
    let may_overlap = copy.may_overlap && Spaces::reached_from(spaces[0]).overlaps(Spaces::reached_from(spaces[1]));
    if !may_overlap || transfer.short_length(b).is_some() {
        return transfer.forwards(b);
    }
    let [to, from] = [to, from].map(|end| if spaces[0] == spaces[1] { end } else { b.space_cast(end, Space::Generic) });
    let moves_up = b.icmp(IntCond::Ugt, to, from);
    let backwards = |b: &mut Legalizer<'_>| {
        transfer.backwards(b);
        []
    };
    b.either(moves_up, backwards, |b| {
        transfer.forwards(b);
        []
    });
}

pub fn fill(b: &mut Legalizer<'_>, inst: Inst) {
    let (Op::MemSet(access), [to, byte, bytes]) = (b.func.op(inst), b.func.operands(inst)) else { unreachable!() };
    let word = b.convert(Op::ZExt, byte, Type::I32);
    let source = Source::Pattern(b.with_constant(Op::Mul, word, 0x0101_0101));
    Transfer { to, source, bytes, access }.forwards(b);
}

impl Transfer {
    fn unit(self) -> u64 {
        self.access.align.bytes().min(WIDEST_ACCESS)
    }

    fn short_length(self, b: &Legalizer<'_>) -> Option<u64> {
        b.func.as_bits(self.bytes).filter(|&bytes| bytes / self.unit() <= MAX_UNROLLED_PIECES)
    }

    /// Where the whole units end.
    fn boundary(self, b: &mut Legalizer<'_>) -> Value {
        match b.func.as_bits(self.bytes) {
            Some(bytes) => b.constant(Type::I64, bytes & !(self.unit() - 1)),
            None => b.with_constant(Op::And, self.bytes, -(self.unit() as i64)),
        }
    }

    fn forwards(self, b: &mut Legalizer<'_>) {
        let zero = b.constant(Type::I64, 0);
        if let Some(bytes) = self.short_length(b) {
            return self.straight(b, zero, bytes, self.unit());
        }
        let boundary = self.boundary(b);
        self.sweep(b, zero, boundary, self.unit() as i64);
        self.tail(b, boundary, false);
    }

    fn backwards(self, b: &mut Legalizer<'_>) {
        let (zero, boundary) = (b.constant(Type::I64, 0), self.boundary(b));
        self.tail(b, boundary, true);
        self.sweep(b, boundary, zero, -(self.unit() as i64));
    }

    /// The bytes after the last whole unit.
    fn tail(self, b: &mut Legalizer<'_>, boundary: Value, backwards: bool) {
        match b.func.as_bits(self.bytes) {
            _ if self.unit() == 1 => {}
            Some(bytes) => self.straight(b, boundary, bytes % self.unit(), self.unit()),
            None if backwards => self.sweep(b, self.bytes, boundary, -1),
            None => self.sweep(b, boundary, self.bytes, 1),
        }
    }

    /// A loop over the bytes between two offsets, which may be equal.
    fn sweep(self, b: &mut Legalizer<'_>, start: Value, end: Value, step: i64) {
        let size = step.unsigned_abs();
        // Only C++ says how far. Left to itself, nvcc unrolls a copy of kilobytes whole, and then takes minutes.
        let unroll = if size < self.unit() { Unroll::Never } else { Unroll::Count(4) };
        let sweep = |b: &mut Legalizer<'_>| {
            b.repeat(unroll, [start], |b, [offset]| {
                let next = b.with_constant(Op::Add, offset, step);
                self.straight(b, if step < 0 { next } else { offset }, size, size);
                ([next], b.icmp(IntCond::Ne, next, end))
            });
            []
        };
        if b.func.as_bits(self.bytes).is_some() {
            sweep(b);
        } else {
            let has_bytes = b.icmp(IntCond::Ne, start, end);
            b.either(has_bytes, sweep, |_| []);
        }
    }

    /// `bytes` bytes from `start`, a multiple of `unit`. All loads come first, so the two ends may overlap.
    fn straight(self, b: &mut Legalizer<'_>, start: Value, bytes: u64, unit: u64) {
        let at_start = |b: &mut Legalizer<'_>, pointer| match b.func.as_bits(start) {
            Some(offset) => b.field(pointer, offset),
            None => b.ptr_add(Flags::IN_BOUNDS, pointer, start),
        };
        let access = |size| Access { align: Align::of(size), ..self.access };
        let source = match self.source {
            Source::Memory(from) => Source::Memory(at_start(b, from)),
            pattern => pattern,
        };
        let loaded: Vec<(u64, u64, Values)> = pieces(bytes, Align::of(unit))
            .map(|(offset, size)| {
                let types = &[Type::int(8 * size.min(4) as u32); 4][..size.div_ceil(4) as usize];
                let values = match source {
                    Source::Memory(from) => {
                        let from = b.field(from, offset);
                        b.load_vector(access(size), from, types).collect()
                    }
                    Source::Pattern(word) => Values::from_elem(b.convert(Op::Trunc, word, types[0]), types.len()),
                };
                (offset, size, values)
            })
            .collect();
        let to = at_start(b, self.to);
        for (offset, size, values) in loaded {
            let to = b.field(to, offset);
            b.store_vector(access(size), to, &values);
        }
    }
}
