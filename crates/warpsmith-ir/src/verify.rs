//! Checks that a function is well formed. Of live code, it checks that:
//!
//! - each block ends in its only terminator, with the edges that this needs, and none leads to the entry;
//! - each value is defined before it is used, on every path;
//! - each instruction's arguments and results have the types that its operation asks for;
//! - edges, calls and returns pass exactly the types that their receivers declare, so nothing is reinterpreted;
//! - no pointer is cast to the space that it is in already, so a kernel's pointer is made global once.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Dominators};
use crate::{
    Block, Def, Diagnostic, FuncId, Function, Input, Inst, Module, Op, Passing, Piece, Result, Signature, Space,
    Symbols, Type, Value,
};

pub fn verify(module: &Module) -> Result<()> {
    module.defined_functions().try_for_each(|(id, func)| verify_function(id, func, &module.symbols))
}

/// A failure is an internal error: front ends report the input's own mistakes before this.
pub fn verify_function(id: FuncId, func: &Function, symbols: &Symbols) -> Result<()> {
    let cfg = Cfg::new(func);
    let mut verifier = Verifier {
        func,
        symbols,
        signature: symbols.signature_of(id),
        dominators: Dominators::new(func, &cfg),
        defined: vec![false; func.value_count()],
    };
    let decl = &symbols.functions[id];
    let in_function = |problem: &str| Diagnostic::internal(format!("invalid IR in `{}`: {problem}", decl.name));
    if !verifier.passes(&verifier.signature.params, func.params(func.entry())) {
        return Err(in_function("the entry block's parameters do not match the signature").at(decl.span));
    }
    for &block in cfg.order() {
        if func.last_inst(block).is_none() {
            return Err(in_function(&format!("{block} is empty")).at(decl.span));
        }
        for param in func.params(block) {
            verifier.defined[param.index()] = true;
        }
        for inst in func.insts(block) {
            if let Err(problem) = verifier.inst(block, inst) {
                let problem = format!("{problem}: `{}` in {block}", func.display_inst(inst, symbols));
                return Err(in_function(&problem).at(func.origin(inst).span));
            }
        }
    }
    Ok(())
}

struct Verifier<'a> {
    func: &'a Function,
    symbols: &'a Symbols,
    signature: &'a Signature,
    dominators: Dominators,
    /// The values whose definitions the walk has passed.
    defined: Vec<bool>,
}

type Verdict = std::result::Result<(), &'static str>;

fn require(holds: bool, problem: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(problem) }
}

