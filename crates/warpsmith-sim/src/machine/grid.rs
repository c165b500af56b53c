//! One launch: what all its threads see, and the host threads that run them.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::worker::{Board, Worker};
use super::{Code, LANES, Lanes, Row, lanes};
use crate::error::line_at;
use crate::memory::windows::SHARED_START;
use crate::memory::{Buffer, GlobalMemory};
use crate::sanitizer::{Extent, Sanitizer};
use crate::{
    Control, Dim3, Kernel, Launch, LaunchError, Program, Progress, SourceLocation, Statistics, Traffic, limits,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// The warps that an H100 can hold at once.
const RESIDENT_WARPS: u64 = limits::MULTIPROCESSORS * limits::WARPS_PER_MULTIPROCESSOR;

pub struct Grid<'a> {
    pub program: &'a Program,
    pub code: &'a Code,
    pub memory: &'a GlobalMemory,
    pub parameters: Buffer,
    /// The grid's extent in blocks, and in clusters.
    pub blocks: Dim3,
    pub clusters: Dim3,
    /// A cluster's extent in blocks, and a block's in threads.
    pub cluster: Dim3,
    pub block: Dim3,
    pub is_explicit_cluster: bool,
    /// `%tid`, by warp and axis.
    pub thread_positions: Vec<[Lanes<u32>; 3]>,
    /// Static and dynamic together.
    pub shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
    /// The parts of a block's buffer of shared memory that are in use, in order.
    pub shared_ranges: Vec<Range<usize>>,
    pub sanitizer: Option<Sanitizer>,
    /// The number of this launch on its device.
    pub id: u64,
    /// For a cooperative launch, the memory that the driver passes in `%envreg1` and `%envreg2`.
    pub workspace: Option<u64>,
    /// Held during an atomic operation on 128 bits.
    pub wide_atomics: Mutex<()>,
    printed_bytes: AtomicUsize,
}

impl<'a> Grid<'a> {
    pub fn new(
        program: &'a Program,
        kernel: &Kernel,
        code: &'a Code,
        launch: &Launch,
        memory: &'a GlobalMemory,
        id: u64,
        workspace: Option<u64>,
    ) -> Self {
        // Compilers read the last parameter with accesses as wide as its alignment.
        let align = kernel.parameters.last().map_or(1, |parameter| parameter.align.min(16));
        let mut parameters = Buffer::new(kernel.parameter_bytes.next_multiple_of(align).into());
        parameters.bytes_mut()[..launch.parameters.len()].copy_from_slice(launch.parameters);
        let cluster = kernel.required_cluster.unwrap_or(Dim3::new(1, 1, 1));
        let positions = |first: u64| {
            let positions = lanes(|lane| <[u32; 3]>::from(launch.block.position(first + lane as u64)));
            [0, 1, 2].map(|axis| lanes(|lane| positions[lane][axis]))
        };
        let shared_bytes = kernel.static_shared_bytes + launch.dynamic_shared_bytes;
        let range = |start: u32, size: u32| start as usize..(start + size) as usize;
        let variable =
            |extent: &Extent| range(extent.start - SHARED_START, extent.size.unwrap_or(launch.dynamic_shared_bytes));
        let variables = &code.plan.shared;
        Self {
            shared_ranges: if variables.is_empty() {
                vec![range(0, code.reserved_shared_bytes + shared_bytes)]
            } else {
                variables.iter().map(variable).collect()
            },
            sanitizer: None,
            program,
            code,
            memory,
            parameters,
            blocks: launch.grid,
            clusters: launch.grid.zip(cluster, |blocks, each| blocks / each),
            cluster,
            block: launch.block,
            is_explicit_cluster: kernel.required_cluster.is_some(),
            thread_positions: (0..launch.block.count()).step_by(LANES).map(positions).collect(),
            shared_bytes,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            id,
            workspace,
            wide_atomics: Mutex::new(()),
            printed_bytes: AtomicUsize::new(0),
        }
    }

    /// The size of a block's buffer of shared memory.
    pub fn shared_span(&self) -> usize {
        let end = self.shared_ranges.last().map_or(0, |range| range.end);
        // A load may be widened past the end of a variable.
        if self.code.plan.shared.is_empty() { end } else { end.next_multiple_of(16) }
    }

