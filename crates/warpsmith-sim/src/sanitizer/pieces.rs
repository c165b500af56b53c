//! Checks the accesses that copies, matrix instructions and built-in functions make piece by piece.

use std::ops::Range;

use super::Monitor;
use super::batch::{Batch, Zone};
use super::races::{Effect, PAGE_BYTES};
use super::site::{Fate, SiteId};
use super::undefined::{Element, Origin};
use crate::machine::Context;
use crate::memory::{Access, Pointer};

/// What the pieces of an instruction carry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Values,
    /// The undefined bits of those values, and where the last of them came from.
    UndefinedBits(Origin),
}

impl Context<'_> {
    /// Checks a piece that has been located at `host`, a page at a time. `act` gets each batch with its range of the piece.
    fn each_page(
        &mut self,
        pointer: Pointer,
        host: *mut u8,
        size: usize,
        access: Access,
        lane: usize,
        mut act: impl FnMut(&mut Self, &mut Monitor, &Batch, SiteId, Range<usize>),
    ) {
        self.monitored(|cx, monitor| {
            let (place, mut done) = (pointer.resolved(), 0);
            while done < size {
                let (mut batch, ..) = cx.batch_at(monitor, place.plus(done as u64), host.wrapping_add(done), 0, lane);
                batch.size =
                    (PAGE_BYTES - batch.offsets[lane] % PAGE_BYTES).min((size - done).min(PAGE_BYTES as usize) as u32);
                let site = monitor.current_sites[cx.warp_index()].piece(access, matches!(batch.zone, Zone::Shared(_)));
                act(cx, monitor, &batch, site, done..done + batch.size as usize);
                done += batch.size as usize;
            }
        });
    }

    /// Checks the load of a piece from `host` into `bytes`, or replaces them with their undefined bits.
    pub fn watch_piece_load(&mut self, pointer: Pointer, host: *mut u8, bytes: &mut [u8], lane: usize) {
        let (size, mut carried) = (bytes.len(), None);
        self.each_page(pointer, host, size, Access::Load, lane, |cx, monitor, batch, site, range| {
            let origin = cx.origin_in(monitor, batch, site, lane);
            match (monitor.pass, origin.map(|origin| (origin, cx.grid.code.plan.site(site).fate))) {
                (Pass::UndefinedBits(_), _) => {
                    batch.read_undefined(lane, &mut bytes[range]);
                    monitor.pass = origin.map_or(monitor.pass, Pass::UndefinedBits);
                    return;
                }
                (_, None | Some((_, Fate::Loaded))) => {}
                (_, Some((origin, Fate::Used))) => {
                    cx.report_use(monitor, origin, "uses the value", cx.grid.code.plan.site(site).op, lane)
                }
                (_, Some((origin, Fate::Copied))) => {
                    batch.read_undefined(lane, &mut carried.get_or_insert_with(|| (vec![0; size], origin)).0[range]);
                }
            }
            cx.check_races(monitor, batch, site, Effect::Read);
        });
        self.monitored(|_, monitor| monitor.carried = carried);
    }

    /// Checks the store of `bytes` at `host`. Returns whether they are undefined bits instead, which are not to be stored.
    pub fn watch_piece_store(&mut self, pointer: Pointer, host: *mut u8, bytes: &[u8], lane: usize) -> bool {
        let carried = self.monitored(|_, monitor| monitor.carried.take());
        self.each_page(pointer, host, bytes.len(), Access::Store, lane, |cx, monitor, batch, site, range| {
            if let Pass::UndefinedBits(origin) = monitor.pass {
                return cx.store_undefined(monitor, batch, site, lane, Element::whole(&bytes[range], origin));
            }
            cx.check_races(monitor, batch, site, Effect::Store { bytes: &bytes[range.clone()], stride: 0 });
            batch.define();
            if let Some((bits, origin)) = &carried {
                let bits = &bits[range.start.min(bits.len())..range.end.min(bits.len())];
                cx.store_undefined(monitor, batch, site, lane, Element::whole(bits, *origin));
            }
        });
        self.cluster.monitor.as_ref().is_some_and(|monitor| monitor.pass != Pass::Values)
    }

    /// Checks the update of an element at `host` by a copy that reduces.
    pub fn watch_piece_update(&mut self, pointer: Pointer, host: *mut u8, size: u32, lane: usize) {
        self.each_page(pointer, host, size as usize, Access::Atomic, lane, |cx, monitor, batch, site, _| {
            if let Some((_, origin)) = monitor.carried.take() {
                cx.report_use(monitor, origin, "uses the value", cx.grid.code.plan.site(site).op, lane);
            }
            cx.check_update(monitor, batch, site, true);
        });
    }

    /// Runs `act` with no check of its pieces.
    pub fn unwatched<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let monitor = self.cluster.monitor.take();
        let result = act(self);
        self.cluster.monitor = monitor;
        result
    }
}
