import numpy as np
import pytest
from lms_support import drive, jobs_for, learner_for, lms_scenario, sample_of

from hetersim.data.dataset import Dataset, Split

TRUTH = np.array([0.5, -0.3, 0.7])


def split(sizes, seed, repeat_a_feature=False):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(sum(sizes), 3)) @ [[1, 0.6, 0], [0, 0.8, 0.3], [0, 0, 0.9]]
    y = x @ TRUTH + 0.1 * rng.normal(size=len(x))
    x = np.c_[x, x[:, 0], 0 * y] if repeat_a_feature else x
    return Split(x.astype(np.float32), y.astype(np.float32), np.r_[0, np.cumsum(sizes)])


def table_learner(repeat_a_feature=False, **keys):
    train, test = (
        split([900, 1000, 1100], 0, repeat_a_feature),
        split([2, 0, 40], 1, repeat_a_feature),
    )
    data = Dataset(train.sizes, {"train": train, "test": test}, train.x.shape[1:])
    settings = lms_scenario(data={"kind": "table", "path": "t.csv", "target": "y"}, **keys)
    return learner_for(settings, data)


def test_a_task_draws_one_of_its_own_devices_training_rows():
    learner = table_learner(trials=2)
    train = learner.setting.data.splits["train"]
    rows = {
        (*x, y): row
        for row, (x, y) in enumerate(zip(train.x.tolist(), train.y.tolist(), strict=True))
    }
    samples = [
        sample_of(learner, 1, key, trial)
        for key in jobs_for(range(500), 1).keys
        for trial in (0, 1)
    ]
    drawn = {rows[*x, y] for x, y in samples}
    assert 900 <= min(drawn) < 920 and 1880 <= max(drawn) < 1900
    assert len(drawn) == pytest.approx(1000 * (1 - np.exp(-1)), abs=35)


def test_errors_are_measured_against_the_least_squares_fit():
    learner = table_learner(trials=5)
    train, test = learner.setting.data.splits.values()
    fit = np.linalg.lstsq(train.x.astype(float), train.y.astype(float))[0]
    params = np.random.default_rng(2).normal(size=(5, 3))
    scores = learner.evaluate(params, "test", np.arange(3), np.full(3, 32))
    assert (scores.clients.tolist(), scores.columns["samples"].tolist()) == ([0, 2], [2, 40])
    assert scores.overall["msd_db"] == pytest.approx(10 * np.log10(((params - fit) ** 2).sum() / 5))
    for name, wanted in (("emse_global_db", test.x @ fit), ("mse_db", test.y)):
        squares = (test.x @ params.T - wanted[:, None]) ** 2
        expected = 10 * np.log10([squares[:2].mean(), squares[2:].mean()])
        np.testing.assert_allclose(scores.columns[name], expected, atol=1e-6)


def test_a_split_with_none_of_the_clients_scores_nobody():
    learner = table_learner()
    scores = learner.evaluate(learner.init(), "test", np.array([1]), np.array([32]))
    assert len(scores.clients) == 0 and list(scores.overall) == ["msd_db"]


@pytest.mark.parametrize("repeat_a_feature", [False, True])
def test_the_filter_finds_the_fit(repeat_a_feature):
    learner = table_learner(repeat_a_feature, trials=4)
    drive(learner, range(1, 601))
    metrics = learner.summary()
    assert metrics["msd_db"] < -30
    assert "msd_theory_db" not in metrics
    x = learner.setting.data.splits["train"].x
    largest = np.linalg.eigvalsh(x.T @ x / len(x))[-1]
    assert metrics["step_bound_mean"] == pytest.approx(2 / largest, rel=0.01)
