//! Holds every `llvm.nvvm.*` intrinsic of LLVM 22 to `llc`'s choice of instruction, and to `ptxas`'s idea of which
//! targets and PTX versions have it.

mod catalog;
mod compilers;
mod essence;

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use warpsmith_driver::{PtxVersion, Target};

use crate::{Result, tools};
use catalog::{Call, Operands};
use compilers::{Compiled, Depth, Function, Peers};

#[derive(Args)]
pub struct Intrinsics {
    /// Only the intrinsics whose names, after `llvm.nvvm.`, begin with one of these
    prefixes: Vec<String>,
    /// List every call that is not the same as llc's, and not only the failures
    #[arg(long)]
    verbose: bool,
}

/// Why an intrinsic whose name begins so compiles to something else than with llc.
const REASONS: &[(&[&str], &str)] = &[
    (
        &["atomic."],
        "an atomic operation of the IR, which names `.relaxed` and its address space, and works on local memory",
    ),
    (&["ldu."], "`ld.global.nc`, which the optimizer knows; a shared address is refused"),
    (&["f2h.rn.ftz"], "without `.ftz`, which cannot change a `half`"),
    (
        &["fabs", "neg.bf16"],
        "an operation on the sign bit where the result's bits are seen, which keeps a NaN's payload",
    ),
    (&["read.ptx.sreg.warpsize"], "the constant 32"),
    (&["tcgen05.commit."], "llc uses a generic address as a `.shared::cluster` one"),
    (
        &["move.ptr", "internal.addrspace.wrap"],
        "we convert a pointer's address space or refuse, where llc keeps its bits",
    ),
];

/// Between them, these have every instruction. Each call is compared on the first that we compile it for.
const HOMES: [&str; 4] = ["sm_90a", "sm_120a", "sm_100a", "sm_103a"];

/// Every version that names one of our targets.
const VERSIONS: [u8; 22] = [63, 64, 65, 70, 71, 72, 73, 74, 75, 76, 77, 78, 80, 81, 82, 83, 84, 85, 86, 87, 88, 90];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Same,
    Differs(&'static str),
    /// llc fails, or writes PTX that `ptxas` rejects.
    OnlyOurs,
    Neither,
    Failure,
}

struct Audit {
    calls: Vec<Call>,
    peers: Peers,
    /// For each call, its target among [`HOMES`] and what we make of it there.
    ours: Vec<(Target, Compiled)>,
    failures: Vec<String>,
}

impl Intrinsics {
    pub fn run(&self) -> Result {
        let (count, mut calls) = catalog::load()?;
        calls.retain(|call| {
            self.prefixes.is_empty() || self.prefixes.iter().any(|prefix| call.intrinsic.starts_with(prefix))
        });
        let peers = Peers { ptxas: tools::cuda_home()?.join("bin/ptxas"), folder: tempfile::tempdir()? };
        let homes = HOMES.iter().map(|name| name.parse()).collect::<std::result::Result<Vec<Target>, _>>()?;
        let at_home = |(number, call)| {
            let mut tries =
                homes.iter().map(|&home| (home, compilers::warpsmith(number, call, Operands::Loaded, home)));
            tries.clone().find(|(_, compiled)| compiled.is_ok()).or_else(|| tries.next())
        };
        let ours = calls.iter().enumerate().filter_map(at_home).collect();
        let mut audit = Audit { calls, peers, ours, failures: Vec::new() };

        println!("LLVM 22 has {count} intrinsics. Comparing {} calls with llc-22.", audit.calls.len());
        let mut verdicts = BTreeMap::new();
        for &home in &homes {
            verdicts.extend(audit.compare(home, self.verbose)?);
            audit.check_constant_operands(home)?;
        }
        audit.summarize(&verdicts);
        let mut targets = 0;
        for target in Target::all() {
            if audit.peers.ptxas_knows(target)? {
                audit.check_requirements(target)?;
                targets += 1;
            }
        }
        println!("Checked the least target and PTX version of each call against ptxas, on {targets} targets.");
        audit.failures.iter().for_each(|failure| println!("{failure}"));
        if audit.failures.is_empty() { Ok(()) } else { Err(format!("{} failures", audit.failures.len()).into()) }
    }
}

fn texts<'a>(functions: impl IntoIterator<Item = (&'a usize, &'a Compiled)>) -> Vec<(usize, &'a str)> {
    functions.into_iter().filter_map(|(&number, compiled)| Some((number, &compiled.as_ref().ok()?.text[..]))).collect()
}

impl Audit {
    fn living_on(&self, home: Target) -> Vec<(usize, &Call)> {
        self.calls.iter().enumerate().filter(|&(number, _)| self.ours[number].0 == home).collect()
    }

    fn fail(&mut self, number: usize, problem: String) {
        self.failures.push(format!("{}: {problem}", self.calls[number].title()));
    }

    /// Assembles our functions, none of which may be rejected.
    fn assemble(&mut self, functions: &BTreeMap<usize, Compiled>, home: Target, context: &str) -> Result {
        for (number, complaint) in self.peers.rejected(texts(functions), (home, PtxVersion::NEWEST), Depth::Assemble)? {
            self.fail(number, format!("ptxas rejects our PTX{context}: {complaint}"));
        }
        Ok(())
    }

