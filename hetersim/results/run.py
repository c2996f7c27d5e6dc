"""One run: a variant, in one cell of the sweep, with one seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

TABLES = ("rounds", "tasks", "evals", "clients")


@dataclass(frozen=True)
class Label:
    """Which run it is. The names become columns of the result tables."""

    variant: str
    seed: int
    cell: dict[str, Any] = field(default_factory=dict)
    """The value of each swept key."""


@dataclass(frozen=True)
class Digest:
    """What a finished run says of itself, as plain data."""

    metrics: dict[str, float]
    """The run's value of each summary metric. One that is not defined is left out."""
    notes: tuple[str, ...] = ()
    """What users should be told once about the input, such as rows that were left out."""
    assumptions: tuple[str, ...] = ()
    """The assumed and estimated figures that were in force, a sentence each."""
    diverged_round: int | None = None
    """The round in which the model stopped being finite and the run ended, if it did."""


class Sink(Protocol):
    """Where a run's rows go as they are made. The rows carry no label."""

    def write(self, table: str, rows: pa.Table) -> None: ...


class Run(Protocol):
    """A finished run, in memory or on disk."""

    @property
    def label(self) -> Label: ...

    @property
    def digest(self) -> Digest: ...

    @property
    def settings(self) -> dict[str, Any]:
        """The resolved scenario, as nested plain data."""

    def table(
        self, name: str, columns: Sequence[str] | None = None, rows: int | None = None
    ) -> pa.Table:
        """One of `TABLES`, with those of `columns` that it has. It may have no columns at all.

        With `rows`, it may end anywhere after that many.
        """
