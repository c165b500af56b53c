//! What the schedulers ask about a body: its passes, its large accesses, and what has to be kept between passes.

use cranelift_entity::EntitySet;

use super::Direction;
use crate::body::{Access, Body, Buffers, Kind, Role, ScalarId, Site};
use crate::index::Variable;
use crate::mapping::{Mapping, Run};

/// The most that one instruction moves.
const VECTOR_BYTES: i64 = 16;
const SECTOR_BYTES: i64 = 32;
/// Writing fewer bytes than this a sector at a time is quicker than another launch.
const LEAST_SCATTERED: i64 = 256 << 10;
/// How many operations a thread is given at most without a loop, so that long formulas stay quick to compile.
const MOST_UNROLLED: i64 = 4096;

pub struct Profile<'a> {
    pub body: &'a Body,
    pub buffers: &'a Buffers,
    pub accesses: Vec<Access>,
    pub passes: Vec<Pass>,
    /// The stores of one value for each row, and of one for each column.
    pub row_stores: Vec<usize>,
    pub column_stores: Vec<usize>,
    pub direction: Direction,
}

/// One walk along the rows.
#[derive(Default)]
pub struct Pass {
    pub reductions: Vec<ScalarId>,
    /// The reductions over all rows that it adds to.
    pub column_sums: Vec<ScalarId>,
    pub stores: Vec<usize>,
    /// What a point has to evaluate for all these.
    pub needs: Vec<ScalarId>,
}

impl<'a> Profile<'a> {
    /// `None` if no kernel could run it, since a point needs a sum of columns, or a column's value needs none.
    pub fn new(body: &'a Body, buffers: &'a Buffers) -> Option<Self> {
        let (mut passes, mut row_stores, mut column_stores) = (Vec::<Pass>::new(), Vec::new(), Vec::new());
        fn pass(passes: &mut Vec<Pass>, number: usize) -> &mut Pass {
            passes.resize_with(passes.len().max(number + 1), Pass::default);
            &mut passes[number]
        }
        for scalar in body.live() {
            if let Kind::Reduce { operand, over, .. } = body[scalar].kind {
                let Pass { reductions, column_sums, needs, .. } = pass(&mut passes, body[operand].pass);
                if over == Variable::Row { column_sums } else { reductions }.push(scalar);
                needs.push(operand);
            }
        }
        let mut point_stores = Vec::new();
        for (number, store) in body.stores.iter().enumerate() {
            let varies = body.indices.varies(store.offset);
            let is_per_point = body.is_per_point(varies) || body.rows * body.columns == 1;
            match (is_per_point, varies.has(Variable::Column), body[store.value].is_late) {
                (true, _, false) => point_stores.push(number),
                (false, false, false) => row_stores.push(number),
                (false, true, true) => column_stores.push(number),
                _ => return None,
            }
        }
        let own_pass = |store: usize| body[body.stores[store].value].pass;
        let last = point_stores.iter().map(|&store| own_pass(store)).fold(passes.len().max(1) - 1, usize::max);
        for store in point_stores {
            // An input is overwritten only once no pass reads it any more.
            let overwrites = matches!(buffers[body.stores[store].buffer].role, Role::Input(_) | Role::Replacement(_));
            let pass = pass(&mut passes, if overwrites { last } else { own_pass(store) });
            pass.stores.push(store);
            pass.needs.push(body.stores[store].value);
        }
        passes.iter_mut().for_each(|pass| pass.needs = body.needs_at_a_point(std::mem::take(&mut pass.needs)));
        let (accesses, direction) = (body.accesses(buffers), super::direction(body, buffers));
        Some(Self { body, buffers, accesses, passes, row_stores, column_stores, direction })
    }

    pub fn is_pointwise(&self) -> bool {
        self.body.rows == 1
            && self.row_stores.is_empty()
            && matches!(&self.passes[..], [only] if only.reductions.is_empty())
    }

    pub fn sums_columns(&self) -> bool {
        !self.column_stores.is_empty()
    }

    pub fn store(&self, number: usize) -> &Access {
        &self.accesses[self.accesses.len() - self.body.stores.len() + number]
    }

    /// The accesses that make up most of the traffic, unlike those to a bias or to a row's mean.
    pub fn large(&self) -> impl Iterator<Item = &Access> {
        let per_point = || self.accesses.iter().filter(|x| self.body.is_per_point(self.body.indices.varies(x.offset)));
        let most = per_point().map(|access| access.elements).max().unwrap_or(0);
        per_point().filter(move |access| 4 * access.elements > most)
    }

    pub fn large_loads(&self) -> impl Iterator<Item = &Access> {
        self.large().filter(|access| access.load().is_some())
    }

