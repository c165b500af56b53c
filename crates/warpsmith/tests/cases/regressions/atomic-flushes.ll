; ABOUT: a float atomic that becomes a compare-and-swap loop flushes subnormals if its function does
; TARGET: sm_90
; EXPECT: ok
; INPUT: 3 3 3
; OUTPUT: 0 0 2

define void @through_generic(ptr %p) noinline "denormal-fp-math-f32"="preserve-sign" {
  %old = atomicrmw fsub ptr %p, float 0x36A0000000000000 monotonic
  ret void
}

define void @exact(ptr %p) noinline {
  %old = atomicrmw fsub ptr %p, float 0x36A0000000000000 monotonic
  ret void
}

define ptx_kernel void @test(ptr %out) "denormal-fp-math-f32"="preserve-sign" {
  %second = getelementptr float, ptr %out, i32 1
  %third = getelementptr float, ptr %out, i32 2
  %old = atomicrmw fsub ptr %out, float 0x36A0000000000000 monotonic
  call void @through_generic(ptr %second)
  call void @exact(ptr %third)
  ret void
}
