"""Every way of training equals the plain loop, in float64."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from neural_support import (  # noqa: E402
    MIXED_BITS,
    PATHS,
    dataset,
    forward,
    jobs_of,
    learner_of,
    loss_of,
    plain_round,
    receive,
    shares,
)
from torch import nn  # noqa: E402

from hetersim.learning.jobs import first_epoch  # noqa: E402
from hetersim.learning.neural import twin  # noqa: E402
from hetersim.learning.neural.cohort import Cohort  # noqa: E402
from hetersim.learning.neural.crew import Crew  # noqa: E402
from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest  # noqa: E402


def cnn():
    """As for FEMNIST: a sparse backward pass, and a large dense layer."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(288, 457), nn.ReLU(), nn.Linear(457, 5)),
    ).double()


def normalised_cnn():
    """As for CelebA: Winograd's method, odd sides, and batch norm with and without a memory."""
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16, track_running_stats=False)),
        *(nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(96, 5)),
    ).double()


class Words(nn.Module):
    """Tied and frozen weights, a large table, and a label for each token."""

    def __init__(self):
        super().__init__()
        self.embedding, self.out = nn.Embedding(70, 16), nn.Linear(16, 70)
        self.lstm = nn.LSTM(16, 16, num_layers=2, batch_first=True)
        self.out.weight = self.embedding.weight
        self.lstm.weight_ih_l1.requires_grad_(False)
        self.double()

    def forward(self, x):
        return self.out(self.lstm(self.embedding(x))[0])


