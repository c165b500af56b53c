//! What front ends do: records, scoped arrays, choices of pointers, bounds checks and partly undefined values.

use super::{Generator, Object};
use crate::tree::{Definition, Node};
use crate::types::{Ty, list};

impl Generator {
    pub(super) fn idiom(&mut self) -> Option<Node> {
        match self.biased_roll(4) {
            0..18 => self.records(),
            18..28 => Some(self.scoped_array()),
            28..38 => self.choice_in_space(),
            38..48 => Some(self.partly_written()),
            48..56 => self.partly_poison(),
            56..64 => self.guarded_row(),
            64..72 => self.result_in_memory(),
            // llc reads the generic address in a list as a local one.
            72..80 if !self.spares_llc => Some(self.variadic_call()),
            80..93 => Some(self.clamps()),
            _ => Some(self.pointer_test()),
        }
    }

    /// Copies a value between typed slots, whole and by a member, and changes a member on the way.
    fn records(&mut self) -> Option<Node> {
        let variable =
            self.dice.any(self.scope.writable.iter().filter(|variable| !variable.ty.members().is_empty()))?;
        let (name, ty) = (variable.name.clone(), variable.ty.clone());
        let [first, second] = [0; 2].map(|_| format!("%record{}", self.fresh()));
        self.define(&first, &format!("alloca {ty}"));
        self.define(&second, &format!("alloca {ty}"));
        let (members, dice) = (ty.members(), &self.dice);
        let at = dice.roll(..members.len() as u32);
        let index = if matches!(ty, Ty::Array(..)) { self.bounded(32, at.min(127)) } else { Node::fixed(at) };
        let copy = format!(
            "%e = getelementptr {ty}, ptr null, i64 1; %n = ptrtoint ptr %e to i64; \
             call void @llvm.memcpy.p0.p0.i64(ptr {second}, ptr {first}, i64 %n, i1 false)"
        );
        let copy = dice.pick(&[copy, format!("%w = load {ty}, ptr {first}; store {ty} %w, ptr {second}")]);
        let (member, changed) = (members[at as usize], dice.pick(&[&first, &second]));
        let packed = member_alignment(&ty);
        let change = format!(
            "%p = getelementptr inbounds {ty}, ptr {changed}, i32 0, i32 $1; store {member} $2, ptr %p{packed}"
        );
        let steps = if dice.percent(50) {
            format!("{copy}; {change}")
        } else {
            format!("store {ty} ^{name}, ptr {second}; {change}; {copy}")
        };
        let text = format!("store {ty} $0, ptr {first}; {steps}; %v = load {ty}, ptr {second}; ^{name} = %v");
        Some(Node::statement(text, [self.value(&ty, 1), index, self.value(member, 1)]))
    }

    /// Defines a function from the lines of its body, and gives its name.
    fn define_helper(&mut self, result: &str, parameters: &str, lines: &str) -> String {
        let name = format!("@helper{}", self.fresh());
        let (linkage, inlining) = (self.dice.maybe(70, "internal "), self.dice.maybe(50, " noinline"));
        let body = lines.replace("; ", "\n  ");
        let text = format!("define {linkage}{result} {name}({parameters}){inlining} {{\n  {body}\n}}\n");
        self.globals.push(Definition { name: name.clone(), text });
        name
    }

    /// A function that returns an aggregate through an `sret` pointer.
    fn result_in_memory(&mut self) -> Option<Node> {
        let ty = self.dice.any(self.types.iter().filter(|ty| !ty.members().is_empty() && self.may_pass(ty)))?.clone();
        let at = self.dice.roll(..ty.members().len() as u32);
        let (member, slot) = (ty.members()[at as usize], format!("%record{}", self.fresh()));
        self.define(&slot, &format!("alloca {ty}"));
        let body = format!(
            "store {ty} %whole, ptr %out; %p = getelementptr {ty}, ptr %out, i32 0, i32 {at}; \
             store {member} %part, ptr %p{}; ret void",
            member_alignment(&ty)
        );
        let name =
            self.define_helper("void", &format!("ptr noalias sret({ty}) %out, {ty} %whole, {member} %part"), &body);
        let text = format!("call void {name}(ptr sret({ty}) {slot}, {ty} $0, {member} $1); load {ty}, ptr {slot}");
        Some(self.observe(Node::value(&ty, text, [self.value(&ty, 1), self.value(member, 1)]), &ty))
    }

