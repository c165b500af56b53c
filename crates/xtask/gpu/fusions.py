"""fusions.py WARPSMITH: times the fusions of `../fusions` on a GPU, beside a copy and beside `torch.compile`."""

import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch
import torch_fusions
from timing import copy_rate, describe_device, our_seconds, seconds


def example_inputs(file: Path) -> list[Any]:
    names: dict[str, Any] = {"torch": torch, "FusionDefinition": object}
    exec(file.read_text(), names)  # noqa: S102
    return list(names["inputs"])


def torch_seconds_and_bytes(file: Path) -> tuple[float, int]:
    inputs, compiled = example_inputs(file), torch.compile(getattr(torch_fusions, file.stem), dynamic=False)
    outputs = compiled(*inputs)
    # A replayed graph keeps Python's time out of the figure.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        compiled(*inputs)
    return seconds(graph.replay), sum(value.nbytes for value in (*inputs, *outputs) if torch.is_tensor(value))


def main(program: str) -> None:
    print(f"{describe_device()}; PyTorch {torch.__version__}")
    print("| fusion | µs | of a copy's rate | `torch.compile`, µs | times as fast |")
    print("| --- | ---: | ---: | ---: | ---: |")
    shares, ratios = [], []
    for file in sorted((Path(__file__).parents[1] / "fusions").glob("*.py")):
        ours, (theirs, moved) = our_seconds(program, file), torch_seconds_and_bytes(file)
        shares.append(moved / ours / copy_rate())
        ratios.append(theirs / ours)
        print(f"| `{file.stem}` | {ours * 1e6:.0f} | {shares[-1]:.0%} | {theirs * 1e6:.0f} | {ratios[-1]:.2f} |")
    print(f"| geometric mean | | {geometric_mean(shares):.0%} | | {geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main(sys.argv[1])
