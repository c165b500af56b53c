"""What the integrations with Numba and Triton share."""

import gc
import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from . import _native


def require(package: str, series: str, requirement: str) -> None:
    """Refuses a host other than the release series whose insides we know."""
    try:
        found = metadata.version(package)
    except metadata.PackageNotFoundError:
        found = None
    if found is None or not found.startswith(f"{series}."):
        problem = f"{found} is installed" if found else "none is installed"
        raise ImportError(f"warpsmith needs {package} {series}, and {problem}: run `pip install '{requirement}'`")


@cache
def build_id() -> str:
    """For the keys of caches. Two builds of one version may well compile differently."""
    return f"warpsmith-{_native.__version__}-{hashlib.sha256(Path(_native.__file__).read_bytes()).hexdigest()}"


def live_instances(kind: type) -> list[Any]:
    """Neither JIT keeps a list of its kernels."""
    # Unlike `isinstance`, this wakes no lazy proxy.
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]
