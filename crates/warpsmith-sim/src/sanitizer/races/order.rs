//! The order that synchronization makes among the threads of a cluster, and what they know of other clusters.
//!
//! A cluster has one time, which goes up at each synchronization. The usual ones, of a whole block or a whole warp, only
//! raise a floor below which all is known. The others pass clocks on.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::stamp::{Stamp, Stamps};
use super::waits::Waits;
use crate::machine::{ALL_LANES, Arrival, LANES, Lanes, each_lane, has_lane, lanes_where};
use crate::sanitizer::site::{Queue, Scope};

const SETTLED_SLOTS: usize = 64;

/// Some lanes of one warp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Party {
    pub rank: usize,
    pub warp: usize,
    pub lanes: u32,
}

/// What has been released to the whole grid, by the address of the word.
pub type Releases = FxHashMap<u64, Clock>;

/// What a thread has learnt through clocks. A barrier passes all of it on, so one thread may fence for another.
#[derive(Clone, Default)]
struct View {
    known: Clock,
    /// For each scope, what the last fence of at least that scope covered. A strong write releases this.
    fenced: [Clock; 3],
    /// What relaxed reads have found, which the next fence acquires.
    observed: Clock,
}

impl View {
    fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        // Most fences are of the widest scope, and then the three are one.
        if [&*self, other].iter().all(|view| view.fenced[1..].iter().all(|clock| clock.is(&view.fenced[0]))) {
            let [narrowest, wider @ ..] = &mut self.fenced;
            narrowest.join(&other.fenced[0]);
            wider.fill(narrowest.clone());
        } else {
            self.fenced.iter_mut().zip(&other.fenced).for_each(|(ours, theirs)| ours.join(theirs));
        }
        self.observed.join(&other.observed);
    }
}

struct WarpOrder {
    floor: u32,
    /// For each lane, the time up to which it knows each other lane, once only some of them have met.
    met: Option<Box<Lanes<Lanes<u32>>>>,
    /// Disjoint sets of lanes. The others have learnt nothing.
    views: Vec<(u32, View)>,
    /// A cache of stamps of lane 0, with the lanes for which the whole warp is known to come later.
    settled: Vec<(Stamp, u32)>,
}

impl WarpOrder {
    fn view(&self, lanes: u32) -> View {
        let mut all = View::default();
        self.views.iter().filter(|(theirs, _)| theirs & lanes != 0).for_each(|(_, view)| all.join(view));
        all
    }

    fn set_view(&mut self, lanes: u32, view: View) {
        self.views.retain_mut(|(theirs, _)| {
            *theirs &= !lanes;
            *theirs != 0
        });
        self.views.push((lanes, view));
    }

    /// The lanes share what they know, as those that run together may.
    fn update(&mut self, lanes: u32, change: impl FnOnce(&mut View)) {
        if let Some((_, view)) = self.views.iter_mut().find(|(theirs, _)| *theirs == lanes) {
            return change(view);
        }
        let mut view = self.view(lanes);
        change(&mut view);
        self.set_view(lanes, view);
    }
}

/// A barrier of a block, in the phase that is in progress.
#[derive(Default)]
struct Gathering {
    waiting_warps: u32,
    /// Of the warps that arrived and went on.
    view: View,
}

#[derive(Default)]
struct Phases {
    in_progress: View,
    ended: View,
}

pub struct Order {
    pub stamps: Stamps,
    pub(super) now: u32,
    pub first_block: u64,
    threads_per_block: usize,
    pub(super) warps_per_block: usize,
    floors: Vec<u32>,
    warps: Vec<WarpOrder>,
    /// By the block's rank and the barrier's number.
    gatherings: FxHashMap<(usize, usize), Gathering>,
    /// By the parity of the phase.
    cluster_barrier: [View; 2],
    mbarriers: FxHashMap<u64, Phases>,
    /// What has been released at an address to a block, by its rank, or to the cluster.
    releases: FxHashMap<(u64, Option<usize>), Clock>,
    pub(super) waits: Waits,
}

