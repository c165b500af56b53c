; ABOUT: there is no library for arithmetic on `fp128`
; EXPECT: error PTX cannot compute with `fp128`

define fp128 @sum(fp128 %a, fp128 %b) {
  %sum = fadd fp128 %a, %b
  ret fp128 %sum
}
