"""Helpers for the tests of trace readers."""

import json
import pickle

from hetersim.fleet.readers.availability import read_availability
from hetersim.fleet.readers.links import read_links
from hetersim.fleet.statistics import spells, stretches
from hetersim.scenario.schema.fleet import AvailabilityFile, LinkFile

from support import run

DAY = 86_400


def save(path, content):
    """Write text, bytes, or records as JSON or as a pickle, and give the path as text."""
    if isinstance(content, dict):
        content = json.dumps(content) if path.suffix == ".json" else pickle.dumps(content)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def links(path, **keys):
    return read_links(LinkFile(path=str(path), **keys))


def availability(path, **keys):
    return read_availability(AvailabilityFile(path=str(path), **keys))


def steps(traces, channel=0):
    """Each trace's period in seconds, and its (time, value) steps."""
    every = stretches(traces.channels[channel])
    rows = list(zip(every.trace, every.start_s.tolist(), every.values.tolist(), strict=True))
    periods = traces.channels[channel].spans["period_us"] / 1e6
    return {
        name: (periods[index], [row[1:] for row in rows if row[0] == index])
        for index, name in enumerate(traces.names)
    }


def online(traces):
    """Each trace's period in seconds, and its (start, end) spells."""
    found = spells(traces.channels[0], 1)
    rows = list(zip(found.trace, found.start_s, found.start_s + found.length_s, strict=True))
    periods = traces.channels[0].spans["period_us"] / 1e6
    return {
        name: (periods[index], [row[1:] for row in rows if row[0] == index])
        for index, name in enumerate(traces.names)
    }


def one_task(window_s=0, batch_s=1, **fleet):
    """The task of one device that moves 12 Mbit each way and computes one batch."""
    for name in {"links", "availability", "compute"} & fleet.keys():
        fleet[name] = {"assign": "in-order"} | fleet[name]
    if "devices" not in fleet:
        fleet |= {"classes": {"own": 1.0}, "profiles": {"own": {"batch_s": batch_s}}}
        fleet.setdefault("links", "median")
    results = run(
        timing_only=True,
        rounds=1,
        data={"kind": "counts", "clients": 1, "samples": 10},
        model={"kind": "sized", "parameters": 375_000},
        round={"selection_window_s": window_s},
        fleet=fleet,
    )
    return results.tasks.iloc[0] if len(results.tasks) else None
