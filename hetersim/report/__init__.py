"""Figures and the HTML page."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hetersim.results.results import Results


def write_report(
    results: "Results | Sequence[Results]", folder: str | PathLike[str], target: float | None = None
) -> Path:
    """Write `report.html`, `figures/` and the summaries into `folder`, and give the page's path.

    `target` is the accuracy whose cost in time, bytes and energy is shown.
    """
    from hetersim.report.page import write_page

    return write_page(results if isinstance(results, Sequence) else [results], Path(folder), target)
