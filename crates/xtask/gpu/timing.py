"""Times work on a GPU as `warpsmith run --bench` does: by events, each time after the L2 cache is flushed."""

import re
import statistics
import subprocess
from collections.abc import Callable
from functools import cache

import torch

RUNS = 9
FLUSH_BYTES = 256 << 20
COPY_BYTES = 256 << 20
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


def seconds(work: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    flush = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
    times = []
    for _ in range(RUNS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        prepare()
        torch.cuda.synchronize()
        flush.zero_()
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3)
    return statistics.median(times)


def our_seconds(program: str, *arguments: object) -> float:
    command = [program, "run", *map(str, arguments), "--device=gpu", f"--bench={RUNS}"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    ((number, unit),) = re.findall(r"median ([\d.]+)(\w+)", printed)
    return float(number) * UNITS[unit]


@cache
def copy_rate() -> float:
    """The bytes that a copy within the device reads and writes in a second."""
    source = torch.rand(COPY_BYTES // 4, device="cuda")
    target = torch.empty_like(source)
    return 2 * COPY_BYTES / seconds(lambda: target.copy_(source))


def describe_device() -> str:
    return f"{torch.cuda.get_device_name()}, which copies at {copy_rate() / 1e12:.2f} TB/s"
