//! Schedules the lanes of one warp.
//!
//! Lanes at the same op of the same frame form a path, and run together. The path that is deepest in calls and then
//! earliest in the code runs first, until it catches up with another. Blocks are laid out so that this reconverges
//! lanes as early as can be. A path that spins gives way to the others, so that locks within a warp work.

use std::cmp::Reverse;

use super::cluster::ClusterState;
use super::context::{LaneFault, Threads};
use super::frames::{FrameId, Frames};
use super::registers::Banks;
use super::{Context, Event, Grid, each_lane};
use crate::{FaultKind, limits};

/// The back edges and calls in one turn.
const FUEL: i32 = 4096;
/// A loop that shows no sign of spinning still gives way after so many turns, in case it is.
const PATIENCE: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    /// Ready, but only once no other path is.
    GivingWay,
    Meeting,
    Converging,
    Waiting,
}

#[derive(Clone, Copy)]
struct Path {
    op: u32,
    lanes: u32,
    frame: FrameId,
    state: State,
}

/// A fault, with the op and the routine to blame.
pub struct WarpFault {
    pub fault: LaneFault,
    pub op: u32,
    pub routine: u32,
}

/// What a warp did with its turn.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    pub thread_instructions: u64,
    pub progressed: bool,
    pub polled: bool,
}

pub struct Warp {
    pub threads: Threads,
    flow: Flow,
}

#[derive(Default)]
struct Flow {
    paths: Vec<Path>,
    frames: Frames,
    /// Turns that ended for lack of fuel.
    long_turns: u32,
    turn: Turn,
    is_turn_over: bool,
}

impl Warp {
    pub fn new(index: usize, grid: &Grid) -> Self {
        Self { threads: Threads::new(index, grid.code.transfer_rows), flow: Flow::default() }
    }

    /// Puts these lanes at the start of the kernel.
    pub fn reset(&mut self, lanes: u32, grid: &Grid) {
        self.threads.reset(lanes);
        self.flow.frames.reset(grid.code);
        self.flow.long_turns = 0;
        self.flow.paths.clear();
        self.flow.paths.push(Path { op: 0, lanes, frame: FrameId::KERNEL, state: State::Ready });
    }

    /// Runs until the warp has exited, cannot go on, or has used up its fuel.
    pub fn run(&mut self, cluster: &mut ClusterState, rank: usize, grid: &Grid) -> Result<Turn, WarpFault> {
        let banks = Banks::new(self.flow.frames.registers(FrameId::KERNEL), &grid.code.constants);
        let threads = &mut self.threads;
        let mut cx = Context {
            banks,
            active: 0,
            fuel: FUEL,
            polled: false,
            has_timed_out: false,
            meeting: 0,
            fault: None,
            threads,
            cluster,
            rank,
            grid,
        };
        self.flow.turn = Turn::default();
        self.flow.run(&mut cx)?;
        Ok(Turn { polled: cx.polled, ..self.flow.turn })
    }

    /// Says what a warp that can never go on waits for.
    pub fn deadlock(&self, cluster: &ClusterState, rank: usize) -> WarpFault {
        let (flow, alive) = (&self.flow, self.threads.alive);
        let path = *flow.paths.iter().min_by_key(|path| path.lanes.trailing_zeros()).expect("the warp has not exited");
        let lane = path.lanes.trailing_zeros() as usize;
        let missing = |lanes: u32| format!("the lanes {lanes:#010x} of its warp never come to this instruction");
        let (op, detail) = match (cluster.blocks[rank].barriers.describe_wait(self.threads.warp), path.state) {
            (Some(detail), _) => (path.op - 1, detail),
            (None, State::Meeting) => {
                (path.op, missing(self.threads.mailbox.missing(lane, flow.lanes_in(State::Meeting), alive)))
            }
            (None, State::Converging) => (path.op, missing(alive & !path.lanes)),
            (None, _) => (path.op, "no thread can complete the phase that it waits for".to_owned()),
        };
        let routine = flow.frames.get(path.frame).routine;
        WarpFault { fault: LaneFault { lane, kind: FaultKind::Deadlock, detail }, op, routine }
    }

    pub fn is_waiting(&self) -> bool {
        self.flow.lanes_in(State::Waiting) != 0
    }
}

