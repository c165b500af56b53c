"""Unchanged kernels of Triton, on the simulator."""

from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl
from conftest import line_of
from triton.tools.tensor_descriptor import TensorDescriptor

import warpsmith


@pytest.fixture(autouse=True)
def simulator():
    with warpsmith.triton.simulate(sanitize=True):
        yield


def random(*shape, dtype=np.float32):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(dtype)


@triton.jit
def scale(out, x, factor, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) * factor, i < n)


@pytest.mark.parametrize("start", [0, 1])
def test_arrays_of_any_alignment_work_in_place(start):
    x = random(1025)
    expected = x.copy()
    expected[start:][:1024] *= 0.5
    scale[lambda meta: (triton.cdiv(1024, meta["BLOCK"]),)](x[start:], x[start:], 0.5, n=np.int32(1024), BLOCK=512)
    assert (x == expected).all()


def test_a_fault_names_the_array_and_the_line():
    with pytest.raises(warpsmith.KernelError, match=f"(?s)out of bounds.*`x`.*{line_of(scale.fn, 'tl.load')}"):
        scale[(2,)](random(1024), random(1000), 0.5, 1024, BLOCK=512)


def test_an_array_that_triton_has_no_type_for_is_named():
    with pytest.raises(TypeError, match="`x` holds complex64"):
        scale[(1,)](random(8), random(8, dtype=np.complex64), 0.5, 8, BLOCK=8)


def test_a_race_between_programs_is_found():
    @triton.jit
    def count(total):
        tl.store(total, tl.load(total) + tl.program_id(0) + 1)

    with pytest.raises(warpsmith.KernelError, match=f"(?s)race.*`total`.*{line_of(count.fn, 'tl.store')}"):
        count[(2,)](np.zeros(1, np.int32))


def test_softmax_is_right_on_a_view():
    @triton.jit
    def softmax(x, row_stride, n, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        row = x + tl.program_id(0) * row_stride
        values = tl.load(row + i, i < n, other=-float("inf"))
        powers = tl.exp(values - tl.max(values))
        tl.store(row + i, powers / tl.sum(powers), i < n)

    x = random(4, 300)
    expected = x.copy()
    expected[:, :200] = np.exp(x[:, :200]) / np.exp(x[:, :200]).sum(1, keepdims=True)
    softmax[(4,)](x[:, :200], 300, 200, BLOCK=256)
    np.testing.assert_allclose(x, expected, rtol=1e-5)


class Tensor:
    """As much of a PyTorch tensor on the CPU as Triton and warpsmith look at."""

    device = SimpleNamespace(type="cpu")

    def __init__(self, array):
        self.array, self.dtype, self.shape = array, array.dtype, array.shape

    def data_ptr(self):
        return self.array.ctypes.data

    def element_size(self):
        return self.array.itemsize

    def stride(self):
        return [stride // self.array.itemsize for stride in self.array.strides]


def test_tensor_cores_multiply_tiles_of_both_kinds_of_descriptor():
    @triton.jit
    def matmul(a, b, c, N: tl.constexpr):
        b = tl.make_tensor_descriptor(b, [N, N], [N, 1], [64, 64])
        row, column = 64 * tl.program_id(0), 64 * tl.program_id(1)
        total = tl.zeros((64, 64), tl.float32)
        for k in range(0, N, 64):
            total = tl.dot(a.load([row, k]), b.load([k, column]), total)
        i = tl.arange(0, 64)
        tl.store(c + (row + i[:, None]) * N + column + i[None, :], total)

    (a, b), c = random(2, 128, 128, dtype=np.float16), np.zeros((128, 128), np.float32)
    compiled = matmul[2, 2](TensorDescriptor.from_tensor(Tensor(a), [64, 64]), b, Tensor(c), 128)
    assert "wgmma" in compiled.asm["ptx"]
    assert (c == a.astype(np.float32) @ b).all()


def test_an_autotuned_kernel_runs_once_in_the_first_configuration_that_compiles():
    @triton.autotune([triton.Config({"BLOCK": size}) for size in (16, 64, 128)], key=[])
    @triton.heuristics({"FACTOR": lambda arguments: arguments["pair"][0].size})
    @triton.jit
    def add(pair, BLOCK: tl.constexpr, FACTOR: tl.constexpr):
        tl.static_assert(BLOCK > 16)
        tl.atomic_add(pair[0] + tl.arange(0, BLOCK), pair[1] * FACTOR)

    x = np.zeros(128, np.int32)
    add[(1,)]((x, 3))
    assert x.tolist() == [384] * 64 + [0] * 64
    assert not add.cache


def test_neither_cache_serves_another_compilers_code(run_python):
    # All of the JIT's way to a GPU, up to the cubin.
    script = """
        import triton, triton.language as tl, warpsmith
        from triton.runtime.jit import MockTensor
        from warpsmith.triton._driver import Driver

        triton.runtime.driver.set_active(Driver(sanitize=False))
        triton.knobs.compilation.listener = lambda cache_hit, **_: print("hit" if cache_hit else "miss", end=" ")
        triton.knobs.runtime.add_stages_inspection_hook = lambda *_: print("hook", end=" ")

        @triton.jit
        def fill(out):
            tl.store(out, 1)

        def step():
            code = fill.warmup(MockTensor(tl.int32), grid=(1,)).asm
            print("warpsmith" in code["ptx"].partition(".version")[0], code["cubin"][1:4].decode())

        step()
        warpsmith.triton.install()
        step(), step()
        fill.device_caches.clear()
        step()
    """
    assert run_python(script).splitlines() == ["hook miss False ELF", "hook miss True ELF", "True ELF", "hit True ELF"]


def test_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda _: "3.5.1")
    with pytest.raises(ImportError, match="needs triton 3.6, and 3.5.1 is installed"):
        warpsmith.triton.install()
