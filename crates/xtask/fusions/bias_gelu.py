def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T1 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[0])
    V2 = fd.ops.shape(T0)
    T3 = fd.ops.broadcast_in_dim(T1, shape=V2, broadcast_dims=[1])
    T4 = fd.ops.cast(T0, dtype=DataType.Float)
    T5 = fd.ops.cast(T3, dtype=DataType.Float)
    T6 = fd.ops.add(T4, T5)
    T7 = fd.ops.mul(T6, T6)
    T8 = fd.ops.mul(T7, T6)
    S9 = fd.define_scalar(0.0447150, dtype=DataType.Double)
    T10 = fd.ops.mul(T8, S9)
    T11 = fd.ops.add(T6, T10)
    S12 = fd.define_scalar(0.797885, dtype=DataType.Double)
    T13 = fd.ops.mul(T11, S12)
    S14 = fd.define_scalar(0.500000, dtype=DataType.Double)
    T15 = fd.ops.mul(T6, S14)
    T16 = fd.ops.tanh(T13)
    S17 = fd.define_scalar(1.00000, dtype=DataType.Double)
    T18 = fd.ops.add(T16, S17)
    T19 = fd.ops.mul(T15, T18)
    T20 = fd.ops.cast(T19, dtype=DataType.BFloat16)
    fd.add_output(T20)

inputs = [
    torch.testing.make_tensor((8192, 16384), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((16384,), dtype=torch.bfloat16, device='cuda:0'),
]
