"""The `warpsmith` command."""

import os
import sys

from . import _native
from ._toolkit import wheel_home


def main() -> int:
    if home := wheel_home():
        os.environ["CUDA_HOME"] = home
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.argv[0] = "warpsmith"
    sys.exit(main())
