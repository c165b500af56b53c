//! Blocks of constants, which may name one another in any order.

use cranelift_entity::EntityRef;
use warpsmith_ir::{Flags, PointerWidths, Result, Type};

use super::Reader;
use super::codes::{self, constant};
use super::stream::{Block, Fields, damaged, signed};
use crate::program::{Cast, ConstId, ConstantKind, Operation, Program};
use crate::types::{Kind, Ty, Types, WideFloat};

pub enum Value {
    Constant(ConstId),
    Asm(Box<Assembly>),
    Argument,
}

pub struct Assembly {
    pub text: Vec<u8>,
    pub constraints: Vec<u8>,
    pub side_effects: bool,
}

/// Turns a value's number into its constant. Each record makes one constant, so a later one's id is known already.
struct Numbering<'v> {
    values: &'v [Value],
    /// The id of the constant that is being read, whose value comes next.
    next: usize,
    /// One more than the highest id that was given out.
    promised: &'v mut usize,
}

impl Numbering<'_> {
    fn id(&mut self, value: u64) -> Result<ConstId> {
        let index = match self.values.get(value as usize) {
            Some(Value::Constant(constant)) => return Ok(*constant),
            None if value < 1 << 30 => self.next + value as usize - self.values.len(),
            _ => return Err(damaged("a constant is out of range")),
        };
        *self.promised = (*self.promised).max(index + 1);
        Ok(ConstId::new(index))
    }

    fn ids(&mut self, values: impl IntoIterator<Item = u64>) -> Result<Box<[ConstId]>> {
        values.into_iter().map(|value| self.id(value)).collect()
    }
}

impl<'a> Reader<'a> {
    pub(super) fn read_constants(&mut self, block: Block, program: &mut Program<'a>) -> Result<()> {
        let (mut scope, mut ty, mut promised, mut splats) = (self.stream.enter(block), Ty::I32, 0, Vec::new());
        while let Some(code) = self.stream.next_record(&mut scope)? {
            let mut fields = scope.fields();
            let value = match code {
                constant::SET_TYPE => {
                    ty = self.types.get(fields.next()?)?;
                    continue;
                }
                constant::ASM_1 | constant::ASM_2 | constant::ASM_3 | constant::ASM => {
                    fields.split(u64::from(code == constant::ASM))?;
                    let side_effects = fields.next()? & 1 == 1;
                    let [text, constraints] =
                        [(); 2].map(|()| fields.next().and_then(|length| fields.split(length)).map(Fields::bytes));
                    program.constant(ty, ConstantKind::Unsupported("the address of inline assembly"));
                    Value::Asm(Box::new(Assembly { text: text?, constraints: constraints?, side_effects }))
                }
                _ => {
                    let numbering =
                        Numbering { values: &self.values, next: program.constants.len(), promised: &mut promised };
                    let kind = self.constant_kind(code, fields, ty, &program.types, numbering)?;
                    let is_splat =
                        matches!(kind, ConstantKind::Bits(_) | ConstantKind::Limbs(_)) && program.types.is_vector(ty);
                    let id = program.constant(ty, kind);
                    splats.extend(is_splat.then_some(id));
                    Value::Constant(id)
                }
            };
            self.values.push(value);
        }
        if promised > program.constants.len() {
            return Err(damaged("a constant is out of range"));
        }
        // A number with a vector's type is in every lane. Its lane's constant comes last, to keep the ids in step.
        for id in splats {
            let (lane, _) = program.types.lanes(program.constants[id].ty).expect("it is a vector");
            let lane = program.types.of_scalar(lane);
            program.constants[id].kind =
                ConstantKind::Splat(program.constant(lane, program.constants[id].kind.clone()));
        }
        Ok(())
    }