impl Verifier<'_> {
    fn inst(&mut self, block: Block, inst: Inst) -> Verdict {
        let func = self.func;
        require(func.op(inst).is_terminator() == func.next_inst(inst).is_none(), "misplaced or missing terminator")?;
        func.args(inst).iter().try_for_each(|&arg| self.usable(block, arg))?;
        require(self.is_well_typed(inst), "mismatched types")?;
        for result in func.results(inst) {
            require(func.resolve(result) == result, "a replaced instruction is still in its block")?;
            self.defined[result.index()] = true;
        }
        if func.op(inst).is_terminator() { self.edges(block, inst) } else { Ok(()) }
    }

    fn usable(&self, block: Block, value: Value) -> Verdict {
        let (func, value) = (self.func, self.func.resolve(value));
        match func.def(value) {
            Def::Result(_) | Def::Param(_) => {
                let home = func.defining_block(value).filter(|_| self.defined[value.index()]);
                require(home.is_some_and(|home| self.dominators.dominates(home, block)), "a use without a definition")
            }
            Def::Global(global) => require(
                func.ty(value) == Type::Ptr(self.symbols.globals[global].space),
                "a variable in the wrong space",
            ),
            _ => Ok(()),
        }
    }

    fn edges(&self, block: Block, terminator: Inst) -> Verdict {
        let func = self.func;
        let expected = match func.op(terminator) {
            Op::Jump => 1,
            Op::Branch => 2,
            Op::Switch => func.args(terminator).len(),
            _ => 0,
        };
        require(func.edges(block).len() == expected, "wrong number of edges")?;
        for (index, edge) in func.edges(block).iter().enumerate() {
            let args = func.edge_args(block, index);
            require(edge.target != func.entry(), "an edge to the entry")?;
            require(self.types(args).eq(self.types(func.params(edge.target))), "mismatched edge arguments")?;
            args.iter().try_for_each(|&arg| self.usable(block, arg))?;
        }
        Ok(())
    }

    fn types(&self, values: &[Value]) -> impl Iterator<Item = Type> {
        values.iter().map(|&value| self.func.ty(value))
    }

    /// Whether `values` are exactly what `passings` ask for.
    fn passes<'p>(&self, passings: impl IntoIterator<Item = &'p Passing>, values: &[Value]) -> bool {
        let mut types = self.types(values);
        let all_match = passings.into_iter().all(|passing| match passing {
            Passing::Memory(_) => matches!(types.next(), Some(Type::Ptr(_))),
            _ => passing.types().all(|ty| types.next() == Some(ty)),
        });
        all_match && types.next().is_none()
    }

    fn is_vector_access(&self, types: &[Type]) -> bool {
        let bits = |ty: &Type| ty.bits(self.func.widths);
        match types {
            [] => false,
            [_] => true,
            [first, ..] => {
                matches!(types.len(), 2 | 4 | 8)
                    && matches!(bits(first), 8 | 16 | 32 | 64)
                    && types.iter().all(|ty| bits(ty) == bits(first))
            }
        }
    }

    fn is_packing(&self, lane: Type, whole: Type) -> bool {
        let bits = |ty: Type| ty.bits(self.func.widths);
        lane.space().is_none()
            && whole.space().is_none()
            && matches!((bits(lane), bits(whole)), (8 | 16, 32) | (32, 64))
    }

    fn is_well_typed(&self, inst: Inst) -> bool {
        use Op::*;
        use Type::{Int, Ptr};
        let func = self.func;
        let args: smallvec::SmallVec<[Type; 8]> = self.types(func.args(inst)).collect();
        let results: smallvec::SmallVec<[Type; 8]> = func.results(inst).map(|result| func.ty(result)).collect();
        let bits = |ty: Type| ty.bits(func.widths);
        let scalar_float = |ty: Type| ty.is_float() && ty.pair_element().is_none();
        let uniform = |count: usize| args.len() == count && args.iter().all(|ty| results[..] == [*ty]);

        match (func.op(inst), &args[..], &results[..]) {
            (Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr, _, [Int(_)]) => {
                uniform(2)
            }
            (UMin | UMax | SMin | SMax | UMulHigh | SMulHigh, _, [Int(_)]) => uniform(2),
            (UMulWide | SMulWide, &[Int(a @ (16 | 32)), Int(b)], &[Int(wide)]) => a == b && wide == 2 * a,
            (FunnelLeft | FunnelRight, _, [Int(_)]) => uniform(3),
            (Abs | PopCount | LeadingZeros | TrailingZeros | BitReverse, _, [Int(_)]) => uniform(1),
            (ByteSwap, _, [Int(width)]) => uniform(1) && width % 16 == 0,
            (FAdd | FSub | FMul | FDiv | FRem | CopySign, _, [ty]) => uniform(2) && ty.is_float(),
            (FMin | FMax | FMinimum | FMaximum, _, [ty]) => uniform(2) && ty.is_float(),
            (Fma, _, [ty]) => uniform(3) && ty.is_float(),
            (FNeg | FAbs | Sqrt | Round(_), _, [ty]) => uniform(1) && ty.is_float(),
            (Rsqrt, _, [Type::F32]) => uniform(1),
            (ICmp(_), [a, b], [Type::BOOL]) => a == b && !a.is_float(),
            (FCmp(_), &[a, b], [Type::BOOL]) => a == b && scalar_float(a),
            (Select, [Type::BOOL, a, b], [ty]) => a == ty && b == ty,
            (Freeze, _, _) => uniform(1),
            (Reflect(_) | Special(_), [], [Type::I32]) => true,

            (Trunc, [Int(from)], [Int(to)]) => from > to,
            (ZExt | SExt, [Int(from)], [Int(to)]) => from < to,
            (FConvert, &[from], &[to]) => scalar_float(from) && scalar_float(to) && from != to,
            (FloatToSigned | FloatToUnsigned, &[float], [Int(_)]) => scalar_float(float),
            (SignedToFloat | UnsignedToFloat, [Int(_)], &[float]) => scalar_float(float),
            (Bitcast, &[from], &[to]) => bits(from) == bits(to) && from.space().or(to.space()).is_none(),
            (Pack, &[lane, ..], &[whole]) => {
                self.is_packing(lane, whole)
                    && args.iter().all(|&ty| ty == lane)
                    && args.len() as u32 * bits(lane) == bits(whole)
            }
            (Extract(index), &[whole], &[lane]) => {
                self.is_packing(lane, whole) && u32::from(index) * bits(lane) < bits(whole)
            }
            (PtrToInt, &[Ptr(space)], &[int]) | (IntToPtr, &[int], &[Ptr(space)]) => {
                int == func.widths.offset_type(space)
            }
            (SpaceCast, &[Ptr(from)], &[Ptr(to)]) => (from == Space::Generic) != (to == Space::Generic),
            (PtrAdd, &[Ptr(from), offset], &[Ptr(to)]) => from == to && offset == func.widths.offset_type(from),
            (IsInSpace(_), [Type::PTR], [Type::BOOL]) => true,

            (Load(_), [Ptr(_)], values) | (Store(_), [Ptr(_), values @ ..], []) => self.is_vector_access(values),
            (Rmw(..), [Ptr(_), operand], [old]) => operand == old,
            (CompareExchange(_), [Ptr(_), expected, new], [old]) => expected == old && new == old && !old.is_float(),
            (MemCopy(_), [Ptr(_), Ptr(_), Type::I64], []) | (MemSet(_), [Ptr(_), Type::I8, Type::I64], []) => true,
            (StackAlloc(_), [Type::I64], [Ptr(Space::Local)]) | (StackSave, [], [Ptr(Space::Local)]) => true,
            (StackRestore, [Ptr(Space::Local)], []) => true,

            (Call(id), [Type::PTR, ..], _) => {
                let signature = self.symbols.signature(id);
                let destination = signature.result.iter().filter(|result| matches!(result, Passing::Memory(_)));
                self.passes(signature.params.iter().chain(destination), &func.args(inst)[1..])
                    && signature.result_types().eq(results.iter().copied())
            }
            (Asm(id), _, _) => {
                let asm = &self.symbols.asms[id];
                let fits_register = |&ty: &Type| matches!(bits(ty), 1 | 16 | 32 | 64);
                let input_fits = |(input, ty): (&Input, &Type)| match *input {
                    Input::Literal => true,
                    Input::Register | Input::RegisterOrLiteral => fits_register(ty),
                    Input::Address(_) => ty.space().is_some(),
                    Input::Tied(result) => results.get(result as usize).is_some_and(|&tied| bits(tied) == bits(*ty)),
                };
                let piece_fits = |piece: &Piece| match *piece {
                    Piece::Result(index) => usize::from(index) < results.len(),
                    Piece::Argument(index) | Piece::SpaceOf(index) => usize::from(index) < args.len(),
                    Piece::Text(_) | Piece::Unique => true,
                };
                asm.inputs.len() == args.len()
                    && asm.inputs.iter().zip(&args).all(input_fits)
                    && results.iter().all(fits_register)
                    && asm.template.iter().all(piece_fits)
            }

            (Fence(..) | Trap | Jump | Unreachable, [], []) | (Branch, [Type::BOOL], []) => true,
            (Switch, [selector @ Int(..=64), cases @ ..], []) => {
                cases.iter().all(|case| case == selector)
                    && func.args(inst)[1..].iter().all(|&case| func.as_bits(case).is_some())
            }
            (Return, _, []) => self.passes(&self.signature.result, func.args(inst)),
            _ => false,
        }
    }
}
