//! Statements: assignments, branches, loops that always end, and what threads do together.

use super::{Generator, Index, MOST_ROUNDS};
use crate::tree::Node;
use crate::types::Ty;

impl Generator {
    pub(super) fn statements(&mut self, most: u32) -> Node {
        let (indices, recent) = (self.scope.indices.len(), self.scope.recent.len());
        let mut statements = Vec::new();
        for _ in 0..self.dice.roll(most.div_ceil(3)..=most) {
            if self.scope.statements_left > 0 {
                self.scope.statements_left -= 1;
                statements.push(self.statement());
            }
        }
        self.scope.indices.truncate(indices);
        self.scope.recent.truncate(recent);
        Node::sequence(statements)
    }

    /// Statements that run up to `rounds` times, and perhaps not in all threads.
    fn nested(&mut self, rounds: u32, is_uniform: bool) -> Node {
        let outer = (self.scope.rounds, self.scope.is_uniform);
        self.scope.rounds *= rounds;
        self.scope.is_uniform &= is_uniform;
        self.scope.most_rounds = self.scope.most_rounds.max(self.scope.rounds);
        let body = self.statements(self.dice.pick(&[1, 2, 2, 4]));
        (self.scope.rounds, self.scope.is_uniform) = outer;
        body
    }

    fn statement(&mut self) -> Node {
        let may_loop = self.scope.rounds * 8 <= MOST_ROUNDS;
        let statement = match self.biased_roll(0) {
            _ if self.dice.percent(self.memory_percent) => self.memory_statement(),
            0..14 => Some(self.branch()),
            14..17 => Some(self.switch()),
            17..20 => Some(self.flag_and_test()),
            20..34 if may_loop => Some(self.counted_loop()),
            34..37 if may_loop => Some(self.data_dependent_loop()),
            37..40 if may_loop => Some(self.jumps()),
            40..48 => self.leave(),
            48..53 if self.scope.is_uniform => Some(self.collective()),
            53..57 => Some(self.new_index()),
            57..70 => {
                let ty = self.dice.pick(&self.types);
                Some(self.observe(self.value(&ty, self.depth), &ty))
            }
            70..76 => {
                let ty = self.dice.any(&self.callees).map(|callee| callee.result.clone());
                ty.and_then(|ty| Some(self.observe(self.call(&ty, 1)?, &ty)))
            }
            76..86 | 95.. => self.idiom(),
            86..88 => self.swap(),
            88..90 => Some(self.assertion()),
            90..93 if may_loop => Some(self.wrapping_loop()),
            93..95 if may_loop => Some(self.tangled_loops()),
            _ => None,
        };
        statement.unwrap_or_else(|| self.assignment())
    }

    fn assignment(&mut self) -> Node {
        let variable = self.dice.pick(&self.scope.writable);
        let (name, ty) = (&variable.name, &variable.ty);
        let mut value = self.value(ty, self.dice.roll(..=self.depth));
        self.scope.recent.push(value.clone());
        if ty.has_ints() && self.dice.percent(30) {
            value = Node::value(ty, format!("add {ty} ^{name}, $0"), [value]);
        }
        Node::statement(format!("^{name} = $0"), [value])
    }

    /// In a loop, this makes phis that depend on each other.
    fn swap(&self) -> Option<Node> {
        let first = self.dice.any(&self.scope.writable)?;
        let second = self
            .dice
            .any(self.scope.writable.iter().filter(|other| other.ty == first.ty && other.name != first.name))?;
        let (a, b) = (&first.name, &second.name);
        let values = [a, b].map(|name| Node::operand(&first.ty, &format!("^{name}")));
        // The first line reads both before either changes.
        Some(Node::statement(format!("%p = select i1 true, {0} $0, {0} $1; ^{a} = $1; ^{b} = $0", first.ty), values))
    }

    /// Mixes a value into the function's hash.
    pub(super) fn observe(&self, value: Node, ty: &Ty) -> Node {
        Node::statement("%d = xor i64 $0, ^hash; %h = mul i64 %d, 1099511628211; ^hash = %h", [self.digest(value, ty)])
    }

