//! Lays out one call of a function: its registers in rows, and its variables in local memory.
//!
//! Compilers use a new register for every value. Most are set and used within one basic block, and those take turns in
//! a few rows, which keeps a warp's registers in the host's first-level cache.

use warpsmith_ptx::syntax::{
    Body, Formal, Function, Instruction, Module, Opcode, Operand, RegisterId, Space, Type, VariableId,
};

use super::blocks::Blocks;
use crate::machine::Slot;
use crate::memory::LOCAL_CHUNK;
use crate::sanitizer::local_gap;

pub struct Frame {
    /// The first row of each register.
    register_rows: Vec<u32>,
    /// Where the registers end. The sanitizer keeps two more rows for each of these, which come next.
    pub registers_end: u32,
    /// The rows above the registers hold the intermediate values of one instruction.
    first_scratch: u32,
    next_scratch: u32,
    rows: u32,
    first_variable: u32,
    variable_offsets: Vec<Option<u64>>,
    pub local_bytes: u64,
    pub local_align: u64,
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            register_rows: Vec::new(),
            registers_end: Slot::RESERVED_ROWS,
            first_scratch: Slot::RESERVED_ROWS,
            next_scratch: Slot::RESERVED_ROWS,
            rows: Slot::RESERVED_ROWS,
            first_variable: 0,
            variable_offsets: Vec::new(),
            local_bytes: 0,
            local_align: 16,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Unused,
    /// Set before it is read, and mentioned in no other block.
    Within {
        block: u32,
        last_use: usize,
    },
    Whole,
}

/// Visits each register of an instruction, and says whether the instruction is sure to set it. Reads come first.
fn for_each_register(instruction: &Instruction, mut visit: impl FnMut(RegisterId, bool)) {
    use Opcode::*;
    let sets_first = instruction.guard.is_none()
        && !matches!(instruction.opcode, Bar | Barrier | Brx | Call | Nanosleep | Stackrestore | Wgmma);
    instruction.guard.inspect(|guard| visit(guard.predicate, false));
    for (index, operand) in instruction.operands.iter().enumerate().rev() {
        let is_set = index == 0 && sets_first && !matches!(operand, Operand::Address(..) | Operand::Coordinates(_));
        operand.for_each_leaf(&mut |leaf| leaf.register().into_iter().for_each(|register| visit(register, is_set)));
    }
}

impl Frame {
    pub fn new(function: &Function, body: &Body, blocks: &Blocks, module: &Module, sanitizes: bool) -> Self {
        let mut frame = Self::default();
        frame.place_registers(function, body, blocks);
        let end = frame.registers_end.saturating_mul(if sanitizes { 3 } else { 1 });
        (frame.first_scratch, frame.next_scratch, frame.rows) = (end, end, end);
        frame.place_variables(function, body, module, sanitizes);
        frame
    }

    fn place_registers(&mut self, function: &Function, body: &Body, blocks: &Blocks) {
        let mut lives = vec![Life::Unused; function.registers.len()];
        for formal in function.parameters.iter().chain(&function.results) {
            if let Formal::Register(register) = formal {
                lives[register.index()] = Life::Whole;
            }
        }
        let instructions =
            || blocks.order.iter().flat_map(|&block| blocks.instructions(block).map(move |at| (block, at)));
        for (block, at) in instructions() {
            for_each_register(&body.instructions[at], |register, is_set| {
                let life = &mut lives[register.index()];
                *life = match *life {
                    Life::Unused if is_set => Life::Within { block, last_use: at },
                    Life::Within { block: home, .. } if home == block => Life::Within { block, last_use: at },
                    _ => Life::Whole,
                };
            });
        }

        let size = |index: usize| Slot::rows_of(function.registers[index]);
        let mut end = Slot::RESERVED_ROWS;
        let mut fresh = |rows| {
            end += rows;
            end - rows
        };
        // Row 0 is reserved, so it can stand for a register that has no rows yet.
        let whole = |index| if lives[index] == Life::Whole { fresh(size(index)) } else { 0 };
        let mut rows: Vec<u32> = (0..lives.len()).map(whole).collect();
        let mut free_by_size: [Vec<u32>; 5] = Default::default();
        for (block, at) in instructions() {
            for_each_register(&body.instructions[at], |RegisterId(register), _| {
                let (row, size) = (&mut rows[register as usize], size(register as usize));
                if *row == 0 {
                    *row = free_by_size[size as usize].pop().unwrap_or_else(|| fresh(size));
                }
            });
            for_each_register(&body.instructions[at], |register, _| {
                if lives[register.index()] == (Life::Within { block, last_use: at }) {
                    lives[register.index()] = Life::Unused;
                    free_by_size[size(register.index()) as usize].push(rows[register.index()]);
                }
            });
        }
        self.register_rows = rows;
        self.registers_end = end;
    }

