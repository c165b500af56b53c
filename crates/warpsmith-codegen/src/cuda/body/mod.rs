//! Writes one function. This file turns values into variables and expressions; its neighbours spell the instructions.
//!
//! A value with one use in its own block waits as an expression until that use takes it. It gets a variable after all
//! if something that it reads is about to change.

mod arithmetic;
mod assembly;
mod call;
mod float;
mod memory;
mod plan;

use std::mem;

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Block, Def, FuncId, Function, Inst, Op, Result, SecondaryMap, Space, Symbol, Type, Value, sign_extend,
};

use super::Unit;
use super::data::padded_size;
use super::expr::{CType, Expr};
use super::helpers::END_THREAD;
use super::listing::{Line, Listing, Var, write_line};
use super::structure::{self, Choice, Code, Flow};
use crate::abi::{Layout, layout_of};
use crate::common::contents;
use plan::Plan;

/// A longer expression gets a variable, to keep lines short.
const LONGEST_NESTED: usize = 52;
const MOST_WAITING: usize = 24;

pub fn write(unit: &mut Unit<'_>, id: FuncId, func: &Function, out: &mut String) -> Result<()> {
    let (flow, layout) = (Flow::new(func), layout_of(unit.symbols, id));
    let plan = Plan::new(func, &flow, unit.symbols);
    let mut writer = Writer {
        unit,
        id,
        func,
        plan: &plan,
        layout: &layout,
        listing: Listing::new(),
        exprs: SecondaryMap::new(),
        waiting: Vec::new(),
        lines: Vec::new(),
        slots: Vec::new(),
    };
    let params = writer.parameters();
    let mut code = SecondaryMap::new();
    for &block in flow.cfg.order() {
        code[block] = writer.block(block)?;
    }
    let Writer { mut listing, slots, .. } = writer;
    slots.into_iter().for_each(|slot| listing.push(slot));
    structure::write(func, &flow, code, &mut unit.namer, &mut listing);
    listing.drop_last("return;");

    out.push('\n');
    write_line(out, 0, &unit.header(id, &layout, &params, true));
    out.push_str("{\n");
    listing.finish(out);
    out.push_str("}\n");
    unit.namer.leave_function();
    Ok(())
}

struct Writer<'w, 'a> {
    unit: &'w mut Unit<'a>,
    id: FuncId,
    func: &'w Function,
    plan: &'w Plan,
    layout: &'w Layout<'a>,
    listing: Listing,
    /// The low bits of each are the value's. An integer's type may be wider, and of either sign.
    exprs: SecondaryMap<Value, Option<Expr>>,
    /// The values whose expression no line holds yet.
    waiting: Vec<Value>,
    /// Of the current block.
    lines: Vec<Line>,
    slots: Vec<Line>,
}

impl Writer<'_, '_> {
    fn block(&mut self, block: Block) -> Result<Code> {
        let (func, plan) = (self.func, self.plan);
        for inst in func.insts(block).filter(|&inst| plan.is_needed(inst)) {
            self.inst(inst).map_err(|error| error.at(func.origin(inst).span))?;
        }
        let end = func.terminator(block);
        let choice = match func.op(end) {
            Op::Branch => Choice::Branch(self.value(func.arg(end, 0))),
            Op::Switch => {
                let ty = CType::of(func.ty(func.arg(end, 0)));
                let cases = func.args(end)[1..].iter().map(|&case| format!("case {}:", self.converted(case, ty).text));
                let labels = std::iter::once("default:".to_owned()).chain(cases).collect();
                Choice::Switch(self.value(func.arg(end, 0)).cast(ty), labels)
            }
            _ => Choice::None,
        };
        let edges = (0..func.edges(block).len()).map(|edge| self.copies(block, edge)).collect();
        Ok(Code { lines: mem::take(&mut self.lines), choice, edges })
    }

