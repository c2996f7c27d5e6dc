"""Max pooling over 2×2 windows of `scale × image + shift`, with no scaled image ever stored.

Images are samples × height × width × channels. A window that hangs over the edge repeats the
last row or column, and the first of equal values wins.
"""

import numpy as np

from hetersim.arrays import Array
from hetersim.jit import inline_kernel, leaf_kernel, simd_leaf_kernel
from hetersim.learning.neural.layers.products import panel
from hetersim.learning.simd import (
    Pair,
    fma,
    if_above,
    if_equal,
    lanes,
    spread,
    store,
    zero,
)

PLACES = np.arange(5)
"""The four places in a window, and then one for a window that ReLU has silenced."""


@simd_leaf_kernel
def add_moments(rows: Array, centres: Array, sums: Array, squares: Array) -> None:
    """Add up the distances of each column from its centre, and their squares."""
    for row in range(len(rows)):
        for column in range(len(sums)):
            distance = rows[row, column] - centres[column]
            sums[column] += distance
            squares[column] += distance * distance


@inline_kernel
def _corners(images: Array, sample: int, y: int, x: int) -> tuple[int, int, int, int]:
    """Where the four pixels of a window start."""
    _, height, width, channels = images.shape
    first = ((sample * height + 2 * y) * width + 2 * x) * channels
    right = channels if 2 * x + 1 < width else 0
    down = width * channels if 2 * y + 1 < height else 0
    return first, first + right, first + down, first + down + right


@inline_kernel
def _better(
    leader: tuple[Pair, Pair, Pair], rival: tuple[Pair, Pair, Pair]
) -> tuple[Pair, Pair, Pair]:
    """Each is a scaled value, the value itself and its place."""
    return (
        if_above(rival[0], leader[0], rival[0], leader[0]),
        if_above(rival[0], leader[0], rival[1], leader[1]),
        if_above(rival[0], leader[0], rival[2], leader[2]),
    )


@leaf_kernel
def pool(
    images: Array, terms: Array, places: Array, out: Array, best: Array, winners: Array
) -> None:
    """out = max(floor, scale × best + shift), where `terms` has those three for each channel."""
    samples, height, width, channels = out.shape
    at = 0
    for sample in range(samples):
        for y in range(height):
            for x in range(width):
                corners = _corners(images, sample, y, x)
                for c in range(0, channels, 2 * lanes(out)):
                    scale, shift = panel(terms[0], c), panel(terms[1], c)
                    value = panel(images, corners[0] + c)
                    leader = fma(scale, value, shift), value, spread(places, 0)
                    for place in range(1, 4):
                        value = panel(images, corners[place] + c)
                        leader = _better(
                            leader, (fma(scale, value, shift), value, spread(places, place))
                        )
                    floor = panel(terms[2], c)
                    store(out, at + c, if_above(floor, leader[0], floor, leader[0]))
                    store(best, at + c, leader[1])
                    store(winners, at + c, if_above(leader[0], floor, leader[2], spread(places, 4)))
                at += channels


@simd_leaf_kernel
def add_won(
    deltas: Array, best: Array, winners: Array, centres: Array, sums: Array, products: Array
) -> None:
    """Add up each column's δ, and δ × (best − centre), except where ReLU has silenced it."""
    nothing = deltas.dtype.type(0)
    for row in range(len(deltas)):
        for column in range(len(sums)):
            delta = deltas[row, column]
            delta = delta if winners[row, column] < 4 else nothing
            sums[column] += delta
            products[column] += delta * (best[row, column] - centres[column])


@leaf_kernel
def unpool(
    deltas: Array, winners: Array, images: Array, terms: Array, places: Array, out: Array
) -> None:
    """out = slope × image + offset, plus scale × δ at each window's winner."""
    samples, height, width, channels = deltas.shape
    for sample in range(samples):
        for y in range((images.shape[1] + 1) // 2):
            for x in range((images.shape[2] + 1) // 2):
                corners, pooled = _corners(images, sample, y, x), y < height and x < width
                at = ((sample * height + y) * width + x) * channels
                for c in range(0, channels, 2 * lanes(out)):
                    scale, slope, offset = (
                        panel(terms[0], c),
                        panel(terms[1], c),
                        panel(terms[2], c),
                    )
                    winner = panel(winners, at + c) if pooled else spread(places, 4)
                    delta = panel(deltas, at + c) if pooled else zero(out)
                    for place in range(3, -1, -1):  # a repeated pixel ends with its first place
                        value = fma(slope, panel(images, corners[place] + c), offset)
                        won = fma(scale, delta, value)
                        store(
                            out,
                            corners[place] + c,
                            if_equal(winner, spread(places, place), won, value),
                        )
