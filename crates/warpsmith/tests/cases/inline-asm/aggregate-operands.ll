; ABOUT: a struct of a register's size goes in and out as its bytes
; OUTPUT: 0x00070005

define ptx_kernel void @test(ptr %out) {
  call void asm "add.u32 $0, $1, 0x10002;", "=*r,r"(ptr elementtype([2 x i16]) %out, { i8, i8, i16 } { i8 3, i8 0, i16 6 })
  ret void
}
