"""The public classes and functions."""

from __future__ import annotations

import json
import operator
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol, SupportsIndex, runtime_checkable

from . import _native
from ._arguments import pack
from ._program import InputShape, call, input_shapes
from ._toolkit import libdevice_in, wheel_home


@runtime_checkable
class SDFG(Protocol):
    """DaCe's own object."""

    def to_json(self) -> object: ...


Source = str | bytes | os.PathLike[str] | SDFG
Sources = Sequence[tuple[str, bytes]]
Extent = SupportsIndex | Sequence[SupportsIndex]
Device = Literal["auto", "sim", "gpu"]

FILE_NAME = re.compile(r"[^\n]*\.(ll|bc|ptx|sdfgz?|py)")


def compile(
    source: Source | Sequence[Source],
    *,
    target: str | None = None,
    opt_level: Literal[0, 1, 2, 3] = 3,
    short_pointers: bool = False,
    ftz: bool | None = None,
    prec_div: bool | None = None,
    prec_sqrt: bool | None = None,
    fmad: bool | None = None,
    libdevice: str | os.PathLike[str] | None = None,
    deny_conversions: bool = False,
    inputs: Sequence[object] = (),
) -> Module:
    """Compiles LLVM IR, an SDFG or a fusion, given as text, as bytes or as a path. PTX is taken as it is.

    Several sources of LLVM IR are linked. The options are those of `warpsmith compile`; `inputs` are examples of a
    fusion's, for whose sizes `Module.ptx` is scheduled. Other threads run meanwhile. Raises `CompileError`.
    """
    sources = [read(one) for one in (source if isinstance(source, list | tuple) else [source])]
    if not sources:
        raise ValueError("there is no source to compile")
    language = _native.language_of(*sources[0])
    if language == "ptx" and len(sources) == 1:
        return Module(_native.text_of(sources[0][1]))
    if libdevice is None and (home := wheel_home()):
        libdevice = libdevice_in(home)
    settings: dict[str, object] = {
        "target": target,
        "opt_level": opt_level,
        "short_pointers": short_pointers,
        "ftz": ftz,
        "prec_div": prec_div,
        "prec_sqrt": prec_sqrt,
        "fmad": fmad,
        "libdevice": libdevice,
        "deny_conversions": deny_conversions,
        "input_shapes": input_shapes(inputs),
    }
    if language in ("sdfg", "fusion"):
        return Program(sources, settings, is_fusion=language == "fusion")
    compiled = _native.compile(sources, settings)
    return Module(compiled.ptx, compiled.warnings)


def read(source: object) -> tuple[str, bytes]:
    """The name for messages, and the content."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and is_path(source)):
        return os.fsencode(source).decode(errors="replace"), Path(source).read_bytes()
    if isinstance(source, str):
        return "<string>", source.encode(errors="surrogateescape")
    if isinstance(source, bytes | bytearray | memoryview):
        return "<bytes>", bytes(source)
    if isinstance(source, SDFG):
        return "<SDFG>", json.dumps(source.to_json(), indent=1).encode()
    raise TypeError(f"a source is text, bytes or a path, not {type(source).__name__}")


def is_path(text: str) -> bool:
    return "\n" not in text and (FILE_NAME.fullmatch(text) is not None or os.path.isfile(text))


def nvvm_library() -> Path:
    """The C library that stands in for NVIDIA's libNVVM. It needs no Python."""
    return Path(__file__).with_name("libwarpsmith_nvvm.so")


