//! Copies of a row's inputs in shared memory.
//!
//! A thread reads back only what it copied itself, so there is no barrier. The copy is `cp.async` where the target has
//! it and the vector is 4, 8 or 16 bytes, whatever the type of its elements, and otherwise goes through registers.

use warpsmith_host::DType;
use warpsmith_kernels::{Pointer, Scalar};

use super::point::{Point, evaluate_together, load_if};
use super::teams::{Member, Stretch};
use crate::body::Access;
use crate::mapping::Run;

/// How many steps are copied at a time.
const BATCH: i64 = 4;

impl<'m, 'k, 'h> Member<'m, 'k, 'h> {
    /// Starts to copy a row.
    pub fn stage(&self, row: &Point<'m, 'k, 'h>) {
        let (k, body) = (&self.kernel.k, self.kernel.profile.body);
        if self.teams.staged.is_empty() {
            return;
        }
        let (copied, loaded): (Vec<&Access>, Vec<&Access>) =
            self.teams.staged.iter().partition(|load| self.is_async(load));
        let needs = body.needs_at_a_point(loaded.iter().filter_map(|load| load.load()));
        self.walk(row, BATCH, |Stretch { points, steps, .. }| {
            evaluate_together(points, &needs);
            for (point, &step) in points.iter().zip(&*steps) {
                self.kernel.when(point.is_inside, || {
                    for load in &copied {
                        let ((lanes, size), slot) = (point.pieces(load), self.slot(load, step));
                        let bytes = (size as i64 * load.element_bytes) as u32;
                        lanes.for_each(|lane| {
                            k.copy_async(k.offset(slot, lane as i64), point.address(load, lane), bytes, None)
                        });
                    }
                    for (load, scalar) in loaded.iter().filter_map(|load| Some((load, load.load()?))) {
                        k.store_vector(self.slot(load, step), &point.lanes(scalar));
                    }
                });
            }
        });
    }

    pub fn wait_for_staged(&self) {
        if self.teams.staged.iter().any(|load| self.is_async(load)) {
            self.kernel.k.wait_for_copies();
        }
    }

    /// Gives the points the values of these staged loads.
    pub fn read_staged(&self, stretch: &mut Stretch<'_, '_, '_>, loads: &[Access]) {
        for (point, &step) in stretch.points.iter_mut().zip(&stretch.steps) {
            for (load, scalar) in loads.iter().filter_map(|load| Some((load, load.load()?))) {
                point.set(
                    scalar,
                    load_if(&self.kernel.k, point.is_inside, self.slot(load, step), self.teams.width as usize),
                );
            }
        }
    }

    fn is_async(&self, load: &Access) -> bool {
        let Run::Neighbours(size) = self.mapping.run(load) else { return false };
        load.guard.is_none() && self.kernel.k.can_copy_async((size * load.element_bytes) as u32)
    }

    /// The thread's own vector for a load at a step. Those of a warp are neighbours, and so meet no bank twice.
    fn slot(&self, load: &Access, step: Scalar) -> Pointer {
        let (k, teams) = (&self.kernel.k, self.teams);
        let earlier = teams.staged.iter().take_while(|other| other.site != load.site);
        let start = k.offset(k.dynamic_shared(DType::U8), earlier.map(|other| teams.staged_bytes(other)).sum::<i64>());
        let vector = k.index_mad(k.convert(step, DType::I32), teams.threads(), k.thread_index(0));
        k.offset(start.cast(self.kernel.profile.buffers[load.buffer].dtype), k.index_mul(vector, teams.width))
    }
}
