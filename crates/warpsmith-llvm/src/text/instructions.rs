//! The syntax of each instruction.

use smallvec::SmallVec;
use warpsmith_ir::{Ordering, Result, RmwOp, Scope};

use super::body::BodyReader;
use super::cursor::unescape;
use crate::attributes::{FunctionAttributes, sync_scope};
use crate::inline_asm::InlineAsm;
use crate::lower::{Argument, Call, Callee, Incoming, MemoryAccess, Operand};
use crate::opcodes::opcode;
use crate::program::{EntityKind, Operation, alignment};
use crate::types::Ty;

impl<'a> BodyReader<'_, '_, 'a> {
    #[inline]
    pub fn instruction(&mut self) -> Result<Operand> {
        let (before, word) = (*self.cursor(), self.cursor().word());
        if let Some(opcode) = opcode(word) {
            return self.operation(opcode);
        }
        match word {
            b"load" => self.load(),
            b"store" => self.store(),
            b"call" => self.call(),
            b"tail" | b"musttail" | b"notail" => self.cursor().expect_word("call").and_then(|()| self.call()),
            b"phi" => self.phi(),
            b"alloca" => self.alloca(),
            b"extractvalue" => {
                let (aggregate, path) = (self.operand()?, self.path()?);
                self.body.extract_value(aggregate, &path)
            }
            b"insertvalue" => {
                let (aggregate, member, path) = (self.operand()?, self.next_operand()?, self.path()?);
                self.body.insert_value(aggregate, member, &path)
            }
            b"freeze" => self.operand().and_then(|operand| self.body.freeze(operand)),
            b"atomicrmw" => self.read_modify_write(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => {
                let (scope, ordering) = (self.scope()?, self.ordering()?);
                self.body.fence(ordering, scope).map(|()| Operand::VOID)
            }
            b"va_arg" => {
                let list = self.operand()?;
                self.cursor().expect(b',')?;
                self.ty().and_then(|ty| self.body.va_arg(list, ty))
            }
            b"landingpad" => self.landing_pad(),
            b"br" | b"ret" | b"switch" | b"unreachable" | b"invoke" | b"resume" => {
                self.is_between_blocks = true;
                self.terminator(word)
            }
            // A debug record, such as `#dbg_value(...)`.
            [] if self.cursor().eat(b'#') => {
                self.cursor().word();
                self.reader.skip_arguments().map(|()| Operand::VOID)
            }
            _ if before.peek() == b'}' || { before }.eat_label().is_some() => Err(before
                .error("the block before this has no terminator")
                .help("end it with `br`, `ret` or `unreachable`")),
            [] => Err(before.expected("an instruction")),
            _ => Err(before.error(format!("unsupported instruction `{}`", word.escape_ascii()))),
        }
    }

    #[inline]
    fn operation(&mut self, opcode: Operation) -> Result<Operand> {
        let mut operation = self.reader.operation(opcode)?;
        if let Operation::ElementAddress(element, _) = &mut operation {
            *element = self.ty()?;
            self.cursor().expect(b',')?;
        }
        let first = self.operand()?;
        match operation {
            Operation::Binary(..) | Operation::CompareInts(_) | Operation::CompareFloats(..) => {
                self.cursor().expect(b',')?;
                let second = self.value(first.ty)?;
                self.body.operate(operation, &[first, second], Ty::VOID)
            }
            Operation::Cast(..) => {
                self.cursor().expect_word("to")?;
                let to = self.ty()?;
                self.body.operate(operation, &[first], to)
            }
            _ => {
                let mut operands = SmallVec::<[Operand; 6]>::new();
                operands.push(first);
                while self.cursor().eat_operand_comma() {
                    operands.push(self.operand()?);
                }
                self.body.operate(operation, &operands, Ty::VOID)
            }
        }
    }

    fn path(&mut self) -> Result<SmallVec<[u64; 4]>> {
        let mut path = SmallVec::new();
        while self.cursor().eat_operand_comma() {
            path.push(self.cursor().number()?);
        }
        Ok(path)
    }

    fn phi(&mut self) -> Result<Operand> {
        self.reader.flags()?;
        let ty = self.ty()?;
        let mut has_more = self.cursor().peek() == b'[';
        while has_more {
            self.cursor().expect(b'[')?;
            let incoming = match self.cursor().peek() {
                b'%' => Incoming::Local(self.local_id()?),
                _ => Incoming::Constant(self.value(ty)?),
            };
            self.cursor().expect(b',')?;
            let from = self.block()?;
            self.cursor().expect(b']')?;
            self.body.phi_operand(from, incoming);
            has_more = self.cursor().eat_operand_comma();
        }
        self.body.phi(ty)
    }

    fn terminator(&mut self, word: &[u8]) -> Result<Operand> {
        let mut result = Operand::VOID;
        match word {
            b"br" if self.cursor().eat_word("label") => self.block().and_then(|target| self.body.jump(target))?,
            b"br" => {
                let condition = self.operand()?;
                let [if_true, if_false] = [(); 2].map(|()| self.cursor().expect(b',').and_then(|()| self.label()));
                self.body.branch(condition, if_true?, if_false?)?;
            }
            b"ret" => {
                let ty = self.ty()?;
                let operand = if ty == Ty::VOID { Operand::VOID } else { self.value(ty)? };
                self.body.ret(operand)?;
            }
            b"switch" => {
                let selector = self.operand()?;
                self.cursor().expect(b',')?;
                let (default, mut cases) = (self.label()?, Vec::new());
                self.cursor().expect(b'[')?;
                while !self.cursor().eat(b']') {
                    let case = self.operand()?;
                    self.cursor().expect(b',')?;
                    cases.push((case, self.label()?));
                }
                self.body.switch(selector, default, &cases)?;
            }
            // Nothing on a GPU throws, so the path that unwinds is dead.
            b"invoke" => {
                result = self.call()?;
                let normal = self.cursor().expect_word("to").and_then(|()| self.label())?;
                self.cursor().expect_word("unwind").and_then(|()| self.label())?;
                self.body.jump(normal)?;
            }
            b"resume" => self.operand().map(|_| self.body.unreachable())?,
            _ => self.body.unreachable(),
        }
        Ok(result)
    }

    fn landing_pad(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.cursor().eat_word("cleanup");
        while self.cursor().eat_word("catch") || self.cursor().eat_word("filter") {
            self.reader.typed_constant(&mut self.body.linker.program, 0)?;
        }
        self.body.undef(ty)
    }

    fn call(&mut self) -> Result<Operand> {
        let flags = self.reader.flags()?;
        let (result_attributes, _) = self.reader.result_attributes(&mut self.body.linker.program)?;
        let ty = self.ty()?;
        let (result, fixed) = match self.body.types().as_function(ty) {
            Some(function) => (function.result, function.variadic.then_some(function.params.len())),
            None => (ty, None),
        };
        let strings;
        let mut callee = if self.cursor().peek() == b'@' {
            self.named_callee()?
        } else if self.cursor().eat_word("asm") {
            let side_effects = self.cursor().eat_word("sideeffect");
            while !self.cursor().word().is_empty() {}
            let text = self.cursor().raw_string()?;
            self.cursor().expect(b',')?;
            strings = (unescape(text), self.cursor().string()?);
            Callee::Asm(InlineAsm {
                text: &strings.0,
                constraints: &strings.1,
                side_effects,
                reads_memory: true,
                writes_memory: true,
            })
        } else {
            Callee::Pointer(self.value(Ty::PTR)?)
        };
        let mut args = SmallVec::new();
        let text = self.arguments(&mut args)?;

        let (mut attributes, mut groups) = (FunctionAttributes::default(), SmallVec::<[u64; 2]>::new());
        self.reader
            .function_attributes(&mut self.body.linker.program, &mut attributes, false, |group| groups.push(group))?;
        if let Callee::Asm(asm) = &mut callee {
            groups.iter().filter_map(|group| self.reader.groups.get(group)).for_each(|group| attributes.merge(group));
            (asm.reads_memory, asm.writes_memory) = (!attributes.never_reads, !attributes.never_writes);
        }
        // Operand bundles carry only assumptions and the state of host runtimes.
        if self.cursor().peek() == b'[' {
            self.cursor().skip_brackets()?;
        }
        self.body.call(&Call { callee, args: &args, text, fixed, result, result_attributes, flags })
    }

    fn named_callee(&mut self) -> Result<Callee<'static>> {
        let program = &mut self.body.linker.program;
        let (before, id) = (self.reader.cursor, self.reader.entity(program)?);
        // Since LLVM 21 an intrinsic needs no declaration.
        match &program.entities[id] {
            entity if matches!(entity.kind, EntityKind::Undeclared) && !entity.is_reserved() => Err(before
                .error(format!("use of undefined symbol `@{}`", entity.name()))
                .help("declare it, or define it")),
            _ => Ok(Callee::Entity(id)),
        }
    }

