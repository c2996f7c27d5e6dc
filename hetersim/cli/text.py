"""Plain tables and paragraphs, for the commands that print predictions."""

import math
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from hetersim.results.export import printable
from hetersim.results.metrics import Metric, Unit

_WIDTH = 80


def amount(value: float, units: tuple[Unit, ...], among: Sequence[float] = ()) -> str:
    """A value in the unit that suits it, or its whole column."""
    return Metric("", units).unit([value, *among]).text(value) if math.isfinite(value) else "-"


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False, break_long_words=False)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Names on the left and numbers on the right. A `|` in a heading breaks it in two lines."""
    columns = []
    for index, heading in enumerate(headings):
        cells = [*heading.partition("|")[::2]] if "|" in heading else ["", heading]
        cells = [printable(cell) for cell in (*cells, *(row[index] for row in rows))]
        width = max(map(cell_len, cells))
        cells.insert(2, "-" * width)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = zip(gaps, cells, strict=True) if index else zip(cells, gaps, strict=True)
        columns.append(list(map("".join, pairs)))
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
