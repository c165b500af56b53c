//! Atomics, read-only loads, address spaces and cache control.

use warpsmith_ir::Space::{Const, Generic, Global, Local, Param, Shared, SharedCluster};
use warpsmith_ir::{Access, Align, Effects, Flags, Op, Ordering, RmwOp, Scope, Space, Type, Values};

use super::form::{Form, Meaning, asm, expand, op};
use super::name::Name;
use super::targets::{ANY, ampere, hopper};

const SPACES: [(&str, Space); 6] = [
    (".gen", Generic),
    (".global", Global),
    (".shared", Shared),
    (".constant", Const),
    (".local", Local),
    (".param", Param),
];

/// `atomic.load.add.f32` and its kin act on the whole device. Names such as `atomic.add.gen.i.cta` give their scope.
pub fn atomic(name: &mut Name<'_>, form: &mut Form<'_>) -> Option<Meaning> {
    name.expect(".atomic")?;
    let (function, is_float, scope) = if name.eat(".load") {
        let function = name.word();
        name.one_of(if function == "add" { &[".f32", ".f64"] } else { &[".32"] })?;
        (function, function == "add", Scope::Device)
    } else {
        let (function, is_float) = (name.word(), name.lookup(&[(".gen.i", false), (".gen.f", true)])?);
        (function, is_float, name.lookup(&[(".cta", Scope::Block), (".sys", Scope::System)])?)
    };
    const INTEGERS: &[Type] = &[Type::I32, Type::I64];
    let (rmw, types) = match (function, is_float) {
        ("add", true) => (Some(RmwOp::FAdd), &[Type::F32, Type::F64, Type::F16, Type::BF16][..]),
        ("add", false) => (Some(RmwOp::Add), INTEGERS),
        ("and", false) => (Some(RmwOp::And), INTEGERS),
        ("or", false) => (Some(RmwOp::Or), INTEGERS),
        ("xor", false) => (Some(RmwOp::Xor), INTEGERS),
        ("min", false) => (Some(RmwOp::SMin), INTEGERS),
        ("max", false) => (Some(RmwOp::SMax), INTEGERS),
        ("exch", false) => (Some(RmwOp::Exchange), INTEGERS),
        ("inc", false) => (Some(RmwOp::IncrementWrap), &INTEGERS[..1]),
        ("dec", false) => (Some(RmwOp::DecrementWrap), &INTEGERS[..1]),
        ("cas", false) => (None, &[Type::I32, Type::I64, Type::I16][..]),
        _ => return None,
    };
    form.param(Type::Ptr(form.overloaded_space(&[Generic, Global, Shared, SharedCluster])));
    let ty = form.overload(types);
    form.uniform(ty, if rmw.is_some() { 1 } else { 2 });
    expand(move |builder, args| {
        let align = Align::of(ty.bytes(builder.func.widths).into());
        let access = Access { ordering: Ordering::Relaxed, scope, ..Access::plain(align) };
        let op = rmw.map_or(Op::CompareExchange(access), |rmw| Op::Rmw(rmw, access));
        let inst = builder.inst(op, Flags::NONE, args, &[ty]);
        builder.func.result(inst)
    })
}

/// `ldu` adds only the promise that a warp's addresses are equal, of which no current GPU makes use.
pub fn read_only_load(name: &mut Name<'_>, form: &mut Form<'_>) -> Option<Meaning> {
    name.word();
    name.one_of(&[".global.i", ".global.f", ".global.p"])?;
    form.param(Type::Ptr(form.overloaded_space(&[Generic, Global])));
    let align = form.param(Type::I32);
    let lanes = form.declared_results().len().max(1);
    let ty = form.declared_results().first().copied().unwrap_or(Type::I32);
    form.results(ty, lanes);
    Some(Meaning::Expansion(Box::new(move |builder, args| {
        let (address, size) = (builder.space_cast(args[0], Global), u64::from(ty.bytes(builder.func.widths)));
        let align = builder.func.as_bits(args[align]).filter(|&align| align > 0).unwrap_or(size);
        let access = Access { invariant: true, ..Access::plain(Align::of(align)) };
        if matches!((lanes, ty.bits(builder.func.widths)), (2 | 4, 8 | 16 | 32 | 64)) {
            return builder.load_vector(access, address, &[ty; 4][..lanes]).collect();
        }
        let load_lane = |lane| {
            let address = builder.field(address, lane * size);
            builder.load(access.at_offset(lane * size), address, ty)
        };
        (0..lanes as u64).map(load_lane).collect::<Values>()
    })))
}

