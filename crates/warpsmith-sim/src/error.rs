//! Everything that can go wrong, from loading a module to a thread's last instruction.

use std::fmt;

use crate::Dim3;

/// PTX that is malformed, or that uses something the simulator lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    pub message: String,
    /// The byte offset in the PTX text.
    pub offset: usize,
    /// The line in the PTX text, from 1.
    pub line: u32,
}

impl LoadError {
    pub(crate) fn at(text: &str, offset: u32, message: String) -> Self {
        Self { message, offset: offset as usize, line: line_at(text, offset) }
    }
}

pub(crate) fn line_at(text: &str, offset: u32) -> u32 {
    1 + text.bytes().take(offset as usize).filter(|&byte| byte == b'\n').count() as u32
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (PTX line {})", self.message, self.line)
    }
}

impl std::error::Error for LoadError {}

/// A request of the host that the device's memory cannot serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryError {
    OutOfMemory { requested: u64, limit: u64 },
    NotAllocated { address: u64, size: u64 },
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory { requested, limit } => {
                write!(f, "cannot allocate {requested} bytes: the simulated device has {limit} bytes in all")
            }
            Self::NotAllocated { address, size } => write!(f, "no allocation holds {size} bytes at {address:#x}"),
        }
    }
}

impl std::error::Error for MemoryError {}

/// Why a launch did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LaunchError {
    /// The kernel's name, the parameters or the shape of the launch is wrong. Nothing ran.
    Invalid(String),
    /// The kernel, or a function that it may call, holds something that cannot be simulated. Nothing ran.
    Unsupported(LoadError),
    Fault(Box<Fault>),
    /// [`Control::cancel`](crate::Control::cancel) was set.
    Cancelled,
    /// The kernel ran past [`Control::instruction_budget`](crate::Control::instruction_budget).
    BudgetExhausted,
}

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(message) => f.write_str(message),
            Self::Unsupported(error) => error.fmt(f),
            Self::Fault(fault) => fault.fmt(f),
            Self::Cancelled => f.write_str("the launch was cancelled"),
            Self::BudgetExhausted => f.write_str("the kernel ran past its instruction budget"),
        }
    }
}

impl std::error::Error for LaunchError {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    OutOfBounds,
    Misaligned,
    /// `trap` or `brkpt`.
    Trap,
    /// A call of `__assertfail`.
    Assertion,
    Deadlock,
    StackOverflow,
    /// Any other use of an instruction that PTX leaves undefined, such as a call through a bad pointer.
    IllegalInstruction,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned",
            Self::Trap => "trap",
            Self::Assertion => "assertion failed",
            Self::Deadlock => "deadlock",
            Self::StackOverflow => "stack overflow",
            Self::IllegalInstruction => "illegal instruction",
        })
    }
}

/// A place in the kernel's source, from `.file` and `.loc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What a thread did wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The particulars, such as ``4-byte global load at 0x10000000a0, 0 bytes past the end of `x` (160 bytes)``.
    pub detail: String,
    /// The kernel or device function that holds the instruction.
    pub function: String,
    pub block: Dim3,
    pub thread: Dim3,
    /// The instruction's line in the PTX text, from 1.
    pub ptx_line: u32,
    pub source: Option<SourceLocation>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, detail, function, block, thread, ptx_line, source } = self;
        write!(f, "{kind} in `{function}`, block {block}, thread {thread}: {detail} (PTX line {ptx_line}")?;
        source.iter().try_for_each(|source| write!(f, ", {source}"))?;
        f.write_str(")")
    }
}

impl std::error::Error for Fault {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingKind {
    Race,
    Uninitialized,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "race",
            Self::Uninitialized => "uninitialized read",
        })
    }
}

/// A bug that the sanitizer found, and that did not end the launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    /// The memory, such as ``the shared variable `tile` at byte 16``.
    pub place: String,
    /// The two sides of a race, in the order in which they ran. Or the read, and then the use of its value, if that is
    /// another instruction.
    pub actors: Vec<Actor>,
}

/// A thread's part in a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    /// What it does, such as `writes` or `branches on the value`.
    pub action: &'static str,
    /// The kernel or device function that holds the instruction.
    pub function: String,
    pub block: Dim3,
    pub thread: Dim3,
    /// The instruction's line in the PTX text, from 1.
    pub ptx_line: u32,
    pub source: Option<SourceLocation>,
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { action, function, block, thread, ptx_line, source } = self;
        write!(f, "block {block}, thread {thread} {action} in `{function}` at ")?;
        match source {
            Some(source) => source.fmt(f),
            None => write!(f, "PTX line {ptx_line}"),
        }
    }
}

impl Finding {
    /// Such as ``race on the shared variable `tile` at byte 16``.
    pub fn headline(&self) -> String {
        let preposition = if self.kind == FindingKind::Race { "on" } else { "of" };
        format!("{} {preposition} {}", self.kind, self.place)
    }
}

/// The headline, and an indented line for each actor.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.actors.iter().try_for_each(|actor| write!(f, "\n  {actor}"))
    }
}

impl std::error::Error for Finding {}
