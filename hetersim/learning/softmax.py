"""Kernels for softmax regression: a whole cohort is trained in one call.

Rows are copied into a block whose width is a multiple of the SIMD loop's, and are taken five at a
time, so that each weight is loaded once for five products.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from hetersim.arrays import Array, Floats, Ints
from hetersim.jit import inline_kernel, kernel, simd_inner_kernel
from hetersim.learning.jobs import Jobs, first_epoch, next_epoch
from hetersim.learning.quantizer import add_upload, round_dithered, round_nearest
from hetersim.learning.simd import prefetch
from hetersim.widths import COMPUTE, DOWNLOAD, FLOAT_BITS, UPLOAD

# Numba would compile a callee again for each plain integer constant that it is given.
_WEIGHT, _BIAS, _FLOAT = cast(list[int], np.array([0, 1, FLOAT_BITS]))
"""The tensors' numbers, and the bias's width."""
_LANES = 32
_ROWS = 5
_SCORED_ROWS = 20
_PREFETCHED = 128  # features; the processor fetches the rest of a longer row by itself


class Examples(NamedTuple):
    x: Array
    y: Ints
    offsets: Ints
    scale: float
    """What a stored feature is multiplied by."""


class Recipe(NamedTuple):
    learning_rate: float
    batch_size: int
    proximal_mu: float
    whole_weights: bool


class Bench(NamedTuple):
    """The memory that one client at a time is worked in. Matrices are padded with zeros."""

    block: Array
    logits: Array
    odds: Array
    received: Array
    trained: Array
    bias: Array
    anchor_bias: Array
    w: Array
    rounded: Array
    anchor: Array
    flat_w: Array
    flat_rounded: Array
    flat_anchor: Array

    @staticmethod
    def of(rows: int, classes: int, features: int) -> "Bench":
        rows = -(-max(rows, _SCORED_ROWS) // _ROWS) * _ROWS
        width = -(-features // _LANES) * _LANES
        matrices = np.zeros((3, classes, width), np.float32)
        return Bench(
            np.zeros((rows, width), np.float32),
            *np.zeros((2, rows * classes + _LANES), np.float32),
            *np.zeros((2, classes * features), np.float32),
            *np.zeros((2, classes), np.float32),
            *matrices,
            *matrices.reshape(3, -1),
        )


@inline_kernel
def _exp(power: float) -> float:
    """exp of a float32 that is at most 0, to float32's precision, in a form that vectorises."""
    f = np.float32
    power = f(-60) if power < f(-60) else power  # type: ignore[assignment]
    twos = np.rint(power * f(1 / math.log(2)))
    r = power - twos * f(math.log(2))
    series = f(1 / 24) + r * (f(1 / 120) + r * f(1 / 720))
    series = f(1) + r * (f(1) + r * (f(1 / 2) + r * (f(1 / 6) + r * series)))
    value: float = series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    return value


@simd_inner_kernel
def _gather(examples: Examples, rows: Ints, start: int, count: int, block: Array) -> None:
    """Copy up to `count` rows from `start` into the block.

    The rows after them are fetched meanwhile, since waiting for memory would take half the time.
    """
    x, scale, chosen = examples.x, np.float32(examples.scale), rows[start : start + count]
    for place in range(len(chosen)):
        if start + count + place < len(rows):
            coming = rows[start + count + place]
            prefetch(examples.y, coming)
            for j in range(0, min(x.shape[1], _PREFETCHED) + 15, 16):
                prefetch(x, coming * x.shape[1] + j)
        row = np.uint64(chosen[place])
        for j in range(x.shape[1]):
            block[place, j] = x[row, j] * scale


@simd_inner_kernel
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


@simd_inner_kernel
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


@simd_inner_kernel
def _pad(flat: Array, w: Array) -> None:
    features = len(flat) // len(w)
    for c in range(len(w)):
        for j in range(features):
            w[c, j] = flat[np.uint64(c * features + j)]


@simd_inner_kernel
def _unpad(w: Array, flat: Array) -> None:
    features = len(flat) // len(w)
    for c in range(len(w)):
        for j in range(features):
            flat[np.uint64(c * features + j)] = w[c, j]


@simd_inner_kernel
def _pull(values: Array, anchor: Array, strength: float) -> None:
    """FedProx's part of a step: w ← w − rate · μ (w − anchor)."""
    for index in range(len(values)):
        values[index] -= np.float32(strength) * (values[index] - anchor[index])


