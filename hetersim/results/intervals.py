"""95% confidence intervals over seeds."""

import math
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean over `seeds` values. With one there is no interval, and with none no mean."""

    mean: float
    half_width: float
    seeds: int

    @property
    def low(self) -> float:
        return self.mean - self.half_width

    @property
    def high(self) -> float:
        return self.mean + self.half_width

    @property
    def excludes_zero(self) -> bool:
        return abs(self.mean) > self.half_width


def estimate(values: Collection[float]) -> Estimate:
    """Student's interval: mean ± t(n − 1) · s / √n."""
    n = len(values)
    if n == 0:
        return Estimate(math.nan, math.nan, 0)
    if min(values) == max(values):
        return Estimate(float(min(values)), 0.0 if n > 1 else math.nan, n)
    mean = math.fsum(values) / n
    s = math.hypot(*(value - mean for value in values)) / math.sqrt(n - 1)
    return Estimate(mean, t_quantile(n - 1) * s / math.sqrt(n), n)


def paired(values: Mapping[int, float], others: Mapping[int, float]) -> Estimate:
    """The interval of `values` − `others`, seed by seed, over the seeds that both have."""
    return estimate([value - others[seed] for seed, value in values.items() if seed in others])


@cache
def t_quantile(degrees: int) -> float:
    """How many standard errors a two-sided interval spans each way."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + LEVEL) / 2))
