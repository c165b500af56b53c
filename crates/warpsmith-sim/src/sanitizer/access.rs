//! Where a thread's accesses meet the checks. `ld`, `st` and `atom` are checked for a whole warp at once.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use warpsmith_ptx::syntax::{Space, Type};

use super::batch::{Batch, Zone};
use super::races::{Check, Effect, Glance, History, PAGE_BYTES, Releases, Visit};
use super::report::Report;
use super::site::{Fate, Semantics, SiteId};
use super::{Monitor, Sanitizer, lock};
use crate::FindingKind;
use crate::decode::Decoder;
use crate::machine::{Context, LANES, Slot, Step, each_group, each_lane, lanes};
use crate::memory::windows::HEAP_START;
use crate::memory::{Access, Address, Buffer, GlobalMemory};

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

impl Context<'_> {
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
        let (warp, semantics) = (self.party(self.threads.alive), self.grid.code.plan.site(site).semantics);
        let mut active = batch.lanes;
        // Two readers of one place are as many as a cell keeps.
        if batch.is_uniform && matches!(effect, Effect::Read) && !semantics.observes {
            active &= 1 << active.trailing_zeros() | 1 << active.ilog2();
        }
        let pages = lanes(|lane| batch.offsets[lane] / PAGE_BYTES);
        for (lanes, page) in each_group(active, &pages) {
            let mut check = Check {
                glance: Glance::new(&monitor.order, warp, site, semantics.queue.is_some()),
                is_private: global.is_none() && monitor.shared.len() == 1,
                plan: &self.grid.code.plan,
                order: &mut monitor.order,
                witnesses: &mut monitor.witnesses,
                reported: &mut monitor.reporter.races,
                owner: batch.owner,
                warp,
                site,
                semantics,
                settled: (0, 0),
                races: Vec::new(),
            };
            let cells = batch.cells.plus((page * PAGE_BYTES) as isize);
            let visit = Visit {
                lanes,
                offsets: &batch.offsets,
                size: batch.size,
                is_dense: batch.is_dense && lanes == batch.lanes,
                cells,
            };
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
            check.visit(page, &visit, effect);
            for race in check.races {
                let offset =
                    (index as u64 * u64::from(PAGE_BYTES) + u64::from(race.offset)).saturating_sub(batch.owner_offset);
                let deeds = [race.earlier, race.later].map(|stamp| self.deed_of(monitor, stamp));
                let offset = (batch.zone != Zone::Global(HEAP_START)).then_some(offset);
                self.report(Report { kind: FindingKind::Race, owner: batch.owner, offset, deeds });
            }
        }
    }

    /// What a store of these pieces puts into memory, lane after lane.
    #[inline(always)]
    fn stored_bytes<'b>(&self, pieces: &[Slot], piece_bytes: usize, room: &'b mut [MaybeUninit<u8>]) -> &'b [u8] {
        let size = pieces.len() * piece_bytes;
        let room = &mut room[..LANES * size];
        for (&piece, offset) in pieces.iter().zip((0..).step_by(piece_bytes)) {
            let words = lanes(|lane| self.read::<u32>(piece).at(lane).to_le_bytes());
            let places = room.chunks_exact_mut(size).zip(&words);
            match piece_bytes {
                _ if size == 4 && piece_bytes == 4 => _ = room.write_copy_of_slice(words.as_flattened()),
                4 => places.for_each(|(place, word)| _ = place[offset..][..4].write_copy_of_slice(word)),
                2 => places.for_each(|(place, word)| _ = place[offset..][..2].write_copy_of_slice(&word[..2])),
                _ => places.for_each(|(place, word)| _ = place[offset].write(word[0])),
            }
        }
        // SAFETY: the pieces fill each lane's bytes.
        unsafe { room.assume_init_ref() }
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
    pub(super) fn check_update(&self, monitor: &mut Monitor, batch: &Batch, site: SiteId, combines: bool) {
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
                            let mut bytes = [MaybeUninit::uninit(); LANES * WIDEST_ACCESS];
                            let bytes = cx.stored_bytes(&words, element.min(4), &mut bytes);
                            cx.check_races(monitor, batch, site, Effect::Store { bytes, stride: size });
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
