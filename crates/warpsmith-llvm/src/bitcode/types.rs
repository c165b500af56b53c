//! The type table.

use warpsmith_ir::{Diagnostic, Result};

use super::codes::ty;
use super::stream::{Block, Fields, Stream, damaged};
use crate::types::{self, FunctionType, Kind, Ty, Types, WideFloat};

/// What [`Ty`] forgets about a type, and the `byval` of LLVM 7 and 8 needs.
enum Detail {
    None,
    Pointee(u64),
    Params(Box<[u64]>),
}

#[derive(Default)]
pub struct TypeTable(Vec<(Ty, Detail)>);

impl TypeTable {
    #[inline]
    pub fn get(&self, id: u64) -> Result<Ty> {
        self.0.get(id as usize).map(|entry| entry.0).ok_or_else(|| damaged("a type is out of range"))
    }

    pub fn pointee(&self, id: u64) -> Option<u64> {
        if let Detail::Pointee(pointee) = self.0.get(id as usize)?.1 { Some(pointee) } else { None }
    }

    /// A function type, or the one behind a typed pointer, with the ids of its parameters' types.
    pub fn function(&self, id: u64) -> Result<(Ty, &[u64])> {
        match self.0.get(self.pointee(id).unwrap_or(id) as usize) {
            Some((ty, Detail::Params(params))) => Ok((*ty, params)),
            _ => Err(damaged("a function has no function type")),
        }
    }

    pub fn read(&mut self, stream: &mut Stream<'_>, block: Block, types: &mut Types) -> Result<()> {
        let mut scope = stream.enter(block);
        while let Some(code) = stream.next_record(&mut scope)? {
            if code != ty::COUNT && code != ty::STRUCT_NAME {
                let entry = self.entry(code, scope.fields(), types)?;
                self.0.push(entry);
            }
        }
        Ok(())
    }

    fn entry(&self, code: u64, mut fields: Fields<'_>, types: &mut Types) -> Result<(Ty, Detail)> {
        let all = |fields: Fields<'_>| fields.0.iter().map(|&id| self.get(id)).collect::<Result<Vec<Ty>>>();
        let ty = match code {
            ty::TYPED_POINTER => {
                let pointee = fields.next()?;
                return Ok((types::pointer_into(fields.optional()), Detail::Pointee(pointee)));
            }
            ty::FUNCTION => {
                let [variadic, result] = fields.take()?;
                let function =
                    FunctionType { result: self.get(result)?, params: all(fields)?, variadic: variadic != 0 };
                return Ok((types.function(function), Detail::Params(fields.0.into())));
            }
            ty::POINTER => types::pointer_into(fields.next()?),
            ty::INTEGER => types.int(fields.next()?)?,
            ty::ARRAY | ty::VECTOR => match (fields.next()?, self.get(fields.next()?)?, fields.optional()) {
                (length, element, _) if code == ty::ARRAY => types.array(element, length),
                (length, element, 0) => types.vector(element, length)?,
                _ => return Err(Diagnostic::error("PTX has no scalable vectors")),
            },
            ty::STRUCT | ty::NAMED_STRUCT => {
                let packed = fields.next()? != 0;
                types.structure(&all(fields)?, packed)
            }
            ty::VOID => Ty::VOID,
            ty::HALF => Ty::HALF,
            ty::BFLOAT => Ty::BFLOAT,
            ty::FLOAT => Ty::FLOAT,
            ty::DOUBLE => Ty::DOUBLE,
            ty::LABEL => Ty::LABEL,
            ty::METADATA => Ty::METADATA,
            ty::TOKEN => Ty::TOKEN,
            ty::OPAQUE => Ty::OPAQUE,
            ty::X86_FP80 => types.intern(Kind::WideFloat(WideFloat::Extended)),
            ty::FP128 => types.intern(Kind::WideFloat(WideFloat::Quad)),
            ty::PPC_FP128 => types.intern(Kind::WideFloat(WideFloat::DoubleDouble)),
            _ => types.intern(Kind::Foreign("a type of another target")),
        };
        Ok((ty, Detail::None))
    }
}
