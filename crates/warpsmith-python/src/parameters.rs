//! What each parameter of a kernel takes, as far as its PTX shows.
//!
//! Neither PTX nor LLVM IR gives a pointer a pointee, yet an array of the wrong type is the commonest mistake in a
//! launch. So one walk follows each pointer parameter to its loads and stores. What it cannot tell, it leaves open.

use pyo3::prelude::*;
use warpsmith_ptx::syntax::{self, Body, Formal, Function, Instruction, Modifier, Opcode, Operand, Symbol, Type};
use warpsmith_sim::Program;

use crate::CompileError;

#[pyclass(frozen, get_all, module = "warpsmith._native")]
pub struct Parameter {
    size: u32,
    align: u32,
    /// `pointer`, `float`, `integer`, or `bits` for anything else.
    kind: &'static str,
    /// NumPy's name for what the kernel takes the pointer to lead to.
    element: Option<String>,
}

/// The name and the parameters of each kernel.
#[pyfunction]
pub fn kernels(py: Python<'_>, ptx: &str) -> PyResult<Vec<(String, Vec<Parameter>)>> {
    py.detach(|| {
        let kernels = Program::declared_kernels(ptx).map_err(|why| CompileError::new_err(format!("error: {why}")))?;
        let module = syntax::parse(ptx).expect("it has just been parsed");
        let definitions = module.functions.iter().filter(|function| function.is_kernel);
        let uses = definitions.filter_map(|function| Some(Use::of_parameters(function, function.body.as_ref()?)));
        let describe = |(kernel, uses): (warpsmith_sim::Kernel, Vec<Use>)| {
            (kernel.name, kernel.parameters.iter().zip(uses).map(Parameter::new).collect())
        };
        Ok(kernels.into_iter().zip(uses).map(describe).collect())
    })
}

impl Parameter {
    fn new((declared, usage): (&warpsmith_sim::Parameter, Use)) -> Self {
        use Type::*;
        let is_scalar = declared.size == declared.ty.bytes();
        let kind = match declared.ty {
            U64 | S64 | B64 if is_scalar && usage.is_pointer => "pointer",
            F16 | F32 | F64 if is_scalar => "float",
            U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64 if is_scalar => "integer",
            _ => "bits",
        };
        Self {
            size: declared.size,
            align: declared.align,
            kind,
            element: usage.element().filter(|_| kind == "pointer"),
        }
    }
}

/// What a kernel does with one parameter.
#[derive(Clone, Copy, Default)]
struct Use {
    is_pointer: bool,
    /// The widths of all accesses through it, joined with `|`.
    widths: u32,
    is_written: bool,
    holds_floats: bool,
}

/// Where a register's value comes from. The number is the parameter's.
#[derive(Clone, Copy)]
enum Origin {
    Unknown,
    Parameter(usize),
    AddressIn(usize),
}

impl Use {
    fn of_parameters(function: &Function, body: &Body) -> Vec<Self> {
        let is_float = float_registers(function, body);
        let mut uses = vec![Self::default(); function.parameters.len()];
        let mut origins = vec![Origin::Unknown; function.registers.len()];
        for instruction in &body.instructions {
            let origin = |operand: &Operand| operand.register().map_or(Origin::Unknown, |id| origins[id.index()]);
            let operands = &instruction.operands[..];
            let base = operands.iter().find_map(|operand| match operand {
                Operand::Address(base, _) => Some(&**base),
                _ => None,
            });
            let result = match (instruction.opcode, base, operands) {
                (Opcode::Ld, Some(&Operand::Symbol(Symbol::Variable(variable), _)), _) => {
                    let number = function.parameters.iter().position(|&formal| formal == Formal::Variable(variable));
                    number.map(Origin::Parameter)
                }
                (Opcode::Ld | Opcode::St | Opcode::Atom | Opcode::Red, Some(base), _) => {
                    if let Origin::AddressIn(number) = origin(base) {
                        uses[number].add_access(instruction, &is_float);
                    }
                    None
                }
                (Opcode::Cvta, _, [_, source]) => match origin(source) {
                    Origin::Parameter(number) | Origin::AddressIn(number) => {
                        uses[number].is_pointer = true;
                        Some(Origin::AddressIn(number))
                    }
                    Origin::Unknown => None,
                },
                (Opcode::Mov | Opcode::Add | Opcode::Mad, _, [_, sources @ ..]) => {
                    sources.iter().map(origin).find(|origin| matches!(origin, Origin::AddressIn(_)))
                }
                _ => None,
            };
            if let Some((result, register)) = result.zip(operands.first().and_then(Operand::register)) {
                origins[register.index()] = result;
            }
        }
        uses
    }

    fn add_access(&mut self, access: &Instruction, is_float: &[bool]) {
        let Some(ty) = types(access).next() else { return };
        self.widths |= ty.element().bits();
        self.is_written |= access.opcode != Opcode::Ld;
        self.holds_floats |= matches!(ty, Type::F32 | Type::F64);
        for value in access.operands.iter().filter(|operand| !matches!(operand, Operand::Address(..))) {
            value
                .for_each_leaf(&mut |leaf| self.holds_floats |= leaf.register().is_some_and(|id| is_float[id.index()]));
        }
    }

    fn element(self) -> Option<String> {
        match self.widths {
            bits @ (32 | 64) if self.holds_floats => Some(format!("float{bits}")),
            // Compilers load only the part of an integer that is used, but they store all of it.
            bits @ (16 | 32 | 64) if self.is_written => Some(format!("int{bits}")),
            _ => None,
        }
    }
}

/// Whether each register takes part in arithmetic on `f32` or `f64`. Loads and stores often say just `.b32`.
fn float_registers(function: &Function, body: &Body) -> Vec<bool> {
    use Opcode::*;
    let mut is_float = vec![false; function.registers.len()];
    let is_arithmetic = |opcode| matches!(opcode, Add | Sub | Mul | Fma | Div | Min | Max | Sqrt | Rcp | Ex2 | Setp);
    for instruction in body.instructions.iter().filter(|instruction| is_arithmetic(instruction.opcode)) {
        if types(instruction).all(|ty| matches!(ty, Type::F32 | Type::F64)) {
            instruction.operands.iter().filter_map(Operand::register).for_each(|id| is_float[id.index()] = true);
        }
    }
    is_float
}

fn types(instruction: &Instruction) -> impl Iterator<Item = Type> {
    instruction.modifiers.iter().filter_map(|modifier| match modifier {
        Modifier::Type(ty) => Some(*ty),
        _ => None,
    })
}
