//! Python tasklets: their connectors and statements, and writes with conflict resolution.

use warpsmith_host::DType;
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::{BinaryOp, Comparison};
use warpsmith_pysyntax::{self as syntax, ExprKind, StmtKind};

use super::functions::{dtype_named, without_module};
use super::python::unsupported;
use super::state::{Port, Ports};
use super::structure::first_that_holds;
use super::window::Window;
use super::{Lowering, syntax_error};
use crate::graph::Code;
use crate::tree::{Combine, Expr, Exprs, Op, Stmt, Tree, Unary, Var};

/// A name inside a tasklet.
pub enum Local {
    Variable(Var),
    /// A connector whose one element is held in a variable.
    Held(Var, Window),
    /// A connector that is read and written in place.
    Direct(Window),
}

impl Local {
    pub fn value(&self, tree: &mut Tree) -> Expr {
        match self {
            Self::Variable(var) | Self::Held(var, _) => tree.var(*var),
            Self::Direct(window) => window.read(tree, &[]),
        }
    }

    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Variable(_) => None,
            Self::Held(_, window) | Self::Direct(window) => Some(window),
        }
    }
}

impl<'g> Lowering<'g> {
    pub(super) fn tasklet(&mut self, code: Code<'g>, ports: &Ports<'g>) -> Result<()> {
        let body = syntax::parse_statements(code.text).map_err(|error| syntax_error(code, &error))?;
        for Port { name, window, .. } in &ports.inputs {
            let local = if window.is_one_element(&self.tree) {
                let (var, value) =
                    (self.tree.add_var(*name, window.dtype(&self.tree)), window.read(&mut self.tree, &[]));
                self.out.push(Stmt::Assign(var, value));
                Local::Held(var, window.clone())
            } else {
                Local::Direct(window.clone())
            };
            self.locals.insert((*name).into(), local);
        }
        // An output that is sure to be assigned is written once, at the end. Any other is written where it is assigned.
        let is_sure = |port: &Port<'_>| !port.is_dynamic && body.iter().any(|stmt| assigns(stmt, port.name));
        let (held, direct): (Vec<_>, Vec<_>) = ports.outputs.iter().cloned().partition(is_sure);
        for Port { name, window, .. } in &direct {
            self.locals.insert((*name).into(), Local::Direct(window.clone()));
        }
        for Port { name, window, .. } in &held {
            if !matches!(self.locals.get(*name), Some(Local::Held(..))) {
                let var = self.tree.add_var(*name, window.dtype(&self.tree));
                self.locals.insert((*name).into(), Local::Held(var, window.clone()));
            }
        }
        let outer_loops = std::mem::take(&mut self.scope.loops);
        self.statements(&body, &direct, &ports.outputs).map_err(|error| error.at(code.span))?;
        self.scope.loops = outer_loops;
        let locals = std::mem::take(&mut self.locals);
        held.iter().try_for_each(|port| {
            let value = locals[port.name].value(&mut self.tree);
            if port.window.is_one_element(&self.tree) {
                return self.write(&port.window, &[], value, port.resolution);
            }
            // One value for a whole subset, as DaCe saves `rows -= mean`, goes to each element.
            self.for_each_index(&port.window.shape(), |this, indices| {
                this.write(&port.window, indices, value, port.resolution)
            })
        })
    }

