//! Calls the `warpsmith` program in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_warpsmith");
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Defines `trials()` from functions that each take a fresh [`Folder`].
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let topic = module_path!().trim_start_matches("suite::");
            vec![$(libtest_mimic::Trial::test(format!("{topic}::{}", stringify!($test)), || {
                $test(&$crate::program::Folder::new());
                Ok(())
            })),*]
        }
    };
}
pub(crate) use trials;

/// A scratch folder that starts with a copy of each file of `examples/`.
pub struct Folder(TempDir);

/// What the program printed.
pub struct Said {
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for entry in fs::read_dir(Path::new(REPOSITORY).join("examples")).unwrap().flatten() {
            if entry.path().is_file() {
                fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
            }
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The program with these arguments, which are split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Said {
        finish(&mut self.command(line), b"", 0)
    }

    /// The command exits with `status` and an error that holds all the `phrases`, and it changes no file.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, phrases: &[&str]) -> Said {
        let before = self.contents();
        let said = finish(&mut self.command(line), b"", status);
        let stderr = &said.stderr;
        assert!(stderr.lines().any(|line| line.starts_with("error")), "{line}\n{stderr}");
        assert!(!stderr.contains("internal error"), "{line}\n{stderr}");
        for phrase in phrases {
            assert!(stderr.contains(phrase), "`{line}` does not say `{phrase}`:\n{stderr}");
        }
        assert!(before == self.contents(), "`{line}` changed a file");
        said
    }

    fn contents(&self) -> std::collections::BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        let small = |path: &Path| fs::metadata(path).is_ok_and(|metadata| metadata.len() < 1 << 20);
        paths.map(|path| (path.clone(), small(&path).then(|| fs::read(&path).ok()).flatten())).collect()
    }
}

/// Runs a command on `stdin`, and checks its exit status.
#[track_caller]
pub fn finish(command: &mut Command, stdin: &[u8], status: i32) -> Said {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin).unwrap();
    let done = child.wait_with_output().unwrap();
    let [stdout, stderr] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(done.status.code(), Some(status), "{command:?}\n{stderr}");
    Said { stdout, stderr }
}
