//! What each instruction does. The sections of the PTX manual, at
//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#instructions>, each have a module here.
//!
//! Where the manual leaves a result open, it is the one of the machine code that `ptxas` makes for `sm_90`.

mod async_copy;
mod atomic;
mod barrier;
mod bits;
mod built_in;
pub mod call;
mod collective;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod load_store;
mod mbarrier;
mod moves;
mod printf;
pub mod special;
mod tensor;
mod tensor_map;
mod video;

pub use built_in::{built_in, is_built_in};
pub use load_store::shortcut_loads;
pub use tensor_map::TensorMap;
use warpsmith_ptx::syntax::{Keyword, Opcode};

use crate::decode::{Decoded, Decoder, unknown_form};

pub fn decode(d: &mut Decoder, opcode: Opcode) -> Decoded {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Mad | Fma | Div | Rcp | Sqrt if d.is_float() => float::arithmetic(d, opcode),
        Abs | Neg if d.is_float() => float::sign(d, opcode),
        Min | Max if d.is_float() => float::extreme(d, opcode == Max),
        Rsqrt | Sin | Cos | Lg2 | Ex2 | Tanh => float::approximate(d, opcode),
        Copysign => float::copysign(d),

        Add | Sub | Addc | Subc => integer::add(d, opcode),
        Mul | Mad | Madc => integer::multiply(d, opcode),
        Mul24 | Mad24 => integer::multiply_24(d, opcode == Mad24),
        Div | Rem => integer::divide(d, opcode == Rem),
        Abs | Neg => integer::sign(d, opcode == Abs),
        Min | Max => integer::extreme(d, opcode == Max),
        Sad => integer::sum_of_differences(d),
        Dp4a | Dp2a => integer::dot_product(d, opcode == Dp2a),

        And | Or | Xor | Not | Cnot => bits::logic(d, opcode),
        Lop3 => bits::lookup(d),
        Shl | Shr => bits::shift(d, opcode == Shl),
        Shf => bits::funnel_shift(d),
        Popc | Clz | Bfind | Brev => bits::scan(d, opcode),
        Fns => bits::find_nth(d),
        Bfe => bits::extract(d),
        Bfi => bits::insert(d),
        Bmsk | Szext => bits::mask(d, opcode == Szext),
        Prmt => bits::permute(d),

        Setp => compare::set_predicate(d),
        Set => compare::set(d),
        Selp => compare::select(d),
        Slct => compare::select_by_sign(d),
        Testp => compare::classify(d),

        Mov => moves::mov(d),
        Cvt => convert::cvt(d),
        Cvta => moves::cvta(d),
        Isspacep => moves::is_in_space(d),
        Mapa => moves::map_to_block(d),
        Getctarank => moves::rank_of_address(d),

        St if d.flag(Keyword::Async) => async_copy::store(d),
        Red if d.flag(Keyword::Async) => async_copy::reduce(d),
        Ld | Ldu => load_store::load(d),
        St => load_store::store(d),
        Prefetch | Prefetchu | Applypriority | Discard | Createpolicy => load_store::cache_hint(d, opcode),
        Atom | Red => atomic::atomic(d, opcode == Atom),
        Membar | Fence => atomic::fence(d),
        Multimem => atomic::multimem(d),
        Cp => async_copy::copy(d),
        Tensormap => tensor_map::tensormap(d),
        Mbarrier => mbarrier::mbarrier(d),

        Bra => control::branch(d),
        Brx => control::indexed_branch(d),
        Exit | Trap | Brkpt => control::stop(d, opcode),
        Nanosleep => control::sleep(d),
        Pmevent | Setmaxnreg | Griddepcontrol => control::hint(d),
        Call => call::call(d),
        Ret => call::ret(d),
        Alloca => call::alloca(d),
        Stacksave => call::save_stack(d),
        Stackrestore => call::restore_stack(d),

        Bar | Barrier => barrier::barrier(d),
        Shfl => collective::shuffle(d),
        Vote => collective::vote(d),
        Match => collective::matching(d),
        Redux => collective::reduce(d),
        Elect => collective::elect(d),
        Activemask => collective::active_mask(d),

        Ldmatrix | Stmatrix => tensor::load_or_store(d, opcode == Ldmatrix),
        Movmatrix => tensor::transpose(d),
        Mma => tensor::mma(d),
        Wmma => tensor::wmma(d),
        Wgmma => tensor::wgmma(d),

        Vadd | Vsub | Vabsdiff | Vmin | Vmax | Vshl | Vshr | Vset => video::scalar(d, opcode),
        Vmad => video::multiply_add(d),
        Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => video::simd(d, opcode, 16),
        Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => video::simd(d, opcode, 8),

        Fma | Rcp | Sqrt | Other => unknown_form(),
    }
}
