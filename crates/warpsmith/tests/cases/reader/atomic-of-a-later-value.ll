; ABOUT: before LLVM 13, bitcode does not give the type of an atomic's operand that a later block defines
; BITCODE: bitcode/atomic-of-a-later-value.9.bc
; INPUT: 100 0 0.5 0
; OUTPUT: 106 0 3.5 107

target triple = "nvptx64-nvidia-cuda"

define internal i32 @next(i32 %x) noinline {
  %next = add i32 %x, 1
  ret i32 %next
}

define ptx_kernel void @test(i64* %out) {
entry:
  br label %loop

done:
  %old = atomicrmw add i64* %out, i64 %sum monotonic
  %words = bitcast i64* %out to i32*
  %word2 = getelementptr i32, i32* %words, i64 2
  %total = bitcast i32* %word2 to float*
  %before = atomicrmw fadd float* %total, float %count monotonic
  fence seq_cst
  %narrow = trunc i64 %old to i32
  %more = call i32 @next(i32 %narrow)
  br label %report

report:
  %word3 = getelementptr i32, i32* %words, i64 3
  %result = add i32 %more, 6
  store i32 %result, i32* %word3
  ret void

loop:
  %i = phi i64 [ 1, %entry ], [ %i.next, %loop ]
  %partial = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %sum = add i64 %partial, %i
  %count = uitofp i64 %i to float
  %i.next = add i64 %i, 1
  %is.last = icmp eq i64 %i, 3
  br i1 %is.last, label %done, label %loop
}
