//! Rewrites the instructions that PTX or the target lacks in terms of those that it has.
//!
//! Each topic has a `rule` that names the rewrite for an instruction, or none if the writer can spell it. A rewrite
//! takes one step, and what it builds is looked at again. Types stay as they are, since the writer keeps an `i8` or an
//! `i24` in the next larger register. Only integers of more than 64 bits are split, in a walk of their own.
//!
//! A function that needs none of this costs one look at each instruction.

mod atomic;
mod convert;
mod copy;
mod float;
mod integer;
mod limbs;
mod memory;
mod sign;
mod template;
mod wide;

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use warpsmith_ir::analysis::Cfg;
use warpsmith_ir::driver::{guarded, in_batches};
use warpsmith_ir::{
    Builder, EntityRef, FuncId, Function, Inst, Module, Op, Position, Result, SigId, Signature, Unroll, Value,
};

use crate::Machine;
use template::Template;

pub fn run(module: &mut Module, machine: Machine, threads: usize) -> Result<()> {
    let Module { symbols, bodies } = module;
    let split_signatures = limbs::split_signatures(symbols);
    let mut defined: Vec<_> = bodies.iter_mut().filter_map(|(id, body)| Some((id, body.as_mut()?))).collect();
    let size = |body: &(FuncId, &mut Function)| body.1.inst_count();
    let templates = in_batches(&mut defined, threads, size, |batch| {
        let mut all = Vec::new();
        for (id, func) in batch {
            let decl = &symbols.functions[*id];
            let templates = guarded("legalize", &decl.name, || {
                legalize_function(func, symbols.signature(decl.signature), machine, &split_signatures)
                    .map_err(|error| crate::within(decl, error))
            })?;
            all.extend(templates.into_iter().map(|(inst, template)| (*id, inst, template)));
        }
        Ok(all)
    })?;

    let mut asms = FxHashMap::default();
    for (id, inst, template) in templates.into_iter().flatten() {
        let asm = *asms.entry(template).or_insert_with_key(|template| symbols.asms.push(template.to_asm()));
        bodies[id].as_mut().expect("it was just legalized").set_op(inst, Op::Asm(asm));
    }
    for decl in symbols.functions.values_mut() {
        decl.signature = *split_signatures.get(&decl.signature).unwrap_or(&decl.signature);
    }
    Ok(())
}

/// Gives the new assembly instructions, which the caller enters in the module's table.
fn legalize_function(
    func: &mut Function,
    signature: &Signature,
    machine: Machine,
    split_signatures: &FxHashMap<SigId, SigId>,
) -> Result<Vec<(Inst, Template)>> {
    let (mut pending, mut unguarded, mut changes_signs) = (Vec::new(), Vec::new(), false);
    for block in Cfg::order_of(func) {
        for inst in func.insts(block) {
            changes_signs |= sign::is_change(func, inst);
            if atomic::may_be_local(func, inst) {
                unguarded.push(inst);
            } else if rule(func, inst, machine).is_some() {
                pending.push(inst);
            }
        }
    }
    let (seen, entry) = (func.inst_count(), func.entry());
    let builder = Builder::at_end(func, entry, Default::default());
    let mut legalizer = Legalizer { builder, machine, pending, seen, templates: Vec::new() };
    if changes_signs {
        for inst in sign::exposed_changes(legalizer.func) {
            legalizer.stand_before(inst);
            sign::make_exact(&mut legalizer, inst);
        }
        legalizer.pending.retain(|&inst| legalizer.builder.func.block_of(inst).is_some());
    }
    memory::copy_by_value_parameters(&mut legalizer, signature);
    for inst in unguarded.into_iter().rev() {
        legalizer.stand_before(inst);
        atomic::guard(&mut legalizer, inst);
    }
    legalizer.rewrite_pending()?;
    if (0..legalizer.func.value_count()).any(|index| legalizer.ty(Value::new(index)).is_wide()) {
        limbs::split(&mut legalizer, split_signatures);
        legalizer.rewrite_pending()?;
    }
    legalizer.func.refresh_all();
    Ok(legalizer.templates)
}

