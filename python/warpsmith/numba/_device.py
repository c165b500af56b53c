"""A stand-in for Numba's CUDA context, whose device memory is the host's. Numba's own device arrays work on it."""

import ctypes
import time
import weakref
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from numba.cuda.cudadrv import devices, driver
from numpy.typing import NDArray

#: Fresh memory reads as NaN or -1, so that a test cannot pass by relying on zeros.
FRESH_BYTE = 0xFF


class Device:
    """What host code asks of `cuda.get_current_device()`, as an H100 answers."""

    id = 0
    name = "warpsmith simulator"
    compute_capability = (9, 0)
    supports_bfloat16 = supports_fp8 = True
    MULTIPROCESSOR_COUNT = 132
    WARP_SIZE = 32
    MAX_THREADS_PER_BLOCK = MAX_BLOCK_DIM_X = MAX_BLOCK_DIM_Y = 1024
    MAX_BLOCK_DIM_Z = 64
    MAX_GRID_DIM_X = 2**31 - 1
    MAX_GRID_DIM_Y = MAX_GRID_DIM_Z = 65_535
    MAX_THREADS_PER_MULTIPROCESSOR = 2048
    MAX_SHARED_MEMORY_PER_BLOCK = 48 << 10


class Allocation(driver.MemoryPointer, driver.mviewbuf.MemAlloc):  # type: ignore[misc]
    """Device memory that is also a buffer of the host, as managed and mapped memory must be."""

    def __init__(self, context: object, memory: NDArray[np.uint8]) -> None:
        super().__init__(context, driver.binding.CUdeviceptr(memory.ctypes.data), memory.size)
        self.memory, self._bufptr_, self._buflen_ = memory, memory.ctypes.data, memory.size


class Context:
    device = Device()

    def __init__(self) -> None:
        self.allocations: weakref.WeakValueDictionary[tuple[int, int], NDArray[np.uint8]]
        self.allocations = weakref.WeakValueDictionary()

    def bytes_at(self, address: int, size: int) -> NDArray[np.uint8]:
        """The rest of the allocation that has so many bytes at the address."""
        for (start, end), memory in list(self.allocations.items()):
            if start <= address and address + size <= end:
                return memory[address - start :]
        if size == 0:
            return np.empty(0, np.uint8)
        raise ValueError(f"the simulator has no memory at {address:#x}; it cannot reach an array on a real GPU")

    def register(self, memory: NDArray[np.uint8]) -> Allocation:
        address = memory.ctypes.data
        self.allocations[address, address + memory.size] = memory
        return Allocation(self, memory)

    # The rest is the interface of Numba's class.

    def memalloc(self, size: int, **_flags: bool) -> Allocation:
        return self.register(np.full(size, FRESH_BYTE, np.uint8))

    memallocmanaged = memhostalloc = memalloc

    def mempin(self, owner: object, pointer: int, size: int, mapped: bool = False) -> Allocation:
        pinned = self.register(np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(pointer)))
        pinned.pinned_array = owner
        return pinned

    def create_stream(self) -> Any:
        """All work is done as it is issued, so one stream serves for all."""
        return driver.Stream(driver.binding.CUstream(driver.binding.CU_STREAM_LEGACY))

    get_default_stream = get_legacy_default_stream = get_per_thread_default_stream = create_stream

    def create_event(self, timing: bool = True) -> "Event":
        return Event()

    def synchronize(self) -> None:
        """There is nothing to wait for."""

    def defer_cleanup(self) -> AbstractContextManager[None]:
        return nullcontext()


class Event:
    handle = 0

    def record(self, stream: object = 0) -> None:
        self.handle = time.perf_counter_ns()

    def query(self) -> bool:
        return True

    def wait(self, stream: object = 0) -> None:
        """There is nothing to wait for."""

    synchronize = wait

    def elapsed_time(self, end: "Event") -> float:
        return milliseconds_between(self.handle, end.handle)


def milliseconds_between(start: int, end: int) -> float:
    return (end - start) / 1e6


#: There is one, so that arrays outlast a change of `sanitize`.
CONTEXT = Context()


def device_bytes(address: Any, size: int) -> NDArray[np.uint8]:
    return CONTEXT.bytes_at(int(address or 0), size)[:size]


def replace_gpu(patches: ExitStack) -> None:
    transfers = {
        "cuMemcpyHtoD": lambda to, source, size, *_: ctypes.memmove(device_bytes(to, size).ctypes.data, source, size),
        "cuMemcpyDtoH": lambda to, source, size, *_: ctypes.memmove(to, device_bytes(source, size).ctypes.data, size),
        "cuMemcpyDtoD": lambda to, source, size, *_: np.copyto(device_bytes(to, size), device_bytes(source, size)),
        "cuMemsetD8": lambda to, byte, size, *_: device_bytes(to, size).fill(byte),
    }
    functions = {name + suffix: transfer for name, transfer in transfers.items() for suffix in ("", "Async")}
    others = {
        "cuStreamSynchronize": lambda _: None,
        "get_device": lambda *_: CONTEXT.device,
        "cuEventElapsedTime": milliseconds_between,
        "cuPointerGetAttribute": lambda _, pointer: pointer,
    }
    patches.enter_context(patch.dict(vars(driver.driver), functions | others))
    patches.enter_context(patch.object(driver.Driver, "is_available", True))
    patches.enter_context(patch.object(devices._runtime, "ensure_context", nullcontext))
    patches.enter_context(patch.object(devices._runtime, "get_or_create_context", lambda _: CONTEXT))
