; ABOUT: what a kernel printed and stored before it trapped is kept
; PRINTS: the word is 7
; FAULT: trap in `test`
; INPUT: 7
; OUTPUT: 8
; CUDA -O1: ok

@format = private constant [16 x i8] c"the word is %d\0A\00"

define ptx_kernel void @test(ptr %out) {
  %count = call i32 @vprintf(ptr @format, ptr %out)
  store volatile i32 8, ptr %out
  call void @llvm.trap()
  unreachable
}

declare i32 @vprintf(ptr, ptr)
declare void @llvm.trap()
