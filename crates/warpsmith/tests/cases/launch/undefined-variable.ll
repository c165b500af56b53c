; ABOUT: a variable that nothing defines has an address, as clang's `threadIdx` needs, but reading it is a fault
; INPUT: 0 0
; PRINTS: passed
; FAULT: threadIdx

@threadIdx = extern_weak addrspace(1) global i8
@message = private addrspace(1) constant [8 x i8] c"passed\0A\00"

declare i32 @vprintf(ptr, ptr)

define ptx_kernel void @test(ptr %out) {
  store ptr addrspacecast (ptr addrspace(1) @threadIdx to ptr), ptr %out
  call i32 @vprintf(ptr addrspacecast (ptr addrspace(1) @message to ptr), ptr null)
  %byte = load volatile i8, ptr addrspace(1) @threadIdx
  ret void
}
