//! The options that decide what the input means.

use warpsmith_ir::Target;

#[derive(Clone, Debug)]
pub struct Options {
    /// Overrides the module's `target-cpu`.
    pub target: Option<Target>,
    /// Used if neither `target` nor the module names one.
    pub default_target: Target,
    /// Ignore the module's triple and data layout, as llc does when it is given a triple.
    pub override_triple: bool,
    pub short_pointers: bool,
    /// Fold while building. False at `-O0`.
    pub fold: bool,
    /// Keep the names of values, for output that people read.
    pub keep_names: bool,
    /// `None` leaves each of the next four to the input's own attributes and flags.
    pub ftz: Option<bool>,
    pub division: Option<Division>,
    pub precise_sqrt: Option<bool>,
    pub fuse: Option<bool>,
}

/// The accuracy of `f32` division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    /// `div.approx`.
    Approximate,
    /// `div.full`, which is what nvcc's `--prec-div=false` gives.
    Full,
    /// `div.rn`.
    Precise,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: None,
            default_target: Target::SM_75,
            override_triple: false,
            short_pointers: false,
            fold: true,
            keep_names: false,
            ftz: None,
            division: None,
            precise_sqrt: None,
            fuse: None,
        }
    }
}