    /// A function that hashes its variadic arguments, which have the types that C promotes to.
    fn variadic_call(&mut self) -> Node {
        let word = Ty::Int(64);
        let types: Vec<_> =
            (0..self.dice.roll(1..7)).map(|_| self.dice.pick(&[Ty::Int(32), Ty::Int(64), Ty::Double])).collect();
        // A list has three words where lli runs.
        let mut body = "%list = alloca [3 x i64]; call void @llvm.va_start.p0(ptr %list)".to_owned();
        for (at, ty) in types.iter().enumerate() {
            let cast = if ty.width() == 32 { "zext" } else { "bitcast" };
            body += &format!(
                "; %a{at} = va_arg ptr %list, {ty}; %w{at} = {cast} {ty} %a{at} to i64; %m{at} = mul i64 %h{at}, 31; \
                 %h{} = add i64 %m{at}, %w{at}",
                at + 1
            );
        }
        body += &format!("; call void @llvm.va_end.p0(ptr %list); ret i64 %h{}", types.len());
        let name = self.define_helper("i64", "i64 %h0, ...", &body);
        let arguments = list(types.iter().enumerate().map(|(at, ty)| format!("{ty} ${at}")));
        let children: Vec<_> = types.iter().map(|ty| self.without_nans(self.value(ty, 1), ty)).collect();
        self.observe(Node::value(&word, format!("call i64 (i64, ...) {name}(i64 1, {arguments})"), children), &word)
    }

    /// Choices between a number and a constant next to the one that it is compared with. Only some are clamps.
    fn clamps(&self) -> Node {
        let ty = Ty::Int(self.dice.pick(&[8, 32, 32, 64]));
        let bound = self.integer(ty.width());
        let clamp = |predicate| {
            let (limit, other) = (ty.int(bound), ty.int(bound + self.dice.pick(&[-1, 1])));
            let text =
                format!("%c = icmp {predicate} {ty} $0, {limit}; select i1 %c, {ty} ($0|{other}), {ty} ({other}|$0)");
            self.observe(Node::value(&ty, self.choose(&text), [self.close_to(&limit, &ty, 0)]), &ty)
        };
        Node::sequence(["slt", "ult", "sle", "ule", "sgt", "ugt", "sge", "uge"].map(clamp))
    }

    /// An array that lives for a few statements, between lifetime markers or on a stack that is restored.
    fn scoped_array(&mut self) -> Node {
        let slot = format!("%scoped{}", self.fresh());
        // llc crashes on a stack that grows if pointers are short.
        let (begin, end) = if self.dice.percent(75) || self.spares_llc && self.short_pointers {
            self.define(&slot, "alloca [8 x i32]");
            let mark = |edge| format!("call void @llvm.lifetime.{edge}.p0(ptr {slot})");
            (mark("start"), mark("end"))
        } else {
            (
                format!("%s = call ptr @llvm.stacksave.p0(); %n = add i32 $3, 8; {slot} = alloca i32, i32 %n"),
                "call void @llvm.stackrestore.p0(ptr %s)".into(),
            )
        };
        // Nothing may jump past the end.
        let exits = std::mem::take(&mut self.scope.exits);
        let inside = self.statements(2);
        self.scope.exits = exits;
        let text = format!(
            "{begin}; call void @llvm.memset.p0.i64(ptr {slot}, i8 3, i64 32, i1 false); \
             %p = getelementptr i32, ptr {slot}, i32 $0; store i32 $1, ptr %p; #4; \
             %q = getelementptr i32, ptr {slot}, i32 $2; %v = load i32, ptr %q; {end}; %w = zext i32 %v to i64; \
             %h = add i64 ^hash, %w; ^hash = %h"
        );
        let value = self.value(&Ty::Int(32), 1);
        Node::statement(text, [self.bounded(32, 7), value, self.bounded(32, 7), self.bounded(32, 5), inside])
    }

