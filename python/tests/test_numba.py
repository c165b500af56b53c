"""Unchanged kernels and host code of numba-cuda, on the simulator."""

import math
from importlib import metadata

import numpy as np
import pytest
from conftest import line_of
from numba import cuda, float32, types, vectorize
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

import warpsmith

TILE = 8


@pytest.fixture(autouse=True)
def simulator():
    with warpsmith.numba.simulate(sanitize=True):
        yield


@cuda.jit
def scale(out, x, factor):
    i = cuda.grid(1)
    if i < len(x):
        out[i] = x[i] * factor


def make_matmul(has_barrier):
    @cuda.jit
    def matmul(a, b, c):
        a_tile, b_tile = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            a_tile[y, x], b_tile[y, x] = a[row, start + x], b[start + y, column]
            cuda.syncthreads()
            for k in range(TILE):
                total += a_tile[y, k] * b_tile[k, x]
            if has_barrier:
                cuda.syncthreads()
        c[row, column] = total

    return matmul


def matrices():
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 16, 16)).astype(np.float32)
    return a, b.T, np.zeros((16, 16), np.float32)


def test_a_tiled_product_is_right():
    a, b, c = matrices()
    make_matmul(has_barrier=True)[(2, 2), (TILE, TILE)](a, b, c)
    assert (c == a @ b).all()


def test_a_missing_barrier_is_a_race_at_both_lines():
    matmul = make_matmul(has_barrier=False)
    with pytest.raises(warpsmith.KernelError, match="race") as caught:
        matmul[(2, 2), (TILE, TILE)](*matrices())
    for text in ["a_tile[y, x], b_tile[y, x] =", "total += a_tile"]:
        assert text in str(caught.value)
        assert line_of(make_matmul, text) in str(caught.value)
    assert "`matmul`" in str(caught.value)


def test_a_fault_names_the_array_and_the_line():
    with pytest.raises(warpsmith.KernelError, match=f"(?s)out of bounds.*`out`.*{line_of(scale.py_func, 'out[i]')}"):
        scale[1, 32](np.zeros(7), np.ones(8), 2.0)


def test_views_and_device_arrays_work():
    x = np.arange(16.0)
    scale[1, 8](x[::-2], x[::2], 10.0)
    assert x.tolist() == [value for i in range(0, 16, 2) for value in (i, 10 * (14 - i))]

    stream = cuda.stream()
    on_device, out = cuda.to_device(x, stream), cuda.device_array(16)
    scale[1, 32, stream](out[4:], on_device[:12], 2.0)
    scale.forall(4)(out[:4], cuda.to_device(np.ones(4)), 3.0)
    stream.synchronize()
    assert out.copy_to_host().tolist() == [3] * 4 + list(2 * x[:12])

    managed = cuda.managed_array(16)
    scale[1, 16](managed, cuda.In(x), 1.0)
    cuda.synchronize()
    assert (managed == x).all()


def test_arguments_of_every_kind_arrive(capsys):
    @cuda.jit(device=True)
    def norm(z):
        return math.hypot(z.real, z.imag)

    @cuda.jit
    def gather(out, z, flag, small, pair, records, record):
        out[0], out[1], out[2] = norm(z), flag, small
        out[3] = math.sin(pair[0][1]) + pair[1]
        records[1].weight = record.count
        record.weight = -1
        cuda.atomic.max(out, 4, 8.5)
        print("count", record.count, flag)

    out, records = np.zeros(5), np.array([(4, 0), (5, 0)], np.dtype([("count", "i2"), ("weight", "f8")], align=True))
    gather[1, 1](out, np.complex64(3 + 4j), True, np.int8(-3), (np.arange(2.0), np.float32(0.5)), records, records[0])
    assert out == pytest.approx([5, 1, -3, math.sin(1) + 0.5, 8.5], rel=1e-15)
    assert records["weight"].tolist() == [-1, 4]
    assert capsys.readouterr().out == "count 4 True\n"


def test_a_declared_signature_is_compiled_at_once_and_enforced():
    @cuda.jit("void(int32[::1], float32)", fastmath=True)
    def fill(out, value):
        out[0] = value

    out = np.zeros(1, np.int32)
    fill[1, 1](out, 7)
    assert out[0] == 7
    assert "warpsmith" in fill.inspect_asm(fill.signatures[0])
    with pytest.raises(TypeError, match="`out`.*float64.*int32"):
        fill[1, 1](np.zeros(1), 7)


