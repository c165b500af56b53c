; ABOUT: nvcc reads three aligned words as four, so the array that holds them is padded
; OUTPUT: 6
; CUDA -O0: ok

@partials = internal addrspace(3) global [3 x i32] undef, align 16

define ptx_kernel void @test(ptr %out) {
  %second = getelementptr i32, ptr addrspace(3) @partials, i32 1
  %third = getelementptr i32, ptr addrspace(3) @partials, i32 2
  store i32 1, ptr addrspace(3) @partials
  store i32 2, ptr addrspace(3) %second
  store i32 3, ptr addrspace(3) %third
  call void @llvm.nvvm.barrier0()
  %a = load i32, ptr addrspace(3) @partials, align 16
  %b = load i32, ptr addrspace(3) %second
  %c = load i32, ptr addrspace(3) %third
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %c
  store i32 %sum, ptr %out
  ret void
}
