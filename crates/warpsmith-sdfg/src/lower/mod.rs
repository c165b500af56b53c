//! From the graph to the loop tree. Nested SDFGs are inlined, and every container becomes a [`Window`] on an array.

mod control;
mod cpp;
mod functions;
mod library;
mod python;
mod state;
mod structure;
mod symbolic;
mod tasklet;
mod window;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_host::{DType, Number};
use warpsmith_ir::{Diagnostic, Result};
use warpsmith_pysyntax as syntax;

pub use self::functions::dtype_named;
use self::tasklet::Local;
use self::window::Window;
use crate::graph::{BlockKind, Code, Constant, ContainerKind, Nested, Origin, Sdfg, Storage};
use crate::tree::{
    Array, ArrayData, Axes, Expr, Exprs, Label, Map, Resource, Role, Schedule, Site, Stmt, Tree, Var, walk,
};

/// How a nested SDFG's array lies in the container that its connector is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    /// DaCe 1: it starts at the first element of the memlet.
    Window,
    /// DaCe 2: it is the whole container.
    Whole,
}

pub fn lower(sdfg: &Sdfg<'_>, nesting: Nesting) -> Result<(Tree, Vec<Stmt>)> {
    let mut lowering = Lowering {
        tree: Tree::default(),
        nesting,
        scope: Scope::new(sdfg, 0),
        locals: FxHashMap::default(),
        out: Vec::new(),
        private: vec![Vec::new()],
        origin: sdfg.origin,
        is_in_layout: false,
        parsed: FxHashMap::default(),
    };
    lowering.program()?;
    if is_deeper(&lowering.out, crate::MAX_NESTING) {
        return Err(sdfg.origin.blame(crate::too_deep()));
    }
    Ok((lowering.tree, lowering.out))
}

fn is_deeper(body: &[Stmt], limit: usize) -> bool {
    body.iter().flat_map(Stmt::bodies).any(|inner| limit == 0 || is_deeper(inner, limit - 1))
}

struct Lowering<'g> {
    tree: Tree,
    nesting: Nesting,
    scope: Scope<'g>,
    /// The connectors and variables of the tasklet or lambda at hand.
    locals: FxHashMap<String, Local>,
    /// The list of statements that is being written.
    out: Vec<Stmt>,
    /// For the program and each map around this point, the arrays that belong to it.
    private: Vec<Vec<Array>>,
    /// The node at hand.
    origin: Origin<'g>,
    /// Whether the expression at hand is an extent or a stride.
    is_in_layout: bool,
    /// The same few strings make up all subsets.
    parsed: FxHashMap<&'g str, Rc<syntax::Expr>>,
}

/// What the names of one SDFG stand for.
struct Scope<'g> {
    sdfg: &'g Sdfg<'g>,
    /// Symbols, scalar constants and the parameters of the maps around this point.
    values: FxHashMap<String, Expr>,
    /// The symbols that its control flow assigns.
    vars: FxHashMap<String, Var>,
    /// What only shapes see: the values of the SDFG around it, which DaCe need not map, or else the scalar arguments.
    outer_values: FxHashMap<String, Expr>,
    constants: FxHashMap<&'g str, Window>,
    container_numbers: FxHashMap<&'g str, usize>,
    /// For each container. A transient gets one when it is first used.
    windows: Vec<Option<Window>>,
    /// The transients that are used only inside maps, and so belong to their iterations.
    is_private: Vec<bool>,
    /// Which entry of [`Lowering::private`] its other transients go to.
    owner: usize,
    /// Where `continue` and `break` lead, for each loop around this point.
    loops: Vec<[Label; 2]>,
    end: Option<Label>,
}

impl<'g> Scope<'g> {
    fn new(sdfg: &'g Sdfg<'g>, owner: usize) -> Self {
        Self {
            sdfg,
            values: FxHashMap::default(),
            vars: FxHashMap::default(),
            outer_values: FxHashMap::default(),
            constants: FxHashMap::default(),
            container_numbers: sdfg.containers.iter().enumerate().map(|(number, it)| (it.name, number)).collect(),
            windows: vec![None; sdfg.containers.len()],
            is_private: state::private_transients(sdfg),
            owner,
            loops: Vec::new(),
            end: None,
        }
    }

