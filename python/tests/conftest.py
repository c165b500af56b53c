"""What the tests share. `cargo xtask test` puts the package, Numba and Triton on `PYTHONPATH`."""

import inspect
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# A shell's background job inherits an ignored SIGINT, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def empty_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patches:
        patches.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a process of its own, in `tmp_path`, and returns what it prints."""

    def run(script, *arguments, **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(script))
        command = [sys.executable, "script.py", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def line_of(function, text):
    """`file:line` of the first line of a function that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    return f"{Path(inspect.getfile(function)).name}:{first + next(n for n, line in enumerate(lines) if text in line)}"