    /// Local variables come first. The parameters of calls follow, and overlap where their scopes do not. A formal of
    /// unstated size comes last, so that the frame can end where its argument does.
    fn place_variables(&mut self, function: &Function, body: &Body, module: &Module, sanitizes: bool) {
        let first = body.variables.start as usize;
        let variables = &module.variables[first..body.variables.end as usize];
        // The kernel's own parameters are declared first, and have a space of their own.
        let skipped = if function.is_kernel { function.parameters.len() } else { 0 };
        let in_space = |space, is_sized| {
            let variables = variables.iter().enumerate().skip(skipped);
            variables.filter(move |(_, variable)| variable.space == space && variable.size.is_some() == is_sized)
        };
        self.first_variable = body.variables.start;
        self.variable_offsets = vec![None; variables.len()];
        let mut ends = vec![0; variables.len()];
        let mut locals_end = 0;
        for (index, variable) in
            in_space(Space::Local, true).chain(in_space(Space::Param, true)).chain(in_space(Space::Param, false))
        {
            let is_parameter = variable.space == Space::Param;
            // Calls copy parameters word by word.
            let align = u64::from(variable.align).max(if is_parameter { 4 } else { 1 });
            let earlier = std::iter::successors(variable.follows, |earlier| module.variables[earlier.index()].follows)
                .find(|earlier| module.variables[earlier.index()].size.is_some());
            let after = match earlier {
                _ if variable.size.is_none() => self.local_bytes,
                Some(earlier) => ends[earlier.index() - first].max(locals_end),
                None => locals_end,
            };
            let offset = after.next_multiple_of(align);
            ends[index] = (offset + variable.size.unwrap_or(0).next_multiple_of(align.min(16))).min(u32::MAX.into());
            if !is_parameter {
                if sanitizes {
                    let gap = local_gap(variable.size.unwrap_or(0), function.is_kernel);
                    ends[index] = (ends[index] + gap).next_multiple_of(LOCAL_CHUNK.into());
                }
                locals_end = ends[index];
            }
            self.variable_offsets[index] = Some(offset);
            self.local_bytes = self.local_bytes.max(ends[index]);
            self.local_align = self.local_align.max(align);
        }
    }

    pub fn register(&self, register: RegisterId, ty: Type) -> Slot {
        Slot::register(self.register_rows[register.index()], ty)
    }

    pub fn offset(&self, variable: VariableId) -> Option<u64> {
        *self.variable_offsets.get(variable.0.checked_sub(self.first_variable)? as usize)?
    }

    pub fn scratch(&mut self, ty: Type) -> Slot {
        let slot = Slot::register(self.next_scratch, ty);
        self.next_scratch += slot.rows();
        self.rows = self.rows.max(self.next_scratch);
        slot
    }

    pub fn release_scratch(&mut self) {
        self.next_scratch = self.first_scratch;
    }

    pub fn rows(&self) -> u32 {
        self.rows
    }
}