    fn declared_type(&self, symbol: &str) -> Option<DType> {
        self.sdfg.symbols.iter().find(|(name, _)| *name == symbol).map(|&(_, dtype)| dtype)
    }
}

impl<'g> Lowering<'g> {
    fn program(&mut self) -> Result<()> {
        let sdfg = self.scope.sdfg;
        let blame = |error| sdfg.origin.blame(error);
        self.define_constants().map_err(blame)?;
        let mut symbols = Vec::new();
        for &(name, dtype) in &sdfg.symbols {
            if !self.scope.values.contains_key(name) && !self.scope.container_numbers.contains_key(name) {
                symbols.push(self.define_symbol(name, dtype));
            }
        }
        let mut arguments: Vec<_> = sdfg.containers.iter().enumerate().filter(|(_, it)| !it.is_transient).collect();
        // Scalars come first, since shapes may name them.
        arguments.sort_by_key(|(_, container)| container.kind != ContainerKind::Scalar);
        for (number, container) in arguments {
            let parameter = self.argument(number).map_err(|error| blame(error.at(container.span)))?;
            self.tree.parameters.push(parameter);
        }
        self.body()?;

        // A symbol is the caller's to give unless the program assigns it before it reads it.
        let mut is_given = FxHashMap::default();
        walk(&self.out, &mut |stmt| {
            self.tree.own_reads(stmt, &mut |read| _ = is_given.entry(read).or_insert(true));
            self.tree.own_writes(stmt, &mut |written| _ = is_given.entry(written).or_insert(false));
        });
        let given = symbols.into_iter().map(Resource::Var).filter(|symbol| is_given.get(symbol) != Some(&false));
        self.tree.parameters.extend(given);

        let Tree { parameters, vars, arrays, .. } = &mut self.tree;
        let positions: FxHashMap<&str, usize> = sdfg.argument_names.iter().copied().zip(0..).collect();
        parameters.sort_by_key(|&parameter| {
            let name = match parameter {
                Resource::Var(var) => &vars[var].name,
                Resource::Array(array) => &arrays[array].name,
                Resource::Thread => unreachable!("it is no parameter"),
            };
            (positions.get(name.as_str()).copied().unwrap_or(usize::MAX), name.len(), name.as_str())
        });
        Ok(())
    }

    fn argument(&mut self, number: usize) -> Result<Resource> {
        let container = &self.scope.sdfg.containers[number];
        let is_result = container.name.starts_with("__return");
        let array = self.allocate(number, 0)?;
        if container.kind != ContainerKind::Scalar || is_result {
            self.tree.arrays[array].role = if is_result { Role::Result } else { Role::Argument };
            return Ok(array.into());
        }
        // A scalar is passed by value, and the program may overwrite its copy.
        let var = self.tree.add_var(container.name, container.dtype);
        let (value, zero) = (self.tree.var(var), self.tree.int(0));
        self.out.push(Stmt::Store(self.tree.element(array, &[zero]), value));
        self.scope.outer_values.insert(container.name.into(), value);
        Ok(var.into())
    }

    fn body(&mut self) -> Result<()> {
        let end = self.tree.add_label();
        self.scope.end = Some(end);
        let body = self.collect(|this| this.region(&this.scope.sdfg.body))?;
        self.out.push(Stmt::Block(end, body));
        Ok(())
    }

    /// Inlines a nested SDFG, whose connectors have these windows on the outer containers.
    fn nested(&mut self, nested: &'g Nested<'g>, bindings: Vec<(usize, Window)>) -> Result<()> {
        let origin = self.origin;
        let blame = |error| origin.blame(error);
        let mut inner = Scope::new(&nested.sdfg, self.private.len() - 1);
        let assigned = assigned_symbols(&nested.sdfg);
        let mut given = Vec::new();
        for &(name, code) in &nested.symbol_mapping {
            let declared = inner.declared_type(name);
            let value = self.symbolic_as(code, declared).map_err(blame)?;
            // What the inner code could change is evaluated once, on the way in.
            if assigned.contains(name) || self.tree.has_loads(value) {
                given.push((name, value));
            } else {
                inner.values.insert(name.into(), value);
            }
        }
        inner.outer_values = self.scope.values.clone();
        inner.constants = self.scope.constants.clone();
        let outer = std::mem::replace(&mut self.scope, inner);
        for constant in &outer.sdfg.constants {
            let value = outer.values.get(constant.name);
            value.map(|&value| self.scope.values.entry(constant.name.into()).or_insert(value));
        }
        for (name, value) in given {
            let var = self.define_symbol(name, self.tree.dtype(value));
            self.out.push(Stmt::Assign(var, value));
        }
        for &(name, dtype) in &nested.sdfg.symbols {
            if assigned.contains(name) && !self.scope.values.contains_key(name) {
                self.define_symbol(name, dtype);
            }
        }
        self.define_constants().map_err(blame)?;
        for (number, window) in bindings {
            self.scope.windows[number] = Some(self.place(number, &window).map_err(blame)?);
        }
        self.body()?;
        self.scope = outer;
        Ok(())
    }

