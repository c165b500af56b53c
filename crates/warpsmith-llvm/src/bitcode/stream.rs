//! The bitstream container: nested blocks of records, with abbreviations. A block can be skipped and entered later.
//!
//! See <https://llvm.org/docs/BitCodeFormat.html>.

use std::ops::Range;

use warpsmith_ir::{Diagnostic, Result};

const BLOCK_INFO: u64 = 0;
/// Far above what LLVM writes. It keeps a few bits from standing for a long record.
const MAX_ABBREVIATION: u64 = 256;

#[cold]
pub fn damaged(problem: &str) -> Box<Diagnostic> {
    Diagnostic::error(format!("the bitcode is damaged: {problem}"))
        .help("write the file again with the tool that made it")
}

#[cold]
fn cut_off() -> Box<Diagnostic> {
    Diagnostic::error("the bitcode is cut off, or a length in it is damaged").help("copy or write the file again")
}

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// Up to 32 bits. Past the end there are zeros; the stream notices at the end of the record.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("it has eight bytes")),
            None => last_word(self.bytes, start),
        };
        let value = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += usize::from(width);
        value
    }

    /// Chunks of `width` bits, the highest of which says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        let (more, mut chunk) = (1 << (width - 1), self.fixed(width));
        let (mut value, mut shift) = (chunk & (more - 1), width - 1);
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
        }
        value
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// A count of things that take at least `bits` each, checked against what is left.
    #[inline]
    fn fitting(&self, count: u64, bits: u64) -> Result<usize> {
        let left = (8 * self.bytes.len()).checked_sub(self.position).ok_or_else(cut_off)?;
        if count.saturating_mul(bits) <= left as u64 { Ok(count as usize) } else { Err(cut_off()) }
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Char6,
    /// Of the encoding that follows it.
    Array,
    Blob,
}

/// A block whose header has been read.
#[derive(Clone, Copy)]
pub struct Block {
    pub id: u64,
    id_width: u8,
    start: usize,
    pub bits: usize,
}

/// The place in a block that has been entered.
pub struct Scope<'a> {
    bits: Bits<'a>,
    block: Block,
    abbreviations: Vec<Range<usize>>,
    /// The last record's code, and then its operands.
    record: Vec<u64>,
    pub blob: &'a [u8],
}

pub enum Entry {
    /// The scope is already past it.
    Block(Block),
    /// Its code. The operands are in [`Scope::fields`].
    Record(u64),
}

