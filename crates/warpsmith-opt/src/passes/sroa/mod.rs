//! Scalar replacement: keeps a stack slot in registers if every access to it has a constant offset.
//!
//! The slot is cut into *cells* wherever an access begins or ends, so accesses of any types may overlap: one that spans
//! several cells is put together from them. A copy hands the cuts of each side to the other. Each cell then becomes an
//! SSA variable.

mod cells;
mod uses;

use smallvec::SmallVec;
use warpsmith_ir::{Access, Align, Block, Builder, Def, Function, Inst, Op, Shape, Transfer, Type, Value, Values};

use self::cells::{Cell, Cells};
use self::uses::Uses;
use crate::context::{Context, Flow};
use crate::edit::ssa::Variable;

pub fn run(func: &mut Function, cx: &mut Context) -> bool {
    if func.slots.values().all(|shape| shape.size == 0) {
        return false;
    }
    let flow = cx.flow(func);
    let uses = Uses::new(func, &flow);
    // A slot that is gone is marked by its size, so that later runs can tell quickly that nothing is left.
    for slot in uses.promoted_slots() {
        func.slots[slot] = Shape::default();
    }
    if uses.accesses.is_empty() {
        return false;
    }
    let cells = Cells::new(func, &uses);
    let states = vec![State::default(); cells.count()];
    let mut promoter = Promoter { uses: &uses, cells: &cells, states, events: Vec::new(), block: func.entry() };
    for &access in &uses.accesses {
        promoter.block = func.block_of(access).expect("an access is in a block");
        promoter.promote(&mut Builder::before(func, access), access);
        func.remove(access);
    }
    promoter.connect_blocks(func, &flow);
    uses.addresses.iter().for_each(|&address| func.remove(address));
    true
}

const NONE: u32 = u32::MAX;

/// The latest events of a cell: its assignment in a block, and its first read there if that came before.
#[derive(Clone, Copy)]
struct State {
    assignment: u32,
    read: u32,
}

impl Default for State {
    fn default() -> Self {
        Self { assignment: NONE, read: NONE }
    }
}

struct Event {
    block: Block,
    /// Of a read, a placeholder.
    value: Value,
    previous: u32,
}

struct Promoter<'a> {
    uses: &'a Uses,
    cells: &'a Cells,
    states: Vec<State>,
    events: Vec<Event>,
    block: Block,
}

