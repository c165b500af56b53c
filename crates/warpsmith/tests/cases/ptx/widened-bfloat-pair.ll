; ABOUT: the high `bfloat` of a word becomes a `float` by one mask
; INPUT: 0xc0204040
; OUTPUT: 3.0 -2.5
; PTX-HAS: \band\.b32 .*(-65536|4294901760)

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %pair = load <2 x bfloat>, ptr %out
  %wide = fpext <2 x bfloat> %pair to <2 x float>
  store <2 x float> %wide, ptr %out
  ret void
}
