; ABOUT: pointers into spaces that NVPTX does not define are held and used as generic ones
; BITCODE: bitcode/unknown-address-spaces.22.bc
; INPUT: 0 6
; OUTPUT: 6 6

define internal i32 @second(ptr addrspace(10) %tracked) noinline {
  %derived = addrspacecast ptr addrspace(10) %tracked to ptr addrspace(11)
  %field = getelementptr i32, ptr addrspace(11) %derived, i64 1
  %value = load i32, ptr addrspace(11) %field
  ret i32 %value
}

define ptx_kernel void @test(ptr addrspace(10) %out) {
  %value = call i32 @second(ptr addrspace(10) %out)
  store i32 %value, ptr addrspace(10) %out
  ret void
}
