"""Units, clocks and limits that the readers share."""

from collections.abc import Mapping

import numpy as np

from hetersim.arrays import Floats
from hetersim.errors import InputError
from hetersim.scenario.schema.base import MAX_SECONDS

DAY_S = 86_400.0
MAX_ROWS = 100_000_000
"""The most intervals or messages in one file."""

SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
MBPS = {
    prefix + unit: scale * bits
    for prefix, scale in {"": 1e-6, "k": 1e-3, "M": 1.0, "G": 1e3}.items()
    for unit, bits in {"bit/s": 1, "bps": 1, "B/s": 8}.items()
}

_CALENDAR_S = (3e8, 5e9)
"""Times from 1979 to 2128, if they count seconds since 1970."""


def clock_origin(first_s: float, last_s: float, path: str) -> float:
    """The time in a file that is time 0 of a run.

    Plain seconds are the run's own. Calendar times start at the first of them, or, if they span
    a day or more, at the midnight before it, which keeps their time of day.
    """
    origin = 0.0
    if _CALENDAR_S[0] < first_s < _CALENDAR_S[1]:
        origin = first_s // DAY_S * DAY_S if last_s - first_s >= DAY_S else first_s
    if last_s - origin > 4 * MAX_SECONDS:
        raise InputError(
            f"{path}: its times run from {first_s:.0f} to {last_s:.0f} s, which is over a century. "
            "Check them, and set time_unit if they are not seconds."
        )
    return origin


def whole_days(span_s: Floats) -> Floats:
    return np.maximum(np.ceil(span_s / DAY_S), 1) * DAY_S


def counted(path: str, what: str, counts: Mapping[str, int]) -> tuple[str, ...]:
    """One note on all that was `what`, with a count of each thing, unless all are 0."""
    parts = [f"{thing}: {count:,}" for thing, count in counts.items() if count]
    return (f"{path}: {what} ({'; '.join(parts)}).",) if parts else ()
