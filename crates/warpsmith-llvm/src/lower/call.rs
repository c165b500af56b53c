//! Calls: of functions, through pointers, of inline assembly, and with variadic arguments.

use smallvec::SmallVec;
use warpsmith_ir::{
    Access, Align, Def, Diagnostic, Extension, Flags, Op, Passing, Result, Shape, SigId, Signature, Space, Transfer,
    Type, Value, Values,
};

use super::{Body, Operand};
use crate::attributes::ParamAttributes;
use crate::inline_asm::InlineAsm;
use crate::link::{interchangeable, passing};
use crate::program::EntityId;
use crate::types::{Form, FunctionType, Ty};

pub enum Callee<'s> {
    Entity(EntityId),
    Pointer(Operand),
    Asm(InlineAsm<'s>),
}

/// Metadata arguments are left out.
#[derive(Clone, Copy)]
pub struct Argument {
    pub operand: Operand,
    pub attributes: ParamAttributes,
}

pub struct Call<'s> {
    pub callee: Callee<'s>,
    pub args: &'s [Argument],
    /// The first argument that is a metadata string, such as a predicate or a rounding mode.
    pub text: &'s [u8],
    /// For a variadic call, how many of the arguments are fixed ones.
    pub fixed: Option<usize>,
    pub result: Ty,
    pub result_attributes: ParamAttributes,
    /// Fast-math flags.
    pub flags: Flags,
}

/// Whether two signatures differ only as two spellings of one C function do: a pointer for an `i64`, or one aggregate
/// for another of its shape.
fn same_layout(a: &Signature, b: &Signature) -> bool {
    let same = |a: &Passing, b: &Passing| match (a, b) {
        (Passing::Scalar(Type::PTR | Type::I64, _), Passing::Scalar(Type::PTR | Type::I64, _)) => true,
        (Passing::Scalar(a, _), Passing::Scalar(b, _)) => a == b,
        (Passing::Parts(a, _) | Passing::Memory(a), Passing::Parts(b, _) | Passing::Memory(b)) => a == b,
        _ => false,
    };
    let all_same = |a: &[Passing], b: &[Passing]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b));
    all_same(&a.params, &b.params) && all_same(a.result.as_slice(), b.result.as_slice())
}

impl Body<'_, '_> {
    pub fn call(&mut self, call: &Call<'_>) -> Result<Operand> {
        let callee = match &call.callee {
            Callee::Asm(asm) if asm.constraints.contains(&b'*') => return self.indirect_asm(asm, call),
            Callee::Asm(asm) => return self.inline_asm(asm, call),
            Callee::Entity(entity) if self.is_builtin(*entity) => return self.call_builtin(*entity, call),
            Callee::Entity(entity) => self.address(*entity, Ty::PTR)?,
            Callee::Pointer(pointer) => *pointer,
        };
        let callee = self.pointer(callee)?;
        let callee = self.b().space_cast(callee, Space::Generic);
        let (fixed, rest) = self.split_arguments(callee, call);

        let params = fixed.iter().map(|argument| passing(self.types(), argument.operand.ty, argument.attributes));
        let params = params.chain(rest.map(|_| Ok(Passing::Scalar(Type::PTR, Extension::Zero))));
        let result = (call.result != Ty::VOID).then(|| passing(self.types(), call.result, call.result_attributes));
        let written = Signature { params: params.collect::<Result<_>>()?, result: result.transpose()? };
        let signature = self.agreed_signature(callee, written)?;

        let mut args = Values::from(&[callee][..]);
        for (index, argument) in fixed.iter().enumerate() {
            match self.linker.module.symbols.signature(signature).params[index] {
                Passing::Memory(shape) => args.push(self.aligned_source(argument, shape)?),
                _ => args.extend(self.stored(argument.operand)),
            }
        }
        if let Some(rest) = rest {
            args.push(self.variadic_arguments(rest)?);
        }
        let destination = match self.linker.module.symbols.signature(signature).result {
            Some(Passing::Memory(shape)) => Some(self.func.add_slot(shape)),
            _ => None,
        };
        args.extend(destination);
        let results = self.emit_call(signature, &args);
        Ok(match destination {
            _ if call.result == Ty::VOID => Operand::VOID,
            Some(slot) => self.held_at(call.result, slot),
            None => self.unstore(call.result, &results),
        })
    }

