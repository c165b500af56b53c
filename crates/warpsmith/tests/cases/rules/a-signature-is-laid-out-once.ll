; ABOUT: declaration, definition, direct call, prototype and return agree that a short pointer has 32 bits
; FLAGS: --short-pointers
; OUTPUT: 42
; PTX-COUNT: 2 \.func \(\.param \.b32 \S+\) next\(\s+\.param \.b32 \S+\s+\)
; PTX-HAS: \.callprototype \(\.param \.b32 _\) _ \(\.param \.b32 _\)
; PTX-LACKS: \.param \.b64|st\.param\.b64
; CUDA -O1: ok

target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [3 x i32] undef
@callee = addrspace(1) global ptr @next

define ptr addrspace(3) @next(ptr addrspace(3) %word) noinline {
  %next = getelementptr i32, ptr addrspace(3) %word, i32 1
  ret ptr addrspace(3) %next
}

define ptx_kernel void @test(ptr %out) {
  store i32 42, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @tile, i32 2)
  %callee = load volatile ptr, ptr addrspace(1) @callee
  %second = call ptr addrspace(3) @next(ptr addrspace(3) @tile)
  %third = call ptr addrspace(3) %callee(ptr addrspace(3) %second)
  %value = load i32, ptr addrspace(3) %third
  store i32 %value, ptr %out
  ret void
}
