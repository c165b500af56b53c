//! Local values, blocks, phis and terminators, and the checks of SSA form that end a function.

use warpsmith_ir::analysis::{Cfg, Dominators};
use warpsmith_ir::{
    Block, Builder, Diagnostic, EntityRef, Flags, Function, Inst, IntCond, Op, Result, SecondaryMap, Shape, Span, Type,
    Unroll, Value, Values,
};

use super::{Body, Held, Operand};
use crate::types::{Form, Ty};

/// A reader's dense number for a value of the function.
pub type LocalId = usize;

#[derive(Clone, Copy, Default)]
pub enum Local {
    #[default]
    Unseen,
    /// Used before its definition, and held by placeholders until then.
    Forward(Operand),
    Defined {
        operand: Operand,
        block: Block,
        /// The last block from which a use was recorded.
        used_in: Block,
    },
}

/// A phi's operand. Locals are looked up only at the end, when all are defined.
#[derive(Clone, Copy)]
pub enum Incoming {
    Local(LocalId),
    Constant(Operand),
}

/// A use whose definition may not dominate it.
struct Use {
    local: LocalId,
    block: Block,
    span: Span,
    is_forward: bool,
}

struct Phi {
    block: Block,
    ty: Ty,
    span: Span,
    /// For a large aggregate, where predecessors leave it. Any other phi has parameters instead.
    staging: Option<Value>,
    /// Where its operands end in [`Flow::incoming`].
    end: usize,
}

#[derive(Default)]
pub struct Flow {
    uses: Vec<Use>,
    phis: Vec<Phi>,
    incoming: Vec<(Block, Incoming)>,
    /// For a block that lowering added, the input's block that it continues.
    continues: SecondaryMap<Block, Option<Block>>,
    pub loop_hints: Vec<(Block, Unroll)>,
    /// Allocations of a constant size outside the entry block.
    pub allocations: Vec<(Inst, Shape)>,
}

impl Flow {
    /// The input's block that `block` is, or continues.
    fn input_block(&self, block: Block) -> Block {
        self.continues[block].unwrap_or(block)
    }
}

impl Body<'_, '_> {
    #[inline]
    fn local_mut(&mut self, id: LocalId) -> &mut Local {
        if id >= self.locals.len() {
            self.locals.resize(id + 1, Local::Unseen);
        }
        &mut self.locals[id]
    }

    /// The type of a local that has been defined or used.
    pub fn local_type(&self, id: LocalId) -> Option<Ty> {
        match self.locals.get(id)? {
            Local::Unseen => None,
            Local::Forward(operand) | Local::Defined { operand, .. } => Some(operand.ty),
        }
    }

    /// Uses a local, defined yet or not. The caller checks the type of what it gets.
    #[inline]
    pub fn local(&mut self, id: LocalId, ty: Ty, span: Span) -> Result<Operand> {
        let (current, entry) = (self.block, self.func.entry());
        let (operand, is_forward) = match self.local_mut(id) {
            Local::Defined { operand, block, used_in } if *block == entry || *used_in == current => {
                return Ok(*operand);
            }
            Local::Defined { operand, used_in, .. } => {
                *used_in = current;
                (*operand, false)
            }
            Local::Forward(operand) => (*operand, true),
            Local::Unseen => (self.forward_reference(id, ty)?, true),
        };
        self.flow.uses.push(Use { local: id, block: current, span, is_forward });
        Ok(operand)
    }

    fn forward_reference(&mut self, id: LocalId, ty: Ty) -> Result<Operand> {
        let operand = if self.types().form(ty) == Form::Memory {
            let address = self.func.placeholder(warpsmith_ir::Type::PTR);
            self.held_at(ty, address)
        } else {
            self.operand_from(ty, Function::placeholder)?
        };
        self.locals[id] = Local::Forward(operand);
        Ok(operand)
    }