    fn statements(&mut self, body: &[syntax::Stmt], direct: &[Port<'g>], outputs: &[Port<'g>]) -> Result<()> {
        let assign = |this: &mut Self, target: &syntax::Expr, value| this.assign(target, value, direct, outputs);
        let nested = |this: &mut Self, body: &[syntax::Stmt]| this.statements(body, direct, outputs);
        for stmt in body {
            match &stmt.kind {
                StmtKind::Assign { targets, value } => {
                    let values = items(value).iter().map(|it| self.value(it)).collect::<Result<Exprs>>()?;
                    let is_simple = targets.len() == 1 && values.len() == 1;
                    let values: Exprs =
                        values.iter().map(|&it| if is_simple { it } else { self.hold("value", it) }).collect();
                    for targets in targets.iter().map(items) {
                        if targets.len() != values.len() {
                            return Err(unsupported("an assignment that packs or unpacks a tuple"));
                        }
                        targets.iter().zip(&values).try_for_each(|(target, &value)| assign(self, target, value))?;
                    }
                }
                StmtKind::Declare { target, annotation, value } => {
                    let dtype = annotation.path().and_then(|path| dtype_named(without_module(&path)?));
                    if let (Some(name), Some(dtype)) =
                        (target.name().filter(|it| !self.locals.contains_key(*it)), dtype)
                    {
                        self.locals.insert(name.into(), Local::Variable(self.tree.add_var(name, dtype)));
                    }
                    if let Some(value) = value {
                        self.value(value).and_then(|value| assign(self, target, value))?;
                    }
                }
                StmtKind::Update { target, operator, value } => {
                    self.operator(*operator, target, value).and_then(|value| assign(self, target, value))?;
                }
                StmtKind::If { branches, otherwise } => {
                    let mut lowered = Vec::new();
                    for (condition, body) in branches {
                        let condition = self.value(condition).map(|value| self.tree.cast(value, DType::Bool))?;
                        lowered.push((Some(condition), self.collect(|this| nested(this, body))?));
                    }
                    lowered.push((None, self.collect(|this| nested(this, otherwise))?));
                    self.out.extend(first_that_holds(lowered)?);
                }
                StmtKind::While { condition, body } => {
                    let test = |this: &mut Self| this.value(condition).and_then(|value| this.break_unless(value));
                    self.repeat(test, |this| nested(this, body), |_| Ok(()))?;
                }
                StmtKind::For { target, over, body } => self.for_range(over, |this, index| {
                    assign(this, target, index)?;
                    nested(this, body)
                })?,
                StmtKind::Break => self.leave_loop(true)?,
                StmtKind::Continue => self.leave_loop(false)?,
                StmtKind::Expr(syntax::Expr { kind: ExprKind::Call { callee, arguments, .. }, .. }) => {
                    let (inputs, targets) = arguments.split_at(arguments.len().saturating_sub(2));
                    let inputs = inputs.iter().map(|input| self.value(input)).collect::<Result<Exprs>>()?;
                    let results = self.two_results(&callee.path().unwrap_or_default().join("."), &inputs)?;
                    targets.iter().zip(results).try_for_each(|(target, value)| assign(self, target, value))?;
                }
                StmtKind::Expr(syntax::Expr { kind: ExprKind::String(_), .. }) => {}
                StmtKind::Expr(value) => drop(self.value(value)?),
                StmtKind::Return(_) => return Err(unsupported("`return` in a tasklet")),
                StmtKind::Def { .. } => return Err(unsupported("`def` in a tasklet")),
                StmtKind::With { .. } | StmtKind::Invalid { .. } => return Err(unsupported("`with` in a tasklet")),
            }
        }
        Ok(())
    }

