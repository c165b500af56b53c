//! Moves values into and out of parameters: on entry, at calls and at returns.

use warpsmith_ir::{Effects, Extension, Inst, Passing, SigId, Space, Symbol, Type, Value};

use super::Writer;
use crate::abi::{Convention, Layout, Parameter};
use crate::cuda::expr::{CType, Expr};
use crate::cuda::helpers::runtime_function;
use crate::cuda::listing::Line;

impl Writer<'_, '_> {
    /// Gives the function's parameters their expressions, and spells their declarations.
    pub(super) fn parameters(&mut self) -> Vec<String> {
        let (func, decl) = (self.func, &self.unit.symbols.functions[self.id]);
        let (is_kernel, mut declarations) = (decl.kernel.is_some(), Vec::new());
        for (index, param) in self.layout.params.iter().enumerate() {
            let values = &func.params(func.entry())[param.first_value..][..param.passing.value_count()];
            if param.is_empty() {
                values.iter().for_each(|&value| self.exprs[value] = Some(Expr::constant(0, CType::Pointer)));
                continue;
            }
            let wish = values.first().and_then(|&value| self.name_of(value));
            let name = self.unit.namer.local(wish.as_deref(), "arg");
            let mut type_name = self.unit.parameter_type(param);
            match *param.passing {
                Passing::Scalar(ty, extension) => {
                    let mut passed = self.unit.passed_type(ty, extension);
                    // Nothing calls a kernel through a pointer, so its type is free to say how it takes the number.
                    if is_kernel && ty.is_int() && !decl.used {
                        passed = self.declared_type(values[0], None);
                        type_name = passed.name().into();
                    }
                    if passed == CType::Pointer && decl.params.get(index).is_some_and(|info| info.no_alias) {
                        type_name += " __restrict__";
                    }
                    self.receive(values[0], Expr::word(&name, passed));
                }
                Passing::Parts(..) => self.unpack(&Expr::word(&name, CType::Other), param, values),
                Passing::Memory(_) => {
                    let data = Expr::word(format!("{name}.data"), CType::Other);
                    self.exprs[values[0]] = Some(data.cast(CType::Pointer));
                    type_name.insert_str(0, if is_kernel { "const __grid_constant__ " } else { "" });
                }
            }
            declarations.push(format!("{type_name} {name}"));
        }
        declarations
    }

    fn receive(&mut self, value: Value, passed: Expr) {
        if self.plan.is_used(value) {
            self.exprs[value] = Some(self.lane_as(passed, self.func.ty(value)));
        }
    }

    /// The arguments of `get` and `set` for a part of an aggregate: its type, and its size if that is odd.
    fn part_type(&self, ty: Type) -> (CType, String) {
        let stored = match ty {
            Type::BOOL => CType::int(false, 8),
            Type::Ptr(Space::Global) => CType::U64,
            _ => self.unit.passed_type(ty, Extension::Zero),
        };
        let bytes = ty.bytes(self.func.widths);
        (stored, if bytes.is_power_of_two() { format!("<{stored}>") } else { format!("<{stored}, {bytes}>") })
    }

    fn unpack(&mut self, aggregate: &Expr, param: &Parameter<'_>, values: &[Value]) {
        let plan = self.plan;
        for (offset, &value) in param.offsets().zip(values).filter(|(_, value)| plan.is_used(**value)) {
            let ty = self.func.ty(value);
            let (stored, arguments) = self.part_type(ty);
            let part = aggregate.member(&format!("get{arguments}({offset})"), stored);
            let part = match ty {
                Type::BOOL => {
                    part.wrapping("&", Expr::constant(1, stored), 8).test("!=", "==", Expr::constant(0, CType::I32))
                }
                _ => self.lane_as(part, ty),
            };
            self.define(value, part);
        }
    }

    /// A scalar as `ty`, with the bits above an odd width filled.
    fn passed(&mut self, value: Value, ty: CType) -> Expr {
        match self.func.ty(value) {
            Type::Int(bits) if u32::from(bits) < ty.int_bits() => self.extend(value, ty.is_signed(), ty).converted(ty),
            _ => self.as_lane(value, ty),
        }
    }