    #[inline]
    pub fn define(&mut self, id: LocalId, operand: Operand) -> Result<()> {
        let block = self.block;
        match std::mem::replace(self.local_mut(id), Local::Defined { operand, block, used_in: block }) {
            Local::Unseen => Ok(()),
            Local::Forward(placeholder) => self.resolve_forward_reference(placeholder, operand),
            Local::Defined { .. } => Err(Diagnostic::error("it is defined already")),
        }
    }

    /// Notes what the input calls a local. Of several names for one value, the first stays.
    pub fn name(&mut self, id: LocalId, name: &str) {
        let Some(Local::Defined { operand, .. }) = self.locals.get(id) else { return };
        let Held::Scalar(value) = operand.held else { return };
        let slot = self.func.matches(value, warpsmith_ir::Op::SpaceCast).map(|[inner]| inner);
        for value in slot.filter(|&slot| self.func.is_constant(slot)).into_iter().chain([self.func.resolve(value)]) {
            if self.func.name(value).is_none() {
                self.func.set_name(value, name);
            }
        }
    }

    fn resolve_forward_reference(&mut self, placeholder: Operand, operand: Operand) -> Result<()> {
        if placeholder.ty != operand.ty {
            let (used, defined) = (self.types().display(placeholder.ty), self.types().display(operand.ty));
            return Err(Diagnostic::error(format!(
                "type mismatch: it is `{defined}`, but was used as `{used}` before"
            )));
        }
        let (old, new): (Values, Values) = match operand.held {
            Held::Memory(_) => {
                let address = self.address_of(operand)?;
                let address = self.b().space_cast(address, warpsmith_ir::Space::Generic);
                ([self.address_of(placeholder)?][..].into(), [address][..].into())
            }
            _ => (self.values(&placeholder).into(), self.values(&operand).into()),
        };
        old.into_iter().zip(new).for_each(|(old, new)| self.func.replace(old, new));
        Ok(())
    }

    pub fn entry(&self) -> Block {
        self.func.entry()
    }

    pub fn add_block(&mut self) -> Block {
        self.func.add_block()
    }

    pub fn current_block(&self) -> Block {
        self.block
    }

    pub fn start_block(&mut self, block: Block) {
        self.block = block;
    }

    /// A block of lowering's own, inside the input's current one.
    pub(super) fn add_inner_block(&mut self) -> Block {
        let block = self.func.add_block();
        self.flow.continues[block] = Some(self.flow.input_block(self.block));
        block
    }

    /// Goes on in a block that someone else has added inside the input's current one.
    pub(super) fn continue_in(&mut self, block: Block) {
        if block != self.block {
            self.flow.continues[block] = Some(self.flow.input_block(self.block));
            self.block = block;
        }
    }

    /// Runs `guarded` only if `condition` holds, and gives its values, or else those of `otherwise`.
    pub(super) fn only_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        guarded: impl FnOnce(&mut Builder<'_>) -> Values,
    ) -> Values {
        let (then, join) = (self.add_inner_block(), self.add_inner_block());
        self.b().branch(condition, (then, &[]), (join, otherwise));
        self.block = then;
        let values = guarded(&mut self.b());
        self.b().jump(join, &values);
        self.block = join;
        values.iter().map(|&value| self.func.add_param(join, self.func.ty(value))).collect()
    }

    /// Adds an operand to the phi that [`Self::phi`] is about to end.
    #[inline]
    pub fn phi_operand(&mut self, from: Block, incoming: Incoming) {
        self.flow.incoming.push((from, incoming));
    }

    pub fn phi(&mut self, ty: Ty) -> Result<Operand> {
        let block = self.block;
        if block == self.func.entry() || self.flow.continues[block].is_some() {
            return Err(Diagnostic::error("a `phi` must stand at the top of a block that has predecessors"));
        }
        let (operand, staging) = if self.types().form(ty) == Form::Memory {
            // Two copies, so that phis may exchange their values.
            let staging = self.func.add_slot(self.types().shape(ty)?);
            (self.snapshot(ty, staging, self.types().shape(ty)?.align, false)?, Some(staging))
        } else {
            (self.operand_from(ty, |func, ty| func.add_param(block, ty))?, None)
        };
        self.flow.phis.push(Phi { block, ty, span: self.origin.span, staging, end: self.flow.incoming.len() });
        Ok(operand)
    }

