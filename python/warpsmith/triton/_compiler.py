"""Takes the place of LLVM's back end in Triton.

This replaces two methods of Triton's back end, the stage and the key of its cache. Triton's hook for stages has one slot,
so a later user of it would put LLVM's code under our key.
"""

import re
import warnings
from functools import cache
from typing import Any

from triton import knobs
from triton.backends.nvidia import compiler
from triton.runtime.jit import JITFunction

from .. import _native
from .._hosts import build_id, live_instances


@cache
def install() -> None:
    if knobs.runtime.interpret:
        raise _native.Error("with TRITON_INTERPRET set, Triton compiles nothing; unset it to use warpsmith")
    compiler.CUDABackend.make_ptx = make_ptx
    disk_cache_key = compiler.CUDABackend.hash
    compiler.CUDABackend.hash = lambda self: f"{disk_cache_key(self)}-{build_id()}"
    for function in live_instances(JITFunction):
        function.device_caches.clear()


def make_ptx(backend: Any, llvm_ir: str, metadata: dict[str, Any], options: Any, capability: int) -> str:
    compiled = _native.compile(
        [("<Triton's LLVM IR>", llvm_ir.encode())],
        # Triton has run LLVM's optimizer.
        {"target": compiler.sm_arch_from_capability(capability), "opt_level": 1, "fmad": options.enable_fp_fusion},
    )
    for message in compiled.warnings:
        warnings.warn(message, stacklevel=2)
    (metadata["name"],) = re.findall(r"^\.visible \.entry ([\w$]+)", compiled.ptx, re.MULTILINE)
    # Triton's inline assembly may use all that its ptxas knows.
    major, minor = divmod(compiler.get_ptx_version_from_options(options, backend.target.arch), 10)
    ptx = re.sub(r"^\.version \S+", f".version {major}.{minor}", compiled.ptx, count=1, flags=re.MULTILINE)
    if knobs.nvidia.dump_nvptx:
        print(ptx)
    return ptx
