//! From the loop tree to kernels and the host program that launches them.
//!
//! All arrays live on the device. Each outermost parallel map is a kernel. Scalar statements between maps that touch
//! the device's data run together in a kernel of one thread, and the host runs the control flow around all those. It
//! waits for the device only where a condition or a size reads data.

mod blocks;
mod host;
mod kernel;
mod layout;
mod library;
mod placement;
mod reduction;
mod threads;
mod value;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_host::{self as host_ir, ArrayParameter, Block, Exit, Parameter, Program, Step, Usage};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_kernels::ModuleBuilder;

use self::host::Host;
use self::kernel::{Geometry, Kernel};
use self::placement::{Placement, Where};
use crate::tree::{Array, Effects, Expr, Label, Map, Mentions, Resource, Role, Schedule, Site, Stmt, Tree};
use crate::{Compiled, Options};

pub fn emit(mut tree: Tree, body: &[Stmt], site: &Site, options: &Options) -> Result<Compiled> {
    let placement = Placement::new(&mut tree, body);
    let mut emitter = Emitter {
        everywhere: tree.mentions_in(body),
        host: Host::new(tree, &site.label, placement),
        module: ModuleBuilder::new(options.kernels),
        fuses: options.fuse_in_tasklets,
        block: Program::ENTRY,
        labels: FxHashMap::default(),
        allocated: FxHashSet::default(),
        pending: Vec::new(),
        pending_effects: Effects::default(),
        site: site.clone(),
        explanation: String::new(),
    };
    emitter.parameters(body).map_err(|error| site.blame(error))?;
    emitter.list(body)?;
    Ok(Compiled { module: emitter.module.finish(), program: emitter.host.finish(), explanation: emitter.explanation })
}

struct Emitter {
    host: Host,
    module: ModuleBuilder,
    fuses: bool,
    everywhere: Mentions,
    /// Where the next step goes.
    block: Block,
    labels: FxHashMap<Label, Block>,
    /// The transients that have memory of the right size at this point.
    allocated: FxHashSet<Array>,
    /// The scalar statements that wait for their kernel.
    pending: Vec<Stmt>,
    pending_effects: Effects,
    /// The program itself.
    site: Site,
    explanation: String,
}

impl Emitter {
    fn parameters(&mut self, body: &[Stmt]) -> Result<()> {
        let mut effects = self.host.tree.effects(body);
        let parameters = self.host.tree.parameters.clone();
        for &parameter in &parameters {
            if let Resource::Array(array) = parameter {
                let mut read = self.host.tree.layout_reads(array);
                if !read.all(|read| matches!(read, Resource::Var(_)) && parameters.contains(&read)) {
                    let name = &self.host.tree.arrays[array].name;
                    return Err(Diagnostic::error(format!(
                        "the shape of the argument `{name}` is not known at the call"
                    ))
                    .help("make it of symbols that the caller gives"));
                }
                effects.reads.extend(self.host.tree.layout_reads(array));
            }
        }
        for parameter in parameters {
            let parameter = match parameter {
                Resource::Var(var) => {
                    let variable = self.host.parameter(var);
                    self.host.program.unused.extend((!effects.touches(var)).then_some(variable));
                    Parameter::Scalar(variable)
                }
                Resource::Array(array) => {
                    let data = self.host.tree.arrays[array].clone();
                    let mut at_call =
                        |sizes: &[Expr]| sizes.iter().map(|&size| self.host.at_call(size)).collect::<Result<_>>();
                    let (shape, strides) = (at_call(&data.shape)?, at_call(&data.strides)?);
                    let usage = match data.role {
                        Role::Result => Usage::Result,
                        _ if effects.writes.contains(&parameter) => Usage::Update,
                        _ => Usage::Read,
                    };
                    Parameter::Array(ArrayParameter { buffer: self.host.buffer(array), shape, strides, usage })
                }
                Resource::Thread => unreachable!("it is no parameter"),
            };
            self.host.program.parameters.push(parameter);
        }
        Ok(())
    }

    fn step(&mut self, step: Step) {
        self.host.program.blocks[self.block].steps.push(step);
    }

