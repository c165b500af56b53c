def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[1, -1, -1], contiguity=[None, True, True], dtype=DataType.BFloat16, is_cpu=False)
    tv1 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16, is_cpu=False)
    c7 = fd.define_scalar(None, dtype=DataType.Double)
    tv2 = fd.ops.cast(tv0, dtype=DataType.Float)
    tv3 = fd.ops.pow(tv2, 2.00000)
    tv4 = fd.ops.squeeze(tv3, dims=[0])
    tv5 = fd.ops.sum(tv4, dims=[1], dtype=DataType.Float)
    c10 = fd.ops.size(tv0, dim=2)
    tv6 = fd.ops.broadcast(tv5, is_broadcast_dim=[True, False, True])
    c13 = fd.ops.cast(c10, dtype=DataType.Double)
    tv7 = fd.ops.div(tv6, c13)
    tv8 = fd.ops.add(tv7, c7)
    tv9 = fd.ops.rsqrt(tv8)
    c16 = fd.ops.size(tv0, dim=1)
    tv10 = fd.ops.expand(tv9, shape=[1, c16, c10])
    tv11 = fd.ops.mul(tv2, tv10)
    tv12 = fd.ops.broadcast(tv1, is_broadcast_dim=[True, True, False])
    tv13 = fd.ops.cast(tv12, dtype=DataType.Float)
    tv14 = fd.ops.mul(tv11, tv13)
    tv15 = fd.ops.cast(tv14, dtype=DataType.BFloat16)
    fd.add_output(tv15)
    fd.add_output(tv9)

inputs = [
    torch.testing.make_tensor((1, 16384, 8192), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((8192,), dtype=torch.bfloat16, device='cuda:0'),
    1e-05,
]
