"""Triton's arguments as the parameters of its kernels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from triton.runtime.jit import TensorWrapper, type_canonicalisation_dict

from .. import _native
from .._arguments import Array, Packed, pointer_to


class Tensor(np.ndarray[Any, Any]):
    """Triton takes whatever has `data_ptr` and `dtype` for a pointer."""

    def data_ptr(self) -> int:
        return self.ctypes.data


def as_tensor(value: Any, name: str) -> Any:
    if type(value) is np.ndarray or isinstance(value, np.memmap):
        if str(value.dtype) not in type_canonicalisation_dict:
            raise TypeError(f"`{name}` holds {value.dtype}, for which Triton has no type")
        return value.view(Tensor)
    if isinstance(value, np.integer | np.floating | np.bool_):
        return value.item()
    if isinstance(value, tuple):
        items = [as_tensor(item, f"{name}[{index}]") for index, item in enumerate(value)]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return value


def flatten(signature: dict[str, Any], arguments: Sequence[Any], tensor_maps: Sequence[Any]) -> list[Any]:
    maps = iter(tensor_maps)
    pairs = zip(signature.items(), arguments, strict=True)
    return [value for (name, ty), argument in pairs for value in values_of(argument, ty, str(name), maps)]


def values_of(value: Any, ty: Any, name: str, tensor_maps: Iterator[Any]) -> Iterator[Any]:
    if isinstance(ty, tuple):
        for index, (item, item_type) in enumerate(zip(value, ty, strict=True)):
            yield from values_of(item, item_type, f"{name}[{index}]", tensor_maps)
    elif ty.startswith("*"):
        yield None if value is None else pointer_to(array_of(value, name))
    elif ty.startswith("tensordesc"):
        yield from (tensor_map(value, next(tensor_maps), name), *value.shape, *value.strides)
    elif ty == "fp16":
        yield np.float16(value)
    elif ty == "bf16":
        # Triton's own launcher truncates.
        yield np.float32(value).tobytes()[2:]
    elif ty != "constexpr":
        yield value


def array_of(value: Any, name: str) -> Array:
    """A NumPy array, or a PyTorch tensor on the CPU."""
    if isinstance(value, TensorWrapper):
        value = value.base
    if isinstance(value, np.ndarray) and (array := Array.of(value, name)):
        return array
    if getattr(getattr(value, "device", None), "type", None) != "cpu":
        raise TypeError(f"`{name}` is not in the host's memory; the simulator takes NumPy arrays and CPU tensors")
    size = value.element_size()
    strides = tuple(stride * size for stride in value.stride())
    return Array(name, value.data_ptr(), tuple(value.shape), strides, np.dtype(f"V{size}"), True, False, value)


def tensor_map(descriptor: Any, layout: dict[str, Any], name: str) -> Packed:
    """What `cuTensorMapEncodeTiled` would make. Its axes run the other way, and it starts with the address."""
    data = _native.encode_tensor_map(
        layout["elem_type"],
        descriptor.shape[::-1],
        [stride * layout["elem_size"] for stride in descriptor.strides[-2::-1]],
        layout["block_size"][::-1],
        layout["swizzle"],
        descriptor.padding == "nan",
    )
    return Packed(data, [(0, array_of(descriptor.base, name))])
