"""LEAF's Synthetic benchmark (Caldas et al., 2018), fixed by `data.seed`."""

from functools import cache

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.data.dataset import Dataset, Split, hold_to_limit, offsets_of
from hetersim.data.draws import Draw, generator_for
from hetersim.data.sizes import held_out
from hetersim.data.synthetic_kernel import LEVELS, draw_samples
from hetersim.luck import normal_quantile
from hetersim.scenario.schema.data import Synthetic

_MEAN_SIZE = 100


def synthetic(data: Synthetic, timing_only: bool) -> Dataset:
    """A client's samples depend on neither the number of clients nor the splits."""
    if not timing_only:
        hold_to_limit(
            _MEAN_SIZE * data.clients * (4 * data.features + 8),
            f"data.clients: {data.clients:,} synthetic clients",
            "Use fewer, or run with --timing-only.",
        )
    draws = generator_for(Draw.SIZES, data.seed).lognormal(3, 2, data.clients)
    total = draws.clip(max=995, out=draws).astype(np.int64) + 5
    test = held_out(total, data.test_fraction)
    validation = held_out(total - test, data.validation_fraction)
    train = total - test - validation
    splits = {}
    if not timing_only:
        splits["train"] = _split(data, np.zeros_like(train), train)
        if data.test_fraction:
            splits["test"] = _split(data, train + validation, test)
        if data.validation_fraction:
            splits["validation"] = _split(data, train, validation)
    return Dataset(train, splits, shape=(data.features,), classes=data.classes)


def _split(data: Synthetic, first: Ints, sizes: Ints) -> Split:
    generator = generator_for(Draw.MODEL, data.seed)
    model = generator.standard_normal((data.classes, data.features + 1), np.float32)
    centre = generator.normal(generator.normal())
    deviations = (np.arange(1, data.features + 1) ** -0.6).astype(np.float32)  # variance j^−1.2
    offsets = offsets_of(sizes)
    x, y = np.empty((offsets[-1], data.features), np.float32), np.empty(offsets[-1], np.int64)
    z = np.empty(4 * -(-(data.features + data.classes) // 4), np.float32)
    mean = np.empty(data.features, np.float32)
    key = int(generator.integers(2**63))
    draw_samples(key, first, offsets, model, centre, deviations, _quantiles(), x, y, z, mean)
    return Split(x, y, offsets)


@cache
def _quantiles() -> Array:
    lower = np.array([normal_quantile((k + 0.5) / LEVELS) for k in range(LEVELS // 2)], np.float32)
    return np.concatenate([lower, -lower[::-1]])
