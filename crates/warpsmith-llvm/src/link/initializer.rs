//! Turns a constant into the bytes and relocations of an initializer.

use warpsmith_ir::{
    Diagnostic, Global, GlobalId, Initializer, Linkage, Op, Relocation, Result, Space, Span, Symbol, Type, sign_extend,
    truncate,
};

use super::Linker;
use crate::program::{Cast, ConstId, ConstantKind, EntityId, EntityKind, Operation, nested};
use crate::types::{IndexWalk, Kind, Ty};

const MAX_INITIALIZER_BYTES: u64 = 1 << 28;

/// A number of at most 64 bits, or an address plus that number.
#[derive(Clone, Copy)]
struct Scalar {
    base: Option<Base>,
    offset: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct Base {
    symbol: Symbol,
    generic: bool,
    /// How many of the address's low bits have survived the casts so far.
    bits: u32,
}

struct Image {
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    /// Bitcode can share subexpressions, so a small file could ask for exponential work.
    steps_left: u64,
}

fn inexpressible() -> Box<Diagnostic> {
    Diagnostic::error("PTX allows only numbers, and addresses plus a constant").help("compute the value in a kernel")
}

impl Image {
    /// Writes the low `bits` bits of `value` at any bit position.
    fn put(&mut self, position: u64, bits: u32, value: u64) {
        let shifted = u128::from(truncate(value, bits)) << (position % 8);
        let length = (position % 8 + u64::from(bits)).div_ceil(8) as usize;
        for (byte, new) in self.bytes[(position / 8) as usize..][..length].iter_mut().zip(shifted.to_le_bytes()) {
            *byte |= new;
        }
    }

    fn step(&mut self, depth: u32) -> Result<u32> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or_else(|| Diagnostic::error("it is too complex"))?;
        nested(depth)
    }
}

