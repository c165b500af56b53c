//! The record of each instruction.

use smallvec::SmallVec;
use warpsmith_ir::{Diagnostic, Flags, Result, Scope};

use super::body::BodyReader;
use super::codes::{self, ends_block, inst};
use super::constants::Value;
use super::stream::{Fields, damaged};
use crate::attributes::sync_scope;
use crate::inline_asm::InlineAsm;
use crate::lower::{Argument, Call, Callee, MemoryAccess, Operand};
use crate::program::{ConstantKind, Operation};
use crate::types::{self, Ty};

impl BodyReader<'_, '_, '_> {
    #[inline]
    pub fn instruction(&mut self, code: u64, mut fields: Fields<'_>) -> Result<Operand> {
        let f = &mut fields;
        match code {
            inst::BINARY | inst::COMPARE => {
                let a = self.operand(f)?;
                let (b, op, flags) = (self.value(f, a.ty)?, f.next()?, f.optional());
                let on_floats = self.body.types().lanes(a.ty).is_some_and(|(lane, _)| lane.is_float());
                let operation = if code == inst::BINARY {
                    codes::binary(op, flags, on_floats)
                } else {
                    codes::comparison(op, flags)
                };
                self.body.operate(operation?, &[a, b], Ty::VOID)
            }
            inst::CAST => {
                let (operand, to) = (self.operand(f)?, self.ty(f)?);
                self.body.operate(codes::cast(f.next()?, f.optional())?, &[operand], to)
            }
            inst::NEGATE => {
                let (operand, _op) = (self.operand(f)?, f.next()?);
                self.body.operate(Operation::Negate(codes::fast_math(f.optional())), &[operand], Ty::VOID)
            }
            inst::SELECT | inst::SHUFFLE => {
                let a = self.operand(f)?;
                let (b, chooser) = (self.value(f, a.ty)?, self.operand(f)?);
                match code {
                    inst::SELECT => self.body.operate(Operation::Select, &[chooser, a, b], Ty::VOID),
                    _ => self.body.operate(Operation::Shuffle, &[a, b, chooser], Ty::VOID),
                }
            }
            inst::GEP => {
                let (flags, element, mut operands) =
                    (codes::address_flags(f.next()?), self.ty(f)?, SmallVec::<[Operand; 6]>::new());
                while !f.is_empty() {
                    operands.push(self.operand(f)?);
                }
                self.body.operate(Operation::ElementAddress(element, flags), &operands, Ty::VOID)
            }
            inst::EXTRACT_ELEMENT => {
                let operands = [self.operand(f)?, self.operand(f)?];
                self.body.operate(Operation::ExtractElement, &operands, Ty::VOID)
            }
            inst::INSERT_ELEMENT => {
                let vector = self.operand(f)?;
                let element = self
                    .body
                    .types()
                    .lanes(vector.ty)
                    .map_or(Ty::VOID, |(lane, _)| self.body.types_mut().of_scalar(lane));
                let operands = [vector, self.value(f, element)?, self.operand(f)?];
                self.body.operate(Operation::InsertElement, &operands, Ty::VOID)
            }
            inst::EXTRACT_VALUE => self.operand(f).and_then(|aggregate| self.body.extract_value(aggregate, f.0)),
            inst::INSERT_VALUE => {
                let (aggregate, member) = (self.operand(f)?, self.operand(f)?);
                self.body.insert_value(aggregate, member, f.0)
            }
            inst::FREEZE => self.operand(f).and_then(|operand| self.body.freeze(operand)),
            inst::PHI => {
                let ty = self.ty(f)?;
                // An odd field at the end holds flags.
                for pair in f.0.chunks_exact(2) {
                    let (incoming, from) = (self.incoming(pair[0])?, self.block(pair[1])?);
                    self.body.phi_operand(from, incoming);
                }
                self.body.phi(ty)
            }
            inst::CALL => {
                let [attributes, convention] = f.take()?;
                let flags = if convention >> 17 & 1 == 1 { codes::fast_math(f.next()?) } else { Flags::NONE };
                self.call(attributes, flags, f)
            }
            inst::VA_ARG => {
                let list_type = self.ty(f)?;
                let (list, ty) = (self.value(f, list_type)?, self.ty(f)?);
                self.body.va_arg(list, ty)
            }
            inst::LANDING_PAD => self.ty(f).and_then(|ty| self.body.undef(ty)),
            _ if ends_block(code) => self.terminator(code, f),
            _ => self.memory_instruction(code, f),
        }
    }

    fn terminator(&mut self, code: u64, f: &mut Fields<'_>) -> Result<Operand> {
        let mut result = Operand::VOID;
        match code {
            inst::RETURN if f.is_empty() => self.body.ret(Operand::VOID)?,
            inst::RETURN => self.operand(f).and_then(|operand| self.body.ret(operand))?,
            inst::BRANCH if f.0.len() == 1 => self.body.jump(self.block(f.next()?)?)?,
            inst::BRANCH => {
                let (if_true, if_false, condition) =
                    (self.block(f.next()?)?, self.block(f.next()?)?, self.value(f, Ty::BOOL)?);
                self.body.branch(condition, if_true, if_false)?;
            }
            inst::SWITCH => {
                let ty = self.ty(f)?;
                let (selector, default) = (self.value(f, ty)?, self.block(f.next()?)?);
                let case = |pair: &[u64]| Ok((self.numbered(pair[0], Some(ty))?, self.block(pair[1])?));
                let cases = f.0.chunks_exact(2).map(case).collect::<Result<Vec<_>>>()?;
                self.body.switch(selector, default, &cases)?;
            }
            // Nothing on a GPU throws, so the path that unwinds is dead.
            inst::INVOKE => {
                let [attributes, _convention, normal, _unwind] = f.take()?;
                result = self.call(attributes, Flags::NONE, f)?;
                self.body.jump(self.block(normal)?)?;
            }
            _ => self.body.unreachable(),
        }
        Ok(result)
    }

    fn call(&mut self, attributes: u64, flags: Flags, f: &mut Fields<'_>) -> Result<Operand> {
        let (ty, param_ids) = self.reader.types.function(f.next()?)?;
        let listed = self.reader.attributes.list(attributes, param_ids, &self.reader.types)?;
        let function = self.body.types().as_function(ty).expect("the table checks this");
        let (result, fixed) = (function.result, function.variadic.then_some(function.params.len()));
        let params = SmallVec::<[Ty; 8]>::from_slice(&function.params);

        let number = self.absolute({ *f }.next()?) as usize;
        let callee = match self.reader.values.get(number) {
            Some(Value::Asm(_)) => f.next().map(|_| None)?,
            Some(&Value::Constant(id))
                if let ConstantKind::Address(entity) = self.body.linker.program.constants[id].kind =>
            {
                f.next().map(|_| Some(Callee::Entity(entity)))?
            }
            _ => Some(Callee::Pointer(self.operand(f)?)),
        };
        let (mut args, mut node) = (SmallVec::<[Argument; 8]>::new(), None);
        for index in 0.. {
            let operand = match params.get(index) {
                Some(&Ty::METADATA) => {
                    node = node.or(Some(self.absolute(f.next()?)));
                    continue;
                }
                Some(&ty) => self.value(f, ty)?,
                None if f.is_empty() => break,
                None => self.operand(f)?,
            };
            args.push(Argument { operand, attributes: listed.params.get(index).copied().unwrap_or_default() });
        }
        let callee = callee.unwrap_or_else(|| {
            let Value::Asm(asm) = &self.reader.values[number] else { unreachable!("only assembly is left") };
            Callee::Asm(InlineAsm {
                text: &asm.text,
                constraints: &asm.constraints,
                side_effects: asm.side_effects,
                reads_memory: !listed.function.never_reads,
                writes_memory: !listed.function.never_writes,
            })
        });
        let text = node.and_then(|node| self.reader.metadata.string(node)).unwrap_or_default();
        self.body.call(&Call { callee, args: &args, text, fixed, result, result_attributes: listed.result, flags })
    }

    #[inline]
    fn memory_instruction(&mut self, code: u64, f: &mut Fields<'_>) -> Result<Operand> {
        match code {
            inst::ALLOCA => {
                let (ty, count_type, [count, packed]) = (self.ty(f)?, self.ty(f)?, f.take()?);
                // The alignment's five low and three high bits have flags between them.
                let align = codes::align(packed & 31 | (packed >> 8 & 7) << 5)?;
                let count = self.numbered(count, Some(count_type))?;
                self.body.alloca(ty, Some(count), align, types::pointer_into(f.optional()))
            }
            inst::LOAD | inst::ATOMIC_LOAD => {
                let (pointer, ty, align) = (self.operand(f)?, self.ty(f)?, codes::align(f.next()?)?);
                self.body.load(ty, pointer, MemoryAccess { align, ..self.access(f, code == inst::ATOMIC_LOAD)? })
            }
            inst::STORE | inst::ATOMIC_STORE => {
                let (pointer, operand, align) = (self.operand(f)?, self.operand(f)?, codes::align(f.next()?)?);
                let access = MemoryAccess { align, ..self.access(f, code == inst::ATOMIC_STORE)? };
                self.body.store(operand, pointer, access).map(|()| Operand::VOID)
            }
            inst::COMPARE_EXCHANGE => {
                let (pointer, expected) = (self.operand(f)?, self.operand(f)?);
                let (new, access, [on_failure, _weak]) =
                    (self.value(f, expected.ty)?, self.access(f, true)?, f.take()?);
                let access = MemoryAccess { align: codes::align(f.optional())?, ..access };
                self.body.compare_exchange([pointer, expected, new], access, codes::ordering(on_failure)?)
            }
            inst::RMW | inst::OLD_RMW => {
                let pointer = self.operand(f)?;
                // Before LLVM 13 the operand's type was the pointee's. If it is defined later, this block waits.
                let operand =
                    if code == inst::RMW { self.operand(f)? } else { self.numbered(self.absolute(f.next()?), None)? };
                let (op, access) = (codes::atomic_operation(f.next()?)?, self.access(f, true)?);
                self.body.read_modify_write(
                    op,
                    pointer,
                    operand,
                    MemoryAccess { align: codes::align(f.optional())?, ..access },
                )
            }
            inst::FENCE => self.body.fence(codes::ordering(f.next()?)?, self.scope(f.next()?)?).map(|()| Operand::VOID),
            inst::INDIRECT_BRANCH => Err(Diagnostic::error("unsupported instruction `indirectbr`")),
            _ => Err(Diagnostic::error(format!("unsupported instruction, of record code {code}"))
                .help("pass the module as text to see which it is; the file may also be damaged")),
        }
    }

    /// Whether it is volatile and, if it is atomic, its ordering and scope.
    #[inline]
    fn access(&self, f: &mut Fields<'_>, is_atomic: bool) -> Result<MemoryAccess> {
        let mut access = MemoryAccess { volatile: f.next()? != 0, ..MemoryAccess::default() };
        if is_atomic {
            (access.ordering, access.scope) = (codes::ordering(f.next()?)?, self.scope(f.next()?)?);
        }
        Ok(access)
    }

    fn scope(&self, number: u64) -> Result<Scope> {
        sync_scope(self.reader.scope_names.get(number as usize).ok_or_else(|| damaged("a scope is out of range"))?)
    }
}
