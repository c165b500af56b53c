//! What all kernels share: their parameters, their memory, and the code of statements.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_host::{self as host, Argument, Buffer, DType, Launch, Step};
use warpsmith_ir::{Block, Diagnostic, Result};
use warpsmith_kernels::{Aliasing, BinaryOp, KernelBuilder, Pointer, Scalar, Variable};

use super::host::Host;
use crate::tree::{
    AccessKind, Array, Available, Axis, Combine, Effects, Expr, FirstUse, Label, Map, Resource, Stmt, Var,
};

/// A private array of up to this many bytes goes on the thread's stack, if its size is constant.
const MOST_LOCAL_BYTES: i64 = 4096;

/// The shape of a launch.
pub struct Geometry {
    pub grid: [host::Expr; 3],
    pub block: [host::Expr; 3],
    pub explanation: String,
}

#[derive(Clone, Copy)]
pub enum Binding {
    Fixed(Scalar),
    Mutable(Variable),
}

/// Where an array is.
#[derive(Clone, Copy)]
pub struct Memory {
    pub start: Pointer,
    /// If all threads' copies of it are interleaved, how many there are.
    pub interleaving: Option<Scalar>,
}

/// The copy in shared memory that collects a block's updates of an array, if that is small enough.
#[derive(Clone, Copy)]
pub struct Bins {
    pub start: Pointer,
    pub fits: Scalar,
}

pub struct Kernel<'k, 'm> {
    pub k: &'k KernelBuilder<'m>,
    pub host: &'k mut Host,
    pub effects: Effects,
    arguments: Vec<Argument>,
    /// The steps that come before the launch.
    pub preparations: Vec<Step>,
    pub vars: FxHashMap<Var, Binding>,
    pub memory: FxHashMap<Array, Memory>,
    /// The private arrays that have no memory yet, with their lengths.
    pub unplaced: Vec<(Array, Expr)>,
    /// The buffers with an array for each thread, and its length.
    workspaces: Vec<(Buffer, host::Expr)>,
    pub shared_bytes: host::Expr,
    /// The arrays of which no two threads touch the same element.
    pub exclusive: FxHashSet<Array>,
    /// The elements that are in registers for now.
    pub held: FxHashMap<Expr, Variable>,
    pub bins: FxHashMap<Array, Bins>,
    pub values: Available<Scalar>,
    /// The axes around this point.
    pub axes: Vec<Axis>,
    /// Whether all threads of a block run this point together, each for the whole block.
    pub is_block_wide: bool,
    labels: FxHashMap<Label, Block>,
}

impl<'k, 'm> Kernel<'k, 'm> {
    /// Starts the kernel for these statements, and fetches the variables that earlier kernels left for them.
    pub fn new(k: &'k KernelBuilder<'m>, host: &'k mut Host, body: &[Stmt]) -> Self {
        let mut kernel = Self {
            k,
            effects: host.tree.effects(body),
            host,
            arguments: Vec::new(),
            preparations: Vec::new(),
            vars: FxHashMap::default(),
            memory: FxHashMap::default(),
            unplaced: Vec::new(),
            workspaces: Vec::new(),
            shared_bytes: 0.into(),
            exclusive: FxHashSet::default(),
            held: FxHashMap::default(),
            bins: FxHashMap::default(),
            values: Available::default(),
            axes: Vec::new(),
            is_block_wide: false,
            labels: FxHashMap::default(),
        };
        for &read in kernel.effects.reads.clone().difference(&kernel.effects.writes.clone()) {
            if let Resource::Var(var) = read
                && kernel.host.placement.on_device.contains(&var)
            {
                let value = k.load(kernel.cell(var, Aliasing::ReadOnly));
                kernel.vars.insert(var, Binding::Fixed(value));
            }
        }
        kernel
    }

    pub fn finish(mut self, Geometry { grid, block, .. }: Geometry) -> Vec<Step> {
        let threads =
            grid.iter().chain(&block).fold(host::Expr::from(1), |total, extent| total * extent.clone().max(0));
        let allocate = |(buffer, length): (_, host::Expr)| Step::Allocate(buffer, (length * &threads).max(1));
        self.preparations.extend(self.workspaces.into_iter().map(allocate));
        let (kernel, shared_bytes, arguments) = (self.k.name().into(), self.shared_bytes, self.arguments);
        self.preparations.push(Step::Launch(Launch {
            kernel,
            grid,
            block,
            shared_bytes,
            cooperative: false,
            arguments,
        }));
        self.preparations
    }

