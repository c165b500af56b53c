//! Random values of any type.

use super::{Generator, rules};
use crate::tree::{Kind, Node};
use crate::types::{Ty, list};

const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];
const FLOATS: [f64; 14] =
    [0.0, -0.0, 1.0, 1.0, -1.0, 2.0, -2.0, 0.5, 3.0, 0.25, 10.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

impl Generator {
    pub(super) fn value(&self, ty: &Ty, depth: u32) -> Node {
        if depth == 0 || self.dice.percent(12) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        let special = match self.biased_roll(1) {
            0..7 => {
                self.dice.any(self.scope.recent.iter().filter(|node| node.kind == Kind::Value(ty.clone()))).cloned()
            }
            7..12 => Some(self.select(ty, depth)),
            12..20 => self.load(ty),
            20..27 => self.call(ty, depth),
            27..36 => self.member(ty, depth),
            36..38 if self.may_initialize(ty) => self
                .types
                .iter()
                .position(|other| other == ty)
                .map(|index| Node::value(ty, format!("load {ty}, ptr addrspace(1) @initial{index}"), [])),
            _ => None,
        };
        special.unwrap_or_else(|| match ty {
            Ty::Pointer if self.dice.percent(30) => self.select(ty, depth),
            Ty::Pointer => self.pointer(),
            Ty::Array(..) | Ty::Struct(_) | Ty::PackedStruct(_) => self.aggregate(ty, depth),
            Ty::Vector(..) if self.dice.percent(30) => self.vector(ty, depth),
            _ if ty.width() == 1 && self.dice.percent(75) => self.test(ty, depth),
            _ if self.dice.percent(25) => self.conversion(ty, depth),
            _ => self.arithmetic(ty, depth),
        })
    }

    /// llc lays out vectors, odd widths and 16-bit floats wrongly in initializers.
    fn may_initialize(&self, ty: &Ty) -> bool {
        let is_garbled = |part: &Ty| part.is_vector() || part.is_odd() || matches!(part, Ty::Half | Ty::BFloat);
        *ty != Ty::Pointer && !(self.spares_llc && ty.holds(&is_garbled))
    }

    fn leaf(&self, ty: &Ty) -> Node {
        let variable = self.dice.any(self.scope.readable.iter().filter(|variable| variable.ty == *ty));
        match variable {
            Some(variable) if !self.dice.percent(self.constant_percent) => {
                Node::operand(ty, &format!("^{}", variable.name))
            }
            _ if *ty == Ty::Pointer => self.pointer(),
            None if ty.is_number() && !self.dice.percent(self.constant_percent) => self.converted_variable(ty),
            _ => Node::operand(ty, &self.constant(ty)),
        }
    }

    /// Any integer variable, made into a number of this type.
    fn converted_variable(&self, ty: &Ty) -> Node {
        let integers = self.scope.readable.iter().filter(|variable| matches!(variable.ty, Ty::Int(_)));
        let variable = self.dice.any(integers).expect("each function has an integer");
        let bits = Ty::Int(ty.width() * ty.lanes());
        let node = self.resize(Node::operand(&variable.ty, &format!("^{}", variable.name)), &variable.ty, &bits);
        Node::value(ty, format!("bitcast {bits} $0 to {ty}"), [node])
    }

    pub(super) fn constant(&self, ty: &Ty) -> String {
        let dice = &self.dice;
        let typed = |member: &Ty| format!("{member} {}", self.constant(member));
        match ty {
            Ty::Vector(_, lane) if dice.percent(50) => ty.splat(&self.constant(lane)),
            Ty::Vector(count, lane) => format!("<{}>", list((0..*count).map(|_| typed(lane)))),
            Ty::Array(..) => format!("[{}]", list(ty.members().into_iter().map(typed))),
            Ty::Struct(fields) => format!("{{ {} }}", list(fields.iter().map(typed))),
            Ty::PackedStruct(fields) => format!("<{{ {} }}>", list(fields.iter().map(typed))),
            Ty::Int(bits) if dice.percent(10) => ty.bit(dice.roll(..*bits)),
            Ty::Int(_) => ty.int(self.integer(ty.width())),
            _ if dice.percent(70) => ty.float(dice.pick(&FLOATS)),
            Ty::Half => format!("0xH{:04X}", dice.bits() as u16 & 0xfbff),
            Ty::BFloat => format!("0xR{:04X}", dice.bits() as u16 & 0xff7f),
            Ty::Float => ty.float(f32::from_bits(dice.bits() as u32 & 0xff7f_ffff).into()),
            _ => ty.float(f64::from(dice.bits() as i32) / 1000.0),
        }
    }

    /// Mostly small, or near a power of two.
    pub(super) fn integer(&self, width: u32) -> i128 {
        let dice = &self.dice;
        if let Some(favourite) = dice.any(&self.favourites).filter(|_| dice.percent(35)) {
            return favourite + dice.pick(&[-1, 0, 0, 1]);
        }
        let near = |bit: u32| (1i128 << bit.min(126)) + dice.pick(&[-2, -1, -1, 0, 0, 1]);
        let value = match dice.roll(..10) {
            0..4 => dice.roll(..9).into(),
            4 => dice.roll(..300).into(),
            5 => near(dice.roll(..width)),
            6 => near(width - 1),
            7 => near(dice.pick(&[7, 8, 15, 16, 31, 32, 63, 64])),
            _ => dice.bits() >> dice.roll(1..128),
        };
        if dice.percent(20) { -value } else { value }
    }

    /// Makes a node of one of [`rules`], whose children have type `ty`.
    fn instantiate(&self, rule: &str, ty: &Ty, result: &Ty, depth: u32) -> Node {
        let (dice, width) = (&self.dice, ty.width());
        let shift =
            || if dice.percent(50) { dice.roll(..width) } else { dice.pick(&[1, 2, 3, 8, 16, 32, width - 1]) % width };
        let (k, j, c, d) = (shift(), shift(), self.constant(ty), self.constant(ty));
        let divisor = ty.int(self.integer(width));
        let divisor = if [ty.int(0), ty.int(-1)].contains(&divisor) { ty.int(3) } else { divisor };
        let number = |value: i8| if ty.has_floats() { ty.float(value.into()) } else { ty.int(value.into()) };
        let mut text = String::new();
        for piece in self.choose(rule).split_inclusive(|c: char| !c.is_ascii_uppercase()) {
            let (name, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(piece.len()));
            text += &match name {
                "" => String::new(),
                "T" => ty.to_string(),
                "B" => ty.with_lane(Ty::BOOL).to_string(),
                "S" => ty.suffix(),
                "C" => c.clone(),
                "D" => d.clone(),
                "N" => divisor.clone(),
                "K" => ty.int(k.into()),
                "J" => ty.int(j.into()),
                "R" => ty.int((width - k.max(1)).into()),
                "P" => ty.bit(k),
                "W" => ty.int(width.into()),
                "MIN" => ty.bit(width - 1),
                "ONE" => number(1),
                "ALL" => number(-1),
                "ZERO" => number(0),
                "NAN" => ty.float(f64::NAN),
                "TRUE" => ty.with_lane(Ty::BOOL).int(1),
                "CMP" => dice.pick(if ty.has_floats() { &FLOAT_PREDICATES[..] } else { &INTEGER_PREDICATES }).into(),
                _ => unreachable!("`{name}` in `{rule}`"),
            };
            text += rest;
        }
        let count = ["$0", "$1", "$2"].iter().rposition(|child| text.contains(child)).map_or(0, |last| last + 1);
        let is_close = matches!(ty, Ty::Int(4..)) && dice.percent(25);
        let child = |_| if is_close { self.close_to(&c, ty, depth) } else { self.value(ty, depth) };
        Node::value(result, text, (0..count).map(child).collect::<Vec<_>>())
    }

    /// An integer within two of a constant, where a rule that is off by one shows. A zero from memory hides its range.
    pub(super) fn close_to(&self, constant: &str, ty: &Ty, depth: u32) -> Node {
        let word = Ty::Int(64);
        let zero = self.resize(Node::value(&word, "load i64, ptr addrspace(1) @zero", []), &word, ty);
        let text = format!("%a = and {ty} $0, 3; %b = sub {ty} %a, 2; %c = add {ty} %b, {constant}; xor {ty} %c, $1");
        Node::value(ty, text, [self.value(ty, depth), zero])
    }

    /// Settles each `(a|b)`.
    pub(super) fn choose(&self, rule: &str) -> String {
        let choices: [usize; 12] = std::array::from_fn(|count| self.dice.roll(..count.max(1) as u32) as usize);
        let mut text = rule.to_owned();
        while let Some(bar) = text.find('|') {
            let (open, close) =
                (text[..bar].rfind('(').expect("a choice"), bar + text[bar..].find(')').expect("its end"));
            let options: Vec<_> = text[open + 1..close].split('|').collect();
            let chosen = options[choices[options.len()]].to_owned();
            text.replace_range(open..=close, &chosen);
        }
        text
    }

    fn arithmetic(&self, ty: &Ty, depth: u32) -> Node {
        let rule = match self.biased_roll(2) {
            // llc divides, truncates and multiplies, which is not exact.
            0..2 if ty.has_floats() && !self.spares_llc => "frem T $0, $1",
            _ if self.dice.percent(7) && ty.has_floats() => return self.fusable(ty, depth),
            0..10 if ty.has_floats() && ty.width() < 64 => return self.promoted(ty, depth),
            _ if ty.has_floats() => {
                // llc rounds this twice. So does lli, and so nothing could settle it.
                let is_unsettled = |rule: &str| rule.contains("fma") && *ty.lane() == Ty::BFloat && self.sm < 80;
                self.dice.any(rules::FLOAT.iter().filter(|rule| !is_unsettled(rule))).expect("there are others")
            }
            60..62 if ty.width().is_multiple_of(16) => "call T @llvm.bswap.S(T $0)",
            2..7 if ty.width() >= 4 && !ty.is_vector() => self.dice.pick(rules::GUARDED),
            7..14 if (4..=64).contains(&ty.width()) => return self.widened(ty, depth),
            14..21 if ty.width() >= 4 && !ty.is_vector() => self.dice.pick(rules::RANGES),
            21..60 if ty.width() >= 4 => self.dice.pick(rules::INTEGER),
            60..80 => self.dice.pick(&rules::LOGIC[..3]),
            _ => self.dice.pick(rules::LOGIC),
        };
        self.instantiate(rule, ty, ty, depth)
    }

    /// Arithmetic at twice the width, and one half of its result.
    fn widened(&self, ty: &Ty, depth: u32) -> Node {
        let wide = ty.with_lane(Ty::Int(2 * ty.width()));
        let shift = wide.int(self.dice.pick(&[0, 1, ty.width() - 1, ty.width(), ty.width()]).into());
        let text = self.choose(&format!(
            "%a = (zext|sext) {ty} $0 to {wide}; %b = (zext|sext) {ty} $1 to {wide}; \
             %v = (mul|add nsw|sub nsw|and|mul) {wide} %a, %b; %h = (lshr|ashr|lshr) {wide} %v, {shift}; \
             trunc {wide} %h to {ty}"
        ));
        Node::value(ty, text, [self.value(ty, depth), self.value(ty, depth)])
    }

    /// Arithmetic in a wider float, as C does it.
    fn promoted(&self, ty: &Ty, depth: u32) -> Node {
        let wide = ty.with_lane(if ty.width() == 16 && self.dice.percent(70) { Ty::Float } else { Ty::Double });
        let (test, constant) = (ty.with_lane(Ty::BOOL), self.constant(&wide));
        let other = self.dice.pick(&["%b", &constant]);
        let text = format!(
            "%a = fpext {ty} $0 to {wide}; %b = fpext {ty} $1 to {wide}; %v = {} {wide} %a, {other}; \
             %c = fcmp {} {wide} %a, {other}; %n = fptrunc {wide} %v to {ty}; select {test} %c, {ty} %n, {ty} $1",
            self.dice.pick(&["fadd", "fsub", "fmul", "fdiv"]),
            self.dice.pick(&FLOAT_PREDICATES)
        );
        Node::value(ty, text, [self.value(ty, depth), self.value(ty, depth)])
    }

    /// A product and a sum of numbers so small that fusing them changes nothing.
    fn fusable(&self, ty: &Ty, depth: u32) -> Node {
        let small = ty.with_lane(Ty::Int(4));
        let text = self.choose(&format!(
            "%a = sitofp {small} $0 to {ty}; %b = sitofp {small} $1 to {ty}; %c = sitofp {small} $2 to {ty}; \
             %m = fmul contract {ty} %a, %b; %n = fneg contract {ty} %m; \
             %s = (fadd|fsub|fsub) (contract|fast|contract|contract|nsz contract) {ty} (%m, %c|%c, %m|%n, %c|%c, %n); \
             %i = fptosi {ty} %s to {int}; sitofp {int} %i to {ty}",
            int = ty.with_lane(Ty::Int(16)),
        ));
        Node::value(ty, text, [0; 3].map(|_| self.value(&small, depth)))
    }

    fn test(&self, ty: &Ty, depth: u32) -> Node {
        let of = ty.with_lane(self.scalar_type());
        match self.dice.roll(..100) {
            0..10 => {
                let (yes, no) = (ty.int(1), ty.int(0));
                let (yes, no) = self.dice.pick(&[("$1", &*no), (&*yes, "$1")]);
                let text = format!("select {ty} $0, {ty} {yes}, {ty} {no}");
                Node::value(ty, text, [self.value(ty, depth), self.value(ty, depth)])
            }
            10..18 if !ty.is_vector() => {
                let text = "%c = freeze i1 $0; a:; br i1 %c, label (%b|%e), label (%e|%b); b:; %v = and i1 $1, true; \
                 d:; e:; phi i1 [ (false|true), %a ], [ %v, %d ]";
                Node::value(ty, self.choose(text), [self.value(ty, depth), self.value(ty, depth)])
            }
            18..30 if of.has_floats() => {
                let classes = self.dice.roll(..256) << 2 | self.dice.pick(&[0, 3]);
                self.instantiate(&format!("call B @llvm.is.fpclass.S(T $0, i32 {classes})"), &of, ty, depth)
            }
            _ if of.has_floats() => self.instantiate(self.dice.pick(rules::FLOAT_TESTS), &of, ty, depth),
            _ => self.instantiate(self.dice.pick(rules::INTEGER_TESTS), &of, ty, depth),
        }
    }

    fn select(&self, ty: &Ty, depth: u32) -> Node {
        let test = if self.dice.percent(60) { ty.with_lane(Ty::BOOL) } else { Ty::BOOL };
        let children = [self.value(&test, depth.max(1)), self.value(ty, depth), self.value(ty, depth)];
        Node::value(ty, format!("select {test} $0, {ty} $1, {ty} $2"), children)
    }

    /// Converts between integers of the same shape.
    pub(super) fn resize(&self, node: Node, from: &Ty, to: &Ty) -> Node {
        let text = match from.width().cmp(&to.width()) {
            std::cmp::Ordering::Equal => return node,
            std::cmp::Ordering::Less if from.width() > 1 && self.dice.percent(10) => {
                format!("%a = lshr {from} $0, {}; zext nneg {from} %a to {to}", from.int(1))
            }
            std::cmp::Ordering::Less => format!("(zext|sext) {from} $0 to {to}"),
            std::cmp::Ordering::Greater if self.dice.percent(15) => {
                let shift = from.int((from.width() - to.width()).into());
                format!("%a = (lshr|ashr) {from} $0, {shift}; trunc (nuw|nsw) {from} %a to {to}")
            }
            std::cmp::Ordering::Greater => format!("trunc {from} $0 to {to}"),
        };
        Node::value(to, self.choose(&text), [node])
    }

    /// The same value, or one where it is a NaN.
    pub(super) fn without_nans(&self, node: Node, ty: &Ty) -> Node {
        if !ty.has_floats() {
            return node;
        }
        let (test, one) = (ty.with_lane(Ty::BOOL), ty.float(1.0));
        Node::new(Kind::Fixed, format!("%c = fcmp uno {ty} $0, {one}; select {test} %c, {ty} {one}, {ty} $0"), [node])
    }

    fn conversion(&self, ty: &Ty, depth: u32) -> Node {
        let bits = ty.width() * ty.lanes();
        if self.dice.percent(20) {
            let same_size =
                self.types.iter().filter(|other| other.is_number() && other.width() * other.lanes() == bits);
            let from = self.dice.any(same_size.cloned().chain([Ty::Int(bits)])).expect("there is the integer");
            let operand = self.without_nans(self.value(&from, depth), &from);
            return Node::value(ty, format!("bitcast {from} $0 to {ty}"), [operand]);
        }
        let from = ty.with_lane(self.scalar_type());
        // llc has no library for more than 64 bits, and tests a float against zero to make an `i1` of it.
        let is_beyond_llc =
            from.has_floats() != ty.has_floats() && (from.width().max(ty.width()) > 64 || ty.width() == 1);
        if self.spares_llc && is_beyond_llc {
            return self.arithmetic(ty, depth);
        }
        let operand = self.value(&from, depth);
        let text = match (from.has_floats(), ty.has_floats()) {
            (false, false) => return self.resize(operand, &from, ty),
            (false, true) => format!("(sitofp|uitofp) {from} $0 to {ty}"),
            (true, false) if self.dice.percent(50) => {
                format!("call {ty} @llvm.(fptosi|fptoui).sat.{}.{}({from} $0)", ty.suffix(), from.suffix())
            }
            (true, false) => {
                let (test, limit) = (ty.with_lane(Ty::BOOL), 2f64.powi(ty.width() as i32 - 1));
                let limit = from.float(limit.min(if *from.lane() == Ty::Half { 32768.0 } else { 2f64.powi(127) }));
                format!(
                    "%a = call {from} @llvm.fabs.{}({from} $0); %c = fcmp olt {from} %a, {limit}; \
                     %v = (fptosi|fptoui) {from} ($0|%a) to {ty}; select {test} %c, {ty} %v, {ty} {}",
                    from.suffix(),
                    ty.int(1)
                )
            }
            (true, true) if from.width() == ty.width() => return self.arithmetic(ty, depth),
            (true, true) => {
                format!("{} {from} $0 to {ty}", if from.width() < ty.width() { "fpext" } else { "fptrunc" })
            }
        };
        Node::value(ty, self.choose(&text), [operand])
    }

    fn vector(&self, ty: &Ty, depth: u32) -> Node {
        let (lane, count) = (ty.lane(), ty.lanes());
        match self.dice.roll(..10) {
            0 => Node::value(
                ty,
                format!("call {ty} @llvm.vector.reverse.{}({ty} $0)", ty.suffix()),
                [self.value(ty, depth)],
            ),
            1..5 => {
                let children = [self.value(ty, depth), self.value(lane, depth), self.bounded(32, count - 1)];
                Node::value(ty, format!("insertelement {ty} $0, {lane} $1, i32 $2"), children)
            }
            5 => {
                let text = format!(
                    "%a = insertelement {ty} poison, {lane} $0, i64 0; \
                     shufflevector {ty} %a, {ty} poison, <{count} x i32> zeroinitializer"
                );
                Node::value(ty, text, [self.value(lane, depth)])
            }
            _ => {
                let from = Ty::Vector(self.dice.pick(&[count, count, 2, 3, 4]), lane.clone().into());
                let mask = list((0..count).map(|_| format!("i32 {}", self.dice.roll(..2 * from.lanes()))));
                let text = format!("shufflevector {from} $0, {from} $1, <{count} x i32> <{mask}>");
                Node::value(ty, text, [self.value(&from, depth), self.value(&from, depth)])
            }
        }
    }

    fn aggregate(&self, ty: &Ty, depth: u32) -> Node {
        let members = ty.members();
        let index = self.dice.roll(..members.len() as u32);
        let member = members[index as usize];
        let children = [self.value(ty, depth), self.value(member, depth)];
        Node::value(ty, format!("insertvalue {ty} $0, {member} $1, {index}"), children)
    }

    /// A part of a vector or an aggregate, or a reduction.
    fn member(&self, ty: &Ty, depth: u32) -> Option<Node> {
        let holds = |whole: &&Ty| whole.is_vector() && whole.lane() == ty || whole.members().contains(&ty);
        let whole = self.dice.any(self.types.iter().filter(holds))?;
        let (operand, suffix) = (self.value(whole, depth), whole.suffix());
        let text = if !whole.is_vector() {
            let places = whole.members().into_iter().enumerate().filter(|(_, member)| *member == ty);
            format!("extractvalue {whole} $0, {}", self.dice.any(places)?.0)
        } else if self.dice.percent(70) {
            let children = [operand, self.bounded(32, whole.lanes() - 1)];
            return Some(Node::value(ty, format!("extractelement {whole} $0, i32 $1"), children));
        } else if ty.has_ints() {
            format!("call {ty} @llvm.vector.reduce.(add|mul|and|or|xor|smax|smin|umax|umin).{suffix}({whole} $0)")
        } else if self.dice.percent(50) {
            format!("call {ty} @llvm.vector.reduce.(fadd|fmul).{suffix}({ty} {}, {whole} $0)", self.constant(ty))
        } else {
            format!("call {ty} @llvm.vector.reduce.(fmaximum|fminimum).{suffix}({whole} $0)")
        };
        Some(Node::value(ty, self.choose(&text), [operand]))
    }

    /// An integer from 0 to `most`, which is below 128. The compiler may or may not be able to tell.
    pub(super) fn bounded(&self, width: u32, most: u32) -> Node {
        let ty = Ty::Int(width);
        let widen = |from: u32, operand: &str| match from.cmp(&width) {
            std::cmp::Ordering::Equal => format!("=> {operand}"),
            std::cmp::Ordering::Less => format!("(zext|sext|zext nneg) i{from} {operand} to {ty}"),
            std::cmp::Ordering::Greater => format!("(trunc|trunc nuw|trunc nsw) i{from} {operand} to {ty}"),
        };
        let index = self.dice.any(self.scope.indices.iter().filter(|index| index.most <= most));
        let text = match (self.dice.roll(..100), index) {
            (0..55, Some(index)) => widen(index.width, &format!("^{}", index.name)),
            _ if self.dice.percent(50) => format!("=> {}", self.dice.pick(&[most, self.dice.roll(..=most)])),
            _ if self.dice.percent(30) => {
                let known = self.dice.roll(..=most.min(15));
                let address = format!("getelementptr (i32, ptr addrspace(1) @numbers, i64 {known})");
                format!("%a = load i32, ptr addrspace(1) {address}; {}", widen(32, "%a"))
            }
            _ => {
                let (mask, count) = ((1 << (most + 1).ilog2()) - 1, most + 1);
                let umin = format!("call {ty} @llvm.umin.{ty}({ty} $0, {ty} {most})");
                let text = self
                    .dice
                    .pick(&[&format!("and {ty} $0, {mask}"), &format!("urem {ty} $0, {count}"), &umin])
                    .clone();
                return Node::new(Kind::Bounded, text, [self.value(&ty, self.dice.pick(&[0, 0, 1]))]);
            }
        };
        Node::new(Kind::Bounded, self.choose(&text), [])
    }

    /// An `i64` that depends on the value, or on some members of a large one.
    pub(super) fn digest(&self, node: Node, ty: &Ty) -> Node {
        let word = Ty::Int(64);
        if ty.is_number() {
            let width = ty.width() * ty.lanes();
            let (bits, wide) = (Ty::Int(width), Ty::Int(width.next_multiple_of(64)));
            let node = Node::value(&bits, format!("bitcast {ty} $0 to {bits}"), [self.without_nans(node, ty)]);
            let node = self.resize(node, &bits, &wide);
            let words = Ty::Vector(wide.width() / 64, word.clone().into());
            let text = format!(
                "%w = bitcast {wide} $0 to {words}; call i64 @llvm.vector.reduce.add.{}({words} %w)",
                words.suffix()
            );
            return if wide == word { node } else { Node::value(&word, text, [node]) };
        } else if *ty == Ty::Pointer {
            return Node::value(&word, "load i64, ptr $0", [node]);
        }
        let members = ty.members();
        // Repeating a call would multiply the time that a program takes.
        let count = if node.children.is_empty() && !node.text.contains("call") { members.len().min(3) } else { 1 };
        let parts = (0..count).map(|_| {
            let index = self.dice.roll(..members.len() as u32);
            let member = members[index as usize];
            self.digest(Node::value(member, format!("extractvalue {ty} $0, {index}"), [node.clone()]), member)
        });
        parts.reduce(|a, b| Node::value(&word, "add i64 $0, $1", [a, b])).expect("an aggregate has members")
    }
}
