; ABOUT: what is poison or arbitrary in the IR lets nvcc assume nothing, and memory may be read as another type
; INPUT: 0x7fffffff 0 40 0xffff
; OUTPUT: 1 7 9 1 0x3f800000 5
; FLAGS: --short-pointers
; CUDA -O0: ok
; CUDA-HAS: div_s32\(
; CUDA-HAS: shl_b32\(

define ptx_kernel void @test(ptr %out) {
  %frame = alloca [2 x i32]
  %out1 = getelementptr i32, ptr %out, i64 1
  %out2 = getelementptr i32, ptr %out, i64 2
  %out3 = getelementptr i32, ptr %out, i64 3
  %out4 = getelementptr i32, ptr %out, i64 4
  %out5 = getelementptr i32, ptr %out, i64 5
  %largest = load i32, ptr %out
  %zero = load i32, ptr %out1
  %amount = load i32, ptr %out2
  %short = load i16, ptr %out3

  %wrapped = add i32 %largest, 1
  %is_less = icmp slt i32 %wrapped, %largest
  %r0 = zext i1 %is_less to i32
  store i32 %r0, ptr %out

  %quotient = sdiv i32 %largest, %zero
  %is_zero = icmp eq i32 %zero, 0
  %r1 = select i1 %is_zero, i32 7, i32 %quotient
  store i32 %r1, ptr %out1

  %shifted = shl i32 1, %amount
  %fits = icmp ult i32 %amount, 32
  %r2 = select i1 %fits, i32 %shifted, i32 9
  store i32 %r2, ptr %out2

  %square = mul i16 %short, %short
  %r3 = zext i16 %square to i32
  store i32 %r3, ptr %out3

  %before = getelementptr i32, ptr %frame, i64 -3
  %four = add i32 %zero, 4
  %inside = getelementptr i32, ptr %before, i32 %four
  store float 1.0, ptr %inside
  %second = getelementptr i32, ptr %frame, i64 1
  %r4 = load i32, ptr %second
  store i32 %r4, ptr %out4
  %never = icmp ult i32 %amount, 0
  %r5 = select i1 %never, i32 4, i32 5
  store i32 %r5, ptr %out5
  ret void
}
