; ABOUT: a 2 by 3 matrix is loaded with a stride, multiplied by its transpose, and stored with a stride
; INPUT: 1.0 4.0 0 2.0 5.0 0 3.0 6.0
; OUTPUT: 14.0 32.0 0 2.0 32.0 77.0 3.0 6.0

define ptx_kernel void @test(ptr %out) {
  %wide = call <6 x float> @llvm.matrix.column.major.load.v6f32.i64(ptr %out, i64 3, i1 false, i32 2, i32 3)
  %tall = call <6 x float> @llvm.matrix.transpose.v6f32(<6 x float> %wide, i32 2, i32 3)
  %square = call <4 x float> @llvm.matrix.multiply.v4f32.v6f32.v6f32(<6 x float> %wide, <6 x float> %tall, i32 2, i32 3, i32 2)
  call void @llvm.matrix.column.major.store.v4f32.i64(<4 x float> %square, ptr align 16 %out, i64 4, i1 false, i32 2, i32 2)
  ret void
}
