def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T1 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T2 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Bool, is_cpu=False, stride_order=[1, 0])
    T3 = fd.ops.cast(T0, dtype=DataType.Float)
    T4 = fd.ops.cast(T2, dtype=DataType.Float)
    T5 = fd.ops.mul(T3, T4)
    S6 = fd.define_scalar(1.25000, dtype=DataType.Double)
    T7 = fd.ops.mul(T5, S6)
    T8 = fd.ops.cast(T1, dtype=DataType.Float)
    T9 = fd.ops.mul(T7, T8)
    T10 = fd.ops.sum(T9, dims=[1], keepdim=False, dtype=DataType.Null)
    S11 = fd.ops.size(T1, dim=0)
    T14 = fd.ops.broadcast_in_dim(T10, shape=[S11, 1], broadcast_dims=[0])
    V15 = fd.ops.shape(T1)
    T16 = fd.ops.broadcast_in_dim(T14, shape=V15, broadcast_dims=[0, 1])
    T17 = fd.ops.sub(T7, T16)
    T18 = fd.ops.mul(T8, T17)
    T19 = fd.ops.cast(T18, dtype=DataType.BFloat16)
    fd.add_output(T19)

inputs = [
    torch.testing.make_tensor((2048, 32776), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((2048, 32776), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((2048, 32776), dtype=torch.bool, device='cuda:0'),
]
