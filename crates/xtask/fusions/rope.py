def nvfuser_fusion_id0(fd : FusionDefinition) -> None :
    T0 = fd.define_tensor(shape=[-1, -1, 256], contiguity=[True, True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[2, 1, 0])
    T1 = fd.define_tensor(shape=[-1, 64], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    T2 = fd.define_tensor(shape=[-1, 64], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False, stride_order=[1, 0])
    S3 = fd.ops.size(T0, dim=0)
    S4 = fd.ops.size(T0, dim=1)
    T8 = fd.ops.reshape(T0, new_shape=[S3, S4, 4, 64])
    T9 = fd.ops.permute(T8, dims=[0, 2, 1, 3])
    T23 = fd.ops.slice(T9, start_indices=[0, 0, 0, 0], end_indices=[S3, 4, S4, 32], strides=[1, 1, 1, 1], manual_normalization=0)
    T37 = fd.ops.slice(T9, start_indices=[0, 0, 0, 32], end_indices=[S3, 4, S4, 64], strides=[1, 1, 1, 1], manual_normalization=0)
    T38 = fd.ops.cast(T37, dtype=DataType.Float)
    T39 = fd.ops.neg(T38)
    T40 = fd.ops.cast(T39, dtype=DataType.BFloat16)
    T41 = fd.ops.cat([T40, T23], dim=-1, manual_padding=0)
    T45 = fd.ops.broadcast_in_dim(T1, shape=[S3, 4, S4, 64], broadcast_dims=[2, 3])
    T49 = fd.ops.broadcast_in_dim(T2, shape=[S3, 4, S4, 64], broadcast_dims=[2, 3])
    T50 = fd.ops.cast(T9, dtype=DataType.Float)
    T51 = fd.ops.cast(T45, dtype=DataType.Float)
    T52 = fd.ops.mul(T50, T51)
    T53 = fd.ops.cast(T41, dtype=DataType.Float)
    T54 = fd.ops.cast(T49, dtype=DataType.Float)
    T55 = fd.ops.mul(T53, T54)
    T56 = fd.ops.add(T52, T55)
    T57 = fd.ops.cast(T56, dtype=DataType.BFloat16)
    fd.add_output(T57)

inputs = [
    torch.testing.make_tensor((64, 4096, 256), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((4096, 64), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((4096, 64), dtype=torch.bfloat16, device='cuda:0'),
]
