//! A kernel for `nvptx64-nvidia-cuda`. `docs/rustc.md` builds and runs it.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { nvptx::trap() }
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn saxpy(n: i32, a: f32, x: *const f32, y: *mut f32) {
    unsafe {
        let i = (nvptx::_block_idx_x() * nvptx::_block_dim_x() + nvptx::_thread_idx_x()) as usize;
        if i < n as usize {
            *y.add(i) += a * *x.add(i);
        }
    }
}
