def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1, -1, -1], contiguity=[True, True, True, True], dtype=DataType.Half, is_cpu=False, stride_order=[3, 2, 1, 0])
    T1 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float, is_cpu=False, stride_order=[0])
    T2 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float, is_cpu=False, stride_order=[0])
    T3 = fd.ops.cast(T0, dtype=DataType.Float)
    T4, T5 = fd.ops.var_mean(T3, dims=[0, 1, 2], correction=0, keepdim=False)
    V6 = fd.ops.shape(T0)
    S7 = fd.define_scalar(1.00000e-05, dtype=DataType.Double)
    T8 = fd.ops.add(T4, S7)
    T9 = fd.ops.rsqrt(T8)
    T10 = fd.ops.broadcast_in_dim(T5, shape=V6, broadcast_dims=[3])
    T11 = fd.ops.sub(T3, T10)
    T12 = fd.ops.mul(T9, T1)
    T13 = fd.ops.broadcast_in_dim(T12, shape=V6, broadcast_dims=[3])
    T14 = fd.ops.mul(T11, T13)
    T15 = fd.ops.broadcast_in_dim(T2, shape=V6, broadcast_dims=[3])
    T16 = fd.ops.add(T14, T15)
    T17 = fd.ops.relu(T16)
    T18 = fd.ops.cast(T17, dtype=DataType.Half)
    fd.add_output(T18)
    fd.add_output(T5)
    fd.add_output(T9)

inputs = [
    torch.testing.make_tensor((256, 28, 28, 256), dtype=torch.float16, device='cuda:0'),
    torch.testing.make_tensor((256,), dtype=torch.float32, device='cuda:0'),
    torch.testing.make_tensor((256,), dtype=torch.float32, device='cuda:0'),
]
