; ABOUT: an atomic exchange moves a vector or a wide float as its bits
; INPUT: 1 2 3 4
; OUTPUT: 0 0 0 0x3fff0000  5 6 3 4  1 2

define ptx_kernel void @test(ptr %out) {
  %old = atomicrmw xchg ptr %out, fp128 0xL00000000000000003FFF000000000000 monotonic
  %out4 = getelementptr i32, ptr %out, i64 4
  store fp128 %old, ptr %out4
  %pair = atomicrmw xchg ptr %out4, <2 x i32> <i32 5, i32 6> monotonic
  %out8 = getelementptr i32, ptr %out, i64 8
  store <2 x i32> %pair, ptr %out8
  ret void
}
