; ABOUT: a direct call may ignore the result, pass more than is taken, and be wrong about being variadic
; OUTPUT: 7 8 9

define internal i32 @put(ptr %place, i32 %value) noinline {
  store i32 %value, ptr %place
  ret i32 0
}

define internal void @put_next(ptr %place, ...) noinline {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %value = va_arg ptr %list, i32
  store i32 %value, ptr %place
  ret void
}

define ptx_kernel void @test(ptr %out) {
  call void @put(ptr %out, i32 7, double 1.0)
  %out1 = getelementptr i32, ptr %out, i64 1
  call i32 (ptr, ...) @put(ptr %out1, i32 8)
  %out2 = getelementptr i32, ptr %out, i64 2
  call void @put_next(ptr %out2, i32 9)
  ret void
}
