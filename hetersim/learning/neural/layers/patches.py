"""Convolution as products with an image's patches, which are read where they lie.

Images are samples × height × (width × channels). Each in turn is copied into a frame of zeros.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import kernel, simd_kernel
from hetersim.learning.neural.layers.products import (
    EVERY,
    Panels,
    Scattered,
    Sparse,
    add_product,
    add_sparse_product,
    compress,
    in_place,
    scattered,
)
from hetersim.learning.neural.layers.simd import lanes


class Patches(NamedTuple):
    """Where the patches lie in a frame, as offsets from its start."""

    frame_shape: tuple[int, int]
    top: int
    left: int
    out_shape: tuple[int, int]
    corners: Ints
    """Of each output pixel's patch."""
    taps: Ints
    """Of each value in a patch, from its corner, by row, column and channel."""


@lru_cache(maxsize=256)
def patches_of(image: tuple[int, ...], size: tuple[int, ...], padding: tuple[int, ...]) -> Patches:
    """For an image of height × width × channels, and a kernel of `size` that moves one pixel."""
    height, width, channels = image[0] + 2 * padding[0], image[1] + 2 * padding[1], image[2]
    rows, columns, pitch = height - size[0] + 1, width - size[1] + 1, width * channels
    corners = np.add.outer(np.arange(rows) * pitch, np.arange(columns) * channels).ravel()
    taps = np.add.outer(np.arange(size[0]) * pitch, np.arange(size[1] * channels)).ravel()
    left = padding[1] * channels
    return Patches((height, pitch), padding[0], left, (rows, columns), corners, taps)


@kernel
def _frame(image: Array, frame: Array, patches: Patches) -> None:
    for y in range(len(image)):
        row = frame[patches.top + y, patches.left :]
        for x in range(image.shape[1]):
            row[x] = image[y, x]


@kernel
def convolve(images: Array, patches: Patches, weights: Panels, bias: Array, out: Array) -> None:
    """Fill `out`, which is samples × pixels × channels."""
    frame = np.zeros(patches.frame_shape, images.dtype)
    matrix = Scattered(frame.reshape(-1), patches.corners, patches.taps)
    for sample in range(len(images)):
        _frame(images[sample], frame, patches)
        add_product(matrix, weights, out[sample], bias, EVERY, EVERY)


@simd_kernel
def add_sums(deltas: Array, sums: Array) -> int:
    """Add up the rows of `deltas`, and count the values that are not zero."""
    count = 0
    for row in range(len(deltas)):
        for column in range(len(sums)):
            sums[column] += deltas[row, column]
            count += deltas[row, column] != 0
    return count


@kernel
def add_weight_gradient(images: Array, patches: Patches, deltas: Array, out: Array) -> None:
    """Add patchesᵀ·δ to `out`, which is taps × channels."""
    frame = np.zeros(patches.frame_shape, images.dtype)
    matrix = Scattered(frame.reshape(-1), patches.taps, patches.corners)
    for sample in range(len(images)):
        _frame(images[sample], frame, patches)
        add_product(matrix, in_place(deltas[sample]), out, out, 256, EVERY)


@kernel
def add_sparse_gradients(
    images: Array,
    patches: Patches,
    deltas: Array,
    weights: Array,
    of_weights: Array,
    of_frames: Array,
) -> None:
    """Both gradients from a δ that is mostly zero. Weights are channels × taps."""
    frame, width = np.zeros(patches.frame_shape, images.dtype), 2 * lanes(images)
    corners, taps, size = patches.corners, patches.taps[::width].copy(), deltas[0].size
    starts = np.zeros(max(len(corners), len(weights)) + 1, np.int64)
    sparse = Sparse(np.empty(size, images.dtype), np.empty(size, np.int64), starts)
    _, filters, columns = scattered(weights)
    panels = columns[::width].copy()
    for sample in range(len(images)):
        _frame(images[sample], frame, patches)
        delta, pixels, channels = scattered(deltas[sample])
        compress(Scattered(delta, channels, pixels), corners, sparse)
        add_sparse_product(
            sparse,
            Scattered(frame.reshape(-1), corners, taps),
            Scattered(of_weights.reshape(-1), filters, panels),
        )
        compress(Scattered(delta, pixels, channels), filters, sparse)
        add_sparse_product(
            sparse,
            Scattered(weights.reshape(-1), filters, panels),
            Scattered(of_frames[sample].reshape(-1), corners, taps),
        )