impl Order {
    pub fn new(stamps: Stamps, blocks: usize, threads_per_block: usize) -> Self {
        let warps_per_block = threads_per_block.div_ceil(LANES);
        let warp = |_| WarpOrder { floor: 0, met: None, views: Vec::new(), settled: Vec::new() };
        Self {
            stamps,
            now: 1,
            first_block: 0,
            threads_per_block,
            warps_per_block,
            floors: vec![0; blocks],
            warps: (0..blocks * warps_per_block).map(warp).collect(),
            gatherings: FxHashMap::default(),
            cluster_barrier: Default::default(),
            mbarriers: FxHashMap::default(),
            releases: FxHashMap::default(),
            waits: Waits::default(),
        }
    }

    pub fn start(&mut self, first_block: u64) {
        (self.now, self.first_block) = (1, first_block);
        self.floors.fill(0);
        for warp in &mut self.warps {
            (warp.floor, warp.met) = (0, None);
            warp.views.clear();
            warp.settled.clear();
        }
        self.gatherings.clear();
        self.cluster_barrier = Default::default();
        self.mbarriers.clear();
        self.releases.clear();
        self.waits = Waits::default();
    }

    /// Whether stamps can no longer tell what came before a synchronization from what came after.
    #[inline]
    pub fn is_out_of_time(&self) -> bool {
        self.now == self.stamps.last_time()
    }

    /// Returns a time that all accesses so far are before.
    pub(super) fn tick(&mut self) -> u32 {
        self.now += u32::from(!self.is_out_of_time());
        self.now
    }

    #[inline]
    pub(super) fn index(&self, party: Party) -> usize {
        party.rank * self.warps_per_block + party.warp
    }

    fn warp_mut(&mut self, party: Party) -> &mut WarpOrder {
        let index = self.index(party);
        &mut self.warps[index]
    }

    /// The floors of the party's block and of its warp.
    #[inline]
    pub fn floors(&self, party: Party) -> (u32, u32) {
        (self.floors[party.rank], self.warps[self.index(party)].floor)
    }

    /// The blocks of the cluster.
    pub fn blocks(&self) -> Range<u64> {
        self.first_block..self.first_block + self.floors.len() as u64
    }

    /// Adds what the party has done, and what it knows through the floors and through meetings of lanes.
    fn add_own(&mut self, party: Party, clock: &mut Clock) {
        let (now, own, block) = (self.tick(), &self.warps[self.index(party)], self.first_block + party.rank as u64);
        let met = own.met.as_ref().map_or([0; LANES], |met| latest(met, party.lanes));
        let before =
            std::array::from_fn(|lane| if has_lane(party.lanes, lane) { now } else { met[lane].max(own.floor) });
        clock.raise(block, None, &[self.floors[party.rank]; LANES]);
        clock.raise(block, Some(party.warp), &before);
    }

    /// All that the party knows and has done.
    fn snapshot(&mut self, party: Party) -> View {
        let mut view = self.warps[self.index(party)].view(party.lanes);
        self.add_own(party, &mut view.known);
        view
    }

    fn learn(&mut self, party: Party, view: &View) {
        self.warp_mut(party).update(party.lanes, |own| own.join(view));
    }

    pub fn sync_warp(&mut self, party: Party) {
        let existing = ALL_LANES >> ((party.warp + 1) * LANES).saturating_sub(self.threads_per_block);
        let (now, warp, lanes) = (self.tick(), self.warp_mut(party), party.lanes);
        if lanes & existing == existing {
            warp.floor = now;
        } else {
            let met = warp.met.get_or_insert_default();
            let known = latest(met, lanes);
            let known = std::array::from_fn(|lane| if has_lane(lanes, lane) { now } else { known[lane] });
            each_lane(lanes).for_each(|lane| met[lane] = known);
        }
        if warp.views.iter().any(|(theirs, _)| ![0, lanes].contains(&(theirs & lanes))) {
            warp.update(lanes, |_| {});
        }
    }

