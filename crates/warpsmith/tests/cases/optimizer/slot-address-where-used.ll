; ABOUT: a slot's generic address is not made ahead of a divergent branch that has a call on one side
; LAUNCH: block=2
; OUTPUT: 5 7
; PTX-HAS: (?s)\bbra\b.*\bcvta\.local
; PTX-LACKS: (?s)\bcvta\.local.*@!?%p\d+ bra\b

target triple = "nvptx64-nvidia-cuda"

define void @fill(ptr %words) noinline {
  store i32 7, ptr %words
  ret void
}

define ptx_kernel void @test(ptr %out) {
entry:
  %words = alloca [4 x i32]
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %is.first = icmp eq i32 %thread, 0
  br i1 %is.first, label %in.place, label %by.call

in.place:
  store i32 5, ptr %words
  br label %done

by.call:
  call void @fill(ptr %words)
  br label %done

done:
  %word = load i32, ptr %words
  %own = getelementptr i32, ptr %out, i32 %thread
  store i32 %word, ptr %own
  ret void
}
