; ABOUT: nothing says where a pointer of an unknown address space lies among the generic addresses
; EXPECT: error an address space that it does not have

define ptr @cast(ptr addrspace(10) %tracked) {
  %generic = addrspacecast ptr addrspace(10) %tracked to ptr
  ret ptr %generic
}