pub struct Stream<'a> {
    bytes: &'a [u8],
    encodings: Vec<Encoding>,
    /// The abbreviations that every block of an id starts with.
    inherited: Vec<(u64, Range<usize>)>,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, encodings: Vec::new(), inherited: Vec::new() }
    }

    /// The outermost blocks, which follow the magic number.
    pub fn top_level(&self) -> Result<Vec<Block>> {
        let (mut bits, mut blocks) = (Bits { bytes: self.bytes, position: 32 }, Vec::new());
        // Archivers pad the file, with less than a block's header.
        while bits.fitting(1, 64).is_ok() && bits.fixed(2) == 1 {
            blocks.push(block_header(&mut bits)?);
        }
        Ok(blocks)
    }

    pub fn enter(&self, block: Block) -> Scope<'a> {
        let abbreviations =
            self.inherited.iter().filter(|entry| entry.0 == block.id).map(|entry| entry.1.clone()).collect();
        let bits = Bits { bytes: &self.bytes[..(block.start + block.bits) / 8], position: block.start };
        Scope { bits, block, abbreviations, record: Vec::with_capacity(32), blob: &[] }
    }

    /// `None` at the end of the block.
    #[inline]
    pub fn next(&mut self, scope: &mut Scope<'a>) -> Result<Option<Entry>> {
        loop {
            scope.record.clear();
            match scope.bits.fixed(scope.block.id_width) {
                0 => return scope.bits.fitting(0, 0).map(|_| None),
                1 => match block_header(&mut scope.bits)? {
                    block if block.id == BLOCK_INFO && scope.block.id != BLOCK_INFO => self.read_block_info(block)?,
                    block => return Ok(Some(Entry::Block(block))),
                },
                2 => {
                    let abbreviation = self.read_abbreviation(&mut scope.bits)?;
                    scope.abbreviations.push(abbreviation);
                }
                3 => {
                    scope.record.push(scope.bits.variable(6));
                    scope.read_array(Encoding::Variable(6))?;
                    break;
                }
                id => {
                    let abbreviation =
                        scope.abbreviations.get(id as usize - 4).ok_or_else(|| damaged("an unknown abbreviation"))?;
                    scope.read_abbreviated(&self.encodings[abbreviation.clone()])?;
                    break;
                }
            }
        }
        scope.bits.fitting(0, 0)?;
        scope.record.first().map(|&code| Some(Entry::Record(code))).ok_or_else(|| damaged("a record without a code"))
    }

    /// The code of the next record, past any blocks.
    #[inline]
    pub fn next_record(&mut self, scope: &mut Scope<'a>) -> Result<Option<u64>> {
        loop {
            match self.next(scope)? {
                Some(Entry::Block(_)) => {}
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    /// Each record here names the block to which the abbreviations after it belong.
    fn read_block_info(&mut self, block: Block) -> Result<()> {
        let (mut scope, mut owner) = (self.enter(block), None);
        loop {
            let code = self.next_record(&mut scope)?;
            self.inherited
                .extend(scope.abbreviations.drain(..).filter_map(|abbreviation| Some((owner?, abbreviation))));
            match code {
                _ if self.inherited.len() as u64 > MAX_ABBREVIATION => return Err(damaged("too many abbreviations")),
                Some(1) => owner = Some(scope.fields().next()?).filter(|&id| id != BLOCK_INFO),
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    fn read_abbreviation(&mut self, bits: &mut Bits<'_>) -> Result<Range<usize>> {
        let (start, count) = (self.encodings.len(), bits.variable(5));
        for index in 0..count {
            let encoding = match if bits.fixed(1) == 1 { 0 } else { bits.fixed(3) | 8 } {
                _ if count > MAX_ABBREVIATION => None,
                0 => Some(Encoding::Literal(bits.variable(8))),
                kind @ (9 | 10) => match (kind, bits.variable(5)) {
                    (_, 0) => Some(Encoding::Literal(0)),
                    (9, width @ ..=32) => Some(Encoding::Fixed(width as u8)),
                    (_, width @ 2..=32) => Some(Encoding::Variable(width as u8)),
                    _ => None,
                },
                11 if index + 2 == count => Some(Encoding::Array),
                12 => Some(Encoding::Char6),
                13 => Some(Encoding::Blob),
                _ => None,
            };
            self.encodings.push(encoding.ok_or_else(|| damaged("an invalid abbreviation"))?);
        }
        Ok(start..self.encodings.len())
    }
}

/// Reads the header, and skips the contents.
fn block_header(bits: &mut Bits<'_>) -> Result<Block> {
    let (id, id_width) = (bits.variable(8), bits.variable(4));
    bits.align();
    let words = bits.fixed(32);
    let block = Block { id, id_width: id_width as u8, start: bits.position, bits: 32 * bits.fitting(words, 32)? };
    bits.position += block.bits;
    if (2..=32).contains(&id_width) { Ok(block) } else { Err(damaged("an invalid block header")) }
}

impl<'a> Scope<'a> {
    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.record[1..])
    }

    #[inline]
    fn read_abbreviated(&mut self, encodings: &[Encoding]) -> Result<()> {
        for (index, &encoding) in encodings.iter().enumerate() {
            match encoding {
                Encoding::Array => return self.read_array(encodings[index + 1]),
                Encoding::Blob => {
                    let length = self.bits.variable(6);
                    self.bits.align();
                    let length = self.bits.fitting(length, 8)?;
                    self.blob = &self.bits.bytes[self.bits.position / 8..][..length];
                    self.bits.position += 8 * length.next_multiple_of(4);
                }
                _ => self.record.push(scalar(&mut self.bits, encoding)),
            }
        }
        Ok(())
    }

    #[inline]
    fn read_array(&mut self, element: Encoding) -> Result<()> {
        if matches!(element, Encoding::Literal(_) | Encoding::Array | Encoding::Blob) {
            return Err(damaged("an invalid array"));
        }
        let count = self.bits.variable(6);
        let count = self.bits.fitting(count, 1)?;
        // A copy of the position can stay in a register.
        let (mut bits, start) = (self.bits, self.record.len());
        self.record.resize(start + count, 0);
        for field in &mut self.record[start..] {
            *field = scalar(&mut bits, element);
        }
        self.bits = bits;
        Ok(())
    }
}

#[inline(always)]
fn scalar(bits: &mut Bits<'_>, encoding: Encoding) -> u64 {
    match encoding {
        Encoding::Literal(value) => value,
        Encoding::Fixed(width) => bits.fixed(width),
        Encoding::Variable(width) => bits.variable(width),
        _ => b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"[bits.fixed(6) as usize].into(),
    }
}

/// The operands of a record that are still to be read.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.take().map(|[field]| field)
    }

    /// A trailing operand that older versions, or default values, leave out.
    #[inline]
    pub fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    #[inline]
    pub fn take<const N: usize>(&mut self) -> Result<[u64; N]> {
        Ok(self.split(N as u64)?.0.try_into().expect("it has that length"))
    }

    #[inline]
    pub fn split(&mut self, count: u64) -> Result<Fields<'r>> {
        self.0.split_off(..count as usize).map(Fields).ok_or_else(|| damaged("a record is too short"))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.iter().map(|&field| field as u8).collect()
    }

    /// A string that ends in a zero.
    pub fn terminated(&mut self) -> Result<Vec<u8>> {
        let text = self.split(self.0.iter().take_while(|&&field| field != 0).count() as u64)?;
        self.next().map(|_| text.bytes())
    }

    /// Skips the bounds of a range of integers of this width.
    pub fn skip_range(&mut self, bits: u64) -> Result<()> {
        let words = if bits <= 64 { 2 } else { self.next().map(|counts| (counts & 0xffff_ffff) + (counts >> 32))? };
        self.split(words).map(drop)
    }
}

/// A signed number has its sign in the lowest bit.
#[inline]
pub fn signed(field: u64) -> u64 {
    match (field >> 1, field & 1) {
        (magnitude, 0) => magnitude,
        (0, _) => 1 << 63,
        (magnitude, _) => magnitude.wrapping_neg(),
    }
}