class Module:
    """What `compile` returns."""

    def __init__(self, ptx: str, warnings: Sequence[str] = ()) -> None:
        self._ptx, self._warnings = ptx, tuple(warnings)
        self._devices: dict[str, _native.Device] = {}
        self._loaded: dict[_native.Device, _native.Loaded] = {}

    @property
    def ptx(self) -> str:
        return self._ptx

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each is ready to show."""
        return self._warnings

    @property
    def kernels(self) -> Mapping[str, Kernel]:
        """By name, in the order of the PTX."""
        return Kernels({name: Kernel(name, self, parameters) for name, parameters in self._signatures})

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        """Runs an SDFG or a fusion, and returns its results: `None`, one array, or a tuple of them.

        `device` and `sanitize` are as for a `Kernel`, unless the program has a parameter of that name.
        """
        raise TypeError(f"only an SDFG or a fusion can be called; launch one of `kernels`, {list(self.kernels)}")

    def __reduce__(self) -> tuple[object, ...]:
        return Module, (self.ptx, self.warnings)

    def __repr__(self) -> str:
        return f"<warpsmith.Module with kernels {list(self.kernels)}>"

    @cached_property
    def _signatures(self) -> list[tuple[str, list[_native.Parameter]]]:
        return _native.kernels(self.ptx)

    def _device(self, name: object, sanitize: bool) -> _native.Device:
        if name not in ("auto", "sim", "gpu"):
            raise ValueError(f"`device` is 'auto', 'sim' or 'gpu', not {name!r}")
        if sanitize and name == "gpu":
            raise ValueError("the sanitizer is part of the simulator, so `sanitize` cannot go with `device='gpu'`")
        name = "sim" if sanitize else str(name)
        if name not in self._devices:
            device = _native.Device(name)
            # Whether `auto` or its own name leads to a device, the module's variables there are the same.
            self._devices[name] = self._devices.setdefault("gpu" if device.is_gpu else "sim", device)
        return self._devices[name]

    def _on(self, name: str, sanitize: bool) -> tuple[_native.Device, _native.Loaded]:
        device = self._device(name, sanitize)
        return device, self._loaded.get(device) or self._loaded.setdefault(device, device.load(self.ptx))


class Program(Module):
    """An SDFG or a fusion. A call compiles it for the device's target, and a fusion for the sizes of its inputs."""

    def __init__(self, sources: Sources, settings: dict[str, object], is_fusion: bool) -> None:
        super().__init__("")
        self._sources, self._settings, self._is_fusion = sources, settings, is_fusion
        self._variants: dict[object, tuple[_native.Loaded, _native.Program]] = {}
        self._parameter_names: set[str] = set()
        if is_fusion:
            # Its sizes may come only with a call.
            _native.compile(sources, settings | {"only_checks": True})
        elif program := self._as_given.program:
            self._parameter_names = {name for name, _, _ in program.parameters}

    @cached_property
    def _as_given(self) -> _native.Compiled:
        try:
            return _native.compile(self._sources, self._settings)
        except _native.CompileError as error:
            if self._is_fusion and not self._settings["input_shapes"]:
                error.args = (f"{error}\nhelp: in Python, give sizes as `compile(source, inputs=[...])`",)
            raise

    @property
    def ptx(self) -> str:
        return self._as_given.ptx

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._as_given.warnings)

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        options = {name: named.pop(name) for name in named.keys() & ({"device", "sanitize"} - self._parameter_names)}
        sanitize = bool(options.get("sanitize"))
        device = self._device(options.get("device", "auto"), sanitize)
        if self._is_fusion and named:
            raise TypeError(f"a fusion takes its inputs by position, and has none named `{min(named)}`")
        shapes = input_shapes(arguments if self._is_fusion else ())
        try:
            # Most fusions need no integer's value, and one compilation then serves all.
            variant = self._variant(device, tuple(shape._replace(value=None) for shape in shapes))
        except _native.CompileError:
            variant = None
        return call(device, *(variant or self._variant(device, shapes)), arguments, named, sanitize)

    def _variant(self, device: _native.Device, shapes: Sequence[InputShape]) -> tuple[_native.Loaded, _native.Program]:
        if (device, shapes) not in self._variants:
            particulars = {
                "target": self._settings["target"] or device.target,
                "multiprocessors": device.multiprocessors,
                "input_shapes": shapes,
            }
            compiled = _native.compile(self._sources, self._settings | particulars)
            assert compiled.program
            self._variants[device, shapes] = device.load(compiled.ptx), compiled.program
        return self._variants[device, shapes]

    def __reduce__(self) -> tuple[object, ...]:
        return Program, (self._sources, self._settings, self._is_fusion)

    def __repr__(self) -> str:
        return f"<warpsmith.Module of {self._sources[0][0]}>"


class Kernels(dict[str, "Kernel"]):
    def __missing__(self, name: str) -> Kernel:
        raise KeyError(f"no kernel is named {name!r}; the module has {list(self)}")


@dataclass(frozen=True)
class Kernel:
    """An entry point of a `Module`."""

    name: str
    _module: Module = field(repr=False)
    _parameters: Sequence[_native.Parameter] = field(repr=False, compare=False)

    def __call__(
        self,
        *arguments: object,
        grid: Extent,
        block: Extent,
        shared_bytes: int = 0,
        cooperative: bool = False,
        device: Device = "auto",
        sanitize: bool = False,
    ) -> None:
        """Launches the kernel, waits for it, and leaves its results in the arrays among the arguments.

        `auto` takes a GPU if there is one, unless `sanitize` asks for the simulator's checks. Raises `TypeError`,
        `ValueError` or `OverflowError` for a wrong launch, and `KernelError` for what the kernel does wrong. NumPy
        arrays are then as they were.
        """
        if not 0 <= operator.index(shared_bytes) < 2**32:
            raise ValueError(f"`shared_bytes` cannot be {shared_bytes}")
        packed = pack(self.name, self._parameters, arguments)
        request = {
            "kernel": self.name,
            "grid": three_dimensions(grid, "grid"),
            "block": three_dimensions(block, "block"),
            "shared_bytes": shared_bytes,
            "parameters": packed.data,
            "arrays": packed.arrays,
            "cooperative": bool(cooperative),
        }
        opened, module = self._module._on(device, sanitize)
        opened.launch(module, request, bool(sanitize))


def three_dimensions(extent: Extent, name: str) -> list[int]:
    try:
        sizes = [operator.index(size) for size in (extent if isinstance(extent, Sequence) else [extent])]
    except TypeError:
        raise TypeError(f"`{name}` is an integer or a tuple of them, not {extent!r}") from None
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 2**32 for size in sizes):
        raise ValueError(f"`{name}` has one to three sizes, each positive and below 2**32, so it cannot be {extent!r}")
    return [*sizes, 1, 1][:3]
