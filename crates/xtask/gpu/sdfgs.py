"""sdfgs.py WARPSMITH FOLDER: times SDFGs on a GPU, beside a copy, and beside DaCe 2 if that is installed."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sdfg_inputs import bench_symbols, large_inputs
from timing import copy_rate, describe_device, our_seconds

# For stencils and element-wise programs: the arrays that one step must read, and write.
SWEEPS = {
    "axpy": "x y y",
    "fortran_strides": "u v div",
    "gt4py_smooth": "phi out",
    "hdiff_autoopt": "phi coeff out",
    "heat3d_autoopt": "A B B A",
    "jacobi2d": "A B B A",
    "masks_unsimplified": "t q land t q kind",
    "periodic_indices": "u coarse out",
    "vertical_advection_gpu": "q w q",
}


def run_ours(warpsmith: str, program: Path, inputs: dict[str, np.ndarray]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.npy") for name in inputs}
        for name, file in files.items():
            np.save(file, inputs[name])
        settings = bench_symbols(program) | files
        return our_seconds(warpsmith, program, *(f"--set={name}={value}" for name, value in settings.items()))


def start_dace(program: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-W", "ignore", Path(__file__).with_name("dace_peer.py"), program]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def main(warpsmith: str, root: str) -> None:
    programs = [program for program in sorted(Path(root).glob("*/program.sdfg*")) if bench_symbols(program)]
    started = {program: start_dace(program) for program in programs if find_spec("dace")}
    peers = {program: peer for program, peer in started.items() if "ready\n" in peer.stdout}
    print(describe_device())
    print("| SDFG | µs | of a copy's rate | DaCe, µs | times as fast |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for program in programs:
        name, inputs = program.parent.name, large_inputs(program)
        ours, theirs = run_ours(warpsmith, program, inputs), program in peers and peers[program].communicate("\n")[0]
        moved = bench_symbols(program).get("STEPS", 1) * sum(inputs[x].nbytes for x in SWEEPS.get(name, "").split())
        share = f"{moved / ours / copy_rate():.0%}" if moved else ""
        peer = f"{float(theirs) * 1e6:.0f} | {float(theirs) / ours:.2f}" if theirs else "|"
        print(f"| `{name}` | {ours * 1e6:.0f} | {share} | {peer} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
