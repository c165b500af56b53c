"""Turns Python's values into the bytes of a kernel's parameters, or says which one does not fit and why."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ._native import Parameter

POINTER_BYTES = 8
FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


@dataclass(frozen=True)
class Array:
    """An array in the memory of the host or of a GPU, with any strides. The extension module reads these fields."""

    name: str
    #: Of the element whose indices are all zero.
    address: int
    shape: tuple[int, ...]
    #: In bytes.
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    is_writable: bool
    is_on_gpu: bool
    #: Keeps the memory alive.
    owner: Any

    @staticmethod
    def of(value: object, name: str) -> Array | None:
        """A NumPy array, or one with the CUDA Array Interface. Anything else gives `None`."""
        if isinstance(value, np.ndarray):
            address, is_read_only = value.__array_interface__["data"]
            shape, strides, dtype, is_on_gpu = value.shape, value.strides, value.dtype, False
            is_masked = isinstance(value, np.ma.MaskedArray) if type(value) is not np.ndarray else False
        elif interface := getattr(value, "__cuda_array_interface__", None):
            address, is_read_only = interface["data"]
            shape, dtype, is_on_gpu = tuple(interface["shape"]), np.dtype(interface["typestr"]), True
            strides = tuple(interface.get("strides") or c_strides(shape, dtype.itemsize))
            is_masked = interface.get("mask") is not None
        else:
            return None
        if dtype.hasobject or not dtype.isnative:
            raise TypeError(f"`{name}` holds {dtype}, which a GPU cannot read; convert it with `astype`")
        if is_masked:
            raise TypeError(f"`{name}` has a mask, which a kernel would not see")
        return Array(name, address, shape, strides, dtype, not is_read_only, is_on_gpu, value)

    @property
    def dtype_name(self) -> str:
        # The CUDA Array Interface has no name for bfloat16, so PyTorch calls it two bytes.
        return "bfloat16" if self.dtype == "V2" else self.dtype.name

    @property
    def span(self) -> tuple[int, int]:
        """The addresses of its first byte and of the one after its last."""
        if 0 in self.shape:
            return self.address, self.address
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        before, after = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return self.address + before, self.address + after + self.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, c_strides(self.shape, self.dtype.itemsize), strict=True)
        return 0 in self.shape or all(size == 1 or stride == wanted for size, stride, wanted in axes)

    @property
    def is_dense(self) -> bool:
        """Whether it is contiguous in some order of its axes."""
        axes = sorted(zip(self.strides, self.shape, strict=True), reverse=True)
        return replace(
            self, strides=tuple(axis[0] for axis in axes), shape=tuple(axis[1] for axis in axes)
        ).is_contiguous


def c_strides(shape: Sequence[int], itemsize: int) -> list[int]:
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize *= size
    return strides[::-1]


@dataclass
class Packed:
    """Bytes in C layout, with holes for the addresses of arrays."""

    data: bytes = b""
    #: Each array, after the offset of its hole.
    arrays: list[tuple[int, Array]] = field(default_factory=list)
    align: int = 1

    def append(self, member: Packed, align: int) -> None:
        self.pad_to(align)
        self.arrays += [(len(self.data) + offset, array) for offset, array in member.arrays]
        self.data += member.data

    def pad_to(self, align: int) -> None:
        self.data += bytes(-len(self.data) % align)
        self.align = max(self.align, align)


def pointer_to(array: Array) -> Packed:
    """For a kernel that is told the array's strides, and was compiled for its type."""
    return Packed(bytes(POINTER_BYTES), [(0, array)], POINTER_BYTES)


def pack(kernel: str, parameters: Sequence[Parameter], arguments: Sequence[object]) -> Packed:
    if len(arguments) != len(parameters):
        plural = "" if len(parameters) == 1 else "s"
        raise TypeError(f"kernel `{kernel}` takes {len(parameters)} argument{plural}, not {len(arguments)}")
    packed = Packed()
    for number, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True), 1):
        packed.append(pack_argument(argument, parameter, f"argument {number}"), parameter.align)
    return packed


