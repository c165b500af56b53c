//! Inline assembly: LLVM's template and constraints become an [`Asm`] whose operands all fit their registers.
//!
//! A statement is worked out once for each set of operand types. After that, a call costs one look-up.

mod constraints;
mod effects;
mod registers;
mod template;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Align, Asm, AsmId, AsmSource, Builder, Diagnostic, Flags, Input, Op, Piece, PointerWidths, Requirement, Result,
    Space, Spaces, Symbols, Type, Value, Values,
};

pub use constraints::is_stored_register;
use constraints::{Constraint, Constraints};
use registers::Register;

/// One call of inline assembly.
pub struct InlineAsm<'a> {
    /// With LLVM's `\0A` escapes resolved.
    pub text: &'a [u8],
    pub constraints: &'a [u8],
    pub side_effects: bool,
    /// What the call's attributes allow.
    pub reads_memory: bool,
    pub writes_memory: bool,
}

/// The statements of a module that were seen so far.
#[derive(Default)]
pub struct InlineAsms {
    statements: FxHashMap<Box<[u8]>, SmallVec<[Statement; 1]>>,
    /// Kept to build each key without allocating.
    key: Vec<u8>,
}

impl InlineAsms {
    /// Builds one call, and gives a value for each of `results`. Errors have no place yet.
    pub fn lower(
        &mut self,
        builder: &mut Builder<'_>,
        symbols: &mut Symbols,
        asm: &InlineAsm<'_>,
        args: &[Value],
        results: &[Type],
    ) -> Result<Values> {
        self.key.clear();
        self.key.extend([asm.side_effects, asm.reads_memory, asm.writes_memory].map(u8::from));
        self.key.extend(asm.text.len().to_le_bytes());
        self.key.extend(asm.text);
        self.key.extend(asm.constraints);
        let params: SmallVec<[Type; 16]> = args.iter().map(|&arg| builder.ty(arg)).collect();
        let has_these_types = |known: &&Statement| known.params == params[..] && known.results == results;
        if let Some(known) = self.statements.get(&self.key[..]).into_iter().flatten().find(has_these_types) {
            return known.build(builder, args);
        }
        let statement = Statement::new(asm, &params, results, symbols)?;
        let values = statement.build(builder, args);
        self.statements.entry(self.key[..].into()).or_default().push(statement);
        values
    }
}

/// How an argument reaches the statement.
#[derive(Clone, Copy)]
enum Passing {
    /// As it is: a literal, or the address of a memory operand.
    Unchanged,
    In(Register),
    /// A memory operand that is given as a value.
    Spilled,
}

struct Statement {
    asm: AsmId,
    params: Vec<Type>,
    results: Vec<Type>,
    /// One for each of `params`.
    passings: Vec<Passing>,
    /// One for each of `results`.
    outputs: Vec<Register>,
    /// The types of the instruction's results. A 128-bit operand has two.
    computed: Vec<Type>,
}

/// What `$N` stands for.
#[derive(Clone)]
struct Operand {
    piece: Piece,
    is_pointer: bool,
    is_memory: bool,
}

/// Numbers the operands of a statement, one constraint after the other.
#[derive(Default)]
struct Layout {
    operands: Vec<Operand>,
    inputs: Vec<Input>,
    passings: Vec<Passing>,
    outputs: Vec<Register>,
    computed: Vec<Type>,
    /// For each operand that is a result: its register, and the position of that among `computed`.
    ties: Vec<Option<(Register, u16)>>,
    /// What moves 128-bit operands in and out of their temporaries.
    prologue: Vec<Piece>,
    epilogue: Vec<Piece>,
}

impl Layout {
    fn add_result(&mut self, register: Register) -> Piece {
        let first = self.computed.len() as u16;
        self.outputs.push(register);
        self.computed.extend(register.parts());
        self.ties.resize(self.operands.len(), None);
        self.ties.push(Some((register, first)));
        if !register.is_wide() {
            return Piece::Result(first);
        }
        let name = self.declare_temporary();
        let halves = [Piece::Result(first), text(", "), Piece::Result(first + 1)];
        self.epilogue.extend([text("\n\tmov.b128 {")].into_iter().chain(halves).chain([text(&format!("}}, {name};"))]));
        text(&name)
    }

    fn add_argument(&mut self, passing: Passing, input: Input) -> Piece {
        let first = self.inputs.len() as u16;
        self.passings.push(passing);
        self.inputs.push(input);
        if !matches!(passing, Passing::In(register) if register.is_wide()) {
            return if let Input::Tied(result) = input { Piece::Result(result) } else { Piece::Argument(first) };
        }
        let name = match input {
            Input::Tied(result) => {
                temporary(self.ties.iter().position(|tie| tie.is_some_and(|tie| tie.1 == result)).unwrap_or_default())
            }
            _ => self.declare_temporary(),
        };
        self.inputs.truncate(first.into());
        self.inputs.extend([Input::Register; 2]);
        let halves = [Piece::Argument(first), text(", "), Piece::Argument(first + 1)];
        self.prologue.extend([text(&format!("mov.b128 {name}, {{"))].into_iter().chain(halves).chain([text("};\n\t")]));
        text(&name)
    }

