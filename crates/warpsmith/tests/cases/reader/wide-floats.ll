; ABOUT: floats of more than 64 bits are moved, passed and negated bit for bit
; BITCODE: bitcode/wide-floats.22.bc
; OUTPUT: 1 0 0 0xbfff8000  0 0 0 0xc0000000  5 0x80000000 0x3fff 0  1 0 0 0x3fff8000

@record = addrspace(1) global { i8, fp128, x86_fp80 } { i8 1, fp128 0xL00000000000000013FFF800000000000, x86_fp80 0xKBFFF8000000000000005 }

define internal fp128 @choose(i1 %first, fp128 %a, fp128 %b) noinline {
  %chosen = select i1 %first, fp128 %a, fp128 %b
  ret fp128 %chosen
}

define ptx_kernel void @test(ptr %out) {
  %quad = load fp128, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @record, i64 16)
  %negated = fneg fp128 %quad
  %chosen = call fp128 @choose(i1 false, fp128 %quad, fp128 %negated)
  store fp128 %chosen, ptr %out
  %out1 = getelementptr fp128, ptr %out, i64 1
  %signed = call fp128 @llvm.copysign.f128(fp128 0xL00000000000000004000000000000000, fp128 %negated)
  store fp128 %signed, ptr %out1
  %out2 = getelementptr x86_fp80, ptr %out, i64 2
  %extended = load x86_fp80, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @record, i64 32)
  %magnitude = call x86_fp80 @llvm.fabs.f80(x86_fp80 %extended)
  store x86_fp80 %magnitude, ptr %out2
  %out3 = getelementptr fp128, ptr %out, i64 3
  %words = bitcast fp128 %quad to <4 x i32>
  store <4 x i32> %words, ptr %out3
  ret void
}
