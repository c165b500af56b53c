//! Writes PTX as inline assembly, with each operand in the register that its own type asks for.
//!
//! A `bool` becomes a predicate. A pointer, to whatever it points, becomes an address of its space's width.

use warpsmith_ir::{Effects, Piece, Space, Type};

use super::Unit;
use super::expr::{CType, Expr};
use super::helpers::OWN_NAME;
use super::listing::write_line;
use super::names::quoted;

pub struct Statement<'t> {
    pub template: &'t [Piece],
    pub effects: Effects,
    pub results: Vec<Type>,
    pub args: Vec<Argument>,
}

#[derive(Clone)]
pub enum Argument {
    Register(Expr, Type),
    /// A pointer that stands in brackets.
    Address(Expr, Space),
    Literal(String),
    /// It is in the register of this result already.
    Tied(u16),
}

impl Unit<'_> {
    /// The type of the C++ operand that stands for a register. There is no constraint for predicates, nor for bytes.
    pub(super) fn register_type(&self, ty: Type) -> CType {
        match ty {
            Type::BOOL => CType::U32,
            Type::F32 | Type::F64 | Type::PTR => CType::of(ty),
            _ => CType::int(false, ty.bits(self.symbols.widths).max(16)),
        }
    }

    pub(super) fn put_in_register(&mut self, value: Expr, ty: Type) -> Expr {
        let register = self.register_type(ty);
        match ty {
            Type::Ptr(space) if space != Space::Generic => self.address_of(value, space).cast(register),
            _ if value.ty.int_bits() == register.int_bits() && value.ty != CType::Bool => value,
            _ => value.cast(register),
        }
    }

    pub(super) fn take_from_register(&mut self, register: Expr, ty: Type) -> Expr {
        match ty {
            Type::BOOL => register.test("!=", "==", Expr::constant(0, CType::I32)),
            Type::Ptr(space) if space != Space::Generic => self.pointer_at(register, space),
            _ => register,
        }
    }

    /// The bits that the IR has for a pointer: its address within its own space.
    pub(super) fn address_of(&mut self, pointer: Expr, space: Space) -> Expr {
        let ty = CType::int(false, self.symbols.widths.bits(space));
        match space {
            Space::Generic | Space::Tensor => pointer.cast(ty),
            _ => {
                let body = format!("return ({ty}){};", self.cvta(Expr::word("p", CType::Pointer), space, true).text);
                let name = self.function(
                    &format!("{}_address", space_name(space)),
                    &format!("{ty} {OWN_NAME}(char* p)"),
                    &[body],
                );
                Expr::call(&name, [pointer], ty)
            }
        }
    }

    /// The inverse of [`Self::address_of`].
    pub(super) fn pointer_at(&mut self, address: Expr, space: Space) -> Expr {
        let ty = CType::int(false, self.symbols.widths.bits(space));
        match space {
            Space::Generic => address.cast(CType::Pointer),
            Space::Tensor => address,
            _ => {
                let body = format!("return (char*){};", self.cvta(Expr::word("address", ty), space, false).text);
                let name = self.function(
                    &format!("{}_pointer", space_name(space)),
                    &format!("char* {OWN_NAME}({ty} address)"),
                    &[body],
                );
                Expr::call(&name, [address.converted(ty)], CType::Pointer)
            }
        }
    }

    fn cvta(&mut self, from: Expr, space: Space, into_space: bool) -> Expr {
        let name = space_name(space);
        match (space, into_space) {
            (Space::SharedCluster, true) => {
                self.instruction("cvta.to.shared::cluster.u64", vec![(from, Type::PTR)], Type::I64)
            }
            (Space::SharedCluster, false) => {
                self.instruction("cvta.shared::cluster.u64", vec![(from, Type::I64)], Type::PTR)
            }
            (_, true) => Expr::call(&format!("__cvta_generic_to_{name}"), [from], CType::U64),
            (_, false) => Expr::call(&format!("__cvta_{name}_to_generic"), [from], CType::Pointer),
        }
    }

    /// Infinities and the usual NaN, which NVRTC has no words for.
    pub(super) fn named_float(&mut self, bits: u64, ty: CType) -> Option<Expr> {
        let (width, infinity, nan) =
            if ty == CType::Float { (32, 0xff << 23, 0x1ff << 22) } else { (64, 0x7ff << 52, 0xfff << 51) };
        let magnitude = bits & !(1 << (width - 1));
        let name = if magnitude == infinity {
            "infinity"
        } else if bits == nan {
            "nan"
        } else {
            return None;
        };
        let body = format!("return {};", Expr::constant(magnitude, ty).text);
        let name = self.function(&format!("{name}_f{width}"), &format!("{ty} {OWN_NAME}()"), &[body]);
        let call = Expr::call(&name, [], ty);
        Some(if bits == magnitude { call } else { call.prefixed("-", ty) })
    }

    fn function(&mut self, wish: &str, header: &str, body: &[String]) -> String {
        let mut text = format!("__device__ __forceinline__ {header}\n{{\n");
        body.iter().flat_map(|statement| statement.lines()).for_each(|line| write_line(&mut text, 1, line));
        self.helpers.define(wish, text + "}\n", &mut self.namer)
    }

    /// The result of one instruction without effects.
    pub(super) fn instruction(&mut self, opcode: &str, args: Vec<(Expr, Type)>, result: Type) -> Expr {
        let operands = std::iter::once(Piece::Result(0)).chain((0..args.len() as u16).map(Piece::Argument));
        let args = args.into_iter().map(|(value, ty)| Argument::Register(value, ty)).collect();
        let template = &template(opcode, operands.map(|operand| vec![operand]));
        self.call_assembly(opcode, Statement { template, effects: Effects::PURE, results: vec![result], args })
    }

    /// A call of a helper that holds the statement, which has at most one result and no tied argument.
    pub(super) fn call_assembly(&mut self, wish: &str, mut statement: Statement<'_>) -> Expr {
        let (mut params, mut args, mut wish) = (Vec::new(), Vec::new(), wish.to_owned());
        for argument in &mut statement.args {
            let (value, ty) = match argument {
                Argument::Register(value, ty) => (value, CType::of(*ty)),
                Argument::Address(value, space) => (value, CType::of(Type::Ptr(*space))),
                Argument::Literal(text) => {
                    wish.extend(["_", text]);
                    continue;
                }
                Argument::Tied(_) => unreachable!("a helper has no tied argument"),
            };
            let name =
                if args.len() < 26 { char::from(b'a' + args.len() as u8).into() } else { format!("a{}", args.len()) };
            params.push(format!("{ty} {name}"));
            args.push(std::mem::replace(value, Expr::word(name, ty)).converted(ty));
        }
        let result = statement.results.first().map(|&ty| (Expr::word("result", self.register_type(ty)), ty));
        let reads_memory = !statement.effects.reads.is_empty();
        let mut body =
            vec![self.assembly(statement, result.as_slice().iter().map(|result| result.0.clone()).collect()).text];
        let (mut ty, mut type_name) = (CType::Other, "void");
        if let Some((register, result)) = result {
            body.insert(0, format!("{} result;", register.ty));
            body.push(format!("return {};", self.take_from_register(register, result).text));
            ty = CType::of(result);
            type_name = ty.name();
        }
        let name = self.function(&wish, &format!("{type_name} {OWN_NAME}({})", params.join(", ")), &body);
        let mut call = Expr::call(&name, args, ty);
        call.reads_memory |= reads_memory;
        call
    }

    /// An `asm` statement that writes to `outputs`, which are variables of the results' register types.
    pub(super) fn assembly(&mut self, statement: Statement<'_>, outputs: Vec<Expr>) -> Expr {
        let Statement { template, effects, results, args } = statement;
        let mut operands = Operands::default();
        // nvcc may give an output an input's register, which a later instruction of the statement could still need.
        let ends = |piece: &Piece| if let Piece::Text(text) = piece { text.matches(';').count() } else { 0 };
        let modes = if template.iter().map(ends).sum::<usize>() > 1 { ["=&", "+&"] } else { ["=", "+"] };
        let mut result_names = Vec::new();
        for (index, (output, &ty)) in outputs.into_iter().zip(&results).enumerate() {
            let is_tied = args.iter().any(|arg| matches!(arg, Argument::Tied(result) if usize::from(*result) == index));
            result_names.push(operands.add(modes[usize::from(is_tied)], output, ty));
        }
        let names: Vec<(String, &str)> = (args.into_iter())
            .map(|argument| match argument {
                Argument::Register(value, ty) => {
                    (operands.add("", self.put_in_register(value, ty), ty), ty.space().map_or("", Space::suffix))
                }
                Argument::Address(pointer, space) => {
                    let address = self.put_in_register(pointer, Type::Ptr(space));
                    (format!("[{}]", operands.add("", address, Type::Ptr(space))), space.suffix())
                }
                Argument::Literal(text) => (text, ""),
                Argument::Tied(result) => (result_names[usize::from(result)].clone(), ""),
            })
            .collect();

        let mut text = String::new();
        for piece in template {
            match *piece {
                Piece::Text(ref piece) => {
                    text += &piece.replace('%', "%%").replace(|c: char| !c.is_ascii() || c == '\0', "?")
                }
                Piece::Result(index) => text += &result_names[usize::from(index)],
                Piece::Argument(index) => text += &names[usize::from(index)].0,
                Piece::SpaceOf(index) => text += names[usize::from(index)].1,
                // The braces below keep the copies of a label apart.
                Piece::Unique => text += "0",
            }
        }
        let Operands { list, exprs, before, after } = operands;
        let mut lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        if !before.is_empty() || template.contains(&Piece::Unique) {
            lines.splice(..0, std::iter::once("{").chain(before.iter().map(String::as_str)));
            lines.extend(after.iter().map(String::as_str).chain(["}"]));
        }
        Expr::made_of(spell(&lines, list.split_at(results.len()), effects), CType::Other, &exprs)
    }
}

