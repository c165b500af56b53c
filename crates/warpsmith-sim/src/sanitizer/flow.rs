//! What the values of a function are used for, whatever path it takes.

use rustc_hash::FxHashSet;
use warpsmith_ptx::syntax::{
    Function, Instruction, Keyword, Modifier, Opcode, Operand, RegisterId, Space, Symbol, VariableId,
};

use crate::decode::Decoder;
use crate::memory::windows::PARAMETER_START;

/// Where a kernel's stores to global memory may go. A wrong guess loses only the reads before a buffer's first store.
#[derive(Default)]
pub struct Stores {
    pub go_anywhere: bool,
    /// The offsets of the parameters that they go through, and the addresses of the variables that they go to.
    parameters: Vec<usize>,
    variables: Vec<u64>,
}

impl Stores {
    pub fn addresses<'a>(&'a self, parameters: &'a [u8]) -> impl Iterator<Item = u64> + 'a {
        let value = |&offset: &usize| parameters.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes);
        self.parameters.iter().filter_map(value).chain(self.variables.iter().copied())
    }
}

/// Sets of a function's registers.
#[derive(Default)]
pub struct Flow {
    read: Vec<bool>,
    /// Those that a branch may rest on, with no arithmetic on floats in between.
    tested: Vec<bool>,
    /// Those that a compare-and-swap expects, and the addresses that it goes to.
    expected: Vec<bool>,
    swapped: FxHashSet<(RegisterId, i64)>,
}

pub fn has(instruction: &Instruction, keyword: Keyword) -> bool {
    instruction.modifiers.contains(&Modifier::Keyword(keyword))
}

fn space(instruction: &Instruction) -> Space {
    let space = |modifier: &Modifier| if let Modifier::Space(space) = *modifier { Some(space) } else { None };
    instruction.modifiers.iter().find_map(space).unwrap_or(Space::Generic)
}

/// The operands that an instruction sets, and those that it reads.
pub fn targets_and_sources(instruction: &Instruction) -> (&[Operand], &[Operand]) {
    use Opcode::*;
    let has_target = match (instruction.opcode, instruction.operands.first()) {
        (_, None | Some(Operand::Address(..) | Operand::Coordinates(_))) => false,
        (Bar | Barrier, _) => has(instruction, Keyword::Red),
        (Call, Some(first)) => matches!(first, Operand::List(_)),
        (opcode, _) => !matches!(opcode, Brx | Nanosleep | Stackrestore),
    };
    instruction.operands.split_at(has_target.into())
}

pub fn registers(operands: &[Operand]) -> Vec<RegisterId> {
    let mut registers = Vec::new();
    operands.iter().for_each(|operand| operand.for_each_leaf(&mut |leaf| registers.extend(leaf.register())));
    registers
}

/// The instructions that set each register.
struct Definitions<'a>(Vec<Vec<&'a Instruction>>);

impl<'a> Definitions<'a> {
    /// The registers whose values reach `pending`, if `inputs` says which operands of an instruction reach its result.
    fn reaching(
        &self,
        mut pending: Vec<RegisterId>,
        mut inputs: impl FnMut(&'a Instruction) -> Vec<RegisterId>,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.0.len()];
        while let Some(register) = pending.pop() {
            if !std::mem::replace(&mut reached[register.index()], true) {
                self.0[register.index()].iter().for_each(|instruction| pending.extend(inputs(instruction)));
            }
        }
        reached
    }
}

/// The sources of an instruction that only rearranges them, or adds integers.
fn rearranged(instruction: &Instruction) -> Vec<RegisterId> {
    use Opcode::*;
    let is_float = instruction.modifiers.iter().any(|modifier| matches!(modifier, Modifier::Type(ty) if ty.is_float()));
    match instruction.opcode {
        Add | Sub if is_float => Vec::new(),
        Mov | Cvt | And | Or | Xor | Not | Lop3 | Shl | Shr | Bfe | Bfi | Prmt | Selp | Shfl | Add | Sub => {
            registers(targets_and_sources(instruction).1)
        }
        _ => Vec::new(),
    }
}

/// The same, or those of a comparison.
fn compared(instruction: &Instruction) -> Vec<RegisterId> {
    match instruction.opcode {
        Opcode::Setp | Opcode::Set | Opcode::Testp | Opcode::Vote | Opcode::Bar | Opcode::Barrier => {
            registers(targets_and_sources(instruction).1)
        }
        _ => rearranged(instruction),
    }
}

impl Flow {
    fn holds(set: &[bool], operand: &Operand) -> bool {
        registers(std::slice::from_ref(operand)).iter().any(|register| set.get(register.index()) == Some(&true))
    }

    pub fn is_read(&self, target: &Operand) -> bool {
        Self::holds(&self.read, target)
    }

    pub fn is_tested(&self, target: &Operand) -> bool {
        Self::holds(&self.tested, target)
    }

