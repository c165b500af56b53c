//! Reads a definition, or a whole reproducer, without running Python.
//!
//! Inside the definition every statement counts, and one outside the subset is an error. Around it only constants and
//! the list of inputs matter: they are evaluated first, since the definition is read for their sizes.

mod call;
mod examples;
mod expression;
mod inputs;
mod operations;
mod value;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Diagnostic, Source, Span};
use warpsmith_pysyntax::{Expr, ExprKind, Stmt, StmtKind, parse_script};

pub use self::examples::Example;
use self::value::Value;
use crate::InputShape;
use crate::define::{Definition, Refusal, Result};
use crate::graph::Graph;

/// How many nodes a graph may have. A call makes a few.
const MAX_NODES: usize = 1 << 20;

/// A definition that has been read.
pub struct Script {
    pub name: String,
    /// An error if the size of an input is unknown. All that does not depend on sizes has been checked even so.
    pub graph: warpsmith_ir::Result<Graph>,
    /// The reproducer's inputs, if they gave the sizes.
    pub examples: Vec<Example>,
}

pub fn read(
    source: &Source<'_>,
    arguments: &[InputShape],
    warnings: &mut Vec<Diagnostic>,
) -> warpsmith_ir::Result<Script> {
    let text = str::from_utf8(&source.bytes).map_err(|error| {
        let place = source.start.advanced(error.valid_up_to());
        Diagnostic::error("the file is not UTF-8 text").at(place).help("save it as UTF-8")
    })?;
    if let Some(escape) = text.find("\x1b[") {
        let error = Diagnostic::error("the text holds a terminal's colour codes").at(source.start.advanced(escape));
        return Err(error.help("copy it from the screen, or from a log without colours"));
    }
    let statements = parse_script(text);
    let mut reader = Reader {
        start: source.start,
        definition: Definition::default(),
        names: FxHashMap::default(),
        functions: Vec::new(),
        executed: None,
        arguments: arguments.to_vec(),
        examples: Vec::new(),
        unknown_size: None,
    };
    reader.script(&statements, warnings).map_err(|refusal| refusal.diagnostic)
}

struct Reader<'a> {
    start: Span,
    definition: Definition,
    names: FxHashMap<&'a str, Value>,
    functions: Vec<Function<'a>>,
    /// What `fd.execute` is given.
    executed: Option<Value>,
    /// One for each input, or none.
    arguments: Vec<InputShape>,
    examples: Vec<Example>,
    /// The first input whose size nothing gives. From there on, a stand-in serves and sizes are not checked.
    unknown_size: Option<Box<Diagnostic>>,
}

/// A `def` or a `with FusionDefinition()`.
#[derive(Clone, Copy)]
struct Function<'a> {
    name: &'a str,
    at: usize,
    parameters: &'a [String],
    body: &'a [Stmt],
}

impl<'a> Function<'a> {
    fn statements(self) -> impl Iterator<Item = &'a Stmt> {
        self.body.iter().take_while(|statement| !matches!(statement.kind, StmtKind::Return(None)))
    }
}

impl<'a> Reader<'a> {
    fn script(&mut self, statements: &'a [Stmt], warnings: &mut Vec<Diagnostic>) -> Result<Script> {
        // The lines of a definition may have been pasted without their `def`.
        let start = statements.iter().position(defines).unwrap_or(0);
        let bare = start..statements.iter().rposition(defines).map_or(0, |last| last + 1);
        let mut contexts = Vec::from_iter(statements[bare.clone()].first().map(|first| Function {
            name: "fusion",
            at: first.at,
            parameters: &[],
            body: &statements[bare.clone()],
        }));
        for around in [&statements[..bare.start], &statements[bare.end..]] {
            self.surroundings(around, &mut contexts, warnings);
        }
        let fusion = self.choose_fusion(contexts)?;
        self.take_examples()?;
        let mut name = fusion.name;
        self.names.insert(fusion.parameters.first().map_or("fd", String::as_str), Value::Definition);
        for statement in fusion.statements() {
            match self.called_function(statement) {
                Some((function, call)) => {
                    name = function.name;
                    self.run(function, call)?;
                }
                None => self.statement(statement)?,
            }
        }
        self.finish(name, fusion.at)
    }

