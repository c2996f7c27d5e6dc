"""Kernels for softmax regression: a whole cohort is trained in one call.

Rows are copied into a block whose width is a multiple of the SIMD loop's, and are taken five at a
time, so that each weight is loaded once for five products.
"""

import math
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inline_kernel, kernel, simd_kernel
from hetersim.learning.jobs import COMPUTE, DOWNLOAD, UPLOAD, Jobs, first_epoch, next_epoch
from hetersim.learning.layout import FLOAT_BITS
from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest

_LANES = 32
_ROWS = 5
_SCORED_ROWS = 40


class Examples(NamedTuple):
    x: Array
    y: Ints
    offsets: Ints
    scale: float
    """What a stored feature is multiplied by."""


class Recipe(NamedTuple):
    classes: int
    learning_rate: float
    batch_size: int
    proximal_mu: float
    whole_weights: bool


@inline_kernel
def _exp(power: float) -> float:
    """exp of a float32 that is at most 0, to float32's precision, in a form that vectorises."""
    f = np.float32
    power = f(-80) if power < f(-80) else power  # type: ignore[assignment]
    twos = np.rint(power * f(1 / math.log(2)))
    r = power - twos * f(math.log(2))
    series = f(1 / 24) + r * (f(1 / 120) + r * f(1 / 720))
    series = f(1) + r * (f(1) + r * (f(1 / 2) + r * (f(1 / 6) + r * series)))
    value: float = series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    return value


@simd_kernel
def _gather(examples: Examples, rows: Ints, block: Array) -> None:
    x, scale = examples.x, np.float32(examples.scale)
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        for j in range(x.shape[1]):
            block[place, j] = x[row, j] * scale


