//! The front end for DaCe's SDFGs, as DaCe 1 and 2 save them.
//!
//! This crate is internal to warpsmith and has no stable interface.
//!
//! ```text
//! JSON ─ graph ─ typed connectors ─ lower ─ loop tree ─ transform ─ emit ─ kernels and a host program
//! ```
//!
//! The stages recurse over nested statements and expressions, whose depth is limited. They do so on a stack of their
//! own, whatever the caller's is.

mod emit;
mod graph;
mod json;
mod lower;
mod transform;
mod tree;

use std::borrow::Cow;
use std::io::Read;

use warpsmith_host::Program;
use warpsmith_ir::{Diagnostic, Module, Result, Source};

use crate::json::{Document, Json};
use crate::lower::Nesting;

/// How many bytes of JSON a compressed SDFG may hold.
pub const MAX_JSON_BYTES: usize = 256 << 20;
/// How deep loops, branches, maps and nested SDFGs may lie in each other.
const MAX_NESTING: usize = 500;
/// Holds the deepest input in a build without optimization. Pages that are not used cost nothing.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub kernels: warpsmith_kernels::Options,
    /// Whether a multiplication and an addition of tasklets may fuse too, and not only those of the library's kernels.
    pub fuse_in_tasklets: bool,
    /// Makes it an error that a connector has another type than its data.
    pub deny_conversions: bool,
}

pub struct Compiled {
    /// It only declares libdevice's functions.
    pub module: Module,
    pub program: Program,
    /// A line for each kernel that says how it divides its work.
    pub explanation: String,
}

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// The JSON of a file, which may be gzipped.
pub fn decompress<'a>(name: &str, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    if !is_gzip(bytes) {
        return Ok(bytes.into());
    }
    let mut json = Vec::with_capacity((32 * bytes.len()).min(MAX_JSON_BYTES));
    match flate2::bufread::MultiGzDecoder::new(bytes).take(MAX_JSON_BYTES as u64 + 1).read_to_end(&mut json) {
        Ok(..=MAX_JSON_BYTES) => Ok(json.into()),
        Ok(_) => {
            Err(Diagnostic::error(format!("`{name}` unpacks to more than the limit of {} MiB", MAX_JSON_BYTES >> 20))
                .help("leave out the history: set `sdfg.orig_sdfg = None` before saving"))
        }
        Err(error) => Err(Diagnostic::error(format!("`{name}` is a damaged gzip stream: {error}"))
            .help("copy or save the file again")),
    }
}

/// Compiles the JSON of an SDFG.
pub fn read(source: &Source<'_>, options: &Options, warnings: &mut Vec<Diagnostic>) -> Result<Compiled> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || compile(source, options, warnings));
        let thread = thread.map_err(|error| Diagnostic::error(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn compile(source: &Source<'_>, options: &Options, warnings: &mut Vec<Diagnostic>) -> Result<Compiled> {
    let document = Document::parse(source)?;
    let mut sdfg = graph::load(document.root())?;
    graph::conversions::insert(&mut sdfg, options.deny_conversions, warnings)?;
    let version = document.root().get("dace_version").and_then(Json::as_text).unwrap_or("1");
    let nesting = if matches!(version.split('.').next(), Some("0" | "1")) { Nesting::Window } else { Nesting::Whole };
    let (mut tree, mut body) = lower::lower(&sdfg, nesting)?;
    transform::run(&mut tree, &mut body, options.kernels.fold);
    emit::emit(tree, &body, &tree::Site::of(&sdfg.origin), options)
}

fn too_deep() -> Box<Diagnostic> {
    Diagnostic::error(format!("loops, branches, maps and SDFGs are nested more than {MAX_NESTING} deep"))
        .help("simplify the SDFG before saving it")
}