    fn pack_parameter(&mut self, param: &Parameter<'_>, values: &[Value]) -> Expr {
        match *param.passing {
            Passing::Scalar(ty, extension) => self.passed(values[0], self.unit.passed_type(ty, extension)),
            Passing::Memory(_) => {
                let read = self.unit.aggregate_type(param.shape) + "::read";
                let mut bytes = Expr::call(&read, [self.value(values[0])], CType::Other);
                bytes.reads_memory = true;
                bytes
            }
            Passing::Parts(..) => {
                let type_name = self.unit.aggregate_type(param.shape);
                let aggregate = self.variable_of(None, CType::Other, &type_name);
                self.lines.push(Line::assignment(&aggregate, &Expr::word("{}", CType::Other)));
                for (offset, &value) in param.offsets().zip(values) {
                    let (stored, arguments) = self.part_type(self.func.ty(value));
                    let part = self.passed(value, stored);
                    let text = format!("{}.set{arguments}({offset}, {})", aggregate.text, part.text);
                    self.lines.push(Line::around("", &Expr::made_of(text, CType::Other, [&aggregate, &part]), ";"));
                }
                aggregate
            }
        }
    }

    pub(super) fn ret(&mut self, inst: Inst) {
        let line = match self.layout.result {
            Some(result) => Line::around("return ", &self.pack_parameter(&result, self.func.args(inst)), ";"),
            None => {
                self.func.args(inst).iter().for_each(|&empty| self.discard(empty));
                Line::new("return;")
            }
        };
        self.lines.push(line);
    }

    /// Counts as a use of the address of something that has no bytes.
    fn discard(&mut self, value: Value) {
        let unused = self.value(value).prefixed("(void)", CType::Other);
        self.lines.push(Line::around("", &unused, ";"));
    }

    pub(super) fn call(&mut self, inst: Inst, id: SigId) {
        let (func, symbols) = (self.func, self.unit.symbols);
        let (signature, direct) = (symbols.signature(id), symbols.direct_callee(func, inst));
        let (layout, values) = (Layout::new(signature, Convention::Device, func.widths), &func.args(inst)[1..]);
        let mut args = Vec::new();
        for param in &layout.params {
            let values = &values[param.first_value..][..param.passing.value_count()];
            match param.is_empty() {
                true => values.iter().for_each(|&empty| self.discard(empty)),
                false => args.push(self.pack_parameter(param, values)),
            }
        }
        let callee = match direct {
            Some(function) => Expr::word(self.symbol(Symbol::Function(function)), CType::Other),
            None => {
                let cast = format!("({})", self.unit.function_pointer_type(&layout));
                let pointer = self.value(func.arg(inst, 0)).prefixed(&cast, CType::Other);
                Expr::made_of(format!("({})", pointer.text), CType::Other, [&pointer])
            }
        };
        let mut call = Expr::made_of(
            Expr::call(&callee.text, &args, CType::Other).text,
            CType::Other,
            args.iter().chain([&callee]),
        );
        let results = Vec::from_iter(func.results(inst));
        match (layout.result, &signature.result) {
            (Some(_), Some(Passing::Memory(_))) => {
                let destination = self.value(values[values.len() - 1]);
                let text = format!("{}.write({})", call.text, destination.text);
                self.act(&Expr::made_of(text, CType::Other, [&call, &destination]));
            }
            (None, Some(Passing::Memory(_))) => {
                self.discard(values[values.len() - 1]);
                self.act(&call);
            }
            (Some(_), &Some(Passing::Scalar(ty, extension))) if self.plan.is_used(results[0]) => {
                let passed = self.unit.passed_type(ty, extension);
                // `malloc` gives a `void*`.
                let is_provided = direct.is_some_and(|id| runtime_function(symbols, id, &self.unit.namer).is_some());
                call.ty = if is_provided && ty == Type::PTR { CType::Other } else { passed };
                let value = self.lane_as(call.cast(passed), ty);
                match symbols.effects(func, inst) {
                    Effects::PURE => self.define(results[0], value),
                    _ => self.act_for(Some(results[0]), value),
                }
            }
            (Some(result), _) if results.iter().any(|&result| self.plan.is_used(result)) => {
                let type_name = self.unit.aggregate_type(result.shape);
                let aggregate = self.variable_of(None, CType::Other, &type_name);
                self.effect(Line::assignment(&aggregate, &call));
                self.unpack(&aggregate, &result, &results);
            }
            _ => self.act(&call),
        }
    }
}
