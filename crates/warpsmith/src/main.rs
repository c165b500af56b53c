//! The `warpsmith` program.

fn main() -> std::process::ExitCode {
    warpsmith::cli::main(std::env::args_os().collect()).into()
}
