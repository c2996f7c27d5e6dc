"""The kernels against the literal transcription of the paper's Table I, sample for sample."""

import numpy as np
import pytest
from lms_support import PaperDevice, as_numbers, jobs_for, learner_for, lms_scenario, sample_of

from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest
from hetersim.lms import fedavg_lms

FILTERS = [(None, "qa")] + [
    (bits, compensation) for bits in (1, 2, 3, 6) for compensation in ("none", "qa", "calibrated")
]
# β is read from a table, which for `calibrated` holds an inverse that is steep at its ends.
TOLERANCE = {"none": 1e-6, "qa": 2e-6, "calibrated": 1e-4}


@pytest.mark.parametrize("complex_signal", [False, True])
@pytest.mark.parametrize(("bits", "compensation"), FILTERS)
def test_the_learner_takes_the_steps_of_table_one(bits, compensation, complex_signal):
    data = {"clients": 3, "features": 5, "complex": complex_signal}
    learner = learner_for(lms_scenario(bits, compensation, trials=3, step=0.2, data=data))
    parts, params = 1 + complex_signal, learner.init()
    papers = [[PaperDevice(bits, compensation, complex_signal) for _ in range(3)] for _ in range(3)]
    for number, devices in enumerate([[0, 1, 2], [2], [1, 0], [2, 2, 0], [0, 1, 2]]):
        jobs = jobs_for(devices, number)
        change = learner.train(params, jobs, np.full(len(devices), 1 / len(devices))).change
        for trial, paper in enumerate(papers):
            w = as_numbers(params[trial], parts)
            local = [
                paper[device].step(w, *sample_of(learner, device, key, trial), mu=0.2)
                for device, key in zip(devices, jobs.keys, strict=True)
            ]
            found = w + as_numbers(change[trial], parts)
            np.testing.assert_allclose(found, np.mean(local, 0), atol=TOLERANCE[compensation])
        params = params + change


@pytest.mark.parametrize("complex_signal", [False, True])
@pytest.mark.parametrize("compensation", ["none", "qa", "calibrated"])
def test_the_library_takes_the_steps_of_table_one(compensation, complex_signal):
    widths, rng = [2, None, 1, 2, 5], np.random.default_rng(1)
    x = rng.normal(size=(12, 5, 6)) + (1j * rng.normal(size=(12, 5, 6)) if complex_signal else 0)
    y = x @ rng.normal(size=6) / 2
    found = fedavg_lms(x, y, 0.1, widths, compensation)
    papers = [PaperDevice(bits, compensation, complex_signal) for bits in widths]
    w = np.zeros(6)
    for now in range(12):
        assert found.errors[now, 1] == pytest.approx(y[now, 1] - np.vdot(w, x[now, 1]), abs=1e-3)
        w = np.mean([paper.step(w, x[now, k], y[now, k], 0.1) for k, paper in enumerate(papers)], 0)
        np.testing.assert_allclose(found.weights[now], w, atol=TOLERANCE[compensation])


@pytest.mark.parametrize(("devices", "trials"), [(70, 1), (3, 61), (29, 19)])
def test_every_lane_of_every_tile_counts_once(devices, trials):
    data = {"clients": devices, "features": 3}
    learner = learner_for(lms_scenario({"A": 2, "B": 3}, trials=trials, data=data), classes="AB")
    rng, jobs = np.random.default_rng(0), jobs_for(range(devices), 1)
    params, shares = rng.normal(size=(trials, 3)), rng.uniform(size=devices)
    papers = [PaperDevice(bits, "qa", False) for bits in (2, 3)]
    expected = np.zeros_like(params)
    for trial, w in enumerate(params):
        for device, key in enumerate(jobs.keys):
            local = papers[device % 2].step(w, *sample_of(learner, device, key, trial), mu=0.05)
            expected[trial] += shares[device] * (local - w)
    for norms in (False, True):
        found = learner.train(params, jobs, shares, norms).change
        np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("upload", ["changes", "weights"])
def test_each_stage_has_its_own_width_in_each_trial(upload):
    settings = lms_scenario(trials=3, data={"features": 8}, precision={"upload": upload})
    learner, paper = learner_for(settings), PaperDevice(None, "qa", False)
    jobs = jobs_for(range(5), 1, [(4, 32, 32), (32, 3, 32), (32, 32, 2), (5, 4, 3), (32, 32, 32)])
    params, shares = np.random.default_rng(0).normal(size=(3, 8)), np.linspace(0.1, 0.3, 5)
    expected, norms = np.zeros_like(params), np.zeros(5)
    for trial, w in enumerate(params):
        for job, (key, (down, compute, up)) in enumerate(zip(jobs.keys, jobs.bits, strict=True)):
            received, used = np.empty(8), np.empty(8)
            round_dithered(w, down, key, trial, received)
            round_nearest(received, compute, used)
            local = received + paper.step(used, *sample_of(learner, job, key, trial), 0.05) - used
            how = (up, upload == "weights", key, trial, shares[job])
            norms[job] += add_upload(local, received, w, *how, expected[trial]) / 3
    found = learner.train(params, jobs, shares, norms=True)
    np.testing.assert_allclose(found.change, expected, atol=1e-6)
    np.testing.assert_allclose(found.squared_norms, norms, rtol=1e-4)
    np.testing.assert_allclose(learner.train(params, jobs, shares).change, expected, atol=1e-6)


def test_losses_are_the_squared_errors_of_the_samples_trained_on():
    learner, jobs = learner_for(lms_scenario(2, "calibrated")), jobs_for([4, 9, 2], 5)
    params, expected = np.full((1, 32), 0.1), []
    for device, key in zip(jobs.devices, jobs.keys, strict=True):
        paper = PaperDevice(2, "calibrated", False)
        x, y = sample_of(learner, device, key, 0)
        x, y = np.array([paper.quantize(value) for value in x]), paper.quantize(y)
        expected.append((y - paper.beta(x, y) * params[0] @ x) ** 2)
    for _ in range(2):  # a forward pass leaves the running means alone
        losses = learner.losses(params, jobs)
        np.testing.assert_allclose(losses.mean, expected, rtol=2e-3)
        np.testing.assert_allclose(losses.mean_square, losses.mean**2, rtol=1e-6)