def pack_argument(value: object, parameter: Parameter, name: str) -> Packed:
    if array := Array.of(value, name):
        check_array(array, parameter)
        return pointer_to(contiguous(array))
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return Packed(pack_number(value, parameter, name))
    packed = pack_member(value, name)
    if isinstance(value, tuple):
        # A struct may be declared with more alignment than its members need.
        packed.pad_to(parameter.align)
    if len(packed.data) != parameter.size:
        raise TypeError(f"`{name}` has {len(packed.data)} bytes, and the parameter has {parameter.size}")
    return packed


def check_array(array: Array, parameter: Parameter) -> None:
    name, dtype = array.name, array.dtype
    if parameter.size != POINTER_BYTES or parameter.kind == "float":
        raise TypeError(f"`{name}` is an array, and the parameter is {describe(parameter)}")
    if parameter.element is None or dtype.kind == "V" or dtype == np.uint8:
        return
    element = np.dtype(parameter.element)
    scalar = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    # Compilers copy anything as integers, and several narrow elements at once.
    if scalar != element if element.kind == "f" else scalar.itemsize > element.itemsize:
        raise TypeError(
            f"`{name}` holds {dtype}, and the kernel uses it as {element}; "
            "convert it with `astype`, or pass its bytes with `view(numpy.uint8)`"
        )


def contiguous(array: Array) -> Array:
    if not array.is_contiguous:
        raise ValueError(
            f"`{array.name}` is not C-contiguous, and the kernel is given only its address; "
            "pass a contiguous copy, and read any results from that"
        )
    return array


def pack_number(value: Any, parameter: Parameter, name: str) -> bytes:
    size, kind = parameter.size, parameter.kind
    is_float = isinstance(value, float | np.floating)
    # Some compilers pass a half as an integer.
    if isinstance(value, np.generic) and value.itemsize == size and (kind == "bits" or (is_float and size == 2)):
        return value.tobytes()
    if kind == "bits" and size not in (4, 8):
        raise TypeError(f"`{name}` must be a NumPy scalar or a tuple of {size} bytes, which says what they mean")
    if kind == "pointer" or (is_float and kind == "integer"):
        raise TypeError(f"`{name}` is the number {value}, and the parameter is {describe(parameter)}")
    try:
        if is_float or kind == "float":
            return struct.pack(FLOAT_FORMATS[size], float(value))
        # PTX does not say whether an integer is signed.
        return int(value).to_bytes(size, "little", signed=bool(value < 0))
    except OverflowError:
        raise OverflowError(f"`{name}` is {value}, which does not fit in {describe(parameter)}") from None


def pack_member(value: object, name: str) -> Packed:
    """A value whose size and alignment follow from itself."""
    if isinstance(value, Packed):
        return value
    if value is None:
        return Packed(bytes(POINTER_BYTES), align=POINTER_BYTES)
    if isinstance(value, bytes):
        return Packed(value)
    if isinstance(value, np.generic) and value.dtype.kind != "U" and not value.dtype.hasobject:
        return Packed(value.tobytes(), align=value.dtype.alignment)
    if array := Array.of(value, name):
        return pointer_to(contiguous(array))
    if isinstance(value, tuple):
        whole = Packed()
        for index, item in enumerate(value):
            member = pack_member(item, f"{name}[{index}]")
            whole.append(member, member.align)
        # As in C++, an empty struct takes one byte.
        whole.data = whole.data or bytes(1)
        whole.pad_to(whole.align)
        return whole
    if isinstance(value, int | float):
        raise TypeError(f"`{name}` is part of a struct, so it needs a size: write it like `numpy.int32({value})`")
    raise TypeError(
        f"`{name}` is of type {type(value).__name__}; a kernel takes arrays, numbers, tuples, bytes and None"
    )


def describe(parameter: Parameter) -> str:
    bits = 8 * parameter.size
    return {
        "pointer": "a pointer",
        "float": f"a float of {bits} bits",
        "integer": f"an integer of {bits} bits",
        "bits": f"a value of {bits} bits",
    }[parameter.kind]