    fn condition(&mut self) -> Node {
        let condition = self.value(&Ty::BOOL, self.dice.roll(1..=2));
        self.scope.recent.push(condition.clone());
        condition
    }

    fn branch(&mut self) -> Node {
        let (condition, then) = (self.condition(), self.nested(1, false));
        if self.dice.percent(50) {
            return Node::statement("br i1 $0, label %t, label %e; t:; #1; e:", [condition, then]);
        }
        let children = [condition, then, self.nested(1, false)];
        Node::statement("br i1 $0, label %t, label %f; t:; #1; br label %e; f:; #2; e:", children)
    }

    /// Cases that share blocks and fall through.
    fn switch(&mut self) -> Node {
        let ty = Ty::Int(self.dice.pick(&[8, 32, 32, 64, 5, 128]));
        let (first, stride) = (self.dice.pick(&[0, 0, 1, -3, 126]), self.dice.pick(&[1, 1, 3]));
        let cases: String = (0..self.dice.roll(1..9))
            .map(|case| {
                format!(
                    " {ty} {}, label %{}",
                    ty.int(first + stride * i128::from(case)),
                    self.dice.pick(&["a", "b", "c", "e"])
                )
            })
            .collect();
        let text = format!(
            "%m = and {ty} $0, (7|3|15|-1); %s = add {ty} %m, {}; \
             switch {ty} %s, label %(a|c|e) [{cases} {ty} {}, label %a {ty} {}, label %b {ty} {}, label %c ]; a:; #1; \
             (br label %e|); b:; #2; br label %e; c:; #3; e:",
            ty.int(first),
            ty.int(first - 1),
            ty.int(first - 2),
            ty.int(first - 3)
        );
        let children = [self.value(&ty, 1), self.nested(1, false), self.nested(1, false), self.nested(1, false)];
        Node::statement(self.choose(&text), children)
    }

    /// Sets a status on each path, joins, and tests it.
    fn flag_and_test(&mut self) -> Node {
        let flag = self.declare("f", &Ty::Int(32), "0").name;
        let text = format!(
            "br i1 $0, label %a, label %b; a:; #1; ^{flag} = (0|1|2); br label %j; b:; ^{flag} = (1|0|$2|2); j:; \
             (#4|||); %c = icmp (eq|ne|sgt|ult|eq) i32 ^{flag}, (0|1); br i1 %c, label %t, label %e; t:; #3; e:"
        );
        let children = [
            self.condition(),
            self.nested(1, false),
            self.value(&Ty::Int(32), 1),
            self.nested(1, false),
            self.assignment(),
        ];
        Node::statement(self.choose(&text), children)
    }

    /// `break`, `continue` or `return`.
    fn leave(&mut self) -> Option<Node> {
        if !self.scope.early_return.is_empty() && self.dice.percent(20) {
            let text = format!("br i1 $0, label %r, label %n; r:; {}; n:", self.scope.early_return);
            return Some(Node::statement(text, [self.condition()]));
        }
        let label = self.dice.any(&self.scope.exits)?.clone();
        Some(Node::statement(format!("br i1 $0, label %{label}, label %n; n:"), [self.condition()]))
    }

    /// A check that never fails.
    fn assertion(&self) -> Node {
        let most = self.dice.roll(..9);
        let (less, trap) = (self.dice.pick(&["ule", "sle"]), self.dice.maybe(50, "call void @llvm.trap()"));
        let text =
            format!("%c = icmp {less} i32 $0, {most}; br i1 %c, label %n, label %f; f:; {trap}; unreachable; n:");
        Node::statement(text, [self.bounded(32, most)])
    }

    pub(super) fn unroll_hint(&mut self) -> String {
        let hints = [
            "disable\"",
            "full\"",
            "enable\"",
            "count\", i32 2",
            "count\", i32 3",
            "count\", i32 4",
            "runtime.disable\"",
        ];
        if self.dice.percent(55) {
            return String::new();
        }
        let (id, hint) = (self.fresh(), self.dice.pick(&hints));
        self.define_global(&format!("!{id}"), &format!("distinct !{{!{id}, !{{!\"llvm.loop.unroll.{hint}}}}}"));
        format!(", !llvm.loop !{id}")
    }

