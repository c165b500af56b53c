//! The one lowering layer. Both readers call it once for each LLVM instruction, and it builds the IR at once.
//!
//! It also checks the input's types and SSA form, so that a mistake there is the user's located error and never
//! reaches the verifier. Its errors have no place; the reader adds the instruction's.

mod aggregate;
mod arithmetic;
mod assembly;
mod call;
mod constant;
mod control;
mod intrinsics;
mod memory;
mod vector;

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Block, Builder, Diagnostic, EntityRef, FuncId, Function, Inst, LineId, Op, Origin, Passing, Result, Span, Type,
    Unroll, Value, Values,
};

use self::aggregate::Large;
pub use self::call::{Argument, Call, Callee};
use self::control::{Flow, Local};
pub use self::control::{Incoming, LocalId};
pub use self::intrinsics::Builtin;
pub use self::memory::MemoryAccess;
use crate::link::Linker;
use crate::program::{ConstId, EntityId};
use crate::types::{Form, Kind, Ty, Types};

/// An LLVM value.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub ty: Ty,
    held: Held,
}

#[derive(Clone, Copy, Debug)]
enum Held {
    Scalar(Value),
    /// A run in [`Body::parts`], whose length follows from the type.
    Parts(u32),
    /// An entry of [`Body::large`].
    Memory(u32),
}

impl Operand {
    /// What a call of a function without a result gives.
    pub const VOID: Self = Self { ty: Ty::VOID, held: Held::Parts(0) };

    #[inline]
    fn scalar(ty: Ty, value: Value) -> Self {
        Self { ty, held: Held::Scalar(value) }
    }
}

/// The instructions that one LLVM instruction became, for metadata that follows it.
pub type Lowered = Range<usize>;

/// A function that is being lowered.
pub struct Body<'l, 'a> {
    pub linker: &'l mut Linker<'a>,
    entity: EntityId,
    func: Function,
    block: Block,
    origin: Origin,
    result: Ty,
    /// Whether it has no result, but its callers declared it with a pointer for one.
    owes_null: bool,
    ftz: bool,
    params: Vec<Operand>,
    /// The pointer to a variadic function's further arguments.
    rest: Option<Value>,
    locals: Vec<Local>,
    parts: Vec<Value>,
    large: Vec<Large>,
    flow: Flow,
    /// The last of the instructions that compute constants at the top of the entry block.
    prologue_end: Option<Inst>,
    constants: FxHashMap<ConstId, Operand>,
    addresses: FxHashMap<(EntityId, Ty), Operand>,
}

impl<'l, 'a> Body<'l, 'a> {
    pub fn new(linker: &'l mut Linker<'a>, id: FuncId, entity: EntityId, size_hint: usize) -> Result<Self> {
        let header = linker.program.entities[entity].as_function().expect("a body belongs to a function");
        let ty = linker.program.types.as_function(header.ty).expect("readers check a function's type").clone();
        let by_attribute = match linker.is_from_library(entity) {
            true => linker.reflect(b"__CUDA_FTZ", entity) != 0,
            false => header.attributes.ftz.unwrap_or(header.attributes.ftz_by_default),
        };
        let func = Function::new(linker.module.symbols.widths, linker.options.fold, size_hint);
        let mut body = Self {
            block: func.entry(),
            func,
            origin: Origin { span: linker.program.entities[entity].span, ..Origin::default() },
            result: ty.result,
            owes_null: ty.result == Ty::VOID && linker.module.symbols.signature_of(id).result.is_some(),
            ftz: linker.options.ftz.unwrap_or(by_attribute),
            entity,
            linker,
            params: Vec::with_capacity(ty.params.len()),
            rest: None,
            locals: Vec::with_capacity(size_hint),
            parts: Vec::new(),
            large: Vec::new(),
            flow: Flow::default(),
            prologue_end: None,
            constants: FxHashMap::default(),
            addresses: FxHashMap::default(),
        };
        let signature = body.linker.module.symbols.signature_of(id).clone();
        let values: Vec<Value> = signature.param_types().map(|ty| body.func.add_param(body.block, ty)).collect();
        for ((first, passing), &ty) in signature.positions().zip(&ty.params) {
            let param = match (passing, body.types().kind(ty)) {
                (Passing::Memory(_), &Kind::Scalar(Type::Ptr(space))) => {
                    Operand::scalar(ty, body.b().space_cast(values[first], space))
                }
                (Passing::Memory(_), _) => body.held_at(ty, values[first]),
                _ => body.unstore(ty, &values[first..][..passing.value_count()]),
            };
            body.params.push(param);
        }
        body.rest = values.last().copied().filter(|_| ty.variadic);
        Ok(body)
    }

    pub fn params(&self) -> &[Operand] {
        &self.params
    }

    #[inline]
    pub fn types(&self) -> &Types {
        &self.linker.program.types
    }

    #[inline]
    pub fn types_mut(&mut self) -> &mut Types {
        &mut self.linker.program.types
    }