    /// Whether a large output runs another way than the largest input. A transposition of its own then costs less.
    pub fn scatters(&self) -> bool {
        let lanes = if self.direction == Direction::Outer { Variable::Row } else { Variable::Column };
        let stride = |access: &Access| self.body.indices.stride(access.offset, lanes, 1).abs() * access.element_bytes;
        self.large().any(|access| {
            access.load().is_none() && access.bytes() >= LEAST_SCATTERED && stride(access) >= SECTOR_BYTES
        })
    }

    /// How many lanes a thread gets along a variable, if they have to divide `extent`.
    pub fn width(&self, lanes: Variable, extent: i64) -> i64 {
        let follows = |access: &&Access| self.body.indices.stride(access.offset, lanes, 1) == 1;
        let accesses: Vec<&Access> = self.large().filter(follows).collect();
        self.width_for(&accesses, extent, |width| Mapping::along(self.body, lanes, width))
    }

    /// The most lanes, up to 16 bytes of the widest type, that make a vector of each of these accesses.
    pub fn width_for(&self, accesses: &[&Access], extent: i64, mapping: impl Fn(i64) -> Mapping) -> i64 {
        let widest = accesses.iter().map(|access| access.element_bytes).max().unwrap_or(VECTOR_BYTES);
        let most = (VECTOR_BYTES / widest).min(self.most_unrolled());
        let suits = |&width: &i64| {
            let mapping = mapping(width);
            accesses.iter().all(|access| mapping.run(access) == Run::Neighbours(width))
        };
        [16, 8, 4, 2].into_iter().filter(|&width| width <= most && extent % width == 0).find(suits).unwrap_or(1)
    }

    /// How many points a thread may hold without a loop.
    pub fn most_unrolled(&self) -> i64 {
        (MOST_UNROLLED / self.passes.iter().map(|pass| pass.needs.len() as i64).sum::<i64>().max(1)).max(1)
    }

    /// How many vectors a thread should load at a time to have this many bytes under way.
    pub fn batch(&self, width: i64, bytes: i64) -> i64 {
        let per_vector = width * self.large_loads().map(|load| load.element_bytes).sum::<i64>();
        [4, 2].into_iter().find(|&n| n * per_vector <= bytes && n * width <= self.most_unrolled()).unwrap_or(1)
    }

    /// The large loads that more than one pass needs, and that can be copied ahead.
    pub fn reused_loads(&self) -> Vec<Access> {
        let uses = |load: &Access| {
            self.passes.iter().filter(|pass| load.load().is_some_and(|x| pass.needs.contains(&x))).count()
        };
        self.plain_loads().into_iter().filter(|load| uses(load) > 1).collect()
    }

    /// The large loads whose addresses depend on no data.
    pub fn plain_loads(&self) -> Vec<Access> {
        let is_plain = |access: &&Access| {
            let needs = self.body.needs_at_a_point(access.load());
            needs.iter().all(|&x| {
                Site::Load(x) == access.site || !matches!(self.body[x].kind, Kind::Load { .. } | Kind::Reduce { .. })
            })
        };
        self.large_loads().filter(is_plain).copied().collect()
    }

    /// The most bytes of registers that a point holds from one pass to the next, if nothing is computed twice.
    pub fn kept_bytes(&self) -> i64 {
        let body = self.body;
        let (mut done, mut most) = (EntitySet::new(), 0);
        done.extend(self.plain_loads().iter().filter_map(Access::load));
        for (number, pass) in self.passes.iter().enumerate() {
            done.extend(pass.needs.iter().copied());
            let later = self.passes[number + 1..].iter().flat_map(|pass| {
                let reduced = pass.reductions.iter().chain(&pass.column_sums).flat_map(|&x| body.operands(x));
                reduced.chain(pass.stores.iter().map(|&store| body.stores[store].value))
            });
            let needs = body.needs(later, |x| done.contains(x) || matches!(body[x].kind, Kind::Reduce { .. }));
            let kept = needs.into_iter().filter(|&x| done.contains(x) && body[x].varies.has(Variable::Column));
            // Only what has not been unpacked yet shares a register.
            let bytes =
                |x: ScalarId| body[x].dtype.bytes().max(if matches!(body[x].kind, Kind::Load { .. }) { 1 } else { 4 });
            most = most.max(kept.map(bytes).sum::<u32>());
        }
        most.into()
    }

    /// Whether an index, or a step towards one, may not fit 32 bits.
    pub fn needs_wide_indices(&self) -> bool {
        /// Leaves room for the threads past the end.
        const LIMIT: i64 = (1 << 31) - (1 << 24);
        let body = self.body;
        let indices = body.live().into_iter().filter_map(|scalar| body[scalar].kind.index());
        let mut indices = indices.chain(body.stores.iter().map(|store| store.offset));
        body.rows * body.columns > LIMIT || indices.any(|index| body.indices.magnitude(index) > LIMIT)
    }
}

pub fn largest_load(body: &Body, buffers: &Buffers) -> Option<Access> {
    body.accesses(buffers).into_iter().filter(|access| access.load().is_some()).rev().max_by_key(Access::bytes)
}
