; ABOUT: a block's own shared memory is part of its cluster's, and global memory is not
; OUTPUT: 1 0
; PTX-LACKS -O3: isspacep

target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global i32 undef

define ptx_kernel void @test(ptr %out) {
  %of.shared = call i1 @llvm.nvvm.isspacep.shared.cluster(ptr addrspacecast (ptr addrspace(3) @tile to ptr))
  %of.global = call i1 @llvm.nvvm.isspacep.shared.cluster(ptr %out)
  %first = zext i1 %of.shared to i32
  %second = zext i1 %of.global to i32
  %out1 = getelementptr i32, ptr %out, i64 1
  store i32 %first, ptr %out
  store i32 %second, ptr %out1
  ret void
}
