//! Finds the slots that can be promoted, and their accesses.

use warpsmith_ir::{EntityRef, Function, Inst, Op, Slot, Value};

use crate::context::Flow;

/// Beyond this, registers would only be spilled again.
const LARGEST_SLOT: u64 = 16 << 10;
const LONGEST_COPY: u64 = 1 << 10;
pub const WORD: u32 = 4;

/// A constant offset into a slot.
#[derive(Clone, Copy)]
struct Place {
    slot: u32,
    offset: i32,
}

const NOWHERE: Place = Place { slot: u32::MAX, offset: 0 };
/// Marks a value that is no address into a slot, and that something uses.
const USED: Place = Place { offset: 1, ..NOWHERE };

pub struct Uses {
    places: Vec<Place>,
    /// The promoted slots are laid end to end, each at the start of a word. This is where each begins.
    starts: Vec<Option<u32>>,
    pub total_size: u32,
    /// In reverse postorder.
    pub accesses: Vec<Inst>,
    /// The instructions that compute addresses into promoted slots.
    pub addresses: Vec<Inst>,
}

/// Of a copy or a fill that is promoted.
pub fn length(func: &Function, inst: Inst) -> u32 {
    func.as_bits(func.args(inst)[2]).expect("the length is constant") as u32
}

impl Uses {
    pub fn new(func: &mut Function, flow: &Flow) -> Self {
        let slots: Vec<Slot> = func.slots.iter().filter(|(_, shape)| shape.size > 0).map(|(slot, _)| slot).collect();
        let addresses: Vec<Value> = slots.iter().map(|&slot| func.slot_address(slot)).collect();
        let mut this = Self {
            places: vec![NOWHERE; func.value_count()],
            starts: vec![None; func.slots.len()],
            total_size: 0,
            accesses: Vec::new(),
            addresses: Vec::new(),
        };
        for (slot, address) in slots.into_iter().zip(addresses) {
            this.places[address.index()] = Place { slot: slot.as_u32(), offset: 0 };
            this.starts[slot.index()] = (func.slots[slot].size <= LARGEST_SLOT).then_some(0);
        }
        for &block in flow.cfg.order() {
            func.insts(block).for_each(|inst| this.visit(func, inst));
            for edge in 0..func.edges(block).len() {
                func.edge_args(block, edge).iter().for_each(|&arg| this.escape(arg));
            }
        }
        this.lay_out(func);
        this
    }

    #[inline]
    fn place(&self, value: Value) -> Option<Place> {
        self.places.get(value.index()).copied().filter(|place| place.slot != NOWHERE.slot)
    }

    /// Notes a use that is not an access.
    #[inline]
    fn escape(&mut self, value: Value) {
        match self.place(value) {
            Some(place) => self.starts[place.slot as usize] = None,
            None => self.places[value.index()] = USED,
        }
    }

    #[inline]
    fn visit(&mut self, func: &Function, inst: Inst) {
        let args = func.args(inst);
        let bytes = |value| u64::from(func.ty(value).bytes(func.widths));
        let (address_count, size) = match func.op(inst) {
            op @ (Op::PtrAdd | Op::SpaceCast) if let Some(place) = self.place(args[0]) => {
                let step = if op == Op::PtrAdd { func.as_signed(args[1]) } else { Some(0) };
                if let Some(offset) = step.and_then(|step| place.offset.checked_add(step.try_into().ok()?)) {
                    self.places[func.result(inst).index()] = Place { offset, ..place };
                    return self.addresses.push(inst);
                }
                (0, 0)
            }
            Op::Load(access) if access.is_plain() => (1, func.results(inst).map(bytes).sum()),
            Op::Store(access) if access.is_plain() => (1, args[1..].iter().copied().map(bytes).sum()),
            Op::MemSet(access) if access.is_plain() => func.as_bits(args[2]).map_or((0, 0), |size| (1, size)),
            Op::MemCopy(copy) if !copy.volatile => {
                func.as_bits(args[2]).filter(|&size| size <= LONGEST_COPY).map_or((0, 0), |size| (2, size))
            }
            _ => (0, 0),
        };
        let mut is_access = false;
        for (index, &arg) in args.iter().enumerate() {
            let is_inside = |place: Place| {
                let end = u64::try_from(place.offset).ok().and_then(|offset| offset.checked_add(size));
                end.is_some_and(|end| end <= func.slots[Slot::from_u32(place.slot)].size)
            };
            if index < address_count && self.place(arg).is_some_and(is_inside) {
                is_access = true;
            } else {
                self.escape(arg);
            }
        }
        if is_access {
            self.accesses.push(inst);
        }
    }

    fn lay_out(&mut self, func: &Function) {
        // Tables of bytes must stay in proportion to the code.
        let limit = (4 * LARGEST_SLOT + 64 * func.inst_count() as u64).min(1 << 30);
        for (start, shape) in self.starts.iter_mut().zip(func.slots.values()) {
            *start = start.filter(|_| u64::from(self.total_size) + shape.size <= limit).map(|_| {
                let end = (self.total_size + shape.size as u32).next_multiple_of(WORD);
                std::mem::replace(&mut self.total_size, end)
            });
        }
        let (mut accesses, mut addresses) = (std::mem::take(&mut self.accesses), std::mem::take(&mut self.addresses));
        let is_promoted = |inst, index| self.position(func.args(inst)[index]).is_some();
        accesses
            .retain(|&inst| is_promoted(inst, 0) || matches!(func.op(inst), Op::MemCopy(_)) && is_promoted(inst, 1));
        addresses.retain(|&inst| is_promoted(inst, 0));
        if !accesses.is_empty() {
            (self.accesses, self.addresses) = (accesses, addresses);
        } else if !addresses.is_empty() {
            self.starts.fill(None);
        }
    }

    /// Where an address points among the bytes of all promoted slots.
    #[inline]
    pub fn position(&self, address: Value) -> Option<u32> {
        let place = self.place(address)?;
        Some(self.starts[place.slot as usize]?.wrapping_add_signed(place.offset))
    }

    #[inline]
    pub fn is_used(&self, loaded: Value) -> bool {
        self.places[loaded.index()].offset == USED.offset
    }

    pub fn promoted_slots(&self) -> impl Iterator<Item = Slot> {
        self.starts.iter().enumerate().filter(|(_, start)| start.is_some()).map(|(index, _)| Slot::new(index))
    }
}