impl Promoter<'_> {
    fn promote(&mut self, builder: &mut Builder, inst: Inst) {
        let position = self.uses.position(builder.func.args(inst)[0]);
        match (builder.func.op(inst), position) {
            (Op::Load(_), Some(mut position)) => {
                for result in builder.func.results(inst) {
                    let ty = builder.ty(result);
                    if self.uses.is_used(result) {
                        let value = self.read(builder, position, ty);
                        name_after_variable(builder.func, inst, value);
                        builder.func.replace(result, value);
                    }
                    position += ty.bytes(builder.func.widths);
                }
            }
            (Op::Store(_), Some(mut position)) => {
                for index in 1..builder.func.args(inst).len() {
                    name_after_variable(builder.func, inst, builder.func.arg(inst, index));
                    position = self.write(builder, position, builder.func.arg(inst, index));
                }
            }
            (Op::MemSet(_), Some(position)) => {
                let byte = builder.func.arg(inst, 1);
                for (index, cell) in self.cells.within(position, uses::length(builder.func, inst)) {
                    let ty = Type::int(8 * cell.size);
                    let (wide, ones) = (builder.zext_or_trunc(byte, ty), 0x0101_0101_0101_0101);
                    let ones = builder.func.constant_from_limbs(ty, &[], ones);
                    let bits = builder.mul(wide, ones);
                    let value = builder.reinterpret(bits, cell.ty);
                    self.assign(index, value);
                }
            }
            (Op::MemCopy(copy), _) => self.promote_copy(builder, inst, copy),
            _ => unreachable!("only plain accesses are promoted"),
        }
    }

    fn promote_copy(&mut self, builder: &mut Builder, inst: Inst, copy: Transfer) {
        let [to, from] = builder.func.operands(inst);
        let (to_position, from_position) =
            (self.uses.position(builder.func.args(inst)[0]), self.uses.position(builder.func.args(inst)[1]));
        let start = to_position.or(from_position).expect("one side is promoted");
        let pieces: SmallVec<[(usize, Cell); 16]> =
            self.cells.within(start, uses::length(builder.func, inst)).collect();
        let mut values = Values::new();
        if let Some(position) = from_position {
            values.extend(pieces.iter().map(|(_, cell)| self.read(builder, position + cell.start - start, cell.ty)));
        } else {
            for (first, offset, count) in vectors(&pieces, start, copy.from_align) {
                let types: SmallVec<[Type; 4]> = pieces[first..][..count].iter().map(|(_, cell)| cell.ty).collect();
                let address = builder.field(from, offset);
                values.extend(builder.load_vector(Access::plain(copy.from_align.at_offset(offset)), address, &types));
            }
        }
        if to_position.is_some() {
            pieces.iter().zip(values).for_each(|(&(index, _), value)| self.assign(index, value));
        } else {
            for (first, offset, count) in vectors(&pieces, start, copy.to_align) {
                let address = builder.field(to, offset);
                builder.store_vector(
                    Access::plain(copy.to_align.at_offset(offset)),
                    address,
                    &values[first..][..count],
                );
            }
        }
    }

    fn current(&mut self, func: &mut Function, index: usize) -> Value {
        let state = &mut self.states[index];
        let here = |event: u32| self.events.get(event as usize).filter(|event| event.block == self.block);
        if let Some(event) = here(state.assignment).or_else(|| here(state.read)) {
            return event.value;
        }
        let value = func.placeholder(self.cells.get(index).ty);
        let previous = std::mem::replace(&mut state.read, self.events.len() as u32);
        self.events.push(Event { block: self.block, value, previous });
        value
    }

    fn assign(&mut self, index: usize, value: Value) {
        let (state, next) = (&mut self.states[index], self.events.len() as u32);
        match self.events.get_mut(state.assignment as usize).filter(|event| event.block == self.block) {
            Some(event) => event.value = value,
            None => self.events.push(Event {
                block: self.block,
                value,
                previous: std::mem::replace(&mut state.assignment, next),
            }),
        }
    }

    fn read(&mut self, builder: &mut Builder, position: u32, ty: Type) -> Value {
        let size = ty.bytes(builder.func.widths);
        let mut parts = SmallVec::<[(Cell, Value); 4]>::new();
        for (index, cell) in self.cells.within(position, size) {
            let value = self.current(builder.func, index);
            if cell.ty == ty && cell.start == position && cell.size == size {
                return value;
            }
            parts.push((cell, value));
        }
        let whole = Type::int(8 * size);
        let bits = if cells::are_lanes(parts.iter().map(|part| part.0), position, size) {
            let lanes: Values = parts.iter().map(|part| builder.to_int(part.1)).collect();
            builder.pack(&lanes, whole)
        } else {
            let placed = parts.into_iter().map(|(cell, value)| {
                let bits = builder.to_int(value);
                let bits = shift(builder, Op::LShr, bits, position.saturating_sub(cell.start));
                let bits = builder.zext_or_trunc(bits, whole);
                shift(builder, Op::Shl, bits, cell.start.saturating_sub(position))
            });
            placed
                .collect::<Values>()
                .into_iter()
                .reduce(|low, high| builder.or(low, high))
                .expect("a cell holds each byte")
        };
        if ty.is_int() { builder.zext_or_trunc(bits, ty) } else { builder.reinterpret(bits, ty) }
    }

    /// Gives the position after the value.
    fn write(&mut self, builder: &mut Builder, position: u32, value: Value) -> u32 {
        let size = builder.ty(value).bytes(builder.func.widths);
        let (first, cell) = self.cells.within(position, size).next().expect("a cell holds each byte");
        if cell.ty == builder.ty(value) {
            self.assign(first, value);
            return position + size;
        }
        let bits = builder.to_int(value);
        let bits = builder.zext_or_trunc(bits, Type::int(8 * size));
        let are_lanes = cells::are_lanes(self.cells.within(position, size).map(|(_, cell)| cell), position, size);
        for (index, cell) in self.cells.within(position, size) {
            let ty = Type::int(8 * cell.size);
            let part = if are_lanes {
                builder.extract(bits, (index - first) as u8, ty)
            } else {
                let shifted = shift(builder, Op::LShr, bits, cell.start - position);
                builder.zext_or_trunc(shifted, ty)
            };
            let part = builder.reinterpret(part, cell.ty);
            self.assign(index, part);
        }
        position + size
    }

    /// Gives each read at the start of a block its value.
    fn connect_blocks(&self, func: &mut Function, flow: &Flow) {
        let list = |first: u32| {
            std::iter::successors(self.events.get(first as usize), |event| self.events.get(event.previous as usize))
        };
        let mut variable = None;
        for (index, state) in self.states.iter().enumerate().filter(|(_, state)| state.read != NONE) {
            let variable = variable.get_or_insert_with(|| Variable::new(func, flow));
            variable.begin(self.cells.get(index).ty, list(state.assignment).map(|event| (event.block, event.value)));
            for read in list(state.read) {
                let value = variable.at_start(func, read.block);
                func.replace(read.value, value);
            }
        }
    }
}

/// The name of a variable says more than that of the operation that computed its value.
#[inline]
fn name_after_variable(func: &mut Function, access: Inst, value: Value) {
    if let Some(name) = func.name(func.args(access)[0])
        && func.def(value) != Def::Param(func.entry())
    {
        func.set_name(value, name.clone());
    }
}

fn shift(builder: &mut Builder, op: Op, bits: Value, bytes: u32) -> Value {
    if bytes == 0 { bits } else { builder.with_constant(op, bits, (8 * bytes).into()) }
}

/// Groups cells into the widest accesses that memory of this alignment allows: the first cell, its offset and a count.
fn vectors(pieces: &[(usize, Cell)], start: u32, align: Align) -> impl Iterator<Item = (usize, u64, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (first, size) = (next, pieces.get(next)?.1.size);
        let offset = u64::from(pieces[first].1.start - start);
        let room = align.at_offset(offset).bytes().min(16) as usize;
        let alike =
            pieces[first..].iter().take(4).take_while(|piece| piece.1.size == size && matches!(size, 4 | 8)).count();
        let count = 1 << alike.min(room / size as usize).max(1).ilog2();
        next += count;
        Some((first, offset, count))
    })
}
