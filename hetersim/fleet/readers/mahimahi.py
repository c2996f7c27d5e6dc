"""Mahimahi's traces: each line is a millisecond at which the link can deliver one packet."""

from pathlib import Path

import numpy as np

from hetersim.arrays import Floats
from hetersim.errors import InputError
from hetersim.files.csv import read_bare
from hetersim.fleet.readers.sources import direction, files_of, trace_name
from hetersim.fleet.readers.steps import refuse_idle
from hetersim.fleet.readers.units import counted
from hetersim.fleet.segments import Segments
from hetersim.fleet.traces import Traces, TraceSet
from hetersim.scenario.schema.base import MAX_SECONDS
from hetersim.scenario.schema.fleet import LinkFile

_PACKET_MBPS = 1500 * 8 / 1000
"""The rate that delivers one packet in a millisecond."""


def read_mahimahi(file: LinkFile) -> TraceSet:
    pairs = _pairs(files_of(file))
    down = [_stamps(sides["down"]) for sides in pairs.values()]
    up = [
        _stamps(sides["up"]) if "up" in sides else stamps
        for sides, stamps in zip(pairs.values(), down, strict=True)
    ]
    ratios = [1.0 if "up" in sides else file.up_ratio or 1.0 for sides in pairs.values()]
    names = np.array(list(pairs), object)
    channels = (_traces(down, [1.0] * len(down), file), _traces(up, ratios, file))
    for traces in channels:
        refuse_idle(traces, names, file.path, "its rate")
    alone = 0 if file.up_ratio else sum("up" not in sides for sides in pairs.values())
    notes = counted(file.path, "upload equals download", {"traces with no NAME.up": alone})
    return TraceSet(names, channels, notes)


def _pairs(files: list[Path]) -> dict[str, dict[str, Path]]:
    pairs: dict[str, dict[str, Path]] = {}
    for file in files:
        sides = pairs.setdefault(trace_name(file), {})
        if (twin := sides.setdefault(direction(file) or "down", file)) != file:
            raise InputError(f"{file}: {twin.name} holds the same trace. Remove one of them.")
    for name, sides in pairs.items():
        if "down" not in sides:
            raise InputError(f"{sides['up']}: there is no {name}.down beside it. Add that file.")
    return dict(sorted(pairs.items()))


def _stamps(path: Path) -> Floats:
    table = read_bare(path, ("milliseconds",))
    stamps = table.numbers("milliseconds")
    whole = (stamps >= 0) & (stamps <= 1000 * MAX_SECONDS) & (stamps == np.floor(stamps))
    table.require(whole, "milliseconds", "is no stamp. Give whole milliseconds from the start.")
    if stamps.max() == 0:
        raise InputError(f"{path}: every stamp is 0, so the trace has no length. Add later ones.")
    return stamps


def _traces(stamps: list[Floats], factors: list[float], file: LinkFile) -> Traces:
    """A packet crosses in the millisecond that ends at its stamp. Stamp 0 is also the last one."""
    periods_ms = np.array([1000 * file.period_s if file.period_s else ms.max() for ms in stamps])
    ends, packets = zip(
        *(
            np.unique(np.where(ms == 0, period_ms, ms), return_counts=True)
            for ms, period_ms in zip(stamps, periods_ms, strict=True)
        ),
        strict=True,
    )
    lengths = [len(each) for each in ends]
    end_ms = np.concatenate(ends)
    rates = np.concatenate(packets) * _PACKET_MBPS * np.repeat(factors, lengths)
    segments = Segments(np.cumsum([0, *lengths]), (end_ms - 1) / 1000, end_ms / 1000, rates)
    return segments.repeated(np.zeros(len(stamps)), periods_ms / 1000)
