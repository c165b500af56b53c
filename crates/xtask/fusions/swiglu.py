def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[-1, -1, -1], contiguity=[True, True, True], dtype=DataType.Half, is_cpu=False)
    tv1 = fd.define_tensor(shape=[-1, -1, -1], contiguity=[True, True, True], dtype=DataType.Half, is_cpu=False)
    tv2 = fd.ops.cast(tv0, dtype=DataType.Float)
    tv3 = fd.ops.neg(tv2)
    tv4 = fd.ops.exp(tv3)
    tv5 = fd.ops.add(1.00000, tv4)
    tv6 = fd.ops.reciprocal(tv5)
    tv7 = fd.ops.mul(tv2, tv6)
    tv8 = fd.ops.cast(tv1, dtype=DataType.Float)
    tv9 = fd.ops.mul(tv7, tv8)
    tv10 = fd.ops.cast(tv9, dtype=DataType.Half)
    fd.add_output(tv10)

inputs = [
    torch.testing.make_tensor((4, 2048, 14336), dtype=torch.float16, device='cuda:0'),
    torch.testing.make_tensor((4, 2048, 14336), dtype=torch.float16, device='cuda:0'),
]
