; ABOUT: internal variables that hold each other's addresses, and names like those that the writer makes up
; OUTPUT: 2 7
; CUDA: error leads back to its own address

target triple = "nvptx64-nvidia-cuda"

@first = internal addrspace(1) global { ptr, i32 } { ptr addrspacecast (ptr addrspace(1) @"$param0" to ptr), i32 1 }
@"$param0" = internal addrspace(1) global { ptr, i32 } { ptr addrspacecast (ptr addrspace(1) @first to ptr), i32 2 }
@function_name = internal addrspace(1) global i32 7

define ptx_kernel void @test(ptr %out) {
  %first = load volatile ptr, ptr addrspace(1) @"$param0"
  %next = load volatile ptr, ptr %first
  %field = getelementptr { ptr, i32 }, ptr %next, i32 0, i32 1
  %value = load volatile i32, ptr %field
  store i32 %value, ptr %out
  %other = load volatile i32, ptr addrspace(1) @function_name
  %second = getelementptr i32, ptr %out, i64 1
  store i32 %other, ptr %second
  ret void
}
