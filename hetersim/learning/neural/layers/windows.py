"""Max pooling over 2×2 windows of `scale × image + shift`, with no scaled image ever stored.

Images are samples × height × width × channels. A window that hangs over the edge repeats the
last row or column.
"""

import numpy as np

from hetersim.arrays import Array
from hetersim.jit import kernel, simd_kernel


@simd_kernel
def add_moments(rows: Array, centres: Array, sums: Array, squares: Array) -> None:
    """Add up the distances of each column from its centre, and their squares."""
    for row in range(len(rows)):
        for column in range(len(sums)):
            distance = rows[row, column] - centres[column]
            sums[column] += distance
            squares[column] += distance * distance


@kernel
def pool(images: Array, signs: Array, best: Array, winners: Array) -> None:
    """Find each window's value of largest `sign × value`: the first of equals, or any NaN."""
    samples, height, width, channels = images.shape
    for sample in range(samples):
        for y in range(best.shape[1]):
            upper, lower = images[sample, 2 * y], images[sample, min(2 * y + 1, height - 1)]
            for x in range(best.shape[2]):
                left, right = np.uint64(2 * x), np.uint64(min(2 * x + 1, width - 1))
                for c in range(channels):
                    value, winner = upper[left, c], np.int8(0)
                    rivals = upper[right, c], lower[left, c], lower[right, c]
                    value, winner = _better(value, winner, rivals[0], np.int8(1), signs[c])
                    value, winner = _better(value, winner, rivals[1], np.int8(2), signs[c])
                    value, winner = _better(value, winner, rivals[2], np.int8(3), signs[c])
                    best[sample, y, x, c], winners[sample, y, x, c] = value, winner


@kernel
def _better(
    value: float, place: int, rival: float, rival_place: int, sign: float
) -> tuple[float, int]:
    wins = (sign * rival > sign * value) | (rival != rival)
    return rival if wins else value, rival_place if wins else place


@simd_kernel
def unpool(deltas: Array, winners: Array, images: Array, terms: Array, out: Array) -> None:
    """out = slope × image + offset, plus scale × δ at each window's winner."""
    samples, height, width, channels = images.shape
    slope, offset, scale = terms[0], terms[1], terms[2]
    for sample in range(samples):
        for y in range(height):
            for x in range(width):
                inside = y // 2 < deltas.shape[1] and x // 2 < deltas.shape[2]
                place = np.int8(2 * (y % 2) + x % 2 if inside else 4)
                row = np.uint64(min(y // 2, deltas.shape[1] - 1))
                column = np.uint64(min(x // 2, deltas.shape[2] - 1))
                for c in range(channels):
                    value = slope[c] * images[sample, y, x, c] + offset[c]
                    won = value + scale[c] * deltas[sample, row, column, c]
                    out[sample, y, x, c] = (
                        won if winners[sample, row, column, c] == place else value
                    )
