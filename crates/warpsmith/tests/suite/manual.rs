//! Runs the `console` blocks of the README and of each page of the manual, in a folder that holds `examples/`.
//!
//! A line that starts with `$` is a command for bash. The lines after it must appear in its output, in order, with
//! `...` standing for anything. It must fail if and only if one of them starts with `error`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::Trial;

use crate::program::{Folder, PROGRAM, REPOSITORY, finish};

/// A page is ignored if the command beside it fails: it needs a compiler that `cargo xtask test` does not install.
const NEEDS: [(&str, &str); 2] =
    [("clang", "clang++-22 --version"), ("rustc", "test -d $(rustc --print sysroot)/lib/rustlib/src")];

struct Step {
    command: String,
    shown: Vec<String>,
}

pub fn trials() -> Vec<Trial> {
    let root = Path::new(REPOSITORY);
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let trial = |page: PathBuf| {
        let (name, steps) = (page.file_stem()?.to_str()?, steps(&fs::read_to_string(&page).unwrap()));
        let is_met = |need| Command::new("bash").args(["-c", need]).output().unwrap().status.success();
        let lacks_a_tool = NEEDS.iter().any(|&(page, need)| page == name && !is_met(need));
        (!steps.is_empty())
            .then(|| Trial::test(format!("manual::{name}"), move || run(&steps)).with_ignored_flag(lacks_a_tool))
    };
    pages.chain([root.join("README.md")]).filter_map(trial).collect()
}

fn steps(page: &str) -> Vec<Step> {
    let (page, mut steps) = (page.replace("\\\n", ""), Vec::new());
    for line in page.split("```console\n").skip(1).flat_map(|rest| rest.lines().take_while(|line| *line != "```")) {
        match line.strip_prefix("$ ") {
            Some(command) => {
                steps.push(Step { command: command.replace("cargo run --release --", "warpsmith"), shown: Vec::new() })
            }
            None => steps.last_mut().expect("a block starts with a command").shown.push(line.to_owned()),
        }
    }
    steps
}

fn run(steps: &[Step]) -> Result<(), libtest_mimic::Failed> {
    let folder = Folder::new();
    finish(Command::new("cp").arg("-r").arg(Path::new(REPOSITORY).join("examples")).arg(folder.path("")), b"", 0);
    let path = format!("{}:{}", Path::new(PROGRAM).parent().unwrap().display(), env::var("PATH").unwrap());
    for Step { command, shown } in steps {
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(folder.path(""));
        // The manual shows what the simulator prints.
        bash.env("PATH", &path).env("CUDA_VISIBLE_DEVICES", "").env_remove("CARGO_TARGET_DIR");
        let done = bash.output().unwrap();
        let output = String::from_utf8_lossy(&done.stdout);
        let mut pieces = shown.iter().flat_map(|line| line.split("..."));
        let is_shown = pieces.try_fold(&*output, |rest, piece| Some(rest.split_once(piece.trim())?.1)).is_some();
        if !is_shown || done.status.success() == shown.iter().any(|line| line.starts_with("error")) {
            return Err(format!("`{command}` ended with {}, and printed\n{output}", done.status).into());
        }
    }
    Ok(())
}