    /// A value of the host, as a constant or a parameter.
    pub fn pass(&mut self, name: &str, dtype: DType, value: host::Expr) -> Scalar {
        if let Some(constant) = value.as_int() {
            return self.k.int(dtype, constant);
        }
        let parts = [host::Unary::Real, host::Unary::Imaginary].map(|part| value.clone().unary(part));
        let parts = if dtype.is_complex() { parts.to_vec() } else { vec![value] };
        self.arguments.extend(parts.into_iter().map(|part| Argument::Scalar(dtype.part(), part)));
        self.k.scalar_param(name, dtype)
    }

    pub fn pass_buffer(&mut self, buffer: Buffer, aliasing: Aliasing) -> Pointer {
        self.arguments.push(Argument::Pointer(buffer.into()));
        let declaration = &self.host.program.buffers[buffer];
        self.k.pointer_param(&declaration.name, declaration.dtype, aliasing)
    }

    fn cell(&mut self, var: Var, aliasing: Aliasing) -> Pointer {
        let buffer = self.host.cell(var);
        self.pass_buffer(buffer, aliasing)
    }

    /// Runs statements in one thread. Other kernels or the host use the `escaping` among what they write.
    pub fn one_thread(&mut self, body: &[Stmt], escaping: &[Resource]) -> Result<Geometry> {
        let k = self.k;
        k.set_launch_bounds(1, None);
        self.exclusive.extend(self.effects.arrays());
        let only = k.begin_if(k.eq(k.thread_index(0), 0));
        let mut kept = Vec::new();
        for var in self.effects.written_vars().collect::<Vec<_>>() {
            let first = self.host.tree.first_use(body, var.into());
            if first == FirstUse::Read || escaping.contains(&var.into()) {
                let (variable, cell) = (self.variable(var), self.cell(var, Aliasing::Exclusive));
                if first != FirstUse::Written {
                    self.host.initialize_cell(var, 0.into());
                    k.set(variable, k.load(cell));
                }
                kept.push((variable, cell));
            }
        }
        self.list(body)?;
        kept.into_iter().for_each(|(variable, cell)| k.store(cell, k.get(variable)));
        k.end_if(only);
        let one = || [1, 1, 1].map(host::Expr::from);
        Ok(Geometry { grid: one(), block: one(), explanation: "one thread runs sequential code".into() })
    }

    /// Notes the private arrays of a map, and which others its iterations keep apart.
    pub fn own_arrays(&mut self, map: &Map) -> Result<()> {
        let tree = &mut self.host.tree;
        self.unplaced = tree.capacities(map, &self.effects).map_err(|array| {
            Diagnostic::error(format!("the size of `{}` is not known when its kernel starts", tree.arrays[array].name))
                .help("give it a size that depends only on symbols from outside the map")
        })?;
        let accesses = tree.accesses(&map.body);
        let is_updated =
            |&array: &Array| accesses.iter().any(|it| it.array == array && matches!(it.kind, AccessKind::Update(_)));
        let is_apart =
            |&array: &Array| !is_updated(&array) || tree.separates(&map.axes, array, &accesses, &self.effects);
        self.exclusive.extend(self.effects.arrays().filter(is_apart).filter(|_| !map.has_thread_blocks()));
        Ok(())
    }

    /// Gives each thread its own copy of the private arrays that have no memory yet.
    pub fn place_private_arrays(&mut self) -> Result<()> {
        let k = self.k;
        for (array, capacity) in std::mem::take(&mut self.unplaced) {
            let (name, dtype) = (self.host.tree.arrays[array].name.clone(), self.host.tree.arrays[array].dtype);
            let memory = match self.host.tree.as_int(capacity) {
                Some(length) if length <= MOST_LOCAL_BYTES / i64::from(dtype.bytes()) => {
                    Memory { start: k.local_array(dtype, length.max(1) as u64), interleaving: None }
                }
                // Neighbouring threads have neighbouring elements, so that their accesses coalesce.
                _ => {
                    let buffer = self.host.program.add_buffer(name, dtype);
                    self.workspaces.push((buffer, self.host.size(capacity)?.max(0)));
                    let (mut thread, mut threads) = (k.zero(DType::I64), k.int(DType::I64, 1));
                    let blocks = [2, 1, 0].map(|axis| (k.block_index(axis), k.grid_size(axis)));
                    for (index, size) in
                        blocks.into_iter().chain([2, 1, 0].map(|axis| (k.thread_index(axis), k.block_size(axis))))
                    {
                        (thread, threads) = (k.index_mad(thread, size, index), k.index_mul(threads, size));
                    }
                    Memory {
                        start: k.offset(self.pass_buffer(buffer, Aliasing::Exclusive), thread),
                        interleaving: Some(threads),
                    }
                }
            };
            self.memory.insert(array, memory);
            self.exclusive.insert(array);
        }
        Ok(())
    }

