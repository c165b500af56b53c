"""SDFGs and fusions, called like functions. DaCe and GT4Py made the files in `programs`."""

import gzip
import json
import os
import pickle
import signal
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import warpsmith

PROGRAMS = Path(__file__).with_name("programs")
#: `return (A @ x) @ A`
ATAX = warpsmith.compile(PROGRAMS / "atax_expanded.sdfgz")
#: `STEPS` times, the inside of `B` becomes the mean of five neighbours in `A`, and then the other way round.
JACOBI = warpsmith.compile(PROGRAMS / "jacobi2d.sdfgz")
FUSION = """
def fusion(fd):
    x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float)
    factor = fd.define_scalar(None, dtype=DataType.Double)
    scaled = fd.ops.mul(x, factor)
    fd.add_output(fd.ops.sum(scaled, dims=[1]))
    fd.add_output(fd.ops.cast(scaled, dtype=DataType.BFloat16))
"""


def whole_numbers(*shape, dtype=np.float64):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(dtype)


@pytest.mark.parametrize("view", [np.asarray, np.transpose, np.flip, lambda a: np.broadcast_to(a[0], a.shape)])
def test_an_sdfg_takes_inputs_of_any_strides_and_returns_its_result(view):
    a, x = view(whole_numbers(6, 6)), whole_numbers(12)[::2]
    assert (ATAX(a, x=x, sanitize=True) == a @ x @ a).all()


def test_an_sdfg_may_be_an_object_and_a_module_may_be_pickled():
    sdfg = SimpleNamespace(to_json=lambda: json.loads(gzip.decompress((PROGRAMS / "atax_expanded.sdfgz").read_bytes())))
    atax = pickle.loads(pickle.dumps(warpsmith.compile(sdfg)))
    assert atax.ptx == ATAX.ptx
    assert atax(np.eye(2), np.ones(2)).tolist() == [1, 1]


def test_an_sdfg_updates_its_arrays():
    a, b = np.zeros((3, 3), order="F"), np.zeros((3, 3))
    a[0, 1] = 25
    assert JACOBI(a, b, STEPS=1) is None
    assert (a[0, 1], b[1, 1], a[1, 1]) == (25, 5, 1)


def test_an_output_with_symbolic_strides_may_be_a_view():
    smooth, out = warpsmith.compile(PROGRAMS / "gt4py_smooth.sdfgz"), np.zeros((2, 2, 6), np.float32)
    smooth(phi=np.ones((4, 4, 3), np.float32), out=out[:, :, ::2], weight=0.1)
    assert (out == [1, 0] * 3).all()


def test_conversions_can_be_denied():
    with pytest.raises(warpsmith.CompileError, match="float32"):
        warpsmith.compile(PROGRAMS / "cast_scalar_inout.sdfgz", deny_conversions=True)


SQUARE = whole_numbers(4, 4)


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"B": SQUARE.astype(np.float32)}, ValueError, "`B.*float32"),
        ({"B": np.zeros((4, 5))}, ValueError, r"`B.*\[4, 5\]"),
        ({"B": np.zeros(16)}, ValueError, "`B"),
        ({"B": SQUARE.tolist()}, TypeError, "`B` is of type list"),
        ({"B": np.zeros((4, 8))[:, ::2]}, ValueError, "`B` is not contiguous"),
        ({"B": np.broadcast_to(SQUARE.copy(), (4, 4))}, ValueError, "`B` is read-only"),
        ({"B": SQUARE.T}, ValueError, "`A` is written and overlaps `B`"),
        ({"A": SQUARE}, TypeError, "`A` is given twice"),
        ({"C": 1}, ValueError, "no parameter `C`"),
        ({"N": 5}, ValueError, "N = 5"),
        ({"STEPS": 1.5}, ValueError, "STEPS.*1.5"),
        ({"STEPS": 2**70}, OverflowError, "STEPS"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(changes, kind, message):
    with pytest.raises(kind, match=message):
        JACOBI(SQUARE, **{"B": np.zeros((4, 4)), "STEPS": 1} | changes)
    assert (SQUARE == whole_numbers(4, 4)).all()


def test_ctrl_c_stops_a_program_of_short_launches():
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        JACOBI(np.zeros((3, 3)), np.zeros((3, 3)), STEPS=2**31 - 1, device="sim")


def test_a_fusion_is_compiled_for_each_shape():
    fusion = warpsmith.compile(FUSION)
    for shape, factor in [((3, 5), 2), ((2, 300), 0.5), ((3, 5), np.float32(4))]:
        x = whole_numbers(*shape, dtype=np.float32)
        sums, halves = fusion(x, factor, sanitize=True)
        assert (sums == factor * x.sum(1)).all()
        assert (halves == (factor * x).view(np.uint32) >> 16).all()


def test_a_size_may_be_an_input():
    fusion = warpsmith.compile("""
        def fusion(fd):
            x = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.Double)
            rows = fd.define_scalar(None, dtype=DataType.Int)
            fd.add_output(fd.ops.sum(fd.ops.reshape(x, [rows, -1]), dims=[1]))
    """)
    assert fusion(np.ones(6), 2).tolist() == [3, 3]
    assert fusion(np.ones(6), 3).tolist() == [2, 2, 2]


def test_a_fusion_needs_examples_for_its_ptx():
    with pytest.raises(warpsmith.CompileError, match="(?s)sizes.*inputs="):
        _ = warpsmith.compile(FUSION).ptx
    assert len(warpsmith.compile(FUSION, inputs=[np.zeros((3, 5), np.float32), 1.0]).kernels) == 1


def test_a_fusions_mistakes_are_located():
    with pytest.raises(warpsmith.CompileError, match="(?s)summ.*<string>:6"):
        warpsmith.compile(FUSION.replace("ops.sum", "ops.summ"))
    with pytest.raises(warpsmith.CompileError, match="(?s)input 0.*<string>:3"):
        warpsmith.compile(FUSION)(np.zeros((3, 5)), 1.0)


def test_kernels_alone_cannot_be_called():
    with pytest.raises(TypeError, match=r"launch one of `kernels`, \['k'\]"):
        warpsmith.compile("define ptx_kernel void @k() { ret void }")()