@simd_kernel
def _forward(block: Array, count: int, w: Array, bias: Array, logits: Array, odds: Array) -> None:
    """Logits less each row's largest, and their exponentials, for the first `count` rows."""
    classes = len(bias)
    for group in range(-(-count // _ROWS)):
        x, out = block[_ROWS * group :], logits[_ROWS * group * classes :]
        for c in range(classes):
            s0 = s1 = s2 = s3 = s4 = bias[c]
            for j in range(w.shape[1]):
                s0 += w[c, j] * x[0, j]
                s1 += w[c, j] * x[1, j]
                s2 += w[c, j] * x[2, j]
                s3 += w[c, j] * x[3, j]
                s4 += w[c, j] * x[4, j]
            for place, total in enumerate((s0, s1, s2, s3, s4)):
                out[np.uint64(place * classes + c)] = total
    for place in range(count):
        row = logits[place * classes :]
        top = row[0]
        for c in range(classes):
            top = max(top, row[c])
        for c in range(classes):
            row[c] -= top
    for index in range(-(-count * classes // _LANES) * _LANES):
        odds[index] = _exp(logits[index])


@simd_kernel
def _descend(
    block: Array, labels: Ints, rows: Ints, odds: Array, rate: float, w: Array, bias: Array
) -> None:
    """One SGD step on the mean cross-entropy: w ← w − rate · (softmax − one-hot)ᵀ x / rows."""
    classes, count, step = len(bias), len(rows), np.float32(rate / len(rows))
    for place in range(count):
        row, total = odds[place * classes :], np.float32(0)
        for c in range(classes):
            total += row[c]
        for c in range(classes):
            row[c] *= step / total
        row[labels[rows[place]]] -= step
    groups = -(-count // _ROWS)
    for index in range(count * classes, groups * _ROWS * classes):
        odds[index] = 0
    for group in range(groups):
        x, d = block[_ROWS * group :], odds[_ROWS * group * classes :]
        for c in range(classes):
            d0, d1, d2 = d[c], d[c + classes], d[c + 2 * classes]
            d3, d4 = d[c + 3 * classes], d[c + 4 * classes]
            bias[c] -= d0 + d1 + d2 + d3 + d4
            for j in range(w.shape[1]):
                w[c, j] -= d0 * x[0, j] + d1 * x[1, j] + d2 * x[2, j] + d3 * x[3, j] + d4 * x[4, j]


@kernel
def _workspace(rows: int, features: int, classes: int) -> tuple[Array, Array, Array, Array]:
    """A block of rows, a matrix of weights as wide, and two flat arrays for the rows' classes."""
    rows, width = -(-rows // _ROWS) * _ROWS, -(-features // _LANES) * _LANES
    flat = np.zeros(rows * classes + _LANES, np.float32)
    block = np.zeros((rows, width), np.float32)
    return block, np.zeros((classes, width), np.float32), flat, flat.copy()


@kernel
def _copy_columns(source: Array, target: Array) -> None:
    for c in range(len(source)):
        for j in range(min(source.shape[1], target.shape[1])):
            target[c, j] = source[c, j]


@simd_kernel
def _pull(values: Array, towards: Array, strength: float) -> None:
    for c in range(len(towards)):
        for j in range(towards.shape[1]):
            values[c, j] -= np.float32(strength) * (values[c, j] - towards[c, j])


@kernel
def train(
    params: Array, examples: Examples, jobs: Jobs, weights: Floats, recipe: Recipe
) -> tuple[Array, Floats]:
    """The weighted sum of the jobs' changes, and the squared norm of each."""
    classes, features, batch = recipe.classes, examples.x.shape[1], recipe.batch_size
    size, shape, pull = (
        classes * features,
        (classes, features),
        recipe.learning_rate * recipe.proximal_mu,
    )
    largest = 1
    for samples in jobs.samples:
        largest = max(largest, min(samples, batch))
    block, w, logits, odds = _workspace(largest, features, classes)
    rounded, received, trained = w.copy(), params.copy(), params.copy()
    flat_w, flat_rounded, bias = w.reshape(-1), rounded.reshape(-1), trained[size:]
    total, norms = np.zeros(len(params), np.float32), np.zeros(len(weights))
    for job in range(len(weights)):
        key, bits, first = jobs.keys[job], jobs.bits[job], examples.offsets[jobs.devices[job]]
        available = examples.offsets[jobs.devices[job] + 1] - first
        rows = first_epoch(key, first, available, jobs.samples[job])
        round_dithered(params[:size], bits[DOWNLOAD], key, 0, received[:size])
        _copy_columns(received[:size].reshape(shape), w)
        _copy_columns(params[size:].reshape(1, -1), bias.reshape(1, -1))
        batches = -(-len(rows) // batch)
        for step in range(jobs.steps[job]):
            epoch, place = divmod(step, batches)
            if epoch and not place:
                next_epoch(key, rows, epoch)
            chosen = rows[place * batch : (place + 1) * batch]
            _gather(examples, chosen, block)
            if bits[COMPUTE] < FLOAT_BITS:
                round_nearest(flat_w, bits[COMPUTE], flat_rounded)
            _forward(
                block, len(chosen), rounded if bits[COMPUTE] < FLOAT_BITS else w, bias, logits, odds
            )
            if pull:
                _pull(w, received[:size].reshape(shape), pull)
                _pull(bias.reshape(1, -1), params[size:].reshape(1, -1), pull)
            _descend(block, examples.y, chosen, odds, recipe.learning_rate, w, bias)
        _copy_columns(w, trained[:size].reshape(shape))
        for tensor, (start, end) in enumerate(((0, size), (size, len(params)))):
            norms[job] += add_upload(
                trained[start:end],
                received[start:end],
                params[start:end],
                FLOAT_BITS if tensor else bits[UPLOAD],
                recipe.whole_weights,
                key,
                tensor,
                weights[job],
                total[start:end],
            )
    return total, norms


@kernel
def score(
    params: Array, examples: Examples, classes: int, clients: Ints, bits: Ints, jobs: Jobs | None
) -> Floats:
    """Each client's accuracy, mean loss and mean squared loss: on all its rows, or on its job's."""
    features = examples.x.shape[1]
    size = classes * features
    block, w, logits, odds = _workspace(_SCORED_ROWS, features, classes)
    rounded, width = params[:size].copy(), 0
    scores = np.zeros((3, len(clients)))
    for index, client in enumerate(clients):
        if bits[index] != width:
            width = bits[index]
            round_nearest(params[:size], width, rounded)
            _copy_columns(rounded.reshape(classes, features), w)
        first, end = examples.offsets[client], examples.offsets[client + 1]
        if jobs is None:
            rows = np.arange(first, end)
        else:
            rows = first_epoch(jobs.keys[index], first, end - first, jobs.samples[index])
        right = loss_sum = square_sum = 0.0
        for start in range(0, len(rows), _SCORED_ROWS):
            chosen = rows[start : start + _SCORED_ROWS]
            _gather(examples, chosen, block)
            _forward(block, len(chosen), w, params[size:], logits, odds)
            for place in range(len(chosen)):
                label, total, guess = examples.y[chosen[place]], np.float32(0), 0
                for c in range(classes - 1, -1, -1):
                    total += odds[place * classes + c]
                    guess = c if logits[place * classes + c] == 0 else guess
                loss = np.float64(np.log(total) - logits[place * classes + label])
                right, loss_sum, square_sum = (
                    right + (guess == label),
                    loss_sum + loss,
                    square_sum + loss**2,
                )
        for column, value in enumerate((right, loss_sum, square_sum)):
            scores[column, index] = value / len(rows)
    return scores
