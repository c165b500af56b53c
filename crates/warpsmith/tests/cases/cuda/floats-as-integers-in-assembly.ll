; ABOUT: assembly may use an integer instruction on a float's register, as Triton's does
; INPUT: 1.5
; OUTPUT: 2.5
; CUDA -O1: ok

define ptx_kernel void @test(ptr %out) {
  %x = load float, ptr %out
  %y = call float asm "mov.u32 $0, 0x3f800000; add.f32 $0, $0, $1;", "=&f,f"(float %x)
  store float %y, ptr %out
  ret void
}
