//! Indices and sizes, as polynomials over the integers.
//!
//! A canonical index is a constant, an atom, an [`Op::Product`] of a coefficient and sorted atoms, or an [`Op::Sum`] of
//! sorted terms. An atom is any other integer expression, such as a variable or a quotient. Indices never overflow: as
//! in the C++ that DaCe writes, a program in which they would is wrong.

use smallvec::{SmallVec, smallvec};
use warpsmith_host::DType;
use warpsmith_kernels::BinaryOp;

use super::{Array, Axis, Effects, Expr, Exprs, Map, Op, Resource, Tree, Unary, Var, walk};

/// A coefficient and the atoms that it multiplies.
type Term = (i64, Exprs);
type Terms = SmallVec<[Term; 4]>;

/// Beyond this a product is not multiplied out, and is an atom.
const MOST_TERMS: usize = 256;
const HIGHEST_DEGREE: usize = 16;

impl Tree {
    /// The canonical form of a value that is used as an index.
    pub fn index(&mut self, value: Expr) -> Expr {
        let dtype = self.dtype(value);
        if !dtype.is_integer() {
            let whole = self.cast(value, DType::I64);
            return self.as_int(whole).map_or(whole, |constant| self.int(constant));
        }
        // Arithmetic on data may be meant to wrap. Taking any apart costs its size, which sharing can make exponential.
        let is_small = self.size(value) as usize <= MOST_TERMS;
        let is_exact = dtype.is_signed() && dtype.bytes() >= 4 && is_small && !self.has_loads(value);
        match (self.op(value), self.operands(value)) {
            (Op::Constant(bits, _), _) => self.int(bits as i64),
            (Op::Cast, &[inner]) if is_exact && self.dtype(inner).is_integer() => self.index(inner),
            (Op::Unary(Unary::Negate), &[inner]) if is_exact => self.scaled(inner, -1),
            (Op::Binary(op), &[a, b]) if is_exact => match op {
                BinaryOp::Add => self.sum(&[a, b]),
                BinaryOp::Sub => self.difference(a, b),
                BinaryOp::Mul => self.product(&[a, b]),
                _ => self.index_op(op, a, b),
            },
            _ => value,
        }
    }

    fn terms(&self, index: Expr) -> Terms {
        let term = |term: Expr| match (self.op(term), self.operands(term)) {
            (Op::Constant(bits, _), _) => (bits as i64, Exprs::new()),
            (Op::Product, [coefficient, atoms @ ..]) => (self.as_int(*coefficient).unwrap_or(1), atoms.into()),
            _ => (1, smallvec![term]),
        };
        match self.op(index) {
            Op::Sum => self.operands(index).iter().map(|&it| term(it)).collect(),
            _ => smallvec![term(index)],
        }
    }

    fn terms_of(&mut self, value: Expr) -> Terms {
        let index = self.index(value);
        self.terms(index)
    }

    fn join_terms(&mut self, mut terms: Terms) -> Expr {
        // The constant comes last, from where it can move into an address.
        terms.sort_unstable_by(|a, b| (a.1.is_empty(), &a.1).cmp(&(b.1.is_empty(), &b.1)));
        terms.dedup_by(|next, kept| {
            let is_like = next.1 == kept.1;
            kept.0 = kept.0.wrapping_add(if is_like { next.0 } else { 0 });
            is_like
        });
        let term = |(coefficient, mut atoms): Term| match (coefficient, &atoms[..]) {
            (_, []) => self.int(coefficient),
            (1, &[atom]) => atom,
            _ => {
                atoms.insert(0, self.int(coefficient));
                self.intern(Op::Product, DType::I64, atoms)
            }
        };
        let terms: Exprs = terms.into_iter().filter(|term| term.0 != 0).map(term).collect();
        match terms[..] {
            [] => self.int(0),
            [only] => only,
            _ => self.intern(Op::Sum, DType::I64, terms),
        }
    }

    pub fn sum(&mut self, values: &[Expr]) -> Expr {
        let terms = values.iter().flat_map(|&value| self.terms_of(value)).collect();
        self.join_terms(terms)
    }

    pub fn product(&mut self, values: &[Expr]) -> Expr {
        let Some((&first, rest)) = values.split_first() else { return self.int(1) };
        let first = self.index(first);
        rest.iter().fold(first, |so_far, &value| {
            let (left, right) = (self.terms(so_far), self.terms_of(value));
            let degree = |terms: &Terms| terms.iter().map(|term| term.1.len()).max().unwrap_or(0);
            if left.len() * right.len() > MOST_TERMS || degree(&left) + degree(&right) > HIGHEST_DEGREE {
                let operands = smallvec![self.cast(so_far, DType::I64), self.cast(value, DType::I64)];
                return self.intern(Op::Binary(BinaryOp::Mul), DType::I64, operands);
            }
            let times = |a: &Term, b: &Term| {
                let mut atoms: Exprs = a.1.iter().chain(&b.1).copied().collect();
                atoms.sort_unstable();
                (a.0.wrapping_mul(b.0), atoms)
            };
            self.join_terms(left.iter().flat_map(|a| right.iter().map(move |b| times(a, b))).collect())
        })
    }

