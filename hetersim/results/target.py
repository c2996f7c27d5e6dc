"""What a run spends before it reaches an accuracy."""

import math

import numpy as np

from hetersim.arrays import Array
from hetersim.results.run import Run

COSTS = ("round", "commits", "time_s", "bytes", "energy_j")


def tested(run: Run, name: str, columns: list[str]) -> dict[str, Array]:
    """Those of `columns` that a run's `evals` or `clients` has, in the rows of the test split."""
    table = run.table(name, list(dict.fromkeys(["split", *columns])))
    if not table.num_rows:
        return {}
    keep = table["split"].cast("string").to_numpy() == "test"
    found = [column for column in columns if column in table.column_names] if keep.any() else []
    return {column: table[column].to_numpy()[keep] for column in found}


def cost_to_reach(run: Run, accuracy: float) -> dict[str, float]:
    """Each of `COSTS` at the first evaluation that reached `accuracy`, or NaN."""
    costs = dict.fromkeys(COSTS, math.nan)
    evals = tested(run, "evals", ["accuracy", *COSTS])
    if run.digest.diverged_round is None and "accuracy" in evals:
        for first in np.flatnonzero(evals.pop("accuracy") >= accuracy)[:1]:
            costs |= {name: float(column[first]) for name, column in evals.items()}
    return costs
