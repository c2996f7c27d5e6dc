"""Aggregation rules: how much each update counts, and how their mean changes the model.

A rule sees one flat model without its buffers. The trainer scales its weights to sum to 1.
"""

import math
from typing import ClassVar

import numpy as np

from hetersim.arrays import Array, Floats
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Losses, Params, Sums
from hetersim.scenario.schema import Scenario


class FedAvg:
    """w ← w + ηΔ, where Δ is the mean change and η the server's rate. The others build on it."""

    needs: frozenset[str] = frozenset()
    USUAL_RATE: ClassVar = 1.0

    def __init__(self, scenario: Scenario) -> None:
        self.settings = settings = scenario.aggregation
        self.rate = settings.learning_rate or self.USUAL_RATE
        equal = scenario.round.mode == "buffered" or settings.rule == "q-fedavg"
        self._by_samples = settings.weights == "samples" if settings.weights else not equal

    def weights(self, jobs: Jobs, losses: Losses | None) -> Array:
        return jobs.samples if self._by_samples else np.ones(len(jobs.samples))

    def step(self, params: Params, sums: Sums) -> Params:
        return params + (sums.change if self.rate == 1 else self.rate * sums.change)


class FedAdam(FedAvg):
    """Reddi et al., 2021, with the bias correction of their code.

    m ← β₁m + (1 − β₁)Δ;  v ← β₂v + (1 − β₂)Δ²;  w ← w + η √(1 − β₂ᵗ)/(1 − β₁ᵗ) × m/(√v + τ)
    """

    USUAL_RATE = 0.01

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._steps = 0
        self._m: Array = np.zeros(1, np.float32)
        self._v: Array = np.zeros(1, np.float32)

    def step(self, params: Params, sums: Sums) -> Params:
        beta1, beta2, tau = self.settings.beta1, self.settings.beta2, self.settings.tau
        self._steps += 1
        self._m = beta1 * self._m + (1 - beta1) * sums.change
        self._v = self._v + (1 - beta2) * self._pull(self._v, np.square(sums.change))
        rate = self.rate * math.sqrt(1 - beta2**self._steps) / (1 - beta1**self._steps)
        stepped: Params = params + rate * self._m / (np.sqrt(self._v) + tau)
        return stepped

    def _pull(self, v: Array, squares: Array) -> Array:
        pull: Array = squares - v
        return pull


class FedYogi(FedAdam):
    """As FedAdam, but v ← v − (1 − β₂) Δ² sign(v − Δ²)."""

    def _pull(self, v: Array, squares: Array) -> Array:
        pull: Array = squares * np.sign(squares - v)
        return pull


class QFedAvg(FedAvg):
    """Li et al., 2020: w ← w − Σ F^q g / Σ (q F^(q−1) ‖g‖² + F^q/η), with g = −Δ/η.

    F is a client's loss and η its learning rate. With the weights p = F^q / Σ F^q, that is
    w ← w + Σ pΔ / (1 + q Σ p‖Δ‖²/(ηF)).
    """

    needs = frozenset({"losses", "norms"})
    _LEAST_LOSS = 1e-10

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._client_rate = scenario.training.learning_rate
        self._damping: Floats = np.zeros(0)

    def weights(self, jobs: Jobs, losses: Losses | None) -> Array:
        assert losses is not None
        loss = np.maximum(losses.mean, self._LEAST_LOSS)
        weights: Floats = super().weights(jobs, losses) * (loss / loss.max()) ** self.settings.q
        self._damping = self.settings.q * weights / weights.sum() / (self._client_rate * loss)
        return weights

    def step(self, params: Params, sums: Sums) -> Params:
        assert sums.squared_norms is not None
        return params + self.rate / (1 + float(self._damping @ sums.squared_norms)) * sums.change


BUILT_IN = {"fedavg": FedAvg, "fedadam": FedAdam, "fedyogi": FedYogi, "q-fedavg": QFedAvg}
