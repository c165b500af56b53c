"""dace_peer.py PROGRAM: builds an SDFG after `auto_optimize`, waits for its turn, and prints the seconds that it runs.

Each SDFG has a process of its own, since DaCe's code may fault.
"""

import sys
import tempfile
from pathlib import Path

import cupy
import dace
import numpy as np
from dace.codegen.compiled_sdfg import CompiledSDFG
from dace.transformation.auto.auto_optimize import apply_gpu_storage, auto_optimize
from sdfg_inputs import bench_symbols, large_inputs
from timing import seconds


def build(program: Path, folder: str) -> CompiledSDFG:
    sdfg = dace.SDFG.from_file(str(program))
    if any(data.storage == dace.StorageType.GPU_Global for data in sdfg.arrays.values()):
        # It is scheduled already, and only has to lose its copies from and to the host.
        apply_gpu_storage(sdfg)
        sdfg.simplify()
    else:
        auto_optimize(sdfg, dace.DeviceType.GPU, use_gpu_storage=True)
    for owner, name, data in sdfg.arrays_recursive():
        is_sized_outside = owner is sdfg and {str(symbol) for symbol in data.free_symbols} <= sdfg.free_symbols
        if data.transient and data.storage == dace.StorageType.GPU_Global and is_sized_outside:
            owner.arrays[name].lifetime = dace.AllocationLifetime.Persistent
    sdfg.build_folder = folder
    return sdfg.compile()


def time(program: Path, compiled: CompiledSDFG) -> None:
    symbols, inputs = bench_symbols(program), large_inputs(program)

    def on_gpu(name: str, array: np.ndarray) -> cupy.ndarray:
        data = compiled.sdfg.arrays[name]
        memory = cupy.empty(int(dace.symbolic.evaluate(data.total_size, symbols)), array.dtype)
        strides = [int(dace.symbolic.evaluate(stride, symbols)) * array.itemsize for stride in data.strides]
        return cupy.ndarray(array.shape, array.dtype, memory.data, strides)

    given = {name: on_gpu(name, array) if array.ndim else array[()] for name, array in inputs.items()}
    originals = {name: cupy.asarray(array) for name, array in inputs.items() if array.ndim}
    arguments = compiled.construct_arguments(**given, **symbols)

    def restore() -> None:
        for name, original in originals.items():
            given[name][...] = original

    restore()
    compiled.fast_call(*arguments)
    input("ready\n")
    print(seconds(lambda: compiled.fast_call(*arguments), restore))
    compiled.finalize()


if __name__ == "__main__":
    dace.Config.set("compiler", "cuda", "backend", value="cuda")
    dace.Config.set("compiler", "cuda", "cuda_arch", value="90")
    dace.Config.set("compiler", "cuda", "max_concurrent_streams", value=-1)
    dace.Config.set("compiler", "allow_view_arguments", value=True)
    with tempfile.TemporaryDirectory() as scratch:
        time(Path(sys.argv[1]), build(Path(sys.argv[1]), scratch))
