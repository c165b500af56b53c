//! The PTX that `run` launches, and errors that point into it.

use warpsmith_driver::{Language, Product, decode_text};
use warpsmith_ir::{Diagnostic, Sources};
use warpsmith_runtime::{Device, Error, Fault};

use crate::cli::compile::Flags;
use crate::cli::failure::{Failure, Result};
use crate::cli::input::InputFile;

pub struct Ptx {
    name: String,
    pub text: String,
}

impl Ptx {
    /// The one file that is PTX already, or else what the files compile to.
    pub fn of(files: &[InputFile], flags: &Flags, device: &dyn Device) -> Result<Self> {
        Ok(match files {
            [InputFile { language: Language::Ptx, name, bytes }] => {
                Self { name: name.clone(), text: String::from_utf8_lossy(&decode_text(bytes)).into_owned() }
            }
            _ => Self::compiled(&files[0], flags.compile(files, &[], Product::Ptx, Some(device))?.text),
        })
    }

    pub fn compiled(from: &InputFile, text: String) -> Self {
        Self { name: format!("<PTX of {}>", from.name), text }
    }

    pub fn explain(&self, error: Error) -> Failure {
        let (diagnostic, offset, label) = match error {
            Error::Ptx(error) => (Diagnostic::error(error.message), error.offset, String::new()),
            Error::Fault(fault) => {
                let Fault { kind, detail, function, block, thread, ptx_line, source } = *fault;
                let message = format!("{kind} in `{function}`, block {block}, thread {thread}: {detail}");
                let label = source.map(|source| format!("from {source}")).unwrap_or_default();
                (Diagnostic::error(message), self.first_word_of(ptx_line), label)
            }
            other => return Failure::new(other),
        };
        let mut sources = Sources::default();
        let located = match sources.add(self.name.clone(), self.text.as_bytes().into(), true) {
            Ok(source) => diagnostic.label(source.start.advanced(offset), label),
            Err(_) => diagnostic,
        };
        Failure::rendered(located.render(&sources))
    }

    fn first_word_of(&self, line: u32) -> usize {
        let start: usize = self.text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
        self.text.len() - self.text[start..].trim_start().len()
    }
}
