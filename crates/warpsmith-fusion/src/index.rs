//! Symbolic positions in tensors.
//!
//! Every view, from a broadcast to a reshape, maps the position of an element to a position in its operand by
//! sums, products with constants, quotients and remainders. An [`Index`] is such an expression in a normal form, so a
//! reshape that is undone costs nothing, equal positions compare equal, and a scheduler can read off whether
//! neighbouring elements are neighbours in memory. Sizes are known, and so is the range of every expression.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::body::ScalarId;

/// A constant plus a sum of multiples of [`Atom`]s. Equal expressions have one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index(u32);
entity_impl!(Index);

/// One index for each axis of a tensor.
pub type Position = SmallVec<[Index; 5]>;

/// What an index may vary with. A kernel's body is written in rows and columns, and a scheduler splits those up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variable {
    Row,
    Column,
    /// Which of the matrices of a transposition.
    Batch,
    /// The place of an element in the vector that a thread holds.
    Lane,
}

/// A set of [`Variable`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variables(u8);

impl Variables {
    pub const NONE: Self = Self(0);

    pub fn of(variable: Variable) -> Self {
        Self(1 << variable as u8)
    }

    pub fn has(self, variable: Variable) -> bool {
        self.0 & Self::of(variable).0 != 0
    }
}

impl std::ops::BitOr for Variables {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A factor that is never negative. The operand of a quotient or a remainder is never negative either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Variable {
        variable: Variable,
        extent: i64,
    },
    /// An integer that the kernel computes from its data, as a gather does.
    Data {
        scalar: ScalarId,
        extent: i64,
        varies: Variables,
    },
    Quotient(Index, i64),
    Remainder(Index, i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub terms: SmallVec<[(Atom, i64); 3]>,
    pub constant: i64,
}

#[derive(Clone, Debug)]
struct Entry {
    sum: Sum,
    least: i64,
    greatest: i64,
    varies: Variables,
    /// The [`Atom::Data`] anywhere inside.
    data: SmallVec<[ScalarId; 2]>,
    /// How many terms it has when written out.
    size: u32,
}

/// The indices of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Indices {
    entries: PrimaryMap<Index, Entry>,
    numbers: FxHashMap<Sum, Index>,
}

impl Indices {
    /// Functions here recurse over the terms, so a chain of views that needs more is cut into several kernels.
    pub const MAX_SIZE: u32 = 96;

    pub fn sum(&self, index: Index) -> &Sum {
        &self.entries[index].sum
    }

    pub fn varies(&self, index: Index) -> Variables {
        self.entries[index].varies
    }

    pub fn data(&self, index: Index) -> &[ScalarId] {
        &self.entries[index].data
    }

    pub fn size(&self, index: Index) -> u32 {
        self.entries[index].size
    }

    /// The least and the greatest value.
    pub fn range(&self, index: Index) -> (i64, i64) {
        (self.entries[index].least, self.entries[index].greatest)
    }

    /// The greatest magnitude of the index, and of every part of it.
    pub fn magnitude(&self, index: Index) -> i64 {
        let Entry { sum, least, greatest, .. } = &self.entries[index];
        let inner = sum.terms.iter().filter_map(|&(atom, _)| match atom {
            Atom::Quotient(of, _) | Atom::Remainder(of, _) => Some(self.magnitude(of)),
            _ => None,
        });
        inner.fold(greatest.saturating_sub(*least).max(greatest.abs()).max(least.abs()), i64::max)
    }

    pub fn constant(&mut self, constant: i64) -> Index {
        self.intern(Sum { terms: SmallVec::new(), constant })
    }

    pub fn variable(&mut self, variable: Variable, extent: i64) -> Index {
        self.atom(Atom::Variable { variable, extent })
    }

    pub fn atom(&mut self, atom: Atom) -> Index {
        if self.greatest(atom) == 0 {
            return self.constant(0);
        }
        self.intern(Sum { terms: smallvec![(atom, 1)], constant: 0 })
    }

    /// `constant + Σ index * factor`.
    pub fn combine(&mut self, parts: impl IntoIterator<Item = (Index, i64)>, constant: i64) -> Index {
        let mut sum = Sum { terms: SmallVec::new(), constant };
        for (index, factor) in parts {
            sum.add(self.sum(index), factor);
        }
        while self.join_digits(&mut sum) {}
        self.intern(sum)
    }