    fn for_range(&mut self, over: &syntax::Expr, body: impl FnOnce(&mut Self, Expr) -> Result<()>) -> Result<()> {
        let bounds = match &over.kind {
            ExprKind::Call { callee, arguments, .. } if callee.name() == Some("range") => &arguments[..],
            _ => &[],
        };
        let bounds = bounds.iter().map(|bound| self.value(bound)).collect::<Result<Exprs>>()?;
        self.integral("`range`", &bounds)?;
        let (start, end, step) = match bounds[..] {
            [end] => (self.integer(0)?, end, self.integer(1)?),
            [start, end] => (start, end, self.integer(1)?),
            [start, end, step] => (start, end, step),
            _ => return Err(unsupported("a loop over anything but a `range`")),
        };
        let ((start, end), zero) = (self.tree.unify(start, end), self.integer(0)?);
        let counts_down = self.tree.compare(Comparison::Lt, step, zero);
        let (counts_down, end, step) =
            (self.hold("counts_down", counts_down), self.hold("end", end), self.hold("step", step));
        let counter = self.tree.add_var("index", self.tree.dtype(start));
        self.out.push(Stmt::Assign(counter, start));
        let index = self.tree.var(counter);
        let [above, below] = [Comparison::Gt, Comparison::Lt].map(|order| self.tree.compare(order, index, end));
        let (goes_on, next) =
            (self.tree.select(counts_down, above, below), self.tree.binary(BinaryOp::Add, index, step));
        let advance = Stmt::Assign(counter, self.tree.cast(next, self.tree.dtype(start)));
        let after = |this: &mut Self| {
            this.out.push(advance);
            Ok(())
        };
        self.repeat(|this| this.break_unless(goes_on), |this| body(this, index), after)
    }

    fn assign(&mut self, target: &syntax::Expr, value: Expr, direct: &[Port<'g>], outputs: &[Port<'g>]) -> Result<()> {
        match &target.kind {
            ExprKind::Name(name) => {
                let ports: Vec<_> = direct.iter().filter(|port| port.name == name).collect();
                let value = if ports.len() > 1 { self.hold(name, value) } else { value };
                ports.iter().try_for_each(|port| self.write(&port.window, &[], value, port.resolution))?;
                let var = match self.locals.get(name) {
                    Some(&(Local::Variable(var) | Local::Held(var, _))) => var,
                    Some(Local::Direct(_)) if !ports.is_empty() => return Ok(()),
                    Some(Local::Direct(_)) => return Err(Diagnostic::error(format!("the input `{name}` is assigned"))),
                    None => {
                        let var = self.tree.add_var(name, self.tree.dtype(value));
                        self.locals.insert(name.clone(), Local::Variable(var));
                        var
                    }
                };
                let value = self.tree.cast(value, self.tree.vars[var].dtype);
                self.out.push(Stmt::Assign(var, value));
                Ok(())
            }
            ExprKind::Subscript(owner, indices) => {
                let (window, indices) = self.subscript(owner, indices)?;
                let port = outputs.iter().find(|port| Some(port.name) == owner.name());
                let port =
                    port.ok_or_else(|| Diagnostic::error("an element of an array that is no output is assigned"))?;
                self.write(&window, &indices, value, port.resolution)
            }
            _ => Err(unsupported("an assignment to anything but a name or an element")),
        }
    }

    /// Writes an element, or combines the value into it by a lambda of the old value and the new one.
    pub(super) fn write(
        &mut self,
        to: &Window,
        indices: &[Expr],
        value: Expr,
        resolution: Option<Code<'g>>,
    ) -> Result<()> {
        let element = to.element(&mut self.tree, indices);
        let Some(code) = resolution else {
            self.out.push(Stmt::Store(element, to.outwards(&mut self.tree, value)));
            return Ok(());
        };
        let lambda = self.parse(code)?;
        let ExprKind::Lambda { parameters, body } = &lambda.kind else { return Err(not_a_resolution(code)) };
        let [first, second] = &parameters[..] else { return Err(not_a_resolution(code)) };

        let dtype = to.dtype(&self.tree);
        let (old, new) = (self.tree.add_var("old", self.tree.dtype(element)), self.tree.add_var("new", dtype));
        let seen = self.tree.add_var("seen", dtype);
        let bound = [(first.clone(), Local::Variable(seen)), (second.clone(), Local::Variable(new))];
        let outer = std::mem::replace(&mut self.locals, bound.into_iter().collect());
        let mut result = value;
        let statements = self.collect(|this| this.value(body).map(|it| result = it)).map_err(|it| it.at(code.span))?;
        self.locals = outer;
        if !statements.is_empty() {
            return Err(unsupported("a conflict resolution that needs a loop").at(code.span));
        }

        let value = self.tree.cast(value, dtype);
        let operands = [seen, new].map(|var| self.tree.var(var));
        let update = match operator_of(&self.tree, result, operands).filter(|_| !to.has_own_type()) {
            Some(BinaryOp::Sub) => {
                let negated = self.tree.unary(Unary::Negate, value);
                Stmt::Update(element, Combine::Operator(BinaryOp::Add), self.tree.cast(negated, dtype))
            }
            Some(op) => Stmt::Update(element, Combine::Operator(op), value),
            None => {
                let stored = self.tree.var(old);
                let stored = to.inwards(&mut self.tree, stored);
                let result = self.tree.substitute(result, &[(seen, stored)]);
                Stmt::Update(element, Combine::Lambda { old, new, result: to.outwards(&mut self.tree, result) }, value)
            }
        };
        self.out.push(update);
        Ok(())
    }
}

