//! Input files, and what kind each one is.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use warpsmith_driver::{Input, Language, MAX_INPUT_BYTES};

use super::failure::{Failure, Result};

pub struct InputFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub language: Language,
}

impl InputFile {
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        paths.iter().map(|path| Self::read(path)).collect()
    }

    /// Reads a file, or standard input for `-`.
    fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let bytes = read_within_limit(path).map_err(Failure::cannot("read", path))?;
        Ok(Self { language: Language::of(&name, &bytes), name, bytes })
    }

    pub fn as_input(&self) -> Input<'_> {
        Input { name: &self.name, bytes: &self.bytes, is_library: false }
    }
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let limit = MAX_INPUT_BYTES as u64;
    let too_large = || io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20));
    let (reader, size): (Box<dyn Read>, u64) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    if size > limit {
        return Err(too_large());
    }
    // A pipe states no size.
    let mut bytes = Vec::with_capacity(size as usize);
    if reader.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}
