from collections.abc import Mapping, Sequence
from typing import Literal, final

from typing_extensions import Self

from ._arguments import Array

__version__: str

class Error(Exception): ...
class CompileError(Error): ...
class KernelError(Error): ...

@final
class Parameter:
    size: int
    align: int
    kind: Literal["pointer", "float", "integer", "bits"]
    element: str | None

@final
class Program:
    parameters: list[tuple[str, bool, bool]]

@final
class Compiled:
    ptx: str
    warnings: list[str]
    program: Program | None

@final
class Loaded: ...

@final
class Device:
    is_gpu: bool
    target: str
    multiprocessors: int
    def __new__(cls, name: str) -> Self: ...
    def load(self, ptx: str) -> Loaded: ...
    def launch(self, module: Loaded, request: Mapping[str, object], sanitize: bool) -> None: ...
    def call(
        self, module: Loaded, program: Program, arguments: Sequence[Array], sanitize: bool
    ) -> list[tuple[str, str, list[int], bytearray]]: ...
    def take_variable(self, module: Loaded, name: str) -> bytes: ...

def compile(sources: Sequence[tuple[str, bytes]], settings: Mapping[str, object]) -> Compiled: ...
def language_of(name: str, bytes: bytes) -> Literal["llvm", "sdfg", "fusion", "ptx"]: ...
def text_of(bytes: bytes) -> str: ...
def kernels(ptx: str) -> list[tuple[str, list[Parameter]]]: ...
def encode_tensor_map(
    element_type: int,
    extents: Sequence[int],
    strides: Sequence[int],
    tile: Sequence[int],
    swizzle: int,
    fills_with_nan: bool,
) -> bytes: ...
def main(words: Sequence[str]) -> int: ...