class Twice(nn.Module):
    """A large dense layer with two names, whose weight is also tied, and read directly."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(6, 384), nn.Linear(384, 1)
        self.shared = self.again = nn.Linear(384, 384)
        self.tied = nn.Linear(384, 384)
        self.tied.weight = self.shared.weight
        self.double()

    def forward(self, x):
        hidden = self.tied(self.again(self.shared(self.first(x).tanh()).relu()))
        return self.last(hidden + hidden.tanh() @ self.shared.weight)


MODELS = {
    "cnn": (cnn, ("images", (12, 12, 1))),
    "normalised": (normalised_cnn, ("images", (13, 9, 3))),
    "words": (Words, ("sentences", (6,), 70)),
    "twice": (Twice, ("numbers", (6,))),
}


def assert_equal_plain(factory, data, jobs, paths=("tuned", "batched"), **sections):
    learners = {path: learner_of(factory, data, path, threads=2, **sections) for path in paths}
    params, weights = learners["tuned"].init(), shares(data)
    expected, norms = plain_round(learners["tuned"], params, jobs, weights)
    assert np.abs(expected).max() > 1e-3
    for path, learner in learners.items():
        sums = learner.train(params, jobs, weights, norms=True)
        assert np.array_equal(params, learner.init()), path
        np.testing.assert_allclose(sums.change, expected, rtol=0, atol=1e-9, err_msg=path)
        np.testing.assert_allclose(sums.squared_norms, norms, rtol=1e-7, err_msg=path)


@pytest.mark.parametrize("model", MODELS)
def test_ragged_clients_two_epochs_and_mixed_widths(model):
    factory, data = MODELS[model][0], dataset(*MODELS[model][1])
    jobs = jobs_of(data, MIXED_BITS, epochs=2)
    assert_equal_plain(factory, data, jobs, PATHS, training={"learning_rate": 0.02})


@pytest.mark.parametrize("model", ["words", "twice"])
@pytest.mark.parametrize("clip_norm", [0.05, None])
def test_fedprox_clipping_partial_work_and_whole_weights(model, clip_norm):
    factory, data = MODELS[model][0], dataset(*MODELS[model][1])
    training = {"learning_rate": 0.02, "proximal_mu": 3.0, "clip_norm": clip_norm}
    jobs = jobs_of(data, MIXED_BITS)._replace(
        samples=np.minimum(data.sizes, 13), steps=np.array([3, 1, 0, 4, 2, 1])
    )
    assert_equal_plain(factory, data, jobs, training=training, precision={"upload": "weights"})


@pytest.mark.parametrize("capacity", [1, 4])
@pytest.mark.parametrize("model", ["normalised", "words"])
def test_a_cohort_keeps_its_tensors_on_its_device(model, capacity, monkeypatch):
    """PyTorch's `meta` device stands in for a GPU: its tensors do not mix with the CPU's."""
    factory, data = MODELS[model][0], dataset(*MODELS[model][1], sizes=[12, 3])
    training = {"proximal_mu": 1.0, "clip_norm": 1.0}
    learner, meta = learner_of(factory, data, "plain", training=training), torch.device("meta")
    traits = replace(learner._traits, channels_last=False)
    cohort = partial(Cohort, learner._module, traits, learner._recipe, meta, capacity)
    learner._crew = Crew(cohort, 1)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda t: torch.ones(t.shape, dtype=t.dtype))
    params, jobs = learner.init(), jobs_of(data, 8)
    assert learner.train(params, jobs, shares(data)).change.min() == (2 if capacity == 1 else 1)
    assert len(learner.losses(params, jobs).mean) == 2


def test_a_large_embedding_is_stepped_by_its_rows_alone():
    def model():
        return nn.Sequential(
            nn.Embedding(5, 60_000), nn.Flatten(), nn.AdaptiveAvgPool1d(5)
        ).double()

    data = dataset("tokens", (1,), sizes=[12, 3])
    training = {"learning_rate": 500.0, "clip_norm": 1e-3}
    assert_equal_plain(model, data, jobs_of(data, [[32], [8]]), training=training)


@pytest.mark.parametrize("path", ["tuned", "batched"])
@pytest.mark.parametrize("model", MODELS)
def test_evaluation_at_each_clients_width(model, path):
    factory, data = MODELS[model][0], dataset(*MODELS[model][1], sizes=[23, 0, 10, 12, 2, 15])
    learner, split = learner_of(factory, data, path, threads=2), data.splits["test"]
    clients, bits = np.array([0, 1, 2, 3, 5]), np.array([32, 32, 8, 32, 12])
    scores = learner.evaluate(learner.init(), "test", clients, bits)
    assert scores.clients.tolist() == [0, 2, 3, 5]
    assert scores.columns["samples"].tolist() == [23, 10, 12, 15]
    module = receive(learner, learner.init())[0].eval()
    for place, (client, width) in enumerate(zip(scores.clients, [32, 8, 32, 12], strict=True)):
        rows = np.arange(*split.offsets[client : client + 2])
        batches = np.split(rows, range(10, len(rows), 10))
        outputs = torch.cat([forward(module, split.x[batch], width) for batch in batches]).detach()
        y = split.y[rows]
        assert scores.columns["loss"][place] == pytest.approx(float(loss_of(outputs, y)), rel=1e-9)
        if data.classes:
            right = (outputs.argmax(-1).numpy() == y)[y >= 0]
            assert scores.columns["accuracy"][place] == pytest.approx(right.mean())
    assert ("accuracy" in scores.columns) == (data.classes is not None)


@pytest.mark.parametrize("path", ["tuned", "batched"])
def test_losses_are_of_the_model_that_each_job_was_sent(path):
    data = dataset("images", (12, 12, 1))
    learner, split = learner_of(cnn, data, path), data.splits["train"]
    jobs = jobs_of(data, MIXED_BITS)._replace(samples=np.minimum(data.sizes, 9))
    losses = learner.losses(learner.init(), jobs)
    for job, (_, key, samples, _, bits) in enumerate(zip(*jobs, strict=True)):
        module, _ = receive(learner, learner.init(), bits[0], key)
        rows = first_epoch(key, split.offsets[job], data.sizes[job], samples)
        each = loss_of(forward(module, split.x[rows], bits[1]), split.y[rows], "none").detach()
        assert losses.mean[job] == pytest.approx(float(each.mean()), rel=1e-9)
        assert losses.mean_square[job] == pytest.approx(float(each.square().mean()), rel=1e-9)


@pytest.mark.parametrize("bits", [2, 8, 16, 32])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_twin_is_the_one_quantizer(bits, dtype):
    values, keys = np.random.default_rng(0).normal(0.5, 1, 999).astype(dtype), np.array([-7, 2**62])
    tensor, out, zeros = torch.from_numpy(values), np.empty_like(values), np.zeros_like(values)
    round_nearest(values, bits, out)
    assert np.array_equal(twin.nearest(tensor, bits), out)
    for place, key in enumerate(keys):
        round_dithered(values, bits, key, 3, out)
        assert np.array_equal(twin.dithered(tensor, bits, keys, 3)[place], out)
        total = zeros.copy()
        add_upload(values.copy(), zeros, zeros, bits, False, key, 3, 1.0, total)
        assert np.array_equal(twin.stochastic(tensor.expand(2, -1), bits, keys, 3)[place], total)