    fn check_target(&self, target: Block) -> Result<()> {
        if target == self.func.entry() {
            Err(Diagnostic::error("a branch cannot lead to the entry block"))
        } else {
            Ok(())
        }
    }

    pub fn jump(&mut self, target: Block) -> Result<()> {
        self.check_target(target)?;
        self.b().jump(target, &[]);
        Ok(())
    }

    pub fn branch(&mut self, condition: Operand, if_true: Block, if_false: Block) -> Result<()> {
        let condition = self.condition(condition)?;
        self.check_target(if_true).and(self.check_target(if_false))?;
        self.b().branch(condition, (if_true, &[]), (if_false, &[]));
        Ok(())
    }

    pub fn switch(&mut self, selector: Operand, default: Block, cases: &[(Operand, Block)]) -> Result<()> {
        let mut args = vec![self.integer(selector)?];
        self.check_target(default)?;
        for &(case, target) in cases {
            self.types().expect(case.ty, selector.ty).and(self.check_target(target))?;
            let case = self.integer(case)?;
            if self.func.as_bits(case).is_none() && self.func.limbs(case).is_none() {
                return Err(Diagnostic::error("the cases of a `switch` must be integer constants"));
            }
            args.push(case);
        }
        let mut sorted = args[1..].to_vec();
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Diagnostic::error("this `switch` has one case twice"));
        }
        if self.func.ty(args[0]).is_wide() {
            for (&case, &(_, target)) in args[1..].iter().zip(cases) {
                let (matches, next) = (self.b().icmp(IntCond::Eq, args[0], case), self.add_inner_block());
                self.b().branch(matches, (target, &[]), (next, &[]));
                self.block = next;
            }
            return self.jump(default);
        }
        self.b().inst(Op::Switch, Flags::NONE, &args, &[]);
        for target in std::iter::once(default).chain(cases.iter().map(|case| case.1)) {
            self.func.add_edge(self.block, target, &[]);
        }
        Ok(())
    }

    /// Returns [`Operand::VOID`] from a function without a result.
    pub fn ret(&mut self, operand: Operand) -> Result<()> {
        self.types().expect(operand.ty, self.result)?;
        let values = match operand.held {
            _ if self.owes_null => [self.func.constant(Type::PTR, 0)][..].into(),
            Held::Memory(_) => [self.address_of(operand)?][..].into(),
            _ => self.stored(operand),
        };
        self.b().inst(Op::Return, Flags::NONE, &values, &[]);
        Ok(())
    }

    pub fn unreachable(&mut self) {
        self.b().inst(Op::Unreachable, Flags::NONE, &[], &[]);
    }

    /// Ends the function. Every block has its terminator, and `name` spells a local for an error.
    pub fn finish(mut self, name: &dyn Fn(LocalId) -> String) -> Result<Function> {
        let mut flow = std::mem::take(&mut self.flow);
        if self.func.block_count() > 1 || !flow.uses.is_empty() {
            let cfg = Cfg::new(&self.func);
            let dominators = Dominators::new(&self.func, &cfg);
            self.connect_phis(&mut flow, &cfg, name)?;
            for used in &flow.uses {
                let block = self.defined(used.local, used.span, name)?.1;
                let is_dominated = || cfg.is_live(block) && dominators.dominates(block, used.block);
                if cfg.is_live(used.block) && (used.is_forward && block == used.block || !is_dominated()) {
                    return Err(Diagnostic::error(format!(
                        "`{}` is not defined on every path to this use",
                        name(used.local)
                    ))
                    .at(used.span)
                    .help("define it earlier, or merge the paths' values with a `phi`"));
                }
            }
            for &(latch, hint) in flow.loop_hints.iter().filter(|(latch, _)| cfg.is_live(*latch)) {
                let headers = self.func.edges(latch).iter().map(|edge| edge.target);
                let innermost = headers
                    .filter(|&header| dominators.dominates(header, latch))
                    .max_by_key(|&header| cfg.rank(header));
                innermost.inspect(|&header| self.func.set_unroll(header, hint));
            }
            self.fix_allocations(&flow.allocations, &cfg);
        }
        self.func.refresh_all();
        Ok(self.func)
    }

    fn defined(&self, id: LocalId, span: Span, name: &dyn Fn(LocalId) -> String) -> Result<(Operand, Block)> {
        match self.locals.get(id) {
            Some(&Local::Defined { operand, block, .. }) => Ok((operand, block)),
            _ => Err(Diagnostic::error(format!("use of undefined value `{}`", name(id))).at(span)),
        }
    }

    /// Turns the phis' operands into the arguments of edges.
    fn connect_phis(&mut self, flow: &mut Flow, cfg: &Cfg, name: &dyn Fn(LocalId) -> String) -> Result<()> {
        // For each of the input's blocks: the last phi that named it, and what that phi takes from it.
        let mut named: Vec<Option<(usize, Incoming)>> =
            vec![None; if flow.phis.is_empty() { 0 } else { self.func.block_count() }];
        let mut start = 0;
        for (index, phi) in flow.phis.iter().enumerate() {
            for &(from, incoming) in &flow.incoming[std::mem::replace(&mut start, phi.end)..phi.end] {
                named[from.index()] = Some((index, incoming));
            }
            for edge in cfg.incoming(phi.block) {
                let operand = match named[flow.input_block(edge.from).index()] {
                    Some((owner, Incoming::Constant(operand))) if owner == index => operand,
                    Some((owner, Incoming::Local(local))) if owner == index => {
                        flow.uses.push(Use { local, block: edge.from, span: phi.span, is_forward: false });
                        self.defined(local, phi.span, name)?.0
                    }
                    _ => {
                        return Err(Diagnostic::error("this `phi` lacks a value for one of its block's predecessors")
                            .at(phi.span));
                    }
                };
                self.types().expect(operand.ty, phi.ty).map_err(|error| error.at(phi.span))?;
                match (phi.staging, operand.held) {
                    (Some(staging), _) => self.stage(operand, staging, edge.from)?,
                    (None, Held::Scalar(value)) => self.func.push_edge_arg(edge.from, edge.edge(), value),
                    (None, _) => {
                        for value in Values::from(self.values(&operand)) {
                            self.func.push_edge_arg(edge.from, edge.edge(), value);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Stores a large aggregate just before a finished block ends.
    fn stage(&mut self, operand: Operand, staging: Value, block: Block) -> Result<()> {
        let terminator = self.func.terminator(block);
        self.func.remove(terminator);
        (self.block, self.origin) = (block, self.func.origin(terminator));
        self.write(operand, staging, warpsmith_ir::Access::plain(self.types().shape(operand.ty)?.align))?;
        self.func.append(terminator, block);
        Ok(())
    }

    /// Gives a slot to each allocation that runs at most once. Only one on a cycle needs a dynamic stack.
    fn fix_allocations(&mut self, allocations: &[(Inst, Shape)], cfg: &Cfg) {
        if allocations.is_empty() {
            return;
        }
        // A block on a cycle lies between the ends of some edge that leads backwards in the order.
        let (mut may_repeat, mut last_source) = (Vec::with_capacity(cfg.order().len()), None);
        for (rank, &block) in cfg.order().iter().enumerate() {
            last_source = last_source.max(cfg.incoming(block).last().map(|edge| cfg.rank(edge.from)));
            may_repeat.push(last_source >= Some(rank));
        }
        for &(inst, shape) in allocations {
            if self.func.block_of(inst).is_some_and(|block| cfg.is_live(block) && !may_repeat[cfg.rank(block)]) {
                let slot = self.func.add_slot(shape);
                self.func.replace_inst(inst, slot);
            }
        }
    }
}
