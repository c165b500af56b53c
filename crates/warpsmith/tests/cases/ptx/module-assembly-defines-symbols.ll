; ABOUT: what module-level assembly defines is not declared a second time
; OUTPUT: 84
; CUDA: error assembly outside a function

target triple = "nvptx64-nvidia-cuda"

module asm ".global .align 4 .u32 answer = 42; // not `test`"
module asm ".func (.param .b32 out) twice(.param .b32 in) {"
module asm "  .reg .b32 x; ld.param.b32 x, [in]; add.s32 x, x, x; st.param.b32 [out], x; ret;"
module asm "}"

@answer = external addrspace(1) global i32

declare i32 @twice(i32)

define ptx_kernel void @test(ptr %out) {
  %answer = load i32, ptr addrspace(1) @answer
  %doubled = call i32 @twice(i32 %answer)
  store i32 %doubled, ptr %out
  ret void
}