    fn declare_temporary(&mut self) -> String {
        let name = temporary(self.operands.len());
        self.prologue.push(text(&format!(".reg .b128 {name};\n\t")));
        name
    }

    fn add(&mut self, constraint: Constraint, ty: Type, widths: PointerWidths) -> Result<()> {
        let number = self.operands.len();
        let register = |letter| Register::new(letter, ty, number, widths);
        let piece = match constraint {
            Constraint::Output(letter) => self.add_result(register(letter)?),
            Constraint::Input { letter, may_be_literal } => {
                let register = register(letter)?;
                let is_literal = may_be_literal && matches!(ty, Type::Int(16 | 32 | 64) | Type::F32 | Type::F64);
                self.add_argument(
                    Passing::In(register),
                    if is_literal { Input::RegisterOrLiteral } else { Input::Register },
                )
            }
            Constraint::Tied(output) => {
                let (tied, result) = self.ties.get(output).copied().flatten().ok_or_else(|| {
                    Diagnostic::error(format!("inline assembly ties `${number}` to `${output}`, which is no output"))
                })?;
                self.add_argument(Passing::In(register(tied.letter)?), Input::Tied(result))
            }
            Constraint::Literal if ty.is_wide() => {
                return Err(Diagnostic::error(format!("`${number}` of inline assembly is an `{ty}` constant"))
                    .help("PTX has no literals of more than 64 bits; use the constraint `q`"));
            }
            Constraint::Literal => self.add_argument(Passing::Unchanged, Input::Literal),
            Constraint::Memory { is_indirect: true, .. } if ty.space().is_none() => {
                return Err(Diagnostic::error(format!("`${number}` of inline assembly must be a pointer, not `{ty}`")));
            }
            Constraint::Memory { is_indirect, .. } => {
                let passing = if is_indirect { Passing::Unchanged } else { Passing::Spilled };
                self.add_argument(passing, Input::Address(Spaces::NONE))
            }
        };
        let is_memory = matches!(constraint, Constraint::Memory { .. });
        // A pointer that changes its width on the way is an integer to the passes.
        let keeps_width = |letter| register(letter).is_ok_and(|register| register.ty == ty);
        let is_pointer =
            ty.space().is_some() && matches!(constraint, Constraint::Input { letter, .. } if keeps_width(letter));
        self.operands.push(Operand { piece, is_pointer, is_memory });
        Ok(())
    }
}

fn text(text: &str) -> Piece {
    Piece::Text(text.into())
}

fn temporary(operand: usize) -> String {
    format!("%wide_operand{operand}")
}

impl Statement {
    fn new(asm: &InlineAsm<'_>, params: &[Type], results: &[Type], symbols: &mut Symbols) -> Result<Self> {
        let constraints = Constraints::parse(asm.constraints)?;
        constraints.check_counts(params.len(), results.len())?;
        let mut layout = Layout::default();
        let (mut next_param, mut next_result) = (params.iter(), results.iter());
        for &constraint in &constraints.operands {
            let ty = if let Constraint::Output(_) = constraint { next_result.next() } else { next_param.next() };
            layout.add(constraint, *ty.expect("the counts were checked"), symbols.widths)?;
        }

        let body = template::parse(asm.text, &layout.operands)?;
        let takes_pointers = params.iter().any(|ty| ty.space().is_some());
        let effects = effects::of(asm, &constraints, &body.code, &layout.operands, takes_pointers);
        let Layout { inputs, passings, outputs, computed, prologue, epilogue, .. } = layout;
        let (template, requires) = match prologue.is_empty() {
            true => (body.pieces, Requirement::NONE),
            false => {
                let block = [vec![text("{\n\t")], prologue, body.pieces, epilogue, vec![text("\n\t}")]];
                (block.concat(), Requirement::since(75, 83))
            }
        };
        let asm = symbols.asms.push(Asm { source: AsmSource::Inline, template, inputs, effects, requires });
        Ok(Self { asm, params: params.to_vec(), results: results.to_vec(), passings, outputs, computed })
    }

    fn build(&self, builder: &mut Builder<'_>, args: &[Value]) -> Result<Values> {
        let mut operands = SmallVec::<[Value; 16]>::new();
        for (&arg, &passing) in args.iter().zip(&self.passings) {
            match passing {
                Passing::Unchanged => operands.push(arg),
                Passing::In(register) => register.fill(builder, arg, &mut operands)?,
                Passing::Spilled => {
                    let size = builder.ty(arg).bytes(builder.func.widths).into();
                    let shape = warpsmith_ir::Shape { size, align: Align::of(size) };
                    let slot = builder.func.add_slot(shape);
                    builder.store(warpsmith_ir::Access::plain(shape.align), slot, arg);
                    operands.push(builder.space_cast(slot, Space::Generic));
                }
            }
        }
        let inst = builder.inst(Op::Asm(self.asm), Flags::NONE, &operands, &self.computed);
        let mut computed = builder.func.results(inst);
        Ok(self
            .outputs
            .iter()
            .zip(&self.results)
            .map(|(output, &ty)| output.read(builder, &mut computed, ty))
            .collect())
    }
}
