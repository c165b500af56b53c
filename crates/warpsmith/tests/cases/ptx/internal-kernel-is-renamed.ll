; ABOUT: a kernel that is not exported gets the name that llc gives it
; WARNING: the internal kernel `blur.rows` is named `blur_$_rows`
; PTX-HAS: \.entry blur_\$_rows\(

define internal ptx_kernel void @blur.rows(ptr %out) {
  store i32 1, ptr %out
  ret void
}
