//! Evaluates a body at one vector of points: the indexing, predication and arithmetic that all schedulers share.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warpsmith_host::DType;
use warpsmith_kernels::{KernelBuilder, Pointer, Scalar, Scalars};

use super::kernel::Kernel;
use crate::body::{Access, Kind, ScalarId, Site};
use crate::graph::Operator;
use crate::index::{Atom, Index, Variable};
use crate::mapping::{Mapping, Run};

#[derive(Clone)]
pub struct Point<'p, 'k, 'h> {
    kernel: &'p Kernel<'k, 'h>,
    pub mapping: &'p Mapping,
    /// The value of each [`Variable`] but the lane.
    variables: [Option<Scalar>; 3],
    /// Where this is false the point lies outside the body. It then reads zeros and writes nothing.
    pub is_inside: Option<Scalar>,
    /// One for each lane, or one for all.
    values: FxHashMap<ScalarId, Scalars>,
}

impl<'p, 'k, 'h> Point<'p, 'k, 'h> {
    pub fn new(kernel: &'p Kernel<'k, 'h>, mapping: &'p Mapping) -> Self {
        Self { kernel, mapping, variables: [None; 3], is_inside: None, values: FxHashMap::default() }
    }

    /// Gives one more variable a value, which is valid where `is_valid` holds.
    pub fn at(&self, variable: Variable, value: Scalar, is_valid: Option<Scalar>) -> Self {
        let mut point = Self { is_inside: self.kernel.both(self.is_inside, is_valid), ..self.clone() };
        point.variables[variable as usize] = Some(value);
        point
    }

    pub fn set(&mut self, scalar: ScalarId, values: Scalars) {
        self.values.insert(scalar, values);
    }

    /// Takes over what the point that this one was made from has learnt since.
    pub fn inherit(&mut self, parent: &Self) {
        for (&scalar, values) in &parent.values {
            self.values.entry(scalar).or_insert_with(|| values.clone());
        }
    }

    pub fn lane(&self, scalar: ScalarId, lane: usize) -> Scalar {
        let values = &self.values[&scalar];
        values[lane % values.len()]
    }

    /// A value for every lane, even if they are all the same.
    pub fn lanes(&self, scalar: ScalarId) -> Scalars {
        (0..self.mapping.width as usize).map(|lane| self.lane(scalar, lane)).collect()
    }

    /// Evaluates those that are still missing. Operands come before their users.
    pub fn evaluate(&mut self, scalars: impl IntoIterator<Item = ScalarId>) {
        for scalar in scalars {
            if !self.values.contains_key(&scalar) {
                let values = self.compute(scalar);
                self.values.insert(scalar, values);
            }
        }
    }

    fn compute(&self, scalar: ScalarId) -> Scalars {
        let (k, profile) = (&self.kernel.k, self.kernel.profile);
        let data = &profile.body[scalar];
        k.locate(data.span);
        if let Some(access) = profile.body.load(scalar, profile.buffers) {
            return self.load(&access);
        }
        let in_lane = |lane| match &data.kind {
            Kind::Constant(bits) => constant(k, *bits, data.dtype),
            Kind::Parameter(input) => self.kernel.parameter(*input),
            Kind::Index(_) => k.convert(self.index(self.mapping.index(scalar), lane), data.dtype),
            Kind::IsNegative(_) => k.lt(self.index(self.mapping.index(scalar), lane), 0),
            Kind::Apply(operator, operands) => {
                let operands: Scalars = operands.iter().map(|&operand| self.lane(operand, lane)).collect();
                k.convert(apply(k, *operator, &operands, data.dtype), data.dtype)
            }
            Kind::Load { .. } | Kind::Reduce { .. } | Kind::Deviations(_) => {
                unreachable!("a reduction's result is set")
            }
        };
        (0..self.mapping.lanes(scalar)).map(in_lane).collect()
    }

    fn index(&self, index: Index, lane: usize) -> Scalar {
        let (k, sum) = (&self.kernel.k, self.mapping.indices.sum(index));
        let (mut total, mut constant) = (None, sum.constant);
        // The slowest terms come first, so that neighbouring points share their sum.
        let mut terms = sum.terms.clone();
        terms.sort_by_key(|term| std::cmp::Reverse(term.1));
        for (atom, factor) in terms {
            let value = match atom {
                Atom::Variable { variable: Variable::Lane, .. } => {
                    constant += lane as i64 * factor;
                    continue;
                }
                Atom::Variable { variable, .. } => self.variables[variable as usize].expect("the point has it"),
                Atom::Data { scalar, .. } => k.convert(self.lane(scalar, lane), self.kernel.index_type),
                Atom::Quotient(of, divisor) => k.index_div_rem(self.index(of, lane), divisor).0,
                Atom::Remainder(of, modulus) => k.index_div_rem(self.index(of, lane), modulus).1,
            };
            let term = k.index_mul(value, factor);
            total = Some(total.map_or(term, |total| k.index_add(total, term)));
        }
        total.map_or(self.kernel.index(constant), |total| k.index_add(total, constant))
    }

