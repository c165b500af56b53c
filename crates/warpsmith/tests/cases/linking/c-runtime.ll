; ABOUT: the C functions that compilers call by themselves need no library
; OUTPUT: 0x62626161 0x0707 0 -1 1 6
; PTX-LACKS: \.extern

@text = private constant [4 x i8] c"abb\FF"

declare ptr @memcpy(ptr, ptr, i64)
declare ptr @memmove(ptr, ptr, i64)
declare ptr @memset(ptr, i32, i64)
declare i32 @memcmp(ptr, ptr, i64)
declare i64 @strlen(ptr)

define internal void @put_sign(ptr %out, i64 %index, i32 %difference) {
  %sign = call i32 @llvm.scmp.i32.i32(i32 %difference, i32 0)
  %place = getelementptr i32, ptr %out, i64 %index
  store i32 %sign, ptr %place
  ret void
}

define ptx_kernel void @test(ptr %out) {
  %start = call ptr @memcpy(ptr %out, ptr @text, i64 3)
  %same = call i32 @memcmp(ptr %start, ptr @text, i64 3)
  call void @put_sign(ptr %out, i64 2, i32 %same)
  %less = call i32 @memcmp(ptr %start, ptr @text, i64 4)
  call void @put_sign(ptr %out, i64 3, i32 %less)
  %more = call i32 @memcmp(ptr @text, ptr %start, i64 4)
  call void @put_sign(ptr %out, i64 4, i32 %more)
  %second = getelementptr i8, ptr %out, i64 1
  call ptr @memmove(ptr %second, ptr %out, i64 3)
  %out1 = getelementptr i32, ptr %out, i64 1
  call ptr @memset(ptr %out1, i32 263, i64 2)
  %length = call i64 @strlen(ptr %out)
  %word = trunc i64 %length to i32
  %out5 = getelementptr i32, ptr %out, i64 5
  store i32 %word, ptr %out5
  ret void
}
