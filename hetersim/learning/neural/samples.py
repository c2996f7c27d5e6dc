"""Rows of a data set as a model's inputs, and the loss of what it makes of them."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hetersim.arrays import Array, Ints
from hetersim.data.dataset import IGNORED, Dataset, Split
from hetersim.errors import InputError
from hetersim.learning.jobs import Jobs, first_epoch, next_epoch
from hetersim.learning.neural.state import CPU


def input_shape(data: Dataset) -> tuple[int, ...] | None:
    """The shape of a sample as a model sees it: an image has its channels first."""
    return (data.shape[-1], *data.shape[:-1]) if data.shape and data.images else data.shape


def inputs_of(
    x: Array, dtype: torch.dtype, channels_last: bool = False, device: torch.device = CPU
) -> Tensor:
    """Tokens as int64, features as `dtype`, and images from 0 to 1 with their channels first."""
    tensor = torch.from_numpy(x).to(device)
    if x.dtype.kind == "i":
        return tensor.long()
    if x.ndim != 4:
        return tensor.to(dtype)
    order = torch.channels_last if channels_last else torch.contiguous_format
    if x.dtype == np.uint8:
        return tensor.permute(0, 3, 1, 2).to(dtype, memory_format=order).div_(255)
    return tensor.to(dtype, copy=True, memory_format=order)


def example(data: Dataset, dtype: torch.dtype) -> Tensor:
    """Two samples that need only the data's description. They hold ones, since 0 is padding."""
    if data.shape is None:
        raise InputError(
            "model.kind: the size of a lazy layer depends on the samples, and this data has none. "
            "Give the layer's size."
        )
    stored = np.uint8 if data.images else np.int64 if data.vocabulary else np.float32
    return inputs_of(np.ones((2, *data.shape), stored), dtype)


def rows_of(split: Split, jobs: Jobs, job: int) -> Ints:
    """The rows that a job uses, in the order of its first epoch."""
    first, end = split.offsets[jobs.devices[job] :][:2]
    return first_epoch(jobs.keys[job], first, end - first, jobs.samples[job])


def batches_of(split: Split, jobs: Jobs, job: int, size: int) -> Iterator[Ints]:
    """The rows of each of a job's steps."""

    def endless(rows: Ints) -> Iterator[Ints]:
        for epoch in itertools.count(1):
            yield from cut(rows.copy(), size)
            next_epoch(jobs.keys[job], rows, epoch)

    steps = int(jobs.steps[job]) if jobs.samples[job] else 0
    return itertools.islice(endless(rows_of(split, jobs, job)), steps)


def cut(rows: Ints, size: int) -> list[Ints]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def scores_of(outputs: Tensor, targets: int) -> Tensor:
    """A row of class scores for each target. A lone score is the log-odds of label 1."""
    shaped = outputs.ndim == 2 and len(outputs) == targets
    scores = outputs if shaped else outputs.reshape(targets, -1)
    return functional.pad(scores, (1, 0)) if scores.shape[1] == 1 else scores


def losses_of(outputs: Tensor, y: Tensor) -> Tensor:
    """The squared error or cross-entropy of each target, and zero where it is ignored."""
    if y.is_floating_point():
        return (outputs.reshape(y.shape) - y).square()
    scores = scores_of(outputs, y.numel())
    losses = functional.cross_entropy(scores, y.flatten(), ignore_index=IGNORED, reduction="none")
    return losses.view(y.shape)


def counted(y: Array) -> Array:
    """Which targets count."""
    return np.full(y.shape, True) if y.dtype.kind == "f" else np.not_equal(y, IGNORED)


def mean_loss(outputs: Tensor, y: Array) -> Tensor:
    """Over the targets that count."""
    targets = torch.from_numpy(y)
    if y.ndim == 1 and y.dtype.kind == "i" and y[0] != IGNORED:  # the usual case, in one call
        return functional.cross_entropy(scores_of(outputs, len(y)), targets, ignore_index=IGNORED)
    return losses_of(outputs, targets).sum() / max(int(np.count_nonzero(counted(y))), 1)
