"""Aggregation rules, hand-worked on a learner whose changes are given."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from policy_support import simulate

from hetersim.learning.jobs import Jobs
from hetersim.learning.layout import Layout, Role, Tensor
from hetersim.learning.learner import DivergedError, Losses, Sums
from hetersim.learning.trainer import Trainer
from hetersim.scenario.schema.rounds import RULES

from support import scenario


class Given:
    """A weight and a running variance. Device k changes them by `change(params, k)`."""

    def __init__(self, change, losses=None):
        tensors = (Tensor("w", (1,), Role.WEIGHT), Tensor("variance", (1,), Role.BUFFER))
        self.setting = SimpleNamespace(blueprint=SimpleNamespace(layout=Layout(tensors)))
        self.change, self.given_losses = change, losses

    def init(self):
        return np.array([0.0, 1.0])

    def train(self, params, jobs, weights, norms=False):
        changes = np.array([self.change(params, device) for device in jobs.devices], float)
        return Sums(weights @ changes, changes[:, 0] ** 2 if norms else None)

    def losses(self, params, jobs):
        mean = np.array([self.given_losses[k] if self.given_losses else 1.0 for k in jobs.devices])
        return Losses(mean, mean**2)


def trainer_of(change, losses=None, mode="sync", **aggregation):
    settings = scenario(
        aggregation=aggregation, round={"mode": mode}, training={"learning_rate": 0.5}
    )
    return Trainer(Given(change, losses), settings)


def commit(trainer, devices, samples=None, versions=None, in_flight=()):
    devices = np.array(devices)
    ones = np.ones_like(devices)
    jobs = Jobs(devices, ones, np.array(samples or ones), ones, np.full((len(ones), 3), 32))
    versions = np.array(versions or trainer.version * ones)
    trainer.commit(jobs, versions, set(in_flight), trainer.losses(jobs, versions))
    return trainer.params[0]


@pytest.mark.parametrize(("weights", "expected"), [(None, 0.9), ("samples", 0.9), ("equal", 0.5)])
def test_clients_with_1_and_9_samples(weights, expected):
    trainer = trainer_of(lambda params, device: [device, 0], weights=weights)
    assert commit(trainer, [0, 1], samples=[1, 9]) == pytest.approx(expected)


@pytest.mark.parametrize("reporting", [1, 2, 7])
def test_identical_models_aggregate_to_that_model(reporting):
    trainer = trainer_of(lambda params, device: [3, 0.25] - params)
    commit(trainer, range(reporting), samples=list(range(1, reporting + 1)))
    assert trainer.params == pytest.approx([3, 0.25])


def test_the_server_rate_scales_the_step():
    assert commit(trainer_of(lambda params, device: [2, 0], learning_rate=0.25), [0]) == 0.5


@pytest.mark.parametrize(
    ("rule", "second_moments"),
    [("fedadam", [1, 0.75 + 4, 3.5625 + 0.25]), ("fedyogi", [1, 1 + 4, 5 - 0.25])],
)
def test_three_steps_of_a_server_optimizer(rule, second_moments):
    keys = {"learning_rate": 0.1, "beta1": 0.5, "beta2": 0.75, "tau": 0.01}
    trainer = trainer_of(lambda params, device: [[2, -4, 1][device], 0], rule=rule, **keys)
    first_moments, corrections = (
        [1, -1.5, -0.25],
        [0.25**0.5 / 0.5, 0.4375**0.5 / 0.75, 0.578125**0.5 / 0.875],
    )
    steps = 0.1 * np.multiply(corrections, first_moments) / (np.sqrt(second_moments) + 0.01)
    assert [commit(trainer, [device]) for device in range(3)] == pytest.approx(np.cumsum(steps))


def test_fedadam_defaults():
    trainer = trainer_of(lambda params, device: [2, 0], rule="fedadam")
    rate = 0.01 * math.sqrt(0.001) / 0.1
    assert commit(trainer, [0]) == pytest.approx(rate * 0.2 / (math.sqrt(0.004) + 0.001))


@pytest.mark.parametrize(
    ("q", "expected"),
    # With η = 0.5, g is −2 and −6. For q = 1: (1×2 + 4×6) / (4 + 2 + 36 + 8).
    [(0, 2), (1, 26 / 50), (2, (2 + 16 * 6) / (2 * 4 + 2 + 2 * 4 * 36 + 32))],
)
def test_q_fedavg(q, expected):
    trainer = trainer_of(lambda params, k: [[1, 3][k], 0], [1.0, 4.0], rule="q-fedavg", q=q)
    assert commit(trainer, [0, 1], samples=[1, 9]) == pytest.approx(expected)


def test_q_fedavg_survives_a_loss_of_zero():
    trainer = trainer_of(lambda params, k: [k, 0], [0.0, 1.0], rule="q-fedavg", q=0.5)
    assert commit(trainer, [0, 1]) == pytest.approx(0.5, abs=1e-4)


def test_a_buffered_step_with_mixed_versions():
    trainer = trainer_of(
        lambda params, device: [10 - params[0], 0], mode="buffered", learning_rate=0.5
    )
    models = [commit(trainer, [0], in_flight=[0]) for _ in range(3)]
    assert models == pytest.approx([5, 7.5, 8.75])
    # Staleness 3 and 0 weigh 1/2 and 1; the sum is divided by the buffer, not by the samples.
    step = 0.5 * (10 / 2 + 1.25) / 2
    assert commit(trainer, [0, 1], samples=[1, 9], versions=[0, 3]) == pytest.approx(8.75 + step)


def test_losses_are_those_of_the_version_sent():
    trainer = trainer_of(lambda params, device: [1, 0], mode="buffered")
    trainer.learner.losses = lambda params, jobs: np.full((2, len(jobs.devices)), params[0])
    commit(trainer, [0], in_flight=[0])
    jobs = Jobs(*np.zeros((5, 3), int))
    assert trainer.losses(jobs, np.array([1, 0, 1])).mean.tolist() == [1, 0, 1]


def doubled(params, sums):
    assert params.shape == (1,)
    return params + 2 * sums.change


@pytest.mark.parametrize("rule", [*RULES, doubled])
def test_buffers_are_plainly_averaged(rule):
    trainer = trainer_of(lambda params, k: [1, [0.01, 0.03][k] - params[1]], rule=rule)
    for _ in range(5):
        commit(trainer, [0, 1])
        assert trainer.params[1] == pytest.approx(0.02)


def test_stale_changes_never_make_a_variance_negative():
    trainer = trainer_of(lambda params, device: [0, 0.01 - params[1]], mode="buffered")
    for _ in range(5):
        commit(trainer, [0], versions=[0], in_flight=[0])
        assert trainer.params[1] == pytest.approx(0.01)


@pytest.mark.parametrize("rule", RULES)
def test_a_change_that_is_not_finite_is_divergence(rule):
    with pytest.raises(DivergedError):
        commit(trainer_of(lambda params, device: [math.inf, 0], rule=rule), [0])


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_learns_and_keeps_the_parameters_type(rule):
    tables = simulate(rounds=40, aggregation={"rule": rule}, evaluation={"every": 1})
    losses = tables.evals.query("split == 'test'").loss
    assert losses.iloc[-1] < 0.95 * losses.iloc[0]
    assert tables.params.dtype == np.float32


def test_more_mu_gives_less_drift():
    def moved(mu):
        training = {"proximal_mu": mu, "learning_rate": 0.01, "epochs": 3}
        return simulate(rounds=1, training=training).params - start

    start = simulate(rounds=1, round={"deadline_s": 1e-3}).params
    drifts = [np.linalg.norm(moved(mu)) for mu in (0, 1, 10, 50)]
    assert drifts == sorted(set(drifts), reverse=True)


def test_each_lms_trial_is_stepped_alone():
    def normalised(params, sums):
        return params + 0.1 * sums.change / np.linalg.norm(sums.change)

    sections = {"data": {"kind": "gaussian", "clients": 10}, "model": {"kind": "lms", "trials": 3}}
    params = simulate(rounds=1, aggregation={"rule": normalised}, **sections).params
    assert np.linalg.norm(params, axis=1) == pytest.approx([0.1] * 3)
