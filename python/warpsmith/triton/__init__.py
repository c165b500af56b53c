"""Compiles Triton's kernels through warpsmith, and runs them with no GPU."""

from contextlib import AbstractContextManager

from .._hosts import require

__all__ = ["install", "simulate"]


def install() -> None:
    """Makes Triton turn its LLVM IR into PTX through warpsmith from now on, also for kernels that it has compiled.

    Raises `ImportError` unless a supported version of Triton is installed.
    """
    require("triton", "3.6", "triton==3.6.*")
    from . import _compiler

    _compiler.install()


def simulate(*, sanitize: bool = False) -> AbstractContextManager[object]:
    """Calls `install`, and puts the simulator in the place of the GPU, in every thread.

    It takes effect at once. Used in a `with` statement, it ends with that. With `sanitize`, a launch raises
    `warpsmith.KernelError` also for races and for reads of uninitialized memory.
    """
    install()
    from . import _driver

    return _driver.simulate(sanitize)
