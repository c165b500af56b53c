; ABOUT: Numba declares libdevice's procedures as returning a pointer
; INPUT: 0.5
; OUTPUT: 0.4794255~1e-6 0.8775826~1e-6

declare i8* @__nv_sincosf(float, float*, float*)

define ptx_kernel void @test(float* %out) {
  %angle = load float, float* %out
  %cosine = getelementptr float, float* %out, i32 1
  %none = call i8* @__nv_sincosf(float %angle, float* %out, float* %cosine)
  ret void
}