    fn define_symbol(&mut self, name: &str, dtype: DType) -> Var {
        let var = self.tree.add_var(name, dtype);
        self.scope.vars.insert(name.into(), var);
        self.scope.values.insert(name.into(), self.tree.var(var));
        var
    }

    fn define_constants(&mut self) -> Result<()> {
        for Constant { name, dtype, shape, values } in &self.scope.sdfg.constants {
            let numbers = values.iter().map(|&code| self.number(code, *dtype)).collect::<Result<Vec<_>>>()?;
            if let ([], &[number]) = (&shape[..], &numbers[..]) {
                self.scope.values.insert((*name).into(), self.tree.constant(*dtype, number));
            }
            let shape = shape.iter().map(|&extent| self.tree.int(extent as i64)).collect();
            let array = self.tree.add_temporary(*name, *dtype, shape);
            self.tree.arrays[array].role = Role::Constant(numbers);
            self.scope.constants.insert(name, Window::whole(&mut self.tree, array));
        }
        Ok(())
    }

    fn number(&mut self, code: Code<'g>, dtype: DType) -> Result<Number> {
        let value = self.symbolic_as(code, Some(dtype))?;
        self.tree.as_number(value).ok_or_else(|| Diagnostic::error("a constant must be a number").at(code.span))
    }

    /// Gives a container memory of its own, which belongs to this entry of [`Self::private`].
    fn allocate(&mut self, number: usize, owner: usize) -> Result<Array> {
        let container = &self.scope.sdfg.containers[number];
        let (shape, strides) = self.layout(number)?;
        let (name, dtype, storage) = (container.name.into(), container.dtype, container.storage);
        // Shared memory means nothing outside a kernel.
        let storage = if owner == 0 { Storage::Default } else { storage };
        let array = self.tree.arrays.push(ArrayData { name, dtype, shape, strides, role: Role::Transient, storage });
        self.private[owner].push(array);
        let whole = Window::whole(&mut self.tree, array);
        self.scope.windows[number] = Some(self.with_offsets(number, whole)?);
        Ok(array)
    }

    /// The shape and the strides of a container.
    fn layout(&mut self, number: usize) -> Result<(Exprs, Exprs)> {
        let axes = &self.scope.sdfg.containers[number].axes;
        let shape = axes.iter().map(|axis| self.extent(axis.extent)).collect::<Result<_>>()?;
        Ok((shape, axes.iter().map(|axis| self.extent(axis.stride)).collect::<Result<_>>()?))
    }

    /// Lays a container that owns no memory over the start of a window.
    fn place(&mut self, number: usize, over: &Window) -> Result<Window> {
        let (shape, strides) = self.layout(number)?;
        let window = over.reshaped(&mut self.tree, &shape, &strides);
        self.with_offsets(number, window)
    }

    fn with_offsets(&mut self, number: usize, mut window: Window) -> Result<Window> {
        for (position, axis) in self.scope.sdfg.containers[number].axes.iter().enumerate() {
            let offset = self.symbolic(axis.offset)?;
            window.offset_indices(&mut self.tree, position, offset);
        }
        Ok(window)
    }

    /// The window of a container by itself, apart from any access node.
    fn container(&mut self, number: usize) -> Result<Window> {
        let container = &self.scope.sdfg.containers[number];
        if let Some(window) = &self.scope.windows[number] {
            return Ok(window.clone());
        }
        if let Some(constant) = self.scope.constants.get(container.name) {
            return Ok(constant.clone());
        }
        if !container.is_transient || container.kind == ContainerKind::View {
            return Err(Diagnostic::error(format!("no edge says what `{}` refers to", container.name)));
        }
        self.allocate(number, self.scope.owner)?;
        self.container(number)
    }