    fn inst(&mut self, inst: Inst) -> Result<()> {
        use Op::*;
        let func = self.func;
        match func.op(inst) {
            Load(access) => self.load(inst, access),
            Store(access) => self.store(inst, access),
            Rmw(_, access) | CompareExchange(access) => self.atomic(inst, access),
            Fence(ordering, scope) => self.fence(ordering, scope),
            StackAlloc(_) | StackSave | StackRestore => self.stack_operation(inst),
            Call(signature) => self.call(inst, signature),
            Return => self.ret(inst),
            Asm(asm) => self.assembly(inst, &self.unit.symbols.asms[asm])?,
            Trap => self.act(&Expr::word("__trap()", CType::Other)),
            Unreachable if func.prev_inst(inst).is_some_and(|previous| func.op(previous) == Trap) => {
                self.lines.push(Line::new("__builtin_unreachable();"));
            }
            // Were it merely unreachable, `ptxas` would see an edge to whatever comes next.
            Unreachable => self.lines.push(Line::new(self.unit.helper(&END_THREAD) + "();")),
            Jump | Branch | Switch => {}
            op => {
                let expr = self.arithmetic(inst, op);
                self.define(func.result(inst), expr);
            }
        }
        Ok(())
    }

    /// Sets the target's parameters all at once: none is overwritten while another's argument still reads it.
    fn copies(&mut self, block: Block, edge: usize) -> Vec<Line> {
        let (func, plan, mut copies) = (self.func, self.plan, Vec::new());
        for (param, arg) in plan.passed(func, block, edge) {
            let target = self.parameter_variable(param, arg);
            let source = self.converted(arg, target.ty);
            copies.extend((source.text != target.text).then_some((target, source)));
        }
        let mut last_reader = FxHashMap::<Var, usize>::default();
        for (index, (_, source)) in copies.iter().enumerate() {
            last_reader.extend(source.reads.iter().map(|&variable| (variable, index)));
        }
        let (mut lines, mut delayed) = (Vec::new(), Vec::new());
        for (index, (target, source)) in copies.iter().enumerate() {
            if last_reader.get(&target.reads[0]).is_some_and(|&reader| reader > index) {
                let next = self.variable(Some(&format!("next_{}", target.text)), target.ty);
                lines.push(Line::assignment(&next, source));
                delayed.push(Line::assignment(target, &next));
            } else {
                lines.push(Line::assignment(target, source));
            }
        }
        lines.append(&mut delayed);
        lines
    }

    /// The variable of a block's parameter, which goes by the name of `arg` if it has none of its own.
    fn parameter_variable(&mut self, param: Value, arg: Value) -> Expr {
        if self.exprs[param].is_none() {
            let (func, ty) = (self.func, self.declared_type(param, None));
            self.exprs[param] = Some(self.variable(func.name(param).or(func.name(arg)).map(|name| &**name), ty));
        }
        self.value(param)
    }

    fn declared_type(&self, value: Value, initial: Option<&Expr>) -> CType {
        let signed = self.plan.is_signed(value).or(initial.map(|expr| expr.ty.is_signed()));
        CType::of(self.func.ty(value)).with_sign(signed.unwrap_or(false))
    }

    fn variable(&mut self, wish: Option<&str>, ty: CType) -> Expr {
        self.variable_of(wish, ty, ty.name())
    }

    fn variable_of(&mut self, wish: Option<&str>, ty: CType, type_name: &str) -> Expr {
        let name = self.unit.namer.local(wish, if ty == CType::Pointer { "p" } else { "v" });
        Expr::variable(&name, self.listing.variable(&name, Some(type_name)), ty)
    }

    fn name_of(&self, value: Value) -> Option<std::sync::Arc<str>> {
        self.func.name(value).cloned()
    }

    /// Makes `expr`, which has no effects, stand for `value`.
    fn define(&mut self, value: Value, expr: Expr) {
        let is_nested =
            self.plan.may_nest(value) && self.plan.carrier(value).is_none() && expr.text.len() <= LONGEST_NESTED;
        if !is_nested {
            return self.assign(value, expr);
        }
        self.exprs[value] = Some(expr);
        self.waiting.push(value);
        if self.waiting.len() > MOST_WAITING {
            let oldest = self.waiting.remove(0);
            self.settle(oldest);
        }
    }

