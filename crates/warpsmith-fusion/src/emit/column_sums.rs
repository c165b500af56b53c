//! Reductions over the rows in a kernel that walks along them: each thread keeps the sums of its own columns, each
//! team saves them when it has done its last row, and a second kernel adds those up.

use warpsmith_host as host;
use warpsmith_ir::{Result, Unroll};
use warpsmith_kernels::{Aliasing, Groups, Scalar, Scalars};

use super::Host;
use super::combine::{Running, State};
use super::kernel::{Grid, Kernel};
use super::point::{Point, load_if};
use super::teams::Member;
use crate::body::ScalarId;
use crate::index::Variable;
use crate::mapping::Mapping;
use crate::schedule::{Pass, Profile, Teams, pieces};

/// The second kernel's blocks take this many columns each, so that there are many blocks, and still whole sectors.
const COLUMNS_PER_BLOCK: i64 = 16;
const THREADS: i64 = 256;

/// For each sum, a row of partial results from each team.
pub struct Partials(Vec<(ScalarId, host::Buffer)>);

/// For each sum and each step, the running values of a thread's lanes.
pub struct ColumnSums(Vec<(ScalarId, Vec<Running>)>);

pub fn allocate(host: &mut Host<'_>, profile: &Profile<'_>, teams: &Teams) -> Partials {
    let length = teams.blocks() * teams.rows * profile.body.columns;
    Partials(
        sums(profile)
            .map(|sum| (sum, host.allocate("partial_sums".to_owned(), profile.body[sum].dtype, length)))
            .collect(),
    )
}

fn sums<'a>(profile: &'a Profile<'_>) -> impl Iterator<Item = ScalarId> + 'a {
    profile.passes.iter().flat_map(|pass| &pass.column_sums).copied()
}

impl ColumnSums {
    pub fn new(member: &Member<'_, '_, '_>) -> Self {
        let (k, profile) = (&member.kernel.k, member.kernel.profile);
        let start = |sum| {
            let state = State::new(k, profile.body, &[sum], member.teams.width as usize);
            (sum, (0..member.teams.steps()).map(|_| state.start()).collect())
        };
        Self(sums(profile).map(start).collect())
    }

    /// Adds a row, with a point for each step.
    pub fn add(&self, member: &Member<'_, '_, '_>, pass: &Pass, points: &[Point<'_, '_, '_>]) {
        let k = &member.kernel.k;
        for (sum, steps) in self.0.iter().filter(|(sum, _)| pass.column_sums.contains(sum)) {
            let state = State::new(k, member.kernel.profile.body, &[*sum], member.teams.width as usize);
            for (running, point) in steps.iter().zip(points) {
                state.add(running, &state.of(std::slice::from_ref(point), point.is_inside));
            }
        }
    }

    pub fn save(&self, member: &Member<'_, '_, '_>, block: Scalar, partials: &Partials) {
        let (kernel, k, teams) = (member.kernel, &member.kernel.k, member.teams);
        for ((_, steps), &(_, memory)) in self.0.iter().zip(&partials.0) {
            let team = k.index_mad(block, teams.rows, member.row_in_block);
            for (step, running) in (0..).zip(steps) {
                let (column, is_valid) = member.column(kernel.index(0), step);
                let place = k.index_mul(k.index_mad(team, teams.extents[1], column), teams.width);
                let values = running.get(k);
                kernel.when(is_valid, || {
                    k.store_vector(k.offset(kernel.pass(memory, Aliasing::Exclusive), place), &values)
                });
            }
        }
    }
}

/// The second kernel, which also computes and writes all that follows from the sums.
pub fn finish(kernel: Kernel<'_, '_>, teams: &Teams, partials: &Partials) -> Result<()> {
    let (k, profile, body) = (&kernel.k, kernel.profile, kernel.profile.body);
    let (blocks, members) = (pieces(body.columns, COLUMNS_PER_BLOCK), THREADS / COLUMNS_PER_BLOCK);
    let (rank, within) = k.index_div_rem(kernel.thread(), COLUMNS_PER_BLOCK);
    let column = k.named("column", k.index_mad(kernel.block(), COLUMNS_PER_BLOCK, within));
    let is_valid = kernel.below(column, body.columns, blocks * COLUMNS_PER_BLOCK);

    let state = State::new(k, body, &Vec::from_iter(sums(profile)), 1);
    let running = state.start();
    k.for_range_unrolled(rank, teams.blocks() * teams.rows, members, Unroll::Count(4), |team| {
        let place = |memory| k.offset(kernel.pass(memory, Aliasing::ReadOnly), k.index_mad(team, body.columns, column));
        let parts: Scalars = partials.0.iter().map(|&(_, memory)| load_if(k, is_valid, place(memory), 1)[0]).collect();
        state.add(&running, &parts);
    });
    let groups = Groups { block: [THREADS as u32, 1, 1], size: members as u32, stride: COLUMNS_PER_BLOCK as u32 };
    let whole = state.across(&running.get(k), groups);

    let mapping = Mapping::along(body, Variable::Column, 1);
    let mut point = Point::new(&kernel, &mapping).at(Variable::Column, column, None);
    state.publish(body, &whole, &mut point);
    kernel.when(kernel.both(Some(k.eq(rank, 0)), is_valid), || point.evaluate_and_store(&profile.column_stores));
    kernel.launch(Grid { blocks, threads: THREADS, ..Grid::default() })
}
