; ABOUT: the input's names are kept, also from bitcode, and those that C++, CUDA or our helpers have are changed
; BITCODE: bitcode/names.22.bc
; INPUT: 2
; OUTPUT: 2 19
; CUDA -O0: ok
; CUDA-HAS: u32 threadIdx_ = load_1<u32>\(class_\)
; CUDA-HAS: void load\(char\* p\)
; CUDA-HAS -O0: u32 x_system_rm = 
; CUDA-HAS -O3: u32 total = 

@"float4" = internal addrspace(1) global i32 5
@"a*/\0A#error" = internal addrspace(3) global i32 undef

define internal i32 @sqrtf(i32 %int) noinline {
  %NULL = mul i32 %int, %int
  ret i32 %NULL
}

define ptx_kernel void @load(ptr %p) {
  store i32 0, ptr %p
  ret void
}

define ptx_kernel void @test(ptr %class) {
  %total = alloca i32
  %threadIdx = load i32, ptr %class
  %u32 = load volatile i32, ptr addrspace(1) @"float4"
  %"x\22); system(\22rm" = mul i32 %threadIdx, %u32
  store volatile i32 %"x\22); system(\22rm", ptr addrspace(3) @"a*/\0A#error"
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %square = call i32 @sqrtf(i32 %threadIdx)
  %first = add i32 %"x\22); system(\22rm", %square
  %sum = add i32 %first, %u32
  store i32 %sum, ptr %total
  %"größe" = load i32, ptr %total
  %slot = getelementptr i32, ptr %class, i32 %lane
  %cudaMalloc = getelementptr i32, ptr %slot, i32 1
  store volatile i32 %"größe", ptr %cudaMalloc
  store i32 %"größe", ptr %cudaMalloc
  ret void
}
