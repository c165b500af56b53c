//! Addresses and accesses. Each stays inside an object that only its own thread writes.

use super::{Generator, Index};
use crate::tree::{Kind, Node};
use crate::types::Ty;

/// Memory whose bytes all have values, and which may be accessed with any type.
#[derive(Clone, Debug)]
pub struct Object {
    /// An operand that points to its start.
    pub base: String,
    pub space: u32,
    pub bytes: u32,
    pub align: u32,
    pub is_writable: bool,
    /// Atomic operations are not defined on the stack.
    pub may_be_stack: bool,
}

impl Object {
    pub fn new(base: &str, space: u32, bytes: u32) -> Self {
        Self { base: base.into(), space, bytes, align: 16, is_writable: true, may_be_stack: false }
    }

    pub fn pointer_type(&self) -> String {
        if self.space == 0 { "ptr".into() } else { format!("ptr addrspace({})", self.space) }
    }

    /// Its start, as a value of [`Ty::Pointer`].
    pub fn generic(&self) -> Node {
        self.cast(Node::fixed(&self.base))
    }

    fn cast(&self, pointer: Node) -> Node {
        let cast = format!("addrspacecast {} $0 to ptr", self.pointer_type());
        Node::value(&Ty::Pointer, if self.space == 0 { "=> $0" } else { &cast }, [pointer])
    }

    pub fn can_be_pointee(&self) -> bool {
        self.is_writable && self.align == 16 && self.bytes >= Ty::POINTEE_BYTES
    }
}

/// Element `index * scale + offset` of an object.
#[derive(Clone)]
struct Place {
    object: Object,
    element_bytes: u32,
    index: Node,
    width: u32,
    scale: u32,
    offset: u32,
    /// The lines that turn `%m`, the scaled index, and the offset `OFFSET` into an address.
    arithmetic: String,
}

impl Place {
    fn address(&self) -> Node {
        let Self { width, scale, arithmetic, offset, .. } = self;
        let arithmetic = arithmetic.replace("OFFSET", &offset.to_string());
        Node::new(Kind::Fixed, format!("%m = mul nuw nsw i{width} $0, {scale}; {arithmetic}"), [self.index.clone()])
    }

    fn align(&self) -> u32 {
        1 << (self.object.align | (self.scale * self.element_bytes) | (self.offset * self.element_bytes))
            .trailing_zeros()
    }
}

impl Generator {
    fn object(&self, bytes: u32, writes: bool) -> Option<&Object> {
        self.dice
            .any(self.scope.objects.iter().filter(|object| object.bytes >= bytes && (object.is_writable || !writes)))
    }

    /// A place that `bytes` follow.
    fn place(&self, object: &Object, element_bytes: u32, bytes: u32) -> Place {
        let (dice, last) = (&self.dice, (object.bytes - bytes) / element_bytes);
        let (width, scale) = (dice.pick(&[32, 32, 32, 64, 64, 16]), dice.pick(&[1, 1, 1, 2, 3, 4, 4, 8]));
        let is_simple = self.has_simple_slots && object.may_be_stack;
        let offset = if dice.percent(50) { 0 } else { dice.roll(..=last.min(8)) };
        let indices = std::iter::repeat_with(|| self.bounded(width, (last - offset) / scale));
        let is_plain =
            |index: &Node| index.children.is_empty() && !index.text.contains("^n") && !index.text.contains("load");
        let index = indices.take(8).find(|index| !is_simple || is_plain(index)).unwrap_or(Node::fixed(0));
        let (ty, pointer, base) = (Ty::Int(width), object.pointer_type(), &object.base);
        let element = match element_bytes {
            1 | 2 | 4 | 8 if dice.percent(70) => format!("i{}", 8 * element_bytes),
            _ => format!("[{element_bytes} x i8]"),
        };
        let step =
            format!("getelementptr {} {element}, {pointer}", dice.pick(&["", "inbounds", "inbounds", "inbounds nuw"]));
        let loose = format!("getelementptr {element}, {pointer}");
        let add = dice.pick(&["add", "add nsw", "add nsw", "add nuw", "add nuw nsw"]);
        let extend = dice.pick(&["sext", "sext", "zext", "zext nneg"]);
        // Hidden from the compiler, these make a sum that wraps, or a negative index.
        let hidden = |slot: u32| {
            format!("%h = load i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @edges, i64 {slot})")
        };
        let arithmetic = match dice.roll(if is_simple { 2..12 } else { 0..12 }) {
            0 if width == 32 => format!(
                "{}; %s = add nsw i32 %m, %h; %k = add i32 OFFSET, 2; %t = add nsw i32 %s, %k; \
                 %x = {extend} i32 %t to i64; {step} {base}, i64 %x",
                hidden(0)
            ),
            1 if width == 32 => format!(
                "{}; %s = add nuw i32 %m, %h; %k = add i32 OFFSET, -2147483646; %t = add i32 %s, %k; \
                 %x = {extend} i32 %t to i64; {step} {base}, i64 %x",
                hidden(1)
            ),
            2 => format!(
                "%s = sub nsw {ty} %m, 5; %p = {loose} {base}, {ty} %s; %k = add i64 OFFSET, 5; {loose} %p, i64 %k"
            ),
            3 => format!("%p = {step} {base}, {ty} %m; {step} %p, i64 OFFSET"),
            4 => format!("%p = {step} {base}, i32 OFFSET; {step} %p, {ty} %m"),
            5 if !is_simple && width == 64 && object.space < 2 => format!(
                "%s = {add} i64 %m, OFFSET; %b = mul i64 %s, {element_bytes}; %i = ptrtoint {pointer} {base} to i64; \
                 %j = add i64 %i, %b; inttoptr i64 %j to {pointer}"
            ),
            _ if width == 64 || dice.percent(20) => format!("%s = {add} {ty} %m, OFFSET; {step} {base}, {ty} %s"),
            _ => format!("%s = {add} {ty} %m, OFFSET; %x = {extend} {ty} %s to i64; {step} {base}, i64 %x"),
        };
        Place { object: object.clone(), element_bytes, index, width, scale, offset, arithmetic }
    }