fn not_a_resolution(code: Code<'_>) -> Box<Diagnostic> {
    Diagnostic::error("a conflict resolution must be a lambda of two parameters").at(code.span)
}

/// The operator that a lambda applies to its two parameters, if that is all it does.
fn operator_of(tree: &Tree, result: Expr, [old, new]: [Expr; 2]) -> Option<BinaryOp> {
    use BinaryOp::*;
    let dtype = tree.dtype(old);
    // C++ widens narrow integers first, which changes none of these.
    let narrow = |value: Expr| match tree.operands(value) {
        &[inner]
            if tree.op(value) == Op::Cast
                && tree.dtype(value) == DType::I32
                && dtype.bytes() < 4
                && !dtype.is_float() =>
        {
            inner
        }
        _ => value,
    };
    let are_both = |a: Expr, b: Expr| [narrow(a), narrow(b)] == [old, new] || [narrow(b), narrow(a)] == [old, new];
    let op = match (tree.op(result), tree.operands(result)) {
        (Op::Binary(Sub), &[a, b]) if narrow(a) == old && are_both(a, b) && dtype != DType::Bool => Sub,
        (Op::Binary(op @ (Add | Mul | Min | Max | Minimum | Maximum | And | Or | Xor)), &[a, b]) if are_both(a, b) => {
            op
        }
        (Op::Select, &[a, b, decided]) if tree.as_int(decided) == Some(0) && are_both(a, b) => And,
        (Op::Select, &[a, decided, b]) if tree.as_int(decided) == Some(1) && are_both(a, b) => Or,
        (Op::Select, &[condition, then, otherwise]) if are_both(then, otherwise) => {
            let (Op::Compare(order), &[a, b]) = (tree.op(condition), tree.operands(condition)) else { return None };
            let is_greater = matches!(order, Comparison::Gt | Comparison::Ge);
            let is_order = are_both(a, b) && !matches!(order, Comparison::Eq | Comparison::Ne);
            is_order.then_some(if is_greater == (narrow(a) == then) { Max } else { Min })?
        }
        _ => return None,
    };
    Some(match (op, dtype) {
        (Add | Max | Maximum, DType::Bool) => Or,
        (Mul | Min | Minimum, DType::Bool) => And,
        _ => op,
    })
}

/// Whether a statement assigns the name, whatever else happens.
fn assigns(stmt: &syntax::Stmt, name: &str) -> bool {
    match &stmt.kind {
        StmtKind::Assign { targets, .. } => targets.iter().flat_map(items).any(|target| target.name() == Some(name)),
        StmtKind::If { branches, otherwise } => {
            let mut bodies = branches.iter().map(|(_, body)| body).chain([otherwise]);
            bodies.all(|body| body.iter().any(|stmt| assigns(stmt, name)))
        }
        _ => false,
    }
}

/// The items of a tuple, or else the expression alone.
fn items(expr: &syntax::Expr) -> &[syntax::Expr] {
    if let ExprKind::Tuple(items) = &expr.kind { items } else { std::slice::from_ref(expr) }
}
