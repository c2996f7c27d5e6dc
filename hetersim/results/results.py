"""The results of an experiment, as tables that are read when first used."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hetersim.errors import InputError, did_you_mean
from hetersim.results.cautions import cautions
from hetersim.results.finding import Finding, find
from hetersim.results.groups import Group, builds_on, group_runs
from hetersim.results.metrics import HEADLINES, METRICS
from hetersim.results.overview import Overview, notebook_html
from hetersim.results.run import TABLES, Run
from hetersim.results.summary import COLUMNS, summary_rows
from hetersim.results.tables import joined
from hetersim.results.target import COSTS, cost_to_reach

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """Finished runs, given in the order of their variants. The first is the default baseline."""

    def __init__(
        self, runs: Sequence[Run], name: str, description: str = "", baseline: str | None = None
    ) -> None:
        self.runs = tuple(runs)
        self.name = name
        self.description = description
        self.variants = tuple(dict.fromkeys(run.label.variant for run in self.runs))
        self.seeds = tuple(dict.fromkeys(run.label.seed for run in self.runs))
        self.cells = group_runs(self.runs)
        self.groups = [group for cell in self.cells.values() for group in cell.values()]
        self.swept = tuple(key for key, _ in next(iter(self.cells), ()))
        first = next(iter(self.variants), "")
        self.baseline = first if baseline is None else self.known(baseline)

    def known(self, variant: str) -> str:
        """The name itself, if there is such a variant."""
        if variant not in self.variants:
            hint = did_you_mean(str(variant), self.variants)
            raise InputError(f"{self.name}: there is no variant {variant!r}. {hint}")
        return variant

    def with_baseline(self, variant: str) -> "Results":
        """The same runs, compared with another variant."""
        return Results(self.runs, self.name, self.description, variant)

    def table(self, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Read one of the four tables afresh. Naming `columns` saves time and memory."""
        if name not in TABLES:
            raise InputError(f"There is no table {name!r}. {did_you_mean(name, TABLES)}")
        frame = joined(self.runs, name, columns)
        if len(frame) and (unknown := [each for each in columns or () if each not in frame]):
            present = [each for run in self.runs for each in run.table(name, rows=1).column_names]
            hint = did_you_mean(unknown[0], present)
            raise InputError(f"{name} has no column {unknown[0]!r}. {hint}")
        return frame

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        """A row for each attempt."""
        return self.table("rounds")

    @cached_property
    def tasks(self) -> "pd.DataFrame":
        """A row for each selected device."""
        return self.table("tasks")

    @cached_property
    def evals(self) -> "pd.DataFrame":
        """A row for each evaluation and split."""
        return self.table("evals")

    @cached_property
    def clients(self) -> "pd.DataFrame":
        """A row for each evaluated client."""
        return self.table("clients")

    @cached_property
    def metrics(self) -> "pd.DataFrame":
        """A row for each run and metric. A diverged run has `diverged_round` alone."""
        rows = (
            (*label, metric, float(value))
            for label, run in self._labelled()
            for metric, value in _stated(run).items()
        )
        return _frame(rows, ["variant", "seed", *self.swept, "metric", "value"])

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each variant, cell and metric, with `diff` paired against the baseline."""
        return _frame(self.summary_rows(), self.summary_columns)

    def compare(self, variant: str, baseline: str | None = None) -> "pd.DataFrame":
        """One variant's rows of the summary, with `diff` paired against `baseline`."""
        own, other = self.known(variant), self.known(baseline or self.baseline)
        pairs = [(cell[own], cell.get(other)) for cell in self.cells.values() if own in cell]
        return _frame(summary_rows(pairs, self.metric_names), self.summary_columns)

    def to_target(self, accuracy: float) -> "pd.DataFrame":
        """What each run had spent when it first reached `accuracy`; NaN if it never did."""
        rows = ((*label, *cost_to_reach(run, accuracy).values()) for label, run in self._labelled())
        return _frame(rows, ["variant", "seed", *self.swept, *COSTS])

    @property
    def summary_columns(self) -> list[str]:
        return ["variant", *self.swept, *COLUMNS]

    def summary_rows(self) -> Iterator[tuple[Any, ...]]:
        pairs = [(group, self.cells[group.cell].get(self.baseline)) for group in self.groups]
        return summary_rows(pairs, self.metric_names)

    @cached_property
    def metric_names(self) -> tuple[str, ...]:
        """Every metric that any run has: the main ones first, and those by class last."""
        names = dict.fromkeys(name for run in self.runs for name in run.digest.metrics)
        main = [name for name in METRICS if name in names]
        return tuple(sorted(dict.fromkeys([*main, *names]), key=lambda name: "/" in name))

    @cached_property
    def headline(self) -> str:
        """The metric that the finding is about."""
        return next((name for name in HEADLINES if name in self.metric_names), "commit_rate")

    @cached_property
    def parents(self) -> dict[str, str]:
        """For each variant that builds on another besides the baseline, that other."""
        cells = [cell for cell in self.cells.values() if self.baseline in cell]
        # A variant's own key may equal one of the swept values, so one cell can hide a change.
        found = [builds_on(cell, cell[self.baseline]) for cell in cells[:1] + cells[-1:]]
        return found[0] | found[1] if found else {}

    @cached_property
    def comparisons(self) -> list[tuple[Group, Group]]:
        """Each variant against the baseline, and against the variant that it builds on."""
        return [
            (group, self.cells[group.cell][other])
            for group in self.groups
            for other in (self.baseline, self.parents.get(group.variant))
            if other != group.variant and other in self.cells[group.cell]
        ]

    @cached_property
    def finding(self) -> Finding:
        """The result in a sentence or two. It prints as text."""
        return find(self.cells, self.headline, self.baseline, self.parents)

    @cached_property
    def cautions(self) -> list[str]:
        """What a reader must know before trusting the numbers."""
        return cautions(self.groups)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the runs said about their input."""
        return tuple(dict.fromkeys(note for run in self.runs for note in run.digest.notes))

    @cached_property
    def assumptions(self) -> dict[str, list[str]]:
        """Each assumed or estimated figure, and the variants in which it was in force."""
        found: dict[str, dict[str, None]] = {}
        for run in self.runs:
            for sentence in run.digest.assumptions:
                found.setdefault(sentence, {})[run.label.variant] = None
        return {sentence: list(variants) for sentence, variants in found.items()}

    @property
    def overview(self) -> Overview:
        """The summary as readers see it."""
        return Overview(self.groups, self.comparisons, self.metric_names, self.headline)

    def _labelled(self) -> Iterator[tuple[tuple[Any, ...], Run]]:
        for group in self.groups:
            for run in group.runs:
                yield (group.variant, run.label.seed, *(value for _, value in group.cell)), run

    def __repr__(self) -> str:
        return f"<Results {self.name!r}: {self.overview.extent}>"

    def _repr_html_(self) -> str:
        return notebook_html(self.name, self.overview, [self.finding.text, *self.cautions])


def _stated(run: Run) -> dict[str, float]:
    diverged = run.digest.diverged_round
    return run.digest.metrics if diverged is None else {"diverged_round": diverged}


def _frame(rows: Iterable[tuple[Any, ...]], columns: list[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(rows), columns=columns)
