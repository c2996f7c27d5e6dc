"""The facts that a round leaves behind."""

from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array

TASK_OUTCOMES = ("aggregated", "discarded", "late", "offline", "surplus")
AGGREGATED, DISCARDED, LATE, OFFLINE, SURPLUS = range(5)
ROUND_OUTCOMES = ("committed", "failed", "too_few")
COMMITTED, FAILED, TOO_FEW = range(3)

RECORD = np.dtype(
    [
        ("device", "i8"),
        ("device_class", "i8"),
        ("key", "i8"),
        ("version", "i8"),  # the commits that its model had seen
        ("bits", "i8"),
        ("samples", "i8"),
        ("steps", "i8"),
        ("start_us", "i8"),
        ("end_us", "i8"),
        ("busy_us", "i8", 3),  # by stage
        ("bytes_down", "i8"),
        ("bytes_up", "i8"),
        ("energy_j", "f8"),
        ("adc_j", "f8"),
        ("sensed", "f8"),  # the samples that went through the ADC
        ("outcome", "i8"),
    ]
)
"""One task that has ended."""


class Round(NamedTuple):
    """One attempt that has ended."""

    number: int
    start_us: int
    end_us: int
    allowed_us: int
    """The time that the deadline gave."""
    outcome: int
    tasks: Array
    """Of `RECORD`. The next round reuses this memory."""
