def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float, is_cpu=False)
    tv1 = fd.ops.sum(tv0, dims=[0], dtype=DataType.Float)
    c7 = fd.ops.size(tv0, dim=0)
    c10 = fd.ops.cast(c7, dtype=DataType.Double)
    c13 = fd.ops.reciprocal(c10)
    tv2 = fd.ops.mul(tv1, c13)
    tv3 = fd.ops.broadcast(tv2, is_broadcast_dim=[True, False])
    tv4 = fd.ops.sub(tv0, tv3)
    tv5 = fd.ops.mul(tv4, tv4)
    tv6 = fd.ops.sum(tv5, dims=[1], dtype=DataType.Float)
    tv7 = fd.ops.broadcast(tv6, is_broadcast_dim=[False, True])
    tv8 = fd.ops.sqrt(tv7)
    tv9 = fd.ops.div(tv4, tv8)
    fd.add_output(tv9)

inputs = [
    torch.testing.make_tensor((32768, 2048), dtype=torch.float32, device='cuda:0'),
]
