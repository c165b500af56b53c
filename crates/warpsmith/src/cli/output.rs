//! Output files that are either written whole or left as they were.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::failure::{Failure, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Writes one file, or standard output for `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result {
    if path == "-" { print(bytes) } else { write_together(&[(path.to_owned(), bytes)]) }
}

/// Writes several files into a folder, which it makes if need be.
pub fn write_in_folder(folder: &Path, files: &[(PathBuf, &[u8])]) -> Result {
    fs::create_dir_all(folder).map_err(Failure::cannot("create", folder))?;
    write_together(files)
}

/// Replaces no file until all are on the disk.
fn write_together(files: &[(PathBuf, &[u8])]) -> Result {
    let stage = |(path, bytes): &(PathBuf, &[u8])| stage(path, bytes).map_err(Failure::cannot("write", path));
    for (temporary, path) in files.iter().map(stage).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        temporary.persist(&path).map_err(|error| Failure::cannot("write", &path)(error.error))?;
    }
    Ok(())
}

/// Writes to standard output. A reader that has seen enough, like `head`, is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if nobody reads that.
pub fn note(line: impl Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Refuses an output that is one of the inputs, under whatever name.
pub fn spare_inputs<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result {
    let Some(real) = output.canonicalize().ok().filter(|real| real.is_file()) else { return Ok(()) };
    if inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        return Err(Failure::usage(format!("the output `{}` would overwrite an input", output.display())));
    }
    Ok(())
}

/// Puts the bytes in a temporary file, and returns it with the name to give it. What cannot be replaced by renaming
/// is written at once.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let Some(path) = replaceable_file(path) else {
        return File::options().append(true).open(path)?.write_all(bytes).map(|()| None);
    };
    let create = |name: &Path| File::create_new(name); // With the permissions of any new file.
    let folder = path.parent().unwrap_or(&path);
    let mut temporary = tempfile::Builder::new().prefix(".warpsmith").make_in(folder, create)?;
    match File::options().write(true).open(&path) {
        Ok(old) => temporary.as_file().set_permissions(old.metadata()?.permissions())?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    temporary.write_all(bytes)?;
    Ok(Some((temporary, path)))
}

/// The regular file, existing or not, that `path` names once links are followed. A device or a pipe is none, nor is
/// an open descriptor like `/dev/stdout`, whose owner would not see a new file.
fn replaceable_file(path: &Path) -> Option<PathBuf> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return None;
    }
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Some(path) };
        path.pop();
        if path.canonicalize().is_ok_and(|folder| folder.starts_with("/proc")) {
            return None;
        }
        path.push(target);
    }
    None
}
