"""The logistic kernel against a plain NumPy loop over one client at a time."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from hetersim.data.dataset import Dataset, Split
from hetersim.learning.jobs import Jobs, first_epoch, next_epoch
from hetersim.learning.learner import Setting
from hetersim.learning.logistic import LogisticLearner, describe
from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest

from support import run, scenario

SIZES = np.array([1, 9, 23, 57, 0])
CLASSES, FEATURES = 3, 37
WEIGHTS = CLASSES * FEATURES


def learner_for(**sections):
    random = np.random.default_rng(0)
    x = random.standard_normal((SIZES.sum(), FEATURES), np.float32)
    split = Split(x, random.integers(CLASSES, size=len(x)), np.append(0, SIZES.cumsum()))
    data = Dataset(SIZES, {"train": split, "test": split}, (FEATURES,), CLASSES)
    settings = scenario(**sections)
    return LogisticLearner(
        Setting(settings, data, describe(settings, data, False), 0, ("M",), SIZES * 0)
    )


def jobs_for(bits, steps):
    samples = np.minimum(SIZES[:4], 40)
    return Jobs(np.arange(4), np.arange(4) + 77, samples, steps(samples), np.tile(bits, (4, 1)))


def nearest(weights, bits):
    out = np.empty(WEIGHTS, np.float32)
    round_nearest(weights.astype(np.float32), bits, out)
    return out


def logits_of(weights, bias, x):
    return x @ weights.reshape(CLASSES, FEATURES).T.astype(float) + bias


def plain_change(learner, params, job):
    training, split = learner.setting.scenario.training, learner.setting.data.splits["train"]
    device, key, samples, steps, (down, compute, up) = job
    received = params.copy()
    round_dithered(params[:WEIGHTS], down, key, 0, received[:WEIGHTS])
    rows, batches = first_epoch(key, split.offsets[device], SIZES[device], samples), []
    for epoch in range(1, training.epochs + 1):
        batches += np.split(rows.copy(), range(training.batch_size, samples, training.batch_size))
        next_epoch(key, rows, epoch)
    w = received.astype(float)
    for batch in batches[:steps]:
        logits = logits_of(nearest(w[:WEIGHTS], compute), w[WEIGHTS:], split.x[batch])
        error = (softmax(logits, axis=1) - np.eye(CLASSES)[split.y[batch]]) / len(batch)
        gradient = np.append(error.T @ split.x[batch], error.sum(axis=0))
        w -= training.learning_rate * (gradient + training.proximal_mu * (w - received))
    change, whole = (
        np.zeros(WEIGHTS, np.float32),
        learner.setting.scenario.precision.upload == "weights",
    )
    trained = w[:WEIGHTS].astype(np.float32)
    add_upload(trained, received[:WEIGHTS], params[:WEIGHTS], up, whole, key, 0, 1.0, change)
    return np.append(change, w[WEIGHTS:] - params[WEIGHTS:])


@pytest.mark.parametrize("bits", [(32, 32, 32), (4, 4, 4), (32, 32, 3), (6, 32, 32)])
@pytest.mark.parametrize(
    ("training", "upload", "most_steps"),
    [
        ({}, "changes", 99),
        ({"epochs": 3, "batch_size": 7}, "weights", 99),
        ({"epochs": 2, "batch_size": 16, "proximal_mu": 2.0}, "changes", 4),
    ],
)
def test_a_cohort_equals_its_clients_one_at_a_time(bits, training, upload, most_steps):
    learner = learner_for(training=training | {"learning_rate": 0.1}, precision={"upload": upload})
    settings, params = learner.setting.scenario.training, learner.init()
    jobs = jobs_for(
        bits, lambda n: np.minimum(settings.epochs * -(-n // settings.batch_size), most_steps)
    )
    weights = np.array([0.1, 0.2, 0.3, 0.4])
    changes = np.array([plain_change(learner, params, job) for job in zip(*jobs, strict=True)])
    sums = learner.train(params, jobs, weights, norms=True)
    assert sums.change == pytest.approx(weights @ changes, abs=2e-6)
    assert sums.squared_norms == pytest.approx(np.square(changes).sum(axis=1), rel=1e-4)
    assert (params == learner.init()).all()


@pytest.mark.parametrize("bits", [32, 3])
def test_scores_and_losses_equal_numpys(bits):
    learner = learner_for()
    params, split = learner.init() + np.float32(0.05), learner.setting.data.splits["test"]
    logits = logits_of(nearest(params[:WEIGHTS], bits), params[WEIGHTS:], split.x)
    loss = -log_softmax(logits, axis=1)[np.arange(len(logits)), split.y]

    def by_client(values):
        return np.add.reduceat(values, split.offsets[:4]) / SIZES[:4]

    scores = learner.evaluate(params, "test", np.arange(5), np.full(5, bits))
    assert scores.clients.tolist() == [0, 1, 2, 3]
    assert scores.columns["accuracy"] == pytest.approx(
        by_client(1.0 * (logits.argmax(1) == split.y))
    )
    assert scores.columns["loss"] == pytest.approx(by_client(loss), rel=1e-5)
    losses = learner.losses(params, jobs_for((32, bits, 32), np.ones_like))
    assert losses.mean_square[:3] == pytest.approx(by_client(loss**2)[:3], rel=1e-5)


def test_a_loss_is_of_the_model_that_the_client_received():
    learner = learner_for()
    params, split, received = learner.init(), learner.setting.data.splits["train"], learner.init()
    round_dithered(params[:WEIGHTS], 2, 77, 0, received[:WEIGHTS])
    logits = logits_of(received[:WEIGHTS], received[WEIGHTS:], split.x[0])
    losses = learner.losses(params, jobs_for((2, 32, 32), np.ones_like))
    assert losses.mean[0] == pytest.approx(-log_softmax(logits)[split.y[0]], rel=1e-5)


def test_uploading_changes_survives_few_bits_and_uploading_weights_does_not():
    summary = run(
        rounds=300,
        data={"kind": "synthetic", "clients": 500},
        model={"kind": "logistic"},
        training={"learning_rate": 0.005, "max_samples": 340},
        round={"select": 20},
        variants={
            "float": {},
            "changes": {"precision": {"bits": 4}},
            "weights": {"precision": {"bits": 2, "upload": "weights"}},
        },
    ).summary
    float_, changes, weights = summary[summary.metric == "accuracy"]["mean"]
    assert float_ > 0.65
    assert changes == pytest.approx(float_, abs=0.02)
    assert weights < float_ - 0.1


@pytest.mark.parametrize("bits", [32, 4])
def test_a_diverged_run_ends_and_gives_no_accuracy(bits):
    results = run(
        data={"kind": "synthetic", "clients": 40},
        model={"kind": "logistic"},
        training={"learning_rate": 1e38},
        precision={"bits": bits},
    )
    assert len(results.rounds) < 5
    assert results.summary[results.summary.metric == "accuracy"]["mean"].isna().all()