    /// The fixed arguments, and the further ones if the callee is variadic.
    ///
    /// C without prototypes calls a function as variadic though it is not, or the reverse, or passes more than it takes.
    fn split_arguments<'s>(&self, callee: Value, call: &Call<'s>) -> (&'s [Argument], Option<&'s [Argument]>) {
        let (count, is_variadic) = match self.prototype(callee) {
            Some(own) => (own.params.len(), own.variadic),
            None => (call.fixed.unwrap_or(call.args.len()), call.fixed.is_some()),
        };
        let (fixed, rest) = call.args.split_at(count.min(call.args.len()));
        (fixed, is_variadic.then_some(rest))
    }

    /// The type of a function that is called directly. A declaration of `(...)` says nothing of it.
    fn prototype(&self, callee: Value) -> Option<&FunctionType> {
        let Def::Function(function) = self.func.def(callee) else { return None };
        let (own, is_defined) = self.linker.function_type(function)?;
        (is_defined || !own.variadic || !own.params.is_empty()).then_some(own)
    }

    /// The address of an argument's bytes, which the IR needs to be as aligned as the parameter that they are copied to.
    fn aligned_source(&mut self, Argument { operand, attributes }: &Argument, shape: Shape) -> Result<Value> {
        let (address, align) = match (self.types().form(operand.ty), attributes.align, attributes.by_value) {
            (Form::Memory, ..) => (self.address_of(*operand)?, self.types().shape(operand.ty)?.align),
            (_, None, Some(copied)) => (self.pointer(*operand)?, self.types().shape(copied)?.align),
            (_, stated, _) => (self.pointer(*operand)?, stated.unwrap_or_default()),
        };
        if align >= shape.align {
            return Ok(address);
        }
        let slot = self.func.add_slot(shape);
        self.b().copy(Transfer::disjoint(shape.align, align), slot, address, shape.size);
        Ok(slot)
    }

    pub(super) fn emit_call(&mut self, signature: SigId, args: &[Value]) -> Values {
        let results: SmallVec<[Type; 8]> = self.linker.module.symbols.signature(signature).result_types().collect();
        let inst = self.b().inst(Op::Call(signature), Flags::NONE, args, &results);
        self.func.results(inst).collect()
    }

    /// A direct call uses its callee's own signature, or goes through a prototype that lays out the same bytes.
    fn agreed_signature(&mut self, callee: Value, mut written: Signature) -> Result<SigId> {
        let (is_unknown, symbols) = (self.prototype(callee).is_none(), &mut self.linker.module.symbols);
        let Def::Function(function) = self.func.def(callee) else { return Ok(symbols.intern_signature(written)) };
        let (decl, own) = (&symbols.functions[function], symbols.signature_of(function));
        if decl.kernel.is_some() {
            return Err(Diagnostic::error(format!("`{}` is a kernel, which device code cannot call", decl.name))
                .help("move its body into a device function, and call that from both"));
        }
        // Old IR has `byval` on the definition alone.
        for (written, own) in written.params.iter_mut().zip(&own.params) {
            if let (Passing::Scalar(Type::Ptr(_), _), Passing::Memory(_)) = (&written, own) {
                *written = own.clone();
            }
        }
        // A result may be ignored.
        written.result = written.result.or_else(|| own.result.clone());
        if interchangeable(own, &written) {
            return Ok(decl.signature);
        }
        if is_unknown || same_layout(own, &written) {
            return Ok(symbols.intern_signature(written));
        }
        Err(Diagnostic::error(format!("type mismatch: this call does not pass and return what `{}` does", decl.name))
            .label(self.origin.span, "called here")
            .label(decl.span, "declared here")
            .help("convert the arguments, or correct the declaration"))
    }

    /// Lays the further arguments out in a buffer, each at its own alignment, as `vprintf` and llc do.
    fn variadic_arguments(&mut self, args: &[Argument]) -> Result<Value> {
        if args.is_empty() {
            return Ok(self.func.constant(Type::PTR, 0));
        }
        let (mut buffer, mut places) = (Shape::default(), Vec::with_capacity(args.len()));
        for argument in args {
            let shape = self.types().shape(argument.attributes.by_value.unwrap_or(argument.operand.ty))?;
            let offset = shape.align.round_up(buffer.size);
            buffer = Shape { size: offset + shape.size, align: buffer.align.max(shape.align) };
            places.push((offset, shape));
        }
        let slot = self.func.add_slot(buffer);
        for (argument, (offset, shape)) in args.iter().zip(places) {
            let field = self.b().field(slot, offset);
            if argument.attributes.by_value.is_some() {
                let source = self.pointer(argument.operand)?;
                self.b().copy(
                    Transfer::disjoint(shape.align, argument.attributes.align.unwrap_or(shape.align)),
                    field,
                    source,
                    shape.size,
                );
            } else {
                self.write(argument.operand, field, Access::plain(shape.align))?;
            }
        }
        Ok(self.b().space_cast(slot, Space::Generic))
    }

    /// A `va_list` is one pointer, to the next argument.
    pub fn va_arg(&mut self, list: Operand, ty: Ty) -> Result<Operand> {
        let (list, shape, access) = (self.pointer(list)?, self.types().shape(ty)?, Access::plain(Align::of(8)));
        let mut b = self.b();
        let cursor = b.load(access, list, Type::PTR);
        let bits = b.to_int(cursor);
        let negated = b.neg(bits);
        let padding = b.with_constant(Op::And, negated, shape.align.bytes() as i64 - 1);
        let address = b.ptr_add(Flags::NONE, cursor, padding);
        let next = b.field(address, shape.size);
        b.store(access, list, next);
        self.read(ty, address, Access::plain(shape.align))
    }
}
