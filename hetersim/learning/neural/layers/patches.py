"""Convolution as products with an image's patches, which are read where they lie.

Images are samples × height × (width × channels). Each in turn is copied into a frame of zeros.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hetersim.arrays import Array, Ints
from hetersim.jit import inner_kernel, kernel
from hetersim.learning.neural.layers.products import (
    SOME_ROWS,
    WHOLE,
    Matrix,
    Sparse,
    add_product,
    add_sparse_product,
    by_entry,
    by_panel,
    compress,
)

Shape = tuple[int, ...]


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
    panels: Ints
    """Of each panel of those values."""
    taps_and_one: Ints
    """With a last tap that reads a frame of ones, placed after the image's."""


@lru_cache(maxsize=256)
def patches_of(image: Shape, size: Shape, padding: Shape, panel_width: int) -> Patches:
    """For an image of height × width × channels, and a kernel of `size` that moves one pixel."""
    height, width, channels = image[0] + 2 * padding[0], image[1] + 2 * padding[1], image[2]
    rows, columns, pitch = height - size[0] + 1, width - size[1] + 1, width * channels
    corners = np.add.outer(np.arange(rows) * pitch, np.arange(columns) * channels).ravel()
    taps = np.add.outer(np.arange(size[0]) * pitch, np.arange(size[1] * channels)).ravel()
    place = (height, pitch), padding[0], padding[1] * channels, (rows, columns)
    return Patches(
        *place, corners, taps, taps[::panel_width].copy(), np.append(taps, height * pitch)
    )


@inner_kernel
def _frame(image: Array, frame: Array, patches: Patches) -> None:
    for y in range(len(image)):
        row = frame[patches.top + y, patches.left :]
        for x in range(image.shape[1]):
            row[x] = image[y, x]


@kernel
def convolve(images: Array, patches: Patches, weights: Matrix, bias: Array, out: Array) -> None:
    """Fill `out`, which is samples × pixels × channels."""
    frame = np.zeros(patches.frame_shape, images.dtype)
    left = Matrix(frame.reshape(-1), patches.corners, patches.taps)
    _, pixels, panels = by_panel(out[0])
    for sample in range(len(images)):
        _frame(images[sample], frame, patches)
        add_product(left, weights, Matrix(out[sample].reshape(-1), pixels, panels), bias, WHOLE)


@kernel
def add_weight_gradient(images: Array, patches: Patches, deltas: Array, out: Array) -> None:
    """Add patchesᵀ·δ to `out`, which is taps × channels. A last row takes the bias's gradient."""
    height, pitch = patches.frame_shape
    frame = np.zeros((2 * height, pitch), images.dtype)
    frame[height:].fill(1)
    left, total = Matrix(frame.reshape(-1), patches.taps_and_one, patches.corners), by_panel(out)
    _, pixels, panels = by_panel(deltas[0])
    for sample in range(len(images)):
        _frame(images[sample], frame, patches)
        right = Matrix(deltas[sample].reshape(-1), pixels, panels)
        add_product(left, right, total, left.values[:0], SOME_ROWS)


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
    frame, size = np.zeros(patches.frame_shape, images.dtype), deltas[0].size
    corners, taps = patches.corners, patches.panels
    starts = np.zeros(max(len(corners), len(weights)) + 1, np.int64)
    sparse = Sparse(np.empty(size, images.dtype), np.empty(size, np.int64), starts)
    filters, total = by_panel(weights), by_panel(of_weights)
    for sample in range(len(images)):
        _frame(images[sample], frame, patches)
        delta, pixels, channels = by_entry(deltas[sample])
        compress(Matrix(delta, channels, pixels), corners, sparse)
        add_sparse_product(sparse, frame.reshape(-1), taps, total, np.bool_(False))
        compress(Matrix(delta, pixels, channels), filters.rows, sparse)
        of_patches = Matrix(of_frames[sample].reshape(-1), corners, taps)
        add_sparse_product(sparse, filters.values, filters.columns, of_patches, np.bool_(False))
