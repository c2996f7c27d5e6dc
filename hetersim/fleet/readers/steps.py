"""Tables in which each row's value holds until the next row: link rates and compute speeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.errors import InputError
from hetersim.fleet.readers.tables import Sheet, traces_of
from hetersim.fleet.readers.units import clock_origin, counted
from hetersim.fleet.segments import Segments, in_order, offsets_of
from hetersim.fleet.traces import Traces, TraceSet
from hetersim.scenario.schema.fleet import TraceFile


@dataclass(frozen=True)
class Series:
    """One column of values, with the optional columns that give its period and its spread."""

    column: str
    period: tuple[str, ...] = ("period_s",)
    cv: str | None = None


def read_steps(
    sheets: Sequence[Sheet], file: TraceFile, series: Sequence[Series], own_clocks: bool = False
) -> TraceSet:
    """A channel for each series. With `own_clocks`, each file's first stamp is time 0."""
    time_s = _times(sheets, file, own_clocks)
    trace, names = traces_of(sheets, time_s)
    order = in_order(trace, time_s)
    trace, time_s = trace[order], time_s[order]
    channels, blanks = [], 0
    for each in series:
        values = np.concatenate([sheet.measured(each.column) for sheet in sheets])[order]
        given = ~np.isnan(values)
        blanks += int((~given).sum())
        keep = slice(None) if given.all() else given
        _refuse_dead(trace[keep], values[keep], names, file, each.column)
        segments, span_s = _segments(trace[keep], time_s[keep], values[keep], len(names))
        for column in each.period:
            span_s = per_trace(sheets, column, order, trace, span_s)
        if file.period_s:
            span_s[:] = file.period_s
        cv = np.zeros(len(names))
        cv = per_trace(sheets, each.cv, order, trace, cv) if each.cv else cv
        channels.append(segments.repeated(segments.start_s[segments.offsets[:-1]], span_s, cv))
        refuse_idle(channels[-1], names, file.path, each.column)
    repeats = int(((np.diff(trace) == 0) & (np.diff(time_s) == 0)).sum())
    notes = counted(file.path, "the value before a gap holds through it", {"gaps": blanks})
    notes += counted(file.path, "rows with the same time were averaged", {"repeats": repeats})
    return TraceSet(names, tuple(channels), notes)


def per_trace(
    sheets: Sequence[Sheet], column: str, order: Ints | slice, trace: Ints, defaults: Floats
) -> Floats:
    """A figure of the whole trace, from any of its rows that gives one above 0."""
    if not any(column in sheet for sheet in sheets):
        return defaults
    values = np.concatenate([sheet.amounts(column, optional=True) for sheet in sheets])[order]
    found = np.zeros(len(defaults))
    np.maximum.at(found, trace, np.nan_to_num(values))
    return np.where(found > 0, found, defaults)


def refuse_idle(traces: Traces, names: Array, path: str, what: str) -> None:
    for idle in np.flatnonzero(traces.spans["area"] <= 0)[:1]:
        raise _idle(path, names[idle], f"{what} within its period")


def _refuse_dead(trace: Ints, values: Floats, names: Array, file: TraceFile, what: str) -> None:
    for dead in np.flatnonzero(np.bincount(trace, values, len(names)) <= 0)[:1]:
        raise _idle(file.path, names[dead], what)


def _idle(path: str, name: str, what: str) -> InputError:
    return InputError(
        f"{path}: trace {name!r} is always zero or blank in {what}, so no task on it could ever "
        "end. Remove the trace, or give it a value above 0."
    )


def _times(sheets: Sequence[Sheet], file: TraceFile, own_clocks: bool) -> Floats:
    """Files that name their traces share a clock. A file that is one trace has its own."""
    parts = [sheet.amounts("time_s") for sheet in sheets]
    for sheet, times in zip(sheets, parts, strict=True):
        if own_clocks:
            times -= times.min()
        elif not sheet.names_traces:
            _refuse_several_traces(sheet, times)
            times -= clock_origin(times.min(), times.max(), str(sheet.table.path))
    time_s = np.concatenate(parts)
    return time_s - clock_origin(time_s.min(), time_s.max(), file.path)


def _refuse_several_traces(sheet: Sheet, times: Floats) -> None:
    """Loggers repeat a stamp now and then. Many repeats are several traces taken for one."""
    most = 0.5 if (times[1:] >= times[:-1]).all() else 0.25
    if 1 - len(np.unique(times)) / len(times) >= most:
        raise InputError(
            f"{sheet.table.path}: its times repeat, but no column names the traces. "
            "Add a column 'trace', or set columns = {trace = \"its name\"}."
        )


def _segments(trace: Ints, time_s: Floats, values: Floats, traces: int) -> tuple[Segments, Floats]:
    """Sorted rows as segments, and each trace's span: its last row holds for one more step."""
    firsts = np.flatnonzero(np.append(True, (np.diff(trace) != 0) | (np.diff(time_s) != 0)))
    if len(firsts) < len(trace):
        values = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(trace))
        trace, time_s = trace[firsts], time_s[firsts]
    offsets = offsets_of(trace, traces)
    first, last = offsets[:-1], offsets[1:] - 1
    end_s = np.append(time_s[1:], np.inf)
    end_s[last] = np.inf
    step_s = np.where(last > first, time_s[last] - time_s[last - 1], 1.0)
    return Segments(offsets, time_s, end_s, values), time_s[last] + step_s - time_s[first]
