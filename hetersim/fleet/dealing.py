"""Which device replays which trace."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np

from hetersim.arrays import Array
from hetersim.errors import InputError
from hetersim.fleet.channel import Channel
from hetersim.fleet.names import match_names
from hetersim.fleet.segments import Segments
from hetersim.fleet.statistics import stretches
from hetersim.fleet.traces import SECOND_US, Traces, TraceSet
from hetersim.luck import Luck
from hetersim.scenario.schema.fleet import TraceFile

_NOBODY = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Deck:
    """Traces, and the rule for dealing them."""

    channels: tuple[Traces, ...]
    shuffled: bool = True
    trace_of: Array | None = None
    notes: tuple[str, ...] = ()
    origin_s: float = 0.0
    """The date of time 0, where dated traces are replayed unshifted."""

    def deal(self, luck: Luck, shift_unit_us: int = 1) -> list[Channel]:
        """A shuffled deal steps through the traces by a random stride, so it uses all equally."""
        count, stride, offset = len(self.channels[0].spans), 1, 0
        if self.shuffled:
            stride, offset = (int(draw * count) for draw in luck.of(0).uniform(np.arange(2)))
            while math.gcd(stride, count) != 1:
                stride += 1
        trace_of = _NOBODY if self.trace_of is None else self.trace_of
        unit_us = shift_unit_us if self.shuffled else 0
        return [
            Channel(*traces, trace_of, stride, offset, luck.of(1).key, unit_us)
            for traces in self.channels
        ]


def steady(channels: int) -> Deck:
    """A value of 1 for every device, at all times."""
    return Deck((Traces.constant(1.0),) * channels, shuffled=False)


def bundled_links(name: str) -> Deck:
    lines = (files("hetersim.traces") / f"{name}.csv").read_text(encoding="utf-8").splitlines()
    _, down, down_sd, up, up_sd = np.loadtxt(lines, delimiter=",", skiprows=1, ndmin=2).T
    return Deck((Traces.constant(down, down_sd / down), Traces.constant(up, up_sd / up)))


def from_file(traces: TraceSet, file: TraceFile, devices: int, names: Array | None) -> Deck:
    if file.assign == "random":
        return _shuffled(traces)
    if file.assign == "in-order":
        return Deck(traces.channels, False, None, traces.notes, traces.origin_s)
    trace_of = match_names(names, devices, traces.names)
    unmatched = np.flatnonzero(trace_of < 0)
    if len(unmatched) == 0:
        trace_of = trace_of.astype(np.int32)
        return Deck(traces.channels, False, trace_of, traces.notes, traces.origin_s)
    # Numbers overlap by chance where devices have no names, or the traces are a published set.
    by_chance = names is None or (
        file.format != "csv" and all(str(name).isdigit() for name in traces.names.tolist())
    )
    if file.assign is None and (len(unmatched) == devices or by_chance):
        matched = devices - len(unmatched)
        note = (
            f"{file.path}: only {matched:,} of {devices:,} devices have a trace of their number, "
            'so all are dealt at random. Set assign = "random" if that is meant.'
        )
        return _shuffled(traces, (note,) if matched else ())
    example = str(unmatched[0] if names is None else names[unmatched[0]])
    raise InputError(
        f"{file.path}: {len(unmatched):,} of {devices:,} devices, such as {example!r}, have no "
        'trace of their name. Add their traces, or set assign to "random" or "in-order".'
    )


def on_one_clock(decks: Sequence[Deck]) -> Iterator[Deck]:
    """Files with dates keep their distance in time. The earliest sets time 0."""
    first_s = min((deck.origin_s for deck in decks if deck.origin_s), default=0)
    for deck in decks:
        if deck.origin_s > first_s:
            later = tuple(_delayed(traces, deck.origin_s - first_s) for traces in deck.channels)
            yield replace(deck, channels=later, origin_s=first_s)
        else:
            yield deck


def _delayed(traces: Traces, by_s: float) -> Traces:
    spans, (_, start_s, length_s, values) = traces.spans, stretches(traces)
    segments = Segments(
        np.append(0, spans["end"]), start_s + by_s, start_s + length_s + by_s, values
    )
    return segments.repeated(np.full(len(spans), by_s), spans["period_us"] / SECOND_US, spans["cv"])


def _shuffled(traces: TraceSet, notes: tuple[str, ...] = ()) -> Deck:
    """The deal starts from the sorted names, so the order of a file's rows changes nothing."""
    order = np.argsort(traces.names)
    channels = tuple(Traces(spans.take(order), steps) for spans, steps in traces.channels)
    return Deck(channels, notes=traces.notes + notes)