    fn constant_kind(
        &self,
        code: u64,
        mut fields: Fields<'_>,
        ty: Ty,
        types: &Types,
        mut numbering: Numbering<'_>,
    ) -> Result<ConstantKind> {
        let lane = types.lanes(ty).map(|(lane, _)| lane);
        let (operation, operands) = match (code, lane) {
            (constant::NULL, _) => return Ok(ConstantKind::Zero),
            (constant::UNDEF | constant::POISON, _) => return Ok(ConstantKind::Undef),
            (constant::INTEGER, Some(Type::Int(_))) => return Ok(ConstantKind::Bits(signed(fields.next()?))),
            (constant::WIDE_INTEGER, Some(Type::Int(_))) => {
                return Ok(ConstantKind::Limbs(fields.0.iter().copied().map(signed).collect()));
            }
            (constant::FLOAT, Some(_)) => return Ok(ConstantKind::Bits(fields.next()?)),
            (constant::FLOAT, None) if let Kind::WideFloat(format) = *types.kind(ty) => {
                let [first, second] = fields.take()?;
                // An `x86_fp80` has its upper 64 bits first.
                let limbs = match format {
                    WideFloat::Extended => [first << 16 | second & 0xffff, first >> 48],
                    _ => [first, second],
                };
                return Ok(ConstantKind::Limbs(limbs.into()));
            }
            (constant::BLOCK_ADDRESS, _) => return Ok(ConstantKind::Unsupported("the address of a block")),
            (constant::STRING | constant::C_STRING | constant::DATA, _) => {
                return data(fields, code == constant::C_STRING, ty, types);
            }
            (constant::AGGREGATE, _) => return numbering.ids(fields.0.iter().copied()).map(ConstantKind::Aggregate),

            (constant::BINARY, Some(lane)) => {
                let [op, a, b] = fields.take()?;
                (codes::binary(op, fields.optional(), lane.is_float())?, vec![a, b])
            }
            (constant::CAST, _) => fields.take().and_then(|[op, _ty, value]| Ok((codes::cast(op, 0)?, vec![value])))?,
            (constant::COMPARE, _) => {
                fields.take().and_then(|[_ty, a, b, op]| Ok((codes::comparison(op, 0)?, vec![a, b])))?
            }
            (constant::NEGATE, _) => fields.take().map(|[_op, value]| (Operation::Negate(Flags::NONE), vec![value]))?,
            (constant::SELECT, _) => (Operation::Select, fields.take::<3>()?.into()),
            (constant::EXTRACT_ELEMENT, _) => {
                fields.take().map(|[_, vector, _, index]| (Operation::ExtractElement, vec![vector, index]))?
            }
            (constant::INSERT_ELEMENT, _) => {
                fields.take().map(|[vector, lane, _, index]| (Operation::InsertElement, vec![vector, lane, index]))?
            }
            (constant::SHUFFLE, _) => (Operation::Shuffle, fields.take::<3>()?.into()),
            (constant::RESIZING_SHUFFLE, _) => {
                fields.take().map(|[_, a, b, mask]| (Operation::Shuffle, vec![a, b, mask]))?
            }
            (constant::DSO_LOCAL | constant::NO_CFI, _) => {
                fields.take().map(|[_ty, value]| (Operation::Cast(Cast::Bitcast, Flags::NONE), vec![value]))?
            }
            (
                constant::OLD_GEP
                | constant::OLD_INBOUNDS_GEP
                | constant::OLD_INRANGE_GEP
                | constant::INRANGE_GEP
                | constant::GEP,
                _,
            ) => {
                let element = self.types.get(fields.next()?)?;
                let flags = match code {
                    constant::OLD_GEP => 0,
                    constant::OLD_INBOUNDS_GEP => 1,
                    constant::OLD_INRANGE_GEP => fields.next()? & 1,
                    _ => fields.next()?,
                };
                if code == constant::INRANGE_GEP {
                    fields.next().and_then(|bits| fields.skip_range(bits))?;
                }
                // Each operand follows its type.
                (
                    Operation::ElementAddress(element, codes::address_flags(flags)),
                    fields.0.iter().copied().skip(1).step_by(2).collect(),
                )
            }
            _ => return Ok(ConstantKind::Unsupported("a constant of this kind")),
        };
        Ok(ConstantKind::Expression(operation, numbering.ids(operands)?))
    }
}

/// An array or a vector with one plain number in each field.
fn data(fields: Fields<'_>, adds_zero: bool, ty: Ty, types: &Types) -> Result<ConstantKind> {
    let (element, length) = match *types.kind(ty) {
        Kind::Array(element, length) if let Kind::Scalar(element) = *types.kind(element) => (element, length),
        Kind::Vector(element, length) => (element, length.into()),
        _ => (Type::PTR, 0),
    };
    let bits = element.bits(PointerWidths::LONG);
    if element.space().is_some()
        || !matches!(bits, 8 | 16 | 32 | 64)
        || length != fields.0.len() as u64 + u64::from(adds_zero)
    {
        return Err(damaged("a constant's data does not fit its type"));
    }
    let numbers = fields.0.iter().copied().chain(adds_zero.then_some(0));
    Ok(ConstantKind::Data(
        numbers.flat_map(|number| number.to_le_bytes().into_iter().take(bits as usize / 8)).collect(),
    ))
}
