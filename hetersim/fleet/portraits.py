"""What `hetersim trace show` says of traces and devices: lines of figures, and curves to plot."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Floats
from hetersim.fleet.devices import DeviceTable
from hetersim.fleet.names import coded
from hetersim.fleet.readers.units import DAY_S
from hetersim.fleet.statistics import areas_until, mean_over_time, spells
from hetersim.fleet.traces import SECOND_US, Traces, TraceSet

_SHARES = np.linspace(0, 1, 201)
_WINDOWS = 240
_TRACES_PLOTTED = 2000
_DIRECTIONS = ("down", "up")


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curves: dict[str, tuple[Floats, Floats]]
    log_x: bool = False


class Portrait(NamedTuple):
    heading: str
    figures: dict[str, str]
    panels: list[Panel]


def links_portrait(links: TraceSet) -> Portrait:
    channels = dict(zip(_DIRECTIONS, links.channels, strict=True))
    outages = {way: spells(traces, 0).length_s for way, traces in channels.items()}
    figures = {"period, s": _range(_periods_s(links.channels[0]))}
    for way, traces in channels.items():
        figures[f"{way}, Mbit/s"] = _range(traces.means)
        if traces.spans["cv"].any():
            figures[f"{way}, a task's sd over mean"] = _range(traces.spans["cv"])
        figures[f"{way}, outages of 1 s or more"] = _outages(traces, outages[way])
    long_outages = {way: lengths[lengths >= 1] for way, lengths in outages.items()}
    means = {way: traces.means for way, traces in channels.items()}
    panels = [
        _over_time("Mean rate", "Mbit/s", channels),
        _spread("Traces' mean rates", "Mbit/s", "traces", means),
        Panel(
            "Rates in each second",
            "Mbit/s",
            "Share of the time at or below",
            {way: (_by_time(traces), _SHARES) for way, traces in channels.items()},
        ),
        _spread("Outages of 1 s or more", "Length (s)", "outages", long_outages),
    ]
    return Portrait(f"{len(links.names):,} link traces", figures, _drawn(panels))


def availability_portrait(availability: TraceSet) -> Portrait:
    [traces] = availability.channels
    lengths = {"online": spells(traces, 1).length_s, "offline": spells(traces, 0).length_s}
    figures = {
        "period, s": _range(_periods_s(traces)),
        "share of the time online": _range(traces.means),
        **{f"spells {state}, s": _range(values) for state, values in lengths.items()},
        "never online": f"{int((traces.means == 0).sum()):,}",
    }
    panels = [
        _over_time("Devices online", "Share of the devices", {"online": traces}),
        _spread("Time online", "Share of the time", "devices", {"online": traces.means}, False),
        _spread("Spells", "Length (s)", "spells", lengths),
    ]
    return Portrait(f"{len(availability.names):,} availability traces", figures, _drawn(panels))


def compute_portrait(speeds: TraceSet) -> Portrait:
    [traces] = speeds.channels
    figures = {
        "period, s": _range(_periods_s(traces)),
        "speed": _range(traces.means),
        "stalls of 1 s or more": _outages(traces, spells(traces, 0).length_s),
    }
    curves = {"speed": (_by_time(traces), _SHARES)}
    panels = [
        _over_time("Mean speed", "Share of the usual speed", {"speed": traces}),
        Panel("Speeds in each second", "Speed", "Share of the time at or below", curves),
    ]
    return Portrait(f"{len(speeds.names):,} compute traces", figures, panels)


def devices_portrait(devices: DeviceTable) -> Portrait:
    def given(values: Floats | None) -> Floats:
        return np.zeros(0) if values is None else values[~np.isnan(values)]

    names, class_of = coded(devices.classes)
    counts = np.bincount(class_of)
    batch_s = {"batch": given(devices.batch_s)}
    rates = {"down": given(devices.down_mbps), "up": given(devices.up_mbps)}
    figures = {
        "classes": ", ".join(
            f"{name} {count:,}" for name, count in zip(names, counts, strict=True)
        ),
        "batch, s": _range(batch_s["batch"]),
        **{f"{way}, Mbit/s": _range(values) for way, values in rates.items()},
        "failure rate": _range(given(devices.failure_rate)),
    }
    panels = [
        _spread("Batch times", "Seconds", "devices", batch_s),
        _spread("Link rates", "Mbit/s", "devices", rates),
    ]
    return Portrait(f"{len(devices.names):,} devices", figures, _drawn(panels))


def _range(values: Floats) -> str:
    if not len(values):
        return "none"
    mean, least, median, most = map(_number, (values.mean(), *np.quantile(values, [0, 0.5, 1])))
    return mean if least == most else f"mean {mean}  least {least}  median {median}  most {most}"


def _number(value: float) -> str:
    if value >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.3f}" if value >= 0.01 else f"{value:.2g}"


def _outages(traces: Traces, lengths_s: Floats) -> str:
    long = lengths_s[lengths_s >= 1]
    if not len(long):
        return "none"
    share = long.sum() / _periods_s(traces).sum()
    return f"{len(long):,}, {share:.1%} of the time, the longest {long.max():,.1f} s"


def _periods_s(traces: Traces) -> Floats:
    return np.asarray(traces.spans["period_us"] / SECOND_US)


def _by_time(traces: Traces) -> Floats:
    """Quantiles of the mean over one second, at evenly spread times in each trace."""
    some = _some(traces)
    starts_s = np.outer(np.arange(_WINDOWS) / _WINDOWS, _periods_s(some)).round()
    means = [areas_until(some, start_s + 1) - areas_until(some, start_s) for start_s in starts_s]
    return np.quantile(means, _SHARES)


def _some(traces: Traces) -> Traces:
    """Enough of the traces for a smooth curve."""
    chosen = np.random.default_rng(0).permutation(len(traces.spans))[:_TRACES_PLOTTED]
    return Traces(traces.spans[np.sort(chosen)], traces.steps)


def _over_time(title: str, y_label: str, channels: dict[str, Traces]) -> Panel:
    span_s = max(float(np.median(_periods_s(traces))) for traces in channels.values())
    unit, unit_s = next(
        (unit, seconds)
        for unit, seconds in (("days", DAY_S), ("h", 3600.0), ("min", 60.0), ("s", 1.0))
        if span_s >= 3 * seconds or unit == "s"
    )
    edges_s = np.linspace(0, max(span_s, 0.01), _WINDOWS + 1)
    middles = (edges_s[1:] + edges_s[:-1]) / 2 / unit_s
    curves = {
        name: (middles, mean_over_time(_some(traces), edges_s)) for name, traces in channels.items()
    }
    return Panel(title, f"Time ({unit})", y_label, curves)


def _spread(
    title: str, x_label: str, things: str, values: dict[str, Floats], may_log: bool = True
) -> Panel:
    """Cumulative distributions, on a logarithmic axis if they span two orders of magnitude."""
    curves = {
        name: (np.quantile(each, _SHARES, method="inverted_cdf"), _SHARES)
        for name, each in values.items()
        if len(each)
    }
    wide = may_log and any(x[-1] > 100 * x[0] > 0 for x, _ in curves.values())
    return Panel(title, x_label, f"Share of {things} at or below", curves, wide)


def _drawn(panels: list[Panel]) -> list[Panel]:
    return [panel for panel in panels if panel.curves]
