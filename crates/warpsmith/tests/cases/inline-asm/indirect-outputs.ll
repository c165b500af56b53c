; ABOUT: an output such as `=*r` is a register that is stored through its pointer, among returned and tied ones
; BITCODE: indirect-outputs.22.bc
; OUTPUT: 11 2.5 6

define ptx_kernel void @test(ptr %out) {
  %out1 = getelementptr i32, ptr %out, i64 1
  %out2 = getelementptr i32, ptr %out, i64 2
  %returned = call i32 asm "add.u32 $1, $4, 1; add.u32 $0, $0, $4; mov.f32 $2, 0f40200000;", "=*r,=r,=*imf,0,r,~{memory}"(ptr elementtype(i32) %out, ptr elementtype(float) %out1, i32 6, i32 5)
  store i32 %returned, ptr %out2
  ret void
}
