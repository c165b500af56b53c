//! Where a thread's accesses meet the checks.
//!
//! `ld`, `st` and `atom` get an op of their own, which takes the whole warp at once if it stays in one variable. The
//! other instructions reach memory piece by piece, and each piece is checked as it goes by.

use std::sync::OnceLock;

use warpsmith_ptx::syntax::{Space, Type};

use super::bounds::Owner;
use super::races::{Check, Effect, History, PAGE_BYTES, Releases, Visit};
use super::report::Report;
use super::site::{Fate, Semantics, SiteId};
use super::undefined::{Element, Origin};
use super::{Monitor, Sanitizer, lock};
use crate::FindingKind;
use crate::decode::Decoder;
use crate::machine::{Context, Event, LANES, Lanes, Slot, Step, any_bits, each_group, each_lane, lanes};
use crate::memory::windows::{self, HEAP_START, LOCAL_START, RANK_SHIFT, SHARED_START};
use crate::memory::{Access, Address, Buffer, GlobalMemory, Pointer, deinterleave};

/// The most bytes that one lane of `ld` or `st` moves.
pub const WIDEST_ACCESS: usize = 32;

/// What the sanitizer keeps beside a buffer, or beside the heap.
#[derive(Default)]
pub struct GlobalShadow {
    /// A bit for each bit that has been written. `None` if all have.
    pub defined: Option<Buffer>,
    /// Lasts for one launch, and only if the buffer may be written in it.
    pub history: OnceLock<History>,
}

impl Sanitizer {
    #[inline]
    pub(super) fn history<'a>(&self, memory: &'a GlobalMemory, address: u64, is_needed: bool) -> Option<&'a History> {
        let (region, shadow) = memory.shadow(address)?;
        let start = || {
            lock(&self.recorded).push(region.start);
            History::new(region.end - region.start)
        };
        if is_needed { Some(shadow.history.get_or_init(start)) } else { shadow.history.get() }
    }
}

/// What the pieces of an instruction carry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Values,
    /// The undefined bits of those values, and where the last of them came from.
    UndefinedBits(Origin),
}

/// The host's memory from some simulated address on, and the bits that say which of it is defined.
#[derive(Clone, Copy)]
pub struct Cells {
    values: *mut u8,
    /// Null if all is.
    pub defined: *mut u8,
}

impl Cells {
    #[inline(always)]
    fn plus(self, bytes: isize) -> Self {
        let defined = if self.defined.is_null() { self.defined } else { self.defined.wrapping_offset(bytes) };
        Self { values: self.values.wrapping_offset(bytes), defined }
    }

    #[inline(always)]
    pub fn address(self, offset: usize) -> usize {
        self.values.addr().wrapping_add(offset)
    }

    /// # Safety
    /// The bytes must have been located.
    #[inline(always)]
    pub unsafe fn replace<const BYTES: usize>(self, offset: usize, new: [u8; BYTES]) -> [u8; BYTES] {
        // SAFETY: the caller's promise.
        unsafe { self.values.wrapping_add(offset).cast::<[u8; BYTES]>().replace(new) }
    }

    /// # Safety
    /// The bytes must have been located.
    #[inline(always)]
    pub unsafe fn is_defined<const BYTES: usize>(self, offset: usize) -> bool {
        // SAFETY: the caller's promise, and a shadow is as large as its memory.
        self.defined.is_null()
            || unsafe { self.defined.wrapping_add(offset).cast::<[u8; BYTES]>().read() } == [0xff; BYTES]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The buffer, or the heap, that starts at this address.
    Global(u64),
    /// That of the block with this rank.
    Shared(usize),
    Local,
    /// Constants and a kernel's parameters.
    Fixed,
}

/// Located accesses to one variable or buffer, by some lanes of a warp.
pub struct Batch {
    pub zone: Zone,
    pub owner: Owner,
    /// Where the owner starts in the zone.
    owner_offset: u64,
    /// A multiple of a page in the zone, which `cells` and `offsets` count from.
    base: u64,
    pub cells: Cells,
    pub lanes: u32,
    /// Every lane has a valid one.
    pub offsets: Lanes<u32>,
    pub size: u32,
    pub is_uniform: bool,
}

impl Context<'_> {
    /// The batch of a lane whose resolved pointer has been located at `host`, and the addresses that bound its variable.
    #[inline(always)]
    fn batch_at(
        &self,
        monitor: &mut Monitor,
        place: Pointer,
        host: *mut u8,
        size: u32,
        lane: usize,
    ) -> (Batch, u32, u32) {
        let extent = self.variable_near(place, lane);
        let (start, end) = extent.map_or((0, u32::MAX), |extent| (extent.start, extent.end()));
        let mut owner = extent.map_or(Owner::Parameters, |extent| extent.owner);
        let (zone, offset, owner_offset, defined) = match place.space {
            Space::Shared | Space::SharedCluster => {
                let rank = windows::rank(place.address, self.rank);
                let in_block = |address: u64| (address % (1 << RANK_SHIFT)).saturating_sub(SHARED_START.into());
                (Zone::Shared(rank), in_block(place.address), in_block(start.into()), monitor.shared[rank].0.bits())
            }
            Space::Local => {
                let (memory, capacity) = self.threads.local_memory();
                let defined = monitor.warps[self.warp_index()].local.grown(capacity as usize * LANES).bits();
                (Zone::Local, (host.addr() - memory.addr()) as u64, 0, defined)
            }
            _ => match self.grid.memory.shadow(place.address).filter(|_| place.space == Space::Global) {
                Some((region, shadow)) => {
                    owner = Owner::Buffer(region.start);
                    let defined = shadow.defined.as_ref().map_or(std::ptr::null_mut(), |bits| bits.at(0).host);
                    (Zone::Global(region.start), place.address - region.start, 0, defined)
                }
                None => (Zone::Fixed, 0, 0, std::ptr::null_mut()),
            },
        };
        // Offsets from the zone's start suit all but the largest buffers.
        let base = offset >> 31 << 31;
        let cells = Cells { values: host.wrapping_sub(offset as usize), defined }.plus(base as isize);
        let offsets = [(offset - base) as u32; LANES];
        (
            Batch { zone, owner, owner_offset, base, cells, lanes: 1 << lane, offsets, size, is_uniform: true },
            start,
            end,
        )
    }

