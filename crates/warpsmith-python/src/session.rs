//! Work on a device as Python sees it: the GIL is free, Ctrl-C ends it, and what goes wrong is an exception.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use warpsmith_runtime::{Control, Device, Error, Launch, Module, Supervisor};
use warpsmith_sim::{Finding, SourceLocation};

use crate::{CompileError, KernelError};

/// Looking for signals takes the GIL, which may mean a wait.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Session {
    printed: Vec<u8>,
    findings: Vec<Finding>,
    signals: Signals,
}

struct Signals {
    last_look: Instant,
    /// What one of Python's handlers raised.
    raised: Option<PyErr>,
}

impl Session {
    pub fn run<T: Send>(py: Python<'_>, work: impl FnOnce(&mut Self) -> Result<T, Error> + Send) -> PyResult<T> {
        let signals = Signals { last_look: Instant::now(), raised: None };
        let mut session = Self { printed: Vec::new(), findings: Vec::new(), signals };
        let outcome = py.detach(|| work(&mut session));
        if !session.printed.is_empty() {
            let (text, options) = (String::from_utf8_lossy(&session.printed), [("end", "")].into_py_dict(py)?);
            py.import("builtins")?.call_method("print", (text,), Some(&options))?;
        }
        match (session.signals.raised, outcome) {
            (Some(raised), _) => Err(raised),
            (None, Ok(value)) if session.findings.is_empty() => Ok(value),
            (None, outcome) => Err(exception(py, &session.findings, outcome.err())),
        }
    }

    /// Whether the caller gets the results, and not an exception.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && self.signals.raised.is_none()
    }
}

impl Supervisor for Session {
    fn launch(&mut self, device: &mut dyn Device, module: Module, launch: &Launch) -> Result<(), Error> {
        self.may_continue()?;
        let cancel = AtomicBool::new(false);
        let progress = &mut |_| cancel.store(self.signals.have_raised(), Relaxed);
        let output = Some(&mut self.printed);
        let control = Control { output, progress: Some(progress), cancel: Some(&cancel), ..Control::default() };
        let outcome = device.enqueue(module, launch, control);
        self.findings.extend(device.take_findings());
        outcome
    }

    fn may_continue(&mut self) -> Result<(), Error> {
        if self.signals.have_raised() { Err(Error::Request("interrupted".to_owned())) } else { Ok(()) }
    }
}

impl Signals {
    fn have_raised(&mut self) -> bool {
        if self.raised.is_none() && self.last_look.elapsed() >= SIGNAL_INTERVAL {
            self.raised = Python::attach(|py| py.check_signals()).err();
            self.last_look = Instant::now();
        }
        self.raised.is_some()
    }
}

fn exception(py: Python<'_>, findings: &[Finding], error: Option<Error>) -> PyErr {
    let mut report = String::new();
    for finding in findings {
        _ = writeln!(report, "{}", finding.headline());
        for actor in &finding.actors {
            _ = writeln!(report, "  {actor}{}", quote(py, actor.source.as_ref()));
        }
    }
    match error {
        Some(Error::Request(message)) if findings.is_empty() => return PyValueError::new_err(message),
        Some(Error::Ptx(why)) if findings.is_empty() => return CompileError::new_err(format!("error: {why}")),
        Some(Error::Fault(fault)) => _ = write!(report, "{fault}{}", quote(py, fault.source.as_ref())),
        Some(other) => _ = write!(report, "{other}"),
        None => {}
    }
    KernelError::new_err(report.trim_end().to_owned())
}

/// A new line with the source at `place`, as a traceback would show it, or nothing if Python cannot find that.
fn quote(py: Python<'_>, place: Option<&SourceLocation>) -> String {
    let read = |place: &SourceLocation| -> PyResult<String> {
        py.import("linecache")?.call_method1("getline", (&place.file, place.line))?.extract()
    };
    let line = place.and_then(|place| read(place).ok()).filter(|line| !line.is_empty());
    line.map(|line| format!("\n    {}", line.trim())).unwrap_or_default()
}
