//! Makes a random program from a seed.
//!
//! Each program draws a few types and its own mix of statements, so that features meet in depth rather than all at once
//! (Groce et al., "Swarm Testing", 2012). Its result is the same under every correct compiler.

mod control;
mod dice;
mod idioms;
mod memory;
mod rules;
mod values;

use dice::Dice;
use memory::Object;

use crate::tree::{Definition, Function, Kind, Node, Program, Variable};
use crate::types::{Ty, list};

/// Each thread's share of a buffer.
pub const SHARE_BYTES: u32 = 128;
/// How many shares each thread has in the buffer of results.
pub const RESULT_SHARES: u32 = 8;
/// Roughly how often a statement may run.
const MOST_ROUNDS: u32 = 100;

pub fn generate(seed: u64) -> Program {
    let dice = Dice::new(seed);
    let mut generator = Generator {
        threads: dice.pick(&[32, 32, 64]),
        depth: dice.pick(&[1, 2, 2, 3]),
        memory_percent: dice.pick(&[0, 15, 30, 50]),
        stack_percent: dice.pick(&[0, 0, 30, 100]),
        constant_percent: dice.pick(&[5, 15, 15, 60]),
        has_simple_slots: dice.percent(50),
        spares_llc: dice.percent(80),
        sm: dice.pick(&[75, 80, 90, 90]),
        short_pointers: dice.percent(40),
        favourites: Vec::new(),
        bias: dice.roll(..),
        bias_percent: dice.pick(&[0, 25, 50]),
        dice,
        types: Vec::new(),
        globals: Vec::new(),
        callees: Vec::new(),
        names: 0,
        scope: Scope::default(),
    };
    generator.favourites = [32, 32, 64].map(|width| generator.integer(width)).into();
    generator.choose_types();
    generator.define_globals();
    let mut functions: Vec<_> = (0..generator.dice.pick(&[0, 0, 1, 2, 3])).map(|_| generator.callee()).collect();
    functions.push(generator.kernel());
    let Generator { sm, short_pointers, threads, globals, .. } = generator;
    Program { sm, short_pointers, threads, globals, functions }
}

struct Generator {
    dice: Dice,
    threads: u32,
    /// Of a typical expression.
    depth: u32,
    /// Of the statements, those that access memory; of the variables, those on the stack.
    memory_percent: u32,
    stack_percent: u32,
    /// Of the operands.
    constant_percent: u32,
    /// Whether slots get only indices that are constant, or that unrolling makes so.
    has_simple_slots: bool,
    /// Whether to leave out what llc 22 is known to get wrong. The other programs mostly need lli, which is slower.
    spares_llc: bool,
    sm: u16,
    short_pointers: bool,
    /// Integers that recur, with their neighbours.
    favourites: Vec<i128>,
    /// Decides which option [`Self::biased_roll`] prefers, and how strongly.
    bias: u32,
    bias_percent: u32,
    types: Vec<Ty>,
    globals: Vec<Definition>,
    callees: Vec<Callee>,
    names: u32,
    scope: Scope,
}

/// What is known at a point of the function that is being made.
#[derive(Default)]
struct Scope {
    prologue: Vec<Definition>,
    variables: Vec<Variable>,
    readable: Vec<Variable>,
    writable: Vec<Variable>,
    objects: Vec<Object>,
    indices: Vec<Index>,
    /// Values to compute again, for value numbering to find.
    recent: Vec<Node>,
    /// The labels that a statement may jump to.
    exits: Vec<String>,
    /// The lines that end the function at any point, if that is allowed.
    early_return: String,
    /// How often this point may run in one call, and the most of any point.
    rounds: u32,
    most_rounds: u32,
    /// Whether all threads get here together.
    is_uniform: bool,
    statements_left: u32,
}

/// A variable that is from 0 to `most`.
struct Index {
    name: String,
    width: u32,
    most: u32,
}

