"""Devices one by one, as a reader gives them."""

from dataclasses import dataclass

from hetersim.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class DeviceTable:
    """One entry for each device. A column that is None, or an entry that is NaN, is not given."""

    names: Array
    classes: Array
    """Each device's class name, which gives it power, speed-ups and whatever is not given here."""
    batch_s: Floats | None = None
    batch_sd_s: Floats | None = None
    down_mbps: Floats | None = None
    down_sd_mbps: Floats | None = None
    up_mbps: Floats | None = None
    up_sd_mbps: Floats | None = None
    failure_rate: Floats | None = None
    notes: tuple[str, ...] = ()
    """What users should be told once, such as what was skipped."""
    samples: Ints | None = None
    """Those of each device's tasks, if it comes from a log, which may hold part of the fleet."""
