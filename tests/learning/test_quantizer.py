import struct

import numpy as np
import pytest

from hetersim.learning.layout import Role, Tensor
from hetersim.learning.quantizer import (
    add_upload,
    extremes,
    grid_of,
    round_dithered,
    round_nearest,
)


def nearest(values, bits):
    out = np.empty_like(values)
    round_nearest(values, bits, out)
    return out


def dithered(values, bits, key=0, tensor=0):
    out = np.empty_like(values)
    round_dithered(values, bits, key, tensor, out)
    return out


def uploaded(change, bits, key=0):
    zeros, total = np.zeros_like(change), np.zeros_like(change)
    add_upload(change.copy(), zeros, zeros, bits, False, key, 0, 1.0, total)
    return total


ROUNDINGS = [nearest, dithered, uploaded]
VALUES = np.random.default_rng(0).normal(0.3, 1, 1001)


def test_two_bits_over_minus_one_to_two_are_the_whole_numbers():
    values = np.array([-1, -0.6, -0.4, 0, 0.7, 1.4, 2])
    assert nearest(values, 2).tolist() == [-1, -1, 0, 0, 1, 1, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 3], (0, 3)), ([-2, -5], (-5, 0)), ([-0.5, 4, -7, 2], (-7, 4)), ([], (0, 0))],
)
def test_the_range_is_widened_to_hold_zero(values, expected, dtype):
    assert extremes(np.array(values, dtype)) == expected


@pytest.mark.parametrize("bits", [2, 3, 4, 8, 16])
def test_zero_is_on_the_grid_and_no_value_moves_more_than_half_a_step(bits):
    values = np.append(VALUES, 0)
    rounded = nearest(values, bits)
    assert rounded[-1] == 0
    assert len(np.unique(rounded)) <= 2**bits
    assert np.abs(rounded - values).max() <= np.ptp(values) / (2**bits - 1) / 2 * (1 + 1e-9)


@pytest.mark.parametrize("bits", [2, 3, 5, 8, 13, 16])
def test_the_bytes_charged_are_those_of_a_packed_payload(bits):
    values = VALUES.astype(np.float32)
    grid, sent = grid_of(values, bits), nearest(values, bits)
    codes = (np.rint(sent / grid.step) - grid.lowest).astype(np.int64)
    digits = (codes[:, None] >> np.arange(bits) & 1).astype(np.uint8)
    payload = struct.pack("<ff", grid.step, grid.lowest) + np.packbits(digits).tobytes()

    step, lowest = np.frombuffer(payload[:8], "<f4")
    unpacked = np.unpackbits(np.frombuffer(payload[8:], np.uint8), count=len(values) * bits)
    received = unpacked.reshape(-1, bits) @ 2 ** np.arange(bits)
    assert np.array_equal(step * (received.astype(np.float32) + lowest), sent)
    assert len(payload) == Tensor("w", values.shape, Role.WEIGHT).payload_bytes(bits)


@pytest.mark.parametrize("rounding", [dithered, uploaded])
def test_random_roundings_are_unbiased(rounding):
    values, draws = np.array([-1, -0.9, -0.25, 0.01, 0.5, 1.3, 2]), 20_000
    mean = np.mean([rounding(values, 2, key) for key in range(draws)], 0)
    assert mean == pytest.approx(values, abs=4 * 0.5 / np.sqrt(draws))


def test_dither_leaves_uniform_error_whatever_the_value():
    for value in (0.0, 0.25, 0.5):
        values = np.append(np.full(50_000, value), [-1, 2])
        errors = (dithered(values, 2) - values)[:-2]
        assert np.abs(errors).max() <= 0.5
        assert errors.var() == pytest.approx(1 / 12, rel=0.02)


def test_noise_is_keyed_by_task_and_tensor():
    first = dithered(VALUES, 4, key=1, tensor=2)
    assert np.array_equal(first, dithered(VALUES, 4, key=1, tensor=2))
    for other in (dithered(VALUES, 4, key=2, tensor=2), dithered(VALUES, 4, key=1, tensor=3)):
        assert abs(np.corrcoef(first - VALUES, other - VALUES)[0, 1]) < 0.12


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nothing_changes_at_32_bits(rounding):
    assert np.array_equal(rounding(VALUES, 32), VALUES)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_zeros_stay_zeros(rounding):
    assert np.abs(rounding(np.zeros(9, np.float32), 4)).max() < 1e-36


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_is_not_finite_stays_so(rounding, bad, dtype):
    values = VALUES.astype(dtype)
    values[40] = bad
    assert not np.isfinite(rounding(values, 8)[40])


@pytest.mark.parametrize(("whole_weights", "change"), [(False, [3, 0]), (True, [2, -1])])
def test_an_upload_is_counted_from_what_was_received_or_served(whole_weights, change):
    trained, received, served = np.array([3.0, 0]), np.array([0.0, 0]), np.array([1.0, 1])
    total = np.array([10.0, 10])
    squared_norm = add_upload(trained, received, served, 2, whole_weights, 0, 0, 0.5, total)
    assert total.tolist() == [10 + part / 2 for part in change]
    assert squared_norm == sum(part**2 for part in change)