    fn variable(&mut self, var: Var) -> Variable {
        if let Some(&Binding::Mutable(variable)) = self.vars.get(&var) {
            return variable;
        }
        let data = &self.host.tree.vars[var];
        let variable = self.k.named_variable(&data.name, self.k.declare_variable(data.dtype));
        self.vars.insert(var, Binding::Mutable(variable));
        variable
    }

    pub fn read_var(&mut self, var: Var) -> Scalar {
        match self.vars.get(&var) {
            Some(&Binding::Fixed(value)) => value,
            None if !self.effects.writes.contains(&var.into()) => {
                let (name, variable) = (self.host.tree.vars[var].name.clone(), self.host.variable(var));
                let value = self.pass(&name, self.host.tree.vars[var].dtype, variable.into());
                self.vars.insert(var, Binding::Fixed(value));
                value
            }
            _ => self.k.get(self.variable(var)),
        }
    }

    /// Gives a counter its value.
    pub fn bind(&mut self, counter: Var, value: Scalar) {
        let data = &self.host.tree.vars[counter];
        self.vars.insert(counter, Binding::Fixed(self.k.named(&data.name, self.k.convert(value, data.dtype))));
        self.values.write(counter);
    }

    /// Gives the counters their values in the iteration of this number. The last axis is the fastest.
    pub fn bind_all(&mut self, axes: &[Axis], mut iteration: Scalar) {
        let Some((slowest, faster)) = axes.split_first() else { return };
        for axis in faster.iter().rev() {
            let (count, index);
            count = self.k.convert(self.value(axis.count), iteration.dtype);
            (iteration, index) = self.k.index_div_rem(iteration, count);
            self.bind(axis.counter, index);
        }
        self.bind(slowest.counter, iteration);
    }

    /// Writes code that may not run, or may be left early.
    pub fn scoped<R>(&mut self, write: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.values.open();
        let result = write(self);
        self.values.close(mark);
        result
    }

    /// Forgets the values that a loop's body changes.
    pub fn forget(&mut self, effects: &Effects) {
        effects.writes.iter().for_each(|&written| self.values.write(written));
    }

    pub fn list(&mut self, body: &[Stmt]) -> Result<()> {
        self.scoped(|this| body.iter().try_for_each(|stmt| this.statement(stmt)))
    }

    pub fn statement(&mut self, stmt: &Stmt) -> Result<()> {
        let k = self.k;
        if self.is_block_wide && self.for_whole_block(stmt)? {
            return Ok(());
        }
        match stmt {
            Stmt::Assign(var, value) => {
                let value = self.value(*value);
                k.set(self.variable(*var), value);
                self.values.write(*var);
            }
            Stmt::Store(element, value) => {
                let value = self.value(*value);
                self.store(*element, value);
            }
            Stmt::Update(element, combine, value) => {
                let value = self.value(*value);
                self.update(*element, *combine, value);
            }
            Stmt::If(condition, then, otherwise) => {
                let mut open = k.begin_if(self.value(*condition));
                self.list(then)?;
                if !otherwise.is_empty() {
                    k.begin_else(&mut open);
                    self.list(otherwise)?;
                }
                k.end_if(open);
            }
            Stmt::Block(label, body) => {
                let end = k.new_block();
                self.labels.insert(*label, end);
                self.list(body)?;
                k.jump(end);
                k.switch_to(end);
            }
            Stmt::Exit(label) => k.jump(self.labels[label]),
            Stmt::Loop(body, _) => {
                let start = k.new_block();
                k.jump(start);
                k.switch_to(start);
                self.forget(&self.host.tree.effects(body));
                self.list(body)?;
                k.jump(start);
            }
            Stmt::Map(map) => self.loops(map, &self.host.tree.effects_of(stmt))?,
        }
        Ok(())
    }

