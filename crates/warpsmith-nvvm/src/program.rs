//! What an `nvvmProgram` holds and does, in safe Rust.

use warpsmith_driver::{Input, Options, Product};

use crate::options::{self, ONLY_LINE_TABLES};
use crate::status::Status;

#[derive(Default)]
pub struct Program {
    modules: Vec<Module>,
    /// From the last compilation, and empty if that failed.
    pub ptx: String,
    /// From the last compilation or verification.
    pub log: String,
}

struct Module {
    name: String,
    bytes: Vec<u8>,
    is_lazy: bool,
}

impl Program {
    /// Copies the bytes, which the host may free at once. Nothing reads them until the program is compiled or verified.
    pub fn add_module(&mut self, name: String, module: &[u8], is_lazy: bool) -> Result<(), Status> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(module.len()).map_err(|_| Status::OutOfMemory)?;
        bytes.extend_from_slice(module);
        self.modules.push(Module { name, bytes, is_lazy });
        Ok(())
    }

    pub fn verify(&mut self, words: &[String]) -> Result<(), Status> {
        self.run(words, Product::Nothing, Status::InvalidIr).map(drop)
    }

    pub fn compile(&mut self, words: &[String]) -> Result<(), Status> {
        self.ptx.clear();
        self.ptx = self.run(words, Product::Ptx, Status::Compilation)?;
        if words.iter().any(|word| word == "-g") {
            self.log += &format!("{ONLY_LINE_TABLES}\n");
        }
        Ok(())
    }

    /// Replaces the log. An error in the input gives the status `refusal`.
    fn run(&mut self, words: &[String], product: Product, refusal: Status) -> Result<String, Status> {
        self.log.clear();
        if self.modules.iter().all(|module| module.is_lazy) {
            return Err(Status::NoModuleInProgram);
        }
        let options = options::parse(words).map_err(|why| {
            self.log = format!("error: {why}\n");
            Status::InvalidOption
        })?;
        let inputs =
            self.modules.iter().map(|Module { name, bytes, is_lazy }| Input { name, bytes, is_library: *is_lazy });
        match warpsmith_driver::compile_llvm(&inputs.collect::<Vec<_>>(), &Options { product, ..options }) {
            Ok(output) => {
                self.log.extend(output.warnings.iter().flat_map(|warning| [warning, "\n"]));
                Ok(output.text)
            }
            Err(error) => {
                self.log = error.report + "\n";
                Err(if error.message.starts_with("NVVM IR version") { Status::IrVersionMismatch } else { refusal })
            }
        }
    }
}
