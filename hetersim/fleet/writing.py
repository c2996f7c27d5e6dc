"""Traces and devices as our own CSV, which reads back to the same thing."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hetersim.arrays import Array, Ints
from hetersim.fleet.devices import DeviceTable
from hetersim.fleet.readers.devices import FIGURES
from hetersim.fleet.segments import in_order
from hetersim.fleet.statistics import stretches
from hetersim.fleet.traces import SECOND_US, Traces, TraceSet


def links_csv(links: TraceSet) -> bytes:
    """A row wherever either direction changes."""
    down, up = links.channels
    trace, time_s = (
        np.concatenate(both) for both in zip(stretches(down)[:2], stretches(up)[:2], strict=True)
    )
    order = in_order(trace, time_s)
    step = np.arange(len(trace))[order]
    trace, time_s = trace[order], time_s[order]
    rows = np.append((np.diff(trace) != 0) | (np.diff(time_s) != 0), True)
    in_down = np.maximum.accumulate(np.where(step < len(down.steps), step, 0))[rows]
    in_up = np.maximum.accumulate((step - len(down.steps)).clip(min=0))[rows]
    trace = trace[rows]
    columns = {
        "time_s": time_s[rows],
        "down_mbps": down.steps["value"][in_down],
        "up_mbps": up.steps["value"][in_up],
        "period_s": _period_s(down, trace),
    }
    if (up.spans["period_us"] != down.spans["period_us"]).any():
        columns["up_period_s"] = _period_s(up, trace)
    if down.spans["cv"].any() or up.spans["cv"].any():
        columns |= {"down_cv": down.spans["cv"][trace], "up_cv": up.spans["cv"][trace]}
    return _csv({"trace": links.names[trace]} | columns)


def availability_csv(availability: TraceSet) -> bytes:
    """A row for each spell online, and an empty one for a trace that has none."""
    [traces] = availability.channels
    every = stretches(traces)
    rows = (every.values > 0) | (traces.spans["area"] == 0)[every.trace]
    trace, start_s, length_s, online = (column[rows] for column in every)
    return _csv(
        {
            "trace": availability.names[trace],
            "start_s": start_s,
            "end_s": (start_s + length_s * online).round(6),
            "period_s": _period_s(traces, trace),
        }
    )


def compute_csv(speeds: TraceSet) -> bytes:
    [traces] = speeds.channels
    trace, time_s, _, speed = stretches(traces)
    columns = {"time_s": time_s, "speed": speed, "period_s": _period_s(traces, trace)}
    return _csv({"trace": speeds.names[trace]} | columns)


def devices_csv(devices: DeviceTable) -> bytes:
    figures = {name: getattr(devices, name) for name in FIGURES}
    given = {
        name: values
        for name, values in figures.items()
        if values is not None and not np.isnan(values).all()
    }
    return _csv({"device": devices.names, "device_class": devices.classes} | given)


def _period_s(traces: Traces, trace: Ints) -> Array:
    return np.asarray(traces.spans["period_us"][trace] / SECOND_US)


def _csv(columns: dict[str, Array]) -> bytes:
    """Numbers keep every digit, NaN is an empty cell, and text is quoted if any of it must be."""
    texts = (set(column.tolist()) for column in columns.values() if column.dtype == object)
    plain = not any(re.search('[,"\r\n]', text) for distinct in texts for text in distinct)
    table = pa.table({name: pa.array(column, from_pandas=True) for name, column in columns.items()})
    stream = pa.BufferOutputStream()
    stream.write(",".join(columns).encode() + b"\n")
    quoting = "none" if plain else "needed"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
    pyarrow.csv.write_csv(table, stream, options)
    return bytes(stream.getvalue())