    /// Loads or updates through a select or a phi of pointers that need not be generic. One may be null or undefined.
    fn choice_in_space(&self) -> Option<Node> {
        let (dice, word) = (&self.dice, Ty::Int(32));
        let objects = || self.scope.objects.iter().filter(|object| object.align >= 4);
        let first = dice.any(objects())?;
        let second = dice.any(objects().filter(|object| object.space == first.space))?;
        let pointer = first.pointer_type();
        let update = format!("%w = add i32 %v, 1; store i32 %w, {pointer} %p");
        let update = dice.maybe(50 * u32::from(first.is_writable && second.is_writable), &update);
        let other = dice.pick(&["%y", "%y", "%y", "undef", if first.space < 2 { "null" } else { "poison" }]);
        let choice = if dice.percent(50) {
            format!("%p = select i1 %c, {pointer} %x, {pointer} {other}")
        } else {
            format!("a:; br i1 %c, label %b, label %j; b:; j:; %p = phi {pointer} [ {other}, %a ], [ %x, %b ]")
        };
        let is_valid = match other {
            "%y" => "or i1 %c, true".into(),
            "null" => format!("icmp ne {pointer} %p, null"),
            _ => "and i1 %c, true".into(),
        };
        let text = format!(
            "%c = freeze i1 $0; %x = getelementptr i32, {pointer} {}, i32 $1; \
             %y = getelementptr i32, {pointer} {}, i32 $2; {choice}; %k = {is_valid}; d:; \
             br i1 %k, label %t, label %e; t:; %v = load i32, {pointer} %p; {update}; e:; \
             phi i32 [ 5, %d ], [ %v, %t ]",
            first.base, second.base
        );
        let children =
            [self.value(&Ty::BOOL, 1), self.bounded(32, first.bytes / 4 - 1), self.bounded(32, second.bytes / 4 - 1)];
        Some(self.observe(Node::value(&word, text, children), &word))
    }

    /// Moves a word of which only some bytes were written, as with a structure's padding, and reads those bytes.
    fn partly_written(&mut self) -> Node {
        let [first, second] = [0; 2].map(|_| format!("%record{}", self.fresh()));
        self.define(&first, "alloca i128");
        self.define(&second, "alloca i128");
        let (bytes, whole) = self.dice.pick(&[(1, 2), (1, 4), (2, 4), (1, 8), (2, 8), (4, 8), (4, 16), (8, 16)]);
        let (part, word, offset) = (Ty::Int(8 * bytes), Ty::Int(8 * whole), bytes * self.dice.roll(..whole / bytes));
        let shift = 8 * offset;
        let read = self.dice.pick(&[
            format!("%s = lshr {word} %w, {shift}; trunc {word} %s to {part}"),
            format!(
                "store {word} %w, ptr {second}; %q = getelementptr i8, ptr {second}, i64 {offset}; load {part}, ptr %q"
            ),
            format!(
                "%v = bitcast {word} %w to <{0} x {part}>; extractelement <{0} x {part}> %v, i32 {1}",
                whole / bytes,
                offset / bytes
            ),
        ]);
        let freeze = self.dice.pick(&[format!("freeze {word} %l"), format!("bitcast {word} %l to {word}")]);
        let text = format!(
            "%p = getelementptr i8, ptr {first}, i64 {offset}; store {part} $0, ptr %p; \
             %l = load {word}, ptr {first}; %w = {freeze}; {read}"
        );
        self.observe(Node::value(&part, text, [self.value(&part, 1)]), &part)
    }

