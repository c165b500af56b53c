//! Turns an entity's header into a symbol of the IR. Signatures are made here and nowhere else.

use std::borrow::Cow;

use warpsmith_ir::{
    Diagnostic, Effects, Extension, FuncId, FunctionDecl, Global, Initializer, Inlining, Linkage, ParamInfo, Passing,
    Result, Shape, SigId, Signature, Space, Span, Symbol, Type,
};

use super::Linker;
use crate::attributes::ParamAttributes;
use crate::program::{EntityId, EntityKind, FunctionHeader, Variable};
use crate::types::{Form, FunctionType, Kind, Ty, Types};

/// How a parameter or a result of type `ty` crosses a call.
pub fn passing(types: &Types, ty: Ty, attributes: ParamAttributes) -> Result<Passing> {
    let aligned = |shape: Shape, align| Shape { align: shape.align.max(align).max(attributes.stack_align), ..shape };
    match (types.kind(ty), attributes.by_value) {
        (Kind::Scalar(Type::Ptr(_)), Some(copied)) => {
            Ok(Passing::Memory(aligned(types.shape(copied)?, attributes.align.unwrap_or_default())))
        }
        (_, Some(_)) => Err(Diagnostic::error(format!("`byval` needs a pointer, not `{}`", types.display(ty)))),
        (Kind::Scalar(scalar), None) => {
            let is_signed = attributes.sign_extend && matches!(scalar, Type::Int(..32));
            Ok(Passing::Scalar(*scalar, if is_signed { Extension::Sign } else { Extension::Zero }))
        }
        _ => {
            let shape = aligned(types.shape(ty)?, attributes.stack_align);
            match types.form(ty) {
                Form::Flat | Form::Bits => Ok(Passing::Parts(shape, types.parts(ty).to_vec())),
                Form::Memory => Ok(Passing::Memory(shape)),
                Form::Unsized => Err(types.unusable(ty)),
            }
        }
    }
}

/// Whether a call that was written for one signature passes exactly the values that the other takes.
pub fn interchangeable(a: &Signature, b: &Signature) -> bool {
    let same = |a: &Passing, b: &Passing| match (a, b) {
        (Passing::Scalar(a, _), Passing::Scalar(b, _)) => a == b,
        (Passing::Parts(_, a), Passing::Parts(_, b)) => a == b,
        (Passing::Memory(a), Passing::Memory(b)) => a.size == b.size,
        _ => false,
    };
    let all_same = |a: &[Passing], b: &[Passing]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b));
    all_same(&a.params, &b.params) && all_same(a.result.as_slice(), b.result.as_slice())
}

/// Numba spells the result of every foreign procedure, such as `__nv_sincos`, as a pointer. That is then null.
fn can_serve(defined: &Signature, declared: &Signature) -> bool {
    let is_procedure = defined.result.is_none() && matches!(declared.result, Some(Passing::Scalar(Type::PTR, _)));
    interchangeable(declared, defined)
        || is_procedure && interchangeable(&Signature { params: declared.params.clone(), result: None }, defined)
}