#[derive(Clone, Debug, PartialEq)]
enum Parameter {
    /// With its attribute.
    Value(Ty, &'static str),
    ByValue,
    /// Two pointers to different objects, which are all that the callee writes.
    NoAliasPair,
}

#[derive(Clone)]
struct Callee {
    name: String,
    result: Ty,
    parameters: Vec<Parameter>,
    rounds: u32,
}

impl Generator {
    fn fresh(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    /// A number below 100. At each `site`, a program has one that it rolls far more often.
    fn biased_roll(&self, site: u64) -> u32 {
        if self.dice.percent(self.bias_percent) {
            Dice::new(u64::from(self.bias) << 8 | site).roll(..100)
        } else {
            self.dice.roll(..100)
        }
    }

    fn choose_types(&mut self) {
        let dice = &self.dice;
        let mut scalars = vec![Ty::Int(32), Ty::Int(dice.pick(&[64, 64, 64, 8, 16]))];
        let odd = [1, 2, 7, 8, 16, 24, 31, 33, 48, 63, 65, 96, 127, 128, 128, 129, 200, 256];
        scalars.extend((0..dice.pick(&[0, 0, 1, 2])).map(|_| Ty::Int(dice.pick(&odd))));
        let floats = [Ty::Half, Ty::BFloat, Ty::Float, Ty::Float, Ty::Double];
        scalars.extend((0..dice.pick(&[0, 0, 1, 2])).map(|_| dice.pick(&floats)));
        let mut types = scalars.clone();
        for _ in 0..dice.pick(&[0, 0, 0, 1, 2]) {
            let lane = dice.pick(&scalars);
            types.push(Ty::Vector(
                if lane.width() > 64 { 2 } else { dice.pick(&[1, 2, 2, 2, 3, 4, 4, 5, 8]) },
                lane.into(),
            ));
        }
        for _ in 0..dice.pick(&[0, 0, 0, 1, 2]) {
            types.push(match dice.roll(..8) {
                0 => Ty::Array(dice.pick(&[40, 70, 300]), dice.pick(&scalars[..2]).into()),
                1..3 => Ty::Array(dice.roll(1..5), dice.pick(&types).into()),
                3 => Ty::PackedStruct((0..dice.roll(2..5)).map(|_| dice.pick(&types)).collect()),
                _ => Ty::Struct((0..dice.roll(1..5)).map(|_| dice.pick(&types)).collect()),
            });
        }
        types.extend(vec![Ty::Pointer; if self.memory_percent > 0 { dice.pick(&[0, 1, 1, 3]) } else { 0 }]);
        types.extend(dice.percent(30).then_some(Ty::BOOL));
        self.types = types;
    }

    fn scalar_type(&self) -> Ty {
        self.dice.any(self.types.iter().filter(|ty| ty.is_number())).expect("there are integers").lane().clone()
    }

    fn define_global(&mut self, name: &str, text: &str) {
        self.globals.push(Definition { name: name.into(), text: format!("{name} = {text}") });
    }

    fn define_globals(&mut self) {
        let numbers = list((0..16).map(|number| format!("i32 {number}")));
        self.define_global("@numbers", &format!("addrspace(1) global [16 x i32] [{numbers}]"));
        self.define_global("@zero", "addrspace(1) global i64 0");
        self.define_global("@edges", "addrspace(1) global [2 x i32] [i32 -2, i32 2147483646]");
        let table = Ty::Array(SHARE_BYTES / 4, Ty::Int(32).into());
        for (name, space) in [("@table", 1), ("@constants", 4)] {
            self.define_global(
                name,
                &format!("internal addrspace({space}) constant {table} {}, align 16", self.constant(&table)),
            );
        }
        for (index, ty) in self.types.clone().iter().enumerate().filter(|(_, ty)| **ty != Ty::Pointer) {
            let kind = self.dice.pick(&["addrspace(1) global", "internal addrspace(1) constant"]);
            self.define_global(&format!("@initial{index}"), &format!("{kind} {ty} {}", self.constant(ty)));
        }
        let shares = format!("[{} x i8]", self.threads * SHARE_BYTES);
        self.define_global("@shared", &format!("internal addrspace(3) global {shares} undef, align 16"));
        self.define_global("@global", &format!("internal addrspace(1) global {shares} zeroinitializer, align 16"));
    }

    /// Adds an instruction to the prologue, and others that go with it.
    fn define(&mut self, name: &str, lines: &str) {
        self.scope
            .prologue
            .push(Definition { name: name.into(), text: format!("  {name} = {}", lines.replace("; ", "\n  ")) });
    }

    fn declare(&mut self, prefix: &str, ty: &Ty, initial: &str) -> Variable {
        let name = if prefix == "hash" { prefix.into() } else { format!("{prefix}_{}", self.fresh()) };
        let variable = Variable {
            name,
            ty: ty.clone(),
            initial: initial.into(),
            in_memory: self.dice.percent(self.stack_percent),
        };
        self.scope.variables.push(variable.clone());
        variable
    }

    fn declare_writable(&mut self, ty: &Ty, initial: &str) -> String {
        let variable = self.declare("v", ty, initial);
        if *ty == Ty::Pointer {
            let pointee = Object::new(&format!("^{}", variable.name), 0, Ty::POINTEE_BYTES);
            self.scope.objects.push(Object { may_be_stack: true, ..pointee });
        }
        self.scope.readable.push(variable.clone());
        self.scope.writable.push(variable.clone());
        variable.name
    }

    fn begin_function(&mut self, statements_left: u32) {
        self.scope = Scope { rounds: 1, most_rounds: 1, statements_left, ..Scope::default() };
        self.declare("hash", &Ty::Int(64), "0");
        for (name, space) in [("@table", 1), ("@constants", 4)] {
            self.scope.objects.push(Object { is_writable: false, ..Object::new(name, space, SHARE_BYTES) });
        }
        for slot in 0..self.dice.roll(1..4) {
            let (name, is_first) = (format!("%slot{slot}"), slot == 0);
            let bytes = self.dice.pick(if is_first { &[32, 48, 64][..] } else { &[8, 16, 16, 24, 32, 128] });
            let align = if is_first { 16 } else { self.dice.pick(&[1, 4, 8, 16]) };
            let (intrinsic, source) = match &*self.choose("(fill|table|constants)") {
                "fill" => ("memset.p0", "i8 90"),
                "table" => ("memcpy.p0.p1", "ptr addrspace(1) @table"),
                _ => ("memcpy.p0.p4", "ptr addrspace(4) @constants"),
            };
            let fill = format!("call void @llvm.{intrinsic}.i64(ptr {name}, {source}, i64 {bytes}, i1 false)");
            self.define(&name, &format!("alloca [{} x i32], align {align}; {fill}", bytes / 4));
            self.scope.objects.push(Object { align, may_be_stack: true, ..Object::new(&name, 0, bytes) });
        }
    }

    /// Declares variables of each type, gives them values, runs random statements, and observes the outcome.
    fn body(&mut self) -> Vec<Node> {
        let mut statements = Vec::new();
        for ty in self.types.clone() {
            for _ in 0..self.dice.roll(1..=2) {
                let value =
                    self.dice.percent(60).then(|| self.load(&ty)).flatten().unwrap_or_else(|| self.value(&ty, 1));
                let name = self.declare_writable(&ty, if ty == Ty::Pointer { "%slot0" } else { ty.zero() });
                statements.push(Node::statement(format!("^{name} = $0"), [value]));
            }
        }
        let work = self.statements(self.scope.statements_left);
        let mut outcome = Vec::new();
        for Variable { name, ty, .. } in self.scope.readable.iter().filter(|_| self.dice.percent(70)) {
            outcome.push(self.observe(Node::operand(ty, &format!("^{name}")), ty));
        }
        let words = (0..self.memory_percent / 15).filter_map(|_| self.load(&Ty::Int(64)));
        outcome.extend(words.map(|word| self.observe(word, &Ty::Int(64))));
        vec![Node::sequence(statements), work, Node::sequence(outcome)]
    }

    fn end_function(&mut self, name: &str, header: String, body: Node) -> Function {
        let Scope { prologue, variables, .. } = std::mem::take(&mut self.scope);
        Function { name: name.into(), header, prologue, variables, body }
    }

    /// llc lays out vectors of odd widths wrongly in calls.
    fn may_pass(&self, ty: &Ty) -> bool {
        !self.spares_llc || !ty.holds(&|part| part.is_vector() && part.is_odd())
    }

    fn signature(&self) -> (Ty, Vec<Parameter>) {
        let dice = &self.dice;
        if let Some(twin) = dice.any(&self.callees).filter(|_| dice.percent(40)) {
            return (twin.result.clone(), twin.parameters.clone());
        }
        let mut parameters = vec![Parameter::Value(Ty::Int(32), "")];
        let types: Vec<_> = self.types.iter().filter(|ty| self.may_pass(ty)).cloned().collect();
        for ty in (0..dice.roll(..4)).map(|_| dice.pick(&types)) {
            let attribute = if matches!(ty, Ty::Int(..32)) { dice.pick(&["", "signext", "zeroext"]) } else { "" };
            parameters.push(Parameter::Value(ty, attribute));
        }
        parameters.extend(dice.percent(25).then_some(Parameter::ByValue));
        if dice.percent(25) {
            parameters.retain(|parameter| !matches!(parameter, Parameter::Value(Ty::Pointer, _)));
            parameters.push(Parameter::NoAliasPair);
        }
        // A pointer into the callee's stack must not outlive it.
        (dice.any(types.iter().filter(|ty| **ty != Ty::Pointer)).expect("there are integers").clone(), parameters)
    }

    fn callee(&mut self) -> Function {
        let (name, (result, parameters)) = (format!("@f{}", self.fresh()), self.signature());
        self.begin_function(self.dice.pick(&[0, 2, 4, 8]));
        let mut declared = Vec::new();
        for (index, parameter) in parameters.iter().enumerate() {
            let argument = format!("%arg{index}");
            let pointee = |name: &str| Object { may_be_stack: true, ..Object::new(name, 0, Ty::POINTEE_BYTES) };
            match parameter {
                Parameter::Value(ty, attribute) => {
                    self.declare_writable(ty, &argument);
                    declared.push(format!("{ty} {attribute} {argument}"));
                }
                Parameter::ByValue => {
                    self.scope.objects.push(Object { is_writable: self.dice.percent(50), ..pointee(&argument) });
                    declared.push(format!("ptr byval([8 x i32]) align 16 {argument}"));
                }
                Parameter::NoAliasPair => {
                    self.scope.objects.extend([pointee("%left"), pointee("%right")]);
                    declared.push("ptr noalias %left, ptr noalias align 16 %right".into());
                }
            }
        }
        self.scope.exits.push("leave".into());
        self.scope.early_return = format!("ret {result} {}", self.constant(&result));
        let mut children = self.body();
        let hash = Node::operand(&Ty::Int(64), "^hash");
        let returned = if matches!(result, Ty::Int(_)) {
            self.resize(hash, &Ty::Int(64), &result)
        } else {
            self.value(&result, 2)
        };
        // The first argument counts the calls that are left.
        let recursion = self.dice.percent(15).then(|| {
            self.scope.most_rounds *= 4;
            let rest: String =
                declared[1..].iter().map(|parameter| format!(", {}", parameter.replace("noalias", ""))).collect();
            let call = Node::value(
                &result,
                format!("%m = and i32 %arg0, 3; %n = sub i32 %m, 1; call {result} {name}(i32 %n{rest})"),
                [],
            );
            let text = "%m = and i32 %arg0, 3; %c = icmp ne i32 %m, 0; br i1 %c, label %r, label %e; r:; #0; e:";
            Node::statement(text, [self.observe(call, &result)])
        });
        children.extend([returned, Node::sequence(Vec::from_iter(recursion))]);
        let linkage = self.dice.maybe(70, "internal ");
        let inlining = self.dice.pick(&["", "", " noinline", " noinline", " alwaysinline"]);
        let header = format!("define {linkage}{result} {name}({}){inlining}", list(declared));
        let body = Node::statement(format!("#0; #4; #1; leave:; #2; ret {result} $3"), children);
        self.callees.push(Callee { name: name.clone(), result, parameters, rounds: self.scope.most_rounds * 2 });
        self.end_function(&name, header, body)
    }

    /// A direct call, or one through a choice of two functions.
    fn call(&self, ty: &Ty, depth: u32) -> Option<Node> {
        let fits = |callee: &&Callee| callee.result == *ty && callee.rounds * self.scope.rounds <= 2 * MOST_ROUNDS;
        let callee = self.dice.any(self.callees.iter().filter(fits))?;
        let (mut arguments, mut children) = (Vec::new(), Vec::new());
        let mut pass = |spelling: String, child| {
            arguments.push(format!("{spelling} ${}", children.len()));
            children.push(child);
        };
        for parameter in &callee.parameters {
            match parameter {
                Parameter::Value(ty, attribute) => pass(format!("{ty} {attribute}"), self.value(ty, depth.min(1))),
                Parameter::ByValue => {
                    let source = self
                        .dice
                        .any(self.scope.objects.iter().filter(|object| object.align == 16 && object.bytes >= 32))?;
                    pass("ptr byval([8 x i32]) align 16".into(), Node { kind: Kind::Fixed, ..source.generic() });
                }
                Parameter::NoAliasPair => {
                    let other = self
                        .scope
                        .objects
                        .iter()
                        .filter(|object| object.can_be_pointee() && object.base.starts_with('%'));
                    let other = self.dice.any(other.filter(|object| object.base != "%slot0"))?;
                    pass("ptr".into(), Node::fixed("%slot0"));
                    pass("ptr".into(), Node { kind: Kind::Fixed, ..other.generic() });
                }
            }
        }
        let twin =
            self.dice.any(self.callees.iter().filter(fits).filter(|twin| twin.parameters == callee.parameters))?;
        let (name, arguments) = (&callee.name, list(arguments));
        if self.dice.percent(70) {
            return Some(Node::value(ty, format!("call {ty} {name}({arguments})"), children));
        }
        let text =
            format!("%f = select i1 ${}, ptr {name}, ptr {}; call {ty} %f({arguments})", children.len(), twin.name);
        children.push(self.value(&Ty::BOOL, depth.min(1)));
        Some(Node::value(ty, text, children))
    }

    /// `test(results, out, alias, own, in, value)`, where `alias` is `out` again, and `own` and `in` overlap nothing.
    fn kernel(&mut self) -> Function {
        self.begin_function(self.dice.pick(&[4, 8, 12, 20]));
        self.scope.is_uniform = self.dice.percent(70);
        if !self.scope.is_uniform {
            self.scope.early_return = self.dice.pick(&["ret void", "store i64 ^hash, ptr %result; ret void"]).into();
        }
        let by_value =
            Object { may_be_stack: true, is_writable: self.dice.percent(30), ..Object::new("%value", 0, 32) };
        self.scope.objects.push(by_value);
        let space = self.dice.pick(&[0, 1]);
        let pointer = Object::new("", space, 0).pointer_type();
        self.define("%tid", "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()");
        let share = format!("getelementptr inbounds [{SHARE_BYTES} x i8],");
        for name in ["out", "alias", "own", "in"] {
            self.define(&format!("%{name}"), &format!("{share} {pointer} %{name}_start, i32 %tid"));
            self.scope
                .objects
                .push(Object { is_writable: name != "in", ..Object::new(&format!("%{name}"), space, SHARE_BYTES) });
        }
        let fill = format!(
            "call void @llvm.memcpy.p3.p{space}.i64(ptr addrspace(3) align 16 %shared, \
             {pointer} align 16 %in, i64 {SHARE_BYTES}, i1 false)"
        );
        self.define("%shared", &format!("{share} ptr addrspace(3) @shared, i32 %tid; {fill}"));
        self.define("%global", &format!("{share} ptr addrspace(1) @global, i32 %tid"));
        self.define("%shared_word", "addrspacecast ptr addrspace(3) %shared to ptr");
        self.define("%shareds", "addrspacecast ptr addrspace(3) @shared to ptr");
        let cast = if space == 0 { "bitcast" } else { "addrspacecast" };
        self.define("%out_word", &format!("{cast} {pointer} %out to ptr"));
        self.define("%outs", &format!("{cast} {pointer} %out_start to ptr"));
        let shared = self.dice.pick(&[("%shared", 3), ("%shared_word", 0)]);
        self.scope
            .objects
            .extend([Object::new(shared.0, shared.1, SHARE_BYTES), Object::new("%global", 1, SHARE_BYTES)]);
        // With fewer objects, accesses meet more often.
        let (dice, percent) = (&self.dice, self.dice.pick(&[0, 25, 50, 100]));
        let kept = if dice.percent(50) { &["%in", "%slot0"][..] } else { &["%in", "%slot0", "%out", "%alias"] };
        self.scope.objects.retain(|object| kept.contains(&&*object.base) || dice.percent(percent));

        self.define(
            "%result",
            &format!("getelementptr [{} x i8], ptr %results, i32 %tid", RESULT_SHARES * SHARE_BYTES),
        );
        self.define("%first", &format!("load i32, {pointer} %in"));
        let start = self.dice.pick(&["%tid", "%first", "%first"]);
        self.declare_writable(&Ty::Int(32), start);
        let mut children = self.body();
        let hidden = self
            .scope
            .objects
            .iter()
            .filter(|object| ["%sl", "%sh", "%gl"].iter().any(|start| object.base.starts_with(start)));
        let dumps = hidden.filter(|_| self.dice.percent(self.memory_percent * 2)).zip(1..RESULT_SHARES).map(
            |(object, index)| {
                let Object { base, space, bytes, align, .. } = object;
                let text = format!(
                    "%p = {share} ptr %result, i32 {index}; \
                 call void @llvm.memcpy.p0.p{space}.i64(ptr align 16 %p, \
                 {} align {align} {base}, i64 {bytes}, i1 false)",
                    object.pointer_type()
                );
                Node::statement(text, [])
            },
        );
        children.push(Node::sequence(dumps.collect::<Vec<_>>()));
        let (noalias, readonly) = (self.dice.maybe(70, "noalias"), self.dice.maybe(50, "readonly"));
        let header = format!(
            "define ptx_kernel void @test(ptr %results, {pointer} %out_start, {pointer} %alias_start, \
             {pointer} {noalias} align 16 %own_start, {pointer} {noalias} {readonly} %in_start, \
             ptr byval([8 x i32]) align 16 %value)"
        );
        self.end_function(
            "@test",
            header,
            Node::statement("#0; #1; #2; #3; store i64 ^hash, ptr %result; ret void", children),
        )
    }
}
