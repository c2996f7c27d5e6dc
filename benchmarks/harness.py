"""What the benchmarks share: running whole processes, and printing figures beside their targets.

Baselines live in `../shared/baselines`. A benchmark that needs them skips where they are absent.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"
HETERSIM = str(Path(sys.executable).with_name("hetersim"))
# These two pin OpenBLAS to slow kernels on some machines, so neither side may inherit them.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
} | {"PYTHONDONTWRITEBYTECODE": ""}


class Process(NamedTuple):
    seconds: float
    peak_mb: float
    """The peak resident memory of the largest process in its tree."""
    output: str


def shared(relative):
    """A path under `../shared`; the benchmark ends with a reason if it is absent."""
    path = SHARED / relative
    if not path.exists():
        print(f"skipped: {path} is not here")
        sys.exit(0)
    return path


def process(*command, **environment):
    """Run a command in an empty folder, and measure it."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=ENVIRONMENT | environment,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
    return Process(seconds, usage.ru_maxrss / 1024, output)


def baseline(script, *arguments):
    """Run a baseline, and give the JSON line that it prints."""
    done = process(
        sys.executable,
        shared("baselines") / script,
        *arguments,
        PYTHONPYCACHEPREFIX=str(Path(tempfile.gettempdir()) / "hetersim-baselines"),
    )
    return json.loads(done.output.splitlines()[-1])


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(*measures, repeats=3):
    """The median of each measure. They take turns, so that drift hits them all alike."""
    turns = [[measure() for measure in measures] for _ in range(repeats)]
    return [statistics.median(values) for values in zip(*turns, strict=True)]


def show(what, value, unit="", at_least=None, at_most=None):
    """Print one figure, and whether it meets its target."""
    verdict = ""
    if at_least is not None:
        verdict = f"{'ok' if value >= at_least else 'MISSED'} (at least {at_least:g})"
    if at_most is not None:
        verdict = f"{'ok' if value <= at_most else 'MISSED'} (at most {at_most:g})"
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"{what:<64}{figure:>11} {unit:<8} {verdict}".rstrip(), flush=True)