    pub fn shifted(&mut self, index: Index, by: i64) -> Index {
        self.combine([(index, 1)], by)
    }

    /// Rounds down.
    pub fn quotient(&mut self, index: Index, divisor: i64) -> Index {
        let (mut whole, rest) = self.sum(index).split(divisor);
        let rest = self.intern(rest);
        if self.range(rest).1 >= divisor {
            let more = match (self.coarsen(rest, divisor), self.sole_atom(rest)) {
                (Some((high, unit, _)), _) => self.quotient(high, divisor / unit),
                (_, Some(Atom::Quotient(of, first))) => self.quotient(of, first * divisor),
                // x % (a * b) / a => x / a % b
                (_, Some(Atom::Remainder(of, modulus))) if modulus % divisor == 0 => {
                    let high = self.quotient(of, divisor);
                    self.remainder(high, modulus / divisor)
                }
                _ => self.atom(Atom::Quotient(rest, divisor)),
            };
            whole.add(self.sum(more), 1);
        }
        self.intern(whole)
    }

    /// From 0 to `modulus - 1`, whatever the sign of the index.
    pub fn remainder(&mut self, index: Index, modulus: i64) -> Index {
        let (_, rest) = self.sum(index).split(modulus);
        let rest = self.intern(rest);
        if self.range(rest).1 < modulus {
            return rest;
        }
        match (self.coarsen(rest, modulus), self.sole_atom(rest)) {
            (Some((high, unit, mut low)), _) => {
                let high = self.remainder(high, modulus / unit);
                low.add(self.sum(high), unit);
                self.intern(low)
            }
            (_, Some(Atom::Remainder(of, first))) if first % modulus == 0 => self.remainder(of, modulus),
            _ => self.atom(Atom::Remainder(rest, modulus)),
        }
    }

    /// An index with fewer terms that is negative exactly when this one is.
    pub fn sign_of(&mut self, index: Index) -> Index {
        match self.coarsen(index, 0) {
            Some((high, ..)) => high,
            None => index,
        }
    }

    /// The number of an element in row-major order.
    pub fn flatten(&mut self, position: &[Index], shape: &[i64]) -> Index {
        self.combine(position.iter().copied().zip(crate::graph::row_major(shape)), 0)
    }

    /// The inverse of [`Self::flatten`].
    pub fn unflatten(&mut self, mut flat: Index, shape: &[i64]) -> Position {
        let mut position: Position = smallvec![self.constant(0); shape.len()];
        let Some(first) = shape.iter().position(|&extent| extent > 1) else { return position };
        for axis in (first + 1..shape.len()).rev() {
            position[axis] = self.remainder(flat, shape[axis]);
            flat = self.quotient(flat, shape[axis]);
        }
        position[first] = flat;
        position
    }

    /// The index with each variable and each datum replaced by what `leaf` gives for it.
    pub fn substitute(&mut self, index: Index, leaf: &mut impl FnMut(&mut Self, Atom) -> Index) -> Index {
        let Sum { terms, constant } = self.sum(index).clone();
        let mut parts = SmallVec::<[(Index, i64); 4]>::new();
        for (atom, factor) in terms {
            let part = match atom {
                Atom::Quotient(of, divisor) => {
                    let of = self.substitute(of, leaf);
                    self.quotient(of, divisor)
                }
                Atom::Remainder(of, modulus) => {
                    let of = self.substitute(of, leaf);
                    self.remainder(of, modulus)
                }
                _ => leaf(self, atom),
            };
            parts.push((part, factor));
        }
        self.combine(parts, constant)
    }

    /// How far the index moves when `variable` goes from 0 to `step`, and all else is 0.
    pub fn stride(&self, index: Index, variable: Variable, step: i64) -> i64 {
        self.value(index, &|other| if other == variable { step } else { 0 }) - self.value(index, &|_| 0)
    }

