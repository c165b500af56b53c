"""Prints the CPU seconds that DaCe and nvcc take to build a saved SDFG for the GPU, without Python's start."""

import os
import sys
import tempfile

import dace


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def main(path: str) -> None:
    dace.Config.set("compiler", "cuda", "backend", value="cuda")
    dace.Config.set("compiler", "cuda", "cuda_arch", value="90")
    dace.Config.set("compiler", "cuda", "path", value=os.environ["CUDA_HOME"])
    start = cpu_seconds()
    sdfg = dace.SDFG.from_file(path)
    if not any(data.storage == dace.StorageType.GPU_Global for data in sdfg.arrays.values()):
        sdfg.apply_gpu_transformations()
    with tempfile.TemporaryDirectory() as folder:
        sdfg.build_folder = folder
        sdfg.compile(return_program_handle=False)
    print(cpu_seconds() - start)


if __name__ == "__main__":
    main(sys.argv[1])
