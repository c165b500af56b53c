//! Runs decoded code: lanes in warps, warps in blocks, blocks in clusters, and clusters on the host's threads.

mod barrier;
mod cluster;
mod code;
mod context;
mod frames;
mod grid;
mod meeting;
mod registers;
mod warp;
mod worker;

pub use barrier::{Arrival, Opened, Votes};
pub use code::{Code, Guard, Op, Origin, Routine, Run, Signature};
pub use context::{Context, Event, Step};
pub use grid::Grid;
pub use meeting::Purpose;
pub use registers::{
    ALL_LANES, LANES, Lane, Lanes, Row, Slot, any_bits, each_group, each_lane, has_lane, lane_mask, lanes, lanes_where,
    unrolled,
};