def test_a_raw_pointer_leads_into_its_array():
    @cuda.jit((types.CPointer(types.float64),))
    def double(pointer):
        pointer[1] = 2 * pointer[0]

    x = cuda.to_device(np.arange(4.0))
    double[1, 1](x[2:].__cuda_array_interface__["data"][0])
    assert x.copy_to_host().tolist() == [0, 1, 2, 4]
    with pytest.raises(ValueError, match="no memory at 0x1000"):
        double[1, 1](0x1000)


def test_a_ufunc_broadcasts():
    @vectorize(["float32(float32, float32)"], target="cuda")
    def add(a, b):
        return a + b

    assert add(1, cuda.to_device(np.arange(3, dtype=np.float32))).copy_to_host().tolist() == [1, 2, 3]


def test_numbas_random_numbers_work():
    @cuda.jit
    def draw(states, out):
        i = cuda.grid(1)
        out[i] = xoroshiro128p_uniform_float32(states, i)

    out = cuda.device_array(256, np.float32)
    draw[2, 128](create_xoroshiro128p_states(256, seed=1), out)
    assert len(set(out.copy_to_host())) == 256
    assert out.copy_to_host().mean() == pytest.approx(0.5, abs=0.05)


def test_the_grid_synchronizes():
    @cuda.jit
    def rotate(x):
        i = cuda.grid(1)
        for _ in range(3):
            value = x[(i + 40) % len(x)]
            cuda.cg.this_grid().sync()
            x[i] = value
            cuda.cg.this_grid().sync()

    x = np.arange(96)
    rotate[3, 32](x)
    assert (x == np.roll(np.arange(96), -120)).all()


def test_cuda_sources_are_linked():
    def declare(name, factor):
        source = f"""static __device__ __noinline__ int helper(int x) {{ return {factor} * x; }}
                     extern "C" __device__ int {name}(int *out, int x) {{ *out = helper(x); return 0; }}"""
        return cuda.declare_device(name, "int32(int32)", link=cuda.CUSource(source))

    twice, thrice = declare("twice", 2), declare("thrice", 3)

    @cuda.jit
    def both(x):
        x[0] = twice(x[0]) + thrice(x[0])

    x = np.ones(1, np.int32)
    both[1, 1](x)
    assert x[0] == 5


def test_a_debug_kernel_raises():
    @cuda.jit(debug=True, opt=False)
    def check(limit):
        if cuda.threadIdx.x == limit:
            raise ValueError("too far")

    with pytest.raises(ValueError, match=r"tid=\[0, 0, 3\].*too far"):
        check[1, 4](3)
    check[1, 4](4)


def test_the_code_for_a_gpu_is_our_ptx_although_lto_is_the_default():
    assert scale.targetoptions["lto"]
    (kernel,) = scale.specialize(np.zeros(1), np.zeros(1), 1.0).overloads.values()
    assert "warpsmith" in kernel.library.get_asm_str(cc=(8, 0))
    assert kernel.library.get_cubin(cc=(8, 0)).code.startswith(b"\x7fELF")
    with pytest.raises(warpsmith.CompileError, match="LTO-IR"):
        cuda.compile(lambda x: x, (float32,), cc=(8, 0), output="ltoir")


def test_neither_cache_serves_another_compilers_code(run_python):
    # All of the JIT's way to a GPU but the loading of the cubin.
    script = """
        from contextlib import ExitStack
        from numba import cuda
        from numba.cuda import dispatcher
        import warpsmith
        from warpsmith.numba._device import replace_gpu

        replace_gpu(ExitStack())
        dispatcher._Kernel.bind = lambda kernel: kernel.library.get_cubin()

        def fill(out):
            out[0] = 1

        def step():
            kernel = cuda.jit("void(int32[:])", cache=True)(fill)
            print(sum(kernel.stats.cache_hits.values()), "warpsmith" in kernel.inspect_asm(kernel.signatures[0]))
            return kernel

        step()
        early = step()
        warpsmith.numba.install()
        print("warpsmith" in early.inspect_asm(early.signatures[0]))
        step(), step()
        warpsmith.numba._compiler.build_id = lambda: "another build"
        step()
    """
    assert run_python(script).splitlines() == ["0 False", "1 False", "True", "0 True", "1 True", "0 True"]


def test_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda _: "0.3.0")
    with pytest.raises(ImportError, match="needs numba-cuda 0.30, and 0.3.0 is installed"):
        warpsmith.numba.install()
