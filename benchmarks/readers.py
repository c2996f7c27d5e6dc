"""Reading traces: FedScale's full sizes beside bare unpickling, and every format at two sizes."""

import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import medians, seconds, show

from hetersim.fleet.readers.availability import read_availability
from hetersim.fleet.readers.devices import read_devices
from hetersim.fleet.readers.links import read_links
from hetersim.fleet.workload import Workload
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.fleet import AvailabilityFile, LinkFile

GENERATOR = np.random.default_rng(1)
WORKLOAD = Workload(np.arange(33) * 100_000, batch_size=10, epochs=1, stages=(True,) * 3)


def devices(path, form):
    fleet = {"devices": {"path": str(path), "format": form}}
    document = {"data": {"kind": "counts"}, "model": {"kind": "logistic"}, "fleet": fleet}
    path.touch()  # or a log's fit would be remembered
    return read_devices(Scenario.model_validate(document), WORKLOAD)


def links(path, form):
    return read_links(LinkFile(path=str(path), format=form))


def availability(path, form):
    return read_availability(AvailabilityFile(path=str(path), format=form))


def table(**columns):
    stream = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns), stream)
    return bytes(stream.getvalue()).replace(b'"', b"")


def rates(rows):
    return GENERATOR.lognormal(2, 1, rows).round(3) + 0.001


def capacity(rows):
    pairs = GENERATOR.lognormal(5, 1, (rows, 2))
    records = {k: {"computation": a, "communication": b} for k, (a, b) in enumerate(pairs, 1)}
    return pickle.dumps(records, protocol=3)


def behaviour(rows):
    records = {}
    for key in range(rows):
        times = np.sort(GENERATOR.integers(0, 518_400, 2 * GENERATOR.integers(1, 60))).tolist()
        records[key] = {"active": times[::2], "inactive": times[1::2], "finish_time": 518_400}
    return pickle.dumps(records, protocol=3)


def link_table(rows, order=slice(None)):
    row = np.arange(rows)[order]
    return table(trace=row // 500, time_s=row % 500, down_mbps=rates(rows), up_mbps=rates(rows))


def messy_link_table(rows):
    return link_table(rows, GENERATOR.permutation(rows)).replace(b",", b";").replace(b".", b",")


def stamped_intervals(rows):
    start = np.datetime64("2026-03-01", "s") + np.arange(rows) % 50 * 10_000
    return table(trace=np.arange(rows) // 50, start_s=start, end_s=start + 3000)


def device_table(rows):
    figures = {name: rates(rows) for name in ("batch_s", "down_mbps", "up_mbps")}
    return table(device=np.arange(rows), device_class=np.resize(["LE", "M"], rows), **figures)


def task_log(rows):
    device = GENERATOR.integers(0, rows // 10, rows)
    compute_s = rates(rows // 10)[device] * GENERATOR.normal(1, 0.1, rows)
    late = compute_s > 20
    return table(
        device=device,
        device_class=np.array(["LE", "M"])[device % 2],
        samples=np.full(rows, 10),
        bits=np.full(rows, 32),
        download_s=rates(rows) / 20,
        compute_s=compute_s.clip(max=20).round(3),
        upload_s=np.where(late, 0, rates(rows) / 20),
        outcome=np.where(late, "late", "aggregated"),
    )


def mahimahi(rows):
    return "\n".join(map(str, GENERATOR.poisson(1.5, rows).cumsum())).encode()


def two_column(rows):
    return "".join(f"{row} {rate:.3f}\n" for row, rate in enumerate(rates(rows))).encode()


def timers(rows):
    times = np.sort(GENERATOR.integers(0, 518_400, (rows // 20, 40))).reshape(-1, 20, 2)
    span = {"isSuccess": True, "trace_start": 0, "trace_end": 518_400}
    return json.dumps({k: span | {"ready_time": t} for k, t in enumerate(times.tolist())}).encode()


def state_logs(rows):
    stamps = (np.datetime64("2020-01-29", "s") + np.arange(1000) * 500).astype(str)
    states = ["screen_lock", "screen_unlock", "wifi", "4g", "battery_charged_on", "57%"]
    lines = (zip(stamps, GENERATOR.choice(states, 1000), strict=True) for _ in range(rows // 1000))
    logs = ("\n".join(map("\t".join, log)).replace("T", " ") for log in lines)
    return json.dumps({k: {"messages": log} for k, log in enumerate(logs)}).encode()


PICKLES = {
    "FedScale capacity": (capacity, devices, "fedscale", 500_000),
    "FedScale behaviour": (behaviour, availability, "fedscale", 108_000),
}
OTHERS = {
    "links CSV": (link_table, links, "csv", 2_000_000),
    "links CSV, shuffled, decimal commas": (messy_link_table, links, "csv", 2_000_000),
    "availability CSV, date-times": (stamped_intervals, availability, "csv", 1_000_000),
    "devices CSV": (device_table, devices, "csv", 1_000_000),
    "task log": (task_log, devices, "task-log", 500_000),
    "Mahimahi": (mahimahi, links, "mahimahi", 1_000_000),
    "two-column": (two_column, links, "two-column", 1_000_000),
    "FLASH timers": (timers, availability, "flash", 500_000),
    "FLASH state logs": (state_logs, availability, "flash", 1_000_000),
}


def measure(name, make, read, form, rows, folder):
    small, large = folder / "small", folder / "large"
    small.write_bytes(make(rows // 10))
    large.write_bytes(make(rows))
    read(small, form)
    jobs = [lambda: read(small, form), lambda: read(large, form)]
    if name in PICKLES:
        jobs.append(lambda: pickle.loads(large.read_bytes()))
    small_s, large_s, *bare = medians(*(lambda job=job: seconds(job) for job in jobs))
    show(f"{name}: {rows:,} rows", large_s, "s")
    show("  over a tenth of the rows", large_s / small_s, "×", at_most=15)
    for bare_s in bare:
        show("  over bare unpickling", large_s / bare_s, "×", at_most=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in (PICKLES | OTHERS).items():
            measure(name, *case, Path(scratch))
