"""The server's model, and how committed updates change it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hetersim.arrays import Bools, Floats, Ints
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import Layout, Role
from hetersim.learning.learner import DivergedError, Learner, Losses, Params, Sums
from hetersim.learning.own_rule import rule_of
from hetersim.scenario.schema import Scenario


class Trainer:
    """Owns the parameters, the rule, and the older versions that running tasks started from."""

    def __init__(self, learner: Learner, scenario: Scenario) -> None:
        self.learner = learner
        self.rule = rule_of(scenario)
        self.params = learner.init()
        self.version = 0
        self._older: dict[int, Params] = {}
        self._exponent = scenario.aggregation.staleness_exponent
        self._buffers = _buffers(learner.setting.blueprint.layout)

    def losses(self, jobs: Jobs, versions: Ints) -> Losses:
        """Each job's loss on the version that it was sent."""
        losses = np.empty((2, len(versions)))
        for model, group in self._by_version(versions):
            losses[:, group] = self.learner.losses(model, jobs.take(group))
        if not np.isfinite(losses).all():
            raise DivergedError
        return Losses(*losses)

    def commit(
        self, jobs: Jobs, versions: Ints, in_flight: set[int], losses: Losses | None = None
    ) -> None:
        """Train the jobs from the versions that they were sent, and step the model."""
        weights = self.rule.weights(jobs, losses)
        weights = weights / (weights.sum() or 1)
        if self._older:
            weights *= (1.0 + self.version - versions) ** -self._exponent
        with np.errstate(over="ignore", invalid="ignore"):
            stepped = self._stepped(self._train(jobs, versions, weights))
        self._older[self.version] = self.params
        self._older = {version: self._older[version] for version in in_flight}
        self.params, self.version = stepped, self.version + 1
        if not np.isfinite(stepped).all():
            raise DivergedError

    def _by_version(self, versions: Ints) -> Iterator[tuple[Params, Ints | slice]]:
        if len(versions) and not self._older:
            yield self.params, slice(None)
            return
        for version in sorted(set(versions.tolist())):
            yield self._older.get(version, self.params), (versions == version).nonzero()[0]

    def _train(self, jobs: Jobs, versions: Ints, weights: Floats) -> Sums:
        wanted = "norms" in self.rule.needs
        if not self._older:
            return self.learner.train(self.params, jobs, weights, wanted)
        change, norms = np.zeros_like(self.params), np.zeros(len(versions)) if wanted else None
        for model, group in self._by_version(versions):
            sums = self.learner.train(model, jobs.take(group), weights[group], wanted)
            change += sums.change
            if norms is not None:
                norms[group] = sums.squared_norms
            if (buffers := self._buffers) is not None:
                # Average the statistics themselves: stale changes could take a variance below 0.
                change[buffers] += weights[group].sum() * (model[buffers] - self.params[buffers])
        return Sums(change, norms)

    def _stepped(self, sums: Sums) -> Params:
        if self._buffers is None:
            return self.rule.step(self.params, sums)
        stepped, ruled = self.params + sums.change, ~self._buffers
        stepped[ruled] = self.rule.step(
            self.params[ruled], sums._replace(change=sums.change[ruled])
        )
        return stepped

    def state(self) -> Any:
        return self.params, self.version, self.rule, self.learner.state()

    def restore(self, state: Any) -> None:
        self.params, self.version, self.rule, learner = state
        self.learner.restore(learner)


def _buffers(layout: Layout) -> Bools | None:
    """Which parameters are running statistics, if any are."""
    marks = [tensor.role is Role.BUFFER for tensor in layout.tensors]
    return np.repeat(marks, [tensor.size for tensor in layout.tensors]) if any(marks) else None
