//! The part of the CUDA driver API that we call, found at run time so that the build needs no CUDA.
//!
//! The signatures and constants are those of `cuda.h`. The tests build a mock driver against that header.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use libloading::Library;

use crate::Error;

pub const MULTIPROCESSOR_COUNT: c_int = 16;
pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;
pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;
pub const JIT_OPTIMIZATION_LEVEL: c_int = 7;

/// A `CUcontext`, `CUmodule`, `CUfunction`, `CUstream` or `CUevent`.
pub type Handle = *mut c_void;

/// Declares a method for each function of the driver, which turns its `CUresult` into a `Result`.
macro_rules! driver_functions {
    ($($method:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {
        pub struct Driver {
            $($method: unsafe extern "system" fn($($type),*) -> c_int,)*
            error_name: ErrorText,
            error_string: ErrorText,
            /// Keeps the functions above loaded.
            _library: Library,
        }

        impl Driver {
            pub fn load(path: &OsStr) -> Result<Self, libloading::Error> {
                // SAFETY: the library is the CUDA driver, and each symbol is given the type that `cuda.h` declares.
                unsafe {
                    let library = Library::new(path)?;
                    Ok(Self {
                        $($method: *library.get(stringify!($symbol).as_bytes())?,)*
                        error_name: *library.get(b"cuGetErrorName")?,
                        error_string: *library.get(b"cuGetErrorString")?,
                        _library: library,
                    })
                }
            }

            $(
                /// # Safety
                /// The arguments must be valid as the driver's manual describes.
                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $method(&self, $($argument: $type),*) -> Result<(), Error> {
                    // SAFETY: the caller answers for the arguments.
                    self.check(stringify!($symbol), unsafe { (self.$method)($($argument),*) })
                }
            )*
        }
    };
}

type ErrorText = unsafe extern "system" fn(c_int, *mut *const c_char) -> c_int;

driver_functions! {
    init = cuInit(flags: c_uint);
    device = cuDeviceGet(device: *mut c_int, ordinal: c_int);
    device_name = cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int);
    device_attribute = cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    retain_context = cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    release_context = cuDevicePrimaryCtxRelease_v2(device: c_int);
    set_context = cuCtxSetCurrent(context: Handle);
    synchronize = cuCtxSynchronize();
    allocate = cuMemAlloc_v2(address: *mut u64, size: usize);
    free = cuMemFree_v2(address: u64);
    write = cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize);
    read = cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize);
    copy = cuMemcpyDtoD_v2(to: u64, from: u64, size: usize);
    fill_8 = cuMemsetD8_v2(to: u64, value: u8, count: usize);
    fill_16 = cuMemsetD16_v2(to: u64, value: u16, count: usize);
    fill_32 = cuMemsetD32_v2(to: u64, value: u32, count: usize);
    fill_rows_32 = cuMemsetD2D32_v2(to: u64, pitch: usize, value: u32, width: usize, height: usize);
    load_module = cuModuleLoadDataEx(
        module: *mut Handle, image: *const c_char, count: c_uint, options: *mut c_int, values: *mut *mut c_void);
    unload_module = cuModuleUnload(module: Handle);
    function = cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    set_function_attribute = cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    launch = cuLaunchKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: Handle, parameters: *mut *const u8, extra: *mut *mut c_void);
    launch_cooperative = cuLaunchCooperativeKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: Handle, parameters: *mut *const u8);
    create_event = cuEventCreate(event: *mut Handle, flags: c_uint);
    destroy_event = cuEventDestroy_v2(event: Handle);
    record_event = cuEventRecord(event: Handle, stream: Handle);
    // Not the `_v2` that `cuda.h` now selects, which older drivers lack.
    elapsed_time = cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
}

impl Driver {
    fn check(&self, function: &str, status: c_int) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        let text = |describe: ErrorText| {
            let mut text = ptr::null();
            // SAFETY: the driver stores a static C string, or null for a status that it does not know.
            unsafe {
                describe(status, &mut text);
                if text.is_null() { format!("status {status}") } else { CStr::from_ptr(text).to_string_lossy().into() }
            }
        };
        Err(Error::Driver(format!("{function} failed: {} ({})", text(self.error_string), text(self.error_name))))
    }
}
