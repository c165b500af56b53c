//! What the writer knows of a function beforehand: what is needed, how often and where each value is read, and
//! whether it is mostly taken as signed.

use warpsmith_ir::{
    Block, Def, EntitySet, Flags, Function, Inst, Op, SecondaryMap, Space, Symbols, Type, Value, Values,
};

use crate::common::{is_removable, split_address};
use crate::cuda::structure::Flow;

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The value that it merely is under another type.
    root: Option<Value>,
    /// Among its block's parameters.
    position: usize,
    uses: u32,
    is_used_elsewhere: bool,
    /// Its uses as a signed number, less those as an unsigned one.
    sign: i32,
    /// For a loop's parameter: whether code after the loop reads it, and its last use in the block that jumps back.
    outlives_loop: bool,
    last_use_in_latch: usize,
    /// The loop's parameter that it becomes, and whose variable it may be computed in.
    carrier: Option<Value>,
}

pub struct Plan {
    needed: EntitySet<Inst>,
    facts: SecondaryMap<Value, Facts>,
}

/// An address as C++ writes it: a pointer, and the index of an element as the sum of a value and a constant.
pub struct Element {
    pub base: Value,
    pub index: Option<Index>,
    pub constant: i64,
}

#[derive(Clone, Copy)]
pub struct Index {
    pub value: Value,
    pub signed: bool,
}

impl Plan {
    pub fn new(func: &Function, flow: &Flow, symbols: &Symbols) -> Self {
        let mut plan = Self { needed: EntitySet::new(), facts: SecondaryMap::with_capacity(func.value_count()) };
        let mut pending = Vec::new();
        for (position, &param) in flow.cfg.order().iter().flat_map(|&block| func.params(block).iter().enumerate()) {
            plan.facts[param].position = position;
        }
        for inst in flow.cfg.order().iter().flat_map(|&block| func.insts(block)) {
            if only_renames(func, inst) {
                plan.facts[func.result(inst)].root = Some(plan.root(func.arg(inst, 0)));
            } else if !is_removable(func, symbols, inst) && !is_plain_load(func, inst) {
                plan.need(func, inst, &mut pending);
            }
        }
        while let Some(value) = pending.pop() {
            match func.def(value) {
                Def::Result(inst) => plan.need(func, inst, &mut pending),
                Def::Param(block) => {
                    for edge in flow.cfg.incoming(block) {
                        plan.read(func, edge.args(func)[plan.facts[value].position], edge.from, &mut pending);
                    }
                }
                _ => {}
            }
        }
        if !flow.loops.is_empty() {
            plan.find_carriers(func, flow);
        }
        plan
    }

    fn need(&mut self, func: &Function, inst: Inst, pending: &mut Vec<Value>) {
        if !self.needed.insert(inst) {
            return;
        }
        let block = func.block_of(inst).expect("a live value is defined in a block");
        for value in operands(func, inst) {
            self.read(func, value, block, pending);
        }
        let index = element(func, inst).and_then(|element| element.index).filter(|index| func.bits(index.value) < 64);
        let index = index.map(|index| (index.value, if index.signed { 1 } else { -1 }));
        for (value, vote) in func.args(inst).iter().map(|&arg| (arg, sign_vote(func.op(inst)))).chain(index) {
            let root = self.root(value);
            self.facts[root].sign += vote;
        }
    }

    fn read(&mut self, func: &Function, value: Value, block: Block, pending: &mut Vec<Value>) {
        let value = self.root(value);
        let facts = &mut self.facts[value];
        pending.extend((facts.uses == 0).then_some(value));
        facts.uses += 1;
        facts.is_used_elsewhere |= func.defining_block(value) != Some(block);
    }

    /// Finds where `next = i + 1; if (next >= n) break; i = next;` can be `i = i + 1; if (i >= n) break;`.
    fn find_carriers(&mut self, func: &Function, flow: &Flow) {
        let (loops, mut latches) = (&flow.loops, SecondaryMap::<Block, Option<Block>>::new());
        for found in loops.inside_out() {
            let header = loops.header(found);
            let mut back_edges = flow.cfg.incoming(header).iter().filter(|edge| loops.contains(found, edge.from));
            if let (Some(edge), None) = (back_edges.next(), back_edges.next())
                && func
                    .edges(edge.from)
                    .iter()
                    .all(|other| other.target == header || !loops.contains(found, other.target))
            {
                latches[header] = Some(edge.from);
            }
        }
        let mut positions = SecondaryMap::<Inst, usize>::new();
        for &block in flow.cfg.order() {
            for (position, inst) in func.insts(block).enumerate() {
                positions[inst] = position;
                let mut values = if self.needed.contains(inst) { operands(func, inst) } else { Values::new() };
                if func.op(inst).is_terminator() {
                    values.extend(
                        (0..func.edges(block).len()).flat_map(|edge| self.passed(func, block, edge)).map(|pair| pair.1),
                    );
                }
                for value in values {
                    let value = self.root(value);
                    let Def::Param(header) = func.def(value) else { continue };
                    let Some(found) = loops.headed_by(header) else { continue };
                    self.facts[value].outlives_loop |= !loops.contains(found, block);
                    if latches[header] == Some(block) {
                        self.facts[value].last_use_in_latch = position;
                    }
                }
            }
        }
        for (header, latch) in latches.iter().filter_map(|(header, latch)| Some((header, (*latch)?))) {
            let edge = func.edges(latch).iter().position(|edge| edge.target == header).expect("a latch jumps back");
            for (param, arg) in self.passed(func, latch, edge).collect::<Vec<_>>() {
                let Facts { outlives_loop, last_use_in_latch, .. } = self.facts[param];
                let inst = func.defining_inst(arg).filter(|&inst| func.block_of(inst) == Some(latch));
                if !outlives_loop && inst.is_some_and(|inst| positions[inst] >= last_use_in_latch) {
                    self.facts[param].sign += self.facts[arg].sign;
                    self.facts[arg].carrier = Some(param);
                }
            }
        }
    }

