//! Folds a pointwise body, so that one point does the work of several that lie a fixed distance apart.
//!
//! Across the parts of a concatenation, its conditions vanish, and an input that feeds several parts, as in a rotary
//! embedding, is read once. Along an axis that a large table is broadcast over, the table is read less often.

use super::Segmenter;
use super::group::{Group, MAX_STORES};
use crate::body::{Access, Kind, ScalarId};
use crate::index::{Variable, gcd};

const MOST_PARTS: i64 = 8;
/// A shorter run would not fill its sector.
const LEAST_RUN_BYTES: i64 = 32;
/// A smaller table stays in each multiprocessor's own cache, and so costs little however often it is read.
const LEAST_TABLE_BYTES: i64 = 64 << 10;
/// Sharing a table is not worth the registers for more stores than this.
const MOST_STORES_FOR_A_TABLE: usize = 4;

/// The columns come in `parts` runs of this length, over and over.
#[derive(Clone, Copy)]
struct Fold {
    run: i64,
    parts: i64,
}

impl Group {
    pub fn folded(mut self, from: &Segmenter<'_>) -> Self {
        for find in [Self::across_parts, Self::along_broadcast] {
            if let Some(folded) = find(&self, from).and_then(|fold| self.folded_by(from, fold)) {
                self = folded;
            }
        }
        self
    }

    fn folded_by(&self, from: &Segmenter<'_>, Fold { run, parts }: Fold) -> Option<Self> {
        let body = &self.lowering.body;
        let least_bytes = body.stores.iter().map(|store| from.buffers[store.buffer].dtype.bytes()).min()?;
        let fits = body.columns % (run * parts) == 0 && body.stores.len() * parts as usize <= MAX_STORES;
        if !fits || run * i64::from(least_bytes) < LEAST_RUN_BYTES {
            return None;
        }
        let mut folded = Self::new(1, body.columns / parts);
        let indices = &mut folded.lowering.body.indices;
        *indices = body.indices.clone();
        let column = indices.variable(Variable::Column, body.columns / parts);
        let (outer, inner) = (indices.quotient(column, run), indices.remainder(column, run));
        for part in 0..parts {
            for (node, buffer, position) in &self.written {
                let indices = &mut folded.lowering.body.indices;
                let unfolded = indices.combine([(outer, run * parts), (inner, 1)], part * run);
                let position = position.iter().map(|&index| indices.substitute(index, &mut |_, _| unfolded)).collect();
                let value = folded.lowering.element(from, *node, &position).ok()?;
                folded.write(from, *node, *buffer, &position, value);
            }
        }
        Some(folded)
    }

    /// For the innermost digit of the column that conditions test.
    fn across_parts(&self, _: &Segmenter<'_>) -> Option<Fold> {
        let body = &self.lowering.body;
        let tested = |scalar: ScalarId| {
            let Kind::IsNegative(index) = body[scalar].kind else { return None };
            let sum = body.indices.sum(index);
            let [(atom, 1)] = sum.terms[..] else { return None };
            Some((body.indices.digit(atom)?, sum.constant))
        };
        let tests: Vec<_> = body.live().into_iter().filter_map(tested).collect();
        let digit @ (unit, extent) = tests.iter().map(|test| test.0).min()?;
        let length = tests.iter().filter(|test| test.0 == digit).fold(extent, |length, test| gcd(length, test.1));
        Some(Fold { run: unit * length, parts: extent / length }).filter(|fold| fold.parts <= MOST_PARTS)
    }

    /// For the first digit above those that the largest table varies with.
    fn along_broadcast(&self, from: &Segmenter<'_>) -> Option<Fold> {
        let body = &self.lowering.body;
        let sharing = |table: &Access| {
            let terms = body.indices.sum(table.offset).terms.iter();
            let digits: Vec<(i64, i64)> = terms.map(|term| body.indices.digit(term.0)).collect::<Option<_>>()?;
            let ends = digits.iter().map(|&(unit, extent)| unit * extent);
            let run = ends.filter(|&end| digits.iter().all(|&(unit, _)| unit != end)).min()?;
            let next = digits.iter().map(|digit| digit.0).filter(|&unit| unit > run).min().unwrap_or(body.columns);
            let most = (MOST_STORES_FOR_A_TABLE / body.stores.len()) as i64;
            Some((table.bytes(), Fold { run, parts: (2..=most).rev().find(|parts| next % (run * parts) == 0)? }))
        };
        let is_table = |load: &&Access| {
            load.bytes() >= LEAST_TABLE_BYTES && body.indices.stride(load.offset, Variable::Column, 1) == 1
        };
        let accesses = body.accesses(&from.buffers);
        accesses.iter().filter(is_table).filter_map(sharing).max_by_key(|(bytes, _)| *bytes).map(|(_, fold)| fold)
    }
}
