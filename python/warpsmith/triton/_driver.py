"""The simulator as one of Triton's drivers. Triton itself still specializes, compiles and caches each kernel."""

import copy
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any
from unittest.mock import patch

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from .._api import Kernel, Module
from ._arguments import as_tensor, flatten

SHARED_BYTES = 227 << 10
THREADS_PER_BLOCK = 1024
#: Triton keeps a kernel's compiled forms by device, so those for GPUs stay apart.
DEVICE = "warpsmith"

run_function, run_autotuner, disk_cache_key = JITFunction.run, Autotuner.run, CUDABackend.hash


def simulate(sanitize: bool) -> ExitStack:
    patches = ExitStack()
    for owner, name, replacement in [
        (driver, "_active", Driver(sanitize)),
        (JITFunction, "run", run_on_arrays),
        (Autotuner, "run", run_first_configuration),
        # The simulator's machine code is PTX, which saves the time of ptxas.
        (CUDABackend, "make_cubin", lambda _, ptx, *__: ptx.encode()),
        (CUDABackend, "hash", lambda self: f"{disk_cache_key(self)}-simulator"),
    ]:
        patches.enter_context(patch.object(owner, name, replacement))
    return patches


def run_on_arrays(function: Any, *arguments: Any, **named: Any) -> Any:
    names = chain(function.arg_names, repeat(""))
    by_position = [as_tensor(value, name) for value, name in zip(arguments, names, strict=False)]
    return run_function(function, *by_position, **{name: as_tensor(named[name], name) for name in named})


def run_first_configuration(tuner: Any, *arguments: Any, **named: Any) -> Any:
    """Time on the simulator says nothing about a GPU, so this times nothing, and leaves no choice in the caches."""
    trial = copy.copy(tuner)
    trial.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
    configurations = trial.prune_configs(named) if len(tuner.configs) > 1 else tuner.configs
    for configuration in configurations:
        trial.configs, tuner.best_config = [configuration], configuration
        try:
            return run_autotuner(trial, *arguments, **named)
        except (OutOfResources, CompileTimeAssertionFailure):
            if configuration is configurations[-1]:
                raise
    return None


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.signature, self.metadata = source.signature, metadata

    def __call__(self, x: int, y: int, z: int, _stream: int, kernel: Kernel, *rest: Any) -> None:
        _packed_metadata, description, on_entry, on_exit, *arguments = rest
        metadata = self.metadata
        if x * y * z == 0:
            return
        values = flatten(self.signature, arguments, getattr(metadata, "tensordesc_meta", None) or [])
        grid = (x * metadata.num_ctas, y, z)
        for size in (metadata.global_scratch_size, metadata.profile_scratch_size):
            values.append(np.zeros(grid[0] * y * z * size, np.uint8) if size else None)

        if on_entry:
            on_entry(description)
        kernel(
            *values,
            grid=grid,
            block=32 * metadata.num_warps,
            shared_bytes=metadata.shared,
            cooperative=metadata.launch_cooperative_grid,
            device="sim",
            sanitize=driver.active.sanitize,
        )
        if on_exit:
            on_exit(description)


@dataclass
class Driver:
    sanitize: bool
    launcher_cls = Launcher

    @property
    def utils(self) -> "Driver":
        return self

    def get_current_device(self) -> str:
        return DEVICE

    def get_current_stream(self, _device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", 90, 32)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_properties(self, _device: object) -> dict[str, int]:
        return {"max_shared_mem": SHARED_BYTES, "max_num_regs": 65_536, "multiprocessor_count": 132, "warpSize": 32}

    def load_binary(self, name: str, ptx: bytes, _shared: int, _device: object) -> tuple[Module, Kernel, int, int, int]:
        """Also returns the numbers of registers and spills, and the largest block."""
        module = Module(ptx.decode())
        # Only ptxas knows the registers. Host code divides by their number, so say the most that a thread can have.
        return module, module.kernels[name], 255, 0, THREADS_PER_BLOCK
