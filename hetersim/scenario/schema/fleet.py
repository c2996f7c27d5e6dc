"""The sections on hardware: `fleet` and `server`."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hetersim.scenario.schema.base import (
    MAX_SECONDS,
    Bits,
    NonNegative,
    Positive,
    PositiveOrInf,
    Seconds,
    Section,
    Seed,
    Share,
    key,
)

Duration = Annotated[float, Field(gt=0, le=MAX_SECONDS)]


def _by_width(table: dict[str, float]) -> dict[str, float]:
    for width in table:
        if width not in {str(bits) for bits in range(2, 33)}:
            raise ValueError(f"{width!r} is not a width. Use bits from 2 to 32, as in {{8 = 2.5}}.")
    return table


Speedup = (
    Literal["phone-cpu", "ideal", "none"]
    | Annotated[dict[str, Positive], AfterValidator(_by_width)]
)


class Profile(Section):
    batch_s: Duration | None = key(None, "Mean time of one batch. Default: the class table's.")
    batch_sd_s: Seconds | None = key(
        None, "Its standard deviation. Default: the class table's, or 0 with your own `batch_s`."
    )
    compute_w: NonNegative | None = key(None, "Power while computing. A new class gets M's.")
    radio_w: NonNegative | None = key(None, "Power while transferring. A new class gets M's.")
    speedup: Speedup | None = key(None, "Default: `precision.speedup`.")
    widths: Annotated[list[Bits], Field(min_length=1)] = key(
        [4, 8, 16, 32], "The widths that adaptive policies may choose from."
    )


RateUnit = Literal[
    "bit/s", "kbit/s", "Mbit/s", "Gbit/s", "bps", "kbps", "Mbps", "Gbps", "B/s", "kB/s", "MB/s"
]
TimeUnit = Literal["us", "ms", "s", "min", "h"]

_FORMATS_WITH = {
    "columns": ("csv", "task-log"),
    "time_unit": ("csv", "two-column", "task-log"),
    "rate_unit": ("csv", "two-column"),
    "up_ratio": ("csv", "two-column", "mahimahi"),
    **dict.fromkeys(("variant", "seed", "deadline_s"), ("task-log",)),
}
"""The keys that only some formats read."""


class _File(Section):
    path: str = key(..., "A file or a folder, gzipped or not.")
    format: str = "csv"
    columns: dict[str, str] = key(
        {}, 'For tables, our name of a column and yours, as in `{time_s = "Timestamp"}`.'
    )
    time_unit: TimeUnit = key(
        "s", "For tables, the unit of the times in the file: `us`, `ms`, `s`, `min` or `h`."
    )

    @model_validator(mode="after")
    def _keys_fit_format(self) -> Self:
        for name, field in type(self).model_fields.items():
            read = name not in _FORMATS_WITH or self.format in _FORMATS_WITH[name]
            if not read and getattr(self, name) != field.default:
                raise ValueError(f'format "{self.format}" takes no {name}. Remove it.')
        return self


class _Rates(Section):
    rate_unit: RateUnit = key(
        "Mbit/s",
        "For tables, the unit of the rates in the file: `bit/s`, `kbit/s`, `Mbit/s`, `Gbit/s` "
        "(or `kbps` and so on), `B/s`, `kB/s` or `MB/s`. A kilo is 1,000.",
    )


class DeviceFile(_Rates, _File):
    format: Literal["csv", "fedscale", "task-log"] = key("csv", "`csv`, `fedscale` or `task-log`.")
    variant: str | None = key(None, "For `task-log`: the variant to read, if it holds several.")
    seed: Seed | None = key(None, "For `task-log`: the seed to read. Default: the lowest.")
    deadline_s: Duration | None = key(
        None,
        "For `task-log`: the deadline that was in force, which bounds late tasks whose times are "
        "blank. Default: the longest task that was on time.",
    )


class TraceFile(_File):
    assign: Literal["by-name", "random", "in-order"] | None = key(
        None, "Default: `by-name` where traces are named after the devices, else `random`."
    )
    period_s: Duration | None = key(None, "When the traces repeat. Default: their own span.")


class LinkFile(_Rates, TraceFile):
    format: Literal["csv", "flash", "mahimahi", "two-column"] = key(
        "csv", "`csv`, `flash`, `mahimahi` or `two-column`."
    )
    up_ratio: Positive | None = key(
        None,
        "Upload rate over download rate, for files with one direction. Default: 1, "
        "but a CSV file needs either this or `up_mbps`.",
    )


class AvailabilityFile(TraceFile):
    format: Literal["csv", "flash", "fedscale"] = key(
        "csv", "`csv`, `flash` (cached timers or raw state logs) or `fedscale`."
    )


class ComputeFile(TraceFile):
    format: Literal["csv"] = key("csv", "Columns `trace, time_s, speed`; 1 is the usual speed.")


class Diurnal(Section):
    time_zones: Annotated[list[Annotated[float, Field(ge=-24, le=24)]], Field(min_length=1)] = key(
        [0.0], "Hours ahead of the clock, dealt equally. Repeat a zone to give it more devices."
    )
    online_share: Annotated[float, Field(ge=0.001, le=0.9)] = key(
        0.095, "Mean share of the time that a device is online. The default is FLASH's."
    )
    days: Annotated[int, Field(ge=1, le=60)] = key(7, "Days after which a trace repeats.")
    traces: Annotated[int, Field(ge=1, le=100_000)] = key(
        4096, "Distinct traces. Devices that share one start it on different days."
    )

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.traces * self.days * self.online_share > 500_000:
            raise ValueError("traces × days × online_share is over 500,000. Use fewer traces.")
        return self


class Fleet(Section):
    classes: dict[str, Share] | None = key(
        None, "Share of the devices in each class. Default: `{LE = 0.55, M = 0.44, HE = 0.01}`."
    )
    profiles: dict[str, Profile] = key({}, "Change a class, or add one.")
    devices: DeviceFile | None = key(None, "Devices one by one, in place of `classes`.")
    links: Literal["mobile", "median"] | LinkFile | None = key(
        None, "`mobile`, `median` or a file. Default: the rates in `devices`, else `mobile`."
    )
    availability: Literal["always", "diurnal"] | AvailabilityFile = key(
        "always", "`always`, `diurnal` or a file."
    )
    diurnal: Diurnal = Field(
        default_factory=Diurnal, description='The settings of `availability = "diurnal"`.'
    )
    compute: ComputeFile | None = key(None, "Traces of the devices' speed. Default: steady.")
    on_offline: Literal["drop", "pause"] = key(
        "drop", "Whether a device that goes offline will `drop` its task or `pause` it."
    )
    skew: Share = key(
        0.0,
        "How strongly device class goes with a client's data: 0 deals classes at random, and 1 "
        "strictly along the direction in which clients' labels differ most.",
    )
    overhead_s: Seconds = key(0.0, "A fixed delay before each task's download.")
    failure_rate: Share = key(0.0, "The chance that a device drops out of a task.")

    @model_validator(mode="after")
    def _one_population(self) -> Self:
        if self.classes is not None and self.devices is not None:
            raise ValueError("classes and devices are both set. Keep one of them.")
        if self.skew and self.devices is not None:
            raise ValueError("skew deals classes, but devices fixes them. Keep one of the two.")
        if self.classes is not None:
            total = sum(self.classes.values())
            if not math.isclose(total, 1, abs_tol=1e-6):
                raise ValueError(f"the shares in classes sum to {total:g}. Make them sum to 1.")
        return self


class Server(Section):
    down_mbps: PositiveOrInf = key(math.inf, "Capacity that all downloads share, max-min fairly.")
    up_mbps: PositiveOrInf = key(math.inf, "Capacity that all uploads share, max-min fairly.")