    /// Ends the current block, and goes on in `next`.
    fn leave(&mut self, exit: Exit, next: Block) {
        self.host.program.blocks[std::mem::replace(&mut self.block, next)].exit = exit;
    }

    fn list(&mut self, body: &[Stmt]) -> Result<()> {
        let allocated_before = self.allocated.clone();
        let mut rest = body;
        while let [stmt, following @ ..] = rest {
            let effects = self.host.tree.effects_of(stmt);
            let place = self.host.placement.of(&mut self.host.tree, stmt, &effects);
            self.allocate_for(stmt, &effects, place)?;
            rest = following;
            if let Some(next) = following.first()
                && self.library_with_start(stmt, next)?
            {
                rest = &following[1..];
            } else if place == Where::OneThread {
                self.pending.push(stmt.clone());
                self.pending_effects.add(&effects);
            } else {
                // The host need not wait with what the pending statements do not touch.
                if !matches!(stmt, Stmt::Assign(..)) || effects.conflicts(&self.pending_effects).next().is_some() {
                    self.flush()?;
                }
                self.statement(stmt)?;
            }
            let tree = &self.host.tree;
            self.allocated.retain(|&array| tree.has_fixed_layout(array, &effects));
        }
        self.flush()?;
        self.allocated.retain(|array| allocated_before.contains(array));
        Ok(())
    }