    fn compare(&mut self, home: Target, verbose: bool) -> Result<BTreeMap<usize, Verdict>> {
        let calls = self.living_on(home);
        let mut theirs = self.peers.llc(&calls, home)?;
        let ours = calls.iter().map(|&(number, _)| (number, self.ours[number].1.clone())).collect();
        let invalid = self.peers.rejected(texts(&theirs), (home, PtxVersion::NEWEST), Depth::Assemble)?;
        theirs.extend(invalid.into_iter().map(|(number, complaint)| (number, Err(format!("ptxas: {complaint}")))));
        self.assemble(&ours, home, "")?;

        let mut verdicts = BTreeMap::new();
        for (number, ours) in ours {
            let theirs = theirs.remove(&number).ok_or("llc left a function out")?;
            let [ours, theirs] = [ours, theirs].map(|compiled| compiled.map(|function| essence::of(&function.text)));
            let intrinsic = &self.calls[number].intrinsic;
            let reason =
                REASONS.iter().find(|(prefixes, _)| prefixes.iter().any(|prefix| intrinsic.starts_with(prefix)));
            let verdict = match (&ours, &theirs) {
                (Ok(ours), Ok(theirs)) if ours == theirs => Verdict::Same,
                (Ok(_), Err(_)) => Verdict::OnlyOurs,
                (Err(_), Err(_)) => Verdict::Neither,
                _ => reason.map_or(Verdict::Failure, |(_, reason)| Verdict::Differs(reason)),
            };
            let [ours, theirs] = [ours, theirs].map(|side| side.unwrap_or_else(|why| format!("refused ({why})")));
            let both = format!("\n    ours: {ours}\n    llc:  {theirs}");
            match verdict {
                Verdict::Failure => self.fail(number, format!("differs from llc{both}")),
                _ if verbose && verdict != Verdict::Same => println!("{}{both}", self.calls[number].title()),
                _ => {}
            }
            verdicts.insert(number, verdict);
        }
        Ok(verdicts)
    }

    /// PTX allows a literal for some operands and not for others.
    fn check_constant_operands(&mut self, home: Target) -> Result {
        let compile = |(number, call)| (number, compilers::warpsmith(number, call, Operands::Constant, home));
        let functions = self.living_on(home).into_iter().map(compile).collect();
        self.assemble(&functions, home, " for constant operands")
    }

    /// We must accept a call exactly where `ptxas` does, and ask for no later version than it needs.
    fn check_requirements(&mut self, target: Target) -> Result {
        let mut accepted: BTreeMap<PtxVersion, Vec<(usize, Function)>> = BTreeMap::new();
        let mut refused = Vec::new();
        for (number, call) in self.calls.iter().enumerate() {
            let Ok(at_home) = &self.ours[number].1 else { continue };
            match compilers::warpsmith(number, call, Operands::Loaded, target) {
                Ok(function) => accepted.entry(function.version).or_default().push((number, function)),
                Err(_) => refused.push((number, at_home.clone())),
            }
        }
        for (&version, functions) in &accepted {
            self.expect(functions, (target, version), true)?;
            let earlier = VERSIONS.into_iter().map(PtxVersion).rfind(|&earlier| earlier < version);
            if let Some(earlier) = earlier.filter(|&earlier| earlier >= target.least_ptx()) {
                self.expect(functions, (target, earlier), false)?;
            }
        }
        self.expect(&refused, (target, PtxVersion::NEWEST), false)
    }

    fn expect(&mut self, functions: &[(usize, Function)], setting: (Target, PtxVersion), are_valid: bool) -> Result {
        let texts = functions.iter().map(|(number, function)| (*number, &function.text[..])).collect();
        let rejected = self.peers.rejected(texts, setting, Depth::Check)?;
        let setting = format!("{} with PTX {}", setting.0, setting.1);
        for &(number, _) in functions {
            match (rejected.get(&number), are_valid) {
                (Some(complaint), true) => self.fail(number, format!("ptxas rejects it on {setting}: {complaint}")),
                (None, false) => self.fail(number, format!("we ask for more than {setting}, which ptxas accepts")),
                _ => {}
            }
        }
        Ok(())
    }

    /// An intrinsic counts under the worst verdict of those of its calls that either compiler takes.
    fn summarize(&self, verdicts: &BTreeMap<usize, Verdict>) {
        let mut by_intrinsic: BTreeMap<&str, BTreeSet<Verdict>> = BTreeMap::new();
        let mut counts: BTreeMap<Verdict, (usize, usize)> = BTreeMap::new();
        for (&number, &verdict) in verdicts {
            by_intrinsic.entry(&self.calls[number].intrinsic).or_default().insert(verdict);
            counts.entry(verdict).or_default().1 += 1;
        }
        for verdicts in by_intrinsic.values() {
            let worst = verdicts.iter().rfind(|&&verdict| verdict != Verdict::Neither);
            counts.entry(*worst.unwrap_or(&Verdict::Neither)).or_default().0 += 1;
        }
        println!("\n| intrinsics | calls | outcome |\n| ---: | ---: | --- |");
        for (verdict, (intrinsics, calls)) in counts {
            let outcome = match verdict {
                Verdict::Same => "the same instruction, modifiers and operand order".to_owned(),
                Verdict::Differs(reason) => format!("different: {reason}"),
                Verdict::OnlyOurs => "we compile it; llc fails, or `ptxas` rejects its PTX".to_owned(),
                Verdict::Neither => "we refuse it; llc fails, or `ptxas` rejects its PTX".to_owned(),
                Verdict::Failure => "different, with no stated reason".to_owned(),
            };
            println!("| {intrinsics} | {calls} | {outcome} |");
        }
        println!();
    }
}