    /// The position of a block, given its index when the blocks of each cluster are counted together.
    pub fn block_position(&self, index: u64) -> Dim3 {
        let (cluster, rank) = (index / self.cluster.count(), index % self.cluster.count());
        let origin = self.clusters.position(cluster).zip(self.cluster, |position, extent| position * extent);
        origin.zip(self.cluster.position(rank), |origin, offset| origin + offset)
    }

    /// The line of an op in the PTX, and in the source.
    pub fn lines_of(&self, op: u32) -> (u32, Option<SourceLocation>) {
        let origin = self.code.origins[op as usize];
        let source = origin.location.filter(|location| location.line != 0).and_then(|location| {
            let (_, file) = self.program.module.files.iter().find(|(number, _)| *number == location.file)?;
            Some(SourceLocation { file: file.clone(), line: location.line, column: location.column })
        });
        (line_at(self.program.text(), origin.offset), source)
    }

    /// How many clusters one host thread may have in progress.
    pub fn resident_clusters(&self) -> usize {
        let warp_bytes = u64::from(self.code.routines[0].rows) * size_of::<Row>() as u64;
        let warps = RESIDENT_WARPS.min(limits::REGISTER_BYTES / warp_bytes);
        (warps / self.cluster.count()) as usize / self.thread_positions.len()
    }

    /// Returns whether the launch may print so many more bytes.
    pub fn reserve_output(&self, bytes: usize) -> bool {
        self.printed_bytes.fetch_add(bytes, Relaxed).saturating_add(bytes) <= limits::OUTPUT_BYTES
    }

    /// The calling thread works too. It starts others only once the launch has proved long enough to repay them.
    pub fn run(&self, mut control: Control) -> Result<Statistics, LaunchError> {
        let start = Instant::now();
        let board = &Board::new(control.cancel, control.instruction_budget);
        let mut last_report = start;
        let mut report = || {
            if let Some(progress) = control.progress.as_mut().filter(|_| last_report.elapsed() >= PROGRESS_INTERVAL) {
                progress(Progress {
                    finished_blocks: board.finished_clusters.load(Relaxed) * self.cluster.count(),
                    total_blocks: self.blocks.count(),
                    thread_instructions: board.thread_instructions.load(Relaxed),
                });
                last_report = Instant::now();
            }
        };

        let mut threads = 1;
        let mut outcomes = thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let mut sender = Some(sender);
            let own = Worker::new(self, board).run(&mut || {
                report();
                let waiting = self.clusters.count().saturating_sub(board.next_cluster.load(Relaxed));
                let Some(sender) = sender.take().filter(|_| waiting > 0) else { return };
                let most =
                    control.threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
                for _ in 0..waiting.min(most as u64 - 1) {
                    let sender = sender.clone();
                    let work = move || sender.send(Worker::new(self, board).run(&mut || {}));
                    // If the host refuses a thread, the others do its share.
                    threads += usize::from(thread::Builder::new().spawn_scoped(scope, work).is_ok());
                }
            });
            drop(sender);
            let mut outcomes = vec![own];
            loop {
                match receiver.recv_timeout(PROGRESS_INTERVAL) {
                    Ok(outcome) => outcomes.push(outcome),
                    Err(RecvTimeoutError::Timeout) => report(),
                    Err(RecvTimeoutError::Disconnected) => return outcomes,
                }
            }
        });

        if let Some(output) = control.output {
            let mut pieces: Vec<_> = outcomes.iter_mut().flat_map(|outcome| outcome.output.drain(..)).collect();
            pieces.sort_unstable_by_key(|&(cluster, _)| cluster);
            pieces.iter().for_each(|(_, text)| output.extend(text));
        }
        let mut traffic = Traffic::default();
        outcomes.iter().for_each(|outcome| traffic += &outcome.traffic);
        match outcomes.into_iter().filter_map(|outcome| outcome.error).min_by_key(|&(cluster, _)| cluster) {
            Some((_, error)) => Err(error),
            None => {
                let thread_instructions = board.thread_instructions.load(Relaxed);
                Ok(Statistics {
                    thread_instructions,
                    time: start.elapsed(),
                    threads,
                    traffic: self.code.watch.traffic.then_some(traffic),
                })
            }
        }
    }
}
