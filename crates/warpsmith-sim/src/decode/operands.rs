//! Gives an instruction's operands their slots, and checks that each is wide enough for what will be done to it.

use warpsmith_ptx::syntax::{Formal, Number, Operand, RegisterId, Space, Symbol, Type, VariableId};

use super::{Decoded, Decoder};
use crate::instructions::special;
use crate::machine::{LANES, Row, Slot};
use crate::memory::{Address, windows};

impl<'a> Decoder<'a> {
    pub fn operands<const N: usize>(&self) -> Decoded<&'a [Operand; N]> {
        self.operands.try_into().map_err(|_| format!("expected {N} operands, found {}", self.operands.len()).into())
    }

    /// Removes the last operand if there are more than `required`.
    pub fn optional_operand(&mut self, required: usize) -> Option<&'a Operand> {
        let (last, rest) = self.operands.split_last().filter(|(_, rest)| rest.len() >= required)?;
        self.operands = rest;
        Some(last)
    }

    /// The operands of the usual instruction: a destination, and then sources.
    pub fn typed<const N: usize>(&mut self, result: Type, types: [Type; N]) -> Decoded<(Slot, [Slot; N])> {
        let Some((first, rest)) = self.operands.split_first().filter(|(_, rest)| rest.len() == N) else {
            return Err(format!("expected {} operands, found {}", N + 1, self.operands.len()).into());
        };
        let mut sources = [Slot::CARRY; N];
        for index in 0..N {
            sources[index] = self.source(&rest[index], types[index])?;
        }
        Ok((self.target(first, result)?, sources))
    }

    /// The same, where all have one type.
    pub fn uniform<const N: usize>(&mut self, ty: Type) -> Decoded<(Slot, [Slot; N])> {
        self.typed(ty, [ty; N])
    }

    /// A register with the type of its declaration, which must hold a `ty`.
    fn register(&self, register: RegisterId, ty: Type) -> Decoded<Slot> {
        let declared = self.function.registers[register.index()];
        if declared.bits() < ty.bits() || (declared == Type::Pred) != (ty == Type::Pred) {
            return Err(format!("a `.{declared}` register stands where a `.{ty}` is needed").into());
        }
        Ok(self.slot_of(register))
    }

    pub fn slot_of(&self, register: RegisterId) -> Slot {
        self.frame.register(register, self.function.registers[register.index()])
    }

    /// The type of a register's declaration.
    pub fn declared_type(&self, operand: &Operand) -> Option<Type> {
        operand.register().map(|register| self.function.registers[register.index()])
    }

    pub fn source(&mut self, operand: &Operand, ty: Type) -> Decoded<Slot> {
        match *operand {
            Operand::Register(register) => Ok(self.register(register, ty)?.as_type(ty)),
            Operand::Not(register) if ty == Type::Pred => {
                let (predicate, ones) = (self.register(register, ty)?, self.constant(u64::MAX, ty));
                Ok(self.computed(ty, |decoder, result| decoder.xor(result, predicate, ones)))
            }
            Operand::Number(number) if ty == Type::Pred => {
                Ok(self.constant(if number.bits(ty) == 0 { 0 } else { u64::MAX }, ty))
            }
            Operand::Number(Number::Single(_) | Number::Double(_)) if ty.bits() < 32 => {
                Err(format!("a floating-point literal cannot be a `.{ty}`").into())
            }
            Operand::Number(number) => Ok(self.constant(number.bits(ty), ty)),
            Operand::Special(register, component) if ty.bits() <= 64 => {
                Ok(special::read(self, register, component, ty))
            }
            Operand::Symbol(symbol, offset) if matches!(ty.bits(), 32 | 64) => {
                let (_, base, known) = self.symbol(symbol, offset)?;
                Ok(self.sum(base, known, ty))
            }
            Operand::Vector(ref only) if only.len() == 1 => self.source(&only[0], ty),
            _ => Err(format!("an operand is no `.{ty}` value").into()),
        }
    }

    /// A destination that takes exactly a `ty`.
    pub fn target(&mut self, operand: &Operand, ty: Type) -> Decoded<Slot> {
        match self.wide_target(operand, ty)? {
            slot if slot.rows() == Slot::rows_of(ty) => Ok(slot.as_type(ty)),
            slot => Err(format!("a `.{}` register stands where a `.{ty}` is needed", slot.ty).into()),
        }
    }

    /// A destination that may be wider than `ty`, as `ld` and `cvt` allow. It has the type of its declaration.
    pub fn wide_target(&mut self, operand: &Operand, ty: Type) -> Decoded<Slot> {
        match operand {
            Operand::Register(register) => self.register(*register, ty),
            Operand::Sink => Ok(self.scratch(ty)),
            Operand::Vector(only) if only.len() == 1 => self.wide_target(&only[0], ty),
            _ => Err("a destination is no register".into()),
        }
    }

    /// `d` or `d|p`.
    pub fn target_and_predicate(&mut self, operand: &Operand, ty: Type) -> Decoded<(Slot, Option<Slot>)> {
        match operand {
            Operand::Pair(pair) => Ok((self.target(&pair[0], ty)?, Some(self.target(&pair[1], Type::Pred)?))),
            _ => Ok((self.target(operand, ty)?, None)),
        }
    }

    /// The elements of `{a, b}`. A single one needs no braces.
    pub fn elements<'b>(&self, operand: &'b Operand, count: u32) -> Decoded<&'b [Operand]> {
        let elements = if let Operand::Vector(elements) = operand { elements } else { std::slice::from_ref(operand) };
        if elements.len() != count as usize {
            return Err(format!("expected a vector of {count} elements, found {}", elements.len()).into());
        }
        Ok(elements)
    }

    pub fn sources(&mut self, operand: &Operand, count: u32, ty: Type) -> Decoded<Vec<Slot>> {
        self.elements(operand, count)?.iter().map(|element| self.source(element, ty)).collect()
    }

    pub fn targets(&mut self, operand: &Operand, count: u32, ty: Type) -> Decoded<Vec<Slot>> {
        self.elements(operand, count)?.iter().map(|element| self.target(element, ty)).collect()
    }

    pub fn immediate(&self, operand: &Operand) -> Decoded<i64> {
        let value = if let Operand::Number(number) = operand { number.integer() } else { None };
        value.ok_or("an operand must be an integer constant".into())
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Slot {
        let (rows, bank) = (Slot::rows_of(ty), &mut self.code.constants);
        let bits = if rows == 1 { bits & 0xffff_ffff } else { bits };
        let first = *self.constant_rows.entry((bits, rows)).or_insert_with(|| {
            bank.extend((0..rows).map(|row| Row([bits.unbounded_shr(32 * row) as u32; LANES])));
            bank.len() as u32 - rows
        });
        Slot::constant(first, ty)
    }

    /// A slot that lasts until the end of the instruction.
    pub fn scratch(&mut self, ty: Type) -> Slot {
        self.frame.scratch(ty)
    }

    /// A scratch slot that `emit` fills.
    pub fn computed(&mut self, ty: Type, emit: impl FnOnce(&mut Self, Slot)) -> Slot {
        let result = self.scratch(ty);
        emit(self, result);
        result
    }

    pub fn address(&mut self, operand: &Operand, space: Space) -> Decoded<Address> {
        let Operand::Address(base, offset) = operand else { return Err("expected an address in brackets".into()) };
        self.address_from(base, *offset, space)
    }

    pub fn address_from(&mut self, base: &Operand, offset: i64, space: Space) -> Decoded<Address> {
        let width = |space| if matches!(space, Space::Global | Space::Generic) { Type::U64 } else { Type::U32 };
        if let Operand::Symbol(symbol, displacement) = *base {
            let (home, base, offset) = self.symbol(symbol, offset.wrapping_add(displacement))?;
            let fits = matches!((space, home), (Space::SharedCluster, Space::Shared) | (Space::Param, Space::Local));
            if space != home && space != Space::Generic && !fits {
                return Err(format!("a {home} variable is accessed as {space} memory").into());
            }
            return Ok(Address { space: home, base: base.unwrap_or_else(|| self.constant(0, width(home))), offset });
        }
        let base = match self.declared_type(base).map(Type::bits) {
            Some(16) => self.source(base, Type::U16)?,
            Some(32) => self.source(base, Type::U32)?,
            _ => self.source(base, width(space))?,
        };
        Ok(Address { space, base: self.extended(base, width(space)), offset })
    }

    /// The space of a symbol, and its address there as a register, if it needs one, plus a number.
    pub fn symbol(&self, symbol: Symbol, offset: i64) -> Decoded<(Space, Option<Slot>, i64)> {
        let (space, base, address) = match symbol {
            Symbol::Function(id) => {
                (Space::Global, None, windows::function_address(self.program.references.definition(id)))
            }
            Symbol::Variable(id) => self.variable(id)?,
        };
        Ok((space, base, offset.wrapping_add_unsigned(address)))
    }

    fn variable(&self, id: VariableId) -> Decoded<(Space, Option<Slot>, u64)> {
        let variable = &self.program.module.variables[id.index()];
        let kernel_parameter = || {
            let &Formal::Variable(first) = self.function.parameters.first().filter(|_| self.function.is_kernel)? else {
                return None;
            };
            self.kernel.parameters.get(id.index().checked_sub(first.index())?)
        };
        if let Some(offset) = self.frame_offset(id) {
            return Ok((Space::Local, Some(Slot::FRAME_POINTER), offset));
        }
        let address = match variable.space {
            Space::Shared => self.linkage.shared_addresses.get(&id).copied(),
            Space::Param => kernel_parameter().map(|parameter| (windows::PARAMETER_START + parameter.offset).into()),
            _ => Some(self.program.addresses[id.index()]).filter(|&address| address != 0),
        };
        let address =
            address.ok_or_else(|| format!("`{}` is declared but has no storage in this module", variable.name))?;
        Ok((variable.space, None, address))
    }

    /// The value of `base + known`.
    pub fn sum(&mut self, base: Option<Slot>, known: i64, ty: Type) -> Slot {
        let known = self.constant(known as u64, ty);
        let Some(base) = base else { return known };
        let base = self.extended(base, ty);
        self.computed(ty, |decoder, result| decoder.add(result, base, known))
    }
}
