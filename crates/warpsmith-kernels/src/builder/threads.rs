//! Where a thread stands in its launch, and what threads do together.

use warpsmith_host::DType;
use warpsmith_ir::{Effects, Flags, Input, Op, Requirement, SpecialRegister, Type, Value, Values};

use super::{Assembly, KernelBuilder, Operand, Scalar};

pub const WARP_SIZE: u32 = 32;

/// Which lane a shuffle reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// The lane of this number.
    Index,
    /// The lane whose number differs in these bits.
    Xor,
}

impl KernelBuilder<'_> {
    /// This and the next four are `I32`s. An axis is 0, 1 or 2.
    pub fn thread_index(&self, axis: u8) -> Scalar {
        self.special(SpecialRegister::ThreadIndex(axis))
    }

    pub fn block_index(&self, axis: u8) -> Scalar {
        self.special(SpecialRegister::BlockIndex(axis))
    }

    pub fn block_size(&self, axis: u8) -> Scalar {
        self.special(SpecialRegister::BlockSize(axis))
    }

    pub fn grid_size(&self, axis: u8) -> Scalar {
        self.special(SpecialRegister::GridSize(axis))
    }

    pub fn lane_index(&self) -> Scalar {
        self.special(SpecialRegister::LaneIndex)
    }

    fn special(&self, register: SpecialRegister) -> Scalar {
        Scalar::from_parts(DType::I32, &[self.ir(|b| b.pure(Op::Special(register), Flags::NONE, &[], Type::I32))])
    }

    /// The thread's number within the whole grid along one axis, in a type that holds it.
    pub fn global_thread_index(&self, axis: u8, dtype: DType) -> Scalar {
        self.index_mad(self.convert(self.block_index(axis), dtype), self.block_size(axis), self.thread_index(axis))
    }

    /// How many threads the whole grid has along one axis, in a type that holds the number.
    pub fn global_thread_count(&self, axis: u8, dtype: DType) -> Scalar {
        self.index_mul(self.convert(self.grid_size(axis), dtype), self.block_size(axis))
    }

    /// Waits for all threads of the block, which then see what each other wrote.
    pub fn barrier(&self) {
        self.assembly(everywhere("bar.sync 0;", Effects::BARRIER), &[], &[]);
    }

    /// A barrier that tells whether the condition holds in any thread of the block.
    pub fn barrier_any(&self, condition: Scalar) -> Scalar {
        let args = [(self.convert(condition, DType::Bool).value, Input::Register)];
        let assembly = everywhere("bar.red.or.pred $0, 0, $1;", Effects::BARRIER);
        Scalar::from_parts(DType::Bool, &[self.assembly(assembly, &args, &[Type::BOOL]).get(0)])
    }

    /// Another lane's value, of any type. All lanes of the warp take part.
    pub fn shuffle(&self, mode: Shuffle, value: Scalar, lane: impl Into<Operand>) -> Scalar {
        let text = match mode {
            Shuffle::Index => "shfl.sync.idx.b32 $0, $1, $2, 31, -1;",
            Shuffle::Xor => "shfl.sync.bfly.b32 $0, $1, $2, 31, -1;",
        };
        let lane = (self.convert(lane, DType::I32).value, Input::RegisterOrLiteral);
        let exchange = |word: Value| {
            let ty = self.ir(|b| b.ty(word));
            self.assembly(everywhere(text, Effects::COLLECTIVE), &[(word, Input::Register), lane], &[ty]).get(0)
        };
        let parts: Values = value.parts().map(|part| self.in_words(part, exchange)).collect();
        Scalar::from_parts(value.dtype, &parts)
    }

    /// Applies `change` to a value as one or two 32-bit registers.
    fn in_words(&self, value: Value, change: impl Fn(Value) -> Value) -> Value {
        let (ty, bits) = self.ir(|b| (b.ty(value), b.func.bits(value)));
        match bits {
            32 => change(value),
            64 => {
                let halves = [0, 1].map(|half| change(self.ir(|b| b.extract(value, half, Type::I32))));
                self.ir(|b| b.pack(&halves, ty))
            }
            _ => {
                let word = change(self.ir(|b| {
                    let bits = b.to_int(value);
                    b.convert(Op::ZExt, bits, Type::I32)
                }));
                self.ir(|b| {
                    let bits = b.convert(Op::Trunc, word, Type::int(bits));
                    b.reinterpret(bits, ty)
                })
            }
        }
    }
}

/// A statement that every target has.
fn everywhere(text: &str, effects: Effects) -> Assembly<'_> {
    Assembly { text, effects, requires: Requirement::NONE }
}
