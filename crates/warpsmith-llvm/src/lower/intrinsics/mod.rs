//! LLVM's generic intrinsics, found by name in one table, and the way in to NVVM's.

mod float;
mod integer;
mod matrix;
mod memory;
mod predicated;
mod vector;

use smallvec::SmallVec;
use warpsmith_ir::{Align, Builder, Def, Diagnostic, Flags, Op, Result, Rounding, Type, Value, Values};

use self::integer::Checked;
use super::{Body, Call, Held, Operand};
use crate::nvvm;
use crate::program::{Cast, EntityId, Operation};
use crate::types::Ty;

/// One call of a generic intrinsic.
pub struct Site<'s> {
    entity: EntityId,
    args: &'s [Operand],
    /// The `align` attribute of each argument.
    aligns: &'s [Option<Align>],
    /// See [`Call::text`].
    text: &'s [u8],
    result: Ty,
    flags: Flags,
}

impl Site<'_> {
    /// The first arguments. Some intrinsics have flags after them that only permit more.
    fn take<const N: usize>(&self) -> Result<[Operand; N]> {
        self.args.first_chunk().copied().ok_or_else(|| Diagnostic::error(format!("it needs {N} arguments")))
    }

    fn align(&self, argument: usize) -> Align {
        self.aligns[argument].unwrap_or_default()
    }
}

fn unknown_predicate() -> Box<Diagnostic> {
    Diagnostic::error("it needs a comparison's predicate, such as `metadata !\"ult\"`")
}

