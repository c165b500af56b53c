//! Reads a constraint string such as `=r,=&f,l,0,n,~{memory}`.

use warpsmith_ir::{Diagnostic, Result};

/// Far more than the 256 registers of a thread, and few enough to number with 16 bits.
const MAX_OPERANDS: usize = 16_384;
const REGISTERS: &[u8] = b"bchrflNdqX";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constraint {
    /// A result, in a register of this letter. None shares a register with an input, so `&` changes nothing.
    Output(u8),
    Input {
        letter: u8,
        may_be_literal: bool,
    },
    /// The first value of the output with this number.
    Tied(usize),
    Literal,
    /// An indirect operand is given by its address.
    Memory {
        is_indirect: bool,
        is_written: bool,
    },
}

pub struct Constraints {
    pub operands: Vec<Constraint>,
    pub clobbers_memory: bool,
}

impl Constraints {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut constraints = Self { operands: Vec::new(), clobbers_memory: false };
        for item in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
            match item.trim_ascii() {
                // PTX has no fixed registers that another clobber could name.
                [b'~', clobbered @ ..] => constraints.clobbers_memory |= clobbered == b"{memory}",
                item => constraints.operands.push(Constraint::parse(item).ok_or_else(|| {
                    Diagnostic::error(format!("unsupported constraint `{}` in inline assembly", item.escape_ascii()))
                        .help(
                            "use b (predicate), c or h (16 bits), r or f (32), l or d (64), q (128), n (constant) or m",
                        )
                })?),
            }
        }
        if constraints.operands.len() > MAX_OPERANDS {
            return Err(Diagnostic::error(format!("inline assembly has more than {MAX_OPERANDS} operands")));
        }
        Ok(constraints)
    }

    pub fn check_counts(&self, params: usize, results: usize) -> Result<()> {
        let outputs = self.operands.iter().filter(|constraint| matches!(constraint, Constraint::Output(_))).count();
        let inputs = self.operands.len() - outputs;
        if (inputs, outputs) == (params, results) {
            return Ok(());
        }
        Err(Diagnostic::error("the operands of inline assembly do not match its constraints").help(format!(
            "the constraints name {inputs} input(s) and {outputs} output(s), and the call has {params} and {results}"
        )))
    }
}

/// Whether a constraint is an output that goes from a register to memory. A register serves where both are offered.
pub fn is_stored_register(item: &[u8]) -> bool {
    item.starts_with(b"=") && item.contains(&b'*') && item.iter().any(|code| REGISTERS.contains(code))
}

impl Constraint {
    fn parse(item: &[u8]) -> Option<Self> {
        let (marks, codes) = item.split_at(item.iter().take_while(|mark| b"=&*%".contains(mark)).count());
        let (is_output, is_indirect) = (marks.contains(&b'='), marks.contains(&b'*'));
        if codes.first()?.is_ascii_digit() && !is_output {
            return str::from_utf8(codes).ok()?.parse().ok().map(Self::Tied);
        }
        // Several codes are alternatives, of which any will do.
        let find = |wanted: &[u8]| codes.iter().copied().find(|code| wanted.contains(code));
        let (may_be_literal, may_be_memory) = (find(b"nisEFX").is_some(), find(b"mo").is_some());
        match (find(REGISTERS), is_output, is_indirect) {
            _ if codes.contains(&b'{') => None,
            (_, _, true) => may_be_memory.then_some(Self::Memory { is_indirect, is_written: is_output }),
            (letter, true, _) => letter.map(Self::Output),
            (Some(letter), ..) => Some(Self::Input { letter, may_be_literal }),
            (None, ..) if may_be_literal => Some(Self::Literal),
            (None, ..) => may_be_memory.then_some(Self::Memory { is_indirect, is_written: false }),
        }
    }
}
