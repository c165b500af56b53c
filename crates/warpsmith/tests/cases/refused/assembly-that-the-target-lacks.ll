; ABOUT: a modifier that only this opcode lacks on the target does not reach ptxas
; TARGET: sm_80
; EXPECT: error `v2` in assembly needs sm_90

define void @add(ptr %address, float %x) {
  call void asm sideeffect "st.v2.f32 [$0], {$1, $1}; red.global.add.v2.f32 [$0], {$1, $1};", "l,f"(ptr %address, float %x)
  ret void
}
