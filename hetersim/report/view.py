"""Which of an experiment's groups the figures show, and how each looks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np
import seaborn as sns

from hetersim.arrays import Array
from hetersim.errors import InputError
from hetersim.report.sheet import Key, Sheet, plain
from hetersim.report.style import GREY, LOOKS, Look, styled
from hetersim.results.groups import Cell, Group, as_text, describe_cell, varies
from hetersim.results.metrics import METRICS, Unit
from hetersim.results.results import Results
from hetersim.results.run import Run
from hetersim.results.target import tested

OTHER = Look(GREY)
_MAIN = ("jain", "success_rate", "commit_rate", "time_s")
_Options = ParamSpec("_Options")
_Item = TypeVar("_Item")


class NothingToDrawError(InputError):
    """The results do not hold what a figure shows."""


class Series(NamedTuple):
    name: str
    group: Group
    look: Look


class View:
    """At most eight variants in one cell of the sweep, or eight cells if there is one variant.

    By default they are those of the finding, the baseline, and a spread from best to worst.
    Views that are given the same `looks` give a variant the same colour.
    """

    def __init__(
        self,
        results: Results,
        variants: Sequence[str] | None = None,
        cell: Mapping[str, Any] | None = None,
        looks: dict[str, Look] | None = None,
    ) -> None:
        self.results = results
        self.cell = _chosen_cell(results, cell or {})
        self.looks = {} if looks is None else looks
        self.by_cell = len(results.variants) == 1 and len(results.cells) > 1 and not cell
        pool = results.groups if self.by_cell else list(results.cells.get(self.cell, {}).values())
        if variants is None:
            shown = _featured(results, pool)
            self.others = [group for group in pool if group not in shown]
        else:
            names = [results.known(name) for name in variants]
            shown, self.others = [group for group in pool if group.variant in names], []
        few = len(results.variants) <= len(LOOKS)
        _deal_looks(results.variants if few else [group.variant for group in shown], self.looks)
        self.series = _shaded(shown) if self.by_cell else [self._series(group) for group in shown]
        self._read: dict[tuple[int, object], dict[str, Array]] = {}

    def _series(self, group: Group) -> Series:
        return Series(group.variant, group, self.looks[group.variant])

    def having(self, *metrics: str) -> list[str]:
        """Those of `metrics` that are defined for any group that is shown."""
        return [m for m in metrics if any(each.group.values(m) for each in self.series)]

    def main_metrics(self) -> list[str]:
        """The headline, then fairness and the protocol, but for what is the same everywhere."""
        results = self.results
        others = [
            name for name in _MAIN if name != results.headline and varies(results.groups, name)
        ]
        return [name for name in (results.headline, *others) if name in results.metric_names][:3]

    def unit(self, metric: str) -> Unit:
        """The one in which the summary's tables give the metric."""
        return METRICS[metric].unit(group.mean(metric) for group in self.results.groups)

    @property
    def rows(self) -> list[str]:
        return [plain(each.name) for each in self.series]

    def keys(self, shape: Literal["line", "block"] = "line") -> list[Key]:
        return [Key(e.name + _diverged(e.group), e.look, shape) for e in self.series]

    @property
    def where(self) -> str:
        if self.by_cell:
            return f" Settings are named by {', '.join(self.results.swept)}."
        return f" At {describe_cell(self.cell)}." if self.cell else ""

    @property
    def omitted(self) -> str:
        count = len(self.series) + len(self.others)
        kind = "settings" if self.by_cell else "variants"
        return f" {len(self.series)} of {count} {kind} are named." if self.others else ""

    @property
    def scope(self) -> str:
        """What a caption must say of what is shown."""
        return self.where + self.omitted

    def evals(self, run: Run) -> dict[str, Array]:
        """A run's evaluations of the test split."""
        return self.remembered(run, _evals)

    def remembered(self, run: Run, read: Callable[[Run], dict[str, Array]]) -> dict[str, Array]:
        """What `read` gives for the run, which several figures may ask for."""
        if (id(run), read) not in self._read:
            self._read[id(run), read] = read(run)
        return self._read[id(run), read]


def _evals(run: Run) -> dict[str, Array]:
    return tested(run, "evals", list(METRICS))


def figure(
    draw: Callable[Concatenate[View, _Options], Sheet],
) -> Callable[Concatenate[Results | View, _Options], Sheet]:
    """Let a function that draws a view take `Results` too, and give it the style."""

    @wraps(draw)
    def drawn(shown: Results | View, /, *args: _Options.args, **more: _Options.kwargs) -> Sheet:
        view = shown if isinstance(shown, View) else View(shown)
        with styled():
            return draw(view, *args, **more)

    return drawn


def require(view: View, found: object, what: str) -> None:
    if not found:
        raise NothingToDrawError(f"{view.results.name} has no {what}, so there is no such figure.")


def spread(items: Sequence[_Item], count: int) -> list[_Item]:
    """At most `count` items, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round()
    return [items[int(place)] for place in places]


def _chosen_cell(results: Results, wanted: Mapping[str, Any]) -> Cell:
    """The finding's cell, but for the values that are `wanted`."""
    default = next((group.cell for group in (*results.finding.groups, *results.groups)), ())
    texts = {key: as_text(value) for key, value in (dict(default) | dict(wanted)).items()}
    for cell in results.cells or [()]:
        if {key: as_text(value) for key, value in cell} == texts:
            return cell
    raise InputError(
        f"{results.name}: the sweep has no cell with {as_text(dict(wanted))}. "
        f"Give values that were run, of these keys: {', '.join(results.swept) or 'none'}."
    )


def _featured(results: Results, pool: Sequence[Group]) -> list[Group]:
    first = [group for group in pool if group in results.finding.groups]
    first += [group for group in pool if group.variant == results.baseline][:1]
    rest = [group for group in pool if group not in first]
    rest.sort(key=lambda group: np.nan_to_num(group.mean(results.headline)))
    chosen = {*first, *spread(rest, len(LOOKS) - len(set(first)))}
    return [group for group in pool if group in chosen]


def _deal_looks(names: Iterable[str], looks: dict[str, Look]) -> None:
    """Give each new name the least used of the looks that its fellows do not have."""
    names = list(names)
    for name in names:
        fellows, uses = Counter(looks.get(other) for other in names), Counter(looks.values())
        looks.setdefault(name, min(LOOKS, key=lambda look: (fellows[look], uses[look])))


def _shaded(groups: Sequence[Group]) -> list[Series]:
    """The cells of one variant, from dark to light."""
    shades = sns.color_palette("viridis", len(groups) + 1).as_hex()
    return [
        Series(_cell_name(group.cell), group, look._replace(colour=shade))
        for group, look, shade in zip(groups, LOOKS, shades, strict=False)
    ]


def _cell_name(cell: Cell) -> str:
    return ", ".join(as_text(value) for _, value in cell)


def _diverged(group: Group) -> str:
    if not group.diverged:
        return ""
    some = f"{len(group.diverged)} of {len(group.runs)} " if group.finished else ""
    return f" ({some}diverged)"