    /// Whether a load only makes the first guess of a loop around a compare-and-swap.
    pub fn is_guess(&self, target: &Operand, address: &Operand) -> bool {
        Self::holds(&self.expected, target) || register_address(address).is_some_and(|key| self.swapped.contains(&key))
    }
}

fn register_address(operand: &Operand) -> Option<(RegisterId, i64)> {
    if let Operand::Address(base, offset) = operand { Some((base.register()?, *offset)) } else { None }
}

impl<'a> Decoder<'a> {
    /// Also adds the function's stores to the plan.
    pub(super) fn analyze(&mut self, function: &'a Function, instructions: &'a [Instruction]) -> Flow {
        let mut flow = Flow { read: vec![false; function.registers.len()], ..Flow::default() };
        let mut definitions = Definitions(vec![Vec::new(); function.registers.len()]);
        let (mut tested, mut expected) = (Vec::new(), Vec::new());
        for instruction in instructions {
            let (targets, sources) = targets_and_sources(instruction);
            registers(targets).iter().for_each(|register| definitions.0[register.index()].push(instruction));
            registers(sources).iter().for_each(|register| flow.read[register.index()] = true);
            match (instruction.opcode, sources) {
                (Opcode::Atom, [address, value, ..]) if has(instruction, Keyword::Cas) => {
                    flow.swapped.extend(register_address(address));
                    expected.extend(value.register());
                }
                (Opcode::Bra | Opcode::Ret | Opcode::Exit, _) => {
                    tested.extend(instruction.guard.map(|guard| guard.predicate))
                }
                (Opcode::Call | Opcode::Brx, _) => tested.extend(registers(sources)),
                // The value goes where this analysis cannot follow.
                (Opcode::St, [_, value @ ..])
                    if matches!(space(instruction), Space::Param | Space::Local | Space::Generic)
                        && !has(instruction, Keyword::Volatile) =>
                {
                    tested.extend(registers(value));
                }
                _ => {}
            }
        }
        (flow.tested, flow.expected) =
            (definitions.reaching(tested, compared), definitions.reaching(expected, rearranged));
        self.trace_stores(function, instructions, &definitions);
        flow
    }

    /// Follows the address of each store back to the parameters and the variables that it may come from.
    fn trace_stores(&mut self, function: &Function, instructions: &'a [Instruction], definitions: &Definitions<'a>) {
        let (mut symbols, mut parameters, mut go_anywhere) = (Vec::new(), Vec::new(), false);
        let mut pointers_in = |operands: &[Operand]| {
            let mut note = |leaf: &Operand| {
                if let Operand::Symbol(Symbol::Variable(id), _) = *leaf {
                    symbols.push(id)
                }
            };
            operands.iter().for_each(|operand| operand.for_each_leaf(&mut note));
            let mut pointers = registers(operands);
            pointers.retain(|register| function.registers[register.index()].bits() == 64);
            pointers
        };
        let mut addresses = Vec::new();
        for instruction in instructions.iter().filter(|each| matches!(space(each), Space::Global | Space::Generic)) {
            match (instruction.opcode, targets_and_sources(instruction)) {
                (Opcode::Cp, (_, [Operand::Coordinates(_), ..])) => go_anywhere = true,
                (Opcode::Atom, (_, [address, ..])) | (_, ([], [address @ Operand::Address(..), ..])) => {
                    addresses.extend(pointers_in(std::slice::from_ref(address)));
                }
                _ => {}
            }
        }
        let reached = definitions.reaching(addresses, |instruction| {
            match (instruction.opcode, targets_and_sources(instruction).1) {
                (Opcode::Ld, [Operand::Address(base, offset)])
                    if function.is_kernel && space(instruction) == Space::Param =>
                {
                    let count = registers(targets_and_sources(instruction).0).len() as i64;
                    parameters.extend((0..count).map(|element| (&**base, offset.wrapping_add(8 * element))));
                    Vec::new()
                }
                (Opcode::Ld | Opcode::Ldu | Opcode::Atom | Opcode::Call, _) | (Opcode::Mov, [Operand::Vector(_)]) => {
                    go_anywhere = true;
                    Vec::new()
                }
                (_, sources) => pointers_in(sources),
            }
        });
        // A register that nothing sets is a formal.
        go_anywhere |= reached.iter().zip(&definitions.0).any(|(&reached, sets)| reached && sets.is_empty());

        let offset_of = |&(base, offset): &(&Operand, i64)| match *base {
            Operand::Symbol(symbol, displacement) => match self.symbol(symbol, offset.wrapping_add(displacement)) {
                Ok((Space::Param, None, address)) => usize::try_from(address.wrapping_sub(PARAMETER_START.into())).ok(),
                _ => None,
            },
            _ => None,
        };
        let offsets: Option<Vec<usize>> = parameters.iter().map(offset_of).collect();
        let stores = &mut self.code.plan.stores;
        stores.go_anywhere |= go_anywhere || offsets.is_none();
        stores.parameters.extend(offsets.into_iter().flatten());
        stores.variables.extend(symbols.iter().map(|id: &VariableId| self.program.addresses[id.index()]));
    }
}
