"""Softmax regression on any numeric features or images."""

import math

import numpy as np

from hetersim.arrays import Floats, Ints
from hetersim.data.dataset import Dataset, Split
from hetersim.errors import InputError
from hetersim.jit import bound
from hetersim.learning import softmax
from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import Layout, Role, Tensor
from hetersim.learning.learner import Blueprint, Learner, Losses, Params, Scores, Setting, Sums
from hetersim.luck import Luck, Purpose
from hetersim.scenario.schema import Scenario
from hetersim.widths import COMPUTE

_SYNTHETIC_SHAPE = (5, 60)
"""The model that is timed where the data gives only sizes."""


def describe(scenario: Scenario, data: Dataset, timing_only: bool) -> Blueprint:
    if data.shape is None:
        classes, features = _SYNTHETIC_SHAPE
    elif data.classes is None or data.vocabulary is not None:
        raise InputError(
            'model.kind: "logistic" needs numeric features or images, with labels. '
            'For regression use "lms" or a model of your own, and for text a neural model.'
        )
    else:
        classes, features = data.classes, math.prod(data.shape)
    if scenario.training.clip_norm is not None:
        raise InputError('training.clip_norm: "logistic" does not clip gradients. Remove the key.')
    tensors = (
        Tensor("weight", (classes, features), Role.WEIGHT),
        Tensor("bias", (classes,), Role.BIAS),
    )
    return Blueprint(Layout(tensors), measured_as="reddit-lstm")


class LogisticLearner(Learner):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        training = setting.scenario.training
        self._classes, self._features = setting.blueprint.layout.tensors[0].shape
        self._examples = {name: _examples(split) for name, split in setting.data.splits.items()}
        largest_batch = min(training.batch_size, int(setting.data.sizes.max()))
        self._bench = softmax.Bench.of(largest_batch, self._classes, self._features)
        recipe = softmax.Recipe(
            training.learning_rate,
            training.batch_size,
            training.proximal_mu,
            whole_weights=setting.scenario.precision.upload == "weights",
        )
        self._train = bound(softmax.train, self._examples["train"], recipe, self._bench)

    def init(self) -> Params:
        limit = math.sqrt(6 / (self._classes + self._features))  # Glorot
        draws = (
            Luck(self.setting.seed)
            .of(Purpose.INIT)
            .uniform(np.arange(self._classes * self._features))
        )
        return np.append(limit * (2 * draws - 1), np.zeros(self._classes)).astype(np.float32)

    def train(self, params: Params, jobs: Jobs, weights: Floats, norms: bool = False) -> Sums:
        sums = Sums(np.zeros_like(params), np.empty(len(weights)))
        self._train(params, jobs, weights, *sums)
        return sums

    def losses(self, params: Params, jobs: Jobs) -> Losses:
        bits = np.ascontiguousarray(jobs.bits[:, COMPUTE])
        _, mean, mean_square = self._score(params, "train", jobs.devices, bits, jobs)
        return Losses(mean, mean_square)

    def evaluate(self, params: Params, split: str, clients: Ints, bits: Ints) -> Scores:
        examples = self._examples[split]
        sizes = examples.offsets[clients + 1] - examples.offsets[clients]
        clients, bits, sizes = (column[sizes > 0] for column in (clients, bits, sizes))
        accuracy, loss, _ = self._score(params, split, clients, bits, None)
        return Scores(clients, {"samples": sizes, "accuracy": accuracy, "loss": loss})

    def _score(
        self, params: Params, split: str, clients: Ints, bits: Ints, jobs: Jobs | None
    ) -> Floats:
        scores = np.empty((len(clients), 3))
        softmax.score(params, self._examples[split], clients, bits, jobs, self._bench, scores)
        return scores.T.copy()


def _examples(split: Split) -> softmax.Examples:
    flat = split.x.reshape(len(split.x), math.prod(split.x.shape[1:]))
    return softmax.Examples(
        flat, split.y, split.offsets, 1 / 255 if flat.dtype == np.uint8 else 1.0
    )