impl Linker<'_> {
    pub(super) fn initialize(&mut self, global: GlobalId, id: EntityId) -> Result<()> {
        let EntityKind::Variable(variable) = self.program.entities[id].kind else {
            unreachable!("it was declared as one")
        };
        let constant = variable.initializer.expect("only definitions are queued");
        let checked = self.program.types.expect(self.program.constants[constant].ty, variable.ty);
        let initializer = checked.and_then(|()| self.initializer(constant)).map_err(|error| {
            let entity = &self.program.entities[id];
            error.context(format!("cannot initialize `{}`", entity.name())).at(entity.span)
        })?;
        self.module.symbols.globals[global].initializer = initializer;
        Ok(())
    }

    /// A nameless variable that holds a constant too large for registers.
    pub fn constant_in_memory(&mut self, constant: ConstId, span: Span) -> Result<GlobalId> {
        let global = Global {
            name: "__constant".to_owned(),
            span,
            linkage: Linkage::Internal,
            used: false,
            space: Space::Global,
            shape: self.program.types.shape(self.program.constants[constant].ty)?,
            initializer: self.initializer(constant)?,
            read_only: true,
            externally_initialized: false,
            managed: false,
            handle: None,
        };
        Ok(self.module.symbols.globals.push(global))
    }

    fn initializer(&mut self, constant: ConstId) -> Result<Initializer> {
        let size = match self.program.constants[constant].kind {
            ConstantKind::Zero => return Ok(Initializer::Zero),
            ConstantKind::Undef => return Ok(Initializer::Undefined),
            _ => self.program.types.shape(self.program.constants[constant].ty)?.size,
        };
        if size > MAX_INITIALIZER_BYTES {
            return Err(Diagnostic::error(format!(
                "it is past the limit of {} MiB of data",
                MAX_INITIALIZER_BYTES >> 20
            )));
        }
        let steps_left = 64 * (size + self.program.constants.len() as u64);
        let mut image = Image { bytes: vec![0; size as usize], relocations: Vec::new(), steps_left };
        self.write(&mut image, constant, 0, 0)?;
        let Image { bytes, relocations, .. } = image;
        let is_zero = relocations.is_empty() && bytes.iter().all(|&byte| byte == 0);
        Ok(if is_zero { Initializer::Zero } else { Initializer::Data { bytes, relocations } })
    }

    /// Positions count bits, since vectors pack their lanes.
    fn write(&mut self, image: &mut Image, constant: ConstId, position: u64, depth: u32) -> Result<()> {
        let (ty, depth) = (self.program.constants[constant].ty, image.step(depth)?);
        let bits = self.scalar_bits(ty);
        match (&self.program.constants[constant].kind, bits) {
            (ConstantKind::Zero | ConstantKind::Undef, _) => {}
            (ConstantKind::Data(bytes), _) => {
                image.bytes[(position / 8) as usize..][..bytes.len()].copy_from_slice(bytes)
            }
            (ConstantKind::Aggregate(members), _) => {
                for (index, &member) in members.clone().iter().enumerate() {
                    let offset = self.member_position(ty, index as u64, member)?;
                    self.write(image, member, position + offset, depth)?;
                }
            }
            (&ConstantKind::Splat(lane), _) => {
                for index in 0..self.program.types.lanes(ty).map_or(0, |(_, length)| length) {
                    let offset = self.member_position(ty, index as u64, lane)?;
                    self.write(image, lane, position + offset, depth)?;
                }
            }
            (kind @ (ConstantKind::Bits(_) | ConstantKind::Limbs(_)), Some(bits)) => {
                for index in 0..bits.div_ceil(64) {
                    let limb = match kind {
                        ConstantKind::Limbs(limbs) => limbs.get(index as usize).copied().unwrap_or(0),
                        ConstantKind::Bits(low) if index == 0 => *low,
                        ConstantKind::Bits(low) => (*low as i64 >> 63) as u64,
                        _ => unreachable!("the arm matches only these"),
                    };
                    image.put(position + 64 * u64::from(index), (bits - 64 * index).min(64), limb);
                }
            }
            (ConstantKind::Expression(Operation::Cast(Cast::Bitcast, _), operands), _)
                if let [operand] = operands[..]
                    && self
                        .program
                        .types
                        .bits(self.program.constants[operand].ty)
                        .is_some_and(|bits| Some(bits) == self.program.types.bits(ty)) =>
            {
                self.write(image, operand, position, depth)?;
            }
            (ConstantKind::Expression(..), None) if let Some((_, length)) = self.program.types.lanes(ty) => {
                for index in 0..length {
                    let lane = self.lane_of(image, constant, index, depth)?;
                    let offset = self.member_position(ty, index as u64, lane)?;
                    self.write(image, lane, position + offset, depth)?;
                }
            }
            // The bits above the operand's are zero already.
            (
                ConstantKind::Expression(Operation::Cast(Cast::PtrToInt | Cast::ZExt, _), operands),
                Some(bits @ 65..),
            ) if let [operand] = operands[..]
                && self.scalar_bits(self.program.constants[operand].ty).is_some_and(|narrow| narrow <= bits) =>
            {
                self.write(image, operand, position, depth)?;
            }
            (_, Some(bits @ ..=64)) => match self.evaluate(image, constant, depth)? {
                Scalar { base: None, offset } => image.put(position, bits, offset),
                Scalar { base: Some(base), offset } if position.is_multiple_of(8) && base.bits.is_multiple_of(8) => {
                    let (bytes, addend) = ((base.bits / 8) as u8, sign_extend(offset, base.bits));
                    let relocation =
                        Relocation { offset: position / 8, bytes, target: base.symbol, addend, generic: base.generic };
                    image.relocations.push(relocation);
                }
                _ => return Err(inexpressible()),
            },
            _ => return Err(inexpressible()),
        }
        Ok(())
    }

    /// One lane of a vector, as a constant of its own. A scalar stands for all lanes.
    fn lane_of(&mut self, image: &mut Image, constant: ConstId, index: usize, depth: u32) -> Result<ConstId> {
        let (ty, depth) = (self.program.constants[constant].ty, image.step(depth)?);
        let Kind::Vector(lane, _) = *self.program.types.kind(ty) else { return Ok(constant) };
        let kind = match self.program.constants[constant].kind.clone() {
            ConstantKind::Splat(lane) => return Ok(lane),
            ConstantKind::Aggregate(lanes) => return lanes.get(index).copied().ok_or_else(inexpressible),
            kind @ (ConstantKind::Zero | ConstantKind::Undef) => kind,
            ConstantKind::Data(bytes) => {
                let mut lanes = bytes.chunks(lane.bytes(self.module.symbols.widths) as usize);
                let lane = lanes.nth(index).ok_or_else(inexpressible)?;
                ConstantKind::Bits(lane.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
            ConstantKind::Expression(Operation::Cast(Cast::Bitcast, _), _) => return Err(inexpressible()),
            ConstantKind::Expression(operation, operands) => {
                let lanes = operands.iter().map(|&operand| self.lane_of(image, operand, index, depth));
                ConstantKind::Expression(operation, lanes.collect::<Result<_>>()?)
            }
            _ => return Err(inexpressible()),
        };
        let ty = self.program.types.of_scalar(lane);
        Ok(self.program.constant(ty, kind))
    }

    fn scalar_bits(&self, ty: Ty) -> Option<u32> {
        self.program.types.bits(ty).filter(|_| !self.program.types.is_vector(ty))
    }

    fn member_position(&mut self, aggregate: Ty, index: u64, member: ConstId) -> Result<u64> {
        let types = &mut self.program.types;
        let (ty, position) = match *types.kind(aggregate) {
            Kind::Vector(lane, length) if index < length.into() => {
                (types.of_scalar(lane), index * u64::from(lane.bits(self.module.symbols.widths)))
            }
            _ => types.member(aggregate, index).map(|member| (member.ty, 8 * member.offset))?,
        };
        types.expect(self.program.constants[member].ty, ty)?;
        Ok(position)
    }

    fn evaluate(&mut self, image: &mut Image, constant: ConstId, depth: u32) -> Result<Scalar> {
        let (ty, depth) = (self.program.constants[constant].ty, image.step(depth)?);
        let bits = self.scalar_bits(ty).filter(|&bits| bits <= 64).ok_or_else(inexpressible)?;
        let is_generic = ty == Ty::PTR;
        let Scalar { base, offset } = match self.program.constants[constant].kind.clone() {
            ConstantKind::Zero | ConstantKind::Undef => Scalar { base: None, offset: 0 },
            ConstantKind::Bits(offset) => Scalar { base: None, offset },
            ConstantKind::Address(entity) if let Some(target) = self.variable_alias(entity) => {
                self.evaluate(image, target, depth)?
            }
            ConstantKind::Address(entity) => {
                let symbol = self.symbol(entity)?;
                let generic = is_generic && matches!(symbol, Symbol::Global(_));
                Scalar { base: Some(Base { symbol, generic, bits }), offset: 0 }
            }
            ConstantKind::Expression(operation, operands) => {
                let mut values = Vec::with_capacity(operands.len());
                for operand in operands {
                    let bits = self.scalar_bits(self.program.constants[operand].ty).unwrap_or(64);
                    values.push((self.evaluate(image, operand, depth)?, bits));
                }
                self.apply(operation, &values, ty, bits)?
            }
            ConstantKind::Unsupported(what) => return Err(Diagnostic::error(format!("PTX cannot express {what}"))),
            _ => return Err(inexpressible()),
        };
        Ok(Scalar { base: base.map(|base| Base { bits: base.bits.min(bits), ..base }), offset: truncate(offset, bits) })
    }

    /// Each operand comes with its width, and `bits` is the result's.
    fn apply(&self, operation: Operation, operands: &[(Scalar, u32)], ty: Ty, bits: u32) -> Result<Scalar> {
        let number = |offset| Ok(Scalar { base: None, offset });
        // A carry out of a truncated address would reach the zeros that a later cast put above it.
        let is_whole = |value: Scalar| value.base.is_none_or(|base| base.bits == bits);
        match (operation, operands) {
            (Operation::Cast(Cast::AddrSpace, _), &[(Scalar { base: Some(base), offset }, from)]) => {
                let own = match base.symbol {
                    Symbol::Global(global) => self.module.symbols.globals[global].space,
                    Symbol::Function(_) => Space::Global,
                };
                let generic = ty == Ty::PTR && matches!(base.symbol, Symbol::Global(_));
                if ty != Ty::PTR && *self.program.types.kind(ty) != Kind::Scalar(Type::Ptr(own)) {
                    return Err(Diagnostic::error("it casts an address to a space that it is not in"));
                }
                Ok(Scalar { base: Some(Base { generic, bits, ..base }), offset: sign_extend(offset, from) as u64 })
            }
            (Operation::Cast(Cast::SExt, _), &[(Scalar { base: None, offset }, from)]) => {
                number(sign_extend(offset, from) as u64)
            }
            (
                Operation::Cast(
                    Cast::Trunc | Cast::ZExt | Cast::PtrToInt | Cast::IntToPtr | Cast::Bitcast | Cast::AddrSpace,
                    _,
                ),
                &[(value, _)],
            ) => Ok(value),
            (Operation::Binary(op, _), &[(a, _), (b, _)]) => match (op, a.base, b.base) {
                (Op::Add, base, None) | (Op::Add, None, base) if is_whole(a) && is_whole(b) => {
                    Ok(Scalar { base, offset: a.offset.wrapping_add(b.offset) })
                }
                (Op::Sub, base, None) if is_whole(a) => Ok(Scalar { base, offset: a.offset.wrapping_sub(b.offset) }),
                (Op::Sub, x, y) if x == y && is_whole(a) => number(a.offset.wrapping_sub(b.offset)),
                (Op::Mul, None, None) => number(a.offset.wrapping_mul(b.offset)),
                (Op::And, None, None) => number(a.offset & b.offset),
                (Op::Or, None, None) => number(a.offset | b.offset),
                (Op::Xor, None, None) => number(a.offset ^ b.offset),
                (Op::Shl, None, None) => number(a.offset.wrapping_shl(b.offset as u32)),
                (Op::LShr, None, None) => number(a.offset.wrapping_shr(b.offset as u32)),
                _ => Err(inexpressible()),
            },
            (Operation::ElementAddress(element, _), [(pointer, _), indices @ ..]) if is_whole(*pointer) => {
                let (mut walk, mut offset) = (IndexWalk::new(element), pointer.offset);
                for &(index, width) in indices {
                    let index =
                        index.base.is_none().then(|| sign_extend(index.offset, width)).ok_or_else(inexpressible)?;
                    offset = offset.wrapping_add(walk.step(&self.program.types, Some(index))?.offset(index));
                }
                Ok(Scalar { base: pointer.base, offset })
            }
            _ => Err(inexpressible()),
        }
    }
}
