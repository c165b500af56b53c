//! Constants and constant expressions.

use warpsmith_ir::{Result, Type};

use super::{Reader, literals};
use crate::opcodes::{opcode, with_predicate};
use crate::program::{ConstId, ConstantKind, Operation, Program, nested};
use crate::types::{Kind, Ty};

/// Whether a word opens a value, and so ends a list of attributes.
pub fn is_constant_keyword(word: &[u8]) -> bool {
    match word {
        b"true" | b"false" | b"null" | b"undef" | b"poison" | b"zeroinitializer" | b"none" | b"splat" | b"c" => true,
        b"inf" | b"nan" | b"qnan" | b"snan" | b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth" => {
            true
        }
        [b'u' | b's' | b'f', b'0', b'x', ..] => true,
        _ => opcode(word).is_some(),
    }
}

impl<'a> Reader<'a> {
    /// Completes an opcode with the flags and the predicate that follow it.
    #[inline]
    pub(super) fn operation(&mut self, opcode: Operation) -> Result<Operation> {
        let operation = opcode.with_flags(self.flags()?);
        if !matches!(operation, Operation::CompareInts(_) | Operation::CompareFloats(..)) {
            return Ok(operation);
        }
        let before = self.cursor;
        with_predicate(operation, self.cursor.word()).ok_or_else(|| before.expected("a comparison's predicate"))
    }

    pub(super) fn typed_constant(&mut self, program: &mut Program<'a>, depth: u32) -> Result<ConstId> {
        let ty = self.ty(program)?;
        self.constant(program, ty, depth)
    }

    /// An alias's target, where an expression stands without its type.
    pub(super) fn aliasee(&mut self, program: &mut Program<'a>) -> Result<ConstId> {
        if opcode(self.cursor.peek_word()).is_none() {
            return self.typed_constant(program, 0);
        }
        let id = self.constant(program, Ty::VOID, 0)?;
        if let ConstantKind::Expression(Operation::ElementAddress(..), operands) = &program.constants[id].kind
            && let Some(&base) = operands.first()
        {
            program.constants[id].ty = program.constants[base].ty;
        }
        Ok(id)
    }

    /// An integer of up to 18 digits, which is nearly every constant.
    #[inline]
    pub(super) fn small_integer(&mut self, program: &Program<'a>, ty: Ty) -> Option<u64> {
        let sign = usize::from(self.cursor.peek() == b'-');
        let (value, length @ 1..=18) = self.cursor.digits(sign) else { return None };
        if self.cursor.continues_name(sign + length) || !matches!(program.types.kind(ty), Kind::Scalar(Type::Int(_))) {
            return None;
        }
        self.cursor.advance(sign + length);
        Some(if sign == 1 { value.wrapping_neg() } else { value })
    }

    pub(super) fn constant(&mut self, program: &mut Program<'a>, mut ty: Ty, depth: u32) -> Result<ConstId> {
        if let Some(bits) = self.small_integer(program, ty) {
            return Ok(program.constant(ty, ConstantKind::Bits(bits)));
        }
        let (before, word) = (self.cursor, self.cursor.peek_word());
        let depth = nested(depth).map_err(|error| error.at(before.span()))?;
        let mut keyword = |kind| {
            self.cursor.word();
            kind
        };
        let kind = match (before.peek(), word, program.types.kind(ty)) {
            (_, b"undef" | b"poison", _) => keyword(ConstantKind::Undef),
            (_, b"zeroinitializer" | b"none", _) | (_, b"null", Kind::Scalar(Type::Ptr(_))) => {
                keyword(ConstantKind::Zero)
            }
            (_, b"true" | b"false", Kind::Scalar(Type::BOOL)) => keyword(ConstantKind::Bits((word == b"true").into())),
            (b'@', _, Kind::Scalar(Type::Ptr(_))) => ConstantKind::Address(self.entity(program)?),
            (b'[' | b'{' | b'<', ..) => self.members(program, ty, depth)?,
            (_, b"c", &Kind::Array(Ty::I8, length)) => {
                self.cursor.word();
                let bytes = self.cursor.string()?;
                if bytes.len() as u64 != length {
                    return Err(
                        before.error(format!("type mismatch: this string has {} bytes, not {length}", bytes.len()))
                    );
                }
                ConstantKind::Data(bytes.into())
            }
            (_, b"splat", Kind::Vector(..)) => {
                self.cursor.word();
                self.cursor.expect(b'(')?;
                let lane = self.typed_constant(program, depth)?;
                self.cursor.expect(b')').map(|()| ConstantKind::Splat(lane))?
            }
            (_, b"dso_local_equivalent" | b"no_cfi", _) => {
                self.cursor.word();
                return self.constant(program, ty, depth);
            }
            (_, b"blockaddress", _) => {
                self.cursor.word();
                self.skip_arguments().map(|()| ConstantKind::Unsupported("the address of a block"))?
            }
            _ if let Some(opcode) = opcode(word) => self.expression(program, opcode, &mut ty, depth)?,
            (.., kind) => {
                let kind = self.literal(kind)?;
                kind.ok_or_else(|| before.expected(&format!("a value of type `{}`", program.types.display(ty))))?
            }
        };
        Ok(program.constant(ty, kind))
    }

