//! Why the program stops, and the exit status that goes with it.

use std::fmt::Display;
use std::path::Path;

use warpsmith_runtime::Finding;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    /// Whole lines, the first of which starts with `error`.
    report: String,
    status: u8,
}

impl Failure {
    /// Something wrong with the input or the kernel.
    pub fn new(message: impl Display) -> Self {
        Self::rendered(format!("error: {message}"))
    }

    /// Something wrong with the command line.
    pub fn usage(message: impl Display) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    /// As [`Failure::new`], from a report that already starts with `error`.
    pub fn rendered(report: impl Display) -> Self {
        Self { report: report.to_string(), status: 1 }
    }

    /// For `map_err`: "cannot `verb` `path`", and why.
    pub fn cannot<E: Display>(verb: &str, path: &Path) -> impl Fn(E) -> Self {
        move |why| Self::new(format!("cannot {verb} `{}`: {why}", path.display()))
    }

    /// The outcome of a run in which the sanitizer found nothing. Otherwise its findings, and then the run's own failure.
    pub fn unless_clean<T>(findings: &[Finding], outcome: Result<T>) -> Result<T> {
        if findings.is_empty() {
            return outcome;
        }
        let reports = findings.iter().map(|finding| format!("error: {finding}\n"));
        Err(Self::rendered(reports.chain(outcome.err().map(|failure| failure.report)).collect::<String>()))
    }

    pub fn report(&self) -> u8 {
        super::output::note(self.report.trim_end());
        self.status
    }
}