    /// A loop's body, and the labels of its latch and its exit. Nothing leaves a uniform loop early.
    fn loop_body(&mut self, rounds: u32, is_uniform: bool) -> (Node, String, String) {
        let id = self.fresh();
        let (latch, exit, outer) = (format!("latch{id}"), format!("exit{id}"), self.scope.exits.clone());
        if !is_uniform {
            self.scope.exits.extend([latch.clone(), exit.clone()]);
        }
        let body = self.nested(rounds, is_uniform);
        self.scope.exits = outer;
        (body, latch, exit)
    }

    /// Counts up or down between two small numbers that are moved to any origin, such as the type's limit.
    fn counted_loop(&mut self) -> Node {
        let dice = &self.dice;
        let width = dice.pick(&[32, 32, 32, 64, 64, 8, 16, 33]);
        let most = dice.pick(&[2, 3, 4, 7, 7, 15, 33]).min(MOST_ROUNDS / self.scope.rounds);
        let (ty, step, rises) = (Ty::Int(width), dice.pick(&[1, 1, 1, 1, 2, 3]), dice.percent(70));
        let is_uniform = self.scope.is_uniform && dice.percent(25);
        let end = |most| {
            if is_uniform { Node::fixed(most) } else { self.bounded(width, most) }
        };
        let mut children = vec![end(dice.pick(&[0, 0, 2])), end(most), end(step - 1)];

        // A test of `ne` must hit its bound, so the two ends are a multiple of the step apart.
        let is_exact = dice.percent(25);
        let reach = i128::from(if is_exact { (most + 1) * step } else { most });
        let (half, margin) = (1i128 << (width - 1), i128::from(2 * step));
        let (below, above) = if rises { (0, reach + margin) } else { (margin, reach) };
        let edges = [-3, half - 1 - above, half - 2, below - half, -1 - above, below, (1 << 31) - 2, (1 << 32) - 2];
        let origin = if dice.percent(65) { 0 } else { dice.pick(&edges) };
        let block_of = |value: i128| value.div_euclid(2 * half);
        let is_signed = block_of(origin - below + half) == block_of(origin + above + half);
        let is_unsigned = block_of(origin - below) == block_of(origin + above);
        let orders = [(is_signed, 's'), (is_unsigned, 'u')];
        let order = dice.any(orders.iter().filter(|order| order.0)).filter(|_| !is_exact);
        let predicate =
            order.map(|(_, order)| format!("{order}{}{}", if rises { 'l' } else { 'g' }, dice.pick(&["t", "t", "e"])));
        if predicate.is_none() && !is_exact {
            return self.assignment();
        }

        // Adding a zero from memory hides the range of the counter.
        let zero = dice.pick(&["and i64 0, 0", "and i64 0, 0", "load i64, ptr addrspace(1) @zero"]);
        let narrow = if width == 64 { "bitcast" } else { "trunc" };
        let origin_lines = format!("%x = {zero}; %y = {narrow} i64 %x to {ty}; %z = add {ty} %y, {}", ty.int(origin));
        let ends = if is_exact {
            format!("%a = add {ty} 0, %z; %k = add {ty} $1, 1; %m = mul {ty} %k, {step}; %b = add {ty} %m, %z")
        } else {
            format!("%a = add {ty} $0, %z; %b = add {ty} $1, %z")
        };
        let stride = if is_exact || dice.percent(70) {
            format!("%s = add {ty} 0, {step}")
        } else {
            format!("%s = add {ty} $2, 1")
        };
        let (nsw, nuw) =
            (dice.maybe(70 * u32::from(is_signed), " nsw"), dice.maybe(50 * u32::from(is_unsigned), " nuw"));
        let (start, bound, op) = if rises { ("%a", "%b", "add") } else { ("%b", "%a", "sub") };
        let (shape, is_inverted) = (dice.roll(..4), dice.percent(25));

        let counter = self.declare("i", &ty, "0");
        let (i, hint, indices) = (counter.name.clone(), self.unroll_hint(), self.scope.indices.len());
        self.scope.readable.push(counter);
        if origin == 0 && shape != 3 {
            self.scope.indices.push(Index { name: i.clone(), width, most: reach as u32 });
        }
        let (body, latch, exit) = self.loop_body(most + 1, is_uniform);
        self.scope.indices.truncate(indices);
        children.push(body);

        let predicate = predicate.unwrap_or("ne".into());
        let test = |name: &str, value: &str, target: &str| {
            let compare = format!("%{name} = icmp {predicate} {ty} {value}, {bound}");
            let inverted =
                format!("%{name}.{i} = xor i1 %{name}, true; br i1 %{name}.{i}, label %{exit}, label %{target}");
            format!(
                "{compare}; {}",
                if is_inverted { inverted } else { format!("br i1 %{name}, label %{target}, label %{exit}") }
            )
        };
        let advance = format!("{latch}:; %o = add {ty} ^{i}, 0; %n = {op}{nuw}{nsw} {ty} ^{i}, %s; ^{i} = %n");
        let rounds = match shape {
            0 => format!("h:; {}; r:; #3; {advance}; br label %h", test("c", &format!("^{i}"), "r")),
            1 => format!("{}; h:; #3; {advance}; {}", test("g", start, "h"), test("c", "%n", "h")),
            2 => format!("h:; #3; {advance}; {}", test("c", "%n", "h")),
            _ => format!("h:; #3; {advance}; {}", test("c", "%o", "h")),
        };
        Node::statement(format!("{origin_lines}; {ends}; {stride}; ^{i} = {start}; {rounds}{hint}; {exit}:"), children)
    }

