import torch
from nvfuser import FusionDefinition, DataType


def nvfuser_fusion_id0(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(
        shape=[-1, -1], contiguity=[True, True], dtype=DataType.Half, is_cpu=False, stride_order=[1, 0]
    )
    T1 = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Half, is_cpu=False, stride_order=[0])
    T2 = fd.ops.mul(T0, T0)
    T3 = fd.ops.sum(T2, dims=[1], keepdim=True, dtype=DataType.Null)
    S4 = fd.ops.size(T0, dim=1)
    T5 = fd.ops.div(T3, S4)
    S6 = fd.define_scalar(1.00000e-05, dtype=DataType.Double)
    T7 = fd.ops.add(T5, S6)
    T8 = fd.ops.rsqrt(T7)
    T9 = fd.ops.mul(T0, T8)
    T10 = fd.ops.mul(T9, T1)
    T11 = fd.ops.cast(T10, dtype=DataType.Half)
    fd.add_output(T11)


with FusionDefinition() as fd:
    nvfuser_fusion_id0(fd)

inputs = [
    torch.testing.make_tensor((64, 1024), dtype=torch.float16, device="cuda:0"),
    torch.testing.make_tensor((1024,), dtype=torch.float16, device="cuda:0"),
]
fd.execute(inputs)
