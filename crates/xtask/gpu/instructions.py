"""Runs each instruction of `instructions.txt` on the simulator and on a GPU, and shows where the two differ."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import warpsmith

THREADS = 32768
SLOTS = 5
# Of each float, the bits of its exponent and of its fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def expand(line: str) -> Iterator[str]:
    columns = re.split(r"<(.*?)>", line)
    for row in zip(*(choices.split("|") for choices in columns[1::2]), strict=True) if columns[1:] else [()]:
        columns[1::2] = row
        pieces = re.split(r"{(.*?)}", "".join(columns))
        yield from map("".join, itertools.product(*(piece.split(",") for piece in pieces)))


def width(kind: str) -> int:
    return 32 if kind == "p" or kind.endswith("x2") else int(kind[-2:])


def operands(kind: str, random: np.random.Generator) -> np.ndarray:
    """Any bits, mixed with the values at the edges of the type."""

    def draw(bits: int, edges: list[int]) -> np.ndarray:
        edge = random.choice(np.array([edge % 2**bits for edge in edges], np.uint64), THREADS)
        return np.where(random.random(THREADS) < 0.6, edge, random.integers(2**bits, size=THREADS, dtype=np.uint64))

    if kind.endswith("x2"):
        return operands(kind[:-2], random) << 16 | operands(kind[:-2], random)
    if kind not in FLOATS:
        return draw(
            width(kind), [2**n + near for n in (1, 4, 5, 6, 7, 8, 15, 16, 24, 31, 63) for near in (-3, -2, -1, 0, 1)]
        )
    exponent, fraction = FLOATS[kind]
    bias = 2 ** (exponent - 1) - 1
    powers = (-150, -127, -126, -25, -24, -15, -14, -7, -1, 0, 0, 1, 7, 8, 15, 16, 31, 32, 63, 64, 127)
    exponents = draw(exponent, [0, 0, 0, 1, -2, -1, -1, -1, *(bias + power for power in powers)])
    places = [2**fraction >> n for n in (1, 4, 8, 11, 23, 24)]
    fractions = draw(fraction, [0, 0, 0, 0, 0, 1, -1, -1, -1, -2, *places, *(-place for place in places[2:])])
    return (draw(1, [0, 1]) << exponent | exponents) << fraction | fractions


def kernel(name: str, opcode: str, kinds: list[str]) -> str:
    """Each thread has a row of slots: the result, then the operands."""
    code = [f".reg .b{width(kind)} v{n}; ld.b{width(kind)} v{n}, [row+{8 * n}];" for n, kind in enumerate(kinds)]
    sources = ", ".join(f"v{n}" for n in range(1, len(kinds)))
    code += [f"{opcode} p, {sources}; selp.b32 v0, 1, 0, p;" if kinds[0] == "p" else f"{opcode} v0, {sources};"]
    return f""".entry {name}(.param .u64 rows) {{ .reg .pred p; .reg .b32 block, id; .reg .b64 row;
        ld.param.u64 row, [rows]; mov.u32 block, %ctaid.x; mov.u32 id, %tid.x; mad.lo.u32 id, block, 256, id;
        mad.wide.u32 row, id, {8 * SLOTS}, row; {" ".join(code)} st.b{width(kinds[0])} [row], v0; }}\n"""


def is_nan(kind: str, bits: np.ndarray) -> np.ndarray:
    if kind not in FLOATS:
        return np.zeros(THREADS, bool)
    exponent, fraction = FLOATS[kind]
    return bits % 2 ** (exponent + fraction) > (2**exponent - 1) << fraction


def main() -> int:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    forms = [form.split() for line in lines if line and not line.startswith("#") for form in expand(line)]
    text = "".join(kernel(f"k{number}", opcode, kinds) for number, (opcode, *kinds) in enumerate(forms))
    module = warpsmith.compile(f".version 8.8\n.target sm_90\n.address_size 64\n{text}")
    random, wrong, other_nans = np.random.default_rng(0), 0, 0
    for number, (opcode, result, *sources) in enumerate(forms):
        simulated = np.zeros((THREADS, SLOTS), np.uint64)
        simulated[:, 1 : 1 + len(sources)] = np.transpose([operands(kind, random) for kind in sources])
        real = simulated.copy()
        for rows, device in ((simulated, "sim"), (real, "gpu")):
            module.kernels[f"k{number}"](rows, grid=THREADS // 256, block=256, device=device)
        differs = simulated[:, 0] != real[:, 0]
        in_value = differs & ~(is_nan(result, simulated[:, 0]) & is_nan(result, real[:, 0]))
        wrong, other_nans = wrong + in_value.any(), other_nans + (differs.any() and not in_value.any())
        shown = np.flatnonzero(in_value if in_value.any() else differs)
        for row in shown[:3]:
            inputs = " ".join(f"{bits:x}" for bits in real[row, 1 : 1 + len(sources)])
            print(f"{opcode} {inputs}: {real[row, 0]:x}, simulated {simulated[row, 0]:x} (1 of {len(shown)})")
    print(f"{len(forms)} instructions: {wrong} differ in value, and {other_nans} more only in the bits of a NaN")
    return int(wrong > 0)


if __name__ == "__main__":
    raise SystemExit(main())
