; ABOUT: the fields of an aligned struct travel as one vector of words, whatever their sizes
; INPUT: 0x80ff2211 2.5 0xfffffffe 7 0x03020100 0x07060504 0x0b0a0908 0xff0e0d0c
; OUTPUT: 0x11228100 5.0 0 8 0x020100ff 0x06050403 0x0a090807 0x0e0d0c0b
; PTX-COUNT -O1 -O3: 2 \bld\.global
; PTX-COUNT -O1 -O3: 2 \bst\.global
; CUDA: ok

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %at1 = getelementptr i8, ptr %out, i64 1
  %at2 = getelementptr i8, ptr %out, i64 2
  %at3 = getelementptr i8, ptr %out, i64 3
  %at4 = getelementptr i8, ptr %out, i64 4
  %at8 = getelementptr i8, ptr %out, i64 8
  %first = load i8, ptr %out, align 16
  %second = load i8, ptr %at1
  %short = load i16, ptr %at2
  %float = load float, ptr %at4
  %long = load i64, ptr %at8
  %short.next = add i16 %short, 1
  %twice = fadd float %float, %float
  %long.next = add i64 %long, 2
  store i16 %short.next, ptr %out, align 16
  store i8 %second, ptr %at2
  store i8 %first, ptr %at3
  store float %twice, ptr %at4
  store i64 %long.next, ptr %at8

  %row = getelementptr i8, ptr %out, i64 16
  %bytes = load <16 x i8>, ptr %row, align 16
  %rotated = shufflevector <16 x i8> %bytes, <16 x i8> poison, <16 x i32> <i32 15, i32 0, i32 1, i32 2, i32 3, i32 4,
    i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14>
  store <16 x i8> %rotated, ptr %row, align 16
  ret void
}
