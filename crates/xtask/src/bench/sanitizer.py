"""Measures the sanitizer on the PTX that other compilers made of the corpus.

Usage: sanitizer.py cost|mutants CASES [NAME...], with $WARPSMITH set and the corpus's tools on the path.

`cost` times each launch with and without it. `mutants` takes one synchronization or one bounds check out of a kernel at
a time, and counts how often it reports that.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from corpus import Case, find_cases, make_inputs
from judge import spell

SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
# Unrolled code may have hundreds of copies of one.
MOST_OF_A_KIND = 8
SYNCHRONIZATION = {
    "barrier": r"(?:bar|barrier)\.sync\b[^;]*;",
    "warp barrier": r"bar\.warp\.sync\b[^;]*;",
    "wait": r"(?:cp\.async\.wait_\w+|wgmma\.wait_group)\b[^;]*;",
    "fence": r"(?:membar|fence\.(?:sc|acq_rel))\.[^;]*;",
}


class Launch:
    """The `check` launch of a case, with its buffers saved in a folder."""

    def __init__(self, case: Case, folder: Path) -> None:
        launch = case.spec["check"]
        for name, array in (case.recorded(".in") if case.has_recording else make_inputs(launch)).items():
            np.save(folder / name, array)
        self.folder = folder
        self.flags = [f"--{key}={','.join(map(str, launch[key]))}" for key in ("grid", "block")]
        self.flags += [f"--shared-bytes={launch.get('shared_bytes', 0)}", f"--kernel={case.spec['kernel']}"]
        self.flags += [f"--arg={spell(arg, folder)}" for arg in launch["args"]]

    def run(self, ptx: str, *flags: str) -> subprocess.CompletedProcess[str]:
        (self.folder / "kernel.ptx").write_text(ptx)
        command = [os.environ["WARPSMITH"], "run", str(self.folder / "kernel.ptx"), "--device=sim", "--threads=1"]
        return subprocess.run([*command, *self.flags, *flags], check=False, capture_output=True, text=True, timeout=2)

    def least_seconds(self, ptx: str, *flags: str) -> float:
        done = self.run(ptx, "--bench=7", *flags)
        least = re.search(r"least ([\d.]+)(\w+)", done.stdout)
        if not least:
            raise SystemExit(done.stderr)
        return float(least[1]) * SECONDS[least[2]]

    def results(self, ptx: str) -> list[bytes]:
        self.run(ptx, f"--out={self.folder / 'out'}")
        return [file.read_bytes() for file in sorted((self.folder / "out").glob("*.npy"))]


def replaced(match: re.Match[str], text: str) -> str:
    return match.string[: match.start()] + text + match.string[match.end() :]


def bounds_checks(launch: Launch, ptx: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each comparison with a kernel's parameter that some thread fails, and one that always passes."""
    limits = set(re.findall(r"ld\.param\.[bus](?:32|64)\s+(%\w+)", ptx))
    for match in re.finditer(r"setp\.(lt|le|gt|ge)\.[su](?:32|64)\s+(%\w+), (%\w+), (%\w+);", ptx):
        comparison, predicate, left, right = match.groups()
        branches = re.finditer(rf"@!?{predicate}\s+bra\S*\s+(\S+);", ptx)
        is_loop = any(f"{branch[1]}:" in ptx[: branch.start()] for branch in branches)
        if (left in limits) != (right in limits) and not is_loop:
            passes = (comparison[0] == "l") == (right in limits)
            if launch.run(replaced(match, f"{match[0]} @{'!' * passes}{predicate} trap;")).returncode:
                yield match, f"setp.eq.u32 {predicate}, 0, {int(not passes)};"


def mutants(launch: Launch, ptx: str) -> Iterator[tuple[str, int, str]]:
    """The kind of each change, its line, and the changed text."""
    changes = {
        kind: [(match, "") for match in re.finditer(r"(?:@!?%\w+\s+)?" + pattern, ptx)]
        for kind, pattern in SYNCHRONIZATION.items()
    }
    for kind, found in (changes | {"bounds check": list(bounds_checks(launch, ptx))}).items():
        for match, replacement in found[:: -(-len(found) // MOST_OF_A_KIND) or 1]:
            yield kind, ptx.count("\n", 0, match.start()) + 1, replaced(match, replacement)


def main() -> None:
    verb, root, *names = sys.argv[1:]
    ratios: list[float] = []
    counts: Counter[tuple[str, str]] = Counter()
    for case in find_cases([Path(root)]):
        if names and not any(name in case.name for name in names):
            continue
        with tempfile.TemporaryDirectory() as folder:
            launch, ptx = Launch(case, Path(folder)), (case.folder / "reference.ptx").read_text()
            if verb == "cost":
                plain, sanitized = launch.least_seconds(ptx), launch.least_seconds(ptx, "--sanitize")
                ratios.append(sanitized / plain)
                print(f"{case.name:36} {plain * 1e3:9.3f} ms {sanitized * 1e3:9.3f} ms {ratios[-1]:6.2f}x")
                continue
            for kind, line, mutant in mutants(launch, ptx):
                try:
                    said = launch.run(mutant, "--sanitize").stderr
                except subprocess.TimeoutExpired:
                    print(f"{case.name}/reference.ptx:{line}: this is the condition of a loop")
                    continue
                report = re.search(r"^error: (race|uninitialized|out of bounds)", said)
                is_same = not report and launch.results(mutant) == launch.results(ptx)
                verdict = "caught" if report else "same results" if is_same else "other results"
                counts[kind, verdict] += 1
                if not report:
                    print(f"{case.name}/reference.ptx:{line}: no report without this {kind}, {verdict}")
    if ratios:
        print(
            f"{geometric_mean(ratios):.2f}x a plain launch (geometric mean of {len(ratios)}; most {max(ratios):.2f}x)"
        )
    for (kind, verdict), count in sorted(counts.items()):
        print(f"{count:4} {kind}: {verdict}")


if __name__ == "__main__":
    main()
