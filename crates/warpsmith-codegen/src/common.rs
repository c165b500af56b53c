//! What both writers need to know of a module's symbols and instructions.

use warpsmith_ir::{
    EntitySet, Function, Global, GlobalId, Initializer, Inst, Linkage, LiveSymbols, Op, Relocation, Space, Span,
    Symbol, Symbols, Value,
};

/// Longer chains are the optimizer's to shorten. The bound keeps the time linear when it has not run.
const MAX_FOLDED_OFFSETS: usize = 8;

/// Who looks a symbol up by its name. When two want one name, the earlier kind keeps it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Host,
    /// The host could, but was not promised that it can.
    InternalKernel,
    Linker,
    Nobody,
}

pub fn describe(symbols: &Symbols, symbol: Symbol) -> (Audience, Span) {
    let by_linkage = |linkage| if linkage == Linkage::Internal { Audience::Nobody } else { Audience::Linker };
    match symbol {
        Symbol::Function(function) => {
            let decl = &symbols.functions[function];
            let audience = match (decl.kernel, decl.linkage) {
                (Some(_), Linkage::Internal) => Audience::InternalKernel,
                (Some(_), _) => Audience::Host,
                (None, linkage) => by_linkage(linkage),
            };
            (audience, decl.span)
        }
        Symbol::Global(global) => {
            let global = &symbols.globals[global];
            let is_dynamic_shared = global.space == Space::Shared && global.initializer == Initializer::External;
            (if is_dynamic_shared { Audience::Nobody } else { by_linkage(global.linkage) }, global.span)
        }
    }
}

/// The live variables in postorder, and those that are named before their definition is complete.
pub fn dependency_order(symbols: &Symbols, live: &LiveSymbols) -> (Vec<GlobalId>, EntitySet<GlobalId>) {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    let (mut seen, mut done, mut in_cycles) = (EntitySet::new(), EntitySet::new(), EntitySet::new());
    let enter = |id: GlobalId| (id, symbols.globals[id].initializer.relocations().iter());
    for root in live.globals.iter() {
        if seen.insert(root) {
            path.push(enter(root));
        }
        while let Some((id, relocations)) = path.last_mut() {
            match relocations.next().map(|relocation| relocation.target) {
                Some(Symbol::Global(target)) if seen.insert(target) => path.push(enter(target)),
                Some(Symbol::Global(target)) if !done.contains(target) => _ = in_cycles.insert(target),
                Some(_) => {}
                None => {
                    done.insert(*id);
                    order.push(*id);
                    path.pop();
                }
            }
        }
    }
    (order, in_cycles)
}

/// The initializer, unless it is all zeros, which is PTX's default.
pub fn contents(global: &Global) -> Option<(&[u8], &[Relocation])> {
    let Initializer::Data { bytes, relocations } = &global.initializer else { return None };
    (global.handle.is_none() && (!relocations.is_empty() || bytes.iter().any(|&byte| byte != 0)))
        .then_some((bytes, relocations))
}

/// Whether the instruction may be left out if nothing uses its results.
#[inline]
pub fn is_removable(func: &Function, symbols: &Symbols, inst: Inst) -> bool {
    match func.op(inst) {
        Op::Load(access) => access.is_plain(),
        Op::Asm(asm) => symbols.asms[asm].effects.is_removable(),
        op => op.is_pure(),
    }
}

/// An address as the `[base+offset]` of an instruction.
#[inline]
pub fn split_address(func: &Function, address: Value) -> (Value, i64) {
    let (mut base, mut offset) = (address, 0_i32);
    for _ in 0..MAX_FOLDED_OFFSETS {
        let Some([inner, step]) = func.matches(base, Op::PtrAdd) else { break };
        let Some(sum) = func.as_signed(step).and_then(|step| offset.checked_add(step.try_into().ok()?)) else { break };
        (base, offset) = (inner, sum);
    }
    (base, offset.into())
}