/// An instruction's template, from its opcode and the pieces of each operand.
pub fn template(opcode: &str, operands: impl IntoIterator<Item = Vec<Piece>>) -> Vec<Piece> {
    let mut pieces = vec![Piece::Text(opcode.into())];
    for (index, operand) in operands.into_iter().enumerate() {
        pieces.push(Piece::Text(if index == 0 { " " } else { ", " }.into()));
        pieces.extend(operand);
    }
    pieces.push(Piece::Text(";".into()));
    pieces
}

#[derive(Default)]
struct Operands {
    /// Each with its constraint.
    list: Vec<String>,
    exprs: Vec<Expr>,
    /// What moves predicates in and out of their words.
    before: Vec<String>,
    after: Vec<String>,
}

impl Operands {
    /// Gives what the text calls the operand. `mode` is empty for an input, and starts with `=` or `+` for an output.
    fn add(&mut self, mode: &str, operand: Expr, ty: Type) -> String {
        let letter = match operand.ty {
            CType::Float => 'f',
            CType::Double => 'd',
            CType::Int { bits: 16, .. } => 'h',
            CType::Int { bits: 32, .. } => 'r',
            _ => 'l',
        };
        let number = self.list.len();
        self.list.push(format!("\"{mode}{letter}\"({})", operand.text));
        self.exprs.push(operand);
        if ty != Type::BOOL {
            return format!("%{number}");
        }
        let name = format!("predicate{number}");
        self.before.push(format!(".reg .pred {name};"));
        self.before.extend((!mode.starts_with('=')).then(|| format!("setp.ne.u32 {name}, %{number}, 0;")));
        self.after.extend((!mode.is_empty()).then(|| format!("selp.u32 %{number}, 1, 0, {name};")));
        name
    }
}

fn spell(lines: &[&str], (outputs, inputs): (&[String], &[String]), effects: Effects) -> String {
    let touches_memory = !effects.reads.union(effects.writes).is_empty();
    let keyword = if effects.volatile || effects.convergent || touches_memory { "asm volatile" } else { "asm" };
    let mut sections = vec![outputs.join(", "), inputs.join(", ")];
    sections.extend(touches_memory.then(|| "\"memory\"".to_owned()));
    let sections: Vec<String> = sections.iter().map(|section| format!(": {section}").trim_end().to_owned()).collect();
    if let [] | [_] = lines {
        let short = format!("{keyword}({} {});", quoted(lines.concat().as_bytes()), sections.join(" "));
        if short.len() <= 110 {
            return short;
        }
    }
    let strings =
        lines.iter().map(|line| quoted(format!("{line}\n").as_bytes())).chain(lines.is_empty().then(|| quoted(b"")));
    format!("{keyword}(\n    {});", strings.chain(sections).collect::<Vec<_>>().join("\n    "))
}

/// As in the names of CUDA's `__cvta` functions.
fn space_name(space: Space) -> &'static str {
    ["generic", "global", "shared", "constant", "local", "tensor", "cluster", "grid_constant"][space as usize]
}
