//! Spells intrinsics and inline assembly: an intrinsic as a call of a helper where it can be, the user's text in place.

use warpsmith_ir::{Asm, AsmSource, Def, Diagnostic, Input, Inst, Piece, Result, Type, Value};

use super::Writer;
use crate::cuda::assembly::{Argument, Statement};
use crate::cuda::expr::{CType, Expr};
use crate::cuda::listing::Line;

impl Writer<'_, '_> {
    pub(super) fn assembly(&mut self, inst: Inst, asm: &Asm) -> Result<()> {
        let func = self.func;
        if self.is_block_barrier(inst, asm) {
            self.act(&Expr::word("__syncthreads()", CType::Other));
            return Ok(());
        }
        let (mut args, needs_bits) = (Vec::new(), may_take_floats_as_integers(asm));
        let in_register = |value| match func.ty(value) {
            Type::F32 | Type::F64 if needs_bits => Type::int(func.bits(value)),
            ty => ty,
        };
        for (&value, &input) in func.args(inst).iter().zip(&asm.inputs) {
            args.push(match (input, self.literal(value)) {
                (Input::Tied(result), _) => Argument::Tied(result),
                (Input::Address(_), _) => Argument::Address(self.value(value), func.space(value)),
                (Input::Literal, Some(text)) => Argument::Literal(text),
                (Input::Literal, None) => {
                    return Err(Diagnostic::error(
                        "CUDA C++ cannot give assembly the name of a variable or a function",
                    )
                    .help("pass its address in a register, or use `--emit ptx`"));
                }
                // The user's text may need a literal where the constraint allows either.
                (Input::RegisterOrLiteral, Some(text)) if asm.source == AsmSource::Inline => Argument::Literal(text),
                _ => Argument::Register(self.value(value).bits_as(CType::of(in_register(value))), in_register(value)),
            });
        }
        let name = match &asm.source {
            AsmSource::Intrinsic(name) => {
                name.trim_start_matches("llvm.").trim_start_matches("nvvm.").split(' ').next()
            }
            AsmSource::Inline => None,
        };
        let results = func.results(inst).map(in_register).collect();
        self.perform(inst, name, Statement { template: &asm.template, effects: asm.effects, results, args });
        Ok(())
    }

    fn is_block_barrier(&self, inst: Inst, asm: &Asm) -> bool {
        let mut text = String::new();
        for piece in asm.template.iter().take(4) {
            match *piece {
                Piece::Text(ref piece) => text += piece,
                Piece::Argument(index) if self.func.as_bits(self.func.arg(inst, index.into())) == Some(0) => {
                    text += "0"
                }
                _ => return false,
            }
        }
        asm.template.len() <= 4
            && text == "bar.sync 0;"
            && self.func.args(inst).iter().all(|&arg| self.func.is_constant(arg))
    }

    /// How PTX spells a constant.
    fn literal(&self, value: Value) -> Option<String> {
        let bits = if self.func.def(value) == Def::Undef { 0 } else { self.func.as_bits(value)? };
        Some(match self.func.ty(value) {
            Type::F32 => format!("0f{bits:08X}"),
            Type::F64 => format!("0d{bits:016X}"),
            Type::Int(2..) => self.func.as_signed(value).unwrap_or(0).to_string(),
            _ => bits.to_string(),
        })
    }

    /// Runs assembly for the results of `inst`: through a helper if it has a `name` and at most one of them.
    pub(super) fn perform(&mut self, inst: Inst, name: Option<&str>, statement: Statement<'_>) {
        let effects = statement.effects;
        let (func, results) = (self.func, Vec::from_iter(self.func.results(inst)));
        let ties = statement.args.iter().zip(func.args(inst)).filter_map(|(arg, &value)| match *arg {
            Argument::Tied(result) => Some((usize::from(result), value)),
            _ => None,
        });
        let ties: Vec<_> = ties.collect();
        if let Some(name) = name.filter(|_| results.len() <= 1 && ties.is_empty()) {
            let call = self.unit.call_assembly(name, statement);
            return match results[..] {
                [result] if effects.is_removable() && !effects.convergent => self.define(result, call),
                _ => self.act_for(results.first().copied(), call),
            };
        }

        let outputs = results.iter().zip(&statement.results).map(|(&result, &ty)| {
            let ty = self.unit.register_type(ty);
            let unused = if self.plan.is_used(result) { "" } else { "[[maybe_unused]] " };
            self.variable_of(self.name_of(result).as_deref(), ty, &format!("{unused}{ty}"))
        });
        let outputs: Vec<_> = outputs.collect();
        for (result, value) in ties {
            let (output, initial) = (&outputs[result], self.value(value));
            let initial = self.unit.put_in_register(initial, func.ty(value)).bits_as(output.ty).converted(output.ty);
            self.lines.push(Line::assignment(output, &initial));
        }
        let statement = self.unit.assembly(statement, outputs.clone());
        let line = Line::around("", &statement, "");
        if effects.is_removable() {
            self.lines.push(line)
        } else {
            self.effect(line)
        }
        for (result, output) in results.into_iter().zip(outputs) {
            if self.plan.is_used(result) {
                self.exprs[result] =
                    Some(self.unit.take_from_register(output, func.ty(result)).bits_as(CType::of(func.ty(result))));
            }
        }
    }
}

/// LLVM's registers are untyped, and Triton relies on that with `mov.u32` on a float. nvcc's have types.
fn may_take_floats_as_integers(asm: &Asm) -> bool {
    let names_integers = |text: &str| [".u32", ".s32", ".u64", ".s64"].iter().any(|ty| text.contains(ty));
    asm.source == AsmSource::Inline
        && asm.template.iter().any(|piece| matches!(piece, Piece::Text(text) if names_integers(text)))
}
