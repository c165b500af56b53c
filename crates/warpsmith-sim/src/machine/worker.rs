//! A host thread's share of a launch.
//!
//! A worker takes clusters in order and runs one at a time. But blocks may wait for one another through global memory,
//! as in a grid-wide barrier, so a worker whose clusters all keep spinning takes on more, up to what a GPU holds.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::Grid;
use super::cluster::Cluster;
use crate::{LaunchError, Traffic};

/// Thread-instructions between two looks at the outside world: about a tenth of a millisecond.
const CHECK_INTERVAL: u64 = 1 << 18;
/// Rounds in which every cluster spins, before the worker doubles their number.
const SPINNING_ROUNDS: u32 = 4;

/// What the workers of a launch tell one another.
pub struct Board<'a> {
    pub next_cluster: AtomicU64,
    pub finished_clusters: AtomicU64,
    pub thread_instructions: AtomicU64,
    has_failed: AtomicBool,
    cancel: Option<&'a AtomicBool>,
    budget: u64,
}

impl<'a> Board<'a> {
    pub fn new(cancel: Option<&'a AtomicBool>, budget: Option<u64>) -> Self {
        Self {
            next_cluster: AtomicU64::new(0),
            finished_clusters: AtomicU64::new(0),
            thread_instructions: AtomicU64::new(0),
            has_failed: AtomicBool::new(false),
            cancel,
            budget: budget.unwrap_or(u64::MAX),
        }
    }
}

/// What a worker leaves behind, output and error with the index of their cluster.
#[derive(Default)]
pub struct Outcome {
    pub output: Vec<(u64, Vec<u8>)>,
    pub error: Option<(u64, LaunchError)>,
    pub traffic: Traffic,
}

pub struct Worker<'a> {
    grid: &'a Grid<'a>,
    board: &'a Board<'a>,
    resident: Vec<Cluster>,
    outcome: Outcome,
    /// Counts that the board does not have yet.
    thread_instructions: u64,
    finished_clusters: u64,
}

impl<'a> Worker<'a> {
    pub fn new(grid: &'a Grid<'a>, board: &'a Board<'a>) -> Self {
        let (resident, outcome) = (Vec::new(), Outcome::default());
        Self { grid, board, resident, outcome, thread_instructions: 0, finished_clusters: 0 }
    }

    /// Works until no cluster is left or the launch has failed, and calls `checkpoint` now and then.
    pub fn run(mut self, checkpoint: &mut dyn FnMut()) -> Outcome {
        if let Err(error) = self.work(checkpoint) {
            self.board.has_failed.store(true, Relaxed);
            self.outcome.error = Some(error);
        }
        (0..self.resident.len()).for_each(|index| self.collect_output(index));
        self.publish();
        self.outcome
    }

    fn work(&mut self, checkpoint: &mut dyn FnMut()) -> Result<(), (u64, LaunchError)> {
        self.admit(1);
        let (mut spinning_rounds, mut effort) = (0, 0);
        while !self.resident.is_empty() {
            let mut all_spin = true;
            for index in 0..self.resident.len() {
                let cluster = &mut self.resident[index];
                let round =
                    cluster.run_round(self.grid).map_err(|fault| (cluster.state.index, LaunchError::Fault(fault)))?;
                // The blocks of a cooperative launch may wait for one another in any way.
                all_spin &= (round.polled || self.grid.workspace.is_some()) && !cluster.is_finished;
                if cluster.is_finished {
                    self.finished_clusters += 1;
                    self.collect_output(index);
                    match (self.claim(), &mut self.resident[index]) {
                        (Some(next), cluster) => cluster.start(next, self.grid),
                        (None, cluster) => (cluster.state.meter.iter_mut())
                            .for_each(|meter| meter.drain_into(&mut self.outcome.traffic, self.grid.memory)),
                    }
                }
                self.thread_instructions += round.thread_instructions;
                // A round takes time even if it has few instructions.
                effort += round.thread_instructions + 256;
                if effort >= CHECK_INTERVAL {
                    effort = 0;
                    self.publish();
                    checkpoint();
                    if !self.may_go_on().map_err(|error| (u64::MAX, error))? {
                        return Ok(());
                    }
                }
            }
            self.resident.retain(|cluster| !cluster.is_finished);
            spinning_rounds = if all_spin { spinning_rounds + 1 } else { 0 };
            if spinning_rounds == SPINNING_ROUNDS {
                spinning_rounds = 0;
                self.admit(self.resident.len());
            }
        }
        Ok(())
    }

    fn claim(&self) -> Option<u64> {
        Some(self.board.next_cluster.fetch_add(1, Relaxed)).filter(|&index| index < self.grid.clusters.count())
    }

    fn admit(&mut self, clusters: usize) {
        let room = self.grid.resident_clusters() - self.resident.len();
        for _ in 0..clusters.min(room) {
            let Some(index) = self.claim() else { return };
            let mut cluster = Cluster::new(self.grid);
            cluster.start(index, self.grid);
            self.resident.push(cluster);
        }
    }

    fn collect_output(&mut self, index: usize) {
        let state = &mut self.resident[index].state;
        if !state.output.is_empty() {
            self.outcome.output.push((state.index, std::mem::take(&mut state.output)));
        }
    }

    fn publish(&mut self) {
        self.board.thread_instructions.fetch_add(std::mem::take(&mut self.thread_instructions), Relaxed);
        self.board.finished_clusters.fetch_add(std::mem::take(&mut self.finished_clusters), Relaxed);
    }

    fn may_go_on(&self) -> Result<bool, LaunchError> {
        if self.board.cancel.is_some_and(|cancel| cancel.load(Relaxed)) {
            return Err(LaunchError::Cancelled);
        }
        if self.board.thread_instructions.load(Relaxed) > self.board.budget {
            return Err(LaunchError::BudgetExhausted);
        }
        Ok(!self.board.has_failed.load(Relaxed))
    }
}
