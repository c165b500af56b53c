def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T1 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T2 = fd.ops.cast(T0, dtype=DataType.Float)
    T3 = fd.ops.cast(T1, dtype=DataType.Float)
    T4 = fd.ops.mul(T2, T3)
    T5 = fd.ops.sum(T4, dims=[1], keepdim=False, dtype=DataType.Null)
    S6 = fd.ops.size(T1, dim=0)
    S7 = fd.define_scalar(1, dtype=DataType.Int)
    V8 = fd.define_vector([S6, S7], dtype=DataType.Int)
    T9 = fd.ops.broadcast_in_dim(T5, shape=V8, broadcast_dims=[0])
    V10 = fd.ops.shape(T1)
    T11 = fd.ops.broadcast_in_dim(T9, shape=V10, broadcast_dims=[0, 1])
    T12 = fd.ops.sub(T2, T11)
    T13 = fd.ops.mul(T3, T12)
    T14 = fd.ops.cast(T13, dtype=DataType.BFloat16)
    fd.add_output(T14)

inputs = [
    torch.testing.make_tensor((32768, 4096), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((32768, 4096), dtype=torch.bfloat16, device='cuda:0'),
]