    /// Gives the first argument that is a metadata string.
    fn arguments(&mut self, args: &mut SmallVec<[Argument; 8]>) -> Result<&'a [u8]> {
        let (mut is_first, mut text) = (true, None);
        self.cursor().expect(b'(')?;
        while self.cursor().more(std::mem::take(&mut is_first), b')')? {
            match self.ty()? {
                Ty::METADATA if self.cursor().rest().starts_with(b"!\"") => {
                    self.cursor().advance(1);
                    text = text.or(Some(self.cursor().raw_string()?));
                }
                Ty::METADATA => self.cursor().skip_item()?,
                ty => {
                    let attributes = self.reader.param_attributes(&mut self.body.linker.program)?;
                    args.push(Argument { operand: self.value(ty)?, attributes });
                }
            }
        }
        Ok(text.unwrap_or_default())
    }

    fn alloca(&mut self) -> Result<Operand> {
        while self.cursor().eat_word("inalloca") || self.cursor().eat_word("swifterror") {}
        let (ty, mut count, mut align, mut pointer) = (self.ty()?, None, None, Ty::PTR);
        while self.cursor().eat_operand_comma() {
            if self.cursor().eat_word("align") {
                align = Some(alignment(self.cursor().number()?)?);
            } else if self.cursor().eat_word("addrspace") {
                pointer = self.reader.pointer_type()?;
            } else {
                count = Some(self.operand()?);
            }
        }
        self.body.alloca(ty, count, align, pointer)
    }

    #[inline]
    fn load(&mut self) -> Result<Operand> {
        let (is_atomic, volatile) = (self.cursor().eat_word("atomic"), self.cursor().eat_word("volatile"));
        let (ty, pointer, access) = (self.ty()?, self.next_operand()?, self.access(is_atomic, volatile)?);
        self.body.load(ty, pointer, access)
    }

    #[inline]
    fn store(&mut self) -> Result<Operand> {
        let (is_atomic, volatile) = (self.cursor().eat_word("atomic"), self.cursor().eat_word("volatile"));
        let (operand, pointer, access) = (self.operand()?, self.next_operand()?, self.access(is_atomic, volatile)?);
        self.body.store(operand, pointer, access).map(|()| Operand::VOID)
    }

    fn compare_exchange(&mut self) -> Result<Operand> {
        self.cursor().eat_word("weak");
        let volatile = self.cursor().eat_word("volatile");
        let operands = [self.operand()?, self.next_operand()?, self.next_operand()?];
        let (scope, ordering, on_failure) = (self.scope()?, self.ordering()?, self.ordering()?);
        let access = MemoryAccess { ordering, scope, ..self.access(false, volatile)? };
        self.body.compare_exchange(operands, access, on_failure)
    }

    fn read_modify_write(&mut self) -> Result<Operand> {
        let (volatile, _) = (self.cursor().eat_word("volatile"), self.cursor().eat_word("elementwise"));
        let before = *self.cursor();
        let op = match self.cursor().word() {
            b"xchg" => RmwOp::Exchange,
            b"add" => RmwOp::Add,
            b"sub" => RmwOp::Sub,
            b"and" => RmwOp::And,
            b"nand" => RmwOp::Nand,
            b"or" => RmwOp::Or,
            b"xor" => RmwOp::Xor,
            b"max" => RmwOp::SMax,
            b"min" => RmwOp::SMin,
            b"umax" => RmwOp::UMax,
            b"umin" => RmwOp::UMin,
            b"fadd" => RmwOp::FAdd,
            b"fsub" => RmwOp::FSub,
            b"fmax" | b"fmaximumnum" => RmwOp::FMax,
            b"fmin" | b"fminimumnum" => RmwOp::FMin,
            b"fmaximum" => RmwOp::FMaximum,
            b"fminimum" => RmwOp::FMinimum,
            b"uinc_wrap" => RmwOp::IncrementWrap,
            b"udec_wrap" => RmwOp::DecrementWrap,
            b"usub_cond" => RmwOp::SubIfAtLeast,
            b"usub_sat" => RmwOp::SubSaturating,
            _ => return Err(before.expected("an atomic operation")),
        };
        let (pointer, operand, access) = (self.operand()?, self.next_operand()?, self.access(true, volatile)?);
        self.body.read_modify_write(op, pointer, operand, access)
    }

    /// What follows the operands of an access.
    #[inline]
    fn access(&mut self, is_atomic: bool, volatile: bool) -> Result<MemoryAccess> {
        let mut access = MemoryAccess { volatile, ..MemoryAccess::default() };
        if is_atomic {
            (access.scope, access.ordering) = (self.scope()?, self.ordering()?);
        }
        if self.cursor().eat_option("align") {
            access.align = Some(alignment(self.cursor().number()?)?);
        }
        Ok(access)
    }

    fn scope(&mut self) -> Result<Scope> {
        if !self.cursor().eat_word("syncscope") {
            return Ok(Scope::System);
        }
        self.cursor().expect(b'(')?;
        let scope = sync_scope(&self.cursor().string()?)?;
        self.cursor().expect(b')').map(|()| scope)
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let before = *self.cursor();
        match self.cursor().word() {
            b"unordered" | b"monotonic" => Ok(Ordering::Relaxed),
            b"acquire" => Ok(Ordering::Acquire),
            b"release" => Ok(Ordering::Release),
            b"acq_rel" => Ok(Ordering::AcquireRelease),
            b"seq_cst" => Ok(Ordering::SequentiallyConsistent),
            _ => Err(before.expected("a memory ordering")),
        }
    }
}
