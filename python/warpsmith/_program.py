"""Calls the host program of an SDFG or a fusion on Python's values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arguments import Array


def as_array(value: object, name: str) -> Array:
    """A number is an array without axes."""
    if isinstance(value, int | float | complex | np.generic):
        value = np.asarray(value)
        if value.dtype.hasobject:
            raise OverflowError(f"`{name}` does not fit in 64 bits")
    if array := Array.of(value, name):
        return array
    raise TypeError(f"`{name}` is of type {type(value).__name__}, and must be an array or a number")


class InputShape(NamedTuple):
    """What a fusion is scheduled for."""

    dtype: str | None
    shape: tuple[int, ...]
    #: Of an integer, which may be a size.
    value: int | None = None

    @staticmethod
    def of(value: object, number: int) -> InputShape:
        array = as_array(value, f"in{number}")
        if array.shape or array.is_on_gpu:
            return InputShape(array.dtype_name, array.shape)
        return InputShape(None, (), int(array.owner.astype(np.int64)) if array.dtype.kind in "iu" else None)


def input_shapes(inputs: Iterable[object]) -> tuple[InputShape, ...]:
    return tuple(InputShape.of(value, number) for number, value in enumerate(inputs))


def call(
    device: _native.Device,
    module: _native.Loaded,
    program: _native.Program,
    by_position: Sequence[object],
    by_name: Mapping[str, object],
    sanitize: bool,
) -> Any:
    parameters = program.parameters
    if len(by_position) > len(parameters):
        raise TypeError(f"the program takes {len(parameters)} arguments, not {len(by_position)}")
    values = {name: value for (name, _, _), value in zip(parameters, by_position, strict=False)}
    if twice := values.keys() & by_name.keys():
        raise TypeError(f"`{min(twice)}` is given twice")
    arrays = {name: as_array(value, name) for name, value in (values | dict(by_name)).items()}
    for name, is_written, has_free_strides in parameters:
        if is_written and name in arrays:
            check_output(arrays[name], has_free_strides, arrays.values())

    # NumPy has no bfloat16. Its bits travel as uint16, unless the caller has brought the type of ml_dtypes.
    dtypes = {"bfloat16": np.dtype(np.uint16)} | {a.dtype.name: a.dtype for a in arrays.values() if not a.is_on_gpu}
    results = []
    for name, dtype, shape, data in device.call(module, program, [*map(forwards, arrays.values())], sanitize):
        written = np.frombuffer(data, dtypes.get(dtype, dtype)).reshape(shape)
        if name in arrays:
            np.copyto(arrays[name].owner, written, casting="unsafe")
        else:
            results.append(written)
    return results[0] if len(results) == 1 else tuple(results) or None


def check_output(array: Array, has_free_strides: bool, arguments: Iterable[Array]) -> None:
    if not array.is_writable:
        raise ValueError(f"`{array.name}` is read-only, and the program writes it")
    if not (array.is_on_gpu or has_free_strides or array.is_dense):
        raise ValueError(f"`{array.name}` is not contiguous, and the program writes it; pass a contiguous array")
    for other in arguments:
        if other is not array and overlap(array, other):
            raise ValueError(f"`{array.name}` is written and overlaps `{other.name}`; pass a copy of one of them")


def overlap(one: Array, other: Array) -> bool:
    if not (one.is_on_gpu or other.is_on_gpu):
        return np.shares_memory(one.owner, other.owner)
    return one.is_on_gpu == other.is_on_gpu and max(one.span[0], other.span[0]) < min(one.span[1], other.span[1])


def forwards(array: Array) -> Array:
    """The runtime takes only strides that are whole, positive numbers of elements."""
    if array.is_on_gpu or all(stride >= 0 and stride % array.dtype.itemsize == 0 for stride in array.strides):
        return array
    return as_array(array.owner.copy(), array.name)
