def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float, is_cpu=False, stride_order=[1, 0])
    T1, T2 = fd.ops.var_mean(T0, dims=[1], correction=1, keepdim=False)
    fd.add_output(T1)
    fd.add_output(T2)

inputs = [
    torch.testing.make_tensor((16, 4194304), dtype=torch.float32, device='cuda:0'),
]
