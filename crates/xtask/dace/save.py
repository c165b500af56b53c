"""Saves each of `programs.py` as SDFGs with the installed DaCe, beside seeded inputs and NumPy's results.

A case is a folder that holds `program.sdfgz`, `case.json` and `data.npz`. One that exists is kept.
"""

import argparse
import copy
import gzip
import json
import re
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import dace
import numpy as np
import programs
from dace.frontend.python.parser import DaceProgram
from dace.transformation.auto.auto_optimize import auto_optimize

Arrays = dict[str, Any]

# Each form is made from the simplified graph.
FORMS: dict[str, Callable[[dace.SDFG], object]] = {
    "simplified": lambda sdfg: None,
    "optimized": lambda sdfg: auto_optimize(sdfg, dace.DeviceType.GPU),
    "transformed": lambda sdfg: sdfg.apply_gpu_transformations(),
    "expanded": lambda sdfg: sdfg.expand_library_nodes(),
}


def random_inputs(program: DaceProgram, sdfg: dace.SDFG) -> Arrays:
    random = np.random.default_rng(1)
    inputs = {}
    for name in program.argnames:
        data = sdfg.arrays[name]
        extents = () if isinstance(data, dace.data.Scalar) else data.shape
        shape = [int(dace.symbolic.evaluate(extent, programs.SIZES)) for extent in extents]
        dtype = np.dtype(data.dtype.as_numpy_dtype())
        values = random.uniform(0, 20 if dtype.kind == "i" else 1, shape)
        inputs[name] = np.array(values + 1j * random.uniform(0, 1, shape) if dtype.kind == "c" else values).astype(
            dtype
        )
    return inputs


def numpy_outputs(program: DaceProgram, inputs: Arrays) -> Arrays:
    after = copy.deepcopy(inputs)
    result = FunctionType(program.f.__code__, vars(programs) | programs.SIZES)(**after)
    outputs = {name: array for name, array in after.items() if not np.array_equal(array, inputs[name])}
    if isinstance(result, tuple):
        return outputs | {f"__return_{index}": array for index, array in enumerate(result)}
    return outputs if result is None else outputs | {"__return": result}


def save(folder: Path, sdfg: dace.SDFG, inputs: Arrays, outputs: Arrays) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Source files keep their names, and lose the folders of this machine.
    text = re.sub(r'"/[^"]*/([^"/]+\.py)"', r'"\1"', json.dumps(sdfg.to_json(), indent=1))
    (folder / "program.sdfgz").write_bytes(gzip.compress(text.encode(), mtime=0))
    arrays = {f"{name}.in": array for name, array in inputs.items()}
    for name, array in outputs.items():
        arrays[f"{name}.out"] = np.ascontiguousarray(array, sdfg.arrays[name].dtype.as_numpy_dtype())
    np.savez(folder / "data.npz", **arrays)
    tolerance = 2e-5 if any(array.dtype == np.float32 for array in inputs.values()) else 1e-11
    symbols = {name: size for name, size in programs.SIZES.items() if name in sdfg.arglist()}
    case = {"producer": f"dace {dace.__version__}", "symbols": symbols, "rtol": tolerance, "atol": tolerance}
    (folder / "case.json").write_text(json.dumps(case))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--forms", nargs="+", choices=["raw", *FORMS], default=["simplified", "optimized"])
    parser.add_argument("--programs", nargs="+", help="only these")
    options = parser.parse_args()
    dace.Config.set("compiler", "cuda", "backend", value="cuda")
    for name, program in vars(programs).items():
        if not isinstance(program, DaceProgram) or name not in (options.programs or [name]):
            continue
        graphs: dict[bool, dace.SDFG] = {}
        for form in options.forms:
            case = f"{name}_{form}_dace{dace.__version__[0]}"
            if (options.folder / case / "case.json").exists():
                continue
            try:
                simplify = form != "raw"
                if simplify not in graphs:
                    graphs[simplify] = program.to_sdfg(simplify=simplify)
                sdfg = copy.deepcopy(graphs[simplify])
                if simplify:
                    FORMS[form](sdfg)
                sdfg.validate()
            except Exception as error:  # DaCe's own failures are of every type.
                print(f"DaCe cannot make {case}: {error!r:.200}", flush=True)
                continue
            inputs = random_inputs(program, sdfg)
            save(options.folder / case, sdfg, inputs, numpy_outputs(program, inputs))


if __name__ == "__main__":
    main()
