; ABOUT: a variable needs a space that PTX has
; EXPECT: error PTX has no address space 2

@table = addrspace(2) global i32 1
