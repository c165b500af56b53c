//! The operations, and what each one means.
//!
//! As in LLVM, an operation whose [`Flags`] promise something untrue gives *poison*, as do a shift by the width or
//! more and a float that does not fit its integer. Poison is harmless until it decides a branch or an address.

use crate::{Align, AsmId, SigId, Space};

/// An operation. Unless its entry says otherwise, its arguments and its one result have the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// Division by zero, like signed overflow, gives an arbitrary value. It never traps.
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    /// The high half of the full product.
    UMulHigh,
    SMulHigh,
    /// The full product of two `i16` or two `i32`, in a result twice as wide.
    UMulWide,
    SMulWide,
    /// `(high, low, amount)`: the high half of `high:low << (amount % width)`.
    FunnelLeft,
    /// `(high, low, amount)`: the low half of `high:low >> (amount % width)`.
    FunnelRight,
    /// The least integer maps to itself.
    Abs,
    PopCount,
    /// Zero has as many leading and trailing zeros as it has bits.
    LeadingZeros,
    TrailingZeros,
    BitReverse,
    ByteSwap,

    /// Float operations round to nearest even. On packed pairs they work on each half.
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// C's `fmod`, exact.
    FRem,
    Fma,
    FNeg,
    FAbs,
    /// `(magnitude, sign)`.
    CopySign,
    Sqrt,
    /// `1 / sqrt(x)` of an `f32`, approximately.
    Rsqrt,
    /// Ignores a NaN operand. -0 is less than +0.
    FMin,
    FMax,
    /// Gives NaN if either operand is NaN. -0 is less than +0.
    FMinimum,
    FMaximum,
    /// Rounds to a whole number.
    Round(Rounding),

    /// Compares two integers or two pointers, giving an `i1`.
    ICmp(IntCond),
    /// Compares two scalar floats, giving an `i1`.
    FCmp(FloatCond),
    /// `(condition, if_true, if_false)`. The operand that is not chosen may be poison.
    Select,
    /// Its argument, with poison fixed to one arbitrary value. Nothing may reason through it with [`Flags`].
    Freeze,
    /// An answer of `__nvvm_reflect`: an `i32` constant that decides branches even at `-O0`.
    Reflect(u32),

    Trunc,
    ZExt,
    SExt,
    /// Between any two different scalar float types, rounding once.
    FConvert,
    /// Rounds towards zero.
    FloatToSigned,
    FloatToUnsigned,
    SignedToFloat,
    UnsignedToFloat,
    /// Between types of one size, neither a pointer.
    Bitcast,
    /// Joins four 8-bit, two 16-bit or two 32-bit arguments of one type, the first lowest. No pointers.
    Pack,
    /// The inverse of [`Op::Pack`]: the lane of this number, which has the result's type.
    Extract(u8),
    /// To the integer of exactly the pointer's width.
    PtrToInt,
    /// From the integer of exactly the pointer's width.
    IntToPtr,
    /// To or from [`Space::Generic`].
    SpaceCast,
    /// `(pointer, offset)`, in bytes. The offset is an integer of the pointer's width.
    PtrAdd,
    /// Whether a generic pointer points into the space, as an `i1`.
    IsInSpace(Space),
    /// An `i32` that stays the same for the whole life of a thread.
    Special(SpecialRegister),

    /// `(address)`. Several results are one vector access: 2, 4 or 8 neighbours of one size, a power of two in bytes.
    Load(Access),
    /// `(address, values...)`, the values as for [`Op::Load`].
    Store(Access),
    /// `(address, operand)`, giving the old value.
    Rmw(RmwOp, Access),
    /// `(address, expected, new)` on integers or pointers, giving the old value.
    CompareExchange(Access),
    Fence(Ordering, Scope),
    /// `(to, from, bytes)`, where `bytes` is an `i64`.
    MemCopy(Transfer),
    /// `(to, byte, bytes)`, an `i8` and an `i64`.
    MemSet(Access),
    /// `(bytes)`, an `i64`: a local pointer to new stack memory.
    StackAlloc(Align),
    /// The stack pointer, as a local pointer.
    StackSave,
    StackRestore,

    /// `(callee, arguments...)`; see [`Passing`](crate::Passing). A direct callee is a [`Def::Function`](crate::Def).
    Call(SigId),
    Asm(AsmId),
    /// Ends the kernel with an error.
    Trap,

    /// Takes the block's only edge.
    Jump,
    /// `(condition)`: takes the first edge if it holds, else the second.
    Branch,
    /// `(selector, constants...)`, of at most 64 bits: takes edge `i` if argument `i` matches, else edge 0.
    Switch,
    Return,
    Unreachable,
}

impl Op {
    #[inline]
    pub fn is_terminator(self) -> bool {
        matches!(self, Self::Jump | Self::Branch | Self::Switch | Self::Return | Self::Unreachable)
    }

    /// Whether the results follow from the arguments alone, so that it may be merged, dropped or speculated.
    ///
    /// Assembly is never pure by this test; ask for its [`Effects`](crate::Effects).
    #[inline]
    pub fn is_pure(self) -> bool {
        use Op::*;
        !self.is_terminator()
            && !matches!(self, Load(_) | Store(_) | Rmw(..) | CompareExchange(_) | Fence(..) | MemCopy(_) | MemSet(_))
            && !matches!(self, StackAlloc(_) | StackSave | StackRestore | Call(_) | Asm(_) | Trap)
    }

