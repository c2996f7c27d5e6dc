"""Availability traces: 1 while a device is online, and 0 otherwise."""

from dataclasses import dataclass, field, replace

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.errors import InputError
from hetersim.files.pickles import read_pickle
from hetersim.fleet.readers.formats import hinting_at_format
from hetersim.fleet.readers.records import Records, read_json, read_records, uncollected
from hetersim.fleet.readers.units import DAY_S, clock_origin, counted, whole_days
from hetersim.fleet.segments import Segments, in_order, offsets_of
from hetersim.fleet.traces import TraceSet
from hetersim.scenario.schema.base import MAX_SECONDS
from hetersim.scenario.schema.fleet import AvailabilityFile

COLUMNS = ("trace", "start_s", "end_s", "period_s")


@dataclass(frozen=True)
class Intervals:
    """When devices were online, in any order, and the stretch of time that each trace repeats."""

    names: Array
    trace: Ints
    start_s: Floats
    end_s: Floats
    begin_s: Floats
    period_s: Floats
    skipped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    origin_s: float = 0.0


def read_availability(file: AvailabilityFile) -> TraceSet:
    with hinting_at_format(file, "availability"), uncollected():
        spells = {"csv": _csv, "flash": _flash, "fedscale": _fedscale}[file.format](file)
    if file.period_s:
        spells = replace(spells, period_s=np.full(len(spells.names), file.period_s))
    order = in_order(spells.trace, spells.start_s)
    trace, start_s, end_s = spells.trace[order], spells.start_s[order], spells.end_s[order]
    offsets = offsets_of(trace, len(spells.names))
    segments = Segments(offsets, start_s, end_s, np.ones(len(trace)))
    repeat_s = spells.begin_s + spells.period_s
    skipped = spells.skipped | {
        "reversed intervals": int((end_s < start_s).sum()),
        # Our CSV gives a trace that is never online one interval, from 0 to 0.
        "empty intervals": int(((end_s == start_s) & (end_s != 0)).sum()),
        "intervals past the period": int(((end_s > start_s) & (start_s >= repeat_s[trace])).sum()),
    }
    notes = counted(file.path, "left out what could not be used", skipped) + spells.notes
    traces = segments.repeated(spells.begin_s, spells.period_s)
    return TraceSet(spells.names, (traces,), notes, spells.origin_s)


def _csv(file: AvailabilityFile) -> Intervals:
    from hetersim.fleet.readers.steps import per_trace
    from hetersim.fleet.readers.tables import read_sheets, traces_of

    sheets = read_sheets(file, COLUMNS)
    times = [(sheet.amounts("start_s"), sheet.amounts("end_s")) for sheet in sheets]
    for sheet, (start_s, end_s) in zip(sheets, times, strict=True):
        sheet.refuse_midnight(end_s < start_s, "end_s")
        if not sheet.names_traces and len(sheet.table.header) > 2 + ("period_s" in sheet):
            sheet.theirs("trace")  # Another column may well name the devices.
    start_s, end_s = map(np.concatenate, zip(*times, strict=True))
    trace, names = traces_of(sheets, start_s)
    if (end_s < start_s).all():
        raise InputError(f"{file.path}: every interval ends before it starts. Swap the columns.")
    origin = clock_origin(start_s.min(), end_s.max(), file.path)
    start_s, end_s = start_s - origin, end_s - origin
    span_s = np.zeros(len(names))
    np.maximum.at(span_s, trace, np.where(end_s >= start_s, end_s, 0))
    span_s = whole_days(span_s) if span_s.max() >= DAY_S else np.where(span_s > 0, span_s, 1.0)
    given = per_trace(sheets, "period_s", slice(None), trace, np.zeros(len(names)))
    early = 0 if file.period_s else int(((given == 0) & (span_s < span_s.max())).sum())
    notes = counted(
        file.path,
        "each trace repeats after its own last interval; set period_s to give them one period",
        {"traces that end before the last does": early},
    )
    period_s = np.minimum(np.where(given > 0, given, span_s), 4 * MAX_SECONDS)
    return Intervals(
        names, trace, start_s, end_s, np.zeros(len(names)), period_s, {}, notes, origin
    )


def _fedscale(file: AvailabilityFile) -> Intervals:
    records = read_records(file.path, read_pickle)
    (starts, start_s), (ends, end_s) = records.lists("active"), records.lists("inactive")
    period_s = records.numbers("finish_time")
    usable = (starts == ends) & (period_s > 0) & (period_s <= MAX_SECONDS)
    if not usable.all():
        start_s, end_s = start_s[np.repeat(usable, starts)], end_s[np.repeat(usable, ends)]
    names = _usable(records, usable)
    trace = np.repeat(np.arange(len(names)), starts[usable])
    skipped = {"unusable devices": len(usable) - len(names)}
    return Intervals(names, trace, start_s, end_s, np.zeros(len(names)), period_s[usable], skipped)


def _flash(file: AvailabilityFile) -> Intervals:
    records = read_records(file.path, read_json)
    raw = isinstance(records.rows[0], dict) and "messages" in records.rows[0]
    return _state_logs(records) if raw else _timers(records)


def _timers(everyone: Records) -> Intervals:
    """FLASH's cached timers, whose seconds count from a midnight."""
    marked = everyone.each("isSuccess", {True: True, False: False}.__getitem__, "true or false")
    records = everyone.where(np.array(marked))
    begin_s = records.numbers("trace_start")
    period_s = records.numbers("trace_end") - begin_s
    usable = (period_s > 0) & (period_s <= MAX_SECONDS) & (np.abs(begin_s) < 4 * MAX_SECONDS)
    names = _usable(records, usable)
    lengths, times = records.where(usable).lists("ready_time", pairs=True)
    trace = np.repeat(np.arange(len(names)), lengths)
    skipped = {"unusable devices": len(everyone.rows) - len(names)}
    return Intervals(
        names, trace, times[0::2], times[1::2], begin_s[usable], period_s[usable], skipped
    )


def _state_logs(records: Records) -> Intervals:
    from hetersim.fleet.readers.state_logs import read_state_log

    logs = records.each("messages", read_state_log, "lines of YYYY-MM-DD HH:MM:SS, a tab, a state")
    usable = np.array([log.last_s > log.first_s for log in logs])
    names = _usable(records, usable)
    skipped = {
        "unusable devices": len(logs) - len(names),
        "unreadable messages": sum(log.unreadable for log in logs),
    }
    logs = [log for log, keep in zip(logs, usable, strict=True) if keep]
    first_s, last_s = np.array([(log.first_s, log.last_s) for log in logs]).T
    origin = clock_origin(first_s.min(), last_s.max(), records.path)
    days = last_s.max() - first_s.min() >= DAY_S
    return Intervals(
        names,
        np.repeat(np.arange(len(logs)), [len(log.start_s) for log in logs]),
        np.concatenate([log.start_s for log in logs]) - origin,
        np.concatenate([log.end_s for log in logs]) - origin,
        first_s - origin,
        whole_days(last_s - first_s) if days else last_s - first_s,
        skipped,
        origin_s=origin,
    )


def _usable(records: Records, usable: Array) -> Array:
    if not usable.any():
        raise InputError(f"{records.path}: no device in it has a usable trace. Use another.")
    names: Array = records.names[usable]
    return names
