"""Times whole compilations in Triton and Numba, from Python source to a cubin, with their own back ends and with ours.

Usage: jits.py CASES. Each case's `source.py` ends in a call of `emit` with its kernel and its signature.
"""

import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

ROUNDS = 3


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **named: Any) -> Any:
            start = cpu_seconds()
            result = function(*arguments, **named)
            self.seconds += cpu_seconds() - start
            return result

        return timed


def triton_emitter(back_end: Stopwatch) -> Callable[..., None]:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia.compiler import CUDABackend

    CUDABackend.make_ptx = back_end.around(CUDABackend.make_ptx)

    def emit(kernel: Any, signature: str, arch: int = 90, line_info: bool = True, **settings: Any) -> None:
        constants = {name: settings.pop(name) for name in kernel.arg_names if name in settings}
        given = signature.split()
        types = [word.removesuffix(":16") for word in given] + ["constexpr"] * len(constants)
        aligned = {(index,): [["tt.divisibility", 16]] for index, word in enumerate(given) if word.endswith(":16")}
        source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types)), constants, aligned)
        triton.compile(source, target=GPUTarget("cuda", arch, 32), options=settings)

    return emit


def numba_emitter(back_end: Stopwatch) -> Callable[..., None]:
    from numba import cuda
    from numba.cuda import dispatcher
    from numba.cuda.cudadrv import nvvm

    from warpsmith.numba._device import replace_gpu

    # All that `cuda.jit` does for an H100, but for loading the cubin.
    replace_gpu(ExitStack())
    dispatcher._Kernel.bind = lambda kernel: kernel.library.get_cubin()
    nvvm.compile_ir = back_end.around(nvvm.compile_ir)
    return lambda kernel, signature, **options: cuda.jit(**options)(kernel).compile(signature)


def measure(cases: Path, host: str, compiler: str) -> None:
    """Prints the best time of each case, in all and in the back end. The first round pays for imports."""
    import warpsmith

    if compiler == "warpsmith":
        getattr(warpsmith, host).install()
    whole, back_end = Stopwatch(), Stopwatch()
    emit = {"triton": triton_emitter, "numba": numba_emitter}[host](back_end)
    sys.modules[f"{host}_case"] = SimpleNamespace(emit=whole.around(emit))
    for source in sorted(cases.glob(f"{host}/*/source.py")):
        rounds = []
        for _ in range(ROUNDS):
            whole.seconds = back_end.seconds = 0.0
            runpy.run_path(str(source.resolve()), run_name="__main__")
            rounds.append((whole.seconds, back_end.seconds))
        print(source.parent.name, *map(min, zip(*rounds)))


def times(cases: str, host: str, compiler: str) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as cache:
        no_caches = {"TRITON_ALWAYS_COMPILE": "1", "TRITON_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        command = [sys.executable, __file__, cases, host, compiler]
        lines = subprocess.check_output(command, env=os.environ | no_caches, text=True).splitlines()
    return {name: [1e3 * float(seconds) for seconds in figures] for name, *figures in map(str.split, lines)}


def compare(cases: str) -> None:
    for host in ("triton", "numba"):
        theirs, ours = times(cases, host, "own"), times(cases, host, "warpsmith")
        rows = {name: theirs[name] + ours[name] for name in ours}
        rows[f"geometric mean of {len(rows)}"] = [geometric_mean(column) for column in zip(*rows.values())]
        print(f"{host + ', ms':28} {'as it is':>9} {'back end':>9} {'with us':>9} {'back end':>9}")
        for name, figures in rows.items():
            print(f"{name:28}", *(f"{figure:9.1f}" for figure in figures))


if __name__ == "__main__":
    if len(sys.argv) == 2:
        compare(sys.argv[1])
    else:
        measure(Path(sys.argv[1]), *sys.argv[2:])
