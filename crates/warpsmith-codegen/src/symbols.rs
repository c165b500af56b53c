//! What both writers need to know of a module's symbols.

use warpsmith_ir::{
    EntitySet, Function, Global, GlobalId, Initializer, Inst, Linkage, LiveSymbols, Op, Relocation, Space, Span,
    Symbol, Symbols,
};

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
