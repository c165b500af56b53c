//! `cargo xtask judge`: every check of `../shared/tools` that is not a timing.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;

use crate::Result;
use crate::process::{is_installed, run};
use crate::tools::{self, Build, SHARED};

/// A tool and its arguments. `PTX` is a scratch folder, and a word that ends in `*` is the files that begin so.
/// A run with `--sanitize` checks the results too.
const CHECKS: &[&str] = &[
    "judge.py regressions SHARED/regressions",
    "judge.py regressions --via cuda SHARED/regressions/inline-asm-* SHARED/regressions/kernel-pointer-* \
     SHARED/regressions/shared-address-*",
    "judge.py compile SHARED/corpus --ptx PTX",
    "resources.py SHARED/corpus --ptx PTX",
    "judge.py run --via llc SHARED/corpus",
    "judge.py run --via nvvm SHARED/corpus",
    "judge.py run --via cuda SHARED/corpus",
    "judge.py run SHARED/corpus --sanitize",
    "judge.py run-peers SHARED/corpus --sanitize",
    "judge.py sdfg SHARED/sdfg --sanitize",
    "judge.py fusion SHARED/fusion --sanitize",
    "judge.py bitcode SHARED/corpus",
    "judge.py modules SHARED/public SHARED/modules",
];

/// Versions of LLVM that write typed pointers, and can assemble the Numba cases.
const OLD_LLVM: [u32; 2] = [9, 14];

#[derive(Args)]
pub struct Judge {
    #[command(flatten)]
    build: Build,
}

impl Judge {
    pub fn run(self) -> Result {
        if !Path::new(SHARED).is_dir() {
            return Err(format!("there is no {SHARED} to judge by").into());
        }
        if !is_installed("llvm-as-22") {
            return Err("the bitcode check needs llvm-as-22, from Debian's llvm-22".into());
        }
        let mut checks: Vec<_> = CHECKS.iter().map(|&check| (check, "llvm-as-22".into())).collect();
        if is_installed("micromamba") {
            for version in OLD_LLVM {
                checks.push(("judge.py bitcode SHARED/corpus/numba", tools::old_llvm_as(version)?));
            }
        } else {
            eprintln!("warning: without micromamba, the bitcode of LLVM {OLD_LLVM:?} goes unchecked");
        }

        let (cuda_home, numpy, products) = (tools::cuda_home()?, tools::numpy()?, self.build.run()?);
        let scratch = tempfile::tempdir()?;
        let mut failures = Vec::new();
        for (check, llvm_as) in checks {
            let mut command = Command::new("python3");
            for word in format!("SHARED/tools/{check}").replace("SHARED", SHARED).split(' ') {
                match word.strip_suffix('*') {
                    Some(prefix) => command.args(files_beginning(prefix)?),
                    None => command.arg(if word == "PTX" { scratch.path() } else { Path::new(word) }),
                };
            }
            command.envs([("CUDA_HOME", &cuda_home), ("PYTHONPATH", &numpy), ("LLVM_AS", &llvm_as)]);
            command.envs([("WARPSMITH", &products.program), ("WARPSMITH_NVVM", &products.nvvm_library)]);
            failures.extend(run(&mut command).err().map(|failure| failure.to_string()));
        }
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n       ").into()) }
    }
}

fn files_beginning(prefix: &str) -> Result<Vec<PathBuf>> {
    let folder = Path::new(prefix).parent().ok_or("a pattern needs a folder")?;
    let files = folder.read_dir()?.flatten().map(|entry| entry.path());
    Ok(files.filter(|file| file.to_string_lossy().starts_with(prefix)).collect())
}
