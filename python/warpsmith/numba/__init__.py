"""Compiles Numba's CUDA kernels through warpsmith, and runs them with no GPU."""

from contextlib import AbstractContextManager

from .._hosts import require

__all__ = ["install", "simulate"]


def install() -> None:
    """Makes Numba compile through warpsmith from now on, also the kernels that it has compiled already.

    Raises `ImportError` unless a supported version of numba-cuda is installed.
    """
    require("numba-cuda", "0.30", "numba-cuda[cu13]==0.30.*")
    from . import _compiler

    _compiler.install()


def simulate(*, sanitize: bool = False) -> AbstractContextManager[object]:
    """Calls `install`, and puts the simulator in the place of the GPU, in every thread.

    It takes effect at once. Used in a `with` statement, it ends with that. With `sanitize`, a launch raises
    `warpsmith.KernelError` also for races and for reads of uninitialized memory.
    """
    install()
    from . import _launch

    return _launch.simulate(sanitize)
