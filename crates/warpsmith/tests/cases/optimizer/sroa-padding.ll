; ABOUT: a struct with padding that passes through a slot is still copied by one vector access each way
; INPUT: 0xaabbcc01 2 3 4
; OUTPUT: 0xaabbcc01 2 3 4 0xaabbcc02 2 3 4
; PTX-COUNT -O1 -O3: 1 \bld\.global
; PTX-COUNT -O1 -O3: 1 \bst\.global
; PTX-LACKS -O1 -O3: \.local

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %flag = alloca i8
  %item = alloca { i8, i32, i64 }
  store i8 1, ptr %flag
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %item, ptr align 16 %out, i64 16, i1 false)
  %tag = load i8, ptr %item
  %step = load i8, ptr %flag
  %next = add i8 %tag, %step
  store i8 %next, ptr %item
  %copy = getelementptr i8, ptr %out, i64 16
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %copy, ptr align 8 %item, i64 16, i1 false)
  ret void
}
