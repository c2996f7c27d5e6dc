"""Writes a run's report in a process that imports the plotting libraries while the run starts.

Both sets of imports take over a second, and until the workers start, a core is idle.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from hetersim.experiment.children import can_fork, start_child
from hetersim.report import write_report

if TYPE_CHECKING:
    from hetersim.results.results import Results


@contextmanager
def reporter(ahead: bool) -> Iterator[Callable[["Results", Path], object]]:
    """A `write_report` for results that are saved in the folder that it is given."""
    if not (ahead and can_fork()):
        yield write_report
        return
    process, pipe = start_child(_serve, forked=True)

    def write(results: "Results", folder: Path) -> None:
        with suppress(OSError):
            pipe.send(folder)
        process.join()
        if process.exitcode:
            write_report(results, folder)  # whatever went wrong is raised here

    try:
        yield write
    finally:
        process.terminate()
        process.join()


def _serve(pipe: Connection) -> None:
    try:
        from hetersim.report.page import write_page
        from hetersim.results.folder import load

        folder = pipe.recv()
        write_page([load(folder)], folder, None)
    except Exception:
        sys.exit(1)
