; ABOUT: a rounding mode keeps ptxas from fusing a product and a sum that the input rounds apart
; INPUT: 0x3f800800 0xbf801000
; OUTPUT: 0 0xbf801000
; PTX-HAS: \bmul\.rn\.f32
; PTX-HAS: \badd\.rn\.f32
; CUDA -O1: ok

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %second = getelementptr float, ptr %out, i64 1
  %x = load float, ptr %out
  %y = load float, ptr %second
  %square = fmul float %x, %x
  %sum = fadd float %square, %y
  store float %sum, ptr %out
  ret void
}