enum Rewrite {
    /// Builds the value of the only result.
    Value(fn(&mut Legalizer<'_>, Inst) -> Value),
    /// Builds all that the instruction does, and replaces its results.
    Effect(fn(&mut Legalizer<'_>, Inst)),
    /// Changes the instruction, which stays.
    InPlace(fn(&mut Legalizer<'_>, Inst)),
    Refuse(fn(&Function, Inst) -> Box<warpsmith_ir::Diagnostic>),
}

#[inline]
fn rule(func: &Function, inst: Inst, machine: Machine) -> Option<Rewrite> {
    use Op::*;
    match func.op(inst) {
        op @ (FAdd | FSub | FMul | FDiv | FRem | Fma | FNeg | FAbs | CopySign | Sqrt | FMin | FMax | FMinimum
        | FMaximum | Round(_) | FCmp(_)) => float::rule(func, inst, op, machine),
        op @ (FConvert | FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat | Pack) => {
            convert::rule(func, inst, op, machine)
        }
        op @ (Load(_) | Store(_) | IsInSpace(_)) => memory::rule(func, inst, op, machine),
        op @ (Rmw(..) | CompareExchange(_)) => atomic::rule(func, inst, op, machine),
        MemCopy(_) => Some(Rewrite::Effect(copy::copy)),
        MemSet(_) => Some(Rewrite::Effect(copy::fill)),
        op => integer::rule(func, inst, op),
    }
}

/// A builder that stands before the instruction being rewritten.
struct Legalizer<'f> {
    builder: Builder<'f>,
    machine: Machine,
    /// Taken last first, so that cutting a block moves only the instructions up to the previous cut.
    pending: Vec<Inst>,
    /// How many instructions the function had when `pending` was last brought up to date.
    seen: usize,
    templates: Vec<(Inst, Template)>,
}

impl<'f> Deref for Legalizer<'f> {
    type Target = Builder<'f>;

    fn deref(&self) -> &Builder<'f> {
        &self.builder
    }
}

impl DerefMut for Legalizer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl Legalizer<'_> {
    fn stand_before(&mut self, inst: Inst) {
        self.position = Position::Before(inst);
        self.origin = self.func.origin(inst);
    }

    fn rewrite_pending(&mut self) -> Result<()> {
        loop {
            let count = self.func.inst_count();
            self.pending.extend((std::mem::replace(&mut self.seen, count)..count).map(Inst::new));
            let Some(inst) = self.pending.pop() else { return Ok(()) };
            let Some(rewrite) = rule(self.func, inst, self.machine) else { continue };
            self.stand_before(inst);
            match rewrite {
                Rewrite::Value(build) => {
                    let value = build(self, inst);
                    self.func.replace_inst(inst, value);
                }
                Rewrite::Effect(build) => {
                    build(self, inst);
                    self.func.remove(inst);
                }
                Rewrite::InPlace(change) => change(self, inst),
                Rewrite::Refuse(explain) => return Err(explain(self.func, inst).at(self.origin.span)),
            }
        }
    }

    /// `if condition { then } else { otherwise }`, where each side gives `N` values.
    fn either<const N: usize>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> [Value; N],
        otherwise: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        let (join, first, second) = (self.split(), self.func.add_block(), self.func.add_block());
        self.branch(condition, (first, &[]), (second, &[]));
        self.go_to(first);
        let values = then(self);
        self.jump(join, &values);
        self.go_to(second);
        let values = otherwise(self);
        self.jump(join, &values);
        self.go_to(join);
        values.map(|value| {
            let ty = self.ty(value);
            self.func.add_param(join, ty)
        })
    }

    /// A loop that runs at least once. `body` maps the state to the next one, and says whether to go on.
    fn repeat<const N: usize>(
        &mut self,
        unroll: Unroll,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (after, header) = (self.split(), self.func.add_block());
        self.func.set_unroll(header, unroll);
        self.jump(header, &initial);
        self.go_to(header);
        let state = initial.map(|value| {
            let ty = self.ty(value);
            self.func.add_param(header, ty)
        });
        let (next, again) = body(self, state);
        self.branch(again, (header, &next), (after, &[]));
        self.go_to(after);
        next
    }
}
