//! Runs a program on this machine's own processor with lli, to settle a dispute with llc.
//!
//! That shares neither the NVPTX back end with llc nor the simulator with both. `threads.ll` stands in for the GPU.

use std::fmt::Write;

use crate::compare::{Case, llvm_tool, pipe};
use crate::machine::{Memory, first_memory};

pub fn run(case: &Case<'_>, level: &str) -> Result<Memory, String> {
    let threads = case.program.threads;
    let (buffers, value) = first_memory(threads);
    let is_portable =
        |line: &&str| !(line.starts_with("target ") || line.starts_with("declare") && line.contains("nvvm"));
    let program = case.text.lines().filter(is_portable).collect::<Vec<_>>().join("\n");
    let mut module = program.replace("@llvm.nvvm.", "@host.").replace("ptx_kernel ", "");
    module += &format!("\n@host.threads = constant i32 {threads}\n{}", array("value", &value));
    let mut writes = String::new();
    for (name, bytes) in &buffers {
        module += &array(name, bytes);
        writes += &format!("  call i64 @write(i32 1, ptr @host.{name}, i64 {})\n", bytes.len());
    }
    module += &format!("define void @host.report() {{\n{writes}  ret void\n}}\n{}", include_str!("threads.ll"));
    let module = match level {
        "0" => module.into(),
        _ => pipe(llvm_tool("opt-22").arg(format!("-O{level}")), module)?,
    };
    pipe(llvm_tool("lli-22").arg("-O0"), module)
}

fn array(name: &str, bytes: &[u8]) -> String {
    let mut text = format!("@host.{name} = global [{} x i8] c\"", bytes.len());
    bytes.iter().for_each(|byte| write!(text, "\\{byte:02X}").expect("a string has room"));
    text + "\", align 256\n"
}
