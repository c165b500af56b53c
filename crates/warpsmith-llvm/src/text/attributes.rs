//! Attributes, of which unknown ones are skipped, and the flags on instructions.

use warpsmith_ir::{Flags, Result};

use super::Reader;
use super::constants::is_constant_keyword;
use super::cursor::Cursor;
use super::types::is_type_keyword;
use crate::attributes::{FAST_MATH, FunctionAttributes, KERNEL_CONVENTION, ParamAttributes};
use crate::program::{Program, alignment};
use crate::types::Ty;

impl<'a> Reader<'a> {
    /// The flags after an opcode. Lowering looks only at those that the operation can have.
    #[inline]
    pub(super) fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::NONE;
        // Most instructions have none, which the first two bytes of their type show.
        while let [b'a' | b'c' | b'e' | b'n' | b'r' | b's', ..]
        | [b'i', b'n', ..]
        | [b'd', b'i', ..]
        | [b'f', b'a', ..] = self.cursor.rest()
        {
            let word = self.cursor.peek_word();
            flags |= match word {
                b"nsw" | b"nusw" => Flags::NSW,
                b"nuw" => Flags::NUW,
                b"inbounds" => Flags::IN_BOUNDS | Flags::NSW,
                b"disjoint" => Flags::DISJOINT,
                b"contract" => Flags::CONTRACT,
                b"nneg" => Flags::NON_NEGATIVE,
                b"exact" => Flags::EXACT,
                b"fast" => FAST_MATH,
                b"nnan" => Flags::NO_NAN,
                b"ninf" => Flags::NO_INF,
                b"nsz" => Flags::NO_SIGNED_ZERO,
                b"arcp" => Flags::RECIPROCAL,
                b"reassoc" => Flags::REASSOCIATE,
                b"afn" => Flags::APPROXIMATE,
                b"samesign" => Flags::NONE,
                b"inrange" => {
                    self.cursor.word();
                    self.skip_arguments()?;
                    continue;
                }
                _ => break,
            };
            self.cursor.advance(word.len());
        }
        Ok(flags)
    }

    /// What stands between a parameter's type and its name, or an argument's type and its value.
    #[inline]
    pub(super) fn param_attributes(&mut self, program: &mut Program<'a>) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        while self.cursor.peek() == b'"'
            || self.cursor.peek().is_ascii_alphabetic() && !is_constant_keyword(self.cursor.peek_word())
        {
            self.param_attribute(program, &mut attributes)?;
        }
        Ok(attributes)
    }

    /// What stands before a result's type, and whether that includes the calling convention of kernels.
    #[inline]
    pub(super) fn result_attributes(&mut self, program: &mut Program<'a>) -> Result<(ParamAttributes, bool)> {
        let (mut attributes, mut is_kernel) = (ParamAttributes::default(), false);
        loop {
            match self.cursor.peek_word() {
                [] if self.cursor.peek() != b'"' => return Ok((attributes, is_kernel)),
                word if is_type_keyword(word) => return Ok((attributes, is_kernel)),
                b"cc" => {
                    self.cursor.word();
                    is_kernel = self.cursor.number()? == KERNEL_CONVENTION;
                }
                word => {
                    is_kernel |= matches!(word, b"ptx_kernel" | b"cc71");
                    self.param_attribute(program, &mut attributes)?;
                }
            }
        }
    }

    fn param_attribute(&mut self, program: &mut Program<'a>, attributes: &mut ParamAttributes) -> Result<()> {
        if self.cursor.peek() == b'"' {
            attributes.set_flag(self.string_attribute()?.0);
            return Ok(());
        }
        match self.cursor.word() {
            b"align" => attributes.align = Some(alignment(self.numeric_argument()?)?),
            b"alignstack" => attributes.stack_align = alignment(self.numeric_argument()?)?,
            b"byval" if self.cursor.eat(b'(') => {
                attributes.by_value = Some(self.ty(program)?);
                self.cursor.expect(b')')?;
            }
            b"elementtype" if self.cursor.eat(b'(') => {
                attributes.element = Some(self.ty(program)?);
                self.cursor.expect(b')')?;
            }
            b"byval" => attributes.by_value = Some(self.pointee.unwrap_or(Ty::OPAQUE)),
            word => {
                attributes.set_flag(word);
                self.skip_arguments()?;
            }
        }
        Ok(())
    }

    /// `N`, `(N)` or `=N`.
    fn numeric_argument(&mut self) -> Result<u64> {
        self.cursor.eat(b'=');
        if !self.cursor.eat(b'(') {
            return self.cursor.number();
        }
        let number = self.cursor.number()?;
        self.cursor.expect(b')').map(|()| number)
    }

    fn string_attribute(&mut self) -> Result<(&'a [u8], &'a [u8])> {
        let key = self.cursor.raw_string()?;
        Ok((key, if self.cursor.eat(b'=') { self.cursor.raw_string()? } else { &[] }))
    }

    /// What follows a parameter or an argument list.
    ///
    /// A body's brace ends the list. Elsewhere nothing tells an unknown attribute from the next line's keyword, so
    /// keywords end with the line.
    #[inline]
    pub(super) fn function_attributes(
        &mut self,
        program: &mut Program<'a>,
        attributes: &mut FunctionAttributes,
        before_body: bool,
        mut group: impl FnMut(u64),
    ) -> Result<()> {
        loop {
            match self.cursor.peek() {
                b'#' if self.cursor.peek_at(1).is_ascii_digit() => {
                    self.cursor.advance(1);
                    group(self.cursor.number()?);
                }
                b'!' if before_body => self.skip_attachment()?,
                b'"' | b'a'..=b'z' if before_body || !self.cursor.starts_line() && !starts_statement(self.cursor) => {
                    if matches!(self.cursor.peek_word(), b"personality" | b"prefix" | b"prologue") {
                        self.cursor.word();
                        self.typed_constant(program, 0)?;
                    } else {
                        self.function_attribute(attributes)?;
                    }
                }
                _ => return Ok(()),
            }
        }
    }

    fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let before = self.cursor;
        if self.cursor.peek() == b'"' {
            let (key, value) = self.string_attribute()?;
            return attributes.set_string(key, value).map_err(|error| error.at(before.span()));
        }
        let (word, start) = (self.cursor.word(), self.cursor);
        match word {
            [] => return Err(self.cursor.expected("an attribute")),
            _ if word == b"align" || self.cursor.peek() == b'=' => _ = self.numeric_argument()?,
            _ => self.skip_arguments()?,
        }
        let arguments = start.rest()[..self.cursor.position - start.position]
            .split(|&byte| byte == b')')
            .next()
            .unwrap_or_default();
        let mentions = |text: &[u8], word: &str| text.windows(word.len()).any(|window| window == word.as_bytes());
        match word {
            b"memory" => {
                (attributes.never_reads, attributes.never_writes) =
                    (!mentions(arguments, "read"), !mentions(arguments, "write"))
            }
            b"denormal_fpenv" => {
                for mode in arguments.split(|&byte| byte == b',') {
                    match (mentions(mode, "float"), mentions(mode, "preservesign")) {
                        (true, flushes) => attributes.ftz = Some(flushes),
                        (false, flushes) => attributes.ftz_by_default = flushes,
                    }
                }
            }
            _ => attributes.set_flag(word),
        }
        Ok(())
    }

    /// `#N = { ... }`, after `attributes`.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.cursor.expect(b'#')?;
        let (number, mut attributes) = (self.cursor.number()?, FunctionAttributes::default());
        self.cursor.expect(b'=')?;
        self.cursor.expect(b'{')?;
        while !self.cursor.eat(b'}') {
            self.function_attribute(&mut attributes)?;
        }
        self.groups.entry(number).or_default().merge(&attributes);
        Ok(())
    }
}

/// Whether a label, or a keyword that may directly follow a call or a declaration, stands here.
fn starts_statement(mut cursor: Cursor<'_>) -> bool {
    let word = cursor.peek_word();
    matches!(word, b"define" | b"declare" | b"attributes" | b"to" | b"tail" | b"call" | b"store" | b"fence")
        || matches!(word, b"ret" | b"br" | b"switch" | b"unreachable")
        || cursor.eat_label().is_some()
}
