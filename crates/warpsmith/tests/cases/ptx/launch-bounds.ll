; ABOUT: bounds that ptxas refuses together, or as zeros, are reduced to what they mean
; PTX-HAS: \.reqntid 64, 2, 1\s+\.maxnreg 32\s+\.reqnctapercluster 2, 1, 1\s+\.explicitcluster
; CUDA-HAS: __launch_bounds__\(128\) __cluster_dims__\(2, 1, 1\) test

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test() #0 {
  ret void
}

attributes #0 = { "nvvm.maxntid"="256" "nvvm.reqntid"="64,2" "nvvm.minctasm"="0" "nvvm.maxnreg"="32" "nvvm.cluster_dim"="2" "nvvm.maxclusterrank"="4" }
