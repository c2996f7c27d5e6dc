"""A batch's progress, on standard error: a bar in a terminal, and lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeAlias

Show: TypeAlias = Callable[[float, int], None]
"""Takes the work done, in runs, and the number of runs that have ended."""

_REDRAW_S = 0.1
_LINE_S = 30.0


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


@contextmanager
def progress(name: str, runs: int, quiet: bool) -> Iterator[Show]:
    if quiet:
        yield lambda work, ended: None
    elif "ipykernel" in sys.modules:
        yield _at_most_every(_REDRAW_S, _lines(name, runs, end="\r"))
        say(" " * (len(name) + 60), end="\r")
    elif sys.stderr.isatty():
        with _bar(name, runs) as show:
            yield _at_most_every(_REDRAW_S, show)
    else:
        yield _at_most_every(_LINE_S, _lines(name, runs))


def _at_most_every(interval_s: float, show: Show) -> Show:
    shown_at = time.monotonic()

    def sometimes(work: float, ended: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= interval_s:
            shown_at = time.monotonic()
            show(work, ended)

    return sometimes


def _lines(name: str, runs: int, end: str = "\n") -> Show:
    began = time.monotonic()

    def show(work: float, ended: int) -> None:
        elapsed = timedelta(seconds=round(time.monotonic() - began))
        say(f"{name}: {work / runs:.0%} after {elapsed}, {ended:,} of {runs:,} runs ended", end)

    return show


@contextmanager
def _bar(name: str, runs: int) -> Iterator[Show]:
    from rich import progress as rich
    from rich.console import Console

    # It is redrawn by hand: a thread that holds the terminal's lock must not meet a fork.
    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn(f"{{task.fields[ended]:,}}/{runs:,} runs"),
        rich.TimeElapsedColumn(),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task(name, total=runs, ended=0)
    with bar:
        yield lambda work, ended: bar.update(task, completed=work, ended=ended, refresh=True)
