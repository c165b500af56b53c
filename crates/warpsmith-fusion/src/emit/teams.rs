//! The kernel of every scheduler with a reduction. For each group of rows it takes the passes in turn: a walk along
//! the row, and then a meeting of the row's team, across the warp, the block and the grid.

use std::ops::Range;

use warpsmith_ir::{Result, Unroll};
use warpsmith_kernels::{Groups, Scalar, Scalars};

use super::column_sums::{ColumnSums, Partials};
use super::combine::State;
use super::kernel::{Grid, Kernel};
use super::point::{Point, evaluate_together};
use crate::body::Access;
use crate::index::Variable;
use crate::mapping::Mapping;
use crate::schedule::{Keep, Pass, Teams};

/// Where a thread stands in its team, and among the teams.
pub struct Member<'m, 'k, 'h> {
    pub kernel: &'m Kernel<'k, 'h>,
    pub teams: &'m Teams,
    pub mapping: &'m Mapping,
    /// Which of its block's rows it works on.
    pub row_in_block: Scalar,
    /// Its number among the threads of its block that work on that row.
    pub rank: Scalar,
    /// Its block's number among those that share the row.
    pub split: Scalar,
}

/// The points of some steps along a row.
pub struct Stretch<'m, 'k, 'h> {
    pub points: Vec<Point<'m, 'k, 'h>>,
    pub steps: Vec<Scalar>,
    /// The test that the last one lies within the row, if it may not.
    pub last_is_valid: Option<Scalar>,
}

pub fn emit(kernel: Kernel<'_, '_>, teams: &Teams, partials: &Partials) -> Result<()> {
    let (k, mapping) = (&kernel.k, Mapping::along(kernel.profile.body, teams.lanes, teams.width));
    let (row_in_block, rank) = match teams.lanes {
        _ if teams.rows == 1 => (kernel.index(0), kernel.thread()),
        Variable::Row => {
            let (rank, row) = k.index_div_rem(kernel.thread(), teams.rows);
            (row, rank)
        }
        _ => k.index_div_rem(kernel.thread(), teams.members),
    };
    let at_once = teams.blocks() / teams.splits;
    let (split, first) =
        if teams.splits == 1 { (kernel.index(0), kernel.block()) } else { k.index_div_rem(kernel.block(), at_once) };
    let member = Member { kernel: &kernel, teams, mapping: &mapping, row_in_block, rank, split };
    let sums = ColumnSums::new(&member);
    if at_once < teams.groups() {
        if teams.keep == Keep::Registers {
            member.stage(&member.row(first, true));
        }
        k.for_range_unrolled(first, teams.groups(), at_once, Unroll::Never, |group| {
            member.group(k.named("group", group), &sums)
        });
    } else {
        member.group(first, &sums);
    }
    sums.save(&member, first, partials);
    kernel.launch(Grid {
        blocks: teams.blocks(),
        threads: teams.threads(),
        shared_bytes: teams.dynamic_shared_bytes(),
        least_resident: teams.least_resident,
        is_cooperative: teams.is_cooperative(),
    })
}

impl<'m, 'k, 'h> Member<'m, 'k, 'h> {
    /// The threads of a block that share a row.
    pub fn groups(&self) -> Groups {
        let stride = if self.teams.lanes == Variable::Row { self.teams.rows } else { 1 };
        Groups { block: [self.teams.threads() as u32, 1, 1], size: self.teams.members as u32, stride: stride as u32 }
    }