    #[inline]
    fn b(&mut self) -> Builder<'_> {
        Builder::at_end(&mut self.func, self.block, self.origin)
    }

    /// Starts an LLVM instruction, and gives the mark from which [`Self::lowered_since`] counts.
    #[inline]
    pub fn begin(&mut self, span: Span) -> usize {
        self.origin.span = span;
        self.func.inst_count()
    }

    #[inline]
    pub fn lowered_since(&self, mark: usize) -> Lowered {
        mark..self.func.inst_count()
    }

    pub fn set_line(&mut self, lowered: Lowered, line: LineId) {
        lowered.for_each(|index| self.func.set_line(Inst::new(index), line));
    }

    /// Applies `!invariant.load`.
    pub fn set_invariant(&mut self, lowered: Lowered) {
        for inst in lowered.map(Inst::new) {
            if let Op::Load(access) = self.func.op(inst) {
                self.func.set_op(inst, Op::Load(warpsmith_ir::Access { invariant: access.is_plain(), ..access }));
            }
        }
    }

    /// Applies `!llvm.loop`, which stands on the loop's latch.
    pub fn set_loop_hint(&mut self, mut lowered: Lowered, hint: Unroll) {
        if let Some(latch) = lowered.next_back().and_then(|index| self.func.block_of(Inst::new(index)))
            && hint != Unroll::Unspecified
        {
            self.flow.loop_hints.push((latch, hint));
        }
    }

    /// The IR values of a scalar, a vector or a small aggregate.
    #[inline]
    fn values<'s>(&'s self, operand: &'s Operand) -> &'s [Value] {
        match &operand.held {
            Held::Scalar(value) => std::slice::from_ref(value),
            Held::Parts(start) => &self.parts[*start as usize..][..self.value_count(operand.ty)],
            Held::Memory(_) => unreachable!("callers deal with large aggregates first"),
        }
    }

    #[inline]
    fn value_count(&self, ty: Ty) -> usize {
        match (self.types().form(ty), self.types().kind(ty)) {
            (Form::Bits, Kind::Vector(_, length)) => *length as usize,
            _ => self.types().parts(ty).len(),
        }
    }

    /// The types of [`Self::values`].
    fn value_types(&self, ty: Ty) -> Result<smallvec::SmallVec<[Type; 8]>> {
        match (self.types().form(ty), self.types().kind(ty)) {
            (Form::Bits, Kind::Vector(lane, length)) => Ok(smallvec::smallvec![*lane; *length as usize]),
            (Form::Flat, _) => Ok(self.types().parts(ty).iter().map(|part| part.1).collect()),
            (Form::Memory, _) => Err(Diagnostic::error(format!("`{}` is too large here", self.types().display(ty)))),
            _ => Err(self.types().unusable(ty)),
        }
    }

    /// The inverse of [`Self::values`].
    #[inline]
    fn operand(&mut self, ty: Ty, values: &[Value]) -> Operand {
        if let Kind::Scalar(_) = self.types().kind(ty) {
            return Operand::scalar(ty, values[0]);
        }
        self.parts.extend_from_slice(values);
        Operand { ty, held: Held::Parts((self.parts.len() - values.len()) as u32) }
    }

    /// An operand of type `ty`, each of whose values comes from `make`.
    fn operand_from(&mut self, ty: Ty, mut make: impl FnMut(&mut Function, Type) -> Value) -> Result<Operand> {
        if let Kind::Scalar(scalar) = *self.types().kind(ty) {
            return Ok(Operand::scalar(ty, make(&mut self.func, scalar)));
        }
        let values: Values = self.value_types(ty)?.into_iter().map(|ty| make(&mut self.func, ty)).collect();
        Ok(self.operand(ty, &values))
    }

    /// The one value of an operand whose type passes `test`.
    #[inline]
    fn scalar(&self, operand: Operand, test: impl Fn(Type) -> bool, expected: &str) -> Result<Value> {
        match operand.held {
            Held::Scalar(value) if test(self.func.ty(value)) => Ok(value),
            _ => Err(self.unexpected(operand.ty, expected)),
        }
    }

    #[inline]
    fn pointer(&self, operand: Operand) -> Result<Value> {
        self.scalar(operand, |ty| ty.space().is_some(), "a pointer")
    }

    #[inline]
    fn integer(&self, operand: Operand) -> Result<Value> {
        self.scalar(operand, Type::is_int, "an integer")
    }

    #[inline]
    fn condition(&self, operand: Operand) -> Result<Value> {
        self.scalar(operand, |ty| ty == Type::BOOL, "`i1`")
    }

    #[cold]
    fn unexpected(&self, found: Ty, expected: &str) -> Box<Diagnostic> {
        if let Kind::WideFloat(_) = self.types().kind(found) {
            return Diagnostic::error(format!("PTX cannot compute with `{}`", self.types().display(found)))
                .help("its values can only be moved, or have their sign changed; compute with `double`");
        }
        Diagnostic::error(format!("type mismatch: expected {expected}, found `{}`", self.types().display(found)))
    }
}
