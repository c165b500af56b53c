//! Fills in the templates of intrinsics and of inline assembly.

use smallvec::SmallVec;
use warpsmith_ir::{Asm, AsmId, AsmSource, Def, Diagnostic, EntityRef, Input, Inst, Piece, Result, Value};

use super::text::{Name, Offset, Operand, put};
use super::{Home, Writer};
use crate::common::split_address;
use crate::ptx::user_assembly;

impl<'a> Writer<'a> {
    pub(super) fn assembly(&mut self, inst: Inst, id: AsmId) -> Result<()> {
        let (func, asm) = (self.func, &self.context.symbols.asms[id]);
        match &asm.source {
            AsmSource::Intrinsic(name) => self.require(asm.requires, format_args!("`{name}`"))?,
            AsmSource::Inline if !self.checked_assembly.insert(id) => {}
            AsmSource::Inline => {
                let texts = asm.template.iter().map(|piece| if let Piece::Text(text) = piece { &**text } else { "?" });
                user_assembly::check(&texts.collect::<String>(), self.context.machine, &mut self.output.version)?;
            }
        }

        let mut arguments = SmallVec::<[(Operand<'a>, Offset); 16]>::new();
        for (index, &input) in asm.inputs.iter().enumerate() {
            let value = func.arg(inst, index);
            let operand = match input {
                Input::Register => Operand::Register(self.register(value)),
                Input::RegisterOrLiteral => self.operand(value),
                Input::Address(_) => {
                    let (base, offset) = self.address(value);
                    Operand::Address(base, offset)
                }
                Input::Tied(result) => self.tie(func.results(inst).get(result.into()), value),
                Input::Literal => {
                    arguments.push(self.immediate(value).ok_or_else(|| not_constant(asm, index))?);
                    continue;
                }
            };
            arguments.push((operand, Offset(0)));
        }

        let unique = self.label_count as u32;
        self.label_count += 1;
        put!(self.text, "\t");
        for piece in &asm.template {
            match *piece {
                Piece::Text(ref text) => self.text.ascii(text),
                Piece::Result(index) => put!(self.text, self.define(func.results(inst).get(index.into()))),
                Piece::Argument(index) => {
                    let (operand, offset) = &arguments[usize::from(index)];
                    put!(self.text, operand, *offset);
                }
                Piece::SpaceOf(index) => {
                    let space = func.space(func.arg(inst, index.into()));
                    let suffix = match arguments[usize::from(index)].0 {
                        Operand::Address(Name::Local(..) | Name::Word(_), _) => space.suffix(),
                        _ => self.space(space)?,
                    };
                    put!(self.text, suffix);
                }
                Piece::Unique => put!(self.text, unique),
            }
        }
        put!(self.text, "\n");
        // The template need not mention every result.
        func.results(inst).for_each(|result| _ = self.define(result));
        Ok(())
    }

    fn tie(&mut self, result: Value, value: Value) -> Operand<'a> {
        let to = self.define(result);
        if self.homes[value.index()] != Home::Register(to) {
            self.copy(to, value);
        }
        Operand::Register(to)
    }

    fn immediate(&mut self, value: Value) -> Option<(Operand<'a>, Offset)> {
        let (base, offset) = split_address(self.func, value);
        matches!(self.func.def(base), Def::Bits(_) | Def::Undef | Def::Global(_) | Def::Function(_))
            .then(|| (self.source(base), Offset(offset)))
    }
}

#[cold]
fn not_constant(asm: &Asm, index: usize) -> Box<Diagnostic> {
    let what = match &asm.source {
        AsmSource::Intrinsic(name) => format!("an operand of `{name}`"),
        AsmSource::Inline => format!("argument {} of the inline assembly", index + 1),
    };
    Diagnostic::error(format!("{what} must be a constant, but is computed at run time"))
        .help("pass a literal, or compile with `-O2` if the optimizer can work the value out")
}
