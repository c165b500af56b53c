"""Saves a graph of the library nodes that no NumPy program gives, as it is and as DaCe 2 expands it for each device."""

import sys
from pathlib import Path

import dace
import numpy as np
from dace.libraries import blas
from dace.libraries.standard.nodes import CopyLibraryNode, FillLibraryNode, Norm2
from programs import SIZES
from save import save

M, N = dace.symbol("M"), dace.symbol("N")
SHAPES = {"a": [M, N], "x": [M], "y": [N], "z": [N], "outer": [M, N], "sums": [N], "norms": [M], "rows": [4, N]}


def build(storage: dace.StorageType, blas_library: str | None) -> dace.SDFG:
    sdfg = dace.SDFG("library_nodes")
    for name, shape in SHAPES.items():
        sdfg.add_array(name, shape, dace.float64, storage=storage)

    def add(node: dace.nodes.LibraryNode, **memlets: str) -> None:
        state = sdfg.add_state_after(sdfg.sink_nodes()[0]) if sdfg.nodes() else sdfg.add_state()
        for connector in [*node.in_connectors]:
            if connector not in memlets:
                node.remove_in_connector(connector)
        for connector, text in memlets.items():
            memlet = dace.Memlet(text) if "[" in text else sdfg.make_array_memlet(text)
            if connector in node.in_connectors:
                state.add_edge(state.add_read(memlet.data), None, node, connector, memlet)
            else:
                state.add_edge(node, connector, state.add_write(memlet.data), None, memlet)

    product = blas.Gemv("gemv", transA=True)
    product.implementation = blas_library
    add(blas.Ger("ger", m=M, n=N, alpha=0.5), _A="a", _x="x", _y="y", _res="outer")
    add(blas.Axpy("axpy", a=3.0, n=N), _x="y", _y="z", _res="sums")
    add(Norm2("norm", dim=2), _x="a", _out="norms")
    add(CopyLibraryNode("copy"), _cpy_in="a[2, 0:N]", _cpy_out="rows[0, 0:N]")
    add(FillLibraryNode("zero"), _fill_out="rows[1, 0:N]")
    add(FillLibraryNode("fill", value=1.5), _fill_out="rows[2, 1:N]")
    add(product, _A="a", _x="x", _y="rows[3, 0:N]")
    if blas_library:
        sdfg.expand_library_nodes()
    return sdfg


def main(folder: Path) -> None:
    dace.Config.set("compiler", "cuda", "backend", value="cuda")
    random = np.random.default_rng(1)
    inputs = {name: random.random([SIZES.get(str(size), size) for size in shape]) for name, shape in SHAPES.items()}
    a, x, y, z, rows = (inputs[name].copy() for name in ("a", "x", "y", "z", "rows"))
    rows[0], rows[1], rows[2, 1:], rows[3] = a[2], 0, 1.5, x @ a
    outputs = {"outer": a + 0.5 * np.outer(x, y), "sums": 3 * y + z, "norms": np.linalg.norm(a, axis=1), "rows": rows}
    for form, storage, blas_library in [
        ("plain", dace.StorageType.Default, None),
        ("cpu", dace.StorageType.CPU_Heap, "OpenBLAS"),
        ("gpu", dace.StorageType.GPU_Global, "cuBLAS"),
    ]:
        save(folder / f"library_nodes_{form}", build(storage, blas_library), inputs, outputs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
