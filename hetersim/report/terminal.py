"""The summary that a run prints."""

import sys
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from hetersim.results.export import printable, shortened
from hetersim.results.groups import varies
from hetersim.results.metrics import METRICS, MINUS
from hetersim.results.overview import Table, counted
from hetersim.results.results import Results

WIDTH = 80
_ROWS = 60
_LONG = 24
"""A sweep with more rows than this is shown by its headline metric alone."""
_GAP = "  "
_NAMES = 50
"""The most columns that a row's names may take."""
_METRICS = (
    *("accuracy", "msd_db", "emse_db", "loss", "jain", "success_rate", "mean_bits"),
    *("commit_rate", "time_s", "worst_10", "energy_j", "bytes"),
)
"""Those that do not fit are dropped from the end, where those that never differ are put."""


def print_summary(results: Results) -> None:
    """Write the summary to standard output, in whatever characters that can take."""
    encoding = sys.stdout.encoding or "utf-8"
    print(summary_text(results).encode(encoding, "replace").decode(encoding))


def summary_text(results: Results) -> str:
    """The means, the paired differences, the finding and any cautions, in 80 columns."""
    overview = results.overview
    margin = " (mean ± 95% interval)" if len(results.seeds) > 1 else ""
    blocks = [_wrapped(f"{results.name}: {overview.extent}{margin}")]
    if len(results.groups) > _LONG and len(results.cells) > 1 and results.finding.groups:
        metric, table = METRICS[results.headline], overview.by_setting(_ROWS)
        table = table._replace(headings=[shortened(printable(h), 16) for h in table.headings])
        title = f"{metric.title(metric.unit())} by setting:"
        blocks += ["\n".join([title, *_lines(table, "variant")]), "At the setting of the finding:"]
        overview = overview.at(results.finding.groups[0].cell)
    metrics = sorted(
        _METRICS, key=lambda m: m != results.headline and not varies(overview.groups, m)
    )
    if results.runs:
        blocks.append("\n".join(_lines(overview.means(metrics, _ROWS))))
    if overview.pairs:
        differences = _lines(overview.differences(metrics, _ROWS))
        blocks.append("\n".join(["Differences, paired by seed:", *differences]))
    blocks += map(_wrapped, [results.finding.text, *results.cautions])
    return "\n\n".join(blocks).replace(MINUS, "-")


def _wrapped(text: str) -> str:
    # Wide characters take two columns each.
    text = printable(text)
    width = WIDTH if cell_len(text) == len(text) else WIDTH // 2
    return textwrap.fill(text, width, break_on_hyphens=False)


def _lines(table: Table, column_noun: str = "") -> Iterator[str]:
    """Columns that do not fit are dropped, and counted if they have a `column_noun`."""
    names = [[printable(name) for name in row] for row, _ in table.rows]
    columns = _name_columns(table.labels, list(zip(*names, strict=True)))
    room = WIDTH - sum(cell_len(column[-1]) + len(_GAP) for column in columns)
    for index, heading in enumerate(table.headings):
        entries = [str(row[index]) for _, row in table.rows]
        width = max(map(cell_len, [*entries, *heading.split()]))
        if width > room:
            break
        room -= width + len(_GAP)
        cells = [*textwrap.wrap(heading, width), "-" * width, *entries]
        columns.append([" " * (width - cell_len(cell)) + cell for cell in cells])
    height = max(map(len, columns))
    padded = [[" " * cell_len(column[-1])] * (height - len(column)) + column for column in columns]
    for cells_of_line in zip(*padded, strict=True):
        yield _GAP.join(cells_of_line).rstrip()
    if column_noun and (dropped := len(table.labels + table.headings) - len(columns)):
        yield f"and {counted(dropped, f'more {column_noun}')}; the summary table has them all"
    if table.left_out:
        yield f"and {counted(table.left_out, 'more row')}; the summary table has them all"


def _name_columns(labels: Sequence[str], names: Sequence[Sequence[str]]) -> list[list[str]]:
    """The leading columns, narrowed from the widest down until they leave room for numbers."""
    headings = [label.replace(".", ". ").split() for label in labels]
    widths = [max(map(cell_len, [*h, *n])) for h, n in zip(headings, names, strict=True)]
    while sum(widths) + len(_GAP) * len(widths) > _NAMES and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1
    return [
        [set_cell_size(shortened(cell, width), width) for cell in [*heading, "-" * width, *column]]
        for heading, column, width in zip(headings, names, widths, strict=True)
    ]
