; ABOUT: a function that is only declared as `(...)` is called as the call is written
; PTX-HAS: \.callprototype

declare i32 @unknown(...)

define i32 @caller(i32 %x) {
  %value = call i32 @unknown(i32 %x, float 1.0)
  ret i32 %value
}
