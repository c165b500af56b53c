; ABOUT: a struct that starts with a shared address stands for that address, as in Triton's warp specialization
; INPUT: 7
; OUTPUT: 8

target triple = "nvptx64-nvidia-cuda"

@cell = internal addrspace(3) global i32 undef

define ptx_kernel void @test(ptr %out) {
  %old = load i32, ptr %out
  store i32 %old, ptr addrspace(3) @cell
  %buffer = insertvalue { ptr addrspace(3), i32 } { ptr addrspace(3) @cell, i32 0 }, i32 %old, 1
  call void asm sideeffect "red.shared.add.u32 [$0], 1;", "r"({ ptr addrspace(3), i32 } %buffer)
  %new = load i32, ptr addrspace(3) @cell
  store i32 %new, ptr %out
  ret void
}
