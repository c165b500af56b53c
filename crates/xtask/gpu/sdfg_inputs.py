"""The SDFG cases that have `bench_symbols`, and inputs of those sizes."""

import gzip
import json
import math
from pathlib import Path

import numpy as np

FUNCTIONS = {"floor": math.floor, "ceiling": math.ceil, "int_floor": lambda a, b: a // b}


def bench_symbols(program: Path) -> dict[str, int]:
    return dict(json.loads(program.with_name("case.json").read_text()).get("bench_symbols", {}))


def large_inputs(program: Path) -> dict[str, np.ndarray]:
    """The recorded inputs, repeated until they have the shapes that the symbols give them."""
    text = gzip.decompress(program.read_bytes()) if program.suffix == ".sdfgz" else program.read_bytes()
    arrays, names = json.loads(text)["attributes"]["_arrays"], FUNCTIONS | bench_symbols(program)

    def enlarge(name: str, small: np.ndarray) -> np.ndarray:
        shape = [eval(size.replace("$", ""), names) for size in arrays[name]["attributes"]["shape"]]
        size = math.prod(shape)
        return np.tile(small.ravel(), size // small.size + 1)[:size].reshape(shape) if small.ndim else small

    with np.load(program.with_name("data.npz")) as data:
        return {key[:-3]: enlarge(key[:-3], data[key]) for key in data if key.endswith(".in")}
