//! What one kernel computes, for a single point of its grid of rows and columns.
//!
//! Views have become [indices](crate::index) here, so only loads, arithmetic, reductions and stores are left. A body
//! says nothing about threads: a scheduler decides which of them visits which points.

use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_host::DType;
use warpsmith_ir::Span;
use warpsmith_kernels::BinaryOp;

use crate::graph::{Operator, Shape};
use crate::index::{Index, Indices, Variable, Variables};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScalarId(u32);
entity_impl!(ScalarId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(u32);
entity_impl!(BufferId);

pub type Buffers = PrimaryMap<BufferId, Buffer>;

/// A tensor in global memory.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub role: Role,
    pub dtype: DType,
    pub shape: Shape,
    pub strides: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input(usize),
    Output(usize),
    /// It passes from one kernel to another.
    Temporary,
    /// It holds the new value of this input, until that is safe to overwrite.
    Replacement(BufferId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u128),
    /// The scalar input of this number.
    Parameter(usize),
    Index(Index),
    IsNegative(Index),
    /// It reads nothing, and gives zero, where the guard is false.
    Load {
        buffer: BufferId,
        offset: Index,
        guard: Option<ScalarId>,
    },
    Apply(Operator, SmallVec<[ScalarId; 3]>),
    /// Over all values of one variable.
    Reduce {
        method: Method,
        operand: ScalarId,
        over: Variable,
    },
    /// The sum of squared deviations that a [`Method::Welford`] finds beside its mean.
    Deviations(ScalarId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Fold(BinaryOp),
    Welford,
}

#[derive(Clone, Debug)]
pub struct ScalarData {
    pub kind: Kind,
    pub dtype: DType,
    pub span: Span,
    pub varies: Variables,
    /// How many times a row has to be walked before this is known.
    pub pass: usize,
    /// Whether it needs a reduction over the rows, which is known only when all of them are done.
    pub is_late: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub buffer: BufferId,
    pub offset: Index,
    pub value: ScalarId,
}

/// A load or a store.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub site: Site,
    pub buffer: BufferId,
    pub offset: Index,
    pub guard: Option<ScalarId>,
    pub element_bytes: i64,
    /// At most how many different elements it touches.
    pub elements: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Load(ScalarId),
    /// Its number in [`Body::stores`].
    Store(usize),
}

/// A scalar comes after its operands. Those that no store needs are left lying, and never emitted.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub rows: i64,
    pub columns: i64,
    pub indices: Indices,
    pub stores: Vec<Store>,
    scalars: PrimaryMap<ScalarId, ScalarData>,
    numbers: FxHashMap<(Kind, DType), ScalarId>,
}

impl Buffer {
    /// How many elements it has in memory, without repeats.
    pub fn elements(&self) -> i64 {
        self.shape
            .iter()
            .zip(&self.strides)
            .map(|(&extent, &stride)| if stride == 0 { extent.min(1) } else { extent })
            .product()
    }
}

impl Body {
    pub fn new(rows: i64, columns: i64) -> Self {
        Self { rows, columns, ..Self::default() }
    }

    pub fn add(&mut self, kind: Kind, dtype: DType, span: Span) -> ScalarId {
        let key = (kind, dtype);
        if let Some(&known) = self.numbers.get(&key) {
            return known;
        }
        let varies = key.0.index().map_or(Variables::NONE, |index| self.indices.varies(index));
        let mut data = ScalarData { kind: key.0.clone(), dtype, span, varies, pass: 0, is_late: false };
        for operand in self.operands_of(&data.kind).map(|operand| &self[operand]) {
            data.varies = data.varies | operand.varies;
            data.pass = data.pass.max(operand.pass);
            data.is_late |= operand.is_late;
        }
        match data.kind {
            Kind::Reduce { over: Variable::Row, .. } => {
                (data.varies, data.is_late) = (Variables::of(Variable::Column), true)
            }
            Kind::Reduce { .. } => (data.varies, data.pass) = (Variables::of(Variable::Row), data.pass + 1),
            _ => {}
        }
        let id = self.scalars.push(data);
        self.numbers.insert(key, id);
        id
    }

    pub fn find(&self, kind: Kind, dtype: DType) -> Option<ScalarId> {
        self.numbers.get(&(kind, dtype)).copied()
    }

