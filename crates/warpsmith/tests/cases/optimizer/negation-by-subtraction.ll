; ABOUT: subtracting from -0 is a negation, which costs an operand nothing; subtracting from +0 is none
; INPUT: 0.0 2.5
; OUTPUT: 0x80000000 -2.5 0 0x80008000
; PTX-COUNT -O1 -O3: 1 \bsub\.
; PTX-HAS -O1 -O3: \bneg\.f32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %out1 = getelementptr i32, ptr %out, i64 1
  %out2 = getelementptr i32, ptr %out, i64 2
  %out3 = getelementptr i32, ptr %out, i64 3
  %zero = load float, ptr %out
  %x = load float, ptr %out1
  %negative.zero = fsub float -0.0, %zero
  store float %negative.zero, ptr %out
  %negated = fsub float -0.0, %x
  %sum = call float @llvm.fma.f32(float %zero, float %x, float %negated)
  store float %sum, ptr %out1
  %positive.zero = fsub float 0.0, %zero
  store float %positive.zero, ptr %out2
  %half = fptrunc float %zero to half
  %negative.half = fsub half -0.0, %half
  %first = insertelement <2 x half> poison, half %negative.half, i32 0
  %both = insertelement <2 x half> %first, half %negative.half, i32 1
  store <2 x half> %both, ptr %out3
  ret void
}
