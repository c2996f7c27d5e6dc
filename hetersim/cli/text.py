"""Plain tables and paragraphs for the terminal."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from hetersim.results.export import printable
from hetersim.results.metrics import Metric, Unit

WIDTH = 80
GAP = "  "


class Column(NamedTuple):
    heading: Sequence[str]
    """Its lines."""
    cells: Sequence[str]

    @property
    def width(self) -> int:
        return max(map(cell_len, [*self.heading, *self.cells]))


def amount(value: float, units: tuple[Unit, ...], among: Sequence[float] = ()) -> str:
    """A value in the unit that suits it, or its whole column."""
    return Metric("", units).unit([value, *among]).text(value) if math.isfinite(value) else "-"


def paragraph(text: str) -> str:
    text = printable(text)
    width = WIDTH if cell_len(text) == len(text) else WIDTH // 2  # wide characters take two columns
    return textwrap.fill(text, width, break_on_hyphens=False)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A column of names, and then numbers. A `|` in a heading breaks it in two lines."""
    names, *numbers = (
        Column(printable(heading).split("|", 1), [printable(row[index]) for row in rows])
        for index, heading in enumerate(headings)
    )
    return side_by_side([names], numbers)


def side_by_side(names: Sequence[Column], numbers: Sequence[Column]) -> str:
    """Names are set to the left and numbers to the right, with a rule under the headings."""
    columns = [*names, *numbers]
    height = max(len(column.heading) for column in columns)
    padded = []
    for index, column in enumerate(columns):
        width, blank = column.width, [""] * (height - len(column.heading))
        cells = [*blank, *column.heading, "-" * width, *column.cells]
        pad = str.ljust if index < len(names) else str.rjust
        padded.append([pad(cell, width - cell_len(cell) + len(cell)) for cell in cells])
    return "\n".join(GAP.join(line).rstrip() for line in zip(*padded, strict=True))