    pub fn operands(&self, scalar: ScalarId) -> impl Iterator<Item = ScalarId> {
        self.operands_of(&self[scalar].kind)
    }

    fn operands_of<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = ScalarId> {
        let direct = match kind {
            Kind::Load { guard, .. } => guard.as_slice(),
            Kind::Apply(_, operands) => operands,
            Kind::Reduce { operand, .. } | Kind::Deviations(operand) => std::slice::from_ref(operand),
            _ => &[],
        };
        direct.iter().chain(kind.index().map_or(&[][..], |index| self.indices.data(index))).copied()
    }

    /// The roots and all that they need, in order. What `is_known` is listed, but not what it was made from.
    pub fn needs(
        &self,
        roots: impl IntoIterator<Item = ScalarId>,
        is_known: impl Fn(ScalarId) -> bool,
    ) -> Vec<ScalarId> {
        let (mut seen, mut pending) = (EntitySet::with_capacity(self.scalars.len()), Vec::from_iter(roots));
        while let Some(scalar) = pending.pop() {
            if seen.insert(scalar) && !is_known(scalar) {
                pending.extend(self.operands(scalar));
            }
        }
        seen.iter().collect()
    }

    /// What the roots need once every reduction is known.
    pub fn needs_at_a_point(&self, roots: impl IntoIterator<Item = ScalarId>) -> Vec<ScalarId> {
        self.needs(roots, |scalar| matches!(self[scalar].kind, Kind::Reduce { .. }))
    }

    pub fn live(&self) -> Vec<ScalarId> {
        self.needs(self.stores.iter().map(|store| store.value), |_| false)
    }

    pub fn load(&self, scalar: ScalarId, buffers: &Buffers) -> Option<Access> {
        let Kind::Load { buffer, offset, guard } = self[scalar].kind else { return None };
        Some(self.access(Site::Load(scalar), buffer, offset, guard, buffers))
    }

    /// The live loads, and then the stores.
    pub fn accesses(&self, buffers: &Buffers) -> Vec<Access> {
        let loads = self.live().into_iter().filter_map(|scalar| self.load(scalar, buffers));
        let stores = self.stores.iter().enumerate();
        loads
            .chain(stores.map(|(n, store)| self.access(Site::Store(n), store.buffer, store.offset, None, buffers)))
            .collect()
    }

    fn access(
        &self,
        site: Site,
        buffer: BufferId,
        offset: Index,
        guard: Option<ScalarId>,
        buffers: &Buffers,
    ) -> Access {
        let (varies, (least, greatest)) = (self.indices.varies(offset), self.indices.range(offset));
        let along = |variable, extent| if varies.has(variable) { extent } else { 1 };
        let points = along(Variable::Row, self.rows) * along(Variable::Column, self.columns);
        let elements = points.min(greatest - least + 1).min(buffers[buffer].elements());
        Access { site, buffer, offset, guard, element_bytes: buffers[buffer].dtype.bytes().into(), elements }
    }

    /// Whether something that varies so differs at every point, as opposed to along rows or columns alone.
    pub fn is_per_point(&self, varies: Variables) -> bool {
        varies.has(Variable::Column) && (varies.has(Variable::Row) || self.rows == 1)
    }

    /// Makes loads and stores use other buffers of the same layout.
    pub fn rename(&mut self, renamed: impl Fn(BufferId) -> BufferId) {
        self.stores.iter_mut().for_each(|store| store.buffer = renamed(store.buffer));
        for scalar in self.scalars.values_mut() {
            if let Kind::Load { buffer, .. } = &mut scalar.kind {
                *buffer = renamed(*buffer);
            }
        }
    }
}

impl Kind {
    pub fn index(&self) -> Option<Index> {
        match *self {
            Self::Index(index) | Self::IsNegative(index) | Self::Load { offset: index, .. } => Some(index),
            _ => None,
        }
    }
}

impl Access {
    pub fn bytes(&self) -> i64 {
        self.elements * self.element_bytes
    }

    pub fn load(&self) -> Option<ScalarId> {
        if let Site::Load(scalar) = self.site { Some(scalar) } else { None }
    }
}

impl std::ops::Index<ScalarId> for Body {
    type Output = ScalarData;

    fn index(&self, scalar: ScalarId) -> &ScalarData {
        &self.scalars[scalar]
    }
}
