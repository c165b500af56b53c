; ABOUT: `llvm.vp.*` acts only on the lanes that are on and below the length
; BITCODE: bitcode/predicated-vectors.22.bc
; INPUT: 12 0 4 3  9 9 9 9
; OUTPUT: 12 0 4 3  2 9 6 9  116  12 -1 -1 -1

define ptx_kernel void @test(ptr %out) {
  %all = call <4 x i32> @llvm.vp.load.v4i32.p0(ptr %out, <4 x i1> splat (i1 true), i32 4)
  %mask = call <4 x i1> @llvm.vp.icmp.v4i32(<4 x i32> %all, <4 x i32> zeroinitializer, metadata !"ne", <4 x i1> splat (i1 true), i32 4)
  %quotients = call <4 x i32> @llvm.vp.sdiv.v4i32(<4 x i32> splat (i32 24), <4 x i32> %all, <4 x i1> %mask, i32 3)
  %floats = call <4 x float> @llvm.vp.sitofp.v4f32.v4i32(<4 x i32> %quotients, <4 x i1> %mask, i32 3)
  %sizes = call <4 x float> @llvm.vp.fabs.v4f32(<4 x float> %floats, <4 x i1> %mask, i32 3)
  %back = fptosi <4 x float> %sizes to <4 x i32>
  %out4 = getelementptr i32, ptr %out, i64 4
  call void @llvm.vp.store.v4i32.p0(<4 x i32> %back, ptr %out4, <4 x i1> %mask, i32 3)
  %sum = call i32 @llvm.vp.reduce.add.v4i32(i32 100, <4 x i32> %all, <4 x i1> %mask, i32 3)
  %out8 = getelementptr i32, ptr %out, i64 8
  store i32 %sum, ptr %out8
  %merged = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %mask, <4 x i32> %all, <4 x i32> splat (i32 -1), i32 2)
  %out9 = getelementptr i32, ptr %out, i64 9
  store <4 x i32> %merged, ptr %out9, align 4
  ret void
}