impl Linker<'_> {
    pub(super) fn declare(&mut self, id: EntityId) -> Result<Symbol> {
        let entity = &self.program.entities[id];
        let (name, span) = (entity.name(), entity.span);
        let symbol = match &entity.kind {
            EntityKind::Undeclared => Err(Diagnostic::error(format!("use of undefined symbol `@{name}`"))),
            _ if entity.is_reserved() => Err(Diagnostic::error(format!("`{name}` has no address"))),
            EntityKind::Variable(variable) => self.global(id, *variable).map(|global| {
                let global = self.module.symbols.globals.push(global);
                self.variables[global] = Some(id);
                Symbol::Global(global)
            }),
            _ => self.function_decl(id).map(|decl| {
                let function = self.module.symbols.functions.push(decl);
                self.functions[function] = self.aliased_function(id).or(Some(id));
                Symbol::Function(function)
            }),
        };
        symbol.map_err(|error| error.at(span))
    }

    /// Gives a symbol that was only declared the definition that a library has for it.
    pub(super) fn adopt(&mut self, symbol: Symbol, id: EntityId) -> Result<()> {
        let fits = match (symbol, &self.program.entities[id].kind) {
            (Symbol::Global(global), EntityKind::Variable(variable)) => {
                let (new, old) = (self.global(id, *variable)?, &mut self.module.symbols.globals[global]);
                self.variables[global] = Some(id);
                new.space == old.space && {
                    *old = Global { span: old.span, ..new };
                    true
                }
            }
            (Symbol::Function(function), _) if self.aliased_function(id).is_some() => {
                let (new, symbols) = (self.function_decl(id)?, &mut self.module.symbols);
                let FunctionDecl { signature, span, .. } = symbols.functions[function];
                can_serve(symbols.signature(new.signature), symbols.signature(signature)) && {
                    symbols.functions[function] = FunctionDecl { signature, span, ..new };
                    true
                }
            }
            _ => false,
        };
        if fits {
            return Ok(());
        }
        let name = self.module.symbols.name(symbol);
        Err(Diagnostic::error(format!("`{name}` is declared with another type than its library defines it with"))
            .at(self.span(symbol))
            .help("correct the declaration"))
    }

    /// A function that the input does not mention but lowering needs, such as `__nv_sinf` for `llvm.sin`.
    pub fn library_function(&mut self, name: &str, signature: Signature, span: Span) -> Result<FuncId> {
        let symbol = match (self.definitions.get(name.as_bytes()), self.externals.get(name.as_bytes())) {
            (Some(&definition), _) => self.symbol(definition)?,
            (None, Some(&symbol)) => symbol,
            (None, None) => {
                let decl = FunctionDecl {
                    name: name.to_owned(),
                    span,
                    linkage: Linkage::External,
                    used: false,
                    params: vec![ParamInfo::default(); signature.params.len()],
                    signature: self.module.symbols.intern_signature(signature.clone()),
                    kernel: None,
                    inlining: Inlining::Unspecified,
                    no_return: false,
                    effects: Effects::BARRIER,
                };
                let symbol = Symbol::Function(self.module.symbols.functions.push(decl));
                self.externals.insert(Cow::Owned(name.into()), symbol);
                self.missing.push((Cow::Owned(name.into()), symbol));
                symbol
            }
        };
        match symbol {
            Symbol::Function(id) if interchangeable(self.module.symbols.signature_of(id), &signature) => Ok(id),
            _ => Err(Diagnostic::error(format!(
                "this needs libdevice's `{name}`, which the input declares with another type"
            ))),
        }
    }

    /// The input's type for a function, and whether it has a body there.
    pub fn function_type(&self, function: FuncId) -> Option<(&FunctionType, bool)> {
        let header = self.program.entities[self.functions[function]?].as_function()?;
        Some((self.program.types.as_function(header.ty)?, header.body.is_some()))
    }

    fn linkage(&self, id: EntityId) -> Linkage {
        let entity = &self.program.entities[id];
        match entity.is_definition() {
            true if self.is_from_library(id) => Linkage::Internal,
            true => entity.linkage,
            false => Linkage::External,
        }
    }

    fn function_decl(&mut self, id: EntityId) -> Result<FunctionDecl> {
        let header = self.program.entities[self.aliased_function(id).unwrap_or(id)].as_function().cloned();
        let header = header.ok_or_else(|| Diagnostic::error("an alias must name a definition"))?;
        let (signature, entity, attributes) = (self.signature(&header)?, &self.program.entities[id], header.attributes);
        if attributes.is_kernel && self.module.symbols.signature(signature).result.is_some() {
            return Err(Diagnostic::error(format!("the kernel `{}` returns a value", entity.name()))
                .help("make it return `void`, and store the value through a pointer parameter"));
        }
        let info = |index| {
            let ParamAttributes { no_alias, read_only, grid_constant, align, .. } = header.param(index);
            ParamInfo { no_alias, read_only, grid_constant, align: align.unwrap_or_default() }
        };
        Ok(FunctionDecl {
            name: entity.name().into_owned(),
            span: entity.span,
            linkage: self.linkage(id),
            used: false,
            signature,
            params: (0..self.module.symbols.signature(signature).params.len()).map(info).collect(),
            kernel: attributes.is_kernel.then_some(attributes.bounds),
            inlining: attributes.inlining,
            no_return: attributes.no_return,
            // LLVM's attributes miss some convergent operations, so the optimizer works effects out from the body.
            effects: Effects::BARRIER,
        })
    }

    fn signature(&mut self, header: &FunctionHeader) -> Result<SigId> {
        let types = &self.program.types;
        let function = types.as_function(header.ty).expect("readers check a function's type");
        let params = function.params.iter().enumerate().map(|(index, &ty)| passing(types, ty, header.param(index)));
        let rest = function.variadic.then_some(Ok(Passing::Scalar(Type::PTR, Extension::Zero)));
        let result = (function.result != Ty::VOID).then(|| passing(types, function.result, header.result));
        let signature = Signature { params: params.chain(rest).collect::<Result<_>>()?, result: result.transpose()? };
        Ok(self.module.symbols.intern_signature(signature))
    }

    fn global(&self, id: EntityId, variable: Variable) -> Result<Global> {
        let (entity, types) = (&self.program.entities[id], &self.program.types);
        let space = match variable.space {
            _ if variable.thread_local => {
                return Err(Diagnostic::error(format!(
                    "`{}` is `thread_local`, which PTX cannot express",
                    entity.name()
                ))
                .help("use a local variable, or an array indexed by the thread"));
            }
            Space::Generic => Space::Global,
            space @ (Space::Global | Space::Shared | Space::Const | Space::Local) => space,
            _ => {
                return Err(Diagnostic::error(format!(
                    "`{}` is in an address space that holds no variables",
                    entity.name()
                )));
            }
        };
        let is_opaque = variable.initializer.is_none() && types.form(variable.ty) == Form::Unsized;
        let shape = if is_opaque { Shape::default() } else { types.shape(variable.ty)? };
        Ok(Global {
            name: entity.name().into_owned(),
            span: entity.span,
            linkage: self.linkage(id),
            used: false,
            space,
            shape: Shape { size: shape.size, align: variable.align.unwrap_or(shape.align) },
            initializer: Initializer::External,
            read_only: variable.read_only,
            externally_initialized: variable.externally_initialized,
            managed: variable.managed,
            handle: variable.handle,
        })
    }
}
