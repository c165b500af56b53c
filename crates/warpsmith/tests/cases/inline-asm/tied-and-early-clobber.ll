; ABOUT: a tied input outlives the statement, and an output that is written early overwrites no input
; INPUT: 10
; OUTPUT: 11 110 10 270
; CUDA -O1: ok

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
  %a = load volatile i32, ptr %out
  
  %both = call {i32, i32} asm "add.s32 $0, $0, 1; mov.b32 $1, 100; add.s32 $1, $1, $3;", "=r,=&r,0,r"(i32 %a, i32 %a)
  %next = extractvalue {i32, i32} %both, 0
  %sum = extractvalue {i32, i32} %both, 1
  %out0 = getelementptr i32, ptr %out, i32 0
  store i32 %next, ptr %out0, align 4
  %out1 = getelementptr i32, ptr %out, i32 1
  store i32 %sum, ptr %out1, align 4
  %out2 = getelementptr i32, ptr %out, i32 2
  store i32 %a, ptr %out2, align 4
  br label %loop
loop:
  %value = phi i32 [ %a, %0 ], [ %tripled, %loop ]
  %tripled = call i32 asm "add.s32 $0, $1, $1; add.s32 $0, $0, $1;", "=&r,r"(i32 %value)
  %again = icmp ult i32 %tripled, 200
  br i1 %again, label %loop, label %done
done:
  %out3 = getelementptr i32, ptr %out, i32 3
  store i32 %tripled, ptr %out3, align 4
  ret void
}
