; ABOUT: the shape of a plain kernel, with and without the optimizer
; SNAPSHOT -O0 -O3: ptx
; SNAPSHOT -O3: ir
; SNAPSHOT -O3: cuda

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @saxpy(i32 %n, float %a, ptr noalias %x, ptr noalias %y) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %block_size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %block, %block_size
  %i = add i32 %first, %thread
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %update, label %done

update:
  %x_address = getelementptr inbounds float, ptr %x, i32 %i
  %y_address = getelementptr inbounds float, ptr %y, i32 %i
  %x_value = load float, ptr %x_address, align 4
  %y_value = load float, ptr %y_address, align 4
  %product = fmul contract float %a, %x_value
  %sum = fadd contract float %product, %y_value
  store float %sum, ptr %y_address, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
