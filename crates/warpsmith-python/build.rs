//! Shows maturin where the libNVVM stand-in is, so that the wheel holds it.
//!
//! It cannot be part of the extension module, which loads only into Python. Cargo builds it as our dependency, but tells
//! nobody its path, and maturin packs extra files only from `OUT_DIR`. So this leaves a link there, which leads to the
//! library by the time that the build is over.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(target_os = "linux")]
    {
        const LIBRARY: &str = "libwarpsmith_nvvm.so";
        let link = std::path::Path::new(&std::env::var_os("OUT_DIR").expect("Cargo sets it")).join(LIBRARY);
        if !link.is_symlink() {
            std::os::unix::fs::symlink(format!("../../../deps/{LIBRARY}"), link)?;
        }
    }
    Ok(())
}