    pub fn store(&mut self, element: Expr, value: Scalar) {
        match self.held.get(&element) {
            Some(&variable) => self.k.set(variable, value),
            None => self.k.store(self.address(element), value),
        }
        self.values.write(self.host.tree.array_of(element));
    }

    pub fn update(&mut self, element: Expr, combine: Combine, value: Scalar) {
        let (k, array) = (self.k, self.host.tree.array_of(element));
        if self.held.contains_key(&element) || self.exclusive.contains(&array) {
            let old = self.value(element);
            let new = self.combined(combine, old, value);
            return self.store(element, new);
        }
        let address = self.address(element);
        match (combine, self.bins.get(&array).copied()) {
            (Combine::Operator(op), Some(Bins { start, fits })) => {
                let offset = self.offset(element);
                k.if_else(fits, || k.atomic(op, k.offset(start, offset), value), || k.atomic(op, address, value));
            }
            (Combine::Operator(op), None) => drop(k.atomic(op, address, value)),
            _ => drop(k.atomic_update(address, |old| self.combined(combine, old, value))),
        }
        self.values.write(array);
    }

    fn combined(&mut self, combine: Combine, old_value: Scalar, new_value: Scalar) -> Scalar {
        match combine {
            Combine::Operator(op) => self.k.binary(op, old_value, new_value),
            Combine::Lambda { old, new, result } => {
                self.bind(old, old_value);
                self.bind(new, new_value);
                self.scoped(|this| this.value(result))
            }
        }
    }

    /// Runs a map in one thread. An element that all its iterations write stays in a register meanwhile.
    fn loops(&mut self, map: &Map, effects: &Effects) -> Result<()> {
        let k = self.k;
        let count = |axis: &Axis| k.convert(self.value(axis.count), self.host.tree.vars[axis.counter].dtype);
        let counts: Vec<Scalar> = map.axes.iter().map(count).collect();
        let held = if self.is_block_wide { Vec::new() } else { self.accumulators(map, effects) };
        let runs = counts.iter().fold(k.boolean(true), |runs, &count| k.and(runs, k.gt(count, 0)));
        let (guard, mark) = ((!held.is_empty()).then(|| k.begin_if(runs)), self.values.open());
        for &(element, op) in &held {
            let start = match op {
                Some(op) => k.identity(op, self.host.tree.dtype(element)),
                None => self.value(element),
            };
            self.held.insert(element, k.variable(start));
        }

        self.forget(effects);
        let mut open = Vec::new();
        for (axis, count) in map.axes.iter().zip(counts) {
            open.push(k.begin_for(0, count, 1));
            self.bind(axis.counter, open[open.len() - 1].index);
        }
        self.axes.extend(&map.axes);
        self.list(&map.body)?;
        self.axes.truncate(self.axes.len() - map.axes.len());
        open.into_iter().rev().for_each(|open| k.end_for(open));

        for (element, op) in held {
            let value = k.get(self.held.remove(&element).expect("it is held"));
            match op {
                Some(op) => self.update(element, Combine::Operator(op), value),
                None => self.store(element, value),
            }
        }
        self.values.close(mark);
        guard.into_iter().for_each(|guard| k.end_if(guard));
        Ok(())
    }

    /// The elements that each iteration writes, and that are all it touches of their arrays. One that other threads
    /// update too comes with its operator: the register then has only this thread's share.
    fn accumulators(&mut self, map: &Map, effects: &Effects) -> Vec<(Expr, Option<BinaryOp>)> {
        let tree = &self.host.tree;
        let (accesses, mut found) = (tree.accesses(&map.body), Vec::new());
        for stmt in &map.body {
            let (&Stmt::Store(element, _) | &Stmt::Update(element, ..)) = stmt else { continue };
            let array = tree.array_of(element);
            let mut own = accesses.iter().filter(|access| access.array == array);
            let is_fixed = tree.operands(element).iter().all(|&index| tree.is_invariant(index, effects))
                && tree.has_fixed_layout(array, effects);
            let is_new = !self.held.contains_key(&element) && found.iter().all(|&(other, _)| other != element);
            if !is_fixed || !is_new || own.clone().any(|access| access.element != element) {
                continue;
            }
            match *stmt {
                _ if self.exclusive.contains(&array) => found.push((element, None)),
                Stmt::Update(_, combine @ Combine::Operator(op), _)
                    if own.all(|it| it.kind == AccessKind::Update(combine)) =>
                {
                    found.push((element, Some(op)));
                }
                _ => {}
            }
        }
        found
    }
}
