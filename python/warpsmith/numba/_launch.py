"""Launches Numba's kernels on the simulator. Numba itself still types the arguments, picks the overload and lowers it."""

import ctypes
import inspect
import itertools
import warnings
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partialmethod
from typing import Any
from unittest.mock import patch

import numpy as np
from numba.cuda import dispatcher, types
from numba.cuda.args import ArgHint, In
from numba.cuda.core import config
from numba.cuda.core.errors import NumbaDebugInfoWarning
from numba.cuda.cudadrv.devicearray import is_cuda_ndarray
from numba.cuda.typing.typeof import typeof

from .._api import Kernel, Module
from .._arguments import Array, pointer_to
from .._native import Error
from ._device import CONTEXT, Device, device_bytes, replace_gpu
from ._link import link

#: What `forall` takes where a GPU would be asked for the best.
THREADS_PER_BLOCK = 256

compile_cuda = dispatcher.compile_cuda
loaded: weakref.WeakKeyDictionary[Any, Kernel] = weakref.WeakKeyDictionary()


def simulate(sanitize: bool) -> ExitStack:
    patches = ExitStack()
    replace_gpu(patches)
    for owner, name, replacement in [
        (dispatcher, "compile_cuda", compile_with_lines),
        (dispatcher._Kernel, "bind", lambda _: None),
        (dispatcher._Kernel, "launch", partialmethod(launch, sanitize=sanitize)),
        (dispatcher._Kernel, "max_cooperative_grid_blocks", lambda *_, **__: Device.MULTIPROCESSOR_COUNT),
        (dispatcher.ForAll, "_compute_thread_per_block", lambda self, _: self.thread_per_block or THREADS_PER_BLOCK),
        # A kernel from the disk may lack line numbers, and one from here has no cubin.
        (dispatcher.CUDACache, "load_overload", lambda *_: None),
        (dispatcher.CUDACache, "save_overload", lambda *_: None),
        (config, "CUDA_LOW_OCCUPANCY_WARNINGS", False),
    ]:
        patches.enter_context(patch.object(owner, name, replacement))
    return patches


def compile_with_lines(*arguments: Any, **options: Any) -> Any:
    # Numba cannot describe some types, such as an empty tuple. An error in the kernel shows the second time too.
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore", NumbaDebugInfoWarning)
        return compile_cuda(*arguments, **options | {"lineinfo": not options["debug"]})
    return compile_cuda(*arguments, **options)


def launch(
    kernel: Any, arguments: Sequence[Any], grid: Any, block: Any, _stream: Any, shared_bytes: int, *, sanitize: bool
) -> None:
    # A kernel that came from the disk cache has forgotten its function.
    function = getattr(kernel, "py_func", None)
    if kernel not in loaded:
        loaded[kernel] = Module(link(kernel.library)).kernels[kernel.entry_name]
    if len(arguments) != len(kernel.argument_types):
        raise TypeError(f"the kernel takes {len(kernel.argument_types)} arguments, not {len(arguments)}")

    flattener = Flattener(kernel.extensions)
    names = itertools.chain(inspect.signature(function).parameters if function else (), itertools.repeat("an array"))
    values: list[Any] = []
    afterwards: list[Any] = []
    for flattener.name, ty, argument in zip(names, kernel.argument_types, arguments, strict=False):
        flattener._prepare_args(ty, argument, 0, afterwards, values)
    values = [bytes(value) if isinstance(value, ctypes._SimpleCData) else value for value in values]

    try:
        shape = {"grid": grid, "block": block, "shared_bytes": shared_bytes, "cooperative": kernel.cooperative}
        loaded[kernel](*values, **shape, device="sim", sanitize=sanitize)
    except (Error, ValueError) as error:
        # The mangled name takes several lines.
        error.args = (str(error).replace(kernel.entry_name, function.__name__ if function else "the kernel"),)
        raise
    if kernel.debug:
        raise_recorded_exception(kernel, loaded[kernel])
    for action in afterwards:
        action()


class Flattener:
    """Lets Numba's `_prepare_args` flatten everything but arrays, which it would copy to a GPU."""

    #: What that method sees: they have been applied by then.
    extensions = ()

    def __init__(self, extensions: Sequence[Any]) -> None:
        self.kernel_extensions = extensions
        self.name = ""

    def _prepare_args(self, ty: Any, value: Any, stream: int, afterwards: list[Any], values: list[Any]) -> None:
        for extension in reversed(self.kernel_extensions):
            ty, value = extension.prepare_args(ty, value, stream=stream, retr=afterwards)
        if isinstance(ty, types.Array):
            array = self.array(value)
            self.check(array, ty)
            size = int(np.prod(array.shape))
            values += [None, None, size, array.dtype.itemsize, pointer_to(array), *array.shape, *array.strides]
        elif isinstance(ty, types.Record):
            values.append(pointer_to(self.array(value)))
        elif isinstance(ty, types.CPointer):
            values.append(pointer_to(self.array(CONTEXT.bytes_at(value, 1))) if value else None)
        else:
            dispatcher._Kernel._prepare_args(self, ty, value, stream, afterwards, values)

    def check(self, array: Array, ty: Any) -> None:
        """Numba does not, if the kernel has just one signature."""
        backwards = replace(array, shape=array.shape[::-1], strides=array.strides[::-1])
        has_layout = {"C": array.is_contiguous, "F": backwards.is_contiguous, "A": True}[ty.layout]
        given = typeof(array.owner)
        # Much code that works on a GPU is careless about the sign.
        are_integers = isinstance(given.dtype, types.Integer) and isinstance(ty.dtype, types.Integer)
        has_type = given.dtype.bitwidth == ty.dtype.bitwidth if are_integers else given.dtype == ty.dtype
        if not (has_type and has_layout and given.ndim == ty.ndim):
            raise TypeError(f"`{self.name}` is an {given}, and the kernel was declared with an {ty}")

    def array(self, value: Any) -> Array:
        if isinstance(value, ArgHint):
            value = value.value.copy() if isinstance(value, In) and isinstance(value.value, np.ndarray) else value.value
        if isinstance(value, np.void):
            # NumPy lends a record's bytes only for reading, though they are those of its array.
            address = value.__array_interface__["data"][0]
            return Array(self.name, address, (), (), value.dtype, True, False, value)
        array = Array.of(value, self.name)
        if array is None:
            raise TypeError(f"`{self.name}` is of type {type(value).__name__}, and the kernel takes an array")
        if not array.is_on_gpu:
            return array
        # The interface of an array that Numba has broadcast leaves out its strides of zero.
        array = replace(array, strides=value.strides) if is_cuda_ndarray(value) else array
        start, end = array.span
        device_bytes(start, end - start)  # This refuses the memory of a real GPU.
        return replace(array, is_on_gpu=False)


def raise_recorded_exception(kernel: Any, ours: Kernel) -> None:
    """With `debug=True`, the first thread that raises leaves a code and its position in global variables."""
    device, module = ours._module._on("sim", sanitize=False)

    def take(suffix: str) -> int:
        return int.from_bytes(device.take_variable(module, f"{kernel.entry_name}__{suffix}__"), "little")

    if code := take("errcode"):
        kind, arguments, place = kernel.call_helper.get_exception(code)
        thread, block = ([take(register + axis) for axis in "zyx"] for register in ("tid", "ctaid"))
        where = "In function {!r}, file {}, line {}, ".format(*place) if place else ""
        where += f"tid={thread} ctaid={block}"
        raise kind(*((f"{where}: {arguments[0]}", *arguments[1:]) if arguments else (where,)))
