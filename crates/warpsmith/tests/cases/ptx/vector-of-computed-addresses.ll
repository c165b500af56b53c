; ABOUT: an initializer computes a vector of addresses lane by lane
; OUTPUT: 30 10

@table = addrspace(1) global [3 x i32] [i32 10, i32 20, i32 30]
@ends = addrspace(1) global <2 x i64> ptrtoint (<2 x ptr addrspace(1)> getelementptr (i32, ptr addrspace(1) @table, <2 x i64> <i64 2, i64 0>) to <2 x i64>)

define ptx_kernel void @test(ptr %out) {
  %ends = load <2 x ptr addrspace(1)>, ptr addrspace(1) @ends
  %values = call <2 x i32> @llvm.masked.gather.v2i32.v2p1(<2 x ptr addrspace(1)> align 4 %ends, <2 x i1> splat (i1 true), <2 x i32> poison)
  store <2 x i32> %values, ptr %out
  ret void
}