    pub fn scaled(&mut self, value: Expr, factor: i64) -> Expr {
        let factor = self.int(factor);
        self.product(&[value, factor])
    }

    pub fn plus(&mut self, value: Expr, constant: i64) -> Expr {
        let constant = self.int(constant);
        self.sum(&[value, constant])
    }

    pub fn difference(&mut self, a: Expr, b: Expr) -> Expr {
        let negated = self.scaled(b, -1);
        self.sum(&[a, negated])
    }

    /// `base + index * step`.
    pub fn advance(&mut self, base: Expr, index: Expr, step: Expr) -> Expr {
        let distance = self.product(&[index, step]);
        self.sum(&[base, distance])
    }

    /// An operation on indices that is no polynomial, such as a quotient or a minimum.
    pub fn index_op(&mut self, op: BinaryOp, a: Expr, b: Expr) -> Expr {
        let (a, b) = (self.index(a), self.index(b));
        match op {
            BinaryOp::Div | BinaryOp::FloorDiv if let Some(quotient) = self.exact_quotient(a, b) => return quotient,
            BinaryOp::Rem | BinaryOp::FloorMod if self.exact_quotient(a, b).is_some() => return self.int(0),
            BinaryOp::Min | BinaryOp::Max => {
                let excess = self.difference(a, b);
                if let Some(excess) = self.as_int(excess) {
                    return if (excess < 0) == (op == BinaryOp::Min) { a } else { b };
                }
            }
            _ => {}
        }
        let operands = smallvec![self.cast(a, DType::I64), self.cast(b, DType::I64)];
        self.make(Op::Binary(op), DType::I64, operands)
    }

    pub fn constant_term(&self, index: Expr) -> i64 {
        self.terms(index).iter().find(|term| term.1.is_empty()).map_or(0, |term| term.0)
    }

    /// Whether it is sure not to be negative: it is made of the extents of arguments.
    fn is_size(&self, index: Expr) -> bool {
        let is_extent = |atom: &Expr| {
            let has_extent =
                |it: &Resource| matches!(*it, Resource::Array(array) if self.arrays[array].shape.contains(atom));
            let is_clamped =
                || self.op(*atom) == Op::Binary(BinaryOp::Max) && self.as_int(self.operands(*atom)[1]) == Some(0);
            self.parameters.iter().any(has_extent) || is_clamped()
        };
        self.terms(index).iter().all(|(coefficient, atoms)| *coefficient >= 0 && atoms.iter().all(is_extent))
    }

    pub fn at_least_zero(&mut self, value: Expr) -> Expr {
        if self.is_size(value) {
            return value;
        }
        let zero = self.int(0);
        self.index_op(BinaryOp::Max, value, zero)
    }

    /// `a / b`, if `b` is `a` or one term that divides each of `a`'s.
    pub fn exact_quotient(&mut self, a: Expr, b: Expr) -> Option<Expr> {
        if a == b && self.as_int(b) != Some(0) {
            return Some(self.int(1));
        }
        let [(divisor, atoms)] = &self.terms(b)[..] else { return None };
        let mut terms = self.terms(a);
        for term in terms.iter_mut().filter(|term| term.0 != 0) {
            term.0 = (term.0.checked_rem(*divisor)? == 0).then(|| term.0 / divisor)?;
            for atom in atoms {
                term.1.remove(term.1.iter().position(|it| it == atom)?);
            }
        }
        Some(self.join_terms(terms))
    }

    /// The index as `coefficient * var + rest`, where neither part mentions the variable.
    pub fn linear_in(&mut self, index: Expr, var: Var) -> Option<(Expr, Expr)> {
        if !self.mentions(index, var) {
            return Some((self.int(0), index));
        }
        let (atom, mut with, mut without) = (self.var(var), Terms::new(), Terms::new());
        for mut term in self.terms(index) {
            let position = term.1.iter().position(|&it| it == atom);
            position.map(|position| term.1.remove(position));
            if term.1.iter().any(|&other| self.mentions(other, var)) {
                return None;
            }
            if position.is_some() { &mut with } else { &mut without }.push(term);
        }
        Some((self.join_terms(with), self.join_terms(without)))
    }

    /// The least or the greatest value of an index while the counters run. Inner axes come last.
    pub fn bound(&mut self, mut index: Expr, axes: &[Axis], upper: bool) -> Option<Expr> {
        for axis in axes.iter().rev() {
            if self.mentions(index, axis.counter) {
                index = self.bound_along(index, *axis, upper)?;
            }
        }
        Some(index)
    }

