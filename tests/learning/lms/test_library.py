import math

import numpy as np
import pytest

from hetersim.errors import InputError
from hetersim.lms import Network, fedavg_lms, step_bounds


def test_two_hand_worked_rounds():
    x, y = [[[1, 0], [0, 2]], [[1, 1], [2, 0]]], [[1, 1], [0, 2]]
    found = fedavg_lms(x, y, step=0.5)
    assert found.weights.tolist() == [[0.25, 0.5], [0.8125, 0.3125]]
    assert found.errors.tolist() == [[1, 1], [-0.75, 1.5]]


def test_one_device_needs_no_axis_and_its_arrays_are_left_alone():
    x = np.random.default_rng(0).normal(size=(50, 4))
    y, before = x.sum(1) / 2, x.copy()
    alone, with_axis = fedavg_lms(x, y, 0.1, 3), fedavg_lms(x[:, None], y[:, None], 0.1, [3])
    np.testing.assert_array_equal(alone.weights, with_axis.weights)
    assert alone.errors.shape == alone.betas.shape == (50,)
    np.testing.assert_array_equal(x, before)


def test_one_bit_betas_have_closed_forms():
    x, y = np.random.default_rng(0).normal(size=(5, 8)), np.ones(5)
    printed = 8 / math.pi**2
    assert fedavg_lms(x, y, 0.1, 1, "qa").betas == pytest.approx(
        printed / (printed + 1 - 2 / math.pi)
    )
    assert fedavg_lms(x, y, 0.1, 1, "calibrated").betas == pytest.approx(2 / math.pi)


@pytest.mark.parametrize("level", [0, 1e6])
def test_calibrated_stays_finite_on_a_dead_or_saturated_sensor(level):
    x = np.random.default_rng(0).normal(size=(3000, 4))
    for inputs, targets in ((x, np.full(3000, level)), (level * x, x[:, 0])):
        assert np.isfinite(fedavg_lms(inputs, targets, 1e-6, 2, "calibrated").weights).all()


@pytest.mark.parametrize("complex_signal", [False, True])
def test_measured_bounds_are_the_closed_forms_on_white_signals(complex_signal):
    real, imaginary = np.random.default_rng(0).normal(size=(2, 40_000, 5, 4))
    x = real + 1j * imaginary if complex_signal else math.sqrt(2) * real
    expected = (1, 1 / (1 + (4 if complex_signal else 5) / 5))
    assert Network(4, 2, 0, complex_signal=complex_signal).step_bounds(5) == pytest.approx(expected)
    assert step_bounds(x, x[..., 0]) == pytest.approx(expected, rel=0.02)


def test_one_device_has_the_textbook_msd():
    network = Network(taps=10, input_variance=2, noise_variance=0.1)
    assert network.steady_msd(0.01) == pytest.approx(0.01 * 10 * 0.1 / (2 - 0.01 * 12 * 2))
    assert network.steady_msd(1.01 * network.step_bounds().mean_square) == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fedavg_lms(np.ones((3, 2)), np.ones(4), 0.1), r"shape \(3, 2\) and y \(4,\)"),
        (lambda: fedavg_lms(np.ones((0, 2)), np.ones(0), 0.1), "none of them 0"),
        (lambda: fedavg_lms([[1, 2], [3, np.nan]], [1, 2], 0.1), r"x\[1, 1\] is not finite"),
        (lambda: fedavg_lms([["a"]], [1], 0.1), "arrays of numbers"),
        (lambda: fedavg_lms([[1]], [1], 0), "step size above 0"),
        (lambda: fedavg_lms([[1]], [1], 0.1, [1, 2]), "2 widths for 1 devices"),
        (lambda: fedavg_lms([[1]], [1], 0.1, 0), "from 1 to 16"),
        (lambda: fedavg_lms([[1]], [1], 0.1, 2, "calibrate"), "Did you mean 'calibrated'"),
        (lambda: Network(4, [1, 1], [1, 1, 1]).steady_msd(0.1), "differ in length"),
        (lambda: Network(4, 0, 1).step_bounds(), "above 0"),
    ],
)
def test_bad_input_gets_one_message(call, message):
    with pytest.raises(InputError, match=message):
        call()
