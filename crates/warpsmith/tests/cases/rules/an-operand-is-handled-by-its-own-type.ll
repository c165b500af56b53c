; ABOUT: a pointer to bool is an address in a full register, and only an i1 is a predicate
; OUTPUT: 1 0
; PTX-HAS: @%p\d+ st\.global\.u8 \[%rd\d+\], %rs\d+;
; CUDA -O1: ok

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr addrspace(1) %flags) {
  %word = load volatile i32, ptr addrspace(1) %flags
  %yes = icmp eq i32 %word, 0
  %no = xor i1 %yes, true
  %other = getelementptr i1, ptr addrspace(1) %flags, i64 4
  call void asm sideeffect "@$2 st.global.u8 [$0], $1;", "l,h,b,~{memory}"(ptr addrspace(1) %flags, i16 1, i1 %yes)
  call void asm sideeffect "@$2 st.global.u8 [$0], $1;", "l,h,b,~{memory}"(ptr addrspace(1) %other, i16 1, i1 %no)
  ret void
}
