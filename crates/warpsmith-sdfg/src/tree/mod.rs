//! The loop tree: a whole program as structured statements over variables and arrays.
//!
//! Nested SDFGs, views, state machines and library nodes are gone here. What is left is simple enough to fuse and to
//! schedule. Indices are polynomials in canonical form, so that equal ones are the same [`Expr`], and they are absolute
//! in the array that owns the memory.

mod available;
mod effects;
mod expr;
mod index;
mod typing;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_host::{DType, Number};
use warpsmith_ir::{Diagnostic, Span};
use warpsmith_kernels::BinaryOp;

pub use self::available::Available;
pub use self::effects::{Access, AccessKind, Effects, FirstUse, Mentions};
pub use self::expr::{Expr, Exprs, Op, Resource, Unary};
pub use self::typing::host_operator;
use crate::graph::{Origin, Storage};

/// A scalar. One that a parallel map assigns belongs to the iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(u32);
entity_impl!(Var);

/// Memory that no other array overlaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Array(u32);
entity_impl!(Array);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

/// What statements refer to.
#[derive(Default)]
pub struct Tree {
    pub vars: PrimaryMap<Var, VarData>,
    pub arrays: PrimaryMap<Array, ArrayData>,
    /// What the caller gives or gets, in the order of a call by position.
    pub parameters: Vec<Resource>,
    nodes: PrimaryMap<Expr, expr::Node>,
    interned: FxHashMap<(Op, DType, Exprs), Expr>,
    labels: u32,
}

pub struct VarData {
    pub name: String,
    pub dtype: DType,
}

#[derive(Clone, PartialEq)]
pub struct ArrayData {
    pub name: String,
    pub dtype: DType,
    pub shape: Exprs,
    pub strides: Exprs,
    pub role: Role,
    pub storage: Storage,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Argument,
    Result,
    /// It starts undefined, and nobody sees it afterwards.
    Transient,
    /// In row-major order.
    Constant(Vec<Number>),
}

#[derive(Clone)]
pub enum Stmt {
    Assign(Var, Expr),
    /// To an element, which is given as the [`Op::Load`] of it. The value has its type.
    Store(Expr, Expr),
    /// Combines a value into an element. Iterations of parallel maps may meet there.
    Update(Expr, Combine, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Block(Label, Vec<Stmt>),
    /// Goes on behind the block of this label, which is around it and in the same [`Map`].
    Exit(Label),
    /// Repeats until an exit.
    Loop(Vec<Stmt>, Site),
    Map(Map),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    /// An associative and commutative operation on the element's type.
    Operator(BinaryOp),
    /// The element becomes `result`, with `old` standing for it and `new` for the value.
    Lambda { old: Var, new: Var, result: Expr },
}

/// Runs its body for each combination of its counters.
#[derive(Clone)]
pub struct Map {
    pub axes: Axes,
    pub schedule: Schedule,
    /// The arrays of which each iteration has its own.
    pub private: Vec<Array>,
    pub body: Vec<Stmt>,
    pub site: Site,
}

/// A counter from 0 up to `count`, which is evaluated once and may be negative.
#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    pub counter: Var,
    pub count: Expr,
}

pub type Axes = SmallVec<[Axis; 3]>;

#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// In order, the last axis fastest.
    Sequential,
    /// The iterations do not depend on each other.
    Parallel,
    /// Parallel, and a kernel with the file's own shape: over blocks if it holds thread-block maps, else over threads.
    Kernel(Option<[u32; 3]>),
    /// Parallel over the threads of a block, the last axis along x. It ends in a barrier.
    ThreadBlock,
}

/// What a map or loop came from, to name its kernel and to place its errors.
#[derive(Clone)]
pub struct Site {
    pub span: Span,
    pub label: String,
    pub description: String,
}

impl Site {
    pub fn of(origin: &Origin<'_>) -> Self {
        Self { span: origin.span, label: origin.label.into(), description: origin.to_string() }
    }

    #[cold]
    pub fn blame(&self, mut diagnostic: Box<Diagnostic>) -> Box<Diagnostic> {
        diagnostic.message += &format!(", in {}", self.description);
        diagnostic.labels.retain(|(span, _)| *span != Span::NOWHERE);
        diagnostic.at(self.span)
    }
}

impl Tree {
    pub fn add_var(&mut self, name: impl Into<String>, dtype: DType) -> Var {
        self.vars.push(VarData { name: name.into(), dtype })
    }

    pub fn add_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    /// A row-major transient.
    pub fn add_temporary(&mut self, name: impl Into<String>, dtype: DType, shape: Exprs) -> Array {
        let strides = self.row_major(&shape);
        let (name, role, storage) = (name.into(), Role::Transient, Storage::Default);
        self.arrays.push(ArrayData { name, dtype, shape, strides, role, storage })
    }

