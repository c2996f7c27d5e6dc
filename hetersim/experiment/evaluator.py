"""When the model is evaluated, on whom, and what is kept."""

from collections.abc import Callable

import numpy as np

from hetersim.arrays import Ints
from hetersim.experiment.recorder import Recorder
from hetersim.fleet.fleet import Fleet
from hetersim.learning.learner import DivergedError, Scores
from hetersim.learning.trainer import Trainer
from hetersim.luck import Luck, Purpose
from hetersim.results.fairness import fairness
from hetersim.scenario.schema import Scenario
from hetersim.widths import FLOAT_BITS

_SPLITS = ("test", "validation", "train")
_OF_OTHER_SPLITS = ("accuracy", "loss", "cosine", "jain", "mse_db")
"""The measures that are also summary metrics for the train and validation splits."""


class Evaluator:
    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        fleet: Fleet,
        trainer: Trainer,
        recorder: Recorder,
        own_bits: Callable[[Ints], Ints],
    ) -> None:
        self.every = scenario.evaluation.every or max(scenario.rounds // 100, 1)
        self.metrics: dict[str, float] = {}
        """Of the last evaluation."""
        self._settings, self._own_bits = scenario.evaluation, own_bits
        self._fleet, self._trainer, self._recorder = fleet, trainer, recorder
        self._splits = [split for split in _SPLITS if split in trainer.learner.splits]
        self._latest: dict[str, tuple[int, Ints, Scores]] = {}
        count = min(self._settings.max_clients, len(fleet))
        generator = Luck(seed).of(Purpose.EVALUATION).generator()
        self._clients = np.sort(generator.choice(len(fleet), count, replace=False))

    def accuracy(self) -> float:
        """What `stop.accuracy` watches: the validation split if there is one, else test."""
        split = "validation" if "validation" in self._splits else self._splits[0]
        return _measures(self._scores(split)).get("accuracy", np.nan)

    def record(self, number: int, time_s: float, last: bool) -> None:
        if last:
            self._trainer.learner.end()
            self._latest.clear()
        progress = {"round": number, "time_s": time_s, "commits": self._trainer.version}
        for split in self._splits:
            if split == "train" and not (last or self._settings.train == "always"):
                continue
            scores = self._scores(split)
            if len(scores.clients) == 0:
                continue
            measures = _measures(scores)
            self._recorder.evaluation(
                progress | self._recorder.tally.spent | {"split": split} | measures
            )
            if last or self._settings.clients == "always":
                self._recorder.clients(number, split, scores)
            if last:
                self.metrics |= self._as_metrics(split, scores, measures)

    def _scores(self, split: str) -> Scores:
        """Scores are reused for as long as neither the model nor the widths have changed."""
        trainer, bits = self._trainer, np.full(len(self._clients), FLOAT_BITS)
        if self._settings.precision == "device":
            bits = self._own_bits(self._clients)
        latest = self._latest.get(split)
        if latest and latest[0] == trainer.version and np.array_equal(latest[1], bits):
            return latest[2]
        scores = trainer.learner.evaluate(trainer.params, split, self._clients, bits)
        if not np.isfinite(scores.columns.get("loss", 0.0)).all():
            raise DivergedError
        self._latest[split] = trainer.version, bits, scores
        return scores

    def _as_metrics(
        self, split: str, scores: Scores, measures: dict[str, float]
    ) -> dict[str, float]:
        if split != "test":
            return {
                f"{split}_{name}": measures[name] for name in _OF_OTHER_SPLITS if name in measures
            }
        if "accuracy" not in scores.columns:
            return measures
        accuracy, classes = scores.columns["accuracy"], self._fleet.class_of[scores.clients]
        return measures | {
            f"accuracy/{self._fleet.class_names[index]}": accuracy[classes == index].mean()
            for index in np.unique(classes)
        }


def _measures(scores: Scores) -> dict[str, float]:
    columns, measures = scores.columns, dict[str, float]()
    if len(scores.clients) == 0:
        return scores.overall
    if "accuracy" in columns:
        measures |= fairness(columns["accuracy"])
        weighted = np.average(columns["accuracy"], weights=columns["samples"])
        measures["weighted_accuracy"] = float(weighted)
    if "emse_db" in columns:
        evenness = fairness(10 ** ((columns["emse_db"] - columns["emse_db"].max()) / 10))
        measures |= {name: evenness[name] for name in ("cosine", "jain", "kl", "entropy")}
    if "loss" in columns:
        measures["loss"] = float(columns["loss"].mean())
    return measures | scores.overall
