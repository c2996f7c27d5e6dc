"""The runs that differ only in their seed."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from hetersim.results.intervals import Estimate, estimate, paired
from hetersim.results.run import Run

Cell: TypeAlias = tuple[tuple[str, bool | int | float | str], ...]
"""Each swept key with its value, as that stands in the key's column."""


@dataclass(frozen=True, eq=False)
class Group:
    """One variant, in one cell of the sweep, under each of its seeds."""

    variant: str
    cell: Cell
    runs: tuple[Run, ...]

    @property
    def name(self) -> str:
        """The variant in a sentence: quoted where it could be read as a word or a number."""
        ordinary = self.variant.isdigit() or (self.variant.isalpha() and self.variant.islower())
        return f"'{self.variant}'" if ordinary else self.variant

    @cached_property
    def finished(self) -> list[Run]:
        """The runs that did not diverge. No other is ever part of a mean."""
        return [run for run in self.runs if run.digest.diverged_round is None]

    @property
    def diverged(self) -> list[Run]:
        return [run for run in self.runs if run.digest.diverged_round is not None]

    def values(self, metric: str) -> dict[int, float]:
        """The metric by seed, where it is defined."""
        found = ((run.label.seed, run.digest.metrics.get(metric)) for run in self.finished)
        return {seed: v for seed, v in found if v is not None and math.isfinite(v)}

    def estimate(self, metric: str) -> Estimate:
        return estimate(self.values(metric).values())

    def mean(self, metric: str) -> float:
        values = self.values(metric).values()
        return math.fsum(values) / len(values) if values else math.nan

    def against(self, other: "Group", metric: str) -> Estimate:
        return paired(self.values(metric), other.values(metric))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The resolved scenario by dotted key, such as `round.deadline_s`."""
        flat: dict[str, Any] = {}
        for name, section in self.runs[0].settings.items():
            if isinstance(section, dict):
                flat |= {f"{name}.{key}": value for key, value in section.items()}
            else:
                flat[name] = section
        return flat


def cells_of(runs: Sequence[Run]) -> list[Cell]:
    """Each run's cell. A key whose values are not all numbers, or all booleans, becomes text."""
    columns: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for run in runs for key in run.label.cell):
        values = [run.label.cell.get(key, "") for run in runs]
        kinds = {type(value) for value in values}
        plain = kinds <= {int, float} or kinds == {bool}
        columns[key] = values if plain else [as_text(value) for value in values]
    return [tuple((key, column[i]) for key, column in columns.items()) for i in range(len(runs))]


def group_runs(runs: Sequence[Run]) -> dict[Cell, dict[str, Group]]:
    """The groups by cell and then by variant, each in the order in which it first appears."""
    members: dict[Cell, dict[str, list[Run]]] = {}
    for run, cell in zip(runs, cells_of(runs), strict=True):
        members.setdefault(cell, {}).setdefault(run.label.variant, []).append(run)
    return {
        cell: {name: Group(name, cell, tuple(seeds)) for name, seeds in variants.items()}
        for cell, variants in members.items()
    }


def varies(groups: Iterable[Group], metric: str) -> bool:
    """Whether the groups' means of the metric differ by more than rounding."""
    means = [mean for group in groups if not math.isnan(mean := group.mean(metric))]
    return bool(means) and not math.isclose(min(means), max(means))


def builds_on(groups: Mapping[str, Group], baseline: Group) -> dict[str, str]:
    """For each variant that only adds changes to another's, the nearest such other.

    A remedy is the variant with the problem plus a change, so this finds what it should be
    measured against. Changes are counted from the baseline, which is never the answer.
    """
    changes = {name: _changes(group, baseline) for name, group in groups.items()}
    parents = {}
    for name, own in changes.items():
        if within := [other for other, theirs in changes.items() if theirs and theirs < own]:
            parents[name] = max(within, key=lambda other: len(changes[other]))
    return parents


def _changes(group: Group, baseline: Group) -> frozenset[tuple[str, str]]:
    keys = differing_keys([group, baseline])
    return frozenset((key, as_text(group.settings.get(key))) for key in keys)


def differing_keys(groups: Iterable[Group]) -> list[str]:
    """The keys that do not have one value in all the groups."""
    settings = [group.settings for group in groups]
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def as_text(value: Any) -> str:
    """A setting's value, much as a scenario file would give it."""
    if isinstance(value, dict):
        pairs = (f"{key} = {as_text(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_text, value)) + "]"
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return "default" if value is None else str(value)


def describe_cell(cell: Cell) -> str:
    return ", ".join(f"{key} = {as_text(value)}" for key, value in cell)
