"""One number for each client that says how its data differs from the others'."""

import numpy as np

from hetersim.arrays import Floats
from hetersim.data.dataset import IGNORED, Dataset, Split

_COLUMNS = 64
"""Labels beyond this many share columns, and further features are left out."""


def client_traits(dataset: Dataset) -> Floats:
    """Each client's place along the direction in which clients differ most.

    That is the first principal component of their mixes of labels, or for regression of their
    mean targets and features. With no examples it is a client's size.
    """
    if "train" not in dataset.splits:
        return dataset.sizes.astype(np.float64)
    train, held = dataset.splits["train"], dataset.sizes > 0
    profiles = _label_mixes(train, dataset.classes) if dataset.classes else _means(train)
    profiles -= profiles[held].mean(axis=0)
    profiles[~held] = 0
    direction = np.linalg.eigh(profiles.T @ profiles).eigenvectors[:, -1]
    # An eigenvector's sign is arbitrary, and its last digits depend on the processor.
    traits: Floats = profiles @ direction * np.sign(direction[np.abs(direction).round(9).argmax()])
    return traits.round(9)


def _label_mixes(train: Split, classes: int) -> Floats:
    """Clients × labels: the share of each client's samples that has each label."""
    columns, labels = min(classes, _COLUMNS), train.y.reshape(len(train.y), -1)
    client = np.repeat(np.arange(len(train.sizes)), train.sizes)
    cells = (client[:, None] * columns + labels % columns)[labels != IGNORED]
    counts = np.bincount(cells, minlength=len(train.sizes) * columns).reshape(-1, columns)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _means(train: Split) -> Floats:
    """Clients × (target, features): each client's means, in pooled standard deviations."""
    rows, held = len(train.y), train.sizes > 0
    values = np.hstack([train.y.reshape(rows, -1), train.x.reshape(rows, -1)[:, :_COLUMNS]])
    means = np.zeros((len(held), values.shape[1]))
    means[held] = np.add.reduceat(values, train.offsets[:-1][held], dtype=np.float64)
    spread = values.std(axis=0, dtype=np.float64)
    return np.asarray(means / np.maximum(train.sizes, 1)[:, None] / np.where(spread, spread, 1))
