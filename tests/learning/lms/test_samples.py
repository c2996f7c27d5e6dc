import numba
import numpy as np
import pytest
from lms_support import jobs_for, learner_for, lms_scenario, sample_of
from scipy import stats
from threadpoolctl import threadpool_limits

from hetersim.learning.lms.lanes import LANES, load, repeated
from hetersim.learning.lms.normals import draw_normals
from hetersim.learning.lms.sources import variances_of
from hetersim.luck import bits32


@numba.njit
def _draw(low, high, variance, out):
    for tile in range(len(out)):
        variances = repeated(variance, out)
        draw_normals(load(low, tile), load(high, tile), variances, variances, out[tile])


def normals(keys, rows, variance=1.0):
    """A column for each key."""
    low, high = (half.astype(np.uint32).reshape(-1, LANES) for half in (keys, keys >> 32))
    out = np.empty((len(low), rows, LANES), np.float32)
    _draw(low, high, variance, out)
    return out.transpose(1, 0, 2).reshape(rows, -1)


@pytest.fixture(scope="module")
def draws():
    """16 million normals, from streams that lie end to end as the trials of one task do."""
    return normals(0x1234567_89ABCDEF + 16 * np.arange(500_000), 32)


def test_the_transform_is_box_muller():
    keys = np.random.default_rng(0).integers(0, 2**62, 20_000)
    numbers = np.array([bits32(key, 0) for key in keys], np.uint32)
    radius = np.sqrt(-2 * np.log(abs(numbers.view(np.int32) | 1) / 2**31))
    angle = (numbers * np.uint32(0x9E3779B9)).view(np.int32) / 2**31 * np.pi / 2
    exact = np.sign(numbers.view(np.int32)) * radius * [np.cos(angle), np.sin(angle)]
    np.testing.assert_allclose(normals(keys, 2, variance=4), 2 * exact, atol=2e-4)


@pytest.mark.parametrize("half", [slice(0, None, 2), slice(1, None, 2)])
def test_both_of_a_pair_are_normal_out_to_the_tails(draws, half):
    edges = np.r_[-np.inf, np.linspace(-4.5, 4.5, 181), np.inf]
    counts = np.histogram(draws[half], edges)[0]
    assert stats.chisquare(counts, np.diff(stats.norm.cdf(edges)) * counts.sum()).pvalue > 1e-3
    beyond = counts[0] + counts[-1]
    assert stats.binomtest(beyond, counts.sum(), 2 * stats.norm.sf(4.5)).pvalue > 1e-3


@pytest.mark.parametrize("transform", [np.positive, np.square])
def test_taps_and_neighbouring_trials_are_uncorrelated(draws, transform):
    side_by_side = transform(np.concatenate([draws[:, ::2], draws[:, 1::2]]))
    with threadpool_limits(1):
        correlations = np.corrcoef(side_by_side)
    scores = correlations[np.triu_indices(64, 1)] * np.sqrt(side_by_side.shape[1])
    assert abs(scores).max() < 4.5
    assert scores.std() == pytest.approx(1, abs=0.07)


def test_the_two_of_a_pair_are_independent(draws):
    cells = (stats.norm.cdf(draws[:, :100_000]) * 64).astype(int).clip(0, 63)
    counts = np.bincount((64 * cells[::2] + cells[1::2]).ravel())
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("complex_signal", [False, True])
def test_a_device_has_its_own_variances_and_follows_the_linear_model(complex_signal):
    data = {"features": 5, "target_norm": 2.0, "complex": complex_signal}
    learner = learner_for(lms_scenario(trials=3, data=data))
    stream, _ = learner._signals.source("train")
    input_variance, noise_variance = variances_of(stream, np.array([7]), 3)[:, 0, 2]
    keys = jobs_for(range(3000), 1).keys
    x, y = map(np.array, zip(*(sample_of(learner, 7, key, 2) for key in keys), strict=True))
    fit, residual, *_ = np.linalg.lstsq(x, y)
    assert np.mean(abs(x) ** 2) == pytest.approx(input_variance, rel=0.04)
    assert residual[0] / len(y) == pytest.approx(noise_variance, rel=0.08)
    assert np.linalg.norm(fit) == pytest.approx(2, abs=0.02)


def test_variances_are_uniform_and_independent():
    stream, _ = learner_for(lms_scenario(trials=100))._signals.source("train")
    inputs, noises = variances_of(stream, np.arange(100), 100)
    assert stats.kstest(inputs.ravel(), stats.uniform(0.5, 0.5).cdf).pvalue > 1e-3
    assert stats.kstest(noises.ravel(), stats.uniform(0.01, 0.04).cdf).pvalue > 1e-3
    for other in (noises, np.roll(inputs, 1, 0), np.roll(inputs, 1, 1)):
        assert abs(np.corrcoef(inputs.ravel(), other.ravel())[0, 1]) < 0.04


def test_snr_is_the_mean_over_devices_of_signal_over_noise():
    data = {"clients": 7, "snr_db": 12.0, "target_norm": 3.0}
    stream, _ = learner_for(lms_scenario(trials=4, data=data))._signals.source("train")
    inputs, noises = variances_of(stream, np.arange(7), 4)
    np.testing.assert_allclose(10 * np.log10((9 * inputs / noises).mean(0)), 12, atol=1e-4)
