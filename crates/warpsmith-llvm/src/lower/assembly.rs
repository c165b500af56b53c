//! Calls of inline assembly: LLVM's operands become the single values that registers hold.

use smallvec::SmallVec;
use warpsmith_ir::{Access, Align, Diagnostic, Result, Shape, Space, Type, Value, Values};

use super::{Argument, Body, Call, MemoryAccess, Operand};
use crate::inline_asm::{InlineAsm, is_stored_register};
use crate::types::{Form, Kind, Ty};

impl Body<'_, '_> {
    /// Turns each output such as `=*r` into a plain one, which is then stored through its pointer.
    pub(super) fn indirect_asm(&mut self, asm: &InlineAsm<'_>, call: &Call<'_>) -> Result<Operand> {
        let (mut constraints, mut args, mut returned) =
            (Vec::new(), call.args.iter(), self.output_types(call.result)?.into_iter());
        // For each output in a register: its type, and where it is stored unless it is returned.
        let (mut outputs, mut inputs) = (Vec::<(Ty, Option<Operand>)>::new(), Vec::<Argument>::new());
        for item in asm.constraints.split_inclusive(|&byte| byte == b',') {
            let is_stored = is_stored_register(item);
            constraints.extend(item.iter().filter(|&&byte| !is_stored || byte != b'*'));
            if is_stored {
                let (ty, pointer) =
                    args.next().and_then(|arg| Some((arg.attributes.element?, arg.operand))).ok_or_else(|| {
                        Diagnostic::error("an indirect output of inline assembly needs a pointer with an `elementtype`")
                    })?;
                outputs.push((ty, Some(pointer)));
            } else if item.starts_with(b"=") && !item.contains(&b'*') {
                outputs.extend(returned.next().map(|ty| (ty, None)));
            } else if !item.starts_with(b"~") {
                inputs.extend(args.next());
            }
        }
        inputs.extend(args);
        outputs.extend(returned.map(|ty| (ty, None)));
        let types: Vec<Ty> = outputs.iter().map(|output| output.0).collect();
        let values = self.assembly(&InlineAsm { constraints: &constraints, ..*asm }, &inputs, &types)?;
        let mut results = SmallVec::<[Operand; 8]>::new();
        for (value, (_, pointer)) in values.into_iter().zip(outputs) {
            match pointer {
                Some(pointer) => self.store(value, pointer, MemoryAccess::default())?,
                None => results.push(value),
            }
        }
        Ok(self.join_outputs(call.result, &results))
    }

    pub(super) fn inline_asm(&mut self, asm: &InlineAsm<'_>, call: &Call<'_>) -> Result<Operand> {
        let outputs = self.assembly(asm, call.args, &self.output_types(call.result)?)?;
        Ok(self.join_outputs(call.result, &outputs))
    }

    fn output_types(&self, result: Ty) -> Result<SmallVec<[Ty; 8]>> {
        match self.types().member_count(result) {
            Some(count) if self.types().form(result) == Form::Flat && count <= u16::MAX.into() => {
                (0..count).map(|index| Ok(self.types().member(result, index)?.ty)).collect()
            }
            _ => Ok((result != Ty::VOID).then_some(result).into_iter().collect()),
        }
    }

    fn join_outputs(&mut self, result: Ty, outputs: &[Operand]) -> Operand {
        let parts: Values = outputs.iter().flat_map(|&output| self.stored(output)).collect();
        self.unstore(result, &parts)
    }

    /// Gives assembly one value for each operand: a vector in several parts travels as one integer.
    fn assembly(&mut self, asm: &InlineAsm<'_>, inputs: &[Argument], outputs: &[Ty]) -> Result<SmallVec<[Operand; 8]>> {
        let mut args = SmallVec::<[Value; 16]>::new();
        for &Argument { mut operand, .. } in inputs {
            if !self.starts_with_shared_address(operand.ty) {
                let register = self.register_type(operand.ty)?;
                operand = self.reinterpret(operand, register)?;
            }
            args.push(self.values(&operand)[0]);
        }
        let registers = outputs.iter().map(|&ty| self.register_type(ty)).collect::<Result<SmallVec<[Ty; 8]>>>()?;
        let types: SmallVec<[Type; 8]> = registers.iter().map(|&ty| self.types().parts(ty)[0].1).collect();

        let mut builder = warpsmith_ir::Builder::at_end(&mut self.func, self.block, self.origin);
        let results =
            self.linker.inline_asms.lower(&mut builder, &mut self.linker.module.symbols, asm, &args, &types)?;
        let output = |((value, register), &ty): ((Value, Ty), &Ty)| {
            let held = self.operand(register, &[value]);
            self.reinterpret(held, ty)
        };
        results.into_iter().zip(registers).zip(outputs).map(output).collect()
    }

    /// Triton hands assembly its whole description of a shared buffer where it means the address, and llc obliges.
    fn starts_with_shared_address(&self, ty: Ty) -> bool {
        let types = self.types();
        matches!(types.kind(ty), Kind::Struct { .. })
            && types.form(ty) == Form::Flat
            && types.parts(ty).first() == Some(&(0, Type::Ptr(Space::Shared)))
    }

    /// A bitcast that also takes aggregates, which go through the stack.
    fn reinterpret(&mut self, operand: Operand, to: Ty) -> Result<Operand> {
        if [operand.ty, to].iter().all(|&ty| self.types().member_count(ty).is_none()) {
            return self.bitcast(operand, to);
        }
        let size = self.types().shape(to)?.size;
        let (slot, access) =
            (self.func.add_slot(Shape { size, align: Align::of(size) }), Access::plain(Align::of(size)));
        self.write(operand, slot, access)?;
        self.read(to, slot, access)
    }

    fn register_type(&mut self, ty: Ty) -> Result<Ty> {
        match self.types().bits(ty) {
            Some(_) if self.types().form(ty) == Form::Flat && self.types().parts(ty).len() == 1 => Ok(ty),
            Some(_) => self.whole_type(ty),
            None => match self.types().shape(ty)?.size {
                size @ (1 | 2 | 4 | 8 | 16) => self.types_mut().int(8 * size),
                _ => Err(self.unexpected(ty, "an operand of inline assembly that fits in a register")),
            },
        }
    }
}