    /// Allocates each transient before the outermost statement during which its size stays the same.
    fn allocate_for(&mut self, stmt: &Stmt, effects: &Effects, place: Where) -> Result<()> {
        let mut in_kernels = Vec::new();
        crate::tree::walk(std::slice::from_ref(stmt), &mut |stmt| {
            in_kernels.extend(stmt.as_map().filter(|map| map.is_parallel()).into_iter().flat_map(Map::all_private));
        });
        for array in effects.arrays().filter(|array| !in_kernels.contains(array)) {
            let tree = &mut self.host.tree;
            if place == Where::Host && !tree.has_fixed_layout(array, effects) {
                self.allocated.remove(&array);
            } else if tree.is_transient(array) && self.allocated.insert(array) {
                let span = tree.span_of(array);
                let length = self.host_value(span)?.max(1);
                let buffer = self.host.buffer(array);
                self.step(Step::Allocate(buffer, length));
            }
        }
        Ok(())
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<()> {
        match stmt {
            Stmt::Assign(var, value) => {
                let step = Step::Assign(self.host.variable(*var), self.host_value(*value)?);
                self.step(step);
            }
            Stmt::If(condition, then, otherwise) => {
                let condition = self.host_value(*condition)?;
                let [first, second, end] = [(); 3].map(|()| self.host.program.add_block());
                self.leave(Exit::Branch { condition, then: first, otherwise: second }, first);
                self.list(then)?;
                self.leave(Exit::Jump(end), second);
                self.list(otherwise)?;
                self.leave(Exit::Jump(end), end);
            }
            Stmt::Block(label, body) => {
                let end = self.host.program.add_block();
                self.labels.insert(*label, end);
                self.list(body)?;
                self.leave(Exit::Jump(end), end);
            }
            Stmt::Exit(label) => {
                let unreached = self.host.program.add_block();
                self.leave(Exit::Jump(self.labels[label]), unreached);
            }
            Stmt::Loop(body, _) => {
                let [start, unreached] = [(); 2].map(|()| self.host.program.add_block());
                self.leave(Exit::Jump(start), start);
                self.list(body)?;
                self.leave(Exit::Jump(start), unreached);
            }
            Stmt::Map(map) if map.is_parallel() => self.parallel_map(map)?,
            Stmt::Map(map) => self.host_loops(map)?,
            Stmt::Store(..) | Stmt::Update(..) => unreachable!("only the device writes arrays"),
        }
        Ok(())
    }

    fn host_loops(&mut self, map: &Map) -> Result<()> {
        let mut ends = Vec::new();
        for axis in &map.axes {
            let (count, end) =
                (self.host_value(axis.count)?, self.host.program.add_variable("count", host_ir::DType::I64));
            self.step(Step::Assign(end, count));
            ends.push(end);
        }
        let mut open = Vec::new();
        for (axis, end) in map.axes.iter().zip(ends) {
            let (counter, [test, body, behind]) =
                (self.host.variable(axis.counter), [(); 3].map(|()| self.host.program.add_block()));
            self.step(Step::Assign(counter, 0.into()));
            self.leave(Exit::Jump(test), test);
            let condition = host_ir::Expr::from(counter).binary(host_ir::Binary::Less, end);
            self.leave(Exit::Branch { condition, then: body, otherwise: behind }, body);
            open.push((counter, test, behind));
        }
        self.list(&map.body)?;
        for (counter, test, behind) in open.into_iter().rev() {
            self.step(Step::Assign(counter, host_ir::Expr::from(counter) + 1));
            self.leave(Exit::Jump(test), behind);
        }
        Ok(())
    }

    /// A value for the host. What it cannot compute, a thread computes for it.
    fn host_value(&mut self, value: Expr) -> Result<host_ir::Expr> {
        if !self.host.tree.is_invariant(value, &self.pending_effects) {
            self.flush()?;
        }
        if let Some(translated) = self.host.translate(value) {
            return Ok(translated);
        }
        let var = self.host.tree.add_var("value", self.host.tree.dtype(value));
        self.host.placement.on_device.insert(var);
        self.pending.push(Stmt::Assign(var, value));
        self.flush()?;
        let held = self.host.tree.var(var);
        self.host_value(held)
    }

    /// Launches the pending scalar statements.
    fn flush(&mut self) -> Result<()> {
        let (body, _) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.pending_effects));
        if body.is_empty() {
            return Ok(());
        }
        let first_loop = body.iter().find_map(|stmt| match stmt {
            Stmt::Loop(_, site) | Stmt::Map(Map { site, .. }) => Some(site.clone()),
            _ => None,
        });
        let site = first_loop.unwrap_or_else(|| Site { label: "scalars".into(), ..self.site.clone() });
        let here = self.host.tree.mentions_in(&body);
        let effects = self.host.tree.effects(&body);
        let escaping: Vec<_> =
            effects.writes.iter().copied().filter(|&it| !here.are_all(&self.everywhere, it)).collect();
        self.launch(&site, &body, |kernel| kernel.one_thread(&body, &escaping))
    }

    fn parallel_map(&mut self, map: &Map) -> Result<()> {
        if self.library(map, None)? {
            return Ok(());
        }
        // The host evaluates each count once, and passes it on.
        let mut map = map.clone();
        for axis in &mut map.axes {
            if self.host.is_on_device(axis.count) {
                let (held, count) =
                    (self.host.tree.add_var("count", host_ir::DType::I64), self.host_value(axis.count)?);
                let step = Step::Assign(self.host.variable(held), count);
                self.step(step);
                axis.count = self.host.tree.var(held);
            }
        }
        let whole = [Stmt::Map(map.clone())];
        self.launch(&map.site, &whole, |kernel| {
            kernel.own_arrays(&map)?;
            if map.schedule != Schedule::ThreadBlock && map.has_thread_blocks() {
                return kernel.over_blocks(&map);
            }
            kernel.over_threads(&map)
        })
    }

    fn launch(
        &mut self,
        site: &Site,
        body: &[Stmt],
        build: impl FnOnce(&mut Kernel<'_, '_>) -> Result<Geometry>,
    ) -> Result<()> {
        let builder = self.module.kernel(&kernel_name(&self.site, site)).fusing(self.fuses);
        builder.locate(site.span);
        let mut kernel = Kernel::new(&builder, &mut self.host, body);
        let geometry = build(&mut kernel).map_err(|error| site.blame(error))?;
        self.explanation += &format!("{}: {}, for {}\n", builder.name(), geometry.explanation, site.description);
        let steps = kernel.finish(geometry);
        builder.finish().map_err(|error| site.blame(error))?;
        steps.into_iter().for_each(|step| self.step(step));
        Ok(())
    }
}

/// The program's name and the map's, cut to a length that a profiler can show.
fn kernel_name(program: &Site, site: &Site) -> String {
    let cut = |label: &str| label.chars().take(48).collect::<String>();
    let own = site.label.strip_prefix(&program.label).unwrap_or(&site.label);
    format!("{}_{}", cut(&program.label), cut(own))
}
