"""Takes the place of libNVVM in Numba.

This replaces the one function through which Numba compiles, and not the C library beneath it: a process cannot unload
NVIDIA's once it has used it, and Numba would drop our error messages.
"""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from numba.cuda import codegen, dispatcher
from numba.cuda.core import config
from numba.cuda.cudadrv import libs, nvvm
from numba.cuda.cudadrv.error import NvvmWarning

from .. import _native
from .._hosts import build_id, live_instances

NO_LTO = (
    "error: warpsmith writes PTX and not LTO-IR\n"
    'help: pass `output="ptx"`, or ask for LTO-IR in a process that has not called `warpsmith.numba.install`'
)


@cache
def install() -> None:
    if config.ENABLE_CUDASIM:
        raise _native.Error("with NUMBA_ENABLE_CUDASIM set, Numba compiles nothing; unset it to use warpsmith")
    nvvm.compile_ir = compile_ir
    # Whatever `cuda.jit` was told, the PTX is the code that runs. A property also covers the libraries that exist.
    codegen.CUDACodeLibrary._lto = property(lambda _: False, lambda *_: None)
    disk_cache_key = codegen.JITCUDACodegen.magic_tuple
    codegen.JITCUDACodegen.magic_tuple = lambda self: (*disk_cache_key(self), build_id())
    forget_compiled_code()


def forget_compiled_code() -> None:
    """Numba keeps the IR of each kernel, and compiles that again when it finds no code."""
    loaded = [kernel for kernel in live_instances(dispatcher._Kernel) if kernel.library._cufunc_cache]
    for library in live_instances(codegen.CUDACodeLibrary):
        for stage in ("ptx", "ltoir", "cubin", "linkerinfo", "cufunc"):
            getattr(library, f"_{stage}_cache").clear()
    for kernel in loaded:
        kernel.bind()


def compile_ir(llvmir: str | Sequence[str], **options: Any) -> bytes:
    return compile_modules([llvmir] if isinstance(llvmir, str) else llvmir, options).encode()


def compile_modules(modules: Sequence[str], options: dict[str, Any]) -> str:
    """`options` are libNVVM's, as Numba spells them."""
    if "gen-lto" in options or "gen_lto" in options:
        raise _native.CompileError(NO_LTO)
    if options.get("fastmath"):
        options = options | {"ftz": True, "fma": True, "prec_div": False, "prec_sqrt": False}
    switches: dict[str, bool] = {
        name: bool(options[name]) for name in ("ftz", "prec_div", "prec_sqrt") if name in options
    }
    compiled = _native.compile(
        [(f"<Numba's module {number}>", nvvm.llvm_replace(text).encode()) for number, text in enumerate(modules, 1)],
        {
            "target": options.get("arch", "compute_75"),
            "opt_level": 3 if options.get("opt", 3) else 0,
            "fmad": bool(options.get("fma", True)),
            "libdevice": libs.get_libdevice(),
            **switches,
        },
    )
    for message in compiled.warnings:
        warnings.warn(message, NvvmWarning, stacklevel=2)
    return compiled.ptx
