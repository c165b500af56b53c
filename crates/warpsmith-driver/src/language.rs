//! Which language an input is in.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use memchr::memmem;
use warpsmith_sdfg::is_gzip;

use crate::{decode_text, is_bitcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Llvm,
    Sdfg,
    Fusion,
    Ptx,
}

impl Language {
    /// Magic bytes outrank the name, and a name that says nothing leaves it to the text.
    pub fn of(name: &str, bytes: &[u8]) -> Self {
        match Path::new(name).extension().and_then(OsStr::to_str) {
            _ if is_bitcode(bytes) => Self::Llvm,
            _ if is_gzip(bytes) => Self::Sdfg,
            Some("ll" | "bc") => Self::Llvm,
            Some("sdfg" | "sdfgz") => Self::Sdfg,
            Some("py") => Self::Fusion,
            Some("ptx") => Self::Ptx,
            _ => Self::of_text(&decode_text(bytes)),
        }
    }

    fn of_text(text: &[u8]) -> Self {
        let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"//")).unwrap_or_default();
        let has = |word: &str| memmem::find(text, word.as_bytes()).is_some();
        match () {
            () if first.starts_with(b".version") => Self::Ptx,
            () if first.starts_with(b"{") => Self::Sdfg,
            () if has(".add_output(") && !has("define ") => Self::Fusion,
            () => Self::Llvm,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Llvm => "LLVM IR",
            Self::Sdfg => "an SDFG",
            Self::Fusion => "a fusion",
            Self::Ptx => "PTX",
        })
    }
}