    /// Evaluates what stands around the definition, and collects the candidates for it.
    fn surroundings(
        &mut self,
        statements: &'a [Stmt],
        contexts: &mut Vec<Function<'a>>,
        warnings: &mut Vec<Diagnostic>,
    ) {
        for statement in statements {
            let at = statement.at;
            match &statement.kind {
                // A test, or a `main`, around the reproducer.
                StmtKind::Def { body, .. } if holds_context(body) => self.surroundings(body, contexts, warnings),
                StmtKind::If { branches, .. } if branches[0].0.children().any(|e| e.name() == Some("__name__")) => {
                    self.surroundings(&branches[0].1, contexts, warnings);
                }
                StmtKind::Def { name, parameters, body } => {
                    self.functions.push(Function { name, at, parameters, body })
                }
                StmtKind::With { items, body } if is_context(statement) => {
                    contexts.push(Function { name: "fusion", at, parameters: items[0].1.as_slice(), body });
                }
                _ if let Some(inputs) = execution(statement) => {
                    let inputs = self.evaluate_lazily(inputs);
                    self.executed.get_or_insert(inputs);
                }
                StmtKind::Assign { targets, value } if targets.iter().all(is_names) => {
                    let value = self.evaluate_lazily(value);
                    for target in targets {
                        if let Err(refusal) = self.assign(target, value.clone()) {
                            warnings.push(*Diagnostic::warning(refusal.diagnostic.message).at(self.span(at)));
                        }
                    }
                }
                StmtKind::Expr(expr) if is_harmless(expr) => {}
                StmtKind::Return(_) => {}
                _ => warnings.push(
                    *Diagnostic::warning("this statement is outside the fusion's definition, and is not run")
                        .at(self.span(at)),
                ),
            }
        }
    }