impl Flow {
    fn run(&mut self, cx: &mut Context) -> Result<(), WarpFault> {
        self.wake(|path| path.state == State::Waiting);
        self.is_turn_over = false;
        while !cx.cluster.blocks[cx.rank].barriers.is_blocked(cx.threads.warp) && !self.is_turn_over {
            let ready = self.paths.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
            if let Some((index, _)) =
                ready.min_by_key(|(_, path)| (Reverse(self.frames.get(path.frame).depth), path.op))
            {
                let path = self.paths.swap_remove(index);
                self.follow(path, cx)?;
                continue;
            }
            let alive = cx.threads.alive;
            if !self.hold_meetings(cx)?
                && !self.wake(|path| path.state == State::Converging && path.lanes == alive)
                && !self.wake(|path| path.state == State::GivingWay)
            {
                break;
            }
        }
        Ok(())
    }

    /// Runs a path until something happens to it.
    fn follow(&mut self, path: Path, cx: &mut Context) -> Result<(), WarpFault> {
        let code = cx.grid.code;
        let is_ahead = |other: &&Path| other.frame == path.frame && other.op > path.op && other.state == State::Ready;
        let stop = self.paths.iter().filter(is_ahead).map(|other| other.op).min().unwrap_or(u32::MAX);
        cx.banks = Banks::new(self.frames.registers(path.frame), &code.constants);

        let ops = &code.ops[..];
        let span = |from: u32, to: u32| ops[to as usize].instructions_before - ops[from as usize].instructions_before;
        let (mut at, mut straight_from, mut instructions) = (path.op, path.op, 0u64);
        let happening = loop {
            if at >= stop {
                break None;
            }
            let op = &ops[at as usize];
            let running = match op.guard {
                None => path.lanes,
                Some(guard) => path.lanes & (cx.mask(guard.predicate) ^ u32::from(guard.negated).wrapping_neg()),
            };
            cx.active = running;
            match if running == 0 { Ok(()) } else { (*op.run)(cx) } {
                Ok(()) => at += 1,
                Err(Event::Skip(ops)) => at += 1 + ops,
                Err(Event::Jump(block)) if cx.active == path.lanes && cx.fuel > 0 => {
                    let target = code.blocks[block as usize];
                    instructions += u64::from(span(straight_from, at + 1));
                    cx.fuel -= i32::from(target <= at);
                    (at, straight_from) = (target, target);
                }
                Err(event) => break Some((event, running)),
            }
        };
        instructions += u64::from(span(straight_from, at));
        self.turn.thread_instructions += instructions * u64::from(path.lanes.count_ones());
        self.turn.progressed |= instructions > 0 || at != path.op;

        let Some((event, running)) = happening else {
            self.park(Path { op: at, ..path });
            return Ok(());
        };
        let (affected, skipping) = (cx.active, path.lanes & !running);
        let finished = skipping | if matches!(event, Event::Wait | Event::Converge) { 0 } else { affected };
        self.turn.thread_instructions += u64::from(span(at, at + 1) * finished.count_ones());
        self.turn.progressed |= finished != 0;
        self.park(Path { op: at + 1, lanes: skipping, ..path });
        self.park(Path { op: at, lanes: running & !affected, ..path });
        self.handle(event, Path { op: at, lanes: affected, ..path }, cx)
    }

    fn handle(&mut self, event: Event, path: Path, cx: &mut Context) -> Result<(), WarpFault> {
        let code = cx.grid.code;
        let next = match event {
            Event::Jump(block) => {
                let op = code.blocks[block as usize];
                Path { op, state: if op <= path.op { self.burn_fuel(cx) } else { State::Ready }, ..path }
            }
            Event::Call(routine) => {
                let Some(frame) = self.frames.call(path.frame, routine, path.op + 1, path.lanes, code) else {
                    let depth = self.frames.get(path.frame).depth;
                    let detail = format!(
                        "calls nest {depth} deep; the limit is {}, or less with many registers",
                        limits::CALL_DEPTH
                    );
                    let event = cx.fault_all(FaultKind::StackOverflow, detail);
                    return self.handle(event, path, cx);
                };
                Path { op: code.routines[routine as usize].entry, frame, state: self.burn_fuel(cx), ..path }
            }
            Event::Return => {
                self.frames.leave(path.frame, path.lanes);
                let frame = self.frames.get(path.frame);
                Path { op: frame.return_to, frame: frame.caller, ..path }
            }
            Event::Exit => {
                exit(path.lanes, cx);
                return Ok(());
            }
            Event::Skip(_) => unreachable!("it does not interrupt a path"),
            Event::Pause => Path { op: path.op + 1, state: State::Ready, ..path },
            Event::Meet => Path { state: State::Meeting, ..path },
            Event::Converge => Path { state: State::Converging, ..path },
            Event::Wait => Path { state: State::Waiting, ..path },
            Event::Fault => {
                let fault = cx.fault.take().expect("the op described its fault");
                let frame = self.frames.get(path.frame);
                return Err(if code.routines[frame.routine as usize].is_built_in {
                    WarpFault { fault, op: frame.return_to - 1, routine: self.frames.get(frame.caller).routine }
                } else {
                    WarpFault { fault, op: path.op, routine: frame.routine }
                });
            }
        };
        self.park(next);
        Ok(())
    }