    /// The parameters that an edge must set, each with its argument.
    pub fn passed<'p>(
        &'p self,
        func: &'p Function,
        block: Block,
        edge: usize,
    ) -> impl Iterator<Item = (Value, Value)> + 'p {
        let pairs = func.params(func.edges(block)[edge].target).iter().zip(func.edge_args(block, edge));
        pairs.filter(|(param, _)| self.is_used(**param)).map(|(&param, &arg)| (param, self.root(arg)))
    }

    pub fn root(&self, value: Value) -> Value {
        self.facts[value].root.unwrap_or(value)
    }

    pub fn is_needed(&self, inst: Inst) -> bool {
        self.needed.contains(inst)
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.facts[value].uses != 0
    }

    /// Whether its expression could stand in place of its only use.
    pub fn may_nest(&self, value: Value) -> bool {
        self.facts[value].uses == 1 && !self.facts[value].is_used_elsewhere
    }

    /// `None` if its uses do not care.
    pub fn is_signed(&self, value: Value) -> Option<bool> {
        Some(self.facts[value].sign).filter(|&sign| sign != 0).map(|sign| sign > 0)
    }

    pub fn carrier(&self, value: Value) -> Option<Value> {
        self.facts[value].carrier
    }
}

/// Whether it is a load that C++ does by itself. Even if that is volatile, nobody else can see it.
fn is_plain_load(func: &Function, inst: Inst) -> bool {
    matches!(func.op(inst), Op::Load(_)) && element(func, inst).is_some()
}

fn sign_vote(op: Op) -> i32 {
    use Op::*;
    match op {
        ICmp(cond) if cond.is_signed() => 1,
        ICmp(cond) if cond.swapped() != cond => -1,
        SDiv | SRem | AShr | SMin | SMax | SMulHigh | SMulWide | SExt | SignedToFloat => 1,
        UDiv | URem | LShr | Shl | UMin | UMax | UMulHigh | UMulWide | ZExt | UnsignedToFloat => -1,
        _ => 0,
    }
}

/// C++ has one kind of pointer, no poison, and no 16-bit floats.
fn only_renames(func: &Function, inst: Inst) -> bool {
    let is_bits = |value| !matches!(func.ty(value), Type::F32 | Type::F64);
    match func.op(inst) {
        Op::Freeze => true,
        Op::SpaceCast => !teaches_space(func, inst),
        Op::Bitcast => is_bits(func.arg(inst, 0)) && is_bits(func.result(inst)),
        _ => false,
    }
}

/// Whether a cast says that a pointer from memory is global, which nvcc could not work out.
fn teaches_space(func: &Function, cast: Inst) -> bool {
    let source = func.defining_inst(func.arg(cast, 0));
    func.space(func.result(cast)) == Space::Global
        && source.is_some_and(|inst| matches!(func.op(inst), Op::Load(_) | Op::IntToPtr))
}

/// The values that the C++ for an instruction reads.
fn operands(func: &Function, inst: Inst) -> Values {
    let mut values = Values::from_slice(func.args(inst));
    if let Some(Element { base, index, .. }) = element(func, inst) {
        values[0] = base;
        values.extend(index.map(|index| index.value));
    }
    values
}

/// The address of a load or a store that C++ does by itself, without assembly.
pub fn element(func: &Function, inst: Inst) -> Option<Element> {
    let (access, bits) = match func.op(inst) {
        Op::Load(access) => (access, func.results(inst).map(|result| func.bits(result)).sum::<u32>()),
        Op::Store(access) => (access, func.args(inst)[1..].iter().map(|&value| func.bits(value)).sum()),
        _ => return None,
    };
    let (address, size) = (func.arg(inst, 0), u64::from(bits / 8));
    let is_private = matches!(func.space(address), Space::Local | Space::Const | Space::Param);
    if size > crate::machine::WIDEST_ACCESS || !access.is_plain() && !is_private {
        return None;
    }
    let (base, constant) = match split_address(func, address) {
        (base, bytes) if bytes % size as i64 == 0 && func.as_bits(base).is_none() => (base, bytes / size as i64),
        _ => (address, 0),
    };
    Some(match func.matches(base, Op::PtrAdd).filter(|&[base, _]| func.as_bits(base).is_none()) {
        Some([base, offset]) if let Some(index) = index_in(func, offset, size) => {
            Element { base, index: Some(index), constant }
        }
        _ => Element { base, index: None, constant },
    })
}

/// What an offset is `size` times.
fn index_in(func: &Function, offset: Value, size: u64) -> Option<Index> {
    let scaling = func.defining_inst(offset).filter(|&inst| func.args(inst).len() == 2)?;
    let [value, factor] = func.operands(scaling);
    // A 32-bit offset may wrap, and then is not the index times the size.
    let is_exact = func.bits(offset) == 64 || func.flags(scaling).contains(Flags::NSW);
    let signed = match (func.op(scaling), func.as_bits(factor)?) {
        (Op::Shl, amount) if amount == size.ilog2().into() && is_exact => true,
        (Op::Mul, factor) if factor == size && is_exact => true,
        (op @ (Op::SMulWide | Op::UMulWide), factor) if factor == size => op == Op::SMulWide,
        _ => return None,
    };
    Some(Index { value, signed })
}
