"""The summary that a run prints."""

import textwrap
from collections.abc import Sequence

from rich.cells import set_cell_size

from hetersim.cli.text import GAP, WIDTH, Column, paragraph, side_by_side
from hetersim.results.export import printable, shortened
from hetersim.results.groups import varies
from hetersim.results.metrics import METRICS, MINUS
from hetersim.results.overview import Table, counted
from hetersim.results.results import Results

_ROWS = 60
_LONG = 24
"""A sweep with more rows than this is shown by its headline metric alone."""
_NAMES = 50
"""The most columns that a row's names may take."""
_METRICS = (
    *("accuracy", "msd_db", "emse_db", "loss", "jain", "success_rate", "mean_bits"),
    *("commit_rate", "time_s", "worst_10", "energy_j", "bytes"),
)
"""Those that do not fit are dropped from the end, where those that never differ are put."""


def summary_text(results: Results) -> str:
    """The means, the paired differences, the finding and any cautions, in 80 columns."""
    overview = results.overview
    margin = " (mean ± 95% interval)" if len(results.seeds) > 1 else ""
    blocks = [paragraph(f"{results.name}: {overview.extent}{margin}")]
    if len(results.groups) > _LONG and len(results.cells) > 1 and results.finding.groups:
        metric, table = METRICS[results.headline], overview.by_setting(_ROWS)
        table = table._replace(headings=[shortened(printable(h), 16) for h in table.headings])
        title = f"{metric.title(metric.unit())} by setting:"
        blocks += [f"{title}\n{_fitted(table, 'variant')}", "At the setting of the finding:"]
        overview = overview.at(results.finding.groups[0].cell)
    metrics = sorted(
        _METRICS, key=lambda m: m != results.headline and not varies(overview.groups, m)
    )
    if results.runs:
        blocks.append(_fitted(overview.means(metrics, _ROWS)))
    if overview.pairs:
        differences = _fitted(overview.differences(metrics, _ROWS))
        blocks.append(f"Differences, paired by seed:\n{differences}")
    blocks += map(paragraph, [results.finding.text, *results.cautions])
    return "\n\n".join(blocks).replace(MINUS, "-")


def _fitted(table: Table, column_noun: str = "") -> str:
    """Columns that do not fit are dropped, and counted if they have a `column_noun`."""
    names, numbers = _name_columns(table), list[Column]()
    room = WIDTH - sum(column.width + len(GAP) for column in names)
    for index, heading in enumerate(table.headings):
        entries = [str(row[index]) for _, row in table.rows]
        width = Column(heading.split(), entries).width
        if width > room:
            break
        room -= width + len(GAP)
        numbers.append(Column(textwrap.wrap(heading, width), entries))
    dropped = len(table.headings) - len(numbers) if column_noun else 0
    omissions = [
        f"and {counted(count, f'more {noun}')}; the summary table has them all"
        for count, noun in ((dropped, column_noun), (table.left_out, "row"))
        if count
    ]
    return "\n".join([side_by_side(names, numbers), *omissions])


def _name_columns(table: Table) -> list[Column]:
    """The leading columns, narrowed from the widest down until they leave room for numbers."""
    columns = [
        Column(label.replace(".", ". ").split(), [printable(row[index]) for row, _ in table.rows])
        for index, label in enumerate(table.labels)
    ]
    widths = [column.width for column in columns]
    while sum(widths) + len(GAP) * len(widths) > _NAMES and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1
    return [
        Column(_cut(column.heading, width), _cut(column.cells, width))
        for column, width in zip(columns, widths, strict=True)
    ]


def _cut(texts: Sequence[str], width: int) -> list[str]:
    return [set_cell_size(shortened(text, width), width) for text in texts]
