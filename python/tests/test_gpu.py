"""What needs a real GPU, and PyTorch built for it."""

import numpy as np
import pytest
import triton
import triton.language as tl
from conftest import ROOT
from numba import cuda, float32

import warpsmith

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_a_kernel_works_on_a_tensor_where_it_lies():
    x, y = torch.arange(1000.0, device="cuda"), torch.ones(1000, device="cuda")
    warpsmith.compile(ROOT / "examples/saxpy.ll").kernels["saxpy"](1000, 2.0, x, y, grid=4, block=256)
    assert torch.equal(y, 2 * x + 1)


def test_a_kernel_takes_arrays_of_cupy_and_numpy_together():
    x, y = pytest.importorskip("cupy").arange(1000, dtype=np.float32), np.ones(1000, np.float32)
    warpsmith.compile(ROOT / "examples/saxpy.ll").kernels["saxpy"](1000, 2.0, x, y, grid=4, block=256)
    assert (y == 2 * np.arange(1000) + 1).all()


def test_an_sdfg_reads_tensors():
    matrix, vector = (torch.randint(5, shape, dtype=torch.float64, device="cuda") for shape in [(300, 200), (200,)])
    result = warpsmith.compile(ROOT / "python/tests/programs/atax_expanded.sdfgz")(matrix, vector)
    assert result.tolist() == (matrix @ vector @ matrix).tolist()


def test_a_fusion_reads_bfloat16_tensors():
    row_sums = warpsmith.compile("""
def fusion(fd):
    x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16)
    fd.add_output(fd.ops.sum(fd.ops.cast(x, dtype=DataType.Float), dims=[1]))
""")
    x = torch.randint(5, (300, 200), dtype=torch.bfloat16, device="cuda")
    assert row_sums(x).tolist() == x.float().sum(1).tolist()


def test_triton_launches_our_ptx():
    @triton.jit
    def square(x, out, N: tl.constexpr):
        places = N * tl.arange(0, N)[:, None] + tl.arange(0, N)
        tile = tl.load(x + places)
        tl.store(out + places, tl.dot(tile, tile))

    warpsmith.triton.install()
    x, out = torch.randint(5, (64, 64), dtype=torch.float16, device="cuda"), torch.empty(64, 64, device="cuda")
    assert "warpsmith" in square[(1,)](x, out, N=64).asm["ptx"]
    assert torch.equal(out, x.float() @ x.float())


def test_numba_launches_our_ptx():
    @cuda.jit
    def reverse(x):
        tile, i = cuda.shared.array(64, float32), cuda.threadIdx.x
        tile[i] = x[i]
        cuda.syncthreads()
        x[i] = tile[63 - i]

    warpsmith.numba.install()
    x = cuda.to_device(np.arange(64, dtype=np.float32))
    reverse[1, 64](x)
    assert "warpsmith" in reverse.inspect_asm(reverse.signatures[0])
    assert x.copy_to_host().tolist() == list(range(63, -1, -1))
