//! Compile time through the libNVVM interface, ours beside NVIDIA's.

use std::ffi::{CString, c_char, c_int, c_void};
use std::{fs, ptr};

use libloading::Library;

use super::cases::Form;
use super::{Comparison, Context};
use crate::Result;

const RUNS: usize = 7;

type Program = *mut c_void;
type Lifetime = unsafe extern "C" fn(*mut Program) -> c_int;
type AddModule = unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int;

pub fn beside_libnvvm(context: &Context) -> Result {
    let theirs = context.cuda_home.join("lib/libnvvm.so.4");
    // SAFETY: both are libNVVM libraries, whose initializers ask nothing of us.
    let (ours, theirs) = unsafe { (Library::new(&context.products.nvvm_library)?, Library::new(theirs)?) };
    let libdevice = fs::read(context.cuda_home.join("nvvm/libdevice/libdevice.10.bc"))?;
    let mut table = Comparison::new("Numba's IR and libdevice to PTX", "libNVVM");
    // NVIDIA's library reads only the dialect of LLVM 7, which only Numba writes.
    for case in context.cases.iter().filter(|case| case.is_from("numba")) {
        let modules: Vec<_> = case.modules(Form::Raw).iter().map(fs::read).collect::<std::io::Result<_>>()?;
        let options = case.nvvm_options.iter().map(|option| Ok(CString::new(option.as_str())?));
        let options: Vec<_> = options.collect::<Result<_>>()?;
        let median_seconds = |library| -> Result<f64> {
            let mut times = [0.0; RUNS];
            for time in &mut times {
                let start = process_seconds();
                compile(library, &modules, &libdevice, &options).map_err(|why| format!("{}: {why}", case.name))?;
                *time = process_seconds() - start;
            }
            times.sort_by(f64::total_cmp);
            Ok(times[RUNS / 2])
        };
        table.add(&case.name, median_seconds(&ours)?, median_seconds(&theirs)?)?;
    }
    table.finish(context)
}

fn compile(library: &Library, modules: &[Vec<u8>], libdevice: &[u8], options: &[CString]) -> Result {
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let mut program = ptr::null_mut();
    // SAFETY: the types are those of `nvvm.h`, and each buffer is passed with its own length.
    let status = unsafe {
        let add = |name: &[u8], program, module: &[u8]| {
            library.get::<AddModule>(name).map(|add| add(program, module.as_ptr(), module.len(), ptr::null()))
        };
        let mut status = library.get::<Lifetime>(b"nvvmCreateProgram")?(&mut program);
        for module in modules {
            status |= add(b"nvvmAddModuleToProgram", program, module)?;
        }
        status |= add(b"nvvmLazyAddModuleToProgram", program, libdevice)?;
        status |= library.get::<Compile>(b"nvvmCompileProgram")?(program, options.len() as c_int, options.as_ptr());
        status | library.get::<Lifetime>(b"nvvmDestroyProgram")?(&mut program)
    };
    if status == 0 { Ok(()) } else { Err("the compilation failed".into()) }
}

fn process_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