@simd_inner_kernel
def _step(
    examples: Examples, rows: Ints, start: int, bits: int, recipe: Recipe, bench: Bench
) -> None:
    """Train the bench's model on the batch that begins at `rows[start]`."""
    batch, w, bias = rows[start : start + recipe.batch_size], bench.w, bench.bias
    _gather(examples, rows, start, recipe.batch_size, bench.block)
    if bits < FLOAT_BITS:
        round_nearest(bench.flat_w, bits, bench.flat_rounded)
    seen = bench.rounded if bits < FLOAT_BITS else w
    _forward(bench.block, len(batch), seen, bias, bench.logits, bench.odds)
    if recipe.proximal_mu:
        _pull(bench.flat_w, bench.flat_anchor, recipe.learning_rate * recipe.proximal_mu)
        _pull(bias, bench.anchor_bias, recipe.learning_rate * recipe.proximal_mu)
    _descend(bench.block, examples.y, batch, bench.odds, recipe.learning_rate, w, bias)


@kernel
def train(
    examples: Examples,
    recipe: Recipe,
    bench: Bench,
    params: Array,
    jobs: Jobs,
    weights: Floats,
    total: Array,
    norms: Floats,
) -> None:
    """Add the jobs' weighted changes to `total`, and put their squared norms in `norms`."""
    size, whole = len(bench.received), recipe.whole_weights
    served, served_bias = params[:size], params[size:]
    for job in range(len(weights)):
        key, bits, device = jobs.keys[job], jobs.bits[job], jobs.devices[job]
        first, end = examples.offsets[device], examples.offsets[device + 1]
        rows = first_epoch(key, first, end - first, jobs.samples[job])
        round_dithered(served, bits[DOWNLOAD], key, _WEIGHT, bench.received)
        _pad(bench.received, bench.w)
        if recipe.proximal_mu:
            _pad(bench.received, bench.anchor)
        for c in range(len(served_bias)):
            bench.bias[c] = bench.anchor_bias[c] = served_bias[c]

        batches = -(-len(rows) // recipe.batch_size)
        for step in range(jobs.steps[job]):
            epoch, batch = divmod(step, batches)
            if epoch and not batch:
                next_epoch(key, rows, epoch)
            _step(examples, rows, batch * recipe.batch_size, bits[COMPUTE], recipe, bench)

        _unpad(bench.w, bench.trained)
        share = weights[job]
        norms[job] = add_upload(
            bench.trained,
            bench.received,
            served,
            bits[UPLOAD],
            whole,
            key,
            _WEIGHT,
            share,
            total[:size],
        ) + add_upload(
            bench.bias, served_bias, served_bias, _FLOAT, whole, key, _BIAS, share, total[size:]
        )


@simd_inner_kernel
def _score_rows(examples: Examples, rows: Ints, bias: Array, bench: Bench, out: Floats) -> None:
    """Accuracy, mean loss and mean squared loss."""
    classes, right, losses, squares = len(bias), 0, 0.0, 0.0
    for start in range(0, len(rows), _SCORED_ROWS):
        count = min(_SCORED_ROWS, len(rows) - start)
        _gather(examples, rows, start, count, bench.block)
        _forward(bench.block, count, bench.w, bias, bench.logits, bench.odds)
        for place in range(count):
            logits, odds = bench.logits[place * classes :], bench.odds[place * classes :]
            label, total, guess = examples.y[rows[start + place]], np.float32(0), -1
            for c in range(classes):
                total += odds[c]
                guess = c if guess < 0 and logits[c] == 0 else guess
            loss = np.float64(np.log(total) - logits[label])
            right, losses, squares = right + (guess == label), losses + loss, squares + loss * loss
    out[0], out[1], out[2] = right / len(rows), losses / len(rows), squares / len(rows)


@kernel
def score(
    params: Array,
    examples: Examples,
    clients: Ints,
    bits: Ints,
    jobs: Jobs | None,
    bench: Bench,
    scores: Floats,
) -> None:
    """Fill a row of `scores` for each client, from all its samples, or as its job would begin."""
    size = len(bench.received)
    for index in range(len(clients)):
        first, end = examples.offsets[clients[index]], examples.offsets[clients[index] + 1]
        served = params[:size]
        if jobs is None:
            rows = np.arange(first, end)
        else:
            key, served = jobs.keys[index], bench.trained
            rows = first_epoch(key, first, end - first, jobs.samples[index])
            round_dithered(params[:size], jobs.bits[index, DOWNLOAD], key, _WEIGHT, served)
        if jobs is not None or index == 0 or bits[index] != bits[index - 1]:
            round_nearest(served, bits[index], bench.received)
            _pad(bench.received, bench.w)
        _score_rows(examples, rows, params[size:], bench, scores[index])
