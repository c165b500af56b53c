; ABOUT: aggregates too large for registers, exchanged by phis, selected, passed and returned; the values are those of lli 22
; BITCODE: bitcode/large-aggregates.22.bc
; OUTPUT: 0x16 0x6f 0xd3 0xd3 0
; CUDA-HAS -O0: #pragma unroll 4

%big = type { i8, [300 x i32] }
@rounds = global i32 4

define %big @bump(%big %old) noinline {
  %last = extractvalue %big %old, 1, 299
  %more = add i32 %last, 100
  %new = insertvalue %big %old, i32 %more, 1, 299
  ret %big %new
}

define ptx_kernel void @test(ptr %out) {
entry:
  %rounds = load volatile i32, ptr @rounds
  %first = insertvalue %big zeroinitializer, i32 11, 1, 299
  %second = insertvalue %big %first, i8 22, 0
  br label %loop
loop:
  %a = phi %big [ %first, %entry ], [ %b, %loop ]
  %b = phi %big [ %second, %entry ], [ %bumped, %loop ]
  %round = phi i32 [ 1, %entry ], [ %next, %loop ]
  %bumped = call %big @bump(%big %a)
  %next = add i32 %round, 1
  %done = icmp eq i32 %round, %rounds
  br i1 %done, label %exit, label %loop
exit:
  %r0 = extractvalue %big %a, 0
  %at0 = getelementptr i32, ptr %out, i32 0
  store i8 %r0, ptr %at0, align 4
  %r1 = extractvalue %big %a, 1, 299
  %at1 = getelementptr i32, ptr %out, i32 1
  store i32 %r1, ptr %at1, align 4
  %r2 = extractvalue %big %b, 1, 299
  %at2 = getelementptr i32, ptr %out, i32 2
  store i32 %r2, ptr %at2, align 4
  %chosen = select i1 %done, %big %bumped, %big %first
  %array = extractvalue %big %chosen, 1
  %r3 = extractvalue [300 x i32] %array, 299
  %at3 = getelementptr i32, ptr %out, i32 3
  store i32 %r3, ptr %at3, align 4
  %r4 = extractvalue %big %second, 1, 7
  %at4 = getelementptr i32, ptr %out, i32 4
  store i32 %r4, ptr %at4, align 4
  ret void
}