    pub(super) fn batch_of_one(
        &mut self,
        monitor: &mut Monitor,
        pointer: Pointer,
        size: u32,
        align: u32,
        access: Access,
        lane: usize,
    ) -> Result<Batch, Event> {
        let host = self.locate_range(pointer, size.into(), align, access, lane)?;
        Ok(self.batch_at(monitor, pointer.resolved(), host, size, lane).0)
    }

    /// Declines unless all the active lanes are valid, and within one variable or buffer.
    #[inline(always)]
    fn batch_of_warp(&self, monitor: &mut Monitor, address: Address, size: u32, access: Access) -> Option<Batch> {
        let (scatter, first) = (self.locate_warp(address, size, size, access)?, self.first_lane());
        let place = self.pointer(address, first).resolved();
        let host = scatter.host.wrapping_add(scatter.offsets[first] as usize);
        let (mut batch, start, end) = self.batch_at(monitor, place, host, size, first);
        // A block from `malloc` does not start its zone.
        let skew = batch.offsets[first].wrapping_sub(scatter.offsets[first]);
        batch.offsets = lanes(|lane| scatter.offsets[lane].wrapping_add(skew));
        (batch.lanes, batch.is_uniform) = (self.active, scatter.is_uniform);
        let last = (end - start).checked_sub(size)?;
        let is_outside = match batch.zone {
            Zone::Shared(_) => {
                any_bits(|lane| u32::from(batch.offsets[lane].wrapping_sub(batch.owner_offset as u32) > last)) != 0
            }
            Zone::Local => {
                let is_outside =
                    |lane: usize| (deinterleave(batch.offsets[lane]) + LOCAL_START).wrapping_sub(start) > last;
                any_bits(|lane| is_outside(lane).into()) != 0 || !self.stacks_agree(place.address as u32)
            }
            Zone::Global(_) | Zone::Fixed => false,
        };
        (!is_outside).then_some(batch)
    }