    /// The `with` block or the bare lines if there are any, and else the function that defines something.
    fn choose_fusion(&self, mut candidates: Vec<Function<'a>>) -> Result<Function<'a>> {
        if candidates.is_empty() {
            candidates.extend(self.functions.iter().filter(|function| !function.parameters.is_empty()));
        }
        if candidates.len() > 1 {
            candidates.retain(|function| function.body.iter().any(|s| defines(s) || self.called_function(s).is_some()));
        }
        match candidates[..] {
            [] => Err(Diagnostic::error("the file holds no fusion")
                .at(self.start)
                .help("paste the `def nvfuser_fusion(fd: FusionDefinition) -> None:` that nvFuser prints")
                .into()),
            [only] => Ok(only),
            [first, second, ..] => Err(Diagnostic::error("the file holds more than one fusion")
                .label(self.span(second.at), "the second")
                .label(self.span(first.at), "the first")
                .help("put each in a file of its own")
                .into()),
        }
    }

    /// Without arguments of our caller's, takes the sizes from the reproducer.
    fn take_examples(&mut self) -> Result<()> {
        let listed = self.executed.take().or_else(|| self.names.get("inputs").cloned());
        let (Some(listed), true) = (listed, self.arguments.is_empty()) else { return Ok(()) };
        let examples = listed.list().and_then(|items| items.iter().map(Value::example).collect());
        match examples {
            Ok(examples) => self.examples = examples,
            Err(refusal) => {
                let refusal = refusal.diagnostic.context("cannot read the list of inputs").at(self.start);
                return Err(refusal.help("give each input with `--arg` instead").into());
            }
        }
        self.arguments = self.examples.iter().map(Example::input_shape).collect();
        Ok(())
    }

    fn called_function(&self, statement: &'a Stmt) -> Option<(Function<'a>, &'a Expr)> {
        let StmtKind::Expr(call @ Expr { kind: ExprKind::Call { callee, .. }, .. }) = &statement.kind else {
            return None;
        };
        Some((*self.functions.iter().rfind(|function| Some(function.name) == callee.name())?, call))
    }

    fn run(&mut self, function: Function<'a>, call: &'a Expr) -> Result<()> {
        let mut call = self.arguments_of(call, function.name)?;
        for parameter in function.parameters {
            if let Some(value) = call.optional(&[parameter]) {
                self.names.insert(parameter, value);
            }
        }
        function.statements().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &'a Stmt) -> Result<()> {
        let span = self.span(statement.at);
        let outside = |what: String, span| {
            let message = format!("this statement is outside the subset that fusions are written in{what}");
            Err(Diagnostic::error(message)
                .at(span)
                .help("a definition has one call a line, and no control flow")
                .into())
        };
        match &statement.kind {
            StmtKind::Assign { targets, value } => {
                let value = self.evaluate(value)?;
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
            }
            StmtKind::Declare { target, value: Some(value), .. } => {
                let value = self.evaluate(value)?;
                self.assign(target, value)?;
            }
            StmtKind::Expr(expr) => drop(self.evaluate(expr)?),
            StmtKind::Invalid { error, .. } => return outside(format!(": {error}"), self.span(error.at)),
            _ => return outside(String::new(), span),
        }
        if self.definition.graph.nodes().len() > MAX_NODES {
            let message = format!("the fusion is past the limit of {MAX_NODES} primitive operations");
            return Err(Diagnostic::error(message).at(span).help("split it into several").into());
        }
        Ok(())
    }

    fn assign(&mut self, target: &'a Expr, value: Value) -> Result<()> {
        let span = self.span(target.at);
        match (&target.kind, &value) {
            (ExprKind::Name(name), _) => drop(self.names.insert(name, value)),
            (ExprKind::Tuple(targets) | ExprKind::List(targets), Value::Unknown | Value::Unreadable(_)) => {
                targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
            }
            (ExprKind::Tuple(targets) | ExprKind::List(targets), _) => {
                let values = value.list().unwrap_or(std::slice::from_ref(&value));
                if values.len() != targets.len() {
                    let message = format!("expected {} values to unpack, but got {}", targets.len(), values.len());
                    return Err(Diagnostic::error(message).at(span).into());
                }
                targets.iter().zip(values).try_for_each(|(target, value)| self.assign(target, value.clone()))?;
            }
            _ => return Err(Diagnostic::error("only names can be assigned to in a fusion").at(span).into()),
        }
        Ok(())
    }

    fn finish(&mut self, name: &str, at: usize) -> Result<Script> {
        let (graph, span) = (std::mem::take(&mut self.definition.graph), self.span(at));
        if self.arguments.len() > graph.inputs.len() {
            let message = format!("the fusion has {} inputs, but got {}", graph.inputs.len(), self.arguments.len());
            return Err(Diagnostic::error(message).at(span).help("give one for each input, in order").into());
        }
        let graph = match self.unknown_size.take() {
            Some(error) => Err(error),
            None if graph.outputs.is_empty() => {
                return Err(Diagnostic::error("the fusion has no output").at(span).help("call `fd.add_output`").into());
            }
            None => Ok(graph),
        };
        Ok(Script { name: name.to_owned(), graph, examples: std::mem::take(&mut self.examples) })
    }

    /// A failure matters only if the value is used.
    fn evaluate_lazily(&mut self, expr: &'a Expr) -> Value {
        self.evaluate(expr).unwrap_or_else(|refusal: Refusal| Value::Unreadable(refusal.diagnostic.into()))
    }

    fn span(&self, at: usize) -> Span {
        self.start.advanced(at)
    }
}

fn callee_path(expr: &Expr) -> Vec<&str> {
    if let ExprKind::Call { callee, .. } = &expr.kind { callee.path().unwrap_or_default() } else { Vec::new() }
}

fn is_context(statement: &Stmt) -> bool {
    let StmtKind::With { items, .. } = &statement.kind else { return false };
    let is_definition =
        |context: &Expr| context.name() == Some("fd") || callee_path(context).last() == Some(&"FusionDefinition");
    items.first().is_some_and(|(context, _)| is_definition(context))
}

fn holds_context(body: &[Stmt]) -> bool {
    body.iter()
        .any(|inner| is_context(inner) || matches!(&inner.kind, StmtKind::Def { body, .. } if holds_context(body)))
}

fn is_defining(expr: &Expr) -> bool {
    matches!(callee_path(expr)[..], ["fd", "ops", _])
        || matches!(callee_path(expr)[..], [_, method] if method.starts_with("define_") || method == "add_output")
}

fn defines(statement: &Stmt) -> bool {
    matches!(&statement.kind, StmtKind::Assign { value, .. } | StmtKind::Expr(value) if is_defining(value))
}

fn is_names(target: &Expr) -> bool {
    match &target.kind {
        ExprKind::Tuple(items) | ExprKind::List(items) => items.iter().all(is_names),
        _ => target.name().is_some(),
    }
}

/// A call such as `print(..)` or `torch.cuda.synchronize()`, or a docstring.
fn is_harmless(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::String(_)) || matches!(callee_path(expr)[..], ["print"] | ["torch", ..])
}

/// The inputs of a statement that executes the fusion, perhaps in a loop.
fn execution(statement: &Stmt) -> Option<&Expr> {
    match &statement.kind {
        StmtKind::Assign { value, .. } | StmtKind::Expr(value) => executed_inputs(value),
        StmtKind::For { body, .. } => body.iter().find_map(execution),
        _ => None,
    }
}

/// The argument of an `fd.execute` anywhere in the expression.
fn executed_inputs(expr: &Expr) -> Option<&Expr> {
    match (&expr.kind, callee_path(expr).last()) {
        (ExprKind::Call { arguments, .. }, Some(&"execute" | &"validate" | &"manual_execute")) => arguments.first(),
        _ => expr.children().find_map(executed_inputs),
    }
}
