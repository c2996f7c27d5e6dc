"""Running one simulation in this process, and the fleets that the policy tests share."""

import pickle
from collections import defaultdict

import cloudpickle
import numpy as np
import pyarrow as pa

from hetersim.experiment.simulation import Simulation
from hetersim.policies.reports import Reports

from support import scenario, shared, write_csv

BY_CLASS = {"policy": "by-class", "bits": {"LE": 8, "M": 16, "HE": 32}}
CHECK_TABLE = {
    "reddit-lstm": (30, 27),
    "shakespeare-lstm": (50, 142),
    "femnist-cnn": (200, 60),
    "celeba-cnn": (30, 15),
    "logistic": (100, 23),
}
"""Each model's samples and deadline."""


class Tables:
    """A sink whose attributes are pandas tables."""

    def __init__(self):
        self.parts = defaultdict(list)

    def write(self, table, rows):
        self.parts[table].append(rows)

    def __getattr__(self, name):
        table = pa.concat_tables(self.parts[name]).to_pandas()
        return table.astype(dict.fromkeys(table.select_dtypes("category"), str))


def simulate(seed=0, timing_only=False, checkpoint_at=None, **sections):
    """The tables of a run, with its `digest` and final `params`."""
    settings, tables = scenario(**sections), Tables()
    simulation = Simulation(settings, seed, tables, timing_only)
    if checkpoint_at:
        while simulation.round < checkpoint_at:
            simulation.advance(0)
        state = cloudpickle.dumps(simulation.state())
        simulation = Simulation(settings, seed, tables, timing_only)
        simulation.restore(pickle.loads(state))
    simulation.advance()
    tables.digest = simulation.finish()
    tables.params = simulation.learning and simulation.learning.trainer.params
    return tables


def benchmark(model, precision, rounds=100, **sections):
    """The tasks of a benchmark model among 1,000 devices on FLASH's measured links."""
    samples, deadline_s = CHECK_TABLE[model]
    if "fleet" not in sections:
        links = {"path": str(shared("data/links/flash/speed_distri.json")), "format": "flash"}
        sections["fleet"] = {"links": links}
    return simulate(
        timing_only=True,
        rounds=rounds,
        data={"kind": "counts", "clients": 1000, "samples": samples},
        model={"kind": model},
        round={"select": 50 if model in ("logistic", "shakespeare-lstm") else 100}
        | {"deadline_s": deadline_s},
        precision=precision,
        **sections,
    ).tasks


def on_time(tasks):
    return tasks.outcome.isin(["aggregated", "discarded"]).mean()


def steady_fleet(folder, batch_s, mbps=1e6):
    """Devices with these batch times, one class and no spread."""
    rows = [(index, "M", each, mbps, mbps) for index, each in enumerate(batch_s)]
    header = "device,device_class,batch_s,down_mbps,up_mbps"
    return {"devices": write_csv(folder / "devices.csv", header, rows)}


def timed(folder, batch_s, mbps=1e6, samples=10, parameters=1000, **sections):
    """A timing-only run on a steady fleet. With one batch a task, `batch_s` is its time."""
    sections["fleet"] = steady_fleet(folder, batch_s, mbps) | sections.get("fleet", {})
    return simulate(
        data={"kind": "counts", "clients": len(batch_s), "samples": samples},
        model={"kind": "sized", "parameters": parameters},
        **{"rounds": 1} | sections,
    )


def by_device(tasks, column):
    return tasks[column].set_axis(tasks.device.astype(int)).sort_index().tolist()


def reports_of(number, ids, elapsed_s, loss, samples=1):
    """Reports in which a task is silent where its loss is NaN."""
    loss = np.array(loss, float)
    ones, arrived = np.ones(len(ids), int), ~np.isnan(loss)
    return Reports(
        round=number,
        ids=np.array(ids),
        classes=0 * ones,
        bits=32 * ones,
        samples=samples * ones,
        batches=ones,
        arrived=arrived,
        whole=arrived,
        elapsed_s=elapsed_s * ones.astype(float),
        stage_s=np.full((len(ids), 3), np.nan),
        measured_losses=np.array([loss, loss**2]),
    )
