; ABOUT: an integer that is too large for a float becomes an infinity; LLVM 22's own expansion lets the exponent wrap
; TARGET: sm_90
; EXPECT: ok
; INPUT: 4294967291 0 0
; OUTPUT: 2139095040 4286578688 31744

define ptx_kernel void @test(ptr %out) {
  %minus_five = load i32, ptr %out
  %nearly_all_ones = sext i32 %minus_five to i129
  %positive = uitofp i129 %nearly_all_ones to float
  store float %positive, ptr %out

  %wide = sext i32 %minus_five to i200
  %huge = shl i200 %wide, 190
  %negative = sitofp i200 %huge to float
  %second = getelementptr i32, ptr %out, i32 1
  store float %negative, ptr %second

  %half = uitofp i200 %huge to half
  %third = getelementptr i32, ptr %out, i32 2
  store half %half, ptr %third
  ret void
}
