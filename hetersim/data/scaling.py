"""Gain control: centring and scaling to unit power, as fitted on training rows alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.data.dataset import Split

_BLOCK_VALUES = 1 << 20


def scaled(splits: Mapping[str, Split], part: Literal["x", "y"], scale: str) -> dict[str, Split]:
    """The splits with (value − mean) / deviation in place of each feature, or of the target."""
    if scale == "none":
        return dict(splits)
    groups = {
        name: split.offsets if scale == "client" else split.offsets[[0, -1]]
        for name, split in splits.items()
    }
    new = _standardised({name: getattr(split, part) for name, split in splits.items()}, groups)
    return {name: replace(split, **{part: new[name]}) for name, split in splits.items()}


def _standardised(values: Mapping[str, Array], groups: Mapping[str, Ints]) -> dict[str, Array]:
    results = {name: np.empty(array.shape, np.float32) for name, array in values.items()}
    columns = values["train"][0].size
    step = max(1, _BLOCK_VALUES // len(values["train"]))
    for start in range(0, columns, step):  # A few columns at a time, as they are float64 here.
        block = np.s_[:, start : start + step]
        mean, deviation = _moments(values["train"].reshape(-1, columns)[block], groups["train"])
        for name, array in values.items():
            sizes = np.diff(groups[name])
            centred = array.reshape(-1, columns)[block] - mean.repeat(sizes, axis=0)
            results[name].reshape(-1, columns)[block] = centred / deviation.repeat(sizes, axis=0)
    return results


def _moments(values: Array, offsets: Ints) -> tuple[Floats, Floats]:
    """Each group's mean and standard deviation. One that never varies is not scaled."""
    sizes = np.diff(offsets)
    mean = group_means(values, offsets)
    deviation = np.sqrt(group_means((values - mean.repeat(sizes, axis=0)) ** 2, offsets))
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0)


def group_means(values: Array, offsets: Ints) -> Floats:
    """The mean of each group of rows, or 0 where it has none."""
    sizes = np.diff(offsets)
    sums = np.zeros((len(sizes), values.shape[1]))
    sums[sizes > 0] = np.add.reduceat(values, offsets[:-1][sizes > 0], dtype=np.float64)
    return sums / np.maximum(sizes, 1)[:, None]
