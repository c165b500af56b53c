; ABOUT: a kernel keeps its name or is refused, since the host looks it up
; CUDA: error the kernel `exp`

define ptx_kernel void @exp(ptr %out) {
  store i32 0, ptr %out
  ret void
}
