"""Each device's errors under a model, or under the models of a steady state."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hetersim.arrays import Array, Floats, Ints
from hetersim.learning.learner import Params
from hetersim.learning.lms.sensors import Sensors, groups
from hetersim.learning.lms.signals import Signals
from hetersim.learning.quantizer import round_nearest
from hetersim.luck import Luck
from hetersim.widths import FLOAT_BITS

DRAWS = 128
"""The samples, shared among the trials, from which a device's EMSE is estimated."""
_STEADY_DRAWS = 2048
_STEADY_VALUES = 2**28
"""Where the steady state's draws would hold more numbers than this, there are fewer."""


def steady_draws(clients: int, size: int) -> int:
    return min(max(_STEADY_VALUES // max(1, clients * size), DRAWS), _STEADY_DRAWS)


class Scorer:
    """`emse` is of a device's own weights after a step, which it takes on fresh samples."""

    def __init__(self, sensors: Sensors, signals: Signals) -> None:
        self._sensors, self._signals = sensors, signals

    def errors(
        self,
        models: Sequence[Params],
        split: str,
        clients: Ints,
        bits: Ints,
        draws: int,
        luck: Luck,
    ) -> dict[str, Floats]:
        """Each client's mean errors over the models, rounded to its width."""
        repeats = -(-draws // (len(models) * len(models[0])))
        means: dict[str, Floats] = defaultdict(lambda: np.zeros(len(clients)))
        for place, model in enumerate(models):
            for width, these in groups(bits):
                rounded, scored = _rounded(model, width), clients[these]
                emse = self._own_emse(rounded[:draws], split, scored, repeats, luck.of(place))
                errors = {"emse": emse} | self._signals.errors(rounded, split, scored)
                for name, values in errors.items():
                    means[name][these] += values / len(models)
        return dict(means)

    def _own_emse(
        self, params: Params, split: str, clients: Ints, repeats: int, luck: Luck
    ) -> Floats:
        numbers = (clients[:, None] * _STEADY_DRAWS + np.arange(repeats)).ravel()
        keys = (luck.uniform(numbers) * 2.0**63).astype(np.int64)
        *_, excess = self._sensors.probe(params, split, np.repeat(clients, repeats), keys)
        emse: Floats = excess.reshape(len(clients), repeats).mean(1)
        return emse


def decibels(power: ArrayLike) -> Array:
    """10 log₁₀, with no error counted as the smallest float32 so that means stay finite."""
    levels: Array = 10 * np.log10(np.maximum(power, np.finfo(np.float32).tiny, dtype=float))
    return levels


def _rounded(params: Params, bits: int) -> Params:
    if bits >= FLOAT_BITS:
        return params
    rounded = np.empty_like(params)
    for model, out in zip(params, rounded, strict=True):
        round_nearest(model, bits, out)
    return rounded