    fn bound_along(&mut self, index: Expr, axis: Axis, upper: bool) -> Option<Expr> {
        let mut bounds = Exprs::new();
        let (counter, last) = (self.var(axis.counter), self.plus(axis.count, -1));
        for (coefficient, mut atoms) in self.terms(index) {
            let upper = upper == (coefficient > 0);
            let (varying, fixed) =
                (atoms.iter().filter(|&&atom| self.mentions(atom, axis.counter)).count(), atoms.len());
            for atom in &mut atoms {
                *atom = match (self.op(*atom), self.operands(*atom)) {
                    _ if !self.mentions(*atom, axis.counter) => *atom,
                    // Other factors are sizes, which are not negative.
                    _ if *atom == counter && upper => last,
                    _ if *atom == counter => self.int(0),
                    (Op::Binary(op), &[a, b]) if varying == 1 || fixed == 1 => self.bound_op(op, a, b, axis, upper)?,
                    _ => return None,
                };
            }
            atoms.push(self.int(coefficient));
            bounds.push(self.product(&atoms));
        }
        Some(self.sum(&bounds))
    }

    fn bound_op(&mut self, op: BinaryOp, a: Expr, b: Expr, axis: Axis, upper: bool) -> Option<Expr> {
        let (a, b) = (self.index(a), self.index(b));
        let grows_with_both = matches!(op, BinaryOp::Min | BinaryOp::Max);
        let divides = matches!(op, BinaryOp::Div | BinaryOp::FloorDiv) && self.as_int(b).is_some_and(|b| b > 0);
        if !grows_with_both && !divides {
            return None;
        }
        let (a, b) = (self.bound_along(a, axis, upper)?, self.bound_along(b, axis, upper)?);
        Some(self.index_op(op, a, b))
    }

    /// Whether an element is sure to lie in its array while the counters run.
    pub fn is_in_bounds(&mut self, element: Expr, axes: &[Axis]) -> bool {
        let Some(indices) = self.indices(element).map(Exprs::from) else { return false };
        let shape = self.arrays[self.array_of(element)].shape.clone();
        indices.iter().zip(shape).all(|(&index, extent)| {
            let room = self.difference(extent, index);
            let mut least = |value| self.bound(value, axes, false).and_then(|least| self.as_int(least));
            least(index).is_some_and(|least| least >= 0) && least(room).is_some_and(|least| least > 0)
        })
    }

    /// How far an element lies from the start of its array.
    pub fn offset(&mut self, element: Expr) -> Expr {
        let (strides, operands) =
            (self.arrays[self.array_of(element)].strides.clone(), Exprs::from(self.operands(element)));
        let rest = operands[strides.len()];
        strides.iter().zip(operands).fold(rest, |offset, (&stride, index)| self.advance(offset, index, stride))
    }

    /// How many elements an array's memory has, unless it is empty.
    pub fn span_of(&mut self, array: Array) -> Expr {
        let shape = self.arrays[array].shape.clone();
        let last: Exprs = shape.iter().map(|&extent| self.plus(extent, -1)).collect();
        let last = self.element(array, &last);
        let offset = self.offset(last);
        self.plus(offset, 1)
    }

    /// For each private array that a map uses, a length that holds it in any iteration. Else the first that has none.
    pub fn capacities(&mut self, map: &Map, effects: &Effects) -> Result<Vec<(Array, Expr)>, Array> {
        let mut axes = map.axes.to_vec();
        walk(&map.body, &mut |stmt| axes.extend(stmt.as_map().into_iter().flat_map(|inner| &inner.axes)));
        let capacity = |array| {
            let span = self.span_of(array);
            let capacity = self.bound(span, &axes, true).filter(|&capacity| self.is_invariant(capacity, effects));
            capacity.map(|capacity| (array, capacity)).ok_or(array)
        };
        map.all_private().into_iter().filter(|&array| effects.touches(array)).map(capacity).collect()
    }

    /// Whether it is one of the sums of 32-bit values that DaCe itself computes in 32 bits.
    pub fn fits_32_bits(&self, index: Expr) -> bool {
        let operands = self.operands(index);
        let all_fit = || self.size(index) as usize <= MOST_TERMS && operands.iter().all(|&it| self.fits_32_bits(it));
        match self.op(index) {
            Op::Constant(bits, _) => (bits as i64).unsigned_abs() < 1 << 30,
            Op::Product => operands.len() == 2 && self.as_int(operands[0]).is_some_and(|it| it.abs() <= 2) && all_fit(),
            _ if self.dtype(index) != DType::I64 => self.dtype(index).bytes() < 4 || self.dtype(index) == DType::I32,
            Op::Binary(BinaryOp::Mul | BinaryOp::Pow | BinaryOp::Shl) => false,
            Op::Sum | Op::Binary(_) | Op::Cast => all_fit(),
            _ => false,
        }
    }

    /// Orders strides from the one that most likely leads to a neighbour in memory.
    pub fn distance(&self, stride: Expr) -> (usize, u64) {
        self.terms(stride).iter().map(|term| (term.1.len(), term.0.unsigned_abs())).max().unwrap_or_default()
    }
}
