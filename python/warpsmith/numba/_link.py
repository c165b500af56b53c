"""Makes one module of PTX from all that nvJitLink would link for a kernel, since the simulator loads just one."""

import re
from pathlib import Path
from typing import Any
from unittest.mock import patch

from numba.cuda.cudadrv import nvrtc
from numba.cuda.cudadrv.driver import binding
from numba.cuda.cudadrv.linkable_code import LinkableCode, PTXSource

from .._native import CompileError
from ._compiler import compile_modules
from ._device import Device

HEADER = re.compile(r"^\s*\.(?:version|target|address_size)\s.*$", re.MULTILINE)
LINE_TABLES = re.compile(r"^\s*\.(?:file|loc)\s.*$", re.MULTILINE)
#: The linkage, if any, and the name of each function and variable that a module defines or declares.
SYMBOL = re.compile(
    r"^(?:\.(visible|extern|weak|common)\s+)?(?:\.func\s*(?:\([^)]*\))?|\.(?:global|const|shared)(?:\s+[.\d]\w*)*)\s*([\w$]+)",
    re.MULTILINE,
)


def link(library: Any) -> str:
    modules = list(library.llvm_strs)
    if library.needs_cudadevrt:
        modules.append(Path(__file__).with_name("grid_sync.ll").read_text())
    pieces = [compile_modules(modules, library._nvvm_options | {"arch": "compute_90a"})]
    for number, file in enumerate(library._linking_files):
        pieces.append(appendix(ptx_of(LinkableCode.from_path_or_obj(file)), f"$file{number}"))
    return "\n".join(pieces)


def ptx_of(code: Any) -> str:
    if code.kind == "cu":
        # NVIDIA's wrapper asks whether the driver can load the result, even if there is none.
        with patch.object(binding, "cuDriverGetVersion", driver_version):
            text = nvrtc.compile(code.data, code.name, Device.compute_capability)[0].code
    elif isinstance(code, PTXSource):
        text = code.data
    else:
        raise CompileError(f"error: the simulator runs PTX, and cannot link `{code.name}`; link its source instead")
    return str(text.decode() if isinstance(text, bytes) else text).rstrip("\0")


def driver_version(ask_driver: Any = binding.cuDriverGetVersion) -> Any:
    try:
        return ask_driver()
    except RuntimeError:
        return binding.CUresult.CUDA_SUCCESS, 99_000


def appendix(ptx: str, suffix: str) -> str:
    """The module without its header, and with `suffix` on each name that others may use for something else."""
    private = {name for linkage, name in SYMBOL.findall(ptx) if linkage in ("", "weak")}
    body = LINE_TABLES.sub("", HEADER.sub("", ptx))
    return re.sub(r"(?<![\w$.%])[\w$]+", lambda word: word[0] + suffix if word[0] in private else word[0], body)
