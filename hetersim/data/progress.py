"""A progress bar for the first, slow reading of a large data set."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def tracked(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """The items, with a bar that shows only on a terminal and leaves no trace."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)
