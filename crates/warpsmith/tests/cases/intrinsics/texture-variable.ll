; ABOUT: a texture and a surface that are variables, reached through their handles
; PTX-HAS: \.texref image;
; PTX-HAS: tex\.a2d\.v4\.f32\.f32
; PTX-HAS: sust\.b\.2d\.b32\.trap
; CUDA: error texture or surface reference

target triple = "nvptx64-nvidia-cuda"

@image = addrspace(1) global i64 0
@canvas = addrspace(1) global i64 0

!nvvm.annotations = !{!0, !1}
!0 = !{ptr addrspace(1) @image, !"texture", i32 1}
!1 = !{ptr addrspace(1) @canvas, !"surface", i32 1}

define ptx_kernel void @test(ptr %out) {
  %texture = call i64 @llvm.nvvm.texsurf.handle.p1(metadata !0, ptr addrspace(1) @image)
  %texel = call {float, float, float, float} @llvm.nvvm.tex.unified.2d.array.v4f32.f32(i64 %texture, i32 1, float 0.5, float 0.25)
  %red = extractvalue {float, float, float, float} %texel, 0
  %bits = bitcast float %red to i32
  %surface = call i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1) @canvas)
  call void @llvm.nvvm.sust.b.2d.i32.trap(i64 %surface, i32 0, i32 0, i32 %bits)
  ret void
}

declare i64 @llvm.nvvm.texsurf.handle.p1(metadata, ptr addrspace(1))
declare {float, float, float, float} @llvm.nvvm.tex.unified.2d.array.v4f32.f32(i64, i32, float, float)
declare i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1))
declare void @llvm.nvvm.sust.b.2d.i32.trap(i64, i32, i32, i32)
