//! Gives the warps of a cluster their turns, and notices when none can go on. Without clusters, each block is one.

use super::barrier::{BlockBarriers, ClusterBarrier};
use super::warp::{Turn, Warp, WarpFault};
use super::{ALL_LANES, Grid, LANES};
use crate::memory::Buffer;
use crate::sanitizer::Monitor;
use crate::traffic::Meter;
use crate::{Dim3, Fault};

/// A stalled cluster is taken for deadlocked once its `try_wait`s have timed out so often, and no `mbarrier` changed.
const TIMEOUT_LIMIT: u32 = 1000;

pub struct Block {
    pub position: Dim3,
    pub shared: Buffer,
    pub barriers: BlockBarriers,
}

/// What the warps of a cluster share.
#[derive(Default)]
pub struct ClusterState {
    pub index: u64,
    pub blocks: Vec<Block>,
    pub barrier: ClusterBarrier,
    /// Simulated time, which passes whenever a thread looks at it or sleeps.
    pub clock: u64,
    /// Whether a `try_wait` that cannot succeed gives up in this round.
    pub times_out: bool,
    /// Stalls since an `mbarrier` last changed.
    pub stalls: u32,
    pub output: Vec<u8>,
    pub meter: Option<Meter>,
    pub monitor: Option<Box<Monitor>>,
}

pub struct Cluster {
    pub state: ClusterState,
    /// Those of the first block, then those of the second, and so on.
    warps: Vec<Warp>,
    warps_per_block: usize,
    pub is_finished: bool,
}

impl Cluster {
    /// A cluster that is still to be started. It can be started again once it has finished.
    pub fn new(grid: &Grid) -> Self {
        let warps_per_block = grid.thread_positions.len();
        let block = |_| Block {
            position: Dim3::new(0, 0, 0),
            shared: Buffer::new(grid.shared_span() as u64),
            barriers: BlockBarriers::default(),
        };
        let blocks: Vec<Block> = (0..grid.cluster.count()).map(block).collect();
        let warps = (0..blocks.len() * warps_per_block).map(|index| Warp::new(index % warps_per_block, grid)).collect();
        let meter = grid.code.watch.traffic.then(Meter::default);
        Self {
            state: ClusterState { blocks, meter, monitor: Monitor::new(grid), ..ClusterState::default() },
            warps,
            warps_per_block,
            is_finished: true,
        }
    }

    pub fn start(&mut self, index: u64, grid: &Grid) {
        let mut blocks = std::mem::take(&mut self.state.blocks);
        for (block, rank) in blocks.iter_mut().zip(0..) {
            block.position = grid.block_position(index * grid.cluster.count() + rank);
            grid.shared_ranges.iter().for_each(|range| block.shared.bytes_mut()[range.clone()].fill(0));
            block.barriers = BlockBarriers::new(self.warps_per_block as u32);
        }
        let threads = grid.block.count() as usize;
        for warp in &mut self.warps {
            let absent = ((warp.threads.warp + 1) * LANES).saturating_sub(threads);
            warp.reset(ALL_LANES >> absent, grid);
        }
        let barrier = ClusterBarrier::new((threads * blocks.len()) as u32);
        let mut monitor = self.state.monitor.take();
        monitor.iter_mut().for_each(|monitor| monitor.start(index, grid));
        self.state =
            ClusterState { index, blocks, barrier, meter: self.state.meter.take(), monitor, ..ClusterState::default() };
        self.is_finished = false;
    }

    /// Gives each warp one turn.
    pub fn run_round(&mut self, grid: &Grid) -> Result<Turn, Box<Fault>> {
        let mut round = Turn::default();
        self.is_finished = true;
        for index in 0..self.warps.len() {
            let (warp, rank) = (&mut self.warps[index], index / self.warps_per_block);
            if warp.threads.alive != 0 {
                let turn = warp.run(&mut self.state, rank, grid).map_err(|fault| self.locate(fault, index, grid))?;
                round.thread_instructions += turn.thread_instructions;
                round.progressed |= turn.progressed;
                round.polled |= turn.polled;
                self.is_finished &= self.warps[index].threads.alive == 0;
            }
        }
        if !round.progressed {
            self.state.stalls += 1;
            if self.state.times_out || self.state.stalls > TIMEOUT_LIMIT {
                return Err(self.deadlock(grid));
            }
        }
        self.state.times_out = !round.progressed || round.polled;
        Ok(round)
    }

    fn deadlock(&self, grid: &Grid) -> Box<Fault> {
        // A warp at a barrier of the block is more likely the victim than the cause.
        let is_at_barrier = |index: usize| {
            self.state.blocks[index / self.warps_per_block].barriers.is_blocked(index % self.warps_per_block)
        };
        let living = (0..self.warps.len()).filter(|&index| self.warps[index].threads.alive != 0);
        let index = living.min_by_key(|&index| (is_at_barrier(index), self.warps[index].is_waiting()));
        let index = index.expect("a finished cluster does not run");
        self.locate(self.warps[index].deadlock(&self.state, index / self.warps_per_block), index, grid)
    }

    #[cold]
    fn locate(&self, WarpFault { fault, op, routine }: WarpFault, warp: usize, grid: &Grid) -> Box<Fault> {
        let module = &grid.program.module;
        let (ptx_line, source) = grid.lines_of(op);
        Box::new(Fault {
            kind: fault.kind,
            detail: fault.detail,
            function: module.functions[grid.code.routines[routine as usize].function.index()].name.clone(),
            block: self.state.blocks[warp / self.warps_per_block].position,
            thread: grid.block.position((warp % self.warps_per_block * LANES + fault.lane) as u64),
            ptx_line,
            source,
        })
    }
}
