//! The numbers by which bitcode names blocks and records, and what its enumerations and flag words mean.

use warpsmith_ir::{Align, Flags, FloatCond, IntCond, Linkage, Op, Ordering, Result, RmwOp};

use super::stream::damaged;
use crate::attributes::FAST_MATH;
use crate::program::{Cast, Operation, alignment};

macro_rules! codes {
    ($($module:ident { $($name:ident $code:literal),* $(,)? })*) => {
        $(pub mod $module { $(pub const $name: u64 = $code;)* })*
    };
}

codes! {
    block {
        MODULE 8, ATTRIBUTE_LISTS 9, ATTRIBUTE_GROUPS 10, CONSTANTS 11, FUNCTION 12, IDENTIFICATION 13, SYMBOL_TABLE 14,
        METADATA 15, ATTACHMENTS 16, TYPES 17, METADATA_KINDS 22, STRING_TABLE 23, SYNC_SCOPES 26,
    }
    module {
        VERSION 1, TRIPLE 2, DATA_LAYOUT 3, ASSEMBLY 4, VARIABLE 7, FUNCTION 8, OLD_ALIAS 9, ALIAS 14, IFUNC 18,
    }
    ty {
        COUNT 1, VOID 2, FLOAT 3, DOUBLE 4, LABEL 5, OPAQUE 6, INTEGER 7, TYPED_POINTER 8, HALF 10, ARRAY 11, VECTOR 12,
        X86_FP80 13, FP128 14, PPC_FP128 15, METADATA 16, STRUCT 18, STRUCT_NAME 19, NAMED_STRUCT 20, FUNCTION 21,
        TOKEN 22, BFLOAT 23, POINTER 25,
    }
    constant {
        SET_TYPE 1, NULL 2, UNDEF 3, INTEGER 4, WIDE_INTEGER 5, FLOAT 6, AGGREGATE 7, STRING 8, C_STRING 9, BINARY 10,
        CAST 11, OLD_GEP 12, SELECT 13, EXTRACT_ELEMENT 14, INSERT_ELEMENT 15, SHUFFLE 16, COMPARE 17, ASM_1 18,
        RESIZING_SHUFFLE 19, OLD_INBOUNDS_GEP 20, BLOCK_ADDRESS 21, DATA 22, ASM_2 23, OLD_INRANGE_GEP 24, NEGATE 25,
        POISON 26, DSO_LOCAL 27, ASM_3 28, NO_CFI 29, ASM 30, INRANGE_GEP 31, GEP 32,
    }
    symbol {
        VALUE 1,
    }
    metadata {
        STRING 1, VALUE 2, TUPLE 3, NAME 4, DISTINCT_TUPLE 5, KIND 6, NAMED 10, FILE 16, SUBPROGRAM 21, LEXICAL_BLOCK 22,
        LEXICAL_BLOCK_FILE 23, STRINGS 35, GLOBAL_ATTACHMENT 36, INDEX_OFFSET 38, INDEX 39,
    }
    inst {
        DECLARE_BLOCKS 1, BINARY 2, CAST 3, EXTRACT_ELEMENT 6, INSERT_ELEMENT 7, SHUFFLE 8, RETURN 10, BRANCH 11,
        SWITCH 12, INVOKE 13, UNREACHABLE 15, PHI 16, ALLOCA 19, LOAD 20, VA_ARG 23, EXTRACT_VALUE 26, INSERT_VALUE 27,
        COMPARE 28, SELECT 29, INDIRECT_BRANCH 31, SAME_LOCATION 33, CALL 34, LOCATION 35, FENCE 36, OLD_RMW 38, RESUME 39,
        ATOMIC_LOAD 41, GEP 43, STORE 44, ATOMIC_STORE 45, COMPARE_EXCHANGE 46, LANDING_PAD 47, OPERAND_BUNDLE 55,
        NEGATE 56, FREEZE 58, RMW 59, FIRST_NOTE 60, LAST_NOTE 66,
    }
}

#[inline]
pub fn ends_block(code: u64) -> bool {
    use inst::*;
    matches!(code, RETURN | BRANCH | SWITCH | UNREACHABLE | INVOKE | RESUME)
}

