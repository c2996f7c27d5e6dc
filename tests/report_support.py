"""Made-up runs with known answers, for testing results and reports without the simulator."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hetersim.results.fairness import fairness
from hetersim.results.results import Results
from hetersim.results.run import Digest, Label

CLASSES = np.array(["LE", "M", "HE"])
OUTCOMES = ("aggregated", "discarded", "late", "offline", "surplus")
AWKWARD = ("<b>x</b>", "=1+1", "a/b", "50%_$", "_hidden $x^$")


@dataclass
class FakeRun:
    label: Label
    digest: Digest
    settings: dict = field(default_factory=dict)
    tables: dict = field(default_factory=dict)
    reads: list = field(default_factory=list)

    def table(self, name, columns=None, rows=None):
        self.reads.append(name)
        table = self.tables.get(name, pa.table({}))
        return table.select([c for c in table.column_names if columns is None or c in columns])


def run(variant, seed=0, cell=None, settings=None, tables=None, diverged=None, **metrics):
    """A run that has only what it is given. In a metric's name, `__` stands for `/`."""
    metrics = {name.replace("__", "/"): value for name, value in metrics.items()}
    tables = {name: encoded(columns) for name, columns in (tables or {}).items()}
    digest = Digest(metrics, diverged_round=diverged)
    return FakeRun(Label(variant, seed, cell or {}), digest, settings or {}, tables)


def encoded(columns):
    arrays = {name: pa.array(values) for name, values in columns.items()}
    return pa.table(
        {n: a.dictionary_encode() if pa.types.is_string(a.type) else a for n, a in arrays.items()}
    )


def results_of(*runs, **options):
    return Results(runs, "trial", **options)


def full_run(variant, seed, cell, late, learner, rounds=40, cohort=12):
    """A run with every table, in which LE devices are late with probability `late`."""
    rng = np.random.default_rng(seed)
    number = np.repeat(np.arange(1, rounds + 1), cohort)
    kind = CLASSES[np.arange(number.size) % 3]
    is_late = (kind == "LE") & (rng.random(number.size) < late)
    lost = is_late.reshape(rounds, cohort).sum(axis=1)
    committed = lost <= 0.2 * cohort
    outcome = np.where(is_late, "late", np.where(committed[number - 1], "aggregated", "discarded"))
    compute = np.where(is_late, 9.0, rng.uniform(2, 7, number.size))
    start = (number - 1) * 30.0 + 20
    tasks = {"round": number, "device": np.arange(number.size), "device_class": kind}
    tasks |= {"start_s": start, "end_s": start + 1 + compute + ~is_late, "outcome": outcome}
    tasks |= {"download_s": np.ones(number.size), "compute_s": compute, "upload_s": 1.0 * ~is_late}
    index = np.arange(1, rounds + 1)
    each = {"round": index, "start_s": index * 30.0 - 30, "end_s": index * 30.0}
    each |= {"deadline_s": np.full(rounds, 10.0), "selected": np.full(rounds, cohort)}
    each |= {"outcome": np.where(committed, "committed", "failed"), "reported": cohort - lost}
    each |= {"late": lost, "offline": 0 * lost, "surplus": 0 * lost}
    wasted = np.mean(outcome != "aggregated")
    metrics = {"commit_rate": committed.mean(), "too_few_rate": 0.0, "mean_bits": 32.0}
    metrics |= {"time_s": 30.0 * rounds, "bytes": 1e6 * rounds, "energy_j": 200.0 * rounds}
    metrics |= {
        f"wasted_{name}": wasted * metrics[name] for name in ("time_s", "bytes", "energy_j")
    }
    for suffix, rows in {"": kind != "", **{f"/{c}": kind == c for c in CLASSES}}.items():
        metrics[f"success_rate{suffix}"] = 1 - is_late[rows].mean()
        metrics |= {f"{name}_rate{suffix}": np.mean(outcome[rows] == name) for name in OUTCOMES}
        if suffix:
            used = outcome == "aggregated"
            metrics[f"selected_share{suffix}"] = rows.mean()
            metrics[f"aggregated_share{suffix}"] = used[rows].sum() / max(used.sum(), 1)
    tables = {"rounds": each, "tasks": tasks}
    if learner:
        metrics |= _learn(tables, np.cumsum(committed), rng, learner)
    settings = {"round": {"update_fraction": 0.8, "selection_window_s": 20.0}, "late": late}
    return run(variant, seed, cell, settings, tables, **metrics)


def _learn(tables, commits, rng, learner):
    talent = rng.uniform(0.6, 1, 30)
    kind = CLASSES[np.arange(30) % 3]
    rows = []
    for number, done in enumerate(commits, 1):
        scores = talent * (1 - 0.8 * np.exp(-done * talent**2 / 8))
        row = {"round": number, "time_s": 30.0 * number, "commits": done, "split": "test"}
        row |= {"bytes": 1e6 * number, "energy_j": 200.0 * number} | fairness(scores)
        if learner == "lms":
            error = 10 * np.log10(1e-3 + np.exp(-done / 3))
            row |= {"msd_db": error, "emse_db": error / 2, "emse_global_db": error - 1}
            del row["accuracy"], row["worst_10"]
        rows.append(row)
    tables["evals"] = {name: [row[name] for row in rows] for name in rows[0]}
    clients = {"round": [len(rows)] * 30, "split": ["test"] * 30, "device": np.arange(30)}
    tables["clients"] = clients | {"device_class": kind}
    last = {name: value for name, value in rows[-1].items() if name not in ("split", "round")}
    if learner == "lms":
        tables["clients"]["emse_db"] = last["emse_db"] + talent
        return last | {"msd_theory_db": -30.0, "adc_energy_j": 1e-6, "adc_energy_ratio": 2.0**-13}
    tables["clients"]["accuracy"] = scores
    return last | {f"accuracy/{c}": scores[kind == c].mean() for c in CLASSES}


def experiment(variants=("HO", "DH", "fix"), seeds=3, learner="logistic", sweep=None, **options):
    """Variants that lose more and more tasks, but for a last one that loses few."""
    lates = np.linspace(0, 1.2, len(variants)) % 1.1
    cells = [
        dict(zip(sweep or {}, v, strict=True)) for v in itertools.product(*(sweep or {}).values())
    ]
    runs = [
        full_run(variant, seed, cell, float(late) * 0.9**place, learner, **options)
        for variant, late in zip(variants, lates, strict=True)
        for place, cell in enumerate(cells)
        for seed in range(seeds)
    ]
    return Results(runs, "trial", "Made-up runs.")
