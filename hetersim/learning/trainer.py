"""The server's model, and how committed updates change it."""

from typing import Any

import numpy as np

from hetersim.arrays import Ints
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import DivergedError, Learner, Params
from hetersim.scenario.schema import Scenario


class Trainer:
    """Owns the parameters, and the older versions that running tasks started from."""

    def __init__(self, learner: Learner, scenario: Scenario) -> None:
        self.learner = learner
        self.params = learner.init()
        self.version = 0
        self._older: dict[int, Params] = {}
        self._by_samples = scenario.aggregation.weights == "samples"

    def commit(self, jobs: Jobs, versions: Ints, in_flight: set[int]) -> None:
        """Train the jobs from the versions that they were sent, and step the model."""
        weights = jobs.samples if self._by_samples else np.ones(len(versions))
        weights = weights / weights.sum()
        models = self._older | {self.version: self.params}
        if len(models) == 1:
            change = self.learner.train(self.params, jobs, weights).change
        else:
            weights *= (1.0 + self.version - versions) ** -0.5
            change = np.zeros_like(self.params)
            for version in np.unique(versions).tolist():
                group = np.flatnonzero(versions == version)
                change += self.learner.train(models[version], jobs.take(group), weights[group])[0]
        with np.errstate(over="ignore", invalid="ignore"):
            self.params = self.params + change
        self.version += 1
        self._older = {version: models[version] for version in in_flight}
        if not np.isfinite(self.params).all():
            raise DivergedError

    def state(self) -> Any:
        return self.params, self.version, self.learner.state()

    def restore(self, state: Any) -> None:
        self.params, self.version, learner = state
        self.learner.restore(learner)
