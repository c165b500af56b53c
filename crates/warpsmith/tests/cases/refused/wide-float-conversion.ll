; ABOUT: nor is there one for conversions
; EXPECT: error PTX cannot compute with `fp128`

define fp128 @widen(double %x) {
  %wide = fpext double %x to fp128
  ret fp128 %wide
}
