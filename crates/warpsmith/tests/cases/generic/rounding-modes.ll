; ABOUT: `llvm.fptrunc.round` in each direction: on inexact numbers of both signs, one too large and one too small
; BITCODE: bitcode/rounding-modes.22.bc
; INPUT: 0x3f801800 0xbf801800 0x7f000000 0x80000001
; OUTPUT: 0xbc003c00 0x80007bff  0xbc003c01 0x80007c00  0xbc013c00 0x80017bff  0xbc013c01 0x80007c00  1

define ptx_kernel void @test(ptr %out) strictfp {
  %x = load <4 x float>, ptr %out
  %in = call <4 x half> @llvm.fptrunc.round.v4f16.v4f32(<4 x float> %x, metadata !"round.towardzero")
  store <4 x half> %in, ptr %out
  %up = call <4 x half> @llvm.fptrunc.round.v4f16.v4f32(<4 x float> %x, metadata !"round.upward")
  %out1 = getelementptr i64, ptr %out, i64 1
  store <4 x half> %up, ptr %out1
  %down = call <4 x half> @llvm.fptrunc.round.v4f16.v4f32(<4 x float> %x, metadata !"round.downward")
  %out2 = getelementptr i64, ptr %out, i64 2
  store <4 x half> %down, ptr %out2
  %near = call <4 x half> @llvm.fptrunc.round.v4f16.v4f32(<4 x float> %x, metadata !"round.tonearest")
  %out3 = getelementptr i64, ptr %out, i64 3
  store <4 x half> %near, ptr %out3
  %below = call <4 x i1> @llvm.experimental.constrained.fcmps.v4f16(<4 x half> %in, <4 x half> %near, metadata !"olt", metadata !"fpexcept.strict")
  %first = extractelement <4 x i1> %below, i32 0
  %word = zext i1 %first to i32
  %out4 = getelementptr i64, ptr %out, i64 4
  store i32 %word, ptr %out4
  ret void
}
