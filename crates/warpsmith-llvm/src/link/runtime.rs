//! The few functions of the C and C++ runtimes that compilers call by themselves, and that no device library defines.
//!
//! One is defined only if the inputs leave it undefined, and only if it is declared with its standard signature.

use warpsmith_ir::{
    Access, Align, Builder, Flags, FuncId, Function, IntCond, Linkage, Op, Origin, Symbol, Transfer, Type, Value,
};

use super::Linker;

type Definition = fn(&mut Builder<'_>, &[Value]);

fn definition(name: &[u8], params: &[Type], results: &[Type]) -> Option<Definition> {
    const PTR: Type = Type::PTR;
    Some(match (name, params, results) {
        (b"__cxa_pure_virtual" | b"__cxa_deleted_virtual", ..) => trap,
        (b"memcmp" | b"bcmp", [PTR, PTR, Type::I64], [Type::I32]) => compare,
        (b"strlen", [PTR], [Type::I64]) => length,
        (b"memcpy", [PTR, PTR, Type::I64], [PTR]) => copy::<false>,
        (b"memmove", [PTR, PTR, Type::I64], [PTR]) => copy::<true>,
        (b"memset", [PTR, Type::I32, Type::I64], [PTR]) => fill,
        _ => return None,
    })
}

impl Linker<'_> {
    pub(super) fn define_runtime(&mut self) {
        for (name, symbol) in std::mem::take(&mut self.missing) {
            if let Symbol::Function(id) = symbol {
                let signature = self.module.symbols.signature_of(id);
                let (params, results): (Vec<_>, Vec<_>) =
                    (signature.param_types().collect(), signature.result_types().collect());
                definition(&name, &params, &results).inspect(|&build| self.define(id, &params, build));
            }
        }
    }

    fn define(&mut self, id: FuncId, params: &[Type], build: Definition) {
        let mut func = Function::new(self.module.symbols.widths, self.options.fold, 16);
        let (entry, span) = (func.entry(), self.span(Symbol::Function(id)));
        let params: Vec<Value> = params.iter().map(|&ty| func.add_param(entry, ty)).collect();
        build(&mut Builder::at_end(&mut func, entry, Origin { span, ..Origin::default() }), &params);
        self.module.symbols.functions[id].linkage = Linkage::Internal;
        self.module.bodies[id] = Some(func);
    }
}

fn trap(b: &mut Builder<'_>, _: &[Value]) {
    b.inst(Op::Trap, Flags::NONE, &[], &[]);
    b.inst(Op::Unreachable, Flags::NONE, &[], &[]);
}

fn finish(b: &mut Builder<'_>, result: Value) {
    b.inst(Op::Return, Flags::NONE, &[result], &[]);
}

fn copy<const MAY_OVERLAP: bool>(b: &mut Builder<'_>, params: &[Value]) {
    let transfer = Transfer { may_overlap: MAY_OVERLAP, ..Transfer::disjoint(Align::ONE, Align::ONE) };
    b.inst(Op::MemCopy(transfer), Flags::NONE, params, &[]);
    finish(b, params[0]);
}

fn fill(b: &mut Builder<'_>, params: &[Value]) {
    let byte = b.zext_or_trunc(params[1], Type::I8);
    b.inst(Op::MemSet(Access::plain(Align::ONE)), Flags::NONE, &[params[0], byte, params[2]], &[]);
    finish(b, params[0]);
}

fn compare(b: &mut Builder<'_>, params: &[Value]) {
    count_up(b, |b, index| {
        let (is_end, equal) = (b.icmp(IntCond::Eq, index, params[2]), b.constant(Type::I32, 0));
        finish_if(b, is_end, equal);
        let [left, right] = [params[0], params[1]].map(|start| byte_at(b, start, index));
        let (differs, difference) = (b.icmp(IntCond::Ne, left, right), b.sub(left, right));
        finish_if(b, differs, difference);
    });
}

fn length(b: &mut Builder<'_>, params: &[Value]) {
    count_up(b, |b, index| {
        let byte = byte_at(b, params[0], index);
        let is_end = b.icmp_constant(IntCond::Eq, byte, 0);
        finish_if(b, is_end, index);
    });
}

/// A loop from zero that only its body ends.
fn count_up(b: &mut Builder<'_>, body: impl FnOnce(&mut Builder<'_>, Value)) {
    let (header, zero) = (b.func.add_block(), b.constant(Type::I64, 0));
    let index = b.func.add_param(header, Type::I64);
    b.jump(header, &[zero]);
    b.go_to(header);
    body(b, index);
    let next = b.with_constant(Op::Add, index, 1);
    b.jump(header, &[next]);
}

fn finish_if(b: &mut Builder<'_>, condition: Value, result: Value) {
    let (done, rest) = (b.func.add_block(), b.func.add_block());
    b.branch(condition, (done, &[]), (rest, &[]));
    b.go_to(done);
    finish(b, result);
    b.go_to(rest);
}

fn byte_at(b: &mut Builder<'_>, start: Value, index: Value) -> Value {
    let address = b.ptr_add(Flags::NONE, start, index);
    let byte = b.load(Access::plain(Align::ONE), address, Type::I8);
    b.zext_or_trunc(byte, Type::I32)
}
