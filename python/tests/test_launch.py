"""Kernels on NumPy arrays."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT

import warpsmith

SAXPY = warpsmith.compile(ROOT / "examples/saxpy.ll").kernels["saxpy"]
ONE_THREAD = {"grid": 1, "block": 1, "device": "sim"}


def kernel(parameters, body, rest=""):
    source = f"define ptx_kernel void @k({parameters}) {{\n{body}\nret void\n}}\n{rest}"
    return warpsmith.compile(source).kernels["k"]


def floats(count=8):
    return np.arange(count, dtype=np.float32)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("sanitize", [False, True])
def test_results_arrive_in_the_array(sanitize):
    x, y = read_only(floats(1000)), np.ones((10, 100), np.float32)
    SAXPY(np.int64(1000), 2, x, y, grid=(4, 1), block=[256], sanitize=sanitize)
    assert (y.ravel() == 2 * x + 1).all()


@pytest.mark.parametrize(
    ("ty", "value", "expected"),
    [
        ("i8", -1, np.int8(-1)),
        ("i8", True, np.int8(1)),
        ("i16", np.float16(1.5), np.float16(1.5)),
        ("i32", 2**32 - 1, np.int32(-1)),
        ("i64", np.int8(-2), np.int64(-2)),
        ("half", np.float16(0.1), np.float16(0.1)),
        ("float", 0.1, np.float32(0.1)),
        ("double", np.float32(0.5), np.float64(0.5)),
        ("double", 3, np.float64(3)),
        ("ptr", None, np.uint64(0)),
        ("{float, float}", np.complex64(1 + 2j), np.complex64(1 + 2j)),
        ("{i8, {i16}, i32}", (np.int8(1), (np.int16(2),), np.int32(3)), np.array([1, 2, 3, 0], np.int16)),
        ("[3 x i8]", b"abc", np.bytes_(b"abc")),
    ],
)
def test_a_value_arrives_as_its_parameter_has_it(ty, value, expected):
    out = np.zeros(expected.nbytes, np.uint8)
    kernel(f"ptr %out, {ty} %value", f"store {ty} %value, ptr %out")(out, value, **ONE_THREAD)
    assert out.tobytes() == expected.tobytes()


def test_a_struct_holds_arrays():
    body = "%n = extractvalue {i32, ptr} %s, 0\n%p = extractvalue {i32, ptr} %s, 1\nstore i32 %n, ptr %p"
    out = np.zeros(1, np.int32)
    kernel("{i32, ptr} %s", body)((np.int32(7), out), **ONE_THREAD)
    assert out[0] == 7


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0, 1), (3, 1), (0, 4)])
def test_overlapping_arrays_share_their_memory(first, second):
    body = """store i32 10, ptr %a
              %a1 = getelementptr i32, ptr %a, i32 1
              store i32 20, ptr %a1
              %old = load i32, ptr %b
              %new = add i32 %old, 1
              store i32 %new, ptr %b"""
    ours, numpys = np.zeros(8, np.int32), np.zeros(8, np.int32)
    kernel("ptr %a, ptr %b", body)(ours[first:][:4], ours[second:][:4], **ONE_THREAD)
    numpys[first:][:2] = 10, 20
    numpys[second] += 1
    assert (ours == numpys).all()


def test_overlapping_arrays_keep_their_alignment():
    words = np.zeros(4, np.int64)
    store = kernel("ptr %bytes, ptr %words", "store i8 1, ptr %bytes\nstore i64 2, ptr %words, align 8")
    store(words.view(np.uint8)[3:], words[1:], **ONE_THREAD)
    assert words.tolist() == [1 << 24, 2, 0, 0]


ON_A_GPU = SimpleNamespace(__cuda_array_interface__={"data": (4096, False), "shape": (8,), "typestr": "<f4"})


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({0: 1.5}, TypeError, "argument 1.*an integer of 32 bits"),
        ({0: 2**32}, OverflowError, "argument 1.*does not fit"),
        ({0: floats()}, TypeError, "argument 1` is an array"),
        ({0: 9}, warpsmith.KernelError, r"out of bounds.*thread \(8, 0, 0\).*argument 3"),
        ({1: 1e300}, OverflowError, "argument 2"),
        ({1: "2"}, TypeError, "argument 2` is of type str"),
        ({1: (1,)}, TypeError, r"argument 2\[0\].*needs a size"),
        ({1: b"12"}, TypeError, "argument 2` has 2 bytes"),
        ({2: [1.0] * 8}, TypeError, "argument 3` is of type list"),
        ({2: 4096}, TypeError, "argument 3.*a pointer"),
        ({2: None}, warpsmith.KernelError, "out of bounds"),
        ({2: floats(0)}, warpsmith.KernelError, "out of bounds.*argument 3"),
        ({2: np.ones(8)}, TypeError, "argument 3` holds float64.*float32"),
        ({2: np.ones(8, np.int32)}, TypeError, "argument 3` holds int32.*float32"),
        ({2: np.ones(8, ">f4")}, TypeError, "argument 3.*cannot read"),
        ({2: np.ones(8, object)}, TypeError, "argument 3.*cannot read"),
        ({2: np.ma.masked_less(floats(), 1)}, TypeError, "argument 3` has a mask"),
        ({2: ON_A_GPU}, TypeError, "argument 3` is on a GPU"),
        ({3: floats(16)[::2]}, ValueError, "argument 4` is not C-contiguous"),
        ({3: floats().reshape(2, 4).T}, ValueError, "argument 4` is not C-contiguous"),
        ({3: read_only(floats())}, ValueError, "argument 4`, which is read-only"),
        ({4: 0}, TypeError, "takes 4 arguments, not 5"),
        ({"grid": 0}, ValueError, "`grid`"),
        ({"grid": (1, 1, 1, 1)}, ValueError, "`grid`"),
        ({"block": 32.0}, TypeError, "`block`"),
        ({"block": 2048}, ValueError, "a block of .* outside the device's limits"),
        ({"shared_bytes": -1}, ValueError, "`shared_bytes`"),
        ({"shared_bytes": 1 << 20}, ValueError, "shared memory"),
        ({"device": "tpu"}, ValueError, "`device`"),
        ({"device": "gpu", "sanitize": True}, ValueError, "part of the simulator"),
    ],
)
def test_a_bad_launch_is_refused_and_changes_nothing(changes, kind, message):
    launch = {0: 8, 1: 2.0, 2: floats(), 3: floats(), "grid": 1, "block": 32, "device": "sim"} | changes
    options = {name: launch.pop(name) for name in list(launch) if isinstance(name, str)}
    before = launch[3].copy()
    with pytest.raises(kind, match=message):
        SAXPY(*launch.values(), **options)
    assert (launch[3] == before).all()


def test_integers_that_are_too_wide_are_refused():
    with pytest.raises(TypeError, match="holds int64.*int32"):
        kernel("ptr %out", "store i32 1, ptr %out")(np.zeros(1, np.int64), **ONE_THREAD)


def test_the_sanitizer_finds_a_race():
    body = "%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\nstore i32 %thread, ptr %out"
    racy, out = kernel("ptr %out", body, "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()"), np.zeros(1, np.int32)
    racy(out, grid=1, block=64, device="sim")
    with pytest.raises(warpsmith.KernelError, match="race.*argument 1"):
        racy(out, grid=1, block=64, sanitize=True)
    racy(out, grid=1, block=1, sanitize=True)


def test_variables_last_between_launches():
    body = "%old = atomicrmw add ptr addrspace(1) @count, i32 1 monotonic\nstore i32 %old, ptr %out"
    count, out = kernel("ptr %out", body, "@count = addrspace(1) global i32 0"), np.zeros(1, np.int32)
    for expected in range(3):
        count(out, **ONE_THREAD)
        assert out[0] == expected


def test_a_kernel_prints_to_standard_output(capsys):
    (hello,) = warpsmith.compile(ROOT / "examples/hello.ll").kernels.values()
    hello(grid=1, block=2, device="sim")
    assert len(capsys.readouterr().out.splitlines()) == 2


def test_threads_share_a_kernel():
    results = np.zeros((16, 8), np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: SAXPY(8, n, floats(), results[n], grid=1, block=8), range(16)))
    assert (results == np.outer(range(16), floats())).all()


def test_ctrl_c_stops_a_simulation():
    body = "br label %wait\nwait:\n%go = load volatile i1, ptr %flag\nbr i1 %go, label %done, label %wait\ndone:"
    wait = kernel("ptr %flag", body)
    # The timer's thread also shows that the simulation leaves the interpreter free.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        wait(np.zeros(1, np.bool_), grid=4, block=32, device="sim")
    wait(np.ones(1, np.bool_), **ONE_THREAD)


def test_a_gpu_takes_its_own_arrays_without_a_copy(tmp_path, run_python):
    mock = ROOT / "crates/warpsmith-runtime/tests/mock_driver.c"
    headers = f"-I{os.environ['CUDA_HOME']}/include"
    subprocess.run(["cc", "-shared", "-fPIC", "-DSM=90", headers, mock, "-o", tmp_path / "libcuda.so.1"], check=True)
    # The mock's memory is the host's, and its kernel writes a value and then the shape of its launch.
    script = """
        import ctypes, threading, types, numpy, warpsmith
        module = warpsmith.compile("define ptx_kernel void @fill(i8 %value, ptr %out) { ret void }")
        host, memory = numpy.zeros((2, 8), numpy.uint8)
        on_gpu = types.SimpleNamespace(__cuda_array_interface__=memory.__array_interface__)
        module.kernels["fill"](7, host, grid=(1, 2), block=3)
        other = threading.Thread(target=lambda: module.kernels["fill"](9, on_gpu, grid=4, block=5, device="gpu"))
        other.start(), other.join()
        driver = ctypes.CDLL("libcuda.so.1")
        del module
        print(host, memory, driver.mock_live_handles())
    """
    assert run_python(script, LD_LIBRARY_PATH=str(tmp_path)) == "[7 1 2 1 3 1 1 0] [9 4 1 1 5 1 1 0] 0\n"
