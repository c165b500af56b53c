//! Control flow: state machines, loops and conditionals.

use warpsmith_host::DType;
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_pysyntax as syntax;

use super::structure::{self, FlowNode};
use super::{Lowering, syntax_error};
use crate::graph::{Block, BlockKind, Code, Loop, LoopTest, Region, Transition};
use crate::tree::{Expr, Site, Stmt};

impl<'g> Lowering<'g> {
    pub(super) fn region(&mut self, region: &'g Region<'g>) -> Result<()> {
        let Some(start) = region.blocks.get(region.start) else { return Ok(()) };
        // Each transition is a node too, which holds its assignments.
        let blocks = region.blocks.len();
        let mut successors = vec![Vec::new(); blocks];
        for (number, transition) in region.transitions.iter().enumerate() {
            successors[transition.from].push(blocks + number);
        }
        successors.extend(region.transitions.iter().map(|transition| vec![transition.to]));

        // In this order an assignment comes before the uses of its symbol, to which it may give a type.
        let order = structure::reverse_postorder(&successors, region.start);
        let mut positions = vec![0; successors.len()];
        order.iter().enumerate().for_each(|(position, &node)| positions[node] = position);
        let mut nodes = Vec::with_capacity(order.len());
        for node in order {
            let mut edges: Vec<_> = successors[node].iter().map(|&next| (None, positions[next])).collect();
            let transition = node.checked_sub(blocks).map(|number| &region.transitions[number]);
            let block = &region.blocks[transition.map_or(node, |transition| transition.from)];
            let body = self.collect(|this| {
                if let Some(transition) = transition {
                    return this.assignments(transition).map_err(|error| block.origin.blame(error));
                }
                this.block(block)?;
                for (edge, next) in edges.iter_mut().zip(&successors[node]) {
                    let condition = region.transitions[next - blocks].condition.map(|code| this.condition(code));
                    edge.0 = condition.transpose().map_err(|error| block.origin.blame(error))?;
                }
                Ok(())
            })?;
            nodes.push(FlowNode { body, edges, origin: block.origin });
        }
        let structured = structure::structure(&mut self.tree, nodes).map_err(|error| start.origin.blame(error))?;
        self.out.push(structured);
        Ok(())
    }

    fn block(&mut self, block: &'g Block<'g>) -> Result<()> {
        let blame = |error| block.origin.blame(error);
        self.origin = block.origin;
        match &block.kind {
            BlockKind::State(state) => self.state(state),
            BlockKind::Group(region) => self.region(region),
            BlockKind::Loop(inner) => self.loop_region(inner, &blame),
            BlockKind::Conditional(branches) => {
                let mut lowered = Vec::new();
                for (condition, region) in branches {
                    let condition = condition.map(|code| self.condition(code)).transpose().map_err(blame)?;
                    lowered.push((condition, self.collect(|this| this.region(region))?));
                }
                self.out.extend(structure::first_that_holds(lowered).map_err(blame)?);
                Ok(())
            }
            BlockKind::Break => self.leave_loop(true).map_err(blame),
            BlockKind::Continue => self.leave_loop(false).map_err(blame),
            BlockKind::Return => {
                self.out.extend(self.scope.end.map(Stmt::Exit));
                Ok(())
            }
        }
    }

    /// Ends the iteration of the innermost loop, or all of it.
    pub(super) fn leave_loop(&mut self, for_good: bool) -> Result<()> {
        let labels = self.scope.loops.last().ok_or_else(|| Diagnostic::error("there is no loop to leave"))?;
        self.out.push(Stmt::Exit(labels[usize::from(for_good)]));
        Ok(())
    }

    /// Adds a loop of three parts. `continue` leads from the second to the third.
    pub(super) fn repeat(
        &mut self,
        before: impl FnOnce(&mut Self) -> Result<()>,
        body: impl FnOnce(&mut Self) -> Result<()>,
        after: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let ([next, end], site) = ([(); 2].map(|()| self.tree.add_label()), Site::of(&self.origin));
        self.scope.loops.push([next, end]);
        let iteration = self.collect(|this| {
            before(this)?;
            let body = this.collect(body)?;
            this.out.push(Stmt::Block(next, body));
            after(this)
        })?;
        self.scope.loops.pop();
        self.out.push(Stmt::Block(end, vec![Stmt::Loop(iteration, site)]));
        Ok(())
    }

    pub(super) fn break_unless(&mut self, condition: Expr) -> Result<()> {
        let (fails, exit) = (self.tree.not(condition), self.collect(|this| this.leave_loop(true))?);
        self.out.push(Stmt::If(fails, exit, Vec::new()));
        Ok(())
    }

    fn loop_region(&mut self, inner: &'g Loop<'g>, blame: &dyn Fn(Box<Diagnostic>) -> Box<Diagnostic>) -> Result<()> {
        let test_at = |this: &mut Self, place| match inner.condition.filter(|_| inner.test == place) {
            Some(code) => this.condition(code).and_then(|condition| this.break_unless(condition)).map_err(blame),
            None => Ok(()),
        };
        self.symbol_statements(inner.init).map_err(blame)?;
        let after = |this: &mut Self| {
            test_at(this, LoopTest::BeforeUpdate)?;
            this.symbol_statements(inner.update).map_err(blame)?;
            test_at(this, LoopTest::Last)
        };
        self.repeat(|this| test_at(this, LoopTest::First), |this| this.region(&inner.body), after)
    }

    fn condition(&mut self, code: Code<'g>) -> Result<Expr> {
        let value = self.evaluate(code)?;
        Ok(self.tree.cast(value, DType::Bool))
    }

    fn assignments(&mut self, transition: &Transition<'g>) -> Result<()> {
        for &(name, code) in &transition.assignments {
            let value = self.evaluate(code)?;
            self.assign_symbol(name, value).map_err(|error| error.at(code.span))?;
        }
        Ok(())
    }

    fn symbol_statements(&mut self, code: Option<Code<'g>>) -> Result<()> {
        let Some(code) = code else { return Ok(()) };
        let statements = syntax::parse_statements(code.text).map_err(|error| syntax_error(code, &error))?;
        statements.iter().try_for_each(|stmt| self.symbol_statement(stmt)).map_err(|error| error.at(code.span))
    }

    fn symbol_statement(&mut self, stmt: &syntax::Stmt) -> Result<()> {
        let (target, value) = match &stmt.kind {
            syntax::StmtKind::Assign { targets, value } if targets.len() == 1 => (&targets[0], self.value(value)?),
            syntax::StmtKind::Declare { target, value: Some(value), .. } => (target, self.value(value)?),
            syntax::StmtKind::Update { target, operator, value } => (target, self.operator(*operator, target, value)?),
            _ => return Err(Diagnostic::error("a loop's first and last statement must each assign a symbol")),
        };
        self.assign_symbol(target.name().ok_or_else(|| Diagnostic::error("a loop can only assign symbols"))?, value)
    }

    fn assign_symbol(&mut self, name: &str, value: Expr) -> Result<()> {
        if self.scope.container_numbers.contains_key(name) {
            return Err(Diagnostic::error(format!("`{name}` is a container, which control flow cannot assign")));
        }
        // A counter that starts at a small constant may not stay small.
        let inferred = Some(self.tree.dtype(value)).filter(|dtype| !dtype.is_signed()).unwrap_or(DType::I64);
        let var = self.scope.vars.get(name).copied().unwrap_or_else(|| self.define_symbol(name, inferred));
        let value = self.tree.cast(value, self.tree.vars[var].dtype);
        self.out.push(Stmt::Assign(var, value));
        Ok(())
    }
}
