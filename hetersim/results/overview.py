"""The summary as readers see it: tables of text that every output format writes its own way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import NamedTuple

from hetersim.results.groups import Cell, Group, as_text, varies
from hetersim.results.intervals import Estimate, estimate
from hetersim.results.metrics import METRICS, Unit

_SHOWN = (
    *("accuracy", "weighted_accuracy", "worst_10", "msd_db", "msd_theory_db", "emse_db"),
    *("emse_global_db", "loss", "jain", "success_rate", "commit_rate", "mean_bits"),
    *("time_s", "bytes", "energy_j"),
)
_COMPARED = (
    *("accuracy", "worst_10", "msd_db", "emse_db", "loss", "jain"),
    *("success_rate", "commit_rate", "mean_bits", "time_s", "bytes", "energy_j"),
)
_NOTEBOOK_ROWS = 40


class Entry(NamedTuple):
    value: str
    margin: str = ""
    """Half the width of the interval, if there is one."""
    verdict: int = 0
    """1 for a difference that is clearly for the better, −1 for one clearly for the worse."""

    def __str__(self) -> str:
        return f"{self.value} ±{self.margin}" if self.margin else self.value


class Table(NamedTuple):
    """Columns of names, and then a column of entries for each metric."""

    labels: list[str]
    headings: list[str]
    rows: list[tuple[list[str], list[Entry]]]
    left_out: int = 0


@dataclass(frozen=True)
class Overview:
    groups: Sequence[Group]
    pairs: Sequence[tuple[Group, Group]]
    available: Sequence[str]
    headline: str

    @property
    def extent(self) -> str:
        """Such as "3 variants × 5 seeds"."""
        counts = {
            "variant": len({group.variant for group in self.groups}),
            "setting": len({group.cell for group in self.groups if group.cell}),
            "seed": max((len(group.runs) for group in self.groups), default=0),
        }
        return " × ".join(counted(n, noun) for noun, n in counts.items() if n) or "no runs"

    def means(self, metrics: Sequence[str] = _SHOWN, limit: int | None = None) -> Table:
        """Each group's mean of those of `metrics` that exist."""
        groups, units = self.groups[:limit], self._units(metrics)
        columns = [
            _entries([group.estimate(name) if group.finished else None for group in groups], unit)
            for name, unit in units.items()
        ]
        rows = [(_names(group), [c[row] for c in columns]) for row, group in enumerate(groups)]
        return Table(self._labels(), _headings(units), rows, len(self.groups) - len(groups))

    def differences(self, metrics: Sequence[str] = _COMPARED, limit: int | None = None) -> Table:
        """Each comparison's paired difference in those of `metrics` that ever differ."""
        pairs = self.pairs[:limit]
        metrics = [m for m in metrics if m == self.headline or varies(self.groups, m)]
        units = {name: unit.for_differences() for name, unit in self._units(metrics).items()}
        columns = [
            _entries(
                [a.against(b, name) if a.finished and b.finished else None for a, b in pairs],
                unit,
                METRICS[name].better,
            )
            for name, unit in units.items()
        ]
        rows = [
            (_names(group, other.variant), [column[row] for column in columns])
            for row, (group, other) in enumerate(pairs)
        ]
        return Table(self._labels("Against"), _headings(units), rows, len(self.pairs) - len(pairs))

    def by_setting(self, limit: int | None = None) -> Table:
        """The headline metric, with a row for each cell and a column for each variant."""
        variants = list(dict.fromkeys(group.variant for group in self.groups))
        cells = list(dict.fromkeys(group.cell for group in self.groups))
        unit = METRICS[self.headline].unit()
        found = {
            (group.cell, group.variant): group.estimate(self.headline) if group.finished else None
            for group in self.groups
        }
        rows = [
            (
                [as_text(value) for _, value in cell],
                _entries([found.get((cell, name), estimate([])) for name in variants], unit),
            )
            for cell in cells[:limit]
        ]
        return Table(self._labels()[1:], variants, rows, len(cells) - len(rows))

    def at(self, cell: Cell) -> "Overview":
        """Of one cell of the sweep."""
        groups = [group for group in self.groups if group.cell == cell]
        return replace(self, groups=groups, pairs=[p for p in self.pairs if p[0].cell == cell])

    def _units(self, metrics: Sequence[str]) -> dict[str, Unit]:
        return {
            name: METRICS[name].unit(group.mean(name) for group in self.groups)
            for name in metrics
            if name in self.available and (name != "loss" or name == self.headline)
        }

    def _labels(self, *more: str) -> list[str]:
        return ["Variant", *more, *(key for group in self.groups[:1] for key, _ in group.cell)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _names(group: Group, *more: str) -> list[str]:
    return [group.variant, *more, *(as_text(value) for _, value in group.cell)]


def _headings(units: dict[str, Unit]) -> list[str]:
    return [METRICS[name].title(unit) for name, unit in units.items()]


def _entries(
    estimates: Sequence[Estimate | None], unit: Unit, better: int | None = None
) -> list[Entry]:
    """A column, with None for a diverged group. Differences say which way is `better`."""
    widest = max(
        (e for e in estimates if e and e.seeds > 1), key=lambda e: e.half_width, default=None
    )
    extra = min(unit.extra_decimals(widest), 1) if widest else 0

    def entry(each: Estimate) -> Entry:
        value = unit.number(each.mean, extra, signed=better is not None)
        margin = unit.number(each.half_width, extra) if each.seeds > 1 else ""
        way = int(math.copysign(1, each.mean)) if each.excludes_zero else 0
        return Entry(value, margin, way * (better or 0))

    return [entry(e) if e and e.seeds else Entry("n/a" if e else "diverged") for e in estimates]


def html_table(table: Table) -> str:
    """The table as HTML, for the report and for notebooks."""
    head = [f'<th scope="col" class="name">{escape(label)}</th>' for label in table.labels]
    head += [f'<th scope="col">{escape(heading)}</th>' for heading in table.headings]
    body = [
        "".join(f'<th scope="row" class="name"><span>{escape(name)}</span></th>' for name in names)
        + "".join(map(_html_entry, entries))
        for names, entries in table.rows
    ]
    if table.left_out:
        more = f"and {counted(table.left_out, 'more row')}"
        body.append(f'<td class="name" colspan="{len(head)}">{more}</td>')
    rows = "\n".join(f"<tr>{row}</tr>" for row in body)
    return f"<table><thead><tr>{''.join(head)}</tr></thead><tbody>\n{rows}\n</tbody></table>"


def _html_entry(entry: Entry) -> str:
    verdict = {1: ' class="better"', -1: ' class="worse"', 0: ""}[entry.verdict]
    margin = f" <small>±{entry.margin}</small>" if entry.margin else ""
    return f"<td{verdict}>{entry.value}{margin}</td>"


def notebook_html(name: str, overview: Overview, paragraphs: Sequence[str]) -> str:
    tables = overview.means(limit=_NOTEBOOK_ROWS), overview.differences(limit=_NOTEBOOK_ROWS)
    parts = [f"<p><b>{escape(name)}</b>: {overview.extent}</p>"]
    parts += [f"<p>{escape(text)}</p>" for text in paragraphs]
    parts += [html_table(table) for table in tables if table.rows]
    # These classes stop notebooks from reading two dollar signs in names as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"
