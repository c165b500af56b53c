//! Runs programs through llc, many in one module: starting it takes three times as long as compiling a program.

use std::collections::BTreeSet;

use crate::compare::{Case, Compiler, Failure, Step};
use crate::machine::{Machine, Memory};
use crate::render::substitute;

/// What each program leaves when `llc -O0` compiles it. All must have the same target and the same pointer widths.
pub fn llc_outcomes(cases: &[Case<'_>]) -> Vec<Result<Memory, Failure>> {
    let compiler = Compiler::Llc("0");
    let failure = |step, message| Failure { compiler, step, message };
    let [first, _, ..] = cases else { return cases.iter().map(|case| case.outcome(compiler)).collect() };
    let complaint = match first.llvm("llc-22", "0", &joined(cases)).and_then(|ptx| Machine::simulator(&ptx)) {
        Ok(mut machine) => {
            let run = |(index, case): (usize, &Case<'_>)| {
                machine.run(&format!("test__{index}"), case.program.threads).map_err(|error| failure(Step::Run, error))
            };
            return cases.iter().enumerate().map(run).collect();
        }
        Err(complaint) => complaint,
    };
    let Some(index) = culprit(&complaint) else {
        return cases.chunks(cases.len().div_ceil(2)).flat_map(llc_outcomes).collect();
    };
    let mut outcomes = llc_outcomes(&[&cases[..index], &cases[index + 1..]].concat());
    outcomes.insert(index, Err(failure(Step::Compile, complaint)));
    outcomes
}

/// One module of all programs, whose names end in `__` and their place in the list.
fn joined(cases: &[Case<'_>]) -> String {
    let (mut module, mut shared_lines) = (String::new(), BTreeSet::new());
    for (index, case) in cases.iter().enumerate() {
        for line in case.text.lines() {
            let is_shared = line.starts_with("target ") || line.starts_with("declare ");
            if !is_shared || shared_lines.insert(line) {
                module += &substitute(line, &['@', '!'], |sigil, name| match sigil {
                    '@' if !name.starts_with("llvm.") => format!("@{name}__{index}"),
                    '!' if name.starts_with(char::is_numeric) => format!("!{name}{index:03}"),
                    _ => format!("{sigil}{name}"),
                });
                module.push('\n');
            }
        }
    }
    module
}

/// The program that llc was compiling when it crashed.
fn culprit(complaint: &str) -> Option<usize> {
    let function = complaint.split_once("on function '@")?.1.split_once('\'')?.0;
    function.rsplit_once("__")?.1.parse().ok()
}