    pub fn row_major(&mut self, shape: &[Expr]) -> Exprs {
        (1..=shape.len()).map(|next| self.product(&shape[next..])).collect()
    }

    /// Whether a map is a kernel whose threads the file has arranged itself, which no transformation may disturb.
    pub fn is_hand_scheduled(&self, map: &Map) -> bool {
        let asks_thread = |stmt: &Stmt| self.inputs(stmt).iter().any(|&input| self.mentions(input, Resource::Thread));
        let is_shaped = matches!(map.schedule, Schedule::Kernel(Some(_)) | Schedule::ThreadBlock);
        map.is_parallel()
            && (is_shaped || map.has_thread_blocks() || map.body.iter().any(|it| it.any(&mut &asks_thread)))
    }

    pub fn is_one_element(&self, array: Array) -> bool {
        self.arrays[array].shape.iter().all(|&extent| self.as_int(extent) == Some(1))
    }

    pub fn is_transient(&self, array: Array) -> bool {
        self.arrays[array].role == Role::Transient
    }

    /// A new counter, of 32 bits if they hold the count.
    pub fn add_axis(&mut self, name: &str, count: Expr) -> Axis {
        let dtype = if self.fits_32_bits(count) { DType::I32 } else { DType::I64 };
        Axis { counter: self.add_var(name, dtype), count }
    }
}

impl Map {
    pub fn counters(&self) -> impl Iterator<Item = Var> + Clone {
        self.axes.iter().map(|axis| axis.counter)
    }

    pub fn is_parallel(&self) -> bool {
        self.schedule != Schedule::Sequential
    }

    pub fn has_thread_blocks(&self) -> bool {
        self.body.iter().any(Stmt::has_thread_blocks)
    }

    /// Its own private arrays and those of the maps in it.
    pub fn all_private(&self) -> Vec<Array> {
        let mut arrays = self.private.clone();
        walk(&self.body, &mut |stmt| arrays.extend(stmt.as_map().into_iter().flat_map(|inner| &inner.private)));
        arrays
    }
}

impl Stmt {
    /// The lists of statements directly inside it.
    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Stmt>> {
        let (first, second) = match self {
            Self::If(_, then, otherwise) => (Some(then), Some(otherwise)),
            Self::Block(_, body) | Self::Loop(body, _) | Self::Map(Map { body, .. }) => (Some(body), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Stmt>> {
        let (first, second) = match self {
            Self::If(_, then, otherwise) => (Some(then), Some(otherwise)),
            Self::Block(_, body) | Self::Loop(body, _) | Self::Map(Map { body, .. }) => (Some(body), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Whether it, or any statement in it, passes the test.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.bodies().flatten().any(|inner| inner.any(test))
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn has_parallel_map(&self) -> bool {
        self.any(&mut |stmt| stmt.as_map().is_some_and(Map::is_parallel))
    }

    pub fn has_thread_blocks(&self) -> bool {
        self.any(&mut |stmt| stmt.as_map().is_some_and(|map| map.schedule == Schedule::ThreadBlock))
    }

    /// Whether an exit in it leads to a block around it.
    pub fn escapes(&self) -> bool {
        let mut inner = Vec::new();
        self.any(&mut |stmt| match stmt {
            Self::Block(label, _) => {
                inner.push(*label);
                false
            }
            Self::Exit(label) => !inner.iter().rev().any(|it| it == label),
            _ => false,
        })
    }

    /// Changes the expressions of this statement itself, written elements included.
    pub fn change_exprs(&mut self, change: &mut impl FnMut(Expr) -> Expr) {
        match self {
            Self::Assign(_, value) | Self::If(value, ..) => *value = change(*value),
            Self::Store(element, value) | Self::Update(element, Combine::Operator(_), value) => {
                (*element, *value) = (change(*element), change(*value));
            }
            Self::Update(element, Combine::Lambda { result, .. }, value) => {
                (*element, *result, *value) = (change(*element), change(*result), change(*value));
            }
            Self::Map(map) => map.axes.iter_mut().for_each(|axis| axis.count = change(axis.count)),
            Self::Block(..) | Self::Exit(_) | Self::Loop(..) => {}
        }
    }
}

/// Visits each statement, and then those in it.
pub fn walk<'s>(body: &'s [Stmt], visit: &mut impl FnMut(&'s Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.bodies().for_each(|inner| walk(inner, visit));
    }
}

pub fn walk_mut(body: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.bodies_mut().for_each(|inner| walk_mut(inner, visit));
    }
}