fn pick<T: Copy>(table: &[T], code: u64, what: &str) -> Result<T> {
    table.get(code as usize).copied().ok_or_else(|| damaged(&format!("{code} is no known {what}")))
}

/// Sets `flags[i]` for each bit `i` of the word.
fn decode(word: u64, flags: &[Flags]) -> Flags {
    flags.iter().enumerate().filter(|(bit, _)| word >> bit & 1 == 1).map(|(_, &flag)| flag).collect()
}

pub fn fast_math(word: u64) -> Flags {
    use Flags as F;
    decode(
        word,
        &[
            FAST_MATH,
            F::NO_NAN,
            F::NO_INF,
            F::NO_SIGNED_ZERO,
            F::RECIPROCAL,
            F::CONTRACT,
            F::APPROXIMATE,
            F::REASSOCIATE,
        ],
    )
}

pub fn address_flags(word: u64) -> Flags {
    decode(word, &[Flags::IN_BOUNDS | Flags::NSW, Flags::NSW, Flags::NUW])
}

pub fn binary(code: u64, flags: u64, on_floats: bool) -> Result<Operation> {
    use Op::*;
    let op = pick(&[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor], code, "operator")?;
    let float = |op| Operation::Binary(op, fast_math(flags));
    Ok(match op {
        Add if on_floats => float(FAdd),
        Sub if on_floats => float(FSub),
        Mul if on_floats => float(FMul),
        SDiv if on_floats => float(FDiv),
        SRem if on_floats => float(FRem),
        Add | Sub | Mul | Shl => Operation::Binary(op, decode(flags, &[Flags::NUW, Flags::NSW])),
        UDiv | SDiv | LShr | AShr => Operation::Binary(op, decode(flags, &[Flags::EXACT])),
        Or => Operation::Binary(op, decode(flags, &[Flags::DISJOINT])),
        _ => Operation::Binary(op, Flags::NONE),
    })
}

pub fn cast(code: u64, flags: u64) -> Result<Operation> {
    use Cast::*;
    let casts = [
        Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bitcast, AddrSpace,
        PtrToInt,
    ];
    let cast = pick(&casts, code, "cast")?;
    let flags = match cast {
        Trunc => decode(flags, &[Flags::NUW, Flags::NSW]),
        ZExt | UiToFp => decode(flags, &[Flags::NON_NEGATIVE]),
        FpTrunc | FpExt => fast_math(flags),
        _ => Flags::NONE,
    };
    Ok(Operation::Cast(cast, flags))
}

pub fn comparison(predicate: u64, flags: u64) -> Result<Operation> {
    use IntCond::*;
    if predicate < 16 {
        return Ok(Operation::CompareFloats(FloatCond::from_bits_truncate(predicate as u8), fast_math(flags)));
    }
    pick(&[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle], predicate.wrapping_sub(32), "predicate")
        .map(Operation::CompareInts)
}

pub fn ordering(code: u64) -> Result<Ordering> {
    use Ordering::*;
    pick(&[NotAtomic, Relaxed, Relaxed, Acquire, Release, AcquireRelease, SequentiallyConsistent], code, "ordering")
}

pub fn atomic_operation(code: u64) -> Result<RmwOp> {
    use RmwOp::*;
    #[rustfmt::skip]
    let operations = [
        Exchange, Add, Sub, And, Nand, Or, Xor, SMax, SMin, UMax, UMin, FAdd, FSub, FMax, FMin,
        IncrementWrap, DecrementWrap, SubIfAtLeast, SubSaturating, FMaximum, FMinimum,
    ];
    pick(&operations, code, "atomic operation")
}

pub fn linkage(code: u64) -> Linkage {
    match code {
        3 | 9 | 13 | 14 => Linkage::Internal,
        8 => Linkage::Common,
        1 | 16 => Linkage::Weak { odr: false },
        10 | 17 => Linkage::Weak { odr: true },
        4 | 18 => Linkage::LinkOnce { odr: false },
        11 | 12 | 19 => Linkage::LinkOnce { odr: true },
        _ => Linkage::External,
    }
}

/// One more than the logarithm, or 0 for none.
pub fn align(code: u64) -> Result<Option<Align>> {
    code.checked_sub(1).map(|log| alignment(1 << log.min(63))).transpose()
}