type Lowering = fn(&mut Body<'_, '_>, &Site<'_>) -> Result<Operand>;

/// What a call of an intrinsic means, worked out at the first one.
pub enum Builtin {
    Generic(Lowering),
    /// With the types that it was parsed for: the parameters', then the results'.
    Nvvm(nvvm::Intrinsic, SmallVec<[Type; 8]>),
}

/// The table. A name is without `llvm.` and without the suffixes that spell types.
fn generic(name: &str) -> Option<Lowering> {
    Some(match name {
        "abs" => |body, site| body.plain::<1>(site, Op::Abs),
        "smax" => |body, site| body.plain::<2>(site, Op::SMax),
        "smin" => |body, site| body.plain::<2>(site, Op::SMin),
        "umax" => |body, site| body.plain::<2>(site, Op::UMax),
        "umin" => |body, site| body.plain::<2>(site, Op::UMin),
        "ctpop" => |body, site| body.plain::<1>(site, Op::PopCount),
        "ctlz" => |body, site| body.plain::<1>(site, Op::LeadingZeros),
        "cttz" => |body, site| body.plain::<1>(site, Op::TrailingZeros),
        "bitreverse" => |body, site| body.plain::<1>(site, Op::BitReverse),
        "fshl" => |body, site| body.plain::<3>(site, Op::FunnelLeft),
        "fshr" => |body, site| body.plain::<3>(site, Op::FunnelRight),
        "bswap" => integer::byte_swap,
        "sadd.with.overflow" => |body, site| integer::with_overflow(body, site, Checked::SignedAdd),
        "uadd.with.overflow" => |body, site| integer::with_overflow(body, site, Checked::UnsignedAdd),
        "ssub.with.overflow" => |body, site| integer::with_overflow(body, site, Checked::SignedSub),
        "usub.with.overflow" => |body, site| integer::with_overflow(body, site, Checked::UnsignedSub),
        "smul.with.overflow" => |body, site| integer::with_overflow(body, site, Checked::SignedMul),
        "umul.with.overflow" => |body, site| integer::with_overflow(body, site, Checked::UnsignedMul),
        "sadd.sat" => |body, site| integer::saturating(body, site, Checked::SignedAdd),
        "uadd.sat" => |body, site| integer::saturating(body, site, Checked::UnsignedAdd),
        "ssub.sat" => |body, site| integer::saturating(body, site, Checked::SignedSub),
        "usub.sat" => |body, site| integer::saturating(body, site, Checked::UnsignedSub),
        "sshl.sat" => |body, site| integer::saturating(body, site, Checked::SignedShl),
        "ushl.sat" => |body, site| integer::saturating(body, site, Checked::UnsignedShl),
        "smul.fix" => integer::fixed_point::<true, false, false>,
        "umul.fix" => integer::fixed_point::<false, false, false>,
        "sdiv.fix" => integer::fixed_point::<true, true, false>,
        "udiv.fix" => integer::fixed_point::<false, true, false>,
        "smul.fix.sat" => integer::fixed_point::<true, false, true>,
        "umul.fix.sat" => integer::fixed_point::<false, false, true>,
        "sdiv.fix.sat" => integer::fixed_point::<true, true, true>,
        "udiv.fix.sat" => integer::fixed_point::<false, true, true>,
        "scmp" => integer::three_way::<true>,
        "ucmp" => integer::three_way::<false>,
        "clmul" => integer::carryless_multiply,

        "fabs" => |body, site| body.plain::<1>(site, Op::FAbs),
        "copysign" => |body, site| body.plain::<2>(site, Op::CopySign),
        "sqrt" => |body, site| body.plain::<1>(site, Op::Sqrt),
        "fma" => |body, site| body.plain::<3>(site, Op::Fma),
        "minnum" | "minimumnum" => |body, site| body.plain::<2>(site, Op::FMin),
        "maxnum" | "maximumnum" => |body, site| body.plain::<2>(site, Op::FMax),
        "minimum" => |body, site| body.plain::<2>(site, Op::FMinimum),
        "maximum" => |body, site| body.plain::<2>(site, Op::FMaximum),
        "floor" => |body, site| body.plain::<1>(site, Op::Round(Rounding::Down)),
        "ceil" => |body, site| body.plain::<1>(site, Op::Round(Rounding::Up)),
        "trunc" => |body, site| body.plain::<1>(site, Op::Round(Rounding::TowardZero)),
        "rint" | "nearbyint" | "roundeven" => |body, site| body.plain::<1>(site, Op::Round(Rounding::NearestEven)),
        "round" => float::round_half_away,
        "lround" | "llround" => float::round_to_integer::<true>,
        "lrint" | "llrint" => float::round_to_integer::<false>,
        "fmuladd" => float::multiply_add,
        "canonicalize" => float::canonicalize,
        "is.fpclass" => float::is_in_class,
        "fptosi.sat" => float::saturating_to_integer::<true>,
        "fptoui.sat" => float::saturating_to_integer::<false>,
        "fptrunc.round" => float::truncate_with_rounding,
        "convert.to.fp16" => float::to_half_bits,
        "convert.from.fp16" => float::from_half_bits,
        "sin" => |body, site| float::transcendental(body, site, "sin", Some("sin")),
        "cos" => |body, site| float::transcendental(body, site, "cos", Some("cos")),
        "exp2" => |body, site| float::transcendental(body, site, "exp2", Some("ex2")),
        "log2" => |body, site| float::transcendental(body, site, "log2", Some("lg2")),
        "tan" => |body, site| float::transcendental(body, site, "tan", None),
        "asin" => |body, site| float::transcendental(body, site, "asin", None),
        "acos" => |body, site| float::transcendental(body, site, "acos", None),
        "atan" => |body, site| float::transcendental(body, site, "atan", None),
        "sinh" => |body, site| float::transcendental(body, site, "sinh", None),
        "cosh" => |body, site| float::transcendental(body, site, "cosh", None),
        "tanh" => |body, site| float::transcendental(body, site, "tanh", None),
        "exp" => |body, site| float::transcendental(body, site, "exp", None),
        "exp10" => |body, site| float::transcendental(body, site, "exp10", None),
        "log" => |body, site| float::transcendental(body, site, "log", None),
        "log10" => |body, site| float::transcendental(body, site, "log10", None),
        "atan2" => |body, site| float::of_two(body, site, "atan2"),
        "pow" => |body, site| float::of_two(body, site, "pow"),
        "powi" => |body, site| float::with_exponent(body, site, "powi"),
        "ldexp" => |body, site| float::with_exponent(body, site, "ldexp"),
        "sincos" => |body, site| float::sine_and_cosine(body, site, ["sin", "cos"]),
        "sincospi" => |body, site| float::sine_and_cosine(body, site, ["sinpi", "cospi"]),
        "frexp" => float::fraction_and_exponent,
        "modf" => float::fraction_and_whole,

        // A thread's rounding mode is always to nearest, and it has no exception flags, so no constraint binds.
        "constrained.fadd" => |body, site| body.plain::<2>(site, Op::FAdd),
        "constrained.fsub" => |body, site| body.plain::<2>(site, Op::FSub),
        "constrained.fmul" => |body, site| body.plain::<2>(site, Op::FMul),
        "constrained.fdiv" => |body, site| body.plain::<2>(site, Op::FDiv),
        "constrained.frem" => |body, site| body.plain::<2>(site, Op::FRem),
        "constrained.fcmp" | "constrained.fcmps" => float::compare,
        "constrained.fptrunc" => |body, site| body.converted(site, Cast::FpTrunc),
        "constrained.fpext" => |body, site| body.converted(site, Cast::FpExt),
        "constrained.fptosi" => |body, site| body.converted(site, Cast::FpToSi),
        "constrained.fptoui" => |body, site| body.converted(site, Cast::FpToUi),
        "constrained.sitofp" => |body, site| body.converted(site, Cast::SiToFp),
        "constrained.uitofp" => |body, site| body.converted(site, Cast::UiToFp),
        _ if name.starts_with("constrained.") => return generic(name.trim_start_matches("constrained.")),

        _ if name.strip_prefix("vector.reduce.").and_then(vector::reduction).is_some() => vector::reduce,
        "vector.partial.reduce.add" | "vector.partial.reduce.fadd" => vector::reduce_partly,
        "vector.extract.last.active" => vector::last_active,
        "vector.reverse" => vector::reverse,
        "vector.extract" => vector::extract,
        "vector.insert" => vector::insert,
        "vector.splice" | "vector.splice.left" => vector::splice::<false>,
        "vector.splice.right" => vector::splice::<true>,
        "vector.compress" => vector::compress,
        "cttz.elts" => vector::trailing_zero_lanes,
        "stepvector" => vector::steps,
        "get.active.lane.mask" => vector::active_lanes,
        _ if name.starts_with("vector.interleave") => vector::interleave,
        _ if name.starts_with("vector.deinterleave") => vector::deinterleave,
        "masked.load" | "masked.gather" => memory::masked_load::<false>,
        "masked.store" | "masked.scatter" => memory::masked_store::<false>,
        "masked.expandload" => memory::masked_load::<true>,
        "masked.compressstore" => memory::masked_store::<true>,
        _ if name.starts_with("vp.") => predicated::lower,
        "matrix.multiply" => matrix::multiply,
        "matrix.transpose" => matrix::transpose,
        "matrix.column.major.load" => matrix::load,
        "matrix.column.major.store" => matrix::store,

        "memcpy" | "memcpy.inline" => memory::copy::<false>,
        "memmove" => memory::copy::<true>,
        "memset" | "memset.inline" => memory::set,
        "memset.pattern" => memory::set_pattern,
        "load.relative" => memory::load_relative,
        "ptrmask" => memory::mask_pointer,
        "stacksave" => memory::save_stack,
        "stackrestore" => memory::restore_stack,
        "va_start" => memory::start_arguments,
        "va_copy" => memory::copy_arguments,
        "objectsize" => memory::unknown_size,

        "trap" | "ubsantrap" => |body, _| {
            body.b().inst(Op::Trap, Flags::NONE, &[], &[]);
            Ok(Operand::VOID)
        },
        "debugtrap" => |body, site| body.fixed_asm(site, b"brkpt;", b""),
        "readcyclecounter" => |body, site| body.fixed_asm(site, b"mov.u64 $0, %clock64;", b"=l"),
        "readsteadycounter" => |body, site| body.fixed_asm(site, b"mov.u64 $0, %globaltimer;", b"=l"),
        "nvvm.reflect" => |body, site| body.reflect(site),
        "arithmetic.fence" => |body, site| body.freeze(site.take::<1>()?[0]),
        "expect"
        | "expect.with.probability"
        | "annotation"
        | "ptr.annotation"
        | "ssa.copy"
        | "threadlocal.address"
        | "launder.invariant.group"
        | "strip.invariant.group" => |_, site| Ok(site.take::<1>()?[0]),
        // Null is how these say that the answer is not known.
        "frameaddress" | "returnaddress" => |body, site| {
            let ty = body.lane_type(site.result, |ty| ty.space().is_some(), "a pointer")?;
            Ok(Operand::scalar(body.types_mut().of_scalar(ty), body.func.constant(ty, 0)))
        },
        // No pass moves a convergent operation, which is all that these tokens can ask for.
        "convergence.entry" | "convergence.anchor" | "convergence.loop" => {
            |_, _| Ok(Operand { ty: Ty::TOKEN, ..Operand::VOID })
        }
        // Nothing is thrown, so no type is ever compared with the last one's answer.
        "is.constant" | "get.dynamic.area.offset" | "eh.typeid.for" => |body, site| body.number(site.result, 0),
        // Without link-time optimization, the tests of types only feed assumptions.
        "type.test" | "public.type.test" => |body, site| body.number(site.result, 1),
        "allow.runtime.check" | "allow.ubsan.check" | "widenable.condition" | "get.rounding" | "flt.rounds" => {
            |body, site| body.number(site.result, 1)
        }
        // Hints, of which the code that we write needs none.
        "invariant.start" => |body, site| body.undef(site.result),
        "assume"
        | "lifetime.start"
        | "lifetime.end"
        | "invariant.end"
        | "noalias.scope.decl"
        | "prefetch"
        | "va_end"
        | "sideeffect"
        | "donothing"
        | "var.annotation"
        | "fake.use"
        | "pseudoprobe"
        | "codeview.annotation"
        | "dbg.value"
        | "dbg.declare"
        | "dbg.addr"
        | "dbg.assign"
        | "dbg.label" => |_, _| Ok(Operand::VOID),
        _ => return None,
    })
}

/// The key of `llvm.experimental.vector.reduce.add.v4i32` is `vector.reduce.add`.
fn table_key(name: &str) -> &str {
    let name = name.strip_prefix("llvm.").unwrap_or(name);
    let name = name.strip_prefix("experimental.").unwrap_or(name);
    let spells_type = |rest: &str| {
        let digits = rest.strip_prefix("bf").or_else(|| rest.strip_prefix(['i', 'f', 'p', 'v', 'a']));
        digits.is_some_and(|digits| digits.starts_with(|c: char| c.is_ascii_digit())) && !rest.starts_with("v2.f")
    };
    name.match_indices('.').find(|(dot, _)| spells_type(&name[dot + 1..])).map_or(name, |(dot, _)| &name[..dot])
}

impl Body<'_, '_> {
    pub(super) fn is_builtin(&self, entity: EntityId) -> bool {
        let entity = &self.linker.program.entities[entity];
        entity.is_reserved() || entity.name.starts_with(b"__nvvm_reflect") && !entity.is_definition()
    }

    pub(super) fn call_builtin(&mut self, entity: EntityId, call: &Call<'_>) -> Result<Operand> {
        let lowering = match self.linker.builtins.get(&entity) {
            Some(Builtin::Generic(lowering)) => *lowering,
            Some(Builtin::Nvvm(..)) => return self.call_nvvm(entity, call),
            None => {
                let name = self.linker.program.entities[entity].name();
                match generic(if name.starts_with("llvm.") { table_key(&name) } else { "nvvm.reflect" }) {
                    Some(lowering) => {
                        self.linker.builtins.insert(entity, Builtin::Generic(lowering));
                        lowering
                    }
                    None if name.starts_with("llvm.nvvm.") => return self.call_nvvm(entity, call),
                    None => {
                        return Err(Diagnostic::error(format!("unsupported intrinsic `{name}`"))
                            .help("check its spelling; intrinsics of other targets, of exceptions and of the host have no PTX"));
                    }
                }
            }
        };
        let args: SmallVec<[Operand; 4]> = call.args.iter().map(|argument| argument.operand).collect();
        let aligns: SmallVec<[_; 8]> = call.args.iter().map(|argument| argument.attributes.align).collect();
        let lowered = lowering(
            self,
            &Site { entity, args: &args, aligns: &aligns, text: call.text, result: call.result, flags: call.flags },
        );
        lowered
            .and_then(|operand| self.types().expect(call.result, operand.ty).map(|()| operand))
            .map_err(|error| error.context(format!("in a call of `{}`", self.linker.program.entities[entity].name())))
    }

    /// For a lowering that serves a whole family.
    fn key_of(&self, site: &Site<'_>) -> String {
        table_key(&self.linker.program.entities[site.entity].name()).to_owned()
    }

    fn call_nvvm(&mut self, entity: EntityId, call: &Call<'_>) -> Result<Operand> {
        let mut args = SmallVec::<[Value; 16]>::new();
        for argument in call.args {
            if let Held::Memory(_) = argument.operand.held {
                return Err(self.unexpected(argument.operand.ty, "an argument that fits in registers"));
            }
            args.extend_from_slice(self.values(&argument.operand));
        }
        let mut types: SmallVec<[Type; 8]> = args.iter().map(|&arg| self.func.ty(arg)).collect();
        if call.result != Ty::VOID {
            types.extend(self.value_types(call.result)?);
        }
        let linker = &mut *self.linker;
        if !matches!(linker.builtins.get(&entity), Some(Builtin::Nvvm(_, parsed)) if *parsed == types) {
            let (params, results) = types.split_at(args.len());
            let intrinsic = nvvm::Intrinsic::parse(&linker.program.entities[entity].name(), params, results)?;
            linker.builtins.insert(entity, Builtin::Nvvm(intrinsic, types));
        }
        let Some(Builtin::Nvvm(intrinsic, _)) = linker.builtins.get_mut(&entity) else {
            unreachable!("it was just parsed")
        };
        let mut builder = Builder::at_end(&mut self.func, self.block, self.origin);
        let results = intrinsic.lower(&mut builder, &mut linker.module.symbols, &args, self.ftz)?;
        let last = builder.block();
        self.continue_in(last);
        Ok(self.operand(call.result, &results))
    }

    /// One of NVVM's intrinsics with one argument and one result, as a step of a generic one.
    fn nvvm_unary(&mut self, name: &str, arg: Value, result: Type) -> Result<Value> {
        let mut intrinsic = nvvm::Intrinsic::parse(name, &[self.func.ty(arg)], &[result])?;
        let mut builder = Builder::at_end(&mut self.func, self.block, self.origin);
        let results: Values = intrinsic.lower(&mut builder, &mut self.linker.module.symbols, &[arg], self.ftz)?;
        Ok(results[0])
    }

    fn fixed_asm(&mut self, site: &Site<'_>, text: &[u8], constraints: &[u8]) -> Result<Operand> {
        let asm = crate::inline_asm::InlineAsm {
            text,
            constraints,
            side_effects: true,
            reads_memory: false,
            writes_memory: false,
        };
        let (callee, result_attributes) = (super::Callee::Asm(asm), Default::default());
        self.call(&Call {
            callee,
            args: &[],
            text: b"",
            fixed: None,
            result: site.result,
            result_attributes,
            flags: Flags::NONE,
        })
    }

    /// An intrinsic that is one operation of the IR.
    fn plain<const N: usize>(&mut self, site: &Site<'_>, op: Op) -> Result<Operand> {
        self.arithmetic::<N>(op, site.flags, &site.take()?)
    }

    fn converted(&mut self, site: &Site<'_>, cast: Cast) -> Result<Operand> {
        self.operate(Operation::Cast(cast, site.flags), &site.take::<1>()?, site.result)
    }

    fn reflect(&mut self, site: &Site<'_>) -> Result<Operand> {
        let mut address = self.pointer(site.take::<1>()?[0])?;
        // The depth is bounded since dead code may define a value by itself.
        for _ in 0..8 {
            address = self.func.matches(address, Op::SpaceCast).map_or(address, |[source]| source);
        }
        let question =
            if let Def::Global(global) = self.func.def(address) { self.linker.string_in(global) } else { None };
        let answer = self
            .linker
            .reflect(question.ok_or_else(|| Diagnostic::error("its argument must be a constant string"))?, self.entity);
        Ok(Operand::scalar(Ty::I32, self.b().pure(Op::Reflect(answer), Flags::NONE, &[], Type::I32)))
    }

    /// An argument that must be an integer constant, sign-extended.
    fn immediate(&self, operand: Operand) -> Result<i64> {
        self.func
            .as_signed(self.integer(operand)?)
            .ok_or_else(|| Diagnostic::error("an argument that must be constant is not"))
    }
}
