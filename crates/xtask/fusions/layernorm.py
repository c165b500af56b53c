def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T1 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[0])
    T2 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[0])
    T3 = fd.ops.cast(T0, dtype=DataType.Float)
    T4, T5 = fd.ops.var_mean(T3, dims=[1], correction=0, keepdim=False)
    S6 = fd.define_scalar(1.00000e-05, dtype=DataType.Double)
    T7 = fd.ops.add(T4, S6)
    T8 = fd.ops.rsqrt(T7)
    S9 = fd.ops.size(T0, dim=0)
    V10 = fd.ops.shape(T0)
    T13 = fd.ops.broadcast_in_dim(T5, shape=[S9, 1], broadcast_dims=[0])
    T14 = fd.ops.broadcast_in_dim(T13, shape=V10, broadcast_dims=[0, 1])
    T17 = fd.ops.broadcast_in_dim(T8, shape=[S9, 1], broadcast_dims=[0])
    T18 = fd.ops.broadcast_in_dim(T17, shape=V10, broadcast_dims=[0, 1])
    T19 = fd.ops.sub(T3, T14)
    T20 = fd.ops.mul(T19, T18)
    T21 = fd.ops.broadcast_in_dim(T1, shape=V10, broadcast_dims=[1])
    T22 = fd.ops.cast(T21, dtype=DataType.Float)
    T23 = fd.ops.mul(T20, T22)
    T24 = fd.ops.broadcast_in_dim(T2, shape=V10, broadcast_dims=[1])
    T25 = fd.ops.cast(T24, dtype=DataType.Float)
    T26 = fd.ops.add(T23, T25)
    T27 = fd.ops.cast(T26, dtype=DataType.BFloat16)
    fd.add_output(T27)
    fd.add_output(T5)
    fd.add_output(T8)

inputs = [
    torch.testing.make_tensor((16384, 4096), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((4096,), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((4096,), dtype=torch.bfloat16, device='cuda:0'),
]