    /// A counter with any start, step, bound and test, which may wrap. Fuel ends the loop, or else an odd step does.
    fn wrapping_loop(&self) -> Node {
        let (dice, is_byte) = (&self.dice, self.scope.rounds <= 4 && self.dice.percent(40));
        let ty = Ty::Int(if is_byte { 8 } else { dice.pick(&[8, 16, 32, 32, 64]) });
        let origin = dice.pick(&[0, 0, (1 << (ty.width() - 1)) - 9, -9, self.integer(ty.width())]);
        let end = || match dice.roll(..4) {
            0 => self.value(&ty, 1),
            1 => Node::operand(&ty, &ty.int(origin + i128::from(dice.roll(..12)))),
            _ => Node::value(&ty, format!("add {ty} $0, {}", ty.int(origin)), [self.bounded(ty.width(), 8)]),
        };
        let step = ty.int(dice.pick(&[1, 1, -1, -1, 3, -3, 5, 77]));
        let predicate =
            dice.pick(&["slt", "ult", "sgt", "ugt", "ne", "sle", "ule", "sge", "uge"][..if is_byte { 5 } else { 9 }]);
        let fuel = if is_byte {
            "%k = or i1 true, true".into()
        } else {
            format!("%k = icmp ult i32 %f, {}", dice.pick(&[5, 20, 40]))
        };
        let extend = if ty.width() == 64 { "bitcast" } else { dice.pick(&["sext", "zext"]) };
        let text = self.choose(&format!(
"%s = add {ty} $0, 0; %b = add {ty} $1, 0; %o = add i64 ^hash, 0; a:; h:; %i = phi {ty} [ %s, %a ], [ %n, %l ]; \
             %f = phi i32 [ 0, %a ], [ %g, %l ]; %p = phi i64 [ %o, %a ], [ %q, %l ]; %n = add {ty} %i, {step}; \
             %g = add i32 %f, 1; %u = (add|lshr|sdiv|ashr|srem) {ty} %i, 3; %w = {extend} {ty} %u to i64; \
             %m = mul i64 %p, 31; %q = add i64 %m, %w; {fuel}; %c = icmp {predicate} {ty} (%i|%n), %b; \
             %d = and i1 %c, %k; br i1 (%k|%c|%d), label %l, label %e; l:; br i1 (%c|%k|true), label %h, label %e; \
             e:; ^hash = %q"
));
        Node::statement(text, [end(), end()])
    }

