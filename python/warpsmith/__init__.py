"""A fast GPU compiler: LLVM IR, SDFGs and fusions to PTX, run on a GPU or on the CPU.

`compile` is the way in. `warpsmith.numba` and `warpsmith.triton` put it under those JITs.
"""

# The `warpsmith` command starts through this file, so it imports nothing slow, not even `typing`, until it is asked to.
from ._native import CompileError, Error, KernelError, __version__

__all__ = ["CompileError", "Error", "Kernel", "KernelError", "Module", "__version__", "compile", "nvvm_library"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import numba as numba
    from . import triton as triton
    from ._api import Kernel, Module, compile, nvvm_library
else:

    def __getattr__(name):
        from importlib import import_module

        if name in ("numba", "triton"):
            return import_module(f".{name}", __name__)
        if name in __all__:
            return getattr(import_module("._api", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
