"""A study: every variant of a scenario in every cell of its sweep, checked and frozen."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, ValidationError

from hetersim.errors import InputError
from hetersim.scenario.draft import ONLY_VARIANT, Draft
from hetersim.scenario.explain import explain, shown
from hetersim.scenario.layers import Layer, applied, holds, put, value_at, with_value
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.base import Seed
from hetersim.scenario.shapes import SECTIONS, errors_of
from hetersim.scenario.values import Key, Table, dotted, labels, saveable

MAX_CASES = 10_000
MAX_RUNS = 100_000


@dataclass(frozen=True)
class Case:
    """One variant in one cell of the sweep. With a seed, it is a run."""

    variant: str
    cell: Table
    """The value of each swept key, as plain data."""
    scenario: Scenario

    @cached_property
    def settings(self) -> Table:
        """Every key of the scenario, as nested plain data."""
        return dict(saveable(self.scenario))

    @property
    def title(self) -> str:
        """What messages call it. It is empty for the only case of a plain scenario."""
        return _title(self.variant, self.cell)


@dataclass(frozen=True)
class Study:
    name: str
    origin: str
    """What messages call the scenario: its file, or its bundled name."""
    description: str
    seeds: tuple[int, ...]
    cases: tuple[Case, ...]
    """In the order of the variants, and within each in the order of the grid."""
    notes: tuple[str, ...]
    draft: Draft

    def document(self, defaults: bool = False) -> Table:
        """A scenario, as a dict, that gives this study from any folder. Defaults are optional."""
        base = self.draft.base
        for key, value in self._shared_defaults() if defaults else ():
            base = with_value(base, key, value)
        return replace(self.draft, base=base).as_table()

    def refusal(self, case: Case, message: str) -> InputError:
        """The error for a fault in one case."""
        return InputError(": ".join(filter(None, (self.origin, case.title, message))))

    def _shared_defaults(self) -> Iterator[tuple[Key, Any]]:
        first = self.cases[0].settings
        for top, value in first.items():
            for key in [(top, name) for name in value] if top in SECTIONS else [(top,)]:
                shared = value_at(first, key)
                if value_at(self.draft.base, key) is None and all(
                    value_at(case.settings, key) == shared for case in self.cases
                ):
                    yield key, shared


def check_file_keys(draft: Draft) -> None:
    """Refuse a bad description, seeds or sweep, and a study past the limits."""
    if not isinstance(draft.description, str):
        raise InputError(explain(str, draft.description, ("description",)).message)
    if errors_of(seeds := Annotated[list[Seed], Field(min_length=1)], draft.seeds):
        raise InputError(explain(seeds, draft.seeds, ("seeds",)).message)
    for key, values in draft.sweep.items():
        if not isinstance(values, list) or not values:
            raise InputError(
                f"sweep: {dotted(key)} cannot be {shown(values)}. "
                "Make it a list of the values to try, as in [15, 23, 30]."
            )
    cases = len(draft.variants) * math.prod(map(len, draft.sweep.values()))
    if cases > MAX_CASES or cases * len(draft.seeds) > MAX_RUNS:
        raise InputError(
            f"variants, sweep and seeds make {cases:,} settings and {cases * len(draft.seeds):,} "
            f"runs, but the limits are {MAX_CASES:,} and {MAX_RUNS:,}. List fewer values."
        )
    _refuse_repeats("seeds", draft.seeds)
    for key, values in draft.sweep.items():
        _refuse_repeats(f"sweep: {dotted(key)}", values)


def _refuse_repeats(name: str, values: list[Any]) -> None:
    counts = Counter(v if isinstance(v, int | float) else repr(saveable(v)) for v in values)
    value, count = counts.most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} lists {value} more than once. Give each value once.")


def cases_of(draft: Draft, overrides: Layer) -> Iterator[Case]:
    """Every case, or an error that says which layer a fault came from."""
    # The result tables have a column called `round` already.
    columns = ["round.*" if key == ("round",) else dotted(key) for key in draft.sweep]
    grid = list(itertools.product(*draft.sweep.values()))
    cells = list(itertools.product(*itertools.starmap(labels, draft.sweep.items())))
    for variant, own in draft.variants.items():
        for values, shown_as in zip(grid, cells, strict=True):
            swept: Layer = {}
            changes = dict(own)
            for key, value in zip(draft.sweep, values, strict=True):
                if key[0] != "variants" or len(key) < 3:
                    put(swept, key, value)
                elif key[1] == variant:
                    put(changes, key[2:], value)
            cell = dict(zip(columns, shown_as, strict=True))
            settings = applied(applied(draft.base, swept), changes)
            sources = {f"variant {variant!r}": changes, "sweep": swept, "override": overrides}
            yield Case(variant, cell, _validated(settings, sources))


def _validated(settings: Table, sources: dict[str, Layer]) -> Scenario:
    try:
        return Scenario.model_validate(settings)
    except ValidationError:
        fault = explain(Scenario, settings)
    for depth in (len(fault.key), 2):  # the key itself, or else the value that holds it
        at = fault.key[:depth]
        for name, layer in sources.items():
            if any(holds(key, at) or holds(at, key) for key in layer):
                raise InputError(f"{name}: {fault.message}")
    raise InputError(fault.message)


def _title(variant: str, cell: Table) -> str:
    named = [] if variant == ONLY_VARIANT else [f"variant {variant!r}"]
    return ", ".join(named + [f"{key} = {shown(value)}" for key, value in cell.items()])