    /// Pays for a back edge or a call, and returns the state in which the path goes on.
    fn burn_fuel(&mut self, cx: &mut Context) -> State {
        cx.fuel -= 1;
        self.is_turn_over = cx.fuel <= 0;
        self.long_turns = self.long_turns.wrapping_add(self.is_turn_over.into());
        let spins = self.is_turn_over && (cx.polled || self.long_turns.is_multiple_of(PATIENCE));
        if spins { State::GivingWay } else { State::Ready }
    }

    /// Runs the op of every lane whose meeting is complete. Returns whether there was any.
    fn hold_meetings(&mut self, cx: &mut Context) -> Result<bool, WarpFault> {
        let complete = cx.threads.mailbox.complete(self.lanes_in(State::Meeting), cx.threads.alive);
        cx.meeting = complete;
        let is_due = |path: &Path| path.state == State::Meeting && path.lanes & complete != 0;
        while let Some(index) = self.paths.iter().position(is_due) {
            let path = self.paths.swap_remove(index);
            self.park(Path { lanes: path.lanes & !complete, ..path });
            cx.banks = Banks::new(self.frames.registers(path.frame), &cx.grid.code.constants);
            cx.active = path.lanes & complete;
            let event = (cx.grid.code.ops[path.op as usize].run)(cx).err().unwrap_or(Event::Pause);
            self.handle(event, Path { lanes: path.lanes & complete, ..path }, cx)?;
            self.turn.progressed = true;
        }
        cx.meeting = 0;
        Ok(complete != 0)
    }

    /// Adds a path, or joins it to one at the same place.
    fn park(&mut self, path: Path) {
        if path.lanes == 0 {
            return;
        }
        let can_run = |state| matches!(state, State::Ready | State::GivingWay);
        let joins = |other: &&mut Path| {
            (other.op, other.frame) == (path.op, path.frame)
                && (other.state == path.state || can_run(other.state) && can_run(path.state))
        };
        match self.paths.iter_mut().find(joins) {
            Some(other) => *other = Path { lanes: other.lanes | path.lanes, ..path },
            None => self.paths.push(path),
        }
    }

    /// Makes the chosen paths ready. Returns whether there was any.
    fn wake(&mut self, is_chosen: impl Fn(&Path) -> bool) -> bool {
        let mut any = false;
        while let Some(index) = self.paths.iter().position(&is_chosen) {
            let path = self.paths.swap_remove(index);
            self.park(Path { state: State::Ready, ..path });
            any = true;
        }
        any
    }

    fn lanes_in(&self, state: State) -> u32 {
        self.paths.iter().filter(|path| path.state == state).fold(0, |lanes, path| lanes | path.lanes)
    }
}

/// No barrier waits for a thread that has exited.
fn exit(lanes: u32, cx: &mut Context) {
    cx.threads.alive &= !lanes;
    if cx.threads.alive == 0 {
        cx.cluster.blocks[cx.rank].barriers.exit_warp().into_iter().for_each(|opened| cx.note_opened(opened));
    }
    let phase = cx.cluster.barrier.phase;
    let arrived = each_lane(lanes).filter(|&lane| cx.threads.cluster_arrivals[lane] == phase).count();
    cx.cluster.barrier.exit(lanes.count_ones(), arrived as u32);
}