    pub fn address(&self, access: &Access, lane: usize) -> Pointer {
        self.kernel.k.offset(self.kernel.pointer(access.buffer), self.index(self.mapping.offset(access.site), lane))
    }

    /// The first lane of each instruction of an access, and how many lanes one covers.
    pub fn pieces(&self, access: &Access) -> (impl Iterator<Item = usize> + use<>, usize) {
        let (lanes, size) = match self.mapping.run(access) {
            Run::Same => (1, 1),
            Run::Neighbours(size) => (self.mapping.width, size),
            Run::Scattered => (self.mapping.width, 1),
        };
        ((0..lanes as usize).step_by(size as usize), size as usize)
    }

    fn load(&self, access: &Access) -> Scalars {
        let (lanes, size) = self.pieces(access);
        let piece = |lane| {
            let condition = self.kernel.both(self.is_inside, access.guard.map(|guard| self.lane(guard, lane)));
            load_if(&self.kernel.k, condition, self.address(access, lane), size)
        };
        lanes.flat_map(piece).collect()
    }

    /// Writes the value of a store, which has been evaluated.
    pub fn store(&self, access: &Access) {
        let Site::Store(store) = access.site else { unreachable!("a load is evaluated") };
        self.store_values(access, &self.lanes(self.kernel.profile.body.stores[store].value));
    }

    /// The stores of these numbers, with all that they need.
    pub fn evaluate_and_store(&mut self, stores: &[usize]) {
        let profile = self.kernel.profile;
        self.evaluate(profile.body.needs_at_a_point(stores.iter().map(|&store| profile.body.stores[store].value)));
        stores.iter().for_each(|&store| self.store(profile.store(store)));
    }

    pub fn store_values(&self, access: &Access, values: &[Scalar]) {
        let (lanes, size) = self.pieces(access);
        self.kernel.when(self.is_inside, || {
            lanes.for_each(|lane| self.kernel.k.store_vector(self.address(access, lane), &values[lane..lane + size]));
        });
    }
}

/// Evaluates at several points. All of their loads come first, so that they are under way together.
pub fn evaluate_together(points: &mut [Point<'_, '_, '_>], needs: &[ScalarId]) {
    let Some(body) = points.first().map(|point| point.kernel.profile.body) else { return };
    let loads = body.needs_at_a_point(needs.iter().copied().filter(|&x| matches!(body[x].kind, Kind::Load { .. })));
    for scalars in [&loads[..], needs] {
        points.iter_mut().for_each(|point| point.evaluate(scalars.iter().copied()));
    }
}

/// Zeros where the condition is false. Narrow elements are unpacked after the branch, so nothing in it waits.
pub fn load_if(k: &KernelBuilder<'_>, condition: Option<Scalar>, pointer: Pointer, count: usize) -> Scalars {
    let Some(condition) = condition else { return k.load_vector(pointer, count) };
    let (dtype, bytes) = (pointer.dtype, pointer.dtype.bytes() as usize);
    if bytes < 4 && count * bytes >= 4 {
        let words = load_if(k, Some(condition), pointer.cast(DType::U32), count * bytes / 4);
        return words.into_iter().flat_map(|word| k.unpack(word, dtype)).collect();
    }
    let zeros: Scalars = smallvec![k.zero(dtype); count];
    k.guarded_all(condition, &zeros, || k.load_vector(pointer, count))
}

fn constant(k: &KernelBuilder<'_>, bits: u128, dtype: DType) -> Scalar {
    let part = |shift| k.with_bits(dtype.part(), (bits >> shift) as u64);
    if dtype.is_complex() { k.complex(part(0), part(4 * dtype.bytes())) } else { part(0) }
}

fn apply(k: &KernelBuilder<'_>, operator: Operator, x: &[Scalar], dtype: DType) -> Scalar {
    match operator {
        Operator::Convert => x[0],
        Operator::Bitcast => k.bitcast(x[0], dtype),
        Operator::Negate => k.neg(x[0]),
        Operator::Invert => k.invert(x[0]),
        Operator::Abs => k.abs(x[0]),
        Operator::Sign => k.sign(x[0]),
        Operator::Imaginary => k.imag(x[0]),
        Operator::Complex => k.complex(x[0], x[1]),
        Operator::MultiplyHigh => k.mul_high(x[0], x[1]),
        Operator::Gcd => greatest_common_divisor(k, x[0], x[1]),
        Operator::Binary(op) => k.binary(op, x[0], x[1]),
        Operator::Compare(comparison) => k.compare(comparison, x[0], x[1]),
        Operator::Math(function) => k.math(function, x),
        Operator::Select => k.select(x[0], x[1], x[2]),
    }
}

fn greatest_common_divisor(k: &KernelBuilder<'_>, a: Scalar, b: Scalar) -> Scalar {
    let (a, b) = (k.variable(a), k.variable(b));
    k.while_loop(
        || k.ne(k.get(b), 0),
        || {
            let (divisor, rest) = (k.get(b), k.rem(k.get(a), k.get(b)));
            k.set(a, divisor);
            k.set(b, rest);
        },
    );
    k.abs(k.get(a))
}
