"""The examples of the manual."""

import re
import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize(("page", "outcome"), [("python", "1 passed"), ("numba", "3 passed"), ("triton", "3 passed")])
def test_the_examples_of_a_page_run(page, outcome, tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL | re.MULTILINE)
    file = tmp_path / "test_page.py"
    file.write_text("\n".join([*examples, "def test_the_import_has_run_the_rest(): pass"]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--quiet", file], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert outcome in done.stdout and done.returncode == 0, done.stdout
