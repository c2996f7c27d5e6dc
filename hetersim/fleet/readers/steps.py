"""Tables in which each row's value holds until the next row: link rates and compute speeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.errors import InputError
from hetersim.fleet.readers.tables import Sheet, traces_of
from hetersim.fleet.readers.units import DAY_S, clock_origin, counted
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
    time_s = np.concatenate([_times(sheet, own_clocks) for sheet in sheets])
    origin_s = clock_origin(time_s.min(), time_s.max(), file.path)
    trace, names = traces_of(sheets, time_s)
    order = in_order(trace, time_s)
    trace, time_s = trace[order], time_s[order] - origin_s
    moments = np.flatnonzero(np.append(True, (np.diff(trace) != 0) | (np.diff(time_s) != 0)))
    stretches, own_span_s = _stretches(trace[moments], time_s[moments], len(names))
    begin_s = stretches.start_s[stretches.offsets[:-1]]
    channels, blanks = [], 0
    for each in series:
        values = np.concatenate([sheet.measured(each.column) for sheet in sheets])[order]
        blanks += int(np.isnan(values).sum())
        for dead in np.flatnonzero(np.bincount(trace, values > 0) == 0)[:1]:
            raise _idle(file.path, names[dead], each.column)
        levels = _through_gaps(_averaged(values, moments), stretches.offsets)
        span_s = own_span_s
        for column in each.period:
            span_s = per_trace(sheets, column, order, trace, span_s)
        if file.period_s:
            span_s = np.full(len(names), file.period_s)
        cv = np.zeros(len(names))
        cv = per_trace(sheets, each.cv, order, trace, cv) if each.cv else cv
        channels.append(stretches._replace(values=levels).repeated(begin_s, span_s, cv))
        refuse_idle(channels[-1], names, file.path, each.column)
    repeats = len(trace) - len(moments)
    notes = counted(file.path, "the value before a gap holds through it", {"gaps": blanks})
    notes += counted(file.path, "rows with the same time were averaged", {"repeats": repeats})
    return TraceSet(names, tuple(channels), notes, origin_s)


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


def _idle(path: str, name: str, what: str) -> InputError:
    return InputError(
        f"{path}: trace {name!r} is always zero or blank in {what}, so no task on it could ever "
        "end. Remove the trace, or give it a value above 0."
    )


def _times(sheet: Sheet, own_clock: bool) -> Floats:
    """Files that name their traces share a clock. A file that is one trace has its own."""
    times = sheet.amounts("time_s")
    if (falls := np.diff(times, prepend=0) < -DAY_S / 2).any():
        sheet.refuse_midnight(falls & (np.diff(sheet.traces()[0], prepend=0) == 0), "time_s")
    if own_clock:
        times -= times.min()
    elif not sheet.names_traces:
        _refuse_several_traces(sheet, times)
        times -= clock_origin(times.min(), times.max(), str(sheet.table.path))
    return times


def _refuse_several_traces(sheet: Sheet, times: Floats) -> None:
    """Loggers repeat a stamp now and then. Many repeats are several traces taken for one."""
    most = 0.5 if (times[1:] >= times[:-1]).all() else 0.25
    if 1 - len(np.unique(times)) / len(times) >= most:
        raise InputError(
            f"{sheet.table.path}: its times repeat, but no column names the traces. "
            "Add a column 'trace', or set columns = {trace = \"its name\"}."
        )


def _stretches(trace: Ints, time_s: Floats, traces: int) -> tuple[Segments, Floats]:
    """Sorted, distinct times as segments with no values yet, and each trace's span.

    A trace's last row holds for one more step.
    """
    offsets = offsets_of(trace, traces)
    first, last = offsets[:-1], offsets[1:] - 1
    end_s = np.append(time_s[1:], np.inf)
    end_s[last] = np.inf
    step_s = np.where(last > first, time_s[last] - time_s[last - 1], 1.0)
    return Segments(offsets, time_s, end_s, np.zeros(0)), time_s[last] + step_s - time_s[first]


def _averaged(values: Floats, moments: Ints) -> Floats:
    """The mean of the values given in each run of rows that starts at one of `moments`."""
    if len(moments) == len(values):
        return values
    with np.errstate(invalid="ignore"):
        given = np.add.reduceat(~np.isnan(values), moments, dtype=np.int64)
        return np.asarray(np.add.reduceat(np.nan_to_num(values), moments) / given)


def _through_gaps(values: Floats, offsets: Ints) -> Floats:
    """NaN takes its trace's value before it, or at the start of a trace the first one after it."""
    if not (gaps := np.isnan(values)).any():
        return values
    given, firsts = np.flatnonzero(~gaps), np.repeat(offsets[:-1], np.diff(offsets))
    latest = np.cumsum(~gaps) - 1
    return np.asarray(values[given[np.maximum(latest, given.searchsorted(firsts))]])
