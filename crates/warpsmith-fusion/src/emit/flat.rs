//! The kernel of the pointwise scheduler.

use warpsmith_ir::Result;

use super::kernel::{Grid, Kernel};
use super::point::{Point, evaluate_together};
use crate::index::Variable;
use crate::mapping::Mapping;
use crate::schedule::Flat;

pub fn emit(kernel: Kernel<'_, '_>, &Flat { width, threads, steps, blocks }: &Flat) -> Result<()> {
    let (k, body) = (&kernel.k, kernel.profile.body);
    let (vectors, left_over) = (body.columns / width, body.columns % width);
    let mapping = Mapping::along(body, Variable::Column, width);
    let first = k.named("first", k.index_mad(kernel.block(), threads * steps, kernel.thread()));
    let at_step = |step: i64| {
        let (vector, bound) = (k.index_add(first, step * threads), ((blocks - 1) * steps + step + 1) * threads);
        Point::new(&kernel, &mapping).at(Variable::Column, vector, kernel.below(vector, vectors, bound))
    };
    visit(&kernel, &mut Vec::from_iter((0..steps).map(at_step)));

    if left_over > 0 {
        let mapping = Mapping::new(body, 1, |indices| {
            let column = indices.variable(Variable::Column, left_over);
            [indices.constant(0), indices.shifted(column, vectors * width)]
        });
        let point = Point::new(&kernel, &mapping).at(Variable::Column, first, None);
        k.if_then(k.lt(first, left_over), || visit(&kernel, &mut [point]));
    }
    kernel.launch(Grid { blocks, threads, ..Grid::default() })
}

fn visit(kernel: &Kernel<'_, '_>, points: &mut [Point<'_, '_, '_>]) {
    let pass = &kernel.profile.passes[0];
    evaluate_together(points, &pass.needs);
    for point in points {
        pass.stores.iter().for_each(|&store| point.store(kernel.profile.store(store)));
    }
}
