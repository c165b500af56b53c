//! Sketches: a few lines of Python that stand for an SDFG, and the JSON that DaCe would save for them.
//!
//! ```python
//! A = argument(M, N)        # Also `transient`, `register` and `shared`. All are `int64`.
//! for i, j in parallel[1:M, 0:N]:  # Also `sequential`, `device` and `threads`, and `range` for a loop.
//!     A[i, j] += 2 * i      # `+=`, `|=` and `^=` resolve conflicts. `x = ...` assigns a symbol.
//! ```
//!
//! Each assignment is a state, and the body of each map a nested SDFG. `if`, `while`, `break` and `continue` are as in
//! Python.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use warpsmith_pysyntax::{Binary, Expr, ExprKind, Stmt, StmtKind, Unary, parse_statements};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    /// With a state machine for all control flow.
    One,
    /// With regions.
    Two,
}

/// The statements of a text that is indented as a whole.
pub fn parse(text: &str) -> Vec<Stmt> {
    let indent =
        text.lines().find(|line| !line.trim().is_empty()).map_or(0, |line| line.len() - line.trim_start().len());
    let lines: Vec<&str> = text.lines().map(|line| line.get(indent..).unwrap_or("")).collect();
    parse_statements(&lines.join("\n")).unwrap()
}

pub fn sketch(text: &str, version: Version) -> Value {
    let mut scope = Scope { version, arrays: Map::new(), symbols: ["M", "N"].map(String::from).into() };
    let mut sdfg = scope.sdfg(&parse(text));
    sdfg["dace_version"] = json!(if version == Version::One { "1.0.2" } else { "2.0.0b2" });
    sdfg
}

/// The kind, the name and the extents in `A = argument(M, N)`.
pub fn declaration(stmt: &Stmt) -> Option<(&str, &str, &[Expr])> {
    let StmtKind::Assign { targets, value: Expr { kind: ExprKind::Call { callee, arguments, .. }, .. } } = &stmt.kind
    else {
        return None;
    };
    let kind = callee.name().filter(|kind| ["argument", "transient", "register", "shared"].contains(kind))?;
    Some((kind, targets[0].name()?, arguments))
}

pub fn items(expr: &Expr) -> &[Expr] {
    if let ExprKind::Tuple(items) = &expr.kind { items } else { std::slice::from_ref(expr) }
}

fn spelled(operator: Binary) -> &'static str {
    let all =
        ["or", "and", "==", "!=", "<", "<=", ">", ">=", "|", "^", "&", "<<", ">>", "+", "-", "*", "/", "//", "%", "**"];
    all[operator as usize]
}

/// The text of an expression. `element` says what stands for an element.
fn show_with(expr: &Expr, element: &mut dyn FnMut(&str, &[Expr]) -> String) -> String {
    match &expr.kind {
        ExprKind::Name(name) => name.clone(),
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Unary(Unary::Negate, inner) => format!("(-{})", show_with(inner, element)),
        ExprKind::Binary(op, a, b) => format!("({} {} {})", show_with(a, element), spelled(*op), show_with(b, element)),
        ExprKind::Conditional { condition, then, otherwise } => {
            let [condition, then, otherwise] = [condition, then, otherwise].map(|part| show_with(part, element));
            format!("({then} if {condition} else {otherwise})")
        }
        ExprKind::Call { callee, arguments, .. } => {
            let arguments: Vec<_> = arguments.iter().map(|argument| show_with(argument, element)).collect();
            format!("{}({})", show(callee), arguments.join(", "))
        }
        ExprKind::Subscript(owner, indices) => element(&show(owner), indices),
        other => panic!("a sketch cannot have {other:?}"),
    }
}

fn show(expr: &Expr) -> String {
    show_with(expr, &mut |name, indices| format!("{name}[{}]", Vec::from_iter(indices.iter().map(show)).join(", ")))
}

pub fn code(text: &str) -> Value {
    json!({ "string_data": text, "language": "Python" })
}

/// From a start, an inclusive end and a step for each axis.
pub fn subset<T: ToString>(ranges: impl IntoIterator<Item = [T; 3]>) -> Value {
    let range = |[start, end, step]: [T; 3]| json!({ "start": start.to_string(), "end": end.to_string(), "step": step.to_string() });
    json!({ "type": "Range", "ranges": Vec::from_iter(ranges.into_iter().map(range)) })
}

pub fn edge(
    (from, from_connector): (usize, Option<&str>),
    (to, to_connector): (usize, Option<&str>),
    memlet: Value,
) -> Value {
    json!({
        "src": from.to_string(), "src_connector": from_connector, "dst": to.to_string(), "dst_connector": to_connector,
        "attributes": { "data": { "type": "Memlet", "attributes": memlet } },
    })
}

pub fn access(name: &str) -> Value {
    json!({ "type": "AccessNode", "label": name, "attributes": { "data": name } })
}

