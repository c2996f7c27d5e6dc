"""A user's own aggregation rule, with what it returns checked."""

import copy
import reprlib
from typing import Any

import numpy as np

from hetersim.arrays import Array
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Losses, Params, Sums
from hetersim.learning.rules import BUILT_IN, FedAvg
from hetersim.own import OwnPart
from hetersim.scenario.schema import Scenario
from hetersim.scenario.schema.choice import is_plugin

_CALLS = {"step": ("params", "sums"), "weights": ("jobs", "losses")}


def rule_of(scenario: Scenario) -> FedAvg:
    name = scenario.aggregation.rule
    return OwnRule(scenario) if is_plugin(name) else BUILT_IN[str(name)](scenario)


class OwnRule(FedAvg):
    """Whichever of `weights` and `step` the user leaves out is FedAvg's."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        known = ("losses", "norms")
        part = OwnPart(self.settings.rule, "aggregation.rule", scenario.module_path, _CALLS, known)
        if not any(map(part.method, _CALLS)):
            raise part.fault("has neither step(params, sums) nor weights(jobs, losses). Add one.")
        self.needs = part.needs
        self._parts = [part, *(copy.deepcopy(part) for _ in range(scenario.model.trials - 1))]
        """Each LMS trial has its own, so a rule always steps one flat model."""

    def weights(self, jobs: Jobs, losses: Losses | None) -> Array:
        answer = super().weights(jobs, losses)
        for part in self._parts:
            if weigh := part.method("weights"):
                answer = weigh(Jobs(*(column.copy() for column in jobs)), losses)
        weights = _as_array(answer, np.float64)
        if weights.shape != jobs.samples.shape or not 0 <= weights.min() <= weights.max() < np.inf:
            raise self._parts[0].fault(
                f"gave the weights {reprlib.repr(answer)} to {len(jobs.samples):,} updates. "
                "Return a finite weight of 0 or more for each."
            )
        return weights

    def step(self, params: Params, sums: Sums) -> Params:
        stepped = np.atleast_2d(params).copy()
        changes = np.atleast_2d(sums.change)
        for part, model, change in zip(self._parts, stepped, changes, strict=True):
            step = part.method("step") or super().step
            answer = step(model.copy(), Sums(change, sums.squared_norms))
            if (new := _as_array(answer, params.dtype)).shape != model.shape:
                raise part.fault(
                    f"returned {reprlib.repr(answer)}. "
                    f"Return the new parameters: an array of {len(model):,} numbers."
                )
            model[:] = new
        return stepped.reshape(params.shape)


def _as_array(answer: Any, dtype: Any) -> Array:
    try:
        return np.array(answer, dtype)
    except (TypeError, ValueError):
        return np.array(np.nan)
