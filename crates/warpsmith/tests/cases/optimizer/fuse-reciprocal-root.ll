; ABOUT: the reciprocal of a root is one instruction only if the root is approximate
; INPUT: 16.0 4.0
; OUTPUT: 0.25~1e-7 0.5
; PTX-COUNT -O1 -O3: 1 \brsqrt\.approx\.f32
; PTX-COUNT -O1 -O3: 1 \bsqrt\.
; PTX-HAS: \bsqrt\.rn\.f32
; CUDA: ok

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %out1 = getelementptr float, ptr %out, i64 1
  %x = load float, ptr %out
  %y = load float, ptr %out1
  %rough = call float @llvm.nvvm.sqrt.approx.f(float %x)
  %exact = call float @llvm.sqrt.f32(float %y)
  %over.rough = fdiv float 1.0, %rough
  %over.exact = fdiv float 1.0, %exact
  store float %over.rough, ptr %out
  store float %over.exact, ptr %out1
  ret void
}
