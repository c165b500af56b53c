def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float, is_cpu=False)
    tv1 = fd.ops.max(tv0, dims=[1])
    tv2 = fd.ops.broadcast(tv1, is_broadcast_dim=[False, True])
    tv3 = fd.ops.sub(tv0, tv2)
    tv4 = fd.ops.exp(tv3)
    tv5 = fd.ops.sum(tv4, dims=[1], dtype=DataType.Float)
    tv6 = fd.ops.broadcast(tv5, is_broadcast_dim=[False, True])
    tv7 = fd.ops.reciprocal(tv6)
    tv8 = fd.ops.mul(tv4, tv7)
    fd.add_output(tv8)

inputs = [
    torch.testing.make_tensor((32768, 2048), dtype=torch.float32, device='cuda:0'),
]
