//! Puts the rest of a block off until the types of its operands are known.
//!
//! A record names the type of an operand that is defined later, with one exception: before LLVM 13, `atomicrmw` left it
//! to the pointer's pointee, which we do not keep. Its block then waits for the end of the function, as does any block
//! that uses a value of one that waits.

use warpsmith_ir::{Block, LineId, Result};

use super::body::BodyReader;
use super::codes::{ends_block, inst};
use super::stream::{Fields, damaged};
use crate::types::Ty;

/// How many blocks may wait for each other in a row. The bound keeps the time linear.
const LONGEST_CHAIN: usize = 64;

/// How far the reading of a function has come.
#[derive(Clone, Copy)]
pub struct Progress {
    pub next_value: u64,
    /// How many instructions have been read, and how many blocks have ended.
    pub instructions: usize,
    pub blocks: usize,
    pub line: Option<LineId>,
}

struct Rest {
    start: Progress,
    block: Block,
    records: Vec<(u64, Vec<u64>)>,
}

#[derive(Default)]
pub struct Postponed {
    rests: Vec<Rest>,
    /// Whether the last of them has yet to reach its terminator.
    is_collecting: bool,
    /// Set beside the error of an operand whose type is not known.
    pub lacks_type: bool,
}

impl BodyReader<'_, '_, '_> {
    #[inline]
    pub(super) fn read_or_postpone(&mut self, code: u64, fields: Fields<'_>) -> Result<()> {
        if !self.postponed.is_collecting {
            let start = self.progress;
            match self.record(code, fields) {
                Err(_) if std::mem::take(&mut self.postponed.lacks_type) => self.progress = start,
                outcome => return outcome,
            }
            self.postponed.rests.push(Rest { start, block: self.body.current_block(), records: Vec::new() });
        }
        self.postpone(code, fields)
    }

    /// Keeps a record, and counts what it would have defined.
    #[cold]
    fn postpone(&mut self, code: u64, fields: Fields<'_>) -> Result<()> {
        self.postponed.rests.last_mut().expect("one was begun").records.push((code, fields.0.into()));
        self.postponed.is_collecting = !ends_block(code);
        let type_position = match code {
            inst::LOCATION | inst::SAME_LOCATION | inst::OPERAND_BUNDLE | inst::FIRST_NOTE..=inst::LAST_NOTE => {
                return self.record(code, fields);
            }
            // A bit of the convention says whether fast-math flags come first.
            inst::CALL => Some(2 + ({ fields }.take::<2>()?[1] >> 17 & 1)),
            inst::INVOKE => Some(4),
            _ => None,
        };
        let has_result = match type_position {
            Some(position) => {
                let mut fields = fields;
                let (ty, _) = fields.split(position).and_then(|_| self.reader.types.function(fields.next()?))?;
                self.body.types().as_function(ty).is_some_and(|function| function.result != Ty::VOID)
            }
            None => !ends_block(code) && !matches!(code, inst::STORE | inst::ATOMIC_STORE | inst::FENCE),
        };
        self.progress.next_value += u64::from(has_result);
        self.end_instruction(code, 0..0);
        Ok(())
    }

    /// Reads what has waited. All other blocks have been read.
    pub(super) fn read_postponed(&mut self) -> Result<()> {
        if self.postponed.is_collecting {
            return Err(damaged("a block has no terminator"));
        }
        let end = self.progress;
        for _ in 0..LONGEST_CHAIN {
            if self.postponed.rests.is_empty() {
                self.progress = end;
                return Ok(());
            }
            for Rest { start, block, records } in std::mem::take(&mut self.postponed.rests) {
                self.progress = start;
                self.body.start_block(block);
                records.iter().try_for_each(|(code, fields)| self.read_or_postpone(*code, Fields(fields)))?;
            }
        }
        Err(damaged("a value has no type"))
    }
}