    fn literal(&mut self, ty: &Kind) -> Result<Option<ConstantKind>> {
        let text = self.cursor.literal();
        Ok(match *ty {
            Kind::Scalar(Type::Int(bits)) => literals::integer(text, bits.into()),
            Kind::Scalar(ty) if ty.is_float() => {
                let mut payload = None;
                if text.ends_with(b"nan") && self.cursor.eat(b'(') {
                    payload = Some(self.cursor.literal());
                    self.cursor.expect(b')')?;
                }
                literals::float(text, payload, ty).map(ConstantKind::Bits)
            }
            Kind::WideFloat(format) => literals::wide_float(text, format),
            _ => None,
        })
    }

    fn members(&mut self, program: &mut Program<'a>, ty: Ty, depth: u32) -> Result<ConstantKind> {
        let before = self.cursor;
        let (brackets, count): (&[u8], u64) = match program.types.kind(ty) {
            Kind::Array(_, length) => (b"[]", *length),
            Kind::Vector(_, length) => (b"<>", (*length).into()),
            Kind::Struct { fields, packed } => (if *packed { b"<{}>" } else { b"{}" }, fields.len() as u64),
            _ => return Err(before.expected(&format!("a value of type `{}`", program.types.display(ty)))),
        };
        let (open, close) = brackets.split_at(brackets.len() / 2);
        open.iter().try_for_each(|&bracket| self.cursor.expect(bracket))?;
        let mut members = Vec::with_capacity(count.min(64) as usize);
        while self.cursor.more(members.is_empty(), close[0])? {
            members.push(self.typed_constant(program, depth)?);
        }
        close[1..].iter().try_for_each(|&bracket| self.cursor.expect(bracket))?;
        if members.len() as u64 != count {
            return Err(
                before.error(format!("type mismatch: this has {} members, but its type has {count}", members.len()))
            );
        }
        Ok(ConstantKind::Aggregate(members.into()))
    }

    /// A cast sets `ty` if the caller knows none, which it says by `void`.
    fn expression(
        &mut self,
        program: &mut Program<'a>,
        opcode: Operation,
        ty: &mut Ty,
        depth: u32,
    ) -> Result<ConstantKind> {
        self.cursor.word();
        let mut operation = self.operation(opcode)?;
        self.cursor.expect(b'(')?;
        if let Operation::ElementAddress(element, _) = &mut operation {
            *element = self.ty(program)?;
            self.cursor.expect(b',')?;
        }
        let mut operands = Vec::new();
        while self.cursor.more(operands.is_empty(), b')')? {
            self.cursor.eat_word("inrange");
            operands.push(self.typed_constant(program, depth)?);
            if self.cursor.eat_word("to") {
                let (span, target) = (self.cursor.span(), self.ty(program)?);
                if *ty != Ty::VOID {
                    program.types.expect(target, *ty).map_err(|error| error.at(span))?;
                }
                *ty = target;
            }
        }
        Ok(ConstantKind::Expression(operation, operands.into()))
    }
}
