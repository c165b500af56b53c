; ABOUT: `fneg` changes only the sign bit of a NaN that passes a select, a phi or a call
; INPUT: 0x7fc01234 0x7fc01235 0x7fc01236 1
; OUTPUT: 0xffc01234 0xffc01235 0xffc01236 1

define internal void @put(ptr %place, float %value) noinline {
  store float %value, ptr %place
  ret void
}

define ptx_kernel void @test(ptr %out) {
entry:
  %out1 = getelementptr i32, ptr %out, i64 1
  %out2 = getelementptr i32, ptr %out, i64 2
  %out3 = getelementptr i32, ptr %out, i64 3
  %flag = load i32, ptr %out3
  %flips = icmp ne i32 %flag, 0
  %a = load float, ptr %out
  %minus.a = fneg float %a
  %chosen = select i1 %flips, float %minus.a, float %a
  store float %chosen, ptr %out
  br i1 %flips, label %flip, label %join

flip:
  %b = load volatile float, ptr %out1
  %minus.b = fneg float %b
  br label %join

join:
  %merged = phi float [ 0.0, %entry ], [ %minus.b, %flip ]
  store float %merged, ptr %out1
  %c = load float, ptr %out2
  %minus.c = fneg float %c
  call void @put(ptr %out2, float %minus.c)
  ret void
}
