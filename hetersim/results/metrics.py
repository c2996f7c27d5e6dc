"""What each metric is called, which way is better, and how its values are written."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from hetersim.results.intervals import Estimate

MINUS = "−"


class Unit(NamedTuple):
    symbol: str
    size: float = 1.0
    """How much of the metric one unit is."""
    decimals: int = 1

    def for_differences(self) -> "Unit":
        return self._replace(symbol="points") if self.symbol == "%" else self

    def number(self, value: float, extra_decimals: int = 0, signed: bool = False) -> str:
        scaled, decimals = value / self.size, self.decimals + extra_decimals
        if abs(scaled) >= 1e7:
            return f"{scaled:.2e}".replace("-", MINUS)
        sign = "+" if signed and round(scaled, decimals) else ""
        return f"{scaled:{sign}z,.{decimals}f}".replace("-", MINUS)

    def text(self, value: float, extra_decimals: int = 0, signed: bool = False) -> str:
        space = "" if self.symbol in ("", "%") else " "
        return self.number(value, extra_decimals, signed) + space + self.symbol

    def extra_decimals(self, estimate: Estimate) -> int:
        """One or two more, where a narrow interval would otherwise be written as zero wide."""
        if not estimate.half_width > 0:
            return 0
        needed = -math.floor(math.log10(estimate.half_width / self.size))
        return min(max(needed - self.decimals, 0), 2)


def _thousands(symbol: str, prefixes: Iterable[str]) -> tuple[Unit, ...]:
    powers = {"n": -9, "µ": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15}
    return tuple(Unit(prefix + symbol, 10.0 ** powers[prefix]) for prefix in prefixes)


PERCENT: tuple[Unit, ...] = (Unit("%", 0.01),)
INDEX: tuple[Unit, ...] = (Unit("", decimals=4),)
COUNT = (Unit("", decimals=0),)
DECIBELS: tuple[Unit, ...] = (Unit("dB"),)
SECONDS = (Unit("s"), Unit("min", 60.0), Unit("h", 3600.0), Unit("days", 86400.0))
BYTES = _thousands("B", ["", *"kMGTP"])
JOULES = _thousands("J", [*"nµm", "", *"kMGT"])


class Metric(NamedTuple):
    label: str
    units: tuple[Unit, ...]
    """From small to large."""
    better: int = 0
    """1 where more is better, −1 where less is, and 0 where neither."""

    def unit(self, values: Iterable[float] = ()) -> Unit:
        """The largest unit in which the greatest of `values` is at least 3."""
        top = max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 3.0
        return next((unit for unit in reversed(self.units) if top >= 3 * unit.size), self.units[0])

    def title(self, unit: Unit) -> str:
        """As a heading or an axis label."""
        label = self.label[0].upper() + self.label[1:]
        return f"{label} ({unit.symbol})" if unit.symbol else label


METRICS = {
    "accuracy": Metric("accuracy", PERCENT, 1),
    "weighted_accuracy": Metric("sample-weighted accuracy", PERCENT, 1),
    "worst_10": Metric("worst tenth", PERCENT, 1),
    "msd_db": Metric("MSD", DECIBELS, -1),
    "msd_theory_db": Metric("MSD in theory", DECIBELS),
    "emse_db": Metric("EMSE", DECIBELS, -1),
    "emse_global_db": Metric("global EMSE", DECIBELS, -1),
    "mse_db": Metric("MSE", DECIBELS, -1),
    "loss": Metric("loss", (Unit("", decimals=3),), -1),
    "cosine": Metric("cosine similarity", INDEX, 1),
    "jain": Metric("Jain's index", INDEX, 1),
    "kl": Metric("KL divergence", (Unit("", decimals=3),), -1),
    "entropy": Metric("entropy", INDEX, 1),
    "success_rate": Metric("tasks on time", PERCENT, 1),
    "commit_rate": Metric("rounds committed", PERCENT, 1),
    "sample_coverage": Metric("sample coverage", PERCENT, 1),
    "participation_jain": Metric("Jain's index of participation", INDEX, 1),
    "selected_share": Metric("share of selections", PERCENT),
    "aggregated_share": Metric("share of updates used", PERCENT),
    "mean_bits": Metric("mean bits", (Unit(""),)),
    "round": Metric("round", COUNT),
    "commits": Metric("committed rounds", COUNT, 1),
    "time_s": Metric("simulated time", SECONDS, -1),
    "bytes": Metric("traffic", BYTES, -1),
    "energy_j": Metric("energy", JOULES, -1),
    "wasted_time_s": Metric("wasted device time", SECONDS, -1),
    "wasted_bytes": Metric("wasted traffic", BYTES, -1),
    "wasted_energy_j": Metric("wasted energy", JOULES, -1),
    "adc_energy_j": Metric("ADC energy", JOULES, -1),
    "adc_energy_ratio": Metric("relative ADC energy", PERCENT, -1),
}

HEADLINES = (
    "accuracy",
    "msd_db",
    "emse_global_db",
    "emse_db",
    "loss",
    "success_rate",
    "commit_rate",
)
"""An experiment is judged by the first of these that it has."""