    /// Whether the first two arguments may trade places.
    #[inline]
    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax)
            || matches!(self, UMulHigh | SMulHigh | UMulWide | SMulWide | ICmp(IntCond::Eq | IntCond::Ne))
            || matches!(self, FAdd | FMul | Fma | FMin | FMax | FMinimum | FMaximum)
    }

    /// How the operation uses the one address in its first argument.
    #[inline]
    pub fn access(self) -> Option<Access> {
        use Op::*;
        match self {
            Load(access) | Store(access) | Rmw(_, access) | CompareExchange(access) | MemSet(access) => Some(access),
            _ => None,
        }
    }
}

bitflags::bitflags! {
    /// Promises and permissions on one instruction.
    ///
    /// Front ends turn the floating-point options into these, so no later stage needs to know the options.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// No signed overflow.
        const NSW = 1 << 0;
        /// No unsigned overflow.
        const NUW = 1 << 1;
        /// A division or right shift loses no set bit.
        const EXACT = 1 << 2;
        /// The operands of an `or` share no set bit.
        const DISJOINT = 1 << 3;
        /// The operand of a `zext` or an unsigned conversion is not negative.
        const NON_NEGATIVE = 1 << 4;
        /// A pointer addition stays inside its object.
        const IN_BOUNDS = 1 << 5;
        const NO_NAN = 1 << 6;
        const NO_INF = 1 << 7;
        const NO_SIGNED_ZERO = 1 << 8;
        /// `x / y` may become `x * (1 / y)`.
        const RECIPROCAL = 1 << 9;
        /// A multiplication and an addition that both carry this may fuse.
        const CONTRACT = 1 << 10;
        const REASSOCIATE = 1 << 11;
        /// An `f32` division or square root is PTX's `.approx`.
        const APPROXIMATE = 1 << 12;
        /// An `f32` division is PTX's `div.full`.
        const DIV_FULL = 1 << 13;
        /// Subnormal `f32` operands and results count as zero. Unlike the others, this flag must not be dropped.
        const FTZ = 1 << 14;
    }
}

impl Flags {
    pub const NONE: Self = Self::empty();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCond {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl IntCond {
    /// The condition that holds exactly when this one does not.
    pub fn inverse(self) -> Self {
        use IntCond::*;
        [Ne, Eq, Uge, Ugt, Ule, Ult, Sge, Sgt, Sle, Slt][self as usize]
    }

    /// The same condition with its operands exchanged.
    pub fn swapped(self) -> Self {
        use IntCond::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][self as usize]
    }

    pub fn unsigned(self) -> Self {
        use IntCond::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Ult, Ule, Ugt, Uge][self as usize]
    }

    pub fn is_signed(self) -> bool {
        self != self.unsigned()
    }
}

bitflags::bitflags! {
    /// The outcomes for which a float comparison holds. The bits are those of LLVM's predicates.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct FloatCond: u8 {
        const EQUAL = 1;
        const GREATER = 2;
        const LESS = 4;
        const UNORDERED = 8;
    }
}

impl FloatCond {
    pub fn inverse(self) -> Self {
        self.complement()
    }

    pub fn swapped(self) -> Self {
        let order = Self::LESS | Self::GREATER;
        if self.contains(Self::LESS) == self.contains(Self::GREATER) { self } else { self ^ order }
    }
}

/// The special registers whose ranges the optimizer knows. An axis is 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SpecialRegister {
    ThreadIndex(u8),
    BlockSize(u8),
    BlockIndex(u8),
    GridSize(u8),
    LaneIndex,
}

impl SpecialRegister {
    /// The largest value on any GPU.
    pub fn max(self) -> u32 {
        match self {
            Self::BlockSize(axis) => [1024, 1024, 64][axis as usize],
            Self::GridSize(axis) => [i32::MAX as u32, 65535, 65535][axis as usize],
            Self::ThreadIndex(axis) => Self::BlockSize(axis).max() - 1,
            Self::BlockIndex(axis) => Self::GridSize(axis).max() - 1,
            Self::LaneIndex => 31,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

/// The threads that an atomic operation synchronizes with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    #[default]
    System,
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// May be less than the size; legalization then splits the access.
    pub align: Align,
    pub volatile: bool,
    /// Nothing writes this memory while the kernel runs, so a global load may be `ld.global.nc`.
    pub invariant: bool,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Access {
    #[inline]
    pub fn plain(align: Align) -> Self {
        Self { align, ..Self::default() }
    }

    /// Neither volatile nor atomic, so it may be merged, split, moved or dropped.
    #[inline]
    pub fn is_plain(self) -> bool {
        !self.volatile && self.ordering == Ordering::NotAtomic
    }

    /// The same kind of access, `offset` bytes further on.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Self {
        Self { align: self.align.at_offset(offset), ..self }
    }
}

/// How an [`Op::MemCopy`] touches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Transfer {
    pub to_align: Align,
    pub from_align: Align,
    /// `memmove`. Without it, the two ranges are disjoint or the same.
    pub may_overlap: bool,
    pub volatile: bool,
}

impl Transfer {
    pub fn disjoint(to_align: Align, from_align: Align) -> Self {
        Self { to_align, from_align, may_overlap: false, volatile: false }
    }
}

/// The operations of LLVM's `atomicrmw`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RmwOp {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    SMax,
    SMin,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
    /// `old >= operand ? 0 : old + 1`.
    IncrementWrap,
    /// `old == 0 || old > operand ? operand : old - 1`.
    DecrementWrap,
    /// `old >= operand ? old - operand : old`.
    SubIfAtLeast,
    /// `old >= operand ? old - operand : 0`.
    SubSaturating,
}
