def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False)
    tv1 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16, is_cpu=False)
    tv2 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float, is_cpu=False)
    tv3 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Float, is_cpu=False)
    tv4 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16, is_cpu=False)
    tv5 = fd.ops.cast(tv0, dtype=DataType.Float)
    tv6 = fd.ops.broadcast(tv3, is_broadcast_dim=[False, True])
    tv7 = fd.ops.cast(tv1, dtype=DataType.Float)
    tv8 = fd.ops.broadcast(tv2, is_broadcast_dim=[False, True])
    tv9 = fd.ops.sub(tv7, tv8)
    tv10 = fd.ops.mul(tv9, tv6)
    tv11 = fd.ops.broadcast(tv4, is_broadcast_dim=[True, False])
    tv12 = fd.ops.cast(tv11, dtype=DataType.Float)
    tv13 = fd.ops.mul(tv5, tv12)
    c7 = fd.ops.size(tv1, dim=1)
    c10 = fd.ops.cast(c7, dtype=DataType.Double)
    c13 = fd.ops.reciprocal(c10)
    tv14 = fd.ops.sum(tv13, dims=[1], dtype=DataType.Float)
    tv15 = fd.ops.broadcast(tv14, is_broadcast_dim=[False, True])
    tv16 = fd.ops.mul(tv15, c13)
    tv17 = fd.ops.mul(tv13, tv10)
    tv18 = fd.ops.sum(tv17, dims=[1], dtype=DataType.Float)
    tv19 = fd.ops.broadcast(tv18, is_broadcast_dim=[False, True])
    tv20 = fd.ops.mul(tv19, c13)
    tv21 = fd.ops.sub(tv13, tv16)
    tv22 = fd.ops.mul(tv10, tv20)
    tv23 = fd.ops.sub(tv21, tv22)
    tv24 = fd.ops.mul(tv6, tv23)
    tv25 = fd.ops.cast(tv24, dtype=DataType.BFloat16)
    tv26 = fd.ops.mul(tv5, tv10)
    tv27 = fd.ops.sum(tv26, dims=[0], dtype=DataType.Float)
    tv28 = fd.ops.cast(tv27, dtype=DataType.BFloat16)
    tv29 = fd.ops.sum(tv5, dims=[0], dtype=DataType.Float)
    tv30 = fd.ops.cast(tv29, dtype=DataType.BFloat16)
    fd.add_output(tv25)
    fd.add_output(tv28)
    fd.add_output(tv30)

inputs = [
    torch.testing.make_tensor((16384, 4096), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((16384, 4096), dtype=torch.bfloat16, device='cuda:0'),
    torch.testing.make_tensor((16384,), dtype=torch.float32, device='cuda:0'),
    torch.testing.make_tensor((16384,), dtype=torch.float32, device='cuda:0'),
    torch.testing.make_tensor((4096,), dtype=torch.bfloat16, device='cuda:0'),
]
