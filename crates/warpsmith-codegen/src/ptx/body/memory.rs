//! Spells loads, stores, atomics, fences, casts between address spaces, and the dynamic stack.

use warpsmith_ir::{Access, Align, Diagnostic, Inst, Op, Ordering, Requirement, Result, Scope, Space, Value};

use super::text::{Class, IntType, Local, Name, Operand, put};
use super::{ToOperand, Writer};
use crate::abi::ALLOCA_UNIT;
use crate::common::split_address;
use crate::opcode::{self, Qualifiers};

const MAX_STACK_ALIGN: u64 = 1 << 23;

impl<'a> Writer<'a> {
    /// The name or register that stands for a pointer between brackets.
    #[inline]
    pub(super) fn base(&mut self, pointer: Value) -> Name<'a> {
        self.variable(pointer)
            .filter(|_| !self.is_handle(pointer))
            .unwrap_or_else(|| Name::Register(self.register(pointer)))
    }

    #[inline]
    pub(super) fn address(&mut self, pointer: Value) -> (Name<'a>, i64) {
        let (base, offset) = split_address(self.func, pointer);
        (self.base(base), offset)
    }

    /// The suffix for an address in `space` that is held in a register.
    #[inline]
    pub(super) fn space(&mut self, space: Space) -> Result<&'static str> {
        match space {
            Space::SharedCluster => self.require(Requirement::since(90, 78), "the shared memory of a cluster")?,
            // Taking the address of a device function's parameter puts it on the stack.
            Space::Param if !self.is_kernel() => return Ok(Space::Local.suffix()),
            Space::Tensor => {
                return Err(Diagnostic::error("tensor memory has no generic address, and no load or store reaches it")
                    .help("use the `llvm.nvvm.tcgen05` intrinsics"));
            }
            _ => {}
        }
        Ok(space.suffix())
    }

    #[inline]
    pub(super) fn space_at(&mut self, base: Name<'_>, space: Space) -> Result<&'static str> {
        if let Name::Register(_) = base { self.space(space) } else { Ok(space.suffix()) }
    }

    /// The suffix of the space, and the operand, for a write through `pointer`.
    fn destination(&mut self, pointer: Value) -> Result<(&'static str, Operand<'a>)> {
        let space = self.func.space(pointer);
        if matches!(space, Space::Const | Space::Param) {
            let memory = if space == Space::Const { "constant" } else { "parameter" };
            return Err(Diagnostic::error(format!("this writes to {memory} memory, which is read-only"))
                .help("put the data in global memory, address space 1"));
        }
        let (base, offset) = self.address(pointer);
        Ok((self.space(space)?, Operand::Address(base, offset)))
    }

    /// Writes the fence that must come before an access, and gives the access's own qualifiers.
    #[inline]
    fn order(&mut self, access: Access, qualifiers: Qualifiers) -> (&'static str, &'static str) {
        if qualifiers.needs_fence {
            self.fence(access.ordering, access.scope);
        }
        (qualifiers.semantics, qualifiers.scope)
    }

    pub(super) fn load(&mut self, inst: Inst, access: Access) -> Result<()> {
        let func = self.func;
        let (pointer, count) = (func.arg(inst, 0), func.results(inst).len());
        let (space, bits) = (func.space(pointer), func.bits(func.result(inst)));
        let (mut base, offset) = self.address(pointer);
        // Such a load may never run, but `ptxas` crashes on it.
        if let Name::Local(Local::Param, index) = base
            && (offset < 0
                || offset as u64 + count as u64 * u64::from(bits / 8) > self.params[index as usize].shape.size)
        {
            base = Name::Register(self.register(split_address(func, pointer).0));
        }
        let suffix = self.space_at(base, space)?;
        let (semantics, scope) = self.order(access, Qualifiers::of_access(self.context.machine, access, space, true));
        let cache = if access.invariant && access.is_plain() && space == Space::Global { ".nc" } else { "" };
        let mut registers = [Operand::SINK; 8];
        for (register, result) in registers.iter_mut().zip(func.results(inst)) {
            *register = Operand::Register(self.define(result));
        }
        let (vector, to) = vector(&registers[..count]);
        let ty = IntType::untyped(bits);
        emit!(self, ["ld", semantics, scope, suffix, cache, vector, ty], to, Operand::Address(base, offset));
        Ok(())
    }

    pub(super) fn store(&mut self, inst: Inst, access: Access) -> Result<()> {
        let func = self.func;
        let (pointer, count) = (func.arg(inst, 0), func.args(inst).len() - 1);
        let (suffix, address) = self.destination(pointer)?;
        let mut values = [Operand::SINK; 8];
        for (index, value) in values[..count].iter_mut().enumerate() {
            // One vector cannot hold both kinds of literal.
            *value = match self.operand(func.arg(inst, index + 1)) {
                Operand::F32(bits) if count > 1 => Operand::Int(bits.into()),
                Operand::F64(bits) if count > 1 => Operand::Int(bits as i64),
                other => other,
            };
        }
        let qualifiers = Qualifiers::of_access(self.context.machine, access, func.space(pointer), false);
        let (semantics, scope) = self.order(access, qualifiers);
        let (vector, from) = vector(&values[..count]);
        emit!(
            self,
            ["st", semantics, scope, suffix, vector, IntType::untyped(func.bits(func.arg(inst, 1)))],
            address,
            from
        );
        Ok(())
    }

    pub(super) fn atomic(&mut self, inst: Inst, access: Access) -> Result<()> {
        let func = self.func;
        let ([pointer, operand], to) = (func.operands(inst), self.define(func.result(inst)));
        let (suffix, address) = self.destination(pointer)?;
        let (semantics, scope) = self.order(access, Qualifiers::of_atomic(self.context.machine, access));
        let [name, ty] = opcode::atomic(func, inst);
        if let Op::Rmw(..) = func.op(inst) {
            emit!(self, ["atom", semantics, scope, suffix, name, ty], to, address, operand);
        } else {
            emit!(self, ["atom", semantics, scope, suffix, name, ty], to, address, operand, func.arg(inst, 2));
        }
        Ok(())
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if let Some([kind, scope]) = opcode::fence(self.context.machine, ordering, scope) {
            put!(self.text, "\tfence", kind, scope, ";\n");
        }
    }

    /// `cvta` takes and gives 64 bits, whatever the width of the space's own pointers.
    pub(super) fn space_operation(&mut self, inst: Inst) -> Result<()> {
        let func = self.func;
        let (pointer, result) = (func.arg(inst, 0), func.result(inst));
        let (space, opcode) = match (func.op(inst), func.space(pointer)) {
            (Op::IsInSpace(space), _) => (space, "isspacep"),
            (_, Space::Generic) => (func.space(result), "cvta.to"),
            (_, space) => (space, "cvta"),
        };
        if space == Space::Param && self.is_kernel() {
            self.require(Requirement::since(75, 77), "the generic address of a kernel's parameter")?;
        }
        let (suffix, mut from, to) = (self.space(space)?, self.register(pointer), self.define(result));
        if from.class == Class::B32 {
            self.resize(to, from);
            from = to;
        }
        match to.class {
            Class::Predicate => emit!(self, [opcode, suffix], to, from),
            Class::B32 => {
                let long = self.temporary(Class::B64);
                emit!(self, [opcode, suffix, ".u64"], long, from);
                self.resize(to, long);
            }
            _ => emit!(self, [opcode, suffix, ".u64"], to, from),
        }
        Ok(())
    }

    pub(super) fn stack_operation(&mut self, inst: Inst) -> Result<()> {
        let func = self.func;
        self.require(Requirement::since(75, 73), "a dynamic `alloca`")?;
        if func.op(inst) == Op::StackRestore {
            let saved = self.register(func.arg(inst, 0));
            emit!(self, ["stackrestore", saved.unsigned()], saved);
            return Ok(());
        }
        let to = self.define(func.result(inst));
        let Op::StackAlloc(align) = func.op(inst) else {
            emit!(self, ["stacksave", to.unsigned()], to);
            return Ok(());
        };
        let (align, long, size) = (stack_align(align)?, self.temporary(Class::B64), self.temporary(to.class));
        emit!(self, ["add.s64"], long, func.arg(inst, 0), ALLOCA_UNIT - 1);
        emit!(self, ["and.b64"], long, long, -ALLOCA_UNIT);
        self.resize(size, long);
        emit!(self, ["alloca", to.unsigned()], to, size, ALLOCA_UNIT.max(align as i64));
        Ok(())
    }
}

pub fn stack_align(align: Align) -> Result<u64> {
    if align.bytes() > MAX_STACK_ALIGN {
        return Err(Diagnostic::error(format!("an `alloca` can be aligned to at most {MAX_STACK_ALIGN} bytes"))
            .help("put the data in global memory"));
    }
    Ok(align.bytes())
}

/// The suffix and the operand for one or more elements.
#[inline]
pub fn vector<'o>(elements: &'o [Operand<'o>]) -> (&'static str, Operand<'o>) {
    match elements.len() {
        1 => ("", elements[0]),
        2 => (".v2", Operand::Vector(elements)),
        4 => (".v4", Operand::Vector(elements)),
        _ => (".v8", Operand::Vector(elements)),
    }
}
