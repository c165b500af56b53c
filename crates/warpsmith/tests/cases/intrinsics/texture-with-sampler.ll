; ABOUT: a fetch with a sampler of its own needs the independent mode, which the module must name
; PTX-HAS: \.target sm_90, texmode_independent
; CUDA: error sampler of its own

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %texel = call {float, float, float, float} @llvm.nvvm.tex.3d.level.v4f32.f32(i64 1, i64 2, float 0.0, float 0.0, float 0.0, float 1.0)
  %red = extractvalue {float, float, float, float} %texel, 0
  store float %red, ptr %out
  ret void
}

declare {float, float, float, float} @llvm.nvvm.tex.3d.level.v4f32.f32(i64, i64, float, float, float, float)
