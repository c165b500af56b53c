"""NVIDIA's wheels among the packages of this interpreter, which the `python3` on `PATH` may not share."""

import os
import sys


def wheel_home() -> str | None:
    """The folder of the wheel that has libdevice, unless the user has chosen a toolkit with `CUDA_HOME`."""
    if os.path.isfile(libdevice_in(os.environ.get("CUDA_HOME", os.devnull))):
        return None
    homes = (os.path.join(packages, "nvidia", wheel) for packages in sys.path for wheel in ("cu13", "cuda_nvcc"))
    return next((home for home in homes if os.path.isfile(libdevice_in(home))), None)


def libdevice_in(home: str) -> str:
    return os.path.join(home, "nvvm", "libdevice", "libdevice.10.bc")