    pub fn arrive(&mut self, party: Party, arrival: Arrival) {
        let view = (!arrival.waits).then(|| self.snapshot(party));
        let gathering = self.gatherings.entry((party.rank, arrival.barrier)).or_default();
        match view {
            Some(view) => gathering.view.join(&view),
            None => gathering.waiting_warps |= 1 << party.warp,
        }
    }

    /// Ends the phase of a block's barrier. At a barrier for everyone, threads that have exited count as arrived.
    pub fn open_barrier(&mut self, rank: usize, barrier: usize, is_for_everyone: bool) {
        let Some(Gathering { waiting_warps, mut view }) = self.gatherings.remove(&(rank, barrier)) else { return };
        let party = |warp| Party { rank, warp, lanes: ALL_LANES };
        if (is_for_everyone && view.known.is_empty()) || waiting_warps.count_ones() as usize == self.warps_per_block {
            self.floors[rank] = self.tick();
            let warps = &self.warps[rank * self.warps_per_block..][..self.warps_per_block];
            if warps.iter().all(|warp| warp.views.is_empty()) {
                return;
            }
            warps.iter().flat_map(|warp| &warp.views).for_each(|(_, theirs)| view.join(theirs));
        } else {
            each_lane(waiting_warps).for_each(|warp| view.join(&self.snapshot(party(warp))));
        }
        each_lane(waiting_warps).for_each(|warp| self.warp_mut(party(warp)).set_view(ALL_LANES, view.clone()));
    }

    pub fn arrive_in_cluster(&mut self, party: Party, phase: u32) {
        let view = self.snapshot(party);
        self.cluster_barrier[phase as usize % 2].join(&view);
    }

    pub fn leave_cluster_barrier(&mut self, party: Party, phase: u32) {
        self.learn(party, &self.cluster_barrier[phase as usize % 2].clone());
    }

    pub fn arrive_at_mbarrier(&mut self, party: Party, barrier: u64) {
        let view = self.snapshot(party);
        self.mbarriers.entry(barrier).or_default().in_progress.join(&view);
    }

    pub fn end_phase(&mut self, barrier: u64) {
        let (now, phases) = (self.tick(), self.mbarriers.entry(barrier).or_default());
        phases.ended = phases.in_progress.clone();
        self.waits.end_phase(barrier, now);
    }

    pub fn pass_mbarrier(&mut self, party: Party, barrier: u64) {
        if let Some(view) = self.mbarriers.get(&barrier).map(|phases| phases.ended.clone()) {
            self.learn(party, &view);
            self.waits.pass_barrier(party, barrier, self.now);
        }
    }

    pub fn fence(&mut self, party: Party, scope: Scope, releases: bool) {
        let mut view = self.warps[self.index(party)].view(party.lanes);
        view.known.join(&std::mem::take(&mut view.observed));
        if releases {
            let mut fenced = view.known.clone();
            self.add_own(party, &mut fenced);
            scope.and_narrower().for_each(|scope| view.fenced[scope as usize].clone_from(&fenced));
        }
        self.warp_mut(party).set_view(party.lanes, view);
    }

    /// Whether a relaxed write has anything to release.
    pub fn has_fenced(&self, party: Party) -> bool {
        let has_fenced = |(lanes, view): &(u32, View)| lanes & party.lanes != 0 && !view.fenced[0].is_empty();
        self.warps[self.index(party)].views.iter().any(has_fenced)
    }

    pub fn has_releases(&self) -> bool {
        !self.releases.is_empty()
    }

    fn audience(party: Party, scope: Scope) -> Option<usize> {
        (scope == Scope::Block).then_some(party.rank)
    }

    /// A strong write. `grid` is `None` for shared memory, which only the cluster can read.
    pub fn release(
        &mut self,
        party: Party,
        word: u64,
        scope: Scope,
        is_release: bool,
        mut grid: Option<&mut Releases>,
    ) {
        let view = if is_release { self.snapshot(party) } else { self.warps[self.index(party)].view(party.lanes) };
        for scope in scope.and_narrower() {
            let clock = if is_release { &view.known } else { &view.fenced[scope as usize] };
            match (scope, &mut grid) {
                _ if clock.is_empty() => {}
                (Scope::Grid, Some(grid)) => grid.entry(word).or_default().join(clock),
                (Scope::Cluster, _) if self.floors.len() == 1 => {}
                (Scope::Grid, None) => {}
                _ => self.releases.entry((word, Self::audience(party, scope))).or_default().join(clock),
            }
        }
    }

