; ABOUT: an `i128` starts out as an address with zeros above it
; OUTPUT: 42 0

@answer = addrspace(1) global i32 42
@wide = addrspace(1) global i128 ptrtoint (ptr addrspacecast (ptr addrspace(1) @answer to ptr) to i128)

define ptx_kernel void @test(ptr %out) {
  %bits = load i128, ptr addrspace(1) @wide
  %address = inttoptr i128 %bits to ptr
  %value = load i32, ptr %address
  store i32 %value, ptr %out
  %upper = lshr i128 %bits, 64
  %is.set = icmp ne i128 %upper, 0
  %word = zext i1 %is.set to i32
  %out1 = getelementptr i32, ptr %out, i64 1
  store i32 %word, ptr %out1
  ret void
}
