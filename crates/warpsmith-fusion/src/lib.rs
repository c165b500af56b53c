//! Compiles nvFuser's fusion definitions, for inputs of known sizes, into kernels and a host program.
//!
//! ```text
//! text ─ reader, define ─ Graph ─ segment ─ a Body for each kernel ─ schedule ─ emit ─ Module and Program
//! ```
//!
//! This crate is internal to warpsmith and has no stable interface.

mod body;
mod define;
mod emit;
mod explain;
mod graph;
mod index;
mod mapping;
mod reader;
mod schedule;
mod segment;

use std::ops::Range;

use warpsmith_host::{DType, Number, Program};
use warpsmith_ir::{Diagnostic, Module, Result, Severity, Source};

use self::schedule::Policy;
pub use self::schedule::{Machine, Scheduler};

#[derive(Clone, Debug)]
pub struct Options {
    pub kernels: warpsmith_kernels::Options,
    /// One for each input. With none, sizes come from the reproducer's list of inputs, or else from the definition.
    pub inputs: Vec<InputShape>,
    /// Makes unknown sizes a warning. What does not depend on them is checked, and the program is empty.
    pub only_checks: bool,
    pub machine: Machine,
    /// A scheduler to use wherever it can be, even if it is not worth it. What it refuses goes to the plainest ones.
    pub forced: Option<Scheduler>,
}

/// What is known of one of a fusion's inputs. A scalar has no axes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InputShape {
    pub dtype: Option<DType>,
    pub shape: Vec<u64>,
    /// Of a scalar. The kernels are specialized for it only if a size follows from it.
    pub value: Option<Number>,
}

pub struct Fusion {
    pub module: Module,
    /// Its parameters are `in0`, `in1`... and then `out0`, `out1`...
    pub program: Program,
    /// The segments, with their schedulers and their traffic, for a person to read.
    pub explanation: String,
    /// For each input, the range that a reproducer draws its values from. Empty if the sizes came from elsewhere.
    pub sample_ranges: Vec<Range<f64>>,
}

impl Options {
    pub fn new(kernels: warpsmith_kernels::Options) -> Self {
        Self { kernels, inputs: Vec::new(), only_checks: false, machine: Machine::of(kernels.target), forced: None }
    }
}

pub fn read(source: &Source<'_>, options: &Options, warnings: &mut Vec<Diagnostic>) -> Result<Fusion> {
    let script = reader::read(source, &options.inputs, warnings)?;
    let graph = match script.graph {
        Err(unknown) if options.only_checks => {
            warnings.push(Diagnostic { severity: Severity::Warning, ..*unknown.context("sizes were not checked") });
            graph::Graph::default()
        }
        graph => graph?,
    };
    let policy = Policy { machine: options.machine, forced: options.forced };
    let plan = segment::plan(&graph, &policy);
    let (module, program, reports) = emit::generate(&script.name, &graph, &plan, &policy, options.kernels)?;
    let explanation = explain::explain(&script.name, &program, &reports);
    Ok(Fusion {
        module,
        program,
        explanation,
        sample_ranges: script.examples.iter().map(reader::Example::range).collect(),
    })
}
