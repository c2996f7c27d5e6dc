import math

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from hetersim.errors import InputError
from hetersim.learning.lms.lanes import LANES
from hetersim.learning.lms.lookup import convert
from hetersim.lms import Adc

# Table I of Max (1960): the positive thresholds and labels, to his four figures.
MAX = {
    1: ([0], [0.7980]),
    2: ([0, 0.9816], [0.4528, 1.510]),
    3: ([0, 0.5006, 1.050, 1.748], [0.2451, 0.7560, 1.344, 2.152]),
    4: (
        [0, 0.2582, 0.5224, 0.7996, 1.099, 1.437, 1.844, 2.401],
        [0.1284, 0.3881, 0.6568, 0.9424, 1.256, 1.618, 2.069, 2.733],
    ),
}


@pytest.mark.parametrize("bits", MAX)
def test_thresholds_and_labels_are_those_of_max(bits):
    thresholds, labels = MAX[bits]
    assert Adc(bits).thresholds[-len(thresholds) :] == pytest.approx(thresholds, abs=6e-4)
    assert Adc(bits).labels[-len(labels) :] == pytest.approx(labels, abs=6e-4)


def test_distortions_are_the_published_ones():
    found = [Adc(bits).distortion for bits in range(1, 6)]
    assert found == pytest.approx([0.36338, 0.11748, 0.03455, 0.009501, 0.002505], rel=2e-4)


@pytest.mark.parametrize("bits", range(1, 17))
def test_both_conditions_of_optimality_hold(bits):
    adc = Adc(bits)
    assert len(adc.labels) == 2**bits
    np.testing.assert_allclose(adc.thresholds, (adc.labels[1:] + adc.labels[:-1]) / 2, atol=1e-12)
    edges = np.r_[adc.thresholds, np.inf][2 ** (bits - 1) - 1 :]
    centroids = np.diff(norm.pdf(edges)) / np.diff(norm.sf(edges))
    np.testing.assert_allclose(adc.labels[2 ** (bits - 1) :], centroids, atol=1e-10)


def test_a_wide_adc_reaches_the_panter_dite_limit():
    assert Adc(16).distortion * 4**16 == pytest.approx(math.sqrt(3) * math.pi / 2, rel=1e-4)


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("bits", [1, 2, 3, 4, 7, 12, 16])
def test_values_on_and_beside_every_threshold_get_their_cell(bits, real):
    adc = Adc(bits)
    edges = adc.thresholds[adc.thresholds > 0].astype(real)
    beside = [np.nextafter(edges, real(side)) for side in (0, 9)]
    sizes = np.concatenate([edges, *beside, [1e-30, 0.3, 9, 1e30, np.inf]], dtype=real)
    sizes = np.resize(sizes, (len(sizes) // LANES + 1, LANES))
    expected = adc.labels[2 ** (bits - 1) :][np.searchsorted(edges, sizes)].astype(real)
    for sign in (1, -1):
        found = np.empty_like(sizes)
        convert(adc.converter(real, complex_signal=False), sign * sizes, found)
        np.testing.assert_array_equal(found, sign * expected)


@pytest.mark.parametrize("bits", [2, 8])
def test_quantize_keeps_shape_and_nan_and_leaves_its_input(bits):
    adc, signal = Adc(bits), np.array([[0.2, np.nan, 0], [-5, 1, 1e9]]).T
    before = signal.copy()
    expected = adc.labels[np.searchsorted(adc.thresholds, signal)]
    np.testing.assert_array_equal(
        adc.quantize(signal), np.where(np.isnan(signal), np.nan, expected)
    )
    np.testing.assert_array_equal(signal, before)
    assert adc.quantize(1) == adc.quantize([1.0])[0]


def test_i_and_q_are_quantized_apart_at_half_the_power():
    assert Adc(1).quantize(0.1 - 3j) == pytest.approx((1 - 1j) / math.sqrt(math.pi))
    assert Adc(2).quantize(0.69 + 0.70j) == pytest.approx((0.4528 + 1.5104j) / 2**0.5, abs=1e-4)


@pytest.mark.parametrize("variance", [0.1, 1, 6])
def test_gain_and_power_are_the_gaussian_integrals(variance):
    adc, sd = Adc(3), math.sqrt(variance)

    def mean(function):
        def weighted(x):
            return function(x, adc.quantize(x)) * math.exp(-x * x / variance / 2)

        return quad(weighted, -30, 30, points=adc.thresholds)[0] / (sd * math.sqrt(2 * math.pi))

    assert adc.gain(variance) == pytest.approx(mean(lambda x, q: x * q) / variance)
    assert adc.power(variance) == pytest.approx(mean(lambda _, q: q * q))


@pytest.mark.parametrize("bits", [1, 4, 10, 16])
def test_gain_and_power_at_the_design_point_are_one_less_the_distortion(bits):
    adc = Adc(bits)
    assert [adc.gain(1), adc.power(1)] == pytest.approx([1 - adc.distortion] * 2, abs=2e-6)


@pytest.mark.parametrize("bits", [0, 17, 2.5, True, "3", None])
def test_other_widths_are_refused(bits):
    with pytest.raises(InputError, match="from 1 to 16"):
        Adc(bits)


def test_a_variance_of_zero_is_refused():
    with pytest.raises(InputError, match="above 0"):
        Adc(2).gain([1, 0])
