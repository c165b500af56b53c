//! The names of operations and predicates, which instructions, constant expressions and some intrinsics share.

use warpsmith_ir::{Flags, FloatCond, IntCond, Op};

use crate::program::{Cast, Operation};
use crate::types::Ty;

/// An opcode without its flags, predicate and types.
#[inline]
pub fn opcode(word: &[u8]) -> Option<Operation> {
    let binary = |op| Operation::Binary(op, Flags::NONE);
    let cast = |cast| Operation::Cast(cast, Flags::NONE);
    Some(match word {
        b"add" => binary(Op::Add),
        b"sub" => binary(Op::Sub),
        b"mul" => binary(Op::Mul),
        b"udiv" => binary(Op::UDiv),
        b"sdiv" => binary(Op::SDiv),
        b"urem" => binary(Op::URem),
        b"srem" => binary(Op::SRem),
        b"shl" => binary(Op::Shl),
        b"lshr" => binary(Op::LShr),
        b"ashr" => binary(Op::AShr),
        b"and" => binary(Op::And),
        b"or" => binary(Op::Or),
        b"xor" => binary(Op::Xor),
        b"fadd" => binary(Op::FAdd),
        b"fsub" => binary(Op::FSub),
        b"fmul" => binary(Op::FMul),
        b"fdiv" => binary(Op::FDiv),
        b"frem" => binary(Op::FRem),
        b"fneg" => Operation::Negate(Flags::NONE),
        b"trunc" => cast(Cast::Trunc),
        b"zext" => cast(Cast::ZExt),
        b"sext" => cast(Cast::SExt),
        b"fptoui" => cast(Cast::FpToUi),
        b"fptosi" => cast(Cast::FpToSi),
        b"uitofp" => cast(Cast::UiToFp),
        b"sitofp" => cast(Cast::SiToFp),
        b"fptrunc" => cast(Cast::FpTrunc),
        b"fpext" => cast(Cast::FpExt),
        b"ptrtoint" | b"ptrtoaddr" => cast(Cast::PtrToInt),
        b"inttoptr" => cast(Cast::IntToPtr),
        b"bitcast" => cast(Cast::Bitcast),
        b"addrspacecast" => cast(Cast::AddrSpace),
        b"icmp" => Operation::CompareInts(IntCond::Eq),
        b"fcmp" => Operation::CompareFloats(FloatCond::EQUAL, Flags::NONE),
        b"select" => Operation::Select,
        b"getelementptr" => Operation::ElementAddress(Ty::VOID, Flags::NONE),
        b"extractelement" => Operation::ExtractElement,
        b"insertelement" => Operation::InsertElement,
        b"shufflevector" => Operation::Shuffle,
        _ => return None,
    })
}

/// Gives a comparison the predicate of this name. Other operations stay as they are.
#[inline]
pub fn with_predicate(operation: Operation, name: &[u8]) -> Option<Operation> {
    let position = |names: &[&str]| names.iter().position(|other| other.as_bytes().iter().eq(name));
    Some(match operation {
        Operation::CompareInts(_) => {
            use IntCond::*;
            let names = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
            Operation::CompareInts([Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][position(&names)?])
        }
        Operation::CompareFloats(_, flags) => {
            let names = [
                "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
                "une", "true",
            ];
            Operation::CompareFloats(FloatCond::from_bits_truncate(position(&names)? as u8), flags)
        }
        other => other,
    })
}

impl Operation {
    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        match self {
            Self::Binary(op, _) => Self::Binary(op, flags),
            Self::Negate(_) => Self::Negate(flags),
            Self::Cast(cast, _) => Self::Cast(cast, flags),
            Self::ElementAddress(ty, _) => Self::ElementAddress(ty, flags),
            Self::CompareFloats(cond, _) => Self::CompareFloats(cond, flags),
            other => other,
        }
    }
}
