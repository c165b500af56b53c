//! A kernel, and all that it calls, in the form that runs.

use rustc_hash::FxHashMap;
use warpsmith_ptx::syntax::{FunctionId, Location};

use super::{Context, Row, Slot, Step};
use crate::Watch;
use crate::sanitizer::Plan;

/// Acts on the active lanes of a warp.
pub type Run = Box<dyn Fn(&mut Context) -> Step + Send + Sync>;

/// An instruction, or one step of one.
pub struct Op {
    pub run: Run,
    pub guard: Option<Guard>,
    /// How many PTX instructions start before this op. A straight run is counted by one subtraction.
    pub instructions_before: u32,
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Slot,
    pub negated: bool,
}

/// Where an op came from.
#[derive(Clone, Copy)]
pub struct Origin {
    /// In the PTX text.
    pub offset: u32,
    pub location: Option<Location>,
}

/// A kernel or a function.
pub struct Routine {
    pub function: FunctionId,
    /// The index of the first op.
    pub entry: u32,
    /// The size of a frame of registers.
    pub rows: u32,
    /// `None` for a function that the module only declares.
    pub signature: Option<Signature>,
    pub is_built_in: bool,
}

/// The size in bytes of each parameter and result. A last parameter of `None` takes any size.
#[derive(Clone, PartialEq, Eq)]
pub struct Signature {
    pub parameters: Vec<Option<u32>>,
    pub results: Vec<Option<u32>>,
}

#[derive(Default)]
pub struct Code {
    /// What the ops look out for.
    pub watch: Watch,
    pub plan: Plan,
    pub ops: Vec<Op>,
    pub origins: Vec<Origin>,
    /// The first op of each basic block. A jump names a block.
    pub blocks: Vec<u32>,
    /// The kernel comes first.
    pub routines: Vec<Routine>,
    pub routine_by_address: FxHashMap<u64, u32>,
    pub constants: Vec<Row>,
    pub reserved_shared_bytes: u32,
    /// The most rows that one call passes.
    pub transfer_rows: u32,
}
