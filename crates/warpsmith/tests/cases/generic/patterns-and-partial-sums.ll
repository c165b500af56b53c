; ABOUT: a pattern is stored a computed number of times, also none; lanes are summed in part, and the last active found
; INPUT: 3
; OUTPUT: 5 6 5 6 5 6  14 26  3

define ptx_kernel void @test(ptr %out) {
  %count = load i32, ptr %out
  call void @llvm.experimental.memset.pattern.p0.i64.i32(ptr %out, i64 u0x600000005, i32 %count, i1 false)
  %none = sub i32 %count, 3
  call void @llvm.experimental.memset.pattern.p0.i32.i32(ptr %out, i32 9, i32 %none, i1 false)
  %sums = call <2 x i32> @llvm.vector.partial.reduce.add.v2i32.v4i32(<2 x i32> <i32 10, i32 20>, <4 x i32> <i32 1, i32 2, i32 3, i32 4>)
  %out6 = getelementptr i32, ptr %out, i64 6
  store <2 x i32> %sums, ptr %out6
  %last = call i32 @llvm.experimental.vector.extract.last.active.v4i32(<4 x i32> <i32 1, i32 2, i32 3, i32 4>, <4 x i1> <i1 1, i1 0, i1 1, i1 0>, i32 9)
  %out8 = getelementptr i32, ptr %out, i64 8
  store i32 %last, ptr %out8
  ret void
}