    fn assign(&mut self, value: Value, expr: Expr) {
        let target = match self.plan.carrier(value) {
            Some(param) => {
                let target = self.value(param);
                self.settle_all(|waiting| waiting.reads.contains(&target.reads[0]));
                target
            }
            None => self.variable(self.name_of(value).as_deref(), self.declared_type(value, Some(&expr))),
        };
        self.lines.push(Line::assignment(&target, &expr.converted(target.ty)));
        self.exprs[value] = Some(target);
    }

    fn settle(&mut self, value: Value) {
        let expr = self.exprs[value].take().expect("it was waiting");
        self.assign(value, expr);
    }

    fn settle_all(&mut self, is_affected: impl Fn(&Expr) -> bool) {
        let exprs = &self.exprs;
        let affected: Vec<_> =
            self.waiting.extract_if(.., |value| exprs[*value].as_ref().is_some_and(&is_affected)).collect();
        affected.into_iter().for_each(|value| self.settle(value));
    }

    /// Adds a line that may write memory.
    fn effect(&mut self, line: Line) {
        self.settle_all(|waiting| waiting.reads_memory);
        self.lines.push(line);
    }

    fn act(&mut self, action: &Expr) {
        self.effect(Line::around("", action, ";"));
    }

    /// Performs `action` here, and keeps its value for `result` if that is used.
    fn act_for(&mut self, result: Option<Value>, action: Expr) {
        match result.filter(|&result| self.plan.is_used(result)) {
            Some(result) => {
                self.settle_all(|waiting| waiting.reads_memory);
                self.assign(result, action);
            }
            None => self.act(&action),
        }
    }

    /// The expression for one use of a value.
    fn value(&mut self, value: Value) -> Expr {
        let value = self.plan.root(value);
        self.waiting.retain(|&waiting| waiting != value);
        self.exprs[value].clone().unwrap_or_else(|| self.constant(value))
    }

    /// The value as exactly the signed or the unsigned integer that holds it.
    fn integer(&mut self, value: Value, signed: bool) -> Expr {
        self.value(value).cast(CType::of(self.func.ty(value)).with_sign(signed))
    }

    fn converted(&mut self, value: Value, to: CType) -> Expr {
        let expr = self.value(value);
        if expr.as_number().is_some() { expr.cast(to).converted(to) } else { expr.converted(to) }
    }

    fn constant(&mut self, value: Value) -> Expr {
        let (func, ty) = (self.func, self.func.ty(value));
        match func.def(value) {
            Def::Bits(bits) => match ty {
                Type::Ptr(space) if !matches!(space, Space::Generic | Space::Global) => {
                    self.unit.pointer_at(Expr::constant(bits, CType::int(false, func.bits(value))), space)
                }
                // Above an odd width the bits are free, and a small negative number reads best with ones.
                Type::Int(width @ 2..) => Expr::constant(sign_extend(bits, width.into()) as u64, CType::of(ty)),
                Type::F32 | Type::F64 if let Some(named) = self.unit.named_float(bits, CType::of(ty)) => named,
                _ => Expr::constant(bits, CType::of(ty)),
            },
            Def::Undef => Expr::constant(0, CType::of(ty)),
            Def::Global(global) => {
                let ty =
                    if contents(&self.unit.symbols.globals[global]).is_some() { CType::Other } else { CType::Pointer };
                Expr::word(self.symbol(Symbol::Global(global)), ty).cast(CType::Pointer)
            }
            Def::Function(function) => {
                Expr::word(self.symbol(Symbol::Function(function)), CType::Other).cast(CType::Pointer)
            }
            Def::Slot(slot) => {
                let (name, shape) =
                    (self.unit.namer.local(func.name(value).map(|name| &**name), "stack"), func.slots[slot]);
                self.slots.push(Line::new(format!(
                    "alignas({}) char {name}[{}];",
                    shape.align.bytes(),
                    padded_size(shape)
                )));
                self.exprs[value].insert(Expr::word(name, CType::Pointer)).clone()
            }
            _ => panic!("{value} is used before it has an expression"),
        }
    }

    fn symbol(&mut self, symbol: Symbol) -> String {
        self.unit.referenced.insert(symbol);
        self.unit.names.of(symbol).to_owned()
    }
}