    /// Data count as 0.
    fn value(&self, index: Index, of_variable: &impl Fn(Variable) -> i64) -> i64 {
        let Sum { terms, constant } = self.sum(index);
        let of_atom = |atom| match atom {
            Atom::Variable { variable, .. } => of_variable(variable),
            Atom::Data { .. } => 0,
            Atom::Quotient(of, divisor) => self.value(of, of_variable) / divisor,
            Atom::Remainder(of, modulus) => self.value(of, of_variable) % modulus,
        };
        terms.iter().map(|&(atom, factor)| of_atom(atom) * factor).sum::<i64>() + constant
    }

    pub fn atom_varies(&self, atom: Atom) -> Variables {
        match atom {
            Atom::Variable { variable, .. } => Variables::of(variable),
            Atom::Data { varies, .. } => varies,
            Atom::Quotient(of, _) | Atom::Remainder(of, _) => self.varies(of),
        }
    }

    /// For an atom that is a digit of a variable, `variable / unit % extent`, its unit and extent.
    pub fn digit(&self, atom: Atom) -> Option<(i64, i64)> {
        let unit = match atom {
            Atom::Variable { .. } => 1,
            Atom::Data { .. } => return None,
            Atom::Quotient(of, divisor) => self.digit(self.sole_atom(of)?)?.0 * divisor,
            Atom::Remainder(of, _) => self.digit(self.sole_atom(of)?)?.0,
        };
        Some((unit, self.greatest(atom) + 1))
    }

    fn sole_atom(&self, index: Index) -> Option<Atom> {
        match self.sum(index) {
            Sum { terms, constant: 0 } if terms.len() == 1 && terms[0].1 == 1 => Some(terms[0].0),
            _ => None,
        }
    }

    fn greatest(&self, atom: Atom) -> i64 {
        match atom {
            Atom::Variable { extent, .. } | Atom::Data { extent, .. } | Atom::Remainder(_, extent) => extent - 1,
            Atom::Quotient(of, divisor) => self.range(of).1 / divisor,
        }
    }

    /// Writes the index as `high * unit + low`, with `0 <= low < unit` and a `unit` above 1 that divides `multiple`.
    fn coarsen(&mut self, index: Index, multiple: i64) -> Option<(Index, i64, Sum)> {
        let mut factors: SmallVec<[i64; 4]> = self.sum(index).terms.iter().map(|term| term.1).collect();
        factors.sort_unstable_by(|a, b| b.cmp(a));
        let mut unit = multiple;
        for factor in factors {
            unit = gcd(unit, factor);
            if unit == 1 {
                break;
            }
            let (high, low) = self.sum(index).split(unit);
            if self.bounds(&low).1 < unit {
                return Some((self.intern(high), unit, low));
            }
        }
        None
    }

    /// Undoes one split of a number into digits: `x % a + x / a * a => x`, also below a further modulus.
    fn join_digits(&mut self, sum: &mut Sum) -> bool {
        for (atom, factor) in sum.terms.clone() {
            let Atom::Remainder(of, modulus) = atom else { continue };
            let Some(weight) = factor.checked_mul(modulus) else { continue };
            if !sum.terms.iter().any(|term| term.1 == weight) {
                continue;
            }
            let high = self.quotient(of, modulus);
            let moduli = sum.terms.iter().filter_map(|&term| match term {
                (Atom::Remainder(_, next), next_factor) if next_factor == weight => Some(Some(next)),
                _ => None,
            });
            for next in [None].into_iter().chain(moduli).collect::<SmallVec<[_; 4]>>() {
                let digit = next.map_or(high, |next| self.remainder(high, next));
                let Some(digit_atom) = self.sole_atom(digit) else { continue };
                if !sum.terms.contains(&(digit_atom, weight)) {
                    continue;
                }
                let joined = next.map_or(of, |next| self.remainder(of, modulus * next));
                sum.terms.retain(|term| term.0 != atom && term.0 != digit_atom);
                sum.add(self.sum(joined), factor);
                return true;
            }
        }
        false
    }

    fn bounds(&self, sum: &Sum) -> (i64, i64) {
        sum.terms.iter().fold((sum.constant, sum.constant), |(least, greatest), &(atom, factor)| {
            let reach = self.greatest(atom).saturating_mul(factor);
            (least.saturating_add(reach.min(0)), greatest.saturating_add(reach.max(0)))
        })
    }

