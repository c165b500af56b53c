//! The front ends that give a whole program: kernels, and a host program that launches them.

use std::borrow::Cow;
use std::ops::Range;

pub use warpsmith_fusion::InputShape;
use warpsmith_host::Program;
use warpsmith_ir::{Diagnostic, Module, Result, Source, Sources};

use crate::{Input, Options, Product, decode_text};

/// What comes with the kernels of an SDFG or a fusion.
#[derive(Clone, Debug)]
pub struct Host {
    pub program: Program,
    /// How the work was divided among kernels, for a person to read.
    pub explanation: String,
    /// For each parameter that the caller gives, the range to draw made-up values from, if the input suggests one.
    pub sample_ranges: Vec<Option<Range<f64>>>,
}

pub type Reader = fn(&Source<'_>, &Options, &mut Vec<Diagnostic>) -> Result<(Module, Host)>;

/// Adds the text of an SDFG, which may be compressed.
pub fn open_sdfg<'a>(input: &Input<'a>, sources: &mut Sources<'a>) -> Result<Reader> {
    let text = match warpsmith_sdfg::decompress(input.name, input.bytes)? {
        Cow::Borrowed(plain) => decode_text(plain),
        unpacked => unpacked,
    };
    sources.add(input.name.to_owned(), text, true).map(|_| read_sdfg as Reader)
}

fn read_sdfg(source: &Source<'_>, options: &Options, warnings: &mut Vec<Diagnostic>) -> Result<(Module, Host)> {
    // NumPy rounds each product, so a multiplication and an addition fuse only if that is asked for.
    let (kernels, fuse_in_tasklets) = (options.generating(), options.read.fuse == Some(true));
    let options = warpsmith_sdfg::Options { kernels, fuse_in_tasklets, deny_conversions: options.deny_conversions };
    let warpsmith_sdfg::Compiled { module, program, explanation } = warpsmith_sdfg::read(source, &options, warnings)?;
    Ok((module, Host { program, explanation, sample_ranges: Vec::new() }))
}

pub fn open_fusion<'a>(input: &Input<'a>, sources: &mut Sources<'a>) -> Result<Reader> {
    sources.add(input.name.to_owned(), decode_text(input.bytes), true).map(|_| read_fusion as Reader)
}

fn read_fusion(source: &Source<'_>, options: &Options, warnings: &mut Vec<Diagnostic>) -> Result<(Module, Host)> {
    let mut asked = warpsmith_fusion::Options::new(options.generating());
    (asked.inputs, asked.only_checks) = (options.input_shapes.clone(), options.product == Product::Nothing);
    asked.machine.multiprocessors = options.multiprocessors.map_or(asked.machine.multiprocessors, i64::from);
    let warpsmith_fusion::Fusion { module, program, explanation, sample_ranges } =
        warpsmith_fusion::read(source, &asked, warnings)?;
    Ok((module, Host { program, explanation, sample_ranges: sample_ranges.into_iter().map(Some).collect() }))
}
