; ABOUT: a surface's name stands only in `mov.u64`, also where the input takes it for an address
; PTX-COUNT: 2 mov\.u64 %rd\d+, image;

@image = addrspace(1) global i64 0

define i64 @width() {
  %width = call i32 @llvm.nvvm.suq.width(i64 ptrtoint (ptr addrspace(1) @image to i64))
  %bytes = load i64, ptr addrspace(1) @image
  %wide = zext i32 %width to i64
  %sum = add i64 %wide, %bytes
  ret i64 %sum
}

!nvvm.annotations = !{!0}
!0 = !{ptr addrspace(1) @image, !"surface", i32 1}
