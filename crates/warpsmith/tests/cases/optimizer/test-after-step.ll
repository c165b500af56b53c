; ABOUT: a loop tests its stepped counter, unless the last step may wrap
; LAUNCH: block=2
; INPUT: 0 0 -16
; OUTPUT: 1792 1800 -16 1
; PTX-HAS -O1 -O3: setp\.\w+\.[su]32 %p\d+, %r\d+, 512;
; PTX-HAS -O1 -O3: setp\.\w+\.u32 %p\d+, %r\d+, 300;

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %out) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr %out, i32 %thread
  br label %tile

tile:
  %e = phi i32 [ %thread, %entry ], [ %e.next, %tile ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %tile ]
  %sum.next = add i32 %sum, %e
  %e.next = add nuw nsw i32 %e, 64
  %more = icmp ult i32 %e, 448
  br i1 %more, label %tile, label %between, !llvm.loop !0

between:
  store i32 %sum.next, ptr %own
  %out2 = getelementptr i32, ptr %out, i64 2
  %start = load i32, ptr %out2
  br label %wrapping

wrapping:
  %i = phi i32 [ %start, %between ], [ %i.next, %wrapping ]
  %rounds = phi i32 [ 0, %between ], [ %rounds.next, %wrapping ]
  %rounds.next = add i32 %rounds, 1
  %i.next = add nuw i32 %i, 64
  %below = icmp ult i32 %i, 300
  br i1 %below, label %wrapping, label %done, !llvm.loop !0

done:
  %out3 = getelementptr i32, ptr %out, i64 3
  store i32 %rounds.next, ptr %out3
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