    /// Calls `act` with batches that hold every active lane.
    #[inline(always)]
    fn each_batch(
        &mut self,
        monitor: &mut Monitor,
        address: Address,
        size: u32,
        access: Access,
        mut act: impl FnMut(&mut Self, &mut Monitor, &Batch),
    ) -> Step {
        let (mut whole, mut rest) = (self.batch_of_warp(monitor, address, size, access), self.active);
        while rest != 0 {
            let lane = rest.trailing_zeros() as usize;
            let batch = match whole.take() {
                Some(batch) => batch,
                None => self.batch_of_one(monitor, self.pointer(address, lane), size, size, access, lane)?,
            };
            act(self, monitor, &batch);
            rest &= !batch.lanes;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn check_races(&self, monitor: &mut Monitor, batch: &Batch, site: SiteId, effect: Effect) {
        let sanitizer = self.sanitizer();
        let global = match batch.zone {
            Zone::Global(start) => {
                let is_needed = sanitizer.records_all_reads || !matches!(effect, Effect::Read);
                let Some(history) = sanitizer.history(self.grid.memory, start, is_needed) else { return };
                Some(history)
            }
            Zone::Shared(_) => None,
            Zone::Local | Zone::Fixed => return,
        };
        if monitor.order.is_out_of_time() {
            return;
        }
        let mut lanes = batch.lanes;
        // Two readers of one place are as many as a cell keeps.
        if batch.is_uniform && matches!(effect, Effect::Read) && !self.grid.code.plan.site(site).semantics.observes {
            lanes &= 1 << lanes.trailing_zeros() | 1 << lanes.ilog2();
        }
        let pages = crate::machine::lanes(|lane| batch.offsets[lane] / PAGE_BYTES);
        for (lanes, page) in each_group(lanes, &pages) {
            let mut check = Check {
                plan: &self.grid.code.plan,
                order: &mut monitor.order,
                witnesses: &mut monitor.witnesses,
                reported: &mut monitor.reporter.races,
                owner: batch.owner,
                blocks_per_cluster: self.grid.cluster.count(),
                warp: self.party(self.threads.alive),
                site,
                races: Vec::new(),
            };
            let cells = batch.cells.plus((page * PAGE_BYTES) as isize);
            let visit = Visit { lanes, offsets: &batch.offsets, size: batch.size, cells };
            let index = (batch.base / u64::from(PAGE_BYTES)) as usize + page as usize;
            let mut guard;
            let page = match (global, batch.zone) {
                (Some(history), _) => {
                    guard = lock(history.page(index));
                    &mut *guard
                }
                (None, Zone::Shared(rank)) => monitor.shared[rank].1.page_mut(index),
                (None, _) => return,
            };
            check.visit(page, visit, effect);
            for race in check.races {
                let offset =
                    (index as u64 * u64::from(PAGE_BYTES) + u64::from(race.offset)).saturating_sub(batch.owner_offset);
                let deeds = [race.earlier, race.later].map(|stamp| self.deed_of(monitor, stamp));
                let offset = (batch.zone != Zone::Global(HEAP_START)).then_some(offset);
                self.report(Report { kind: FindingKind::Race, owner: batch.owner, offset, deeds });
            }
        }
    }

    /// Checks a piece that has been located at `host`, a page at a time. `act` gets each batch with its range of the piece.
    fn each_page(
        &mut self,
        pointer: Pointer,
        host: *mut u8,
        size: usize,
        access: Access,
        lane: usize,
        mut act: impl FnMut(&mut Self, &mut Monitor, &Batch, SiteId, std::ops::Range<usize>),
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
                return cx.store_undefined(
                    monitor,
                    batch,
                    site,
                    lane,
                    Element { offset: 0, bits: &bytes[range], origin },
                );
            }
            cx.check_races(monitor, batch, site, Effect::Store { bytes: &bytes[range.clone()], stride: 0 });
            batch.define();
            if let Some((bits, origin)) = &carried {
                let bits = &bits[range.start.min(bits.len())..range.end.min(bits.len())];
                cx.store_undefined(monitor, batch, site, lane, Element { offset: 0, bits, origin: *origin });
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

    /// Makes a new block from `malloc` undefined, and free of earlier accesses.
    pub fn note_malloc(&self, address: u64, size: u64) {
        let Some((heap, shadow)) = self.grid.memory.shadow(address) else { return };
        let offset = address - heap.start;
        if let Some(bits) = shadow.defined.as_ref().and_then(|bits| bits.at(0).host_address(offset, size)) {
            // SAFETY: the range lies in the shadow, and no other thread has the block yet.
            unsafe { bits.write_bytes(0, size as usize) };
        }
        shadow.history.get().inspect(|history| history.forget(offset..offset + size));
    }

    /// An atomic operation uses the old value, unless it only exchanges it or some of it is defined.
    fn check_update(&self, monitor: &mut Monitor, batch: &Batch, site: SiteId, combines: bool) {
        self.check_races(monitor, batch, site, Effect::Update);
        if !batch.is_defined() {
            for lane in each_lane(batch.lanes).filter(|&lane| combines && batch.is_wholly_undefined(lane)) {
                let origin = self.origin_in(monitor, batch, site, lane).expect("the bits are undefined");
                self.report_use(monitor, origin, "updates atomically", self.grid.code.plan.site(site).op, lane);
            }
            batch.define();
        }
    }

    /// Acquires before `check`, and releases after it, as a strong access to `address` does.
    fn synchronize(
        &mut self,
        address: Address,
        site: SiteId,
        mut grid: Option<&mut Releases>,
        check: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        let site = self.grid.code.plan.site(site);
        let Semantics { scope: Some(scope), acquires, releases, observes, .. } = site.semantics else {
            return check(self);
        };
        let words = |cx: &Self| std::array::from_fn(|lane| cx.word_at(cx.pointer(address, lane)));
        self.monitored(|cx, monitor| {
            if observes && (monitor.order.has_releases() || grid.as_ref().is_some_and(|grid| !grid.is_empty())) {
                for (lanes, word) in each_group(cx.active, &words(cx)) {
                    monitor.order.acquire(cx.party(lanes), word, scope, acquires, grid.as_deref());
                }
            }
        });
        check(self)?;
        self.monitored(|cx, monitor| {
            if site.access != Access::Load && (releases || monitor.order.has_fenced(cx.party(cx.active))) {
                for (lanes, word) in each_group(cx.active, &words(cx)) {
                    monitor.order.release(cx.party(lanes), word, scope, releases, grid.as_deref_mut());
                }
            }
        });
        Ok(())
    }

    /// Calls `act` on each batch of an access, in a sanitized launch.
    #[inline(always)]
    pub(super) fn check_access(
        &mut self,
        address: Address,
        size: u32,
        access: Access,
        act: impl FnMut(&mut Self, &mut Monitor, &Batch),
    ) -> Step {
        let Some(mut monitor) = self.cluster.monitor.take() else { return Ok(()) };
        let step = self.each_batch(&mut monitor, address, size, access, act);
        self.cluster.monitor = Some(monitor);
        step
    }
}

/// Each of these wraps the op that was emitted last, which makes the access.
impl Decoder<'_> {
    /// Runs `check` just before it. The check of a strong access is one step with the access, also for other host threads.
    fn watch_access(
        &mut self,
        address: Address,
        access: Access,
        semantics: Semantics,
        check: impl Fn(&mut Context, SiteId) -> Step + Send + Sync + 'static,
    ) {
        let (run, site) = (self.take_last_op(), self.site(access, semantics, Fate::Loaded));
        if semantics.scope.is_none() {
            self.emit_vectorized(
                #[inline(always)]
                move |cx| check(cx, site).and_then(|()| run(cx)),
            );
            return;
        }
        self.emit(move |cx| {
            let is_global = |lane| cx.pointer(address, lane).resolved().space == Space::Global;
            let mut grid = each_lane(cx.active).any(is_global).then(|| lock(&cx.sanitizer().releases));
            cx.synchronize(address, site, grid.as_deref_mut(), |cx| check(cx, site))?;
            run(cx)
        });
    }

    /// `registers` get one `element` each.
    pub fn watch_load(&mut self, address: Address, semantics: Semantics, registers: &[Slot], element: Type) {
        if !self.watch.sanitize {
            return;
        }
        // Only a parameter that is named by a register can be a local variable.
        if address.space == Space::Const || address.space == Space::Param && address.base.row().is_none() {
            return self.define_slots(registers);
        }
        let (targets, size) = (self.tracked_elements(registers), element.bytes() * registers.len() as u32);
        self.watch_access(
            address,
            Access::Load,
            semantics,
            #[inline(always)]
            move |cx, site| {
                cx.check_access(
                    address,
                    size,
                    Access::Load,
                    #[inline(always)]
                    |cx, monitor, batch| {
                        cx.check_races(monitor, batch, site, Effect::Read);
                        cx.load_undefined(monitor, batch, site, &targets, element);
                    },
                )
            },
        );
    }

    pub fn watch_store(&mut self, address: Address, semantics: Semantics, values: &[Slot]) {
        if !self.watch.sanitize {
            return;
        }
        let (sources, element) = (self.tracked_elements(values), values[0].ty.bytes() as usize);
        let words: Vec<Slot> = values.iter().flat_map(|value| value.words()).collect();
        let size = element * values.len();
        self.watch_access(
            address,
            Access::Store,
            semantics,
            #[inline(always)]
            move |cx, site| {
                cx.check_access(
                    address,
                    size as u32,
                    Access::Store,
                    #[inline(always)]
                    |cx, monitor, batch| {
                        if batch.zone != Zone::Local {
                            // A later piece overwrites the unused bytes of the one before.
                            let mut bytes = [0; LANES * WIDEST_ACCESS + 4];
                            for lane in 0..LANES {
                                for (index, &word) in words.iter().enumerate() {
                                    let word = cx.read::<u32>(word).at(lane).to_le_bytes();
                                    bytes[lane * size + index * element.min(4)..][..4].copy_from_slice(&word);
                                }
                            }
                            cx.check_races(monitor, batch, site, Effect::Store { bytes: &bytes, stride: size });
                        }
                        batch.define();
                        cx.store_registers(monitor, batch, site, &sources, element);
                    },
                )
            },
        );
    }

    pub fn watch_atomic(&mut self, address: Address, semantics: Semantics, size: u32, combines: bool) {
        if self.watch.sanitize {
            self.watch_access(address, Access::Atomic, semantics, move |cx, site| {
                cx.check_access(address, size, Access::Atomic, |cx, monitor, batch| {
                    cx.check_update(monitor, batch, site, combines)
                })
            });
        }
    }
}