    fn intern(&mut self, sum: Sum) -> Index {
        if let Some(&index) = self.numbers.get(&sum) {
            return index;
        }
        let (least, greatest) = self.bounds(&sum);
        let mut entry =
            Entry { sum: sum.clone(), least, greatest, varies: Variables::NONE, data: SmallVec::new(), size: 0 };
        for &(atom, _) in &sum.terms {
            entry.size += 1;
            entry.varies = entry.varies | self.atom_varies(atom);
            match atom {
                Atom::Variable { .. } => {}
                Atom::Data { scalar, .. } => entry.data.push(scalar),
                Atom::Quotient(of, _) | Atom::Remainder(of, _) => {
                    entry.data.extend_from_slice(self.data(of));
                    entry.size += self.size(of);
                }
            }
        }
        entry.data.sort_unstable();
        entry.data.dedup();
        let index = self.entries.push(entry);
        self.numbers.insert(sum, index);
        index
    }
}

impl Sum {
    /// Adds `other * factor`, keeping the terms in order.
    fn add(&mut self, other: &Sum, factor: i64) {
        self.constant += other.constant * factor;
        for &(atom, other_factor) in &other.terms {
            match self.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(found) => self.terms[found].1 += other_factor * factor,
                Err(place) => self.terms.insert(place, (atom, other_factor * factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
    }

    /// `(high, low)` with `self = high * unit + low`, where the constant and the factors of `low` are in `0..unit`.
    fn split(&self, unit: i64) -> (Sum, Sum) {
        let part = |take: fn(i64, i64) -> i64| Sum {
            terms: self.terms.iter().map(|&(atom, factor)| (atom, take(factor, unit))).filter(|t| t.1 != 0).collect(),
            constant: take(self.constant, unit),
        };
        (part(i64::div_euclid), part(i64::rem_euclid))
    }
}

pub fn gcd(mut a: i64, mut b: i64) -> i64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reshape_that_is_undone_costs_nothing() {
        let mut indices = Indices::default();
        let flat = indices.variable(Variable::Column, 5 * 96 * 8);
        let mut position = indices.unflatten(flat, &[5, 96, 8]);
        for shapes in [&[5, 96, 8][..], &[10, 3, 128], &[15, 1, 64, 4], &[3840]].windows(2) {
            let flat = indices.flatten(&position, shapes[0]);
            position = indices.unflatten(flat, shapes[1]);
        }
        assert_eq!(position[..], [flat]);
    }

    #[test]
    fn simplified_indices_keep_their_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut indices = Indices::default();
            let (rows, columns) = (random.i64(2..9), random.i64(2..13));
            let points = || (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
            let mut made: Vec<(Index, Vec<i64>)> = vec![
                (indices.variable(Variable::Row, rows), points().map(|point| point.0).collect()),
                (indices.variable(Variable::Column, columns), points().map(|point| point.1).collect()),
            ];
            for _ in 0..10 {
                let [(a, a_values), (b, b_values)] = [(); 2].map(|()| made[random.usize(..made.len())].clone());
                let (k, shift) = ([1, 2, 3, 4, 6, 8, 12][random.usize(..7)], random.i64(-3..4));
                let pairs = a_values.iter().zip(&b_values);
                let (index, values): (Index, Vec<i64>) = match random.u8(..4) {
                    0 => (indices.quotient(a, k), a_values.iter().map(|a| a.div_euclid(k)).collect()),
                    1 => (indices.remainder(a, k), a_values.iter().map(|a| a.rem_euclid(k)).collect()),
                    _ => (indices.combine([(a, k), (b, 1)], shift), pairs.map(|(a, b)| a * k + b + shift).collect()),
                };
                let ((least, greatest), sign) = (indices.range(index), indices.sign_of(index));
                for ((row, column), &value) in points().zip(&values) {
                    let at = |variable| if variable == Variable::Row { row } else { column };
                    assert_eq!(indices.value(index, &at), value);
                    assert_eq!(indices.value(sign, &at) < 0, value < 0);
                    assert!((least..=greatest).contains(&value));
                }
                made.push((index, values));
            }
        }
    }
}
