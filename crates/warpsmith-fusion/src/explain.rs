//! The text of `--explain`: each segment with its scheduler, its parameters, its launches and its traffic.

use std::fmt::Write;

use warpsmith_host::{Buffer, Launch, Program, Step};

use crate::index::Variable;
use crate::schedule::{Keep, Layout, Machine, Profile, Schedule, Teams};
use crate::segment::Strided;

/// An access to a buffer: whether it reads, how many bytes it moves, and how many the whole buffer has.
pub type Traffic = (Buffer, bool, i64, i64);

pub struct Report {
    title: String,
    parameters: String,
    traffic: Vec<Traffic>,
    launches: Vec<Launch>,
}

impl Report {
    pub fn fused(profile: &Profile<'_>, schedule: &Schedule, machine: Machine, traffic: Vec<Traffic>) -> Self {
        let body = profile.body;
        let parameters = match &schedule.layout {
            Layout::Flat(flat) => {
                format!("{} points, vectors of {}, {} a thread", body.columns, flat.width, flat.steps)
            }
            Layout::Tiles(tiles) => {
                let ([count, rows, columns], [down, along], side) = (tiles.shape, tiles.widths, tiles.side);
                format!(
                    "{count} x {rows} x {columns} points, tiles of {side} x {side}, \
                     vectors of {along} along and {down} down, {} turned",
                    counted(tiles.turned.len() as i64, "tensor", "tensors")
                )
            }
            Layout::Teams(teams) => describe_teams(profile, teams, machine),
        };
        let bits = if profile.needs_wide_indices() { 64 } else { 32 };
        let parameters = format!("{parameters}, {bits}-bit indices");
        Self { title: schedule.scheduler.to_string(), parameters, traffic, launches: Vec::new() }
    }

    pub fn matmul(operands: &[Strided], traffic: Vec<Traffic>) -> Self {
        let bias = if operands.len() > 2 { ", plus a bias" } else { "" };
        let parameters = format!("{:?} times {:?}{bias}", operands[0].shape, operands[1].shape);
        Self { title: "matmul".to_owned(), parameters, traffic, launches: Vec::new() }
    }

    /// Notes the launches among the steps that run the segment.
    pub fn with_steps(self, steps: &[Step]) -> Self {
        let launch = |step: &Step| if let Step::Launch(launch) = step { Some(launch.clone()) } else { None };
        Self { launches: steps.iter().filter_map(launch).collect(), ..self }
    }

    /// The bytes of each buffer that it reads, or writes. An element that is read twice counts once.
    fn moved(&self, reads: bool) -> Vec<(Buffer, i64)> {
        let mut moved = std::collections::BTreeMap::new();
        for &(buffer, _, bytes, whole) in self.traffic.iter().filter(|access| access.1 == reads) {
            let total = moved.entry(buffer).or_insert(0);
            *total = whole.min(*total + bytes);
        }
        moved.into_iter().collect()
    }
}

fn describe_teams(profile: &Profile<'_>, teams: &Teams, machine: Machine) -> String {
    let (body, direction) = (profile.body, if teams.lanes == Variable::Row { "across" } else { "along" });
    let mut text = format!(
        "{} of {}, {}, vectors of {} {direction}, {} a thread, {} in {} a row",
        counted(body.rows, "row", "rows"),
        body.columns,
        counted(profile.passes.len() as i64, "pass", "passes"),
        teams.width,
        teams.steps(),
        counted(teams.team(), "thread", "threads"),
        counted(teams.splits, "block", "blocks"),
    );
    text += match teams.keep {
        Keep::Nowhere => "",
        Keep::Registers if teams.staged.is_empty() => ", kept in registers",
        Keep::Registers => ", kept in registers while the next is copied",
        Keep::Shared if machine.has_async_copies => ", kept in shared memory",
        Keep::Shared => ", kept in shared memory by plain loads",
    };
    text
}

pub fn explain(name: &str, program: &Program, reports: &[Report]) -> String {
    let mut text = format!("{name}: {}\n", counted(reports.len() as i64, "segment", "segments"));
    for (number, report) in reports.iter().enumerate() {
        let mut line = |line: String| writeln!(text, "{line}").expect("a string takes any text");
        line(format!("segment {number}: {}", report.title));
        line(format!("  {}", report.parameters));
        for launch in &report.launches {
            let [blocks, threads] =
                [&launch.grid, &launch.block].map(|extents| extents.iter().filter_map(|x| x.as_int()).product());
            let shared = launch.shared_bytes.as_int().filter(|&bytes| bytes > 0);
            line(format!(
                "  launches {}: {} of {}{}{}",
                launch.kernel,
                counted(blocks, "block", "blocks"),
                counted(threads, "thread", "threads"),
                shared.map_or(String::new(), |bytes| format!(", {bytes} bytes of dynamic shared memory")),
                if launch.cooperative { ", cooperative" } else { "" }
            ));
        }
        for (verb, moved) in [("reads", report.moved(true)), ("writes", report.moved(false))] {
            let each: Vec<String> =
                moved.iter().map(|&(buffer, bytes)| format!("{} {bytes}", program.buffers[buffer].name)).collect();
            let total = counted(moved.iter().map(|buffer| buffer.1).sum(), "byte", "bytes");
            line(if each.is_empty() {
                format!("  {verb} nothing")
            } else {
                format!("  {verb} {total}: {}", each.join(", "))
            });
        }
    }
    text
}

fn counted(count: i64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
