//! Input files, and what kind each one is.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use warpsmith_driver::{Input, MAX_INPUT_BYTES, decode_text, is_bitcode};

use super::failure::{Failure, Result};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub struct InputFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_ptx: bool,
}

impl InputFile {
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        paths.iter().map(|path| Self::read(path)).collect()
    }

    /// Reads a file, or standard input for `-`. Its first bytes outrank its name.
    fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let bytes = read_within_limit(path).map_err(Failure::cannot("read", path))?;
        let unsupported = |kind| Failure::new(format!("`{name}`: {kind} are not supported; give LLVM IR (.ll or .bc)"));
        let is_ptx = match path.extension().and_then(|extension| extension.to_str()) {
            _ if is_bitcode(&bytes) => false,
            _ if bytes.starts_with(GZIP_MAGIC) => return Err(unsupported("SDFGs and other compressed files")),
            Some("sdfg" | "sdfgz") => return Err(unsupported("SDFGs")),
            Some("py") => return Err(unsupported("fusions")),
            extension => extension == Some("ptx") || starts_like_ptx(&decode_text(&bytes)),
        };
        Ok(Self { name, bytes, is_ptx })
    }

    pub fn as_llvm(&self) -> Result<Input<'_>> {
        if self.is_ptx {
            let help = "help: only `warpsmith run` takes PTX, and only as its one input";
            return Err(Failure::new(format!("`{}` is PTX, not LLVM IR\n{help}", self.name)));
        }
        Ok(Input { name: &self.name, bytes: &self.bytes, is_library: false })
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

/// After its comments, PTX always starts with `.version`.
fn starts_like_ptx(text: &[u8]) -> bool {
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    lines.find(|line| !line.is_empty() && !line.starts_with(b"//")).is_some_and(|line| line.starts_with(b".version"))
}