pub fn state(nodes: Vec<Value>, edges: Vec<Value>) -> Value {
    json!({ "type": "SDFGState", "label": "work", "nodes": nodes, "edges": edges })
}

pub fn transition(from: usize, to: usize, condition: Option<&str>, assignments: Value) -> Value {
    let attributes = json!({ "condition": condition.map(code), "assignments": assignments });
    json!({ "src": from.to_string(), "dst": to.to_string(), "attributes": { "data": { "attributes": attributes } } })
}

#[derive(Clone)]
struct Scope {
    version: Version,
    arrays: Map<String, Value>,
    symbols: BTreeSet<String>,
}

#[derive(Default)]
struct Region {
    blocks: Vec<Value>,
    edges: Vec<Value>,
    /// The block that the next one follows, unless this point is not reached.
    last: Option<usize>,
    /// The states that `continue` and `break` lead to in version one.
    loops: Vec<[usize; 2]>,
}

impl Region {
    fn empty_state(&mut self) -> usize {
        self.blocks.push(state(Vec::new(), Vec::new()));
        self.blocks.len() - 1
    }

    fn go(&mut self, to: usize, condition: Option<&str>, assignments: Value) {
        self.edges.extend(self.last.replace(to).map(|from| transition(from, to, condition, assignments)));
    }

    fn add(&mut self, block: Value, assignments: Value) {
        self.blocks.push(block);
        self.go(self.blocks.len() - 1, None, assignments);
    }
}

impl Scope {
    fn sdfg(&mut self, body: &[Stmt]) -> Value {
        let mut sdfg = self.region("SDFG", body);
        let symbols = Map::from_iter(self.symbols.iter().map(|name| (name.clone(), json!("int64"))));
        let line = json!({ "start_line": 7, "filename": "model.py" });
        sdfg["attributes"] = json!({ "name": "sketch", "_arrays": self.arrays, "symbols": symbols, "debuginfo": line });
        sdfg
    }

    fn region(&mut self, kind: &str, body: &[Stmt]) -> Value {
        let mut region = Region::default();
        region.last = Some(region.empty_state());
        self.statements(body, &mut region);
        json!({ "type": kind, "label": "region", "nodes": region.blocks, "edges": region.edges, "start_block": 0 })
    }

    fn statements(&mut self, body: &[Stmt], region: &mut Region) {
        for stmt in body {
            match &stmt.kind {
                _ if let Some((kind, name, shape)) = declaration(stmt) => self.declare(kind, name, shape),
                StmtKind::Assign { targets, value } if let Some(name) = targets[0].name() => {
                    self.symbols.insert(name.into());
                    region.add(state(Vec::new(), Vec::new()), json!({ name: show(value) }));
                }
                StmtKind::Assign { targets, value } => region.add(tasklet(&targets[0], None, value), json!({})),
                StmtKind::Update { target, operator, value } => {
                    region.add(tasklet(target, Some(*operator), value), json!({}))
                }
                StmtKind::For { target, over: Expr { kind: ExprKind::Call { arguments, .. }, .. }, body } => {
                    let (name, [start, end, step]) =
                        (show(target), [0, 1, 2].map(|at| arguments.get(at).map_or("1".into(), show)));
                    let condition = format!("({name} {} {end})", if step.contains('-') { ">" } else { "<" });
                    self.symbols.insert(name.clone());
                    self.repeat(Some([&name, &start, &format!("({name} + {step})")]), &condition, body, region);
                }
                StmtKind::For { target, over, body } => region.add(self.map(target, over, body), json!({})),
                StmtKind::While { condition, body } => self.repeat(None, &show(condition), body, region),
                StmtKind::If { branches, otherwise } => {
                    self.branch(&show(&branches[0].0), [&branches[0].1, otherwise], region)
                }
                StmtKind::Continue | StmtKind::Break => {
                    let which = usize::from(stmt.kind == StmtKind::Break);
                    match region.loops.last() {
                        Some(targets) => region.go(targets[which], None, json!({})),
                        None => region.add(json!({ "type": (["ContinueBlock", "BreakBlock"][which]) }), json!({})),
                    }
                    region.last = None;
                }
                other => panic!("a sketch cannot have {other:?}"),
            }
        }
    }

    fn declare(&mut self, kind: &str, name: &str, shape: &[Expr]) {
        let shape: Vec<String> = shape.iter().map(show).collect();
        let strides = Vec::from_iter(
            (1..=shape.len()).map(|next| shape[next..].iter().fold("1".into(), |all: String, it| all + "*" + it)),
        );
        let storage =
            [("register", "Register"), ("shared", "GPU_Shared")].into_iter().find(|it| it.0 == kind).map(|it| it.1);
        let attributes = json!({ "dtype": "int64", "shape": shape, "strides": strides, "transient": kind != "argument", "storage": storage });
        self.arrays.insert(name.into(), json!({ "type": "Array", "attributes": attributes }));
    }

