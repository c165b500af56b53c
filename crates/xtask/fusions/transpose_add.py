def nvfuser_fusion(fd : FusionDefinition) -> None :
    tv0 = fd.define_tensor(shape=[-1, -1, -1], contiguity=[True, True, True], dtype=DataType.Float, is_cpu=False)
    tv1 = fd.define_tensor(shape=[-1, -1, -1], contiguity=[True, True, True], dtype=DataType.Float, is_cpu=False)
    tv2 = fd.ops.permute(tv0, dims=[0, 2, 1])
    tv3 = fd.ops.add(tv2, tv1)
    tv4 = fd.ops.relu(tv3)
    tv5 = fd.ops.gt(tv3, 0.00000)
    fd.add_output(tv4)
    fd.add_output(tv5)

inputs = [
    torch.testing.make_tensor((8, 4096, 2048), dtype=torch.float32, device='cuda:0'),
    torch.testing.make_tensor((8, 2048, 4096), dtype=torch.float32, device='cuda:0'),
]