    /// Two loops with one latch. The inner one reads a phi of the outer, and computes that phi's next value.
    fn tangled_loops(&self) -> Node {
        let text = self.choose(
            "%s = add i64 $0, ^hash; %t = add i32 $1, 1; a:; h:; %p = phi i64 [ %s, %a ], [ %n, %l ]; \
             %f = phi i32 [ 0, %a ], [ %g, %l ]; %c = icmp ult i32 %f, 9; br i1 %c, label %b, label %e; b:; i:; \
             %q = phi i64 [ 7, %b ], [ %m, %(l|r) ]; %j = phi i32 [ %f, %b ], [ %g, %(l|r) ]; \
             %u = (add|xor|sub) i64 %p, %q; %m = mul i64 %u, 31; %n = add i64 %m, 5; %g = add i32 %j, 1; \
             %k = urem i32 %g, %t; %d = icmp eq i32 %k, 0; l:; br i1 %d, label %h, label %(i|r); \
             (|r:; %z = icmp ult i32 %g, 11; br i1 %z, label %i, label %x; x:; br label %o); e:; o:; \
             %y = phi i64 [ %p, %e ](|, [ %m, %x ]); ^hash = %y",
        );
        Node::statement(text, [self.value(&Ty::Int(64), 1), self.bounded(32, 3)])
    }

    fn data_dependent_loop(&mut self) -> Node {
        let (rest, hint) = (self.declare("r", &Ty::Int(8), "0"), self.unroll_hint());
        let (r, start) = (rest.name.clone(), self.value(&Ty::Int(8), 1));
        self.scope.readable.push(rest);
        let (body, latch, exit) = self.loop_body(8, false);
        let text = format!(
            "^{r} = $0; h:; %c = icmp (ne|sgt) i8 ^{r}, 0; br i1 %c, label %b, label %{exit}; b:; #1; {latch}:; \
             %m = add i8 ^{r}, -1; %n = (lshr|shl|and|udiv) i8 ^{r}, (1|1|%m|3); ^{r} = %n; br label %h{hint}; {exit}:"
        );
        Node::statement(self.choose(&text), [start, body])
    }

    /// Three blocks that jump to each other until their fuel is spent, which is mostly irreducible.
    fn jumps(&mut self) -> Node {
        let fuel = self.declare("r", &Ty::Int(32), "0").name;
        let mut text = format!("^{fuel} = $0; br i1 $1, label %a, label %(b|c)");
        let mut children = vec![self.bounded(32, 6), self.condition()];
        for [label, next, less, alive, choice] in
            [["a", "b", "f", "g", "h"], ["b", "c", "i", "j", "k"], ["c", "a", "l", "m", "n"]]
        {
            let (at, other) = (children.len(), self.dice.pick(&["a", "b", "c", "e"]));
            text += &format!(
                "; {label}:; #{at}; %{less} = add nsw i32 ^{fuel}, -1; ^{fuel} = %{less}; \
                 %{alive} = icmp sgt i32 %{less}, 0; br i1 %{alive}, label %{choice}, label %e; {choice}:; \
                 br i1 ${}, label %{next}, label %{other}",
                at + 1
            );
            children.extend([self.nested(4, false), self.value(&Ty::BOOL, 1)]);
        }
        Node::statement(self.choose(&(text + "; e:")), children)
    }

    /// A shuffle, a vote, or a look at what another thread has stored.
    fn collective(&mut self) -> Node {
        let (word, barrier) = (Ty::Int(32), "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)");
        let (distance, offset) = (self.dice.roll(1..32), 4 * self.dice.roll(..8));
        let text = match self.dice.roll(..4) {
            0 => format!(
                "call i32 @llvm.nvvm.shfl.sync.(bfly|down|idx|up).i32(i32 -1, i32 $0, i32 {distance}, i32 (31|31|31|0))"
            ),
            1 => "%c = trunc i32 $0 to i1; call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %c)".into(),
            _ => format!(
                "%p = getelementptr i8, ptr (%outs|%shareds), i32 {offset}; %t = xor i32 %tid, {}; \
                 %q = getelementptr [128 x i8], ptr %p, i32 %t; %r = getelementptr [128 x i8], ptr %p, i32 %tid; \
                 store i32 $0, ptr (%out_word|%shared_word); {barrier}; %v = load i32, ptr %q; {barrier}; \
                 %w = load i32, ptr %r; add i32 %v, %w",
                self.dice.pick(&[distance, self.threads - 1])
            ),
        };
        self.observe(Node::value(&word, self.choose(&text), [self.value(&word, 1)]), &word)
    }
}