    /// A strong read.
    pub fn acquire(&mut self, party: Party, word: u64, scope: Scope, is_acquire: bool, grid: Option<&Releases>) {
        let mut found = Clock::default();
        for scope in scope.and_narrower() {
            let clock = match scope {
                Scope::Grid => grid.and_then(|grid| grid.get(&word)),
                _ => self.releases.get(&(word, Self::audience(party, scope))),
            };
            clock.inspect(|clock| found.join(clock));
        }
        if !found.is_empty() {
            let change = |view: &mut View| if is_acquire { &mut view.known } else { &mut view.observed }.join(&found);
            self.warp_mut(party).update(party.lanes, change);
        }
    }

    /// The lanes of a warp whose synchronous accesses at `time` all of the party comes after.
    pub(super) fn lanes_before(&self, party: Party, block: u64, warp: usize, time: u32) -> u32 {
        let own = &self.warps[self.index(party)];
        let is_own_block = block == self.first_block + party.rank as u64;
        let is_own_warp = is_own_block && warp == party.warp;
        if is_own_block && time < self.floors[party.rank] || is_own_warp && time < own.floor {
            return ALL_LANES;
        }
        let (mut known, mut unasked) = (ALL_LANES, party.lanes);
        for (lanes, view) in own.views.iter().filter(|(lanes, _)| lanes & party.lanes != 0) {
            known &= view.known.lanes(block, warp, time);
            unasked &= !lanes;
        }
        let mut known = if unasked == 0 { known } else { 0 };
        if is_own_warp && party.lanes.is_power_of_two() {
            let met = own.met.as_ref().map(|met| &met[party.lanes.trailing_zeros() as usize]);
            known |= party.lanes | met.map_or(0, |met| lanes_where(|lane| time < met[lane]));
        }
        known
    }

    /// The lanes whose accesses, in the instruction that `stamp` is from, all of the party comes after.
    pub(super) fn lanes_after(&self, party: Party, stamp: Stamp, queue: Option<Queue>) -> u32 {
        let stamps = self.stamps;
        let (block, warp, time) = (stamps.block(stamp), stamps.thread(stamp) / LANES, stamps.time(stamp));
        match queue {
            None => self.lanes_before(party, block, warp, time),
            Some(queue) => {
                let issuer =
                    Party { rank: (block - self.first_block) as usize, warp, lanes: stamps.split_lane(stamp).1 };
                self.finished_before(party, issuer, time, queue)
            }
        }
    }

    /// [`Self::lanes_after`] for all the living lanes of a warp, through a cache.
    #[inline]
    pub(super) fn settled_lanes(&mut self, warp: Party, stamp: Stamp, queue: Option<Queue>) -> u32 {
        let (key, their_lane) = self.stamps.split_lane(stamp);
        let slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % SETTLED_SLOTS;
        match self.warps[self.index(warp)].settled.get(slot) {
            Some(&(known, lanes)) if known == key && lanes & their_lane != 0 => lanes,
            _ => {
                let (lanes, settled) = (self.lanes_after(warp, stamp, queue), &mut self.warp_mut(warp).settled);
                settled.resize(SETTLED_SLOTS, (0, 0));
                settled[slot] = (key, lanes);
                lanes
            }
        }
    }

    /// Whether a clock may cover any access for this warp.
    #[inline]
    pub(super) fn has_learnt(&self, party: Party) -> bool {
        !self.warps[self.index(party)].views.is_empty()
    }
}

/// The latest that any of these lanes knows of each lane.
fn latest(met: &Lanes<Lanes<u32>>, lanes: u32) -> Lanes<u32> {
    each_lane(lanes).fold([0; LANES], |latest, lane| std::array::from_fn(|other| latest[other].max(met[lane][other])))
}
