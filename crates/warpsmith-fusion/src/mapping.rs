//! A body's indices in a scheduler's terms, where a thread holds a vector of neighbouring points.
//!
//! Substituting `width * column + lane` for the column, and simplifying, shows what is the same in all lanes and
//! which accesses are vectors, whatever views lie between a point and memory.

use rustc_hash::FxHashMap;

use crate::body::{Access, Body, Kind, ScalarId, Site};
use crate::index::{Atom, Index, Indices, Variable, Variables, gcd};

pub struct Mapping {
    pub indices: Indices,
    pub width: i64,
    /// For each live scalar, what it varies with, and its index if it has one.
    scalars: FxHashMap<ScalarId, (Variables, Option<Index>)>,
    store_offsets: Vec<Index>,
}

/// How the elements that the lanes of a thread access lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    /// All lanes have one element.
    Same,
    /// They follow each other, and start at a multiple of this power of two, which divides the width.
    Neighbours(i64),
    Scattered,
}

impl Mapping {
    /// The lanes run along rows or columns. The other variable stays, and this one counts whole vectors.
    pub fn along(body: &Body, lanes: Variable, width: i64) -> Self {
        Self::new(body, width, |indices| {
            [(Variable::Row, body.rows), (Variable::Column, body.columns)].map(|(variable, extent)| {
                vectorized(indices, variable, extent, if variable == lanes { width } else { 1 })
            })
        })
    }

    /// `place` gives the body's row and column.
    pub fn new(body: &Body, width: i64, place: impl FnOnce(&mut Indices) -> [Index; 2]) -> Self {
        let mut indices = body.indices.clone();
        let [row, column] = place(&mut indices);
        let mut scalars = FxHashMap::<ScalarId, (Variables, Option<Index>)>::default();
        let map = |indices: &mut Indices, scalars: &FxHashMap<ScalarId, (Variables, _)>, index| {
            indices.substitute(index, &mut |indices, atom| match atom {
                Atom::Data { scalar, extent, .. } => {
                    indices.atom(Atom::Data { scalar, extent, varies: scalars[&scalar].0 })
                }
                Atom::Variable { variable: Variable::Row, .. } => row,
                _ => column,
            })
        };
        for scalar in body.live() {
            let kind = &body[scalar].kind;
            let index = kind.index().map(|index| map(&mut indices, &scalars, index));
            let index =
                index.map(|index| if matches!(kind, Kind::IsNegative(_)) { indices.sign_of(index) } else { index });
            let own = index.map_or(Variables::NONE, |index| indices.varies(index));
            let varies = match kind {
                Kind::Reduce { over: Variable::Row, .. } => indices.varies(column),
                Kind::Reduce { .. } => indices.varies(row),
                _ => body.operands(scalar).fold(own, |all, operand| all | scalars[&operand].0),
            };
            scalars.insert(scalar, (varies, index));
        }
        let store_offsets = body.stores.iter().map(|store| map(&mut indices, &scalars, store.offset)).collect();
        Self { indices, width, scalars, store_offsets }
    }

    /// How many different values a scalar has in one thread.
    pub fn lanes(&self, scalar: ScalarId) -> usize {
        if self.scalars[&scalar].0.has(Variable::Lane) { self.width as usize } else { 1 }
    }

    pub fn index(&self, scalar: ScalarId) -> Index {
        self.scalars[&scalar].1.expect("the scalar has an index")
    }

    pub fn offset(&self, site: Site) -> Index {
        match site {
            Site::Load(scalar) => self.index(scalar),
            Site::Store(store) => self.store_offsets[store],
        }
    }

    pub fn run(&self, access: &Access) -> Run {
        let offset = self.offset(access.site);
        if access.guard.is_some_and(|guard| self.lanes(guard) > 1) {
            return Run::Scattered;
        }
        if !self.indices.varies(offset).has(Variable::Lane) {
            return Run::Same;
        }
        let sum = self.indices.sum(offset);
        let mut alignment = gcd(self.width, sum.constant);
        for &(atom, factor) in &sum.terms {
            match (atom, factor) {
                (Atom::Variable { variable: Variable::Lane, .. }, 1) => {}
                _ if self.indices.atom_varies(atom).has(Variable::Lane) => return Run::Scattered,
                _ => alignment = gcd(alignment, factor),
            }
        }
        Run::Neighbours(alignment)
    }
}

/// An index below `extent`, from a variable that counts whole vectors and the lane.
pub fn vectorized(indices: &mut Indices, variable: Variable, extent: i64, width: i64) -> Index {
    let (vector, lane) = (indices.variable(variable, extent / width), indices.variable(Variable::Lane, width));
    indices.combine([(vector, width), (lane, 1)], 0)
}