    /// The statements that `write` adds, apart from those so far.
    fn collect(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Stmt>> {
        let before = std::mem::take(&mut self.out);
        write(self)?;
        Ok(std::mem::replace(&mut self.out, before))
    }

    /// A variable that holds the value that the expression has now.
    fn hold(&mut self, name: &str, value: Expr) -> Expr {
        let var = self.tree.add_var(name, self.tree.dtype(value));
        self.out.push(Stmt::Assign(var, value));
        self.tree.var(var)
    }

    /// Adds a map over these counts. `write` gets an index for each.
    fn for_each(
        &mut self,
        counts: &[(&str, Expr)],
        schedule: Schedule,
        write: impl FnOnce(&mut Self, &[Expr]) -> Result<()>,
    ) -> Result<()> {
        // In a block of the file's own shape, an axis of one iteration still decides which others are x and y.
        let keeps_axes = matches!(schedule, Schedule::ThreadBlock | Schedule::Kernel(Some(_)));
        let (mut axes, mut indices) = (Axes::new(), Exprs::new());
        for &(name, count) in counts {
            let axis = (keeps_axes || self.tree.as_int(count) != Some(1)).then(|| self.tree.add_axis(name, count));
            indices.push(if let Some(axis) = axis { self.tree.var(axis.counter) } else { self.tree.int(0) });
            axes.extend(axis);
        }
        let origin = self.origin;
        self.private.push(Vec::new());
        let body = self.collect(|this| write(this, &indices))?;
        let private = self.private.pop().unwrap_or_default();
        self.out.push(Stmt::Map(Map { axes, schedule, private, body, site: Site::of(&origin) }));
        Ok(())
    }

    /// Adds a parallel map over a shape.
    fn for_each_index(&mut self, shape: &[Expr], write: impl FnOnce(&mut Self, &[Expr]) -> Result<()>) -> Result<()> {
        let counts: Vec<_> = ["i", "j", "k", "l"].into_iter().cycle().zip(shape.iter().copied()).collect();
        self.for_each(&counts, Schedule::Parallel, write)
    }

    fn parse(&mut self, code: Code<'g>) -> Result<Rc<syntax::Expr>> {
        if let Some(known) = self.parsed.get(code.text) {
            return Ok(known.clone());
        }
        let parsed = Rc::new(syntax::parse_expression(code.text).map_err(|error| syntax_error(code, &error))?);
        self.parsed.insert(code.text, parsed.clone());
        Ok(parsed)
    }
}

fn syntax_error(code: Code<'_>, error: &syntax::Error) -> Box<Diagnostic> {
    Diagnostic::error(format!("cannot read `{}`: {error}", excerpt(code.text, error.at))).at(code.span)
}

/// The line of code around a byte, cut to a length that suits a message.
fn excerpt(text: &str, at: usize) -> String {
    let start = text[..text.floor_char_boundary(at)].trim_end().rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or("").trim();
    let end = line.floor_char_boundary(100);
    [&line[..end], if end < line.len() { "..." } else { "" }].concat()
}

/// The symbols that an SDFG's own control flow assigns.
fn assigned_symbols(sdfg: &Sdfg<'_>) -> FxHashSet<String> {
    let mut assigned = FxHashSet::default();
    for region in sdfg.body.regions() {
        let on_edges = region.transitions.iter().flat_map(|transition| &transition.assignments);
        assigned.extend(on_edges.map(|(name, _)| (*name).to_owned()));
        for block in &region.blocks {
            let BlockKind::Loop(inner) = &block.kind else { continue };
            // A mistake in these is reported when they are lowered.
            let statements = [inner.init, inner.update].into_iter().flatten();
            for stmt in statements.flat_map(|code| syntax::parse_statements(code.text).unwrap_or_default()) {
                let targets = match stmt.kind {
                    syntax::StmtKind::Assign { targets, .. } => targets,
                    syntax::StmtKind::Update { target, .. } | syntax::StmtKind::Declare { target, .. } => vec![target],
                    _ => Vec::new(),
                };
                assigned.extend(targets.iter().filter_map(syntax::Expr::name).map(str::to_owned));
            }
        }
    }
    assigned
}
