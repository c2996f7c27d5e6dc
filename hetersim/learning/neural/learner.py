"""Quantized federated training of any PyTorch module."""

import threading
from collections.abc import Iterator

import numpy as np
import torch

from hetersim.arrays import Floats, Ints
from hetersim.data.dataset import Split
from hetersim.learning.jobs import Jobs
from hetersim.learning.learner import Learner, Losses, Params, Scores, Setting, Sums
from hetersim.learning.neural.building import benchmark_of, blamed, build, tensors_of
from hetersim.learning.neural.crew import Crew, choose
from hetersim.learning.neural.samples import counted, cut, losses_of, rows_of, scores_of
from hetersim.learning.neural.state import CPU, borrowed
from hetersim.learning.neural.survey import device_of, trial_batch
from hetersim.learning.neural.traits import traits_of
from hetersim.learning.neural.worker import Recipe, Worker
from hetersim.widths import COMPUTE, FLOAT_BITS

_COUNT, _LOSS, _SQUARE, _RIGHT = range(4)
"""The sums over a row's targets that a tally holds."""
_POOLED_MULTIPLY_ADDS, _POOLED_ROWS = 2e9, 4096
"""The most work in one batch of an evaluation that pools clients."""


class NeuralLearner(Learner):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        scenario, data = setting.scenario, setting.data
        self._recipe, device = _recipe(setting), device_of(scenario)
        multiply_adds, trial = setting.blueprint.multiply_adds or 1, trial_batch(data)
        with borrowed(), blamed(scenario, "in training"):
            self._module = build(scenario, data, setting.seed)
            self._traits = traits_of(self._module, trial[0])
            hire = choose(self._module, self._traits, self._recipe, device, multiply_adds, trial)
            self._crew = Crew(hire, setting.threads if device == CPU else 1)
        self._pooled_rows = int(np.clip(_POOLED_MULTIPLY_ADDS / multiply_adds, 2, _POOLED_ROWS))

    def init(self) -> Params:
        tensors = tensors_of(self._module)
        travelling = self.setting.blueprint.layout.tensors
        return torch.cat([tensors[tensor.name].flatten() for tensor in travelling]).numpy()

    def train(self, params: Params, jobs: Jobs, weights: Floats, norms: bool = False) -> Sums:
        """Chunks train on any thread, but are added in order, so threads change no result."""
        total, squared_norms = np.zeros_like(params), np.zeros(len(weights))
        chunks = _chunks(jobs, self._crew.capacity)
        added = [threading.Event() for _ in chunks]

        def work(worker: Worker, numbers: Iterator[int]) -> None:
            for number in numbers:
                chunk = chunks[number]
                try:
                    worker.fit(params, some := jobs.take(chunk))
                    if number:
                        added[number - 1].wait()
                    squared_norms[chunk] = worker.upload(params, some, weights[chunk], total)
                finally:
                    added[number].set()

        with blamed(self.setting.scenario, "in training"):
            self._crew.share(work, range(len(chunks)))
        return Sums(total, squared_norms if norms else None)

    def losses(self, params: Params, jobs: Jobs) -> Losses:
        split, sums = self._recipe.split, np.zeros((len(jobs.keys), 4))

        def work(worker: Worker, numbers: Iterator[int]) -> None:
            for job in numbers:
                batches = cut(rows_of(split, jobs, job), self._recipe.batch_size)
                with worker.scoring(
                    params, jobs.bits[job, COMPUTE], jobs.take(slice(job, job + 1))
                ):
                    sums[job] = sum(self._tally(worker, split, rows).sum(0) for rows in batches)

        with blamed(self.setting.scenario, "in evaluation"):
            self._crew.share(work, range(len(sums)))
        counts = np.maximum(sums[:, _COUNT], 1)
        return Losses(sums[:, _LOSS] / counts, sums[:, _SQUARE] / counts)

    def evaluate(self, params: Params, split: str, clients: Ints, bits: Ints) -> Scores:
        data = self.setting.data.splits[split]
        most = self.setting.scenario.evaluation.max_samples
        sizes = data.offsets[clients + 1] - data.offsets[clients]
        sizes = np.minimum(sizes, most) if most else sizes
        sums = np.zeros((len(clients), 4))
        with blamed(self.setting.scenario, "in evaluation"):
            for width in np.unique(bits[sizes > 0]):
                some = (bits == width) & (sizes > 0)
                sums[some] = self._sums(params, int(width), data, clients[some], sizes[some])
        scored = sums[:, _COUNT] > 0
        means = sums[scored] / sums[scored, _COUNT, None]
        accuracy = {"accuracy": means[:, _RIGHT]} if self.setting.data.classes else {}
        return Scores(
            clients[scored], {"samples": sizes[scored], **accuracy, "loss": means[:, _LOSS]}
        )

    def _sums(self, params: Params, bits: int, split: Split, clients: Ints, sizes: Ints) -> Floats:
        """Each client's tally. Clients share batches only where that changes no output."""
        starts = sizes.cumsum() - sizes
        places = np.arange(sizes.sum())
        whose = np.repeat(np.arange(len(clients)), sizes)
        firsts, ends = split.offsets[clients[whose]], split.offsets[clients[whose] + 1]
        rows = firsts + (places - starts[whose]) * (ends - firsts) // sizes[whose]
        if bits < FLOAT_BITS or self._traits.mixes_in_evaluation:
            own = np.split(places, starts[1:])
            batches = [batch for client in own for batch in cut(client, self._recipe.batch_size)]
        else:
            batches = cut(places, self._pooled_rows)
        tallies = np.empty((len(rows), 4))

        def work(worker: Worker, queue: Iterator[Ints]) -> None:
            with worker.scoring(params, bits, None):
                for batch in queue:
                    tallies[batch] = self._tally(worker, split, rows[batch])

        self._crew.share(work, batches)
        return np.add.reduceat(tallies, starts)

    def _tally(self, worker: Worker, split: Split, rows: Ints) -> Floats:
        """For each row: its targets that count, their loss, its square, and how many are right."""
        if len(rows) == 1 and not self._traits.takes_one_sample:
            return self._tally(worker, split, rows.repeat(2))[:1]
        with worker.luck(self.setting.seed, rows[0]):
            outputs = worker.outputs(worker.inputs(split.x[rows]))
        y, data = split.y[rows], self.setting.data
        losses = losses_of(outputs, torch.from_numpy(y).to(outputs.device)).cpu().double().numpy()
        right = np.zeros(y.shape, bool)
        if data.classes:
            guesses = scores_of(outputs, y.size).cpu().numpy().argmax(1).reshape(y.shape)
            right = (guesses == y) & (guesses != data.unknown)
        parts = np.stack([counted(y), losses, losses * losses, right], -1)
        tallies: Floats = parts.reshape(len(rows), -1, 4).sum(1)
        return tallies


def _recipe(setting: Setting) -> Recipe:
    training, benchmark = setting.scenario.training, benchmark_of(setting.scenario)
    clip_norm = training.clip_norm or (benchmark.clip_norm if benchmark else None)
    return Recipe(
        setting.data.splits["train"],
        training.learning_rate,
        training.batch_size,
        training.proximal_mu,
        None if clip_norm == np.inf else clip_norm,
        setting.scenario.precision.upload == "weights",
    )


def _chunks(jobs: Jobs, capacity: int) -> list[Ints]:
    """Jobs of equal widths, the longest first, in chunks that depend on the cohort alone."""
    widths, kinds = np.unique(jobs.bits, axis=0, return_inverse=True)
    order = np.argsort(-jobs.steps, kind="stable")
    groups = (order[kinds.ravel()[order] == kind] for kind in range(len(widths)))
    return [
        chunk for group in groups for chunk in np.array_split(group, -(-len(group) // capacity))
    ]
