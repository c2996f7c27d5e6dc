"""Device classes: the bundled table, with the scenario's changes."""

import statistics
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from hetersim.arrays import Floats
from hetersim.errors import InputError, did_you_mean
from hetersim.fleet.workload import Workload
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.fleet import Profile, Speedup

ORDINARY = "M"
"""The class of a device that names none, and whose power a user's own class takes by default."""


@dataclass(frozen=True)
class DeviceClass:
    name: str
    batch_s: float | None
    """The mean time of a float batch, unless nobody has given one."""
    batch_sd_s: float
    compute_w: float
    radio_w: float
    speedup: Floats
    """Indexed by width from 0 to 32."""
    widths: tuple[int, ...]
    """What adaptive policies may choose from, narrowest first."""


def class_shares(scenario: Scenario) -> dict[str, float]:
    """Each class's share of a fleet that is not given device by device."""
    shares = scenario.fleet.classes or {
        name: row["share"] for name, row in _table()["classes"].items()
    }
    for name in shares.keys() - known_classes(scenario):
        raise InputError(
            f"fleet.classes: there is no class {name!r}. "
            f"{did_you_mean(name, known_classes(scenario))} Add your own under fleet.profiles."
        )
    return {name: share for name, share in shares.items() if share > 0}


def bundled_classes() -> list[str]:
    return list(_table()["classes"])


def known_classes(scenario: Scenario) -> list[str]:
    """The bundled classes, and those that the scenario adds."""
    return list(dict.fromkeys([*bundled_classes(), *scenario.fleet.profiles]))


def device_class(name: str, scenario: Scenario, workload: Workload) -> DeviceClass:
    own = scenario.fleet.profiles.get(name, Profile())
    bundled = _table()["classes"].get(name, _table()["classes"][ORDINARY])
    batch_s, batch_sd_s = (own.batch_s, 0.0) if own.batch_s else _batch_time(name, workload)
    return DeviceClass(
        name=name,
        batch_s=batch_s,
        batch_sd_s=batch_sd_s if own.batch_sd_s is None else own.batch_sd_s,
        compute_w=bundled["compute_w"] if own.compute_w is None else own.compute_w,
        radio_w=bundled["radio_w"] if own.radio_w is None else own.radio_w,
        speedup=_by_width(scenario.precision.speedup if own.speedup is None else own.speedup),
        widths=tuple(sorted(set(own.widths))),
    )


def _batch_time(name: str, workload: Workload) -> tuple[float | None, float]:
    """The mean and standard deviation, in seconds: measured if possible, else estimated."""
    models = _table()["models"]
    if name not in bundled_classes():
        return None, 0.0
    if workload.measured_as is not None:
        row = models[workload.measured_as]
        smallest, largest = row["batch_sizes"]
        scale = workload.batch_size / min(max(workload.batch_size, smallest), largest) / 1000
        mean_ms, sd_ms = row["batch_ms"][name]
        return mean_ms * scale, sd_ms * scale
    if workload.multiply_adds is None:
        return None, 0.0
    ms_each = statistics.geometric_mean(
        row["batch_ms"][name][0] / (row["multiply_adds"] * row["batch_sizes"][1])
        for row in models.values()
    )
    cv = statistics.mean(
        row["batch_ms"][name][1] / row["batch_ms"][name][0] for row in models.values()
    )
    mean_s = ms_each * workload.multiply_adds * workload.batch_size / 1000
    return mean_s, mean_s * cv


def _by_width(speedup: Speedup) -> Floats:
    listed = _table()["speedups"][speedup] if isinstance(speedup, str) else speedup
    factors = np.ones(33)
    for width in sorted(listed, key=int, reverse=True):
        factors[: int(width) + 1] = listed[width]
    return factors


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((files("hetersim.traces") / "classes.toml").read_text(encoding="utf-8"))
