"""What a run spends before it reaches an accuracy."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetersim.arrays import Array, Bools
from hetersim.results.run import Run

COSTS = ("round", "commits", "time_s", "bytes", "energy_j")


def tested(run: Run, name: str, columns: list[str]) -> dict[str, Array]:
    """Those of `columns` that a run's `evals` or `clients` has, in the rows of the test split."""
    table = run.table(name, list(dict.fromkeys(["split", *columns])))
    if not table.num_rows:
        return {}
    keep = holds(table["split"], "test")
    found = [column for column in columns if column in table.column_names] if keep.any() else []
    return {column: table[column].to_numpy()[keep] for column in found}


def holds(column: pa.ChunkedArray, text: str) -> Bools:
    """Where a column of text has this value."""
    return np.asarray(pc.equal(column, text))


def cost_to_reach(run: Run, accuracy: float) -> dict[str, float]:
    """Each of `COSTS` at the first evaluation that reached `accuracy`. NaN if it diverged."""
    sound = run.digest.diverged_round is None
    return first_reaching(tested(run, "evals", ["accuracy", *COSTS]) if sound else {}, accuracy)


def first_reaching(evals: dict[str, Array], accuracy: float) -> dict[str, float]:
    """Each of `COSTS` at the first of the evaluations that reached `accuracy`, or NaN."""
    reached = np.flatnonzero(evals.get("accuracy", np.empty(0)) >= accuracy)
    return {
        name: float(evals[name][reached[0]]) if len(reached) and name in evals else math.nan
        for name in COSTS
    }