    /// The thread's row in a group, which need not be one that `exists`.
    fn row(&self, group: Scalar, exists: bool) -> Point<'m, 'k, 'h> {
        let (kernel, teams) = (self.kernel, self.teams);
        let row = kernel.k.named("row", kernel.k.index_mad(group, teams.rows, self.row_in_block));
        let bound = if exists { teams.groups() * teams.rows } else { i64::MAX };
        Point::new(kernel, self.mapping).at(Variable::Row, row, kernel.below(row, teams.extents[0], bound))
    }

    fn group(&self, group: Scalar, sums: &ColumnSums) {
        let (kernel, teams, k, profile) = (self.kernel, self.teams, &self.kernel.k, self.kernel.profile);
        let (body, mut row) = (profile.body, self.row(group, true));
        let mut kept = (teams.keep == Keep::Registers).then(|| self.stretch(&row, kernel.index(0), 0..teams.steps()));
        if let Some(kept) = &mut kept {
            self.wait_for_staged();
            self.read_staged(kept, &teams.staged);
            self.stage(&self.row(k.index_add(group, teams.blocks()), false));
            evaluate_together(
                &mut kept.points,
                &body.needs_at_a_point(profile.plain_loads().iter().filter_map(Access::load)),
            );
        } else {
            self.stage(&row);
            self.wait_for_staged();
        }
        for pass in &profile.passes {
            row.evaluate(pass.needs.iter().copied().filter(|&scalar| !body[scalar].varies.has(Variable::Column)));
            let state = State::new(k, body, &pass.reductions, teams.results() as usize);
            let own = if let Some(kept) = &mut kept {
                kept.points.iter_mut().for_each(|point| point.inherit(&row));
                let parts = self.visit(kept, pass, &state);
                sums.add(self, pass, &kept.points);
                parts.into_iter().reduce(|a, b| state.merge(&a, &b)).expect("a row has a step")
            } else {
                let running = state.start();
                let is_needed = |load: &&Access| load.load().is_some_and(|load| pass.needs.contains(&load));
                let staged: Vec<Access> = teams.staged.iter().filter(is_needed).copied().collect();
                self.walk(&row, teams.batch, |stretch| {
                    self.read_staged(stretch, &staged);
                    self.visit(stretch, pass, &state).iter().for_each(|part| state.add(&running, part));
                });
                running.get(k)
            };
            if !pass.reductions.is_empty() {
                let in_block = state.across(&own, self.groups());
                let whole = if teams.splits > 1 { self.meet(group, &state, &in_block) } else { in_block };
                state.publish(body, &whole, &mut row);
            }
        }
        self.write_row(row);
    }

    /// Evaluates a pass at some points and writes what it stores there. Gives the states of its reductions over them.
    fn visit(&self, stretch: &mut Stretch<'_, '_, '_>, pass: &Pass, state: &State<'_, '_>) -> Vec<Scalars> {
        evaluate_together(&mut stretch.points, &pass.needs);
        for point in &stretch.points {
            pass.stores.iter().for_each(|&store| point.store(self.kernel.profile.store(store)));
        }
        let (whole, last) =
            stretch.points.split_at(stretch.points.len() - usize::from(stretch.last_is_valid.is_some()));
        let parts = [(whole, None), (last, stretch.last_is_valid)].into_iter().filter(|(points, _)| !points.is_empty());
        parts.map(|(points, is_valid)| state.of(points, is_valid)).collect()
    }

    /// One thread of the team writes what there is only one of for each row.
    fn write_row(&self, mut row: Point<'_, '_, '_>) {
        let (k, profile) = (&self.kernel.k, self.kernel.profile);
        if profile.row_stores.is_empty() {
            return;
        }
        // Of blocks that do not wait for each other, only the last is still running.
        let rank = if self.teams.is_cooperative() { k.or(self.rank, self.split) } else { self.rank };
        self.kernel.when(self.kernel.both(Some(k.eq(rank, 0)), row.is_inside.take()), || {
            row.evaluate_and_store(&profile.row_stores)
        });
    }

    /// Visits the whole row, `batch` steps at a time. Only the last step can leave it, so the loop tests nothing.
    pub fn walk(&self, row: &Point<'m, 'k, 'h>, batch: i64, mut visit: impl FnMut(&mut Stretch<'m, 'k, 'h>)) {
        let (kernel, teams) = (self.kernel, self.teams);
        let rounds = teams.extents[1] / teams.team() / batch;
        let looped = if rounds > 1 { rounds * batch } else { 0 };
        if looped > 0 {
            kernel.k.for_range_unrolled(kernel.index(0), looped, batch, Unroll::Never, |step| {
                visit(&mut self.stretch(row, kernel.k.named("step", step), 0..batch));
            });
        }
        for first in (looped..teams.steps()).step_by(batch as usize) {
            visit(&mut self.stretch(row, kernel.index(0), first..teams.steps().min(first + batch)));
        }
    }

    /// The steps that lie this far after `base`. If that is not zero, all of them are within the row.
    fn stretch(&self, row: &Point<'m, 'k, 'h>, base: Scalar, steps: Range<i64>) -> Stretch<'m, 'k, 'h> {
        let mut stretch = Stretch { points: Vec::new(), steps: Vec::new(), last_is_valid: None };
        for step in steps {
            let (column, is_valid) = self.column(base, step);
            stretch.points.push(row.at(Variable::Column, column, is_valid));
            stretch.steps.push(self.kernel.k.index_add(base, step));
            stretch.last_is_valid = is_valid;
        }
        stretch
    }

    /// The thread's column at step `base + step`, and the test that it is within the row.
    pub fn column(&self, base: Scalar, step: i64) -> (Scalar, Option<Scalar>) {
        let (k, teams) = (&self.kernel.k, self.teams);
        let first = k.index_mad(base, teams.team(), k.index_mad(self.split, teams.members, self.rank));
        let column = k.index_add(first, step * teams.team());
        (column, self.kernel.below(column, teams.extents[1], (step + 1) * teams.team()))
    }
}