    /// Computes on a vector whose other lanes are poison or undefined, and keeps the one that is not.
    fn partly_poison(&self) -> Option<Node> {
        let ty = self.dice.any(self.types.iter().filter(|ty| ty.is_vector()))?;
        let (lane, count) = (ty.lane(), ty.lanes());
        let [from, to] = [0; 2].map(|_| self.dice.roll(..count));
        let mask = list((0..count).map(|at| if at == to { format!("i32 {from}") } else { "i32 poison".into() }));
        let op = if ty.has_floats() { "(fadd|fmul|fsub)" } else { "(add|and|or|xor|mul)" };
        let text = self.choose(&format!(
            "%a = insertelement {ty} (poison|undef), {lane} $0, i32 {from}; %b = {op} {ty} %a, $1; \
             %s = shufflevector {ty} %b, {ty} poison, <{count} x i32> <{mask}>; %c = {op} {ty} $1, %s; \
             extractelement {ty} %c, i32 {to}"
        ));
        Some(self.observe(Node::value(lane, text, [self.value(lane, 1), self.value(ty, 1)]), lane))
    }

    /// `if (i + c < n) a[i + c] += x` for several `c`, before and after other statements.
    fn guarded_row(&mut self) -> Option<Node> {
        let is_row = |object: &&Object| object.is_writable && object.align >= 4 && object.bytes >= 32;
        let object = self.dice.any(self.scope.objects.iter().filter(is_row))?.clone();
        let (pointer, id, most) = (object.pointer_type(), self.fresh(), object.bytes / 4);
        let mut text = "%i = add i32 $0, 0; %n = add i32 $1, 0; %x = add i32 $2, 0".to_owned();
        let (add, less) = (self.dice.pick(&["add", "add nsw", "add nuw nsw"]), self.dice.pick(&["slt", "ult"]));
        let count = self.dice.roll(2..6);
        for step in 0..2 * count {
            let (name, offset) = (format!("row{id}.{step}"), step % count);
            text += &format!(
                "{}; %{name}.i = {add} i32 %i, {offset}; %{name}.c = icmp {less} i32 %{name}.i, %n; \
                 br i1 %{name}.c, label %{name}, label %{name}.end; {name}:; %{name}.x = sext i32 %{name}.i to i64; \
                 %{name}.p = getelementptr inbounds i32, {pointer} {}, i64 %{name}.x; \
                 %{name}.v = load i32, {pointer} %{name}.p; %{name}.w = add i32 %{name}.v, %x; \
                 store i32 %{name}.w, {pointer} %{name}.p; {name}.end:",
                if step == count { "; #3" } else { "" },
                object.base
            );
        }
        let bounds = [self.bounded(32, most + 3), self.bounded(32, most), self.value(&Ty::Int(32), 1)];
        Some(Node::statement(text, bounds.into_iter().chain([self.statements(2)]).collect::<Vec<_>>()))
    }

    /// The order or the distance of two places in one object.
    fn pointer_test(&self) -> Node {
        let (object, word) = (self.dice.pick(&self.scope.objects), Ty::Int(32));
        let (pointer, base, last) = (object.pointer_type(), object.base, object.bytes - 1);
        let test = if self.dice.percent(50) {
            self.choose(&format!("%c = icmp (eq|ne|ult|ule|ugt|uge) {pointer} %x, %y; zext i1 %c to i32"))
        } else {
            format!(
                "%i = ptrtoint {pointer} %x to i64; %j = ptrtoint {pointer} %y to i64; %d = sub i64 %i, %j; \
                 trunc i64 %d to i32"
            )
        };
        let text = format!(
            "%b = getelementptr i8, {pointer} {base}, i32 0; %x = getelementptr i8, {pointer} %b, i32 $0; \
             %y = getelementptr inbounds i8, {pointer} %b, i64 $1; {test}"
        );
        self.observe(Node::value(&word, text, [self.bounded(32, last), self.bounded(64, last)]), &word)
    }
}

/// What an access to a member of `whole` must add to its operands.
fn member_alignment(whole: &Ty) -> &'static str {
    if matches!(whole, Ty::PackedStruct(_)) { ", align 1" } else { "" }
}