    /// `counter` is a symbol, its first value and its next.
    fn repeat(&mut self, counter: Option<[&str; 3]>, condition: &str, body: &[Stmt], region: &mut Region) {
        if self.version == Version::Two {
            let mut block = self.region("LoopRegion", body);
            let [init, update] = [1, 2].map(|which| counter.map(|it| code(&format!("{} = {}", it[0], it[which]))));
            block["attributes"] =
                json!({ "init_statement": init, "loop_condition": code(condition), "update_statement": update });
            return region.add(block, json!({}));
        }
        let [init, update] = [1, 2].map(|which| counter.map_or(json!({}), |it| json!({ it[0]: it[which] })));
        let [guard, first, latch, end] = [(); 4].map(|()| region.empty_state());
        region.go(guard, None, init);
        region.go(first, Some(condition), json!({}));
        region.loops.push([latch, end]);
        self.statements(body, region);
        region.loops.pop();
        region.go(latch, None, json!({}));
        region.go(guard, None, update);
        region.go(end, Some(&format!("(not {condition})")), json!({}));
    }

    fn branch(&mut self, condition: &str, bodies: [&Vec<Stmt>; 2], region: &mut Region) {
        if self.version == Version::Two {
            let [then, otherwise] = bodies.map(|body| self.region("ControlFlowRegion", body));
            let branches = json!([[code(condition), then], [null, otherwise]]);
            return region.add(json!({ "type": "ConditionalBlock", "label": "if", "branches": branches }), json!({}));
        }
        let (before, end) = (region.last, region.empty_state());
        for (condition, body) in [condition, &format!("(not {condition})")].into_iter().zip(bodies) {
            let first = region.empty_state();
            region.last = before;
            region.go(first, Some(condition), json!({}));
            self.statements(body, region);
            region.go(end, None, json!({}));
        }
    }

    /// A map around a nested SDFG, which gets all arrays and symbols.
    fn map(&self, parameters: &Expr, over: &Expr, body: &[Stmt]) -> Value {
        let ExprKind::Subscript(schedule, slices) = &over.kind else { panic!("a loop is over a range or slices") };
        let schedules = [("sequential", "Sequential"), ("device", "GPU_Device"), ("threads", "GPU_ThreadBlock")];
        let schedule = schedules.into_iter().find(|it| Some(it.0) == schedule.name()).map(|it| it.1);
        let range = subset(slices.iter().map(|slice| {
            let ExprKind::Slice([Some(start), Some(end), step]) = &slice.kind else { panic!("a slice has two ends") };
            [show(start), show(end) + " - 1", step.as_deref().map_or("1".into(), show)]
        }));
        let (parameters, mut inner): (Vec<String>, _) = (items(parameters).iter().map(show).collect(), self.clone());
        inner.symbols.extend(parameters.clone());
        inner.arrays.values_mut().for_each(|array| array["attributes"]["transient"] = json!(false));
        let mapping = Map::from_iter(inner.symbols.iter().map(|name| (name.clone(), json!(name))));
        let mut nodes = vec![
            json!({ "type": "MapEntry", "attributes": { "label": "each", "params": parameters, "range": range, "schedule": schedule } }),
            json!({ "type": "NestedSDFG", "attributes": { "label": "body", "sdfg": inner.sdfg(body), "symbol_mapping": mapping } }),
            json!({ "type": "MapExit", "attributes": {} }),
        ];
        let mut edges = vec![edge((0, None), (1, None), json!({})), edge((1, None), (2, None), json!({}))];
        for name in self.arrays.keys() {
            let whole = json!({ "data": name });
            edges.push(edge((1, Some(name)), (2, Some(&format!("IN_{name}"))), whole.clone()));
            edges.push(edge((2, Some(&format!("OUT_{name}"))), (nodes.len(), None), whole));
            nodes.push(access(name));
        }
        state(nodes, edges)
    }
}

fn tasklet(target: &Expr, resolution: Option<Binary>, value: &Expr) -> Value {
    let memlet = |name: &str, indices: &[Expr]| json!({ "data": name, "subset": subset(indices.iter().map(|index| [show(index), show(index), "1".into()])) });
    let ExprKind::Subscript(written, indices) = &target.kind else { panic!("a tasklet writes an element") };
    let mut output = memlet(&show(written), indices);
    output["wcr"] = json!(resolution.map(|operator| format!("lambda a, b: a {} b", spelled(operator))));
    let (mut nodes, mut edges) =
        (vec![Value::Null, access(&show(written))], vec![edge((0, Some("out")), (1, None), output)]);
    let text = show_with(value, &mut |name, indices| {
        let connector = format!("in{}", nodes.len());
        edges.push(edge((nodes.len(), None), (0, Some(&connector)), memlet(name, indices)));
        nodes.push(access(name));
        connector
    });
    nodes[0] =
        json!({ "type": "Tasklet", "attributes": { "label": "compute", "code": code(&format!("out = {text}")) } });
    state(nodes, edges)
}