pub fn address(name: &mut Name<'_>, form: &mut Form<'_>) -> Option<Meaning> {
    match name.word() {
        "isspacep" => {
            let spaces = [(".shared.cluster", SharedCluster), (".const", Const)];
            let space = name.lookup(&spaces).or_else(|| name.lookup(&SPACES[1..5]))?;
            form.register(Type::PTR);
            form.result(Type::BOOL);
            op(Op::IsInSpace(space), Flags::NONE)
        }
        opcode @ ("mapa" | "getctarank") => {
            let suffix = name.optional_as(".shared.cluster", ".shared::cluster");
            let from = if suffix.is_empty() { Generic } else { form.overloaded_space(&[Shared, SharedCluster]) };
            let (pointer, bits) = (form.register(Type::Ptr(from)), form.pointer_bits(from));
            if opcode == "getctarank" {
                let result = form.result(Type::I32);
                return asm(Effects::PURE, hopper(78), format!("getctarank{suffix}.u{bits} {result}, {pointer}"));
            }
            // Before LLVM 21, the cluster's shared memory had no address space of its own.
            let keeps_space = from == Generic || form.declared_results() == [Type::Ptr(from)];
            let to = if keeps_space { from } else { SharedCluster };
            let (rank, result) = (form.value(Type::I32), form.result_as(Type::Ptr(to), Type::int(bits)));
            // The result may alias the argument, which has therefore escaped.
            let effects = Effects { through_arguments: false, ..Effects::PURE };
            asm(effects, hopper(78), format!("mapa{suffix}.u{bits} {result}, {pointer}, {rank}"))
        }
        function => {
            let (from, to) = if function == "ptr" {
                let (from, (), to) = (name.lookup(&SPACES)?, name.expect(".to")?, name.lookup(&SPACES)?);
                ((from == Generic) != (to == Generic)).then_some((from, to))?
            } else {
                name.expect(".addrspace.wrap")?;
                (Generic, form.declared_results().first().and_then(|ty| ty.space()).unwrap_or(Param))
            };
            form.param(Type::Ptr(from));
            form.result(Type::Ptr(to));
            expand(move |builder, args| builder.space_cast(args[0], to))
        }
    }
}

pub fn cache_control(name: &mut Name<'_>, form: &mut Form<'_>) -> Option<Meaning> {
    let opcode = name.word();
    if opcode == "prefetch" && name.eat(".tensormap") {
        let (map, _) = form.any_address(&[Const, Param]);
        return asm(Effects::VOLATILE, hopper(80), format!("prefetch{}.tensormap {map}", map.space()));
    }
    let space = name.lookup(&[(".global", Global), (".local", Local), ("", Generic)])?;
    let level = name.one_of(&[".L1", ".L2"])?;
    let priority = name.lookup(&[(".evict.normal", "::evict_normal"), (".evict.last", "::evict_last"), ("", "")])?;
    let (effects, requires, is_sized) = match (opcode, space, level, priority) {
        ("prefetch", _, _, "") | ("prefetchu", Generic, ".L1", "") => (Effects::VOLATILE, ANY, false),
        ("prefetch", Global, ".L2", _) => (Effects::VOLATILE, ampere(74), false),
        ("applypriority", Generic | Global, ".L2", "::evict_normal") => (Effects::VOLATILE, ampere(74), true),
        ("discard", Generic | Global, ".L2", "") => (Effects::store(Global).and(Effects::VOLATILE), ampere(74), true),
        _ => return None,
    };
    let mut text = format!("{opcode}{}{level}{priority} {}", space.suffix(), form.address(space));
    if is_sized {
        text += &format!(", {}", form.immediate(Type::I64, 128..=128));
    }
    asm(effects, requires, text)
}
