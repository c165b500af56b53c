; The two functions of NVIDIA's device runtime that `cuda.cg.this_grid().sync()` calls. That library is not PTX.
target triple = "nvptx64-nvidia-cuda"

; How many blocks have arrived. Each time that all have, the sign bit flips and the rest is zero again.
@grid_arrivals = internal addrspace(1) global i32 0

define internal i1 @is_origin(i32 %x, i32 %y, i32 %z) {
  %xy = or i32 %x, %y
  %xyz = or i32 %xy, %z
  %is_origin = icmp eq i32 %xyz, 0
  ret i1 %is_origin
}

define linkonce_odr i64 @cudaCGGetIntrinsicHandle(i32 %scope) {
  ret i64 0
}

define linkonce_odr i32 @cudaCGSynchronize(i64 %handle, i32 %flags) convergent {
entry:
  call void @llvm.nvvm.barrier.sync(i32 0)
  %thread.x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %thread.y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %thread.z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %is_first_thread = call i1 @is_origin(i32 %thread.x, i32 %thread.y, i32 %thread.z)
  br i1 %is_first_thread, label %arrive, label %done

arrive:
  %block.x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %block.y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %block.z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %is_first_block = call i1 @is_origin(i32 %block.x, i32 %block.y, i32 %block.z)
  %blocks.x = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %blocks.y = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
  %blocks.z = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
  %blocks.xy = mul i32 %blocks.x, %blocks.y
  %blocks = mul i32 %blocks.xy, %blocks.z
  %first_share = sub i32 -2147483647, %blocks
  %share = select i1 %is_first_block, i32 %first_share, i32 1
  %before = atomicrmw add ptr addrspace(1) @grid_arrivals, i32 %share acq_rel
  br label %wait

wait:
  %now = load atomic i32, ptr addrspace(1) @grid_arrivals acquire, align 4
  %change = xor i32 %now, %before
  %has_flipped = icmp slt i32 %change, 0
  br i1 %has_flipped, label %done, label %wait

done:
  call void @llvm.nvvm.barrier.sync(i32 0)
  ret i32 0
}

declare void @llvm.nvvm.barrier.sync(i32)
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.z()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