    /// A place for one value: mostly an element of an array of them, sometimes a misaligned one.
    fn place_for(&self, ty: &Ty, writes: bool) -> Option<Place> {
        let bytes = ty.plain_bytes()?;
        let element_bytes = if self.dice.percent(85) { bytes } else { self.dice.pick(&[1, 2, 4]) };
        Some(self.place(self.object(bytes, writes)?, element_bytes, bytes))
    }

    /// The operands of a load or a store from the pointer on.
    fn access(&self, place: &Place, child: u32) -> String {
        let natural = 1 << place.element_bytes.trailing_zeros();
        let align = if self.dice.percent(50) { place.align() } else { place.align().min(natural) };
        format!("{} ${child}, align {align}", place.object.pointer_type())
    }

    fn volatility(&self, place: &Place) -> &'static str {
        self.dice.maybe(if place.object.is_writable { 2 } else { 0 }, "volatile ")
    }

    fn load_from(&self, ty: &Ty, place: &Place) -> Node {
        Node::value(ty, format!("load {}{ty}, {}", self.volatility(place), self.access(place, 0)), [place.address()])
    }

    fn store_to(&self, ty: &Ty, place: &Place, value: Node) -> Node {
        let text = format!("store {}{ty} $0, {}", self.volatility(place), self.access(place, 1));
        Node::statement(text, [self.without_nans(value, ty), place.address()])
    }

    pub(super) fn load(&self, ty: &Ty) -> Option<Node> {
        Some(self.load_from(ty, &self.place_for(ty, false)?))
    }

    pub(super) fn pointer(&self) -> Node {
        let object = self.dice.any(self.scope.objects.iter().filter(|object| object.can_be_pointee()));
        let object = object.expect("each function has such an object");
        if self.dice.percent(50) {
            return object.generic();
        }
        object.cast(self.place(object, 16, Ty::POINTEE_BYTES).address())
    }

    /// A type to store. The NaNs inside an array could not be taken out.
    fn stored_type(&self) -> Ty {
        let plain =
            self.types.iter().filter(|ty| ty.plain_bytes().is_some() && ty.members().iter().all(|m| m.has_ints()));
        let usual = Ty::Int(self.dice.pick(&[8, 16, 32, 32, 64]));
        self.dice.any(plain.cloned().chain([usual])).expect("there is the usual type")
    }

    pub(super) fn memory_statement(&mut self) -> Option<Node> {
        let ty = self.stored_type();
        match self.biased_roll(3) {
            0..15 => self.meeting(&ty),
            15..30 => Some(self.store_to(&ty, &self.place_for(&ty, true)?, self.value(&ty, 2))),
            30..45 => self.update(&ty),
            45..70 => self.neighbours(&ty),
            70..85 => self.copy(),
            85..90 => self.atomic(),
            90..93 => self.masked(),
            93..95 => self.gather(),
            _ => self.walk(),
        }
    }

    /// Accesses the same bytes, or nearly, by way of two pointers that may be equal.
    fn meeting(&self, ty: &Ty) -> Option<Node> {
        let first = self.place_for(ty, true)?;
        let is_alias = |object: &&Object| {
            let bases = [&*object.base, &*first.object.base];
            bases == ["%out", "%alias"]
                || bases == ["%alias", "%out"]
                || bases.iter().any(|base| base.starts_with('^') || base.starts_with("%arg"))
        };
        let other_ty = if self.dice.percent(60) { ty.clone() } else { self.stored_type() };
        let bytes = other_ty.plain_bytes()?;
        let aliases =
            self.scope.objects.iter().filter(is_alias).filter(|object| object.is_writable && object.bytes >= bytes);
        let object = self.dice.any(aliases).unwrap_or(&first.object);
        let offset = (first.offset * first.element_bytes).min(object.bytes.checked_sub(bytes)?);
        let second = Place { offset, index: Node::fixed(0), ..self.place(object, 1, bytes) };
        let accesses = [(ty, &first), (&other_ty, &second), (ty, &first)].map(|(ty, place)| {
            if self.dice.percent(50) {
                self.observe(self.load_from(ty, place), ty)
            } else {
                self.store_to(ty, place, self.value(ty, 1))
            }
        });
        Some(Node::sequence(accesses))
    }

    /// `a[i] += x`.
    fn update(&self, ty: &Ty) -> Option<Node> {
        let place = self.place_for(ty, true).filter(|_| ty.is_number())?;
        let op = if ty.has_floats() { "fadd" } else { self.dice.pick(&["add", "xor"]) };
        let sum = Node::value(ty, format!("{op} {ty} $0, $1"), [self.load_from(ty, &place), self.value(ty, 1)]);
        Some(self.store_to(ty, &place, sum))
    }

    /// Accesses of adjacent elements of two arrays that may overlap, in any order and with others between them.
    fn neighbours(&mut self, ty: &Ty) -> Option<Node> {
        let (bytes, count) = (ty.plain_bytes().filter(|_| ty.is_number())?, self.dice.pick(&[2, 2, 3, 4, 4, 8]));
        let [from, to] =
            [false, true].map(|writes| Some(self.place(self.object(bytes * count, writes)?, bytes, bytes * count)));
        let (mut places, mut statements) = ([from?, to?], Vec::new());
        for place in &mut places {
            let name = self.declare("n", &Ty::Int(place.width), "0").name;
            let read = Node::new(Kind::Bounded, format!("=> ^{name}"), []);
            statements.push(Node::statement(format!("^{name} = $0"), [std::mem::replace(&mut place.index, read)]));
        }
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for element in 0..count {
            let [from, to] = places.clone().map(|place| Place { offset: place.offset + element, ..place });
            let name = self.declare("t", ty, ty.zero()).name;
            loads.push(Node::statement(format!("^{name} = $0"), [self.load_from(ty, &from)]));
            let loaded = Node::operand(ty, &format!("^{name}"));
            stores.push(self.store_to(ty, &to, if self.dice.percent(80) { loaded } else { self.value(ty, 1) }));
        }
        let mut accesses: Vec<_> = if self.dice.percent(60) {
            loads.into_iter().chain(stores).collect()
        } else {
            loads.into_iter().zip(stores).flat_map(<[Node; 2]>::from).collect()
        };
        if self.dice.percent(40) {
            let other = self.stored_type();
            let other = if self.dice.percent(50) { self.update(&other) } else { self.copy() };
            let at = self.dice.roll(..accesses.len() as u32) as usize;
            accesses.splice(at..at, other);
        }
        if self.dice.percent(20) {
            self.dice.shuffle(&mut accesses);
        }
        statements.extend(accesses);
        Some(Node::sequence(statements))
    }

    fn copy(&self) -> Option<Node> {
        let bytes = self.dice.pick(&[1, 3, 4, 7, 8, 8, 12, 16, 16, 24, 32, 40, 64, 100]);
        let element_bytes = self.dice.pick(&[1, 4, 4, 8, 16]);
        let [to, from] =
            [true, false].map(|writes| Some(self.place(self.object(bytes, writes)?, element_bytes, bytes)));
        let (to, from, width) = (to?, from?, self.dice.pick(&[32, 64, 64]));
        // llc drops a move of unknown length between two spaces.
        let is_beyond_llc = from.object.is_writable && from.object.space != to.object.space;
        let length = if self.dice.percent(75) || self.spares_llc && is_beyond_llc {
            Node::new(Kind::Bounded, format!("=> {bytes}"), [])
        } else {
            self.bounded(width, bytes)
        };
        let operand =
            |place: &Place, child: u32| format!("{} align {} ${child}", place.object.pointer_type(), place.align());
        let (target, space) = (operand(&to, 0), to.object.space);
        if self.dice.percent(30) {
            let text = format!("call void @llvm.memset.p{space}.i{width}({target}, i8 $1, i{width} $2, i1 false)");
            return Some(Node::statement(text, [to.address(), self.value(&Ty::Int(8), 0), length]));
        }
        let is_slot = |place: &Place| place.object.base.starts_with("%slot");
        let are_apart =
            !from.object.is_writable || is_slot(&to) && is_slot(&from) && to.object.base != from.object.base;
        let text = format!(
            "call void @llvm.{}.p{space}.p{}.i{width}({target}, {}, i{width} $2, i1 false)",
            if are_apart { "memcpy" } else { "memmove" },
            from.object.space,
            operand(&from, 1)
        );
        Some(Node::statement(text, [to.address(), from.address(), length]))
    }

    fn atomic(&self) -> Option<Node> {
        let object =
            self.dice.any(self.scope.objects.iter().filter(|object| object.is_writable && !object.may_be_stack))?;
        if self.dice.percent(25) {
            return Some(self.float_atomic(object));
        }
        let bytes = self.dice.pick(&[1, 2, 4, 4, 4, 8, 8]);
        let (ty, place, pointer) = (Ty::Int(8 * bytes), self.place(object, bytes, bytes), object.pointer_type());
        let order = self.dice.pick(&["monotonic", "monotonic", "acq_rel", "seq_cst"]);
        let operations =
            ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"];
        let text = if self.dice.percent(75) {
            format!("atomicrmw {} {pointer} $0, {ty} $1 {order}", self.dice.pick(&operations))
        } else {
            self.choose(&format!(
                "%o = load {ty}, {pointer} $0; %e = and {ty} %o, (-1|-2|$1); \
                 %p = cmpxchg {pointer} $0, {ty} %e, {ty} $1 {order} monotonic; \
                 %v = extractvalue {{ {ty}, i1 }} %p, 0; %s = extractvalue {{ {ty}, i1 }} %p, 1; \
                 select i1 %s, {ty} 7, {ty} %v"
            ))
        };
        Some(self.observe(Node::value(&ty, text, [place.address(), self.value(&ty, 1)]), &ty))
    }

    /// On small whole numbers, since `atom.add.f32` may flush subnormals.
    fn float_atomic(&self, object: &Object) -> Node {
        let (ty, small) = (self.dice.pick(&[Ty::Half, Ty::BFloat, Ty::Float, Ty::Double]), Ty::Int(6));
        let (place, pointer) = (self.place(object, ty.width() / 8, ty.width() / 8), object.pointer_type());
        let text = self.choose(&format!(
            "%a = sitofp {small} $1 to {ty}; %b = sitofp {small} $2 to {ty}; store {ty} %a, {pointer} $0; \
             %o = atomicrmw (fadd|fadd|fsub|fmax|fmin|fmaximum|fminimum|xchg) {pointer} $0, {ty} %b (monotonic|seq_cst); \
             %n = load {ty}, {pointer} $0; fsub {ty} %n, %o"
        ));
        self.observe(Node::value(&ty, text, [place.address(), self.value(&small, 1), self.value(&small, 1)]), &ty)
    }

    fn masked(&self) -> Option<Node> {
        let (lane_bytes, count) = (self.dice.pick(&[1, 2, 4, 8]), self.dice.pick(&[2, 3, 4]));
        let ty = Ty::Vector(count, Ty::Int(8 * lane_bytes).into());
        let (place, mask) = (self.place_for(&ty, true)?, ty.with_lane(Ty::BOOL));
        let name = format!("{}.p{}", ty.suffix(), place.object.space);
        let pointer = format!("{} align {} $0", place.object.pointer_type(), place.align());
        let children = [place.address(), self.value(&mask, 1), self.value(&ty, 1)];
        Some(if self.dice.percent(50) {
            // llc ignores a constant mask.
            let (hide, lanes) =
                if self.spares_llc { (format!("%m = freeze {mask} $1; "), "%m") } else { (String::new(), "$1") };
            let text = format!("{hide}call {ty} @llvm.masked.load.{name}({pointer}, {mask} {lanes}, {ty} $2)");
            self.observe(Node::value(&ty, text, children), &ty)
        } else {
            Node::statement(format!("call void @llvm.masked.store.{name}({ty} $2, {pointer}, {mask} $1)"), children)
        })
    }

    /// Loads or stores through a vector of pointers.
    fn gather(&self) -> Option<Node> {
        let object = self.object(32, true).filter(|object| object.align >= 4)?;
        let (count, pointer) = (self.dice.pick(&[2, 3, 4]), object.pointer_type());
        let (ty, pointers) = (Ty::Vector(count, Ty::Int(32).into()), format!("<{count} x {pointer}>"));
        let (mask, name) = (ty.with_lane(Ty::BOOL), format!("{}.v{count}p{}", ty.suffix(), object.space));
        let addresses =
            format!("%i = and {ty} $0, {}; %p = getelementptr i32, {pointer} {}, {ty} %i", ty.int(7), object.base);
        let children = [self.value(&ty, 1), self.value(&mask, 1), self.value(&ty, 1)];
        Some(if self.dice.percent(50) {
            let text =
                format!("{addresses}; call {ty} @llvm.masked.gather.{name}({pointers} align 4 %p, {mask} $1, {ty} $2)");
            self.observe(Node::value(&ty, text, children), &ty)
        } else {
            let text = format!(
                "{addresses}; call void @llvm.masked.scatter.{name}({ty} $2, {pointers} align 4 %p, {mask} $1)"
            );
            Node::statement(text, children)
        })
    }

    /// A loop that steps a pointer, or that multiplies its counter by a stride.
    fn walk(&mut self) -> Option<Node> {
        let object = self.object(32, true).filter(|object| object.align >= 4)?.clone();
        let (pointer, base, count) = (object.pointer_type(), &object.base, object.bytes / 4);
        let body = format!("%v = load i32, {pointer} %p; %w = add i32 %v, $1; store i32 %w, {pointer} %p; l:");
        let (step, hint) = (format!("getelementptr inbounds i32, {pointer}"), self.unroll_hint());
        let (text, most, stride) = if self.dice.percent(50) {
            let text = format!(
                "%e = {step} {base}, i64 $0; %s = {step} {base}, i64 0; %z = icmp eq {pointer} %s, %e; a:; \
                 br i1 %z, label %x, label %h; h:; %p = phi {pointer} [ %s, %a ], [ %n, %l ]; {body}; \
                 %n = {step} %p, i64 1; %c = icmp (ne|ult) {pointer} %n, %e; br i1 %c, label %h, label %x{hint}; x:"
            );
            (text, count, 0)
        } else {
            let text = format!(
                "%e = add i64 $0, 0; %s = add i64 $2, 0; a:; h:; %i = phi i64 [ 0, %a ], [ %n, %l ]; \
                 %m = (mul|mul nsw) i64 %i, %s; %p = {step} {base}, i64 %m; {body}; %n = add nuw nsw i64 %i, 1; \
                 %c = icmp (slt|ult|sle) i64 %i, %e; br i1 %c, label %h, label %x{hint}; x:"
            );
            (text, (count - 1) / 3 - 1, 3)
        };
        let children = [self.bounded(64, most), self.leaf_in_loop(count), self.bounded(64, stride)];
        Some(Node::statement(self.choose(&text), children))
    }

    fn leaf_in_loop(&mut self, rounds: u32) -> Node {
        self.scope.rounds *= rounds;
        let value = self.value(&Ty::Int(32), 1);
        self.scope.rounds /= rounds;
        value
    }

    /// Names a small integer that later addresses share.
    pub(super) fn new_index(&mut self) -> Node {
        let (width, most) = (self.dice.pick(&[32, 32, 64]), self.dice.pick(&[1, 3, 3, 7]));
        let (value, name) = (self.bounded(width, most), self.declare("n", &Ty::Int(width), "0").name);
        let statement = Node::statement(format!("^{name} = $0"), [value]);
        self.scope.indices.push(Index { name, width, most });
        statement
    }
}
